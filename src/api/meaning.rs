//! The table-valued functions that list rows for a decision.

use serde::Deserialize;

use super::arguments::Arguments;
use super::finders::{FinderOptions, finder};
use super::table::{Rows, TableFunction};
use crate::db::Db;
use crate::error::{Result, fail};
use crate::find::clusters;
use crate::find::review::Review;
use crate::find::settings::Settings;
use crate::meaning::{Answers, Functions};
use crate::ops;
use crate::schema::predicate::holds_sql;

const DEFAULT_LIMIT: usize = 200;

#[rustfmt::skip]
pub static TABLES: &[TableFunction] = &[
    finder(
        "dup_review",
        &["a", "b", "score", "by", "conflict", "a_text", "b_text", "a_time", "b_time", "scope", "passed_over",
          "a_protected", "b_protected", "ordered", "verdict"],
        |db, args| reviewing(db, args, |review, answers, limit| review.queue(answers, limit).map(Rows::of)),
    ),
    finder(
        "dup_clusters",
        &["cluster", "id", "text", "time", "suggested", "keep_id", "protected"],
        |db, args| reviewing(db, args, |review, answers, limit| clusters::all(review, answers, limit).map(Rows::of)),
    ),
];

#[derive(Deserialize)]
struct ReviewOptions {
    #[serde(rename = "+finder")]
    finder: FinderOptions,
    #[serde(rename = "+meaning")]
    functions: Functions,
    limit: Option<usize>,
}

holds_sql!(ReviewOptions: finder);

fn reviewing(db: &Db, args: &Arguments, list: fn(&Review, &mut Answers, usize) -> Result<Rows>) -> Result<Rows> {
    let ReviewOptions { finder, functions, limit } = args.options(1)?;
    let options = finder.for_pairs()?;
    let Settings { mode, min_length, max_pairs, .. } = &options.settings;
    if mode.is_some() || min_length.is_some() || max_pairs.is_some() {
        fail!(
            Invalid,
            "\"mode\", \"min_length\" and \"max_pairs\" would be ignored here; drop them, or give \"limit\""
        );
    }
    options.search(db, args, |source| {
        let table = (source.survey.catalog.schema == "main").then_some(source.table().name.as_str());
        Answers::with(
            db,
            table,
            &functions,
            |db, work| ops::writing(db, work),
            |answers| list(&Review::of(source, &options.settings, answers)?, answers, limit.unwrap_or(DEFAULT_LIMIT)),
        )
    })
}
