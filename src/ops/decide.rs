//! Carries out a reviewer's verdicts on pairs of rows, as one batch.
//!
//! Verdicts can chain. Where 3 is the same as 2, and 2 is superseded by 5, both end up superseded by 5.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::batch::{Backup, BatchOptions};
use super::dedupe;
use super::report::Report;
use super::request::{Found, Request};
use super::rows::RemovalOptions;
use crate::db::value::key_name;
use crate::db::{Db, Record};
use crate::error::{Result, excerpt, fail};
use crate::json::{self, Json};
use crate::ledger::State;
use crate::ledger::decisions::{Distinct, first_joined};
use crate::plan::removal::chain_ends;
use crate::plan::{Choice, Treatment};
use crate::profile::Layer;
use crate::schema::Table;
use crate::schema::predicate::holds_sql;
use crate::selection::{RowReader, Selected};
use crate::survey::Survey;
use crate::verify::Ground;

#[derive(Deserialize)]
pub struct DecideOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    #[serde(rename = "+profile")]
    profile: Layer,
    #[serde(rename = "+removal")]
    removal: RemovalOptions,
    purge: Option<bool>,
}

holds_sql!(DecideOptions: profile);

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Same,
    Supersedes,
    Distinct,
}

struct Decision {
    /// The row that goes, unless they are distinct.
    loser: Record,
    winner: Record,
    verdict: Verdict,
}

fn read(table: &Table, decisions: &Json) -> Result<Vec<Decision>> {
    let decision = |item: &Json| {
        let Some([a, b, verdict]) = item.as_array().map(Vec::as_slice) else {
            fail!(
                Invalid,
                "{} is no decision; write a list like [[1, 2, \"same\"], [3, 4, \"distinct\"]]",
                excerpt(&item.to_string())
            )
        };
        let (a, b, verdict) = (table.key_from_json(a)?, table.key_from_json(b)?, json::read("the verdict", verdict)?);
        if a == b {
            fail!(Invalid, "a decision names {} twice; give two rows", key_name(&a));
        }
        let (loser, winner) = if verdict == Verdict::Supersedes { (a, b) } else { (b, a) };
        Ok(Decision { loser, winner, verdict })
    };
    match decisions {
        Json::Null => Ok(Vec::new()),
        Json::Array(items) => items.iter().map(decision).collect(),
        other => decision(other).map(|one| vec![one]),
    }
}

pub fn decide(db: &Db, table: &str, decisions: &Json, options: &DecideOptions) -> Result<Report> {
    let purges = options.purge == Some(true);
    let duplicate = dedupe::treatment(purges, &options.removal)?;
    let superseded = if purges { duplicate.clone() } else { Treatment::Retire { state: State::Superseded, by: None } };
    let (backup, focus) = (Backup::new(options.removal.backup.as_ref()), Some((table, &options.profile)));
    let search = |survey: &Survey| {
        let choices = choose(survey, decisions, [duplicate.clone(), superseded.clone(), Treatment::Distinguish])?;
        Ok(Found::new(choices, ()))
    };
    Ok(Request { db, operation: "decide", options: &options.batch, backup: &backup, focus }.run(search)?.0)
}

/// One choice for each verdict, in their order.
fn choose(survey: &Survey, decisions: &Json, treatments: [Treatment; 3]) -> Result<Vec<Choice>> {
    let profile = survey.focus_profile()?;
    let (table, reader) = (&profile.table, RowReader::new(survey, &profile)?);
    let [mut same, mut superseded, mut distinguished] = treatments.map(|treatment| Choice {
        pins_survivors: true,
        ..Choice::new(table, treatment, Ground::Decided, Selected::default())
    });
    let (decided, mut standing) = (Distinct::read(survey.catalog, table)?, Vec::new());
    let (mut losers, mut apart) = (HashSet::default(), HashSet::default());
    for Decision { loser, winner, verdict } in read(table, decisions)? {
        survey.catalog.db.tick()?;
        let (loser, winner) = match (reader.by_key(&loser)?, reader.by_key(&winner)?) {
            (Some(loser), Some(winner)) => (loser, winner),
            (found, _) => {
                same.skipped.push(if found.is_none() { &loser } else { &winner }, "missing");
                continue;
            }
        };
        let pair = (loser.key.clone().min(winner.key.clone()), loser.key.clone().max(winner.key.clone()));
        let why = match verdict {
            Verdict::Distinct => {
                (decided.separates(&pair.0, &pair.1) || !apart.insert(pair)).then_some("already decided to be distinct")
            }
            _ if loser.is_protected => Some("protected"),
            _ if !State::is_live(winner.state) => Some("the row that would replace it is retired"),
            _ => (!losers.insert(loser.key.clone())).then_some("an earlier decision takes it"),
        };
        match why {
            Some(why) => same.skipped.push(&loser.key, why),
            None => standing.push(Decision { loser: loser.key, winner: winner.key, verdict }),
        }
    }

    let links = |is_wanted: fn(Verdict) -> bool| -> HashMap<&Record, &Record> {
        standing.iter().filter(|it| is_wanted(it.verdict)).map(|it| (&it.loser, &it.winner)).collect()
    };
    let ends = match chain_ends(&links(|verdict| verdict != Verdict::Distinct), |_| false) {
        Ok(ends) => ends,
        Err(key) => fail!(
            Invalid,
            "the decisions lead from {} back to itself, so no row would stay; drop one of them",
            key_name(key)
        ),
    };
    if let Some((a, b)) = first_joined(decided.pairs().chain(apart.iter().map(|(a, b)| (a, b))), &ends) {
        fail!(
            Refused,
            "{} and {} are decided to be distinct, and this would join them; drop or undo that decision first",
            key_name(a),
            key_name(b)
        );
    }
    let same_ends = chain_ends(&links(|verdict| verdict == Verdict::Same), |_| false).unwrap_or_default();
    let (copies, outdated) =
        ends.iter().map(|(loser, end)| (*loser, *end)).partition(|(loser, end)| same_ends.get(loser) == Some(end));
    same.combine = profile.combine.clone();
    same.add_pairs(&reader, copies)?;
    superseded.add_pairs(&reader, outdated)?;
    distinguished.add_pairs(&reader, apart.iter().map(|(a, b)| (b, a)).collect())?;
    Ok([same, superseded, distinguished]
        .into_iter()
        .filter(|choice| !choice.rows.is_empty() || choice.skipped.count > 0)
        .collect())
}
