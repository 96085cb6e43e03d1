//! How a table is read: which columns are its text, scope and time, and which rows are off limits.
//!
//! Four layers of the same JSON options, each over the last: inferred from names, a known application's preset, what
//! `tidy_setup` stored, and the call's own.

mod infer;
mod mark;
pub mod preset;
pub mod reference;
pub mod stored;

use std::rc::Rc;

use serde_json::{Value as Json, json};

pub use self::mark::Mark;
use crate::db::{Db, Record, quote};
use crate::error::{Result, fail};
use crate::options::Options;
use crate::schema::{Catalog, Table, predicate};

pub const OPTIONS: &[&str] =
    &["text", "scope", "time", "exclude", "include_types", "protect", "soft_delete", "references"];
const PREDICATES: [&str; 2] = ["exclude", "protect"];

pub struct Profile {
    pub table: Rc<Table>,
    /// Empty when none is named and none can be inferred.
    pub text: Vec<usize>,
    pub scope: Vec<usize>,
    pub time: Option<usize>,
    /// SQL that is 1 for a row that finders ignore, else 0.
    pub excluded: String,
    /// SQL that is 1 for a row that is never retired or removed, else 0.
    pub protected: String,
    pub mark: Option<Mark>,
    /// How the table has moved on since its profile was stored.
    pub warnings: Vec<String>,
    /// Columns added since then, which would have been inferred for an option that the call does not give.
    unweighed: Vec<String>,
    /// The merged options.
    options: Options,
}

impl Profile {
    pub fn of(catalog: &Catalog, table: &Rc<Table>, call: &Options) -> Result<Self> {
        let stored = stored::get(catalog, &table.name, stored::Field::Profile)?.unwrap_or_default();
        let mut options = infer::options(table);
        for (layer, is_call) in [(&preset::options(catalog, table)?, false), (&stored, false), (call, true)] {
            for (key, value) in layer.0.iter().filter(|(key, _)| OPTIONS.contains(&key.as_str())) {
                let value = match key.as_str() {
                    "references" => reference::merged(catalog, options.get(key), value, is_call)?,
                    _ => value.clone(),
                };
                options.0.insert(key.clone(), value);
            }
        }
        let known = stored.list("columns")?;
        let is_new =
            |name: &&str| known.as_ref().is_some_and(|known| !known.iter().any(|old| old.eq_ignore_ascii_case(name)));
        let (mut warnings, mut unweighed) = (reference::lost(catalog, stored.get("references"))?, Vec::new());
        for name in table.names(&table.declared()).into_iter().filter(is_new) {
            if let Some(key) = infer::safeguard(name).filter(|key| !call.0.contains_key(*key)) {
                let table = &table.name;
                warnings.push(format!(
                    "{table}.{name} is newer than the stored profile, which does not use it; give \"{key}\" to tidy_setup again"
                ));
                unweighed.push(name.to_owned());
            }
        }
        let from_database = Options(stored.0.into_iter().filter(|(key, _)| !call.0.contains_key(key)).collect());
        vet(catalog, table, &from_database)?;
        Self::resolve(catalog, table, options).map(|profile| Self { warnings, unweighed, ..profile }).map_err(|error| {
            let is_at_fault = |key: &&String| error.to_string().contains(&format!("in \"{key}\""));
            match from_database.0.keys().find(is_at_fault) {
                Some(key) => {
                    error.advise(format!("the stored profile is out of date: give \"{key}\" to tidy_setup again"))
                }
                None => error,
            }
        })
    }

