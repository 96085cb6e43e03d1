//! Follows the removal of rows through every reference. A purge is a merge with no survivor.
//!
//! Each row that is reached becomes a [`Node`], linked to the parents that it is losing. Cascades are followed to
//! their end. Then each surviving child is edited, and those that turn into loops or collide are removed in turn,
//! which can start more cascades. This repeats until nothing moves.

use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::collide::Collisions;
use super::links::Links;
use super::{Change, Survey, Tally, Writes, cautions};
use crate::db::Record;
use crate::error::{Result, fail};
use crate::limits::MERGE_DEPTH;
use crate::profile::reference::{Action, Reference};
use crate::schema::Table;

/// Above this many removals, SQLite's scan of an unindexed child for each of them is worth avoiding.
const SCANS_TOLERATED: usize = 4;

pub type NodeId = usize;
/// A position in [`Ripple::links`].
pub type LinkId = usize;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Stays,
    /// Named by the call.
    Selected,
    /// Already gone from the table, or never there.
    Gone,
    Cascaded(LinkId),
    Merged,
}

pub struct Node {
    pub table: Rc<Table>,
    pub row: Record,
    pub fate: Fate,
    /// The row that takes over this one's references.
    pub heir: Option<NodeId>,
    /// The row with values filled in from its aliases.
    pub filled: Option<Record>,
    pub edited: Option<Record>,
    pub parents: SmallVec<[(LinkId, NodeId); 1]>,
    /// Its update needs a unique value that another row must first give up.
    pub waits: bool,
    is_explored: bool,
}

impl Node {
    pub fn current(&self) -> &Record {
        self.edited.as_ref().or(self.filled.as_ref()).unwrap_or(&self.row)
    }
}

/// What becomes of one pointer.
#[derive(Clone, PartialEq)]
pub enum Outcome {
    Unchanged,
    Repoint(NodeId, Record),
    Act(Action),
}

pub struct Ripple<'a> {
    pub survey: &'a Survey<'a>,
    pub nodes: Vec<Node>,
    pub links: Vec<Links>,
    pub warnings: Vec<String>,
    /// False makes every removal one without a survivor.
    pub repoints: bool,
    /// Leaves rows that a reference would refuse for as they are, with a warning.
    pub is_lenient: bool,
    by_locator: HashMap<(*const Table, Record), NodeId>,
    links_by_parent: HashMap<*const Table, std::ops::Range<LinkId>>,
    unexplored: Vec<NodeId>,
    removed: Vec<NodeId>,
}

