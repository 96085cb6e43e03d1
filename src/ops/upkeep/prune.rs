//! A purge that never leaves half a conversation.
//!
//! A conversation is as new as the newest of its lines, or its own row if that is newer. So one that began a year ago
//! and had a message yesterday stays, whole.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::conversations::{defines_conversations, lines_of};
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{Result, fail};
use crate::json::Json;
use crate::ops::batch::{Backup, Batch, Choices, Work};
use crate::ops::report::With;
use crate::ops::rows::{Listing, PurgeOptions, warn_of_recent_copies};
use crate::ops::{main_table, on_main};
use crate::plan::{Choice, Plan};
use crate::profile::Layer;
use crate::profile::clock::{Clock, Need};
use crate::references::Reference;
use crate::schema::Table;
use crate::schema::predicate::HoldsSql;
use crate::selection::{Filter, Selected, Selection};
use crate::survey::Survey;
use crate::time::Micros;
use crate::warning::caution;

#[derive(Serialize)]
pub struct Pruned {
    /// The table that `rows` and `ids` are of.
    table: String,
    conversations: bool,
    #[serde(flatten)]
    listing: Listing,
}

pub fn prune(db: &Db, table: &str, selection: &Json, options: &PurgeOptions) -> Result<With<Pruned>> {
    let mut filter = Filter::read(selection)?;
    filter.trust();
    let mut layer = options.rows.profile.clone();
    let table = target(db, table, &filter, &mut layer)?;
    let (backup, focus) = (Backup::new(options.removal.backup.as_ref()), Some((table.as_str(), &layer)));
    let (report, found) =
        Batch { db, operation: "prune", options: &options.rows.batch, backup: &backup, focus }.run(|survey| {
            let profile = survey.focus_profile()?;
            let table = &profile.table;
            let conversations = filter.per.is_none() && !lines_of(survey, table)?.is_empty();
            let mut choice = Choice::new(table, options.removal.treatment(), select(survey, &filter)?);
            warn_of_recent_copies(survey, &profile, &filter, &mut choice)?;
            let listing = Listing::of(survey, &profile, &choice, &options.rows)?;
            let summary = Pruned { table: table.name.clone(), conversations, listing };
            Ok(Pruning(Choices { choices: vec![choice], summary }))
        })?;
    let summary = found.0.summary;
    let listing = summary.listing.limited_to(&report.ids);
    Ok(report.with(Pruned { listing, ..summary }))
}

/// A conversation can gain a line while its own row stays as it was, so only a new search tells that it is still old.
struct Pruning(Choices<Pruned>);

impl Work for Pruning {
    fn plan(&mut self, survey: &Survey, is_digest_needed: bool) -> Result<Plan> {
        self.0.plan(survey, is_digest_needed)
    }

    fn recheck(&mut self, survey: &Survey) -> Result<bool> {
        Ok(!self.0.summary.conversations && self.0.recheck(survey)?)
    }
}

/// The table to purge from: that of the conversations, where the named one holds their lines.
/// The options in `layer` stay those of the named one.
pub(super) fn target(db: &Db, table: &str, filter: &Filter, layer: &mut Layer) -> Result<String> {
    on_main(db, false, |catalog| {
        let (lines, no_options) = (main_table(catalog, table)?, Layer::default());
        let survey = Survey::new(catalog, Some((lines.clone(), &no_options)));
        for reference in survey.outgoing(&lines)?.iter().filter(|_| filter.per.is_none()) {
            if defines_conversations(&survey, reference)? {
                layer.named_table = Some(lines.name.clone());
                return Ok(reference.parent.name.clone());
            }
        }
        Ok(table.to_owned())
    })
}

/// The rows to take from the survey's table.
pub(super) fn select(survey: &Survey, filter: &Filter) -> Result<Selected> {
    let profile = survey.focus_profile()?;
    let (table, lines) = (&profile.table, lines_of(survey, &profile.table)?);
    if filter.per.is_some() || lines.is_empty() {
        return Selection::Filter(Box::new(filter.clone())).select(survey, &profile);
    }
    if filter.condition.is_some()
        || filter.query.is_some()
        || filter.regex.is_some()
        || filter.retired.is_some()
        || filter.order_by.is_some()
    {
        fail!(
            Invalid,
            "the conversations in {} are pruned whole, by \"older_than\" and \"keep_last\" alone; for any other selection use tidy_purge",
            table.name
        );
    }
    let mut activity = last_activity(survey, table, &lines)?;
    let undated = activity.extract_if(.., |(at, _)| at.is_none()).count();
    activity.sort_unstable_by(|a, b| b.cmp(a));
    let cutoff = filter.older_than.map(|age| age.ago());
    let surplus =
        activity.into_iter().skip(filter.keep_last.unwrap_or(0)).filter(|(at, _)| cutoff.is_none() || *at < cutoff);
    let protected = with_protected_line(survey, table, &lines)?;
    let (kept, surplus): (Vec<Record>, _) = surplus.map(|(_, key)| key).partition(|key| protected.contains(key));
    let mut selected = Selection::Keys(surplus).select(survey, &profile)?;
    if !kept.is_empty() {
        caution!(
            selected.warnings,
            RowsKept,
            "{} conversation(s) in {} have a protected row, so they stay",
            kept.len(),
            table.name
        );
    }
    if undated > 0 {
        caution!(
            selected.warnings,
            Unreadable,
            "{undated} conversation(s) in {} have a time that cannot be read, so they stay",
            table.name
        );
    }
    Ok(selected)
}

