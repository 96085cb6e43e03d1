//! Turns a journal's rows into the writes that reverse them, or names the conflict.
//!
//! Rows are found by their keys and columns by their names, so an undo survives VACUUM, a dump and an added column. A row
//! that has no key is found by its values.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rusqlite::types::ValueRef;

use super::journal::{self, Rows};
use super::undo::moves::{self, Moves};
use super::undo::pointers::Pointer;
use crate::db::{NO_PARAMS, Record, quote};
use crate::error::{Result, catch_permanent, excerpt, fail};
use crate::plan::Writes;
use crate::profile::term;
use crate::schema::{Change, Table};
use crate::store::moves::Keys;
use crate::survey::Survey;
use crate::time;
use crate::warning::{Warnings, caution};

/// A table, and the new rowids of its returning rows.
type Counter = (Rc<Table>, Keys);

pub struct Reversal<'a> {
    survey: &'a Survey<'a>,
    /// Where the undos of later batches have put rows.
    since: &'a Moves,
    pub writes: Writes,
    /// For each table, the columns that it has gained since.
    pub omitted: HashMap<String, Vec<usize>>,
    /// Rows whose keys the undo changes back, which frees those keys.
    vacated: HashSet<(String, Record)>,
    /// The rows of keyless tables that have been matched with a journaled one.
    claimed: HashSet<(String, Record)>,
    /// For a keyless table whose rows have moved: the rowids of the rows with each set of values.
    by_values: HashMap<String, HashMap<Record, Vec<Record>>>,
    /// The position of a change, and a column of its row.
    pub left_to_triggers: HashSet<(usize, usize)>,
    pub warnings: Warnings,
}

impl<'a> Reversal<'a> {
    pub fn new(survey: &'a Survey<'a>, since: &'a Moves) -> Self {
        Self {
            survey,
            since,
            writes: Writes::default(),
            omitted: HashMap::default(),
            vacated: HashSet::default(),
            claimed: HashSet::default(),
            by_values: HashMap::default(),
            left_to_triggers: HashSet::default(),
            warnings: Warnings::default(),
        }
    }

    /// The row of a keyless table that has these values in `columns`: the one at its old rowid, or else any other.
    fn find_keyless(&mut self, table: &Table, wanted: &Record, columns: &[usize]) -> Result<Option<Record>> {
        let db = self.survey.catalog.db;
        let (values, rowid) = (wanted.pick(columns), wanted.pick(&table.locator));
        let in_place = db.first(&table.by_locator, rowid.values())?.filter(|row| row.pick(columns) == values);
        if in_place.is_some() && self.claimed.insert((table.name.clone(), rowid)) {
            return Ok(in_place);
        }
        if !self.by_values.contains_key(&table.name) {
            let rows = self.by_values.entry(table.name.clone()).or_default();
            db.scan(&table.quoted(&[columns, &table.locator].concat()), &table.sql_name, "1", NO_PARAMS, |row| {
                let (values, rowid) = row.split_at(columns.len());
                rows.entry(Record::of(values)).or_default().push(Record::of(rowid));
                Ok(())
            })?;
        }
        let mut rowids = self.by_values[&table.name].get(&values).into_iter().flatten();
        let free = rowids.find(|&rowid| self.claimed.insert((table.name.clone(), rowid.clone())));
        free.map_or(Ok(None), |rowid| db.first(&table.by_locator, rowid.values()))
    }

