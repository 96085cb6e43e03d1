//! Plans for purging, merging and relabelling: decides which survivor inherits from each row, and lets the [`Graph`]
//! follow the references. All the choices share one graph, since one table's cascade can reach another's rows.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::choice::{Choice, Treatment};
use super::graph::{Fate, Graph, NodeId};
use super::{LedgerWork, Part, Plan, Writes, cautions, combine};
use crate::db::Record;
use crate::error::{Result, catch_permanent, fail};
use crate::ledger::decisions::Distinct;
use crate::ledger::{Entry, Follower, Standing, State};
use crate::schema::{Table, Unique};
use crate::survey::Survey;
use crate::warning::{WarningKind, Warnings};

pub(super) fn add(survey: &Survey, choices: &mut [Choice], plan: &mut Plan) -> Result<()> {
    for choice in choices.iter_mut() {
        if matches!(choice.treatment, Treatment::Remove { .. } | Treatment::Relabel { .. }) {
            choice.skip(|chosen| chosen.row.is_protected.then(|| "protected".to_owned()));
        }
    }
    // Each round leaves out at least one row, and nearly always all that it must.
    loop {
        let mut graph = Graph::new(survey);
        let (mut parts, mut warnings, mut named_survivors) = (Vec::new(), Warnings::default(), Vec::new());
        for choice in choices.iter() {
            let ledger = match &choice.treatment {
                Treatment::Remove { repoints } => {
                    add_removals(&mut graph, choice, *repoints, &mut named_survivors, &mut warnings)?
                }
                Treatment::Relabel { column, map } => add_labels(&mut graph, choice, *column, map)?,
                _ => continue,
            };
            parts.push(Part::of(choice, ledger));
        }
        graph.settle()?;
        if skip_losses(&graph, choices)? {
            continue;
        }
        if let Some(lost) = named_survivors.iter().map(|&id| &graph.nodes[id]).find(|node| node.fate != Fate::Stays) {
            fail!(
                Refused,
                "a cascade would remove the survivor {}; give that reference the action \"null\"",
                lost.table.label(&lost.row)
            );
        }
        refuse_distinct_collisions(&graph)?;
        cautions::of_graph(&graph, false, &mut plan.warnings)?;
        plan.writes = graph.into_writes()?;
        plan.warnings.append(&warnings);
        cautions::of_changes(
            survey,
            &Vec::from_iter(parts.iter().map(|part| &part.table)),
            &plan.writes.changes,
            &mut plan.warnings,
        )?;
        plan.parts.extend(parts);
        return Ok(());
    }
}

/// A unique index can force two rows together that somebody has told apart.
fn refuse_distinct_collisions(graph: &Graph) -> Result<()> {
    let mut decided: HashMap<&str, Distinct> = HashMap::default();
    for (id, node) in graph.nodes.iter().enumerate().filter(|(_, node)| node.fate == Fate::Merged) {
        let (table, Some(survivor)) = (&node.table, graph.survivor(id).map(|id| &graph.nodes[id].row)) else {
            continue;
        };
        if !decided.contains_key(table.name.as_str()) {
            decided.insert(&table.name, Distinct::read(graph.survey.catalog, table)?);
        }
        if decided[table.name.as_str()].separates(&node.row.pick(&table.key), &survivor.pick(&table.key)) {
            fail!(
                Refused,
                "{} and {} would become one, but were decided to be distinct; leave them out, or undo the batch that decided so",
                table.label(&node.row),
                table.label(survivor)
            );
        }
    }
    Ok(())
}

