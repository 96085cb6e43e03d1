//! The row that an entry names as `by`: the survivor of a duplicate, or the successor of a superseded row.
//!
//! Its key may pass to another row, so the entry also notes its time and a digest of its text. The digest is NULL where
//! that text is the entry's own, which is all that the guard's plain SQL can write or check.

use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;
use sha2::{Digest, Sha256};

use super::{ENTRY, Ledger};
use crate::db::value::key_value;
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::Result;

#[derive(Clone)]
pub struct By {
    /// Set when it is in another table.
    pub table: Option<String>,
    /// Its key as one value, its time, its text and the text's digest.
    described: Rc<Record>,
}

impl By {
    pub(super) fn values(by: Option<&Self>) -> [ValueRef<'_>; 4] {
        [0, 1, 2, 3].map(|at| by.map_or(ValueRef::Null, |by| by.described.get(at)))
    }

    /// Sets an entry's survivor from [`Self::values`], bound from the parameter `first` on.
    pub(super) fn assignments_sql(first: usize) -> String {
        let [key, time, text, digest] = [0, 1, 2, 3].map(|at| first + at);
        format!("by_key = ?{key}, by_time = ?{time}, by_digest = CASE WHEN row_text IS NOT ?{text} THEN ?{digest} END")
    }
}

/// What has become of a survivor.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Intact,
    /// The same row by its time, with other text.
    Edited,
    Lost,
}

/// An entry that names a row of its own table.
pub struct Follower {
    pub key: Record,
    pub state: String,
    pub by: Record,
    pub standing: Standing,
}

fn digest(text: ValueRef) -> i64 {
    Sha256::digest(Record::one(text).bytes()).iter().take(8).fold(0, |digest, &byte| digest << 8 | i64::from(byte))
}

impl Ledger {
    /// The time, the text and its digest of the row with this key.
    fn describe(&self, db: &Db, key: &Record) -> Result<Option<Record>> {
        let (table, time, text) = (&self.table, self.time_sql(&self.row()), self.text_sql(&self.row()));
        let sql = format!("SELECT {time}, {text} FROM {} WHERE {}", table.sql_name, table.matching(&table.key));
        Ok(db
            .first(&sql, key.values())?
            .map(|row| row.values().chain([ValueRef::Integer(digest(row.get(1)))]).collect()))
    }

    /// How an entry names the row with this key.
    pub fn by(&self, db: &Db, key: &Record) -> Result<By> {
        let described = self.describe(db, key)?.unwrap_or_default();
        Ok(By { table: None, described: Rc::new(key_value(key).values().chain(described.values()).collect()) })
    }

    pub fn followers(&self, db: &Db) -> Result<Vec<Follower>> {
        let columns = ["state", "by_key", "by_time", "by_digest", "row_text"].map(|column| format!("{ENTRY}.{column}"));
        let condition = format!("{ENTRY}.by_key IS NOT NULL AND {ENTRY}.by_table IS NULL");
        let Some(sql) = self.select_all_entries(&columns.join(", "), &condition) else { return Ok(Vec::new()) };
        let (mut followers, mut survivors) = (Vec::new(), HashMap::default());
        db.prepare(&sql)?.each(NO_PARAMS, |values| {
            let (key, entry) = values.split_at(self.table.key.len());
            let by = self.table.key_from_value(entry[1])?;
            if !survivors.contains_key(&by) {
                survivors.insert(by.clone(), self.describe(db, &by)?);
            }
            let standing = match &survivors[&by] {
                Some(now) if entry[3] == now.get(2) || (entry[3] == ValueRef::Null && entry[4] == now.get(1)) => {
                    Standing::Intact
                }
                Some(now) if entry[2] == now.get(0) && entry[2] != ValueRef::Null => Standing::Edited,
                _ => Standing::Lost,
            };
            followers.push(Follower { key: Record::of(key), state: Record::one(entry[0]).string(0), by, standing });
            Ok(())
        })?;
        Ok(followers)
    }
}
