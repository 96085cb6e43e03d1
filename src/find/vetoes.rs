//! Why a row that looks like a copy must stay.
//!
//! Three chats are titled "New Chat", and hold the documents A, B and B. The second differs from the first in its
//! payload, so it is held, and leads a group of its own. The third is its copy. A veto that is about one row alone, such
//! as its being protected, then takes that row out of whatever group it is in.

use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use super::Source;
use super::item::{Group, Item, ItemId};
use super::settings::{Mode, Settings};
use crate::conversations;
use crate::db::Record;
use crate::db::value::{is_empty, whole};
use crate::error::{Result, catch_permanent};
use crate::ledger::decisions::Distinct;
use crate::profile::{Kind, Profile, Role, infer};
use crate::references::Reference;
use crate::references::children::Children;
use crate::schema::Table;
use crate::survey::Survey;
use crate::text::identifier::{is_opaque_id, is_random_id};

#[derive(Clone)]
pub enum Veto {
    Protected,
    /// What the two texts differ in.
    Wording(String),
    /// The copy holds something else in this column.
    Differs(usize),
    /// The copy's key is a name that it may be looked up by.
    Named(usize),
    /// The table is a transcript, or is derived.
    Kind,
    /// Each row is a conversation, whose lines would be mixed with the survivor's.
    Conversation,
    PointedAt(Rc<Reference>),
    Decided,
    Spared,
}

impl Veto {
    pub fn why(&self, profile: &Profile) -> String {
        let table = &profile.table;
        match self {
            Self::Protected => "protected".to_owned(),
            Self::Wording(difference) => difference.clone(),
            Self::Differs(at) => format!("differs in {}", table.columns[*at].name),
            Self::Named(at) => format!("its {} is a name of its own", table.columns[*at].name),
            Self::Kind if profile.kind.value == Kind::Derived => {
                format!("{} is derived from something else; give \"scope\" to clean it all the same", table.name)
            }
            Self::Kind => format!(
                "{} is a transcript, in which each row counts; give \"gap\", \"consecutive\" or \"scope\"",
                table.name
            ),
            Self::Conversation => {
                format!(
                    "each row of {} is a conversation, with lines of its own; give \"scope\" to join them all the same",
                    table.name
                )
            }
            Self::PointedAt(reference) => format!("{} seems to point at it", reference.label()),
            Self::Decided => "decided to be distinct".to_owned(),
            Self::Spared => "it was restored, or brought back by undo".to_owned(),
        }
    }
}

/// A row that resembles a survivor but stays.
pub struct Held {
    pub item: ItemId,
    pub against: ItemId,
    pub score: f64,
    pub veto: Veto,
}

type KeyTest = fn(&[u8]) -> bool;

pub struct Vetoes<'a> {
    source: &'a Source<'a>,
    settings: &'a Settings,
    items: &'a [Item],
    /// For each guarded column: whether a copy in which it is empty loses nothing.
    excuses_empty: Vec<bool>,
    distinct: Distinct,
}

impl<'a> Vetoes<'a> {
    pub fn new(source: &'a Source, settings: &'a Settings, items: &'a [Item]) -> Result<Self> {
        let table = source.table();
        let excuses_empty =
            table.names(&source.guarded).into_iter().map(|name| !infer::is_telling_when_empty(name)).collect();
        Ok(Self { source, settings, items, excuses_empty, distinct: Distinct::read(source.survey.catalog, table)? })
    }

    /// Takes groups whose copies are in `keep` order.
    pub fn apply(&self, alike: Vec<Group>, held: &mut Vec<Held>) -> Result<Vec<Group>> {
        let (profile, items) = (self.source.profile, self.items);
        let mut groups = if self.excuses_empty.is_empty() && self.distinct.is_empty() {
            alike
        } else {
            self.split_all(alike, held)?
        };

        let is_timed = self.settings.gap.is_some() || self.settings.is_consecutive();
        let is_off_limits = !profile.chosen.scope
            && (profile.kind.value == Kind::Derived || (profile.kind.value == Kind::Transcript && !is_timed));
        let holds_conversations = !profile.chosen.scope
            && !groups.is_empty()
            && catch_permanent(conversations::lines_of(self.source.survey, &profile.table))?
                .is_ok_and(|lines| !lines.is_empty());
        let mut pointed_at = HashMap::default();
        if self.settings.is_strict() && !is_off_limits && !groups.is_empty() {
            let copies = groups.iter().flat_map(|group| &group.copies).map(|(copy, _)| &items[*copy].key);
            pointed_at = likely_pointers(self.source.survey, &profile.table, copies)?;
        }
        let name_test = self.name_test();
        let veto = |item: &Item| {
            let last_key = || item.key.values().last().unwrap_or(ValueRef::Null);
            if item.is_protected {
                Some(Veto::Protected)
            } else if is_off_limits {
                Some(Veto::Kind)
            } else if holds_conversations {
                Some(Veto::Conversation)
            } else if let Some((at, _)) =
                name_test.filter(|(_, is_opaque)| last_key().as_str().is_ok_and(|key| !is_opaque(key.as_bytes())))
            {
                Some(Veto::Named(at))
            } else if self.source.spared.contains(&item.key) {
                Some(Veto::Spared)
            } else {
                pointed_at.get(&item.key).cloned().map(Veto::PointedAt)
            }
        };
        for Group { keep, copies } in &mut groups {
            self.source.db.tick()?;
            copies.retain(|&mut (item, score)| {
                let Some(veto) = veto(&items[item]) else { return true };
                held.push(Held { item, against: *keep, score, veto });
                false
            });
        }
        groups.retain(|group| !group.copies.is_empty());
        Ok(groups)
    }

