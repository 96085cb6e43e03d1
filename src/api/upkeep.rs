//! The functions for past batches, and for giving room back.

use rusqlite::types::ValueRef;

use super::arguments::Arguments;
use super::cell::Cell;
use super::scalar::Body::Direct;
use super::scalar::{Function, function};
use crate::apply::undo::taken::TakenRow;
use crate::db::Db;
use crate::db::value::{optional_text, whole};
use crate::error::{Result, excerpt, fail};
use crate::ops::history;
use crate::ops::history::{ForgetOptions, Which};
use crate::ops::upkeep::{compact, erase, traces};
use crate::text::secrets;
use crate::{find, json, selection};

use super::finders::listing;
use super::functions::reply;
use super::table::{Rows, TableFunction};

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("tidy_undo", "batch, options", 0..=2, Direct(undo)),
    function("tidy_forget", "batches, options", 1..=2, Direct(forget)),
    function("tidy_compact", "options", 0..=1, Direct(|db, args| reply(compact::compact(db, &args.plain_options(0)?)))),
    function("tidy_erase", "text, options", 1..=2,
        Direct(|db, args| reply(erase::erase(db, args.optional_text(0, "the text")?, &args.plain_options(1)?, super::register)))),
    function("tidy_traces", "text", 1..=1, Direct(|db, args| reply(traces::traces(db, args.text(0, "the text")?)))),
];

#[rustfmt::skip]
pub static TABLES: &[TableFunction] = &[
    TableFunction {
        hidden: &["forgotten_at"],
        is_direct_only: false,
        ..listing(
            "tidy_history",
            &["batch", "at", "operation", "table_name", "rows", "reason", "actor", "undone_at", "action", "backup", "rules",
                "side_effects"],
            |db, _| history::list(db).map(Rows::of),
        )
    },
    TableFunction {
        parameters: &["number", "options"],
        ..listing("tidy_batch_rows", &["table_name", "id", "text", "action", "rule", "keep_id", "batch"], batch_rows)
    },
];

fn batch_number(value: ValueRef) -> Result<Option<i64>> {
    match whole(value) {
        ValueRef::Null => Ok(None),
        ValueRef::Integer(number) => Ok(Some(number)),
        other => match other.as_str().ok().and_then(|text| text.trim().parse().ok()) {
            Some(number) => Ok(Some(number)),
            None => fail!(Invalid, "give one batch number from tidy_history"),
        },
    }
}

fn batch_rows(db: &Db, args: &Arguments) -> Result<Rows> {
    let rows = history::rows(db, batch_number(args.value(0))?, &args.plain_options(1)?)?;
    let count = rows.len();
    let fill = move |at: usize, column: usize, cell: Cell| match (column, &rows[at]) {
        (0, row) => cell.set((&*row.table).into()),
        (1, row) => cell.key(&row.key),
        (2, row) if row.texts.values().any(|text| text != ValueRef::Null) => {
            cell.set((&*secrets::masked(&find::shown(row.texts.values()))).into())
        }
        (3, row) => cell.set(row.action.name().into()),
        (4, row) => cell.set(optional_text(row.rule.as_deref())),
        (5, TakenRow { survivor: Some(key), .. }) => cell.key(key),
        (6, row) => cell.set(ValueRef::Integer(row.batch)),
        _ => cell.set(ValueRef::Null),
    };
    Ok(Rows { count, fill: Box::new(fill) })
}

fn undo(db: &Db, args: &Arguments) -> Result<String> {
    let number = args.0.first().copied().map(batch_number).transpose()?;
    let which = number.map_or(Which::Latest, |number| number.map_or(Which::Nothing, Which::Numbered));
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
