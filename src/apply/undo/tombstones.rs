//! The rows that triggers added during a batch, and that its undo must take away again.
//!
//! `INSERT INTO deleted (id, at) VALUES (old.id, unixepoch())` leaves a tombstone if `id` is unique there: were it to stay,
//! the application could never delete that row again. A log that numbers its own rows sets no such trap, and keeps them.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::db::Record;
use crate::error::Result;
use crate::schema::{Catalog, Change, Table, Unique};
use crate::syntax::lexer::lex;
use crate::syntax::trigger::{Event, Write};

/// Words that make an expression give another value the next time.
#[rustfmt::skip]
const FRESH: &[&str] = &[
    "select", "max", "count", "random", "randomblob", "uuid", "unixepoch", "strftime", "julianday", "date", "datetime",
    "current_date", "current_timestamp",
];

/// Tombstones, and the rows that took the unique value of one that a trigger deleted, as REPLACE does.
pub fn among<'c>(catalog: &Catalog, side_effects: &'c [Change]) -> Result<Vec<&'c Change>> {
    let mut by_table: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
    side_effects.iter().for_each(|change| by_table.entry(&change.table.name).or_default().push(change));
    let mut found = Vec::new();
    for changes in by_table.into_values().filter(|changes| changes[0].table.module.is_none()) {
        let (table, uniques) = (&changes[0].table, changes[0].table.uniques(catalog)?);
        let values = |change: &Change| -> Vec<(usize, Record)> {
            let value =
                |unique: &Unique| table.comparable(&unique.columns, change.row().pick(&unique.columns).values());
            let values = uniques.iter().map(value).enumerate();
            values.filter(|(at, value)| !value.has_null() && !uniques[*at].columns.is_empty()).collect()
        };
        let those = |event: Event| changes.iter().copied().filter(move |change| change.event() == event);
        let freed: HashSet<(usize, Record)> = those(Event::Delete).flat_map(values).collect();
        let traps = traps(catalog, table, &uniques)?;
        let must_go = |value: &(usize, Record)| traps.contains(&value.0) || freed.contains(value);
        found.extend(those(Event::Insert).filter(|change| values(change).iter().any(must_go)));
    }
    Ok(found)
}

/// The positions of the unique constraints that a delete trigger would run into, if it fired for the same row again.
fn traps(catalog: &Catalog, table: &Table, uniques: &[Unique]) -> Result<Vec<usize>> {
    let triggers = catalog.triggers()?.iter().map(|(_, trigger)| trigger);
    let on_delete = triggers.filter(|trigger| trigger.event == Event::Delete);
    // A table that refuses deletes must not stop the undo.
    let mut own = on_delete.clone().filter(|trigger| trigger.table.eq_ignore_ascii_case(&table.name));
    if own.any(|trigger| lex(&trigger.definition).iter().any(|token| token.is("raise"))) {
        return Ok(Vec::new());
    }
    let is_into_table = |write: &&Write| write.event == Event::Insert && write.target.eq_ignore_ascii_case(&table.name);
    let inserts = Vec::from_iter(on_delete.flat_map(|trigger| trigger.writes()).filter(is_into_table));
    let repeats = |unique: &Unique, write: &Write| unique.columns.iter().all(|&at| is_repeated(table, write, at));
    Ok((0..uniques.len()).filter(|&at| inserts.iter().any(|write| repeats(&uniques[at], write))).collect())
}

/// Whether an insert would give a column the same value again.
fn is_repeated(table: &Table, write: &Write, column: usize) -> bool {
    let slot = match &write.columns[..] {
        [] => Some(column),
        named => named.iter().position(|name| table.find(name) == Some(column)),
    };
    // Values that cannot be told apart, as in `SELECT *`, are a row's own.
    let given = slot.map(|slot| write.values.get(slot).map_or("*", String::as_str));
    given
        .or(table.columns[column].default.as_deref())
        .is_some_and(|sql| !sql.eq_ignore_ascii_case("null") && !lex(sql).iter().any(|token| token.is_any(FRESH)))
}
