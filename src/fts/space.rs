//! The room that an index takes. FTS keeps the words of deleted rows until its segments are merged.

use super::entries::varints;
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::Result;
use crate::syntax::definition::Module;

/// More than a token takes in an index that is freshly merged, unless its words are unusually long and rare.
const BYTES_PER_TOKEN: u64 = 14;
const FIXED_BYTES: u64 = 64 << 10;

/// An upper estimate of the bytes that an FTS5 index needs for its live rows, from its own totals.
pub fn most_needed(db: &Db, name: &str, module: &Module) -> Result<u64> {
    let sql = format!("SELECT block FROM {} WHERE id = 1", quote::qualified("main", &format!("{name}_data")));
    let totals = varints(&to_bytes(db.first(&sql, NO_PARAMS)?.unwrap_or_default().get(0)));
    let tokens = totals.iter().skip(1).fold(0, |sum: u64, column| sum.saturating_add(*column));
    Ok(tokens.saturating_mul(BYTES_PER_TOKEN * index_count(module)).saturating_add(FIXED_BYTES))
}

/// One for whole words, and one for each length of prefix.
pub fn index_count(module: &Module) -> u64 {
    let prefixes = module.arguments.iter().filter(|words| words[0].eq_ignore_ascii_case("prefix"));
    1 + prefixes.flat_map(|words| words.iter().skip(2)).flat_map(|lengths| lengths.split([' ', ','])).count() as u64
}

/// Merges all of an index's segments into one, which drops what deleted rows left.
pub fn merge(db: &Db, name: &str) -> Result<()> {
    let sql = format!("INSERT INTO {} ({}) VALUES ('optimize')", quote::qualified("main", name), quote::name(name));
    db.run(&sql, NO_PARAMS).map(drop)
}
