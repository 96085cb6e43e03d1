//! Works out what a batch will do, without writing. A preview reports the [`Plan`]; `apply` commits the same one.

pub mod advice;
mod cautions;
mod choice;
mod collide;
mod combine;
mod digest;
mod edit;
mod graph;
mod planner;
pub mod removal;
mod retire;
mod writes;

use std::rc::Rc;

pub use self::cautions::last_copies;
pub use self::choice::{Choice, Chosen, Treatment};
pub use self::digest::Digest;
pub use self::writes::{Tally, Writes};
use crate::db::Record;
use crate::error::Result;
use crate::fts::Health;
use crate::ledger::{Entry, State, decisions};
use crate::schema::Table;
use crate::selection::Skipped;
use crate::survey::Survey;
use crate::warning::Warnings;

pub enum LedgerWork {
    None,
    Record {
        state: State,
        entries: Vec<Entry>,
    },
    /// Ends the entries of the part's keys.
    End,
    /// Entries whose survivor is merged away, each with its new one.
    Reassign(Vec<Entry>),
    Distinguish(Vec<decisions::Pair>),
}

/// What a plan does about one [`Choice`].
pub struct Part {
    pub table: Rc<Table>,
    /// The rows that the report counts and lists.
    pub keys: Vec<Record>,
    /// For each of those, the key of the row that stays in its place.
    pub survivors: Vec<Option<Record>>,
    /// The rule that found them, where a clean took them.
    pub rule: Option<&'static str>,
    pub ledger: LedgerWork,
}

impl Part {
    fn of(choice: &Choice, ledger: LedgerWork) -> Self {
        let survivors = choice.rows.iter().map(|chosen| Some(choice.survivor_of(chosen)?.key.clone())).collect();
        Self { table: choice.table.clone(), keys: choice.keys(), survivors, rule: choice.rule, ledger }
    }
}

#[derive(Default)]
pub struct Plan {
    pub parts: Vec<Part>,
    pub writes: Writes,
    /// Search indexes to bring into step before the writes.
    pub stale_indexes: Vec<Health>,
    /// What the report counts beside the parts' keys.
    pub repairs: usize,
    pub skipped: Skipped,
    pub warnings: Warnings,
    pub digest: Digest,
}

impl Plan {
    pub fn rows(&self) -> usize {
        self.parts.iter().map(|part| part.keys.len()).sum::<usize>() + self.repairs
    }

    /// The table that all of its parts are about.
    pub fn only_table(&self) -> Option<&Rc<Table>> {
        let (first, rest) = self.parts.split_first()?;
        rest.iter().all(|part| part.table.name == first.table.name).then_some(&first.table)
    }

    pub fn removes_rows(&self) -> bool {
        self.writes.changes.iter().any(|change| change.after.is_none())
    }
}

/// One plan for choices in any number of tables. A row that cannot be taken moves to its choice's `skipped`.
///
/// The digest is worked out only if `is_digest_needed`.
pub fn plan(survey: &Survey, choices: &mut [Choice], is_digest_needed: bool) -> Result<Plan> {
    let mut plan = Plan::default();
    removal::add(survey, choices, &mut plan)?;
    let removal_changes = plan.writes.changes.len();
    for choice in choices.iter_mut() {
        match choice.treatment.clone() {
            Treatment::Retire { state, by } => {
                removal::skip_later_losses(survey, choice)?;
                retire::retire(survey, choice, state, by.as_ref(), &mut plan)?;
            }
            Treatment::Restore => retire::restore(survey, choice, &mut plan)?,
            Treatment::Distinguish => {
                let pair =
                    |chosen: &Chosen| Some((choice.survivor_of(chosen)?.values.clone(), chosen.row.values.clone()));
                let ledger = LedgerWork::Distinguish(choice.rows.iter().filter_map(pair).collect());
                plan.parts.push(Part::of(choice, ledger));
            }
            Treatment::Remove { .. } | Treatment::Relabel { .. } => {}
        }
        plan.skipped.append(&choice.skipped);
        plan.warnings.append(&choice.warnings);
    }
    if is_digest_needed {
        // A mark holds the present time, so retirements count by their rows and not by their writes.
        choices.iter().for_each(|choice| plan.digest.add_choice(choice));
        plan.writes.changes[..removal_changes].iter().for_each(|change| plan.digest.add_change(change));
    }
    Ok(plan)
}
