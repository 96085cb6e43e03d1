//! Set-up and teardown: stores a table's profile, and makes its views and triggers match what was asked for.

mod guard;
mod installed;
mod objects;
mod parts;
mod renamed;
pub mod repeats;
mod script;
mod search;
mod suspend;
mod views;

use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use self::guard::GuardOption;
use self::installed::Installed;
pub use self::installed::lost_objects;
pub use self::objects::{left_over, replace};
use self::parts::{Indexes, Parts, Views};
use self::renamed::Renames;
pub use self::search::renew_search_triggers;
pub use self::suspend::{resume, suspend};
pub use self::views::events_table;
use super::report::{Report, With};
use super::{main_table, on_main};
use crate::db::Db;
use crate::error::{Result, fail};
use crate::find::match_index::{self, MatchIndex};
use crate::fts;
use crate::ledger::Ledger;
use crate::profile::{Layer, Profile, preset};
use crate::schema::predicate::holds_sql;
use crate::schema::{Catalog, Object, Table};
use crate::survey::Survey;
use crate::warning::{Warnings, caution};

#[derive(Default, Deserialize)]
pub struct SetupOptions {
    #[serde(rename = "+profile")]
    profile: Layer,
    #[serde(rename = "+parts")]
    parts: Parts,
    events: Option<bool>,
    script: Option<bool>,
}

holds_sql!(SetupOptions: profile);

#[derive(Default, Serialize)]
pub struct Made {
    views: Vec<String>,
    triggers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tables: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    script: Option<String>,
}

fn report(objects: &[Object], warnings: Warnings) -> With<Made> {
    let names = |is_kind: fn(&Object) -> bool| {
        objects.iter().filter(|object| is_kind(object)).map(|object| object.name.clone()).collect()
    };
    Report::done(warnings).with(Made {
        views: names(Object::is_view),
        triggers: names(Object::is_trigger),
        ..Made::default()
    })
}

pub fn setup(db: &Db, name: &str, options: &SetupOptions) -> Result<With<Made>> {
    let mut warnings = Warnings::default();
    if options.script == Some(true) {
        let (objects, script) = script::script(db, name, options, &mut warnings)?;
        let mut made = report(&objects, warnings);
        (made.report.applied, made.more.script) = (false, Some(script));
        return Ok(made);
    }
    on_main(db, true, |catalog| {
        let objects = set_up_table(db, &main_table(catalog, name)?.name, options, &mut warnings)?;
        Ok(report(&objects, warnings))
    })
}

pub fn preset(db: &Db, name: &str, options: &SetupOptions) -> Result<With<Made>> {
    let preset = preset::named(name)?;
    if options.script == Some(true) || options.events.is_some() {
        fail!(Invalid, "\"script\" and \"events\" are about one table; give them to tidy_setup");
    }
    on_main(db, true, |catalog| {
        let (mut objects, mut warnings) = (Vec::new(), Warnings::default());
        let tables: Vec<String> = preset.set_up.iter().filter(|table| catalog.has_table(table)).cloned().collect();
        if preset.set_up.is_empty() && preset.fits(catalog)? {
            caution!(warnings, NothingToDo, "{} needs no set-up; its preset applies as it is", preset.name);
        } else if tables.is_empty() {
            let expected =
                if preset.set_up.is_empty() { preset.tables.keys().cloned().collect() } else { preset.set_up.clone() };
            fail!(
                NotFound,
                "this is not a {} database: it has none of {}; use tidy_setup on its own tables",
                preset.name,
                expected.join(", ")
            );
        }
        for name in &tables {
            let table = catalog.writable_table(name)?;
            // Storing it makes the preset count even where the application is not recognised. What was stored stays on top.
            Profile::with_presets(catalog, &table, &[preset], &Layer::default())?.store(catalog)?;
            objects.extend(set_up_table(db, &table.name, options, &mut warnings)?);
        }
        let mut made = report(&objects, warnings);
        made.more.tables = tables;
        Ok(made)
    })
}

pub fn teardown(db: &Db, name: &str) -> Result<With<Made>> {
    on_main(db, true, |catalog| {
        // A migration may have dropped the table already, and left our views in its way.
        let is_left_over = !catalog.has_table(name) && !objects::of_table(catalog, name).is_empty();
        let name = if is_left_over { name.to_owned() } else { main_table(catalog, name)?.name.clone() };
        let (objects, mut warnings) = (objects::of_table(catalog, &name), Warnings::default());
        warn_of_stale_search(catalog, &objects, &mut warnings);
        replace(catalog, &objects, &[])?;
        match_index::drop_index(catalog, &name)?;
        fts::keys::drop_unused(&Catalog::open(db, "main")?)?;
        if let Some(installed) = Installed::read(catalog, &name)? {
            let sequence = installed.sequence.max(Some(sequence(catalog, &name)?));
            Installed { torn_down: Some(true), sequence, suspended_indexes: None, ..installed }
                .store(catalog, &name)?;
        }
        Ok(report(&objects, warnings))
    })
}

fn warn_of_stale_search(catalog: &Catalog, dropped: &[Object], warnings: &mut Warnings) {
    if let Some(trigger) = dropped.iter().find(|object| search::keeps_search(catalog, object)) {
        caution!(warnings, SetUp, "{} kept a search index, which now goes stale until set-up runs again", trigger.name);
    }
}

/// The highest key that AUTOINCREMENT has given a table.
fn sequence(catalog: &Catalog, table: &str) -> Result<i64> {
    let sql = "SELECT seq FROM main.sqlite_sequence WHERE name = ?";
    if catalog.has_table("sqlite_sequence") { catalog.db.number(sql, [table.into()]) } else { Ok(0) }
}

