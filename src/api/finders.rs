//! The table-valued functions.

use rusqlite::types::ValueRef;

use super::arguments::Arguments;
use super::cell::Cell;
use super::table::{Rows, TableFunction};
use crate::db::value::{key_value, optional_text};
use crate::db::{Db, Record};
use crate::error::Result;
use crate::find::settings::{self, Settings};
use crate::find::{self, Found, Item, ItemId, Source, aliases, pairs};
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
        let scope: Vec<String> = source.table().names(&source.profile.scope).into_iter().map(str::to_owned).collect();
        let count = groups.len();
        let fill = move |row: usize, column: usize, cell: Cell| {
            let group: &find::Group = &groups[row];
            let (keep, copies) = (&items[group.keep], || group.copies.iter().map(|(copy, _)| &items[*copy]));
            let timed = || copies().chain([keep]).filter(|item| item.at.is_some());
            match column {
                0 => cell.key(&keep.key),
                1 => cell.set(ValueRef::Integer(group.copies.len() as i64 + 1)),
                2 => cell.keys(copies().map(|copy| &copy.key)),
                3 => cell.set(ValueRef::Real(group.copies.iter().map(|(_, score)| *score).fold(1.0, f64::min))),
                4 => cell.text(|text| keep.show(scope.len(), text)),
                5 => cell.object(&scope, keep.compared()),
                6 => cell.set(timed().min_by_key(|item| item.at).map_or(ValueRef::Null, Item::stored_time)),
                _ => cell.set(timed().max_by_key(|item| item.at).map_or(ValueRef::Null, Item::stored_time)),
            }
        };
        Ok(Rows { count, fill: Box::new(fill) })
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
        let (decisions, scope_width) = (decisions(&mut found), source.profile.scope.len());
        let (count, mode) = (decisions.len(), settings.mode_name());
        let fill = move |row: usize, column: usize, cell: Cell| {
            let Decision { item, keep, action, score, why } = &decisions[row];
            match column {
                0 => cell.key(&found.items[*item].key),
                1 => cell.key(&found.items[*keep].key),
                2 => cell.set((*action).into()),
                3 => cell.set(ValueRef::Real(*score)),
                4 => cell.set(optional_text(why.as_deref().or((*action == "retire").then_some(mode)))),
                _ => cell.text(|text| found.items[*item].show(scope_width, text)),
            }
        };
        Ok(Rows { count, fill: Box::new(fill) })
    })
}

fn dup_pairs(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, _| {
        let (keys, pairs) = pairs::all(source, settings)?;
        let count = pairs.len();
        let fill = move |row: usize, column: usize, cell: Cell| match column {
            0 => cell.key(&keys[pairs[row].a as usize]),
            1 => cell.key(&keys[pairs[row].b as usize]),
            _ => cell.set(ValueRef::Real(pairs[row].score)),
        };
        Ok(Rows { count, fill: Box::new(fill) })
    })
}

fn row<const N: usize>(values: [Record; N]) -> Record {
    values.iter().flat_map(Record::values).collect()
}

fn dup_matches(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, _| {
        let matches = pairs::like(source, settings, &Record::one(args.value(1)))?.into_iter();
        Ok(matches
            .map(|m| row([key_value(&m.key), real(m.score), text(m.state), Record::one(ValueRef::Text(&m.text))]))
            .collect::<Vec<_>>()
            .into())
    })
}

fn dup_aliases(db: &Db, args: &Arguments) -> Result<Rows> {
    search(db, args, |source, settings, options| {
        let found = aliases::suggest(source, settings, options.get("text").is_some())?;
        Ok(found
            .iter()
            .map(|s| row([key_value(&s.alias), key_value(&s.canonical), real(s.score), text(&s.why)]))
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
