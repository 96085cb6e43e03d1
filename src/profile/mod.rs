//! How a table is read: what its rows are, what each column is to them, and which rows are off limits.
//!
//! Four layers of the same options, each over the last: inferred, the presets of known applications, what `tidy_setup`
//! stored, and the call's own.

pub mod clock;
mod declared;
pub mod infer;
pub mod layer;
pub mod mark;
pub mod preset;
mod resolve;
pub mod shown;
pub mod stored;
pub mod term;

use std::rc::Rc;

use serde::Serialize;

use self::clock::Clock;
use self::declared::Statements;
pub use self::declared::Waiver;
use self::infer::Reasoned;
pub use self::layer::{Action, Combine, Follow, Kind, Layer, NamedReference, Role};
pub use self::mark::Mark;
use self::preset::{Preset, PresetTable};
use self::stored::Chosen;
pub use self::term::Term;
use crate::db::{Db, Record};
use crate::error::{Result, fail};
use crate::schema::predicate::Sql;
use crate::schema::{Catalog, Table};
use crate::time::TimeFormat;
use crate::warning::Warnings;

/// How a reference is known. Only a likely one is a guess.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    Declared,
    Preset,
    Stored,
    Call,
    /// Nothing declares it, but a trigger or the data leaves no doubt.
    Proved,
    Likely,
}

/// A predicate of the profile's.
#[derive(Clone)]
pub struct Rule {
    given: Sql,
    /// 1 or 0, and never NULL.
    pub sql: String,
}

#[derive(Clone)]
pub struct Profile {
    pub table: Rc<Table>,
    pub kind: Reasoned<Kind>,
    /// One for each of the table's columns.
    pub roles: Vec<Reasoned<Role>>,
    /// Empty when none is named and none can be inferred.
    pub text: Vec<Term>,
    pub scope: Vec<Term>,
    /// How many of the scope's last terms are owners that nobody named, and that no whole name implies.
    pub guessed_owners: usize,
    pub chosen: Chosen,
    pub time: Option<usize>,
    pub time_format: Option<TimeFormat>,
    exclude: Option<Rule>,
    /// True where only a preset excludes rows, which it does to keep them from being compared.
    pub is_exclusion_preset: bool,
    pub include_types: Vec<String>,
    pub protect: Option<Rule>,
    pub mark: Option<Mark>,
    /// The ordering as given, and as checked.
    pub prefer: Option<(Sql, String)>,
    pub combine: Vec<(usize, Combine)>,
    pub vectors: Option<layer::VectorsOption>,
    pub references: Vec<(NamedReference, Basis)>,
    pub preset: Option<&'static Preset>,
    /// How the table has moved on since its profile was stored.
    pub warnings: Warnings,
    statements: Statements,
}

impl Profile {
    pub fn require_text(&self) -> Result<()> {
        if self.text.is_empty() {
            let columns = self.table.names(&self.table.declared()).join(", ");
            fail!(
                Ambiguous,
                "cannot tell which columns of {} to compare; name them in \"text\", from {columns}",
                self.table.name
            );
        }
        Ok(())
    }

    pub fn role(&self, column: usize) -> Role {
        self.roles[column].value
    }

    /// True for a table of things that happened.
    pub fn holds_events(&self) -> bool {
        self.kind.value == Kind::Facts && !self.chosen.kind && infer::kind::is_named_as_events(&self.table)
    }

    /// The columns that say when a row was last edited.
    pub fn edit_times(&self) -> Vec<usize> {
        Vec::from_iter(
            self.table.declared().into_iter().filter(|&at| infer::is_activity_time(&self.table.columns[at].name)),
        )
    }

    /// The column that puts the rows in order, if any does but the rowid.
    pub fn order_time(&self) -> Option<usize> {
        self.time.or_else(|| self.edit_times().first().copied())
    }

    pub fn text_columns(&self) -> Vec<usize> {
        term::columns_of(&self.table, &self.text)
    }

    /// What the application's preset says of this table.
    pub fn known(&self) -> Option<&'static PresetTable> {
        self.preset?.table(&self.table)
    }

    pub fn clock(&self, db: &Db) -> Result<Option<Clock>> {
        self.time.map(|column| Clock::of(db, &self.table, column, self.time_format)).transpose()
    }

    /// The time column and its clock, for an option that cannot do without.
    pub fn require_clock(&self, db: &Db, option: &str, need: clock::Need) -> Result<(usize, Clock)> {
        let Some((column, clock)) = self.time.zip(self.clock(db)?) else {
            fail!(Ambiguous, "\"{option}\" needs a time column in {}; name one in \"time\"", self.table.name)
        };
        clock.require(option, need)?;
        Ok((column, clock))
    }

    /// SQL that is 1 for a row that finders ignore, else 0.
    pub fn excluded_sql(&self) -> &str {
        self.exclude.as_ref().map_or("0", |rule| &rule.sql)
    }

    /// SQL that is 1 for a row that is never retired or removed, else 0.
    pub fn protected_sql(&self) -> &str {
        self.protect.as_ref().map_or("0", |rule| &rule.sql)
    }

    /// Whether a row of the table is protected.
    pub fn protects(&self, db: &Db, row: &Record) -> Result<bool> {
        let (table, Some(rule)) = (&self.table, &self.protect) else { return Ok(false) };
        let sql = format!("SELECT {} FROM {} WHERE {}", rule.sql, table.sql_name, table.matching(&table.locator));
        Ok(db.number(&sql, row.pick(&table.locator).values())? == 1)
    }

    /// Whether any of these columns is one that references point at.
    pub fn is_pointed_at(&self, catalog: &Catalog, columns: &[usize]) -> Result<bool> {
        let table = &self.table;
        let declared = catalog.foreign_keys()?.iter().filter(|key| key.parent.eq_ignore_ascii_case(&table.name));
        let given = self.references.iter().flat_map(|(reference, _)| reference.to.iter().flatten());
        let named = declared.flat_map(|key| &key.targets).chain(given).filter_map(|name| table.find(name));
        Ok(named.chain(table.key.iter().copied()).any(|target| columns.contains(&target)))
    }

    /// The virtual tables that the profile says to leave alone.
    pub fn ignored_tables(&self, catalog: &Catalog) -> Vec<String> {
        let ignored = self.references.iter().filter(|(reference, _)| reference.action == Some(Action::Ignore));
        ignored.map(|(reference, _)| reference.table.clone()).filter(|table| catalog.module(table).is_some()).collect()
    }
}