/// A rebuild since the teardown or suspension has lowered the sequence to the highest key left. New rows would then take the keys of
/// purged ones, and block their undo.
fn restore_sequence(catalog: &Catalog, table: &Table, highest: i64) -> Result<()> {
    if table.autoincrements && sequence(catalog, &table.name)? < highest {
        let name = table.name.as_str().into();
        catalog.db.run("DELETE FROM main.sqlite_sequence WHERE name = ?", [name])?;
        catalog.db.run("INSERT INTO main.sqlite_sequence VALUES (?, ?)", [name, ValueRef::Integer(highest)])?;
    }
    Ok(())
}

/// Stores the table's profile and makes the search indexes that are missing. Those that hold every row in full follow
/// a renamed column.
fn prepare(db: &Db, name: &str, options: &SetupOptions, installed: &Installed, warnings: &mut Warnings) -> Result<()> {
    let catalog = Catalog::open(db, "main")?;
    let table = catalog.table(name)?;
    let renames = Renames::since(installed.columns.as_deref().unwrap_or_default(), &table);
    renames.carry_over(&catalog, name, warnings)?;
    let given = Profile::of(&catalog, &table, &options.profile)?;
    given.store(&catalog)?;
    warnings.append(&given.warnings);
    if let Some(is_events) = options.events {
        db.define(&views::choosing_events_sql(name, is_events))?;
    }
    for index in installed.parts.kept_indexes(name) {
        let Some(existing) = catalog.object(&index) else {
            given.require_text()?;
            db.define(&fts::triggers::create_index_sql(&table, &given.text_columns(), &index)?)?;
            continue;
        };
        // While triggers keep the index, SQLite has renamed the column in them.
        let is_loose = installed.whole.iter().flatten().any(|whole| existing.is_named(whole)) && {
            let triggers = catalog.triggers_on(name)?;
            !triggers.iter().flat_map(|(_, trigger)| trigger.writes()).any(|write| existing.is_named(&write.target))
        };
        if let Some(definition) = renames.index_sql(existing).filter(|_| is_loose) {
            // Like an index, a table cannot be dropped while a statement is half run.
            db.drop_index(&existing.drop_sql())?;
            db.define(&definition)?;
        }
    }
    Ok(())
}

/// Sets up one table, and returns the objects of ours that it now has.
pub fn set_up_table(db: &Db, name: &str, options: &SetupOptions, warnings: &mut Warnings) -> Result<Vec<Object>> {
    let catalog = Catalog::open(db, "main")?;
    let mut installed = Installed::read(&catalog, name)?.unwrap_or_default();
    installed.parts = options.parts.settle(&catalog, name, installed.parts)?;
    prepare(db, name, options, &installed, warnings)?;
    let Installed { parts, whole, sequence, suspended_indexes, .. } = installed;

    // From here on the profile is the stored one, whose SQL is vetted as it is read.
    let (catalog, no_options) = (&Catalog::open(db, "main")?, Layer::default());
    let table = catalog.table(name)?;
    let survey = Survey::new(catalog, Some((table.clone(), &no_options)));
    let profile = survey.profile(&table)?;
    // Fails on a named reference that does not fit the schema, even where no trigger would use it.
    survey.known(&table)?;
    restore_sequence(catalog, &table, sequence.unwrap_or(0))?;
    let ledger = Ledger::renew(catalog, &profile)?;

    let (mut new, mut whole) = (Vec::new(), whole.unwrap_or_default());
    if parts.views != Some(Views::None) {
        let is_temp = parts.views == Some(Views::Temporary);
        new.extend(
            views::views(&survey, &profile, &ledger, warnings)?.into_iter().map(|view| Object { is_temp, ..view }),
        );
    }
    if parts.views == Some(Views::Stored) {
        caution!(
            warnings,
            SetUp,
            "stored views block a migration that rebuilds {name}; run tidy_suspend() before one and tidy_resume() after"
        );
    }
    if parts.triggers == Some(true) {
        new.push(views::delete_trigger(&survey, &profile, &ledger, warnings)?);
        new.extend(views::update_trigger(&profile, &ledger));
        if let Some(GuardOption(Some(guard))) = &parts.guard {
            new.extend(guard::objects(&survey, &profile, &ledger, guard, warnings)?);
            db.define(&guard::fitting_sql(&table.name))?;
        }
        if !matches!(options.parts.fts, Some(Indexes::Usual(false))) {
            let mut indexes = parts.kept_indexes(name);
            for index in suspended_indexes.into_iter().flatten() {
                if !indexes.iter().any(|kept| kept.eq_ignore_ascii_case(&index)) {
                    indexes.push(index);
                }
            }
            new.extend(search::own_triggers(&survey, &table)?);
            new.extend(search::triggers(&survey, &table, &indexes, &mut whole)?);
        }
    }
    if parts.triggers == Some(true) && parts.match_index == Some(true) {
        let index = MatchIndex { catalog, profile: &profile, ledger: &ledger };
        new.extend(index.triggers()?);
        index.refresh()?;
    } else {
        match_index::drop_index(catalog, &table.name)?;
    }
    let mut old = objects::of_table(catalog, name);
    let still_fitting = repeats::remembering(&profile, new.iter().any(|it| it.name == guard::trigger_name(name)));
    old.retain(|object| !still_fitting.contains(object));
    if parts.triggers != Some(true) {
        warn_of_stale_search(catalog, &old, warnings);
    }
    replace(catalog, &old, &new)?;
    fts::keys::refresh(db, &table.name)?;
    let objects = new.iter().filter(|object| !object.is_temp).map(|object| object.name.clone()).collect();
    let columns = Some(renamed::known_columns(&table));
    Installed { parts, objects: Some(objects), whole: Some(whole), columns, ..Installed::default() }
        .store(catalog, name)?;
    Ok(new)
}
