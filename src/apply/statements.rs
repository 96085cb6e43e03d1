//! The statements that write rows.
//!
//! Like rows share a statement. One that fires a trigger makes FTS5 flush, so a statement for each row would write an
//! index segment for each row.

use std::rc::Rc;

use crate::db::{Db, quote};
use crate::error::Result;
use crate::schema::{Change, Table};
use crate::syntax::trigger::Event;

const ROWS_PER_STATEMENT: usize = 8_192;
/// SQLite copies what is bound.
const BYTES_PER_STATEMENT: usize = 4 << 20;

/// How many of the leading changes one statement can make.
pub fn run_length(db: &Db, changes: &[Change]) -> usize {
    let first = &changes[0];
    let (table, event, columns) = (&first.table, first.event(), first.updated_columns());
    let most = match event {
        _ if table.module.is_some() => 1,
        Event::Insert => db.most_params().min(32_766) / table.columns.len(),
        _ if table.locator.len() > 1 => 1,
        _ => db.most_params().saturating_sub(columns.len()),
    };
    let new_values = |change: &Change| change.after.as_ref().map(|row| row.pick(&columns));
    let is_alike = |change: &&Change| {
        Rc::ptr_eq(&change.table, table)
            && change.event() == event
            && (event != Event::Update
                || (new_values(change) == new_values(first) && change.updated_columns() == columns))
    };
    let mut bytes = 0;
    let has_room = |change: &&Change| {
        let had_room = bytes < BYTES_PER_STATEMENT;
        bytes += if event == Event::Insert { change.row().size() } else { 0 };
        had_room
    };
    changes.iter().take(most.clamp(1, ROWS_PER_STATEMENT)).take_while(is_alike).take_while(has_room).count()
}

/// Makes changes that [`run_length`] found alike. An insert leaves the `omitted` columns to their defaults.
pub fn execute(db: &Db, changes: &[Change], omitted: &[usize]) -> Result<()> {
    let first = &changes[0];
    let table = &first.table;
    let name = &table.sql_name;
    // A table's own ON CONFLICT REPLACE would delete another row unseen. Otherwise say nothing, because a conflict
    // clause here overrides those inside the host's triggers.
    let strictly = if table.resolves_conflicts { " OR ABORT" } else { "" };
    let these = table.locating(changes.len());
    let locators = changes.iter().flat_map(|change| table.locator.iter().map(|&at| change.row().get(at)));
    match (first.event(), &first.after) {
        (Event::Update, Some(after)) => {
            let columns = first.updated_columns();
            let assignments = columns.iter().map(|&at| format!("{} = {}", table.list(&[at]), placeholder(table, at)));
            let sql = format!("UPDATE{strictly} {name} SET {} WHERE {these}", quote::join(assignments, ", "));
            db.run(&sql, columns.iter().map(|&at| after.get(at)).chain(locators))
        }
        (Event::Insert, _) => {
            if table.module.is_some() {
                // A trigger of the host's may just have made its own copy.
                db.run(&format!("DELETE FROM {name} WHERE {these}"), locators)?;
            }
            let is_written: Vec<bool> =
                table.all().iter().map(|at| !table.columns[*at].is_generated && !omitted.contains(at)).collect();
            let columns: Vec<usize> = table.all().into_iter().filter(|&at| is_written[at]).collect();
            let row = format!("({})", quote::join(columns.iter().map(|&at| placeholder(table, at)), ", "));
            let rows = quote::join(std::iter::repeat_n(&row, changes.len()), ", ");
            let values =
                changes.iter().flat_map(|change| change.row().values().zip(&is_written).filter(|(_, is)| **is));
            db.run(
                &format!("INSERT{strictly} INTO {name} ({}) VALUES {rows}", table.list(&columns)),
                values.map(|(value, _)| value),
            )
        }
        _ => db.run(&format!("DELETE FROM {name} WHERE {these}"), locators),
    }
    .map(drop)
}

/// sqlite-vec reads a bare blob as floats, so its other vectors go back through their constructors.
fn placeholder(table: &Table, column: usize) -> &'static str {
    let arguments = table.module.iter().filter(|module| module.name == "vec0").flat_map(|module| &module.arguments);
    let mut declared =
        arguments.filter(|words| words.len() > 2 && words[0].eq_ignore_ascii_case(&table.columns[column].name));
    match declared.next().map(|words| words[1].to_ascii_lowercase()).as_deref() {
        Some("int8" | "i8") => "vec_int8(?)",
        Some("bit") => "vec_bit(?)",
        _ => "?",
    }
}
