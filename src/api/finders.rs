//! The table-valued functions.

use rusqlite::types::ValueRef;
use serde::Deserialize;

use super::arguments::Arguments;
use super::cell::Cell;
use super::table::{Rows, TableFunction};
use crate::copies::Copies;
use crate::db::value::optional_text;
use crate::db::{Db, Record};
use crate::error::{Result, fail};
use crate::find::settings::Settings;
use crate::find::{self, Source, aliases, outcomes, pairs};
use crate::json;
use crate::ops::upkeep::policy;
use crate::ops::{self, doctor, labels, look, scan};
use crate::profile::Layer;
use crate::schema::predicate::holds_sql;

pub const fn finder(
    name: &'static str,
    columns: &'static [&'static str],
    run: fn(&Db, &Arguments) -> Result<Rows>,
) -> TableFunction {
    TableFunction { name, columns, parameters: &["source", "options"], hidden: &[], is_direct_only: true, run }
}

pub const fn listing(
    name: &'static str,
    columns: &'static [&'static str],
    run: fn(&Db, &Arguments) -> Result<Rows>,
) -> TableFunction {
    TableFunction { parameters: &[], ..finder(name, columns, run) }
}

pub static ALL: &[TableFunction] = &[
    finder("dup_groups", &["keep_id", "n", "dup_ids", "min_score", "text", "scope", "first_at", "last_at"], dup_groups),
    finder("dup_rows", &["id", "keep_id", "action", "score", "why", "text"], dup_rows),
    finder("dup_pairs", &["a", "b", "score"], dup_pairs),
    finder("dup_aliases", &["alias", "canonical", "score", "why"], dup_aliases),
    finder("dup_labels", &["alias", "canonical", "rows", "why"], |db, args| {
        labels::suggest(db, args.text(0, "the column's name")?, &args.plain_options(1)?).map(Rows::of)
    }),
    listing("tidy_policies", &["name", "spec", "last_run", "last_rows", "last_why"], |db, _| {
        policy::list(db).map(Rows::of)
    }),
    TableFunction {
        parameters: &["source", "query", "options"],
        ..finder("dup_matches", &["id", "score", "state", "text"], dup_matches)
    },
    finder(
        "tidy_references",
        &["from_table", "from_column", "to_column", "basis", "matched", "total", "option"],
        |db, args| look::references(db, args.table()?, &args.options(1)?).map(Rows::of),
    ),
    listing(
        "tidy_scan",
        &["table_name", "kind", "rows", "bytes", "copies", "variants", "held", "note", "next", "command", "estimated"],
        |db, _| scan::scan(db).map(Rows::of),
    ),
    listing("tidy_doctor", &["severity", "check_name", "table_name", "rows", "message", "fix"], |db, _| {
        doctor::examine(db).map(Rows::of)
    }),
];

#[derive(Deserialize)]
pub struct FinderOptions {
    #[serde(rename = "+finding")]
    pub settings: Settings,
    #[serde(rename = "+profile")]
    profile: Layer,
}

#[derive(Deserialize)]
struct PairOptions {
    #[serde(rename = "+finder")]
    finder: FinderOptions,
    metric: Option<pairs::Metric>,
}

holds_sql!(FinderOptions: settings, profile);
holds_sql!(PairOptions: finder);

impl FinderOptions {
    pub fn search(&self, db: &Db, args: &Arguments, work: impl FnOnce(&Source) -> Result<Rows>) -> Result<Rows> {
        let table = args
            .optional_text(0, "the table's name")?
            .map_or_else(|| ops::setup::events_table(db), |name| Ok(name.to_owned()))?;
        ops::reading(db, &table, &self.profile, |survey, table| {
            work(&Source::new(survey, &*survey.profile(table)?, &self.settings)?)
        })
    }

    /// A table-valued function has no warnings, so an option that would be ignored is an error.
    pub fn for_pairs(self) -> Result<Self> {
        if let Some(option) = self.settings.grouping_options().first() {
            fail!(Invalid, "\"{option}\" shapes groups, and would be ignored here; drop it, or use dup_groups");
        }
        Ok(self)
    }
}

