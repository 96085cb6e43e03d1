//! Commits a [`Plan`] that the proof has passed, and journals what happened. Only this layer writes rows of the host's ordinary tables, and always
//! inside `Db::write`.

mod journal;
mod parents;
mod reversal;
mod rewrite;
mod session;
mod statements;
pub mod undo;
mod watch;

pub use self::journal::{stand_in, stand_ins};

use std::rc::Rc;

use foldhash::HashMap;

use self::session::{Effects, Session};
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::{Result, fail};
use crate::ledger::{self, Ledger, decisions};
use crate::plan::{LedgerWork, Part, Plan, Tally, Writes};
use crate::profile::{Action, NamedReference};
use crate::references::dangling;
use crate::schema::{Change, Table};
use crate::store::batches::{self, Heading};
use crate::store::renewals::{self, Renewals};
use crate::store::{self, spared, sums};
use crate::survey::Survey;
use crate::syntax::trigger::Event;
use crate::time::Micros;
use crate::verify::{Cause, Passed, Proposal};
use crate::{memory, time};

/// Watching, checking and journaling each hold a few words for each row, and a copy of its short values.
const BYTES_PER_CHANGE: usize = 512;

pub struct Applied {
    pub batch: i64,
    pub side_effects: Vec<Tally>,
}

/// Refuses what [`Writing::begin`] would refuse before its first write, so that a preview tells.
pub fn check(survey: &Survey, plan: &Plan) -> Result<()> {
    Session::new(survey).prepare(&plan.writes.changes).map(drop)
}

/// A batch that is being written. What the application's triggers do is known only once they have run, so the caller looks
/// at [`Self::side_effects`] before it finishes, and may give more to write.
pub struct Writing<'a> {
    survey: &'a Survey<'a>,
    plan: &'a Plan,
    heading: &'a Heading,
    batch: i64,
    at: String,
    retired: Vec<(Rc<Ledger>, &'a Change)>,
    effects: Effects,
    /// Where the changes begin that triggers made in the latest write.
    latest: usize,
}

impl<'a> Writing<'a> {
    pub fn begin(survey: &'a Survey<'a>, plan: &'a Passed<Plan>, heading: &'a Heading) -> Result<Self> {
        let db = survey.catalog.db;
        memory::require(plan.writes.changes.len() * BYTES_PER_CHANGE)?;
        if !survey.catalog.has_store()? {
            store::CORE.install(db)?;
        }
        let at = time::iso_now();
        let batch = batches::add(db, &at, heading)?;
        let retired = retired_rows(survey, &plan.writes.changes)?;
        decisions::follow(survey.catalog, &plan.writes.changes)?;
        renew_survivors(survey, plan, batch)?;
        let effects = while_our_triggers_rest(db, || Session::new(survey).run(&plan.writes))?;
        Ok(Self { survey, plan, heading, batch, at, retired, latest: effects.planned, effects })
    }

    /// What triggers did during the latest write.
    pub fn side_effects(&self) -> &[Change] {
        &self.effects.changes[self.latest..]
    }

    /// Writes a plan that mends what triggers left dangling.
    pub fn follow_up(&mut self, plan: &Passed<Plan>) -> Result<()> {
        let more = while_our_triggers_rest(self.survey.catalog.db, || Session::new(self.survey).run(&plan.writes))?;
        self.latest = self.effects.changes.len() + more.planned;
        self.effects.changes.extend(more.changes);
        self.effects.notes.extend(more.notes);
        self.effects.has_repeats = true;
        Ok(())
    }

