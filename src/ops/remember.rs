//! The write path: inserts a row, or folds it into its live equal.
//!
//! The new row is never stored when it is folded, so no undo can bring it back. It therefore gives way only to the
//! latest live row with its text, only if the proof finds the two alike, and only if no row since may have corrected
//! that one. In every other case it is inserted, which loses nothing.

use std::rc::Rc;

use rusqlite::types::{Value, ValueRef};
use serde::{Deserialize, Serialize};

use super::setup::repeats;
use super::{main_table, on_main};
use crate::db::value::{from_json, is_empty, key_json};
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{Result, catch_permanent, fail};
use crate::find::order::may_be_corrected;
use crate::find::settings::Settings;
use crate::json::Json;
use crate::ledger::Ledger;
use crate::plan::combine::combined;
use crate::profile::clock::Clock;
use crate::profile::{Kind, Layer, Profile, Term, term};
use crate::schema::predicate::{self, holds_sql};
use crate::schema::{Catalog, Table};
use crate::store;
use crate::store::renewals::{self, Renewals};
use crate::syntax::lexer::{Kind as TokenKind, lex};
use crate::time::{self, Micros};
use crate::verify::order::{Moment, is_one_burst};
use crate::verify::{Likeness, names};

/// So many of a scope's latest rows are read, at most. An equal row that is further back is not folded into.
const RECENT_ROWS: usize = 1_000;
/// So many are read beyond the equal row, since rows may have been written out of the order of their times.
const EARLIER_ROWS: usize = 32;

#[derive(Deserialize)]
pub struct RememberOptions {
    #[serde(rename = "+profile")]
    profile: Layer,
    strict: Option<bool>,
}

holds_sql!(RememberOptions: profile);

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Inserted,
    Folded,
}

#[derive(Serialize)]
pub struct Remembered {
    id: Json,
    action: Action,
}

/// The columns that the caller gave, with their values.
type Given = Vec<(usize, Value)>;

pub fn remember(db: &Db, name: &str, row: &Json, options: &RememberOptions) -> Result<Remembered> {
    on_main(db, true, |catalog| {
        let table = main_table(catalog, name)?;
        let (given, profile) = (given(&table, row)?, Profile::of(catalog, &table, &options.profile)?);
        profile.require_text()?;
        repeats::add_indexes(catalog, &profile)?;
        if let Some(new) = as_it_would_be_stored(catalog, &profile, &given)?
            && let Some(key) = fold(catalog, &profile, &new, options)?
        {
            return Ok(Remembered { id: key_json(&key), action: Action::Folded });
        }
        Ok(Remembered { id: insert(db, &table, &given)?, action: Action::Inserted })
    })
}

fn given(table: &Table, row: &Json) -> Result<Given> {
    let Some(fields) = row.as_object().filter(|fields| !fields.is_empty()) else {
        fail!(Invalid, "the row must be a JSON object of columns and values, like {{\"content\":\"Likes tea\"}}")
    };
    let mut given = Given::new();
    for (name, value) in fields {
        let at = table.column(name)?;
        if table.columns[at].is_generated || given.iter().any(|(other, _)| *other == at) {
            fail!(Invalid, "{}.{name} is generated, or given twice; leave it out", table.name);
        }
        given.push((at, from_json(value).unwrap_or_else(|| value.to_string().into())));
    }
    Ok(given)
}

/// The whole row, with its defaults. `None` if one of them cannot be worked out.
fn as_it_would_be_stored(catalog: &Catalog, profile: &Profile, given: &Given) -> Result<Option<Record>> {
    let (table, mut row) = (&profile.table, Record::default());
    let compared = term::columns_of(table, profile.text.iter().chain(&profile.scope));
    for (at, column) in table.columns.iter().enumerate() {
        if column.is_generated && compared.contains(&at) {
            fail!(Unsupported, "{} is generated; name what it is made from in \"text\" or \"scope\"", column.name);
        }
        let value = given.iter().find(|(other, _)| *other == at).map(|(_, value)| ValueRef::from(value));
        let default = match &column.default {
            _ if table.rowid == Some(at) && value.is_none_or(|value| value == ValueRef::Null) => {
                format!("SELECT ifnull(max({}), 0) + 1 FROM {}", table.list(&[at]), table.sql_name)
            }
            Some(default) if value.is_none() => default.clone(),
            _ => {
                row.push(value.unwrap_or(ValueRef::Null));
                continue;
            }
        };
        let evaluate = || match &lex(&default)[..] {
            // In a default, SQLite reads a quoted name as a text.
            [word] if word.kind == TokenKind::QuotedName => Ok(Some(Record::one(word.name().as_str().into()))),
            _ if table.rowid == Some(at) => catalog.db.first(&default, NO_PARAMS),
            _ => {
                predicate::vet(catalog, "a default", &default)?;
                catalog.db.first(&format!("SELECT ({})", predicate::contain("default", &default)?), NO_PARAMS)
            }
        };
        let Ok(Some(value)) = catch_permanent(evaluate())? else { return Ok(None) };
        row.push(value.get(0));
    }
    Ok(Some(row))
}

fn insert(db: &Db, table: &Table, given: &Given) -> Result<Json> {
    let columns = Vec::from_iter(given.iter().map(|(at, _)| *at));
    let marks = quote::join(columns.iter().map(|_| "?"), ", ");
    let (columns, key) = (table.list(&columns), table.list(&table.key));
    let sql = format!("INSERT INTO {} ({columns}) VALUES ({marks}) RETURNING {key}", table.sql_name);
    match db.all(&sql, given.iter().map(|(_, value)| value.into()))?.first() {
        Some(key) => Ok(key_json(key)),
        None => fail!(Refused, "a trigger or a conflict clause of {} kept the row out", table.name),
    }
}

