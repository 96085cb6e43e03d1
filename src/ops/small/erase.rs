//! Replaces a text wherever it is stored, for good.
//!
//! The application's tables come first, with their search indexes kept true. Then come the virtual tables that hold
//! text of their own, and our tables. A batch whose journal holds the text is forgotten. Last, each search index is
//! merged, since it keeps the words of deleted rows until then.

use std::rc::Rc;

use indexmap::IndexMap;
use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::compact::{delete_backup, merge_indexes};
use super::leftovers::{self, COMPRESSED};
use super::needle::Needle;
use super::policy;
use super::traces::is_in_file;
use super::vacuum::Vacuum;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{ErrorKind, Result, fail, lasting};
use crate::ops::{history, on_main};
use crate::schema::{Change, Table};
use crate::store::backups;
use crate::survey::Survey;
use crate::text::identifier::is_among;
use crate::warning::{Warnings, caution};
use crate::{apply, ledger};

/// The columns of our tables that say what to do, and are not data. `[erased]` in a pattern would match most rows.
const INSTRUCTIONS: &str = "profile installed witness pattern";
/// Those that we find things by, or read as a time or a state.
const STRUCTURE: &str = "table_name by_table by_key a_key b_key columns index_name link mark_column state operation \
    at undone_at forgotten_at last_run path proof position previous severity";

const POLICIES: &str = "tidy_stored_policies";

#[derive(Deserialize)]
pub struct EraseOptions {
    apply: Option<bool>,
    replace: Option<String>,
    backups: Option<bool>,
}

#[derive(Serialize)]
pub struct Erased {
    applied: bool,
    rows: usize,
    found: Vec<Place>,
    indexes: Vec<String>,
    batches: Vec<i64>,
    unreached: Vec<Place>,
    backups: Vec<BackupFile>,
    vacuum: Vacuum,
    #[serde(flatten)]
    warnings: Warnings,
}

#[derive(Serialize)]
struct Place {
    table: String,
    column: Option<String>,
    rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
}

#[derive(Serialize)]
struct BackupFile {
    path: String,
    holds: bool,
    deleted: bool,
}

struct Eraser<'a> {
    survey: &'a Survey<'a>,
    needle: &'a Needle,
    replacement: &'a str,
    applies: bool,
    rows: usize,
    /// By table, column and, where the text was not reached, the reason.
    counts: IndexMap<(String, Option<String>, Option<String>), usize>,
}

pub fn erase(db: &Db, text: &str, options: &EraseOptions) -> Result<Erased> {
    let (needle, applies) = (Needle::new(text)?, options.apply == Some(true));
    let replacement = options.replace.as_deref().unwrap_or("[erased]");
    if needle.is_in(replacement.as_bytes()) {
        fail!(Invalid, "the replacement holds the text itself; give another in \"replace\"");
    }
    let (mut report, files) = on_main(db, applies, |catalog| {
        let survey = Survey::new(catalog, None);
        let eraser =
            Eraser { survey: &survey, needle: &needle, replacement, applies, rows: 0, counts: IndexMap::new() };
        let report = if applies { db.erasing(|| eraser.run()) } else { eraser.run() }?;
        Ok((report, backups::list(db, catalog.has_current_store()?)?))
    })?;
    for file in &files {
        // The rows are erased by now, so a file that cannot be read must not cost the caller the report.
        let holds = holds_or_warn(is_in_file(db, &needle, &file.path), &mut report.warnings)?;
        let goes = options.backups == Some(true) && file.is_ours;
        let deleted = goes && (!applies || delete_backup(db, file, &mut report.warnings)?);
        report.backups.push(BackupFile { path: file.path.to_string_lossy().into_owned(), holds, deleted });
    }
    Ok(report)
}

/// A file that cannot be read is taken to hold the text.
fn holds_or_warn(search: Result<Option<bool>>, warnings: &mut Warnings) -> Result<bool> {
    match search {
        Err(error) if error.kind == ErrorKind::Io => {
            caution!(warnings, NotChecked, "{error}");
            Ok(true)
        }
        search => Ok(search? == Some(true)),
    }
}

