//! Plans for retiring and restoring. Rows stay in place; only the ledger and the host's mark change.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::choice::Choice;
use super::{LedgerWork, Part, Plan, cautions, combine};
use crate::db::Record;
use crate::db::value::{self, whole};
use crate::error::{Result, excerpt, fail};
use crate::ledger::{ENTRY, Entry, State, Successor};
use crate::schema::{Change, Table};
use crate::selection::{Row, RowReader};
use crate::survey::Survey;
use crate::verify::{Cause, Origin, Step};
use crate::warning::caution;

pub fn retire(survey: &Survey, choice: &mut Choice, state: State, by: Option<&Record>, plan: &mut Plan) -> Result<()> {
    let (db, table) = (survey.catalog.db, &choice.table.clone());
    let (profile, ledger) = (survey.profile(table)?, survey.ledger(table)?);
    let named = by.map(|by| successor(survey, table, by.get(0), &choice.keys())).transpose()?;
    choice.skip(|chosen| match chosen.row.state {
        _ if chosen.row.is_protected => Some("protected".to_owned()),
        Some(State::Suppressed) if state == State::Suppressed => Some("already suppressed".to_owned()),
        None | Some(State::Suppressed) => None,
        Some(State::Retired) => Some("already retired".to_owned()),
        Some(other) => Some(format!("already retired, as {}", other.name())),
    });
    let mark = profile.mark.as_ref().filter(|_| state != State::Suppressed && !choice.rows.is_empty());
    let retired = mark.map(|mark| mark.retired_value(db, table, profile.clock(db)?.as_ref())).transpose()?;
    // The application's survivor column holds the key, unless a reference says otherwise.
    let by_target = |by: usize| -> Result<Vec<usize>> {
        let references = survey.known(table)?.references.clone();
        let own = references.iter().find(|reference| reference.child.name == table.name && reference.columns == [by]);
        Ok(own.map_or(table.key.clone(), |reference| reference.targets.clone()))
    };
    let by_column = mark.and_then(|mark| mark.by).map(|by| by_target(by).map(|target| (by, target))).transpose()?;

    let mut successors: HashMap<usize, Successor> = HashMap::default();
    let mut entries = Vec::new();
    for chosen in &choice.rows {
        db.tick_growing(entries.len())?;
        let Row { key, values, .. } = &chosen.row;
        let by = match chosen.survivor {
            Some(at) if successors.contains_key(&at) => successors.get(&at).cloned(),
            Some(at) => Some(successors.entry(at).or_insert(ledger.by(db, &choice.survivors[at].key)?).clone()),
            None => named.as_ref().map(|(successor, _)| successor.clone()),
        };
        let before = mark.map(|mark| (mark.column, values.pick(&[mark.column])));
        entries.push(Entry { key: key.clone(), by, mark: before, has_long_value: values.has_long_value() });
        if let Some((mark, retired)) = mark.zip(retired.as_ref()) {
            let mut after = values.with(mark.column, retired.into());
            let survivor =
                choice.survivor_of(chosen).or(named.as_ref().filter(|(by, _)| by.table.is_none()).map(|(_, row)| row));
            if let Some(((column, target), survivor)) = by_column.as_ref().zip(survivor) {
                after = after.with(*column, value::key_value(&survivor.values.pick(target)).get(0));
            }
            plan.writes.changes.push(Change::update(table, values.clone(), after));
        }
    }
    combine_survivors(survey, choice, plan)?;

    let view = format!("{}_active", table.name);
    if !entries.is_empty()
        && mark.is_none()
        && !survey.catalog.objects.iter().any(|object| object.is_named(&view) && object.is_ours())
    {
        caution!(
            plan.warnings,
            StillVisible,
            "readers of {} still see these rows; run tidy_setup on it and read the view {view}, or purge them",
            table.name
        );
    }
    // A survivor that is itself a duplicate of another passes its copies on.
    let final_ones =
        entries.iter().filter(|entry| state != State::Suppressed && (state != State::Duplicate || entry.by.is_none()));
    let final_ones: Vec<Record> = final_ones.map(|entry| entry.key.clone()).collect();
    cautions::dependants(
        &ledger.followers_around(db, &final_ones)?,
        final_ones.iter(),
        &HashSet::default(),
        &mut plan.warnings,
    );
    plan.parts.push(Part::of(choice, LedgerWork::Record { state, entries }));
    Ok(())
}

/// The retirements in favour of a survivor, for the proof.
pub fn steps(position: usize, choice: &Choice) -> impl Iterator<Item = Step> {
    choice.rows.iter().filter_map(move |chosen| {
        let (origin, survivor) =
            (Origin { choice: position, key: chosen.row.key.clone() }, choice.survivor_of(chosen)?);
        let (table, row, survivor) = (choice.table.clone(), chosen.row.values.clone(), Some(survivor.values.clone()));
        Some(Step { origin, ground: choice.ground, cause: Cause::Retired, table, row, survivor })
    })
}

