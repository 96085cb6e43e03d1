//! Finds, drops and creates the views, triggers and indexes that we add to the application's schema.

use super::views;
use crate::error::{Result, fail};
use crate::schema::{Catalog, Object, predicate};

/// Our views, triggers and index for a table.
pub fn of_table(catalog: &Catalog, table: &str) -> Vec<Object> {
    let belongs = |object: &&Object| {
        if object.is_view() {
            views::is_view_of(object, table)
        } else {
            !object.is_table() && object.table.eq_ignore_ascii_case(table)
        }
    };
    catalog.objects.iter().filter(belongs).filter(|object| object.is_ours()).cloned().collect()
}

/// The tables that are gone, but still have our views.
pub fn left_over(catalog: &Catalog) -> Vec<String> {
    let views = catalog.objects.iter().filter(|object| object.is_view() && object.is_ours());
    views
        .filter_map(|view| view.name.strip_suffix("_active"))
        .filter(|table| !catalog.has_table(table))
        .map(Into::into)
        .collect()
}

/// Drops and creates only what differs, so that repeating a set-up writes nothing.
pub fn replace(catalog: &Catalog, old: &[Object], new: &[Object]) -> Result<()> {
    let drop = |object: &Object| match object.is_index() {
        true => catalog.db.drop_index(&object.drop_sql()),
        false => catalog.db.define(&object.drop_sql()),
    };
    old.iter().filter(|object| !new.contains(object)).try_for_each(drop)?;
    for object in new.iter().filter(|object| !old.contains(object)) {
        // Triggers have names of their own, where tables, views and indexes share theirs.
        let clashes = |other: &&Object| other.is_named(&object.name) && other.is_trigger() == object.is_trigger();
        match catalog.objects.iter().filter(|other| !old.contains(other)).find(clashes) {
            // orient_events passes from one table to another.
            Some(ours) if ours.is_ours() && ours.is_view() => drop(ours)?,
            Some(theirs) => fail!(
                NameTaken,
                "the database has its own {} named \"{}\"; rename it, or pass \"{}\":false",
                theirs.kind,
                theirs.name,
                if object.is_view() { "views" } else { "triggers" }
            ),
            None => {}
        }
        if let Some(function) = predicate::own_function_in(&object.sql) {
            fail!(
                Refused,
                "the {} {} would call {function}(), and so fail for every client without the extension; drop the guard, or write \
                 the expression in plain SQL",
                object.kind,
                object.name
            );
        }
        // `sqlite_master` holds the statement without its schema, which must be named to create it.
        let (create, definition) = object.sql.split_at("CREATE ".len() + object.kind.len() + 1);
        catalog.db.define(&format!("{create}{}.{definition}", object.schema()))?;
    }
    Ok(())
}
