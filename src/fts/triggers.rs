//! Writes the SQL of an index that set-up makes, and of the triggers that keep one. All of it runs without the extension.
//!
//! `INSERT OR REPLACE` and `UPDATE OR REPLACE` remove the rows in their way without firing a delete trigger. So before
//! each write a trigger notes those rows in `tidy_displaced`, and after it the entries of the ones that are gone are
//! removed. That cannot be done beforehand, because the write may yet be ignored.

use super::{SearchIndex, Storage};
use crate::db::quote;
use crate::error::{Result, fail};
use crate::schema::{Catalog, Object, Table};
use crate::syntax::lexer::lex;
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
    let mut statements = Vec::new();
    if noting.is_some() {
        let noted = format!("{DISPLACED} WHERE index_name = {}", quote::string(&fts.name));
        let own_link = host.fields("tidy_row", &[index.host_link]).remove(0) + &host.collate(index.host_link);
        statements.push(format!(
            "DELETE FROM {name} WHERE EXISTS (SELECT 1 FROM {noted}) AND {link} IN (SELECT link FROM {noted}\n    \
             AND NOT EXISTS (SELECT 1 FROM {} AS tidy_row WHERE {own_link} = {DISPLACED}.link AND {own_link} IS NOT {new_link}))",
            quote::name(&host.name)
        ));
        statements.push(format!("DELETE FROM {noted}{}", and_may_displace(catalog, host, event)?));
    }
    if event != Event::Insert && index.deletes_by_link() {
        statements.push(format!("DELETE FROM {name} WHERE {link} = {old_link}"));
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
    }
    let when = if !is_partial || event == Event::Insert {
        String::new()
    } else if index.storage == Storage::Standalone {
        format!("\nWHEN EXISTS (SELECT 1 FROM {name} WHERE {link} = {old_link})")
    } else {
        format!("\nWHEN EXISTS (SELECT 1 FROM {} WHERE id = {old_link})", quote::name(&format!("{}_docsize", fts.name)))
    };
    Ok([trigger(index, "AFTER", event, &when, &statements)].into_iter().chain(noting).collect())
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
    Ok(Some(trigger(index, "BEFORE", event, &when, &statements)))
}

/// Narrows a condition to the updates that change a unique value. Others must leave the notes alone, because a
/// REPLACE makes them in its course, as `ON DELETE SET NULL` does.
fn and_may_displace(catalog: &Catalog, host: &Table, event: Event) -> Result<String> {
    let uniques = host.uniques(catalog)?;
    let columns = Vec::from_iter(uniques.iter().flat_map(|unique| unique.columns.iter().copied()));
    let are_plain =
        uniques.iter().all(|unique| unique.condition.is_none() && unique.columns.len() == unique.terms.len())
            && !columns.iter().any(|&at| host.columns[at].is_generated);
    if event != Event::Update || !are_plain {
        return Ok(String::new());
    }
    let changes =
        host.quoted(&columns).into_iter().map(|column| format!("new.{column} IS NOT old.{column} COLLATE BINARY"));
    Ok(format!(" AND ({})", quote::join(changes, " OR ")))
}

fn trigger(index: &SearchIndex, moment: &str, event: Event, when: &str, statements: &[String]) -> Object {
    let infix = if moment == "BEFORE" { "before_" } else { "" };
    let name = format!("tidy_{}_{infix}{}", index.fts.name, event.keyword());
    let (event, body) = (format!("{moment} {}", event.keyword().to_uppercase()), statements.join(";\n  "));
    Object::ours("trigger", &name, &index.host, TEMPLATE, &[("event", &event), ("when", when), ("statements", &body)])
}

/// The same SQL, reading `old` for `new`.
fn with_old(sql: &str) -> String {
    let mut changed = sql.to_owned();
    for pair in lex(sql).windows(2).rev().filter(|pair| pair[0].names("new") && pair[1].is(".")) {
        changed.replace_range(pair[0].start..pair[0].end(), "old");
    }
    changed
}
