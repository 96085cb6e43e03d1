//! One pass of writes to the host's tables: watched, with search indexes kept true, and checked against its plan.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use indexmap::IndexMap;
use rusqlite::ErrorCode;

use super::rewrite::Restoration;
use super::statements;
use super::watch::{Reach, Tracker};
use crate::db::{Db, Record, quote, sink};
use crate::error::{Error, Result, fail};
use crate::fts::upkeep::{Exposure, Keeper, Note};
use crate::plan::Writes;
use crate::schema::{Catalog, Change, Table};
use crate::store::MATCH_PENDING;
use crate::survey::Survey;
use crate::syntax::lexer::{self, lex};
use crate::syntax::trigger::{Event, Trigger, Write};

/// What really happened.
#[derive(Default)]
pub struct Effects {
    /// The planned changes as they turned out, then those that the host's triggers made.
    pub changes: Vec<Change>,
    pub planned: usize,
    pub notes: Vec<Note>,
    /// True when a row may be in `changes` more than once.
    pub has_repeats: bool,
}

pub struct Session<'a> {
    survey: &'a Survey<'a>,
    /// In an undo: the index entries to put back, and for each table the columns that the journal lacks.
    pub notes: &'a [Note],
    pub omitted: HashMap<String, Vec<usize>>,
    pub is_undo: bool,
    /// Keeps the host's triggers from doing anything but index upkeep.
    pub mutes_triggers: bool,
}

/// Foreign key enforcement, which is back on when this is dropped.
///
/// The order of the writes satisfies it nearly always. It cannot for cycles, or where SQLite would act before the plan
/// does; the plan's own checks, which never rely on it, hold either way.
struct Enforcement<'a> {
    db: &'a Db,
    is_paused: bool,
}

impl Enforcement<'_> {
    /// True if it was on.
    fn pause(&mut self) -> Result<bool> {
        let was_on = self.db.enforces_foreign_keys()?;
        if was_on {
            self.is_paused = true;
            self.db.enforce_foreign_keys(false)?;
        }
        Ok(was_on)
    }
}

