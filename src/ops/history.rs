//! Past batches: listing them, undoing one, and forgetting what they keep.

use rusqlite::types::ValueRef;
use serde_json::{Value as Json, json};

use super::batch::check_expected;
use super::on_main;
use super::report::Report;
use crate::db::value::whole;
use crate::db::{Db, NO_PARAMS, Record};
use crate::error::{Result, excerpt, fail};
use crate::limits::REPORTED_IDS;
use crate::options::{Options, parse_json};
use crate::plan::Survey;
use crate::schema::Catalog;
use crate::{apply, selection, time};

pub const FORGET_OPTIONS: &[&[&str]] = &[&["apply", "expect", "older_than"]];
const SELECT: &str = "SELECT batch, at, operation, table_name, row_count, reason, actor, undone_at, forgotten_at, ids \
                      FROM main.tidy_batches";
const AT: usize = 1;
const OPERATION: usize = 2;
const TABLE: usize = 3;
const ROWS: usize = 4;
const UNDONE_AT: usize = 7;
const FORGOTTEN_AT: usize = 8;
const IDS: usize = 9;

fn batches(catalog: &Catalog, clause: &str, params: &[ValueRef]) -> Result<Vec<Record>> {
    if catalog.has_store()? {
        catalog.db.all(&format!("{SELECT} {clause}"), params.iter().copied())
    } else {
        Ok(Vec::new())
    }
}

pub fn list(db: &Db) -> Result<Vec<Record>> {
    on_main(db, false, |catalog| batches(catalog, "ORDER BY batch", &[]))
}

/// `None` means the latest batch in force. NULL means none, since it is the `batch` of a call that wrote nothing.
pub fn undo(db: &Db, batch: Option<ValueRef>) -> Result<Json> {
    let nothing = |why: &str| Ok(Report::of_set_up().with_list("warnings", [why]).0);
    let number = match batch.map(whole) {
        None => None,
        Some(ValueRef::Null) => return nothing("the batch is NULL, so nothing was undone"),
        Some(ValueRef::Integer(number)) => Some(number),
        Some(other) => match other.as_str().ok().and_then(|text| text.trim().parse().ok()) {
            None => fail!("give one batch number from tidy_history, or no argument for the latest"),
            number => number,
        },
    };
    on_main(db, true, |catalog| {
        let found = match number {
            Some(number) => batches(catalog, "WHERE batch = ?", &[ValueRef::Integer(number)])?,
            None => batches(catalog, "WHERE undone_at IS NULL ORDER BY batch DESC LIMIT 1", &[])?,
        };
        let (batch, found) = match (found.first(), number) {
            (Some(found), _) => (found.integer(0).unwrap_or_default(), found),
            (None, Some(number)) => fail!("there is no batch {number}; tidy_history lists them"),
            (None, None) => return nothing("no batch is in force, so there is nothing to undo"),
        };
        if let Some(at) = found.text(UNDONE_AT) {
            return nothing(&format!("batch {batch} was already undone, at {at}"));
        }
        if found.text(FORGOTTEN_AT).is_some() {
            fail!(
                "batch {batch} was forgotten, so it cannot be undone; use tidy_restore for retired rows, or a backup for purged ones"
            );
        }
        let mut undone = apply::undo::run(&Survey::new(catalog, None), batch)
            .map_err(|error| error.within(format!("batch {batch}")))?;
        if found.string(OPERATION) == "repair" {
            undone.warnings.push("repairs of indexes and triggers are final, and stay".to_owned());
        }
        let ids = serde_json::from_str(&found.string(IDS)).unwrap_or(json!([]));
        let report = Report::new(true, Some(batch), found.integer(ROWS).unwrap_or_default() as usize, ids);
        let report = report.with("operation", found.string(OPERATION)).with("table", found.text(TABLE));
        Ok(report.with_tallies("side_effects", &undone.side_effects).with_list("warnings", undone.warnings).0)
    })
}

/// `rows` and `ids` count and list batches here.
pub fn forget(db: &Db, selection: ValueRef, options: &Options) -> Result<Json> {
    let mut options = options.clone();
    let numbers = match whole(selection) {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(vec![number]),
        other => match other.as_str().map(str::trim) {
            Ok(text) if text.starts_with('{') => {
                options
                    .0
                    .extend(Options::from_json("the batches", &parse_json("the batches", text)?, FORGET_OPTIONS)?.0);
                if options.get("older_than").is_none() {
                    fail!("{} names no batch; give numbers, or {{\"older_than\":\"30 days\"}}", excerpt(text));
                }
                None
            }
            Ok(text) => Some(selection::integers(
                text.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(text),
            )?),
            Err(_) => fail!("give batch numbers like '3, 5-7', or {{\"older_than\":\"30 days\"}}"),
        },
    };
    let cutoff = options.duration("older_than")?.map(|age| time::now().saturating_sub(age));
    let applies = options.flag("apply")?.unwrap_or(false);
    on_main(db, applies, |catalog| {
        let all = batches(catalog, "ORDER BY batch", &[])?;
        let is_old =
            |batch: &Record| cutoff.is_none_or(|cutoff| time::read(batch.get(AT)).is_some_and(|at| at <= cutoff));
        let is_kept = |batch: &Record| batch.text(UNDONE_AT).is_none() && batch.text(FORGOTTEN_AT).is_none();
        let mut wanted = numbers.unwrap_or_else(|| {
            all.iter().filter(|b| cutoff.is_some() && is_kept(b)).filter_map(|b| b.integer(0)).collect()
        });
        wanted.sort_unstable();
        wanted.dedup();
        let (mut chosen, mut skipped, mut freed) = (Vec::new(), Vec::new(), 0);
        for number in wanted {
            match all.binary_search_by_key(&Some(number), |batch| batch.integer(0)).map(|at| &all[at]) {
                Ok(batch) if is_kept(batch) => chosen.extend(is_old(batch).then_some(number)),
                _ if skipped.len() >= REPORTED_IDS => {}
                Ok(_) => skipped.push(json!({"id": number, "why": "already undone or forgotten"})),
                Err(_) => skipped.push(json!({"id": number, "why": "missing"})),
            }
        }
        check_expected(&options, chosen.len())?;
        for &batch in &chosen {
            freed += db.number(
                "SELECT sum(length(data)) FROM main.tidy_journal WHERE batch = ?",
                [ValueRef::Integer(batch)],
            )?;
        }
        if applies && !chosen.is_empty() {
            // Erased means overwritten, whatever this build's default.
            let earlier = ["0", "1", "FAST"][db.number("PRAGMA main.secure_delete", NO_PARAMS)?.clamp(0, 2) as usize];
            db.first("PRAGMA main.secure_delete = 1", NO_PARAMS)?;
            let outcome = chosen.iter().try_for_each(|&batch| apply::forget(db, batch));
            outcome.and(db.first(&format!("PRAGMA main.secure_delete = {earlier}"), NO_PARAMS))?;
        }
        let report = Report::new(applies, None, chosen.len(), json!(chosen[..chosen.len().min(REPORTED_IDS)]));
        Ok(report.with("bytes", freed).with_list("skipped", skipped).0)
    })
}
