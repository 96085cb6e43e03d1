//! A table as the search for undeclared references sees it: by its names, and by a few of its values.

use std::rc::Rc;

use super::naming::{ColumnName, Hint, TableName};
use super::types;
use crate::db::NO_PARAMS;
use crate::error::Result;
use crate::profile::infer::{self, sample::Sample};
use crate::schema::{Affinity, Catalog, Object, Table};
use crate::text::identifier::{is_among, stems};
use crate::verify::names;

pub const SAMPLED_VALUES: usize = 100;

/// A table with rows, as a parent and as a child.
pub struct Site {
    pub table: Rc<Table>,
    pub name: TableName,
    pub columns: Vec<ColumnName>,
    /// For each column that is the id of a (type, id) pair, the column with the type.
    pub type_columns: Vec<Option<usize>>,
    /// The columns that one value can pick a row by, each with whether it holds ids that cannot agree by chance.
    pub targets: Vec<(usize, bool)>,
}

impl Site {
    pub fn read(catalog: &Catalog, name: &str) -> Result<Self> {
        let table = catalog.table(name)?;
        let mut targets = Vec::new();
        if table.module.is_none() {
            // What has the value of `profiles.user_id` points at the user, and not at the profile.
            let is_of_another = |at: usize| {
                let thing = names::named_after(&table.columns[at].name).unwrap_or_default();
                let is_it = |other: &Object| other.name != table.name && stems(&other.name).ends_with(&thing);
                !names::ends_like(&table.name, &thing) && catalog.user_tables().any(is_it)
            };
            let key = Some(table.key[0]).filter(|&at| table.key.len() == 1 && !is_of_another(at));
            for at in key.into_iter().chain(table.unique_columns(catalog)?) {
                let is_random =
                    !table.columns[at].affinity.is_numeric() && Sample::of(catalog.db, &table, at)?.is_random_ids();
                targets.push((at, is_random));
            }
            targets.extend(
                table
                    .rowid
                    .filter(|&rowid| table.key != [rowid] || (key.is_none() && table.has_bare_rowid))
                    .map(|rowid| (rowid, false)),
            );
        }
        let columns = Vec::from_iter(table.columns.iter().map(|column| ColumnName::of(&column.name)));
        let type_column =
            |at: usize| if columns[at].has_suffix && table.key != [at] { types::column_for(&table, at) } else { None };
        let type_columns = table.all().into_iter().map(type_column).collect();
        Ok(Self { name: TableName::of(name), table, columns, type_columns, targets })
    }

    pub fn random_targets(&self) -> impl Iterator<Item = usize> {
        self.targets.iter().filter(|(_, is_random)| *is_random).map(|(at, _)| *at)
    }

    /// True where each row is its parent's vector, or has a key that was made from the parent's, as `gist_<id>` is.
    pub fn is_made_from(&self, catalog: &Catalog, at: usize, parent: &Self) -> Result<bool> {
        let (table, [key]) = (&self.table, &self.table.key[..]) else { return Ok(false) };
        if *key == at {
            let has_vector = table.columns.iter().any(|column| names::is_vector(&column.name));
            return Ok(has_vector && table.name != parent.table.name && !infer::has_prose(table));
        }
        let (key, pointer) = (table.list(&[*key]), table.list(&[at]));
        let sql = format!(
            "SELECT min(length({pointer}) >= 8 AND instr({key}, {pointer})) \
             FROM (SELECT {key}, {pointer} FROM {} LIMIT {SAMPLED_VALUES}) WHERE {pointer} IS NOT NULL",
            table.sql_name
        );
        Ok(catalog.db.number(&sql, NO_PARAMS)? == 1)
    }

    /// True where both tables keep a text under one name, so that equal ids may be one row stored twice.
    fn mirrors(&self, other: &Self) -> bool {
        let is_shared_text = |name: &&str| self.table.find(name).is_some() && other.table.find(name).is_some();
        ["content", "text", "body"].iter().any(is_shared_text)
    }

    /// True where a column other than this one names the parent.
    pub fn names_elsewhere(&self, at: usize, parent: &Self) -> bool {
        let others = self.table.declared().into_iter().filter(|&other| other != at);
        others.flat_map(|other| self.hints(other, parent)).any(|(_, hint)| matches!(hint, Hint::Named(_)))
    }

    /// True for `note_embeddings(id, embedding)` beside `notes`: only its key can say whose each vector is.
    fn holds_vectors_of(&self, parent: &Self) -> bool {
        self.name
            .0
            .split_last()
            .is_some_and(|(last, rest)| is_among(last, "embedding vector vec") && rest == parent.name.0)
            && self.table.declared().into_iter().all(|at| self.table.key == [at] || !self.columns[at].has_suffix)
    }

    /// The parent's columns that this one could point at, by all that can be told without its values.
    pub fn hints(&self, at: usize, parent: &Self) -> impl Iterator<Item = (usize, Hint)> {
        let (table, column) = (&self.table, &self.table.columns[at]);
        let is_virtual_key = table.module.is_some() && table.locator == [at];
        let is_own_name = table.module.is_none() && self.targets.iter().any(|(own, _)| *own == at);
        parent.targets.iter().filter_map(move |&(target, is_random)| {
            let is_bare_rowid =
                parent.table.has_bare_rowid && parent.table.rowid == Some(target) && !parent.table.is_keyless();
            let hint = if table.module.is_none() && table.key == [at] && self.holds_vectors_of(parent) {
                Hint::Named(parent.name.0.len())
            } else {
                self.columns[at].hint(table, &self.name, &parent.name, &parent.columns[target])
            };
            let is_possible = match hint {
                _ if column.is_generated || (table.name == parent.table.name && target == at) => false,
                // SQLite numbers these rows itself.
                _ if table.module.is_none()
                    && (table.has_bare_rowid || table.autoincrements)
                    && table.rowid == Some(at) =>
                {
                    false
                }
                _ if is_bare_rowid && !(is_virtual_key || column.name.ends_with("rowid")) => false,
                // Only the key is pointed at by number.
                _ if column.affinity.is_numeric()
                    && !is_bare_rowid
                    && parent.table.key != [target]
                    && !matches!(hint, Hint::Named(_)) =>
                {
                    false
                }
                Hint::Named(_) => true,
                // An index's own rowids count up by themselves, where a vector's are given.
                Hint::End if table.module.as_ref().is_some_and(|module| module.is_full_text()) => !is_virtual_key,
                // A row's own id is a pointer only in a table that extends another.
                _ if is_own_name => {
                    let extends = self.name.0.len() > parent.name.0.len() && self.name.0.starts_with(&parent.name.0);
                    is_random
                        && (extends || (table.key == [at] && parent.table.key == [target] && self.mirrors(parent)))
                }
                Hint::Silent => {
                    is_random && matches!(column.affinity, Affinity::Text | Affinity::None | Affinity::Numeric)
                }
                Hint::Pointer => parent.table.rowid != Some(target),
                Hint::End | Hint::Kin => column.affinity != Affinity::Real,
            };
            is_possible.then_some((target, hint))
        })
    }
}
