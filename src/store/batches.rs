//! The history: one row of `tidy_batches` for each batch.

use rusqlite::types::ValueRef;

use crate::db::value::optional_text;
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::Result;
use crate::time::{self, Span};

/// What the history says of a batch.
pub struct Heading {
    pub operation: String,
    /// `None` for a batch over several tables.
    pub table: Option<String>,
    pub rows: usize,
    /// JSON
    pub ids: String,
    pub reason: Option<String>,
    pub actor: Option<String>,
}

pub struct PastBatch {
    pub number: i64,
    pub at: String,
    pub heading: Heading,
    pub undone_at: Option<String>,
    pub forgotten_at: Option<String>,
}

/// What the history says of a batch once it has been made. Formats 1 and 2 noted none of it.
#[derive(Default)]
pub struct Outcome {
    pub action: Option<String>,
    pub backup: Option<String>,
    /// JSON
    pub rules: Option<String>,
    /// JSON
    pub side_effects: Option<String>,
}

impl PastBatch {
    fn of(row: &Record) -> Self {
        let heading = Heading {
            operation: row.string(2),
            table: row.text(3),
            rows: row.integer(4).unwrap_or_default() as usize,
            ids: row.string(5),
            reason: row.text(6),
            actor: row.text(7),
        };
        let number = row.integer(0).unwrap_or_default();
        Self { number, at: row.string(1), heading, undone_at: row.text(8), forgotten_at: row.text(9) }
    }

    pub fn is_older_than(&self, age: Span) -> bool {
        time::parse(&self.at).is_some_and(|at| at <= age.ago())
    }

    pub fn can_be_undone(&self) -> bool {
        self.undone_at.is_none() && self.forgotten_at.is_none()
    }
}

const SELECT: &str = "SELECT batch, at, operation, table_name, row_count, ids, reason, actor, undone_at, forgotten_at FROM main.tidy_batches";

/// Oldest first.
pub fn all(db: &Db) -> Result<Vec<PastBatch>> {
    Ok(db.all(&format!("{SELECT} ORDER BY batch"), NO_PARAMS)?.iter().map(PastBatch::of).collect())
}

pub fn numbered(db: &Db, number: i64) -> Result<Option<PastBatch>> {
    Ok(db.first(&format!("{SELECT} WHERE batch = ?"), [ValueRef::Integer(number)])?.as_ref().map(PastBatch::of))
}

pub fn latest_in_force(db: &Db) -> Result<Option<PastBatch>> {
    Ok(db
        .first(&format!("{SELECT} WHERE undone_at IS NULL ORDER BY batch DESC"), NO_PARAMS)?
        .as_ref()
        .map(PastBatch::of))
}

/// Returns the new batch's number.
pub fn add(db: &Db, at: &str, heading: &Heading) -> Result<i64> {
    db.run(
        "INSERT INTO main.tidy_batches (at, operation, table_name, row_count, ids, reason, actor) VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            at.into(),
            heading.operation.as_str().into(),
            optional_text(heading.table.as_deref()),
            ValueRef::Integer(heading.rows as i64),
            heading.ids.as_str().into(),
            optional_text(heading.reason.as_deref()),
            optional_text(heading.actor.as_deref()),
        ],
    )?;
    Ok(db.last_rowid())
}

pub fn outcome(db: &Db, batch: i64) -> Result<Outcome> {
    let sql = "SELECT action, backup, rules, side_effects FROM main.tidy_batches WHERE batch = ?";
    let row = db.first(sql, [ValueRef::Integer(batch)])?.unwrap_or_default();
    Ok(Outcome { action: row.text(0), backup: row.text(1), rules: row.text(2), side_effects: row.text(3) })
}

pub fn note_outcome(db: &Db, batch: i64, Outcome { action, backup, rules, side_effects }: &Outcome) -> Result<()> {
    let values = [action, backup, rules, side_effects].map(|value| optional_text(value.as_deref()));
    let sql = "UPDATE main.tidy_batches SET action = ?, backup = ?, rules = ?, side_effects = ? WHERE batch = ?";
    db.run(sql, values.into_iter().chain([ValueRef::Integer(batch)])).map(drop)
}

pub fn note_backup(db: &Db, batch: i64, path: &str) -> Result<()> {
    db.run("UPDATE main.tidy_batches SET backup = ? WHERE batch = ?", [path.into(), ValueRef::Integer(batch)]).map(drop)
}

pub fn mark_undone(db: &Db, batch: i64) -> Result<()> {
    stamp(db, "undone_at", batch)
}

/// Only an undo reports a batch's keys, so they go too.
pub fn mark_forgotten(db: &Db, batch: i64) -> Result<()> {
    db.run("UPDATE main.tidy_batches SET ids = '[]' WHERE batch = ?", [ValueRef::Integer(batch)])?;
    stamp(db, "forgotten_at", batch)
}

fn stamp(db: &Db, column: &str, batch: i64) -> Result<()> {
    let sql = format!("UPDATE main.tidy_batches SET {column} = ? WHERE batch = ?");
    db.run(&sql, [time::iso_now().as_str().into(), ValueRef::Integer(batch)]).map(drop)
}
