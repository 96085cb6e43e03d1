//! Writes the ledger. An entry that a batch ends or replaces moves to `tidy_ledger_past`, for that batch's undo.

use rusqlite::types::ValueRef;

use super::{Follower, Ledger, Standing, State, Successor};
use crate::db::value::optional_text;
use crate::db::{Db, LONG_BYTES, NO_PARAMS, Record, record};
use crate::error::{Result, fail};
use crate::schema::Catalog;

const COLUMNS: &str = "table_name, row_key, state, mark_column, row_time, row_text, reason, at, batch, written_by, \
                       mark_before, by_table, by_key, by_time, by_digest, text_id";

pub struct Entry {
    pub key: Record,
    pub by: Option<Successor>,
    /// The host's mark column and the value that it had.
    pub mark: Option<(usize, Record)>,
    pub has_long_value: bool,
}

impl Ledger {
    /// [`Self::key_sql`] for a key that is bound, from the parameter `first` on.
    fn bound_key_sql(&self, first: usize) -> String {
        Self::key_of(&(first..first + self.table.key.len()).map(|at| format!("?{at}")).collect::<Vec<_>>())
    }

    pub fn record(
        &self,
        catalog: &Catalog,
        batch: i64,
        at: &str,
        state: State,
        reason: Option<&str>,
        entries: &[Entry],
    ) -> Result<()> {
        self.keep_fingerprint(catalog)?;
        // This also moves out any entry that has lapsed.
        self.end(catalog.db, batch, entries.iter().map(|entry| &entry.key))?;
        let (table, row) = (&self.table, &self.row());
        let mut insert = catalog.db.prepare(&format!(
            "INSERT INTO main.tidy_ledger ({COLUMNS}) SELECT ?2, {0}, ?, ?, {1}, CASE WHEN ?1 IS NULL THEN {2} END, \
             ?, ?, ?, ?, ?, ?, ?, ?, CASE WHEN {2} IS NOT ? THEN ? END, ?1 FROM {3} WHERE {4}",
            self.key_sql(row),
            self.time_sql(row),
            self.text_sql(row),
            table.sql_name,
            table.matching(&table.key)
        ))?;
        for Entry { key, by, mark, has_long_value } in entries {
            let text_id = if *has_long_value { self.share_text(catalog.db, key)? } else { None };
            let values = [
                text_id.map_or(ValueRef::Null, ValueRef::Integer),
                table.name.as_str().into(),
                state.name().into(),
                optional_text(mark.as_ref().map(|(column, _)| table.columns[*column].name.as_str())),
                optional_text(reason),
                at.into(),
                ValueRef::Integer(batch),
                ValueRef::Integer(batch),
                mark.as_ref().map_or(ValueRef::Null, |(_, before)| before.get(0)),
                optional_text(by.as_ref().and_then(|by| by.table.as_deref())),
            ];
            insert.run(values.into_iter().chain(Successor::values(by.as_ref())).chain(key.values()))?;
        }
        Ok(())
    }

    /// Puts a row's text in `tidy_texts` if it is long, and returns its id there.
    fn share_text(&self, db: &Db, key: &Record) -> Result<Option<i64>> {
        let sql =
            format!("SELECT {} FROM {} WHERE {}", self.text_sql(&self.row()), self.table.sql_name, self.has_key_sql());
        let row = db.first(&sql, key.values())?.unwrap_or_default();
        if !row.get(0).as_bytes().is_ok_and(|text| text.len() >= LONG_BYTES) {
            return Ok(None);
        }
        let id = record::digest(row.values());
        let entry = [ValueRef::Integer(id), row.get(0)];
        db.run("INSERT OR IGNORE INTO main.tidy_texts VALUES (?, ?)", entry)?;
        // Another text with this digest leaves ours in its entry.
        Ok(db.first("SELECT 1 FROM main.tidy_texts WHERE id = ? AND text = ?", entry)?.map(|_| id))
    }

    /// Whether an entry holds for the row with this key.
    pub fn holds_for(&self, db: &Db, key: &Record) -> Result<bool> {
        let Some(sql) = self.select_entries("1", &self.has_key_sql()) else { return Ok(false) };
        Ok(db.first(&sql, key.values())?.is_some())
    }