fn combine_survivors(survey: &Survey, choice: &Choice, plan: &mut Plan) -> Result<()> {
    let mut copies: Vec<Vec<&Record>> =
        vec![Vec::new(); if choice.combine.is_empty() { 0 } else { choice.survivors.len() }];
    for chosen in &choice.rows {
        if let Some(copies) = chosen.survivor.and_then(|at| copies.get_mut(at)) {
            copies.push(&chosen.row.values);
        }
    }
    for (Row { values, .. }, copies) in choice.survivors.iter().zip(copies) {
        let after = combine::combined_once(survey.catalog, choice, values, &copies, |_, _| true)?;
        if after != *values {
            plan.writes.changes.push(Change::update(&choice.table, values.clone(), after));
        }
    }
    Ok(())
}

pub fn restore(survey: &Survey, choice: &mut Choice, plan: &mut Plan) -> Result<()> {
    let (db, table) = (survey.catalog.db, &choice.table.clone());
    let (profile, ledger) = (survey.profile(table)?, survey.ledger(table)?);
    let entry_sql = ledger.select_entries(&format!("{ENTRY}.mark_column, {ENTRY}.mark_before"), &ledger.has_key_sql());
    let is_marked_sql = profile.mark.as_ref().map(|mark| {
        format!(
            "SELECT {} FROM {} WHERE {}",
            mark.is_retired_sql(table, &ledger.row()),
            table.sql_name,
            ledger.has_key_sql()
        )
    });
    let mut restored = HashSet::default();
    for Row { key, values, .. } in choice.rows.iter().map(|chosen| &chosen.row).filter(|row| row.state.is_some()) {
        let entry = entry_sql.as_ref().map(|sql| db.first(sql, key.values())).transpose()?.flatten();
        let written = entry
            .as_ref()
            .and_then(|entry| Some((table.find(&entry.text(table.key.len())?)?, entry.get(table.key.len() + 1))));
        let after = match (written, profile.mark.as_ref().zip(is_marked_sql.as_ref())) {
            (Some((column, before)), _) => Some(values.with(column, before)),
            (None, Some((mark, sql))) if db.number(sql, key.values())? == 1 => {
                Some(values.with(mark.column, mark.live_value()))
            }
            // A status such as `draft` is neither live nor a retirement.
            _ if entry.is_none() => continue,
            _ => None,
        };
        restored.insert(key.clone());
        let by_column = profile.mark.as_ref().and_then(|mark| mark.by).filter(|&by| table.columns[by].is_nullable);
        let after = after.map(|after| by_column.map_or(after.clone(), |by| after.with(by, ValueRef::Null)));
        if let Some(after) = after.filter(|after| after != values) {
            plan.writes.changes.push(Change::update(table, values.clone(), after));
        }
    }
    choice.skip(|chosen| (!restored.contains(&chosen.row.key)).then(|| "not retired".to_owned()));
    plan.parts.push(Part::of(choice, LedgerWork::End));
    Ok(())
}

/// Reads a `by`: a key of the table, or `<table>:<key>`. The row must exist, and must not lead back to one of `going`.
fn successor(survey: &Survey, table: &Rc<Table>, by: ValueRef, going: &[Record]) -> Result<(Successor, Row)> {
    let catalog = survey.catalog;
    let find = |table: &Rc<Table>, key: ValueRef| {
        RowReader::new(survey, &*survey.profile(table)?)?.by_key(&table.key_from_value(whole(key))?)
    };
    let elsewhere =
        by.as_str().ok().and_then(|text| text.split_once(':')).filter(|(name, _)| catalog.has_table(name.trim()));
    let own = if elsewhere.is_some() && table.key.len() > 1 { None } else { find(table, by)? };
    let (home, found) = match (own, elsewhere) {
        (None, Some((name, key))) => {
            let other = catalog.writable_table(name.trim())?;
            let found = find(&other, key.trim().into())?;
            (other, found)
        }
        (own, _) => (table.clone(), own),
    };
    let Some(found) = found else {
        fail!(
            NotFound,
            "\"by\" is {}, but {} has no such row; give an existing key, or one of another table like 'memories:93'",
            excerpt(&value::to_json(by).to_string()),
            home.name
        )
    };

    let (mut at, mut key) = (home.clone(), found.key.clone());
    let mut seen = HashSet::default();
    while seen.insert((at.name.clone(), key.clone())) {
        if at.name == table.name && going.binary_search(&key).is_ok() {
            fail!(
                Invalid,
                "{} cannot be replaced by itself, or by a row that it replaces: that is a cycle; choose another \"by\"",
                home.label(&found.values)
            );
        }
        let ledger = survey.ledger(&at)?;
        let next = ledger.select_entries(&format!("{ENTRY}.by_table, {ENTRY}.by_key"), &ledger.has_key_sql());
        let Some(next) = next.map(|sql| catalog.db.first(&sql, key.values())).transpose()?.flatten() else { break };
        let (by_table, by_key) = (next.text(at.key.len()), next.get(at.key.len() + 1));
        if by_key == ValueRef::Null || by_table.as_ref().is_some_and(|name| !catalog.has_table(name)) {
            break;
        }
        at = by_table.map_or(Ok(at), |name| catalog.table(&name))?;
        key = at.key_from_value(by_key)?;
    }
    let mut by = survey.ledger(&home)?.by(catalog.db, &found.key)?;
    by.table = (home.name != table.name).then(|| home.name.clone());
    Ok((by, found))
}
