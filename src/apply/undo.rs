//! Reverses a batch from its journal, or names the conflict.

pub mod lapsed;
pub(super) mod moves;
pub(super) mod pointers;
pub mod taken;
pub(super) mod tombstones;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;
use serde::Serialize;

use self::moves::Moves;
use super::journal::{self, Journal, Rows};
use super::reversal::Reversal;
use super::session::Session;
use super::{BYTES_PER_CHANGE, parents, tally, while_our_triggers_rest};
use crate::db::Record;
use crate::error::{Result, catch_permanent, counted, fail};
use crate::plan::{Tally, Writes};
use crate::references::dangling;
use crate::schema::{Change, Table};
use crate::store::{self, batches, spared};
use crate::survey::Survey;
use crate::warning::{Warnings, caution};
use crate::{ledger, memory};

pub struct Undone {
    pub side_effects: Vec<Tally>,
    pub new_keys: Vec<NewKey>,
    pub warnings: Warnings,
}

/// A row that has returned under another key.
#[derive(Serialize)]
pub struct NewKey {
    table: String,
    old: i64,
    new: i64,
}

/// `trusts_parents` takes the caller's word that no parent's key has passed to another row.
pub fn run(survey: &Survey, batch: i64, trusts_parents: bool) -> Result<Undone> {
    let db = survey.catalog.db;
    spared::withdraw(db, batch)?;
    spare_retired(survey, batch)?;
    let mut journal = journal::read(db, batch)?;
    survey.ignore(&journal.ignored);
    let since = moved_since(survey, batch, &journal)?;
    let mut reversal = Reversal::new(survey, &since);
    let (side_effects, planned): (Vec<Rows>, Vec<Rows>) =
        std::mem::take(&mut journal.rows).into_iter().partition(|rows| rows.is_side_effect);
    let (tombstones, side_effects): (Vec<Rows>, Vec<Rows>) = side_effects.into_iter().partition(|rows| rows.is_insert);
    let own_tables: HashSet<String> = planned.iter().map(|rows| rows.table.to_ascii_lowercase()).collect();
    // Ours in reverse, which puts parents first. A trigger's rows were seen parents first already.
    let reversed = planned.into_iter().rev().map(|mut rows| {
        rows.rows.reverse();
        rows
    });
    let mut parts = tombstones.into_iter().chain(reversed).chain(side_effects);
    let outcome = parts.try_for_each(|rows| reversal.add(rows)).and_then(|()| reversal.make_way(&journal.pointers));
    for (table, keys) in since.keys().chain(outcome.iter().flat_map(|(moves, _)| moves.keys())) {
        store::moves::follow_in_ended(db, &table.name, batch, keys)?;
    }
    // The ledger's conflict comes first, since it can name the batch that is in the way.
    ledger::undo(db, batch)?;
    let (moves, counters) = outcome?;
    db.run("DELETE FROM main.tidy_renewals WHERE batch = ?", [ValueRef::Integer(batch)])?;
    db.run("DELETE FROM main.tidy_sums WHERE batch = ?", [ValueRef::Integer(batch)])?;
    moves.keys().try_for_each(|(table, keys)| store::moves::follow_in_earlier(db, &table.name, batch, keys))?;
    move_notes(survey, &mut journal, &reversal.writes.changes, [&since, &moves])?;
    if !trusts_parents {
        journal.parents.iter().try_for_each(|noted| parents::check(survey, noted, &since))?;
    }
    memory::require(reversal.writes.changes.len() * BYTES_PER_CHANGE)?;

    let Reversal { writes, omitted, mut warnings, left_to_triggers, .. } = reversal;
    let effects = while_our_triggers_rest(db, || {
        let mut session = Session::new(survey);
        (session.notes, session.omitted, session.is_undo) = (&journal.notes, omitted, true);
        let effects = session.run(&writes)?;
        let changes =
            writes.changes.iter().zip(&effects.changes).enumerate().filter_map(|(position, (wanted, actual))| {
                leftover(&session, wanted, actual, |at| left_to_triggers.contains(&(position, at)))
            });
        let corrections = Writes { changes: changes.collect(), ..Writes::default() };
        let mut quiet = Session::new(survey);
        quiet.mutes_triggers = true;
        quiet.run(&corrections)?;
        Ok(effects)
    })?;

    let side_effects = &effects.changes[effects.planned..];
    let mut deleted = side_effects.iter().filter(|change| change.after.is_none());
    if let Some(lost) = deleted.clone().find(|change| own_tables.contains(&change.table.name.to_ascii_lowercase())) {
        fail!(
            UndoConflict,
            "conflict: a trigger would delete {} as the old rows return; purge that row first, or drop the trigger meanwhile",
            lost.table.label(lost.row())
        );
    }
    if let Some(first) = deleted.next() {
        caution!(
            warnings,
            TriggerEffect,
            "triggers deleted rows as the old ones returned, such as {}",
            first.table.label(first.row())
        );
    }
    let was_dangling: HashSet<&Record> = journal.was_dangling.iter().collect();
    let dangling = dangling::among(db, &|table: &Rc<Table>| survey.outgoing(table), &writes.changes, &[], true)?;
    if let Some(new) = dangling.iter().find(|dangling| !was_dangling.contains(&dangling.identity)) {
        fail!(
            UndoConflict,
            "conflict: {}; bring that row back first, by undoing the later batch if one removed it",
            new.description
        );
    }
    for (table, count) in &journal.appended {
        caution!(
            warnings,
            TriggerEffect,
            "the undo leaves the {} that triggers added to {table}",
            counted(*count, "row")
        );
    }
    let mut new_keys = Vec::new();
    for (table, keys) in &counters {
        store::moves::record(db, &table.name, batch, keys)?;
        let own = keys.iter().filter(|_| table.key == table.locator);
        new_keys.extend(own.map(|(&old, &new)| NewKey { table: table.name.clone(), old, new }));
    }
    batches::mark_undone(db, batch)?;
    journal::erase(db, batch)?;
    let returned: Vec<&Change> = writes.changes.iter().filter(|change| change.before.is_none()).collect();
    for rows in returned.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)) {
        spared::add(db, &rows[0].table.name, batch, rows.iter().map(|change| change.row().pick(&change.table.key)))?;
    }
    Ok(Undone { side_effects: tally(side_effects), new_keys, warnings })
}

