//! Set-up and teardown: stores a table's profile, and makes its views and triggers match what was asked for.

use std::rc::Rc;

use rusqlite::types::ValueRef;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::guard::{self, GuardOption};
use super::report::{Report, With};
use super::{main_table, on_main, views};
use crate::db::Db;
use crate::error::{Result, fail};
use crate::find::match_index::{self, MatchIndex};
use crate::fts::{self, SearchIndex};
use crate::json::{self, Json};
use crate::ledger::Ledger;
use crate::profile::stored::{self, Field};
use crate::profile::{Layer, Profile, preset};
use crate::schema::predicate::{self, holds_sql};
use crate::schema::{Catalog, Object, Table};
use crate::survey::Survey;
use crate::syntax::trigger::Event;
use crate::warning::{Warnings, caution};

#[derive(Clone, Copy, PartialEq)]
enum Views {
    Stored,
    Temporary,
    None,
}

impl<'de> Deserialize<'de> for Views {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "true, false or \"temp\"", |json| match json::as_flag(json) {
            Some(is_on) => Some(Ok(if is_on { Self::Stored } else { Self::None })),
            None => (json == "temp").then_some(Ok(Self::Temporary)),
        })
    }
}

impl Serialize for Views {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        if *self == Self::Temporary {
            serializer.serialize_str("temp")
        } else {
            serializer.serialize_bool(*self == Self::Stored)
        }
    }
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Indexes {
    /// True for `<table>_fts`.
    Usual(bool),
    Named(Vec<String>),
}

impl<'de> Deserialize<'de> for Indexes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "", |json: &Json| {
            Some(
                json::as_flag(json)
                    .map_or_else(|| json::read("fts", json).map(Self::Named), |is_on| Ok(Self::Usual(is_on))),
            )
        })
    }
}

/// What is to be installed. Each lasts through later set-ups, until it is given again.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Parts {
    views: Option<Views>,
    triggers: Option<bool>,
    fts: Option<Indexes>,
    guard: Option<GuardOption>,
    #[serde(skip_serializing_if = "Option::is_none")]
    match_index: Option<bool>,
}

#[derive(Default, Deserialize)]
pub struct SetupOptions {
    #[serde(rename = "+profile")]
    profile: Layer,
    #[serde(rename = "+parts")]
    parts: Parts,
}

holds_sql!(SetupOptions: profile);

/// What `tidy_tables.installed` holds.
#[derive(Default, Deserialize, Serialize)]
struct Installed {
    #[serde(rename = "+parts", skip_serializing)]
    parts: Parts,
    /// The names of the stored views, triggers and indexes.
    objects: Option<Vec<String>>,
    /// The search indexes that held every row in full.
    whole: Option<Vec<String>>,
    torn_down: Option<bool>,
    /// AUTOINCREMENT's counter at the teardown.
    sequence: Option<i64>,
}

impl Installed {
    fn read(catalog: &Catalog, table: &str) -> Result<Option<Self>> {
        stored::get(catalog, table, Field::Installed)
    }

    fn store(&self, catalog: &Catalog, table: &str) -> Result<()> {
        #[derive(Serialize)]
        struct Flat<'a> {
            #[serde(flatten)]
            parts: &'a Parts,
            #[serde(flatten)]
            rest: &'a Installed,
        }
        stored::set(catalog, table, Field::Installed, &Flat { parts: &self.parts, rest: self })
    }
}

#[derive(Default, Serialize)]
pub struct Made {
    views: Vec<String>,
    triggers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tables: Vec<String>,
}

fn report(objects: &[Object], tables: Vec<String>, warnings: Warnings) -> With<Made> {
    let names =
        |kind: &str| objects.iter().filter(|object| object.kind == kind).map(|object| object.name.clone()).collect();
    Report::done(warnings).with(Made { views: names("view"), triggers: names("trigger"), tables })
}

pub fn setup(db: &Db, name: &str, options: &SetupOptions) -> Result<With<Made>> {
    on_main(db, true, |catalog| {
        let mut warnings = Warnings::default();
        let objects = set_up(db, &main_table(catalog, name)?.name, options, &mut warnings)?;
        Ok(report(&objects, Vec::new(), warnings))
    })
}

