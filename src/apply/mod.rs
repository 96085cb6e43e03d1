//! Runs a [`Plan`] and journals what happened. Only this layer writes the host's rows, always inside `Db::write`.

pub mod entries;
mod journal;
mod rewrite;
mod session;
mod statements;
pub mod undo;
mod upkeep;
mod watch;

use foldhash::HashMap;
use rusqlite::types::ValueRef;

use self::session::{Effects, Session};
use crate::db::value::optional_text;
use crate::db::{Db, NO_PARAMS, Record, store};
use crate::error::{Result, fail};
use crate::plan::{Change, LedgerWork, Plan, Survey, Tally, dangling, removal};
use crate::syntax::trigger::Event;
use crate::{ledger, limits, time};

/// What `tidy_history` says of a batch.
pub struct Heading<'a> {
    pub operation: &'static str,
    pub rows: usize,
    /// JSON
    pub ids: String,
    pub reason: Option<&'a str>,
    pub actor: Option<&'a str>,
}

pub struct Applied {
    pub batch: i64,
    pub side_effects: Vec<Tally>,
}

/// Refuses what [`run`] would refuse before its first write, so that a preview tells.
pub fn check(survey: &Survey, plan: &Plan) -> Result<()> {
    Session::new(survey).prepare(&plan.writes.changes).map(drop)
}

pub fn run(survey: &Survey, plan: &Plan, heading: &Heading) -> Result<Applied> {
    let db = survey.catalog.db;
    store::CORE.install(db)?;
    let at = time::iso_now();
    db.run(
        "INSERT INTO main.tidy_batches (at, operation, table_name, row_count, ids, reason, actor) VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            at.as_str().into(),
            heading.operation.into(),
            optional_text(survey.root().map(|table| table.name.as_str())),
            ValueRef::Integer(heading.rows as i64),
            heading.ids.as_str().into(),
            optional_text(heading.reason),
            optional_text(heading.actor),
        ],
    )?;
    let batch = db.last_rowid();

    let effects = while_our_triggers_rest(db, || write(survey, plan))?;
    let (changes, side_effects) = (&effects.changes, &effects.changes[effects.planned..]);
    let was_dangling: Vec<Record> =
        dangling::among(survey, changes, changes, false)?.into_iter().map(|d| d.identity).collect();
    if let Some(new) = dangling::among(survey, side_effects, changes, true)?.first() {
        fail!(
            "a trigger wrote a dangling reference: {}; to allow that, give the reference the action \"ignore\"",
            new.description
        );
    }
    journal::write(survey, batch, &plan.writes.changes, &effects, &was_dangling)?;

    if let Some(ledger) = survey.root().map(|table| survey.ledger(table)).transpose()? {
        match &plan.ledger {
            LedgerWork::None => {}
            LedgerWork::Record { state, entries } => {
                ledger.record(survey.catalog, batch, &at, state, heading.reason, entries)?
            }
            LedgerWork::End => ledger.end(db, batch, plan.keys.iter())?,
            LedgerWork::Reassign(entries) => ledger.reassign(db, batch, entries)?,
        }
    }
    let removed: Vec<&Change> = changes.iter().filter(|change| change.after.is_none()).collect();
    for rows in removed.chunk_by(|a, b| a.table.name == b.table.name) {
        let table = &rows[0].table;
        if db.first("SELECT 1 FROM main.tidy_ledger WHERE table_name = ?", [table.name.as_str().into()])?.is_some() {
            let keys: Vec<Record> = rows.iter().map(|change| change.row().pick(&table.key)).collect();
            survey.ledger(table)?.end(db, batch, keys.iter())?;
        }
    }
    Ok(Applied { batch, side_effects: tally(side_effects) })
}

/// Makes the plan's writes, then mends whatever the host's triggers left dangling, until they leave nothing.
fn write(survey: &Survey, plan: &Plan) -> Result<Effects> {
    let mut effects = Session::new(survey).run(&plan.writes)?;
    let mut mended = effects.planned;
    let mut follow_ups = 0..0;
    for _ in 0..limits::MERGE_DEPTH {
        let is_loss = |(at, change): &(usize, &Change)| change.after.is_none() && !follow_ups.contains(at);
        let lost = effects.changes.iter().enumerate().skip(mended).filter(is_loss).map(|(_, change)| change);
        let mut orphaning = Vec::new();
        for change in lost {
            let profile = survey.profile(&change.table)?;
            if profile.protected != "0"
                && change.table.satisfies(survey.catalog.db, change.row(), &profile.protected)?
            {
                fail!(
                    "a trigger would delete the protected row {}; unprotect it, or leave its parent out",
                    change.table.label(change.row())
                );
            }
            orphaning.push((change.table.clone(), change.row().clone()));
        }
        let writes =
            removal::after_loss(survey, orphaning, false).map_err(|error| error.within("after a trigger's deletes"))?.0;
        if writes.changes.is_empty() {
            return Ok(netted(effects));
        }
        let more = Session::new(survey).run(&writes)?;
        mended = effects.changes.len();
        follow_ups = mended..mended + more.planned;
        effects.changes.extend(more.changes);
        effects.notes.extend(more.notes);
        effects.has_repeats = true;
    }
    fail!("the host's triggers keep deleting rows, {} rounds deep; remove fewer rows at a time", limits::MERGE_DEPTH)
}

/// Folds later changes of a row into its first one.
fn netted(mut effects: Effects) -> Effects {
    if !effects.has_repeats {
        return effects;
    }
    let mut net: Vec<Change> = Vec::new();
    let mut latest: HashMap<(String, Record), usize> = HashMap::default();
    for change in std::mem::take(&mut effects.changes) {
        let place = |row: &Record| (change.table.name.clone(), row.pick(&change.table.locator));
        let at = change.before.as_ref().and_then(|row| latest.remove(&place(row))).unwrap_or(net.len());
        latest.extend(change.after.as_ref().map(|row| (place(row), at)));
        match net.get_mut(at) {
            Some(first) => first.after = change.after,
            None => net.push(change),
        }
    }
    let side_effects = net.split_off(effects.planned);
    net.extend(side_effects.into_iter().filter(|change| change.before != change.after));
    Effects { changes: net, ..effects }
}

/// Our own stored triggers would repeat or, in an undo, reverse what the batch does, so they stand still meanwhile.
fn while_our_triggers_rest<T>(db: &Db, work: impl FnOnce() -> Result<T>) -> Result<T> {
    db.run("REPLACE INTO main.tidy_meta VALUES ('in_batch', 1)", NO_PARAMS)?;
    let result = work()?;
    db.run("DELETE FROM main.tidy_meta WHERE name = 'in_batch'", NO_PARAMS)?;
    Ok(result)
}

fn tally(changes: &[Change]) -> Vec<Tally> {
    let mut tallies = Vec::new();
    for change in changes {
        Tally::count(&mut tallies, &change.table.name, None, Event::keyword(change.event()));
    }
    tallies
}

/// Erases what a batch keeps for its undo.
pub fn forget(db: &Db, batch: i64) -> Result<()> {
    journal::erase(db, batch)?;
    ledger::forget(db, batch)?;
    let now = time::iso_now();
    db.run(
        "UPDATE main.tidy_batches SET forgotten_at = ? WHERE batch = ?",
        [now.as_str().into(), ValueRef::Integer(batch)],
    )
    .map(drop)
}
