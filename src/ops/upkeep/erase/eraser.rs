//! Replaces a text in the rows of one table after another, wherever that changes no key and breaks no constraint.

use std::rc::Rc;

use rusqlite::ErrorCode;
use rusqlite::types::ValueRef;

use super::places::Places;
use crate::apply;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{ErrorKind, Result, catch_permanent};
use crate::ledger::Standing;
use crate::ops::upkeep::leftovers::COMPRESSED;
use crate::ops::upkeep::needle::Needle;
use crate::schema::{Change, Table, shadow};
use crate::store::policies;
use crate::survey::Survey;
use crate::text;
use crate::text::identifier::is_among;

/// The columns of our tables that say what to do, and are not data. `[erased]` in a pattern would match most rows.
const INSTRUCTIONS: &str = "profile installed witness pattern";
/// Those that we find things by, or read as a time or a state.
const STRUCTURE: &str = "table_name row_key by_table by_key a_key b_key columns index_name link mark_column state \
    operation at undone_at forgotten_at last_run path proof position previous severity";
/// Those that hold times and sizes as text.
const FIGURES: &str = "at undone_at forgotten_at last_run proof";

/// Rows are read and written in steps of about this size, so that memory does not follow their bytes.
const BYTES_PER_STEP: usize = 8 << 20;
/// What a row takes beside its values, while it is written.
const BYTES_PER_ROW: usize = 256;
/// In the definition of a table of ours that only remembers what was worked out from texts.
const CACHE_MARK: &str = "/* cache */";

/// One pass over some tables. Unless it `applies`, it only counts.
pub struct Eraser<'a> {
    survey: &'a Survey<'a>,
    needle: &'a Needle,
    applies: bool,
    places: Places<'a>,
}

impl<'a> Eraser<'a> {
    pub fn new(survey: &'a Survey<'a>, needle: &'a Needle, applies: bool) -> Self {
        Self { survey, needle, applies, places: Places::new(needle) }
    }

