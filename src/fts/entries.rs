//! Reads and writes the entries of an FTS5 index. An entry is a row of the index's table, with the rowid last.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rusqlite::ErrorCode;
use rusqlite::types::ValueRef;

use super::locale::{self, Locales};
use super::tokenizer::Tokenizer;
use super::{SearchIndex, Storage, keys};
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Query, Record, quote, sink};
use crate::error::{Error, ErrorKind, Result};

pub struct Entries<'a> {
    db: &'a Db,
    pub index: &'a SearchIndex,
    copied_columns: Option<Vec<Option<usize>>>,
    project_sql: String,
    /// A name for each column that is searched, for a query on that column alone.
    searched: Vec<(usize, String)>,
    tokenizer: Tokenizer,
    locales: Option<Locales>,
}

impl<'a> Entries<'a> {
    pub fn of(db: &'a Db, index: &'a SearchIndex) -> Result<Self> {
        let fts = &index.fts;
        let module = fts.module.iter();
        let is_unindexed = |name: &str| {
            module.clone().flat_map(|module| &module.arguments).any(|words| {
                words.len() == 2 && words[0].eq_ignore_ascii_case(name) && words[1].eq_ignore_ascii_case("unindexed")
            })
        };
        let searched = fts.declared().into_iter().filter(|&at| !is_unindexed(&fts.columns[at].name));
        Ok(Self {
            db,
            index,
            copied_columns: index.copied_columns(),
            project_sql: format!("SELECT {} FROM {}", index.values.join(", "), index.row_pair()),
            searched: searched.map(|at| (at, quote::phrase(&fts.columns[at].name))).collect(),
            tokenizer: Tokenizer::of(index.option("tokenize")),
            locales: Locales::of(db, index)?,
        })
    }

    /// An entry in the form that outlives this connection.
    pub fn entry(&self, values: &[ValueRef]) -> Record {
        let entry = Record::of(values);
        self.locales.as_ref().map(|locales| locales.to_portable(&entry)).unwrap_or(entry)
    }

    /// Selects entries of a standalone index.
    pub fn select(&self, condition: &str) -> String {
        let fts = &self.index.fts;
        let columns = if self.locales.is_some() { Locales::columns_sql(self.index) } else { fts.quoted(&fts.all()) };
        format!("SELECT {} FROM {} WHERE {condition}", columns.join(", "), fts.sql_name)
    }

    pub fn is_computed(&self) -> bool {
        self.copied_columns.is_none()
    }

    /// The entry that the host means a row to have.
    pub fn project(&self, row: &Record) -> Result<Record> {
        match &self.copied_columns {
            Some(columns) => Ok(columns.iter().map(|at| at.map_or(ValueRef::Null, |at| row.get(at))).collect()),
            None => {
                let entry = self.db.first(&self.project_sql, row.values().chain(row.values()))?.unwrap_or_default();
                Ok(self.entry(&Vec::from_iter(entry.values())))
            }
        }
    }