fn dup_groups(db: &Db, args: &Arguments) -> Result<Rows> {
    enum Column {
        KeepId,
        N,
        DupIds,
        MinScore,
        Text,
        Scope,
        FirstAt,
        LastAt,
    }
    use Column::*;
    let options: FinderOptions = args.options(1)?;
    options.search(db, args, |source| {
        let Copies { items, found: find::Found { groups, .. } } = Copies::proved(source, &options.settings)?;
        let scope: Vec<String> = source.profile.scope.iter().map(|term| term.name(source.table())).collect();
        let count = groups.len();
        let fill = move |row: usize, column: usize, cell: Cell| {
            if row.is_multiple_of(find::GROUPS_PER_WARMING) && column == DupIds as usize {
                let next = groups[row..].iter().take(find::GROUPS_PER_WARMING);
                find::warm(&items, next.flat_map(|group| group.copies.iter().take(2)).map(|(copy, _)| *copy));
            }
            let group: &find::Group = &groups[row];
            let keep = &items[group.keep];
            match [KeepId, N, DupIds, MinScore, Text, Scope, FirstAt, LastAt][column] {
                KeepId => cell.key(&keep.key),
                N => cell.set(ValueRef::Integer(group.copies.len() as i64 + 1)),
                DupIds => cell.keys(group.copies.iter().map(|(copy, _)| &items[*copy].key)),
                MinScore => cell.set(ValueRef::Real(group.min_score())),
                Text => cell.text(|text| keep.show(scope.len(), text)),
                Scope => cell.object(&scope, keep.compared()),
                FirstAt => cell.set(group.first_time(&items)),
                LastAt => cell.set(group.last_time(&items)),
            }
        };
        Ok(Rows { count, fill: Box::new(fill) })
    })
}

fn dup_rows(db: &Db, args: &Arguments) -> Result<Rows> {
    enum Column {
        Id,
        KeepId,
        Action,
        Score,
        Why,
        Text,
    }
    use Column::*;
    let options: FinderOptions = args.options(1)?;
    options.search(db, args, |source| {
        let Copies { items, found } = Copies::proved(source, &options.settings)?;
        let outcomes = outcomes::of(&found, items.len());
        let (count, scope_width, mode) =
            (outcomes.len(), source.profile.scope.len(), json::name_of(options.settings.mode()));
        let fill = move |row: usize, column: usize, cell: Cell| {
            let outcomes::Outcome { item, keep, action, score, why } = &outcomes[row];
            match [Id, KeepId, Action, Score, Why, Text][column] {
                Id => cell.key(&items[*item].key),
                KeepId => cell.key(&items[*keep].key),
                Action => cell.set(action.name().into()),
                Score => cell.set(ValueRef::Real(*score)),
                Why if *action == outcomes::Action::Retire => cell.set(mode.as_str().into()),
                Why => cell.set(optional_text(why.as_deref())),
                Text => cell.text(|text| items[*item].show(scope_width, text)),
            }
        };
        Ok(Rows { count, fill: Box::new(fill) })
    })
}

fn dup_pairs(db: &Db, args: &Arguments) -> Result<Rows> {
    enum Column {
        A,
        B,
        Score,
    }
    let PairOptions { finder, metric } = args.options(1)?;
    let (options, metric) = (finder.for_pairs()?, metric.unwrap_or_default());
    let is_cosine = metric == pairs::Metric::Cosine;
    if is_cosine && (options.settings.tokens.is_some() || options.settings.min_length.is_some()) {
        fail!(Invalid, "\"tokens\" and \"min_length\" would be ignored with \"metric\":\"cosine\"; drop them");
    } else if !is_cosine && options.profile.vectors.is_some() {
        fail!(Invalid, "\"vectors\" would be ignored; add \"metric\":\"cosine\"");
    }
    options.search(db, args, |source| {
        let (keys, pairs) = pairs::all(source, &options.settings, metric)?;
        let count = pairs.len();
        let fill = move |row: usize, column: usize, cell: Cell| match [Column::A, Column::B, Column::Score][column] {
            Column::A => cell.key(&keys[pairs[row].a as usize]),
            Column::B => cell.key(&keys[pairs[row].b as usize]),
            Column::Score => cell.set(ValueRef::Real(pairs[row].score)),
        };
        Ok(Rows { count, fill: Box::new(fill) })
    })
}

fn dup_matches(db: &Db, args: &Arguments) -> Result<Rows> {
    let options = args.options::<FinderOptions>(2)?.for_pairs()?;
    options.search(db, args, |source| pairs::like(source, &options.settings, &Record::one(args.value(1))).map(Rows::of))
}

fn dup_aliases(db: &Db, args: &Arguments) -> Result<Rows> {
    let options = args.options::<FinderOptions>(1)?.for_pairs()?;
    options.search(db, args, |source| {
        aliases::suggest(source, &options.settings, options.profile.text.is_some()).map(Rows::of)
    })
}
