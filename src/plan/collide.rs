//! A repointed row that would equal another on a unique index, or on a reference's `unique`, is merged into that row.
//! So is a copy's child, where the survivor has an equal one.

use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::graph::{Fate, Graph, LinkId, NodeId, Outcome};
use crate::db::{Db, Record, quote};
use crate::error::Result;
use crate::references::children::HashedRows;
use crate::schema::{Affinity, Table, Unique, predicate};
use crate::verify::{Essence, Ground, Tie};
use std::collections::hash_map::Entry;

struct Constraint {
    table: Rc<Table>,
    unique: Unique,
    /// Works out a row's key, where that takes SQL.
    evaluate: Option<String>,
    holders: Holders,
}

enum Holders {
    Lookup(String),
    /// No index backs the constraint, so the table is scanned once, when first needed.
    Scan(Option<HashedRows>),
}

impl Constraint {
    fn new(table: &Rc<Table>, unique: Unique, is_indexed: bool) -> Self {
        let condition = unique.condition.as_deref().unwrap_or("1");
        let terms = quote::join(unique.terms.iter().map(|(term, _)| term), ", ");
        let stand_in = table.stand_in(&quote::name(&table.name), 1);
        let evaluate = (unique.condition.is_some() || unique.columns.len() < unique.terms.len())
            .then(|| format!("SELECT {terms} FROM {stand_in} WHERE {condition}"));
        let equal =
            unique.terms.iter().map(|(term, collation)| format!("({term}) = ? COLLATE {}", quote::name(collation)));
        let lookup = table.select(&format!("{} AND ({condition})", quote::join(equal, " AND ")));
        Self {
            table: table.clone(),
            unique,
            evaluate,
            holders: if is_indexed { Holders::Lookup(lookup) } else { Holders::Scan(None) },
        }
    }

    /// A row's key as it is and as it compares, unless the constraint leaves the row out.
    fn key(&self, db: &Db, row: &Record) -> Result<Option<(Record, Record)>> {
        let key = match &self.evaluate {
            Some(sql) => db.first(sql, row.values())?,
            None => Some(row.pick(&self.unique.columns)),
        };
        Ok(key.filter(|key| !key.has_null()).map(|key| {
            let comparable = comparable(&self.table, &self.unique, key.values());
            (key, comparable)
        }))
    }

    fn holders(&mut self, db: &Db, key: &Record, comparable_key: &Record) -> Result<Vec<Record>> {
        let Self { table, unique, .. } = self;
        match &mut self.holders {
            Holders::Lookup(sql) => db.all(sql, key.values()),
            Holders::Scan(scanned) => {
                if scanned.is_none() {
                    *scanned = Some(HashedRows::scan(
                        db,
                        table,
                        &unique.columns,
                        unique.condition.as_deref(),
                        |values, file| {
                            file(comparable(table, unique, values.iter().copied()));
                        },
                    )?);
                }
                let mut rows = scanned.as_ref().map_or(Ok(Vec::new()), |rows| rows.find(db, table, comparable_key))?;
                rows.retain(|row| comparable(table, unique, row.pick(&unique.columns).values()) == *comparable_key);
                Ok(rows)
            }
        }
    }
}

fn comparable<'v>(table: &Table, unique: &Unique, key: impl Iterator<Item = ValueRef<'v>>) -> Record {
    let mut comparable = Record::default();
    for (at, value) in key.enumerate() {
        let is_plain = unique.columns.len() == unique.terms.len();
        let affinity = if is_plain { table.columns[unique.columns[at]].affinity } else { Affinity::None };
        affinity.push_comparable(&unique.terms[at].1, value, &mut comparable);
    }
    comparable
}

#[derive(Default)]
pub struct Collisions {
    by_table: HashMap<String, Vec<Constraint>>,
    /// The children of each survivor, by what they hold.
    siblings: HashMap<(LinkId, NodeId), HashMap<Essence, Vec<NodeId>>>,
    /// How many of those a copy has matched with children of its own.
    matched: HashMap<(LinkId, NodeId, NodeId), usize>,
}

