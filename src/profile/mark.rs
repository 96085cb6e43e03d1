//! The application's own soft-delete column.
//!
//! Applications write "not deleted" in many ways: NULL, 0, `'N'`, `'0001-01-01'`, `'9999-12-31'`. A live row that is
//! taken for a retired one gets purged, so a flag is set only by a value that says yes, and a time only by a real one.

use rusqlite::types::{Value, ValueRef};
use serde::{Deserialize, Deserializer, Serialize};

use super::clock::{Clock, Need};
use crate::db::value::Plain;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Result, fail};
use crate::json::{self, Json, Nullable};
use crate::schema::{Affinity, Table};
use crate::syntax::lexer::{Kind, lex};
use crate::time::{self, Spelling, TimeFormat};

/// Each way of saying no, with its yes.
const FLAG_WORDS: [(&str, &str); 4] = [("n", "y"), ("no", "yes"), ("f", "t"), ("false", "true")];
/// The option's value for "the present time".
const NOW: &str = "now";

/// `soft_delete` as it is given.
#[derive(Clone)]
pub enum MarkOption {
    Off,
    On(MarkFields),
}

#[derive(Clone, Default, Deserialize)]
pub struct MarkFields {
    pub column: Option<String>,
    #[serde(default)]
    live: Nullable<Plain>,
    retired: Option<Plain>,
    by: Option<String>,
}

impl MarkFields {
    pub fn for_column(name: &str) -> Self {
        Self { column: Some(name.to_owned()), ..Self::default() }
    }
}

impl<'de> Deserialize<'de> for MarkOption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "", |json| match json {
            Json::Bool(false) => Some(Ok(Self::Off)),
            Json::String(name) => Some(Ok(Self::On(MarkFields::for_column(name)))),
            fields => Some(json::read("soft_delete", fields).map(Self::On)),
        })
    }
}

/// A [`Mark`] as the option that gives it.
#[derive(Clone, Serialize)]
pub struct ShownMark {
    column: String,
    live: Plain,
    retired: Plain,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<String>,
}

#[derive(Clone)]
enum Style {
    Flag,
    /// The time of the deletion.
    Time,
    /// One value of several, such as a status.
    Value(Value),
}

#[derive(Clone)]
pub struct Mark {
    pub column: usize,
    /// The column in which the application names a row's survivor.
    pub by: Option<usize>,
    live: Value,
    style: Style,
}

/// A column's default, if it is a plain number or text.
pub fn literal_default(table: &Table, column: usize) -> Option<Value> {
    let default = table.columns[column].default.as_deref()?;
    match lex(default).as_slice() {
        [text] if matches!(text.kind, Kind::String | Kind::QuotedName) => Some(Value::Text(text.name())),
        [word] if word.is("false") => Some(Value::Integer(0)),
        [word] if word.is("null") => Some(Value::Null),
        _ => default.parse().ok().map(Value::Integer).or(default.parse().ok().map(Value::Real)),
    }
}

fn is_unset(value: &Value) -> bool {
    matches!(value, Value::Null | Value::Integer(0)) || *value == Value::Text(String::new())
}

impl Mark {
    /// The values can be left out for a column like `deleted_at` or `is_deleted`.
    pub fn resolve(table: &Table, given: &MarkFields) -> Result<Self> {
        let Some(name) = &given.column else { fail!(Invalid, "name the \"column\" that holds the mark") };
        let writable = |name: &str| {
            let column = table.column(name)?;
            if table.columns[column].is_generated || table.key.contains(&column) {
                fail!(
                    Invalid,
                    "{name} is generated or part of the key, so it cannot hold the mark; name another column"
                );
            }
            Ok(column)
        };
        let column = writable(name)?;
        let name = name.to_ascii_lowercase();
        let is_named_flag = name.starts_with("is_");
        let live = match (&given.live, literal_default(table, column)) {
            (Nullable::Given(Plain(live)), _) => live.clone(),
            (Nullable::Null, _) => Value::Null,
            (_, Some(default)) if default != Value::Null && !(is_named_flag && default == Value::Integer(1)) => default,
            _ if is_named_flag || !table.columns[column].is_nullable => Value::Integer(0),
            _ => Value::Null,
        };
        let style = match given.retired.as_ref().map(|Plain(retired)| retired) {
            Some(retired) if *retired == live => fail!(Invalid, "\"live\" and \"retired\" must differ"),
            Some(Value::Text(now)) if now == NOW => Style::Time,
            Some(Value::Integer(1)) if is_named_flag || is_unset(&live) => Style::Flag,
            Some(retired) => Style::Value(retired.clone()),
            None if is_named_flag && live == Value::Integer(1) => Style::Value(Value::Integer(0)),
            None if is_named_flag => Style::Flag,
            None if name.ends_with("at") => Style::Time,
            None => {
                fail!(Invalid, "give the values of {name} as \"live\" and \"retired\", like \"active\" and \"merged\"")
            }
        };
        Ok(Self { column, by: given.by.as_deref().map(writable).transpose()?, live, style })
    }