/// Returns the key of the row that took the new one in, if one may.
fn fold(catalog: &Catalog, profile: &Profile, new: &Record, options: &RememberOptions) -> Result<Option<Record>> {
    let (db, table, ledger) = (catalog.db, &profile.table, Ledger::open(catalog, profile)?);
    let kind = profile.kind.value;
    if (matches!(kind, Kind::Transcript | Kind::Derived) && !profile.chosen.scope)
        || !table.satisfies(db, new, &repeats::can_give_way(profile, &ledger))?
    {
        return Ok(None);
    }
    let peers = Peers { db, profile, ledger, new };
    let compared = [&profile.text[..], &profile.scope].concat();
    let Some(equal) = db.first(&peers.latest_first(&table.list(&table.all()), &compared), new.values())? else {
        return Ok(None);
    };
    let (key, clock) = (equal.pick(&table.key), profile.clock(db)?);
    let time_of = |row: &Record| clock.as_ref()?.read(row.get(profile.time?));
    let settings = Settings { strict: options.strict, ..Settings::default() };
    if key.has_null()
        || !is_alike(catalog, profile, &settings, &equal, new)?
        || peers.may_have_corrected(&equal, clock.as_ref())?
    {
        return Ok(None);
    }
    if profile.holds_events() {
        let last = time_of(&equal).max(Renewals::of_one(catalog, &table.name, &key)?);
        let (before, after) = (last.min(time_of(new)), last.max(time_of(new)));
        if !is_one_burst(Moment { place: 0, at: before }, Moment { place: 1, at: after }) {
            return Ok(None);
        }
    }
    let folded = combined(table, &profile.combine, &equal, &[new], |_, _| true)?;
    let changed = equal.differences(&folded);
    if !changed.is_empty() {
        let assignments = quote::join(table.quoted(&changed).iter().map(|column| format!("{column} = ?")), ", ");
        let sql =
            format!("UPDATE OR ABORT {} SET {assignments} WHERE {}", table.sql_name, table.matching(&table.locator));
        db.run(&sql, folded.pick(&changed).values().chain(equal.pick(&table.locator).values()))?;
    }
    if !catalog.has_store()? {
        store::CORE.install(db)?;
    }
    renewals::add(db, &table.name, 0, [(&key, time_of(new).or(Some(time::now())))].into_iter())?;
    Ok(Some(key))
}

fn is_alike(catalog: &Catalog, profile: &Profile, settings: &Settings, equal: &Record, new: &Record) -> Result<bool> {
    let table = &profile.table;
    let likeness = Likeness::new(catalog, table, Rc::new(profile.declared(settings.waiver(profile))))?;
    // An application often embeds a text after it has stored it.
    let awaits_vector = |at: usize| names::is_vector(&table.columns[at].name) && is_empty(new.get(at));
    let preferred = repeats::preferred_by(profile);
    let [ours, theirs] = [equal, new].map(|row| table.comparable(&preferred, row.pick(&preferred).values()));
    Ok(ours == theirs && likeness.between(equal, new).iter().all(|place| awaits_vector(place.column)))
}

/// The live rows that share something with the new one.
struct Peers<'a> {
    db: &'a Db,
    profile: &'a Profile,
    ledger: Ledger,
    new: &'a Record,
}

impl Peers<'_> {
    /// A query for those that agree with it in these terms. Its parameters are the new row's values.
    fn latest_first(&self, columns: &str, terms: &[Term]) -> String {
        let (profile, table) = (self.profile, &self.profile.table);
        let is_same = |term: &Term| {
            let of_new = match term {
                Term::Column(at) => format!("?{}", at + 1),
                _ => format!("(SELECT {} FROM {})", term.sql(table), table.stand_in(&self.ledger.row(), 1)),
            };
            format!("{} IS {of_new}{} AND ", term.sql(table), repeats::collation(profile, term))
        };
        format!(
            "SELECT {columns} FROM {} WHERE {}NOT {} AND {} ORDER BY {}",
            table.sql_name,
            String::from_iter(terms.iter().map(is_same)),
            profile.excluded_sql(),
            self.ledger.is_live_sql(false),
            repeats::latest_first(profile)
        )
    }

    fn may_have_corrected(&self, equal: &Record, clock: Option<&Clock>) -> Result<bool> {
        let (profile, table) = (self.profile, &self.profile.table);
        let time = profile.time.map_or("NULL".to_owned(), |at| table.list(&[at]));
        let columns = [vec![time], table.quoted(&table.locator), term::sql_of(table, &profile.text)].concat();
        let read = |time: ValueRef| -> Option<Micros> { clock?.read(time) };
        let (own_locator, own_time) = (equal.pick(&table.locator), profile.time.and_then(|at| read(equal.get(at))));
        let (mut own, mut since, mut before) = (None, Vec::new(), Vec::new());
        let mut query = self.db.prepare(&self.latest_first(&columns.join(", "), &profile.scope))?;
        query.visit_while(self.new.values(), |row| {
            let (locator, text) = row[1..].split_at(table.locator.len());
            // Without a rowid, only an earlier time shows that a row came before.
            let is_earlier = || if table.rowid.is_some() { read(row[0]) <= own_time } else { read(row[0]) < own_time };
            if Record::of(locator) == own_locator {
                own = Some(Record::of(text));
            } else if own.is_some() && is_earlier() {
                before.push(Record::of(text));
            } else {
                since.push(Record::of(text));
            }
            Ok(since.len() < RECENT_ROWS && before.len() < EARLIER_ROWS)
        })?;
        Ok(since.len() == RECENT_ROWS || own.is_none_or(|own| may_be_corrected(profile, &own, &since, &before)))
    }
}