/// Where the undos of later batches have put the rows that this one knew.
fn moved_since(survey: &Survey, batch: i64, journal: &Journal) -> Result<Moves> {
    let mut moves = Moves::default();
    for (name, mut keys) in store::moves::since(survey.catalog.db, batch)? {
        let Ok(table) = catch_permanent(survey.catalog.table(&name))? else { continue };
        // A rowid that this batch freed has been another row's ever since.
        for part in journal.rows.iter().filter(|part| part.table == table.name && !part.is_insert) {
            let Some(at) = part.layout.columns.iter().position(|name| table.find(name) == table.rowid) else {
                continue;
            };
            let freed = part.rows.iter().filter(|(_, after)| after.is_none()).filter_map(|(row, _)| row.integer(at));
            freed.for_each(|rowid| _ = keys.remove(&rowid));
        }
        moves.add(survey, &table, keys, &journal.pointers)?;
    }
    Ok(moves)
}

/// The index entries that the journal keeps go by their rows' keys.
fn move_notes(survey: &Survey, journal: &mut Journal, changes: &[Change], moves: [&Moves; 2]) -> Result<()> {
    let tables = changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)).map(|run| (&run[0].table.name, &run[0].table));
    for table in HashMap::from_iter(tables).into_values() {
        let indexes = survey.indexes(table)?;
        for note in journal.notes.iter_mut().filter(|note| indexes.iter().any(|index| index.fts.name == note.index)) {
            note.key = moves.iter().fold(note.key.clone(), |key, moves| moves.values(table, &table.key, &key));
        }
    }
    Ok(())
}

/// The rows that this batch retired are about to be live again, and no policy is to take them once more.
fn spare_retired(survey: &Survey, batch: i64) -> Result<()> {
    let (catalog, id) = (survey.catalog, [ValueRef::Integer(batch)]);
    let sql = "SELECT DISTINCT table_name FROM main.tidy_ledger WHERE written_by = ?1 AND batch = ?1";
    for name in catalog.db.all(sql, id)?.iter().map(|row| row.string(0)) {
        let Ok(ledger) = catch_permanent(catalog.table(&name).and_then(|table| survey.ledger(&table)))? else {
            continue;
        };
        if let Some(sql) =
            ledger.select_all_entries("1", &format!("{0}.written_by = ?1 AND {0}.batch = ?1", ledger::ENTRY))
        {
            let width = ledger.table.key.len();
            spared::add(
                catalog.db,
                &name,
                batch,
                catalog.db.all(&sql, id)?.iter().map(|row| row.values().take(width).collect()),
            )?;
        }
    }
    Ok(())
}

/// The host's triggers fire during an undo too, and may have altered a restored value, such as `updated_at`.
fn leftover(session: &Session, wanted: &Change, actual: &Change, is_left: impl Fn(usize) -> bool) -> Option<Change> {
    let (table, goal, now) = (&wanted.table, wanted.after.as_ref()?, actual.after.as_ref()?);
    if goal == now || table.module.is_some() {
        return None;
    }
    let is_omitted =
        |at| wanted.before.is_none() && session.omitted.get(&table.name).is_some_and(|all| all.contains(&at));
    let stands = |at: usize| {
        let is_equal = table.comparable(&[at], [goal.get(at)]) == table.comparable(&[at], [now.get(at)]);
        is_omitted(at)
            || is_left(at)
            || table.columns[at].is_generated
            || (is_equal && goal.get(at).data_type() != now.get(at).data_type())
    };
    let after: Record = table.all().into_iter().map(|at| if stands(at) { now.get(at) } else { goal.get(at) }).collect();
    (after != *now).then(|| Change { table: table.clone(), before: Some(now.clone()), after: Some(after) })
}
