//! The scalar functions that work inside an application: set-up, its writes, and the triage of its logs.

use super::scalar::Body::Direct;
use super::scalar::{Function, function};
use crate::db::value::to_bytes;
use crate::ops::{self, remember, setup};
use crate::triage;

use super::functions::reply;

#[rustfmt::skip]
pub static ALL: &[Function] = &[
    function("tidy_setup", "table, options", 1..=2,
        Direct(|db, args| reply(setup::setup(db, args.table()?, &args.options(1)?)))),
    function("tidy_preset", "name, options", 1..=2,
        Direct(|db, args| reply(setup::preset(db, args.text(0, "the preset's name")?, &args.options(1)?)))),
    function("tidy_teardown", "table", 1..=1, Direct(|db, args| reply(setup::teardown(db, args.table()?)))),
    function("tidy_suspend", "options", 0..=1, Direct(|db, args| reply(setup::suspend(db, &args.plain_options(0)?)))),
    function("tidy_resume", "", 0..=0, Direct(|db, _| reply(setup::resume(db)))),
    function("tidy_remember", "table, row, options", 2..=3,
        Direct(|db, args| reply(remember::remember(db, args.table()?, &args.json(1, "the row")?, &args.options(2)?)))),

    function("triage_poll", "path, options", 1..=2, Direct(|db, args| {
        reply(triage::poll(db, args.text(0, "the log's path")?, &args.plain_options(1)?, &|work| ops::writing(db, work)))
    })),
    function("triage_feed", "text, options", 1..=2, Direct(|db, args| {
        reply(triage::feed(db, &to_bytes(args.value(0)), &args.plain_options(1)?, &|work| ops::writing(db, work)))
    })),
];
