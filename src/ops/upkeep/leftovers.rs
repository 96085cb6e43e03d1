//! Where an erased text can stay unseen: in compressed values, a virtual table's storage and the planner's samples.

use rusqlite::types::ValueRef;

use super::needle::Needle;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{Result, catch_permanent};
use crate::fts;
use crate::schema::{self, Catalog};
use crate::survey::Survey;
use crate::syntax::definition::Module;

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

/// The entries that a search for a known value finds.
pub fn matches(db: &Db, index: &str, module: &Module, needle: &Needle) -> Result<usize> {
    let mut sql =
        format!("SELECT count(*) FROM {} WHERE {} MATCH ?", quote::qualified("main", index), quote::name(index));
    let mut languages = vec![Record::default()];
    if let Some(column) = module.option("languageid") {
        // FTS4 searches one language at a time, and gives each of its indexes 1,024 levels.
        let (segments, levels) =
            (quote::qualified("main", &format!("{index}_segdir")), 1024 * fts::space::index_count(module));
        languages = db.all(&format!("SELECT DISTINCT level / {levels} FROM {segments}"), NO_PARAMS)?;
        sql += &format!(" AND {} = ?", quote::name(column));
    }
    let mut entries = 0;
    for (text, language) in needle.values.iter().flat_map(|text| languages.iter().map(move |it| (text, it))) {
        // An index without positions is asked for all of the words.
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let letters: Vec<char> = text.chars().collect();
        let trigrams = letters.windows(3).map(|trigram| quote::phrase(&String::from_iter(trigram)));
        for query in [quote::phrase(text), quote::join(words.map(quote::phrase), " "), quote::join(trigrams, " ")] {
            if let Ok(count) = catch_permanent(db.number(&sql, [query.as_str().into(), language.get(0)]))? {
                entries += count as usize;
                break;
            }
        }
    }
    Ok(entries)
}

/// How many rows of a virtual table's own storage hold the text, as it is or as a tokenizer folds it.
pub fn in_storage(catalog: &Catalog, name: &str, module: &Module, needle: &Needle) -> Result<usize> {
    let is_index = module.is_full_text();
    let folded = needle.literal().filter(|_| is_index).and_then(|text| Needle::text(&text.to_lowercase()).ok());
    let holds = |value: &ValueRef| match *value {
        // Words run together there, where a pattern would match by chance.
        ValueRef::Blob(bytes) if is_index && needle.literal().is_none() => needle.has_trace_in(bytes),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
            needle.is_in(bytes) || needle.has_trace_in(bytes) || folded.as_ref().is_some_and(|it| it.is_in(bytes))
        }
        _ => false,
    };
    let mut rows = 0;
    for shadow in schema::shadow::of(name, module).iter().filter(|shadow| catalog.has_table(shadow)) {
        let sql = format!("SELECT * FROM {}", quote::qualified("main", shadow));
        catalog.db.prepare(&sql)?.each(NO_PARAMS, |row| {
            rows += usize::from(row.iter().any(holds));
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
    // A key's columns run together, so a pattern can miss a value there.
    let holds = |key: &[u8]| needle.is_in(key) || (needle.literal().is_none() && needle.has_trace_in(key));
    samples.retain(|sample| holds(&to_bytes(sample.get(1))));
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

/// Whether FTS's own check finds that an index holds just its table's texts. That check counts as a write.
pub fn is_in_step(db: &Db, name: &str, module: &Module) -> Result<bool> {
    let (table, column) = (quote::qualified("main", name), quote::name(name));
    let sql = match module.name.as_str() {
        "fts5" => format!("INSERT INTO {table} ({column}, rank) VALUES ('integrity-check', 1)"),
        _ => format!("INSERT INTO {table} ({column}) VALUES ('integrity-check')"),
    };
    Ok(catch_permanent(db.attempt(&|| db.run(&sql, NO_PARAMS).map(drop)))?.is_ok())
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
