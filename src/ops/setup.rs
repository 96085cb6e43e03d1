//! Set-up and teardown: stores a table's profile, and makes its views and triggers match what was asked for.

use std::rc::Rc;

use rusqlite::types::ValueRef;
use serde_json::{Value as Json, json};

use super::health::{Health, WHOLE_INDEXES};
use super::report::Report;
use super::{guard, install, main_table, on_main, reading};
use crate::db::Db;
use crate::error::{Result, fail};
use crate::ledger::Ledger;
use crate::options::{Options, as_flag};
use crate::plan::Survey;
use crate::profile::stored::{self, Field};
use crate::profile::{self, Profile, preset, reference};
use crate::schema::search::SearchIndex;
use crate::schema::{Catalog, Object, Table};

pub const OPTIONS: &[&[&str]] = &[profile::OPTIONS, &["views", "triggers", "fts", "guard"]];
const TORN_DOWN: &str = "torn_down";
const SEQUENCE: &str = "sequence";

pub fn profile(db: &Db, name: &str, options: &Options) -> Result<Json> {
    reading(db, name, |catalog, table| {
        let profile = Profile::of(catalog, table, options)?;
        let declared: Vec<Json> =
            reference::declared(catalog, table)?.iter().map(|reference| reference.to_json()).collect();
        let preset = preset::recognised(catalog)?
            .filter(|preset| preset.tables().any(|name| name.eq_ignore_ascii_case(&table.name)));
        let shown = Options::default().with("table", table.name.as_str()).with("key", table.names(&table.key));
        let shown = Options(shown.0.into_iter().chain(profile.to_options().0).collect());
        Ok(shown.with("foreign_keys", declared).with("preset", preset.map(|preset| preset.name)).0.into())
    })
}

pub fn setup(db: &Db, name: &str, options: &Options) -> Result<Json> {
    on_main(db, true, |catalog| {
        let mut warnings = Vec::new();
        let objects = set_up(db, &main_table(catalog, name)?.name, options, &mut warnings)?;
        Ok(report(&objects).with_list("warnings", warnings).0)
    })
}

pub fn preset(db: &Db, name: &str, options: &Options) -> Result<Json> {
    let preset = preset::named(name)?;
    on_main(db, true, |catalog| {
        let tables: Vec<&str> = preset.tables_to_set_up().filter(|table| catalog.has_table(table)).collect();
        if tables.is_empty() {
            let expected = preset.tables_to_set_up().collect::<Vec<_>>().join(", ");
            fail!(
                "this is not a {} database: it has none of {expected}; use tidy_setup on its own tables",
                preset.name
            );
        }
        let (mut objects, mut warnings) = (Vec::new(), Vec::new());
        for name in &tables {
            let table = catalog.writable_table(name)?;
            let mut layered = preset.options(&table);
            let references = reference::merged(catalog, None, layered.get("references").unwrap_or(&Json::Null), false)?;
            layered.0.retain(|key, _| key != "references");
            // What the owner has stored stays on top of the preset.
            let stored = stored::get(catalog, name, Field::Profile)?;
            let base = if stored.is_some() { Options::default() } else { layered };
            let base = if references == json!([]) { base } else { base.with("references", references) };
            if stored.is_none() || preset::recognised(catalog)?.is_none() {
                Profile::of(catalog, &table, &base)?.store(catalog)?;
            }
            objects.extend(set_up(db, &table.name, options, &mut warnings)?);
        }
        Ok(report(&objects).with("tables", tables).with_list("warnings", warnings).0)
    })
}

pub fn teardown(db: &Db, name: &str) -> Result<Json> {
    on_main(db, true, |catalog| {
        // A migration may have dropped the table already, and left our views in its way.
        let is_left_over = !catalog.has_table(name) && !installed(catalog, name).is_empty();
        let name = if is_left_over { name.to_owned() } else { main_table(catalog, name)?.name.clone() };
        let objects = installed(catalog, &name);
        let indexes = objects.iter().filter(|object| feeds_search(catalog, object)).map(|trigger| &trigger.name);
        let warning = indexes
            .take(1)
            .map(|trigger| format!("{trigger} kept a search index, which now goes stale until set-up runs again"));
        let report = report(&objects).with_list("warnings", warning);
        replace(catalog, &objects, &[])?;
        if let Some(settings) = stored::get(catalog, &name, Field::Installed)? {
            stored::set(
                catalog,
                &name,
                Field::Installed,
                &settings.with(TORN_DOWN, true).with(SEQUENCE, sequence(catalog, &name)?),
            )?;
        }
        Ok(report.0)
    })
}

