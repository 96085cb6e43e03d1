//! Clause 3: no removed key or unique id is left anywhere.
//!
//! One pass over the database serves a whole batch. An id that is text is looked for in every cell. A small number counts only at a
//! **site**, that is a column, an index or a name in JSON, all of whose numbers could be keys of the table. So with notes
//! 1 to 40, `pins.x` holding 7 and 25 mentions both, and `usage.tokens` holding 25 and 1800 mentions neither.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;
use smallvec::SmallVec;

use super::ids::{self, Id, TextIds};
use super::{keys, names};
use crate::db::{NO_PARAMS, Record};
use crate::error::{Result, catch_permanent};
use crate::schema::{Affinity, Catalog, Table, shadow};

/// A table with no more rows than this is read whole again under the write lock. Of a larger one, only the new rows are.
const SMALL_TABLE: i64 = 10_000;
/// Rows that are noted for one id at one site. With more, it is taken that some of them stay.
const NOTED_ROWS: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// For an index, the virtual table.
    pub table: String,
    /// `None` for an index.
    pub column: Option<String>,
    /// The name in JSON.
    pub name: String,
}

impl Site {
    pub fn label(&self) -> String {
        let column = self.column.as_ref().map_or(self.table.clone(), |column| format!("{}.{column}", self.table));
        if self.name.is_empty() { column } else { format!("\"{}\" in {column}", self.name) }
    }
}

/// Where an id occurs at one site.
#[derive(Default)]
pub struct Hit {
    pub locators: SmallVec<[Record; 1]>,
    pub has_more: bool,
}

/// What has been found so far. It outlasts a snapshot, so that little has to be read again under the write lock.
#[derive(Default)]
pub struct Mentions {
    wanted: HashSet<Id>,
    pub(super) sites: indexmap::IndexMap<Site, Range>,
    pub(super) hits: HashMap<Id, SmallVec<[(usize, Hit); 1]>>,
    /// The highest rowid that was read of each large table.
    read_up_to: HashMap<String, i64>,
    /// By table, the columns that a scan of this snapshot found to hold no number.
    without_numbers: HashSet<(String, usize)>,
    is_stale: bool,
}

/// Of the numbers at a site.
#[derive(Default)]
pub struct Range {
    lowest: i64,
    highest: i64,
    has_zero: bool,
}

impl Range {
    /// Applications write 0 and -1 for "none". A site with only 0 and 1 is a flag.
    pub fn could_be_keys(&self, highest_key: i64) -> bool {
        self.lowest >= -1 && self.highest <= highest_key && !(self.has_zero && self.highest == 1)
    }
}

/// The ids of a row, each with its column.
pub fn ids_of<'r>(table: &'r Table, columns: &'r [usize], row: &'r Record) -> impl Iterator<Item = (usize, Id)> + 'r {
    columns.iter().filter_map(move |&at| {
        let id = match (ids::long(row.get(at)), crate::time::number_in(row.get(at))) {
            (Some(long), _) => Id::Long(long),
            (_, Some(number)) => keys::is_counted(table, at).then_some(Id::Small(number as i64))?,
            _ => Id::Short(ids::short(row.get(at))?),
        };
        Some((at, id))
    })
}

/// Whether a value mentions an id.
pub fn is_in(value: ValueRef, id: &Id) -> bool {
    let mut is_found = false;
    match id {
        Id::Small(key) => ids::each_number(value, |_, number| is_found |= number == *key),
        _ => {
            let mut one = TextIds::default();
            one.add(id);
            one.find(value, |_| is_found = true);
        }
    }
    is_found
}

impl Mentions {
    /// Says that the database may have changed since it was read.
    pub fn grow_stale(&mut self) {
        self.is_stale = true;
        self.without_numbers.clear();
    }

    /// Says that no value in these columns [holds numbers](ids::holds_numbers).
    pub fn pass_over(&mut self, table: &Table, columns: impl Iterator<Item = usize>) {
        self.without_numbers.extend(columns.map(|at| (table.sql_name.clone(), at)));
    }

    /// Makes sure that these ids have been looked for.
    pub fn look_for(&mut self, catalog: &Catalog, ids: impl Iterator<Item = Id>) -> Result<()> {
        let known = self.wanted.len();
        self.wanted.extend(ids);
        if self.wanted.len() > known {
            let Self { wanted, without_numbers, .. } = std::mem::take(self);
            *self = Self { wanted, without_numbers, ..Self::default() };
        } else if !std::mem::take(&mut self.is_stale) {
            return Ok(());
        }
        let (mut long, mut small) = (TextIds::default(), HashSet::default());
        for id in &self.wanted {
            match id {
                Id::Small(key) => drop(small.insert(*key)),
                _ => long.add(id),
            }
        }
        for name in catalog.user_tables().filter(|table| !table.is_ours()).map(|table| &table.name) {
            if catalog.has_rows(name)? {
                self.read(catalog, &catalog.table(name)?, None, &long, &small)?;
            }
        }
        // An index is read through its own tables, which needs neither its module nor its vectors.
        for (name, module) in
            catalog.modules().iter().filter(|(_, module)| module.option("content").is_none_or(str::is_empty))
        {
            let lists_rows = |shadow: &&String| {
                let suffix = &shadow[name.len()..];
                matches!(suffix, "_content" | "_rowids" | "_rowid" | "_auxiliary")
                    || (suffix == "_docsize" && module.option("content").is_some())
            };
            for shadow in shadow::of(name, module).iter().filter(lists_rows) {
                if let Ok(table) = catch_permanent(catalog.table(shadow))? {
                    self.read(catalog, &table, Some(name), &long, &small)?;
                }
            }
        }
        Ok(())
    }

