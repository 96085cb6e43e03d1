//! Writes the SQL of the guard, which stops exact repeats as they are inserted. It runs without the extension.

use serde::{Deserialize, Deserializer, Serialize};

use super::views::seconds_sql;
use crate::db::quote::{self, fill};
use crate::db::value::to_json;
use crate::error::{Result, excerpt, fail};
use crate::find::Source;
use crate::find::settings::Settings;
use crate::json;
use crate::ledger::{ENTRY, Ledger};
use crate::profile::clock::Need;
use crate::profile::{Kind, Profile, Term};
use crate::schema::{Object, predicate};
use crate::store;
use crate::survey::Survey;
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

/// The guard's trigger, and the index by which it finds an earlier copy.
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
    let is_new_row = quote::join(
        table.locator.iter().map(|&at| format!("{0}{1} = new.{0}", table.list(&[at]), table.collate(at))),
        " AND ",
    );
    let of_new = |term: &Term| match term {
        Term::Column(at) => table.fields("new", &[*at]).remove(0),
        Term::Expression { sql, .. } => format!("(SELECT {sql} FROM {} WHERE {is_new_row})", ledger.row()),
    };
    let compared: Vec<&Term> = profile.text.iter().chain(&profile.scope).collect();
    let collation = |term: &Term| if profile.text.contains(term) { " COLLATE BINARY" } else { "" };
    // A row that a dedupe would hold for its payload is no repeat.
    let payload: Vec<Term> =
        Source::new(survey, profile, &Settings::default())?.guarded.into_iter().map(Term::Column).collect();
    let is_same = |term: &Term| format!("{} IS {}{}", term.sql(table), of_new(term), collation(term));
    let same = quote::join(compared.iter().copied().chain(&payload).map(is_same), " AND ");
    // Without a rowid, only the time tells which copy is the latest.
    let time_order: Vec<usize> = profile.time.filter(|_| table.rowid.is_none()).into_iter().collect();
    let locator = |row: &str| format!("({})", table.fields(row, &table.locator).join(", "));
    let own = table.list(&table.locator);
    let latest_first =
        table.quoted(&[&time_order[..], &table.locator].concat()).into_iter().map(|column| column + " DESC");
    let is_repeated = format!(
        "{} = (\n    SELECT {own} FROM {}\n    WHERE {same} AND ({own}) <> {}\n    ORDER BY {} LIMIT 1){}",
        locator(EARLIER),
        ledger.row(),
        locator("new"),
        quote::join(latest_first, ", "),
        guard.window.map(|window| within(survey, profile, window)).transpose()?.unwrap_or_default()
    );
    let action = if guard.action == Some(GuardAction::Reject) {
        let message = format!("sqlite-tidy guard: this row is a duplicate of one in {}", table.name);
        format!("  SELECT RAISE(ABORT, {});", quote::string(&message))
    } else {
        let earlier_key = if table.key.len() == 1 { ledger.key_sql(EARLIER) } else { "NULL".to_owned() };
        fill(
            include_str!("../../../sql/triggers/guard_retire.sql"),
            &[
                ("table", &ledger.row()),
                ("table_name", &quote::string(&table.name)),
                ("new_key", &ledger.key_sql("new")),
                ("new_time", &ledger.time_sql("new")),
                ("new_text", &ledger.text_sql("new")),
                ("earlier_key", &earlier_key),
                ("earlier_time", &ledger.time_sql(EARLIER)),
                ("earlier_holds", &ledger.holds_sql(EARLIER)),
                ("is_repeated", &is_repeated),
            ],
        )
    };
    let has_text = profile.text.iter().map(|term| format!("trim({}, char(32, 9, 10, 13)) <> ''", of_new(term)));
    let has_key = table.fields("new", &table.key).into_iter().map(|field| field + " IS NOT NULL");
    let is_survivor = match &table.fields(KEPT, &table.key)[..] {
        [key] => format!(
            "{key} = {ENTRY}.by_key AND ({ENTRY}.by_digest IS NOT NULL OR {} IS {})",
            ledger.text_sql(KEPT),
            ledger.stored_text_sql(ENTRY)
        ),
        _ => same,
    };
    let trigger = Object::ours(
        "trigger",
        &format!("tidy_{}_guard", table.name),
        table,
        include_str!("../../../sql/triggers/guard.sql"),
        &[
            ("has_text", &quote::join(has_text, " OR ")),
            ("is_new_row", &format!("{is_new_row} AND {}", quote::join(has_key, " AND "))),
            ("excluded", profile.excluded_sql()),
            ("protected", profile.protected_sql()),
            ("is_repeated", &is_repeated),
            ("earlier_holds", &ledger.holds_sql(EARLIER)),
            ("is_survivor", &format!("{is_survivor} AND {} <> {}", locator(KEPT), locator("new"))),
            ("table_name", &quote::string(&table.name)),
            ("kept_key", &ledger.key_sql(KEPT)),
            ("action", &action),
        ],
    );
    // An expression that fails on some row would fail the application's write, wherever it is stored.
    if let Some(term) = compared.iter().find(|term| term.column().is_none() && predicate::may_fail(&term.sql(table))) {
        fail!(
            Refused,
            "the guard would run {} on each row that the application inserts, and fail the insert where that is not JSON; \
             write it as CASE WHEN json_valid(…) THEN … END",
            term.name(table)
        );
    }
    let indexed = compared.iter().filter(|term| !predicate::has_subquery(&term.sql(table)));
    let terms =
        quote::join(indexed.map(|term| term.sql(table) + collation(term)).chain(table.quoted(&time_order)), ", ");
    let index_name = format!("tidy_{}_guard_index", table.name);
    let index = Object::ours(
        "index",
        &index_name,
        table,
        "{name} ON {table} {mark} ({terms})",
        &[("mark", store::MARK), ("terms", &terms)],
    );
    Ok(vec![index, trigger])
}
