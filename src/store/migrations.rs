//! Brings our tables from each older format to the next, in order. tests/formats has a frozen database of each.

use rusqlite::types::ValueRef;

use super::{CORE, create, format};
use crate::db::Db;
use crate::error::Result;

/// The format that a step leads to, and what it changes in the core's existing tables. The core's scripts of that
/// format then add the new ones.
const STEPS: &[(i64, &str)] =
    &[(2, include_str!("../../sql/migrations/2.sql")), (3, include_str!("../../sql/migrations/3.sql"))];

/// Runs in the transaction of the write that needs it. Returns whether there was anything to do.
pub fn run(db: &Db) -> Result<bool> {
    let Some(found) = format(db, "main")? else { return Ok(false) };
    let mut has_migrated = false;
    for &(target, changes) in STEPS.iter().filter(|(target, _)| *target > found) {
        if CORE.is_installed(db, "main")? {
            db.run_script(changes)?;
            for (_, script) in CORE.scripts.iter().filter(|(since, _)| *since == target) {
                create(db, script)?;
            }
        }
        db.run("UPDATE main.tidy_meta SET value = ? WHERE name = 'format'", [ValueRef::Integer(target)])?;
        has_migrated = true;
    }
    Ok(has_migrated)
}