/// The highest key that AUTOINCREMENT has given a table.
fn sequence(catalog: &Catalog, table: &str) -> Result<i64> {
    let sql = "SELECT seq FROM main.sqlite_sequence WHERE name = ?";
    if catalog.has_table("sqlite_sequence") { catalog.db.number(sql, [table.into()]) } else { Ok(0) }
}

/// A rebuild since the teardown has lowered the sequence to the highest key left. New rows would then take the keys of
/// purged ones, and block their undo.
fn restore_sequence(catalog: &Catalog, table: &Table, settings: &Options) -> Result<()> {
    let highest = settings.get(SEQUENCE).and_then(Json::as_i64).unwrap_or(0);
    if table.autoincrements && sequence(catalog, &table.name)? < highest {
        let name = table.name.as_str().into();
        catalog.db.run("DELETE FROM main.sqlite_sequence WHERE name = ?", [name])?;
        catalog.db.run("INSERT INTO main.sqlite_sequence VALUES (?, ?)", [name, ValueRef::Integer(highest)])?;
    }
    Ok(())
}

fn report(objects: &[Object]) -> Report {
    let names = |kind: &str| {
        objects.iter().filter(|object| object.kind == kind).map(|object| object.name.as_str()).collect::<Json>()
    };
    Report::of_set_up().with("views", names("view")).with("triggers", names("trigger"))
}

/// Our views, triggers and index for a table.
fn installed(catalog: &Catalog, table: &str) -> Vec<Object> {
    let views = install::view_names(table);
    let belongs = |object: &&Object| match object.kind.as_str() {
        "view" => views.iter().any(|view| object.is_named(view)),
        kind => kind != "table" && object.table.eq_ignore_ascii_case(table),
    };
    catalog.objects.iter().filter(|object| object.is_ours()).filter(belongs).cloned().collect()
}

/// The tables that are gone, but still have our views.
pub fn left_over(catalog: &Catalog) -> Vec<String> {
    let views = catalog.objects.iter().filter(|object| object.kind == "view" && object.is_ours());
    views
        .filter_map(|view| view.name.strip_suffix("_active"))
        .filter(|table| !catalog.has_table(table))
        .map(Into::into)
        .collect()
}

fn feeds_search(catalog: &Catalog, object: &Object) -> bool {
    let trigger = catalog.triggers().ok().and_then(|all| all.iter().find(|(other, _)| other == object));
    trigger.is_some_and(|(_, trigger)| trigger.writes().any(|write| catalog.module(&write.target).is_some()))
}

/// Drops and creates only what differs, so that repeating a set-up writes nothing.
pub fn replace(catalog: &Catalog, old: &[Object], new: &[Object]) -> Result<()> {
    for object in old.iter().filter(|object| !new.contains(object)) {
        if object.kind == "index" {
            catalog.db.drop_index(&object.drop_sql())
        } else {
            catalog.db.define(&object.drop_sql())
        }?;
    }
    for object in new.iter().filter(|object| !old.contains(object)) {
        let clashes =
            |other: &&Object| other.is_named(&object.name) && (other.kind == "trigger") == (object.kind == "trigger");
        if let Some(theirs) = catalog.objects.iter().filter(|other| !old.contains(other)).find(clashes) {
            let option = if object.kind == "view" { "views" } else { "triggers" };
            fail!(
                "the database has its own {} named \"{}\"; rename it, or pass \"{option}\":false",
                theirs.kind,
                theirs.name
            );
        }
        let (create, definition) = object.sql.split_at("CREATE ".len() + object.kind.len() + 1);
        catalog.db.define(&format!("{create}{}.{definition}", object.schema()))?;
    }
    Ok(())
}

/// The options that repeat a table's last set-up, unless it was torn down since.
pub fn last_settings(catalog: &Catalog, table: &str) -> Result<Option<Options>> {
    Ok(stored::get(catalog, table, Field::Installed)?.filter(|settings| settings.get(TORN_DOWN).is_none()))
}

/// The names of the stored views and triggers that a table's set-up made and that are gone.
pub fn lost_objects(catalog: &Catalog, table: &str) -> Result<Vec<String>> {
    let settings = last_settings(catalog, table)?.unwrap_or_default();
    let names = settings.list("objects")?.unwrap_or_default().into_iter();
    Ok(names.filter(|name| !catalog.objects.iter().any(|object| object.is_named(name))).map(Into::into).collect())
}

