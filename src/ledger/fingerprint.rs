//! The columns that tell a retired row from a later one with its key.
//!
//! They are fixed at a table's first retirement, so that a call with other options does not make earlier entries lapse.
//! `tidy_setup` renews them.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::profile::mark::{MarkOption, ShownMark};
use crate::profile::stored::{self, Field};
use crate::profile::{Mark, Profile, infer, term};
use crate::schema::{Catalog, Table};

#[derive(Clone, PartialEq)]
pub struct Fingerprint {
    pub time: Option<usize>,
    /// The text, then the owners: another user's equal words are another row.
    pub text: Vec<usize>,
}

/// With the mark that the entries were written under.
#[derive(Deserialize, Serialize)]
pub struct Stored<M> {
    time: Option<String>,
    text: Option<Vec<String>>,
    mark: Option<M>,
}

impl Stored<MarkOption> {
    pub fn read(catalog: &Catalog, table: &Table) -> Result<Option<Self>> {
        stored::get(catalog, &table.name, Field::Fingerprint)
    }

    /// `None` once the table has lost one of the columns.
    pub fn fingerprint(&self, table: &Table) -> Option<Fingerprint> {
        let time = self.time.as_ref().map(|name| table.column(name)).transpose().ok()?;
        Some(Fingerprint { time, text: table.columns_named(self.text.as_deref().unwrap_or_default()).ok()? })
    }

    pub fn mark(&self, table: &Table) -> Option<Mark> {
        let Some(MarkOption::On(fields)) = &self.mark else { return None };
        Mark::resolve(table, fields).ok()
    }
}

impl Fingerprint {
    pub fn of(catalog: &Catalog, profile: &Profile) -> Result<Self> {
        let table = &profile.table;
        let mut text = profile.text_columns();
        if text.is_empty() && profile.time.is_none() {
            // Not references, which the application's own cascades may change.
            let keys = catalog.foreign_keys_from(table)?;
            let pointers: Vec<usize> =
                keys.iter().flat_map(|key| &key.columns).filter_map(|name| table.find(name)).collect();
            text = table.declared().into_iter().filter(|at| !pointers.contains(at)).collect();
        }
        text.retain(|&at| is_fit(profile, at));
        let is_mark = |at: &usize| profile.mark.as_ref().is_some_and(|mark| mark.column == *at);
        Ok(Self { time: profile.time.filter(|at| !is_mark(at)), text }.with_owners(profile))
    }

    pub fn with_owners(mut self, profile: &Profile) -> Self {
        for at in infer::plain_scope(&profile.table).into_iter().chain(term::columns_of(&profile.table, &profile.scope))
        {
            if is_fit(profile, at) && !self.text.contains(&at) {
                self.text.push(at);
            }
        }
        self
    }

    pub fn includes(&self, column: usize) -> bool {
        self.time == Some(column) || self.text.contains(&column)
    }

    pub fn store(&self, catalog: &Catalog, table: &Table, mark: Option<&Mark>) -> Result<()> {
        let name = |at: usize| table.columns[at].name.clone();
        let stored: Stored<ShownMark> = Stored {
            time: self.time.map(name),
            text: Some(self.text.iter().copied().map(name).collect()),
            mark: mark.map(|mark| mark.shown(table)),
        };
        stored::set(catalog, &table.name, Field::Fingerprint, &stored)
    }
}

fn is_fit(profile: &Profile, at: usize) -> bool {
    let is_mark = profile.mark.as_ref().is_some_and(|mark| mark.column == at || mark.by == Some(at));
    !is_mark && !profile.table.key.contains(&at) && !profile.table.columns[at].is_generated
}
