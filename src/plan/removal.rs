//! Plans for purging, merging and relabelling: decides which survivor inherits from each row, and lets the [`Graph`]
//! follow the references. All the choices share one graph, since one table's cascade can reach another's rows.

use foldhash::{HashMap, HashSet};

use super::choice::{Choice, Treatment};
use super::graph::{Fate, Graph, NodeId};
use super::{LedgerWork, Part, Plan, cautions, combine};
use crate::db::Record;
use crate::db::value::key_name;
use crate::error::Result;

use crate::ledger::{Entry, Follower, Standing, State};

use crate::selection::Row;
use crate::survey::Survey;
use crate::verify::{Fault, Ground, Origin, Proof};
use crate::warning::Warnings;

pub(super) fn add(survey: &Survey, proof: &Proof, choices: &[Choice], plan: &mut Plan) -> Result<()> {
    let mut graph = Graph::new(survey, proof);
    for (position, choice) in choices.iter().enumerate() {
        let ledger = match &choice.treatment {
            Treatment::Remove { repoints } => {
                add_removals(&mut graph, position, choice, *repoints, &mut plan.warnings)?
            }
            Treatment::Relabel { column, map } => add_labels(&mut graph, position, choice, *column, &[*column], map)?,
            Treatment::Close { column, ends } => {
                add_labels(&mut graph, position, choice, *column, &choice.table.key, ends)?
            }
            Treatment::Mend => {
                for Row { key, values, .. } in choice.rows.iter().map(|chosen| &chosen.row) {
                    let id = graph.lose(&choice.table, values.clone());
                    graph.choose(id, Origin { choice: position, key: key.clone() }, choice.ground);
                }
                plan.mending_rules.extend(choice.rule);
                continue;
            }
            _ => continue,
        };
        plan.parts.push(Part::of(choice, ledger));
    }
    graph.settle()?;
    graph.find_holds(choices)?;
    cautions::of_graph(&graph, &Vec::from_iter(plan.parts.iter().map(|part| &part.table)), &mut plan.warnings)?;
    (plan.holds, plan.steps) = (std::mem::take(&mut graph.faults), graph.steps());
    plan.repairs = graph.mended_rows();
    plan.writes = graph.into_writes()?;
    Ok(())
}

/// Gives `column` the value that the map has for the columns `by`.
fn add_labels(
    graph: &mut Graph,
    position: usize,
    choice: &Choice,
    column: usize,
    by: &[usize],
    map: &HashMap<Record, Record>,
) -> Result<LedgerWork> {
    let table = &choice.table;
    let is_pointed_at = graph.survey.profile(table)?.is_pointed_at(graph.survey.catalog, &[column])?;
    for (count, row) in choice.rows.iter().map(|chosen| &chosen.row.values).enumerate() {
        graph.survey.catalog.db.tick_growing(count)?;
        if let Some(label) = map.get(&row.pick(by)) {
            let id = graph.node(table, row.clone());
            graph.choose(id, Origin { choice: position, key: row.pick(&table.key) }, choice.ground);
            graph.relabel(id, row.with(column, label.get(0)), is_pointed_at);
        }
    }
    Ok(LedgerWork::None)
}

fn add_removals(
    graph: &mut Graph,
    position: usize,
    choice: &Choice,
    repoints: bool,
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
    for Follower { key, by, .. } in duplicates().filter(is_stranded).filter(|_| choice.ground == Ground::Described) {
        let why = format!("it may be the last copy, as its survivor {} has been deleted or edited", key_name(by));
        graph.faults.push(Fault { origin: Origin { choice: position, key: key.clone() }, why, remedy: None });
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
            }
            survivor = survivors[end];
        }
        if let Some(survivor) = survivor.filter(|_| !choice.combine.is_empty()) {
            copies.entry(survivor).or_default().push(&row.values);
        }
        let id = graph.node(table, row.values.clone());
        graph.nodes[id].repoints = repoints;
        graph.choose(id, Origin { choice: position, key: row.key.clone() }, choice.ground);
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
        let filled = combine::combined_once(survey.catalog, choice, survivor, &copies, may_fill)?;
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
