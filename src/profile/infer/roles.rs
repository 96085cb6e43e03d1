//! What each column is to its row: by its constraints, else by its name.

use super::sample::Sample;
use super::{Reasoned, because, head, is_named_as_id, names, names_a_session, plain_scope};
use crate::error::Result;
use crate::profile::layer::Role;
use crate::schema::{Catalog, Table};
use crate::text::identifier::{is_among, names_an_owner, stems};
use crate::verify::names as trusted;

/// A role for each of the table's columns. The text, the time and the mark are for the caller to lay over these.
///
/// Where the rows `stand_alone`, a session only says where a row came from. Otherwise a row belongs to its session.
pub fn of(catalog: &Catalog, table: &Table, stand_alone: bool, text: &[usize]) -> Result<Vec<Reasoned<Role>>> {
    let (owners, keys, numbered) =
        (plain_scope(table), catalog.foreign_keys_from(table)?, series_columns(catalog, table)?);
    let mut roles = Vec::new();
    for at in table.all() {
        let column = &table.columns[at];
        let (name, head, words) = (&column.name, head(&column.name), stems(&column.name));
        let is_pointer = keys.iter().flat_map(|key| &key.columns).any(|name| table.find(name) == Some(at));
        let is_session = (names_a_session(name) && !Sample::of(catalog.db, table, at)?.has_documents())
            || (is_among(&head, "message msg turn") && words.len() > 1 && is_named_as_id(name));
        let names_a_table =
            || catalog.user_tables().any(|other| other.name != table.name && stems(&other.name).last() == Some(&head));
        let is_bookkeeping =
            [trusted::is_bookkeeping, trusted::is_vector, trusted::is_creation, trusted::is_protection];
        let (role, reason) = if owners.contains(&at) {
            (Role::Owner, "its name")
        } else if table.key[..table.key.len() - 1].contains(&at) {
            (Role::Owner, "it leads a composite key")
        } else if table.key.contains(&at) || table.rowid == Some(at) {
            (Role::Key, "it names the row")
        } else if text.contains(&at) {
            (Role::Payload, "it holds text")
        } else if column.is_generated {
            (Role::Bookkeeping, "it is generated")
        } else if is_bookkeeping.iter().any(|is| is(name)) {
            (Role::Bookkeeping, "its whole name is on the proof's list")
        } else if is_session && stand_alone {
            (Role::Label, "it names a session")
        } else if is_pointer && !column.is_nullable {
            (Role::Owner, "it is a foreign key that cannot be NULL")
        } else if numbered.contains(&at) {
            (Role::Owner, "the rows are numbered within it")
        } else if is_session {
            (Role::Owner, "it names a session")
        } else if words.starts_with(&["tool".into(), "call".into()]) && is_named_as_id(name) {
            (Role::Owner, "it names a tool call")
        } else if names_an_owner(name)
            && !is_among(&words[0], "is has was can")
            && !Sample::of(catalog.db, table, at)?.has_documents()
        {
            (Role::Owner, "its name says whose the row is")
        } else if is_named_as_id(name)
            && !name.ends_with("key")
            && words.len() > 1
            && !column.is_nullable
            && names_a_table()
        {
            (Role::Owner, "it names a row of another table, and cannot be NULL")
        } else if is_pointer {
            (Role::Label, "it is a foreign key that can be NULL")
        } else {
            (Role::Payload, "nothing shows that it can be lost")
        };
        roles.push(because(role, reason));
    }
    Ok(roles)
}

/// The columns before a position in a unique constraint, as in `UNIQUE (message_id, position)`.
fn series_columns(catalog: &Catalog, table: &Table) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for unique in table.uniques(catalog)? {
        if let Some((&last, leading)) = unique.columns.split_last()
            && is_among(&head(&table.columns[last].name), names::ORDINAL)
        {
            columns.extend_from_slice(leading);
        }
    }
    Ok(columns)
}
