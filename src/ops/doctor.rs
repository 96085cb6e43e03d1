//! Looks the whole database over, and gives the SQL that mends each finding. It writes nothing.

use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::health::Health;
use super::{on_main, setup};
use crate::db::value::key_json;
use crate::db::{Db, NO_PARAMS, quote};
use crate::error::Result;
use crate::find::settings::Settings;
use crate::find::{self, Source};
use crate::ledger::{DUPLICATE, Standing};
use crate::options::Options;
use crate::plan::{Survey, cautions, dangling, suspects};
use crate::profile::reference::{self, Action, Reference};
use crate::profile::{Profile, stored};
use crate::schema::Table;
use crate::schema::search::{SearchIndex, Storage};
use crate::syntax::trigger::Event;

const AS_THE_MESSAGE_SAYS: &str = "-- Do as the message says, then ask tidy_doctor again.";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Data or search results are wrong now.
    Error,
    /// They will go wrong, or may be.
    Warning,
    Info,
}

impl Severity {
    pub fn name(self) -> &'static str {
        ["error", "warning", "info"][self as usize]
    }
}

pub struct Finding {
    pub severity: Severity,
    pub check: &'static str,
    pub table: String,
    pub rows: Option<usize>,
    pub message: String,
    pub fix: String,
}

fn call(function: &str, table: Option<&str>, options: &Json) -> String {
    let arguments = table.map(quote::string).into_iter().chain([quote::string(&options.to_string())]);
    format!("SELECT {function}({});", quote::join(arguments, ", "))
}

fn repair(table: &Table, check: &str, references: Option<Json>) -> String {
    let mut options = json!({"table": table.name, "checks": check, "apply": true});
    if let Some(references) = references {
        options["references"] = references;
    }
    call("tidy_repair", None, &options)
}

struct Examination<'a> {
    survey: Survey<'a>,
    findings: Vec<Finding>,
}

pub fn examine(db: &Db) -> Result<Vec<Finding>> {
    on_main(db, false, |catalog| {
        let mut exam = Examination { survey: Survey::new(catalog, None), findings: Vec::new() };
        for (name, module) in catalog.modules().iter().filter(|(_, module)| module.is_known()) {
            let fix = format!(
                "-- Load the extension that has {} on this connection, then ask tidy_doctor again.",
                module.name
            );
            exam.attempt(name, "missing_module", fix, |_| catalog.table(name).map(drop))?;
        }
        let checks = [
            Examination::duplicates,
            Examination::references,
            Examination::suspects,
            Examination::indexes,
            Examination::set_up,
            Examination::survivors,
        ];
        for name in setup::left_over(catalog) {
            let message =
                format!("{name} was dropped or renamed, and the views of its set-up can block other migrations");
            exam.report(
                Severity::Warning,
                "left_over_view",
                &name,
                None,
                message,
                format!("SELECT tidy_teardown({});", quote::string(&name)),
            );
        }
        for name in catalog.user_tables().map(|table| &table.name) {
            for check in checks {
                let fix = AS_THE_MESSAGE_SAYS.to_owned();
                exam.attempt(name, "not_checked", fix, |exam| check(exam, &catalog.table(name)?))?;
            }
        }
        exam.findings.sort_by_key(|finding| finding.severity);
        Ok(exam.findings)
    })
}

