//! Profiles for known applications, from sql/presets.
//!
//! An application is recognised by tables and columns that all its versions have. Whatever else a preset names is
//! used where it exists.

use std::sync::LazyLock;

use serde_json::Value as Json;

use crate::error::{Result, unknown};
use crate::options::Options;
use crate::schema::{Catalog, Table};

pub struct Preset {
    pub name: &'static str,
    json: Json,
}

static PRESETS: LazyLock<[Preset; 3]> = LazyLock::new(|| {
    [
        ("brainctl", include_str!("../../sql/presets/brainctl.json")),
        ("cerebro", include_str!("../../sql/presets/cerebro.json")),
        ("neo", include_str!("../../sql/presets/neo.json")),
    ]
    .map(|(name, json)| Preset { name, json: serde_json::from_str(json).expect("presets are valid JSON") })
});

pub fn named(name: &str) -> Result<&'static Preset> {
    let found = PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name.trim()));
    found.ok_or_else(|| unknown("preset", name, "", PRESETS.iter().map(|preset| preset.name)))
}

pub fn recognised(catalog: &Catalog) -> Result<Option<&'static Preset>> {
    'presets: for preset in PRESETS.iter() {
        for (table, columns) in preset.entries("recognise") {
            if !catalog.has_table(table) || catalog.module(table).is_some() {
                continue 'presets;
            }
            if present(&*catalog.table(table)?, columns) != *columns {
                continue 'presets;
            }
        }
        return Ok(Some(preset));
    }
    Ok(None)
}

/// The recognised application's options for a table, if it has any.
pub fn options(catalog: &Catalog, table: &Table) -> Result<Options> {
    Ok(recognised(catalog)?.map(|preset| preset.options(table)).unwrap_or_default())
}

fn present(table: &Table, columns: &Json) -> Json {
    let exists = |name: &&Json| name.as_str().is_some_and(|name| table.find(name).is_some());
    columns.as_array().into_iter().flatten().filter(exists).cloned().collect()
}

impl Preset {
    fn entries(&self, section: &str) -> impl Iterator<Item = (&String, &Json)> {
        self.json[section].as_object().into_iter().flatten()
    }

    pub fn tables_to_set_up(&self) -> impl Iterator<Item = &str> {
        self.json["set_up"].as_array().into_iter().flatten().filter_map(Json::as_str)
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.entries("tables").map(|(name, _)| name.as_str())
    }

    pub fn options(&self, table: &Table) -> Options {
        let given = self.entries("tables").find(|(name, _)| name.eq_ignore_ascii_case(&table.name));
        let mut options = given.and_then(|(_, options)| options.as_object().cloned()).unwrap_or_default();
        options.retain(|key, value| match key.as_str() {
            "text" | "scope" => {
                *value = present(table, value);
                *value != Json::Array(Vec::new())
            }
            "soft_delete" => value["column"].as_str().is_some_and(|column| table.find(column).is_some()),
            _ => true,
        });
        Options(options)
    }
}
