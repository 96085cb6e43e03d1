//! Reverses a batch from its journal, or names the conflict.
//!
//! Rows are found by their keys and columns by their names, so an undo survives VACUUM, a dump and an added column.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::journal::{self, Rows};
use super::session::Session;
use super::{tally, while_our_triggers_rest};
use crate::db::{NO_PARAMS, Record, quote};
use crate::error::{Result, excerpt, fail};
use crate::plan::{Change, Survey, Tally, Writes, dangling};
use crate::schema::Table;
use crate::{ledger, time};

pub struct Undone {
    pub side_effects: Vec<Tally>,
    pub warnings: Vec<String>,
}

pub fn run(survey: &Survey, batch: i64) -> Result<Undone> {
    let db = survey.catalog.db;
    ledger::undo(db, batch)?;
    let journal = journal::read(db, batch)?;
    survey.ignore(&journal.ignored);
    let mut reversal = Reversal {
        survey,
        writes: Writes::default(),
        omitted: HashMap::default(),
        vacated: HashSet::default(),
        displaced: Vec::new(),
        left_to_triggers: HashSet::default(),
        warnings: Vec::new(),
    };
    let (side_effects, planned): (Vec<Rows>, Vec<Rows>) =
        journal.rows.into_iter().partition(|rows| rows.is_side_effect);
    let (usurpers, side_effects): (Vec<Rows>, Vec<Rows>) = side_effects.into_iter().partition(|rows| rows.is_insert);
    let own_tables: HashSet<String> = planned.iter().map(|rows| rows.table.to_ascii_lowercase()).collect();
    // Ours in reverse, which puts parents first. A trigger's rows were seen parents first already.
    for mut rows in usurpers.into_iter().chain(planned.into_iter().rev()).chain(side_effects) {
        if !rows.is_side_effect {
            rows.rows.reverse();
        }
        reversal.add(rows)?;
    }
    reversal.renumber()?;

    let Reversal { writes, omitted, mut warnings, left_to_triggers, .. } = reversal;
    let effects = while_our_triggers_rest(db, || {
        let mut session = Session::new(survey);
        (session.notes, session.omitted) = (&journal.notes, omitted);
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
            "conflict: a trigger would delete {} as the old rows return; purge that row first, or drop the trigger meanwhile",
            lost.table.label(lost.row())
        );
    }
    warnings.extend(deleted.next().map(|first| {
        format!("triggers deleted rows as the old ones returned, such as {}", first.table.label(first.row()))
    }));
    let was_dangling: HashSet<&Record> = journal.was_dangling.iter().collect();
    let dangling = dangling::among(survey, &writes.changes, &[], true)?;
    if let Some(new) = dangling.iter().find(|dangling| !was_dangling.contains(&dangling.identity)) {
        fail!("conflict: {}; bring that row back first, by undoing the later batch if one removed it", new.description);
    }
    journal::erase(db, batch)?;
    let now = time::iso_now();
    db.run(
        "UPDATE main.tidy_batches SET undone_at = ? WHERE batch = ?",
        [now.as_str().into(), ValueRef::Integer(batch)],
    )?;
    Ok(Undone { side_effects: tally(side_effects), warnings })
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

struct Reversal<'a> {
    survey: &'a Survey<'a>,
    writes: Writes,
    omitted: HashMap<String, Vec<usize>>,
    /// Rows whose keys the undo changes back, which frees those keys.
    vacated: HashSet<(String, Record)>,
    /// Positions of restored rows whose unnamed rowid is taken.
    displaced: Vec<usize>,
    /// The position of a change, and a column of its row.
    left_to_triggers: HashSet<(usize, usize)>,
    warnings: Vec<String>,
}

