//! What a pattern matches in a database. Once those values are known, their traces can be looked for as a text's are.

use std::collections::BTreeSet;

use crate::db::value::to_bytes;
use crate::db::{NO_PARAMS, Values, quote};
use crate::error::{Result, catch_permanent};
use crate::ops::upkeep::needle::Needle;
use crate::schema::Catalog;
use crate::warning::{Warnings, caution};

/// Of all the values together. Searching for them takes a few hundred times as much memory.
const MOST_BYTES: usize = 100_000;
/// The journal holds records of rows, and records of those.
const DEEPEST_RECORD: usize = 4;

pub fn learn(catalog: &Catalog, needle: Needle, warnings: &mut Warnings) -> Result<Needle> {
    if needle.literal().is_some() {
        return Ok(needle);
    }
    let (mut values, mut bytes) = (BTreeSet::new(), 0);
    let mut keep = |value: &str| {
        if bytes <= MOST_BYTES && values.insert(value.to_owned()) {
            bytes += value.len();
        }
    };
    // A search index's own texts are in one of its ordinary tables.
    let tables = catalog.objects.iter().filter(|object| object.is_table() && !object.is_temp);
    for table in tables.filter(|table| catalog.module(&table.name).is_none() && !table.name.starts_with("sqlite_")) {
        let (is_journal, is_shadow) = (table.is_ours() && table.name == "tidy_journal", catalog.is_shadow(&table.name));
        if table.is_ours() && table.name.starts_with("tidy_") && !is_journal {
            continue;
        }
        let sql =
            format!("SELECT {} FROM {}", if is_journal { "data" } else { "*" }, quote::qualified("main", &table.name));
        let Ok(mut rows) = catch_permanent(catalog.db.prepare(&sql))? else { continue };
        let read = rows.each(NO_PARAMS, |row| {
            for value in row.iter().filter(|value| !is_shadow || value.as_blob().is_err()) {
                let depth = if is_journal { DEEPEST_RECORD } else { 0 };
                each_packed(value.as_bytes().unwrap_or_default(), depth, &mut |it| needle.each_value(it, &mut keep));
            }
            catalog.db.tick()
        });
        // The eraser reports a table that cannot be read.
        catch_permanent(read)?.ok();
    }
    if bytes > MOST_BYTES {
        let known = values.len();
        caution!(warnings, NotChecked, "every match is erased, but only {known} of them are looked for in other forms");
    }
    needle.knowing(values)
}

/// Whether a part of the journal holds a match. A pattern must see each value by itself, as it does in a row.
pub fn is_in_journal(needle: &Needle, data: &[u8]) -> bool {
    let mut is_found = false;
    let depth = if needle.literal().is_some() { 0 } else { DEEPEST_RECORD };
    each_packed(data, depth, &mut |value| is_found = is_found || needle.is_in(value));
    is_found
}

fn each_packed(bytes: &[u8], depth: usize, visit: &mut dyn FnMut(&[u8])) {
    let mut values = Values::stored(bytes);
    if depth == 0 || values.by_ref().count() == 0 || !values.is_finished() {
        return visit(bytes);
    }
    for value in Values::stored(bytes) {
        match value.as_blob() {
            Ok(blob) => each_packed(blob, depth - 1, visit),
            Err(_) => visit(&to_bytes(value)),
        }
    }
}
