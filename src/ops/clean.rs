//! Cleans every table of facts, strictly, as one batch.

use serde::{Deserialize, Serialize};

use super::batch::{Backup, Batch, BatchOptions, Choices, Work};
use super::dedupe::{self, Search, Showing, Summary};
use super::report::With;
use super::rows::RemovalOptions;
use crate::apply;
use crate::db::Db;
use crate::error::{Error, Result, catch_permanent, fail};
use crate::find::Source;
use crate::find::settings::{Keep, Settings};
use crate::plan::{self, Plan};
use crate::profile::{Kind, Layer};
use crate::schema::predicate::holds_sql;
use crate::survey::Survey;
use crate::warning::{Warnings, caution};

#[derive(Deserialize)]
pub struct CleanOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    #[serde(rename = "+finding")]
    settings: Settings,
    #[serde(rename = "+removal")]
    removal: RemovalOptions,
    purge: Option<bool>,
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

struct Cleaning {
    found: Choices<Tables>,
    warnings: Warnings,
}

impl Cleaning {
    fn pass_over(&mut self, table: &str, error: &Error) {
        caution!(self.warnings, NotChecked, "{table} was left as it is: {error}");
        let tables = &mut self.found.summary;
        tables.tables.retain(|cleaned| cleaned.table != table);
        tables.examined.retain(|name| name != table);
        tables.passed_over.push(PassedOver { table: table.to_owned(), kind: None, why: error.to_string() });
    }

    fn search(&mut self, survey: &Survey, name: &str, search: &Search) -> Result<()> {
        let table = survey.catalog.table(name)?;
        if !table.has_rows(survey.catalog.db)? {
            return Ok(());
        }
        let (profile, tables) = (survey.profile(&table)?, &mut self.found.summary);
        if profile.kind.value != Kind::Facts {
            let why = profile.known().and_then(|known| known.note.clone()).unwrap_or(profile.kind.reason.clone());
            tables.passed_over.push(PassedOver { table: table.name.clone(), kind: Some(profile.kind.value), why });
            return Ok(());
        }
        let (choice, summary) = search.run(&Source::new(survey, &profile, search.settings)?, &Layer::default())?;
        tables.examined.push(table.name.clone());
        if summary.has_news() {
            tables.tables.push(Cleaned { table: table.name.clone(), rows: 0, summary });
        }
        if choice.rows.is_empty() {
            self.warnings.append(&choice.warnings);
        } else {
            self.found.choices.push(choice);
        }
        Ok(())
    }
}

impl Work for Cleaning {
    fn plan(&mut self, survey: &Survey, is_digest_needed: bool) -> Result<Plan> {
        let checked = |plan: Plan| apply::check(survey, &plan).map(|()| plan);
        let mut plan = match catch_permanent(self.found.plan(survey, is_digest_needed).and_then(checked))? {
            Ok(plan) => plan,
            // What one table refuses is no reason to leave the others.
            Err(_) => {
                for mut choice in std::mem::take(&mut self.found.choices) {
                    match catch_permanent(
                        plan::plan(survey, std::slice::from_mut(&mut choice), false).and_then(checked),
                    )? {
                        Ok(_) => self.found.choices.push(choice),
                        Err(error) => self.pass_over(&choice.table.name, &error),
                    }
                }
                self.found.plan(survey, is_digest_needed)?
            }
        };
        plan.warnings.append(&self.warnings);
        for cleaned in &mut self.found.summary.tables {
            cleaned.rows =
                plan.parts.iter().filter(|part| part.table.name == cleaned.table).map(|part| part.keys.len()).sum();
        }
        Ok(plan)
    }

    fn recheck(&mut self, survey: &Survey) -> Result<bool> {
        self.found.recheck(survey)
    }

    fn release(&mut self) {
        self.found.release();
    }
}

pub fn clean(db: &Db, options: &CleanOptions) -> Result<With<Tables>> {
    if options.settings.condition.is_some() || matches!(options.settings.keep, Some(Keep::OrderBy(_))) {
        fail!(Invalid, "\"where\" and \"order_by\" name the columns of one table; give them to tidy_dedupe");
    }
    let settings = Settings { strict: options.settings.strict.or(Some(true)), ..options.settings.clone() };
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
    let (report, cleaning) = Batch { db, operation: "clean", options: &options.batch, backup: &backup, focus: None }
        .run(|survey| {
            let mut cleaning = Cleaning {
                found: Choices { choices: Vec::new(), summary: Tables::default() },
                warnings: Warnings::default(),
            };
            for table in survey.catalog.user_tables().filter(|table| !table.is_ours()) {
                if let Err(error) = catch_permanent(cleaning.search(survey, &table.name, &search))? {
                    cleaning.pass_over(&table.name, &error);
                }
            }
            Ok(cleaning)
        })?;
    Ok(report.with(cleaning.found.summary))
}
