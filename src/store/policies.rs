//! The rows of `tidy_stored_policies`. What a policy may say is left to the operations.

use rusqlite::types::ValueRef;
use serde::Serialize;

use crate::db::value::optional_text;
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::Result;

pub const TABLE: &str = "tidy_stored_policies";

/// A row of `tidy_policies`.
#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub spec: String,
    last_run: Option<String>,
    last_rows: Option<i64>,
    last_why: Option<String>,
}

/// In the order of their names, which is the order in which they run.
pub fn all(db: &Db) -> Result<Vec<Listed>> {
    let sql = "SELECT name, spec, last_run, last_rows, last_why FROM main.tidy_stored_policies ORDER BY name";
    let listed = |row: &Record| Listed {
        name: row.string(0),
        spec: row.string(1),
        last_run: row.text(2),
        last_rows: row.integer(3),
        last_why: row.text(4),
    };
    Ok(db.all(sql, NO_PARAMS)?.iter().map(listed).collect())
}

pub fn put(db: &Db, name: &str, spec: &str) -> Result<()> {
    db.run("REPLACE INTO main.tidy_stored_policies (name, spec) VALUES (?, ?)", [name.into(), spec.into()]).map(drop)
}

pub fn remove(db: &Db, name: &str) -> Result<()> {
    db.run("DELETE FROM main.tidy_stored_policies WHERE name = ?", [name.into()]).map(drop)
}

/// `why` is for a run that was braked or that failed.
pub fn note_run(db: &Db, name: &str, at: &str, rows: usize, why: Option<&str>) -> Result<()> {
    let sql = "UPDATE main.tidy_stored_policies SET last_run = ?, last_rows = ?, last_why = ? WHERE name = ?";
    db.run(sql, [at.into(), ValueRef::Integer(rows as i64), optional_text(why), name.into()]).map(drop)
}
