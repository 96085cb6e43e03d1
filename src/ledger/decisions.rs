//! Pairs of rows that somebody has decided are distinct.
//!
//! A decision notes a digest of each row's text, owners and time. It holds while both rows still have theirs, so an edit
//! ends it, and it never passes to a row that takes a key.

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::fingerprint::Fingerprint;
use crate::db::value::key_value;
use crate::db::{Record, quote, record};
use crate::error::Result;
use crate::json;
use crate::profile::Profile;
use crate::schema::{Catalog, Table};

/// Two whole rows.
pub type Pair = (Record, Record);

pub fn record(catalog: &Catalog, profile: &Profile, batch: i64, pairs: &[Pair]) -> Result<()> {
    let table = &profile.table;
    let Fingerprint { time, text } = Fingerprint::of(catalog, profile)?;
    let columns: Vec<usize> = text.into_iter().chain(time).collect();
    let names = json::write(&table.names(&columns));
    let mut insert = catalog.db.prepare("INSERT INTO main.tidy_decisions VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for (a, b) in pairs {
        let [a_key, b_key] = [a, b].map(|row| key_value(&row.pick(&table.key)));
        let [a_digest, b_digest] = [a, b].map(|row| ValueRef::Integer(record::digest(row.pick(&columns).values())));
        insert.run([
            table.name.as_str().into(),
            a_key.get(0),
            b_key.get(0),
            names.as_str().into(),
            a_digest,
            b_digest,
            ValueRef::Integer(batch),
        ])?;
    }
    Ok(())
}

/// The decisions that hold: for each row's key, the keys of the rows that it is distinct from.
#[derive(Default)]
pub struct Distinct(HashMap<Record, HashSet<Record>>);

impl Distinct {
    pub fn read(catalog: &Catalog, table: &Table) -> Result<Self> {
        let mut distinct = Self::default();
        if !catalog.has_current_store()? {
            return Ok(distinct);
        }
        let sql = format!(
            "SELECT columns, a_key, a_digest, b_key, b_digest FROM {}.tidy_decisions WHERE table_name = ?",
            quote::name(&catalog.schema)
        );
        let mut fetch = catalog.db.prepare(&table.select(&table.matching(&table.key)))?;
        catalog.db.prepare(&sql)?.each([table.name.as_str().into()], |values| {
            let &[names, a_key, a_digest, b_key, b_digest] = values else { return Ok(()) };
            let names: Vec<String> = json::stored("tidy_decisions.columns", names.as_str().unwrap_or("[]"))?;
            let Ok(columns) = table.columns_named(&names) else { return Ok(()) };
            let mut if_unchanged = |key: ValueRef, digest: ValueRef| -> Result<Option<Record>> {
                let row = fetch.first(table.key_from_value(key)?.values())?;
                let is_same = |row: &Record| ValueRef::Integer(record::digest(row.pick(&columns).values())) == digest;
                Ok(row.filter(is_same).map(|row| row.pick(&table.key)))
            };
            if let Some((a, b)) = if_unchanged(a_key, a_digest)?.zip(if_unchanged(b_key, b_digest)?) {
                distinct.0.entry(a.clone()).or_default().insert(b.clone());
                distinct.0.entry(b).or_default().insert(a);
            }
            Ok(())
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
