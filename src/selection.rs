//! Which rows a call is about: `77`, `'95, 96, 99-101'`, `'["a","b"]'` or `'{"where":"importance < 0.2"}'`.

use foldhash::HashSet;
use rusqlite::types::ValueRef;
use serde_json::Value as Json;

use crate::db::value::whole;
use crate::db::{Record, quote};
use crate::error::{Result, excerpt, fail};
use crate::ledger::Ledger;
use crate::limits::{REPORTED_IDS, SELECTION_KEYS};
use crate::options::{Options, parse_json};
use crate::profile::Profile;
use crate::schema::{Catalog, Table, predicate, search};
use crate::time;

const FILTERS: &[&str] = &["where", "match", "retired", "older_than"];

pub enum Selection {
    Keys(Vec<Record>),
    Filter(Options),
}

pub struct Row {
    pub key: Record,
    pub values: Record,
    /// `None` for a row that is live and not suppressed.
    pub state: Option<String>,
    pub is_protected: bool,
}

/// Keys that a batch passes over, each with the reason.
#[derive(Default)]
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
}

impl Selection {
    pub fn parse(table: &Table, value: ValueRef) -> Result<Self> {
        let text = match whole(value) {
            ValueRef::Null => return Ok(Self::Keys(Vec::new())),
            ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => text,
            ValueRef::Text(_) if table.has_integer_key() => {
                fail!("the selection is not valid UTF-8; give keys like '95, 99-101'")
            }
            single if table.key.len() == 1 => return Ok(Self::Keys(vec![Record::one(single)])),
            _ => fail!("{} has a composite key; select rows like '[[1,2]]'", table.name),
        };
        let has_text_key = table.key.len() == 1 && !table.has_integer_key();
        if text.trim_start().starts_with(['[', '{']) {
            match parse_json("the selection", text) {
                Ok(json) => return Self::from_json(table, &json),
                // A text key may start with a bracket, but hardly with one and a quote.
                Err(error) if !has_text_key || text.trim_start()[1..].trim_start().starts_with('"') => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(Self::Keys(match text {
            "" => Vec::new(),
            _ if has_text_key => vec![Record::one(text.into())],
            _ if table.key.len() > 1 => vec![table.key_from_json(&text.into())?],
            _ => integers(text)?.into_iter().map(|key| Record::one(ValueRef::Integer(key))).collect(),
        }))
    }

    pub fn from_json(table: &Table, json: &Json) -> Result<Self> {
        match json {
            Json::Null => Ok(Self::Keys(Vec::new())),
            Json::String(text) => Self::parse(table, text.as_str().into()),
            Json::Object(fields) if !fields.contains_key("hex") => {
                let filter = Options::from_json("the selection", json, &[FILTERS])?;
                // A null may be a variable that was never set, and dropping it would select more than was meant.
                if fields.is_empty() || fields.values().any(Json::is_null) {
                    fail!("the selection {json} says too little; to select every row, write {{\"where\":\"1\"}}");
                }
                Ok(Self::Filter(filter))
            }
            Json::Array(keys) if table.key.len() == 1 || keys.iter().all(Json::is_array) => {
                check_size(keys.len() as u128)?;
                Ok(Self::Keys(keys.iter().map(|key| table.key_from_json(key)).collect::<Result<_>>()?))
            }
            one => Ok(Self::Keys(vec![table.key_from_json(one)?])),
        }
    }

    /// The selected rows, once each and in the order of their keys.
    pub fn rows(
        &self,
        catalog: &Catalog,
        profile: &Profile,
        ledger: &Ledger,
        skipped: &mut Skipped,
    ) -> Result<Vec<Row>> {
        let table = &profile.table;
        let width = table.columns.len();
        let select = format!(
            "SELECT {}, {}, {} FROM {}",
            table.list(&table.all()),
            ledger.state_sql(),
            profile.protected,
            table.sql_name
        );
        let row = |values: &[ValueRef]| Row {
            key: table.key.iter().map(|&at| values[at]).collect(),
            values: values[..width].iter().copied().collect(),
            state: values[width].as_str().ok().map(str::to_owned),
            is_protected: values[width + 1] == ValueRef::Integer(1),
        };
        let mut rows = Vec::new();
        match self {
            Self::Keys(keys) => {
                let mut lookup = catalog.db.prepare(&format!("{select} WHERE {}", table.matching(&table.key)))?;
                let mut missing = HashSet::default();
                for key in keys {
                    let found = rows.len();
                    lookup.each(key.values(), |values| {
                        rows.push(row(values));
                        Ok(())
                    })?;
                    if rows.len() == found && (missing.len() >= REPORTED_IDS || missing.insert(key)) {
                        skipped.push(key, "missing");
                    }
                }
            }
            Self::Filter(filter) => {
                let cutoff = match (filter.duration("older_than")?, profile.time) {
                    (Some(age), Some(column)) => Some((column, time::now().saturating_sub(age))),
                    (Some(_), None) => {
                        fail!("\"older_than\" needs a time column in {}; name one in \"time\"", table.name)
                    }
                    (None, _) => None,
                };
                let query = filter.text("match")?.map(ValueRef::from);
                let condition = condition(catalog, profile, ledger, filter)?;
                let outcome = catalog.db.prepare(&format!("{select} WHERE {condition}"))?.each(query, |values| {
                    if cutoff.is_none_or(|(column, cutoff)| time::read(values[column]).is_some_and(|at| at < cutoff)) {
                        let row = row(values);
                        if row.key.has_null() { skipped.push(&row.key, "its key is NULL") } else { rows.push(row) }
                    }
                    Ok(())
                });
                outcome.map_err(|error| match query {
                    Some(_) if error.is_lasting() => {
                        error.advise("in \"match\", put words with punctuation in double quotes")
                    }
                    _ => error,
                })?;
            }
        }
        rows.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        rows.dedup_by(|a, b| a.key == b.key);
        Ok(rows)
    }

    /// The row with a key, if there is one.
    pub fn one(catalog: &Catalog, profile: &Profile, ledger: &Ledger, key: Record) -> Result<Option<Row>> {
        Ok(Self::Keys(vec![key]).rows(catalog, profile, ledger, &mut Skipped::default())?.pop())
    }
}

fn condition(catalog: &Catalog, profile: &Profile, ledger: &Ledger, filter: &Options) -> Result<String> {
    let table = &profile.table;
    let mut parts = vec!["1".to_owned()];
    if let Some(sql) = filter.text("where")? {
        parts.push(predicate::checked(catalog, table, "where", sql)?);
    }
    match filter.flag("retired")? {
        Some(true) => parts.push(ledger.is_retired_sql()),
        Some(false) if filter.0.len() == 1 => {
            fail!("\"retired\":false alone would select every live row; add a \"where\"")
        }
        Some(false) => parts.push(ledger.is_live_sql(false)),
        None => {}
    }
    if filter.get("match").is_some() {
        let matches = |index: &std::rc::Rc<search::SearchIndex>| {
            let (fts, link) = (&index.fts, index.fts.list(&[index.link]));
            let column = table.list(&[index.host_link]);
            format!("{column} IN (SELECT {link} FROM {} WHERE {} MATCH ?1)", fts.sql_name, quote::name(&fts.name))
        };
        let indexes = search::indexes_of(catalog, table, &[])?;
        if indexes.is_empty() {
            fail!(
                "\"match\" needs a full-text index on {}; use \"where\" with LIKE, or add one with tidy_setup's \"fts\"",
                table.name
            );
        }
        parts.push(format!("({})", quote::join(indexes.iter().map(matches), " OR ")));
    }
    Ok(parts.join(" AND "))
}

/// Reads `95, 96, 99-101`. Keys can be negative: `-3--1` is three of them.
pub fn integers(text: &str) -> Result<Vec<i64>> {
    let mut ranges = Vec::new();
    for part in text.split([',', '\n', '，']).map(str::trim).filter(|part| !part.is_empty()) {
        let dash = part.char_indices().skip(1).find(|(_, c)| matches!(c, '-' | '–'));
        let (low, high) = dash.map_or((part, part), |(at, dash)| (&part[..at], &part[at + dash.len_utf8()..]));
        let (Ok(low), Ok(high)) = (low.trim().parse::<i64>(), high.trim().parse::<i64>()) else {
            fail!(
                "\"{}\" is not a key or a range; write a list like '95, 96, 99-101', or {{\"where\":\"…\"}}",
                excerpt(part)
            )
        };
        if low > high {
            fail!("the range {low}-{high} is reversed; write {high}-{low}");
        }
        ranges.push(low..=high);
    }
    check_size(ranges.iter().map(|range| u128::from(range.end().abs_diff(*range.start())) + 1).sum())?;
    Ok(ranges.into_iter().flatten().collect())
}

fn check_size(keys: u128) -> Result<()> {
    if keys > SELECTION_KEYS as u128 {
        fail!(
            "the selection names {keys} keys, past the limit of {SELECTION_KEYS}; narrow the range, or select with {{\"where\":\"…\"}}"
        );
    }
    Ok(())
}