impl Collisions {
    pub fn resolve(&mut self, graph: &mut Graph) -> Result<()> {
        let db = graph.survey.catalog.db;
        let mut claimed: HashMap<(*const Table, usize, Record), NodeId> = HashMap::default();
        'rows: for id in 0..graph.nodes.len() {
            db.tick()?;
            let node = &graph.nodes[id];
            let is_repointed =
                |&(link, parent): &(usize, NodeId)| matches!(graph.outcome(link, parent), Outcome::Repoint(..));
            let has_new_values = node.is_relabelled || (node.edited.is_some() && node.parents.iter().any(is_repointed));
            if node.fate != Fate::Stays || !has_new_values {
                continue;
            }
            let table = node.table.clone();
            if let Some(sibling) = self.equal_sibling(graph, id)? {
                graph.remove(id, Fate::Merged, Some(sibling))?;
                continue;
            }
            if !self.by_table.contains_key(&table.name) {
                self.by_table.insert(table.name.clone(), constraints(graph, &table)?);
            }
            let (before, after) = (graph.nodes[id].row.clone(), graph.nodes[id].current().clone());
            let mut claims = Vec::new();
            for (at, constraint) in self.by_table.get_mut(&table.name).into_iter().flatten().enumerate() {
                let Some((key, comparable)) = constraint.key(db, &after)? else { continue };
                if constraint.key(db, &before)?.is_some_and(|old| old.1 == comparable) {
                    continue;
                }
                let claim = (Rc::as_ptr(&table), at, comparable);
                let mut rival = claimed.get(&claim).copied();
                for row in if rival.is_none() { constraint.holders(db, &key, &claim.2)? } else { Vec::new() } {
                    let holder = graph.node(&table, row);
                    let keeps_key =
                        constraint.key(db, graph.nodes[holder].current())?.is_some_and(|key| key.1 == claim.2);
                    if graph.nodes[holder].fate == Fate::Stays && keeps_key {
                        rival = rival.or(Some(holder));
                    } else {
                        graph.nodes[id].waits |= matches!(constraint.holders, Holders::Lookup(_));
                    }
                }
                if let Some(rival) = rival.filter(|&rival| rival != id) {
                    graph.remove(id, Fate::Merged, Some(rival))?;
                    continue 'rows;
                }
                claims.push((claim, id));
            }
            claimed.extend(claims);
        }
        Ok(())
    }

    fn equal_sibling(&mut self, graph: &mut Graph, id: NodeId) -> Result<Option<NodeId>> {
        for (link, parent) in graph.nodes[id].parents.clone() {
            let reference = graph.links[link].reference.clone();
            let Outcome::Repoint(survivor, value) = graph.outcome(link, parent) else { continue };
            if graph.ground(parent) != Some(Ground::Copy) || graph.proof.tie(&reference)? != Tie::Child {
                continue;
            }
            if let Entry::Vacant(entry) = self.siblings.entry((link, survivor)) {
                let siblings = entry.insert(HashMap::default());
                for (row, _) in graph.links[link].of(graph.survey.catalog.db, &[value])? {
                    let essence = graph.proof.child_essence(&reference, &row)?;
                    siblings.entry(essence).or_default().push(graph.node(&reference.child, row));
                }
            }
            // Its other pointers count as they will be, and this one as it was, since its values may echo the old parent.
            let node = &graph.nodes[id];
            let row = reference.columns.iter().fold(node.current().clone(), |row, &at| row.with(at, node.row.get(at)));
            let Some(equals) = self.siblings[&(link, survivor)].get(&graph.proof.child_essence(&reference, &row)?)
            else {
                continue;
            };
            let matched = self.matched.entry((link, parent, equals[0])).or_default();
            if let Some(&sibling) = equals.get(*matched).filter(|&&it| it != id && graph.survivor(it) != Some(id)) {
                *matched += 1;
                return Ok(Some(sibling));
            }
        }
        Ok(None)
    }
}

fn constraints(graph: &Graph, table: &Rc<Table>) -> Result<Vec<Constraint>> {
    let catalog = graph.survey.catalog;
    let mut constraints = Vec::new();
    for unique in if table.module.is_none() { table.uniques(catalog)? } else { Vec::new() } {
        let expressions = unique.terms.iter().map(|(term, _)| term).chain(&unique.condition);
        predicate::vet(catalog, &format!("an index of {}", table.name), &quote::join(expressions, " + "))?;
        constraints.push(Constraint::new(table, unique, true));
    }
    for reference in graph.links.iter().map(|links| &links.reference) {
        let is_known = |known: &Constraint| {
            known.unique.columns == reference.unique && known.unique.condition == reference.condition
        };
        if reference.child.name == table.name && !reference.unique.is_empty() && !constraints.iter().any(is_known) {
            let unique = Unique { condition: reference.condition.clone(), ..table.unique_on(reference.unique.clone()) };
            constraints.push(Constraint::new(table, unique, false));
        }
    }
    Ok(constraints)
}
