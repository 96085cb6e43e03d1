//! Retires or purges a table's duplicates.

use serde::{Deserialize, Serialize};

use super::batch::{Backup, BackupOption, BatchOptions};
use super::report::With;
use super::request::{Found, Request};
use super::rows::RemovalOptions;
use crate::copies::search::{Search, Showing, Summary};
use crate::db::Db;
use crate::error::{Result, fail};
use crate::find::Source;
use crate::find::settings::Settings;
use crate::json::Json;
use crate::ledger::State;
use crate::plan::Treatment;
use crate::profile::Layer;
use crate::schema::predicate::holds_sql;
use crate::survey::{AsOf, Premises};
use crate::warning::caution;

#[derive(Deserialize)]
pub struct DedupeOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    #[serde(rename = "+profile")]
    profile: Layer,
    #[serde(rename = "+finding")]
    settings: Settings,
    #[serde(rename = "+removal")]
    removal: RemovalOptions,
    purge: Option<bool>,
    /// The keys of the survivors whose groups are to be left alone.
    except: Option<Vec<Json>>,
    #[serde(rename = "+showing")]
    showing: Showing,
    as_of: Option<AsOf>,
}

holds_sql!(DedupeOptions: profile, settings);

#[derive(Serialize)]
pub struct Deduped {
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<AsOf>,
}

pub fn dedupe(db: &Db, table: &str, options: &DedupeOptions) -> Result<With<Deduped>> {
    let purges = options.purge == Some(true);
    let treatment = treatment(purges, &options.removal)?;
    let backup = Backup::new(options.removal.backup.as_ref());
    let request = Request {
        db,
        operation: "dedupe",
        options: &options.batch,
        backup: &backup,
        focus: Some((table, &options.profile)),
    };
    let (report, found) = request.run(|survey| {
        let survey = &survey.assuming(&Premises { as_of: options.as_of.clone(), ..Premises::default() });
        let profile = survey.focus_profile()?;
        let table = &profile.table;
        let comparable = |key: &Json| Ok(table.comparable(&table.key, table.key_from_json(key)?.values()));
        let except = options.except.iter().flatten().map(comparable).collect::<Result<_>>()?;
        let search = Search {
            settings: &options.settings,
            treatment: &treatment,
            except,
            showing: options.showing,
            is_preview: !options.batch.applies(),
        };
        let (mut choice, searched) =
            search.run(&Source::new(survey, &profile, &options.settings)?, &options.profile)?;
        if !purges && options.removal.repoint.is_some() {
            caution!(choice.warnings, IgnoredOption, "\"repoint\" counts only with \"purge\":true");
        }
        let as_of =
            (search.is_preview && !choice.rows.is_empty()).then(|| AsOf::now(survey.catalog, [table])).transpose()?;
        Ok(Found::new(vec![choice], (searched, as_of)))
    })?;
    let (searched, as_of) = found.summary;
    Ok(report.with(Deduped { summary: searched.summary(&found.choices[0].held, |_| false), as_of }))
}

pub fn treatment(purges: bool, removal: &RemovalOptions) -> Result<Treatment> {
    if !purges && matches!(removal.backup, Some(BackupOption::At(_))) {
        fail!(Invalid, "retiring removes nothing, so it writes no backup; drop \"backup\", or add \"purge\":true");
    }
    Ok(if purges { removal.treatment() } else { Treatment::Retire { state: State::Duplicate, by: None } })
}
