//! The scalar functions that look at the database, and those that make batches.

use serde::Serialize;

use super::scalar::Body::{Direct, LastError};
use super::scalar::{Function, function};
use crate::error::Result;
use crate::json;
use crate::ops::merge::Pairs;
use crate::ops::upkeep::{policy, prune, run};
use crate::ops::{clean, decide, dedupe, doctor, labels, look, merge, repair, rows, scan};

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
    function("tidy_repair", "options", 0..=1, Direct(|db, args| reply(repair::repair(db, &args.options(0)?)))),

    function("tidy_prune", "table, selection, options", 2..=3,
        Direct(|db, args| reply(prune::prune(db, args.table()?, &args.json(1, "the selection")?, &args.options(2)?)))),
    function("tidy_policy", "name, spec", 2..=2,
        Direct(|db, args| reply(policy::set(db, args.text(0, "the policy's name")?, &args.json(1, "the policy")?)))),
    function("tidy_run", "options", 0..=1, Direct(|db, args| reply(run::run(db, &args.plain_options(0)?)))),

];
