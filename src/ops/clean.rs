//! Cleans every table of facts, strictly, as one batch.

use serde::{Deserialize, Serialize};

use super::batch::{Backup, BatchOptions};
use super::dedupe::{self, Search, Searched, Showing, Summary};
use super::report::With;
use super::request::{Found, Request};
use super::rows::RemovalOptions;
use crate::apply;
use crate::db::Db;
use crate::error::{Result, catch_permanent, fail};
use crate::find::Source;
use crate::find::settings::{Keep, Settings};
use crate::plan;
use crate::profile::{Follow, Kind, Layer};
use crate::schema::predicate::holds_sql;
use crate::survey::{Premises, Survey};
use crate::warning::caution;

#[derive(Deserialize)]
pub struct CleanOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    #[serde(rename = "+finding")]
    settings: Settings,
    #[serde(rename = "+removal")]
    removal: RemovalOptions,
    purge: Option<bool>,
    follow: Option<Follow>,
    #[serde(rename = "+showing")]
    showing: Showing,
}

holds_sql!(CleanOptions: settings);

#[derive(Default, Serialize)]
pub struct Tables {
    /// The tables in which there was something to take, to hold or to suggest.
    tables: Vec<Cleaned>,
    /// The names of all the tables that were searched.
    examined: Vec<String>,
    /// The tables with rows that were not.
    passed_over: Vec<PassedOver>,
}

#[derive(Serialize)]
struct Cleaned {
    table: String,
    rows: usize,
    #[serde(flatten)]
    summary: Summary,
}

#[derive(Serialize)]
struct PassedOver {
    table: String,
    kind: Option<Kind>,
    why: String,
}

fn search_table(
    survey: &Survey,
    name: &str,
    search: &Search,
    found: &mut Found<(Tables, Vec<Searched>)>,
) -> Result<()> {
    let table = survey.catalog.table(name)?;
    if !table.has_rows(survey.catalog.db)? {
        return Ok(());
    }
    let (profile, (tables, searches)) = (survey.profile(&table)?, &mut found.summary);
    if profile.kind.value != Kind::Facts {
        let why = profile.known().and_then(|known| known.note.clone()).unwrap_or(profile.kind.reason.clone());
        tables.passed_over.push(PassedOver { table: table.name.clone(), kind: Some(profile.kind.value), why });
        return Ok(());
    }
    let (choice, searched) = search.run(&Source::new(survey, &profile, search.settings)?, &Layer::default())?;
    let mut choice = [choice];
    apply::check(survey, &*plan::settle(survey, &mut choice, false)?)?;
    tables.examined.push(table.name.clone());
    searches.push(searched);
    found.choices.extend(choice);
    Ok(())
}

pub fn clean(db: &Db, options: &CleanOptions) -> Result<With<Tables>> {
    if options.settings.condition.is_some() || matches!(options.settings.keep, Some(Keep::OrderBy(_))) {
        fail!(Invalid, "\"where\" and \"order_by\" name the columns of one table; give them to tidy_dedupe");
    }
    let settings =
        Settings { is_unasked: true, strict: options.settings.strict.or(Some(true)), ..options.settings.clone() };
    let treatment = dedupe::treatment(options.purge != Some(false), &options.removal)?;
    let is_preview = !options.batch.applies();
    let search = Search {
        settings: &settings,
        treatment: &treatment,
        except: Default::default(),
        showing: options.showing,
        is_preview,
    };
    let backup = Backup::new(options.removal.backup.as_ref());
    let premises = Premises { follows_likely: options.follow == Some(Follow::Likely), ..Premises::default() };
    let (report, found) = Request { db, operation: "clean", options: &options.batch, backup: &backup, focus: None }
        .run(|survey| {
            let (survey, mut found) = (
                survey.assuming(&premises),
                Found { premises: premises.clone(), ..Found::new(Vec::new(), Default::default()) },
            );
            for table in survey.catalog.user_tables().filter(|table| !table.is_ours()) {
                if let Err(error) = catch_permanent(search_table(&survey, &table.name, &search, &mut found))? {
                    caution!(found.warnings, NotChecked, "{} was left as it is: {error}", table.name);
                    found.summary.0.passed_over.push(PassedOver {
                        table: table.name.clone(),
                        kind: None,
                        why: error.to_string(),
                    });
                }
            }
            Ok(found)
        })?;
    let (mut tables, searches) = found.summary;
    for (searched, choice) in searches.into_iter().zip(&found.choices) {
        let summary = searched.summary(choice);
        tables.tables.extend(summary.has_news().then(|| Cleaned {
            table: choice.table.name.clone(),
            rows: choice.rows.len(),
            summary,
        }));
    }
    Ok(report.with(tables))
}
