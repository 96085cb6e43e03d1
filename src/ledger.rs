//! Which rows are retired, and why.
//!
//! An entry of `tidy_ledger` holds while its row has the time and text that were retired, and while the host's mark,
//! if we wrote one, is still set. All of that is plain SQL, which the views share with the finders.

use std::rc::Rc;

use rusqlite::types::ValueRef;

use crate::db::value::optional_text;
use crate::db::{Db, Record, quote};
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
const COLUMNS: &str = "table_name, row_key, state, mark_column, row_time, row_text, reason, at, batch, written_by, \
                       mark_before, by_table, by_key, by_stamp";

/// The columns that tell a retired row from a later one with its key. They are fixed at a table's first retirement,
/// so that a call with other options does not make earlier entries lapse; `tidy_setup` renews them.
#[derive(Clone, PartialEq)]
struct Witness {
    time: Option<usize>,
    text: Vec<usize>,
}

impl Witness {
    fn of(profile: &Profile) -> Self {
        let table = &profile.table;
        let is_mark = |at: &usize| profile.mark.as_ref().is_some_and(|mark| mark.column == *at);
        let mut text =
            if profile.text.is_empty() && profile.time.is_none() { table.declared() } else { profile.text.clone() };
        text.retain(|at| !is_mark(at) && !table.key.contains(at) && !table.columns[*at].is_generated);
        Self { time: profile.time.filter(|at| !is_mark(at)), text }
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
    witness: Witness,
    /// How to name `tidy_ledger`, or `None` while it has no entry for this table.
    source: Option<String>,
}

/// The survivor of a duplicate, or the successor of a superseded row.
#[derive(Clone)]
pub struct By {
    /// Set when it is in another table.
    pub table: Option<String>,
    /// As [`Table::key_value`] gives it.
    pub key: Record,
    pub stamp: Record,
}

pub struct Entry {
    pub key: Record,
    pub by: Option<By>,
    /// The host's mark column and the value that it had.
    pub mark: Option<(usize, Record)>,
}

impl Ledger {
    pub fn open(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let mut ledger = Self::fresh(profile);
        if let Some(stored) = stored::get(catalog, &table.name, Field::Witness)? {
            let Ok(witness) = Witness::parse(table, &stored) else {
                fail!(
                    "{0} has lost a column that its retirements rest on; run tidy_setup on {0} to renew them",
                    table.name
                )
            };
            let source = format!("{}.tidy_ledger", quote::name(&catalog.schema));
            let sql = format!("SELECT 1 FROM {source} WHERE table_name = ?");
            ledger.source = catalog.db.first(&sql, [table.name.as_str().into()])?.map(|_| source);
            ledger.witness = witness;
        }
        Ok(ledger)
    }

    fn fresh(profile: &Profile) -> Self {
        Self { table: profile.table.clone(), mark: profile.mark.clone(), witness: Witness::of(profile), source: None }
    }