/// Joins each `line` to the `whole` conversation that it belongs to.
fn join_sql(reference: &Reference) -> String {
    let pairs = reference
        .parent
        .fields("whole", &reference.targets)
        .into_iter()
        .zip(reference.child.fields("line", &reference.columns));
    let condition = quote::join(pairs.map(|(target, column)| format!("{target} = {column}")), " AND ");
    format!("JOIN {} AS whole ON {condition}", reference.parent.sql_name)
}

fn with_protected_line(survey: &Survey, table: &Table, lines: &[Rc<Reference>]) -> Result<HashSet<Record>> {
    let mut keys = HashSet::default();
    for reference in lines {
        let (child, Some(rule)) = (&reference.child, &survey.profile(&reference.child)?.protect) else { continue };
        let sql = format!(
            "SELECT {} FROM (SELECT {} FROM {} WHERE {}) AS line {}",
            table.fields("whole", &table.key).join(", "),
            child.list(&reference.columns),
            child.sql_name,
            rule.sql,
            join_sql(reference)
        );
        keys.extend(survey.catalog.db.all(&sql, NO_PARAMS)?);
    }
    Ok(keys)
}

/// When each conversation was last active, with its key. `None` where that cannot be told.
fn last_activity(survey: &Survey, table: &Rc<Table>, lines: &[Rc<Reference>]) -> Result<Vec<(Option<Micros>, Record)>> {
    const UNKNOWN: Micros = Micros::MAX;
    let (db, profile) = (survey.catalog.db, survey.profile(table)?);
    let mut latest: HashMap<Record, Micros> = HashMap::default();
    let mut note = |key: Record, at: Option<Micros>| {
        let known = latest.entry(key).or_insert(Micros::MIN);
        *known = at.unwrap_or(UNKNOWN).max(*known);
    };
    let mut own_times = Vec::from_iter(table.find("updated_at").or(table.find("updatedAt")));
    let (mut is_activity_known, mut time_format) = (false, profile.time_format);
    for reference in lines {
        let (child, lines) = (&reference.child, survey.profile(&reference.child)?);
        own_times.extend(lines.known().and_then(|known| table.find(known.conversation.as_ref()?.time.as_ref()?)));
        // A caller who names the table of lines has no other way to settle the conversations' own times.
        time_format = time_format.or(lines.time_format);
        if lines.time.is_none() {
            continue;
        }
        is_activity_known = true;
        let (time, clock) = lines.require_clock(db, "older_than", Need::Dates)?;

        let columns = [child.fields("line", &[time]), table.fields("whole", &table.key)].concat().join(", ");
        let sql = format!("SELECT {columns} FROM {} AS line {}", child.sql_name, join_sql(reference));
        db.prepare(&sql)?.each(NO_PARAMS, |row| {
            note(Record::of(&row[1..]), clock.read_date(row[0]));
            Ok(())
        })?;
    }
    if !is_activity_known && own_times.is_empty() {
        fail!(
            Ambiguous,
            "nothing says when a conversation in {} was last active; to go by when it began, use tidy_purge",
            table.name
        );
    }
    for time in own_times.into_iter().chain(profile.time) {
        let clock = Clock::of(db, table, time, time_format)?;
        clock.require("older_than", Need::Dates)?;
        let sql = format!(
            "SELECT {0}, {1} FROM {2} WHERE {0} IS NOT NULL",
            table.list(&[time]),
            table.list(&table.key),
            table.sql_name
        );
        db.prepare(&sql)?.each(NO_PARAMS, |row| {
            note(Record::of(&row[1..]), clock.read_date(row[0]));
            Ok(())
        })?;
    }
    Ok(latest.into_iter().map(|(key, at)| (Some(at).filter(|at| *at != UNKNOWN), key)).collect())
}
