//! Whether VACUUM would do harm. No SQL function can run it, so that is left to the caller.

use std::rc::Rc;

use serde::Serialize;

use super::leftovers::unclaimed_indexes;
use crate::db::NO_PARAMS;
use crate::error::{Result, catch_permanent};
use crate::schema::Table;
use crate::survey::Survey;

#[derive(Serialize)]
pub struct Vacuum {
    safe: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<String>,
    /// VACUUM writes a temporary copy, and then the same again to the journal.
    needs_bytes: i64,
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
        let mut why = None;
        for object in survey.catalog.user_tables() {
            let Ok(table) = catch_permanent(survey.catalog.table(&object.name))? else { continue };
            if is_renumbered(survey, &table)? {
                let harm = catch_permanent(dependant(survey, &table, forgotten))?
                    .unwrap_or_else(|error| Some(error.to_string()));
                why = harm.map(|harm| {
                    format!("VACUUM would renumber the rows of {}, which has no key, and {harm}", table.name)
                });
                if why.is_some() {
                    break;
                }
            }
        }
        let size = FileSize::of(survey)?;
        Ok(Self { safe: why.is_none(), why, needs_bytes: 2 * (size.bytes - size.free_bytes) })
    }
}

/// SQLite keeps the rowids of a table that has an index, since it copies the index as it is.
fn is_renumbered(survey: &Survey, table: &Table) -> Result<bool> {
    let db = survey.catalog.db;
    if !table.has_bare_rowid || table.module.is_some() || !db.pragma("main", "index_list", &table.name)?.is_empty() {
        return Ok(false);
    }
    let rowid = table.list(&table.locator);
    let has_gaps = format!("SELECT min({rowid}) <> 1 OR max({rowid}) <> count(*) FROM {}", table.sql_name);
    Ok(db.number(&has_gaps, NO_PARAMS)? == 1)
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
    for (other, _) in catalog.modules() {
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