impl Reversal<'_> {
    fn add(&mut self, mut part: Rows) -> Result<()> {
        let catalog = self.survey.catalog;
        if !catalog.has_table(&part.table) {
            fail!("conflict: the table {} is gone; create it again, or give it back its name", part.table);
        }
        let table = if catalog.module(&part.table).is_some() {
            catalog.table(&part.table)
        } else {
            catalog.writable_table(&part.table)
        }?;
        let sources: Vec<Option<usize>> = table
            .columns
            .iter()
            .map(|column| part.columns.iter().position(|name| name.eq_ignore_ascii_case(&column.name)))
            .collect();
        let is_same_layout =
            sources.len() == part.columns.len() && sources.iter().enumerate().all(|(at, source)| *source == Some(at));
        let lost: Vec<usize> = (0..part.columns.len())
            .filter(|at| !sources.contains(&Some(*at)) && part.columns[*at] != "rowid")
            .collect();
        let new_columns: Vec<usize> = table.all().into_iter().filter(|&at| sources[at].is_none()).collect();
        if table.key.iter().any(|at| new_columns.contains(at)) {
            fail!("conflict: {} has another key than it had; undo before that migration", table.name);
        }
        let current_form = |row: Record| match is_same_layout {
            true => row,
            false => sources.iter().map(|source| source.map_or(ValueRef::Null, |at| row.get(at))).collect(),
        };
        let mut by_key = catalog.db.prepare(&table.select(&table.matching(&table.key)))?;
        let mut by_locator = catalog.db.prepare(&table.by_locator)?;
        for (before, after) in std::mem::take(&mut part.rows) {
            if part.is_insert {
                let row = current_form(before);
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
                    "conflict: {} no longer has the column {}, whose values would be lost; add it back",
                    table.name,
                    part.columns[at]
                );
            }
            let (before, after) = (current_form(before), after.map(current_form));
            let key = after.as_ref().unwrap_or(&before).pick(&table.key);
            if let Some(after) = after {
                let now = if key.has_null() {
                    by_locator.first(after.pick(&table.locator).values())
                } else {
                    by_key.first(key.values())
                };
                self.revert(&table, &before, &after, now?, &part)?;
                continue;
            }
            let is_in_the_way = |row: &Record| !self.vacated.contains(&(table.name.clone(), row.pick(&table.locator)));
            let locator = before.pick(&table.locator);
            let has_rival = !table.is_keyless() && by_key.first(key.values())?.as_ref().is_some_and(is_in_the_way);
            let is_displaced = table.has_bare_rowid
                && (locator.has_null() || by_locator.first(locator.values())?.as_ref().is_some_and(is_in_the_way));
            if has_rival || (is_displaced && part.rowid_is_key) {
                let what = if has_rival { "key" } else { "rowid" };
                fail!(
                    "conflict: a newer row has taken the {what} of {}; give that row another {what}, then undo again",
                    table.label(&before)
                );
            }
            self.displaced.extend(is_displaced.then_some(self.writes.changes.len()));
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
        before: &Record,
        after: &Record,
        now: Option<Record>,
        part: &Rows,
    ) -> Result<()> {
        let label = || table.label(after);
        let Some(now) = now else {
            fail!("conflict: {} has since been deleted; undo the later batch first, if one removed it", label())
        };
        let mut changed = before.differences(after);
        changed.retain(|&at| !(table.columns[at].is_generated || table.has_bare_rowid && table.rowid == Some(at)));
        // These tell the row from a later one that has taken its key.
        let profile = self.survey.profile(table).ok();
        let mut identity: Vec<usize> =
            profile.iter().flat_map(|profile| profile.text.iter().chain(&profile.time)).copied().collect();
        if identity.is_empty() && table.key == table.locator && !part.is_side_effect {
            identity = table.declared();
        }
        identity.retain(|at| !table.columns[*at].is_generated && after.get(*at) != ValueRef::Null);
        let (mut goal, mut left) = (now.clone(), Vec::new());
        for at in changed.iter().chain(&identity).copied() {
            let name = &table.columns[at].name;
            let is_kept_by_triggers =
                changed.contains(&at) && !part.written.iter().any(|own| own.eq_ignore_ascii_case(name));
            let is_count_or_time = |row: &Record| time::read(row.get(at)).is_some() || row.integer(at).is_some();
            if now.get(at) == after.get(at) || now.get(at) == before.get(at) {
                goal = goal.with(at, before.get(at));
            } else if is_kept_by_triggers && is_count_or_time(after) && is_count_or_time(&now) {
                let warning = format!(
                    "{}.{name} was changed by a trigger and has moved on since, so it is left to the triggers",
                    table.name
                );
                self.warnings.extend((!self.warnings.contains(&warning)).then_some(warning));
                left.push(at);
            } else {
                fail!(
                    "conflict: {name} of {} has since been changed; undo the later batch first, or set it back to {}",
                    label(),
                    excerpt(&quote::literal(after.get(at)))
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

    /// Gives displaced rows rowids above all others, those about to be restored included.
    fn renumber(&mut self) -> Result<()> {
        let mut highest: HashMap<String, i64> = HashMap::default();
        for &position in &self.displaced {
            let table = self.writes.changes[position].table.clone();
            let at = table.locator[0];
            if !highest.contains_key(&table.name) {
                let stored = self
                    .survey
                    .catalog
                    .db
                    .number(&format!("SELECT max({}) FROM {}", table.list(&[at]), table.sql_name), NO_PARAMS)?;
                let restored = self.writes.changes.iter().filter(|change| change.table.name == table.name);
                highest.insert(
                    table.name.clone(),
                    restored.filter_map(|change| change.row().integer(at)).fold(stored, i64::max),
                );
                self.warnings
                    .push(format!("some rows of {} have new rowids, because newer rows had taken theirs", table.name));
            }
            let rowid =
                highest.entry(table.name.clone()).and_modify(|rowid| *rowid = rowid.saturating_add(1)).or_default();
            let change = &mut self.writes.changes[position];
            change.after = Some(change.row().with(at, ValueRef::Integer(*rowid)));
        }
        Ok(())
    }
}
