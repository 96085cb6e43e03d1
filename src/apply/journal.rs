//! Packs what a batch changed into `tidy_journal`, and reads it back.
//!
//! A part's `data` is a [`Record`] of blobs, each itself a record. `delete` has one blob for each row and `update` two,
//! before and after; `trigger_delete` and `trigger_update` are the same for what the host's triggers did, and
//! `trigger_insert` has the rows that they put in the place of others. `entries` has a row's key and then a record of
//! its index entries. `dangling` lists references that already led nowhere, and `ignored` the virtual tables that
//! the batch left alone.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;
use serde_json::{Value as Json, json};

use super::session::Effects;
use super::upkeep::Note;
use crate::db::{Db, Record, Values};
use crate::error::{Error, Result};
use crate::plan::{Change, Survey};
use crate::schema::{Table, Unique};
use crate::syntax::trigger::Event;

const PART_BYTES: usize = 1 << 20;

struct Writer<'a> {
    db: &'a Db,
    batch: i64,
    part: i64,
}

impl Writer<'_> {
    /// Writes items of one or two records each, never splitting an item.
    fn write<'r>(
        &mut self,
        kind: &str,
        table: &str,
        layout: &Json,
        items: impl Iterator<Item = [Option<&'r Record>; 2]>,
    ) -> Result<()> {
        let layout = layout.to_string();
        let mut data = Record::default();
        let mut items = items.peekable();
        while let Some(item) = items.next() {
            item.into_iter().flatten().for_each(|record| data.push(ValueRef::Blob(record.bytes())));
            if data.bytes().len() >= PART_BYTES || items.peek().is_none() {
                self.part += 1;
                let (batch, part) = (ValueRef::Integer(self.batch), ValueRef::Integer(self.part));
                let values =
                    [batch, part, kind.into(), table.into(), layout.as_str().into(), ValueRef::Blob(data.bytes())];
                self.db.run("INSERT INTO main.tidy_journal VALUES (?, ?, ?, ?, ?, ?)", values)?;
                data.clear();
            }
        }
        Ok(())
    }
}

pub fn write(survey: &Survey, batch: i64, plan: &[Change], effects: &Effects, was_dangling: &[Record]) -> Result<()> {
    let mut writer = Writer { db: survey.catalog.db, batch, part: 0 };
    let (planned, side_effects) = effects.changes.split_at(effects.planned);
    let mut written: HashMap<&str, BTreeSet<usize>> = HashMap::default();
    plan.iter().for_each(|change| written.entry(&change.table.name).or_default().extend(change.updated_columns()));
    let side_effects =
        side_effects.iter().filter(|change| change.before.is_some()).chain(usurpers(survey, side_effects)?);
    for (prefix, changes) in [("", Vec::from_iter(planned)), ("trigger_", side_effects.collect())] {
        for run in changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table) && a.event() == b.event()) {
            let (table, event) = (&run[0].table, run[0].event());
            let written = written.get(table.name.as_str()).filter(|_| prefix.is_empty()).into_iter().flatten();
            let layout = json!({
                "columns": table.names(&table.all()),
                "written": table.names(&written.copied().collect::<Vec<_>>()),
                "rowid_is_key": is_rowid_a_key(survey, table)?,
            });
            let rows = run.iter().map(|change| [change.before.as_ref(), change.after.as_ref()]);
            writer.write(&format!("{prefix}{}", event.keyword()), &table.name, &layout, rows)?;
        }
    }
    for notes in effects.notes.chunk_by(|a, b| a.index == b.index) {
        let packed: Vec<Record> =
            notes.iter().map(|note| note.entries.iter().map(|entry| ValueRef::Blob(entry.bytes())).collect()).collect();
        writer.write(
            "entries",
            &notes[0].index,
            &json!({}),
            notes.iter().zip(&packed).map(|(note, entries)| [Some(&note.key), Some(entries)]),
        )?;
    }
    let ignored: Vec<Record> = survey.ignored()?.iter().map(|table| Record::one(table.as_str().into())).collect();
    writer.write("ignored", "", &json!({}), ignored.iter().map(|table| [Some(table), None]))?;
    writer.write("dangling", "", &json!({}), was_dangling.iter().map(|identity| [Some(identity), None]))
}

