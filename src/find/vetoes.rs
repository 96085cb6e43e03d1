//! Why a row that looks like a copy must stay.
//!
//! Three chats are titled "New Chat", and hold the documents A, B and B. The second differs from the first, so it is held,
//! and leads a group of its own. The third is its copy. Whether rows differ is for the proof to say. A veto that is about
//! one row alone, such as its being protected, then takes that row out of whatever group it is in.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use super::Source;
use super::item::{Group, Item, ItemId};
use super::settings::{Mode, Settings};
use crate::conversations;
use crate::db::Record;
use crate::error::{Error, Result, catch_permanent};
use crate::ledger::decisions::Distinct;
use crate::profile::{Kind, infer};
use crate::references::Reference;
use crate::text::identifier::names_an_owner;
use crate::text::normalize::normalize;
use crate::text::nuance;
use crate::verify::{Essence, Place, Proof, Remedy};

/// Telling how two rows' children differ takes a query, so beyond this many pairs the last answer stands for the rest.
const EXPLAINED_BROODS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum VetoKind {
    Protected,
    /// It says something else, or somebody has decided that it does.
    Wording,
    Other,
}

pub struct Veto {
    pub kind: VetoKind,
    pub why: String,
    /// What would have to be declared for the row to go.
    pub remedies: Vec<Remedy>,
}

impl Veto {
    pub fn new(kind: VetoKind, why: impl Into<String>) -> Rc<Self> {
        Rc::new(Self { kind, why: why.into(), remedies: Vec::new() })
    }
}

/// A row that resembles a survivor but stays.
pub struct Held {
    pub item: ItemId,
    pub against: ItemId,
    pub score: f64,
    pub veto: Rc<Veto>,
}

/// The children that one reference gives the rows in groups.
struct Broods {
    reference: Rc<Reference>,
    /// For each item, the value by which it is pointed at, and a digest of its children.
    by_item: HashMap<ItemId, (Record, u64)>,
    explained: RefCell<Vec<Rc<Veto>>>,
}

pub struct Vetoes<'a> {
    source: &'a Source<'a>,
    settings: &'a Settings,
    items: &'a [Item],
    proof: Proof<'a>,
    distinct: Distinct,
    broods: Vec<Broods>,
    by_places: RefCell<HashMap<Vec<Place>, Rc<Veto>>>,
}

/// A group as it grows.
struct Forming {
    group: Group,
    /// Its members that some decision is about. Two distinct rows must not meet in a third either.
    decided: Vec<ItemId>,
}

impl<'a> Vetoes<'a> {
    pub fn new(source: &'a Source, settings: &'a Settings, items: &'a [Item], alike: &[Group]) -> Result<Self> {
        let (table, proof, mut broods) = (&source.profile.table, source.survey.proof(), Vec::new());
        let references =
            if alike.is_empty() { Ok(Vec::new()) } else { catch_permanent(proof.child_references(table))? };
        for reference in references.unwrap_or_default() {
            let members = Vec::from_iter(alike.iter().flat_map(Group::members));
            let sql = format!(
                "SELECT {} FROM {} WHERE {}",
                table.list(&reference.targets),
                table.sql_name,
                table.matching(&table.key)
            );
            let target = |&id: &ItemId| match reference.targets == table.key {
                true => Ok(items[id].key.clone()),
                false => source.db.first(&sql, items[id].key.values()).map(Option::unwrap_or_default),
            };
            let targets = members.iter().map(target).collect::<Result<Vec<Record>>>()?;
            let digests = proof.broods(&reference, &targets)?;
            let by_item = members.into_iter().zip(targets.into_iter().zip(digests)).collect();
            broods.push(Broods { reference, by_item, explained: RefCell::default() });
        }
        let distinct = Distinct::read(source.survey.catalog, table)?;
        Ok(Self { source, settings, items, proof, distinct, broods, by_places: RefCell::default() })
    }

    /// Splits groups, whose copies are in `keep` order, into those of rows that are really equal.
    pub fn split(&self, alike: Vec<Group>, held: &mut Vec<Held>) -> Result<Vec<Group>> {
        let mut groups = Vec::with_capacity(alike.len());
        for group in alike {
            self.source.db.tick()?;
            if group.copies.iter().all(|(copy, _)| self.is_plainly_equal(*copy, group.keep)) {
                groups.push(group);
            } else {
                groups.extend(self.split_one(group, held)?.into_iter().map(|forming| forming.group));
            }
        }
        groups.retain(|group| group.copies.len() + 1 >= self.settings.min_group().max(2));
        Ok(groups)
    }