    /// Moves the table's entries to the profile's time and text, and returns the ledger as stored SQL names it.
    pub fn renew(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let renewed = Self { source: Some("tidy_ledger".to_owned()), ..Self::fresh(profile) };
        let stored = stored::get(catalog, &table.name, Field::Witness)?;
        if let Some(stored) =
            stored.filter(|stored| Witness::parse(table, stored).ok().as_ref() != Some(&renewed.witness))
        {
            let row = &quote::name(&table.name);
            let old = Witness::parse(table, &stored).ok().map(|witness| Self { witness, ..renewed.clone() });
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
                    "UPDATE main.{ledger} SET row_time = {}, row_text = {}, by_stamp = NULL FROM {} \
                     WHERE {ledger}.table_name = ? AND {ledger}.row_key = {} AND ({is_same_row})",
                    renewed.time_sql(row),
                    renewed.text_sql(row),
                    table.sql_name,
                    renewed.key_sql(row),
                );
                catalog.db.run(&sql, [table.name.as_str().into()])?;
            }
        }
        renewed.keep_witness(catalog)?;
        Ok(renewed)
    }

    fn keep_witness(&self, catalog: &Catalog) -> Result<()> {
        let time = self.witness.time.map(|at| self.table.columns[at].name.as_str());
        let witness = Options::default().with("time", time).with("text", self.table.names(&self.witness.text));
        stored::set(catalog, &self.table.name, Field::Witness, &witness)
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

    /// The same for a key that is bound, from the parameter `first` on.
    fn bound_key_sql(&self, first: usize) -> String {
        Self::key_of(&(first..first + self.table.key.len()).map(|at| format!("?{at}")).collect::<Vec<_>>())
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

    pub fn stamp_sql(&self, row: &str) -> String {
        if self.witness.time.is_some() { self.time_sql(row) } else { self.text_sql(row) }
    }

    /// What [`Self::stamp_sql`] gives for the row with this key.
    pub fn stamp(&self, db: &Db, key: &Record) -> Result<Option<Record>> {
        let (table, stamp) = (&self.table, self.stamp_sql(&self.row()));
        db.first(&format!("SELECT {stamp} FROM {} WHERE {}", table.sql_name, table.matching(&table.key)), key.values())
    }

    /// How an entry names the row with this key as its survivor.
    pub fn by(&self, db: &Db, key: &Record) -> Result<By> {
        Ok(By { table: None, key: self.table.key_value(key), stamp: self.stamp(db, key)?.unwrap_or_default() })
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
        if let Some(mark) = &self.mark {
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

    /// The condition that picks a row by its bound key.
    pub fn has_key_sql(&self) -> String {
        quote::join(self.table.fields(&self.row(), &self.table.key).iter().map(|field| format!("{field} = ?")), " AND ")
    }

    pub fn record(
        &self,
        catalog: &Catalog,
        batch: i64,
        at: &str,
        state: &str,
        reason: Option<&str>,
        entries: &[Entry],
    ) -> Result<()> {
        self.keep_witness(catalog)?;
        // This also moves out any entry that has lapsed.
        self.end(catalog.db, batch, entries.iter().map(|entry| &entry.key))?;
        let (table, row) = (&self.table, &self.row());
        let mut insert = catalog.db.prepare(&format!(
            "INSERT INTO main.tidy_ledger ({COLUMNS}) SELECT ?, {}, ?, ?, {}, {}, ?, ?, ?, ?, ?, ?, ?, ? FROM {} WHERE {}",
            self.key_sql(row),
            self.time_sql(row),
            self.text_sql(row),
            table.sql_name,
            table.matching(&table.key)
        ))?;
        for Entry { key, by, mark } in entries {
            let values = [
                table.name.as_str().into(),
                state.into(),
                optional_text(mark.as_ref().map(|(column, _)| table.columns[*column].name.as_str())),
                optional_text(reason),
                at.into(),
                ValueRef::Integer(batch),
                ValueRef::Integer(batch),
                mark.as_ref().map_or(ValueRef::Null, |(_, before)| before.get(0)),
                optional_text(by.as_ref().and_then(|by| by.table.as_deref())),
                by.as_ref().map_or(ValueRef::Null, |by| by.key.get(0)),
                by.as_ref().map_or(ValueRef::Null, |by| by.stamp.get(0)),
            ];
            insert.run(values.into_iter().chain(key.values()))?;
        }
        Ok(())
    }

    /// Takes these rows' entries out of the ledger, and keeps them for the batch's undo.
    pub fn end<'k>(&self, db: &Db, batch: i64, keys: impl Iterator<Item = &'k Record>) -> Result<()> {
        self.archive(db, batch, keys.map(|key| (key, None)))
    }

    /// Gives entries a new survivor.
    pub fn reassign(&self, db: &Db, batch: i64, entries: &[Entry]) -> Result<()> {
        self.archive(db, batch, entries.iter().map(|entry| (&entry.key, entry.by.as_ref())))
    }

    fn archive<'k>(
        &self,
        db: &Db,
        batch: i64,
        entries: impl Iterator<Item = (&'k Record, Option<&'k By>)>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let this = format!("table_name = ?2 AND row_key = {}", self.bound_key_sql(5));
        let mut copy = db.prepare(&format!(
            "INSERT OR IGNORE INTO main.tidy_ledger_past (ended_by, {COLUMNS}) SELECT ?1, {COLUMNS} FROM main.tidy_ledger WHERE {this}"
        ))?;
        let mut delete = db.prepare(&format!("DELETE FROM main.tidy_ledger WHERE {this}"))?;
        let mut update = db.prepare(&format!(
            "UPDATE main.tidy_ledger SET written_by = ?1, by_key = ?3, by_stamp = ?4 WHERE {this}"
        ))?;
        for (key, by) in entries {
            let (by_key, stamp) = by.map_or((ValueRef::Null, ValueRef::Null), |by| (by.key.get(0), by.stamp.get(0)));
            let params = || {
                [ValueRef::Integer(batch), self.table.name.as_str().into(), by_key, stamp]
                    .into_iter()
                    .chain(key.values())
            };
            if copy.run(params())? > 0 {
                if by.is_some() { update.run(params()) } else { delete.run(params()) }?;
            }
        }
        Ok(())
    }
}

/// Puts the ledger back as it was before a batch, unless a later one has built on it.
pub fn undo(db: &Db, batch: i64) -> Result<()> {
    let id = [ValueRef::Integer(batch)];
    let ended_later = "SELECT past.table_name, quote(past.row_key), past.ended_by FROM main.tidy_ledger_past AS past \
                       JOIN main.tidy_batches AS later ON later.batch = past.ended_by \
                       WHERE past.written_by = ?1 AND past.ended_by <> ?1 AND later.operation <> 'restore'";
    let written_later = "SELECT past.table_name, quote(past.row_key), now.written_by FROM main.tidy_ledger_past AS past \
                         JOIN main.tidy_ledger AS now USING (table_name, row_key) \
                         WHERE past.ended_by = ?1 AND now.written_by <> ?1";
    for sql in [ended_later, written_later] {
        if let Some(row) = db.first(sql, id)? {
            let later = row.integer(2).unwrap_or_default();
            fail!(
                "conflict: batch {later} has since changed {} {}; undo that batch first",
                row.string(0),
                row.string(1)
            );
        }
    }
    db.run("DELETE FROM main.tidy_ledger WHERE written_by = ?", id)?;
    db.run(
        &format!(
            "REPLACE INTO main.tidy_ledger ({COLUMNS}) SELECT {COLUMNS} FROM main.tidy_ledger_past WHERE ended_by = ?"
        ),
        id,
    )?;
    forget(db, batch)
}

pub fn forget(db: &Db, batch: i64) -> Result<()> {
    db.run("DELETE FROM main.tidy_ledger_past WHERE ended_by = ?", [ValueRef::Integer(batch)]).map(drop)
}
