//! What one call has learnt of each table that it reaches: its profile, the references to and from it, and its search
//! indexes. Each is worked out once, from the [`Catalog`].

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use serde::Deserialize;

use crate::error::{Result, catch_permanent};
use crate::fts::{self, Expectation, Health, SearchIndex};
use crate::ledger::Ledger;
use crate::profile::stored::{self, Field};
use crate::profile::{Layer, Profile, preset};
use crate::references::likely::Atlas;
use crate::references::{self, Known, Reference};
use crate::schema::{Catalog, Table};

type PerTable<T> = RefCell<HashMap<String, Rc<T>>>;
pub type References = Rc<Vec<Rc<Reference>>>;

pub struct Survey<'a> {
    pub catalog: &'a Catalog<'a>,
    /// The table that the call works on, and the options, which apply only to the table that it names.
    focus: Option<(Rc<Table>, &'a Layer)>,
    profiles: PerTable<Profile>,
    known: PerTable<Known>,
    outgoing: PerTable<Vec<Rc<Reference>>>,
    likely: PerTable<Vec<Rc<Reference>>>,
    indexes: PerTable<Vec<Rc<SearchIndex>>>,
    atlas: OnceCell<Atlas>,
    /// The tables that a preset or a stored profile describes.
    described: OnceCell<Vec<String>>,
    also_ignored: RefCell<Vec<String>>,
}

fn remember<T>(cache: &PerTable<T>, table: &Table, find: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
    if let Some(known) = cache.borrow().get(&table.name) {
        return Ok(known.clone());
    }
    let found = Rc::new(find()?);
    cache.borrow_mut().insert(table.name.clone(), found.clone());
    Ok(found)
}

fn once<T>(cell: &OnceCell<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => find().map(|found| cell.get_or_init(|| found)),
    }
}

