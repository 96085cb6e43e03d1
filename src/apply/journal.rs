//! Packs what a batch changed into `tidy_journal`, and reads it back.
//!
//! A part's `data` is a [`Record`] of blobs, each itself a record. `delete` has one blob for each row and `update` two,
//! before and after; `trigger_delete` and `trigger_update` are the same for what the host's triggers did, and
//! `trigger_insert` has the rows that they added and an undo removes. `appended` counts the other rows that they added.
//! `entries` has a row's key and then a record of its index entries. `dangling` lists references that already led
//! nowhere, and `ignored` the virtual tables that the batch left alone. `parents` and `pointers` have what the modules of
//! those names note, and `chosen` what [`taken`] does.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use indexmap::IndexSet;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::parents::{self, Parents};
use super::session::Effects;
use super::undo::pointers::{self, Pointer};
use super::undo::taken::{self, Action, Chosen};
use super::undo::tombstones;
use crate::db::{Db, LONG_BYTES, Record, Values, record};
use crate::error::{Error, ErrorKind, Result};
use crate::fts::upkeep::Note;
use crate::json;
use crate::plan::{Plan, Tally};
use crate::schema::Change;
use crate::store::batches::{self, Outcome};
use crate::store::moves;
use crate::survey::Survey;
use crate::syntax::trigger::Event;

/// Starts the blob that stands for a long value which an update left as it was. The value's SHA-256 follows.
const STAND_IN: &[u8] = b"\0\xffsqlite-tidy unchanged\0";

/// The `layout` of a part that holds rows.
#[derive(Deserialize, Serialize)]
pub struct Layout {
    /// Those that the table had.
    pub columns: Vec<String>,
    /// Formats 1 and 2 did not note it.
    pub key: Option<Vec<String>>,
    /// The columns that the batch itself set. Triggers changed any others.
    pub written: Vec<String>,
}

#[derive(Serialize)]
struct NoLayout {}

const PART_BYTES: usize = 1 << 20;

struct Writer<'a> {
    db: &'a Db,
    batch: i64,
    part: i64,
}

impl Writer<'_> {
    /// Writes items of one or two records each, never splitting an item.
    fn write<R: std::borrow::Borrow<Record>>(
        &mut self,
        kind: &str,
        table: &str,
        layout: &impl Serialize,
        items: impl Iterator<Item = [Option<R>; 2]>,
    ) -> Result<()> {
        let layout = json::write(layout);
        let mut data = Vec::new();
        let mut items = items.peekable();
        while let Some(item) = items.next() {
            for record in item.into_iter().flatten() {
                record::pack(ValueRef::Blob(&record.borrow().bytes()), |piece| data.extend_from_slice(piece));
            }
            if data.len() >= PART_BYTES || items.peek().is_none() {
                self.part += 1;
                let (batch, part) = (ValueRef::Integer(self.batch), ValueRef::Integer(self.part));
                let values = [batch, part, kind.into(), table.into(), layout.as_str().into(), ValueRef::Blob(&data)];
                self.db.run("INSERT INTO main.tidy_journal VALUES (?, ?, ?, ?, ?, ?)", values)?;
                data.clear();
            }
        }
        Ok(())
    }
}

pub fn stand_in(value: ValueRef) -> Option<Vec<u8>> {
    let bytes = value.as_bytes().ok().filter(|bytes| bytes.len() >= LONG_BYTES)?;
    Some([STAND_IN, &Sha256::digest(bytes)[..]].concat())
}

/// Those in a part's data.
pub fn stand_ins(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memmem::find_iter(data, STAND_IN).filter_map(|at| data.get(at..at + STAND_IN.len() + Sha256::output_size()))
}

pub fn is_stand_in(value: ValueRef) -> bool {
    value.as_blob().is_ok_and(|blob| blob.starts_with(STAND_IN))
}

/// An update's rows, without the long values that it left alone. Otherwise marking a row would journal its text twice.
fn abridged(change: &Change) -> [Option<Cow<'_, Record>>; 2] {
    let table = &change.table;
    match (&change.before, &change.after) {
        // A row without a key is found again by all of its values.
        (Some(before), Some(after)) if before.has_long_value() && !table.is_keyless() => {
            let (mut before, mut after) = (before.clone(), after.clone());
            for at in table.all().into_iter().filter(|at| !table.key.contains(at)) {
                if let Some(blob) = Some(before.get(at)).filter(|value| *value == after.get(at)).and_then(stand_in) {
                    (before, after) = (before.with(at, ValueRef::Blob(&blob)), after.with(at, ValueRef::Blob(&blob)));
                }
            }
            [Some(Cow::Owned(before)), Some(Cow::Owned(after))]
        }
        (before, after) => [before.as_ref().map(Cow::Borrowed), after.as_ref().map(Cow::Borrowed)],
    }
}

/// A journaled row with its long values back, where the row still has them `now`.
pub fn unabridged(row: Record, now: &Record) -> Record {
    if !now.has_long_value() {
        return row;
    }
    let stands_for = |kept, value| is_stand_in(kept) && stand_in(value).as_deref().map(ValueRef::Blob) == Some(kept);
    row.values().zip(now.values()).map(|(kept, value)| if stands_for(kept, value) { value } else { kept }).collect()
}

