//! Finds duplicates. Nothing here writes.
//!
//! Every mode goes the same way: read the rows worth comparing, put them in classes, split each class where `gap` or
//! `consecutive` says so, and keep the first of each part in `keep` order.

pub mod aliases;
mod corpus;
mod join;
mod learn;
mod numbering;
pub mod pairs;
mod runs;
pub mod settings;
mod similar;
mod source;
mod survivors;

use std::borrow::Cow;

use indexmap::IndexMap;
use smallvec::SmallVec;

use self::runs::Splitter;
use self::settings::{Mode, Settings};
pub use self::source::{Item, Source};
use crate::db::Record;
use crate::error::Result;

/// A position in [`Found::items`].
pub type ItemId = usize;

/// Rows that belong together. Most have one copy or none, and millions of small allocations would cost more than the scan.
type Class = SmallVec<[ItemId; 2]>;

pub struct Group {
    pub keep: ItemId,
    /// Each copy with its score, in the order of their keys.
    pub copies: SmallVec<[(ItemId, f64); 1]>,
}

/// A row that resembles a survivor but stays.
pub struct Held {
    pub item: ItemId,
    pub against: ItemId,
    pub score: f64,
    pub why: String,
}

pub const PROTECTED: &str = "protected";

#[derive(Default)]
pub struct Found {
    pub items: Vec<Item>,
    /// Largest first.
    pub groups: Vec<Group>,
    pub held: Vec<Held>,
}

pub fn duplicates(source: &Source, settings: &Settings) -> Result<Found> {
    let mut items = match settings.mode {
        Mode::Exact | Mode::Normalized => source.repeated(settings.mode)?,
        Mode::Template | Mode::Similar => source.all()?,
    };
    items.sort_by(|a, b| a.key.cmp(&b.key));
    let splitter = Splitter::new(source, settings, &items)?;
    let (mut groups, mut held) = (Vec::new(), Vec::new());
    if settings.mode == Mode::Similar {
        (groups, held) = similar::groups(source, settings, &items, &splitter)?;
    } else {
        for class in classes(source, settings.mode, &items)?.into_iter().filter(|class| class.len() > 1) {
            source.db.tick()?;
            for run in splitter.runs(class) {
                groups.push(Group { keep: run[0], copies: run[1..].iter().map(|&copy| (copy, 1.0)).collect() });
            }
        }
    }
    groups.retain(|group| group.copies.len() + 1 >= settings.min_group);
    for Group { keep, copies } in &mut groups {
        copies.retain(|&mut (item, score)| {
            let is_protected = items[item].is_protected;
            held.extend(is_protected.then(|| Held { item, against: *keep, score, why: PROTECTED.to_owned() }));
            !is_protected
        });
        copies.sort_unstable_by_key(|(copy, _)| *copy);
    }
    groups.retain(|group| !group.copies.is_empty());
    groups.sort_by_key(|group| (std::cmp::Reverse(group.copies.len()), group.keep));
    held.sort_by_key(|held| held.item);
    Ok(Found { items, groups, held })
}

/// Rows whose scopes and forms are equal in full. A hash only ever nominates rows for this.
fn classes(source: &Source, mode: Mode, items: &[Item]) -> Result<Vec<Class>> {
    let mut classes: IndexMap<Cow<[u8]>, Class, foldhash::fast::RandomState> = IndexMap::default();
    let mut form = Record::default();
    for (id, item) in items.iter().enumerate() {
        source.db.tick()?;
        source.write_form(mode, item.compared(), &mut form)?;
        let (form, stored) = (form.bytes(), item.compared().0);
        let key = if form == stored { Cow::Borrowed(stored) } else { Cow::Owned(form.to_vec()) };
        classes.entry(key).or_default().push(id);
    }
    if mode == Mode::Template {
        return learn::join_templates(source.db, source.profile.scope.len(), classes.into_iter().collect());
    }
    Ok(classes.into_values().collect())
}
