//! The tables that we keep in a user's database, and the version of their format.
//!
//! `tidy_meta` has a row for each installed part. Our objects carry [`MARK`] in their SQL, so a user's own table or
//! view with one of our names is never taken for ours.

pub mod backups;
pub mod batches;
pub mod migrations;
pub mod moves;
pub mod policies;
pub mod renewals;
pub mod spared;
pub mod sums;

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Result, fail};
use crate::syntax::lexer::{self, lex};

pub const FORMAT: i64 = 3;
pub const MARK: &str = "/* sqlite-tidy */";
const META: &str = include_str!("../../sql/meta.sql");

/// Files of sql/ that are installed together.
pub struct Component {
    pub name: &'static str,
    /// Each with the first format that has it.
    pub scripts: &'static [(i64, &'static str)],
}

pub const CORE: Component = Component {
    name: "core",
    scripts: &[
        (1, include_str!("../../sql/core.sql")),
        (2, include_str!("../../sql/core_2.sql")),
        (3, include_str!("../../sql/core_3.sql")),
    ],
};

/// The format of a schema, unless we have stored nothing there. Fails on a newer one.
pub fn format(db: &Db, schema: &str) -> Result<Option<i64>> {
    let schema = quote::name(schema);
    let ours =
        format!("SELECT 1 FROM {schema}.sqlite_master WHERE name = 'tidy_meta' AND rootpage > 0 AND instr(sql, ?)");
    if db.first(&ours, [MARK.into()])?.is_none() {
        return Ok(None);
    }
    match db.number(&format!("SELECT value FROM {schema}.tidy_meta WHERE name = 'format'"), NO_PARAMS)? {
        known @ 1..=FORMAT => Ok(Some(known)),
        newer if newer > FORMAT => fail!(
            NewerFormat,
            "this database was written by a newer sqlite-tidy (format {newer}; this version reads up to {FORMAT}); \
             upgrade the extension"
        ),
        _ => fail!(Damaged, "tidy_meta has no readable format; restore that table from a backup"),
    }
}

/// The kind and name of what each `CREATE` of a script makes.
fn objects(script: &str) -> Vec<(String, String)> {
    let tokens = lex(script);
    let creates = lexer::split(&tokens, ";").into_iter().filter(|statement| statement[0].is("create"));
    creates.map(|statement| (statement[1].text.to_ascii_lowercase(), statement[4].name())).collect()
}

type Objects = BTreeMap<&'static str, Vec<(String, String)>>;
static OBJECTS: Mutex<Objects> = Mutex::new(BTreeMap::new());

/// The tables of a script that do not exist. Fails if an object that has one of its names is not ours.
fn missing_tables(db: &Db, schema: &str, script: &'static str) -> Result<Vec<String>> {
    // Every call asks this, and reading a script costs more than the query.
    let wanted =
        OBJECTS.lock().unwrap_or_else(PoisonError::into_inner).entry(script).or_insert_with(|| objects(script)).clone();
    let sql = format!(
        "SELECT name, type, sql FROM {}.sqlite_master WHERE name COLLATE NOCASE IN ({}) AND type <> 'trigger'",
        quote::name(schema),
        quote::placeholders(wanted.len())
    );
    let found = db.all(&sql, wanted.iter().map(|(_, name)| name.as_str().into()))?;
    let mut missing = Vec::new();
    for (kind, name) in wanted {
        let Some(row) = found.iter().find(|row| row.string(0).eq_ignore_ascii_case(&name)) else {
            if kind == "table" {
                missing.push(name);
            }
            continue;
        };
        // An index has no room for the mark, and a virtual table could reach outside the database.
        let sql = row.string(2);
        let is_plain = lex(&sql).get(1).is_some_and(|word| word.is(&kind));
        if !is_plain || !(kind == "index" || sql.contains(MARK)) {
            fail!(
                NameTaken,
                "the database has its own {} named \"{name}\", a name that sqlite-tidy needs; rename it",
                row.string(1)
            );
        }
    }
    Ok(missing)
}

impl Component {
    /// The format in which the part is installed, if it is. Fails on a newer format, and on a part that has lost a table.
    pub fn installed_format(&self, db: &Db, schema: &str) -> Result<Option<i64>> {
        let Some(format) = format(db, schema)? else { return Ok(None) };
        let listed = format!("SELECT 1 FROM {}.tidy_meta WHERE name = ?", quote::name(schema));
        if db.first(&listed, [self.name.into()])?.is_none() {
            return Ok(None);
        }
        for (_, script) in self.scripts.iter().filter(|(since, _)| *since <= format) {
            if let Some(lost) = missing_tables(db, schema, script)?.first() {
                fail!(Damaged, "the table {lost} is missing; restore it from a backup");
            }
        }
        Ok(Some(format))
    }

    pub fn is_installed(&self, db: &Db, schema: &str) -> Result<bool> {
        Ok(self.installed_format(db, schema)?.is_some())
    }

    /// A page for each table and index, and the pages that their SQL fills.
    pub fn bytes_when_empty(&self, page_size: usize) -> usize {
        let pages = |script: &str| objects(script).len() + script.len().div_ceil(page_size);
        (pages(META) + self.scripts.iter().map(|(_, script)| pages(script)).sum::<usize>()) * page_size
    }

    /// Installs the part in `main` unless it is there. An older format must have been migrated first.
    pub fn install(&self, db: &Db) -> Result<()> {
        if self.is_installed(db, "main")? {
            return Ok(());
        }
        if !missing_tables(db, "main", META)?.is_empty() {
            db.run_script(META)?;
        }
        self.scripts.iter().try_for_each(|(_, script)| create(db, script))?;
        db.run("INSERT INTO main.tidy_meta VALUES (?, 1)", [self.name.into()]).map(drop)
    }
}

fn create(db: &Db, script: &'static str) -> Result<()> {
    missing_tables(db, "main", script)?;
    db.run_script(script)
}

/// Where triggers note the rows that a match index has not listed yet.
pub const MATCH_PENDING: &str = "tidy_match_pending";