impl Drop for Enforcement<'_> {
    fn drop(&mut self) {
        if self.is_paused {
            // It only sets a flag, so it cannot fail.
            let _ = self.db.enforce_foreign_keys(true);
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        Self { survey, notes: &[], omitted: HashMap::default(), is_undo: false, mutes_triggers: false }
    }

    /// Works out what to watch and which indexes to keep, without writing.
    pub fn prepare(&self, changes: &[Change]) -> Result<(Reach, Vec<Keeper<'a>>)> {
        let reach = Reach::of(self.survey.catalog, changes, !self.mutes_triggers, &self.survey.ignored()?)?;
        let changed = changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)).map(|run| &run[0].table);
        let tables: IndexMap<&str, &Rc<Table>> =
            changed.chain(&reach.watched).map(|table| (table.name.as_str(), table)).collect();
        let mut keepers = Vec::new();
        for &table in tables.values() {
            for index in self.survey.indexes(table)?.iter() {
                let exposure = Exposure {
                    changes: changes.iter().filter(|change| Rc::ptr_eq(&change.table, table)).collect(),
                    events: Event::ALL.into_iter().filter(|&event| reach.includes(&table.name, event)).collect(),
                    is_watched: reach.watches(&table.name),
                    is_index_written: tables.contains_key(index.fts.name.as_str()),
                };
                keepers.extend(Keeper::if_needed(self.survey.catalog.db, index, &exposure, self.notes)?);
            }
        }
        Ok((reach, keepers))
    }

    pub fn run(&self, writes: &Writes) -> Result<Effects> {
        let (catalog, changes) = (self.survey.catalog, &writes.changes);
        if changes.is_empty() {
            return Ok(Effects::default());
        }
        let (reach, keepers) = self.prepare(changes)?;

        let token = sink::new_token();
        let mut restoration = Restoration::swap(catalog, |trigger, statement| {
            let write = statement.write.as_ref();
            let is_index = |name: &str| name == MATCH_PENDING || catalog.module(name).is_some_and(|m| m.is_full_text());
            let is_for_search = write.is_some_and(|write| is_index(&write.target));
            let is_taken_over = write.is_some_and(|write| keepers.iter().any(|keeper| keeper.replaces(trigger, write)));
            // A trigger on an index's own storage would run our working triggers in the middle of a flush, which
            // overflows the stack of SQLite 3.40. `sqlite-utils enable-counts` makes such triggers.
            Ok(if !reach.watched.is_empty() && catalog.is_shadow(&trigger.table) {
                Vec::new()
            } else if !reach.fires(trigger) {
                vec![statement.sql.clone()]
            } else if is_taken_over || (self.mutes_triggers && !is_for_search) {
                Vec::new()
            } else if let Some(write) = write.filter(|write| self.is_undo && is_attachment(catalog, trigger, write)) {
                without_doubling(catalog, changes, trigger, write, &statement.sql)
            } else {
                let report = write.and_then(|write| reach.report_before(token, write));
                report.into_iter().chain([statement.sql.clone()]).collect()
            })
        })?;
        reach.install(catalog, token, &mut restoration)?;

        let tracker = RefCell::new(Tracker::default());
        sink::listen(token, &mut |message| tracker.borrow_mut().receive(&reach, message), || {
            self.write(writes, &reach, &tracker)
        })?;

        let (outcomes, others) = tracker.into_inner().finish(catalog.db)?;
        let mut effects = Effects { planned: outcomes.len(), ..Effects::default() };
        for (planned, (actual, is_reinserted)) in changes.iter().zip(outcomes) {
            check(planned, &actual, is_reinserted)?;
            effects.changes.push(actual);
        }
        effects.changes.extend(others);
        for keeper in keepers {
            effects.notes.extend(keeper.finish(catalog.db, &effects.changes, effects.planned)?);
        }
        // A savepoint flushes an index's pending entries. With triggers on its storage, a later statement's would fail.
        catalog.db.attempt(&|| Ok(()))?;
        restoration.restore(catalog.db)?;
        Ok(effects)
    }

    fn write(&self, writes: &Writes, reach: &Reach, tracker: &RefCell<Tracker>) -> Result<()> {
        let (db, changes) = (self.survey.catalog.db, &writes.changes);
        let mut enforcement = Enforcement { db, is_paused: false };
        if writes.pauses_foreign_keys {
            enforcement.pause()?;
        }
        for (position, change) in changes.iter().enumerate().filter(|(_, change)| change.before.is_some()) {
            tracker.borrow_mut().expect(position, change);
        }
        let mut refilled: Vec<(Rc<Table>, usize)> = Vec::new();
        let mut done = 0;
        while done < changes.len() {
            let run = &changes[done..done + statements::run_length(db, &changes[done..])];
            let (table, event) = (&run[0].table, run[0].event());
            if event == Event::Insert {
                if !refilled.iter().any(|(known, _)| Rc::ptr_eq(known, table)) {
                    refilled.push((table.clone(), 0));
                }
                refilled
                    .iter_mut()
                    .filter(|(known, _)| Rc::ptr_eq(known, table))
                    .try_for_each(|seen| sweep(db, tracker, seen))?;
                run.iter().enumerate().for_each(|(at, change)| tracker.borrow_mut().expect(done + at, change));
            }
            let omitted = self.omitted.get(&table.name).map_or(&[][..], Vec::as_slice);
            match statements::execute(db, run, omitted) {
                Err(error) if is_from_foreign_keys(&error) && enforcement.pause()? => {
                    statements::execute(db, run, omitted)
                }
                outcome => outcome,
            }
            .map_err(|error| explain(error, table, event))?;
            for change in run.iter().filter(|_| event == Event::Update && !reach.watches(&table.name)) {
                let place = |row: &Record| row.pick(&table.locator);
                if let Some(to) = change.after.as_ref().map(place).filter(|to| *to != place(change.row())) {
                    tracker.borrow_mut().moved(table, place(change.row()), to);
                }
            }
            done += run.len();
        }
        refilled.iter_mut().try_for_each(|seen| sweep(db, tracker, seen))
    }
}

