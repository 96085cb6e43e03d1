//! Whether VACUUM can run, and would do harm. No SQL function can run it on its host, so that is left to the caller.

use std::rc::Rc;

use serde::Serialize;

use super::leftovers::unclaimed_indexes;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Result, catch_permanent, fail};
use crate::schema::{Catalog, Object, Table, shadow};
use crate::store::MARK;
use crate::survey::Survey;
use crate::syntax::lexer::{self, lex};

#[derive(Serialize)]
pub struct Vacuum {
    safe: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    /// VACUUM writes a temporary copy, and then the same again to the journal.
    needs_bytes: i64,
    /// Statements between which it renumbers no row, and so is safe after all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    before: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<String>,
}

pub struct FileSize {
    pub bytes: i64,
    pub free_bytes: i64,
}

impl FileSize {
    pub fn of(survey: &Survey) -> Result<Self> {
        let pragma = |name: &str| survey.catalog.db.number(&format!("PRAGMA main.{name}"), NO_PARAMS);
        let page_size = pragma("page_size")?;
        Ok(Self { bytes: pragma("page_count")? * page_size, free_bytes: pragma("freelist_count")? * page_size })
    }
}

impl Vacuum {
    /// `forgotten` are the batches that are about to be.
    pub fn assess(survey: &Survey, forgotten: &[i64]) -> Result<Self> {
        let (catalog, size) = (survey.catalog, FileSize::of(survey)?);
        let mut why = obstacle(catalog)?;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for table in if why.is_none() { renumbered_tables(catalog)? } else { Vec::new() } {
            let (index, name) =
                (quote::qualified("main", &format!("tidy_rowids_{}", table.name)), quote::name(&table.name));
            before.push(format!("CREATE INDEX {index} ON {name} (0 {MARK}) WHERE 0"));
            after.push(format!("DROP INDEX IF EXISTS {index}"));
            if why.is_none() && has_gaps(catalog.db, &table)? {
                let harm = catch_permanent(dependant(survey, &table, forgotten))?
                    .unwrap_or_else(|error| Some(error.to_string()));
                why = harm.map(|harm| {
                    format!("VACUUM would renumber the rows of {}, which has no key, and {harm}", table.name)
                });
            }
        }
        if why.is_none() {
            (before, after) = Default::default();
        }
        Ok(Self { safe: why.is_none(), why, needs_bytes: 2 * (size.bytes - size.free_bytes), before, after })
    }

    /// On a connection of our own.
    pub fn run(&self, db: &Db) -> Result<()> {
        if let Some(why) = self.why.as_ref().filter(|_| self.before.is_empty()) {
            fail!(Unsupported, "{why}");
        }
        let vacuumed = self.before.iter().try_for_each(|sql| db.define(sql)).and_then(|()| db.define("VACUUM"));
        vacuumed.and(self.after.iter().try_for_each(|sql| db.define(sql)))
    }
}

/// VACUUM creates each table and index again. Preparing those statements, under a free name, shows what they lack.
fn obstacle(catalog: &Catalog) -> Result<Option<String>> {
    let is_created = |object: &&Object| {
        (object.is_table() || object.is_index()) && !object.is_temp && catalog.module(&object.name).is_none()
    };
    for object in catalog.objects.iter().filter(is_created) {
        let tokens = lex(&object.sql);
        let Some(name) = lexer::find(&tokens, &["table", "index"]).and_then(|at| tokens.get(at + 1)) else { continue };
        let again = format!("{}main.tidy_trial {}", &object.sql[..name.start], &object.sql[name.end()..]);
        // A read-only connection passes over a table's checks.
        let checks = (0..tokens.len()).filter(|&at| tokens[at].is("check")).filter_map(|at| {
            let check = lexer::source(&object.sql, lexer::parenthesized(&tokens[at..])?.0);
            Some(format!("SELECT {check} FROM {}", quote::qualified("main", &object.name)))
        });
        for sql in checks.chain([again]) {
            let Err(error) = catch_permanent(catalog.db.prepare(&sql).map(drop))? else { continue };
            let error = error.to_string();
            if error.starts_with("no such collation") || error.starts_with("no such function") {
                // The rest of the message would quote the statement.
                let cause = error.split(" in ").next().unwrap_or_default();
                let failure = format!("VACUUM cannot create the {} {} again ({cause})", object.kind, object.name);
                return Ok(Some(failure + "; load the extension that has it, or vacuum from the application"));
            }
        }
    }
    Ok(None)
}

