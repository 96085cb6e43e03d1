//! Writes a set-up out as plain SQL, for a migration tool that cannot load extensions.
//!
//! The set-up is run and rolled back, and the script is what it had made. It can run again, and on a database that
//! holds nothing of ours yet.

use super::installed::Installed;
use super::{SetupOptions, guard, set_up_table, views};
use crate::db::{Db, quote};
use crate::error::{Error, ErrorKind, Result, fail};
use crate::fts::{self, Storage};
use crate::ledger::Ledger;
use crate::ops::{main_table, open_main};
use crate::profile::{Layer, Profile};
use crate::schema::{Catalog, Object};
use crate::store;
use crate::warning::Warnings;

/// To SQLite this is a comment. drizzle-kit runs a migration in the pieces that it separates.
const SEPARATOR: &str = ";\n--> statement-breakpoint\n";

pub fn script(db: &Db, name: &str, options: &SetupOptions, warnings: &mut Warnings) -> Result<(Vec<Object>, String)> {
    let mut written = None;
    let rolled_back = db.write(|| -> Result<()> {
        written = Some(rehearse(db, name, options, warnings)?);
        Err(Error::new(ErrorKind::Internal, "only a rehearsal"))
    });
    written.ok_or_else(|| rolled_back.expect_err("a rehearsal never commits"))
}

/// How the table's retired rows are recognised, if it has any.
fn likeness(db: &Db, name: &str) -> Option<[String; 2]> {
    let catalog = Catalog::open(db, "main").ok()?;
    let profile = Profile::of(&catalog, &catalog.table(name).ok()?, &Layer::default()).ok()?;
    let ledger = Ledger::open(&catalog, &profile).ok().filter(|ledger| !ledger.is_empty())?;
    Some([ledger.time_sql("new"), ledger.text_sql("new")])
}

fn rehearse(db: &Db, name: &str, options: &SetupOptions, warnings: &mut Warnings) -> Result<(Vec<Object>, String)> {
    let before = open_main(db)?;
    let name = &main_table(&before, name)?.name;
    if store::format(db, "main")?.is_some_and(|format| format < store::FORMAT) {
        fail!(Unsupported, "a script cannot upgrade what an older release stored; run tidy_resume() once first");
    }
    let old_likeness = likeness(db, name);
    let objects = set_up_table(db, name, options, warnings)?;
    let catalog = Catalog::open(db, "main")?;
    let installed = Installed::read(&catalog, name)?.unwrap_or_default();
    if old_likeness.is_some() && old_likeness != likeness(db, name) {
        fail!(Unsupported, "a script cannot carry the retired rows of {name} over to other columns; drop \"script\"");
    } else if installed.parts.match_index == Some(true) {
        fail!(
            Unsupported,
            "only the extension can build a match index; give \"match_index\":false, or drop \"script\""
        );
    }

    let is_store = |name: &str| name.starts_with("tidy_") && catalog.object(name).is_some_and(Object::is_ours);
    let store = catalog.objects.iter().filter(|object| is_store(&object.table) && !object.sql.is_empty());
    let (meta, others): (Vec<&Object>, _) = store.partition(|object| object.name == "tidy_meta");
    let mut statements = Vec::from_iter(meta.into_iter().map(if_missing));
    // On another format this breaks a NOT NULL constraint, which stops the migration.
    statements.push(format!(
        "REPLACE INTO tidy_meta VALUES ('core', 1), ('format', CASE WHEN NOT EXISTS (\
         SELECT 1 FROM tidy_meta WHERE name = 'format' AND value <> {0}) THEN {0} END)",
        store::FORMAT
    ));
    statements.extend(others.into_iter().map(if_missing));
    let row = db.first("SELECT * FROM main.tidy_tables WHERE table_name = ?", [name.as_str().into()])?;
    let values = quote::join(row.unwrap_or_default().values().map(quote::literal), ", ");
    statements.push(format!("REPLACE INTO tidy_tables VALUES ({values})"));
    statements.extend(options.events.map(|is_events| views::choosing_events_sql(name, is_events)));

    let is_unwanted =
        |old: &&Object| !old.is_temp && old.is_ours() && !old.is_table() && !catalog.objects.contains(old);
    let stale = before.objects.iter().filter(is_unwanted).filter(|old| !objects.iter().any(|new| new.name == old.name));
    let dropping =
        |object: &Object| format!("DROP {} IF EXISTS {}", object.kind.to_uppercase(), quote::name(&object.name));
    statements.extend(stale.chain(&objects).map(dropping));
    for index in installed.parts.kept_indexes(name) {
        let is_whole = installed.whole.iter().flatten().any(|whole| whole.eq_ignore_ascii_case(&index));
        if let Some(definition) = catalog.object(&index).filter(|_| is_whole) {
            statements.extend(refilling(&catalog, name, definition)?);
        }
    }
    let creating = |object: &Object| {
        if object.is_temp { object.sql.replacen("CREATE", "CREATE TEMP", 1) } else { object.sql.clone() }
    };
    statements.extend(objects.iter().map(creating));
    statements.extend(
        objects.iter().any(|object| object.name == guard::trigger_name(name)).then(|| guard::fitting_sql(name)),
    );
    Ok((objects, statements.join(SEPARATOR) + ";\n"))
}

fn if_missing(object: &Object) -> String {
    let kind = object.kind.to_uppercase();
    object.sql.replacen(&kind, &format!("{kind} IF NOT EXISTS"), 1)
}

/// Makes a search index afresh, with every row of the table.
fn refilling(catalog: &Catalog, table: &str, definition: &Object) -> Result<Vec<String>> {
    let index = fts::named(catalog, &catalog.table(table)?, &definition.name)?;
    let (name, columns) = (quote::name(&definition.name), index.fts.list(&index.fts.all()));
    let mut statements = vec![
        format!("DROP TABLE IF EXISTS {name}"),
        definition.sql.clone(),
        format!("INSERT INTO {name} ({columns}) SELECT {} FROM {} AS new", index.values.join(", "), quote::name(table)),
    ];
    if index.storage == Storage::Standalone {
        statements.extend(fts::keys::refreshing_sql(&index));
    }
    Ok(statements)
}
