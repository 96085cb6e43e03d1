//! Writes the SQL of the guard, which stops exact repeats as they are inserted. It runs without the extension.
//!
//! A new row is a repeat if an equal row is the newest live one of its scope, or was retired by name. So the second of
//! 'red', 'red' is one, and the third of 'red', 'green', 'red' is not. Where plain SQL cannot be sure, the row goes in.

use serde::{Deserialize, Deserializer, Serialize};

use super::repeats::{can_give_way, collation, index, latest_first, may_fail, preferred_by, time_order};
use super::views::seconds_sql;
use crate::db::quote::{self, fill};
use crate::db::value::to_json;
use crate::db::{NO_PARAMS, Record};
use crate::error::{Result, excerpt, fail};
use crate::find::Source;
use crate::find::settings::Settings;
use crate::json;
use crate::ledger::Ledger;
use crate::profile::clock::Need;
use crate::profile::{Kind, Profile, Term};
use crate::schema::{Catalog, Object, Table};
use crate::survey::Survey;
use crate::time::{SECOND, Span};
use crate::verify::{Likeness, names};
use crate::warning::{Warnings, caution};

const EARLIER: &str = "tidy_earlier";
const KEPT: &str = "tidy_kept";

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum GuardAction {
    Retire,
    Reject,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Guard {
    window: Option<Span>,
    action: Option<GuardAction>,
}

/// `false`, `true` or an object.
#[derive(Clone, Default, Serialize)]
pub struct GuardOption(pub Option<Guard>);

impl<'de> Deserialize<'de> for GuardOption {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        json::convert(deserializer, "", |json| match json::as_flag(json) {
            Some(is_on) => Some(Ok(Self(is_on.then(Guard::default)))),
            None => Some(json::read("guard", json).map(|guard| Self(Some(guard)))),
        })
    }
}

pub fn trigger_name(table: &str) -> String {
    format!("tidy_{table}_guard")
}

/// The name of the row of `tidy_meta` that holds the table's definition as the guard knows it, and a query for the
/// present one.
fn definitions(table: &str) -> (String, String) {
    let present = format!("SELECT sql FROM sqlite_master WHERE name = {} AND type = 'table'", quote::string(table));
    (quote::string(&format!("guard:{table}")), present)
}

/// False once the table has changed, and so may have a column that the guard does not compare.
fn fits_sql(table: &str) -> String {
    let (name, present) = definitions(table);
    format!("(SELECT value FROM tidy_meta WHERE name = {name}) = ({present})")
}

pub fn fits(catalog: &Catalog, table: &str) -> Result<bool> {
    // An older guard has no such test, and the first write renews it.
    Ok(!catalog.has_format(3)? || catalog.db.number(&format!("SELECT {}", fits_sql(table)), NO_PARAMS)? == 1)
}

/// Notes the table's definition, unless that is done.
pub fn fitting_sql(table: &str) -> String {
    let (name, present) = definitions(table);
    format!("REPLACE INTO tidy_meta SELECT {name}, ({present}) WHERE NOT ifnull({}, 0)", fits_sql(table))
}

/// The index by which an equal row is found.
fn text_index(profile: &Profile) -> Result<Option<Object>> {
    let (table, compared) = (&profile.table, [&profile.text[..], &profile.scope].concat());
    if let Some(term) = compared.iter().find(|term| may_fail(profile, term)) {
        fail!(
            Refused,
            "the guard would run {} on each row that the application inserts, and fail the insert where that is not JSON; \
             write it as CASE WHEN json_valid(…) THEN … END",
            term.name(table)
        );
    }
    Ok(index(profile, &(trigger_name(&table.name) + "_index"), &compared, &time_order(profile)))
}

/// The conditions of one table's guard. A bare column is of the nearest row that goes by the table's own name.
struct Conditions<'a> {
    profile: &'a Profile,
    table: &'a Table,
    ledger: &'a Ledger,
}