pub fn preset(db: &Db, name: &str, options: &SetupOptions) -> Result<With<Made>> {
    let preset = preset::named(name)?;
    on_main(db, true, |catalog| {
        let (mut objects, mut warnings) = (Vec::new(), Warnings::default());
        let tables: Vec<String> = preset.set_up.iter().filter(|table| catalog.has_table(table)).cloned().collect();
        if preset.set_up.is_empty() && preset.fits(catalog)? {
            caution!(warnings, NothingToDo, "{} needs no set-up; its preset applies as it is", preset.name);
        } else if tables.is_empty() {
            let expected = Vec::from_iter(if preset.set_up.is_empty() {
                preset.tables.keys().cloned().collect()
            } else {
                preset.set_up.clone()
            });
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
            objects.extend(set_up(db, &table.name, options, &mut warnings)?);
        }
        Ok(report(&objects, tables, warnings))
    })
}

pub fn teardown(db: &Db, name: &str) -> Result<With<Made>> {
    on_main(db, true, |catalog| {
        // A migration may have dropped the table already, and left our views in its way.
        let is_left_over = !catalog.has_table(name) && !installed(catalog, name).is_empty();
        let name = if is_left_over { name.to_owned() } else { main_table(catalog, name)?.name.clone() };
        let (objects, mut warnings) = (installed(catalog, &name), Warnings::default());
        if let Some(trigger) = objects.iter().find(|object| keeps_search(catalog, object)) {
            caution!(
                warnings,
                SetUp,
                "{} kept a search index, which now goes stale until set-up runs again",
                trigger.name
            );
        }
        replace(catalog, &objects, &[])?;
        match_index::drop_index(catalog, &name)?;
        if let Some(settings) = Installed::read(catalog, &name)? {
            Installed { torn_down: Some(true), sequence: Some(sequence(catalog, &name)?), ..settings }
                .store(catalog, &name)?;
        }
        Ok(report(&objects, Vec::new(), warnings))
    })
}

/// The highest key that AUTOINCREMENT has given a table.
fn sequence(catalog: &Catalog, table: &str) -> Result<i64> {
    let sql = "SELECT seq FROM main.sqlite_sequence WHERE name = ?";
    if catalog.has_table("sqlite_sequence") { catalog.db.number(sql, [table.into()]) } else { Ok(0) }
}

/// A rebuild since the teardown has lowered the sequence to the highest key left. New rows would then take the keys of
/// purged ones, and block their undo.
fn restore_sequence(catalog: &Catalog, table: &Table, highest: i64) -> Result<()> {
    if table.autoincrements && sequence(catalog, &table.name)? < highest {
        let name = table.name.as_str().into();
        catalog.db.run("DELETE FROM main.sqlite_sequence WHERE name = ?", [name])?;
        catalog.db.run("INSERT INTO main.sqlite_sequence VALUES (?, ?)", [name, ValueRef::Integer(highest)])?;
    }
    Ok(())
}

