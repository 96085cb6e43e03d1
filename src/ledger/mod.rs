//! Which rows are retired, and why.
//!
//! An entry of `tidy_ledger` holds while its row has the time and text that were retired, and while the host's mark,
//! if we wrote one, is still set. All of that is plain SQL, which the views share with the finders.

mod entries;
mod survivor;

use std::rc::Rc;

pub use self::entries::{Entry, forget, undo};
pub use self::survivor::{By, Follower, Standing};
use crate::db::{Db, quote};
use crate::error::{Result, fail};
use crate::options::Options;
use crate::profile::stored::{self, Field};
use crate::profile::{Mark, Profile};
use crate::schema::{Catalog, Table};

/// How a row with no state is shown.
pub const LIVE: &str = "live";
pub const SUPPRESSED: &str = "suppressed";
pub const DUPLICATE: &str = "duplicate";
pub const SUPERSEDED: &str = "superseded";
pub const STATES: [&str; 6] = ["retired", "noise", "retracted", SUPPRESSED, SUPERSEDED, DUPLICATE];
/// The name by which the SQL here calls a row's entry.
pub const ENTRY: &str = "tidy_entry";

/// The columns that tell a retired row from a later one with its key. They are fixed at a table's first retirement,
/// so that a call with other options does not make earlier entries lapse; `tidy_setup` renews them.
#[derive(Clone, PartialEq)]
struct Witness {
    time: Option<usize>,
    text: Vec<usize>,
}

impl Witness {
    fn of(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let is_mark = |at: &usize| profile.mark.as_ref().is_some_and(|mark| mark.column == *at);
        let mut text = profile.text.clone();
        if text.is_empty() && profile.time.is_none() {
            // Not references, which a purge or a merge of other rows may change.
            let keys = catalog.foreign_keys()?.iter().filter(|key| key.child == table.name);
            let pointers: Vec<usize> = keys.flat_map(|key| &key.columns).filter_map(|name| table.find(name)).collect();
            text = table.declared().into_iter().filter(|at| !pointers.contains(at)).collect();
        }
        text.retain(|at| !is_mark(at) && !table.key.contains(at) && !table.columns[*at].is_generated);
        Ok(Self { time: profile.time.filter(|at| !is_mark(at)), text })
    }

    fn parse(table: &Table, stored: &Options) -> Result<Self> {
        let time = stored.text("time")?.map(|name| table.column(name)).transpose()?;
        Ok(Self { time, text: table.columns_named(&stored.list("text")?.unwrap_or_default())? })
    }
}

#[derive(Clone)]
pub struct Ledger {
    pub table: Rc<Table>,
    mark: Option<Mark>,
    /// The mark that entries are checked against: the profile's, or else one that an earlier call's options named.
    written_mark: Option<Mark>,
    witness: Witness,
    /// How to name `tidy_ledger`, or `None` while it has no entry for this table.
    source: Option<String>,
}

impl Ledger {
    pub fn open(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let stored = stored::get(catalog, &table.name, Field::Witness)?;
        let mut ledger = Self::fresh(catalog, profile, stored.as_ref())?;
        if let Some(stored) = stored {
            let source = format!("{}.tidy_ledger", quote::name(&catalog.schema));
            let sql = format!("SELECT 1 FROM {source} WHERE table_name = ?");
            ledger.source = catalog.db.first(&sql, [table.name.as_str().into()])?.map(|_| source);
            match Witness::parse(table, &stored) {
                Ok(witness) => ledger.witness = witness,
                Err(_) if ledger.is_empty() => {}
                Err(_) => fail!(
                    "{0} has lost a column that its retirements rest on; run tidy_setup on {0} to renew them",
                    table.name
                ),
            }
        }
        Ok(ledger)
    }

    fn fresh(catalog: &Catalog, profile: &Profile, stored: Option<&Options>) -> Result<Self> {
        let (table, mark) = (profile.table.clone(), profile.mark.clone());
        let written_mark = mark.clone().or_else(|| Mark::parse(&table, stored?.get("mark")?).ok());
        Ok(Self { table, mark, written_mark, witness: Witness::of(catalog, profile)?, source: None })
    }

