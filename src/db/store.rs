//! The tables that we keep in a user's database, and the version of their format.
//!
//! `tidy_meta` has a row for each installed part. Our objects carry [`MARK`] in their SQL, so a user's own table or
//! view with one of our names is never taken for ours.

use super::{Db, NO_PARAMS, quote};
use crate::error::{Result, fail};
use crate::syntax::lexer::{self, lex};

pub const FORMAT: i64 = 1;
pub const MARK: &str = "/* sqlite-tidy */";
const META: &str = include_str!("../../sql/meta.sql");

/// A file of sql/ that is installed as a whole.
pub struct Part {
    pub name: &'static str,
    pub sql: &'static str,
}

pub const CORE: Part = Part { name: "core", sql: include_str!("../../sql/core.sql") };

/// The kind and name of what each `CREATE` of a script makes.
fn objects(script: &str) -> Vec<(String, String)> {
    let tokens = lex(script);
    let creates = lexer::split(&tokens, ";").into_iter().filter(|statement| statement[0].is("create"));
    creates.map(|statement| (statement[1].text.to_ascii_lowercase(), statement[4].name())).collect()
}

/// How many of a script's objects exist. Fails if one of them is not ours.
fn count_present(db: &Db, schema: &str, script: &str) -> Result<(usize, Vec<String>)> {
    let wanted = objects(script);
    let sql = format!(
        "SELECT name, type, sql FROM {}.sqlite_master WHERE name COLLATE NOCASE IN ({}) AND type <> 'trigger'",
        quote::name(schema),
        quote::placeholders(wanted.len())
    );
    let found = db.all(&sql, wanted.iter().map(|(_, name)| name.as_str().into()))?;
    let mut missing = Vec::new();
    for (kind, name) in wanted {
        let Some(row) = found.iter().find(|row| row.string(0).eq_ignore_ascii_case(&name)) else {
            missing.extend((kind == "table").then_some(name));
            continue;
        };
        // An index has no room for the mark, and a virtual table could reach outside the database.
        let sql = row.string(2);
        let is_plain = lex(&sql).get(1).is_some_and(|word| word.is(&kind));
        if !is_plain || !(kind == "index" || sql.contains(MARK)) {
            fail!(
                "the database has its own {} named \"{name}\", a name that sqlite-tidy needs; rename it",
                row.string(1)
            );
        }
    }
    Ok((found.len(), missing))
}

impl Part {
    /// Fails on a newer format, and on a part that has lost a table.
    pub fn is_installed(&self, db: &Db, schema: &str) -> Result<bool> {
        let ours = format!(
            "SELECT 1 FROM {}.sqlite_master WHERE name = 'tidy_meta' AND rootpage > 0 AND instr(sql, ?)",
            quote::name(schema)
        );
        if db.first(&ours, [MARK.into()])?.is_none() {
            return Ok(false);
        }
        let meta = db.all(&format!("SELECT name, value FROM {}.tidy_meta", quote::name(schema)), NO_PARAMS)?;
        let entry = |name: &str| meta.iter().find(|row| row.string(0) == name);
        match entry("format").and_then(|row| row.integer(1)) {
            Some(FORMAT) => {}
            Some(newer) if newer > FORMAT => fail!(
                "this database was written by a newer sqlite-tidy (format {newer}; this version reads up to {FORMAT}); \
                 upgrade the extension"
            ),
            _ => fail!("tidy_meta has no readable format; restore that table from a backup"),
        }
        if entry(self.name).is_none() {
            return Ok(false);
        }
        match count_present(db, schema, self.sql)?.1.first() {
            Some(lost) => fail!("the table {lost} is missing; restore it from a backup"),
            None => Ok(true),
        }
    }

    /// Installs the part in `main` unless it is there.
    pub fn install(&self, db: &Db) -> Result<()> {
        if self.is_installed(db, "main")? {
            return Ok(());
        }
        count_present(db, "main", self.sql)?;
        if count_present(db, "main", META)?.0 == 0 {
            db.connection.execute_batch(META)?;
        }
        db.connection.execute_batch(self.sql)?;
        db.run("INSERT INTO main.tidy_meta VALUES (?, 1)", [self.name.into()]).map(drop)
    }
}