    fn resolve(catalog: &Catalog, table: &Rc<Table>, options: Options) -> Result<Self> {
        let columns = |key: &str| {
            let names = options.list(key)?.unwrap_or_default();
            table.columns_named(&names).map_err(|error| error.within(format!("in \"{key}\"")))
        };
        let truth = |key: &str| -> Result<String> {
            let Some(sql) = options.text(key)?.filter(|sql| !sql.trim().is_empty()) else { return Ok("0".to_owned()) };
            Ok(format!("(CASE WHEN {} THEN 1 ELSE 0 END)", predicate::checked(catalog, table, key, sql)?))
        };
        let time = columns("time")?;
        if time.len() > 1 {
            fail!("\"time\" names one column, not {}", time.len());
        }
        let mut excluded = truth("exclude")?;
        if let Some(types) = options.list("include_types")?.filter(|types| !types.is_empty()) {
            let column = table.column("event_type").map_err(|error| error.within("in \"include_types\""))?;
            let types = quote::join(types.into_iter().map(quote::string), ", ");
            excluded = format!("(CASE WHEN {} IN ({types}) THEN 0 ELSE {excluded} END)", table.list(&[column]));
        }
        let mark = options.get("soft_delete").filter(|json| **json != false).map(|json| Mark::parse(table, json));
        Ok(Self {
            table: table.clone(),
            text: columns("text")?,
            scope: columns("scope")?,
            time: time.first().copied(),
            excluded,
            protected: truth("protect")?,
            mark: mark.transpose().map_err(|error| error.within("in \"soft_delete\""))?,
            warnings: Vec::new(),
            unweighed: Vec::new(),
            options,
        })
    }

    pub fn require_text(&self) -> Result<()> {
        if self.text.is_empty() {
            let columns = self.table.names(&self.table.declared()).join(", ");
            fail!("cannot tell which columns of {} to compare; name them in \"text\", from {columns}", self.table.name);
        }
        Ok(())
    }

    /// True for a table with a column such as `body` or `summary`.
    pub fn has_prose(table: &Table) -> bool {
        !infer::prose(table).is_empty()
    }

    /// Whether a row of the table is protected.
    pub fn protects(&self, db: &Db, row: &Record) -> Result<bool> {
        let table = &self.table;
        if self.protected == "0" {
            return Ok(false);
        }
        let sql = format!("SELECT {} FROM {} WHERE {}", self.protected, table.sql_name, table.matching(&table.locator));
        Ok(db.number(&sql, row.pick(&table.locator).values())? == 1)
    }

    /// Whether any of these columns is one that references point at.
    pub fn is_pointed_at(&self, catalog: &Catalog, columns: &[usize]) -> Result<bool> {
        let table = &self.table;
        let declared = catalog.foreign_keys()?.iter().filter(|key| key.parent.eq_ignore_ascii_case(&table.name));
        let given = self.reference_options().iter().map(|json| &json["to"]);
        let given =
            given.flat_map(|to| to.as_array().map_or(std::slice::from_ref(to), Vec::as_slice)).filter_map(Json::as_str);
        let named =
            declared.flat_map(|key| &key.targets).map(String::as_str).chain(given).filter_map(|name| table.find(name));
        Ok(named.chain(table.key.iter().copied()).any(|target| columns.contains(&target)))
    }

    /// Fails unless every predicate is fit to be stored.
    pub fn vet(&self, catalog: &Catalog) -> Result<()> {
        reference::merged(catalog, None, &self.reference_options().into(), false)?;
        vet(catalog, &self.table, &self.options)
    }

    pub fn reference_options(&self) -> &[Json] {
        self.options.get("references").and_then(Json::as_array).map_or(&[], Vec::as_slice)
    }

    /// Stores the resolved options, with the columns that they were chosen from.
    pub fn store(&self, catalog: &Catalog) -> Result<()> {
        let mut columns = self.table.names(&self.table.declared());
        columns.retain(|name| !self.unweighed.iter().any(|new| new == name));
        stored::set(catalog, &self.table.name, stored::Field::Profile, &self.to_options().with("columns", columns))
    }

    /// The resolved options. Declared foreign keys are left out, since they are read afresh at each call.
    pub fn to_options(&self) -> Options {
        let given = |key: &str| self.options.get(key).cloned().unwrap_or_default();
        Options::default()
            .with("text", self.table.names(&self.text))
            .with("scope", self.table.names(&self.scope))
            .with("time", self.time.map(|at| self.table.columns[at].name.as_str()))
            .with("exclude", given("exclude"))
            .with("include_types", json!(self.options.list("include_types").ok().flatten().unwrap_or_default()))
            .with("protect", given("protect"))
            .with("soft_delete", self.mark.as_ref().map(|mark| mark.to_json(&self.table)))
            .with("references", self.reference_options())
    }
}

fn vet(catalog: &Catalog, table: &Table, options: &Options) -> Result<()> {
    for key in PREDICATES {
        if let Some(sql) = options.text(key)? {
            predicate::vet(catalog, &format!("the stored \"{key}\" of {}", table.name), sql)?;
        }
    }
    Ok(())
}