    pub fn shown(&self, table: &Table) -> ShownMark {
        let retired = match &self.style {
            Style::Flag => Value::Integer(1),
            Style::Time => Value::Text(NOW.into()),
            Style::Value(retired) => retired.clone(),
        };
        let name = |at: usize| table.columns[at].name.clone();
        ShownMark {
            column: name(self.column),
            live: Plain(self.live.clone()),
            retired: Plain(retired),
            by: self.by.map(name),
        }
    }

    pub fn is_live_sql(&self, table: &Table, row: &str) -> String {
        let field = &table.fields(row, &[self.column])[0];
        match self.style {
            Style::Value(_) => format!("({field} IS {})", quote::literal(self.live_value())),
            Style::Flag => format!(
                "({field} IS NULL OR NOT (CAST({field} AS REAL) <> 0 OR {field} COLLATE NOCASE IN ('true', 't', 'yes', 'y', 'deleted')))"
            ),
            Style::Time => {
                let own = [Some(self.live.clone()), literal_default(table, self.column)].into_iter().flatten();
                let own =
                    own.filter(|value| !is_unset(value)).map(|value| format!(", {}", quote::literal((&value).into())));
                let own = indexmap::IndexSet::<String>::from_iter(own);
                quote::fill(include_str!("../../sql/never.sql"), &[("time", field), ("own", &quote::join(own, ""))])
            }
        }
    }

    /// Stricter than "not live": a status that is neither value, such as `draft`, is the application's own affair.
    pub fn is_retired_sql(&self, table: &Table, row: &str) -> String {
        match &self.style {
            Style::Value(retired) => {
                format!("({} IS {})", table.fields(row, &[self.column])[0], quote::literal(retired.into()))
            }
            Style::Flag | Style::Time => format!("(NOT {})", self.is_live_sql(table, row)),
        }
    }

    /// The value to write, spelled like the column's other values. Where it has none, a time follows the `clock`.
    pub fn retired_value(&self, db: &Db, table: &Table, clock: Option<&Clock>) -> Result<Value> {
        let first_where = |condition: &str| {
            let sql =
                format!("SELECT {} FROM {} AS marked WHERE {condition}", table.list(&[self.column]), table.sql_name);
            db.first(&sql, NO_PARAMS)
        };
        match &self.style {
            Style::Value(retired) => Ok(retired.clone()),
            Style::Flag => Ok(yes_for(first_where("1")?.and_then(|row| row.text(0)).as_deref())),
            Style::Time => {
                // Where the live value is a time, it shows the spelling without a search for a retired row.
                let own = match &self.live {
                    Value::Text(never) if time::parse(never).is_some() && never.contains(':') => {
                        Spelling::of(self.live_value(), None)
                    }
                    _ => first_where(&self.is_retired_sql(table, "marked"))?
                        .and_then(|row| spelling_of(row.get(0), clock)),
                };
                Ok(own.map_or_else(|| self.spelling_from(table, clock), Ok)?.write(time::now()))
            }
        }
    }

    fn spelling_from(&self, table: &Table, clock: Option<&Clock>) -> Result<Spelling> {
        let theirs =
            clock.and_then(|clock| clock.sample.iter().find_map(|time| Spelling::of(time.get(0), clock.format)));
        let counted = match (theirs, clock) {
            (Some(Spelling::Count { format, .. }), Some(clock)) => {
                if clock
                    .sample
                    .iter()
                    .filter_map(|time| time::number_in(time.get(0)))
                    .all(|count| TimeFormat::lookalike(count).is_some())
                {
                    clock.require("soft_delete", Need::Dates)?;
                }
                format
            }
            _ => clock.and_then(|clock| clock.format).unwrap_or(TimeFormat::Seconds),
        };
        Ok(match (table.columns[self.column].affinity, theirs) {
            (Affinity::Integer, _) => Spelling::Count { format: counted, is_real: false },
            (Affinity::Real, _) => Spelling::Count { format: counted, is_real: true },
            (Affinity::Text, Some(Spelling::Count { .. })) | (_, None) => Spelling::ISO,
            (_, Some(spelling)) => spelling,
        })
    }

    pub fn live_value(&self) -> ValueRef<'_> {
        (&self.live).into()
    }
}

/// The spelling of a mark that the application wrote. Its own size says more than the time column's format does.
fn spelling_of(mark: ValueRef, clock: Option<&Clock>) -> Option<Spelling> {
    let lookalike = time::number_in(mark).and_then(TimeFormat::lookalike);
    let stated = clock.and_then(|clock| clock.format);
    Spelling::of(mark, lookalike.filter(|format| stated != Some(TimeFormat::Seconds) || *format != TimeFormat::Apple))
}

/// `'Y'` in a column that holds `'N'`, and so on. Otherwise 1.
fn yes_for(sample: Option<&str>) -> Value {
    let sample = sample.unwrap_or_default();
    match FLAG_WORDS.iter().find(|(no, yes)| sample.eq_ignore_ascii_case(no) || sample.eq_ignore_ascii_case(yes)) {
        Some((_, yes)) if sample == sample.to_ascii_uppercase() => Value::Text(yes.to_ascii_uppercase()),
        Some((_, yes)) if sample == sample.to_ascii_lowercase() => Value::Text((*yes).to_owned()),
        Some((_, yes)) => Value::Text(yes[..1].to_ascii_uppercase() + &yes[1..]),
        None => Value::Integer(1),
    }
}