    pub fn add(&mut self, mut part: Rows) -> Result<()> {
        let catalog = self.survey.catalog;
        if !catalog.has_table(&part.table) {
            fail!(
                UndoConflict,
                "conflict: the table {} is gone; create it again, or give it back its name",
                part.table
            );
        }
        let table = if catalog.module(&part.table).is_some() {
            catalog.table(&part.table)
        } else {
            catalog.writable_table(&part.table)
        }?;
        let sources: Vec<Option<usize>> = table
            .columns
            .iter()
            .map(|column| part.layout.columns.iter().position(|name| name.eq_ignore_ascii_case(&column.name)))
            .collect();
        let is_same_layout = sources.len() == part.layout.columns.len()
            && sources.iter().enumerate().all(|(at, source)| *source == Some(at));
        let lost: Vec<usize> = (0..part.layout.columns.len())
            .filter(|at| !sources.contains(&Some(*at)) && part.layout.columns[*at] != "rowid")
            .collect();
        let new_columns: Vec<usize> = table.all().into_iter().filter(|&at| sources[at].is_none()).collect();
        if table.key.iter().any(|at| new_columns.contains(at)) {
            fail!(UndoConflict, "conflict: {} has another key than it had; undo before that migration", table.name);
        }
        let since = self.since;
        let current_form = |mut row: Record| {
            if !is_same_layout {
                row = sources.iter().map(|source| source.map_or(ValueRef::Null, |at| row.get(at))).collect();
            }
            since.row(catalog.db, &table, row)
        };
        let old_columns = Vec::from_iter(table.declared().into_iter().filter(|at| !new_columns.contains(at)));
        let mut by_key = catalog.db.prepare(&table.select(&table.matching(&table.key)))?;
        let mut by_locator = catalog.db.prepare(&table.by_locator)?;
        for (before, after) in std::mem::take(&mut part.rows) {
            if part.is_insert {
                let row = current_form(before)?;
                // Not by its rowid, which a VACUUM may have changed.
                let is_same = |now: &Record| now.pick(&table.declared()) == row.pick(&table.declared());
                if let Some(row) = by_key.first(row.pick(&table.key).values())?.filter(is_same) {
                    self.vacated.insert((table.name.clone(), row.pick(&table.locator)));
                    self.writes.changes.push(Change { table: table.clone(), before: Some(row), after: None });
                }
                continue;
            }
            let other = |at| after.as_ref().map_or(ValueRef::Null, |after| after.get(at));
            if let Some(&at) = lost.iter().find(|&&at| before.get(at) != other(at)) {
                fail!(
                    UndoConflict,
                    "conflict: {} no longer has the column {}, whose values would be lost; add it back",
                    table.name,
                    part.layout.columns[at]
                );
            }
            let (before, after) = (current_form(before)?, after.map(current_form).transpose()?);
            if let Some(after) = after {
                let (key, mut now) = (after.pick(&table.key), None);
                if table.is_keyless() {
                    now = self.find_keyless(&table, &after, &old_columns)?;
                    if now.is_none() && !part.is_side_effect {
                        fail!(
                            UndoConflict,
                            "conflict: {} has no primary key, and the row that was {} has since been changed or deleted; \
                             undo the later batch first, if one did that",
                            table.name,
                            table.label(&after)
                        );
                    }
                }
                if now.is_none() {
                    now = if key.has_null() {
                        by_locator.first(after.pick(&table.locator).values())
                    } else {
                        by_key.first(key.values())
                    }?;
                }
                self.revert(&table, before, after, now, &part)?;
                continue;
            }
            self.writes.changes.push(Change { table: table.clone(), before: None, after: Some(before) });
        }
        self.omitted
            .insert(table.name.clone(), new_columns.into_iter().filter(|&at| table.rowid != Some(at)).collect());
        Ok(())
    }

    /// Plans to put back the columns that the batch changed. The host's later changes to other columns stay.
    fn revert(
        &mut self,
        table: &Rc<Table>,
        before: Record,
        after: Record,
        now: Option<Record>,
        part: &Rows,
    ) -> Result<()> {
        let Some(now) = now else {
            fail!(
                UndoConflict,
                "conflict: {} has since been deleted; undo the later batch first, if one removed it",
                table.label(&after)
            )
        };
        let (before, after) = (&journal::unabridged(before, &now), &journal::unabridged(after, &now));
        let mut changed = before.differences(after);
        changed.retain(|&at| !(table.columns[at].is_generated || table.has_bare_rowid && table.rowid == Some(at)));
        // These tell the row from a later one that has taken its key.
        let profile = catch_permanent(self.survey.profile(table))?.ok();
        let mut identity: Vec<usize> = profile.iter().flat_map(|profile| profile.text_columns()).collect();
        let may_be_another = table.key == table.locator && !table.autoincrements;
        if table.is_keyless() || (identity.is_empty() && may_be_another && !part.is_side_effect) {
            identity = table.declared();
        }
        for profile in profile.iter() {
            identity.extend(profile.time);
            identity.extend(term::columns_of(table, &profile.scope).into_iter().filter(|_| may_be_another));
        }
        identity.retain(|at| !table.columns[*at].is_generated && after.get(*at) != ValueRef::Null);
        let (mut goal, mut left) = (now.clone(), Vec::new());
        for at in changed.iter().chain(&identity).copied() {
            let name = &table.columns[at].name;
            let is_kept_by_triggers =
                changed.contains(&at) && !part.layout.written.iter().any(|own| own.eq_ignore_ascii_case(name));
            let is_count_or_time = |row: &Record| time::read(row.get(at)).is_some() || row.integer(at).is_some();
            if now.get(at) == after.get(at) || now.get(at) == before.get(at) {
                goal = goal.with(at, before.get(at));
            } else if is_kept_by_triggers && is_count_or_time(after) && is_count_or_time(&now) {
                caution!(
                    self.warnings,
                    TriggerEffect,
                    "{}.{name} was changed by a trigger and has moved on since, so it is left to the triggers",
                    table.name
                );
                left.push(at);
            } else {
                let old = if journal::is_stand_in(after.get(at)) {
                    "what it was".to_owned()
                } else {
                    excerpt(&quote::literal(after.get(at)))
                };
                fail!(
                    UndoConflict,
                    "conflict: {name} of {} has since been changed; undo the later batch first, or, if it is the same row, set it back to {old}",
                    table.label(after)
                );
            }
        }
        if goal.pick(&table.key) != now.pick(&table.key) {
            self.vacated.insert((table.name.clone(), now.pick(&table.locator)));
            self.writes.pauses_foreign_keys = true;
        }
        if goal != now {
            self.left_to_triggers.extend(left.into_iter().map(|at| (self.writes.changes.len(), at)));
            self.writes.changes.push(Change { table: table.clone(), before: Some(now), after: Some(goal) });
        }
        Ok(())
    }

