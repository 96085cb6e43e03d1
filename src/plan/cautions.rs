//! What a removal is allowed to do, but its caller should hear of.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::ripple::{Fate, Node};
use super::{Change, Survey, suspects};
use crate::db::value::key_name;
use crate::db::{NO_PARAMS, Record};
use crate::error::Result;
use crate::ledger::Follower;
use crate::profile::reference::Reference;
use crate::schema::Table;

pub fn of(survey: &Survey, root: &Rc<Table>, changes: &[Change]) -> Result<Vec<String>> {
    let removed: Vec<&Change> = changes.iter().filter(|change| change.after.is_none()).collect();
    let mut warnings = Vec::new();
    for rows in removed.chunk_by(|a, b| a.table.name == b.table.name).filter(|rows| rows[0].table.module.is_none()) {
        let table = &rows[0].table;
        if table.name == root.name || !table.has_bare_rowid {
            warnings.extend(freed_rowid(survey, table, rows)?);
        }
        let key = |change: &&Change| table.comparable(&table.key, change.row().pick(&table.key).values());
        warnings.extend(suspects::warnings(survey, table, rows.iter().map(key))?);
    }
    for reference in survey.incoming(root)?.iter().filter(|r| r.child.name == root.name && r.json.is_none()) {
        warnings.extend(new_cycle(survey, reference, changes)?);
    }
    Ok(warnings)
}

fn freed_rowid(survey: &Survey, table: &Table, rows: &[&Change]) -> Result<Option<String>> {
    let Some(rowid) = table.rowid.filter(|&rowid| table.key == [rowid] && !table.autoincrements) else {
        return Ok(None);
    };
    let sql = format!("SELECT max({}) FROM {}", table.list(&[rowid]), table.sql_name);
    let highest = survey.catalog.db.number(&sql, NO_PARAMS)?;
    Ok(rows.iter().any(|change| change.row().integer(rowid) == Some(highest)).then(|| {
        format!(
            "this frees the highest rowid of {} ({highest}), which has no AUTOINCREMENT; reuse of it would block undo",
            table.name
        )
    }))
}

/// Merging a row into one of its own descendants makes the rows between them point round in a circle.
fn new_cycle(survey: &Survey, reference: &Reference, changes: &[Change]) -> Result<Option<String>> {
    let Reference { parent: table, targets, columns, condition, .. } = reference;
    let value = |row: &Record, at: &[usize]| table.comparable(targets, row.pick(at).values());
    let own = changes.iter().filter(|change| change.table.name == table.name);
    let repointed: Vec<&Record> = own
        .filter_map(|change| change.after.as_ref().filter(|row| row.pick(columns) != change.row().pick(columns)))
        .collect();
    let new_links: HashMap<Record, Record> =
        repointed.iter().map(|row| (value(row, targets), value(row, columns))).collect();
    let condition = format!("{} AND {}", table.matching(targets), condition.as_deref().unwrap_or("1"));
    let mut fetch = survey.catalog.db.prepare(&table.select(&condition))?;
    // Each row is walked once, and noted with the number of its walk and its step.
    let mut walked: HashMap<Record, (usize, usize)> = HashMap::default();
    for (walk, row) in repointed.iter().enumerate() {
        let (mut at, mut last_new) = (value(row, targets), None);
        for step in 0.. {
            match walked.get(&at) {
                Some(&(earlier, start)) if earlier == walk && last_new >= Some(start) => {
                    let (label, row) = (reference.label(), table.label(row));
                    return Ok(Some(format!("{label} would lead from {row} into a cycle; choose another survivor")));
                }
                None if !at.has_null() => walked.insert(at.clone(), (walk, step)),
                _ => break,
            };
            at = match new_links.get(&at) {
                Some(next) => {
                    last_new = Some(step);
                    next.clone()
                }
                None => fetch.first(at.values())?.map_or(Record::one(ValueRef::Null), |row| value(&row, columns)),
            };
        }
    }
    Ok(None)
}

/// For duplicates whose survivors no longer hold their text.
pub fn last_copies<'f>(mut stranded: impl Iterator<Item = &'f Follower>) -> Option<String> {
    let Follower { key, by, .. } = stranded.next()?;
    Some(format!(
        "{} retired duplicate(s) may be the last copies, because their survivor has been deleted or edited, such as {} \
         of {}; restore one to keep the text",
        stranded.count() + 1,
        key_name(key),
        key_name(by)
    ))
}

/// Names the columns in which rows that go hold something that their survivors do not. Keys and times always differ,
/// and the text of the rows that the call chose is what it chose them by.
pub(super) fn dropped_values(survey: &Survey, nodes: &[Node]) -> Result<Vec<String>> {
    let mut dropped: BTreeMap<&str, (&Table, usize, BTreeSet<usize>)> = BTreeMap::new();
    for (node, heir) in nodes.iter().filter_map(|node| Some((node, &nodes[node.heir?]))) {
        let (table, profile) = (&*node.table, survey.profile(&node.table)?);
        let mut columns = node.current().differences(heir.current());
        columns.retain(|&at| {
            let column = &table.columns[at];
            let is_time = profile.time == Some(at) || column.name.ends_with("_at") || column.name.ends_with("At");
            let is_mark = profile.mark.as_ref().is_some_and(|mark| mark.column == at);
            let is_chosen_by = node.fate == Fate::Selected && profile.text.contains(&at);
            let is_own = table.key.contains(&at) || table.rowid == Some(at) || column.is_generated;
            node.current().get(at) != ValueRef::Null && !(is_time || is_mark || is_chosen_by || is_own)
        });
        if !columns.is_empty() {
            let tally = dropped.entry(&table.name).or_insert((table, 0, BTreeSet::new()));
            tally.1 += 1;
            tally.2.extend(columns);
        }
    }
    let warning = |(table, rows, columns): (&Table, usize, BTreeSet<usize>)| {
        let names = table.names(&Vec::from_iter(columns)).join(", ");
        format!(
            "{rows} row(s) of {} differ from their survivors in {names}; only the journal keeps those values",
            table.name
        )
    };
    Ok(dropped.into_values().map(warning).collect())
}
