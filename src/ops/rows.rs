//! The batches that act on a table's rows: retire, restore, dedupe, purge and merge.

use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use serde_json::Value as Json;

use super::batch::{self, Batch};
use super::report::Report;
use crate::db::{Db, Record, value};
use crate::error::{Result, excerpt, fail};
use crate::find::settings::{self, Mode, Settings};
use crate::find::{self, PROTECTED, Source};
use crate::ledger::{By, DUPLICATE, STATES};
use crate::options::Options;
use crate::plan::removal::{self, Removal};
use crate::plan::{Survey, retire};
use crate::profile;
use crate::schema::Table;
use crate::selection::{Row, Selection, Skipped};

const REMOVAL_OPTIONS: &[&str] = &["backup", "repoint"];
pub const BASIC_OPTIONS: &[&[&str]] = &[batch::OPTIONS, profile::OPTIONS];
pub const RETIRE_OPTIONS: &[&[&str]] = &[batch::OPTIONS, profile::OPTIONS, &["state", "by"]];
pub const DEDUPE_OPTIONS: &[&[&str]] =
    &[batch::OPTIONS, profile::OPTIONS, settings::OPTIONS, REMOVAL_OPTIONS, &["purge"]];
pub const PURGE_OPTIONS: &[&[&str]] = &[batch::OPTIONS, profile::OPTIONS, REMOVAL_OPTIONS];
pub const MERGE_OPTIONS: &[&[&str]] = &[batch::OPTIONS, profile::OPTIONS, REMOVAL_OPTIONS, &["also_purge", "fill"]];

fn select(survey: &Survey, table: &Rc<Table>, selection: &Selection) -> Result<(Vec<Row>, Skipped)> {
    let mut skipped = Skipped::default();
    let rows = selection.rows(survey.catalog, &*survey.profile(table)?, &survey.ledger(table)?, &mut skipped)?;
    Ok((rows, skipped))
}

fn removal((rows, skipped): (Vec<Row>, Skipped), options: &Options) -> Result<Removal> {
    let (repoints, fills) = (options.flag("repoint")?.unwrap_or(true), options.flag("fill")?.unwrap_or(false));
    Ok(Removal { rows, skipped, heirs: HashMap::default(), repoints, fills, warnings: Vec::new() })
}

pub fn retire(db: &Db, name: &str, selection: ValueRef, options: &Options) -> Result<Json> {
    let batch = Batch::new(db, "retire", options)?;
    let state = options.choice("state", &STATES.map(|state| (state, state)))?.unwrap_or(STATES[0]);
    batch.on_table(name, |survey, table| {
        let (rows, skipped) = select(survey, table, &Selection::parse(table, selection)?)?;
        let by = options.get("by").map(|by| value::from_json(by).unwrap_or_else(|| by.to_string().into()));
        let by = by.map(|by| retire::successor(survey, table, (&by).into(), &rows)).transpose()?;
        let rows = rows.into_iter().map(|row| (row, by.clone())).collect();
        batch.run(survey, retire::retire(survey, table, rows, skipped, state)?)
    })
}

pub fn restore(db: &Db, name: &str, selection: ValueRef, options: &Options) -> Result<Json> {
    let mut batch = Batch::new(db, "restore", options)?;
    batch.applies = options.flag("apply")?.unwrap_or(true);
    batch.on_table(name, |survey, table| {
        let (rows, skipped) = select(survey, table, &Selection::parse(table, selection)?)?;
        batch.run(survey, retire::restore(survey, table, rows, skipped)?)
    })
}

pub fn purge(db: &Db, name: &str, selection: ValueRef, options: &Options) -> Result<Json> {
    let batch = Batch::new(db, "purge", options)?;
    batch.on_table(name, |survey, table| {
        let removal = removal(select(survey, table, &Selection::parse(table, selection)?)?, options)?;
        batch.run(survey, removal.plan(survey, table)?)
    })
}

