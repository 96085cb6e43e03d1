//! What all batches share: the preview or the apply, `expect` and `plan`, the lock, the backup and the report.
//!
//! The search, a first plan and the backup all come before the write lock, so that the application is held up only
//! for the writes. If another connection has committed in between, the chosen rows are checked again under the lock,
//! and planned afresh. In the caller's own transaction the lock is taken first, since SQLite would not wait for it later.

use std::cell::Cell;

use serde::Deserialize;

pub use super::backup::{Backup, BackupOption};
use super::report::{Report, SkippedRow};
use super::{main_table, on_main, open_main, writing};
use crate::apply;
use crate::db::value::key_json;
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::{ErrorKind, Result, fail};
use crate::find::vetoes::likely_pointers;
use crate::json;
use crate::limits::REPORTED_IDS;
use crate::plan::{self, Choice, Plan};
use crate::profile::Layer;
use crate::schema::Catalog;
use crate::store::batches::Heading;
use crate::survey::Survey;

#[derive(Clone, Default, Deserialize)]
pub struct BatchOptions {
    pub apply: Option<bool>,
    pub expect: Option<usize>,
    pub plan: Option<String>,
    pub reason: Option<String>,
    pub actor: Option<String>,
}

impl BatchOptions {
    pub fn applies(&self) -> bool {
        self.apply == Some(true)
    }

    /// Fails unless the batch is the one that the caller expects.
    pub fn check(&self, rows: usize, digest: &str) -> Result<()> {
        if let Some(expected) = self.expect.filter(|expected| *expected != rows) {
            fail!(
                StalePlan,
                "\"expect\" is {expected}, but this would take {rows} row(s); nothing was changed; preview it again"
            );
        }
        check_plan(self.plan.as_deref(), digest)
    }
}

/// Fails if the caller has given a `plan`, and it is another.
pub fn check_plan(given: Option<&str>, digest: &str) -> Result<()> {
    if given.is_some_and(|plan| !plan.trim().eq_ignore_ascii_case(digest)) {
        fail!(
            StalePlan,
            "the \"plan\" is no longer what this would do, as the rows or the options have changed; nothing was changed; preview it again"
        );
    }
    Ok(())
}

/// What a search has found for a batch to do.
pub trait Work {
    fn plan(&mut self, survey: &Survey, is_digest_needed: bool) -> Result<Plan>;

    /// Leaves out what other connections have changed since the search. False if only a new search will do.
    fn recheck(&mut self, survey: &Survey) -> Result<bool>;

    /// Lets go of what the commit does not need.
    fn release(&mut self) {}

    /// Writes what is no part of the batch, in its transaction.
    fn finish(&self, _survey: &Survey) -> Result<()> {
        Ok(())
    }
}

/// Chosen rows, with what the operation will report of its search.
pub struct Choices<T> {
    pub choices: Vec<Choice>,
    pub summary: T,
}

impl<T> Work for Choices<T> {
    fn plan(&mut self, survey: &Survey, is_digest_needed: bool) -> Result<Plan> {
        plan::plan(survey, &mut self.choices, is_digest_needed)
    }

    fn recheck(&mut self, survey: &Survey) -> Result<bool> {
        for choice in &mut self.choices {
            recheck(survey, choice)?;
        }
        Ok(true)
    }

    fn release(&mut self) {
        self.choices.clear();
    }
}

pub fn recheck(survey: &Survey, choice: &mut Choice) -> Result<()> {
    choice.recheck(survey)?;
    if choice.is_strict {
        let pointed_at = likely_pointers(survey, &choice.table, choice.keys().iter())?;
        choice.skip(|chosen| {
            pointed_at.get(&chosen.row.key).map(|reference| format!("{} seems to point at it", reference.label()))
        });
    }
    Ok(())
}

/// What tells that another connection has committed.
#[derive(PartialEq)]
struct Version {
    data: i64,
    /// The schema, the stored profiles and the history, on any of which a search depends as a whole.
    groundwork: (i64, Vec<Record>),
}

impl Version {
    fn of(catalog: &Catalog) -> Result<Self> {
        let db = catalog.db;
        let ours = "SELECT profile FROM main.tidy_tables UNION ALL SELECT max(batch) FROM main.tidy_batches";
        let ours = if catalog.has_store()? { db.all(ours, NO_PARAMS)? } else { Vec::new() };
        Ok(Self {
            data: db.number("PRAGMA main.data_version", NO_PARAMS)?,
            groundwork: (db.number("PRAGMA main.schema_version", NO_PARAMS)?, ours),
        })
    }
}

pub struct Batch<'a> {
    pub db: &'a Db,
    pub operation: &'static str,
    pub options: &'a BatchOptions,
    pub backup: &'a Backup,
    /// The table that the call names, with its options.
    pub focus: Option<(&'a str, &'a Layer)>,
}