pub fn write(survey: &Survey, batch: i64, plan: &Plan, effects: &Effects, was_dangling: &[Record]) -> Result<()> {
    let mut writer = Writer { db: survey.catalog.db, batch, part: 0 };
    let (planned, side_effects) = effects.changes.split_at(effects.planned);
    let mut written: HashMap<&str, BTreeSet<usize>> = HashMap::default();
    plan.writes
        .changes
        .iter()
        .for_each(|change| written.entry(&change.table.name).or_default().extend(change.updated_columns()));
    let tombstones = tombstones::among(survey.catalog, side_effects)?;
    let appended = appended(side_effects, &tombstones);
    let side_effects = side_effects.iter().filter(|change| change.before.is_some()).chain(tombstones);
    for (prefix, changes) in [("", Vec::from_iter(planned)), ("trigger_", side_effects.collect())] {
        for run in changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table) && a.event() == b.event()) {
            let (table, event) = (&run[0].table, run[0].event());
            let written = written.get(table.name.as_str()).filter(|_| prefix.is_empty()).into_iter().flatten();
            let name = |at: usize| table.columns[at].name.clone();
            let layout = Layout {
                columns: table.all().into_iter().map(name).collect(),
                key: Some(table.key.iter().copied().map(name).collect()),
                written: written.copied().map(name).collect(),
            };
            let rows = run.iter().map(|change| abridged(change));
            writer.write(&format!("{prefix}{}", event.keyword()), &table.name, &layout, rows)?;
        }
    }
    for notes in effects.notes.chunk_by(|a, b| a.index == b.index) {
        let packed: Vec<Record> = notes.iter().map(|note| packed(&note.entries)).collect();
        writer.write(
            "entries",
            &notes[0].index,
            &NoLayout {},
            notes.iter().zip(&packed).map(|(note, entries)| [Some(&note.key), Some(entries)]),
        )?;
    }
    for Parents { table, signs, rows } in parents::note(survey, &effects.changes)? {
        writer.write("parents", &table, &signs, rows.iter().map(|row| [Some(row), None]))?;
    }
    let pointers = pointers::note(survey, &effects.changes)?;
    writer.write("pointers", "", &pointers, pointers.first().map(|_| [Some(Record::default()), None]).into_iter())?;
    writer.write("appended", "", &NoLayout {}, appended.iter().map(|count| [Some(count), None]))?;
    let ignored: Vec<Record> = survey.ignored()?.iter().map(|table| Record::one(table.as_str().into())).collect();
    writer.write("ignored", "", &NoLayout {}, ignored.iter().map(|table| [Some(table), None]))?;
    writer.write("dangling", "", &NoLayout {}, was_dangling.iter().map(|identity| [Some(identity), None]))?;
    write_history(&mut writer, plan, &super::tally(&effects.changes[effects.planned..]))
}

fn write_history(writer: &mut Writer, plan: &Plan, side_effects: &[Tally]) -> Result<()> {
    let operation = batches::numbered(writer.db, writer.batch)?.map(|batch| batch.heading.operation);
    let chosen = taken::note(plan, &operation.unwrap_or_default());
    for Chosen { table, deed, rows } in &chosen {
        writer.write("chosen", table, deed, rows.iter().map(|row| [Some(row), None]))?;
    }
    let actions = chosen.iter().map(|chosen| chosen.deed.action).chain((plan.repairs > 0).then_some(Action::Repaired));
    let actions: IndexSet<&str> = actions.map(Action::name).collect();
    let rules = chosen.iter().filter_map(|chosen| chosen.deed.rule.as_deref());
    let rules: IndexSet<&str> = rules.chain(plan.mending_rules.iter().copied()).collect();
    let outcome = Outcome {
        action: Some(Vec::from_iter(actions).join(", ")),
        backup: None,
        rules: (!rules.is_empty()).then(|| json::write(&rules)),
        side_effects: (!side_effects.is_empty()).then(|| json::write(&side_effects)),
    };
    batches::note_outcome(writer.db, writer.batch, &outcome)
}

/// Each table to which triggers added rows that an undo leaves, with their number.
fn appended(side_effects: &[Change], tombstones: &[&Change]) -> Vec<Record> {
    let mut counts: BTreeMap<&str, i64> = BTreeMap::new();
    let added = side_effects.iter().filter(|change| change.event() == Event::Insert).map(|change| (change, 1));
    for (change, step) in added.chain(tombstones.iter().map(|&change| (change, -1))) {
        *counts.entry(&change.table.name).or_default() += step;
    }
    counts.retain(|_, count| *count > 0);
    counts.into_iter().map(|(table, count)| Record::of(&[table.into(), ValueRef::Integer(count)])).collect()
}

/// Rows of one table.
pub struct Rows {
    pub table: String,
    pub layout: Layout,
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
    pub parents: Vec<Parents>,
    pub pointers: Vec<Pointer>,
    pub chosen: Vec<Chosen>,
    pub appended: Vec<(String, usize)>,
}

