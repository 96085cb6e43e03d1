//! The scalar functions.

use rusqlite::types::{Value, ValueRef};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::arguments::Arguments;
use super::scalar::Body::{Direct, Pure};
use super::scalar::{Body, Function};
use crate::db::value::{self, to_bytes, whole};
use crate::db::{Db, Record};
use crate::error::{Result, fail};
use crate::ledger::{SUPERSEDED, SUPPRESSED};
use crate::ops::{history, repair, rows, setup};
use crate::options::{Options, parse_json};
use crate::text::names::{self, Metric};
use crate::text::tokens::{self, Tokens};
use crate::text::{hex, normalize, template};
use crate::{profile, triage};

const EVENTS: &str = "events";

const fn function(name: &'static str, usage: &'static str, least: usize, most: usize, body: Body) -> Function {
    Function { name, usage, arity: least..=most, body }
}

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("tidy_profile", "table, options", 1, 2,
        Direct(|db, args| setup::profile(db, args.table()?, &args.options(1, &[profile::OPTIONS])?))),
    function("tidy_setup", "table, options", 1, 2,
        Direct(|db, args| setup::setup(db, args.table()?, &args.options(1, setup::OPTIONS)?))),
    function("tidy_preset", "name, options", 1, 2,
        Direct(|db, args| setup::preset(db, args.text(0, "the preset's name")?, &args.options(1, setup::OPTIONS)?))),
    function("tidy_teardown", "table", 1, 1, Direct(|db, args| setup::teardown(db, args.table()?))),

    function("tidy_retire", "table, selection, options", 2, 3,
        Direct(|db, args| rows::retire(db, args.table()?, args.value(1), &args.options(2, rows::RETIRE_OPTIONS)?))),
    function("tidy_restore", "table, selection, options", 2, 3,
        Direct(|db, args| rows::restore(db, args.table()?, args.value(1), &args.options(2, rows::BASIC_OPTIONS)?))),
    function("tidy_dedupe", "table, options", 1, 2,
        Direct(|db, args| rows::dedupe(db, args.table()?, &args.options(1, rows::DEDUPE_OPTIONS)?))),
    function("tidy_purge", "table, selection, options", 2, 3,
        Direct(|db, args| rows::purge(db, args.table()?, args.value(1), &args.options(2, rows::PURGE_OPTIONS)?))),
    function("tidy_merge", "table, map, options", 2, 3, Direct(merge)),
    function("tidy_undo", "batch", 0, 1, Direct(|db, args| history::undo(db, args.0.first().copied()))),
    function("tidy_forget", "batches, options", 1, 2,
        Direct(|db, args| history::forget(db, args.value(0), &args.options(1, history::FORGET_OPTIONS)?))),
    function("tidy_repair", "options", 0, 1, Direct(|db, args| repair::repair(db, &args.options(0, repair::OPTIONS)?))),

    function("event_retire", "selection, reason, options", 1, 3, Direct(|db, args| mark_events(db, args, "retired"))),
    function("event_mark_noise", "selection, reason, options", 1, 3, Direct(|db, args| mark_events(db, args, "noise"))),
    function("event_suppress_from_orient", "selection, reason, options", 1, 3,
        Direct(|db, args| mark_events(db, args, SUPPRESSED))),
    function("event_supersede", "id, by, reason, options", 2, 4, Direct(supersede_event)),
    function("event_bulk_retire", "selection, reason, dry_run, options", 1, 4, Direct(bulk_retire_events)),
    function("event_restore", "selection, options", 1, 2,
        Direct(|db, args| rows::restore(db, EVENTS, args.value(0), &args.options(1, rows::BASIC_OPTIONS)?))),

    function("triage_poll", "path, options", 1, 2,
        Direct(|db, args| triage::poll(db, args.text(0, "the log's path")?, &args.options(1, &[triage::OPTIONS])?))),
    function("triage_feed", "text, options", 1, 2,
        Direct(|db, args| triage::feed(db, &to_bytes(args.value(0)), &args.options(1, &[triage::OPTIONS])?))),

    function("jaccard", "a, b, tokens", 2, 3, Pure(jaccard)),
    function("tidy_similarity", "a, b, metric", 2, 3, Pure(similarity)),
    function("tidy_normalize", "text", 1, 1, Pure(|args| transform(args, normalize::normalize))),
    function("tidy_template", "text", 1, 1, Pure(|args| transform(args, template::template))),
    function("tidy_identity", "text", 1, 1, Pure(identity)),
    function("tidy_signature", "value, …", 1, usize::MAX, Pure(signature)),
    function("tidy_version", "", 0, 0, Pure(|_| Ok(Value::Text(concat!("v", env!("CARGO_PKG_VERSION")).into())))),
];

