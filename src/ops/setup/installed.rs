//! What is remembered of a table's last set-up or teardown.

use serde::{Deserialize, Serialize};

use super::guard;
use super::parts::Parts;
use super::renamed::KnownColumn;
use crate::error::Result;
use crate::profile::stored::{self, Field};
use crate::schema::Catalog;

/// What `tidy_tables.installed` holds.
#[derive(Default, Deserialize, Serialize)]
pub struct Installed {
    #[serde(rename = "+parts", skip_serializing)]
    pub parts: Parts,
    /// The names of the stored views, triggers and indexes.
    pub objects: Option<Vec<String>>,
    /// The search indexes that held every row in full.
    pub whole: Option<Vec<String>>,
    pub torn_down: Option<bool>,
    /// AUTOINCREMENT's counter at the teardown or suspension.
    pub sequence: Option<i64>,
    pub columns: Option<Vec<KnownColumn>>,
    /// The search indexes that had triggers of ours when those were suspended.
    pub suspended_indexes: Option<Vec<String>>,
}

impl Installed {
    pub fn read(catalog: &Catalog, table: &str) -> Result<Option<Self>> {
        stored::get(catalog, table, Field::Installed)
    }

    pub fn store(&self, catalog: &Catalog, table: &str) -> Result<()> {
        #[derive(Serialize)]
        struct Flat<'a> {
            #[serde(flatten)]
            parts: &'a Parts,
            #[serde(flatten)]
            rest: &'a Installed,
        }
        stored::set(catalog, table, Field::Installed, &Flat { parts: &self.parts, rest: self })
    }
}

/// The names of the stored views and triggers that a table's set-up made and that are gone, or no longer fit it.
pub fn lost_objects(catalog: &Catalog, table: &str) -> Result<Vec<String>> {
    let installed = Installed::read(catalog, table)?.filter(|installed| installed.torn_down.is_none());
    let mut names = installed.and_then(|installed| installed.objects).unwrap_or_default();
    let guard = guard::trigger_name(table);
    let is_unfit = names.contains(&guard) && !guard::fits(catalog, table)?;
    names.retain(|name| (is_unfit && *name == guard) || !catalog.objects.iter().any(|object| object.is_named(name)));
    Ok(names)
}
