//! Whole rows, each with its state.

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use crate::db::{Db, Record};
use crate::error::Result;
use crate::ledger::{Ledger, State};
use crate::limits::REPORTED_IDS;
use crate::profile::Profile;
use crate::survey::Survey;

const ROWS_PER_FETCH: usize = 900;

#[derive(Clone, PartialEq)]
pub struct Row {
    pub key: Record,
    pub values: Record,
    /// `None` for a row that is live and not suppressed.
    pub state: Option<State>,
    pub is_protected: bool,
}

/// Keys that a batch passes over, each with the reason.
#[derive(Clone, Default)]
pub struct Skipped {
    pub listed: Vec<(Record, String)>,
    pub count: usize,
}

impl Skipped {
    pub fn push(&mut self, key: &Record, why: &str) {
        self.count += 1;
        if self.listed.len() < REPORTED_IDS {
            self.listed.push((key.clone(), why.to_owned()));
        }
    }

    /// For a key that a caller may have given twice.
    pub fn push_once(&mut self, key: &Record, why: &str) {
        if self.listed.len() == REPORTED_IDS || !self.listed.iter().any(|(listed, _)| listed == key) {
            self.push(key, why);
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.count += other.count;
        self.listed.extend(other.listed.iter().take(REPORTED_IDS - self.listed.len()).cloned());
    }
}

/// How much of each row is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Whole,
    /// Its other values are NULL, so no plan can be made from it.
    Keys,
}

pub struct RowReader<'a> {
    db: &'a Db,
    profile: &'a Profile,
    pub ledger: Ledger,
    columns: Vec<String>,
}

impl<'a> RowReader<'a> {
    pub fn new(survey: &Survey<'a>, profile: &'a Profile) -> Result<Self> {
        let (table, ledger) = (&profile.table, Ledger::open(survey.catalog, profile)?);
        let columns =
            [table.quoted(&table.all()), vec![ledger.state_sql(), profile.protected_sql().to_owned()]].concat();
        Ok(Self { db: survey.catalog.db, profile, ledger, columns })
    }

    pub(super) fn with_depth(mut self, depth: Depth) -> Self {
        let table = &self.profile.table;
        let is_left_out = |at: &usize| depth == Depth::Keys && !table.key.contains(at) && !table.locator.contains(at);
        table.all().into_iter().filter(is_left_out).for_each(|at| self.columns[at] = "NULL".to_owned());
        self
    }

    fn row(&self, values: &[ValueRef]) -> Row {
        let (values, extra) = values.split_at(values.len() - 2);
        Row {
            key: self.profile.table.key.iter().map(|&at| values[at]).collect(),
            values: Record::of(values),
            state: State::read(extra[0]),
            is_protected: extra[1] == ValueRef::Integer(1),
        }
    }

    pub fn each_where<'v>(
        &self,
        condition: &str,
        params: impl IntoIterator<Item = ValueRef<'v>>,
        mut visit: impl FnMut(Row),
    ) -> Result<()> {
        self.db.scan(&self.columns, &self.profile.table.sql_name, condition, params, |values| {
            visit(self.row(values));
            Ok(())
        })
    }

    /// Visits each key, in order, with its row if there is one.
    pub fn each_by_key<'k>(
        &self,
        keys: impl IntoIterator<Item = &'k Record>,
        mut visit: impl FnMut(&'k Record, Option<Row>),
    ) -> Result<()> {
        let table = &self.profile.table;
        let sql =
            format!("SELECT {} FROM {} WHERE {}", self.columns.join(", "), table.sql_name, table.matching(&table.key));
        let mut lookup = self.db.prepare(&sql)?;
        for (count, key) in keys.into_iter().enumerate() {
            let mut row = None;
            lookup.each(key.values(), |values| {
                row = Some(self.row(values));
                Ok(())
            })?;
            self.db.tick_growing(count)?;
            visit(key, row);
        }
        Ok(())
    }

    pub fn by_key(&self, key: &Record) -> Result<Option<Row>> {
        let mut found = None;
        self.each_by_key([key], |_, row| found = row)?;
        Ok(found)
    }

    pub fn each_by_locator(&self, locators: &[Record], mut visit: impl FnMut(Row)) -> Result<()> {
        for some in locators.chunks(self.rows_per_fetch()) {
            self.each_where(
                &self.profile.table.locating(some.len()),
                some.iter().flat_map(Record::values),
                &mut visit,
            )?;
        }
        Ok(())
    }

    /// For each row, whether it is still as it was read, and meets a condition.
    pub fn are_unchanged(&self, rows: &[&Row], condition: &str) -> Result<Vec<bool>> {
        let table = &self.profile.table;
        let (mut unchanged, mut now) = (Vec::with_capacity(rows.len()), HashMap::default());
        for some in rows.chunks(self.rows_per_fetch()) {
            let locators = some.iter().flat_map(|row| table.locator.iter().map(|&at| row.values.get(at)));
            let condition = format!("{} AND {condition}", table.locating(some.len()));
            self.each_where(&condition, locators, |row| drop(now.insert(row.key.clone(), row)))?;
            unchanged.extend(some.iter().map(|row| now.get(&row.key) == Some(row)));
            now.clear();
        }
        Ok(unchanged)
    }

    fn rows_per_fetch(&self) -> usize {
        if self.profile.table.locator.len() == 1 { ROWS_PER_FETCH.min(self.db.most_params()) } else { 1 }
    }
}
