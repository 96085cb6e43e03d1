//! Which rows are retired, and why.
//!
//! An entry of `tidy_ledger` holds while its row has the time and text that were retired, and while the host's mark,
//! if we wrote one, is still set. All of that is plain SQL, which the views share with the finders.

pub mod decisions;
mod entries;
mod fingerprint;
mod state;
mod successor;

use std::rc::Rc;

pub use self::entries::{Entry, drop_unused_texts, forget, undo};
use self::fingerprint::{Fingerprint, Stored};
pub use self::state::State;
pub use self::successor::{Follower, Standing, Successor};
use crate::db::{Db, quote};
use crate::error::{Result, fail};
use crate::profile::{Mark, Profile};
use crate::schema::{Catalog, Table};

const SUPPRESSED: &str = "suppressed";
/// The name by which the SQL here calls a row's entry.
pub const ENTRY: &str = "tidy_entry";

#[derive(Clone)]
pub struct Ledger {
    pub table: Rc<Table>,
    mark: Option<Mark>,
    /// The mark that entries are checked against: the profile's, or else one that an earlier call's options named.
    written_mark: Option<Mark>,
    fingerprint: Fingerprint,
    /// What comes before the names of our tables: a schema, or nothing in stored SQL.
    qualifier: String,
    /// False only where it is known that the table has no entry, so that SQL can leave the ledger out.
    may_have_entries: bool,
    /// False in format 1, which has no `tidy_texts`.
    shares_texts: bool,
}

impl Ledger {
    pub fn open(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let stored = Stored::read(catalog, table)?;
        let mut ledger = Self::fresh(catalog, profile, stored.as_ref())?;
        if let Some(stored) = stored {
            let sql = format!("SELECT 1 FROM {}tidy_ledger WHERE table_name = ?", ledger.qualifier);
            ledger.may_have_entries = catalog.db.first(&sql, [table.name.as_str().into()])?.is_some();
            match stored.fingerprint(table) {
                Some(fingerprint) => ledger.fingerprint = fingerprint,
                None if ledger.is_empty() => {}
                None => fail!(
                    OutdatedProfile,
                    "{0} has lost a column that its retirements rest on; run tidy_setup on {0} to renew them",
                    table.name
                ),
            }
        }
        Ok(ledger)
    }

    fn fresh(
        catalog: &Catalog,
        profile: &Profile,
        stored: Option<&Stored<crate::profile::mark::MarkOption>>,
    ) -> Result<Self> {
        Ok(Self {
            table: profile.table.clone(),
            mark: profile.mark.clone(),
            written_mark: profile.mark.clone().or_else(|| stored?.mark(&profile.table)),
            fingerprint: Fingerprint::of(catalog, profile)?,
            qualifier: quote::name(&catalog.schema) + ".",
            may_have_entries: false,
            shares_texts: catalog.has_format(2)?,
        })
    }

    /// Moves the table's entries to the profile's fingerprint, and returns the ledger as stored SQL names it.
    pub fn renew(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        Self::move_to(catalog, profile, |_| None)
    }

    /// Adds the owners to a fingerprint that format 1 stored.
    pub fn add_owners(catalog: &Catalog, profile: &Profile) -> Result<()> {
        Self::move_to(catalog, profile, |old| Some(old.clone().with_owners(profile))).map(drop)
    }