    fn read(
        &mut self,
        catalog: &Catalog,
        table: &Rc<Table>,
        index: Option<&str>,
        long: &TextIds,
        small: &HashSet<i64>,
    ) -> Result<()> {
        let (db, mut condition) = (catalog.db, "1".to_owned());
        if let Some(rowid) = table.rowid.map(|at| table.list(&[at])) {
            let highest = db.number(&format!("SELECT max({rowid}) FROM {}", table.sql_name), NO_PARAMS)?;
            if let Some(last) = self.read_up_to.insert(table.name.clone(), highest).filter(|last| *last > SMALL_TABLE) {
                condition = format!("{rowid} > {last}");
            }
        }
        // Of an index's own tables, only the first column numbers the application's rows.
        let holds_numbers = |at: usize| match index {
            Some(_) => at == 0 && !table.name.ends_with("_auxiliary"),
            None => may_hold_keys(table, at) && !self.without_numbers.contains(&(table.sql_name.clone(), at)),
        };
        let is_read = |&at: &usize| {
            let column = &table.columns[at];
            let may_hold_ids = !long.is_empty() && column.affinity != Affinity::Real && !names::is_vector(&column.name);
            !column.is_generated && (may_hold_ids || (!small.is_empty() && holds_numbers(at)))
        };
        let columns = Vec::from_iter(table.declared().into_iter().filter(is_read));
        if columns.is_empty() {
            return Ok(());
        }
        if let [only] = columns[..] {
            condition += &format!(" AND {} IS NOT NULL", table.list(&[only]));
        }
        let numbered = Vec::from_iter(columns.iter().map(|&at| !small.is_empty() && holds_numbers(at)));
        let defaults =
            Vec::from_iter(columns.iter().map(|&at| table.columns[at].default.as_ref()?.parse::<i64>().ok()));
        let mut known_sites: Vec<HashMap<Vec<u8>, usize>> = vec![HashMap::default(); columns.len()];
        let read = table.quoted(&[&table.locator[..], &columns].concat());
        db.scan(&read, &table.sql_name, &condition, NO_PARAMS, |values| {
            let (locator, values) = values.split_at(table.locator.len());
            for (slot, &value) in values.iter().enumerate() {
                let mut site = |sites: &mut indexmap::IndexMap<Site, Range>, name: &[u8]| {
                    known_sites[slot].get(name).copied().unwrap_or_else(|| {
                        let entry = sites.entry(Site {
                            table: index.unwrap_or(&table.name).to_owned(),
                            column: index.is_none().then(|| table.columns[columns[slot]].name.clone()),
                            name: String::from_utf8_lossy(name).into_owned(),
                        });
                        let position = entry.index();
                        entry.or_default();
                        *known_sites[slot].entry(name.to_vec()).or_insert(position)
                    })
                };
                long.find(value, |id| note(&mut self.hits, id, site(&mut self.sites, b""), locator));
                if numbered[slot] {
                    ids::each_number(value, |name, number| {
                        let position = site(&mut self.sites, name);
                        let range = &mut self.sites[position];
                        (range.lowest, range.highest) = (range.lowest.min(number), range.highest.max(number));
                        range.has_zero |= number == 0;
                        if small.contains(&number) && defaults[slot] != Some(number) {
                            note(&mut self.hits, Id::Small(number), position, locator);
                        }
                    });
                }
            }
            Ok(())
        })
    }
}

fn note(hits: &mut HashMap<Id, SmallVec<[(usize, Hit); 1]>>, id: Id, site: usize, locator: &[ValueRef]) {
    let sites = hits.entry(id).or_default();
    let position = sites.iter().rposition(|(known, _)| *known == site).unwrap_or_else(|| {
        sites.push((site, Hit::default()));
        sites.len() - 1
    });
    let (hit, locator) = (&mut sites[position].1, Record::of(locator));
    if !hit.locators.contains(&locator) {
        if hit.locators.len() < NOTED_ROWS { hit.locators.push(locator) } else { hit.has_more = true }
    }
}

/// False for a column whose numbers are known to be something else.
fn may_hold_keys(table: &Table, at: usize) -> bool {
    let name = &table.columns[at].name;
    let is_own_counter = table.rowid == Some(at) && table.autoincrements;
    let is_known = [names::is_creation, names::is_bookkeeping, names::is_vector].iter().any(|is| is(name));
    !(is_own_counter || is_known || table.columns[at].affinity == Affinity::Real)
}
