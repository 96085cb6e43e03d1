//! What the guard and `tidy_remember` share: which new row can be a repeat, and the indexes that find its equal.

use super::{guard, objects};
use crate::db::quote;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::profile::{Profile, Term, preset};
use crate::schema::{Catalog, Object, predicate};
use crate::store;
use crate::text::identifier::words;

/// A text compares byte by byte, and an owner as its column does.
pub fn collation(profile: &Profile, term: &Term) -> &'static str {
    if profile.scope.contains(term) { "" } else { " COLLATE BINARY" }
}

/// An expression that fails on some row would fail the application's write, wherever it is stored.
pub fn may_fail(profile: &Profile, term: &Term) -> bool {
    term.column().is_none() && predicate::may_fail(&term.sql(&profile.table))
}

pub fn index(profile: &Profile, name: &str, terms: &[Term], order: &[usize]) -> Option<Object> {
    let table = &profile.table;
    let is_fit = |term: &&Term| {
        let sql = term.sql(table);
        !predicate::has_subquery(&sql) && !may_fail(profile, term)
    };
    let terms = terms.iter().filter(is_fit).map(|term| term.sql(table) + collation(profile, term));
    let terms = quote::join(terms.chain(table.quoted(order)), ", ");
    let slots = [("mark", store::MARK), ("terms", &terms)];
    (!terms.is_empty()).then(|| Object::ours("index", name, table, "{name} ON {table} {mark} ({terms})", &slots))
}

/// Without a rowid, only the time tells which row is the latest.
pub fn time_order(profile: &Profile) -> Vec<usize> {
    profile.time.filter(|_| profile.table.rowid.is_none()).into_iter().collect()
}

/// The terms of an `ORDER BY`.
pub fn latest_first(profile: &Profile) -> String {
    profile.table.quoted(&[time_order(profile), profile.table.locator.clone()].concat()).join(" DESC, ") + " DESC"
}

/// The columns that decide which copy should stay, such as an expiry.
pub fn preferred_by(profile: &Profile) -> Vec<usize> {
    let read = profile.prefer.iter().flat_map(|(_, order)| predicate::columns_in(&profile.table, order));
    read.filter(|at| !profile.table.key.contains(at) && profile.time != Some(*at)).collect()
}

/// The condition that a row is one which a dedupe could take.
pub fn can_give_way(profile: &Profile, ledger: &Ledger) -> String {
    let table = &profile.table;
    let has_text = profile.text.iter().map(|term| format!("trim({}, char(32, 9, 10, 13)) <> ''", term.sql(table)));
    let mut conditions = vec![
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

/// The indexes by which `tidy_remember` finds an equal row and its scope's latest rows. A guard has the first already.
pub fn remembering(profile: &Profile, has_guard: bool) -> Vec<Object> {
    let (name, order) = (|part: &str| format!("tidy_{}_remember_{part}", profile.table.name), time_order(profile));
    let by_text = index(profile, &name("text"), &[&profile.text[..], &profile.scope].concat(), &order);
    let mut indexes = Vec::from_iter(by_text.filter(|_| !has_guard));
    indexes.extend(index(profile, &name("order"), &profile.scope, &order));
    // A client without the extension could not write to the table.
    indexes.retain(|index| predicate::own_function_in(&index.sql).is_none());
    indexes
}

/// Makes those that are missing. One that was made for other options stays, so that two callers do not undo each other.
pub fn add_indexes(catalog: &Catalog, profile: &Profile) -> Result<()> {
    let exists = |name: &str| catalog.objects.iter().any(|object| object.is_named(name));
    let mut missing = remembering(profile, exists(&guard::trigger_name(&profile.table.name)));
    missing.retain(|index| !exists(&index.name));
    if missing.is_empty() || preset::keeping_schema(catalog)?.is_some() {
        return Ok(());
    }
    objects::replace(catalog, &[], &missing)
}
