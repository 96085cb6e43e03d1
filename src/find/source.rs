//! Reads the rows that a finder looks at.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use rusqlite::types::ValueRef;

use super::settings::Mode;
use crate::db::value::{self, to_bytes};
use crate::db::{Db, NO_PARAMS, Record, Values, quote};
use crate::error::Result;
use crate::ledger::Ledger;
use crate::options::Options;
use crate::profile::Profile;
use crate::schema::{Affinity, Catalog, Table, predicate};
use crate::text::normalize::{fold_into, normalize};
use crate::text::{self, template::template};
use crate::time::{self, Micros};

const ROWS_PER_FETCH: usize = 900;

pub struct Item {
    pub key: Record,
    /// The time as stored, the scope, then the text.
    values: Record,
    pub at: Option<Micros>,
    pub is_protected: bool,
}

impl Item {
    pub fn stored_time(&self) -> ValueRef<'_> {
        self.values.get(0)
    }

    /// The scope, then the text.
    pub fn compared(&self) -> Values<'_> {
        let mut values = self.values.values();
        values.next();
        values
    }

    pub fn show(&self, scope_width: usize, shown: &mut Vec<u8>) {
        show(self.compared().skip(scope_width), shown);
    }
}

/// Fills an empty buffer with UTF-8: the text columns that hold something, a line each.
pub fn show<'v>(texts: impl Iterator<Item = ValueRef<'v>>, shown: &mut Vec<u8>) {
    for part in texts.map(to_bytes).filter(|part| !part.is_empty()) {
        shown.extend((!shown.is_empty()).then_some(b'\n'));
        shown.extend_from_slice(&part);
    }
    if str::from_utf8(shown).is_err() {
        *shown = String::from_utf8_lossy(shown).into_owned().into_bytes();
    }
}

/// Appends the text as `similar` compares it: its columns folded, with a space between.
pub fn push_folded<'v>(texts: impl Iterator<Item = ValueRef<'v>>, folded: &mut String) -> Result<()> {
    let first = folded.len();
    for part in texts.map(to_bytes) {
        let length = folded.len();
        folded.extend((length > first).then_some(' '));
        let start = folded.len();
        fold_into(&text::decode(&part)?, folded);
        if folded.len() == start {
            folded.truncate(length);
        }
    }
    Ok(())
}

pub struct Source<'a> {
    pub db: &'a Db,
    pub catalog: &'a Catalog<'a>,
    pub profile: &'a Profile,
    pub ledger: Ledger,
    /// The call's `where`.
    pub condition: String,
}

impl<'a> Source<'a> {
    pub fn new(catalog: &'a Catalog, profile: &'a Profile, options: &Options) -> Result<Self> {
        let table = &profile.table;
        let condition =
            options.text("where")?.map(|sql| predicate::checked(catalog, table, "where", sql)).transpose()?;
        let ledger = Ledger::open(catalog, profile)?;
        Ok(Self { db: catalog.db, catalog, profile, ledger, condition: condition.unwrap_or("1".into()) })
    }

    pub fn table(&self) -> &Table {
        &self.profile.table
    }

    /// The scope columns, then the text columns.
    pub fn compared_sql(&self) -> Vec<String> {
        self.table().quoted(&[self.profile.scope.as_slice(), &self.profile.text].concat())
    }

    pub fn time_sql(&self) -> String {
        self.profile.time.map_or("NULL".to_owned(), |at| self.table().list(&[at]))
    }

    /// Live rows that are not excluded.
    pub fn eligible_sql(&self) -> String {
        format!("NOT {} AND {}", self.profile.excluded, self.ledger.is_live_sql(false))
    }

    fn has_text(&self, compared: &[ValueRef]) -> bool {
        compared[self.profile.scope.len()..].iter().any(|value| match value {
            ValueRef::Null => false,
            ValueRef::Text(bytes) if bytes.first().is_some_and(u8::is_ascii_graphic) => true,
            ValueRef::Text(bytes) => str::from_utf8(bytes).ok().is_none_or(|text| !text.trim().is_empty()),
            other => !to_bytes(*other).is_empty(),
        })
    }

