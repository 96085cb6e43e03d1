//! The host's own soft-delete column.

use rusqlite::types::{Value, ValueRef};
use serde_json::{Value as Json, json};

use crate::db::{Db, NO_PARAMS, quote, value};
use crate::error::{Result, fail};
use crate::options::Options;
use crate::schema::{Affinity, Table};
use crate::time::{self, Spelling};

#[derive(Clone)]
pub struct Mark {
    pub column: usize,
    pub live: Value,
    /// `None` writes the present time.
    retired: Option<Value>,
}

impl Mark {
    /// Takes `{"column":…,"live":…,"retired":…}`. The values can be left out for a column like `deleted_at` or
    /// `is_deleted`.
    pub fn parse(table: &Table, json: &Json) -> Result<Self> {
        let json = if json.is_string() { &json!({"column": json}) } else { json };
        let options = Options::from_json("\"soft_delete\"", json, &[&["column", "live", "retired"]])?;
        let Some(name) = options.text("column")? else { fail!("name the \"column\" that holds the mark") };
        let column = table.column(name)?;
        let found = &table.columns[column];
        if found.is_generated || table.key.contains(&column) {
            fail!("{name} is generated or part of the key, so it cannot hold the mark; name another column");
        }
        let given = |key| options.typed(key, "a plain value", value::from_json);
        let name = name.to_ascii_lowercase();
        let is_flag = name.starts_with("is_");
        let live = match (given("live")?, found.default.as_deref()) {
            (Some(live), _) => live,
            (None, _) if options.0.contains_key("live") => Value::Null,
            (None, Some("''")) => Value::Text(String::new()),
            (None, default) if is_flag || default == Some("0") || !found.is_nullable => Value::Integer(0),
            (None, _) => Value::Null,
        };
        let retired = match given("retired")? {
            Some(Value::Text(now)) if now == "now" => None,
            Some(retired) => Some(retired),
            None if is_flag => Some(Value::Integer(1)),
            None if name.ends_with("at") => None,
            None => fail!("give the values of {name} as \"live\" and \"retired\", like \"active\" and \"merged\""),
        };
        if retired.as_ref() == Some(&live) {
            fail!("\"live\" and \"retired\" must differ");
        }
        Ok(Self { column, live, retired })
    }

    pub fn to_json(&self, table: &Table) -> Json {
        json!({
            "column": table.columns[self.column].name,
            "live": value::to_json((&self.live).into()),
            "retired": self.retired.as_ref().map_or("now".into(), |retired| value::to_json(retired.into())),
        })
    }

    /// True where the column is a flag or a time, for which hosts write "not set" in several ways.
    fn is_set_or_unset(&self) -> bool {
        let is_unset = matches!(&self.live, Value::Null | Value::Integer(0)) || self.live == Value::Text(String::new());
        is_unset && matches!(self.retired, None | Some(Value::Integer(1)))
    }

    pub fn is_live_sql(&self, table: &Table, row: &str) -> String {
        let field = &table.fields(row, &[self.column])[0];
        if self.is_set_or_unset() {
            format!("({field} IS NULL OR {field} COLLATE NOCASE IN (0, '0', '', 'false', 'f'))")
        } else {
            format!("({field} IS {})", quote::literal((&self.live).into()))
        }
    }

    /// Stricter than "not live": a status that is neither value, such as `draft`, is the host's own affair.
    pub fn is_retired_sql(&self, table: &Table, row: &str) -> String {
        match self.retired.as_ref().filter(|_| !self.is_set_or_unset()) {
            Some(retired) => {
                format!("({} IS {})", table.fields(row, &[self.column])[0], quote::literal(retired.into()))
            }
            None => format!("(NOT {})", self.is_live_sql(table, row)),
        }
    }

    /// The value to write. A time is spelled like the column's other values, or else like the time column's.
    pub fn retired_value(&self, db: &Db, table: &Table, time_column: Option<usize>) -> Result<Value> {
        if let Some(retired) = &self.retired {
            return Ok(retired.clone());
        }
        let spelling_of = |column: Option<usize>| -> Result<Option<Spelling>> {
            let Some(column) = column.map(|at| table.list(&[at])) else { return Ok(None) };
            let sql = format!("SELECT {column} FROM {} WHERE {column} NOT IN (0, '0', '') LIMIT 1", table.sql_name);
            Ok(db.first(&sql, NO_PARAMS)?.and_then(|sample| Spelling::of(sample.get(0))))
        };
        let spelling =
            match (spelling_of(Some(self.column))?, table.columns[self.column].affinity, spelling_of(time_column)?) {
                (Some(own), _, _) => own,
                (None, Affinity::Integer | Affinity::Real, Some(Spelling::Milliseconds)) => Spelling::Milliseconds,
                (None, Affinity::Integer, _) => Spelling::Seconds,
                (None, Affinity::Real, _) => Spelling::RealSeconds,
                (None, Affinity::Text, Some(iso @ Spelling::Iso { .. })) => iso,
                (None, Affinity::Text, _) | (None, _, None) => Spelling::ISO,
                (None, _, Some(other)) => other,
            };
        Ok(spelling.write(time::now()))
    }

    pub fn live_value(&self) -> ValueRef<'_> {
        (&self.live).into()
    }
}
