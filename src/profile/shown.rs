//! A profile as the options that would give it, for `tidy_profile` and for storing.

use indexmap::IndexMap;
use serde::Serialize;

use super::layer::{TermOption, VectorsOption};
use super::mark::ShownMark;
use super::stored::{self, Chosen, Field};
use super::{Combine, Kind, NamedReference, Profile, Role, term};
use crate::error::Result;
use crate::schema::Catalog;
use crate::schema::predicate::Sql;
use crate::time::TimeFormat;

/// What a search compared.
#[derive(Serialize)]
pub struct Compared {
    pub text: Vec<TermOption>,
    pub scope: Vec<TermOption>,
    pub time: Option<String>,
}

/// Declared foreign keys are left out, since they are read afresh at each call.
#[derive(Serialize)]
pub struct Shown {
    #[serde(flatten)]
    compared: Compared,
    exclude: Option<Sql>,
    include_types: Vec<String>,
    protect: Option<Sql>,
    soft_delete: Option<ShownMark>,
    references: Vec<NamedReference>,
    kind: Kind,
    roles: IndexMap<String, Role>,
    time_format: Option<TimeFormat>,
    prefer: Option<Sql>,
    combine: Option<IndexMap<String, Combine>>,
    vectors: Option<VectorsOption>,
}

#[derive(Serialize)]
struct ToStore<'a> {
    #[serde(flatten)]
    options: Shown,
    columns: Vec<&'a str>,
    chosen: Chosen,
}

impl Profile {
    pub fn compared(&self) -> Compared {
        let table = &self.table;
        let time = self.time.map(|at| table.columns[at].name.clone());
        Compared { text: term::options_of(table, &self.text), scope: term::options_of(table, &self.scope), time }
    }

    pub fn shown(&self) -> Shown {
        let table = &self.table;
        let name = |at: usize| table.columns[at].name.clone();
        let combine: IndexMap<String, Combine> = self.combine.iter().map(|&(at, rule)| (name(at), rule)).collect();
        Shown {
            compared: self.compared(),
            exclude: self.exclude.as_ref().map(|rule| rule.given.clone()),
            include_types: self.include_types.clone(),
            protect: self.protect.as_ref().map(|rule| rule.given.clone()),
            soft_delete: self.mark.as_ref().map(|mark| mark.shown(table)),
            references: self.references.iter().map(|(reference, _)| reference.clone()).collect(),
            kind: self.kind.value,
            roles: (table.declared().into_iter().map(|at| (name(at), self.role(at))))
                .chain(self.statements.paths.iter().map(|place| (place.key(table), Role::Bookkeeping)))
                .collect(),
            time_format: self.time_format,
            prefer: self.prefer.as_ref().map(|(given, _)| given.clone()),
            combine: Some(combine).filter(|rules| !rules.is_empty()),
            vectors: self.vectors.clone(),
        }
    }

    /// Stores the resolved options. Of the roles only those that were stated are kept, and the others inferred at each call.
    pub fn store(&self, catalog: &Catalog) -> Result<()> {
        let (table, statements, mut options) = (&self.table, &self.statements, self.shown());
        options.roles.retain(|name, _| table.find(name).is_none_or(|at| statements.roles[at].is_some()));
        let mut known = table.declared();
        known.retain(|at| !(self.chosen.text || self.chosen.scope) || !statements.new_columns.contains(at));
        stored::set(
            catalog,
            &table.name,
            Field::Profile,
            &ToStore { options, columns: table.names(&known), chosen: self.chosen },
        )
    }
}