/// True for an insert trigger's insert of a vector or the like.
fn is_attachment(catalog: &Catalog, trigger: &Trigger, write: &Write) -> bool {
    (trigger.event, write.event) == (Event::Insert, Event::Insert)
        && catalog.module(&write.target).is_some_and(|module| !module.is_full_text())
}

/// What an undo runs in place of such an insert. Either the undo brings the row's entry back itself, or the batch may
/// have left it where it was.
fn without_doubling(catalog: &Catalog, changes: &[Change], trigger: &Trigger, write: &Write, sql: &str) -> Vec<String> {
    if changes.iter().any(|change| change.before.is_none() && change.table.name.eq_ignore_ascii_case(&write.target)) {
        return Vec::new();
    }
    let stale = || {
        let (host, target) = (catalog.table(&trigger.table).ok()?, catalog.table(&write.target).ok()?);
        let is_key = |name: &String| host.find(name).is_some_and(|at| host.key == [at] || host.rowid == Some(at));
        let slot = write
            .values
            .iter()
            .position(|value| lex(value).len() == 3 && lexer::columns_of("new", value).first().is_some_and(is_key))?;
        let column = write.columns.get(slot).or(target.columns.get(slot).map(|column| &column.name))?;
        let (target, column) = (quote::name(&target.name), quote::name(column));
        Some(format!("DELETE FROM {target} WHERE {column} = {}", write.values[slot]))
    };
    stale().into_iter().chain([sql.to_owned()]).collect()
}

/// An undo gives a table its own rows back, so it drops the fresh ones that insert triggers derive in their place.
fn sweep(db: &Db, tracker: &RefCell<Tracker>, (table, from): &mut (Rc<Table>, usize)) -> Result<()> {
    let locators;
    (locators, *from) = tracker.borrow().appended(table, *from);
    let sql = format!("DELETE FROM {} WHERE {}", table.sql_name, table.matching(&table.locator));
    locators.iter().try_for_each(|locator| db.run(&sql, locator.values()).map(drop))
}

fn is_from_foreign_keys(error: &Error) -> bool {
    let message = error.to_string();
    const TOO_DEEP: [&str; 2] = ["too many levels of trigger recursion", "triggers nested too deep"];
    ["FOREIGN KEY constraint failed", "foreign key mismatch"]
        .iter()
        .chain(&TOO_DEEP)
        .any(|cause| message.starts_with(cause))
}

fn explain(error: Error, table: &Table, event: Event) -> Error {
    let is_refusal = error.code == Some(ErrorCode::ConstraintViolation);
    let error = error.within(format!("cannot {} rows of {}", event.keyword(), table.name));
    if is_refusal {
        error.advise("that is in conflict with a constraint or trigger of the database, so nothing was changed")
    } else {
        error
    }
}

/// A trigger can skip a write with RAISE(IGNORE), or delete a row that was to be kept.
fn check(planned: &Change, actual: &Change, is_reinserted: bool) -> Result<()> {
    let table = &planned.table;
    let is_done = match (&planned.after, &actual.after) {
        (None, after) => after.is_none() || (is_reinserted && *after != actual.before),
        (Some(_), None) => false,
        (Some(wanted), Some(after)) => {
            let comparable = |row: &Record, at| table.comparable(&[at], [row.get(at)]);
            let columns = planned.updated_columns();
            columns.is_empty()
                || columns.iter().any(|&at| {
                    comparable(after, at) == comparable(wanted, at) || after.get(at) != planned.row().get(at)
                })
        }
    };
    if !is_done {
        fail!(
            Refused,
            "a trigger on {} prevented or reversed the {} of {}; nothing was changed; leave that row out, or change the trigger",
            table.name,
            planned.event().keyword(),
            table.label(planned.row())
        );
    }
    Ok(())
}
