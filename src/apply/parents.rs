//! Tells the parents that a batch's rows pointed at from later rows that have taken their keys.
//!
//! Purge Ada's note, delete Ada, and add Bob, who gets her id. An undo must not give him her note. So the journal keeps
//! digests of each parent whose key could be handed on. It is still the same row if it has the same content, or the same
//! unique value, or the same time from before the batch, which no later row can have.
//!
//! Any parent with a counter is checked so. An owner is also checked where its key is a name, or no foreign key declares it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::undo::moves::Moves;
use crate::db::value::is_empty;
use crate::db::{Record, record};
use crate::error::{Result, catch_permanent, fail};
use crate::profile::{Basis, Role, infer};
use crate::references::Reference;
use crate::references::dangling::own_targets;
use crate::schema::{Change, Object, Table};
use crate::survey::Survey;
use crate::text::identifier::{is_among, is_random_id, stems};
use crate::time::{self, SECOND};

/// What the tables of owners, and the columns that name them, are called.
const OWNERS: &str = "user account person member customer agent tenant owner author creator";

/// The sets of columns by each of which a row can be known.
#[derive(Deserialize, Serialize)]
pub struct Signs {
    signs: Vec<Vec<String>>,
    /// The column that is pointed at. Formats 1 and 2 knew only the key.
    target: Option<String>,
}

pub struct Parents {
    pub table: String,
    pub signs: Signs,
    /// Each is a key, then a digest for each sign, or NULL where that proves nothing.
    pub rows: Vec<Record>,
}

fn is_of_owners(name: &str) -> bool {
    stems(name).iter().any(|word| is_among(word, OWNERS))
}

/// The references of a table's rows to keys that can pass to another row.
fn at_risk(survey: &Survey, child: &Rc<Table>) -> Result<Vec<Rc<Reference>>> {
    let (catalog, known) = (survey.catalog, survey.outgoing(child)?);
    let is_at_risk = |reference: &Reference| {
        let (parent, is_key) = (&reference.parent, reference.targets == reference.parent.key);
        let is_owner = is_of_owners(&parent.name) || is_of_owners(&reference.column_names());
        reference.targets.len() == 1
            && !reference.is_ignored()
            && !(is_key && parent.autoincrements)
            && (is_owner || (is_key && parent.has_integer_key()))
    };
    let mut references = known.to_vec();
    // The rows are gone by now, so only names can tell. A wrong guess costs no more than a question.
    let is_undeclared = |at: &usize| !known.iter().any(|reference| reference.columns.contains(at));
    for at in child.declared().into_iter().filter(is_undeclared).filter(|&at| is_of_owners(&child.columns[at].name)) {
        let last_word = |table: &&Object| stems(&table.name).pop().unwrap_or_default();
        let mut parents = Vec::from_iter(catalog.user_tables().filter(|table| is_among(&last_word(table), OWNERS)));
        let is_named = |table: &&Object| stems(&child.columns[at].name).contains(&last_word(table));
        if parents.iter().any(is_named) {
            parents.retain(is_named);
        }
        for parent in parents.into_iter().filter(|parent| parent.name != child.name) {
            let parent = catalog.table(&parent.name)?;
            for target in parent.unique_columns(catalog)?.into_iter().map(|at| vec![at]).chain([parent.key.clone()]) {
                references.push(Rc::new(Reference::plain(&parent, target, child.clone(), vec![at], Basis::Likely)));
            }
        }
    }
    references.retain(|reference| is_at_risk(reference));
    Ok(references)
}

pub fn note(survey: &Survey, changes: &[Change]) -> Result<Vec<Parents>> {
    let db = survey.catalog.db;
    let mut references = BTreeMap::new();
    let mut pointed_at: BTreeMap<(String, usize), (Rc<Table>, BTreeSet<Record>)> = BTreeMap::new();
    for run in changes.chunk_by(|a, b| Rc::ptr_eq(&a.table, &b.table)) {
        let child = &run[0].table;
        if !references.contains_key(&child.name) {
            references.insert(&child.name, at_risk(survey, child)?);
        }
        for reference in &references[&child.name] {
            let place = (reference.parent.name.clone(), reference.targets[0]);
            let (_, keys) = pointed_at.entry(place).or_insert((reference.parent.clone(), BTreeSet::new()));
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
    for ((_, target), (table, mut keys)) in pointed_at {
        keys.retain(|key| !key.get(0).as_bytes().is_ok_and(is_random_id));
        if keys.is_empty() {
            continue;
        }
        let Ok(profile) = catch_permanent(survey.profile(&table))? else { continue };
        let has_role = |roles: &[Role]| {
            Vec::from_iter(table.declared().into_iter().filter(|&at| at != target && roles.contains(&profile.role(at))))
        };
        let mut uniques = table.unique_columns(survey.catalog)?;
        uniques.extend(
            table.key.iter().filter(|_| table.key.len() == 1 && (table.autoincrements || !table.has_integer_key())),
        );
        uniques.retain(|&at| at != target);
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
        let mut fetch = db.prepare(&table.select(&table.matching(&[target])))?;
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
        let signs = Signs { signs, target: Some(table.columns[target].name.clone()) };
        noted.push(Parents { table: table.name.clone(), signs, rows });
    }
    Ok(noted)
}

/// A parent that is gone is left to the check for dangling references.
pub fn check(survey: &Survey, Parents { table, signs, rows }: &Parents, since: &Moves) -> Result<()> {
    let Ok(table) = catch_permanent(survey.catalog.table(table))? else { return Ok(()) };
    let Some(target) = signs.target.as_ref().map_or(Some(table.key[0]), |name| table.find(name)) else { return Ok(()) };
    let signs: Vec<Option<Vec<usize>>> = signs.signs.iter().map(|names| table.columns_named(names).ok()).collect();
    let mut fetch = survey.catalog.db.prepare(&table.select(&table.matching(&[target])))?;
    for noted in rows {
        let Some(row) = fetch.first(since.values(&table, &[target], &noted.pick(&[0])).values())? else { continue };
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
