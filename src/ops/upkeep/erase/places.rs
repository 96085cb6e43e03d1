//! Counts where a text was erased, and where it could not be.

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::Serialize;

use crate::ops::upkeep::needle::Needle;
use crate::plan::Digest;

#[derive(Serialize)]
pub struct Report {
    rows: usize,
    found: Vec<Place>,
    unreached: Vec<Place>,
}

impl Report {
    pub fn may_be_left(&self) -> bool {
        !self.unreached.is_empty()
    }
}

#[derive(Serialize)]
struct Place {
    table: String,
    column: Option<String>,
    rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
}

pub struct Places<'a> {
    needle: &'a Needle,
    /// The rows that are changed, each counted once however many of its columns are.
    pub rows: usize,
    /// What a journal would hold in place of the long values that are changed.
    pub stand_ins: HashSet<Vec<u8>>,
    /// Of the values that are written.
    pub digest: Digest,
    /// By table and column.
    found: IndexMap<(String, String), usize>,
    /// By table, column and reason.
    unreached: IndexMap<(String, Option<String>, String), usize>,
}

impl<'a> Places<'a> {
    pub fn new(needle: &'a Needle) -> Self {
        Self {
            needle,
            rows: 0,
            stand_ins: HashSet::default(),
            digest: Digest::default(),
            found: IndexMap::new(),
            unreached: IndexMap::new(),
        }
    }

    /// A name or an error can hold the text too, and the report must not repeat it.
    pub fn hide(&self, text: &str) -> String {
        self.needle.hide(text)
    }

    pub fn add_found(&mut self, table: &str, column: &str, rows: usize) {
        let place = (self.hide(table), self.hide(column));
        *self.found.entry(place).or_default() += rows;
    }

    pub fn add_unreached(&mut self, table: &str, column: Option<&str>, why: &str, rows: usize) {
        let place = (self.hide(table), column.map(|column| self.hide(column)), self.hide(why));
        *self.unreached.entry(place).or_default() += rows;
    }

    /// Replaces what was not reached with what a later pass over the same tables did not reach.
    pub fn take_unreached_from(&mut self, later: Self) {
        self.unreached = later.unreached;
    }

    /// Adds the places of other tables.
    pub fn append(&mut self, other: Self) {
        self.rows += other.rows;
        self.found.extend(other.found);
        self.unreached.extend(other.unreached);
    }

    /// Takes what a search for something else found, as not reached.
    pub fn add_missed(&mut self, other: Places, why: &str) {
        for ((table, column), rows) in other.found {
            self.add_unreached(&table, Some(&column), why, rows);
        }
    }

    pub fn report(self) -> Report {
        let found = |((table, column), rows)| Place { table, column: Some(column), rows, why: None };
        let unreached = |((table, column, why), rows)| Place { table, column, rows, why: Some(why) };
        Report {
            rows: self.rows,
            found: self.found.into_iter().map(found).collect(),
            unreached: self.unreached.into_iter().map(unreached).collect(),
        }
    }
}
