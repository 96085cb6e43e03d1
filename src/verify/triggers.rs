//! Clause 5: what the application's triggers did, which is known only after the writes.
//!
//! Every survivor must still be there. Unless the caller named the rows, triggers may besides only append to logs, keep
//! indexes and bookkeeping, and delete the removed rows' own data. A trigger that takes back ten points, or deletes a
//! vector by a hash which the survivor shares, does more.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::{Cause, Clause, Fault, Proof, Proposal, Remedy, Step, ids, keys, names};
use crate::db::Record;
use crate::error::{Result, catch_permanent};
use crate::references::Reference;
use crate::schema::Change;
use crate::syntax::lexer::lex;
use crate::syntax::trigger::Event;

/// What is known of the rows that a search has found, and of those that go with them.
#[derive(Default)]
struct Removed<'s> {
    steps: Vec<&'s Step>,
    ids: HashSet<Record>,
    by_value: HashMap<Record, Vec<&'s Step>>,
    references: Vec<Rc<Reference>>,
    exempt: Vec<String>,
}

impl Proof<'_> {
    /// `side_effects` are the changes that were not planned.
    pub fn check_effects(&self, plan: &impl Proposal, side_effects: &[Change]) -> Result<Vec<Fault>> {
        if side_effects.is_empty() || !Clause::Survivors.is_checked() {
            return Ok(Vec::new());
        }
        let mut faults = lost_survivors(plan.steps(), side_effects);
        let (removed, mut blamed) = (self.removed(plan.steps())?, HashSet::default());
        let mut logs = HashMap::default();
        for change in side_effects.iter().filter(|_| !removed.steps.is_empty()) {
            let (table, row) = (&change.table, change.row());
            let is_allowed = match change.event() {
                _ if removed.exempt.iter().any(|name| name.eq_ignore_ascii_case(&table.name)) => true,
                Event::Insert if table.module.is_some() => true,
                Event::Insert => match logs.get(&table.name) {
                    Some(is_log) => *is_log,
                    None => *logs.entry(&table.name).or_insert(self.is_log(&table.name)?),
                },
                Event::Update => {
                    change.updated_columns().iter().all(|&at| names::is_bookkeeping(&table.columns[at].name))
                }
                Event::Delete => removed.owns(change),
            };
            if is_allowed {
                continue;
            }
            // Deletes share a statement, so the culprit is told by a value that it has in common with the changed row.
            let ids = keys::id_columns(self.catalog, table)?;
            let columns = if change.after.is_none() { [table.declared(), ids].concat() } else { ids };
            let mut known_by = columns.into_iter().map(|at| row.pick(&[at]));
            let shared = known_by.find(|value| change.before.is_some() && removed.by_value.contains_key(value));
            if !blamed.insert(shared.clone()) {
                continue;
            }
            let has_triggers =
                |step: &&Step| self.catalog.triggers_on(&step.table.name).is_ok_and(|all| !all.is_empty());
            let sharing = shared.map_or(&removed.steps, |value| &removed.by_value[&value]);
            let narrowed =
                [sharing, &removed.steps].map(|steps| Vec::from_iter(steps.iter().copied().filter(has_triggers)));
            let suspects = narrowed.iter().find(|steps| !steps.is_empty()).unwrap_or(&removed.steps);
            let why = format!("a trigger would {} {}", change.event().keyword(), table.label(row));
            let remedy = |step: &Step| Some(Remedy::Exempt { parent: step.table.clone(), table: table.name.clone() });
            faults.extend(suspects.iter().map(|step| step.fault(why.clone(), remedy(step))));
        }
        Ok(faults)
    }

    /// After a write was refused or reversed: the found rows of the tables whose triggers can do that.
    pub fn refused(&self, plan: &impl Proposal, why: &str) -> Result<Vec<Fault>> {
        let raises = |sql: &str| lex(sql).iter().any(|token| token.is("raise"));
        let mut guards = Vec::from_iter(self.catalog.triggers()?);
        guards.retain(|(object, trigger)| trigger.event != Event::Insert && !object.is_ours() && raises(&object.sql));
        let is_guarded = |step: &&Step| {
            let event = if step.deletes() { Event::Delete } else { Event::Update };
            step.is_found()
                && guards.iter().any(|(_, it)| it.event == event && it.table.eq_ignore_ascii_case(&step.table.name))
        };
        Ok(plan.steps().iter().filter(is_guarded).map(|step| step.fault(why.to_owned(), None)).collect())
    }

    /// True for a table that is named as a log, or that is told only of rows by their ids.
    ///
    /// One that gets `(old.user_id, -10)` is a ledger, and one that gets `old.path` may be a list of files to delete.
    fn is_log(&self, name: &str) -> Result<bool> {
        for (_, trigger) in
            self.catalog.triggers()?.iter().filter(|(_, it)| it.event != Event::Insert && !names::is_log(name))
        {
            for write in trigger.writes().filter(|it| it.event == Event::Insert && it.target.eq_ignore_ascii_case(name))
            {
                let Ok(table) = catch_permanent(self.catalog.table(&trigger.table))? else { continue };
                let ids = [keys::id_columns(self.catalog, &table)?, table.key.clone()].concat();
                let tokens = Vec::from_iter(write.values.iter().flat_map(|value| lex(value)));
                let fields = tokens.windows(3).filter(|it| it[0].is("old") || it[0].is("new"));
                let fields = Vec::from_iter(fields.filter_map(|it| table.find(&it[2].name())));
                let is_debit = write.values.iter().any(|value| value.trim_start().starts_with('-'));
                if is_debit || !(fields.is_empty() || fields.iter().any(|at| ids.contains(at))) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn removed<'s>(&self, steps: &'s [Step]) -> Result<Removed<'s>> {
        let steps = Vec::from_iter(steps.iter().filter(|step| step.is_found() && step.deletes()));
        let (mut removed, mut seen) = (Removed::default(), HashSet::default());
        for run in steps.chunk_by(|a, b| a.table.name == b.table.name) {
            let table = &run[0].table;
            if seen.insert(&table.name) && table.module.is_none() {
                removed.exempt.extend(self.declarations.exempt(table)?);
                removed.references.extend(self.declarations.followed(table)?);
            }
            let columns = [keys::id_columns(self.catalog, table)?, table.key.clone()].concat();
            for step in run {
                removed.ids.extend(columns.iter().map(|&at| step.row.pick(&[at])));
                for value in step.row.values().filter(|value| *value != ValueRef::Null) {
                    // What a trigger deletes by a value that no survivor shares is the row's own.
                    if step.survivor.is_none() && ids::long(value).is_some() {
                        removed.ids.insert(Record::one(value));
                    }
                    if matches!(step.cause, Cause::Chosen) {
                        removed.by_value.entry(Record::one(value)).or_default().push(step);
                    }
                }
            }
        }
        Ok(Removed { steps, ..removed })
    }
}

impl Removed<'_> {
    /// True for a deleted row that named a removed one by a reference, by an index's key or by a long id.
    fn owns(&self, change: &Change) -> bool {
        let (table, row) = (&change.table, change.row());
        let is_telling = |value: ValueRef| table.module.is_some() || ids::long(value).is_some();
        row.values().any(|value| is_telling(value) && self.ids.contains(&Record::one(value)))
            || self.references.iter().any(|it| it.child.name == table.name && self.ids.contains(&row.pick(&it.columns)))
    }
}

fn lost_survivors(steps: &[Step], side_effects: &[Change]) -> Vec<Fault> {
    let deleted = side_effects.iter().filter(|change| change.after.is_none());
    let deleted: HashSet<(&str, Record)> = deleted.map(|it| (&*it.table.name, it.row().pick(&it.table.key))).collect();
    let fault = |step: &Step| {
        let (table, survivor) = (&step.table, step.survivor.as_ref().filter(|_| !deleted.is_empty())?);
        let why = || format!("a trigger would delete its survivor, {}", table.label(survivor));
        deleted.contains(&(&*table.name, survivor.pick(&table.key))).then(|| step.fault(why(), None))
    };
    steps.iter().filter_map(fault).collect()
}