pub fn merge(db: &Db, name: &str, map: &Json, options: &Options) -> Result<Json> {
    let batch = Batch::new(db, "merge", options)?;
    batch.on_table(name, |survey, table| {
        let also = Selection::from_json(table, options.get("also_purge").unwrap_or(&Json::Null))?;
        let mut removal = removal(select(survey, table, &also)?, options)?;
        removal.add_aliases(survey, table, &removal::pairs(table, map)?)?;
        batch.run(survey, removal.plan(survey, table)?)
    })
}

/// A warning for each option that did nothing, and so was probably a slip.
fn idle_options(db: &Db, table: &Table, settings: &Settings, options: &Options) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if settings.mode != Mode::Similar && options.get("threshold").is_some() {
        warnings.push("\"threshold\" counts only with \"mode\":\"similar\"".to_owned());
    }
    for name in options.list("include_types")?.unwrap_or_default() {
        let column = table.list(&[table.column("event_type")?]);
        let sql = format!("SELECT 1 FROM {} WHERE {column} = ? LIMIT 1", table.sql_name);
        if db.first(&sql, [name.into()])?.is_none() {
            warnings.push(format!("no row of {} has the event_type \"{}\"", table.name, excerpt(name)));
        }
    }
    Ok(warnings)
}

pub fn dedupe(db: &Db, name: &str, options: &Options) -> Result<Json> {
    let batch = Batch::new(db, "dedupe", options)?;
    let (settings, purges) = (Settings::parse(options)?, options.flag("purge")?.unwrap_or(false));
    if !purges && options.text("backup").is_ok_and(|path| path.is_some()) {
        fail!("retiring removes nothing, so it writes no backup; drop \"backup\", or add \"purge\":true");
    }
    batch.on_table(name, |survey, table| {
        let profile = survey.profile(table)?;
        let source = Source::new(survey.catalog, &profile, options)?;
        let found = find::duplicates(&source, &settings)?;
        let key = |item: usize| found.items[item].key.clone();
        let copies =
            found.groups.iter().flat_map(|group| group.copies.iter().map(|&(copy, _)| (key(copy), key(group.keep))));
        let mut survivors: Vec<(Record, Record)> = copies.collect();
        survivors.sort_unstable();
        let (rows, mut skipped) =
            select(survey, table, &Selection::Keys(survivors.iter().map(|(copy, _)| copy.clone()).collect()))?;
        let (protected, held): (Vec<_>, Vec<_>) = found.held.iter().partition(|held| held.why == PROTECTED);
        protected.iter().for_each(|held| skipped.push(&key(held.item), PROTECTED));
        let (groups, held) = (found.groups.len(), held.len());
        drop(found);

        let survivors: HashMap<Record, Record> = survivors.into_iter().collect();
        let mut plan = if purges {
            let mut plan = Removal { heirs: survivors, ..removal((rows, skipped), options)? }.plan(survey, table)?;
            let retired = source.ledger.count(db, DUPLICATE)?;
            plan.warnings.extend((retired > 0).then(|| {
                format!("{retired} duplicate(s) that are already retired stay; to remove them, purge the selection {{\"retired\":true}}")
            }));
            plan
        } else {
            let mut known: HashMap<&Record, By> = HashMap::default();
            let mut retired = Vec::new();
            for row in rows {
                let survivor = &survivors[&row.key];
                if !known.contains_key(survivor) {
                    known.insert(survivor, source.ledger.by(db, survivor)?);
                }
                retired.push((row, known.get(survivor).cloned()));
            }
            retire::retire(survey, table, retired, skipped, DUPLICATE)?
        };
        plan.warnings.extend(idle_options(db, table, &settings, options)?);
        let used = profile.to_options();
        let report = ["text", "scope", "time"]
            .iter()
            .fold(batch.run(survey, plan)?, |report: Report, key| report.with(key, used.0[*key].clone()));
        let report = report.with("mode", settings.mode_name()).with("groups", groups);
        Ok(if held > 0 { report.with("held", held) } else { report })
    })
}
