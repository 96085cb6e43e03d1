//! Tells the parents that a batch's rows pointed at from later rows that have taken their keys.
//!
//! Purge Ada's note, delete Ada, and add Bob, who gets her id. An undo must not give him her note. So the journal keeps
//! digests of each parent whose key could be handed on. It is still the same row if it has the same content, or the same
//! unique value, or the same time from before the batch, which no later row can have.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use crate::db::value::is_empty;
use crate::db::{Record, record};
use crate::error::{Result, catch_permanent, fail};
use crate::profile::{Role, infer};
use crate::references::dangling::own_targets;
use crate::schema::{Change, Table};
use crate::survey::Survey;
use crate::time::{self, SECOND};

/// The sets of columns by each of which a row can be known.
#[derive(Deserialize, Serialize)]
pub struct Signs {
    signs: Vec<Vec<String>>,
}

pub struct Parents {
    pub table: String,
    pub signs: Signs,
    /// Each is a key, then a digest for each sign, or NULL where that proves nothing.
    pub rows: Vec<Record>,
}

pub fn note(survey: &Survey, changes: &[Change]) -> Result<Vec<Parents>> {
    let db = survey.catalog.db;
    let mut pointed_at: BTreeMap<String, (Rc<Table>, BTreeSet<Record>)> = BTreeMap::new();
    for run in changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)) {
        for reference in survey.outgoing(&run[0].table)?.iter() {
            let parent = &reference.parent;
            if reference.is_ignored()
                || reference.targets != parent.key
                || !parent.has_integer_key()
                || parent.autoincrements
            {
                continue;
            }
            let (_, keys) = pointed_at.entry(parent.name.clone()).or_insert((parent.clone(), BTreeSet::new()));
            for (before, after) in
                run.iter().filter_map(|change| Some((change.before.as_ref()?, change.after.as_ref())))
            {
                let targets = own_targets(reference, before, after);
                if !targets.is_empty() && reference.applies_to(db, before)? {
                    keys.extend(targets);
                }
            }
        }
    }
    let mut noted = Vec::new();
    for (table, keys) in pointed_at.into_values() {
        let Ok(profile) = catch_permanent(survey.profile(&table))? else { continue };
        let has_role = |roles: &[Role]| {
            Vec::from_iter(table.declared().into_iter().filter(|&at| roles.contains(&profile.role(at))))
        };
        let uniques = table.unique_columns(survey.catalog)?;
        let mut content = has_role(if profile.text.is_empty() {
            &[Role::Payload, Role::Owner, Role::Time]
        } else {
            &[Role::Text, Role::Owner, Role::Time]
        });
        // Two people can share a name, and are told apart by an address.
        let tells_apart = |at: &usize| uniques.contains(at) || infer::is_contact(&table.columns[*at].name);
        content.extend(has_role(&[Role::Payload]).into_iter().filter(tells_apart));
        // Where the content is blank, as a user's biography may be, the other columns must agree too.
        let substance = has_role(&[Role::Text, Role::Payload]);
        let substance = Vec::from_iter(content.iter().copied().filter(|at| substance.contains(at)));
        let mut signs = vec![content, has_role(&[Role::Text, Role::Payload, Role::Label, Role::Owner, Role::Time])];
        signs.extend(uniques.into_iter().chain(profile.time).map(|at| vec![at]));
        let (clock, recently) = (profile.clock(db)?, time::now() - 2 * SECOND);
        let mut fetch = db.prepare(&table.select(&table.matching(&table.key)))?;
        let mut rows = Vec::new();
        for key in keys {
            let Some(row) = fetch.first(key.values())? else { continue };
            let digest = |(position, sign): (usize, &Vec<usize>)| {
                let is_old =
                    || clock.as_ref().and_then(|clock| clock.read(row.get(sign[0]))).is_some_and(|at| at < recently);
                let is_proof = match position {
                    0 => substance.iter().any(|&at| !is_empty(row.get(at))),
                    1 => true,
                    _ if Some(sign[0]) == profile.time => is_old(),
                    _ => row.get(sign[0]) != ValueRef::Null,
                };
                if is_proof { ValueRef::Integer(record::digest(row.pick(sign).values())) } else { ValueRef::Null }
            };
            rows.push(key.values().chain(signs.iter().enumerate().map(digest)).collect());
        }
        let signs = signs.iter().map(|sign| table.names(sign).into_iter().map(str::to_owned).collect()).collect();
        noted.push(Parents { table: table.name.clone(), signs: Signs { signs }, rows });
    }
    Ok(noted)
}

/// A parent that is gone is left to the check for dangling references.
pub fn check(survey: &Survey, Parents { table, signs, rows }: &Parents) -> Result<()> {
    let Ok(table) = catch_permanent(survey.catalog.table(table))? else { return Ok(()) };
    let signs: Vec<Option<Vec<usize>>> = signs.signs.iter().map(|names| table.columns_named(names).ok()).collect();
    let mut fetch = survey.catalog.db.prepare(&table.select(&table.matching(&table.key)))?;
    for noted in rows {
        let Some(row) = fetch.first([noted.get(0)])? else { continue };
        // A migration that took a column away has not changed which row this is.
        let agrees = |(sign, digest): (&Option<Vec<usize>>, ValueRef)| {
            sign.as_ref().is_none_or(|sign| digest == ValueRef::Integer(record::digest(row.pick(sign).values())))
        };
        if !signs.iter().zip(noted.values().skip(1)).any(agrees) {
            fail!(
                UndoConflict,
                "conflict: the rows that would return point at {}, which is no longer the row that it was; undo the later \
                 batch if one changed it, and give \"same_parents\":true only if you know that it was merely edited",
                table.label(&row)
            );
        }
    }
    Ok(())
}