    /// Keeps a row retired that has just been changed, perhaps in its key. Without a `batch`, that is final.
    pub fn follow_change(&self, db: &Db, batch: Option<i64>, old_key: &Record, new_key: &Record) -> Result<()> {
        let (table, row) = (&self.table, &self.row());
        let head = [batch.map_or(ValueRef::Null, ValueRef::Integer), table.name.as_str().into()];
        let this = format!("tidy_ledger.table_name = ?2 AND tidy_ledger.row_key = {}", self.bound_key_sql(3));
        if batch.is_some() {
            db.run(&archiving(&this), head.into_iter().chain(old_key.values()))?;
        }
        let sql = format!(
            "UPDATE OR REPLACE main.tidy_ledger SET written_by = ifnull(?1, tidy_ledger.written_by), row_key = {}, \
             row_time = {}, row_text = {}, text_id = NULL FROM {} WHERE {this} AND {}",
            self.key_sql(row),
            self.time_sql(row),
            self.text_sql(row),
            table.sql_name,
            self.has_key_sql()
        );
        db.run(&sql, head.into_iter().chain(old_key.values()).chain(new_key.values())).map(drop)
    }

    /// Describes survivors afresh, once other columns have become the table's time and text. It is part of no batch.
    pub fn redescribe(&self, db: &Db, followers: &[Follower]) -> Result<()> {
        let mut update = db.prepare(&format!(
            "UPDATE main.tidy_ledger SET {} WHERE table_name = ?1 AND row_key = {}",
            Successor::assignments_sql(2),
            self.bound_key_sql(6)
        ))?;
        for Follower { key, by, .. } in followers.iter().filter(|follower| follower.standing != Standing::Lost) {
            let (name, by) = (self.table.name.as_str().into(), self.by(db, by)?);
            update.run([name].into_iter().chain(Successor::values(Some(&by))).chain(key.values()))?;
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
        entries: impl Iterator<Item = (&'k Record, Option<&'k Successor>)>,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let this = format!("table_name = ?2 AND row_key = {}", self.bound_key_sql(7));
        let mut copy = db.prepare(&archiving(&this))?;
        let mut delete = db.prepare(&format!("DELETE FROM main.tidy_ledger WHERE {this}"))?;
        let set_by = Successor::assignments_sql(3);
        let mut update = db.prepare(&format!("UPDATE main.tidy_ledger SET written_by = ?1, {set_by} WHERE {this}"))?;
        for (key, by) in entries {
            let params = || {
                [ValueRef::Integer(batch), self.table.name.as_str().into()]
                    .into_iter()
                    .chain(Successor::values(by))
                    .chain(key.values())
            };
            // The copy is ignored for an entry that this batch has changed once already.
            copy.run(params())?;
            if by.is_some() { update.run(params()) } else { delete.run(params()) }?;
        }
        Ok(())
    }
}

/// Copies entries for the undo of the batch that is bound first.
fn archiving(condition: &str) -> String {
    format!(
        "INSERT OR IGNORE INTO main.tidy_ledger_past (ended_by, {COLUMNS}) SELECT ?1, {COLUMNS} FROM main.tidy_ledger \
         WHERE {condition} AND written_by IS NOT ?1"
    )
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
                UndoConflict,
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
    db.run("DELETE FROM main.tidy_decisions WHERE batch = ?", id)?;
    forget(db, batch)
}

pub fn forget(db: &Db, batch: i64) -> Result<()> {
    db.run("DELETE FROM main.tidy_ledger_past WHERE ended_by = ?", [ValueRef::Integer(batch)]).map(drop)
}

/// Drops the long texts that no entry has any more. It reads the whole ledger, so only a forget does it.
pub fn drop_unused_texts(db: &Db) -> Result<()> {
    let used = |ledger: &str| format!("SELECT text_id FROM main.{ledger} WHERE text_id IS NOT NULL");
    let sql = format!(
        "DELETE FROM main.tidy_texts WHERE id NOT IN ({} UNION {})",
        used("tidy_ledger"),
        used("tidy_ledger_past")
    );
    db.run(&sql, NO_PARAMS).map(drop)
}
