//! Mends dangling references, stale search indexes and missing triggers. Only the first can be undone.

use rusqlite::types::ValueRef;
use serde_json::{Value as Json, json};

use super::batch::{self, Batch};
use super::health::Health;
use super::{install, main_table, setup};
use crate::db::{Db, Record};
use crate::error::{Result, fail};
use crate::options::{Options, choose};
use crate::plan::dangling::{self, DANGLING_REFERENCE, ORPHANED_VECTORS};
use crate::plan::{Plan, Survey, removal};
use crate::profile::reference::{self, Action};
use crate::schema::Catalog;

pub const OPTIONS: &[&[&str]] = &[batch::OPTIONS, &["backup", "table", "checks", "references"]];
const STALE_INDEX: &str = "stale_index";
const MISSING_TRIGGER: &str = "missing_trigger";
const CHECKS: [&str; 4] = [DANGLING_REFERENCE, ORPHANED_VECTORS, STALE_INDEX, MISSING_TRIGGER];

pub fn repair(db: &Db, options: &Options) -> Result<Json> {
    let batch = Batch::new(db, "repair", options)?;
    let named = options.list("checks")?.unwrap_or(CHECKS.to_vec());
    let checks = named
        .iter()
        .map(|name| choose("check", name, &CHECKS.map(|check| (check, check))))
        .collect::<Result<Vec<_>>>()?;
    if options.get("references").is_some() && options.get("table").is_none() {
        fail!("\"references\" needs the \"table\" that they point at");
    }
    batch.on_main(|catalog| {
        let root = options.text("table")?.map(|name| main_table(catalog, name)).transpose()?;
        let tables = match &root {
            Some(table) => vec![table.clone()],
            None => catalog.user_tables().map(|table| catalog.table(&table.name)).collect::<Result<_>>()?,
        };
        let survey = Survey::new(catalog, root.map(|table| (table, options)));
        let mut plan = Plan::default();
        let mut repairs = Vec::new();
        let mut note = |check: &str, table: &str, rows: usize| {
            repairs.push(json!({"check_name": check, "table": table, "rows": rows}))
        };

        let (mut lost, mut indexes, mut lost_set_ups) = (Vec::new(), Vec::new(), Vec::new());
        for table in &tables {
            let (references, unreachable) = reference::reachable(catalog, &*survey.profile(table)?)?;
            plan.warnings.extend(unreachable.iter().map(|(_, error)| error.to_string()));
            for reference in references
                .iter()
                .filter(|r| r.action != Some(Action::Ignore) && checks.contains(&dangling::check_name(r)))
            {
                let census = dangling::census(&survey, reference)?;
                let row = |value: &Record| -> Record {
                    let slot = |at| reference.targets.iter().position(|target| *target == at);
                    table.all().into_iter().map(|at| slot(at).map_or(ValueRef::Null, |slot| value.get(slot))).collect()
                };
                lost.extend(census.missing.iter().map(|value| (table.clone(), row(value))));
                if census.dangling_rows > 0 {
                    note(dangling::check_name(reference), &reference.child.name, census.dangling_rows);
                }
            }
            match survey.indexes(table) {
                Err(error) if error.is_lasting() => plan.warnings.push(error.to_string()),
                found => indexes.extend(found?.iter().filter(|index| index.is_keepable).cloned()),
            }
            let missing = setup::lost_objects(catalog, &table.name)?.len();
            if missing > 0 && checks.contains(&MISSING_TRIGGER) {
                note(MISSING_TRIGGER, &table.name, missing);
                lost_set_ups.push((table, missing));
            }
        }
        let (writes, warnings) = removal::after_loss(&survey, lost, true)?;
        plan.writes = writes;
        plan.warnings.extend(warnings);

        let (mut stale, mut triggers) = (Vec::new(), Vec::new());
        for index in &indexes {
            if checks.contains(&STALE_INDEX) {
                let health = Some(Health::of(&survey, index)?).filter(|health| health.faults() > 0);
                health.iter().for_each(|health| note(STALE_INDEX, &index.fts.name, health.faults()));
                stale.extend(health);
            }
            let is_ours = index.effects.iter().all(|effect| effect.trigger.name.starts_with("tidy_"));
            if checks.contains(&MISSING_TRIGGER) && !is_ours && !index.unhandled().is_empty() {
                note(MISSING_TRIGGER, &index.host.name, index.unhandled().len());
                triggers.extend(index.unhandled().into_iter().map(|event| install::search_trigger(index, event, true)));
            }
        }

        let rows = plan.writes.changes.len()
            + stale.iter().map(Health::faults).sum::<usize>()
            + triggers.len()
            + lost_set_ups.iter().map(|(_, missing)| missing).sum::<usize>();
        let report = batch.run_after(&survey, plan, rows, || stale.iter().try_for_each(Health::mend))?;
        if batch.applies {
            setup::replace(&Catalog::open(db, "main")?, &[], &triggers)?;
            for (table, _) in lost_set_ups {
                let settings = setup::last_settings(catalog, &table.name)?.unwrap_or_default();
                setup::set_up(db, &table.name, &settings, &mut Vec::new())?;
            }
        }
        Ok(report.with_list("repairs", repairs))
    })
}
