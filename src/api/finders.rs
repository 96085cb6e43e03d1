//! The table-valued functions.

use rusqlite::types::ValueRef;
use serde_json::Value as Json;

use super::arguments::Arguments;
use super::table::{Rows, TableFunction};
use crate::db::value::optional_text;
use crate::db::{Db, Record};
use crate::error::Result;
use crate::find::settings::{self, Settings};
use crate::find::{self, Found, ItemId, Source, aliases, pairs};
use crate::ops::{self, doctor, history};
use crate::options::Options;
use crate::profile::{self, Profile};

const fn finder(
    name: &'static str,
    columns: &'static [&'static str],
    run: fn(&Db, &Arguments) -> Result<Rows>,
) -> TableFunction {
    TableFunction { name, columns, parameters: &["source", "options"], hidden: &[], is_direct_only: true, run }
}

pub static ALL: &[TableFunction] = &[
    finder("dup_groups", &["keep_id", "n", "dup_ids", "min_score", "text", "scope", "first_at", "last_at"], dup_groups),
    finder("dup_rows", &["id", "keep_id", "action", "score", "why", "text"], dup_rows),
    finder("dup_pairs", &["a", "b", "score"], dup_pairs),
    finder("dup_aliases", &["alias", "canonical", "score", "why"], dup_aliases),
    TableFunction {
        parameters: &["source", "query", "options"],
        ..finder("dup_matches", &["id", "score", "state", "text"], dup_matches)
    },
    TableFunction {
        parameters: &[],
        ..finder("tidy_doctor", &["severity", "check_name", "table_name", "rows", "message", "fix"], tidy_doctor)
    },
    TableFunction {
        name: "tidy_history",
        columns: &["batch", "at", "operation", "table_name", "rows", "reason", "actor", "undone_at"],
        parameters: &[],
        hidden: &["forgotten_at"],
        is_direct_only: false,
        run: |db, _| Ok(history::list(db)?.into()),
    },
];

fn search(db: &Db, args: &Arguments, work: impl FnOnce(&Source, &Settings, &Options) -> Result<Rows>) -> Result<Rows> {
    let options = args.options(args.0.len() - 1, &[settings::OPTIONS, profile::OPTIONS])?;
    let settings = Settings::parse(&options)?;
    ops::reading(db, args.optional_text(0, "the table's name")?.unwrap_or("events"), |catalog, table| {
        let profile = Profile::of(catalog, table, &options)?;
        work(&Source::new(catalog, &profile, &options)?, &settings, &options)
    })
}

fn text(text: impl AsRef<str>) -> Record {
    Record::one(text.as_ref().into())
}

fn real(number: f64) -> Record {
    Record::one(ValueRef::Real(number))
}

fn dup_groups(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, _| {
        let Found { items, groups, .. } = find::duplicates(source, settings)?;
        let (table, scope, count) = (source.profile.table.clone(), source.profile.scope.clone(), groups.len());
        let value = move |row: usize, column: usize| {
            let group: &find::Group = &groups[row];
            let (keep, copies) = (&items[group.keep], || group.copies.iter().map(|(copy, _)| &items[*copy]));
            let timed = || copies().chain([keep]).filter(|item| item.at.is_some());
            let time = |item: Option<&find::Item>| Record::one(item.map_or(ValueRef::Null, find::Item::stored_time));
            match column {
                0 => table.key_value(&keep.key),
                1 => Record::one(ValueRef::Integer(group.copies.len() as i64 + 1)),
                2 => text(
                    serde_json::to_string(&copies().map(|copy| table.key_json(&copy.key)).collect::<Json>())
                        .unwrap_or_default(),
                ),
                3 => real(group.copies.iter().map(|(_, score)| *score).fold(1.0, f64::min)),
                4 => text(keep.text(scope.len())),
                5 => text(keep.scope_json(&table.names(&scope))),
                6 => time(timed().min_by_key(|item| item.at)),
                _ => time(timed().max_by_key(|item| item.at)),
            }
        };
        Ok(Rows { count, value: Box::new(value) })
    })
}

