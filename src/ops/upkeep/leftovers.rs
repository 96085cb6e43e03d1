//! Where an erased text can stay unseen: in compressed values, a virtual table's storage and the planner's samples.

use super::needle::Needle;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::{Result, catch_permanent};
use crate::schema::{self, Catalog};
use crate::survey::Survey;

/// How gzip, zlib at its four levels, Zstandard, LZ4, xz, bzip2 and zip begin.
pub const COMPRESSED: [&[u8]; 10] = [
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

/// The entries that a search for the text finds. An index without positions is asked for all of its words.
pub fn matches(db: &Db, index: &str, needle: &Needle) -> Result<usize> {
    let sql = format!("SELECT count(*) FROM {} WHERE {} MATCH ?", quote::qualified("main", index), quote::name(index));
    let words = needle.text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let letters: Vec<char> = needle.text.chars().collect();
    let trigrams = letters.windows(3).map(|trigram| quote::phrase(&String::from_iter(trigram)));
    for query in [quote::phrase(&needle.text), quote::join(words.map(quote::phrase), " "), quote::join(trigrams, " ")] {
        if let Ok(count) = catch_permanent(db.number(&sql, [query.as_str().into()]))? {
            return Ok(count as usize);
        }
    }
    Ok(0)
}

/// How many rows of a virtual table's own storage hold the text, as it is or as a tokenizer folds it.
pub fn in_storage(catalog: &Catalog, name: &str, needle: &Needle) -> Result<usize> {
    let Some(module) = catalog.module(name) else { return Ok(0) };
    let shadows = schema::shadow::of(name, module);
    let folded = if module.is_full_text() { Needle::new(&needle.text.to_lowercase()).ok() } else { None };
    let holds = |bytes: &[u8]| needle.is_in(bytes) || folded.as_ref().is_some_and(|folded| folded.is_in(bytes));
    let mut rows = 0;
    for shadow in shadows.iter().filter(|shadow| catalog.has_table(shadow)) {
        let sql = format!("SELECT * FROM {}", quote::qualified("main", shadow));
        catalog.db.prepare(&sql)?.each(NO_PARAMS, |row| {
            let is_number = |value: &rusqlite::types::ValueRef| value.as_i64().is_ok();
            rows += usize::from(row.iter().any(|value| !is_number(value) && holds(&to_bytes(*value))));
            Ok(())
        })?;
    }
    Ok(rows)
}

/// Counts the index keys that ANALYZE sampled and that hold the text, and deletes them if it `applies`.
pub fn drop_samples(db: &Db, needle: &Needle, applies: bool) -> Result<usize> {
    if db.first("SELECT 1 FROM main.sqlite_master WHERE name = 'sqlite_stat4'", NO_PARAMS)?.is_none() {
        return Ok(0);
    }
    let mut samples = db.all("SELECT rowid, sample FROM main.sqlite_stat4", NO_PARAMS)?;
    samples.retain(|sample| needle.is_in(&to_bytes(sample.get(1))));
    for sample in samples.iter().filter(|_| applies) {
        db.run("DELETE FROM main.sqlite_stat4 WHERE rowid = ?", [sample.get(0)])?;
    }
    Ok(samples.len())
}

/// The search indexes over a table's text whose stale entries cannot be found, as with FTS4 or `columnsize=0`.
pub fn unchecked_indexes(survey: &Survey) -> Result<Vec<String>> {
    let (catalog, mut names) = (survey.catalog, Vec::new());
    for (name, module) in catalog.modules().iter().filter(|(_, module)| module.is_full_text()) {
        let Some(content) = module.option("content").filter(|content| catalog.has_table(content)) else { continue };
        let indexes = catch_permanent(catalog.table(content).and_then(|table| survey.indexes(&table)))?;
        if !indexes.is_ok_and(|indexes| indexes.iter().any(|index| index.fts.name == *name && index.is_keepable)) {
            names.push(name.clone());
        }
    }
    Ok(names)
}

/// The search indexes that keep no text and that no table is known to fill: contentless ones, and those over a view.
pub fn unclaimed_indexes(survey: &Survey) -> Result<Vec<String>> {
    let catalog = survey.catalog;
    let mut names = Vec::new();
    for (name, module) in catalog.modules().iter().filter(|(_, module)| module.is_full_text()) {
        if module.option("content").is_some_and(|content| !catalog.has_table(content)) {
            names.push(name.clone());
        }
    }
    for object in catalog.user_tables() {
        if names.is_empty() {
            break;
        }
        if let Ok(indexes) = catch_permanent(catalog.table(&object.name).and_then(|table| survey.indexes(&table)))? {
            names.retain(|name| !indexes.iter().any(|index| index.fts.name == *name));
        }
    }
    Ok(names)
}
