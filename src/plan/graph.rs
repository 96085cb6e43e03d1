//! The rows that a removal reaches, and how each is tied to the parents that it is losing.

use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::db::Record;
use crate::error::Result;
use crate::profile::Action;
use crate::references::Reference;
use crate::references::children::Children;
use crate::schema::Table;
use crate::survey::Survey;
use crate::verify::{Fault, Ground, Origin, Proof, Remedy};

pub type NodeId = usize;
/// A position in [`Graph::links`].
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
    /// For a row that goes or is relabelled: the chosen row that led to it, as a position in [`Graph::origins`].
    pub origin: Option<usize>,
    /// The row that takes over this one's references.
    pub survivor: Option<NodeId>,
    /// The row with the values that the call itself gives it: those of its copies, or a new label.
    pub filled: Option<Record>,
    pub edited: Option<Record>,
    pub parents: SmallVec<[(LinkId, NodeId); 1]>,
    /// Its update needs a unique value that another row must first give up.
    pub waits: bool,
    pub is_explored: bool,
    /// False where its references are not to go to its survivor.
    pub repoints: bool,
    /// Its own label changes, which can make it collide with another row.
    pub is_relabelled: bool,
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

pub struct Graph<'a> {
    pub survey: &'a Survey<'a>,
    pub proof: &'a Proof<'a>,
    pub origins: Vec<(Origin, Ground)>,
    /// Why chosen rows must stay, as far as planning has shown.
    pub faults: Vec<Fault>,
    pub nodes: Vec<Node>,
    pub links: Vec<Children>,
    pub links_by_parent: HashMap<*const Table, Range<LinkId>>,
    /// Rows that go or change, whose children have not been looked for.
    pub unexplored: Vec<NodeId>,
    /// In the order in which they were reached.
    pub removed: Vec<NodeId>,
    by_locator: HashMap<(*const Table, Record), NodeId>,
}

impl<'a> Graph<'a> {
    pub fn new(survey: &'a Survey<'a>, proof: &'a Proof<'a>) -> Self {
        Self {
            survey,
            proof,
            origins: Vec::new(),
            faults: Vec::new(),
            nodes: Vec::new(),
            links: Vec::new(),
            links_by_parent: HashMap::default(),
            unexplored: Vec::new(),
            removed: Vec::new(),
            by_locator: HashMap::default(),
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
        self.nodes.push(Node {
            table: table.clone(),
            row,
            fate: Fate::Stays,
            origin: None,
            survivor: None,
            filled: None,
            edited: None,
            parents: SmallVec::new(),
            waits: false,
            is_explored: false,
            is_relabelled: false,
            repoints: true,
        });
        self.nodes.len() - 1
    }

    /// Gives a row new values. Rows that point at the old ones follow.
    pub fn relabel(&mut self, id: NodeId, row: Record, is_pointed_at: bool) {
        (self.nodes[id].filled, self.nodes[id].is_relabelled) = (Some(row), true);
        if is_pointed_at {
            self.unexplored.push(id);
        }
    }

    /// Notes that the call chose this row.
    pub fn choose(&mut self, id: NodeId, origin: Origin, ground: Ground) {
        self.nodes[id].origin = Some(self.origins.len());
        self.origins.push((origin, ground));
    }

    /// What was stated of the chosen row that led to this one.
    pub fn ground(&self, id: NodeId) -> Option<Ground> {
        self.origin(id).map(|at| self.origins[at].1)
    }

    /// For a row that stays, that of a parent which it is losing.
    pub fn origin(&self, mut id: NodeId) -> Option<usize> {
        for _ in 0..self.nodes.len() {
            let node = &self.nodes[id];
            let known = node.origin.or_else(|| node.parents.iter().find_map(|&(_, parent)| self.nodes[parent].origin));
            if known.is_some() {
                return known;
            }
            id = node.parents.first()?.1;
        }
        None
    }

    /// Holds back the chosen row that led to this one.
    pub fn blame(&mut self, id: NodeId, why: String, remedy: Option<Remedy>) {
        let origin = self.origins[self.origin(id).expect("every row is reached from a chosen one")].0.clone();
        self.faults.push(Fault { origin, why, remedy });
    }

    /// Starts from a row that is no longer in its table.
    pub fn lose(&mut self, table: &Rc<Table>, row: Record) -> NodeId {
        let id = self.add(table, row);
        self.nodes[id].fate = Fate::Gone;
        self.unexplored.push(id);
        id
    }

    pub fn remove(&mut self, id: NodeId, fate: Fate, survivor: Option<NodeId>) -> Result<()> {
        let lost_parent = self.nodes[id].parents.iter().rfind(|(link, _)| fate == Fate::Cascaded(*link));
        self.nodes[id].origin = self.origin(lost_parent.map_or(id, |&(_, parent)| parent));
        let Node { table, row, .. } = &self.nodes[id];
        if fate != Fate::Selected && self.survey.profile(table)?.protects(self.survey.catalog.db, row)? {
            let cause = match fate {
                Fate::Cascaded(link) => format!("through {}", self.reference(link).label()),
                _ => "by merging it into an equal row".to_owned(),
            };
            let why = format!(
                "this would remove the protected row {} {cause}; unprotect it, or leave its parent out",
                table.label(row)
            );
            self.blame(id, why, None);
        }
        let node = &mut self.nodes[id];
        (node.fate, node.survivor) = (fate, survivor);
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
    pub fn siblings(&self, link: LinkId) -> Range<LinkId> {
        self.links_by_parent[&Rc::as_ptr(&self.reference(link).parent)].clone()
    }

    pub fn survivor(&self, mut id: NodeId) -> Option<NodeId> {
        while self.nodes[id].fate != Fate::Stays {
            id = self.nodes[id].survivor.filter(|_| self.nodes[id].repoints)?;
        }
        Some(id)
    }

    pub fn outcome(&self, link: LinkId, parent: NodeId) -> Outcome {
        let reference = self.reference(link);
        let targets = &reference.targets;
        let value = self.nodes[parent].row.pick(targets);
        let new_value = self.survivor(parent).map(|survivor| (survivor, self.nodes[survivor].current().pick(targets)));
        let stays = self.nodes[parent].fate == Fate::Stays;
        match (new_value, reference.action) {
            (Some((_, new_value)), _) if stays && new_value == value => Outcome::Unchanged,
            (_, Some(action)) if !stays || action == Action::Ignore => Outcome::Act(action),
            (None, _) if reference.is_kept_by_trigger && self.nodes[parent].fate != Fate::Gone => Outcome::Unchanged,
            _ if reference.is_attachment() && reference.is_kept_by_trigger && !stays => Outcome::Unchanged,
            _ if reference.is_attachment() => Outcome::Act(Action::Delete),
            // What was made from one text is no use to another.
            _ if reference.is_derived && !stays && self.ground(parent) != Some(Ground::Copy) => {
                Outcome::Act(Action::Delete)
            }
            (Some((survivor, new_value)), _) if !new_value.has_null() => Outcome::Repoint(survivor, new_value),
            _ => Outcome::Act(reference.orphan.unwrap_or(Action::Null)),
        }
    }
}
