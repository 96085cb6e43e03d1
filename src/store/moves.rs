//! The new rowids that undos gave. Earlier batches, and our other tables, still know those rows by their old ones.

use std::collections::BTreeMap;

use rusqlite::types::ValueRef::{self, Integer};

use crate::db::{Db, NO_PARAMS, record};
use crate::error::Result;

/// From old rowids to new ones.
pub type Keys = BTreeMap<i64, i64>;

pub fn record(db: &Db, table: &str, batch: i64, keys: &Keys) -> Result<()> {
    let mut insert =
        db.prepare("INSERT INTO main.tidy_moves SELECT ?, ?, ?, ?, (SELECT max(batch) FROM main.tidy_batches)")?;
    keys.iter()
        .try_for_each(|(&old, &new)| insert.run([table.into(), Integer(old), Integer(batch), Integer(new)]).map(drop))
}

/// By table: where the rows that had these rowids at the time of a batch are now.
pub fn since(db: &Db, batch: i64) -> Result<BTreeMap<String, Keys>> {
    let mut next = db.prepare(
        "SELECT new_rowid, latest_batch FROM main.tidy_moves \
         WHERE table_name = ? AND old_rowid = ? AND batch > ? ORDER BY batch",
    )?;
    let mut tables: BTreeMap<String, Keys> = BTreeMap::new();
    for row in db.all("SELECT DISTINCT table_name, old_rowid FROM main.tidy_moves WHERE batch > ?", [Integer(batch)])? {
        let old = row.integer(1).unwrap_or_default();
        // A row may have moved again, but only through a batch that came after it returned.
        let (mut rowid, mut as_of) = (old, batch);
        while let Some(step) = next.first([row.get(0), Integer(rowid), Integer(as_of)])? {
            (rowid, as_of) = (step.integer(0).unwrap_or(rowid), step.integer(1).unwrap_or_default().max(as_of + 1));
        }
        tables.entry(row.string(0)).or_default().insert(old, rowid);
    }
    Ok(tables)
}

/// Drops what no batch that can still be undone needs.
pub fn drop_unused(db: &Db) -> Result<()> {
    let sql = "DELETE FROM main.tidy_moves WHERE batch < ifnull((SELECT min(batch) FROM main.tidy_batches \
               WHERE undone_at IS NULL AND forgotten_at IS NULL), batch + 1)";
    db.run(sql, NO_PARAMS).map(drop)
}

/// Moves the keys in the ledger's entries that the undo of a batch is about to bring back.
pub fn follow_in_ended(db: &Db, table: &str, batch: i64, keys: &Keys) -> Result<()> {
    let place = Place { db, table, batch };
    place.replace("tidy_ledger_past", "row_key", "table_name = ?1 AND ended_by = ?2", keys)?;
    place.replace("tidy_ledger_past", "by_key", "ifnull(by_table, table_name) = ?1 AND ended_by = ?2", keys)
}

/// Moves the keys in all that was noted before a batch. What was noted since is about the rows that took them.
pub fn follow_in_earlier(db: &Db, table: &str, batch: i64, keys: &Keys) -> Result<()> {
    let (place, earlier) = (Place { db, table, batch }, "table_name = ?1 AND batch < ?2");
    place.replace("tidy_ledger", "by_key", "ifnull(by_table, table_name) = ?1 AND written_by < ?2", keys)?;
    place.replace("tidy_decisions", "a_key", earlier, keys)?;
    place.replace("tidy_decisions", "b_key", earlier, keys)?;
    let digest = |key: &i64| record::digest([Integer(*key)]);
    let digests = keys.iter().map(|(old, new)| (digest(old), digest(new))).collect();
    place.replace("tidy_sums", "key_digest", earlier, &digests)?;
    place.replace("tidy_sums", "survivor_digest", earlier, &digests)?;
    place.replace("tidy_renewals", "key_digest", earlier, &digests)
}

struct Place<'a> {
    db: &'a Db,
    table: &'a str,
    batch: i64,
}

impl Place<'_> {
    fn replace(&self, ours: &str, column: &str, condition: &str, keys: &Keys) -> Result<()> {
        let these: [ValueRef; 2] = [self.table.into(), Integer(self.batch)];
        // The highest first, since one row's new key may be another's old one.
        let present = format!("SELECT DISTINCT {column} FROM main.{ours} WHERE {condition} ORDER BY 1 DESC");
        let update = format!("UPDATE OR REPLACE main.{ours} SET {column} = ?4 WHERE {condition} AND {column} = ?3");
        for old in self.db.all(&present, these)?.iter().filter_map(|row| row.integer(0)) {
            if let Some(&new) = keys.get(&old) {
                self.db.run(&update, these.into_iter().chain([Integer(old), Integer(new)]))?;
            }
        }
        Ok(())
    }
}