    /// The usual case, told without building anything.
    #[inline]
    fn is_plainly_equal(&self, copy: ItemId, keep: ItemId) -> bool {
        let (copy, keep, likeness) = (&self.items[copy], &self.items[keep], &self.source.likeness);
        self.broods.is_empty()
            && self.distinct.is_empty()
            && copy.guarded().eq(keep.guarded())
            && copy.key.values().count() == 1
            && likeness.is_anonymous(&copy.key)
            && likeness.is_anonymous(&keep.key)
            && (self.settings.mode() == Mode::Exact || copy.compared().eq(keep.compared()))
    }

    fn split_one(&self, Group { keep, copies }: Group, held: &mut Vec<Held>) -> Result<Vec<Forming>> {
        let mut parts = vec![self.led_by(keep)];
        let mut by_values: HashMap<(Essence, Vec<u64>, Record), usize> = HashMap::default();
        let mut by_owners: HashMap<Essence, usize> = HashMap::default();
        for (copy, score) in copies {
            self.source.db.tick()?;
            let Some(veto) = self.between(&parts[0], copy)? else {
                self.join(&mut parts[0], copy, score);
                continue;
            };
            let item = &self.items[copy];
            // Two rows that are each similar to a third need not be similar to each other.
            let text =
                item.compared().filter(|_| self.settings.mode() == Mode::Similar || veto.kind == VetoKind::Wording);
            let children = self.broods.iter().map(|broods| broods.by_item[&copy].1).collect();
            let values = (self.source.likeness.essence(&self.source.row(item), None), children, text.collect());
            let owners = Essence::from_iter(
                values
                    .0
                    .iter()
                    .filter(|(place, _)| self.source.likeness.is_owner(place))
                    .map(|(a, b)| (a.clone(), b.clone())),
            );
            let (position, first_of_owner) =
                (*by_values.entry(values).or_insert(parts.len()), *by_owners.entry(owners).or_insert(parts.len()));
            match parts.get_mut(position) {
                Some(part) if self.between(part, copy)?.is_none() => self.join(part, copy, 1.0),
                _ => {
                    // How it differs from its own owner's row tells more than that another owner has the text too.
                    let own =
                        parts.get(first_of_owner).filter(|_| veto.kind == VetoKind::Other && veto.remedies.is_empty());
                    let own = own
                        .map(|part| Ok::<_, Error>(self.between(part, copy)?.map(|veto| (part.group.keep, veto))))
                        .transpose()?;
                    let (against, veto) = own.flatten().unwrap_or((keep, veto));
                    let veto = if item.is_protected { Veto::new(VetoKind::Protected, "protected") } else { veto };
                    held.push(Held { item: copy, against, score, veto });
                    parts.push(self.led_by(copy));
                }
            }
        }
        Ok(parts)
    }

    fn led_by(&self, keep: ItemId) -> Forming {
        let decided = if self.distinct.involves(&self.items[keep].key) { vec![keep] } else { Vec::new() };
        Forming { group: Group { keep, copies: Default::default() }, decided }
    }

    fn join(&self, part: &mut Forming, copy: ItemId, score: f64) {
        part.group.copies.push((copy, score));
        if self.distinct.involves(&self.items[copy].key) {
            part.decided.push(copy);
        }
    }

    fn between(&self, part: &Forming, copy: ItemId) -> Result<Option<Rc<Veto>>> {
        let (source, keep) = (self.source, part.group.keep);
        let (ours, theirs) = (&self.items[copy], &self.items[keep]);
        if part.decided.iter().any(|&member| self.distinct.separates(&self.items[member].key, &ours.key)) {
            return Ok(Some(Veto::new(VetoKind::Wording, "decided to be distinct")));
        }
        if self.settings.mode() != Mode::Exact && self.settings.hold != Some(false) {
            let [ours, theirs] = [ours, theirs].map(|item| item.text(source.profile.scope.len()));
            if ours != theirs
                && normalize(&ours) == normalize(&theirs)
                && let Some(why) = nuance::between(&ours, &theirs)
            {
                return Ok(Some(Veto::new(VetoKind::Wording, why)));
            }
        }
        let places = source.likeness.differences(&source.row(ours), &source.row(theirs));
        if !places.is_empty() {
            return Ok(Some(
                self.by_places.borrow_mut().entry(places).or_insert_with_key(|places| self.differs(places)).clone(),
            ));
        }
        let differing = self.broods.iter().find(|broods| broods.by_item[&copy].1 != broods.by_item[&keep].1);
        differing.map(|broods| self.other_children(broods, copy, keep)).transpose()
    }

