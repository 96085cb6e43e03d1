//! The functions for past batches, and for giving room back.

use rusqlite::types::ValueRef;

use super::arguments::Arguments;
use super::scalar::Body::Direct;
use super::scalar::{Function, function};
use crate::db::Db;
use crate::db::value::whole;
use crate::error::{Result, excerpt, fail};
use crate::ops::history;
use crate::ops::history::{ForgetOptions, Which};
use crate::ops::upkeep::{compact, erase, traces};
use crate::{json, selection};

use super::finders::listing;
use super::functions::reply;
use super::table::{Rows, TableFunction};

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("tidy_undo", "batch, options", 0..=2, Direct(undo)),
    function("tidy_forget", "batches, options", 1..=2, Direct(forget)),
    function("tidy_compact", "options", 0..=1, Direct(|db, args| reply(compact::compact(db, &args.plain_options(0)?)))),
    function("tidy_erase", "text, options", 1..=2,
        Direct(|db, args| reply(erase::erase(db, args.text(0, "the text")?, &args.plain_options(1)?)))),
    function("tidy_traces", "text", 1..=1, Direct(|db, args| reply(traces::traces(db, args.text(0, "the text")?)))),
];

pub static TABLES: &[TableFunction] = &[TableFunction {
    hidden: &["forgotten_at"],
    is_direct_only: false,
    ..listing(
        "tidy_history",
        &["batch", "at", "operation", "table_name", "rows", "reason", "actor", "undone_at"],
        |db, _| history::list(db).map(Rows::of),
    )
}];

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
