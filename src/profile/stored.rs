//! The JSON that `tidy_tables` keeps for each table.

use crate::db::{NO_PARAMS, quote, store};
use crate::error::Result;
use crate::options::{Options, parse_json};
use crate::schema::Catalog;

#[derive(Clone, Copy)]
pub enum Field {
    Profile,
    Installed,
    Witness,
}

impl Field {
    fn column(self) -> &'static str {
        match self {
            Self::Profile => "profile",
            Self::Installed => "installed",
            Self::Witness => "witness",
        }
    }
}

pub fn get(catalog: &Catalog, table: &str, field: Field) -> Result<Option<Options>> {
    if !catalog.has_store()? {
        return Ok(None);
    }
    let sql =
        format!("SELECT {} FROM {}.tidy_tables WHERE table_name = ?", field.column(), quote::name(&catalog.schema));
    let Some(text) = catalog.db.first(&sql, [table.into()])?.and_then(|row| row.text(0)) else { return Ok(None) };
    let json = parse_json(&format!("tidy_tables.{} of {table}", field.column()), &text)?;
    Ok(json.as_object().cloned().map(Options))
}

/// Writes nothing if the value is already there.
pub fn set(catalog: &Catalog, table: &str, field: Field, options: &Options) -> Result<()> {
    store::CORE.install(catalog.db)?;
    let sql = format!(
        "INSERT INTO main.tidy_tables (table_name, {0}) VALUES (?1, ?2) \
         ON CONFLICT (table_name) DO UPDATE SET {0} = ?2 WHERE {0} IS NOT ?2",
        field.column()
    );
    let json = serde_json::Value::Object(options.0.clone()).to_string();
    catalog.db.run(&sql, [table.into(), json.as_str().into()]).map(drop)
}

/// The existing tables that have a stored profile.
pub fn tables(catalog: &Catalog) -> Result<Vec<String>> {
    if !catalog.has_store()? {
        return Ok(Vec::new());
    }
    let rows = catalog.db.all("SELECT table_name FROM main.tidy_tables WHERE profile IS NOT NULL", NO_PARAMS)?;
    Ok(rows.iter().map(|row| row.string(0)).filter(|name| catalog.has_table(name)).collect())
}
