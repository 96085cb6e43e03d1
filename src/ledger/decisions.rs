//! Pairs of rows that somebody has decided are distinct.
//!
//! A decision notes a digest of each row's text, owners and time. It holds while both rows still have theirs, so an edit
//! ends it, and it never passes to a row that takes a key.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rusqlite::types::ValueRef;

use super::fingerprint::Fingerprint;
use crate::db::value::key_value;
use crate::db::{Db, Record, quote, record};
use crate::error::Result;
use crate::json;
use crate::profile::Profile;
use crate::schema::{Catalog, Change, Table};
use crate::syntax::trigger::Event;

/// Two whole rows.
pub type Pair = (Record, Record);

pub fn record(catalog: &Catalog, profile: &Profile, batch: i64, pairs: &[Pair]) -> Result<()> {
    let table = &profile.table;
    let Fingerprint { time, text } = Fingerprint::of(catalog, profile)?;
    let columns: Vec<usize> = text.into_iter().chain(time).collect();
    pairs.iter().try_for_each(|(a, b)| insert(catalog.db, table, &columns, batch, a, b))
}

fn insert(db: &Db, table: &Table, columns: &[usize], batch: i64, a: &Record, b: &Record) -> Result<()> {
    let names = json::write(&table.names(columns));
    let [a_key, b_key] = [a, b].map(|row| key_value(&row.pick(&table.key)));
    let [a_digest, b_digest] = [a, b].map(|row| ValueRef::Integer(record::digest(row.pick(columns).values())));
    let (name, batch) = (table.name.as_str().into(), ValueRef::Integer(batch));
    let values = [name, a_key.get(0), b_key.get(0), names.as_str().into(), a_digest, b_digest, batch];
    db.run("INSERT INTO main.tidy_decisions VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
}

/// Our own updates, such as a new label, end no decision. Before they are made, each decision on their rows is noted
/// again as those will be. The old note stays, and holds again after an undo.
pub fn follow(catalog: &Catalog, changes: &[Change]) -> Result<()> {
    let mut by_table: IndexMap<&str, Vec<&Change>> = IndexMap::new();
    for change in changes.iter().filter(|change| change.event() == Event::Update) {
        by_table.entry(&change.table.name).or_default().push(change);
    }
    for updates in by_table.into_values() {
        let (table, mut decisions) = (&updates[0].table, Vec::new());
        // Most updates only set a mark, and are not worth reading every decided row for.
        let watched = columns_in_use(catalog.db, table)?;
        if watched.is_empty() || !updates.iter().flat_map(|it| it.updated_columns()).any(|at| watched.contains(&at)) {
            continue;
        }
        each_in_force(catalog, table, |decision| decisions.push(decision))?;
        let updated: HashMap<Record, &Record> =
            updates.iter().filter_map(|change| Some((change.row().pick(&table.key), change.after.as_ref()?))).collect();
        for Decision { rows: (a, b), columns, batch } in decisions {
            let [new_a, new_b] = [&a, &b].map(|row| updated.get(&row.pick(&table.key)).copied().unwrap_or(row));
            let noted = [&table.key[..], &columns].concat();
            if new_a.pick(&noted) != a.pick(&noted) || new_b.pick(&noted) != b.pick(&noted) {
                insert(catalog.db, table, &columns, batch, new_a, new_b)?;
            }
        }
    }
    Ok(())
}

/// The columns that some decision on the table knows its rows by.
fn columns_in_use(db: &Db, table: &Table) -> Result<HashSet<usize>> {
    let sql = "SELECT DISTINCT columns FROM main.tidy_decisions WHERE table_name = ?";
    let mut columns = HashSet::default();
    for row in db.all(sql, [table.name.as_str().into()])? {
        let names: Vec<String> = json::stored("tidy_decisions.columns", &row.string(0))?;
        columns.extend(names.iter().filter_map(|name| table.find(name)).chain(table.key.iter().copied()));
    }
    Ok(columns)
}

struct Decision {
    rows: Pair,
    columns: Vec<usize>,
    batch: i64,
}

/// Visits the decisions whose rows are both as they were.
fn each_in_force(catalog: &Catalog, table: &Table, mut visit: impl FnMut(Decision)) -> Result<()> {
    let sql = format!(
        "SELECT columns, a_key, a_digest, b_key, b_digest, batch FROM {}.tidy_decisions WHERE table_name = ?",
        quote::name(&catalog.schema)
    );
    let mut fetch = catalog.db.prepare(&table.select(&table.matching(&table.key)))?;
    catalog.db.prepare(&sql)?.each([table.name.as_str().into()], |values| {
        let &[names, a_key, a_digest, b_key, b_digest, ValueRef::Integer(batch)] = values else { return Ok(()) };
        let names: Vec<String> = json::stored("tidy_decisions.columns", names.as_str().unwrap_or("[]"))?;
        let Ok(columns) = table.columns_named(&names) else { return Ok(()) };
        let mut if_unchanged = |key: ValueRef, digest: ValueRef| -> Result<Option<Record>> {
            let row = fetch.first(table.key_from_value(key)?.values())?;
            Ok(row.filter(|row| ValueRef::Integer(record::digest(row.pick(&columns).values())) == digest))
        };
        if let Some(rows) = if_unchanged(a_key, a_digest)?.zip(if_unchanged(b_key, b_digest)?) {
            visit(Decision { rows, columns, batch });
        }
        Ok(())
    })
}

/// The first of these pairs of keys that would become one row, or meet in a third. `ends` gives where each row goes.
pub fn first_joined<'k>(
    pairs: impl Iterator<Item = (&'k Record, &'k Record)>,
    ends: &HashMap<&'k Record, &'k Record>,
) -> Option<(&'k Record, &'k Record)> {
    let end_of = |key| ends.get(key).copied().unwrap_or(key);
    pairs.filter(|(a, b)| end_of(a) == end_of(b)).min()
}

/// The decisions that hold: for each row's key, the keys of the rows that it is distinct from.
#[derive(Default)]
pub struct Distinct(HashMap<Record, HashSet<Record>>);

impl Distinct {
    pub fn read(catalog: &Catalog, table: &Table) -> Result<Self> {
        let mut distinct = Self::default();
        if !catalog.has_format(2)? {
            return Ok(distinct);
        }
        each_in_force(catalog, table, |Decision { rows: (a, b), .. }| {
            let [a, b] = [a, b].map(|row| row.pick(&table.key));
            distinct.0.entry(a.clone()).or_default().insert(b.clone());
            distinct.0.entry(b).or_default().insert(a);
        })?;
        Ok(distinct)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each pair, both ways round.
    pub fn pairs(&self) -> impl Iterator<Item = (&Record, &Record)> {
        self.0.iter().flat_map(|(a, others)| others.iter().map(move |b| (a, b)))
    }

    pub fn involves(&self, key: &Record) -> bool {
        self.0.contains_key(key)
    }

    pub fn separates(&self, a: &Record, b: &Record) -> bool {
        self.0.get(a).is_some_and(|others| others.contains(b))
    }
}
