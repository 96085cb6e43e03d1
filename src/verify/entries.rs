//! Clauses 1 and 2, for what a row has in a virtual table, which goes with it.
//!
//! A vector's partition may be all that says whose a memory is, and a search index may hold the only copy of a note's body.
//! A row that has a vector does not give way to one that has none.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::{Cause, Clause, Fault, Ground, Proof, Remedy, Step, names};
use crate::db::Record;
use crate::error::{Result, catch_permanent};
use crate::references::Reference;
use crate::references::children::Children;
use crate::text::identifier::names_an_owner;
use crate::text::normalize::normalize;

impl Proof<'_> {
    pub(super) fn entry_faults(&self, steps: &[Step]) -> Result<Vec<Fault>> {
        let mut faults = Vec::new();
        if self.catalog.modules().is_empty() || !Clause::Values.is_checked() {
            return Ok(faults);
        }
        let has_survivor = |step: &&Step| {
            matches!(step.cause, Cause::Chosen)
                && step.survivor.is_some()
                && (step.is_found() || step.ground == Ground::Decided)
        };
        for steps in Vec::from_iter(steps.iter().filter(has_survivor)).chunk_by(|a, b| a.table.name == b.table.name) {
            let references = catch_permanent(self.declarations.followed(&steps[0].table))?.unwrap_or_default();
            for reference in references.iter().filter(|it| it.child.module.is_some() && !it.is_ignored()) {
                let rows = steps.iter().flat_map(|step| [&step.row, step.survivor.as_ref().unwrap_or(&step.row)]);
                let entries = self.entries(reference, &Vec::from_iter(rows.map(|row| row.pick(&reference.targets))))?;
                for (step, pair) in steps.iter().zip(entries.chunks(2)) {
                    faults.extend(entry_fault(step, reference, &pair[0], &pair[1]));
                }
            }
        }
        Ok(faults)
    }

    /// The rows that each of these values has in the virtual table.
    fn entries(&self, reference: &Rc<Reference>, targets: &[Record]) -> Result<Vec<Vec<Record>>> {
        let (db, mut entries) = (self.catalog.db, vec![Vec::new(); targets.len()]);
        for (row, positions) in Children::new(db, reference.clone())?.of(db, targets)? {
            positions.iter().for_each(|&at| entries[at].push(row.clone()));
        }
        Ok(entries)
    }
}

fn entry_fault(step: &Step, reference: &Rc<Reference>, ours: &[Record], theirs: &[Record]) -> Option<Fault> {
    let (Reference { parent, child, .. }, first) = (&**reference, ours.first()?);
    let differs = |&at: &usize| {
        let values = |rows: &[Record]| BTreeSet::from_iter(rows.iter().map(|row| normalize(&row.string(at))));
        let name = &child.columns[at].name;
        let is_elsewhere = reference.columns.contains(&at) || child.key.contains(&at) || parent.find(name).is_some();
        let says_nothing = first.get(at).as_blob().is_ok()
            || [names::is_creation, names::is_bare_time, names::is_bookkeeping].iter().any(|is| is(name));
        !is_elsewhere && !says_nothing && values(ours) != values(theirs)
    };
    let is_partition = |name: &str| {
        let mut declared = child.module.iter().flat_map(|module| &module.arguments);
        declared.any(|words| {
            words[0].eq_ignore_ascii_case(name) && words.iter().any(|it| it.eq_ignore_ascii_case("partition"))
        })
    };
    let differing = Vec::from_iter(child.declared().into_iter().filter(differs).map(|at| &child.columns[at].name));
    if let Some(owner) = differing.iter().find(|name| names_an_owner(name) || is_partition(name)) {
        let why = format!("its row in {} differs from its survivor's in {owner}, which says whose it is", child.name);
        return Some(step.fault(why, None));
    }
    if step.ground != Ground::Copy || reference.is_stated {
        return None;
    }
    let why = match differing.first() {
        _ if theirs.is_empty() => format!("it has a row in {}, and its survivor has none", child.name),
        name => format!("its row in {} differs from its survivor's in {}", child.name, name?),
    };
    Some(step.fault(why, Some(Remedy::Delete { reference: reference.clone(), even_with_survivor: true })))
}
