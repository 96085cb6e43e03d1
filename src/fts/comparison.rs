//! Compares every token of an FTS5 index with the texts that it should hold, in linear time and without writing to it.
//!
//! FTS5's own check is a write, and tells only that something is wrong. A query for each row takes quadratic time where
//! words are common. So a scratch database gets a copy of the index and a fresh index of the texts, and each row's
//! tokens are summed in both.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use rusqlite::types::ValueRef;

use super::entries::varints;
use super::{SearchIndex, locale};
use crate::db::other::Other;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{ErrorKind, Result, fail};
use crate::syntax::lexer::{self, lex};

#[derive(Clone, Copy, PartialEq)]
pub enum Difference {
    /// The index holds the beginning of the text, perhaps ending in a part of a word.
    CutShort,
    OtherText,
}

/// Hashes of a row's tokens, added for one index and subtracted for the other.
#[derive(Default)]
struct Balance {
    all: u64,
    /// Without each column's last indexed token, and those after it.
    head: u64,
    /// How many tokens the index holds for each column.
    sizes: Vec<u64>,
}

pub struct Comparison<'a> {
    db: &'a Db,
    index: &'a SearchIndex,
    scratch: Other<'a>,
    insert_sql: String,
    rows: HashMap<i64, Balance>,
}

impl<'a> Comparison<'a> {
    /// `None` where `work` cannot have one: the tokenizer is the host's own, the temporary folder is full, or the index
    /// may hold writes in memory.
    pub fn with<T>(db: &'a Db, index: &'a SearchIndex, work: impl FnOnce(Self) -> Result<T>) -> Result<Option<T>> {
        if db.may_have_unsaved_writes() {
            return Ok(None);
        } else if db.is_in_transaction() {
            // A savepoint makes the index write what our own call has given it.
            db.attempt(&|| Ok(()))?;
        }
        match Self::open(db, index).and_then(work) {
            Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
            outcome => Ok(outcome.ok()),
        }
    }

    fn open(db: &'a Db, index: &'a SearchIndex) -> Result<Self> {
        let (fts, scratch) = (&index.fts, Other::scratch(db)?);
        let stored = db.first("SELECT sql FROM main.sqlite_master WHERE name = ?", [fts.name.as_str().into()])?;
        let sql = stored.unwrap_or_default().string(0);
        let tokens = lex(&sql);
        let Some(using) = lexer::find(&tokens, &["using"]) else { fail!(Damaged, "{} has no module", fts.name) };
        let module = &sql[tokens[using].start..];

        scratch.db.run_script("PRAGMA journal_mode = OFF; BEGIN")?;
        for name in ["tidy_wanted", "tidy_copy"] {
            scratch.db.define(&format!("CREATE VIRTUAL TABLE {name} {module}"))?;
        }
        scratch.db.define("INSERT INTO tidy_wanted (tidy_wanted, rank) VALUES ('automerge', 0)")?;
        for (shadow, width) in [("data", 2), ("idx", 3), ("config", 2)] {
            let mut insert = scratch
                .db
                .prepare(&format!("REPLACE INTO tidy_copy_{shadow} VALUES ({})", quote::placeholders(width)))?;
            db.prepare(&format!("SELECT * FROM {}", index.shadow(shadow)))?
                .each(NO_PARAMS, |row| insert.run(row.iter().copied()).map(drop))?;
        }
        // Under a new name, the table forgets what it has read of its storage.
        scratch.db.define("ALTER TABLE tidy_copy RENAME TO tidy_held")?;
        let (columns, values) = (fts.list(&fts.all()), quote::placeholders(fts.columns.len()));
        let insert_sql = format!("INSERT INTO tidy_wanted ({columns}) VALUES ({values})");
        Ok(Self { db, index, scratch, insert_sql, rows: HashMap::default() })
    }

    /// Takes the entry that a rowid should have. Returns false for a rowid that it has been given before.
    pub fn expect(&mut self, entry: &Record) -> Result<bool> {
        let rowid = entry.integer(self.index.fts.locator[0]).filter(|rowid| !self.rows.contains_key(rowid));
        let Some(rowid) = rowid else { return Ok(false) };
        self.db.tick_growing(self.rows.len())?;
        self.rows.insert(rowid, Balance::default());
        self.scratch.db.run(&self.insert_sql, entry.values().map(locale::plain)).map(|_| true)
    }

    /// The expected rowids for which the index holds something else. Only with positions can one be `CutShort`.
    pub fn differences(mut self, may_be_cut: bool) -> Result<HashMap<i64, Difference>> {
        if may_be_cut {
            self.db.prepare(&format!("SELECT id, sz FROM {}", self.index.shadow("docsize")))?.each(
                NO_PARAMS,
                |row| {
                    if let Some(balance) = row[0].as_i64().ok().and_then(|rowid| self.rows.get_mut(&rowid)) {
                        balance.sizes = varints(&to_bytes(row[1]));
                    }
                    Ok(())
                },
            )?;
        }
        self.scratch.db.define("COMMIT")?;
        self.weigh("tidy_wanted", u64::wrapping_add)?;
        self.weigh("tidy_held", u64::wrapping_sub)?;
        let difference = |balance: &Balance| match may_be_cut && balance.head == 0 {
            true => Difference::CutShort,
            false => Difference::OtherText,
        };
        Ok(self.rows.iter().filter(|(_, row)| row.all != 0).map(|(&rowid, row)| (rowid, difference(row))).collect())
    }

    fn weigh(&mut self, table: &str, apply: fn(u64, u64) -> u64) -> Result<()> {
        let (scratch, fts) = (&self.scratch.db, &self.index.fts);
        scratch.define(&format!("CREATE VIRTUAL TABLE {table}_tokens USING fts5vocab({table}, instance)"))?;
        scratch.prepare(&format!("SELECT doc, col, offset, term FROM {table}_tokens"))?.each(NO_PARAMS, |token| {
            let [ValueRef::Integer(rowid), column, offset, term] = *token else { return Ok(()) };
            let Some(row) = self.rows.get_mut(&rowid) else { return Ok(()) };
            let (column, offset) = (column.as_bytes().unwrap_or_default(), offset.as_i64().unwrap_or_default() as u64);
            let hash = FixedState::default().hash_one((column, offset, term.as_bytes().unwrap_or_default()));
            row.all = apply(row.all, hash);
            let size = fts.columns.iter().zip(&row.sizes).find(|(known, _)| known.name.as_bytes() == column);
            if size.is_some_and(|(_, size)| offset + 1 < (*size).max(2)) {
                row.head = apply(row.head, hash);
            }
            Ok(())
        })
    }
}