    pub fn erase_application_rows(mut self) -> Result<Places<'a>> {
        for table in self.survey.catalog.user_tables().filter(|table| !table.is_ours()) {
            self.erase_or_report(&table.name)?;
        }
        Ok(self.places)
    }

    /// The virtual tables that hold text of their own, and all of our tables but the journal.
    pub fn erase_copies(mut self) -> Result<Places<'a>> {
        let catalog = self.survey.catalog;
        for (name, module) in catalog.modules() {
            // Without sqlite-vec, a search of its storage still tells whether the text is there.
            let is_closed = module.name == "vec0" && catch_permanent(catalog.table(name))?.is_err();
            if module.option("content").is_none() && !shadow::stores_nothing(module) && !is_closed {
                self.erase_or_report(name)?;
            }
        }
        for object in catalog.objects.iter().filter(|object| object.is_table() && object.is_ours() && !object.is_temp) {
            if object.sql.contains(CACHE_MARK) {
                // A digest cannot be searched for the text that it is of.
                if self.applies {
                    catalog.db.run(&format!("DELETE FROM {}", quote::qualified("main", &object.name)), NO_PARAMS)?;
                }
            } else if object.name != "tidy_journal" && catalog.module(&object.name).is_none() {
                self.erase_or_report(&object.name)?;
            }
        }
        Ok(self.places)
    }

    /// A table that cannot be opened is reported, and stops no other.
    fn erase_or_report(&mut self, name: &str) -> Result<()> {
        if let Err(error) = catch_permanent(self.erase_in(name))? {
            self.places.add_unreached(name, None, &format!("it was not searched: {error}"), 0);
        }
        Ok(())
    }

    fn erase_in(&mut self, name: &str) -> Result<()> {
        let catalog = self.survey.catalog;
        let table = catalog.table(name)?;
        let locators = self.search(&table)?;
        if self.applies && !self.is_written_directly(&table) {
            // Only an index that is in step can lose the text, and one that is not may hold it for no row.
            catch_permanent(self.mend_indexes(&table))?.ok();
        }
        let may_have_ledger = catalog.has_store()? && !self.is_ours(&table) && table.module.is_none();
        if !self.applies || !may_have_ledger || locators.is_empty() {
            return self.erase_rows(&table, &locators);
        }
        let Ok(ledger) = catch_permanent(self.survey.ledger(&table))? else {
            return self.erase_rows(&table, &locators);
        };

        // A retired copy knows its survivor by a digest of the text, and must still know it afterwards.
        let mut followers = ledger.followers(catalog.db)?;
        followers.retain(|follower| follower.standing == Standing::Intact);
        self.erase_rows(&table, &locators)?;
        if !followers.is_empty() {
            ledger.redescribe(catalog.db, &followers)?;
        }
        Ok(())
    }

    /// True for a table that has no search index or ledger of its own for `apply` to keep true.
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

    fn mend_indexes(&mut self, table: &Rc<Table>) -> Result<()> {
        let db = self.survey.catalog.db;
        for index in self.survey.indexes(table)?.iter().filter(|index| index.is_keepable) {
            let mend = || {
                let health = self.survey.health(index, false)?;
                // This spares each step of rows a check of its own.
                health.mend(db).map(|()| index.is_verified.set(health.verifies()))
            };
            if let Err(error) = catch_permanent(db.attempt(&mend))? {
                let why = format!("it may keep the words of old rows, and could not be checked: {error}");
                self.places.add_unreached(&index.fts.name, None, &why, 0);
            }
        }
        Ok(())
    }

    /// The columns that rows are found by.
    fn keys(&self, table: &Rc<Table>) -> Result<Vec<usize>> {
        let mut keys = table.key.clone();
        if !self.is_written_directly(table) {
            let (incoming, outgoing) =
                (catch_permanent(self.survey.known(table))?, catch_permanent(self.survey.outgoing(table))?);
            keys.extend(incoming.iter().flat_map(|known| &known.references).flat_map(|reference| &reference.targets));
            let plain = outgoing.iter().flat_map(|all| all.iter()).filter(|reference| reference.json.is_none());
            keys.extend(plain.flat_map(|reference| &reference.columns));
        }
        Ok(keys)
    }

    fn erase_rows(&mut self, table: &Rc<Table>, locators: &[Record]) -> Result<()> {
        if locators.is_empty() {
            return Ok(());
        }
        let (db, keys, columns) = (self.survey.catalog.db, self.keys(table)?, self.searched(table));
        let (mut changes, mut bytes) = (Vec::new(), 0);
        for locator in locators {
            db.tick()?;
            let Some(before) = db.first(&table.by_locator, locator.values())? else { continue };
            let mut after = before.clone();
            for &at in &columns {
                if !self.holds(table, before.get(at)) {
                    continue;
                }
                match self.why_fixed(table, &keys, at).map_or_else(|| self.without_it(before.get(at)), Err) {
                    Ok(value) => after = after.with(at, value.get(0)),
                    Err(why) => self.places.add_unreached(&table.name, Some(&table.columns[at].name), why, 1),
                }
            }
            if after != before {
                bytes += BYTES_PER_ROW + before.values().flat_map(|it| it.as_bytes()).map(<[u8]>::len).sum::<usize>();
                changes.push(Change::update(table, before, after));
            }
            if bytes >= BYTES_PER_STEP {
                bytes = 0;
                self.write(table, &std::mem::take(&mut changes))?;
            }
        }
        self.write(table, &changes)
    }

    /// A pattern such as `\d{16}` is not meant for our own digests and clocks.
    fn is_own_figure(&self, table: &Table, is_figure: bool) -> bool {
        is_figure && self.needle.literal().is_none() && self.is_ours(table)
    }

    fn searched(&self, table: &Table) -> Vec<usize> {
        let mut columns = table.declared();
        columns.retain(|&at| {
            let column = &table.columns[at];
            !column.is_generated && !self.is_own_figure(table, is_among(&column.name, FIGURES))
        });
        columns
    }

    fn holds(&self, table: &Table, value: ValueRef) -> bool {
        self.needle.is_in(&to_bytes(value)) && !self.is_own_figure(table, value.as_bytes().is_err())
    }

    /// The locators of the rows that hold the text. Compressed values are counted as unreached.
    fn search(&mut self, table: &Table) -> Result<Vec<Record>> {
        let (db, columns) = (self.survey.catalog.db, &self.searched(table));
        let holds_text = |value: ValueRef| self.holds(table, value);
        // Any bytes can begin a vector.
        let is_compressed = |bytes: &[u8]| {
            table.module.is_none()
                && COMPRESSED.iter().any(|start| bytes.starts_with(start))
                && text::of_blob(bytes).is_none()
        };
        // A policy that is dropped is counted by `drop_policies`.
        let policy_spec = if table.name == policies::TABLE && self.is_ours(table) { table.find("spec") } else { None };
        let (mut rows, mut compressed) = (Vec::new(), vec![0; table.columns.len()]);
        db.prepare(&table.select("1"))?.each(NO_PARAMS, |row| {
            for &at in columns {
                compressed[at] += usize::from(row[at].as_blob().is_ok_and(is_compressed));
            }
            let is_dropped = policy_spec.is_some_and(|at| holds_text(row[at]));
            if !is_dropped && columns.iter().any(|&at| holds_text(row[at])) {
                db.tick_growing(rows.len())?;
                rows.push(table.locator.iter().map(|&at| row[at]).collect());
            }
            Ok(())
        })?;
        for (column, &count) in table.columns.iter().zip(&compressed).filter(|(_, count)| **count > 0) {
            let why = "its values seem to be compressed, and were not searched";
            self.places.add_unreached(&table.name, Some(&column.name), why, count);
        }
        Ok(rows)
    }

    /// The value with the text replaced, or why it cannot be.
    fn without_it(&self, value: ValueRef) -> std::result::Result<Record, &'static str> {
        let erased = match value {
            ValueRef::Blob(bytes) if text::of_blob(bytes).is_none() => {
                return Err("it is inside binary data, which a change could damage");
            }
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => self.needle.replace(bytes),
            _ => return Err("it is part of a number"),
        };
        if self.needle.is_in(&erased) {
            return Err("it spans several values of a JSON document; erase each by itself");
        }
        Ok(Record::one(if value.as_blob().is_ok() { ValueRef::Blob(&erased) } else { ValueRef::Text(&erased) }))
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
        let refusal =
            if self.applies && !changes.is_empty() { catch_permanent(db.attempt(&overwrite))?.err() } else { None };
        if changes.len() > 1 && refusal.as_ref().is_some_and(|error| error.code == Some(ErrorCode::ConstraintViolation))
        {
            let (first, second) = changes.split_at(changes.len() / 2);
            self.write(table, first)?;
            return self.write(table, second);
        }
        let why = refusal.map(|error| match error.kind {
            ErrorKind::Refused => error.advise("an erase takes such options only from tidy_setup").to_string(),
            _ => error.to_string(),
        });
        if why.is_none() {
            self.places.rows += changes.len();
            let old_values = changes.iter().flat_map(|change| {
                change.updated_columns().into_iter().filter_map(|at| Some(change.before.as_ref()?.get(at)))
            });
            self.places.stand_ins.extend(old_values.filter_map(apply::stand_in));
            // The old values do not count, so that the digest gives nothing of the text away.
            let name = self.places.hide(&table.name);
            for change in changes {
                let written = change.after.as_ref().map(|after| after.pick(&change.updated_columns()));
                let locator = Some(change.row().pick(&table.locator)).filter(|it| !self.needle.is_in(&it.bytes()));
                self.places.digest.add(&["erase", &name], &[locator.as_ref(), written.as_ref()]);
            }
        }
        for at in changes.iter().flat_map(Change::updated_columns) {
            let column = &table.columns[at].name;
            match &why {
                None => self.places.add_found(&table.name, column, 1),
                Some(why) => self.places.add_unreached(&table.name, Some(column), why, 1),
            }
        }
        Ok(())
    }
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
