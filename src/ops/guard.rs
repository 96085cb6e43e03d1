//! Writes the SQL of the guard, which stops exact repeats as they are inserted. It runs without the extension.

use serde_json::Value as Json;

use super::install::{object, seconds_sql};
use crate::db::quote::{self, fill};
use crate::db::store;
use crate::error::{Result, fail};
use crate::ledger::{ENTRY, Ledger};
use crate::options::{Options, as_flag};
use crate::profile::Profile;
use crate::schema::Object;
use crate::time::SECOND;

const EARLIER: &str = "tidy_earlier";
const KEPT: &str = "tidy_kept";

/// The guard's trigger, and the index by which it finds an earlier copy.
pub fn objects(profile: &Profile, ledger: &Ledger, json: &Json) -> Result<Vec<Object>> {
    let options = match as_flag(json) {
        Some(false) => return Ok(Vec::new()),
        Some(true) => Options::default(),
        None => Options::from_json("\"guard\"", json, &[&["window", "action"]])?,
    };
    profile.require_text()?;
    let table = &*profile.table;
    let compared: Vec<usize> = profile.text.iter().chain(&profile.scope).copied().collect();
    let collation = |at: usize| if profile.text.contains(&at) { " COLLATE BINARY" } else { "" };
    let same =
        quote::join(compared.iter().map(|&at| format!("{0} IS new.{0}{1}", table.list(&[at]), collation(at))), " AND ");
    // Without a rowid, only the time tells which copy is the latest.
    let time_order: Vec<usize> = profile.time.filter(|_| table.rowid.is_none()).into_iter().collect();
    let locator = |row: &str| format!("({})", table.fields(row, &table.locator).join(", "));
    let own = table.list(&table.locator);
    let mut is_repeated = format!(
        "{} = (\n    SELECT {own} FROM {}\n    WHERE {} AND ({own}) <> {}\n    ORDER BY {} LIMIT 1)",
        locator(EARLIER),
        ledger.row(),
        same,
        locator("new"),
        quote::join(
            table.quoted(&[&time_order[..], &table.locator].concat()).into_iter().map(|column| column + " DESC"),
            ", "
        )
    );
    if let Some(window) = options.duration("window")? {
        let Some(time) = profile.time else {
            fail!("the guard's \"window\" needs a time column in {}; name one in \"time\"", table.name)
        };
        let seconds = |row| seconds_sql(&table.fields(row, &[time])[0]);
        is_repeated +=
            &format!("\n  AND abs({}\n  - {}) <= {}", seconds("new"), seconds(EARLIER), window as f64 / SECOND as f64);
    }
    let action = if options.choice("action", &[("retire", false), ("reject", true)])? == Some(true) {
        let message = format!("sqlite-tidy guard: this row is a duplicate of one in {}", table.name);
        format!("  SELECT RAISE(ABORT, {});", quote::string(&message))
    } else {
        let earlier_key = if table.key.len() == 1 { ledger.key_sql(EARLIER) } else { "NULL".to_owned() };
        fill(
            include_str!("../../sql/triggers/guard_retire.sql"),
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
    let has_text =
        table.fields("new", &profile.text).into_iter().map(|field| format!("trim({field}, char(32, 9, 10, 13)) <> ''"));
    let has_key = table.fields("new", &table.key).into_iter().map(|field| field + " IS NOT NULL");
    let is_survivor = match &table.fields(KEPT, &table.key)[..] {
        [key] => format!(
            "{key} = {ENTRY}.by_key AND ({ENTRY}.by_digest IS NOT NULL OR {} IS {ENTRY}.row_text)",
            ledger.text_sql(KEPT)
        ),
        _ => same,
    };
    let trigger = object(
        "trigger",
        &format!("tidy_{}_guard", table.name),
        table,
        include_str!("../../sql/triggers/guard.sql"),
        &[
            ("has_text", &quote::join(has_text, " OR ")),
            ("is_new_row", &format!("({own}) = {} AND {}", locator("new"), quote::join(has_key, " AND "))),
            ("excluded", &profile.excluded),
            ("protected", &profile.protected),
            ("is_repeated", &is_repeated),
            ("earlier_holds", &ledger.holds_sql(EARLIER)),
            ("is_survivor", &format!("{is_survivor} AND {} <> {}", locator(KEPT), locator("new"))),
            ("table_name", &quote::string(&table.name)),
            ("kept_key", &ledger.key_sql(KEPT)),
            ("action", &action),
        ],
    );
    let terms = quote::join(compared.iter().chain(&time_order).map(|&at| table.list(&[at]) + collation(at)), ", ");
    let slots = [("mark", store::MARK), ("terms", &terms)];
    Ok(vec![
        object(
            "index",
            &format!("tidy_{}_guard_index", table.name),
            table,
            "{name} ON {table} {mark} ({terms})",
            &slots,
        ),
        trigger,
    ])
}