/// SQLite keeps the rowids of a table that has an index, even an empty one, since it copies the index as it is.
fn renumbered_tables(catalog: &Catalog) -> Result<Vec<Rc<Table>>> {
    let mut tables = Vec::new();
    for object in catalog.user_tables() {
        let Ok(table) = catch_permanent(catalog.table(&object.name))? else { continue };
        if table.has_bare_rowid && catalog.db.pragma("main", "index_list", &table.name)?.is_empty() {
            tables.push(table);
        }
    }
    Ok(tables)
}

fn has_gaps(db: &Db, table: &Table) -> Result<bool> {
    let rowid = table.list(&table.locator);
    let sql = format!("SELECT min({rowid}) <> 1 OR max({rowid}) <> count(*) FROM {}", table.sql_name);
    Ok(db.number(&sql, NO_PARAMS)? == 1)
}

/// What knows the table's rows by their rowids.
fn dependant(survey: &Survey, table: &Rc<Table>, forgotten: &[i64]) -> Result<Option<String>> {
    let (catalog, name) = (survey.catalog, table.name.as_str());
    let reads_table = |content: &str| content.eq_ignore_ascii_case(name);
    let external = catalog.modules().iter().find(|(_, module)| module.option("content").is_some_and(reads_table));
    let linked = survey.indexes(table)?.iter().find(|index| table.rowid == Some(index.host_link)).cloned();
    if let Some(index) = linked.map(|index| index.fts.name.clone()).or(external.map(|(index, _)| index.clone())) {
        return Ok(Some(format!("the search index {index} would then find the wrong rows")));
    }
    let (known, likely) = (survey.incoming(table)?, survey.likely(table)?);
    if let Some(reference) = known.iter().chain(likely.iter()).find(|reference| reference.targets == table.locator) {
        return Ok(Some(format!("{} would then point at the wrong rows", reference.label())));
    }
    if let Some(index) = unclaimed_indexes(survey)?.first() {
        return Ok(Some(format!("the search index {index} may know them by their rowids")));
    }
    for (other, _) in catalog.modules().iter().filter(|(_, module)| !shadow::stores_nothing(module)) {
        if catch_permanent(catalog.table(other))?.is_err() {
            return Ok(Some(format!(
                "{other} may know them by their rowids; load its extension, so that it can be read"
            )));
        }
    }
    if !catalog.has_store()? {
        return Ok(None);
    }
    let batches = catalog.db.all("SELECT DISTINCT batch FROM main.tidy_journal WHERE table_name = ?", [name.into()])?;
    if let Some(batch) = batches.iter().filter_map(|row| row.integer(0)).find(|batch| !forgotten.contains(batch)) {
        return Ok(Some(format!("batch {batch} could then not be undone; it can run once that batch is forgotten")));
    }
    for (ours, what) in
        [("tidy_ledger", "its retired rows"), ("tidy_decisions", "its decisions"), ("tidy_spared", "its restored rows")]
    {
        let any = format!("SELECT 1 FROM main.{ours} WHERE table_name = ? LIMIT 1");
        if catalog.has_table(ours) && catalog.db.first(&any, [name.into()])?.is_some() {
            return Ok(Some(format!("{what} would then be mistaken for others")));
        }
    }
    Ok(None)
}
