//! Writes the SQL of an index that set-up makes, and of the triggers that keep one. All of it runs without the extension.
//!
//! `INSERT OR REPLACE` and `UPDATE OR REPLACE` remove the rows in their way without firing a delete trigger. So before
//! each write a trigger notes those rows in `tidy_displaced`, and after it the entries of the ones that are gone are
//! removed. That cannot be done beforehand, because the write may yet be ignored.

use super::{SearchIndex, Storage, keys};
use crate::db::quote;
use crate::error::{Result, fail};
use crate::schema::{Catalog, Object, Table, predicate};
use crate::syntax::lexer::{self, lex};
use crate::syntax::trigger::Event;

pub const DISPLACED: &str = "tidy_displaced";
const TEMPLATE: &str = include_str!("../../sql/triggers/search.sql");

/// Makes an FTS5 index over some columns. It keeps its own copy of the text, because REPLACE corrupts an index that
/// reads the table in place.
pub fn create_index_sql(table: &Table, text: &[usize], name: &str) -> Result<String> {
    if table.is_keyless() {
        fail!(
            Unsupported,
            "{} has no primary key, so VACUUM could renumber its rows under the index; give it an INTEGER PRIMARY KEY first",
            table.name
        );
    }
    let link = match (table.key.as_slice(), table.rowid) {
        (&[key], rowid) if rowid != Some(key) && !text.contains(&key) => format!(", {} UNINDEXED", table.list(&[key])),
        (_, Some(_)) => String::new(),
        _ => fail!(
            Unsupported,
            "{} has no rowid and no key of one column to index by; create the index yourself",
            table.name
        ),
    };
    Ok(format!("CREATE VIRTUAL TABLE {} USING fts5({}{link})", quote::qualified("main", name), table.list(text)))
}

/// The triggers that keep an index at one event. Where it `is_partial`, they pass over rows that are not in the index,
/// since unindexing those would corrupt it.
pub fn keeping(catalog: &Catalog, index: &SearchIndex, event: Event, is_partial: bool) -> Result<Vec<Object>> {
    let (fts, host, name) = (&index.fts, &index.host, quote::name(&index.fts.name));
    let filled: Vec<usize> = fts.all().into_iter().filter(|&at| index.values[at] != "NULL").collect();
    let (columns, new_values) = (fts.list(&filled), quote::join(filled.iter().map(|&at| &index.values[at]), ", "));
    let link = fts.list(&[index.link]);
    let [old_link, new_link] = ["old", "new"].map(|row| host.fields(row, &[index.host_link]).remove(0));

    let noting = if event == Event::Delete { None } else { noting_trigger(catalog, index, event)? };
    let has_keys = keys::are_needed(index);
    let mut statements = Vec::new();
    if noting.is_some() {
        let noted = format!("{DISPLACED} WHERE index_name = {}", quote::string(&fts.name));
        let own_link = host.fields("tidy_row", &[index.host_link]).remove(0) + &host.collate(index.host_link);
        let key = format!("{DISPLACED}.link");
        let gone = format!(
            "FROM {noted}\n    \
             AND NOT EXISTS (SELECT 1 FROM {} AS tidy_row WHERE {own_link} = {key} AND {own_link} IS NOT {new_link})",
            quote::name(&host.name)
        );
        let entry = if has_keys { keys::entry_sql(index, &key) } else { key.clone() };
        statements.push(format!("DELETE FROM {name} WHERE rowid IN (SELECT {entry} {gone})"));
        statements.extend(has_keys.then(|| keys::forgetting_sql(index, &format!("SELECT {key} {gone}"))));
        statements.push(format!("DELETE FROM {noted}{}", and_may_displace(catalog, host, event)?));
    }
    let is_old_entry = if has_keys {
        format!("rowid = {}", keys::entry_sql(index, &old_link))
    } else {
        format!("{link} = {old_link}")
    };
    if event != Event::Insert && index.deletes_by_link() {
        statements.push(format!("DELETE FROM {name} WHERE {is_old_entry}"));
        statements.extend(has_keys.then(|| keys::forgetting_sql(index, &format!("+{old_link}"))));
    } else if event != Event::Insert {
        statements.push(format!("INSERT INTO {name} ({name}, {columns}) VALUES ('delete', {})", with_old(&new_values)));
    }
    if event != Event::Delete {
        // Whatever left an entry under this rowid, it must not make the application's write fail.
        let replaces = index.storage == Storage::Standalone && index.is_linked_by_rowid();
        if replaces && event == Event::Insert {
            statements.push(format!("DELETE FROM {name} WHERE {link} = {new_link}"));
        }
        let verb = if replaces && event == Event::Update { "REPLACE" } else { "INSERT" };
        statements.push(format!("{verb} INTO {name} ({columns}) VALUES ({new_values})"));
        statements.extend(keys::noting_sql(index, &new_link).into_iter().filter(|_| has_keys));
    }
    let when = if !is_partial || event == Event::Insert {
        String::new()
    } else if index.storage == Storage::Standalone {
        format!("\nWHEN EXISTS (SELECT 1 FROM {name} WHERE {is_old_entry})")
    } else {
        format!("\nWHEN EXISTS (SELECT 1 FROM {} WHERE id = {old_link})", quote::name(&format!("{}_docsize", fts.name)))
    };
    Ok([trigger(catalog, index, "AFTER", event, &when, &statements)?].into_iter().chain(noting).collect())
}

