//! What each column is to its row: by its constraints, else by its name, else by its values.

use super::sample::Sample;
use super::{
    Reasoned, because, has_word, head, is_creation_time, is_named_as_id, is_standing, kind, names, plain_scope,
};
use crate::error::Result;
use crate::profile::layer::{Kind, Role};
use crate::schema::{Catalog, Table};
use crate::text::identifier::{is_among, stems};

/// A role for each of the table's columns. The text, the time and the mark are for the caller to lay over these.
pub fn of(catalog: &Catalog, table: &Table, kind: Kind, text: &[usize]) -> Result<Vec<Reasoned<Role>>> {
    let (owners, uniques) = (plain_scope(table), table.unique_columns(catalog)?);
    let keys = catalog.foreign_keys_from(table)?;
    let numbered = series_columns(catalog, table)?;
    let is_only_titled = !text.is_empty() && table.names(text).iter().all(|name| is_among(&head(name), "title name"));
    let mut roles = Vec::new();
    for at in table.all() {
        let column = &table.columns[at];
        let is_pointer = keys.iter().flat_map(|key| &key.columns).any(|name| table.find(name) == Some(at));
        roles.push(if owners.contains(&at) {
            because(Role::Owner, "its name")
        } else if table.key[..table.key.len() - 1].contains(&at) {
            because(Role::Owner, "it leads a composite key")
        } else if table.key.contains(&at) || table.rowid == Some(at) {
            because(Role::Key, "it names the row")
        } else if text.contains(&at) {
            because(Role::Payload, "it holds text")
        } else if column.is_generated {
            because(Role::Bookkeeping, "it is generated")
        } else if is_pointer && !column.is_nullable {
            because(Role::Owner, "it is a foreign key that cannot be NULL")
        } else if numbered.contains(&at) {
            because(Role::Owner, "the rows are numbered within it")
        } else {
            match by_name(catalog, table, at, kind) {
                _ if is_pointer && uniques.contains(&at) => {
                    because(Role::Payload, "it is a unique foreign key, so the row extends another")
                }
                Some(role) if is_pointer && role.value == Role::Bookkeeping => {
                    because(Role::Label, "it is a foreign key that can be NULL")
                }
                Some(role) if role.value == Role::Bookkeeping && is_among(&head(&column.name), names::MEASURE) => {
                    if is_only_titled {
                        because(Role::Payload, "the row has only a title, so this may be what it records")
                    } else if !column.affinity.is_numeric() && Sample::of(catalog.db, table, at)?.has_words() {
                        because(Role::Label, "it holds words, and not a score")
                    } else {
                        role
                    }
                }
                Some(role) if role.value == Role::Owner && Sample::of(catalog.db, table, at)?.has_documents() => {
                    because(Role::Payload, "it holds JSON documents")
                }
                Some(role) if role.value == Role::Bookkeeping || !uniques.contains(&at) => role,
                _ if is_pointer => because(Role::Label, "it is a foreign key that can be NULL"),
                _ if uniques.contains(&at) && Sample::of(catalog.db, table, at)?.is_random_ids() => {
                    because(Role::Bookkeeping, "it holds a random id for each row")
                }
                _ if uniques.contains(&at) => because(Role::Payload, "it is unique, so rows may be looked up by it"),
                _ => because(Role::Payload, "nothing shows that it can be lost"),
            }
        });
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

fn by_name(catalog: &Catalog, table: &Table, at: usize, kind: Kind) -> Option<Reasoned<Role>> {
    let column = &table.columns[at];
    let (name, head, words) = (&column.name, head(&column.name), stems(&column.name));
    let last = words.last()?;
    let is_time = is_among(last, "at on time date ts epoch ms iso utc timestamp") || is_among(last, names::UPKEEP);
    let is_flag = is_among(&words[0], "is has was can");
    let names_a_table =
        || catalog.user_tables().any(|other| other.name != table.name && stems(&other.name).last() == Some(&head));

    let (role, reason) = if is_among(&name.to_ascii_lowercase(), names::PROTECT) {
        (Role::Bookkeeping, "it says whether the row is protected")
    } else if kind == Kind::Facts && is_among(&head, "url uri") {
        (Role::Label, "it says where a fact came from")
    } else if is_flag || is_standing(name) {
        (Role::Label, "its name says that it is a flag or a state")
    } else if words.starts_with(&["tool".into(), "call".into()]) && is_named_as_id(name) {
        (Role::Owner, "it names a tool call")
    } else if is_among(&head, names::CONVERSATION)
        || (is_among(&head, "message msg turn") && words.len() > 1 && is_named_as_id(name))
    {
        // One fact is stored again in session after session, but a line of a conversation belongs to its own.
        let is_source = kind == Kind::Facts && kind::is_named_as_facts(table);
        (if is_source { Role::Label } else { Role::Owner }, "it names a session")
    } else if is_among(&head, names::OWNER) && !(head == "order" && words.len() > 1 && !is_named_as_id(name))
        || words == ["created", "by"]
    {
        (Role::Owner, "its name says whose the row is")
    } else if is_creation_time(name) && has_word(name, "occurred started") {
        (Role::Label, "it says when something happened")
    } else if is_creation_time(name) || (is_time && has_word(name, names::UPKEEP) && last != "indexed") {
        (Role::Bookkeeping, "it says when the row was written or used")
    } else if words == ["id"]
        || (is_named_as_id(name) && last != "key" && words[..words.len() - 1] == stems(&table.name))
    {
        (Role::Bookkeeping, "it is the row's own id")
    } else if is_named_as_id(name) && words.len() > 1 && last != "key" {
        if !column.is_nullable && names_a_table() {
            (Role::Owner, "it names a row of another table, and cannot be NULL")
        } else {
            (Role::Label, "it names something else")
        }
    } else if kind == Kind::Transcript && (is_among(last, names::ORDINAL) || last == "number") {
        (Role::Bookkeeping, "it numbers the rows")
    } else if words.len() > 1 && is_among(last, names::HASH) && is_among(&words[words.len() - 2], names::OWNER) {
        (Role::Owner, "its name says whose the row is")
    } else if is_bookkeeping(&words, kind) && !is_among(&name.to_ascii_lowercase(), "access token") {
        (Role::Bookkeeping, "its name says that it is a counter, a score, a hash or a vector")
    } else if is_among(&head, names::LABEL) || last == "by" {
        (Role::Label, "its name")
    } else {
        return None;
    };
    Some(because(role, reason))
}

fn is_bookkeeping(words: &[String], kind: Kind) -> bool {
    let has = |list: &str| words.iter().any(|word| is_among(word, list));
    let last = &words[words.len() - 1];
    if is_among(last, names::HASH) {
        return words.iter().all(|word| is_among(word, names::HASH) || is_among(word, names::HASHED_TEXT));
    }
    // `tokens` and `token_count` are counts, where an `api_token` is a secret.
    let is_secret = last == "token" && has("api auth access refresh session secret push device reset");
    (is_among(last, names::BOOKKEEPING) && !has(names::ELSEWHERE) && !is_secret)
        || is_among(&words[0], "embedding num times")
        || (kind == Kind::Facts && words == ["weight"])
}
