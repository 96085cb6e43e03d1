//! Gives new keys to returning rows whose own have been taken, and makes all that pointed at them follow.
//!
//! Purge notes 6 to 9 from the end of a table, and SQLite calls the application's next note 6. The old 6 then returns as 10,
//! its tags return pointing at 10, and 7 to 9 return as they were. Only a counter moves: where a `chat_id` or a `day` is
//! taken, the application has written that same thing again, and the undo refuses.

use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::pointers::{self, Pointer};
use crate::db::value::{self, whole};
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::{Result, catch_permanent};
use crate::schema::{Change, Table};
use crate::store::moves::Keys;
use crate::survey::Survey;
use crate::text::identifier::{is_among, stems};
use crate::text::json_path::JsonPath;

/// A column whose values move.
struct Follower {
    column: usize,
    keys: Rc<Keys>,
    condition: Option<String>,
    json: Option<JsonPath>,
}

#[derive(Default)]
pub struct Moves {
    followers: HashMap<String, (Rc<Table>, Vec<Follower>)>,
}

impl Moves {
    /// Moves a table's rowids. `noted` are the pointers that the batch knew.
    pub fn add(&mut self, survey: &Survey, table: &Rc<Table>, keys: Keys, noted: &[Pointer]) -> Result<()> {
        let (keys, mut pending) = (Rc::new(keys), Vec::from_iter(table.rowid.map(|rowid| (table.clone(), rowid))));
        let mut seen = Vec::new();
        // A pointer may be a key in its turn, as in a table that extends another.
        while let Some((parent, target)) = pending.pop() {
            if seen.contains(&(parent.name.clone(), target)) {
                continue;
            }
            seen.push((parent.name.clone(), target));
            self.follow(&parent, Follower { column: target, keys: keys.clone(), condition: None, json: None });
            for pointer in pointers::to(survey, &parent, noted)? {
                let Ok(child) = catch_permanent(survey.catalog.table(&pointer.child))? else { continue };
                let is_to_target = parent.find(&pointer.target) == Some(target);
                let Some(column) = child.find(&pointer.column).filter(|_| is_to_target) else { continue };
                let condition = pointer.condition.map(|sql| sql.expression(survey.catalog, &child, "where"));
                match (condition.transpose()?, pointer.json.as_deref().map(JsonPath::parse).transpose()?) {
                    (None, None) => pending.push((child, column)),
                    (condition, json) => self.follow(&child, Follower { column, keys: keys.clone(), condition, json }),
                }
            }
        }
        Ok(())
    }

    fn follow(&mut self, table: &Rc<Table>, follower: Follower) {
        self.followers.entry(table.name.clone()).or_insert_with(|| (table.clone(), Vec::new())).1.push(follower);
    }

    fn of(&self, table: &Table) -> &[Follower] {
        self.followers.get(&table.name).map_or(&[], |(_, followers)| followers)
    }

    /// A whole row, with its keys and pointers moved.
    pub fn row(&self, db: &Db, table: &Table, row: Record) -> Result<Record> {
        let mut moved = row.clone();
        for Follower { column, keys, condition, json } in self.of(table) {
            let value = match json {
                Some(path) => moved_in_json(keys, path, moved.get(*column)),
                None => moved_value(keys, row.get(*column)),
            };
            if let Some(value) = value
                && condition.as_ref().map_or(Ok(true), |condition| table.satisfies(db, &row, condition))?
            {
                moved = moved.with(*column, value.get(0));
            }
        }
        Ok(moved)
    }

    /// The same for the values of some of a table's columns, such as its key.
    pub fn values(&self, table: &Table, columns: &[usize], values: &Record) -> Record {
        let mut moved = values.clone();
        for follower in self.of(table).iter().filter(|follower| follower.is_plain()) {
            if let Some(slot) = columns.iter().position(|&column| column == follower.column)
                && let Some(value) = moved_value(&follower.keys, values.get(slot))
            {
                moved = moved.with(slot, value.get(0));
            }
        }
        moved
    }