/// `None` where REPLACE can leave nothing behind, or where only the old text could remove it.
fn noting_trigger(catalog: &Catalog, index: &SearchIndex, event: Event) -> Result<Option<Object>> {
    let host = &index.host;
    let mut uniques = host.uniques(catalog)?;
    if index.is_linked_by_rowid() && index.storage == Storage::Standalone && !host.has_bare_rowid {
        uniques.retain(|unique| unique.columns != [index.host_link]);
    }
    if uniques.is_empty() || !index.deletes_by_link() {
        return Ok(None);
    }
    let (name, link) = (quote::string(&index.fts.name), host.list(&[index.host_link]));
    let is_other = if event == Event::Update { format!(" AND {link} IS NOT old.{link}") } else { String::new() };
    let note = |unique| {
        let rivals = host.rivals_of_new_row(unique);
        format!(
            "INSERT INTO {DISPLACED} SELECT {name}, {link} FROM {} WHERE {rivals}{is_other}",
            quote::name(&host.name)
        )
    };
    // A write that was ignored has left its notes.
    let statements: Vec<String> = [format!("DELETE FROM {DISPLACED} WHERE index_name = {name}")]
        .into_iter()
        .chain(uniques.iter().map(note))
        .collect();
    let may_displace = and_may_displace(catalog, host, event)?;
    let when = format!("\nWHEN NOT EXISTS (SELECT 1 FROM tidy_meta WHERE name = 'in_batch'){may_displace}");
    trigger(catalog, index, "BEFORE", event, &when, &statements).map(Some)
}

/// The columns of the table's unique constraints. `None` if one of those can change without an update of its columns.
fn unique_columns(catalog: &Catalog, host: &Table) -> Result<Option<Vec<usize>>> {
    let uniques = host.uniques(catalog)?;
    let columns = Vec::from_iter(uniques.iter().flat_map(|unique| unique.columns.iter().copied()));
    let are_plain =
        uniques.iter().all(|unique| unique.condition.is_none() && unique.columns.len() == unique.terms.len())
            && !columns.iter().any(|&at| host.columns[at].is_generated);
    Ok(are_plain.then_some(columns))
}

/// Narrows a condition to the updates that change a unique value. Others must leave the notes alone, because a
/// REPLACE makes them in its course, as `ON DELETE SET NULL` does.
fn and_may_displace(catalog: &Catalog, host: &Table, event: Event) -> Result<String> {
    let Some(columns) = unique_columns(catalog, host)?.filter(|_| event == Event::Update) else {
        return Ok(String::new());
    };
    let changes =
        host.quoted(&columns).into_iter().map(|column| format!("new.{column} IS NOT old.{column} COLLATE BINARY"));
    Ok(format!(" AND ({})", quote::join(changes, " OR ")))
}

/// ` OF` and the columns whose update can change an entry or displace a row, so that a counter's costs nothing. Empty
/// where an entry can change without them.
fn only_of(catalog: &Catalog, index: &SearchIndex) -> Result<String> {
    let host = &index.host;
    let sources = index.values.iter().flat_map(|value| lexer::columns_of("new", value));
    let mut read = indexmap::IndexSet::<usize>::from_iter(sources.filter_map(|name| host.find(&name)));
    let is_indirect = read.iter().any(|&at| host.columns[at].is_generated)
        || index.values.iter().any(|value| predicate::has_subquery(value));
    let Some(unique) = unique_columns(catalog, host)?.filter(|_| !is_indirect) else { return Ok(String::new()) };
    read.extend(unique);
    // An update can name the key by these too.
    let aliases = ["rowid", "_rowid_", "oid"].map(String::from).into_iter().filter(|_| host.rowid.is_some());
    Ok(format!(" OF {}", quote::join(host.quoted(&Vec::from_iter(read)).into_iter().chain(aliases), ", ")))
}

fn trigger(
    catalog: &Catalog,
    index: &SearchIndex,
    moment: &str,
    event: Event,
    when: &str,
    statements: &[String],
) -> Result<Object> {
    let infix = if moment == "BEFORE" { "before_" } else { "" };
    let name = format!("tidy_{}_{infix}{}", index.fts.name, event.keyword());
    let columns = if event == Event::Update { only_of(catalog, index)? } else { String::new() };
    let (event, body) = (format!("{moment} {}{columns}", event.keyword().to_uppercase()), statements.join(";\n  "));
    let slots = [("event", &*event), ("when", when), ("statements", &body)];
    Ok(Object::ours("trigger", &name, &index.host, TEMPLATE, &slots))
}

/// The same SQL, reading `old` for `new`.
fn with_old(sql: &str) -> String {
    let mut changed = sql.to_owned();
    for pair in lex(sql).windows(2).rev().filter(|pair| pair[0].names("new") && pair[1].is(".")) {
        changed.replace_range(pair[0].start..pair[0].end(), "old");
    }
    changed
}