    fn differs(&self, places: &[Place]) -> Rc<Veto> {
        let table = &self.source.profile.table;
        if let Some(owner) = places.iter().find(|place| self.source.likeness.is_owner(place)) {
            return Veto::new(VetoKind::Other, format!("differs in {}, which says whose it is", owner.describe(table)));
        }
        let why = match &places[0] {
            Place { column, .. } if table.key.contains(column) => {
                format!("its {} is a name of its own", table.columns[*column].name)
            }
            Place { column, .. } => format!("differs in {}", table.columns[*column].name),
        };
        // A preset's `*` makes a label of an owner that it has never heard of.
        let may_waive =
            !places.iter().any(|place| names_an_owner(place.name(table)) && self.source.profile.known().is_some());
        let remedy = may_waive.then(|| Remedy::Waive { table: table.clone(), places: places.to_vec() });
        Rc::new(Veto { kind: VetoKind::Other, why, remedies: Vec::from_iter(remedy) })
    }

    fn other_children(
        &self,
        Broods { reference, by_item, explained }: &Broods,
        copy: ItemId,
        keep: ItemId,
    ) -> Result<Rc<Veto>> {
        let (child, mut explained) = (&reference.child, explained.borrow_mut());
        if explained.len() < EXPLAINED_BROODS {
            let places = self.proof.brood_differences(reference, [copy, keep].map(|id| by_item[&id].0.clone()))?;
            let (mut why, likeness) =
                (format!("its rows in {} differ from its survivor's", child.name), self.proof.likeness(child)?);
            let remedy = match places.filter(|places| !places.is_empty()) {
                Some(places) => {
                    why += &format!(" in {}", places[0].describe(child));
                    (!places.iter().any(|place| likeness.is_owner(place) && !infer::names_a_session(place.name(child))))
                        .then(|| Remedy::Waive { table: child.clone(), places })
                }
                None => self.proof.remedy_to_join(reference)?,
            };
            explained.push(Rc::new(Veto { kind: VetoKind::Other, why, remedies: Vec::from_iter(remedy) }));
        }
        Ok(explained[explained.len() - 1].clone())
    }

    /// Takes out of the groups each row that must stay for its own sake.
    pub fn sift(&self, groups: &mut Vec<Group>, held: &mut Vec<Held>) -> Result<()> {
        let (profile, name) = (self.source.profile, &self.source.table().name);
        let is_timed = self.settings.gap.is_some() || self.settings.is_consecutive();
        let has_lines = || catch_permanent(conversations::lines_of(self.source.survey, &profile.table));
        let of_table = match profile.kind.value {
            _ if profile.chosen.scope || groups.is_empty() => None,
            Kind::Derived => {
                Some(format!("{name} is derived from something else; give \"scope\" to clean it all the same"))
            }
            Kind::Transcript if !is_timed => Some(format!(
                "{name} is a transcript, in which each row counts; give \"gap\", \"consecutive\" or \"scope\""
            )),
            _ if has_lines()?.is_ok_and(|lines| !lines.is_empty()) => Some(format!(
                "each row of {name} is a conversation, with lines of its own; give \"scope\" to join them all the same"
            )),
            _ => None,
        };
        let of_table = of_table.map(|why| Veto::new(VetoKind::Other, why));
        let (protected, spared) = (
            Veto::new(VetoKind::Protected, "protected"),
            Veto::new(VetoKind::Other, "it was restored, or brought back by undo"),
        );
        for Group { keep, copies } in groups.iter_mut() {
            self.source.db.tick()?;
            copies.retain(|&mut (id, score)| {
                let item = &self.items[id];
                let is_spared = || self.source.spared.contains(&item.key).then_some(&spared);
                let veto = item.is_protected.then_some(&protected).or(of_table.as_ref()).or_else(is_spared);
                held.extend(veto.map(|veto| Held { item: id, against: *keep, score, veto: veto.clone() }));
                veto.is_none()
            });
        }
        groups.retain(|group| !group.copies.is_empty());
        Ok(())
    }
}