fn merge(db: &Db, args: &Arguments) -> Result<Json> {
    let map = args
        .optional_text(1, "the map")?
        .filter(|map| !map.trim().is_empty())
        .map(|map| parse_json("the map", map))
        .transpose()?;
    rows::merge(db, args.table()?, &map.unwrap_or_default(), &args.options(2, rows::MERGE_OPTIONS)?)
}

/// The options of an `event_…` call, with its `reason`. It applies at once unless they say otherwise.
fn event_options(args: &Arguments, reason_at: usize, options_at: usize, state: &str) -> Result<Options> {
    let mut options = args.options(options_at, rows::BASIC_OPTIONS)?.with("state", state);
    options.0.entry("apply").or_insert(true.into());
    Ok(match args.optional_text(reason_at, "the reason")? {
        Some(reason) => options.with("reason", reason),
        None => options,
    })
}

fn mark_events(db: &Db, args: &Arguments, state: &str) -> Result<Json> {
    rows::retire(db, EVENTS, args.value(0), &event_options(args, 1, 2, state)?)
}

fn supersede_event(db: &Db, args: &Arguments) -> Result<Json> {
    if args.value(1) == ValueRef::Null {
        fail!("\"by\" is NULL; give the key of the event that replaces it, or one of another table like 'memories:93'");
    }
    rows::retire(
        db,
        EVENTS,
        args.value(0),
        &event_options(args, 2, 3, SUPERSEDED)?.with("by", value::to_json(args.value(1))),
    )
}

fn bulk_retire_events(db: &Db, args: &Arguments) -> Result<Json> {
    let applies = args.flag(2, "dry_run")? == Some(false);
    rows::retire(db, EVENTS, args.value(0), &event_options(args, 1, 3, "retired")?.with("apply", applies))
}

fn transform(args: &Arguments, change: fn(&str) -> String) -> Result<Value> {
    Ok(args.content(0)?.map(|text| change(&text)).into())
}

fn identity(args: &Arguments) -> Result<Value> {
    match args.value(0) {
        ValueRef::Integer(number) => Ok(number.into()),
        ValueRef::Real(number) => Ok(number.into()),
        ValueRef::Blob(bytes) => Ok(bytes.to_vec().into()),
        _ => Ok(args.optional_text(0, "the text")?.map(|text| names::identity(text).to_owned()).into()),
    }
}

fn jaccard(args: &Arguments) -> Result<Value> {
    let tokens = args.choice(2, "kind of tokens", Tokens::NAMES)?;
    Ok(args.content(0)?.zip(args.content(1)?).map(|(a, b)| tokens::jaccard(&a, &b, tokens)).into())
}

fn similarity(args: &Arguments) -> Result<Value> {
    let metric = args.choice(2, "metric", Metric::NAMES)?;
    Ok(args.content(0)?.zip(args.content(1)?).map(|(a, b)| names::similarity(&a, &b, metric)).transpose()?.into())
}

/// Anything but one text or blob is hashed as a [`Record`], after a byte that starts no UTF-8 text.
fn signature(args: &Arguments) -> Result<Value> {
    let digest = match args.0 {
        [ValueRef::Null] => return Ok(Value::Null),
        [ValueRef::Text(bytes) | ValueRef::Blob(bytes)] => Sha256::digest(bytes),
        values => Sha256::digest([&[0xff], values.iter().copied().map(whole).collect::<Record>().bytes()].concat()),
    };
    Ok(Value::Text(hex(&digest)))
}