impl Conditions<'_> {
    fn locator(&self, row: &str) -> String {
        format!("({})", self.table.fields(row, &self.table.locator).join(", "))
    }

    fn is_row(&self, row: &str) -> String {
        let table = self.table;
        let is_same = |&at: &usize| format!("{0}{1} = {row}.{0}", table.list(&[at]), table.collate(at));
        quote::join(table.locator.iter().map(is_same), " AND ")
    }

    fn of_new(&self, term: &Term) -> String {
        match term {
            Term::Column(at) => self.table.fields("new", &[*at]).remove(0),
            Term::Expression { sql, .. } => {
                format!("(SELECT {sql} FROM {} WHERE {})", self.ledger.row(), self.is_row("new"))
            }
        }
    }

    /// A `prefix` of `+` keeps SQLite from using an index for these terms.
    fn equals_new(&self, terms: &[Term], prefix: &str) -> String {
        let is_same = |term: &Term| {
            format!("{prefix}{} IS {}{}", term.sql(self.table), self.of_new(term), collation(self.profile, term))
        };
        quote::join(terms.iter().map(is_same).chain([format!("NOT ({})", self.is_row("new"))]), " AND ")
    }

    /// The condition that the new row's key says nothing, or `None` where every key of the table says something.
    fn is_anonymous(&self, likeness: &Likeness) -> Option<String> {
        let (table, at) = (self.table, *self.table.key.last()?);
        let passes = |example: &str| likeness.is_anonymous(&Record::one(example.into()));
        if passes("a name") {
            return Some("1".to_owned());
        }
        let is_numbered = table.rowid == Some(at) && table.autoincrements;
        let slots: &[(&str, &str)] = &[
            ("new", &table.fields("new", &[at])[0]),
            ("old", &table.fields(EARLIER, &[at])[0]),
            ("key", &table.list(&[at])),
            ("table", &self.ledger.row()),
            ("is_numbered", if is_numbered { "1" } else { "0" }),
            ("noun", &quote::string(&names::table_words(&table.name).pop().unwrap_or_default())),
            ("hex", "'0123456789abcdefABCDEF-'"),
        ];
        passes("0f3a4b7c-9d2e-4a6b-8c8d-9e0f1a2b3c4d")
            .then(|| fill(include_str!("../../../sql/triggers/guard_key.sql"), slots))
    }

    /// The `FROM` and `WHERE` that give the earlier row and the kept one, if both equal the new row.
    fn repeated(&self, compared: &[Term]) -> String {
        let Self { profile, table, ledger } = self;
        let (row, same) = (ledger.row(), self.equals_new(compared, ""));
        let latest = |condition: &str| {
            let (own, order) = (table.list(&table.locator), latest_first(profile));
            format!("(\n    SELECT {own} FROM {row} WHERE {condition} ORDER BY {order} LIMIT 1)")
        };
        let is_kept = match &table.fields(KEPT, &table.key)[..] {
            [key] => format!(
                "{key} = ifnull({}, {})\n  AND EXISTS (SELECT 1 FROM {row} WHERE {} AND {})",
                ledger.survivor_sql(EARLIER),
                ledger.key_sql(EARLIER),
                self.is_row(KEPT),
                self.equals_new(compared, "+")
            ),
            // Plain SQL cannot name a survivor by a composite key, so it is searched for.
            _ => {
                let is_original = format!("{same} AND {} IS NOT 'duplicate'", ledger.entry_sql(&row, "state"));
                format!("{} = {}", self.locator(KEPT), latest(&is_original))
            }
        };
        let earlier = self.locator(EARLIER);
        format!(
            "FROM {row} AS {EARLIER} CROSS JOIN {row} AS {KEPT}\n  WHERE {earlier} = {}\n  AND {is_kept}",
            latest(&same)
        )
    }

    /// The kept row is live, and no live row of the scope came after the earlier one, by time or by rowid. Either may
    /// mislead: rows can be imported out of order, and times spelled in several ways.
    fn is_still_newest(&self, time: Option<usize>) -> String {
        let Self { profile, table, ledger } = self;
        let is_live = format!("NOT ({}) AND {}", self.is_row(KEPT), ledger.is_live_sql(false));
        let none = |prefix: &str, is_later: &str| {
            let in_scope = self.equals_new(&profile.scope, prefix);
            format!("NOT EXISTS (SELECT 1 FROM {} WHERE {is_later} AND {in_scope}\n  AND {is_live})", ledger.row())
        };
        let after = |at: usize, operator: &str| format!("{0} {operator} {EARLIER}.{0}", table.list(&[at]));
        let searches = match (time, table.rowid) {
            (Some(time), Some(rowid)) => vec![none("", &after(time, ">")), none("+", &after(rowid, ">"))],
            (Some(time), None) => {
                vec![format!("{EARLIER}.{} NOT NULL", table.list(&[time])), none("", &after(time, ">="))]
            }
            (None, Some(rowid)) => vec![none("", &after(rowid, ">"))],
            (None, None) => vec![none("", "1")],
        };
        quote::join(profile.mark.iter().map(|mark| mark.is_live_sql(table, KEPT)).chain(searches), "\n  AND ")
    }
}