    pub fn finish(self) -> Result<Applied> {
        let Self { survey, plan, heading, batch, at, retired, effects, .. } = self;
        let (db, effects) = (survey.catalog.db, netted(effects));
        let (changes, side_effects) = (&effects.changes, &effects.changes[effects.planned..]);
        let outgoing = |table: &Rc<Table>| survey.outgoing(table);
        let was_dangling: Vec<Record> =
            dangling::among(db, &outgoing, changes, changes, false)?.into_iter().map(|old| old.identity).collect();
        if let Some(new) = dangling::among(db, &outgoing, side_effects, changes, true)?.first() {
            let ignoring = NamedReference { action: Some(Action::Ignore), ..new.reference.to_option() };
            fail!(
                Refused,
                "a trigger wrote a dangling reference: {}; to allow that, give the reference the action \"ignore\": {}",
                new.description,
                survey.how_to_state(&new.reference.parent, &serde_json::json!({"references": [ignoring]}))?
            );
        }
        // A column's affinity can turn a survivor's key into another value, and a new label may be no parent's.
        let planned = dangling::among(db, &outgoing, &changes[..effects.planned], changes, true)?;
        if let Some(new) = planned.iter().find(|new| !was_dangling.contains(&new.identity)) {
            fail!(Refused, "{}; choose a value that the column can hold and that table has", new.description);
        }
        journal::write(survey, batch, plan, &effects, &was_dangling)?;

        for (ledger, change) in retired {
            let [old_key, new_key] =
                [change.row(), change.after.as_ref().unwrap_or(change.row())].map(|row| row.pick(&change.table.key));
            ledger.follow_change(db, Some(batch), &old_key, &new_key)?;
        }
        for part in plan.parts.iter().filter(|part| !part.keys.is_empty() || part.distinguishes()) {
            write_ledger(survey, part, batch, &at, heading)?;
        }
        let removed: Vec<&Change> = changes.iter().filter(|change| change.after.is_none()).collect();
        for rows in removed.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)) {
            let table = &rows[0].table;
            let keys = || Vec::from_iter(rows.iter().map(|change| change.row().pick(&table.key)));
            if let Some(ledger) = ledger_with_entries(survey, table)? {
                ledger.end(db, batch, keys().iter())?;
            }
            if sums::has_any(survey.catalog, &table.name)? {
                sums::end(db, &table.name, batch, &keys())?;
            }
        }
        Ok(Applied { batch, side_effects: tally(side_effects) })
    }
}

/// Notes for each survivor when its text was last stored, since the copies that tell are about to go.
fn renew_survivors(survey: &Survey, plan: &Plan, batch: i64) -> Result<()> {
    let steps = plan
        .steps()
        .iter()
        .filter(|step| matches!(step.cause, Cause::Chosen | Cause::Retired) && step.survivor.is_some());
    for steps in Vec::from_iter(steps).chunk_by(|a, b| a.table.name == b.table.name) {
        let (db, table) = (survey.catalog.db, &steps[0].table);
        let profile = survey.profile(table)?;
        let (clock, renewals) = (profile.clock(db)?, Renewals::stored(survey.catalog, &table.name)?);
        let written = |row: &Record| profile.time.zip(clock.as_ref()).and_then(|(at, clock)| clock.read(row.get(at)));
        let mut latest: HashMap<Record, Option<Micros>> = HashMap::default();
        for (copy, survivor) in steps.iter().filter_map(|step| Some((&step.row, step.survivor.as_ref()?))) {
            let at = written(copy).max(renewals.of(&copy.pick(&table.key)));
            if at > written(survivor) || (at.is_none() && copy.pick(&table.locator) > survivor.pick(&table.locator)) {
                let known = latest.entry(survivor.pick(&table.key)).or_default();
                *known = at.max(*known);
            }
        }
        renewals::add(db, &table.name, batch, latest.iter().map(|(key, at)| (key, *at)))?;
    }
    Ok(())
}

fn write_ledger(
    survey: &Survey,
    Part { table, keys, survivors, ledger: work, summed, .. }: &Part,
    batch: i64,
    at: &str,
    heading: &Heading,
) -> Result<()> {
    let (catalog, ledger) = (survey.catalog, survey.ledger(table)?);
    match work {
        LedgerWork::None => Ok(()),
        LedgerWork::Record { state, entries } => {
            let pairs = keys.iter().zip(survivors).filter_map(|(key, survivor)| Some((key, survivor.as_ref()?)));
            summed.iter().try_for_each(|&column| sums::add(catalog.db, table, column, batch, pairs.clone()))?;
            ledger.record(catalog, batch, at, *state, heading.reason.as_deref(), entries)
        }
        LedgerWork::Reassign(entries) => ledger.reassign(catalog.db, batch, entries),
        LedgerWork::Distinguish(pairs) => decisions::record(catalog, &*survey.profile(table)?, batch, pairs),
        LedgerWork::End => {
            spared::add(catalog.db, &table.name, batch, keys.iter().cloned())?;
            ledger.end(catalog.db, batch, keys.iter())
        }
    }
}

