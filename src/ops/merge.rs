//! Merges aliases into their canonical rows.

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::batch::{Backup, BatchOptions};
use super::report::Report;
use super::request::{Found, Request};
use super::rows::{RemovalOptions, selected_choice};
use crate::db::value::key_name;
use crate::db::{Db, Record};
use crate::error::{Result, excerpt, fail};
use crate::json::Json;
use crate::ledger::State;
use crate::ledger::decisions::{Distinct, first_joined};
use crate::plan::{Choice, removal};
use crate::profile::{Combine, Layer, Profile, Role};
use crate::schema::Table;
use crate::schema::predicate::holds_sql;
use crate::selection::{Row, RowReader, Selection};
use crate::verify::Ground;

#[derive(Deserialize)]
pub struct MergeOptions {
    #[serde(rename = "+batch")]
    batch: BatchOptions,
    #[serde(rename = "+profile")]
    profile: Layer,
    #[serde(rename = "+removal")]
    removal: RemovalOptions,
    /// A selection.
    also_purge: Option<Json>,
    fill: Option<bool>,
}

holds_sql!(MergeOptions: profile);

/// Pairs of keys or labels, as they were written: `{"old":"new"}` or `[[old, new]]`.
#[derive(Default)]
pub struct Pairs {
    pub pairs: Vec<(Json, Json)>,
    /// JSON's keys are text, whatever they stand for.
    pub are_from_object: bool,
}

impl Pairs {
    pub fn read(map: Json) -> Result<Self> {
        let pair = |pair: Json| match pair.as_array().map(Vec::as_slice) {
            Some([alias, canonical]) => Ok((alias.clone(), canonical.clone())),
            _ => {
                fail!(Invalid, "{} is not a pair; write the map as [[alias, canonical], …]", excerpt(&pair.to_string()))
            }
        };
        Ok(match map {
            Json::Null => Self::default(),
            Json::Array(pairs) => {
                Self { pairs: pairs.into_iter().map(pair).collect::<Result<_>>()?, are_from_object: false }
            }
            Json::Object(fields) => Self {
                pairs: fields.into_iter().map(|(alias, to)| (alias.into(), to)).collect(),
                are_from_object: true,
            },
            other => fail!(
                Invalid,
                "the map must be {{\"alias\":\"canonical\"}} or [[alias, canonical]], not {}",
                excerpt(&other.to_string())
            ),
        })
    }

    fn keys(&self, table: &Table) -> Result<Vec<(Record, Record)>> {
        let alias = |alias: &Json| match alias.as_str().filter(|_| self.are_from_object) {
            Some(text) => table.key_from_value(text.into()),
            None => table.key_from_json(alias),
        };
        self.pairs.iter().map(|(from, to)| Ok((alias(from)?, table.key_from_json(to)?))).collect()
    }
}

pub fn merge(db: &Db, table: &str, map: &Pairs, options: &MergeOptions) -> Result<Report> {
    let backup = Backup::new(options.removal.backup.as_ref());
    let request = Request {
        db,
        operation: "merge",
        options: &options.batch,
        backup: &backup,
        focus: Some((table, &options.profile)),
    };
    let (report, _) = request.run(|survey| {
        let profile = survey.focus_profile()?;
        let table = &profile.table;
        let also = Selection::from_json(table, options.also_purge.as_ref().unwrap_or(&Json::Null))?
            .select(survey, &profile)?;
        let mut choice = Choice {
            condition: None,
            pins_survivors: true,
            ..selected_choice(&profile, &options.removal.treatment(), Ground::Named, also)
        };
        add_aliases(&mut choice, &RowReader::new(survey, &profile)?, &map.keys(table)?)?;
        refuse_distinct_rows(&choice, &Distinct::read(survey.catalog, table)?)?;
        choice.combine = profile.combine.clone();
        if options.fill == Some(true) {
            choice.combine.extend(fillable(&profile).map(|at| (at, Combine::Fill)));
        }
        Ok(Found::new(vec![choice], ()))
    })?;
    Ok(report)
}

fn refuse_distinct_rows(choice: &Choice, decided: &Distinct) -> Result<()> {
    let canonicals: HashMap<&Record, &Record> =
        choice.rows.iter().filter_map(|chosen| Some((&chosen.row.key, &choice.survivor_of(chosen)?.key))).collect();
    if let Some((a, b)) = first_joined(decided.pairs(), &canonicals) {
        fail!(
            Refused,
            "{} and {} were decided to be distinct; leave them out, or undo the batch that decided so",
            key_name(a),
            key_name(b)
        );
    }
    Ok(())
}

fn fillable(profile: &Profile) -> impl Iterator<Item = usize> {
    let table = &profile.table;
    table.declared().into_iter().filter(|at| {
        let is_combined = profile.combine.iter().any(|(combined, _)| combined == at);
        !(table.key.contains(at) || table.columns[*at].is_generated || profile.role(*at) == Role::Mark || is_combined)
    })
}

/// Adds each alias that exists, with the canonical at the end of its chain as its survivor.
fn add_aliases(choice: &mut Choice, reader: &RowReader, given: &[(Record, Record)]) -> Result<()> {
    let table = choice.table.clone();
    let comparable = |key: &Record| table.comparable(&table.key, key.values());
    let mut found: HashMap<Record, Row> = HashMap::default();
    reader.each_by_key(given.iter().flat_map(|(alias, canonical)| [alias, canonical]), |_, row| {
        found.extend(row.map(|row| (comparable(&row.key), row)));
    })?;

    let pairs: Vec<(Record, Record)> =
        given.iter().map(|(alias, canonical)| (comparable(alias), comparable(canonical))).collect();
    let mut next: HashMap<&Record, &Record> = HashMap::default();
    for ((alias, canonical), (written, _)) in pairs.iter().zip(given) {
        if next.insert(alias, canonical).is_some_and(|other| other != canonical) {
            fail!(Invalid, "the alias {} has two canonicals; keep one", key_name(written));
        }
    }
    let ends = match removal::chain_ends(&next, |key| found.get(key).is_some_and(|row| row.is_protected)) {
        Ok(ends) => ends,
        Err(key) => fail!(Invalid, "the map has a cycle through {}; give each group one canonical", key_name(key)),
    };
    let (mut merges, mut seen) = (Vec::new(), HashSet::default());
    for ((alias, _), (written, _)) in pairs.iter().zip(given).filter(|((alias, _), _)| seen.insert(alias)) {
        let Some(canonical) = found.get(ends[alias]) else {
            fail!(
                NotFound,
                "the canonical {} is not in {}; check its spelling, or insert it first",
                key_name(ends[alias]),
                table.name
            )
        };
        if choice.rows.binary_search_by(|chosen| chosen.row.key.cmp(&canonical.key)).is_ok() && !canonical.is_protected
        {
            fail!(
                Invalid,
                "{} is both a canonical and in \"also_purge\"; take it out of one",
                key_name(&canonical.key)
            );
        }
        if !State::is_live(canonical.state) && found.get(alias).is_some_and(|row| State::is_live(row.state)) {
            fail!(
                Refused,
                "the canonical {} is retired, so no live row would stay; restore it first, or choose another",
                key_name(&canonical.key)
            );
        }
        match found.get(alias) {
            Some(row) => merges.push((&row.key, &canonical.key)),
            None => choice.skipped.push(written, "missing"),
        }
    }
    let merged: HashSet<&Record> = merges.iter().map(|(alias, _)| *alias).collect();
    choice.rows.retain(|chosen| !merged.contains(&chosen.row.key));
    choice.add_pairs(reader, merges)
}