/// False where every row that points at one of the table's can simply be repointed.
pub fn may_lose_children(survey: &Survey, table: &Rc<Table>) -> Result<bool> {
    for reference in survey.known(table)?.references.iter().filter(|reference| reference.child.module.is_none()) {
        let is_constrained = |unique: &Unique| unique.columns.iter().any(|at| reference.columns.contains(at));
        let can_collide =
            !reference.unique.is_empty() || reference.child.uniques(survey.catalog)?.iter().any(is_constrained);
        if (can_collide || reference.action.is_some()) && reference.child.has_rows(survey.catalog.db)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Retired rows get purged in time, so a strict choice does not retire a row that it would not purge.
pub(super) fn skip_later_losses(survey: &Survey, choice: &mut Choice) -> Result<()> {
    if !choice.is_strict || !may_lose_children(survey, &choice.table)? {
        return Ok(());
    }
    let mut trial = Choice { treatment: Treatment::Remove { repoints: true }, ..choice.clone() };
    if catch_permanent(add(survey, std::slice::from_mut(&mut trial), &mut Plan::default()))?.is_ok() {
        *choice = Choice { treatment: choice.treatment.clone(), ..trial };
    }
    Ok(())
}

/// Takes out of the strict choices each row whose removal loses something further on. True if there was one.
fn skip_losses(graph: &Graph, choices: &mut [Choice]) -> Result<bool> {
    if !choices.iter().any(|choice| choice.is_strict) {
        return Ok(false);
    }
    let mut reasons: HashMap<(&str, Record), String> = HashMap::default();
    for (id, why) in cautions::losses(graph)? {
        if let Some(origin) = graph.origin(id).map(|origin| &graph.nodes[origin]) {
            reasons.entry((&origin.table.name, origin.row.pick(&origin.table.key))).or_insert(why);
        }
    }
    let mut has_skipped = false;
    for choice in choices.iter_mut().filter(|choice| choice.is_strict && !reasons.is_empty()) {
        let (table, count) = (choice.table.clone(), choice.rows.len());
        choice.skip(|chosen| reasons.get(&(table.name.as_str(), chosen.row.key.clone())).cloned());
        has_skipped |= choice.rows.len() < count;
    }
    Ok(has_skipped)
}

fn add_labels(graph: &mut Graph, choice: &Choice, column: usize, map: &HashMap<Record, Record>) -> Result<LedgerWork> {
    let table = &choice.table;
    let is_pointed_at = graph.survey.profile(table)?.is_pointed_at(graph.survey.catalog, &[column])?;
    for (count, row) in choice.rows.iter().map(|chosen| &chosen.row.values).enumerate() {
        graph.survey.catalog.db.tick_growing(count)?;
        if let Some(label) = map.get(&row.pick(&[column])) {
            let id = graph.node(table, row.clone());
            graph.relabel(id, row.with(column, label.get(0)), is_pointed_at);
        }
    }
    Ok(LedgerWork::None)
}

fn add_removals(
    graph: &mut Graph,
    choice: &Choice,
    repoints: bool,
    named_survivors: &mut Vec<NodeId>,
    warnings: &mut Warnings,
) -> Result<LedgerWork> {
    let (survey, table) = (graph.survey, &choice.table);
    let (db, ledger, keys) = (survey.catalog.db, survey.ledger(table)?, choice.keys());
    let going: HashSet<&Record> = keys.iter().collect();
    let named: HashMap<&Record, &Record> = choice.survivors.iter().map(|row| (&row.key, &row.values)).collect();
    let mut next: HashMap<&Record, &Record> =
        choice.rows.iter().filter_map(|chosen| Some((&chosen.row.key, &choice.survivor_of(chosen)?.key))).collect();

    // A row that was retired as a duplicate goes to the survivor that the ledger names.
    let followers = ledger.followers_around(db, &keys)?;
    let duplicates = || followers.iter().filter(|follower| follower.state == Some(State::Duplicate));
    let is_stranded = |follower: &&Follower| {
        follower.standing != Standing::Intact && going.contains(&follower.key) && !next.contains_key(&follower.key)
    };
    if let Some(message) = cautions::last_copies(duplicates().filter(is_stranded)) {
        warnings.add(WarningKind::LastCopy, message);
    }
    for follower in
        duplicates().filter(|follower| follower.standing != Standing::Lost && !named.contains_key(&follower.key))
    {
        next.entry(&follower.key).or_insert(&follower.by);
    }
    let mut ends = chain_ends(&next, |_| false).unwrap_or_default();
    ends.retain(|key, end| going.contains(key) && !going.contains(end));

    let mut fetch = db.prepare(&table.select(&table.matching(&table.key)))?;
    let mut survivors: HashMap<&Record, Option<NodeId>> = HashMap::default();
    let mut copies: HashMap<NodeId, Vec<&Record>> = HashMap::default();
    for row in choice.rows.iter().map(|chosen| &chosen.row) {
        db.tick_growing(graph.nodes.len())?;
        let mut survivor = None;
        if let Some(&end) = ends.get(&row.key) {
            if !survivors.contains_key(end) {
                let values =
                    named.get(end).map_or_else(|| fetch.first(end.values()), |values| Ok(Some((*values).clone())))?;
                survivors.insert(end, values.map(|values| graph.node(table, values)));
                named_survivors.extend(survivors[end].filter(|_| named.contains_key(end)));
            }
            survivor = survivors[end];
        }
        if let Some(survivor) = survivor.filter(|_| !choice.combine.is_empty()) {
            copies.entry(survivor).or_default().push(&row.values);
        }
        let id = graph.node(table, row.values.clone());
        graph.nodes[id].repoints = repoints;
        graph.remove(id, Fate::Selected, survivor)?;
    }
    let references = if copies.is_empty() { Vec::new() } else { survey.incoming(table)? };
    for (id, copies) in copies {
        let survivor = &graph.nodes[id].row;
        // A pointer at a row that goes, or at the survivor itself, is not worth having.
        let may_fill = |at: usize, copy: &Record| {
            !references.iter().filter(|r| r.child.name == table.name && r.columns.contains(&at)).any(|r| {
                let key = table.comparable(&r.targets, copy.pick(&r.columns).values());
                r.json.is_some() || r.targets != table.key || going.contains(&key) || key == survivor.pick(&table.key)
            })
        };
        let filled = combine::combined(table, &choice.combine, survivor, &copies, may_fill)?;
        graph.nodes[id].filled = Some(filled).filter(|filled| filled != survivor);
    }

    let mut reassigned = Vec::new();
    for follower in followers.iter().filter(|follower| !going.contains(&follower.key)) {
        if let Some(end) = ends.get(&follower.by).filter(|end| ***end != follower.key) {
            reassigned.push(Entry {
                key: follower.key.clone(),
                by: Some(ledger.by(db, end)?),
                mark: None,
                has_long_value: false,
            });
        }
    }
    cautions::dependants(&followers, keys.iter().filter(|key| !ends.contains_key(key)), &going, warnings);
    Ok(LedgerWork::Reassign(reassigned))
}

/// Where each key's chain ends, or else a key on a cycle. A chain ends early at a key that `stays`.
pub fn chain_ends<'k>(
    next: &HashMap<&'k Record, &'k Record>,
    stays: impl Fn(&Record) -> bool,
) -> std::result::Result<HashMap<&'k Record, &'k Record>, &'k Record> {
    let mut ends: HashMap<&Record, &Record> = HashMap::with_capacity_and_hasher(next.len(), Default::default());
    let mut path = Vec::new();
    for (&start, &first) in next {
        path.push(start);
        let mut at = first;
        while let Some(&further) = next.get(at).filter(|_| !ends.contains_key(at) && !stays(at)) {
            if path.len() > next.len() {
                return Err(at);
            }
            path.push(at);
            at = further;
        }
        let end = ends.get(at).copied().filter(|_| !stays(at)).unwrap_or(at);
        ends.extend(path.drain(..).map(|key| (key, end)));
    }
    Ok(ends)
}

