//! The JSON that `tidy_tables` keeps for each table.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::layer::Layer;
use crate::db::{NO_PARAMS, quote};
use crate::error::Result;
use crate::json::{self, Nullable};
use crate::schema::Catalog;
use crate::schema::predicate::Sql;
use crate::store;

#[derive(Clone, Copy)]
pub enum Field {
    Profile,
    Installed,
    Fingerprint,
}

impl Field {
    fn column(self) -> &'static str {
        match self {
            Self::Profile => "profile",
            Self::Installed => "installed",
            Self::Fingerprint => "witness",
        }
    }
}

/// Which options somebody chose, as against set-up having stored what was inferred.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Chosen {
    pub text: bool,
    pub scope: bool,
    #[serde(default)]
    pub time: bool,
    #[serde(default)]
    pub kind: bool,
    /// False before format 3, when the inferred roles were stored along with the stated ones.
    #[serde(default)]
    pub roles: bool,
}

#[derive(Default, Deserialize)]
pub struct StoredProfile {
    #[serde(rename = "+layer")]
    pub layer: Layer,
    /// The columns that the table had when its text and scope were chosen. Nothing was said of later ones.
    pub columns: Option<Vec<String>>,
    /// Format 1 lacks this.
    pub chosen: Option<Chosen>,
    // In a stored profile null says that there is none, where in a call it says nothing.
    #[serde(default)]
    time: Nullable<IgnoredAny>,
    #[serde(default)]
    exclude: Nullable<IgnoredAny>,
    #[serde(default)]
    protect: Nullable<IgnoredAny>,
}

pub fn profile(catalog: &Catalog, table: &str) -> Result<Option<StoredProfile>> {
    Ok(get::<StoredProfile>(catalog, table, Field::Profile)?.map(|mut stored| {
        if stored.time == Nullable::Null {
            stored.layer.time = Some(Vec::new());
        }
        for (given, predicate) in
            [(&stored.exclude, &mut stored.layer.exclude), (&stored.protect, &mut stored.layer.protect)]
        {
            if *given == Nullable::Null {
                *predicate = Some(Sql::ours(""));
            }
        }
        stored
    }))
}

pub fn get<T: DeserializeOwned>(catalog: &Catalog, table: &str, field: Field) -> Result<Option<T>> {
    if !catalog.has_store()? {
        return Ok(None);
    }
    let sql =
        format!("SELECT {} FROM {}.tidy_tables WHERE table_name = ?", field.column(), quote::name(&catalog.schema));
    let text = catalog.db.first(&sql, [table.into()])?.and_then(|row| row.text(0));
    text.map(|text| json::stored(&format!("tidy_tables.{} of {table}", field.column()), &text)).transpose()
}

/// Writes nothing if the value is already there.
pub fn set(catalog: &Catalog, table: &str, field: Field, value: &impl Serialize) -> Result<()> {
    if !catalog.has_store()? {
        store::CORE.install(catalog.db)?;
    }
    let sql = format!(
        "INSERT INTO main.tidy_tables (table_name, {0}) VALUES (?1, ?2) \
         ON CONFLICT (table_name) DO UPDATE SET {0} = ?2 WHERE {0} IS NOT ?2",
        field.column()
    );
    catalog.db.run(&sql, [table.into(), json::write(value).as_str().into()]).map(drop)
}

/// The existing tables that have this field.
pub fn tables(catalog: &Catalog, field: Field) -> Result<Vec<String>> {
    if !catalog.has_store()? {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT table_name FROM {}.tidy_tables WHERE {} IS NOT NULL",
        quote::name(&catalog.schema),
        field.column()
    );
    let rows = catalog.db.all(&sql, NO_PARAMS)?;
    Ok(rows.iter().map(|row| row.string(0)).filter(|name| catalog.has_table(name)).collect())
}

/// True unless the table was never set up, or has been torn down since.
pub fn is_set_up(catalog: &Catalog, table: &str) -> Result<bool> {
    let installed: Option<crate::json::Json> = get(catalog, table, Field::Installed)?;
    Ok(installed.is_some_and(|installed| installed["torn_down"].is_null()))
}

/// False where every reader of the table still sees a row that is retired.
pub fn hides_retired_rows(catalog: &Catalog, profile: &super::Profile) -> Result<bool> {
    Ok(profile.mark.is_some() || is_set_up(catalog, &profile.table.name)?)
}
