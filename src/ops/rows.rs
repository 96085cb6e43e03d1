//! The batches on a selection of rows: retire, restore and purge.

use rusqlite::types::ValueRef;
use serde::{Deserialize, Serialize};

use super::batch::{Backup, BackupOption, BatchOptions};
use super::report::With;
use super::request::{Found, Request};
use crate::db::value::{self, key_json};
use crate::db::{Db, Record};
use crate::error::Result;
use crate::find;
use crate::json::Json;
use crate::ledger::State;
use crate::limits::REPORTED_IDS;
use crate::plan::{Assumption, Choice, Treatment};
use crate::profile::{Layer, Profile, term};
use crate::schema::predicate::holds_sql;
use crate::selection::{Selected, Selection};
use crate::survey::Survey;
use crate::text::secrets;
use crate::verify::Ground;
use crate::warning::{Warnings, caution};

#[derive(Clone, Default, Deserialize)]
pub struct RowOptions {
    #[serde(rename = "+batch")]
    pub batch: BatchOptions,
    #[serde(rename = "+profile")]
    pub profile: Layer,
    /// True lists the rows' texts.
    pub details: Option<bool>,
}

#[derive(Default, Deserialize)]
pub struct RetireOptions {
    #[serde(rename = "+rows")]
    pub rows: RowOptions,
    pub state: Option<State>,
    /// A key, in any of its spellings.
    pub by: Option<Json>,
}

#[derive(Clone, Default, Deserialize)]
pub struct RemovalOptions {
    pub backup: Option<BackupOption>,
    pub repoint: Option<bool>,
}

impl RemovalOptions {
    pub fn treatment(&self) -> Treatment {
        Treatment::Remove { repoints: self.repoint != Some(false) }
    }
}

#[derive(Deserialize)]
pub struct PurgeOptions {
    #[serde(rename = "+rows")]
    pub rows: RowOptions,
    #[serde(rename = "+removal")]
    pub removal: RemovalOptions,
}

holds_sql!(RowOptions: profile);
holds_sql!(RetireOptions: rows);
holds_sql!(PurgeOptions: rows);

#[derive(Default, Serialize)]
pub struct Listing {
    #[serde(skip_serializing_if = "Option::is_none")]
    listed: Option<Vec<ListedRow>>,
}

impl Listing {
    pub fn of(survey: &Survey, profile: &Profile, choice: &Choice, options: &RowOptions) -> Result<Self> {
        Ok(Self { listed: (options.details == Some(true)).then(|| list(survey, profile, choice)).transpose()? })
    }

    /// Drops the rows that the plan skipped.
    pub fn limited_to(mut self, ids: &[Json]) -> Self {
        self.listed.iter_mut().for_each(|listed| listed.retain(|row| ids.contains(&row.id)));
        self
    }
}

#[derive(Serialize)]
struct ListedRow {
    id: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub fn retire(db: &Db, table: &str, selection: ValueRef, options: &RetireOptions) -> Result<With<Listing>> {
    let by = options.by.as_ref().map(|by| value::from_json(by).unwrap_or_else(|| by.to_string().into()));
    let treatment = Treatment::Retire {
        state: options.state.unwrap_or(State::Retired),
        by: by.map(|by| Record::one((&by).into())),
    };
    run(db, "retire", table, selection, &options.rows, &treatment, None)
}

/// Applies unless it is told not to.
pub fn restore(db: &Db, table: &str, selection: ValueRef, mut options: RowOptions) -> Result<With<Listing>> {
    options.batch.apply.get_or_insert(true);
    run(db, "restore", table, selection, &options, &Treatment::Restore, None)
}

pub fn purge(db: &Db, table: &str, selection: ValueRef, options: &PurgeOptions) -> Result<With<Listing>> {
    run(db, "purge", table, selection, &options.rows, &options.removal.treatment(), options.removal.backup.as_ref())
}

fn run(
    db: &Db,
    operation: &'static str,
    table: &str,
    selection: ValueRef,
    options: &RowOptions,
    treatment: &Treatment,
    backup: Option<&BackupOption>,
) -> Result<With<Listing>> {
    let request = Request {
        db,
        operation,
        options: &options.batch,
        backup: &Backup::new(backup),
        focus: Some((table, &options.profile)),
    };
    let (report, found) = request.run(|survey| {
        let profile = survey.focus_profile()?;
        let selection = Selection::parse(&profile.table, selection)?;
        let mut choice = selected_choice(&profile, treatment, ground(&selection), selection.select(survey, &profile)?);
        warn_of_finder_options(&options.profile, &mut choice.warnings);
        let summary = Listing::of(survey, &profile, &choice, options)?;
        Ok(Found::new(vec![choice], summary))
    })?;
    let listing = found.summary.limited_to(&report.ids);
    Ok(report.with(listing))
}

/// An age or a state describes rows that nobody has seen, so one that fails is held. Any other makes the call refuse.
fn ground(selection: &Selection) -> Ground {
    match selection {
        Selection::Filter(it) if it.older_than.is_some() || it.keep_last.is_some() || it.retired.is_some() => {
            Ground::Described
        }
        _ => Ground::Named,
    }
}

/// A choice of rows that the caller has given up.
pub fn selected_choice(profile: &Profile, treatment: &Treatment, ground: Ground, selected: Selected) -> Choice {
    let (table, mut choice) = (&profile.table, Choice::new(&profile.table, treatment.clone(), ground, selected));
    if matches!(treatment, Treatment::Remove { .. }) {
        let sentence =
            format!("the chosen rows of {} can go, with what the schema's cascades and triggers take", table.name);
        choice.assumes.push(Assumption::stated(table, sentence));
    }
    choice
}

/// A selection takes its rows whatever a finder would make of them, which a caller of these may not expect.
fn warn_of_finder_options(call: &Layer, warnings: &mut Warnings) {
    let given = [
        ("exclude", call.exclude.is_some()),
        ("include_types", call.include_types.is_some()),
        ("prefer", call.prefer.is_some()),
        ("combine", call.combine.is_some()),
        ("vectors", call.vectors.is_some()),
    ];
    for (option, _) in given.into_iter().filter(|(_, is_given)| *is_given) {
        caution!(
            warnings,
            IgnoredOption,
            "\"{option}\" counts only when duplicates are found or merged, and does nothing for a selection"
        );
    }
}

fn list(survey: &Survey, profile: &Profile, choice: &Choice) -> Result<Vec<ListedRow>> {
    let table = &profile.table;
    let sql = format!(
        "SELECT {} FROM {} WHERE {}",
        term::sql_of(table, &profile.text).join(", "),
        table.sql_name,
        table.matching(&table.key)
    );
    let mut listed = Vec::new();
    for key in choice.rows.iter().take(2 * REPORTED_IDS).map(|chosen| &chosen.row.key) {
        let texts = if profile.text.is_empty() { None } else { survey.catalog.db.first(&sql, key.values())? };
        listed.push(ListedRow {
            id: key_json(key),
            text: texts.map(|texts| secrets::masked(&find::shown(texts.values())).into_owned()),
        });
    }
    Ok(listed)
}
