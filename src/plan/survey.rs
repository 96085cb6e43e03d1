//! What one call knows of each table that it reaches: its profile, the references to it and its search indexes.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::options::Options;
use crate::profile::reference::{self, Reference};
use crate::profile::{Profile, preset, stored};
use crate::schema::search::{self, SearchIndex};
use crate::schema::{Catalog, Table};

type PerTable<T> = RefCell<HashMap<String, Rc<T>>>;

pub struct Survey<'a> {
    pub catalog: &'a Catalog<'a>,
    /// The table that the call names, and the options that apply to it alone.
    root: Option<(Rc<Table>, &'a Options)>,
    profiles: PerTable<Profile>,
    incoming: PerTable<Vec<Rc<Reference>>>,
    outgoing: PerTable<Vec<Rc<Reference>>>,
    indexes: PerTable<Vec<Rc<SearchIndex>>>,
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

impl<'a> Survey<'a> {
    pub fn new(catalog: &'a Catalog<'a>, root: Option<(Rc<Table>, &'a Options)>) -> Self {
        let (profiles, incoming, outgoing, indexes, also_ignored) = Default::default();
        Self { catalog, root, profiles, incoming, outgoing, indexes, also_ignored }
    }

    pub fn root(&self) -> Option<&Rc<Table>> {
        self.root.as_ref().map(|(table, _)| table)
    }

    pub fn profile(&self, table: &Rc<Table>) -> Result<Rc<Profile>> {
        remember(&self.profiles, table, || match &self.root {
            Some((root, options)) if root.name == table.name => Profile::of(self.catalog, table, options),
            _ => Profile::of(self.catalog, table, &Options::default()),
        })
    }

    pub fn ledger(&self, table: &Rc<Table>) -> Result<Ledger> {
        Ledger::open(self.catalog, &*self.profile(table)?)
    }

    pub fn incoming(&self, table: &Rc<Table>) -> Result<Rc<Vec<Rc<Reference>>>> {
        remember(&self.incoming, table, || reference::incoming(self.catalog, &*self.profile(table)?))
    }

    /// The references that a table's own rows make.
    pub fn outgoing(&self, child: &Rc<Table>) -> Result<Rc<Vec<Rc<Reference>>>> {
        remember(&self.outgoing, child, || {
            let catalog = self.catalog;
            let declared = catalog.foreign_keys()?.iter().filter(|key| key.child == child.name);
            let mut names: Vec<String> = declared.map(|key| key.parent.clone()).collect();
            names.extend(stored::tables(catalog)?);
            names.extend(preset::recognised(catalog)?.iter().flat_map(|preset| preset.tables()).map(str::to_owned));
            names.extend(self.root().map(|root| root.name.clone()));
            let mut outgoing = Vec::new();
            for parent in catalog.user_tables().filter(|table| names.iter().any(|name| table.is_named(name))) {
                let parent = catalog.table(&parent.name)?;
                let references = match self.profile(&parent).and_then(|profile| reference::reachable(catalog, &profile))
                {
                    // Another table's outdated profile must not block this one.
                    Err(error) if error.is_lasting() => {
                        reference::declared(catalog, &parent)?.into_iter().map(Rc::new).collect()
                    }
                    other => other?.0,
                };
                outgoing.extend(references.into_iter().filter(|reference| reference.child.name == child.name));
            }
            Ok(outgoing)
        })
    }

    /// The virtual tables that the batch as a whole is to leave alone.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let profile = self.root().map(|root| self.profile(root)).transpose()?;
        let named = profile.iter().flat_map(|profile| reference::ignored_tables(self.catalog, profile));
        Ok(named.chain(self.also_ignored.borrow().iter().cloned()).collect())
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
            let mut ignored = reference::ignored_tables(self.catalog, &*self.profile(table)?);
            ignored.extend(self.ignored()?);
            search::indexes_of(self.catalog, table, &ignored)
        })
    }
}