impl Examination<'_> {
    fn report(
        &mut self,
        severity: Severity,
        check: &'static str,
        table: &str,
        rows: Option<usize>,
        message: String,
        fix: String,
    ) {
        if !self.findings.iter().any(|known| known.message == message) {
            self.findings.push(Finding { severity, check, table: table.to_owned(), rows, message, fix });
        }
    }

    fn report_missing_trigger(&mut self, table: &Table, message: String) {
        let check = "missing_trigger";
        self.report(Severity::Warning, check, &table.name, None, message, repair(table, check, None));
    }

    /// What stops one check becomes a finding, and the others go on.
    fn attempt(
        &mut self,
        table: &str,
        check: &'static str,
        fix: String,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        match work(self) {
            Err(error) if error.is_lasting() => {
                self.report(Severity::Warning, check, table, None, error.to_string(), fix)
            }
            outcome => outcome?,
        }
        Ok(())
    }

    fn has_rows(&self, table: &Table) -> Result<bool> {
        Ok(self.survey.catalog.db.first(&format!("SELECT 1 FROM {}", table.sql_name), NO_PARAMS)?.is_some())
    }

    fn duplicates(&mut self, table: &Rc<Table>) -> Result<()> {
        let (catalog, options) = (self.survey.catalog, Options::default());
        let profile = self.survey.profile(table)?;
        // Two rows with one `name` are often two people, so that alone counts only in a table that is set up.
        let is_chosen = Profile::has_prose(table) || stored::tables(catalog)?.contains(&table.name);
        if !is_chosen || profile.text.is_empty() {
            return Ok(());
        }
        let groups = find::duplicates(&Source::new(catalog, &profile, &options)?, &Settings::parse(&options)?)?.groups;
        let copies: usize = groups.iter().map(|group| group.copies.len()).sum();
        if copies > 0 {
            let message = format!(
                "{} has {copies} exact duplicate(s) in {} group(s); dup_groups shows them",
                table.name,
                groups.len()
            );
            self.report(
                Severity::Info,
                "duplicates",
                &table.name,
                Some(copies),
                message,
                call("tidy_dedupe", Some(&table.name), &json!({"apply": true})),
            );
        }
        Ok(())
    }

    fn references(&mut self, table: &Rc<Table>) -> Result<()> {
        let catalog = self.survey.catalog;
        let references = reference::reachable(catalog, &*self.survey.profile(table)?)?.0;
        for reference in references.iter().filter(|reference| reference.action != Some(Action::Ignore)) {
            let Reference { child, columns, condition, .. } = &**reference;
            let is_refused = match reference.action.or(reference.orphan) {
                Some(Action::Delete) => false,
                other => other == Some(Action::Refuse) || !(reference.is_nullable() || child.module.is_some()),
            };
            self.dangling(reference, is_refused.then(|| reference.with_orphan("delete")))?;
            let can_be_indexed = reference.json.is_none() && child.module.is_none();
            if can_be_indexed
                && (self.has_rows(table)? || self.has_rows(child)?)
                && !child.is_indexed(catalog.db, columns, condition.as_deref())?
            {
                let name = quote::name(&format!("idx_{}_{}", child.name, child.names(columns).join("_")));
                let fix = format!(
                    "CREATE INDEX IF NOT EXISTS {name} ON {} ({});",
                    quote::name(&child.name),
                    child.list(columns)
                );
                let message = format!(
                    "{} has no index, so each removal from {} scans {}",
                    reference.label(),
                    table.name,
                    child.name
                );
                self.report(Severity::Info, "unindexed_reference", &child.name, None, message, fix);
            }
        }
        Ok(())
    }

    fn dangling(&mut self, reference: &Reference, option: Option<Json>) -> Result<()> {
        let rows = dangling::census(&self.survey, reference)?.dangling_rows;
        if rows > 0 {
            let check = dangling::check_name(reference);
            let message = format!(
                "{} is left dangling in {rows} row(s): they point at no row of {}",
                reference.label(),
                reference.parent.name
            );
            self.report(
                Severity::Error,
                check,
                &reference.child.name,
                Some(rows),
                message,
                repair(&reference.parent, check, option),
            );
        }
        Ok(())
    }

    fn suspects(&mut self, table: &Rc<Table>) -> Result<()> {
        if !self.has_rows(table)? {
            return Ok(());
        }
        for suspect in suspects::of(&self.survey, table)? {
            let census = dangling::census(&self.survey, &suspect)?;
            let (rows, option) = (census.sound_rows + census.dangling_rows, suspects::option(&suspect));
            if suspect.action == Some(Action::Delete) && dangling::check_name(&suspect) == dangling::ORPHANED_VECTORS {
                self.dangling(&suspect, Some(option.clone()))?;
            }
            if rows > 0 {
                let mut options = json!({"references": option});
                if setup::last_settings(self.survey.catalog, &table.name)?.is_none() {
                    (options["views"], options["triggers"]) = (false.into(), false.into());
                }
                let fix = call("tidy_setup", Some(&table.name), &options);
                let message = format!(
                    "{} looks like a reference to {}, which a purge would not follow; {} of its {rows} value(s) match a row",
                    suspect.label(),
                    table.name,
                    census.sound_rows
                );
                self.report(Severity::Warning, "suspected_reference", &suspect.child.name, Some(rows), message, fix);
            }
        }
        Ok(())
    }

    fn indexes(&mut self, table: &Rc<Table>) -> Result<()> {
        for index in self.survey.indexes(table)?.iter() {
            let name = &index.fts.name;
            if !index.is_keepable {
                let message = format!(
                    "the search index {name} of {} is of a kind that only its own triggers can keep, and is not checked",
                    table.name
                );
                let fix = format!("INSERT INTO {0} ({0}) VALUES ('integrity-check');", quote::name(name));
                self.report(Severity::Info, "not_checked", name, None, message, fix);
                continue;
            }
            let health = Health::of(&self.survey, index)?;
            if health.faults() > 0 {
                self.report(
                    Severity::Error,
                    "stale_index",
                    name,
                    Some(health.faults()),
                    health.describe(),
                    repair(table, "stale_index", None),
                );
            }
            if !index.effects.is_empty() && !index.unhandled().is_empty() {
                let events = quote::join(index.unhandled().into_iter().map(Event::keyword), " or ");
                let message = format!("{} has no {events} trigger for its search index {name}", table.name);
                self.report_missing_trigger(table, message);
            }
            for event in
                Event::ALL.into_iter().filter(|&event| index.on(event).next().is_some() && !index.handles(event))
            {
                let names = quote::join(index.on(event).map(|effect| &effect.trigger.name), ", ");
                let message = format!(
                    "each {} that the application makes in {} leaves {name} wrong, because of {names}",
                    event.keyword(),
                    table.name
                );
                self.report(Severity::Warning, "faulty_trigger", &table.name, None, message, trigger_fix(index, event));
            }
        }
        Ok(())
    }

    fn survivors(&mut self, table: &Rc<Table>) -> Result<()> {
        let mut stranded = self.survey.ledger(table)?.followers(self.survey.catalog.db)?;
        stranded.retain(|follower| follower.state == DUPLICATE && follower.standing != Standing::Intact);
        if let Some(message) = cautions::last_copies(stranded.iter()) {
            let keys: Json = stranded.iter().map(|follower| key_json(&follower.key)).collect();
            let (fix, message) =
                (call("tidy_restore", Some(&table.name), &keys), format!("in {}, {message}", table.name));
            self.report(Severity::Info, "lost_survivor", &table.name, Some(stranded.len()), message, fix);
        }
        Ok(())
    }

    fn set_up(&mut self, table: &Rc<Table>) -> Result<()> {
        for message in self.survey.profile(table)?.warnings.clone() {
            self.report(Severity::Warning, "outdated_profile", &table.name, None, message, AS_THE_MESSAGE_SAYS.into());
        }
        let lost = setup::lost_objects(self.survey.catalog, &table.name)?;
        if !lost.is_empty() {
            let message = format!(
                "the set-up of {} has lost {}, as happens when a table is rebuilt",
                table.name,
                lost.join(", ")
            );
            self.report_missing_trigger(table, message);
        }
        Ok(())
    }
}

