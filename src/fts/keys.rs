//! Finds a row's entry in a search index without a scan, where the row's key is not the entry's rowid.
//!
//! FTS5 can look an entry up only by its rowid, and a table's own rowids change in a rebuild or a dump. So our triggers
//! note each entry's rowid in `tidy_search_keys`. A note is only a hint: where it is wrong or missing, they scan.

use rusqlite::types::ValueRef;

use super::{SearchIndex, Storage};
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::Result;
use crate::schema::Catalog;

pub const KEYS: &str = "tidy_search_keys";
/// A batch writes entries itself, and their notes with them.
const IS_OUTSIDE_BATCH: &str = "NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch')";

pub fn are_needed(index: &SearchIndex) -> bool {
    index.storage == Storage::Standalone && !index.is_linked_by_rowid()
}

pub fn are_kept(index: &SearchIndex) -> bool {
    index.effects.iter().any(|effect| effect.trigger.definition.contains(KEYS))
}

/// The index's name as a name and as a string, and its column that holds the key.
fn names(index: &SearchIndex) -> [String; 3] {
    [quote::name(&index.fts.name), quote::string(&index.fts.name), index.fts.list(&[index.link])]
}

/// The rowid of the entry for a key.
pub fn entry_sql(index: &SearchIndex, key: &str) -> String {
    let [fts, name, link] = names(index);
    let noted = format!("(SELECT entry FROM {KEYS} WHERE index_name = {name} AND {KEYS}.link = +{key})");
    let select = format!("SELECT rowid FROM {fts} WHERE {fts}.{link} = {key}");
    format!("ifnull(({select} AND rowid = {noted}),\n    ({select}))")
}

/// For a trigger. `keys` is a list or a query.
pub fn forgetting_sql(index: &SearchIndex, keys: &str) -> String {
    let name = quote::string(&index.fts.name);
    format!("DELETE FROM {KEYS} WHERE index_name = {name} AND link IN ({keys}) AND {IS_OUTSIDE_BATCH}")
}

/// For a trigger that has just added an entry. It deletes first, because the application's conflict clause would
/// override an OR REPLACE.
pub fn noting_sql(index: &SearchIndex, key: &str) -> [String; 2] {
    let name = quote::string(&index.fts.name);
    [
        forgetting_sql(index, &format!("+{key}")),
        format!(
            "INSERT INTO {KEYS} SELECT {name}, {key}, last_insert_rowid() WHERE {key} NOT NULL AND {IS_OUTSIDE_BATCH}"
        ),
    ]
}

/// Notes the entry that was just added.
pub fn note(db: &Db, index: &SearchIndex, key: ValueRef) -> Result<()> {
    let values = [index.fts.name.as_str().into(), key, ValueRef::Integer(db.last_rowid())];
    db.run(&format!("REPLACE INTO main.{KEYS} SELECT ?1, ?2, ?3 WHERE ?2 NOT NULL"), values).map(drop)
}

/// Forgets an entry that is about to go.
pub fn forget(db: &Db, index: &SearchIndex, entry: ValueRef) -> Result<()> {
    let [_, name, link] = names(index);
    let key = format!("SELECT {link} FROM {} WHERE rowid = ?1", index.fts.sql_name);
    db.run(&format!("DELETE FROM main.{KEYS} WHERE index_name = {name} AND link = ({key})"), [entry]).map(drop)
}

/// Makes an index's notes true. It writes only those that are not.
pub fn refreshing_sql(index: &SearchIndex) -> Vec<String> {
    if !are_kept(index) {
        return Vec::new();
    }
    let [fts, name, link] = names(index);
    let is_true = format!("EXISTS (SELECT 1 FROM {fts} WHERE rowid = {KEYS}.entry AND {fts}.{link} = {KEYS}.link)");
    vec![
        format!("DELETE FROM {KEYS} WHERE index_name = {name} AND NOT {is_true}"),
        format!("INSERT OR IGNORE INTO {KEYS} SELECT {name}, {link}, rowid FROM {fts}"),
    ]
}

/// The same for each index of a table, as its triggers now are.
pub fn refresh(db: &Db, table: &str) -> Result<()> {
    let catalog = Catalog::open(db, "main")?;
    if catalog.triggers_on(table)?.iter().any(|(object, _)| object.sql.contains(KEYS)) {
        for index in super::indexes_of(&catalog, &catalog.table(table)?, &[])? {
            refreshing_sql(&index).iter().try_for_each(|sql| db.define(sql))?;
        }
    }
    drop_unused(&catalog)
}

/// Drops the notes that no trigger keeps any more, since they would outlive their rows.
pub fn drop_unused(catalog: &Catalog) -> Result<()> {
    if !catalog.has_table(KEYS) {
        return Ok(());
    }
    for row in catalog.db.all(&format!("SELECT DISTINCT index_name FROM main.{KEYS}"), NO_PARAMS)? {
        let use_of_notes = format!("{KEYS} WHERE index_name = {}", quote::string(&row.string(0)));
        if !catalog.objects.iter().any(|object| object.sql.contains(&use_of_notes)) {
            catalog.db.define(&format!("DELETE FROM main.{use_of_notes}"))?;
        }
    }
    Ok(())
}