    /// Moves the table's entries to the profile's time and text, and returns the ledger as stored SQL names it.
    pub fn renew(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let stored = stored::get(catalog, &table.name, Field::Witness)?;
        let renewed =
            Self { source: Some("tidy_ledger".to_owned()), ..Self::fresh(catalog, profile, stored.as_ref())? };
        if let Some(stored) =
            stored.filter(|stored| Witness::parse(table, stored).ok().as_ref() != Some(&renewed.witness))
        {
            let row = &quote::name(&table.name);
            let old = Witness::parse(table, &stored).ok().map(|witness| Self { witness, ..renewed.clone() });
            let followers = old.as_ref().map(|old| old.followers(catalog.db)).transpose()?;
            for ledger in ["tidy_ledger", "tidy_ledger_past"] {
                let (time, text) = (format!("{ledger}.row_time IS"), format!("{ledger}.row_text IS"));
                // After a column was renamed or dropped, a row that agrees in either part is the same row.
                let is_same_row = match &old {
                    Some(old) => format!("{time} {} AND {text} {}", old.time_sql(row), old.text_sql(row)),
                    None => {
                        format!("{ledger}.row_time = {} OR {text} {}", renewed.time_sql(row), renewed.text_sql(row))
                    }
                };
                let sql = format!(
                    "UPDATE main.{ledger} SET row_time = {}, row_text = {} FROM {} \
                     WHERE {ledger}.table_name = ? AND {ledger}.row_key = {} AND ({is_same_row})",
                    renewed.time_sql(row),
                    renewed.text_sql(row),
                    table.sql_name,
                    renewed.key_sql(row),
                );
                catalog.db.run(&sql, [table.name.as_str().into()])?;
            }
            renewed.redescribe(catalog.db, &followers.unwrap_or_default())?;
        }
        renewed.keep_witness(catalog)?;
        Ok(renewed)
    }

    fn keep_witness(&self, catalog: &Catalog) -> Result<()> {
        let time = self.witness.time.map(|at| self.table.columns[at].name.as_str());
        let mark = self.written_mark.as_ref().map(|mark| mark.to_json(&self.table));
        let witness = Options::default().with("time", time).with("text", self.table.names(&self.witness.text));
        stored::set(catalog, &self.table.name, Field::Witness, &witness.with("mark", mark))
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_none()
    }

    /// The table's name as the alias of its rows.
    pub fn row(&self) -> String {
        quote::name(&self.table.name)
    }

    /// The `+` strips a column's affinity, without which the ledger's index would not be used.
    fn key_of(parts: &[String]) -> String {
        match parts {
            [only] => format!("+{only}"),
            parts => quote::join(parts.iter().map(|part| format!("quote({part})")), " || ',' || "),
        }
    }

    pub fn key_sql(&self, row: &str) -> String {
        Self::key_of(&self.table.fields(row, &self.table.key))
    }

    pub fn time_sql(&self, row: &str) -> String {
        self.witness.time.map_or("NULL".to_owned(), |at| format!("+{}", self.table.fields(row, &[at])[0]))
    }

    pub fn text_sql(&self, row: &str) -> String {
        match self.table.fields(row, &self.witness.text).as_slice() {
            [] => "NULL".to_owned(),
            [only] => format!("+{only}"),
            fields => quote::join(fields.iter().map(|field| format!("ifnull({field}, '')")), " || char(31) || "),
        }
    }

    /// Joins [`ENTRY`] to its row, if the entry still holds.
    pub fn holds_sql(&self, row: &str) -> String {
        let mut holds = format!(
            "{ENTRY}.table_name = {} AND {ENTRY}.row_key = {}\n    AND {ENTRY}.row_time IS {} AND {ENTRY}.row_text IS {}",
            quote::string(&self.table.name),
            self.key_sql(row),
            self.time_sql(row),
            self.text_sql(row)
        );
        if let Some(mark) = &self.written_mark {
            let column = quote::string(&self.table.columns[mark.column].name);
            holds +=
                &format!("\n    AND NOT ({ENTRY}.mark_column IS {column} AND {})", mark.is_live_sql(&self.table, row));
        }
        holds
    }