fn packed(records: &[Record]) -> Record {
    let mut packed = Record::default();
    records.iter().for_each(|record| packed.push(ValueRef::Blob(&record.bytes())));
    packed
}

fn unpack(bytes: &[u8]) -> Option<Vec<Record>> {
    let mut values = Values::stored(bytes);
    let records = values.by_ref().map(|value| Record::parse(value.as_blob().ok()?)).collect();
    if values.is_finished() { records } else { None }
}

/// All that an undo needs.
pub fn read(db: &Db, batch: i64) -> Result<Journal> {
    let mut journal = Journal::default();
    db.prepare(&select("kind <> 'chosen'"))?
        .each([ValueRef::Integer(batch)], |part| add_part(&mut journal, part).ok_or_else(|| damaged(batch)))?;
    Ok(journal)
}

/// Visits the parts that meet a condition, each as a journal of its own.
pub fn each_part(db: &Db, batch: i64, condition: &str, mut visit: impl FnMut(Journal) -> Result<()>) -> Result<()> {
    db.prepare(&select(condition))?.each([ValueRef::Integer(batch)], |part| {
        let mut journal = Journal::default();
        add_part(&mut journal, part).ok_or_else(|| damaged(batch))?;
        visit(journal)
    })
}

fn select(condition: &str) -> String {
    format!(
        "SELECT kind, table_name, layout, data FROM main.tidy_journal WHERE batch = ? AND {condition} ORDER BY part"
    )
}

fn damaged(batch: i64) -> Error {
    Error::new(ErrorKind::Damaged, format!("the journal of batch {batch} is damaged; restore from a backup"))
}

fn add_part(journal: &mut Journal, part: &[ValueRef]) -> Option<()> {
    let (kind, table) = (part[0].as_str().ok()?, part[1].as_str().ok()?.to_owned());
    let layout = part[2].as_str().ok()?;
    let mut records = unpack(part[3].as_blob().ok()?)?.into_iter();
    match kind.trim_start_matches("trigger_") {
        "parents" => {
            journal.parents.push(Parents { table, signs: serde_json::from_str(layout).ok()?, rows: records.collect() })
        }
        "chosen" => {
            journal.chosen.push(Chosen { table, deed: serde_json::from_str(layout).ok()?, rows: records.collect() })
        }
        "pointers" => journal.pointers = serde_json::from_str(layout).ok()?,
        "appended" => {
            journal.appended.extend(records.map(|row| (row.string(0), row.integer(1).unwrap_or_default() as usize)))
        }
        "dangling" => journal.was_dangling.extend(records),
        "ignored" => journal.ignored.extend(records.map(|table| table.string(0))),
        "entries" => {
            while let Some(key) = records.next() {
                journal.notes.push(Note { index: table.clone(), key, entries: unpack(&records.next()?.bytes())? });
            }
        }
        verb @ ("delete" | "update" | "insert") => {
            let layout: Layout = serde_json::from_str(layout).ok()?;
            let whole = |row: Record| (row.values().count() == layout.columns.len()).then_some(row);
            let mut rows = Vec::new();
            while let Some(before) = records.next() {
                rows.push((whole(before)?, if verb == "update" { Some(whole(records.next()?)?) } else { None }));
            }
            journal.rows.push(Rows { table, layout, is_insert: verb == "insert", is_side_effect: verb != kind, rows });
        }
        _ => return None,
    }
    Some(())
}

pub fn erase(db: &Db, batch: i64) -> Result<()> {
    moves::drop_unused(db)?;
    db.run("DELETE FROM main.tidy_journal WHERE batch = ?", [ValueRef::Integer(batch)]).map(drop)
}

/// Rewrites the parts of a kind whose records come in pairs. `goes` is shown a part's columns, and the first of each pair.
pub fn drop_pairs(
    db: &Db,
    batch: i64,
    kind: &str,
    table: &str,
    mut goes: impl FnMut(&[String], &Record) -> Result<bool>,
) -> Result<()> {
    let id = ValueRef::Integer(batch);
    let parts = "SELECT part, layout FROM main.tidy_journal WHERE batch = ? AND kind = ? AND table_name = ?";
    for part in db.all(parts, [id, kind.into(), table.into()])? {
        let data = db.first("SELECT data FROM main.tidy_journal WHERE batch = ? AND part = ?", [id, part.get(0)])?;
        let records = data.and_then(|data| unpack(data.get(0).as_blob().ok()?)).ok_or_else(|| damaged(batch))?;
        let columns = serde_json::from_str(&part.string(1)).map_or(Vec::new(), |layout: Layout| layout.columns);
        let mut kept = Vec::new();
        for pair in records.chunks(2) {
            if !goes(&columns, &pair[0])? {
                kept.extend_from_slice(pair);
            }
        }
        if kept.len() < records.len() {
            let sql = "UPDATE main.tidy_journal SET data = ? WHERE batch = ? AND part = ?";
            db.run(sql, [ValueRef::Blob(&packed(&kept).bytes()), id, part.get(0)])?;
        }
    }
    Ok(())
}
