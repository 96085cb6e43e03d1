//! The functions that list findings.

use rusqlite::types::ValueRef;

use super::arguments::Arguments;
use super::cell::Cell;
use super::finders::listing;
use super::functions::reply;
use super::scalar::Body::Direct;
use super::scalar::{Function, function};
use super::table::{Rows, TableFunction};
use crate::db::{Db, Record};
use crate::error::Result;
use crate::find;
use crate::json;
use crate::ops::findings::{self, ShownRow};
use crate::text::secrets;

pub static ALL: &[Function] = &[function(
    "tidy_findings_json",
    "options",
    0..=1,
    Direct(|db, args| reply(findings::list(db, &args.plain_options(0)?))),
)];

#[rustfmt::skip]
pub static TABLES: &[TableFunction] = &[
    TableFunction {
        parameters: &["options"],
        ..listing(
            "tidy_findings",
            &["id", "rule", "table_name", "certainty", "rows", "bytes", "summary", "assumes", "examples", "action", "step"],
            |db, args| findings::list(db, &args.plain_options(0)?).map(Rows::of),
        )
    },
    TableFunction {
        parameters: &["findings", "options"],
        ..listing("tidy_finding_rows", &["id", "text", "keep_id", "keep_text", "why", "finding", "table_name"], finding_rows)
    },
];

fn finding_rows(db: &Db, args: &Arguments) -> Result<Rows> {
    let given = args.text(0, "the finding's id")?;
    let ids = if given.trim_start().starts_with('[') {
        json::read("the ids", &json::parse("the ids", given)?)?
    } else {
        vec![given.to_owned()]
    };
    let rows = findings::rows(db, &ids, &args.plain_options(1)?)?;
    let text = |texts: &Record, cell: Cell| cell.set((&*secrets::masked(&find::shown(texts.values()))).into());
    let count = rows.len();
    let fill = move |at: usize, column: usize, cell: Cell| match (column, &rows[at]) {
        (0, row) => cell.key(&row.key),
        (1, row) => text(&row.texts, cell),
        (2, ShownRow { survivor: Some(survivor), .. }) => cell.key(&survivor.0),
        (3, ShownRow { survivor: Some(survivor), .. }) => text(&survivor.1, cell),
        (4, row) => cell.set((&*secrets::masked(&row.why)).into()),
        (5, row) => cell.set(row.finding.0.as_str().into()),
        (6, row) => cell.set(row.finding.1.as_str().into()),
        _ => cell.set(ValueRef::Null),
    };
    Ok(Rows { count, fill: Box::new(fill) })
}
