//! What all batches share: the preview or the apply, `expect`, the backup and the report.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use rusqlite::ErrorCode;
use serde_json::{Value as Json, json};

use super::report::Report;
use super::{main_table, on_main};
use crate::apply::{self, Heading};
use crate::db::value::key_json;
use crate::db::{Db, backup};
use crate::error::{Result, fail};
use crate::limits::REPORTED_IDS;
use crate::options::{Options, as_flag};
use crate::plan::{Plan, Survey};
use crate::schema::{Catalog, Table};

pub const OPTIONS: &[&str] = &["apply", "expect", "reason", "actor"];

pub struct Batch<'a> {
    db: &'a Db,
    operation: &'static str,
    options: &'a Options,
    pub applies: bool,
    backup: RefCell<Option<PathBuf>>,
}

pub fn check_expected(options: &Options, rows: usize) -> Result<()> {
    match options.count("expect", 0)? {
        Some(expected) if expected != rows => {
            fail!("\"expect\" is {expected}, but this would take {rows} row(s); nothing was changed; preview it again")
        }
        _ => Ok(()),
    }
}

impl<'a> Batch<'a> {
    pub fn new(db: &'a Db, operation: &'static str, options: &'a Options) -> Result<Self> {
        Ok(Self {
            db,
            operation,
            options,
            applies: options.flag("apply")?.unwrap_or(false),
            backup: RefCell::default(),
        })
    }

    /// Runs `work` in the batch's transaction. A batch that fails takes its backup away with it.
    pub fn on_main(&self, work: impl FnOnce(&Catalog) -> Result<Report>) -> Result<Json> {
        let mut is_committing = false;
        let outcome = on_main(self.db, self.applies, |catalog| work(catalog).inspect(|_| is_committing = true));
        // An interrupt can be reported by a commit that has already happened.
        if let (Err(error), Some(path)) = (&outcome, self.backup.take())
            && !(is_committing && error.code == Some(ErrorCode::OperationInterrupted))
        {
            let _ = std::fs::remove_file(path);
        }
        Ok(outcome?.0)
    }

    pub fn on_table(&self, name: &str, work: impl FnOnce(&Survey, &Rc<Table>) -> Result<Report>) -> Result<Json> {
        self.on_main(|catalog| {
            let table = main_table(catalog, name)?;
            work(&Survey::new(catalog, Some((table.clone(), self.options))), &table)
        })
    }

    pub fn run(&self, survey: &Survey, plan: Plan) -> Result<Report> {
        let rows = plan.keys.len();
        self.run_after(survey, plan, rows, || Ok(()))
    }

    /// As [`Self::run`], with writes of its own to make first, which count among the `rows`.
    pub fn run_after(
        &self,
        survey: &Survey,
        plan: Plan,
        rows: usize,
        first: impl FnOnce() -> Result<()>,
    ) -> Result<Report> {
        check_expected(self.options, rows)?;
        let ids: Json = plan.keys.iter().take(REPORTED_IDS).map(key_json).collect();
        let (reason, actor) = (self.options.text("reason")?, self.options.text("actor")?);
        let read_backup =
            |json: &'a Json| json.as_str().map(|path| (true, Some(path))).or(as_flag(json).map(|is_on| (is_on, None)));
        let (wants_backup, path) =
            self.options.typed("backup", "a path or false", read_backup)?.unwrap_or((true, None));

        let mut applied = None;
        if !self.applies {
            apply::check(survey, &plan)?;
        } else if rows > 0 {
            if wants_backup && plan.writes.changes.iter().any(|change| change.after.is_none()) {
                self.backup.replace(backup::write(self.db, path)?);
            }
            first()?;
            let heading = Heading { operation: self.operation, rows, ids: ids.to_string(), reason, actor };
            applied = Some(apply::run(survey, &plan, &heading)?);
        }

        let skipped = plan.skipped.listed.iter().map(|(key, why)| json!({"id": key_json(key), "why": why}));
        let mut report = Report::new(self.applies, applied.as_ref().map(|applied| applied.batch), rows, ids)
            .with_list("skipped", skipped);
        if plan.skipped.count > plan.skipped.listed.len() {
            report = report.with("skipped_total", plan.skipped.count);
        }
        report = report.with_tallies("references", &plan.writes.references);
        report = report.with_tallies("side_effects", &applied.map(|applied| applied.side_effects).unwrap_or_default());
        if let Some(path) = &*self.backup.borrow() {
            report = report.with("backup", path.to_string_lossy());
        }
        let profile = survey.root().map(|table| survey.profile(table)).transpose()?;
        Ok(report
            .with_list("warnings", profile.iter().flat_map(|profile| profile.warnings.clone()).chain(plan.warnings)))
    }
}