/// Asks the ledger first, so that a table which it does not know needs no profile.
fn ledger_with_entries(survey: &Survey, table: &Rc<Table>) -> Result<Option<Rc<Ledger>>> {
    let entry =
        survey.catalog.db.first("SELECT 1 FROM main.tidy_ledger WHERE table_name = ?", [table.name.as_str().into()])?;
    entry.map(|_| survey.ledger(table).map(Rc::new)).transpose()
}

/// The updates of retired rows that would make their entries lapse, as a new owner or label does.
fn retired_rows<'c>(survey: &Survey, changes: &'c [Change]) -> Result<Vec<(Rc<Ledger>, &'c Change)>> {
    let mut retired = Vec::new();
    for run in changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)) {
        let Some(ledger) = ledger_with_entries(survey, &run[0].table)? else { continue };
        for change in run.iter().filter(|change| change.updated_columns().into_iter().any(|at| ledger.rests_on(at))) {
            if ledger.holds_for(survey.catalog.db, &change.row().pick(&change.table.key))? {
                retired.push((ledger.clone(), change));
            }
        }
    }
    Ok(retired)
}

/// Makes changes that cannot be undone, and fires none of the application's triggers, which could copy the old values.
pub fn overwrite(survey: &Survey, changes: Vec<Change>) -> Result<()> {
    let (db, has_store) = (survey.catalog.db, survey.catalog.has_store()?);
    let writes = Writes { changes, ..Writes::default() };
    let retired = if has_store { retired_rows(survey, &writes.changes)? } else { Vec::new() };
    let mut session = Session::new(survey);
    session.mutes_triggers = true;
    session.run(&writes)?;
    for (ledger, change) in retired {
        let key = change.row().pick(&change.table.key);
        ledger.follow_change(db, None, &key, &key)?;
    }
    Ok(())
}

/// Folds later changes of a row into its first one.
fn netted(mut effects: Effects) -> Effects {
    if !effects.has_repeats {
        return effects;
    }
    let mut net: Vec<Change> = Vec::new();
    let mut latest: HashMap<(String, Record), usize> = HashMap::default();
    for change in std::mem::take(&mut effects.changes) {
        let place = |row: &Record| (change.table.name.clone(), row.pick(&change.table.locator));
        let at = change.before.as_ref().and_then(|row| latest.remove(&place(row))).unwrap_or(net.len());
        latest.extend(change.after.as_ref().map(|row| (place(row), at)));
        match net.get_mut(at) {
            Some(first) => first.after = change.after,
            None => net.push(change),
        }
    }
    let side_effects = net.split_off(effects.planned);
    net.extend(side_effects.into_iter().filter(|change| change.before != change.after));
    Effects { changes: net, ..effects }
}

/// Our own stored triggers would repeat or, in an undo, reverse what the batch does, so they stand still meanwhile.
fn while_our_triggers_rest<T>(db: &Db, work: impl FnOnce() -> Result<T>) -> Result<T> {
    db.run("REPLACE INTO main.tidy_meta VALUES ('in_batch', 1)", NO_PARAMS)?;
    let result = work()?;
    db.run("DELETE FROM main.tidy_meta WHERE name = 'in_batch'", NO_PARAMS)?;
    Ok(result)
}

fn tally(changes: &[Change]) -> Vec<Tally> {
    let mut tallies = Vec::new();
    for change in changes {
        Tally::count(&mut tallies, &change.table.name, None, Event::keyword(change.event()));
    }
    tallies
}

/// Erases what a batch keeps for its undo.
pub fn forget(db: &Db, batch: i64) -> Result<()> {
    journal::erase(db, batch)?;
    renewals::forget(db, batch)?;
    ledger::forget(db, batch)?;
    sums::forget(db, batch)?;
    batches::mark_forgotten(db, batch)
}