pub fn set_up(db: &Db, name: &str, options: &Options, warnings: &mut Vec<String>) -> Result<Vec<Object>> {
    let mut catalog = Catalog::open(db, "main")?;
    let earlier = stored::get(&catalog, name, Field::Installed)?.unwrap_or_default();
    let lasting = |key: &str| {
        options.0.get(key).or(earlier.get(key)).filter(|json| !json.is_null()).cloned().unwrap_or(false.into())
    };
    let (guard, fts) = (lasting("guard"), lasting("fts"));
    let fts: Vec<String> = match as_flag(&fts) {
        Some(is_on) => is_on.then(|| format!("{name}_fts")).into_iter().collect(),
        None => Options::default().with("fts", fts).list("fts")?.into_iter().flatten().map(Into::into).collect(),
    };
    let read_views = |json: &Json| as_flag(json).map(Json::from).or(Some(json.clone()).filter(|json| json == "temp"));
    let views = options.typed("views", "true, false or \"temp\"", read_views)?;
    let views = views.or(earlier.get("views").and_then(read_views)).unwrap_or(true.into());
    let needs_triggers =
        ["guard", "fts"].iter().any(|key| options.get(key).is_some_and(|json| as_flag(json) != Some(false)));
    let has_triggers = options.flag("triggers")?.unwrap_or(needs_triggers || earlier.flag("triggers")?.unwrap_or(true));
    if needs_triggers && !has_triggers {
        fail!("\"guard\" and \"fts\" work through triggers; drop them, or drop \"triggers\":false");
    }
    for index in fts.iter().filter(|_| has_triggers) {
        if catalog.object(index).is_none() {
            db.define(&install::search_table_sql(&Profile::of(&catalog, &catalog.table(name)?, options)?, index)?)?;
            catalog = Catalog::open(db, "main")?;
        }
    }

    let catalog = &catalog;
    let table = catalog.table(name)?;
    let survey = Survey::new(catalog, Some((table.clone(), options)));
    let profile = survey.profile(&table)?;
    profile.vet(catalog)?;
    reference::reachable(catalog, &profile)?;
    profile.store(catalog)?;
    warnings.extend(profile.warnings.clone());
    restore_sequence(catalog, &table, &earlier)?;
    let ledger = Ledger::renew(catalog, &profile)?;

    let old = installed(catalog, name);
    let mut new = Vec::new();
    let mut whole: Vec<String> = earlier.list(WHOLE_INDEXES)?.into_iter().flatten().map(Into::into).collect();
    if views != false {
        new.extend(
            install::views(&survey, &profile, &ledger, warnings)?
                .into_iter()
                .map(|view| Object { is_temp: views == "temp", ..view }),
        );
    }
    if views == true {
        warnings.push(format!("stored views block a migration that rebuilds {name}; run tidy_teardown before one and tidy_setup after, or use \"views\":\"temp\""));
    }
    if has_triggers {
        new.push(install::delete_trigger(&survey, &profile, &ledger, warnings)?);
        new.extend(guard::objects(&profile, &ledger, &guard)?);
        let keeps_search = options.get("fts").and_then(as_flag) != Some(false);
        new.extend(old.iter().filter(|object| keeps_search && feeds_search(catalog, object)).cloned());
        for index in &fts {
            new.extend(search_triggers(&survey, &table, index, &mut whole)?);
        }
    }
    replace(catalog, &old, &new)?;
    let names: Json = new.iter().filter(|object| !object.is_temp).map(|object| object.name.as_str()).collect();
    let settings =
        Options::default().with("views", views).with("triggers", has_triggers).with("fts", fts).with("guard", guard);
    stored::set(catalog, name, Field::Installed, &settings.with("objects", names).with(WHOLE_INDEXES, whole))?;
    Ok(new)
}

/// Brings an index into step, and returns triggers for the events that have none.
fn search_triggers(survey: &Survey, table: &Rc<Table>, name: &str, whole: &mut Vec<String>) -> Result<Vec<Object>> {
    let index = SearchIndex::named(survey.catalog, table, name)?;
    if index.unhandled().is_empty() {
        return Ok(Vec::new());
    }
    let health = Health::at_set_up(survey, &index)?;
    health.mend()?;
    if health.is_whole() && !whole.contains(&index.fts.name) {
        whole.push(index.fts.name.clone());
    }
    Ok(index.unhandled().into_iter().map(|event| install::search_trigger(&index, event, health.is_partial)).collect())
}