impl<'a> Batch<'a> {
    pub fn run<W: Work>(&self, search: impl Fn(&Survey) -> Result<W>) -> Result<(Report, W)> {
        let is_committing = Cell::new(false);
        let outcome = if self.options.applies() && !self.db.is_in_transaction() {
            self.search_then_lock(&search, &is_committing)
        } else {
            on_main(self.db, self.options.applies(), |catalog| self.all_at_once(catalog, &search, &is_committing))
        };
        let may_have_committed = match &outcome {
            Ok(_) => true,
            // An interrupt can be reported by a commit that has already happened.
            Err(error) => error.kind == ErrorKind::Interrupted,
        };
        if is_committing.get() && may_have_committed {
            self.backup.keep();
        }
        let (mut report, work) = outcome?;
        report.backup = self.backup.kept_path();
        Ok((report, work))
    }

    fn survey<'c>(&'c self, catalog: &'c Catalog<'c>) -> Result<Survey<'c>> {
        let focus =
            self.focus.map(|(name, layer)| main_table(catalog, name).map(|table| (table, layer))).transpose()?;
        Ok(Survey::new(catalog, focus))
    }

    fn plan(&self, survey: &Survey, work: &mut impl Work) -> Result<Plan> {
        let plan = work.plan(survey, !self.options.applies() || self.options.plan.is_some())?;
        self.options.check(plan.rows(), &plan.digest.to_string())?;
        Ok(plan)
    }

    fn all_at_once<W: Work>(
        &self,
        catalog: &Catalog,
        search: &impl Fn(&Survey) -> Result<W>,
        is_committing: &Cell<bool>,
    ) -> Result<(Report, W)> {
        let survey = self.survey(catalog)?;
        let mut work = search(&survey)?;
        let plan = self.plan(&survey, &mut work)?;
        self.conclude(&survey, work, &plan, is_committing)
    }

    fn search_then_lock<W: Work>(
        &self,
        search: &impl Fn(&Survey) -> Result<W>,
        is_committing: &Cell<bool>,
    ) -> Result<(Report, W)> {
        let db = self.db;
        db.require_plain_select()?;
        let snapshot = db.snapshot("main")?;
        let catalog = open_main(db)?;
        let (version, survey) = (Version::of(&catalog)?, self.survey(&catalog)?);
        let mut work = search(&survey)?;
        let plan = self.plan(&survey, &mut work)?;
        if plan.rows() == 0 {
            return self.conclude(&survey, work, &plan, is_committing);
        }
        drop(snapshot);
        if plan.removes_rows() {
            self.backup.ensure(db)?;
        }
        writing(db, || {
            let now = Version::of(&catalog)?;
            if now == version {
                return self.conclude(&survey, work, &plan, is_committing);
            }
            drop(plan);
            if now.groundwork == version.groundwork {
                let survey = self.survey(&catalog)?;
                if work.recheck(&survey)? {
                    let plan = self.plan(&survey, &mut work)?;
                    return self.conclude(&survey, work, &plan, is_committing);
                }
            }
            drop(work);
            self.all_at_once(&open_main(db)?, search, is_committing)
        })
    }

    /// Previews the plan, or commits it.
    fn conclude<W: Work>(
        &self,
        survey: &Survey,
        mut work: W,
        plan: &Plan,
        is_committing: &Cell<bool>,
    ) -> Result<(Report, W)> {
        let mut report = self.describe(survey, plan)?;
        work.release();
        if !self.options.applies() {
            apply::check(survey, plan)?;
            report.plan = Some(plan.digest.to_string());
        } else if plan.rows() > 0 {
            if plan.removes_rows() {
                self.backup.ensure(self.db)?;
            }
            let heading = Heading {
                operation: self.operation.to_owned(),
                table: survey.focus().or(plan.only_table()).map(|table| table.name.clone()),
                rows: plan.rows(),
                ids: json::write(&report.ids),
                reason: self.options.reason.clone(),
                actor: self.options.actor.clone(),
            };
            let applied = apply::commit(survey, plan, &heading)?;
            (report.batch, report.side_effects) = (Some(applied.batch), applied.side_effects);
            self.backup.record(self.db)?;
            work.finish(survey)?;
            is_committing.set(true);
        }
        Ok((report, work))
    }

    fn describe(&self, survey: &Survey, plan: &Plan) -> Result<Report> {
        // Keys of several tables in one list would mean nothing.
        let keys = plan.parts.iter().filter(|_| plan.only_table().is_some()).flat_map(|part| &part.keys);
        let mut report = Report {
            applied: self.options.applies(),
            rows: plan.rows(),
            ids: keys.take(REPORTED_IDS).map(key_json).collect(),
            skipped: plan
                .skipped
                .listed
                .iter()
                .map(|(key, why)| SkippedRow { id: key_json(key), why: why.clone() })
                .collect(),
            skipped_total: Some(plan.skipped.count).filter(|count| *count > plan.skipped.listed.len()),
            references: plan.writes.references.clone(),
            ..Report::default()
        };
        for table in survey.focus().into_iter().chain(plan.parts.iter().map(|part| &part.table)) {
            report.warnings.append(&survey.profile(table)?.warnings);
        }
        report.warnings.append(&plan.warnings);
        Ok(report)
    }
}
