//! What is known of one table: its profile, and what points at it.

use indexmap::IndexMap;
use serde::Serialize;

use super::reading;
use crate::db::Db;
use crate::error::Result;
use crate::profile::shown::Shown;
use crate::profile::{Basis, Layer, NamedReference};
use crate::references::{self, dangling};

#[derive(Serialize)]
pub struct Described {
    table: String,
    key: Vec<String>,
    #[serde(flatten)]
    options: Shown,
    foreign_keys: Vec<NamedReference>,
    preset: Option<&'static str>,
    reasons: Reasons,
}

#[derive(Serialize)]
struct Reasons {
    kind: String,
    roles: IndexMap<String, String>,
}

pub fn profile(db: &Db, name: &str, layer: &Layer) -> Result<Described> {
    reading(db, name, layer, |survey, table| {
        let profile = survey.profile(table)?;
        let roles =
            table.declared().into_iter().map(|at| (table.columns[at].name.clone(), profile.roles[at].reason.clone()));
        Ok(Described {
            table: table.name.clone(),
            key: table.names(&table.key).into_iter().map(str::to_owned).collect(),
            options: profile.shown(),
            foreign_keys: references::declared(survey.catalog, table)?
                .iter()
                .map(|reference| reference.to_option())
                .collect(),
            preset: profile.preset.map(|preset| preset.name),
            reasons: Reasons { kind: profile.kind.reason.clone(), roles: roles.collect() },
        })
    })
}

/// A row of `tidy_references`.
#[derive(Serialize)]
pub struct ListedReference {
    from_table: String,
    from_column: String,
    to_column: String,
    basis: Basis,
    /// Of the rows that point at something, those whose pointers all lead to a row. NULL where they cannot be read.
    matched: Option<usize>,
    total: Option<usize>,
    option: String,
}

pub fn references(db: &Db, name: &str, layer: &Layer) -> Result<Vec<ListedReference>> {
    reading(db, name, layer, |survey, table| {
        let (known, mut listed) = (survey.known(table)?, Vec::new());
        for reference in known.references.iter().chain(survey.likely(table)?.iter()) {
            // That is how a preset says that a column is no reference.
            if reference.is_ignored() && reference.basis == Basis::Preset {
                continue;
            }
            let census = dangling::census(db, reference)?;
            listed.push(ListedReference {
                from_table: reference.child.name.clone(),
                from_column: reference.column_names(),
                to_column: table.names(&reference.targets).join(", "),
                basis: reference.basis,
                matched: Some(census.sound_rows),
                total: Some(census.sound_rows + census.dangling_rows),
                option: reference.option_to_follow(),
            });
        }
        for (named, basis) in survey
            .profile(table)?
            .references
            .iter()
            .filter(|(named, _)| known.unreachable.iter().any(|(name, _)| *name == named.table))
        {
            listed.push(ListedReference {
                from_table: named.table.clone(),
                from_column: named.columns().join(", "),
                to_column: named.to.as_ref().map_or_else(|| table.names(&table.key).join(", "), |to| to.join(", ")),
                basis: *basis,
                matched: None,
                total: None,
                option: crate::json::write(&[named]),
            });
        }
        Ok(listed)
    })
}
