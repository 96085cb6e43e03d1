//! The `event_…` functions: short forms for the table `events`, or the one that was set up as it.

use rusqlite::types::ValueRef;

use super::arguments::Arguments;
use super::functions::reply;
use super::scalar::Body::Direct;
use super::scalar::{Function, function};
use crate::db::{Db, value};
use crate::error::{Result, fail};
use crate::ledger::State;
use crate::ops::rows::{self, RetireOptions, RowOptions};
use crate::ops::setup::events_table;
use crate::warning::caution;

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("event_retire", "selection, reason, options", 1..=3, Direct(|db, args| mark(db, args, State::Retired))),
    function("event_mark_noise", "selection, reason, options", 1..=3, Direct(|db, args| mark(db, args, State::Noise))),
    function("event_suppress_from_orient", "selection, reason, options", 1..=3,
        Direct(|db, args| mark(db, args, State::Suppressed))),
    function("event_supersede", "id, by, reason, options", 2..=4, Direct(supersede)),
    function("event_bulk_retire", "selection, reason, dry_run, options", 1..=4, Direct(bulk_retire)),
    function("event_restore", "selection, options", 1..=2, Direct(restore)),
];

/// In the caller's transaction the write lock is taken first, since SQLite will not wait for it after a read.
fn table(db: &Db, applies: bool) -> Result<String> {
    if applies && db.is_in_transaction() { db.write(|| events_table(db)) } else { events_table(db) }
}

fn restore(db: &Db, args: &Arguments) -> Result<String> {
    let options: RowOptions = args.options(1)?;
    reply(rows::restore(db, &table(db, options.batch.apply != Some(false))?, args.value(0), options))
}

/// A call's options, with its `reason` argument.
fn options(args: &Arguments, reason_at: usize, options_at: usize, state: State) -> Result<RetireOptions> {
    let mut rows: RowOptions = args.options(options_at)?;
    rows.batch.reason = args.optional_text(reason_at, "the reason")?.map(str::to_owned).or(rows.batch.reason);
    Ok(RetireOptions { rows, state: Some(state), by: None })
}

/// Applies unless the options say otherwise.
fn retire(db: &Db, args: &Arguments, mut options: RetireOptions) -> Result<String> {
    let applies = *options.rows.batch.apply.get_or_insert(true);
    reply(rows::retire(db, &table(db, applies)?, args.value(0), &options))
}

fn mark(db: &Db, args: &Arguments, state: State) -> Result<String> {
    retire(db, args, options(args, 1, 2, state)?)
}

fn supersede(db: &Db, args: &Arguments) -> Result<String> {
    if args.value(1) == ValueRef::Null {
        fail!(
            Invalid,
            "\"by\" is NULL; give the key of the event that replaces it, or one of another table like 'memories:93'"
        );
    }
    retire(
        db,
        args,
        RetireOptions { by: Some(value::to_json(args.value(1))), ..options(args, 2, 3, State::Superseded)? },
    )
}

/// Applies only if `dry_run` is false and the options do not object.
fn bulk_retire(db: &Db, args: &Arguments) -> Result<String> {
    let (mut options, is_meant) = (options(args, 1, 3, State::Retired)?, args.flag(2, "dry_run")? == Some(false));
    let disagrees = options.rows.batch.apply.is_some_and(|applies| applies != is_meant);
    options.rows.batch.apply = Some(is_meant && !disagrees);
    let mut retired = rows::retire(db, &table(db, is_meant && !disagrees)?, args.value(0), &options)?;
    if disagrees {
        caution!(retired.report.warnings, IgnoredOption, "dry_run and \"apply\" disagree, so this is only a preview");
    }
    reply(Ok(retired))
}