impl<'a> Survey<'a> {
    pub fn new(catalog: &'a Catalog<'a>, focus: Option<(Rc<Table>, &'a Layer)>) -> Self {
        Self {
            catalog,
            focus,
            profiles: PerTable::default(),
            known: PerTable::default(),
            outgoing: PerTable::default(),
            likely: PerTable::default(),
            indexes: PerTable::default(),
            atlas: OnceCell::new(),
            described: OnceCell::new(),
            also_ignored: RefCell::default(),
        }
    }

    pub fn focus(&self) -> Option<&Rc<Table>> {
        self.focus.as_ref().map(|(table, _)| table)
    }

    /// The table that the call's options are about.
    pub fn named_table(&self) -> Option<&str> {
        self.focus.as_ref().map(|(table, layer)| layer.named_table.as_deref().unwrap_or(&table.name))
    }

    /// For an operation that always names a table.
    pub fn focus_profile(&self) -> Result<Rc<Profile>> {
        self.profile(self.focus().expect("the operation names a table"))
    }

    pub fn profile(&self, table: &Rc<Table>) -> Result<Rc<Profile>> {
        remember(&self.profiles, table, || match &self.focus {
            Some((_, layer)) if self.named_table() == Some(&table.name) => Profile::of(self.catalog, table, layer),
            _ => Profile::of(self.catalog, table, &Layer::default()),
        })
    }

    /// Read afresh, since a batch changes it.
    pub fn ledger(&self, table: &Rc<Table>) -> Result<Ledger> {
        Ledger::open(self.catalog, &*self.profile(table)?)
    }

    /// The declared and named references to a table.
    pub fn known(&self, table: &Rc<Table>) -> Result<Rc<Known>> {
        remember(&self.known, table, || references::known(self.catalog, &*self.profile(table)?))
    }

    /// The same, for a batch, which cannot leave one out.
    pub fn incoming(&self, table: &Rc<Table>) -> Result<Vec<Rc<Reference>>> {
        let known = self.known(table)?;
        match known.unreachable.first() {
            Some((table, error)) => Err(error.clone().advise(fts::ignore_advice(table))),
            None => Ok(known.references.clone()),
        }
    }

    /// The declared and named references that a table's own rows make.
    pub fn outgoing(&self, child: &Rc<Table>) -> Result<References> {
        remember(&self.outgoing, child, || {
            let catalog = self.catalog;
            let described = once(&self.described, || {
                let mut names = stored::tables(catalog, Field::Profile)?;
                let known = preset::recognised(catalog)?.into_iter().flat_map(|preset| &preset.tables);
                names.extend(known.filter(|(_, known)| known.has_references()).map(|(name, _)| name.clone()));
                names.extend(self.named_table().map(str::to_owned));
                Ok(names)
            })?;
            let keys = catalog.foreign_keys()?.iter().filter(|key| key.child == child.name);
            let parents: Vec<&String> = keys.map(|key| &key.parent).chain(described).collect();
            let mut outgoing = Vec::new();
            for parent in catalog.user_tables().filter(|table| parents.iter().any(|name| table.is_named(name))) {
                let parent = catalog.table(&parent.name)?;
                let references = match catch_permanent(self.known(&parent))? {
                    Ok(known) => known.references.clone(),
                    // Another table's outdated profile must not block this one.
                    Err(_) => references::declared(catalog, &parent)?.into_iter().map(Rc::new).collect(),
                };
                outgoing.extend(references.into_iter().filter(|reference| reference.child.name == child.name));
            }
            Ok(outgoing)
        })
    }

    /// The references to a table that are only guesses.
    pub fn likely(&self, table: &Rc<Table>) -> Result<References> {
        remember(&self.likely, table, || {
            let mut likely =
                once(&self.atlas, || Atlas::new(self.catalog))?
                    .references_to(self.catalog, table, &|child| self.outgoing(child))?;
            let mut settled = self.profile(table)?.ignored_tables(self.catalog);
            settled.extend(
                catch_permanent(self.indexes(table))?.unwrap_or_default().iter().map(|index| index.fts.name.clone()),
            );
            likely.retain(|reference| !settled.iter().any(|name| name.eq_ignore_ascii_case(&reference.child.name)));
            Ok(likely)
        })
    }

    /// The virtual tables that the batch as a whole is to leave alone.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let mut ignored = Vec::new();
        if let Some((focus, layer)) = &self.focus {
            ignored = self.profile(focus)?.ignored_tables(self.catalog);
            if let Some(named) = &layer.named_table {
                ignored.extend(self.profile(&self.catalog.table(named)?)?.ignored_tables(self.catalog));
            }
        }
        ignored.extend_from_slice(&self.also_ignored.borrow());
        Ok(ignored)
    }

    /// For an undo, which must leave alone what its batch did.
    pub fn ignore(&self, tables: &[String]) {
        self.also_ignored.borrow_mut().extend_from_slice(tables);
    }

    pub fn indexes(&self, table: &Rc<Table>) -> Result<Rc<Vec<Rc<SearchIndex>>>> {
        remember(&self.indexes, table, || {
            if table.module.is_some() || self.catalog.modules().is_empty() {
                return Ok(Vec::new());
            }
            let mut ignored = self.profile(table)?.ignored_tables(self.catalog);
            ignored.extend(self.ignored()?);
            fts::indexes_of(self.catalog, table, &ignored)
        })
    }

    /// Compares an index with its table. With `fills_empty`, an empty one is missing every row.
    pub fn health(&self, index: &Rc<SearchIndex>, fills_empty: bool) -> Result<Health> {
        #[derive(Deserialize)]
        struct Noted {
            whole: Option<Vec<String>>,
        }
        let noted: Option<Noted> = stored::get(self.catalog, &index.host.name, Field::Installed)?;
        let expectation = Expectation {
            is_whole: noted.and_then(|noted| noted.whole).is_some_and(|names| names.contains(&index.fts.name)),
            fills_empty,
            is_live: self.profile(&index.host)?.mark.as_ref().map(|mark| mark.is_live_sql(&index.host, "new")),
        };
        Health::of(self.catalog.db, index, &expectation)
    }
}
