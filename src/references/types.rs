//! The type in a (type, id) pair, which says what table the id is of.
//!
//! It can be a name, as `target_type` is `'Note'`. Or it points at a table of names, as Django's `content_type_id` is 7
//! for the row `(7, 'shop', 'note')`.

use super::naming::TableName;
use crate::db::{NO_PARAMS, quote};
use crate::error::{Result, catch_permanent};
use crate::schema::{Catalog, Table};
use crate::text::identifier::stems;

const MOST_TYPES: usize = 200;

pub struct Type {
    /// Its value in the child, as SQL.
    pub literal: String,
    /// What it calls its table.
    name: String,
}

impl Type {
    pub fn means(&self, table: &TableName, all: &[&TableName]) -> bool {
        let name = &self.name;
        // `events` means that table, and not also `memory_events`.
        table.is_called(name) && (table.0 == stems(name) || all.iter().all(|other| other.0 != stems(name)))
    }
}

/// The column with the type for this id: `target_table` for `target_id`, or `content_type_id` for `object_id`.
pub fn column_for(table: &Table, id: usize) -> Option<usize> {
    let mut words = stems(&table.columns[id].name);
    words.pop();
    let prefix = String::from_iter(words.iter().map(|word| format!("{word} ")));
    let mut wanted = Vec::from(["table", "type", "kind", "model", "class"].map(|ending| format!("{prefix}{ending}")));
    wanted.extend(prefix.strip_suffix("object ").map(|prefix| format!("{prefix}content type id")));
    let named =
        |name: &String| table.declared().into_iter().find(|&at| stems(&table.columns[at].name).join(" ") == *name);
    wanted.iter().find_map(named)
}

pub fn in_use(catalog: &Catalog, child: &Table, column: usize, all: &[&TableName]) -> Result<Vec<Type>> {
    let values = format!("SELECT DISTINCT {} FROM {} LIMIT {MOST_TYPES}", child.list(&[column]), child.sql_name);
    let keys = catalog.foreign_keys_from(child)?;
    let key = keys.iter().find(|key| key.columns.len() == 1 && child.find(&key.columns[0]) == Some(column));
    let lookup = key.map(|key| catch_permanent(catalog.table(&key.parent))).transpose()?.and_then(|table| table.ok());
    let Some(lookup) = lookup.filter(|table| table.has_integer_key()) else {
        let named = |name: String| Type { literal: quote::string(&name), name };
        return Ok(catalog.db.all(&values, NO_PARAMS)?.iter().filter_map(|row| row.text(0)).map(named).collect());
    };
    let rows = catalog.db.all(&lookup.select(&format!("{} IN ({values})", lookup.list(&lookup.key))), NO_PARAMS)?;
    let mut types = Vec::new();
    for row in rows {
        let texts = Vec::from_iter(lookup.all().into_iter().filter_map(|at| row.text(at)));
        let mut fullest_first = [texts.join("_")].into_iter().chain(texts.last().cloned());
        let name = fullest_first.find(|name| all.iter().any(|table| table.is_called(name)));
        types.extend(
            row.integer(lookup.key[0]).zip(name).map(|(number, name)| Type { literal: number.to_string(), name }),
        );
    }
    Ok(types)
}