impl Eraser<'_> {
    fn run(mut self) -> Result<Erased> {
        let (catalog, mut warnings) = (self.survey.catalog, Warnings::default());
        // Writing the application's rows clears some of their copies, so those are counted first.
        let (survey, needle, replacement) = (self.survey, self.needle, self.replacement);
        let mut copies = Eraser { survey, needle, replacement, applies: false, rows: 0, counts: IndexMap::new() };
        copies.erase_copies()?;
        for table in catalog.user_tables().filter(|table| !table.is_ours()) {
            self.erase_in(&table.name)?;
        }

        let batches = self.batches_that_hold_it()?;
        if self.applies {
            history::erase_batches(catalog.db, &batches)?;
            if catalog.has_store()? {
                ledger::drop_unused_texts(catalog.db)?;
            }
        }
        self.drop_policies(&mut warnings)?;
        if self.applies {
            let mut rest = Eraser { survey, needle, replacement, applies: true, rows: 0, counts: IndexMap::new() };
            rest.erase_copies()?;
            copies.counts.retain(|(_, _, why), _| why.is_none());
            copies.counts.extend(rest.counts.into_iter().filter(|((_, _, why), _)| why.is_some()));
        }
        self.rows += copies.rows;
        self.counts.extend(copies.counts);
        for _ in catalog.objects.iter().filter(|object| !object.is_temp && needle.is_in(object.sql.as_bytes())) {
            self.count(
                "sqlite_schema",
                Some("sql"),
                Some("it is in the definition of a table, a view or a trigger"),
                1,
            );
        }
        let indexes = merge_indexes(catalog, self.applies, &mut warnings)?;
        self.check_leftovers(&indexes, &mut warnings)?;
        caution!(
            warnings,
            NotChecked,
            "replicas, copies made by others, and hashes or embeddings of the text are out of reach"
        );

        let place = |((table, column, why), rows)| Place { table, column, rows, why };
        let (found, unreached) = self.counts.into_iter().map(place).partition(|place: &Place| place.why.is_none());
        let vacuum = Vacuum::assess(self.survey, &batches)?;
        Ok(Erased {
            applied: self.applies,
            rows: self.rows,
            found,
            indexes,
            batches,
            unreached,
            backups: Vec::new(),
            vacuum,
            warnings,
        })
    }

    /// The virtual tables that hold text of their own, and all of our tables but the journal.
    fn erase_copies(&mut self) -> Result<()> {
        let catalog = self.survey.catalog;
        for (name, _) in catalog.modules().iter().filter(|(_, module)| module.option("content").is_none()) {
            self.erase_in(name)?;
        }
        for object in catalog.objects.iter().filter(|object| object.is_table() && object.is_ours() && !object.is_temp) {
            if object.name != "tidy_journal" && catalog.module(&object.name).is_none() {
                self.erase_in(&object.name)?;
            }
        }
        Ok(())
    }

    fn count(&mut self, table: &str, column: Option<&str>, why: Option<&str>, rows: usize) {
        let hide = |text: &str| self.needle.replace(text, self.replacement);
        let place = (hide(table), column.map(hide), why.map(hide));
        *self.counts.entry(place).or_default() += rows;
    }

    fn batches_that_hold_it(&mut self) -> Result<Vec<i64>> {
        let mut batches = Vec::new();
        if self.survey.catalog.has_store()? {
            let sql = "SELECT batch, data FROM main.tidy_journal ORDER BY batch";
            self.survey.catalog.db.prepare(sql)?.each(NO_PARAMS, |part| {
                batches.extend(part[0].as_i64().ok().filter(|_| self.needle.is_in(&to_bytes(part[1]))));
                Ok(())
            })?;
        }
        batches.dedup();
        Ok(batches)
    }

    /// A table that cannot be opened is reported, and stops no other.
    fn erase_in(&mut self, name: &str) -> Result<()> {
        let outcome = self.survey.catalog.table(name).and_then(|table| {
            let changes = self.changes(&table)?;
            if self.applies && !self.is_written_directly(&table) {
                // Only an index that is in step can lose the text, and one that is not may hold it for no row.
                lasting(self.mend_indexes(&table))?.ok();
            }
            let (db, has_ledger) = (self.survey.catalog.db, self.survey.catalog.has_store()? && !self.is_ours(&table));
            if !(self.applies && has_ledger && table.module.is_none()) || changes.is_empty() {
                return self.write(&table, &changes);
            }
            // A retired copy knows its survivor by a digest of the text, and must still know it afterwards.
            let ledger = lasting(self.survey.ledger(&table))?.ok();
            let mut followers = ledger.as_ref().map(|ledger| ledger.followers(db)).transpose()?.unwrap_or_default();
            followers.retain(|follower| follower.standing == ledger::Standing::Intact);
            self.write(&table, &changes)?;
            ledger.filter(|_| !followers.is_empty()).map_or(Ok(()), |ledger| ledger.redescribe(db, &followers))
        });
        if let Err(error) = lasting(outcome)? {
            self.count(name, None, Some(&format!("it was not searched: {error}")), 0);
        }
        Ok(())
    }

    fn is_written_directly(&self, table: &Table) -> bool {
        table.module.is_some() || (table.name.starts_with("tidy_") && self.is_ours(table))
    }

    fn is_ours(&self, table: &Table) -> bool {
        self.survey.catalog.object(&table.name).is_some_and(|object| object.is_ours())
    }

    /// Why a column is never changed, if it is not.
    fn why_fixed(&self, table: &Table, keys: &[usize], at: usize) -> Option<&'static str> {
        let is_one_of = |list| self.is_ours(table) && is_among(&table.columns[at].name, list);
        if keys.contains(&at) || is_one_of(STRUCTURE) {
            Some("it is a key, which other rows may be found by")
        } else if is_one_of(INSTRUCTIONS) {
            Some("it is in a stored profile or rule, whose meaning would change; store that again without it")
        } else {
            None
        }
    }

    fn mend_indexes(&self, table: &Rc<Table>) -> Result<()> {
        let db = self.survey.catalog.db;
        for index in self.survey.indexes(table)?.iter().filter(|index| index.is_keepable) {
            lasting(db.attempt(&|| self.survey.health(index, false)?.mend(db)))?.ok();
        }
        Ok(())
    }

    /// A policy would select other rows with the replacement in it, so it goes.
    fn drop_policies(&mut self, warnings: &mut Warnings) -> Result<()> {
        let db = self.survey.catalog.db;
        for stored in policy::stored(self.survey.catalog)? {
            if self.needle.is_in(stored.spec.as_bytes()) {
                let name = self.needle.replace(&stored.name, self.replacement);
                caution!(
                    warnings,
                    Final,
                    "the policy \"{name}\" holds the text, so it is dropped; store it again without"
                );
                self.rows += 1;
                self.count(POLICIES, Some("spec"), None, 1);
                if self.applies {
                    policy::remove(db, &stored.name)?;
                }
            }
        }
        Ok(())
    }

    /// A preview can tell only of the indexes that erasing rows will not change.
    fn check_leftovers(&mut self, indexes: &[String], warnings: &mut Warnings) -> Result<()> {
        let (catalog, unclaimed) = (self.survey.catalog, leftovers::unclaimed_indexes(self.survey)?);
        for (name, _) in
            catalog.modules().iter().filter(|(name, _)| self.applies || unclaimed.contains(name)).collect::<Vec<_>>()
        {
            let entries = if indexes.contains(name) { leftovers::matches(catalog.db, name, self.needle)? } else { 0 };
            if entries > 0 {
                let why = "a search still finds its words, in another spelling or in a row that was not reached";
                self.count(name, None, Some(why), entries);
            } else if let rows @ 1.. = leftovers::in_storage(catalog, name, self.needle)? {
                self.count(name, None, Some("it is in this virtual table's own storage; rebuild the table"), rows);
            }
        }
        for name in unclaimed {
            caution!(
                warnings,
                NotChecked,
                "no table is known to fill the search index {name}, so it may keep the text inside a longer word; have the application rebuild it"
            );
        }
        if let samples @ 1.. = leftovers::drop_samples(catalog.db, self.needle, self.applies)? {
            self.count("sqlite_stat4", Some("sample"), None, samples);
        }
        Ok(())
    }

    /// The columns that rows are found by.
    fn keys(&self, table: &Rc<Table>) -> Result<Vec<usize>> {
        let mut keys = table.key.clone();
        if !self.is_written_directly(table) {
            let (incoming, outgoing) = (lasting(self.survey.known(table))?, lasting(self.survey.outgoing(table))?);
            keys.extend(incoming.iter().flat_map(|known| &known.references).flat_map(|reference| &reference.targets));
            let plain = outgoing.iter().flat_map(|all| all.iter()).filter(|reference| reference.json.is_none());
            keys.extend(plain.flat_map(|reference| &reference.columns));
        }
        Ok(keys)
    }

    fn changes(&mut self, table: &Rc<Table>) -> Result<Vec<Change>> {
        let (db, stored) = (
            self.survey.catalog.db,
            Vec::from_iter(table.declared().into_iter().filter(|&at| !table.columns[at].is_generated)),
        );
        let (mut rows, mut compressed) = (Vec::new(), vec![0; table.columns.len()]);
        // Any bytes can begin a vector.
        let is_compressed = |bytes: &[u8]| {
            table.module.is_none()
                && COMPRESSED.iter().any(|start| bytes.starts_with(start))
                && as_text(bytes).is_none()
        };
        db.prepare(&table.select("1"))?.each(NO_PARAMS, |row| {
            stored.iter().for_each(|&at| compressed[at] += usize::from(row[at].as_blob().is_ok_and(is_compressed)));
            // A policy that is dropped is counted by `drop_policies`.
            let is_dropped = table.name == POLICIES
                && self.is_ours(table)
                && table.find("spec").is_some_and(|at| self.needle.is_in(&to_bytes(row[at])));
            if !is_dropped && stored.iter().any(|&at| self.needle.is_in(&to_bytes(row[at]))) {
                db.tick_growing(rows.len())?;
                rows.push(Record::of(row));
            }
            Ok(())
        })?;
        for (column, &count) in table.columns.iter().zip(&compressed).filter(|(_, count)| **count > 0) {
            self.count(
                &table.name,
                Some(&column.name),
                Some("its values seem to be compressed, and were not searched"),
                count,
            );
        }
        let (keys, mut changes) = (if rows.is_empty() { Vec::new() } else { self.keys(table)? }, Vec::new());
        for before in rows {
            let mut after = before.clone();
            for &at in stored.iter().filter(|&&at| self.needle.is_in(&to_bytes(before.get(at)))) {
                match self.why_fixed(table, &keys, at).map_or_else(|| self.without_it(before.get(at)), Err) {
                    Ok(value) => after = after.with(at, value.get(0)),
                    Err(why) => self.count(&table.name, Some(&table.columns[at].name), Some(why), 1),
                }
            }
            if after != before {
                changes.push(Change::update(table, before, after));
            }
        }
        Ok(changes)
    }

    /// The value with the text replaced, or why it cannot be.
    fn without_it(&self, value: ValueRef) -> std::result::Result<Record, &'static str> {
        let text = match value {
            ValueRef::Text(bytes) => str::from_utf8(bytes).ok(),
            ValueRef::Blob(bytes) => as_text(bytes),
            _ => return Err("it is part of a number"),
        };
        let erased =
            self.needle.replace(text.ok_or("it is inside binary data, which a change could damage")?, self.replacement);
        if self.needle.is_in(erased.as_bytes()) {
            return Err("it spans several values of a JSON document; erase each by itself");
        }
        Ok(Record::one(if value.as_blob().is_ok() {
            ValueRef::Blob(erased.as_bytes())
        } else {
            erased.as_str().into()
        }))
    }

    /// Where a constraint refuses, the rows are halved until those at fault are found.
    fn write(&mut self, table: &Table, changes: &[Change]) -> Result<()> {
        let db = self.survey.catalog.db;
        let overwrite = || {
            if self.is_written_directly(table) {
                changes.iter().try_for_each(|change| update(db, change))
            } else {
                apply::overwrite(self.survey, changes.to_vec())
            }
        };
        let refusal = if self.applies && !changes.is_empty() { lasting(db.attempt(&overwrite))?.err() } else { None };
        if changes.len() > 1
            && refusal.as_ref().is_some_and(|error| error.code == Some(rusqlite::ErrorCode::ConstraintViolation))
        {
            let (first, second) = changes.split_at(changes.len() / 2);
            return self.write(table, first).and_then(|()| self.write(table, second));
        }
        let why = refusal.map(|error| error.to_string());
        self.rows += if why.is_none() { changes.len() } else { 0 };
        for at in changes.iter().flat_map(Change::updated_columns) {
            self.count(&table.name, Some(&table.columns[at].name), why.as_deref(), 1);
        }
        Ok(())
    }
}

/// A blob's text, if that is all it holds.
fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace() && c != '\x1b'))
}

fn update(db: &Db, change: &Change) -> Result<()> {
    let (table, columns) = (&change.table, change.updated_columns());
    let assignments = quote::join(table.quoted(&columns).iter().map(|column| format!("{column} = ?")), ", ");
    let condition = quote::join(table.quoted(&table.locator).iter().map(|column| format!("{column} = ?")), " AND ");
    let (values, locator) =
        (change.after.as_ref().unwrap_or(change.row()).pick(&columns), change.row().pick(&table.locator));
    db.run(
        &format!("UPDATE {} SET {assignments} WHERE {condition}", table.sql_name),
        values.values().chain(locator.values()),
    )
    .map(drop)
}