/// The condition that the earlier row was written within the window of the new one.
fn within(survey: &Survey, profile: &Profile, window: Span) -> Result<String> {
    let (db, table) = (survey.catalog.db, &profile.table);
    if profile.time.is_none() {
        fail!(Ambiguous, "the guard's \"window\" needs a time column in {}; name one in \"time\"", table.name);
    }
    let (time, clock) = profile.require_clock(db, "window", Need::Intervals)?;
    let reading = format!("SELECT {}", seconds_sql("?1", clock.format, true));
    if let Some(sample) = clock.sample.iter().find(|sample| clock.read(sample.get(0)).is_some())
        && db.first(&reading, sample.values())?.is_none_or(|seconds| seconds.has_null())
    {
        let sample = excerpt(&to_json(sample.get(0)).to_string());
        fail!(
            Unsupported,
            "the guard's plain SQL cannot read a time like {sample}; drop its \"window\", or name another column in \"time\""
        );
    }
    let seconds = |row| seconds_sql(&table.fields(row, &[time])[0], clock.format, true);
    Ok(format!("\n  AND abs({}\n  - {}) <= {}", seconds("new"), seconds(EARLIER), window.0 as f64 / SECOND as f64))
}

/// All in which a repeat must equal the earlier row.
fn compared(source: &Source, guard: &Guard) -> Vec<Term> {
    let (profile, mut columns) = (source.profile, source.guarded.clone());
    let (key, weighed) = (&profile.table.key, source.likeness.columns());
    columns.retain(|at| weighed.contains(at));
    columns.extend(key[..key.len() - 1].iter().filter(|at| weighed.contains(at)));
    columns.extend(preferred_by(profile));
    // A payment at another time is another payment.
    if profile.kind.value != Kind::Facts && guard.window.is_none() && !profile.chosen.text && !profile.chosen.scope {
        columns.extend(profile.time);
    }
    // Retiring a row by name writes its mark, and it must still keep its copies out.
    columns.retain(|&at| profile.mark.as_ref().is_none_or(|mark| mark.column != at && mark.by != Some(at)));
    profile.text.iter().chain(&profile.scope).cloned().chain(columns.into_iter().map(Term::Column)).collect()
}

/// The guard's trigger, and the indexes by which it finds an equal row and the later rows of its scope.
pub fn objects(
    survey: &Survey,
    profile: &Profile,
    ledger: &Ledger,
    guard: &Guard,
    warnings: &mut Warnings,
) -> Result<Vec<Object>> {
    profile.require_text()?;
    let table = &*profile.table;
    let is_off_limits =
        profile.kind.value == Kind::Derived || (profile.kind.value == Kind::Transcript && guard.window.is_none());
    if is_off_limits && !profile.chosen.scope {
        fail!(
            Refused,
            "in {}, a repeat is not noise ({}); give the guard a \"window\", or give \"scope\"",
            table.name,
            profile.kind.reason
        );
    }
    // A window is for rows that are written as they happen, so their rowids give the order.
    let time = profile.time.filter(|_| guard.window.is_none() || table.rowid.is_none());
    let conditions = Conditions { profile, table, ledger };
    let source = Source::new(survey, profile, &Settings::default())?;
    let repeated = conditions.repeated(&compared(&source, guard));
    let is_anonymous = conditions.is_anonymous(&source.likeness).unwrap_or_else(|| {
        let key = table.names(&table.key).pop().unwrap_or_default();
        caution!(
            warnings,
            RowsKept,
            "the guard lets every row in, as {key} says whose each is; if it does not matter, add \"roles\":{}",
            serde_json::json!({key: "bookkeeping"})
        );
        "0".to_owned()
    });
    let window = guard.window.map(|window| within(survey, profile, window)).transpose()?.unwrap_or_default();
    let action = if guard.action == Some(GuardAction::Reject) {
        let message = format!("sqlite-tidy guard: this row is a duplicate of one in {}", table.name);
        format!("  SELECT RAISE(ABORT, {});", quote::string(&message))
    } else {
        fill(
            include_str!("../../../sql/triggers/guard_retire.sql"),
            &[
                ("table_name", &quote::string(&table.name)),
                ("new_key", &ledger.key_sql("new")),
                ("new_time", &ledger.time_sql("new")),
                ("new_text", &ledger.text_sql("new")),
                ("kept_key", &if table.key.len() == 1 { ledger.key_sql(KEPT) } else { "NULL".to_owned() }),
                ("kept_time", &ledger.time_sql(KEPT)),
                ("repeated", &repeated),
            ],
        )
    };
    let trigger = Object::ours(
        "trigger",
        &trigger_name(&table.name),
        table,
        include_str!("../../../sql/triggers/guard.sql"),
        &[
            ("repeated", &(repeated + &window)),
            ("is_candidate", &format!("{} AND {}", conditions.is_row("new"), can_give_way(profile, ledger))),
            ("is_anonymous", &is_anonymous),
            ("kept_state", &ledger.entry_sql(KEPT, "state")),
            ("is_still_newest", &conditions.is_still_newest(time)),
            ("fits", &fits_sql(&table.name)),
            ("action", &action),
        ],
    );
    let order = index(profile, &(trigger_name(&table.name) + "_order"), &profile.scope, time.as_slice());
    Ok([text_index(profile)?, order, Some(trigger)].into_iter().flatten().collect())
}