struct Decision {
    item: ItemId,
    keep: ItemId,
    action: &'static str,
    score: f64,
    why: Option<String>,
}

/// Each row once. A held row that has copies of its own is their `keep`, and still says why it was held.
fn decisions(found: &mut Found) -> Vec<Decision> {
    let keep = |item| Decision { item, keep: item, action: "keep", score: 1.0, why: None };
    let mut decisions = Vec::new();
    let mut listed_at = vec![None; found.items.len()];
    for group in &found.groups {
        listed_at[group.keep] = Some(decisions.len());
        decisions.push(keep(group.keep));
        decisions.extend(group.copies.iter().map(|&(item, score)| Decision {
            item,
            keep: group.keep,
            action: "retire",
            score,
            why: None,
        }));
    }
    for held in &found.held {
        listed_at[held.item].get_or_insert(usize::MAX);
    }
    for find::Held { item, against, score, why } in std::mem::take(&mut found.held) {
        if let Some(survivor) = listed_at[item].and_then(|at| decisions.get_mut(at)) {
            survivor.why = Some(why);
            continue;
        }
        if listed_at[against].is_none() {
            listed_at[against] = Some(decisions.len());
            decisions.push(keep(against));
        }
        decisions.push(Decision { item, keep: against, action: "hold", score, why: Some(why) });
    }
    decisions
}

fn dup_rows(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, _| {
        let mut found = find::duplicates(source, settings)?;
        let (decisions, table, scope_width) =
            (decisions(&mut found), source.profile.table.clone(), source.profile.scope.len());
        let (count, mode) = (decisions.len(), settings.mode_name());
        let value = move |row: usize, column: usize| {
            let Decision { item, keep, action, score, why } = &decisions[row];
            match column {
                0 => table.key_value(&found.items[*item].key),
                1 => table.key_value(&found.items[*keep].key),
                2 => text(action),
                3 => real(*score),
                4 => Record::one(optional_text(why.as_deref().or((*action == "retire").then_some(mode)))),
                _ => text(found.items[*item].text(scope_width)),
            }
        };
        Ok(Rows { count, value: Box::new(value) })
    })
}

fn dup_pairs(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, _| {
        let ((keys, pairs), table) = (pairs::all(source, settings)?, source.profile.table.clone());
        let count = pairs.len();
        let value = move |row: usize, column: usize| match column {
            0 => table.key_value(&keys[pairs[row].a as usize]),
            1 => table.key_value(&keys[pairs[row].b as usize]),
            _ => real(pairs[row].score),
        };
        Ok(Rows { count, value: Box::new(value) })
    })
}

fn row<const N: usize>(values: [Record; N]) -> Record {
    values.iter().flat_map(Record::values).collect()
}

fn dup_matches(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, _| {
        let matches = pairs::like(source, settings, &Record::one(args.value(1)))?.into_iter();
        Ok(matches
            .map(|m| row([source.table().key_value(&m.key), real(m.score), text(m.state), text(m.text)]))
            .collect::<Vec<_>>()
            .into())
    })
}

fn dup_aliases(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, options| {
        let key = |key| source.table().key_value(key);
        let found = aliases::suggest(source, settings, options.get("text").is_some())?;
        Ok(found
            .iter()
            .map(|s| row([key(&s.alias), key(&s.canonical), real(s.score), text(&s.why)]))
            .collect::<Vec<_>>()
            .into())
    })
}

fn tidy_doctor(db: &Db, _: &Arguments) -> Result<Rows> {
    let finding = |found: doctor::Finding| {
        let rows = Record::one(found.rows.map_or(ValueRef::Null, |rows| ValueRef::Integer(rows as i64)));
        row([
            text(found.severity.name()),
            text(found.check),
            text(found.table),
            rows,
            text(found.message),
            text(found.fix),
        ])
    };
    Ok(doctor::examine(db)?.into_iter().map(finding).collect::<Vec<_>>().into())
}
