//! What the scan for repeats notes on its way, so that later steps need not read the whole table again.

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::Source;
use super::item::{Group, Item};
use super::order::framed;
use crate::db::Record;
use crate::text::frames;
use crate::verify::holds_numbers;

/// Looking a row up costs about as much as scanning this many.
const ROWS_PER_LOOKUP: usize = 4;

pub struct Notes {
    /// For each term of the scope and the text, whether any value could be a key, or a list of keys.
    has_numbers: Vec<bool>,
    /// The [`frames::ends`] of each row with a text. None where frames alone do not tell what may be a correction.
    ends: Option<Vec<[u32; 3]>>,
    /// Of the same rows, end to end.
    pub(super) locators: Record,
}

fn ends_of(text: Option<ValueRef>) -> [u32; 3] {
    frames::ends(&text.and_then(framed).unwrap_or_default())
}

impl Notes {
    pub fn new(source: &Source, is_exact: bool) -> Self {
        let profile = source.profile;
        let notes_ends =
            is_exact && profile.holds_events() && profile.text.len() == 1 && source.table().rowid.is_some();
        Self {
            has_numbers: vec![false; profile.scope.len() + profile.text.len()],
            ends: notes_ends.then(Vec::new),
            locators: Record::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, locator: &[ValueRef], compared: &[ValueRef], has_text: bool) {
        self.has_numbers.iter_mut().zip(compared).for_each(|(has, value)| *has = *has || holds_numbers(*value));
        if has_text {
            locator.iter().for_each(|value| self.locators.push(*value));
            if let Some(ends) = &mut self.ends {
                ends.push(ends_of(compared.last().copied()));
            }
        }
    }

    pub fn columns_without_numbers<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = usize> + 'a {
        let terms = source.profile.scope.iter().chain(&source.profile.text);
        terms.zip(&self.has_numbers).filter_map(|(term, has)| term.column().filter(|_| !has))
    }

    /// Takes out the groups of equal texts that share a frame with no other row, so that nothing can have corrected them.
    /// With them come the locators of all rows that may share one with the groups that are left, if those are few.
    pub fn take_lone(&self, items: &[Item], groups: &mut Vec<Group>) -> (Vec<Group>, Option<Vec<ValueRef<'_>>>) {
        let Some(rows) = &self.ends else { return (Vec::new(), None) };
        let own = Vec::from_iter(groups.iter().map(|group| ends_of(items[group.keep].compared().last())));
        let mut counts: HashMap<u32, u32> = own.iter().flatten().map(|&end| (end, 0)).collect();
        rows.as_flattened().iter().for_each(|end| counts.get_mut(end).into_iter().for_each(|count| *count += 1));

        let (mut lone, mut shared) = (Vec::with_capacity(groups.len()), HashSet::default());
        for (group, ends) in std::mem::take(groups).into_iter().zip(own) {
            if ends.iter().all(|end| counts[end] as usize == group.copies.len() + 1) {
                lone.push(group);
            } else {
                shared.extend(ends);
                groups.push(group);
            }
        }
        let sharing = self.locators.values().zip(rows).filter(|(_, ends)| ends.iter().any(|end| shared.contains(end)));
        let most = rows.len() / ROWS_PER_LOOKUP;
        let locators = Vec::from_iter(sharing.map(|(locator, _)| locator).take(most + 1));
        (lone, (locators.len() <= most).then_some(locators))
    }
}