impl<'a> Ripple<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        let (nodes, links, warnings, by_locator, links_by_parent, unexplored, removed) = Default::default();
        Self {
            survey,
            nodes,
            links,
            warnings,
            repoints: true,
            is_lenient: false,
            by_locator,
            links_by_parent,
            unexplored,
            removed,
        }
    }

    pub fn node(&mut self, table: &Rc<Table>, row: Record) -> NodeId {
        let key = (Rc::as_ptr(table), row.pick(&table.locator));
        if let Some(&known) = self.by_locator.get(&key) {
            return known;
        }
        self.by_locator.insert(key, self.nodes.len());
        self.add(table, row)
    }

    fn add(&mut self, table: &Rc<Table>, row: Record) -> NodeId {
        let (heir, filled, edited, parents, waits, is_explored) = Default::default();
        self.nodes.push(Node {
            table: table.clone(),
            row,
            fate: Fate::Stays,
            heir,
            filled,
            edited,
            parents,
            waits,
            is_explored,
        });
        self.nodes.len() - 1
    }

    /// Starts from a row that is no longer in its table.
    pub fn lose(&mut self, table: &Rc<Table>, row: Record) {
        let id = self.add(table, row);
        self.nodes[id].fate = Fate::Gone;
        self.unexplored.push(id);
    }

    pub fn remove(&mut self, id: NodeId, fate: Fate, heir: Option<NodeId>) -> Result<()> {
        let Node { table, row, .. } = &self.nodes[id];
        if fate != Fate::Selected && self.survey.profile(table)?.protects(self.survey.catalog.db, row)? {
            let cause = match fate {
                Fate::Cascaded(link) => format!("through {}", self.reference(link).label()),
                _ => "by merging it into an equal row".to_owned(),
            };
            fail!(
                "this would remove the protected row {} {cause}; unprotect it, or leave its parent out",
                table.label(row)
            );
        }
        let node = &mut self.nodes[id];
        (node.fate, node.heir) = (fate, heir);
        // A merged row keeps its edit, by which it is compared with its survivor.
        node.edited.take_if(|_| fate != Fate::Merged);
        self.removed.push(id);
        self.unexplored.push(id);
        Ok(())
    }

    pub fn reference(&self, link: LinkId) -> &Reference {
        &self.links[link].reference
    }

    /// Every reference to the same table as this one.
    pub fn siblings(&self, link: LinkId) -> std::ops::Range<LinkId> {
        self.links_by_parent[&Rc::as_ptr(&self.reference(link).parent)].clone()
    }

    fn survivor(&self, mut id: NodeId) -> Option<NodeId> {
        while self.nodes[id].fate != Fate::Stays {
            id = self.nodes[id].heir.filter(|_| self.repoints)?;
        }
        Some(id)
    }

    pub fn outcome(&self, link: LinkId, parent: NodeId) -> Outcome {
        let reference = self.reference(link);
        let Reference { child, columns, targets, .. } = reference;
        let value = self.nodes[parent].row.pick(targets);
        let new_value = self.survivor(parent).map(|heir| (heir, self.nodes[heir].current().pick(targets)));
        let stays = self.nodes[parent].fate == Fate::Stays;
        match (new_value, reference.action) {
            (Some((_, new_value)), _) if stays && new_value == value => Outcome::Unchanged,
            (_, Some(action)) if !stays || action == Action::Ignore => Outcome::Act(action),
            // A vector or an index entry describes its own row, and is no use to another.
            _ if child.module.is_some() && *columns == child.locator => Outcome::Act(Action::Delete),
            (Some((heir, new_value)), _) if !new_value.has_null() => Outcome::Repoint(heir, new_value),
            _ => Outcome::Act(reference.orphan.unwrap_or(Action::Null)),
        }
    }

    pub fn finish(mut self) -> Result<(Writes, Vec<String>)> {
        let mut collisions = Collisions::default();
        for round in 0.. {
            if round > MERGE_DEPTH {
                fail!(
                    "merging these rows forces more than {MERGE_DEPTH} further merges in a chain; merge the deeper rows first"
                );
            }
            self.explore()?;
            let mut has_moved = false;
            for id in 0..self.nodes.len() {
                self.survey.catalog.db.tick()?;
                has_moved |= self.edit(id)?;
            }
            if self.unexplored.is_empty() {
                collisions.resolve(&mut self)?;
            }
            if self.unexplored.is_empty() && !has_moved {
                break;
            }
        }
        self.into_writes()
    }

    /// Finds the children of the rows that are going or changing, and follows cascades.
    fn explore(&mut self) -> Result<()> {
        let db = self.survey.catalog.db;
        while !self.unexplored.is_empty() {
            let mut wave = std::mem::take(&mut self.unexplored);
            wave.retain(|&id| !std::mem::replace(&mut self.nodes[id].is_explored, true));
            wave.sort_by(|&a, &b| self.nodes[a].table.name.cmp(&self.nodes[b].table.name));
            let groups: Vec<&[NodeId]> =
                wave.chunk_by(|&a, &b| Rc::ptr_eq(&self.nodes[a].table, &self.nodes[b].table)).collect();
            for parents in groups {
                for link in self.links_to(&self.nodes[parents[0]].table.clone())? {
                    let reference = self.links[link].reference.clone();
                    let values: Vec<Record> =
                        parents.iter().map(|&id| self.nodes[id].row.pick(&reference.targets)).collect();
                    for (row, positions) in self.links[link].children(db, &values)? {
                        let child = self.node(&reference.child, row);
                        let children = [child].into_iter().chain(self.heir_filled_from(child, &reference.columns));
                        for (child, &at) in children.flat_map(|child| std::iter::repeat(child).zip(&positions)) {
                            self.nodes[child].parents.push((link, parents[at]));
                            let cascades = self.outcome(link, parents[at]) == Outcome::Act(Action::Delete);
                            if cascades && self.nodes[child].fate == Fate::Stays {
                                self.remove(child, Fate::Cascaded(link), None)?;
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The canonical that `fill` has given this alias's pointer.
    fn heir_filled_from(&self, alias: NodeId, columns: &[usize]) -> Option<NodeId> {
        self.nodes[alias].heir.filter(|&heir| {
            let Node { row, filled, .. } = &self.nodes[heir];
            let filled = filled.as_ref().map(|filled| filled.pick(columns));
            filled.is_some_and(|filled| filled != row.pick(columns) && filled == self.nodes[alias].row.pick(columns))
        })
    }

    fn links_to(&mut self, table: &Rc<Table>) -> Result<std::ops::Range<LinkId>> {
        if let Some(known) = self.links_by_parent.get(&Rc::as_ptr(table)) {
            return Ok(known.clone());
        }
        let first = self.links.len();
        for reference in self.survey.incoming(table)?.iter() {
            let is_custom =
                |&&at: &&usize| !["BINARY", "NOCASE", "RTRIM"].contains(&table.columns[at].collation.as_str());
            if let Some(&at) = reference.targets.iter().find(is_custom) {
                let column = &table.columns[at];
                fail!(
                    "cannot follow {}, because {}.{} has the custom collation {}; retire the rows instead",
                    reference.label(),
                    table.name,
                    column.name,
                    column.collation
                );
            }
            self.links.push(Links::new(self.survey.catalog.db, reference.clone())?);
        }
        self.links_by_parent.insert(Rc::as_ptr(table), first..self.links.len());
        Ok(first..self.links.len())
    }

    /// Brings a surviving row's edit up to date. True if that changed a value that other rows can point at.
    fn edit(&mut self, id: NodeId) -> Result<bool> {
        if self.nodes[id].fate != Fate::Stays || self.nodes[id].parents.is_empty() {
            return Ok(false);
        }
        let edit = self.edited(id)?;
        if let Some(link) = edit.removed_through {
            return self.remove(id, Fate::Cascaded(link), None).map(|()| true);
        }
        let differing = edit.row.differences(self.nodes[id].current());
        let profile = self.survey.profile(&self.nodes[id].table)?;
        let has_moved = !differing.is_empty() && profile.is_pointed_at(self.survey.catalog, &differing)?;
        let node = &mut self.nodes[id];
        node.edited = Some(edit.row).filter(|row| row != node.filled.as_ref().unwrap_or(&node.row));
        if has_moved && !self.nodes[id].is_explored {
            self.unexplored.push(id);
        }
        Ok(has_moved)
    }

    fn into_writes(mut self) -> Result<(Writes, Vec<String>)> {
        let mut writes = Writes::default();
        let names: Vec<String> = self.links.iter().map(|links| links.reference.column_names()).collect();
        let mut refused: Vec<(LinkId, NodeId, usize)> = Vec::new();
        for (id, node) in self.nodes.iter().enumerate() {
            self.survey.catalog.db.tick()?;
            let mut count = |link: LinkId, action| {
                Tally::count(&mut writes.references, &node.table.name, Some(&names[link]), action)
            };
            match node.fate {
                Fate::Cascaded(link) => count(link, "delete"),
                Fate::Merged => count(node.parents[0].0, "merge"),
                Fate::Selected | Fate::Gone => {}
                Fate::Stays => {
                    let edit = self.edited(id)?;
                    edit.actions.iter().for_each(|&(link, action)| count(link, action));
                    for link in edit.refused {
                        match refused.iter_mut().find(|known| known.0 == link) {
                            Some(known) => known.2 += 1,
                            None => refused.push((link, id, 1)),
                        }
                    }
                    writes.pauses_foreign_keys |= node.parents.iter().any(|&(link, parent)| {
                        let Reference { is_declared, columns, .. } = self.reference(link);
                        let is_held_until_later = node.waits
                            || node.filled.is_some()
                            || node.current().pick(columns) == node.row.pick(columns);
                        *is_declared
                            && self.outcome(link, parent) != Outcome::Unchanged
                            && (is_held_until_later
                                || self.nodes[parent].fate == Fate::Stays
                                || self.is_heir_filled(link, parent))
                    });
                }
            }
        }
        for (link, id, rows) in refused {
            let (reference, node) = (self.reference(link), &self.nodes[id]);
            let why = if reference.action.or(reference.orphan) == Some(Action::Refuse) {
                "is set to refuse"
            } else {
                "cannot be NULL"
            };
            let message = format!(
                "{} {why}, and would be left pointing at no row of {} in {rows} row(s), such as {}; \
                 to remove those too, add \"references\":{}",
                reference.label(),
                reference.parent.name,
                node.table.label(&node.row),
                reference.with_orphan("delete")
            );
            if self.is_lenient { self.warnings.push(message) } else { fail!("{message}") }
        }
        for links in &self.links {
            writes.pauses_foreign_keys |=
                links.reference.is_declared && !links.is_indexed && self.removed.len() > SCANS_TOLERATED;
            if links.unreadable_rows > 0 {
                let (label, rows) = (links.reference.label(), links.unreadable_rows);
                self.warnings.push(format!("{label} is not JSON in {rows} row(s), which were left as they are"));
            }
        }
        self.warnings.extend(cautions::dropped_values(self.survey, &self.nodes)?);
        let turns = self.turns_to_delete();
        let turn = |id: NodeId| turns.get(&Rc::as_ptr(&self.nodes[id].table));
        // SQLite would update a row that is about to go, if its parent went first.
        writes.pauses_foreign_keys |= self.removed.iter().any(|&id| {
            self.nodes[id]
                .parents
                .iter()
                .any(|&(link, parent)| self.reference(link).is_declared && turn(parent) <= turn(id))
        });
        writes.changes = self.ordered_changes(&turns);
        Ok((writes, self.warnings))
    }

    fn is_heir_filled(&self, link: LinkId, parent: NodeId) -> bool {
        let targets = &self.reference(link).targets;
        self.survivor(parent)
            .is_some_and(|heir| self.nodes[heir].current().pick(targets) != self.nodes[heir].row.pick(targets))
    }

    /// The tables that were reached last lose their rows first.
    fn turns_to_delete(&self) -> HashMap<*const Table, usize> {
        let mut turns = HashMap::default();
        for &id in &self.removed {
            let turn = usize::MAX - turns.len();
            turns.entry(Rc::as_ptr(&self.nodes[id].table)).or_insert(turn);
        }
        turns
    }

    /// Updates come first, so that no trigger or cascade takes a row that is to be kept. Deletes go from children to
    /// parents. Updates that need a value which a deleted row holds come last.
    fn ordered_changes(&mut self, turns: &HashMap<*const Table, usize>) -> Vec<Change> {
        let deleted = |&id: &NodeId| (1, turns[&Rc::as_ptr(&self.nodes[id].table)], id);
        let mut order: Vec<(usize, usize, NodeId)> = self.removed.iter().rev().map(deleted).collect();
        let updated =
            self.nodes.iter().enumerate().filter(|(_, node)| node.fate == Fate::Stays && *node.current() != node.row);
        order.extend(updated.map(|(id, node)| (if node.waits || node.filled.is_some() { 2 } else { 0 }, 0, id)));
        order.sort_by_key(|&(phase, table, _)| (phase, table));
        let change = |(_, _, id): (usize, usize, NodeId)| {
            let node = &mut self.nodes[id];
            let after = (node.fate == Fate::Stays).then(|| node.current().clone());
            Change { table: node.table.clone(), before: Some(std::mem::take(&mut node.row)), after }
        };
        order.into_iter().map(change).collect()
    }
}