/// The rows that triggers inserted with the unique value of one that they deleted, as REPLACE does.
fn usurpers<'c>(survey: &Survey, changes: &'c [Change]) -> Result<Vec<&'c Change>> {
    let mut by_table: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
    changes.iter().for_each(|change| by_table.entry(&change.table.name).or_default().push(change));
    let mut usurpers = Vec::new();
    for changes in by_table.into_values().filter(|changes| changes[0].table.module.is_none()) {
        let (table, uniques) = (&changes[0].table, changes[0].table.uniques(survey.catalog)?);
        let values = |change: &Change| -> Vec<(usize, Record)> {
            let value =
                |unique: &Unique| table.comparable(&unique.columns, change.row().pick(&unique.columns).values());
            let values = uniques.iter().map(value).enumerate();
            values.filter(|(at, value)| !value.has_null() && !uniques[*at].columns.is_empty()).collect()
        };
        let those = |event: Event| changes.iter().copied().filter(move |change| change.event() == event);
        let freed: HashSet<(usize, Record)> = those(Event::Delete).flat_map(values).collect();
        usurpers.extend(those(Event::Insert).filter(|change| values(change).iter().any(|value| freed.contains(value))));
    }
    Ok(usurpers)
}

/// Whether a rowid that no column stands for is still what something calls the row by.
fn is_rowid_a_key(survey: &Survey, table: &Rc<Table>) -> Result<bool> {
    let is_root = survey.root().is_some_and(|root| root.name == table.name);
    Ok(table.has_bare_rowid
        && (is_root && table.is_keyless()
            || survey.incoming(table).unwrap_or_default().iter().any(|reference| reference.targets == table.locator)))
}

/// Rows of one table, with the columns that it had then.
pub struct Rows {
    pub table: String,
    pub columns: Vec<String>,
    /// The columns that the batch itself set. Triggers changed any others.
    pub written: Vec<String>,
    pub rowid_is_key: bool,
    pub is_side_effect: bool,
    pub is_insert: bool,
    /// Each row, and for an update what it became.
    pub rows: Vec<(Record, Option<Record>)>,
}

#[derive(Default)]
pub struct Journal {
    pub rows: Vec<Rows>,
    pub notes: Vec<Note>,
    pub was_dangling: Vec<Record>,
    pub ignored: Vec<String>,
}

fn unpack(bytes: &[u8]) -> Option<Vec<Record>> {
    let mut values = Values(bytes);
    let records = values.by_ref().map(|value| Record::parse(value.as_blob().ok()?)).collect();
    if values.0.is_empty() { records } else { None }
}

pub fn read(db: &Db, batch: i64) -> Result<Journal> {
    let mut journal = Journal::default();
    let sql = "SELECT kind, table_name, layout, data FROM main.tidy_journal WHERE batch = ? ORDER BY part";
    db.prepare(sql)?.each([ValueRef::Integer(batch)], |part| {
        add_part(&mut journal, part)
            .ok_or_else(|| Error::new(format!("the journal of batch {batch} is damaged; restore from a backup")))
    })?;
    Ok(journal)
}

fn add_part(journal: &mut Journal, part: &[ValueRef]) -> Option<()> {
    let (kind, table) = (part[0].as_str().ok()?, part[1].as_str().ok()?.to_owned());
    let layout: Json = serde_json::from_str(part[2].as_str().ok()?).ok()?;
    let mut records = unpack(part[3].as_blob().ok()?)?.into_iter();
    match kind.trim_start_matches("trigger_") {
        "dangling" => journal.was_dangling.extend(records),
        "ignored" => journal.ignored.extend(records.map(|table| table.string(0))),
        "entries" => {
            while let Some(key) = records.next() {
                journal.notes.push(Note { index: table.clone(), key, entries: unpack(records.next()?.bytes())? });
            }
        }
        verb @ ("delete" | "update" | "insert") => {
            let columns: Vec<String> = serde_json::from_value(layout["columns"].clone()).ok()?;
            let whole = |row: Record| (row.values().count() == columns.len()).then_some(row);
            let mut rows = Vec::new();
            while let Some(before) = records.next() {
                rows.push((whole(before)?, if verb == "update" { Some(whole(records.next()?)?) } else { None }));
            }
            journal.rows.push(Rows {
                table,
                columns,
                written: serde_json::from_value(layout["written"].clone()).ok()?,
                is_insert: verb == "insert",
                rowid_is_key: layout["rowid_is_key"] == true,
                is_side_effect: verb != kind,
                rows,
            });
        }
        _ => return None,
    }
    Some(())
}

pub fn erase(db: &Db, batch: i64) -> Result<()> {
    db.run("DELETE FROM main.tidy_journal WHERE batch = ?", [ValueRef::Integer(batch)]).map(drop)
}