    fn read<'v>(
        &self,
        condition: &str,
        params: impl IntoIterator<Item = ValueRef<'v>>,
        items: &mut Vec<Item>,
    ) -> Result<()> {
        let table = self.table();
        let columns =
            [table.quoted(&table.key), vec![self.profile.protected.clone(), self.time_sql()], self.compared_sql()]
                .concat();
        self.db.scan(&columns, &table.sql_name, &format!("{condition} AND {}", self.eligible_sql()), params, |values| {
            let (key, values) = values.split_at(table.key.len());
            if self.has_text(&values[2..]) && !key.contains(&ValueRef::Null) {
                items.push(Item {
                    key: Record::of(key),
                    values: Record::of(&values[1..]),
                    at: time::read(values[1]),
                    is_protected: values[0] == ValueRef::Integer(1),
                });
            }
            Ok(())
        })
    }

    pub fn all(&self) -> Result<Vec<Item>> {
        self.profile.require_text()?;
        let mut items = Vec::new();
        self.read(&self.condition, NO_PARAMS, &mut items)?;
        Ok(items)
    }

    /// The rows whose form may be another's too. One scan keeps only a hash and a locator for each row.
    pub fn repeated(&self, mode: Mode) -> Result<Vec<Item>> {
        self.profile.require_text()?;
        let table = self.table();
        let width = table.locator.len();
        let hasher = RandomState::default();
        let (mut hashes, mut locators, mut form) = (Vec::new(), Record::default(), Record::default());
        let is_plain =
            mode == Mode::Exact && self.profile.scope.iter().all(|&at| table.columns[at].collation == "BINARY");
        let columns = [table.quoted(&table.locator), self.compared_sql()].concat();
        self.db.scan(&columns, &table.sql_name, &self.condition, NO_PARAMS, |values| {
            let (locator, compared) = values.split_at(width);
            if self.has_text(compared) {
                hashes.push(if is_plain {
                    hasher.hash_one(Plain(compared))
                } else {
                    self.write_form(mode, compared.iter().copied(), &mut form)?;
                    hasher.hash_one(form.bytes())
                });
                locator.iter().for_each(|value| locators.push(*value));
            }
            Ok(())
        })?;

        let (mut wanted, mut values) = (Vec::new(), locators.values());
        for is_repeated in repeats(&hashes) {
            wanted.extend(values.by_ref().take(width).filter(|_| is_repeated));
        }
        drop(hashes);
        let mut items = Vec::with_capacity(wanted.len() / width);
        for locators in wanted.chunks(if width == 1 { ROWS_PER_FETCH.min(self.db.most_params()) } else { width }) {
            let these = match width {
                1 => format!("{} IN ({})", table.list(&table.locator), quote::placeholders(locators.len())),
                _ => table.matching(&table.locator),
            };
            self.read(&these, locators.iter().copied(), &mut items)?;
        }
        Ok(items)
    }

    /// Replaces `form` with the scope as its columns compare it, then each text as the mode does.
    pub fn write_form<'v>(
        &self,
        mode: Mode,
        compared: impl Iterator<Item = ValueRef<'v>>,
        form: &mut Record,
    ) -> Result<()> {
        form.clear();
        for (at, value) in compared.enumerate() {
            let decoded = |change: fn(&str) -> String| text::decode(&to_bytes(value)).map(|text| change(&text));
            match (self.profile.scope.get(at), mode) {
                (Some(&column), _) => {
                    Affinity::None.push_comparable(&self.table().columns[column].collation, value, form)
                }
                (None, Mode::Exact) => form.push(value::whole(value)),
                (None, Mode::Normalized | Mode::Similar) => form.push(decoded(normalize)?.as_str().into()),
                (None, Mode::Template) => form.push(decoded(template)?.as_str().into()),
            }
        }
        Ok(())
    }

    /// A number for each item's scope.
    pub fn scope_ids(&self, items: &[Item]) -> Result<Vec<u32>> {
        if self.profile.scope.is_empty() {
            return Ok(vec![0; items.len()]);
        }
        let mut ids: HashMap<Record, u32> = HashMap::default();
        let mut scope = Record::default();
        let id = |item: &Item| {
            self.write_form(Mode::Exact, item.compared().take(self.profile.scope.len()), &mut scope)?;
            let next = ids.len() as u32;
            Ok(*ids.entry(scope.clone()).or_insert(next))
        };
        items.iter().map(id).collect()
    }
}

/// Values hashed where they lie, without building a form.
struct Plain<'a>(&'a [ValueRef<'a>]);

impl std::hash::Hash for Plain<'_> {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        for value in self.0 {
            match value::whole(*value) {
                ValueRef::Null => hasher.write_u8(0),
                ValueRef::Integer(number) => hasher.write_i64(number),
                ValueRef::Real(number) => hasher.write_u64(number.to_bits()),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => hasher.write(bytes),
            }
        }
    }
}

/// Marks each hash that occurs more than once, and one in a few hundred of the others. Each of two sieves keeps the
/// hashes that share a slot with another.
fn repeats(hashes: &[u64]) -> Vec<bool> {
    const SLOTS_PER_HASH: usize = 8;
    let slots = (hashes.len() * SLOTS_PER_HASH).next_power_of_two().max(64);
    let mut is_repeated = vec![true; hashes.len()];
    for turn in [0, 32] {
        let place = |hash: u64| {
            let slot = hash.rotate_left(turn) as usize & (slots - 1);
            (slot / 64, 1u64 << (slot % 64))
        };
        let mut seen = vec![[0u64; 2]; slots / 64];
        for (word, bit) in hashes.iter().zip(&is_repeated).filter(|(_, is)| **is).map(|(hash, _)| place(*hash)) {
            let [once, twice] = &mut seen[word];
            *twice |= *once & bit;
            *once |= bit;
        }
        for (is_repeated, (word, bit)) in is_repeated.iter_mut().zip(hashes.iter().map(|hash| place(*hash))) {
            *is_repeated = *is_repeated && seen[word][1] & bit != 0;
        }
    }
    is_repeated
}
