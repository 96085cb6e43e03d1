//! Works out what a batch will do, without writing. A preview reports the [`Plan`]; `apply` commits the same one.

pub mod assumption;
mod cautions;
mod choice;
mod collide;
pub mod combine;
mod digest;
mod edit;
mod graph;
mod holds;
mod planner;
pub mod removal;
mod retire;
mod settle;
mod writes;

use std::rc::Rc;

pub use self::assumption::Assumption;
pub use self::choice::{Choice, Chosen, Hold, Treatment};
pub use self::digest::Digest;
pub use self::settle::{hold, settle};
pub use self::writes::{Tally, Writes};
use crate::db::Record;
use crate::error::Result;

use crate::ledger::{Entry, State, decisions};
use crate::schema::{Change, Table};
use crate::selection::Skipped;
use crate::survey::Survey;
use crate::verify::{Declared, Fault, Proof, Proposal, Step};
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
    /// The columns whose values the survivors have added to their own.
    pub summed: Vec<usize>,
}

impl Part {
    /// True where it notes that rows are distinct, which makes a batch though it takes no row.
    pub fn distinguishes(&self) -> bool {
        matches!(&self.ledger, LedgerWork::Distinguish(pairs) if !pairs.is_empty())
    }

    fn of(choice: &Choice, ledger: LedgerWork) -> Self {
        let survivors = choice.rows.iter().map(|chosen| Some(choice.survivor_of(chosen)?.key.clone())).collect();
        let summed = combine::summed(&choice.combine).collect();
        Self { table: choice.table.clone(), keys: choice.keys(), survivors, rule: choice.rule, ledger, summed }
    }
}

#[derive(Default)]
pub struct Plan {
    pub parts: Vec<Part>,
    pub writes: Writes,
    /// Why each row goes or moves, for the proof.
    steps: Vec<Step>,
    declared: Vec<Option<Rc<Declared>>>,
    /// Why some of the chosen rows cannot be taken after all.
    holds: Vec<Fault>,

    /// The rows that it mends, where it takes none.
    pub repairs: usize,
    /// The rules that found those.
    pub mending_rules: Vec<&'static str>,
    pub skipped: Skipped,
    pub warnings: Warnings,
    pub digest: Digest,
}

impl Plan {
    pub fn rows(&self) -> usize {
        self.parts.iter().map(|part| part.keys.len()).sum::<usize>() + self.repairs
    }

    pub fn distinguishes(&self) -> bool {
        self.parts.iter().any(Part::distinguishes)
    }

    /// The table that all of its parts are about.
    pub fn only_table(&self) -> Option<&Rc<Table>> {
        let mut taking = self.parts.iter().filter(|part| !part.keys.is_empty());
        let first = taking.next()?;
        taking.all(|part| part.table.name == first.table.name).then_some(&first.table)
    }

    pub fn removes_rows(&self) -> bool {
        self.writes.changes.iter().any(|change| change.after.is_none())
    }
}

impl Proposal for Plan {
    fn changes(&self) -> &[Change] {
        &self.writes.changes
    }

    fn steps(&self) -> &[Step] {
        &self.steps
    }

    fn declared(&self, choice: usize) -> Option<Rc<Declared>> {
        self.declared[choice].clone()
    }
}

/// One plan for choices in any number of tables.
fn plan(survey: &Survey, proof: &Proof, choices: &mut [Choice], is_digest_needed: bool) -> Result<Plan> {
    let mut plan = Plan { declared: choices.iter().map(|choice| choice.declared.clone()).collect(), ..Plan::default() };
    for choice in choices.iter_mut().filter(|it| {
        matches!(it.treatment, Treatment::Remove { .. } | Treatment::Relabel { .. } | Treatment::Close { .. })
    }) {
        choice.skip(|chosen| chosen.row.is_protected.then(|| "protected".to_owned()));
    }
    removal::add(survey, proof, choices, &mut plan)?;
    let removal_changes = plan.writes.changes.len();
    for (position, choice) in choices.iter_mut().enumerate() {
        match choice.treatment.clone() {
            Treatment::Retire { state, by } => {
                retire::retire(survey, choice, state, by.as_ref(), &mut plan)?;
                plan.steps.extend(retire::steps(position, choice));
            }
            Treatment::Restore => retire::restore(survey, choice, &mut plan)?,
            Treatment::Distinguish => {
                let pair =
                    |chosen: &Chosen| Some((choice.survivor_of(chosen)?.values.clone(), chosen.row.values.clone()));
                let ledger = LedgerWork::Distinguish(choice.rows.iter().filter_map(pair).collect());
                plan.parts.push(Part { keys: Vec::new(), survivors: Vec::new(), ..Part::of(choice, ledger) });
            }
            Treatment::Remove { .. } | Treatment::Relabel { .. } | Treatment::Close { .. } | Treatment::Mend => {}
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
