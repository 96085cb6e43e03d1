//! The scalar functions that read or write the database.

use rusqlite::types::ValueRef;
use serde::Serialize;

use super::arguments::Arguments;
use super::scalar::Body::{Direct, LastError};
use super::scalar::{Function, function};
use crate::db::Db;
use crate::db::value::{to_bytes, whole};
use crate::error::{Result, excerpt, fail};
use crate::ops::history::{ForgetOptions, Which};
use crate::ops::merge::Pairs;
use crate::ops::upkeep::{compact, erase, policy, prune, run, traces};
use crate::ops::{self, clean, decide, dedupe, doctor, history, labels, look, merge, repair, rows, scan, setup};
use crate::{json, selection, triage};

pub fn reply(report: Result<impl Serialize>) -> Result<String> {
    report.map(|report| json::write(&report))
}

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("tidy_profile", "table, options", 1..=2,
        Direct(|db, args| reply(look::profile(db, args.table()?, &args.options(1)?)))),
    function("tidy_scan_json", "", 0..=0, Direct(|db, _| reply(scan::scan(db)))),
    function("tidy_doctor_json", "", 0..=0, Direct(|db, _| reply(doctor::examine(db)))),
    function("tidy_last_error", "", 0..=0, LastError),

    function("tidy_setup", "table, options", 1..=2,
        Direct(|db, args| reply(setup::setup(db, args.table()?, &args.options(1)?)))),
    function("tidy_preset", "name, options", 1..=2,
        Direct(|db, args| reply(setup::preset(db, args.text(0, "the preset's name")?, &args.options(1)?)))),
    function("tidy_teardown", "table", 1..=1, Direct(|db, args| reply(setup::teardown(db, args.table()?)))),

    function("tidy_clean", "options", 0..=1, Direct(|db, args| reply(clean::clean(db, &args.options(0)?)))),
    function("tidy_dedupe", "table, options", 1..=2,
        Direct(|db, args| reply(dedupe::dedupe(db, args.table()?, &args.options(1)?)))),
    function("tidy_retire", "table, selection, options", 2..=3,
        Direct(|db, args| reply(rows::retire(db, args.table()?, args.value(1), &args.options(2)?)))),
    function("tidy_restore", "table, selection, options", 2..=3,
        Direct(|db, args| reply(rows::restore(db, args.table()?, args.value(1), args.options(2)?)))),
    function("tidy_purge", "table, selection, options", 2..=3,
        Direct(|db, args| reply(rows::purge(db, args.table()?, args.value(1), &args.options(2)?)))),
    function("tidy_merge", "table, map, options", 2..=3,
        Direct(|db, args| reply(merge::merge(db, args.table()?, &Pairs::read(args.json(1, "the map")?)?, &args.options(2)?)))),
    function("tidy_relabel", "column, map, options", 2..=3, Direct(|db, args| {
        reply(labels::relabel(db, args.text(0, "the column's name")?, &args.json(1, "the map")?, &args.plain_options(2)?))
    })),
    function("tidy_decide", "table, decisions, options", 2..=3,
        Direct(|db, args| reply(decide::decide(db, args.table()?, &args.json(1, "the decisions")?, &args.options(2)?)))),
    function("tidy_undo", "batch, options", 0..=2, Direct(undo)),
    function("tidy_forget", "batches, options", 1..=2, Direct(forget)),
    function("tidy_repair", "options", 0..=1, Direct(|db, args| reply(repair::repair(db, &args.options(0)?)))),

    function("tidy_prune", "table, selection, options", 2..=3,
        Direct(|db, args| reply(prune::prune(db, args.table()?, &args.json(1, "the selection")?, &args.options(2)?)))),
    function("tidy_compact", "options", 0..=1, Direct(|db, args| reply(compact::compact(db, &args.plain_options(0)?)))),
    function("tidy_erase", "text, options", 1..=2,
        Direct(|db, args| reply(erase::erase(db, args.text(0, "the text")?, &args.plain_options(1)?)))),
    function("tidy_traces", "text", 1..=1, Direct(|db, args| reply(traces::traces(db, args.text(0, "the text")?)))),
    function("tidy_policy", "name, spec", 2..=2,
        Direct(|db, args| reply(policy::set(db, args.text(0, "the policy's name")?, &args.json(1, "the policy")?)))),
    function("tidy_run", "options", 0..=1, Direct(|db, args| reply(run::run(db, &args.plain_options(0)?)))),

    function("triage_poll", "path, options", 1..=2, Direct(|db, args| {
        reply(triage::poll(db, args.text(0, "the log's path")?, &args.plain_options(1)?, &|work| ops::writing(db, work)))
    })),
    function("triage_feed", "text, options", 1..=2, Direct(|db, args| {
        reply(triage::feed(db, &to_bytes(args.value(0)), &args.plain_options(1)?, &|work| ops::writing(db, work)))
    })),
];

fn undo(db: &Db, args: &Arguments) -> Result<String> {
    let which = match args.0.first().copied().map(whole) {
        None => Which::Latest,
        Some(ValueRef::Null) => Which::Nothing,
        Some(ValueRef::Integer(number)) => Which::Numbered(number),
        Some(other) => match other.as_str().ok().and_then(|text| text.trim().parse().ok()) {
            Some(number) => Which::Numbered(number),
            None => fail!(Invalid, "give one batch number from tidy_history, or no argument for the latest"),
        },
    };
    reply(history::undo(db, which, &args.plain_options(1)?))
}

fn forget(db: &Db, args: &Arguments) -> Result<String> {
    let mut options: ForgetOptions = args.plain_options(1)?;
    let numbers = match whole(args.value(0)) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(vec![number]),
        other => match other.as_str().map(str::trim) {
            // The first argument may hold all the options.
            Ok(text) if text.starts_with('{') => {
                let first: ForgetOptions = json::read("the batches", &json::parse("the batches", text)?)?;
                options = ForgetOptions {
                    // Where the two disagree, nothing is forgotten.
                    apply: first.apply.zip(options.apply).map(|(a, b)| a && b).or(first.apply).or(options.apply),
                    expect: first.expect.or(options.expect),
                    plan: first.plan.or(options.plan),
                    older_than: first.older_than.or(options.older_than),
                };
                if options.older_than.is_none() {
                    fail!(Invalid, "{} names no batch; give numbers, or {{\"older_than\":\"30 days\"}}", excerpt(text));
                }
                None
            }
            Ok(text) => Some(selection::integers(
                text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(text),
            )?),
            Err(_) => fail!(Invalid, "give batch numbers like '3, 5-7', or {{\"older_than\":\"30 days\"}}"),
        },
    };
    reply(history::forget(db, numbers.as_deref(), &options))
}