    /// True where a table's rowid follows another table's, beside moving by itself.
    pub fn is_moved_twice(&self, table: &Table) -> bool {
        self.of(table).iter().filter(|follower| Some(follower.column) == table.rowid).count() > 1
    }

    /// The tables whose one key column moves.
    pub fn keys(&self) -> impl Iterator<Item = (&Table, &Keys)> {
        self.followers.values().flat_map(|(table, followers)| {
            let own = followers.iter().filter(|follower| follower.is_plain() && table.key == [follower.column]);
            own.map(|follower| (&**table, &*follower.keys))
        })
    }

    /// Moves what an undo would write. A pointer that the undo does not write is the application's, and stays.
    pub fn apply(&self, db: &Db, changes: &mut [Change]) -> Result<()> {
        for Change { table, before, after } in changes.iter_mut().filter(|change| !self.of(&change.table).is_empty()) {
            let Some(goal) = after else { continue };
            let mut moved = self.row(db, table, goal.clone())?;
            for at in goal.differences(&moved) {
                if before.as_ref().is_some_and(|now| now.get(at) == goal.get(at)) {
                    moved = moved.with(at, goal.get(at));
                }
            }
            *goal = moved;
        }
        Ok(())
    }
}

impl Follower {
    fn is_plain(&self) -> bool {
        self.condition.is_none() && self.json.is_none()
    }
}

/// A number that is stored as text stays text.
fn moved_value(keys: &Keys, value: ValueRef) -> Option<Record> {
    Some(match whole(value) {
        ValueRef::Integer(old) => Record::one(ValueRef::Integer(*keys.get(&old)?)),
        other => Record::one(keys.get(&other.as_str().ok()?.parse().ok()?)?.to_string().as_str().into()),
    })
}

fn moved_in_json(keys: &Keys, path: &JsonPath, stored: ValueRef) -> Option<Record> {
    let bytes = value::to_bytes(stored);
    let mut document = str::from_utf8(&bytes).ok()?.to_owned();
    let sites = path.sites(&document)?;
    for (span, item) in sites.iter().flat_map(|site| &site.items).rev().filter(|(_, item)| !item.is_boolean()) {
        if let Some(new) = value::from_json(item).and_then(|old| moved_value(keys, (&old).into())) {
            document.replace_range(span.clone(), &value::to_json(new.get(0)).to_string());
        }
    }
    let edited = if stored.as_blob().is_ok() { ValueRef::Blob(document.as_bytes()) } else { document.as_str().into() };
    (document.as_bytes() != &*bytes).then(|| Record::one(edited))
}

/// True where the rowid only counts the table's rows: it points at nothing, and is named after nothing else.
pub fn has_counter(survey: &Survey, table: &Rc<Table>, noted: &[Pointer]) -> Result<bool> {
    let Some(rowid) = table.rowid else { return Ok(false) };
    let own_words = stems(&table.name);
    let is_own_word = |word: &String| {
        let thing = word.strip_suffix("id").unwrap_or(word);
        is_among(thing, "row record entry item pk key seq sequence no num number")
            || own_words.iter().any(|own| own.starts_with(thing))
    };
    let is_named_so = table.has_bare_rowid || stems(&table.columns[rowid].name).iter().all(is_own_word);
    let points = noted.iter().any(|pointer| pointer.child == table.name && table.find(&pointer.column) == Some(rowid))
        || survey.outgoing(table)?.iter().any(|reference| reference.columns.contains(&rowid));
    Ok(is_named_so && !points && !table.autoincrements)
}

/// Rowids above all of a table's, those that are about to return included.
pub fn unused_rowids(db: &Db, table: &Table, changes: &[Change]) -> Result<impl Iterator<Item = i64> + use<>> {
    let stored =
        db.number(&format!("SELECT max({}) FROM {}", table.list(&table.locator), table.sql_name), NO_PARAMS)?;
    let returning = changes.iter().filter(|change| change.table.name == table.name);
    let highest =
        returning.filter_map(|change| change.after.as_ref()?.integer(table.locator[0])).fold(stored, i64::max);
    Ok((highest..i64::MAX).map(|last| last + 1))
}