/// Triggers fire newest first, so making the removing one again puts a misordered pair right. Any other fault takes new
/// triggers; the old ones keep their other statements.
fn trigger_fix(index: &SearchIndex, event: Event) -> String {
    let effects = || index.on(event);
    let is_misordered = effects().any(|effect| effect.adds && !effect.removes)
        && effects().filter(|effect| effect.removes).all(|effect| {
            (index.storage == Storage::Standalone || effect.write.event == Event::Insert)
                && !effects().any(|other| other.adds && other.trigger.name == effect.trigger.name)
        })
        && effects().any(|effect| effect.removes);
    let mut triggers: Vec<_> =
        effects().filter(|effect| effect.removes || !is_misordered).map(|effect| &effect.trigger).collect();
    triggers.dedup_by_key(|trigger| &trigger.name);
    let mut fix = Vec::new();
    for trigger in triggers {
        let is_for_index = |target: &str| target.eq_ignore_ascii_case(&index.fts.name);
        let kept = trigger
            .statements
            .iter()
            .filter(|s| is_misordered || !s.write.as_ref().is_some_and(|write| is_for_index(&write.target)));
        let body = quote::join(kept.map(|statement| &statement.sql), "; ");
        fix.push(format!("DROP TRIGGER {};", quote::name(&trigger.name)));
        fix.extend((!body.is_empty()).then(|| format!("CREATE TRIGGER {} {body}; END;", trigger.head)));
    }
    fix.extend((!is_misordered).then(|| repair(&index.host, "missing_trigger", None)));
    fix.join("\n")
}