    /// One column of a row's entry, or NULL.
    pub fn entry_sql(&self, row: &str, column: &str) -> String {
        let select =
            |source| format!("(SELECT {ENTRY}.{column} FROM {source} AS {ENTRY} WHERE {})", self.holds_sql(row));
        self.source.as_ref().map_or("NULL".to_owned(), select)
    }

    /// A row's state from its entry's and the host's mark: NULL for a row that is live and not suppressed.
    pub fn state_from(&self, row: &str, entry_state: &str) -> String {
        let Some(mark) = &self.mark else { return entry_state.to_owned() };
        let is_live = mark.is_live_sql(&self.table, row);
        format!(
            "CASE WHEN {is_live} THEN {entry_state} ELSE ifnull(nullif({entry_state}, '{SUPPRESSED}'), 'retired') END"
        )
    }

    pub fn state_sql(&self) -> String {
        self.state_from(&self.row(), &self.entry_sql(&self.row(), "state"))
    }

    /// True for a live row. A suppressed row is live unless `hide_suppressed`.
    pub fn is_live_sql(&self, hide_suppressed: bool) -> String {
        let marked = self.mark.as_ref().map(|mark| mark.is_live_sql(&self.table, &self.row()));
        let listed = self.has_entry_sql(hide_suppressed).map(|exists| format!("NOT {exists}"));
        Some(quote::join(marked.iter().chain(&listed), "\n  AND ")).filter(|sql| !sql.is_empty()).unwrap_or("1".into())
    }

    pub fn is_retired_sql(&self) -> String {
        let marked = self.mark.as_ref().map(|mark| mark.is_retired_sql(&self.table, &self.row()));
        format!("({})", quote::join(marked.into_iter().chain(self.has_entry_sql(false)).chain(["0".into()]), " OR "))
    }

    fn has_entry_sql(&self, even_suppressed: bool) -> Option<String> {
        let state = if even_suppressed { String::new() } else { format!(" AND {ENTRY}.state <> '{SUPPRESSED}'") };
        let (source, holds) = (self.source.as_ref()?, self.holds_sql(&self.row()));
        Some(format!("EXISTS (SELECT 1 FROM {source} AS {ENTRY}\n  WHERE {holds}{state})"))
    }

    /// Selects columns of the entries that hold, after their rows' keys.
    pub fn select_entries(&self, columns: &str, condition: &str) -> Option<String> {
        let row = &self.row();
        Some(format!(
            "SELECT {}, {columns} FROM {} CROSS JOIN {} AS {ENTRY} ON {} WHERE {condition}",
            self.table.fields(row, &self.table.key).join(", "),
            self.table.sql_name,
            self.source.as_ref()?,
            self.holds_sql(row)
        ))
    }

    /// The same for all the table's rows. It starts from the ledger where a row can be found from its entry's key.
    pub fn select_all_entries(&self, columns: &str, condition: &str) -> Option<String> {
        let (table, row) = (&self.table, &self.row());
        let [key] = &table.fields(row, &table.key)[..] else { return self.select_entries(columns, condition) };
        Some(format!(
            "SELECT {key}, {columns} FROM {} AS {ENTRY} CROSS JOIN {} ON {key} = {ENTRY}.row_key AND {} WHERE {condition}",
            self.source.as_ref()?,
            table.sql_name,
            self.holds_sql(row)
        ))
    }

    /// How many rows are in a state.
    pub fn count(&self, db: &Db, state: &str) -> Result<i64> {
        let entries = self.select_all_entries("1", &format!("{ENTRY}.state = ?"));
        entries.map_or(Ok(0), |sql| db.number(&format!("SELECT count(*) FROM ({sql})"), [state.into()]))
    }

    /// The condition that picks a row by its bound key.
    pub fn has_key_sql(&self) -> String {
        quote::join(self.table.fields(&self.row(), &self.table.key).iter().map(|field| format!("{field} = ?")), " AND ")
    }
}
