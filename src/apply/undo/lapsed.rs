//! Marking a row as retired journals the row. That copy must not outlive the application's deleting or redacting it.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::taken::Action;
use crate::apply::journal;
use crate::db::Record;
use crate::error::{Result, catch_permanent};
use crate::schema::Table;
use crate::store::moves;
use crate::survey::Survey;

/// Takes out of a batch's journal each row that it retired, and that is now gone or has another text. Each blocked its undo.
pub fn drop_rows(survey: &Survey, batch: i64) -> Result<()> {
    let (db, id) = (survey.catalog.db, ValueRef::Integer(batch));
    if db.first("SELECT 1 FROM main.tidy_journal WHERE batch = ? AND kind = 'update'", [id])?.is_none() {
        return Ok(());
    }
    let mut retired: HashMap<String, Vec<Record>> = HashMap::default();
    journal::each_part(db, batch, "kind = 'chosen'", |part| {
        for chosen in part.chosen.into_iter().filter(|chosen| chosen.deed.action == Action::Retired) {
            retired.entry(chosen.table).or_default().extend(chosen.rows);
        }
        Ok(())
    })?;
    // An undo still finds the rows that another undo has moved, and those of a keyless table that were renumbered.
    moves::since(db, batch)?.into_iter().for_each(|(table, _)| drop(retired.remove(&table)));
    for (name, rows) in retired {
        let Ok(table) = catch_permanent(survey.catalog.table(&name))? else { continue };
        if table.is_keyless() || catch_permanent(survey.profile(&table))?.is_err() {
            continue;
        }
        let mut keys: HashSet<Record> = rows.iter().map(|row| row.values().take(table.key.len()).collect()).collect();
        // What a later batch did to a row can be undone first.
        let ended = "SELECT row_key FROM main.tidy_ledger_past WHERE batch = ? AND table_name = ?";
        for entry in db.all(ended, [id, name.as_str().into()])? {
            if let Ok(key) = table.key_from_value(entry.get(0)) {
                keys.remove(&key);
            }
        }
        drop_lost(survey, batch, &table, &keys)?;
    }
    Ok(())
}

fn drop_lost(survey: &Survey, batch: i64, table: &Rc<Table>, keys: &HashSet<Record>) -> Result<()> {
    let (db, text) = (survey.catalog.db, survey.profile(table)?.text_columns());
    let (mut by_key, mut dropped) = (db.prepare(&table.select(&table.matching(&table.key)))?, HashSet::default());
    for kind in ["update", "trigger_update"] {
        journal::drop_pairs(db, batch, kind, &table.name, |columns, row| {
            let sources =
                table.all().into_iter().map(|at| columns.iter().position(|name| table.find(name) == Some(at)));
            let sources = Vec::from_iter(sources);
            // A migration has changed which columns those are.
            if table.key.iter().chain(&text).any(|&at| sources[at].is_none()) {
                return Ok(false);
            }
            let row: Record = sources.iter().map(|source| source.map_or(ValueRef::Null, |at| row.get(at))).collect();
            let key = row.pick(&table.key);
            let is_intact = |now: Record| journal::unabridged(row, &now).pick(&text) == now.pick(&text);
            let goes = keys.contains(&key) && !by_key.first(key.values())?.is_some_and(is_intact);
            dropped.extend(goes.then_some(key));
            Ok(goes)
        })?;
    }
    for index in catch_permanent(survey.indexes(table))?.iter().flat_map(|all| all.iter()) {
        journal::drop_pairs(db, batch, "entries", &index.fts.name, |_, key| Ok(dropped.contains(key)))?;
    }
    Ok(())
}
