//! The rows that somebody brought back, which no policy takes again.
//!
//! They are known by the digests of their keys. A later row that takes such a key is spared too, which loses nothing.

use foldhash::HashSet;
use rusqlite::types::ValueRef;

use crate::db::{Db, Record, record};
use crate::error::Result;

#[derive(Default)]
pub struct Spared(HashSet<i64>);

impl Spared {
    pub fn read(db: &Db, table: &str) -> Result<Self> {
        let mut spared = Self::default();
        db.prepare("SELECT digests FROM main.tidy_spared WHERE table_name = ?")?.each([table.into()], |row| {
            let (digests, _) = row[0].as_blob().unwrap_or_default().as_chunks();
            spared.0.extend(digests.iter().copied().map(i64::from_le_bytes));
            Ok(())
        })?;
        Ok(spared)
    }

    pub fn contains(&self, key: &Record) -> bool {
        !self.0.is_empty() && self.0.contains(&record::digest(key.values()))
    }
}

pub fn add(db: &Db, table: &str, batch: i64, keys: impl Iterator<Item = Record>) -> Result<()> {
    let digests: Vec<u8> = keys.flat_map(|key| record::digest(key.values()).to_le_bytes()).collect();
    if !digests.is_empty() {
        db.run(
            "INSERT INTO main.tidy_spared VALUES (?, ?, ?)",
            [table.into(), ValueRef::Integer(batch), ValueRef::Blob(&digests)],
        )?;
    }
    Ok(())
}

/// For a restore that is undone.
pub fn withdraw(db: &Db, batch: i64) -> Result<()> {
    db.run("DELETE FROM main.tidy_spared WHERE batch = ?", [ValueRef::Integer(batch)]).map(drop)
}
