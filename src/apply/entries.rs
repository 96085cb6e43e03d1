//! Reads and writes the entries of an FTS5 index. An entry is a row of the index's table, with the rowid last.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rusqlite::ErrorCode;
use rusqlite::types::ValueRef;

use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Query, Record, quote, sink};
use crate::error::{Error, Result};
use crate::schema::search::{SearchIndex, Storage};

pub struct Entries<'a> {
    db: &'a Db,
    pub index: &'a SearchIndex,
    copied_columns: Option<Vec<Option<usize>>>,
    project_sql: String,
    /// A name for each column that is searched, for a query on that column alone.
    searched: Vec<(usize, String)>,
}

impl<'a> Entries<'a> {
    pub fn of(db: &'a Db, index: &'a SearchIndex) -> Self {
        let fts = &index.fts;
        let module = fts.module.iter();
        let is_unindexed = |name: &str| {
            module.clone().flat_map(|module| &module.arguments).any(|words| {
                words.len() == 2 && words[0].eq_ignore_ascii_case(name) && words[1].eq_ignore_ascii_case("unindexed")
            })
        };
        let searched = fts.declared().into_iter().filter(|&at| !is_unindexed(&fts.columns[at].name));
        Self {
            db,
            index,
            copied_columns: index.copied_columns(),
            project_sql: format!("SELECT {} FROM {}", index.values.join(", "), index.row_pair()),
            searched: searched.map(|at| (at, quote::phrase(&fts.columns[at].name))).collect(),
        }
    }

    pub fn is_computed(&self) -> bool {
        self.copied_columns.is_none()
    }

    /// The entry that the host means a row to have.
    pub fn project(&self, row: &Record) -> Result<Record> {
        match &self.copied_columns {
            Some(columns) => Ok(columns.iter().map(|at| at.map_or(ValueRef::Null, |at| row.get(at))).collect()),
            None => Ok(self.db.first(&self.project_sql, row.values().chain(row.values()))?.unwrap_or_default()),
        }
    }

    /// Finds whether a rowid is indexed. On an external-content index nothing but the sizes table tells.
    pub fn presence(&self) -> Result<Query<'a>> {
        self.db.prepare(&format!("SELECT 1 FROM {} WHERE id = ?", self.index.shadow("docsize")))
    }

    /// The entries of a standalone index that belong to these rows, by link.
    pub fn stored(&self, links: &HashSet<Record>) -> Result<HashMap<Record, Vec<Record>>> {
        let SearchIndex { fts, link, .. } = self.index;
        let mut stored: HashMap<Record, Vec<Record>> = HashMap::default();
        if self.index.is_linked_by_rowid() {
            let mut fetch = self.db.prepare(&fts.by_locator)?;
            for link in links {
                stored.insert(link.clone(), fetch.all(link.values())?);
            }
        } else if !links.is_empty() {
            self.db.prepare(&fts.select("1"))?.each(NO_PARAMS, |values| {
                let owner = self.index.comparable_link(values[*link]);
                if links.contains(&owner) {
                    stored.entry(owner).or_default().push(values.iter().copied().collect());
                }
                Ok(())
            })?;
        }
        Ok(stored)
    }

    /// False if the index can be shown to hold other text for this entry's row: each column must start with its text.
    /// If it `may_be_cut`, only as many words as the index holds are compared, less the last.
    pub fn agrees_with(&self, entry: &Record, may_be_cut: bool) -> Result<bool> {
        const BYTES_COMPARED: usize = 4096;
        let fts = &self.index.fts;
        if self.option("detail").is_some_and(|detail| !detail.eq_ignore_ascii_case("full")) {
            return Ok(true);
        }
        let rowid = entry.get(fts.locator[0]);
        let sql = format!("SELECT 1 FROM {} WHERE {} MATCH ? AND rowid = ?", fts.sql_name, quote::name(&fts.name));
        let sizes = self
            .db
            .first(&format!("SELECT sz FROM {} WHERE id = ?", self.index.shadow("docsize")), [rowid])?
            .unwrap_or_default();
        let sizes = varints(&to_bytes(sizes.get(0)));
        for (at, column) in &self.searched {
            let bytes = to_bytes(entry.get(*at));
            let Ok(text) = str::from_utf8(&bytes) else { continue };
            let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let start = may_be_cut
                .then(|| quote::join(words.take(sizes.get(*at).map_or(0, |size| *size as usize).max(2) - 1), " "));
            let text = start.as_deref().unwrap_or(text);
            let has_tokens = sizes.get(*at).is_some_and(|&size| size > 0);
            let cut = if text.len() > BYTES_COMPARED {
                text[..text.floor_char_boundary(BYTES_COMPARED)].rfind(' ')
            } else {
                Some(text.len())
            };
            // A phrase with no tokens matches nothing, and three letters make a token under any usual tokenizer.
            let is_sure_to_have_tokens =
                text.as_bytes().windows(3).any(|three| three.iter().all(u8::is_ascii_alphabetic));
            let Some(cut) = cut.filter(|_| has_tokens || is_sure_to_have_tokens) else { continue };
            let query = format!("{column} : ^{}", quote::phrase(&text[..cut]));
            if self.db.first(&sql, [query.as_str().into(), rowid])?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn option(&self, key: &str) -> Option<&str> {
        self.index.fts.module.as_ref()?.option(key)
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
            if let [ValueRef::Integer(rowid), column, ValueRef::Integer(offset), term] = *values
                && rowids.contains(&rowid)
                && let Some(column) = column.as_str().ok().and_then(|name| fts.find(name))
            {
                tokens
                    .entry(rowid)
                    .or_default()
                    .insert((column, offset), String::from_utf8_lossy(&to_bytes(term)).into());
            }
            Ok(())
        })?;
        self.db.define(&format!("DROP TABLE {vocabulary}"))?;
        let overlaps = self.option("tokenize").is_some_and(|tokenizer| tokenizer.contains("trigram"));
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
            return entries.iter().try_for_each(|entry| delete.run([entry.get(rowid)]).map(drop));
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
        entries.iter().try_for_each(|entry| statement.run(entry.values()).map(drop)).map_err(|error| match error.code {
            Some(ErrorCode::DatabaseCorrupt) => self.stale(),
            _ => error,
        })
    }

    pub fn stale(&self) -> Error {
        Error::new(format!("the search index {} is out of step with {}", self.index.fts.name, self.index.host.name))
            .advise("run SELECT tidy_repair('{\"apply\":true}') first")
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

/// SQLite's variable-length integers, in which FTS5 stores its counts of tokens.
fn varints(bytes: &[u8]) -> Vec<u64> {
    let value = |bytes: &[u8]| bytes.iter().fold(0, |value: u64, byte| value << 7 | u64::from(byte & 0x7f));
    bytes.split_inclusive(|byte| byte & 0x80 == 0).map(value).collect()
}