/// Tidies up after rows that are already gone. `lost` gives each with its table; a row needs only its key.
///
/// Where it `is_lenient`, a row that a reference would refuse for is left as it is, with a warning.
pub fn after_loss(
    survey: &Survey,
    lost: Vec<(Rc<Table>, Record)>,
    is_lenient: bool,
    warnings: &mut Warnings,
) -> Result<Writes> {
    let mut graph = Graph::new(survey);
    for (table, row) in lost {
        graph.lose(&table, row);
    }
    graph.settle()?;
    cautions::of_graph(&graph, is_lenient, warnings)?;
    graph.into_writes()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rusqlite::types::ValueRef;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn chains_end_where_walking_them_does(map in prop::collection::btree_map(0..8usize, 0..12usize, 0..8)) {
            let keys: Vec<Record> = (0..12).map(|key| Record::one(ValueRef::Integer(key))).collect();
            let next = map.iter().map(|(&from, &to)| (&keys[from], &keys[to])).collect();
            let walk = |from: usize| std::iter::successors(Some(from), |at| map.get(at).copied()).take(20).last().filter(|end| !map.contains_key(end));
            let walked: Option<HashMap<_, _>> = map.keys().map(|&from| Some((&keys[from], &keys[walk(from)?]))).collect();
            prop_assert_eq!(chain_ends(&next, |_| false).ok(), walked);
        }
    }
}
