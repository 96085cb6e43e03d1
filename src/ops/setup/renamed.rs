//! Carries what is stored about a table over a migration that renamed or dropped its columns.
//!
//! SQLite keeps no record of a rename. But `(id, content, ts)` can only have become `(id, body, ts)` by one, since an
//! added column comes last. At the end of the table a drop and an add look the same, so there the type must agree too,
//! and the options that write to a column are not carried over.

use serde::{Deserialize, Serialize};

use crate::db::quote;
use crate::error::Result;
use crate::json::Json;
use crate::profile::stored::{self, Field};
use crate::schema::{Catalog, Object, Table};
use crate::syntax::lexer::{self, lex};
use crate::warning::{Warnings, caution};

/// A column as it was at the last set-up.
#[derive(Deserialize, Serialize)]
pub struct KnownColumn {
    name: String,
    affinity: String,
}

pub fn known_columns(table: &Table) -> Vec<KnownColumn> {
    let columns = table.declared().into_iter().map(|at| &table.columns[at]);
    columns
        .map(|column| KnownColumn { name: column.name.clone(), affinity: format!("{:?}", column.affinity) })
        .collect()
}

#[derive(Clone)]
enum Fate {
    Renamed(String),
    /// Probably renamed, at the end of the table.
    Succeeded(String),
    Dropped,
}

/// What became of each column that is gone, as far as that can be told.
#[derive(Clone)]
pub struct Renames(Vec<(String, Fate)>);

impl Renames {
    pub fn since(known: &[KnownColumn], table: &Table) -> Self {
        let present = known_columns(table);
        let place =
            |columns: &[KnownColumn], name: &str| columns.iter().position(|c| c.name.eq_ignore_ascii_case(name));
        let is_kept = |old: &KnownColumn| place(&present, &old.name).is_some();
        let is_new = |column: &&KnownColumn| place(known, &column.name).is_none();
        let has_moved = known.iter().enumerate().any(|(at, old)| place(&present, &old.name).is_some_and(|to| to != at));
        let fate = |at: usize| match present.get(at).filter(is_new).filter(|_| !has_moved) {
            Some(new) if known[at..].iter().any(is_kept) => Some(Fate::Renamed(new.name.clone())),
            Some(new) if new.affinity == known[at].affinity => Some(Fate::Succeeded(new.name.clone())),
            _ => present.iter().find(is_new).is_none().then_some(Fate::Dropped),
        };
        let gone = known.iter().enumerate().filter(|(_, old)| !is_kept(old));
        Self(gone.filter_map(|(at, old)| Some((old.name.clone(), fate(at)?))).collect())
    }

    /// A column's name now, or `None` if it was dropped.
    fn name(&self, name: &str) -> Option<String> {
        match self.0.iter().find(|(old, _)| old.eq_ignore_ascii_case(name)).map(|(_, fate)| fate) {
            Some(Fate::Renamed(new) | Fate::Succeeded(new)) => Some(new.clone()),
            Some(Fate::Dropped) => None,
            None => Some(name.to_owned()),
        }
    }

    /// `None` if the SQL names a column that was dropped.
    fn sql(&self, sql: &str) -> Option<String> {
        let (tokens, mut renamed) = (lex(sql), sql.to_owned());
        for (at, token) in tokens.iter().enumerate().rev() {
            let is_column = !tokens.get(at + 1).is_some_and(|next| next.is("("));
            if is_column && self.0.iter().any(|(old, _)| token.names(old)) {
                renamed.replace_range(token.start..token.end(), &quote::name(&self.name(&token.name())?));
            }
        }
        Some(renamed)
    }

    /// An option that holds a name, `{"sql":…}`, or a list of those.
    fn terms(&self, option: &Json) -> Option<Json> {
        match option {
            Json::String(name) => self.name(name).map(Json::from),
            Json::Array(terms) => {
                let left = Vec::from_iter(terms.iter().filter_map(|term| self.terms(term)));
                (terms.is_empty() || !left.is_empty()).then(|| left.into())
            }
            _ => match option["sql"].as_str() {
                Some(sql) => Some(serde_json::json!({"sql": self.sql(sql)?})),
                None => Some(option.clone()),
            },
        }
    }

    /// `None` where nothing is left of a stored option, which is then inferred again.
    fn option(&self, key: &str, option: &Json) -> Option<Json> {
        let mut sure = self.clone();
        sure.0.retain(|(_, fate)| !matches!(fate, Fate::Succeeded(_)));
        match (key, option) {
            ("text" | "scope" | "time" | "vectors" | "columns", _) => self.terms(option),
            ("protect" | "exclude" | "prefer", Json::String(sql)) => self.sql(sql).map(Json::from),
            ("roles" | "combine", Json::Object(rules)) => {
                Some(rules.iter().filter_map(|(name, rule)| Some((sure.name(name)?, rule.clone()))).collect())
            }
            ("soft_delete" | "mark", Json::Object(fields)) => {
                let mut mark = fields.clone();
                mark.insert("column".into(), sure.terms(&option["column"])?);
                mark.insert("by".into(), sure.terms(&option["by"]).into());
                Some(mark.into())
            }
            _ => Some(option.clone()),
        }
    }

    /// Rewrites the table's stored profile, and the names of the columns that its retirements rest on.
    pub fn carry_over(&self, catalog: &Catalog, table: &str, warnings: &mut Warnings) -> Result<()> {
        for (old, fate) in &self.0 {
            if let Fate::Succeeded(new) = fate {
                caution!(warnings, OutdatedProfile, "{table}.{new} is taken to be the column that was named {old}");
            }
        }
        // The ledger must see that it has lost a column, so as to describe its rows afresh.
        let mut renamed = self.clone();
        renamed.0.retain(|(_, fate)| !matches!(fate, Fate::Dropped));
        for (field, renames) in [(Field::Profile, self), (Field::Fingerprint, &renamed)] {
            if !renames.0.is_empty()
                && let Some(Json::Object(options)) = stored::get(catalog, table, field)?
            {
                let carried = options.iter().filter_map(|(key, option)| Some((key, renames.option(key, option)?)));
                stored::set(catalog, table, field, &Json::from_iter(carried))?;
            }
        }
        Ok(())
    }

    /// The definition of a search index with its columns renamed or dropped, if it has any such.
    pub fn index_sql(&self, index: &Object) -> Option<String> {
        let tokens = lex(&index.sql);
        let arguments = lexer::split(lexer::parenthesized(&tokens)?.0, ",");
        let old = Vec::from_iter(arguments.iter().map(|argument| lexer::source(&index.sql, argument).to_owned()));
        let is_option = |argument: &str| lex(argument).get(1).is_some_and(|second| second.is("="));
        let new =
            Vec::from_iter(old.iter().filter_map(|old| if is_option(old) { Some(old.clone()) } else { self.sql(old) }));
        (new != old).then(|| {
            format!("CREATE VIRTUAL TABLE {} USING fts5({})", quote::qualified("main", &index.name), new.join(", "))
        })
    }
}
