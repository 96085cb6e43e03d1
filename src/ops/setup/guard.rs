//! Writes the SQL of the guard, which stops exact repeats as they are inserted. It runs without the extension.
//!
//! A new row is a repeat if an equal row is the newest live one of its scope, or was retired by name. So the second of
//! 'red', 'red' is one, and the third of 'red', 'green', 'red' is not. Where plain SQL cannot be sure, the row goes in.

use serde::{Deserialize, Deserializer, Serialize};

use super::views::seconds_sql;
use crate::db::NO_PARAMS;
use crate::db::quote::{self, fill};
use crate::db::value::to_json;
use crate::error::{Result, excerpt, fail};
use crate::find::Source;
use crate::find::settings::Settings;
use crate::json;
use crate::ledger::Ledger;
use crate::profile::clock::Need;
use crate::profile::{Kind, Profile, Term};
use crate::schema::{Catalog, Object, Table, predicate};
use crate::store;
use crate::survey::Survey;
use crate::text::identifier::words;
use crate::time::{SECOND, Span};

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

/// A text compares byte by byte, and an owner as its column does.
pub fn collation(profile: &Profile, term: &Term) -> &'static str {
    if profile.scope.contains(term) { "" } else { " COLLATE BINARY" }
}

fn index(profile: &Profile, suffix: &str, terms: Vec<&Term>, order: &[usize]) -> Option<Object> {
    let table = &profile.table;
    let indexed = terms.into_iter().filter(|term| !predicate::has_subquery(&term.sql(table)));
    let terms = indexed.map(|term| term.sql(table) + collation(profile, term)).chain(table.quoted(order));
    let (name, terms) = (format!("{}_{suffix}", trigger_name(&table.name)), quote::join(terms, ", "));
    let slots = [("mark", store::MARK), ("terms", &terms)];
    (!terms.is_empty()).then(|| Object::ours("index", &name, table, "{name} ON {table} {mark} ({terms})", &slots))
}

/// Without a rowid, only the time tells which row is the latest.
fn time_order(profile: &Profile) -> Vec<usize> {
    profile.time.filter(|_| profile.table.rowid.is_none()).into_iter().collect()
}

/// The index by which an equal row is found.
pub fn text_index(profile: &Profile) -> Result<Option<Object>> {
    let (table, compared) = (&profile.table, Vec::from_iter(profile.text.iter().chain(&profile.scope)));
    // An expression that fails on some row would fail the application's write, wherever it is stored.
    if let Some(term) = compared.iter().find(|term| term.column().is_none() && predicate::may_fail(&term.sql(table))) {
        fail!(
            Refused,
            "the guard would run {} on each row that the application inserts, and fail the insert where that is not JSON; \
             write it as CASE WHEN json_valid(…) THEN … END",
            term.name(table)
        );
    }
    Ok(index(profile, "index", compared, &time_order(profile)))
}

/// The columns that decide which copy should stay, such as an expiry.
fn preferred_by(profile: &Profile) -> Vec<usize> {
    let read = profile.prefer.iter().flat_map(|(_, order)| predicate::columns_in(&profile.table, order));
    read.filter(|at| !profile.table.key.contains(at) && profile.time != Some(*at)).collect()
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

    /// The new row is one that a dedupe could take.
    fn is_candidate(&self) -> String {
        let Self { profile, table, ledger } = self;
        let has_text = profile.text.iter().map(|term| format!("trim({}, char(32, 9, 10, 13)) <> ''", term.sql(table)));
        let mut conditions = vec![
            self.is_row("new"),
            format!("({})", quote::join(has_text, " OR ")),
            format!("NOT {} AND NOT {}", profile.excluded_sql(), profile.protected_sql()),
        ];
        conditions.extend(table.quoted(&table.key).into_iter().map(|column| column + " IS NOT NULL"));
        conditions.extend(profile.mark.as_ref().map(|mark| mark.is_live_sql(table, &ledger.row())));
        // A time to live counts from the row's own time, so the new row outlasts its equal.
        let mut lifetimes = preferred_by(profile);
        lifetimes.retain(|&at| words(&table.columns[at].name).iter().any(|word| word == "ttl"));
        conditions.extend(table.quoted(&lifetimes).into_iter().map(|column| format!("ifnull({column}, 0) = 0")));
        conditions.join(" AND ")
    }

    /// The `FROM` and `WHERE` that give the earlier row and the kept one, if both equal the new row.
    fn repeated(&self, compared: &[Term]) -> String {
        let Self { profile, table, ledger } = self;
        let (row, same) = (ledger.row(), self.equals_new(compared, ""));
        let order = table.quoted(&[time_order(profile), table.locator.clone()].concat());
        let latest = |condition: &str| {
            let (own, order) = (table.list(&table.locator), order.join(" DESC, "));
            format!("(\n    SELECT {own} FROM {row} WHERE {condition} ORDER BY {order} DESC LIMIT 1)")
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
fn compared(survey: &Survey, profile: &Profile, guard: &Guard) -> Result<Vec<Term>> {
    let mut columns = Source::new(survey, profile, &Settings::default())?.guarded;
    columns.extend(preferred_by(profile));
    // A payment at another time is another payment.
    if profile.kind.value != Kind::Facts && guard.window.is_none() && !profile.chosen.text && !profile.chosen.scope {
        columns.extend(profile.time);
    }
    // Retiring a row by name writes its mark, and it must still keep its copies out.
    columns.retain(|&at| profile.mark.as_ref().is_none_or(|mark| mark.column != at && mark.by != Some(at)));
    Ok(profile.text.iter().chain(&profile.scope).cloned().chain(columns.into_iter().map(Term::Column)).collect())
}

/// The guard's trigger, and the indexes by which it finds an equal row and the later rows of its scope.
pub fn objects(survey: &Survey, profile: &Profile, ledger: &Ledger, guard: &Guard) -> Result<Vec<Object>> {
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
    let repeated = conditions.repeated(&compared(survey, profile, guard)?);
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
            ("is_candidate", &conditions.is_candidate()),
            ("kept_state", &ledger.entry_sql(KEPT, "state")),
            ("is_still_newest", &conditions.is_still_newest(time)),
            ("fits", &fits_sql(&table.name)),
            ("action", &action),
        ],
    );
    let order = index(profile, "order", profile.scope.iter().collect(), time.as_slice());
    Ok([text_index(profile)?, order, Some(trigger)].into_iter().flatten().collect())
}