/// Our views, triggers and index for a table.
fn installed(catalog: &Catalog, table: &str) -> Vec<Object> {
    let views = views::view_names(table);
    let belongs = |object: &&Object| match object.kind.as_str() {
        "view" => views.iter().any(|view| object.is_named(view)),
        kind => kind != "table" && object.table.eq_ignore_ascii_case(table),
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

fn keeps_search(catalog: &Catalog, object: &Object) -> bool {
    let trigger = catalog.triggers().ok().and_then(|all| all.iter().find(|(other, _)| other == object));
    let is_for_search = |target: &str| catalog.module(target).is_some() || target == fts::triggers::DISPLACED;
    trigger.is_some_and(|(_, trigger)| trigger.writes().any(|write| is_for_search(&write.target)))
}

/// Drops and creates only what differs, so that repeating a set-up writes nothing.
pub fn replace(catalog: &Catalog, old: &[Object], new: &[Object]) -> Result<()> {
    for object in old.iter().filter(|object| !new.contains(object)) {
        if object.is_index() {
            catalog.db.drop_index(&object.drop_sql())
        } else {
            catalog.db.define(&object.drop_sql())
        }?;
    }
    for object in new.iter().filter(|object| !old.contains(object)) {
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
        let (create, definition) = object.sql.split_at("CREATE ".len() + object.kind.len() + 1);
        catalog.db.define(&format!("{create}{}.{definition}", object.schema()))?;
    }
    Ok(())
}

/// True unless the table was never set up, or has been torn down since.
pub fn is_set_up(catalog: &Catalog, table: &str) -> Result<bool> {
    Ok(Installed::read(catalog, table)?.is_some_and(|settings| settings.torn_down.is_none()))
}

/// The names of the stored views and triggers that a table's set-up made and that are gone.
pub fn lost_objects(catalog: &Catalog, table: &str) -> Result<Vec<String>> {
    let settings = Installed::read(catalog, table)?.filter(|settings| settings.torn_down.is_none());
    let mut names = settings.and_then(|settings| settings.objects).unwrap_or_default();
    names.retain(|name| !catalog.objects.iter().any(|object| object.is_named(name)));
    Ok(names)
}

/// The parts that this set-up installs, each stated.
fn settle(catalog: &Catalog, name: &str, given: &Parts, earlier: Parts) -> Result<(Parts, Vec<String>)> {
    let names = |indexes: Option<&Indexes>| match indexes {
        Some(Indexes::Usual(true)) => vec![format!("{name}_fts")],
        Some(Indexes::Named(names)) => names.clone(),
        Some(Indexes::Usual(false)) | None => Vec::new(),
    };
    let needs_triggers = given.guard.as_ref().is_some_and(|guard| guard.0.is_some())
        || !names(given.fts.as_ref()).is_empty()
        || given.match_index == Some(true);
    let objector = preset::keeping_schema(catalog)?;
    if let Some(application) = objector.filter(|_| needs_triggers || given.triggers == Some(true)) {
        fail!(
            Refused,
            "{application} fails its own schema check on any added trigger; leave out \"triggers\", \"guard\", \"fts\" and \"match_index\""
        );
    }
    let has_triggers =
        given.triggers.unwrap_or(objector.is_none() && (needs_triggers || earlier.triggers != Some(false)));
    if needs_triggers && !has_triggers {
        fail!(
            Invalid,
            "\"match_index\", \"guard\" and \"fts\" work through triggers; drop them, or drop \"triggers\":false"
        );
    }
    let indexes = names(given.fts.as_ref().or(earlier.fts.as_ref()));
    let parts = Parts {
        views: given.views.or(earlier.views).or(Some(Views::Stored)),
        triggers: Some(has_triggers),
        fts: Some(Indexes::Named(indexes.clone())),
        guard: given.guard.clone().or(earlier.guard),
        match_index: given.match_index.or(earlier.match_index),
    };
    Ok((parts, if has_triggers { indexes } else { Vec::new() }))
}

pub fn set_up(db: &Db, name: &str, options: &SetupOptions, warnings: &mut Warnings) -> Result<Vec<Object>> {
    let mut catalog = Catalog::open(db, "main")?;
    let earlier = Installed::read(&catalog, name)?.unwrap_or_default();
    let (parts, indexes) = settle(&catalog, name, &options.parts, earlier.parts)?;
    let given = Profile::of(&catalog, &catalog.table(name)?, &options.profile)?;
    given.store(&catalog)?;
    warnings.append(&given.warnings);
    for index in &indexes {
        if catalog.object(index).is_none() {
            given.require_text()?;
            db.define(&fts::triggers::create_index_sql(&given.table, &given.text_columns(), index)?)?;
            catalog = Catalog::open(db, "main")?;
        }
    }

    // From here on the profile is the stored one, whose SQL is vetted as it is read.
    let (catalog, no_options) = (&catalog, Layer::default());
    let table = catalog.table(name)?;
    let survey = Survey::new(catalog, Some((table.clone(), &no_options)));
    let profile = survey.profile(&table)?;
    survey.known(&table)?;
    restore_sequence(catalog, &table, earlier.sequence.unwrap_or(0))?;
    let ledger = Ledger::renew(catalog, &profile)?;

    let (mut new, mut whole) = (Vec::new(), earlier.whole.unwrap_or_default());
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
            "stored views block a migration that rebuilds {name}; run tidy_teardown before one and tidy_setup after, or use \"views\":\"temp\""
        );
    }
    if parts.triggers == Some(true) {
        new.push(views::delete_trigger(&survey, &profile, &ledger, warnings)?);
        if let Some(GuardOption(Some(guard))) = &parts.guard {
            new.extend(guard::objects(&survey, &profile, &ledger, guard)?);
        }
        if !matches!(options.parts.fts, Some(Indexes::Usual(false))) {
            new.extend(own_search_triggers(&survey, &table)?);
        }
        for index in &indexes {
            new.extend(missing_search_triggers(&survey, &fts::named(catalog, &table, index)?, &mut whole)?);
        }
    }
    if parts.triggers == Some(true) && parts.match_index == Some(true) {
        let index = MatchIndex { catalog, profile: &profile, ledger: &ledger };
        new.extend(index.triggers()?);
        index.refresh()?;
    } else {
        match_index::drop_index(catalog, &table.name)?;
    }
    replace(catalog, &installed(catalog, name), &new)?;
    let objects = new.iter().filter(|object| !object.is_temp).map(|object| object.name.clone()).collect();
    Installed { parts, objects: Some(objects), whole: Some(whole), torn_down: None, sequence: None }
        .store(catalog, name)?;
    Ok(new)
}