    /// The positions of the rows that are to return, by table.
    fn returning(&self) -> Vec<(Rc<Table>, Vec<usize>)> {
        let mut tables: IndexMap<&str, (Rc<Table>, Vec<usize>)> = IndexMap::new();
        for (at, change) in self.writes.changes.iter().enumerate().filter(|(_, change)| change.before.is_none()) {
            tables.entry(&change.table.name).or_insert_with(|| (change.table.clone(), Vec::new())).1.push(at);
        }
        tables.into_values().collect()
    }

    /// Those of the rows at `positions` whose values in `columns` another row has, and will keep.
    fn displaced(&self, table: &Table, positions: &[usize], columns: &[usize]) -> Result<Vec<usize>> {
        let (locator, matching) = (table.list(&table.locator), table.matching(columns));
        let mut rival =
            self.survey.catalog.db.prepare(&format!("SELECT {locator} FROM {} WHERE {matching}", table.sql_name))?;
        let mut displaced = Vec::new();
        for &at in positions {
            let rival = rival.first(self.writes.changes[at].row().pick(columns).values())?;
            if rival.is_some_and(|locator| !self.vacated.contains(&(table.name.clone(), locator))) {
                displaced.push(at);
            }
        }
        Ok(displaced)
    }

    /// Gives new rowids to the rows whose own are taken, and refuses if any other key is.
    pub fn make_way(&mut self, noted: &[Pointer]) -> Result<(Moves, Vec<Counter>)> {
        let (survey, returning) = (self.survey, self.returning());
        let (db, mut moves, mut counters) = (survey.catalog.db, Moves::default(), Vec::new());
        for (table, positions) in &returning {
            let Some(rowid) = table.rowid else { continue };
            let displaced = self.displaced(table, positions, &table.locator)?;
            let changes = &mut self.writes.changes;
            let mut unused = moves::unused_rowids(db, table, changes)?;
            // The table had no rowid at the time.
            for &at in positions {
                if changes[at].row().get(rowid) == ValueRef::Null {
                    changes[at].after =
                        Some(changes[at].row().with(rowid, unused.next().map_or(ValueRef::Null, ValueRef::Integer)));
                }
            }
            if !displaced.is_empty() && moves::has_counter(survey, table, noted)? {
                let taken = BTreeSet::from_iter(displaced.iter().filter_map(|&at| changes[at].row().integer(rowid)));
                counters.push((table.clone(), Keys::from_iter(taken.into_iter().zip(unused))));
            }
        }
        for (table, keys) in &counters {
            moves.add(survey, table, keys.clone(), noted)?;
        }
        // What a trigger shows to be a pointer is no counter, though it looks like one.
        let pointing = counters.extract_if(.., |(table, _)| moves.is_moved_twice(table)).count();
        if pointing > 0 {
            moves = Moves::default();
            counters.iter().try_for_each(|(table, keys)| moves.add(survey, table, keys.clone(), noted))?;
        }
        moves.apply(db, &mut self.writes.changes)?;
        for (table, positions) in &returning {
            for columns in BTreeSet::from([&table.key, &table.locator]) {
                if let Some(&at) = self.displaced(table, positions, columns)?.first() {
                    let what = if *columns == table.key { "key" } else { "rowid" };
                    fail!(
                        UndoConflict,
                        "conflict: a newer row has taken the {what} of {}; purge that row or give it another {what}, then undo again",
                        table.label(self.writes.changes[at].row())
                    );
                }
            }
        }
        Ok((moves, counters))
    }
}
