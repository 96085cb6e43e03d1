//! Finds, drops and creates the views, triggers and indexes that we add to the application's schema.

use super::views;
use crate::error::{Result, fail};
use crate::schema::{Catalog, Object, predicate};

/// Our views, triggers and index for a table.
pub fn of_table(catalog: &Catalog, table: &str) -> Vec<Object> {
    let views = views::view_names(table);
    let belongs = |object: &&Object| {
        if object.is_view() {
            views.iter().any(|view| object.is_named(view))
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
    for object in old.iter().filter(|object| !new.contains(object)) {
        if object.is_index() {
            catalog.db.drop_index(&object.drop_sql())?;
        } else {
            catalog.db.define(&object.drop_sql())?;
        }
    }
    for object in new.iter().filter(|object| !old.contains(object)) {
        // Triggers have names of their own, where tables, views and indexes share theirs.
        let clashes = |other: &&Object| other.is_named(&object.name) && other.is_trigger() == object.is_trigger();
        if let Some(theirs) = catalog.objects.iter().filter(|other| !old.contains(other)).find(clashes) {
            let option = if object.is_view() { "views" } else { "triggers" };
            fail!(
                NameTaken,
                "the database has its own {} named \"{}\"; rename it, or pass \"{option}\":false",
                theirs.kind,
                theirs.name
            );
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