    /// The key's last column, with the test for a value that says nothing, if a copy's key could be what it is known by.
    fn name_test(&self) -> Option<(usize, KeyTest)> {
        let profile = self.source.profile;
        let at = *profile.table.key.last().filter(|&&at| profile.role(at) == Role::Key)?;
        if infer::is_chosen_name(&profile.table.columns[at].name) && (self.settings.is_strict() || !profile.chosen.text)
        {
            Some((at, is_random_id))
        } else {
            self.settings.is_strict().then_some((at, is_opaque_id))
        }
    }

    fn split_all(&self, alike: Vec<Group>, held: &mut Vec<Held>) -> Result<Vec<Group>> {
        let mut groups = Vec::with_capacity(alike.len());
        for group in alike {
            let parts = self.split(group, held)?;
            groups.extend(
                parts
                    .into_iter()
                    .map(|part| part.group)
                    .filter(|group| group.copies.len() + 1 >= self.settings.min_group().max(2)),
            );
        }
        Ok(groups)
    }

    /// Takes out the copies that cannot join the survivor. Those that agree among themselves make further groups.
    fn split(&self, Group { keep, copies }: Group, held: &mut Vec<Held>) -> Result<Vec<Part>> {
        let mut parts = vec![self.part_led_by(keep)];
        let mut by_values: HashMap<Record, usize> = HashMap::default();
        for (copy, score) in copies {
            self.source.db.tick()?;
            let item = &self.items[copy];
            let Some(veto) = self.between(&parts[0], item) else {
                self.join(&mut parts[0], copy, score);
                continue;
            };
            // Two rows that are each similar to a third need not be similar to each other.
            let text = item.compared().filter(|_| self.settings.mode() == Mode::Similar);
            let position = *by_values.entry(item.guarded().chain(text).map(whole).collect()).or_insert(parts.len());
            match parts.get_mut(position) {
                Some(part) if self.between(part, item).is_none() => self.join(part, copy, 1.0),
                _ => {
                    held.push(Held { item: copy, against: keep, score, veto });
                    parts.push(self.part_led_by(copy));
                }
            }
        }
        Ok(parts)
    }

    fn part_led_by(&self, keep: ItemId) -> Part {
        let decided = if self.distinct.involves(&self.items[keep].key) { vec![keep] } else { Vec::new() };
        Part { group: Group { keep, copies: Default::default() }, decided }
    }

    fn join(&self, part: &mut Part, copy: ItemId, score: f64) {
        part.group.copies.push((copy, score));
        if self.distinct.involves(&self.items[copy].key) {
            part.decided.push(copy);
        }
    }

    fn between(&self, part: &Part, copy: &Item) -> Option<Veto> {
        if part.decided.iter().any(|&member| self.distinct.separates(&self.items[member].key, &copy.key)) {
            return Some(Veto::Decided);
        }
        let mut values = copy.guarded().zip(self.items[part.group.keep].guarded()).zip(&self.excuses_empty);
        let differing = values.position(|((own, kept), excuses)| {
            whole(own) != whole(kept) && !(is_empty(own) && (*excuses || is_empty(kept)))
        });
        differing.map(|at| Veto::Differs(self.source.guarded[at]))
    }
}

/// A group as it grows.
struct Part {
    group: Group,
    /// Its members that some decision is about. Two distinct rows must not meet in a third either.
    decided: Vec<ItemId>,
}

/// Those of these rows that a likely reference points at, by key.
pub fn likely_pointers<'k>(
    survey: &Survey,
    table: &Rc<Table>,
    keys: impl Iterator<Item = &'k Record> + Clone,
) -> Result<HashMap<Record, Rc<Reference>>> {
    let db = survey.catalog.db;
    let mut pointed_at = HashMap::default();
    for reference in survey.likely(table)?.iter() {
        let keys: Vec<&Record> = keys.clone().collect();
        let mut fetch = db.prepare(&format!(
            "SELECT {} FROM {} WHERE {}",
            table.list(&reference.targets),
            table.sql_name,
            table.matching(&table.key)
        ))?;
        let target = |key: &&Record| {
            if reference.targets == table.key {
                Ok((*key).clone())
            } else {
                fetch.first(key.values()).map(Option::unwrap_or_default)
            }
        };
        let targets = keys.iter().map(target).collect::<Result<Vec<Record>>>()?;
        for (_, positions) in Children::new(db, reference.clone())?.of(db, &targets)? {
            pointed_at.extend(positions.iter().map(|&at| (keys[at].clone(), reference.clone())));
        }
    }
    Ok(pointed_at)
}
