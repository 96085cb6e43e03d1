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
use super::needle::Needle;
use super::traces::is_in_file;
use super::vacuum::Vacuum;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{Result, fail, lasting};
use crate::ops::{history, on_main};
use crate::schema::{Change, Table};
use crate::store::backups;
use crate::survey::Survey;
use crate::warning::{Warnings, caution};
use crate::{apply, ledger};

/// How gzip, zlib at its four levels, Zstandard, LZ4, xz, bzip2 and zip begin.
const COMPRESSED: [&[u8]; 10] = [
    b"\x1f\x8b\x08",
    b"\x78\x01",
    b"\x78\x5e",
    b"\x78\x9c",
    b"\x78\xda",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"\xfd7zXZ",
    b"BZh",
    b"PK\x03\x04",
];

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
        let holds = is_in_file(db, &needle, &file.path)? == Some(true);
        let goes = options.backups == Some(true) && file.is_ours;
        let deleted = goes && (!applies || delete_backup(db, file, &mut report.warnings)?);
        report.backups.push(BackupFile { path: file.path.to_string_lossy().into_owned(), holds, deleted });
    }
    Ok(report)
}

impl Eraser<'_> {
    fn run(mut self) -> Result<Erased> {
        let (catalog, mut warnings) = (self.survey.catalog, Warnings::default());
        let mut names: Vec<&String> =
            catalog.user_tables().filter(|table| !table.is_ours()).map(|table| &table.name).collect();
        names.extend(
            catalog.modules().iter().filter(|(_, module)| module.option("content").is_none()).map(|(name, _)| name),
        );
        names.into_iter().try_for_each(|name| self.erase_in(name))?;

        let batches = self.batches_that_hold_it()?;
        if self.applies {
            history::erase_batches(catalog.db, &batches)?;
            if catalog.has_store()? {
                ledger::drop_unused_texts(catalog.db)?;
            }
        }
        for object in catalog.objects.iter().filter(|object| !object.is_temp) {
            if self.needle.is_in(object.sql.as_bytes()) {
                self.count(
                    "sqlite_schema",
                    Some("sql"),
                    Some("it is in the definition of a table, a view or a trigger"),
                    1,
                );
            }
            if object.kind == "table"
                && object.is_ours()
                && object.name != "tidy_journal"
                && catalog.module(&object.name).is_none()
            {
                self.erase_in(&object.name)?;
            }
        }
        let indexes = merge_indexes(catalog, self.applies, &mut warnings)?;
        if self.applies {
            indexes.iter().try_for_each(|index| self.check_index(index))?;
        }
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
                lasting(self.mend_indexes(&table, !changes.is_empty()))?.ok();
            }
            self.write(&table, &changes)
        });
        if let Err(error) = lasting(outcome)? {
            self.count(name, None, Some(&format!("it was not searched: {error}")), 0);
        }
        Ok(())
    }

    fn is_written_directly(&self, table: &Table) -> bool {
        table.module.is_some()
            || (table.name.starts_with("tidy_")
                && self.survey.catalog.object(&table.name).is_some_and(|it| it.is_ours()))
    }

    fn mend_indexes(&self, table: &Rc<Table>, is_changed: bool) -> Result<()> {
        for index in self.survey.indexes(table)?.iter().filter(|index| index.is_keepable) {
            if is_changed || self.matches(&index.fts.name)? != Some(0) {
                self.survey.catalog.db.attempt(&|| self.survey.health(index, false)?.mend(self.survey.catalog.db))?;
            }
        }
        Ok(())
    }

    /// The entries that a search for the text finds. `None` where the index cannot search for a phrase.
    fn matches(&self, index: &str) -> Result<Option<usize>> {
        let sql =
            format!("SELECT count(*) FROM {} WHERE {} MATCH ?", quote::qualified("main", index), quote::name(index));
        let count = self.survey.catalog.db.number(&sql, [quote::phrase(&self.needle.text).as_str().into()]);
        Ok(lasting(count)?.ok().map(|count| count as usize))
    }

    fn check_index(&mut self, index: &str) -> Result<()> {
        if let Some(entries @ 1..) = self.matches(index)? {
            self.count(
                index,
                None,
                Some("a search still finds its words, in another spelling or in a row that was not reached"),
                entries,
            );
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
            if stored.iter().any(|&at| self.needle.is_in(&to_bytes(row[at]))) {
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
                match if keys.contains(&at) {
                    Err("it is a key, which other rows may be found by")
                } else {
                    self.without_it(before.get(at))
                } {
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
