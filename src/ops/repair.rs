//! Mends dangling references, stale search indexes and missing triggers. Only the first can be undone.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::batch::{Backup, BackupOption, BatchOptions};
use super::report::With;
use super::request::{Chores, Found, Request};
use super::setup::{self, SetupOptions};
use crate::db::Db;
use crate::error::{Result, catch_permanent, fail};
use crate::fts::{self, Health};
use crate::json;
use crate::plan::Choice;
use crate::profile::{Action, Basis, Layer, NamedReference, preset};
use crate::references::Reference;
use crate::references::dangling::{self, Census};
use crate::schema::predicate::holds_sql;
use crate::schema::{Catalog, Object, Table};
use crate::survey::Survey;
use crate::warning::{WarningKind, Warnings, caution};

/// The doctor's checks that a repair mends.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    DanglingReference,
    OrphanedVectors,
    StaleIndex,
    MissingTrigger,
}

impl Check {
    pub fn of(reference: &Reference) -> Self {
        let is_vectors = reference.child.module.as_ref().is_some_and(|module| module.name == "vec0");
        if is_vectors { Self::OrphanedVectors } else { Self::DanglingReference }
    }
}

#[derive(Deserialize)]
pub struct RepairOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    backup: Option<BackupOption>,
    table: Option<String>,
    checks: Option<Vec<Check>>,
    references: Option<Vec<NamedReference>>,
}

holds_sql!(RepairOptions: references);

#[derive(Serialize)]
pub struct Repairs {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repairs: Vec<Repaired>,
}

#[derive(Serialize)]
struct Repaired {
    check_name: Check,
    table: String,
    rows: usize,
}

/// True where mending would delete rows through a reference that someone named, and that no row bears out.
pub fn is_unproven(reference: &Reference, census: &Census) -> bool {
    let is_named = !matches!(reference.basis, Basis::Declared | Basis::Preset);
    is_named && census.sound_rows == 0 && census.dangling_rows > 0 && reference.orphan_action() == Action::Delete
}

#[derive(Default)]
struct Faults {
    /// The rows that dangling references point at, as far as those tell.
    lost: Vec<Choice>,
    stale: Vec<Health>,
    triggers: Vec<Object>,
    lost_set_ups: Vec<String>,
    /// How many entries and objects are to be mended.
    count: usize,
    listed: Vec<Repaired>,
    warnings: Warnings,
}

impl Faults {
    fn note(&mut self, check_name: Check, table: &str, rows: usize) {
        self.listed.push(Repaired { check_name, table: table.to_owned(), rows });
    }

    fn find(&mut self, survey: &Survey, table: &Rc<Table>, options: &RepairOptions) -> Result<()> {
        let catalog = survey.catalog;
        let wants = |check: Check| options.checks.as_ref().is_none_or(|checks| checks.contains(&check));
        let known = survey.known(table)?;
        known.unreachable.iter().for_each(|(_, error)| self.warnings.add(WarningKind::NotChecked, error.to_string()));
        for reference in survey.mendable(table)?.iter().filter(|_| known.unreachable.is_empty()) {
            let census = dangling::census(catalog.db, reference)?;
            if is_unproven(reference, &census) && options.batch.expect.is_none() {
                // The rows that are lost are followed through every reference, so this one holds up the table's others.
                caution!(
                    self.warnings,
                    DanglingReference,
                    "no row of {} points at a row of {}, so it may be no reference, and nothing that points at \
                     that table was mended; if you are sure, give \"expect\"",
                    reference.label(),
                    table.name
                );
                self.lost.retain(|choice| choice.table.name != table.name);
                self.listed.retain(|listed| {
                    !known
                        .references
                        .iter()
                        .any(|own| own.child.name == listed.table && Check::of(own) == listed.check_name)
                });
                break;
            }
            if census.dangling_rows > 0 && wants(Check::of(reference)) {
                self.lost.push(Choice::of_lost(reference, &census));
                self.note(Check::of(reference), &reference.child.name, census.dangling_rows);
            }
        }
        let missing = setup::lost_objects(catalog, &table.name)?.len();
        if missing > 0 && wants(Check::MissingTrigger) {
            self.note(Check::MissingTrigger, &table.name, missing);
            self.lost_set_ups.push(table.name.clone());
            self.count += missing;
        }
        for index in survey.indexes(table)?.iter().filter(|index| index.is_keepable) {
            let (is_ours, events) =
                (index.effects.iter().all(|effect| catalog.is_own_trigger(&effect.trigger.name)), index.unhandled());
            let adds_triggers = wants(Check::MissingTrigger)
                && !is_ours
                && !events.is_empty()
                && preset::keeping_schema(catalog)?.is_none();
            if wants(Check::StaleIndex) || (adds_triggers && !index.has_positions()) {
                let health = survey.health(index, false)?;
                // With an update trigger in place, nothing would look for old text again.
                let is_refilled = health.may_hide_old_text() && (adds_triggers || options.checks.is_some());
                let faults = health.faults().max(is_refilled.into());
                if faults > 0 {
                    self.note(Check::StaleIndex, &index.fts.name, faults);
                    self.count += faults;
                    self.stale.push(health);
                }
            }
            if adds_triggers {
                self.note(Check::MissingTrigger, &table.name, events.len());
                self.count += events.len();
                for event in events {
                    self.triggers.extend(fts::triggers::keeping(catalog, index, event, true)?);
                }
            }
        }
        Ok(())
    }
}

impl Faults {
    fn into_found(self) -> Found<Repairs> {
        let Self { lost, stale, triggers, lost_set_ups, count, listed, warnings } = self;
        let after = move |db: &Db| {
            setup::replace(&Catalog::open(db, "main")?, &[], &triggers)?;
            let set_up =
                |table: &String| setup::set_up_table(db, table, &SetupOptions::default(), &mut Warnings::default());
            lost_set_ups.iter().try_for_each(|table| set_up(table).map(drop))
        };
        let before = Box::new(move |db: &Db| stale.iter().try_for_each(|health| health.mend(db)));
        let chores = Some(Chores { count, description: json::write(&listed), before, after: Box::new(after) });
        Found { warnings, chores, searches_again: true, ..Found::new(lost, Repairs { repairs: listed }) }
    }
}

pub fn repair(db: &Db, options: &RepairOptions) -> Result<With<Repairs>> {
    if options.references.is_some() && options.table.is_none() {
        fail!(Invalid, "\"references\" needs the \"table\" that they point at");
    }
    let (layer, backup) =
        (Layer { references: options.references.clone(), ..Layer::default() }, Backup::new(options.backup.as_ref()));
    let focus = options.table.as_deref().map(|table| (table, &layer));
    let (report, found) =
        Request { db, operation: "repair", options: &options.batch, backup: &backup, focus }.run(|survey| {
            let mut faults = Faults::default();
            if let Some(table) = survey.focus() {
                survey.known(table)?;
            }
            for name in survey
                .catalog
                .user_tables()
                .map(|table| &table.name)
                .filter(|name| survey.focus().is_none_or(|focus| focus.name == **name))
            {
                if let Err(error) =
                    catch_permanent(survey.catalog.table(name).and_then(|table| faults.find(survey, &table, options)))?
                {
                    caution!(faults.warnings, NotChecked, "{name} was not fully checked: {error}");
                }
            }
            Ok(faults.into_found())
        })?;
    Ok(report.with(found.summary))
}