    /// Finds whether a rowid is indexed. On an external-content index nothing but the sizes table tells.
    pub fn presence(&self) -> Result<Query<'a>> {
        self.db.prepare(&format!("SELECT 1 FROM {} WHERE id = ?", self.index.shadow("docsize")))
    }

    /// The entries of a standalone index that belong to these rows, by link.
    pub fn stored(&self, links: &HashSet<Record>) -> Result<HashMap<Record, Vec<Record>>> {
        let mut stored: HashMap<Record, Vec<Record>> = HashMap::default();
        let mut file = |values: &[ValueRef]| {
            let owner = self.index.comparable_link(values[self.index.link]);
            if links.contains(&owner) {
                stored.entry(owner).or_default().push(self.entry(values));
            }
            Ok(())
        };
        if self.index.is_linked_by_rowid() {
            let mut fetch = self.db.prepare(&self.select("rowid = ?"))?;
            links.iter().try_for_each(|link| fetch.each(link.values(), &mut file))?;
        } else if !links.is_empty() {
            self.db.prepare(&self.select("1"))?.each(NO_PARAMS, file)?;
        }
        Ok(stored)
    }

    /// Whether these entries of a standalone index have this one's texts, or if they `may_be_cut`, their beginnings.
    pub fn are_stored_as(&self, rowids: &[i64], entry: &Record, may_be_cut: bool) -> Result<bool> {
        let fts = &self.index.fts;
        let mut are_same = true;
        for &rowid in rowids {
            self.db.prepare(&fts.by_locator)?.each([ValueRef::Integer(rowid)], |stored| {
                for at in fts.declared() {
                    let (stored, wanted) = (to_bytes(stored[at]), to_bytes(locale::plain(entry.get(at))));
                    are_same &= stored == wanted || (may_be_cut && wanted.starts_with(&stored));
                }
                Ok(())
            })?;
        }
        Ok(are_same)
    }

    /// False if the index can be shown to hold other text for this entry's row: each column must have as many tokens as
    /// its text, and match it. If it `may_be_cut`, only as many words as the index holds are compared, less the last.
    pub fn agrees_with(&self, entry: &Record, may_be_cut: bool) -> Result<bool> {
        let fts = &self.index.fts;
        let rowid = entry.get(fts.locator[0]);
        let sql = format!("SELECT 1 FROM {} WHERE {} MATCH ? AND rowid = ?", fts.sql_name, quote::name(&fts.name));
        let sizes = self.db.first(&format!("SELECT sz FROM {} WHERE id = ?", self.index.shadow("docsize")), [rowid])?;
        let sizes = varints(&to_bytes(sizes.unwrap_or_default().get(0)));
        for (at, column) in &self.searched {
            let bytes = to_bytes(locale::plain(entry.get(*at)));
            let Ok(text) = str::from_utf8(&bytes) else { continue };
            let size = sizes.get(*at).map_or(0, |size| *size as usize);
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let start = may_be_cut.then(|| quote::join(words.take(size.max(2) - 1), " "));
            let text = start.as_deref().unwrap_or(text);
            let tokens = self.tokenizer.split(text);
            if !may_be_cut && tokens.as_ref().is_some_and(|tokens| tokens.len() != size) {
                return Ok(false);
            }
            let query =
                if self.index.has_positions() { opening_phrase(column, text, size) } else { tokens.and_then(each_of) };
            if let Some(query) = query
                && self.db.first(&sql, [query.as_str().into(), rowid])?.is_none()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Rebuilds entries from the tokens that the index holds for these rowids. It reads the whole index.
    pub fn recover(&self, rowids: &HashSet<i64>) -> Result<HashMap<i64, Record>> {
        let fts = &self.index.fts;
        let vocabulary = format!("main.tidy_vocabulary_{}", sink::new_token());
        self.db.define(&format!(
            "CREATE VIRTUAL TABLE {vocabulary} USING fts5vocab({}, instance)",
            quote::string(&fts.name)
        ))?;
        let mut tokens: HashMap<i64, BTreeMap<(usize, i64), String>> = HashMap::default();
        let columns = ["doc", "col", "offset", "term"].map(quote::name);
        self.db.scan(&columns, &vocabulary, "1", NO_PARAMS, |values| {
            if let [ValueRef::Integer(rowid), column, offset, term] = *values
                && rowids.contains(&rowid)
            {
                // An index without positions shows only that it has some token for the row.
                let column = column.as_str().ok().and_then(|name| fts.find(name)).unwrap_or_default();
                let place = (column, offset.as_i64().unwrap_or_default());
                tokens.entry(rowid).or_default().insert(place, String::from_utf8_lossy(&to_bytes(term)).into());
            }
            Ok(())
        })?;
        self.db.define(&format!("DROP TABLE {vocabulary}"))?;
        let overlaps = self.tokenizer == Tokenizer::Trigrams;
        let entry = |rowid: i64, tokens: &BTreeMap<(usize, i64), String>| {
            let mut texts = vec![String::new(); fts.declared().len()];
            for (&(column, _), token) in tokens {
                let text = &mut texts[column];
                match (text.is_empty(), overlaps) {
                    (true, _) => text.push_str(token),
                    (false, true) => text.extend(token.chars().last()),
                    (false, false) => text.extend([" ", token]),
                }
            }
            texts.iter().map(|text| text.as_str().into()).chain([ValueRef::Integer(rowid)]).collect()
        };
        Ok(tokens.iter().map(|(&rowid, tokens)| (rowid, entry(rowid, tokens))).collect())
    }

    pub fn remove(&self, entries: &[Record]) -> Result<()> {
        let fts = &self.index.fts;
        let rowid = fts.locator[0];
        if self.index.deletes_by_link() {
            let mut delete = self.db.prepare(&format!("DELETE FROM {} WHERE rowid = ?", fts.sql_name))?;
            let has_keys = keys::are_kept(self.index);
            return entries.iter().try_for_each(|entry| {
                if has_keys {
                    keys::forget(self.db, self.index, entry.get(rowid))?;
                }
                delete.run([entry.get(rowid)]).map(drop)
            });
        }
        let (columns, values) = (fts.list(&fts.all()), quote::placeholders(fts.columns.len()));
        let sql =
            format!("INSERT INTO {} ({}, {columns}) VALUES ('delete', {values})", fts.sql_name, quote::name(&fts.name));
        self.each(&sql, entries)
    }

    pub fn add(&self, entries: &[Record]) -> Result<()> {
        let fts = &self.index.fts;
        let verb = if self.index.storage == Storage::Standalone { "REPLACE" } else { "INSERT" };
        let values = quote::placeholders(fts.columns.len());
        self.each(&format!("{verb} INTO {} ({}) VALUES ({values})", fts.sql_name, fts.list(&fts.all())), entries)
    }

    fn each(&self, sql: &str, entries: &[Record]) -> Result<()> {
        let mut statement = self.db.prepare(sql)?;
        let has_keys = keys::are_kept(self.index);
        let write = |entry: &Record| {
            let native = self.locales.as_ref().map(|locales| locales.to_native(entry));
            statement.run(native.as_ref().unwrap_or(entry).values())?;
            if has_keys { keys::note(self.db, self.index, entry.get(self.index.link)) } else { Ok(()) }
        };
        entries.iter().try_for_each(write).map_err(|error| match error.code {
            Some(ErrorCode::DatabaseCorrupt) => self.stale(),
            _ => error,
        })
    }

    pub fn stale(&self) -> Error {
        Error::new(
            ErrorKind::StaleIndex,
            format!("the search index {} is out of step with {}", self.index.fts.name, self.index.host.name),
        )
        .advise(if self.index.has_positions() {
            r#"run SELECT tidy_repair('{"apply":true}') first"#
        } else {
            r#"run SELECT tidy_repair('{"checks":"stale_index","apply":true}') first"#
        })
    }

    /// Empties the index.
    pub fn clear(&self) -> Result<()> {
        let fts = &self.index.fts;
        let sql = format!("INSERT INTO {} ({}) VALUES ('delete-all')", fts.sql_name, quote::name(&fts.name));
        self.db.run(&sql, NO_PARAMS).map(drop)
    }

    /// The number of rows that the index believes it has, which goes wrong when a row is added or removed twice.
    pub fn believed_rows(&self) -> Result<u64> {
        let totals =
            self.db.first(&format!("SELECT block FROM {} WHERE id = 1", self.index.shadow("data")), NO_PARAMS)?;
        Ok(totals.and_then(|row| varints(&to_bytes(row.get(0))).first().copied()).unwrap_or(0))
    }
}

/// A query for a column that starts with this text, unless that may have no tokens.
fn opening_phrase(column: &str, text: &str, indexed_tokens: usize) -> Option<String> {
    const BYTES_COMPARED: usize = 4096;
    let cut = if text.len() > BYTES_COMPARED {
        text[..text.floor_char_boundary(BYTES_COMPARED)].rfind(' ')?
    } else {
        text.len()
    };
    // A phrase with no tokens matches nothing, and three letters make a token under any usual tokenizer.
    let has_letters = text.as_bytes().windows(3).any(|three| three.iter().all(u8::is_ascii_alphabetic));
    (indexed_tokens > 0 || has_letters).then(|| format!("{column} : ^{}", quote::phrase(&text[..cut])))
}

/// A query for all of these tokens, in any order.
fn each_of(tokens: Vec<&str>) -> Option<String> {
    const TOKENS_COMPARED: usize = 200;
    let stride = tokens.len().div_ceil(TOKENS_COMPARED);
    (stride > 0).then(|| quote::join(tokens.into_iter().step_by(stride).map(quote::phrase), " "))
}

/// SQLite's variable-length integers, in which FTS5 stores its counts of tokens.
pub(super) fn varints(bytes: &[u8]) -> Vec<u64> {
    let value = |bytes: &[u8]| bytes.iter().fold(0, |value: u64, byte| value << 7 | u64::from(byte & 0x7f));
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(value).collect()
}
