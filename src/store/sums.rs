//! What each retired copy has added to its survivor's sums. A restore leaves both rows as they are, so a later merge of the
//! two must not add it again: 7 and 2 make 9, and then that 9 and the restored 2 still make 9.
//!
//! A row's latest note counts. One without a survivor says that the row has gone, so that its key may be another's.

use rusqlite::types::ValueRef::{self, Integer};

use crate::db::{Db, Record, record};
use crate::error::Result;
use crate::schema::{Catalog, Table};

pub struct Note {
    pub batch: i64,
    /// The digest of its key.
    pub survivor: i64,
    pub amount: Record,
}

pub fn has_any(catalog: &Catalog, table: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM main.tidy_sums WHERE table_name = ?";
    Ok(catalog.has_format(3)? && catalog.db.first(sql, [table.into()])?.is_some())
}

/// For each of the rows with these digests of their keys.
pub fn latest(db: &Db, table: &Table, column: usize, rows: &[i64]) -> Result<Vec<Option<Note>>> {
    let mut latest = db.prepare(
        "SELECT batch, survivor_digest, amount FROM main.tidy_sums \
         WHERE table_name = ? AND key_digest = ? AND column_name = ? ORDER BY batch DESC",
    )?;
    let note = |row: Record| Some(Note { batch: row.integer(0)?, survivor: row.integer(1)?, amount: row.pick(&[2]) });
    let (name, column) = (table.name.as_str().into(), table.columns[column].name.as_str().into());
    rows.iter().map(|&row| Ok(latest.first([name, Integer(row), column])?.and_then(note))).collect()
}

/// Notes a column of rows that have just been retired, each given by its key and its survivor's.
pub fn add<'k>(
    db: &Db,
    table: &Table,
    column: usize,
    batch: i64,
    rows: impl Iterator<Item = (&'k Record, &'k Record)>,
) -> Result<()> {
    let (amount, this) = (table.list(&[column]), table.matching(&table.key));
    let mut insert = db.prepare(&format!(
        "REPLACE INTO main.tidy_sums SELECT ?, ?, ?, ?, ?, {amount} FROM {} WHERE {this}",
        table.sql_name
    ))?;
    let (name, column): (ValueRef, ValueRef) = (table.name.as_str().into(), table.columns[column].name.as_str().into());
    for (key, survivor) in rows {
        let [own, survivor] = [key, survivor].map(|key| Integer(record::digest(key.values())));
        insert.run([name, own, column, Integer(batch), survivor].into_iter().chain(key.values()))?;
    }
    Ok(())
}

/// Notes that rows have been removed.
pub fn end(db: &Db, table: &str, batch: i64, keys: &[Record]) -> Result<()> {
    let mut insert = db.prepare(
        "REPLACE INTO main.tidy_sums SELECT table_name, key_digest, column_name, ?, NULL, NULL FROM main.tidy_sums \
         WHERE table_name = ? AND key_digest = ?",
    )?;
    let digest = |key: &Record| Integer(record::digest(key.values()));
    keys.iter().try_for_each(|key| insert.run([Integer(batch), table.into(), digest(key)]).map(drop))
}

/// Drops the notes of the rows that a batch removed, now that they cannot return.
pub fn forget(db: &Db, batch: i64) -> Result<()> {
    let sql = "DELETE FROM main.tidy_sums WHERE batch <= ?1 AND (table_name, key_digest) IN \
               (SELECT table_name, key_digest FROM main.tidy_sums WHERE batch = ?1 AND survivor_digest IS NULL)";
    db.run(sql, [Integer(batch)]).map(drop)
}
