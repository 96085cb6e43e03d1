//! Clause 5: what the application's triggers did, which is known only after the writes.
//!
//! Every survivor must still be there. Unless the caller named the rows, triggers may besides only append to logs, keep
//! indexes, and delete the removed rows' own data. A trigger that takes back ten points, or deletes a vector by a hash
//! which the survivor shares, does more.

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::{Cause, Clause, Fault, Ground, Proof, Proposal, Remedy, Step, mentions};
use crate::db::Record;
use crate::error::Result;
use crate::schema::Change;

impl Proof<'_> {
    /// `side_effects` are the changes that were not planned.
    pub fn check_effects(&self, plan: &impl Proposal, side_effects: &[Change]) -> Result<Vec<Fault>> {
        let (steps, mut faults) = (plan.steps(), Vec::new());
        if side_effects.iter().all(|change| change.before.is_none()) || !Clause::Survivors.is_checked() {
            return Ok(faults);
        }
        let deleted = side_effects.iter().filter(|change| change.after.is_none());
        let deleted: HashSet<(&str, Record)> =
            deleted.map(|it| (&*it.table.name, it.row().pick(&it.table.key))).collect();
        for step in steps {
            if let Some(survivor) =
                step.survivor.as_ref().filter(|row| deleted.contains(&(&*step.table.name, row.pick(&step.table.key))))
            {
                faults.push(
                    step.fault(format!("a trigger would delete its survivor, {}", step.table.label(survivor)), None),
                );
            }
        }

        let searched = Vec::from_iter(
            steps.iter().filter(|step| matches!(step.ground, Ground::Copy | Ground::Judged) && step.deletes()),
        );
        let (mut ids, mut exempt, mut by_value) =
            (HashSet::default(), HashSet::default(), HashMap::<Record, Vec<&Step>>::default());
        for run in searched.chunk_by(|a, b| a.table.name == b.table.name) {
            let (table, columns) = (&run[0].table, mentions::id_columns(self.catalog, &run[0].table)?);
            exempt.extend(self.declarations.exempt(table)?);
            for step in run {
                ids.extend(columns.iter().map(|&at| step.row.pick(&[at])));
                if step.survivor.is_none() {
                    // What a trigger deletes by such a row's values is its own, as no survivor shares them.
                    ids.extend(step.row.values().filter(|value| super::ids::long(*value).is_some()).map(Record::one));
                }
                let values =
                    step.row.values().filter(|value| *value != ValueRef::Null && matches!(step.cause, Cause::Chosen));
                values.for_each(|value| by_value.entry(Record::one(value)).or_default().push(step));
            }
        }
        let mut blamed = HashSet::default();
        for change in side_effects.iter().filter(|change| change.before.is_some() && !searched.is_empty()) {
            let (table, row) = (&change.table, change.row());
            let is_own_data = change.after.is_none() && self.is_own_data(change, &searched, &ids)?;
            if is_own_data || exempt.iter().any(|name| name.eq_ignore_ascii_case(&table.name)) {
                continue;
            }
            // Deletes share a statement, so the culprit is told by a value that it has in common with the changed row.
            let known_by = mentions::id_columns(self.catalog, table)?.into_iter().map(|at| row.pick(&[at]));
            let shared = known_by.into_iter().find(|value| by_value.contains_key(value));
            if !blamed.insert(shared.clone()) {
                continue;
            }
            let mut suspects = shared.map_or(searched.clone(), |value| by_value[&value].clone());
            let has_triggers =
                |step: &&Step| self.catalog.triggers_on(&step.table.name).is_ok_and(|all| !all.is_empty());
            if suspects.iter().any(has_triggers) {
                suspects.retain(has_triggers);
            } else {
                suspects.clone_from(&searched);
            }
            let why = format!("a trigger would {} {}", change.event().keyword(), table.label(row));
            let remedy = |step: &Step| Some(Remedy::Exempt { parent: step.table.clone(), table: table.name.clone() });
            faults.extend(suspects.into_iter().map(|step| step.fault(why.clone(), remedy(step))));
        }
        Ok(faults)
    }

    /// True for a row that a trigger deleted, and that named a removed row by a reference, by an index's key or by a long id.
    fn is_own_data(&self, change: &Change, searched: &[&Step], ids: &HashSet<Record>) -> Result<bool> {
        let (table, row) = (&change.table, change.row());
        let is_telling = |value: ValueRef| table.module.is_some() || super::ids::long(value).is_some();
        if row.values().any(|value| is_telling(value) && ids.contains(&Record::one(value))) {
            return Ok(true);
        }
        let references = self.declarations.followed(&searched[0].table)?;
        Ok(references.iter().any(|it| it.child.name == table.name && ids.contains(&row.pick(&it.columns))))
    }
}
