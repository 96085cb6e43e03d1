//! A row as the finders see it.

use rusqlite::types::ValueRef;
use smallvec::SmallVec;

use crate::db::value::to_bytes;
use crate::db::{Record, Values};
use crate::time::Micros;

/// A position among the candidates.
pub type ItemId = usize;

/// Rows that belong together. Most have one copy or none, and millions of small allocations would cost more than the scan.
pub type Class = SmallVec<[ItemId; 2]>;

#[derive(Clone)]
pub struct Group {
    pub keep: ItemId,
    /// Each copy with its score.
    pub copies: SmallVec<[(ItemId, f64); 1]>,
}

impl Group {
    /// The survivor, then its copies.
    pub fn members(&self) -> impl Iterator<Item = ItemId> {
        [self.keep].into_iter().chain(self.copies.iter().map(|(copy, _)| *copy))
    }

    pub fn min_score(&self) -> f64 {
        self.copies.iter().map(|(_, score)| *score).fold(1.0, f64::min)
    }

    fn timed<'i>(&self, items: &'i [Item]) -> impl Iterator<Item = &'i Item> {
        self.copies.iter().map(|(copy, _)| &items[*copy]).chain([&items[self.keep]]).filter(|item| item.at.is_some())
    }

    /// As stored.
    pub fn first_time<'i>(&self, items: &'i [Item]) -> ValueRef<'i> {
        self.timed(items).min_by_key(|item| item.at).map_or(ValueRef::Null, Item::stored_time)
    }

    pub fn last_time<'i>(&self, items: &'i [Item]) -> ValueRef<'i> {
        self.timed(items).max_by_key(|item| item.at).map_or(ValueRef::Null, Item::stored_time)
    }
}

pub struct Item {
    pub key: Record,
    /// The time as stored, the columns that vetoes compare, the scope, then the text.
    pub(super) values: Record,
    pub(super) guarded_width: u16,
    pub at: Option<Micros>,
    pub is_protected: bool,
}

impl Item {
    pub fn stored_time(&self) -> ValueRef<'_> {
        self.values.get(0)
    }

    pub fn guarded(&self) -> impl Iterator<Item = ValueRef<'_>> + Clone {
        self.values.values().skip(1).take(self.guarded_width.into())
    }

    /// The scope, then the text.
    pub fn compared(&self) -> Values<'_> {
        let mut values = self.values.values();
        values.nth(self.guarded_width.into());
        values
    }

    pub fn show(&self, scope_width: usize, shown: &mut Vec<u8>) {
        show(self.compared().skip(scope_width), shown);
    }

    pub fn text(&self, scope_width: usize) -> String {
        shown(self.compared().skip(scope_width))
    }
}

/// So many groups are worked on together, after [`warm`] has fetched their rows.
pub const GROUPS_PER_WARMING: usize = 64;

/// Reads a little of each item in one tight loop. A copy lies anywhere among the items, and here the misses of the cache
/// overlap, which later would come one after another.
pub fn warm(items: &[Item], ids: impl Iterator<Item = ItemId>) {
    std::hint::black_box(
        ids.fold(0, |all, id| {
            all ^ u8::from(items[id].is_protected) ^ items[id].key.touch() ^ items[id].values.touch()
        }),
    );
}

pub fn shown<'v>(texts: impl Iterator<Item = ValueRef<'v>>) -> String {
    let mut shown = Vec::new();
    show(texts, &mut shown);
    String::from_utf8(shown).unwrap_or_default()
}

/// Fills an empty buffer with UTF-8: the text columns that hold something, a line each.
pub fn show<'v>(texts: impl Iterator<Item = ValueRef<'v>>, shown: &mut Vec<u8>) {
    for part in texts.map(to_bytes).filter(|part| !part.is_empty()) {
        if !shown.is_empty() {
            shown.push(b'\n');
        }
        shown.extend_from_slice(&part);
    }
    if str::from_utf8(shown).is_err() {
        *shown = String::from_utf8_lossy(shown).into_owned().into_bytes();
    }
}