    fn move_to(
        catalog: &Catalog,
        profile: &Profile,
        derive: impl Fn(&Fingerprint) -> Option<Fingerprint>,
    ) -> Result<Self> {
        let table = &profile.table;
        let stored = Stored::read(catalog, table)?;
        let old = stored.as_ref().and_then(|stored| stored.fingerprint(table));
        let mut renewed = Self { may_have_entries: true, ..Self::fresh(catalog, profile, stored.as_ref())? };
        renewed.fingerprint = old.as_ref().and_then(derive).unwrap_or(renewed.fingerprint);
        if stored.is_some() && old.as_ref() != Some(&renewed.fingerprint) {
            let row = &renewed.row();
            let old = old.map(|fingerprint| Self { fingerprint, ..renewed.clone() });
            let followers = old.as_ref().map(|old| old.followers(catalog.db)).transpose()?;
            for ledger in ["tidy_ledger", "tidy_ledger_past"] {
                let (time, text) = (format!("{ledger}.row_time"), renewed.stored_text_sql(ledger));
                // After a column was renamed or dropped, a row that agrees in either part is the same row.
                let is_same_row = match &old {
                    Some(old) => format!("{time} IS {} AND {text} IS {}", old.time_sql(row), old.text_sql(row)),
                    None => format!("{time} = {} OR {text} IS {}", renewed.time_sql(row), renewed.text_sql(row)),
                };
                let sql = format!(
                    "UPDATE main.{ledger} SET row_time = {}, row_text = {}, text_id = NULL FROM {} \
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
        renewed.keep_fingerprint(catalog)?;
        Ok(Self { qualifier: String::new(), ..renewed })
    }

    fn keep_fingerprint(&self, catalog: &Catalog) -> Result<()> {
        self.fingerprint.store(catalog, &self.table, self.written_mark.as_ref())
    }

    /// Whether a change to this column would make a row's entry lapse.
    pub fn rests_on(&self, column: usize) -> bool {
        self.fingerprint.includes(column) || self.table.key.contains(&column)
    }

    /// How to name `tidy_ledger`, unless it has no entry for this table.
    fn source(&self) -> Option<String> {
        self.may_have_entries.then(|| format!("{}tidy_ledger", self.qualifier))
    }

    /// The text that an entry was retired with, wherever it is kept.
    pub fn stored_text_sql(&self, entry: &str) -> String {
        if !self.shares_texts {
            return format!("{entry}.row_text");
        }
        format!("ifnull({entry}.row_text, (SELECT text FROM {}tidy_texts WHERE id = {entry}.text_id))", self.qualifier)
    }

    pub fn is_empty(&self) -> bool {
        !self.may_have_entries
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
        self.fingerprint.time.map_or("NULL".to_owned(), |at| format!("+{}", self.table.fields(row, &[at])[0]))
    }

    pub fn text_sql(&self, row: &str) -> String {
        match self.table.fields(row, &self.fingerprint.text).as_slice() {
            [] => "NULL".to_owned(),
            [only] => format!("+{only}"),
            fields => quote::join(fields.iter().map(|field| format!("ifnull({field}, '')")), " || char(31) || "),
        }
    }

    /// Joins [`ENTRY`] to its row, if the entry still holds.
    pub fn holds_sql(&self, row: &str) -> String {
        let mut holds = format!(
            "{ENTRY}.table_name = {} AND {ENTRY}.row_key = {}\n    AND {ENTRY}.row_time IS {} AND {} IS {}",
            quote::string(&self.table.name),
            self.key_sql(row),
            self.time_sql(row),
            self.stored_text_sql(ENTRY),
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
        self.source().map_or("NULL".to_owned(), select)
    }

    /// The key of a duplicate's survivor in its own table, or NULL.
    pub fn survivor_sql(&self, row: &str) -> String {
        let is_duplicate = format!("{ENTRY}.state = 'duplicate' AND {ENTRY}.by_table IS NULL");
        let select = |source| {
            format!("(SELECT {ENTRY}.by_key FROM {source} AS {ENTRY} WHERE {is_duplicate} AND {})", self.holds_sql(row))
        };
        self.source().map_or("NULL".to_owned(), select)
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
        let (source, holds) = (self.source()?, self.holds_sql(&self.row()));
        Some(format!("EXISTS (SELECT 1 FROM {source} AS {ENTRY}\n  WHERE {holds}{state})"))
    }

    /// Selects columns of the entries that hold, after their rows' keys.
    pub fn select_entries(&self, columns: &str, condition: &str) -> Option<String> {
        let row = &self.row();
        Some(format!(
            "SELECT {}, {columns} FROM {} CROSS JOIN {} AS {ENTRY} ON {} WHERE {condition}",
            self.table.fields(row, &self.table.key).join(", "),
            self.table.sql_name,
            self.source()?,
            self.holds_sql(row)
        ))
    }

    /// The same for all the table's rows. It starts from the ledger where a row can be found from its entry's key.
    pub fn select_all_entries(&self, columns: &str, condition: &str) -> Option<String> {
        let (table, row) = (&self.table, &self.row());
        let [key] = &table.fields(row, &table.key)[..] else { return self.select_entries(columns, condition) };
        Some(format!(
            "SELECT {key}, {columns} FROM {} AS {ENTRY} CROSS JOIN {} ON {key} = {ENTRY}.row_key AND {} WHERE {condition}",
            self.source()?,
            table.sql_name,
            self.holds_sql(row)
        ))
    }

    /// How many rows are in a state.
    pub fn count(&self, db: &Db, state: State) -> Result<i64> {
        let entries = self.select_all_entries("1", &format!("{ENTRY}.state = ?"));
        entries.map_or(Ok(0), |sql| db.number(&format!("SELECT count(*) FROM ({sql})"), [state.name().into()]))
    }

    /// The condition that picks a row by its bound key.
    pub fn has_key_sql(&self) -> String {
        let table = &self.table;
        quote::join(
            table.key.iter().map(|&at| format!("{}{} = ?", table.fields(&self.row(), &[at])[0], table.collate(at))),
            " AND ",
        )
    }
}