/// Lists the rows that each match index has pending.
pub fn refresh_match_indexes(catalog: &Catalog) -> Result<()> {
    let (survey, sql) = (Survey::new(catalog, None), "SELECT DISTINCT table_name FROM main.tidy_match_pending");
    for name in if catalog.has_table(crate::store::MATCH_PENDING) {
        catalog.db.all(sql, crate::db::NO_PARAMS)?
    } else {
        Vec::new()
    } {
        let refresh = || {
            let table = catalog.table(&name.string(0))?;
            let index = MatchIndex { catalog, profile: &*survey.profile(&table)?, ledger: &survey.ledger(&table)? };
            if index.is_current()? { index.refresh() } else { Ok(()) }
        };
        // An index that cannot be refreshed still gives the right answers.
        crate::error::lasting(catalog.db.attempt(&refresh))?.ok();
    }
    Ok(())
}

/// The index triggers that we have made for a table, as we would write them now.
fn own_search_triggers(survey: &Survey, table: &Rc<Table>) -> Result<Vec<Object>> {
    let catalog = survey.catalog;
    let is_ours = |name: &str| {
        catalog.objects.iter().any(|object| object.is_trigger() && object.name == name && object.is_ours())
    };
    let mut triggers = Vec::new();
    if installed(catalog, &table.name).iter().any(|object| keeps_search(catalog, object)) {
        for index in fts::indexes_of(catalog, table, &[])? {
            for event in Event::ALL {
                if let Some(effect) = index.on(event).find(|effect| is_ours(&effect.trigger.name)) {
                    triggers.extend(fts::triggers::keeping(catalog, &index, event, effect.trigger.when.is_some())?);
                }
            }
        }
    }
    Ok(triggers)
}

pub fn renew_search_triggers(survey: &Survey, name: &str) -> Result<()> {
    let catalog = survey.catalog;
    let mut old = installed(catalog, name);
    old.retain(|object| keeps_search(catalog, object));
    if old.is_empty() { Ok(()) } else { replace(catalog, &old, &own_search_triggers(survey, &catalog.table(name)?)?) }
}

/// Brings an index into step, and returns triggers for the events that have none.
fn missing_search_triggers(survey: &Survey, index: &Rc<SearchIndex>, whole: &mut Vec<String>) -> Result<Vec<Object>> {
    let mut triggers = Vec::new();
    if index.unhandled().is_empty() {
        return Ok(triggers);
    }
    let health = survey.health(index, index.effects.is_empty())?;
    health.mend(survey.catalog.db)?;
    if health.is_whole() && !whole.contains(&index.fts.name) {
        whole.push(index.fts.name.clone());
    }
    for event in index.unhandled() {
        triggers.extend(fts::triggers::keeping(survey.catalog, index, event, health.is_partial)?);
    }
    Ok(triggers)
}
