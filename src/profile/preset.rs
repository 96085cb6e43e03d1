//! Profiles for known applications, from sql/presets.
//!
//! An application is recognised by tables and columns that all its versions have. Whatever else a preset names is
//! used where it exists. One file can hold several applications.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::layer::{Layer, TermOption, VectorsOption};
use super::mark::MarkOption;
use crate::error::{Result, unknown};
use crate::json::{self, Nullable};
use crate::schema::predicate::HoldsSql;
use crate::schema::{Catalog, Table};

#[derive(Deserialize)]
pub struct Preset {
    #[serde(skip)]
    pub name: &'static str,
    recognise: IndexMap<String, Vec<String>>,
    pub set_up: Vec<String>,
    /// True where the application rejects a trigger or an index that it did not make.
    #[serde(default)]
    pub keeps_schema: bool,
    pub tables: IndexMap<String, PresetTable>,
}

#[derive(Deserialize)]
pub struct PresetTable {
    #[serde(rename = "+layer")]
    layer: Layer,
    /// Why the table is left alone, and what to do instead.
    pub note: Option<String>,
    /// A warning for whoever purges its rows.
    pub caution: Option<String>,
    pub conversation: Option<Conversation>,
    /// For `keep_last`: the column that sorts the rows, and those that make a series.
    pub order: Option<String>,
    pub per: Option<Vec<String>>,
}

impl PresetTable {
    pub fn has_references(&self) -> bool {
        self.layer.references.is_some()
    }
}

/// The table whose rows are a transcript's whole conversations.
#[derive(Deserialize)]
pub struct Conversation {
    pub table: String,
    pub time: Option<String>,
}

/// Pairs each name with its file.
macro_rules! files {
    ($($name:literal)*) => { [$(($name, include_str!(concat!("../../sql/presets/", $name, ".json")))),*] };
}

static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let read = |(name, text)| {
        let mut preset: Preset = json::options(text).expect("a test reads every preset");
        preset.tables.values_mut().for_each(|table| table.layer.trust());
        Preset { name, ..preset }
    };
    files!(
        "brainctl" "cerebro" "neo" "atuin" "basic-memory" "chroma" "claude-mem" "engram" "hermes-agent" "langgraph-saver"
        "langgraph-store" "mcp-memory-service" "mem0" "openai-agents" "openclaw"
    ).into_iter().map(read).collect()
});

pub fn named(name: &str) -> Result<&'static Preset> {
    let found = PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()));
    found.ok_or_else(|| unknown("preset", name, "", PRESETS.iter().map(|preset| preset.name)))
}

pub fn recognised(catalog: &Catalog) -> Result<Vec<&'static Preset>> {
    let mut found = Vec::new();
    for preset in PRESETS.iter() {
        if preset.fits(catalog)? {
            found.push(preset);
        }
    }
    Ok(found)
}

/// The recognised applications that know this table.
pub fn knowing(catalog: &Catalog, table: &Table) -> Result<Vec<&'static Preset>> {
    let mut found = Vec::new();
    for preset in PRESETS.iter().filter(|preset| preset.table(table).is_some()) {
        if preset.fits(catalog)? {
            found.push(preset);
        }
    }
    Ok(found)
}

/// The application in this file, if there is one, that allows no trigger or index of ours.
pub fn keeping_schema(catalog: &Catalog) -> Result<Option<&'static str>> {
    Ok(recognised(catalog)?.into_iter().find(|preset| preset.keeps_schema).map(|preset| preset.name))
}

impl Preset {
    pub fn fits(&self, catalog: &Catalog) -> Result<bool> {
        for (name, columns) in &self.recognise {
            let is_plain = catalog.module(name).is_none();
            if !catalog.has_table(name) || (is_plain && catalog.table(name)?.columns_named(columns).is_err()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn table(&self, table: &Table) -> Option<&PresetTable> {
        self.tables.iter().find(|(name, _)| name.eq_ignore_ascii_case(&table.name)).map(|(_, known)| known)
    }

    /// The options for a table, less what this version of the application lacks.
    pub fn layer(&self, catalog: &Catalog, table: &Table) -> Layer {
        let mut layer = self.table(table).map(|known| known.layer.clone()).unwrap_or_default();
        let exists = |name: &str| table.find(name).is_some();
        for terms in [&mut layer.text, &mut layer.scope] {
            let was_empty = terms.as_ref().is_some_and(Vec::is_empty);
            terms
                .iter_mut()
                .for_each(|terms| terms.retain(|term| !matches!(term, TermOption::Column(name) if !exists(name))));
            terms.take_if(|terms| terms.is_empty() && !was_empty);
        }
        layer.time.take_if(|names| !names.iter().all(|name| exists(name)));
        layer.roles.iter_mut().for_each(|roles| roles.retain(|name, _| name == "*" || exists(name)));
        layer.combine.iter_mut().for_each(|rules| rules.retain(|name, _| exists(name)));
        layer.prefer.take_if(|order| order.ordering(catalog, table, "prefer").is_err_and(|error| error.is_permanent()));
        layer.vectors.take_if(|vectors| match vectors {
            VectorsOption::Off(_) => false,
            VectorsOption::Column(name) => !exists(name),
            VectorsOption::Elsewhere(place) => !catalog.has_table(&place.table),
        });
        if matches!(&layer.soft_delete, Nullable::Given(MarkOption::On(mark)) if !mark.column.as_deref().is_some_and(exists))
        {
            layer.soft_delete = Nullable::Absent;
        }
        layer
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_file_is_listed_and_reads() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/presets")).unwrap();
        assert_eq!(super::PRESETS.len(), files.count());
    }
}
