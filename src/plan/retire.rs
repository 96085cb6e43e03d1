//! Plans for retiring and restoring. Rows stay in place; only the ledger and the host's mark change.

use std::rc::Rc;

use foldhash::HashSet;
use rusqlite::types::ValueRef;

use super::{Change, LedgerWork, Plan, Survey};
use crate::db::Record;
use crate::db::value::{self, key_name, whole};
use crate::error::{Result, excerpt, fail};
use crate::ledger::{By, DUPLICATE, ENTRY, Entry, Follower, SUPPRESSED};
use crate::schema::Table;
use crate::selection::{Row, Selection, Skipped};

pub fn retire(
    survey: &Survey,
    table: &Rc<Table>,
    rows: Vec<(Row, Option<By>)>,
    skipped: Skipped,
    state: &'static str,
) -> Result<Plan> {
    let db = survey.catalog.db;
    let profile = survey.profile(table)?;
    let mut plan = Plan { skipped, ..Plan::default() };
    let mark = match profile.mark.as_ref().filter(|_| state != SUPPRESSED && !rows.is_empty()) {
        Some(mark) => Some((mark.column, mark.retired_value(db, table, profile.time)?)),
        None => None,
    };
    let mut entries = Vec::new();
    for (row, by) in rows {
        match row.state.as_deref() {
            _ if row.is_protected => plan.skipped.push(&row.key, "protected"),
            Some(SUPPRESSED) if state == SUPPRESSED => plan.skipped.push(&row.key, "already suppressed"),
            Some(earlier) if earlier != SUPPRESSED => plan.skipped.push(
                &row.key,
                match earlier {
                    "retired" => "already retired".to_owned(),
                    other => format!("already retired, as {other}"),
                }
                .as_str(),
            ),
            _ => {
                let before = mark.as_ref().map(|(column, _)| (*column, row.values.pick(&[*column])));
                entries.push(Entry { key: row.key.clone(), by, mark: before });
                plan.keys.push(row.key);
                if let Some((column, retired)) = &mark {
                    let after = Some(row.values.with(*column, retired.into()));
                    plan.writes.changes.push(Change { table: table.clone(), before: Some(row.values), after });
                }
            }
        }
    }
    let view = format!("{}_active", table.name);
    let has_views = survey.catalog.objects.iter().any(|object| object.is_named(&view) && object.is_ours());
    if !plan.keys.is_empty() && mark.is_none() && !has_views {
        plan.warnings.push(format!(
            "readers of {0} still see these rows; run tidy_setup on it and read the view {view}, or purge them",
            table.name
        ));
    }
    // A survivor that is itself a duplicate of another passes its copies on.
    let heirless: Vec<Record> = entries
        .iter()
        .filter(|entry| state != DUPLICATE || entry.by.is_none())
        .map(|entry| entry.key.clone())
        .collect();
    if state != SUPPRESSED && !heirless.is_empty() {
        let followers = survey.ledger(table)?.followers(db)?;
        plan.warnings.extend(warn_of_dependants(&followers, &heirless, &HashSet::default()));
    }
    plan.ledger = LedgerWork::Record { state, entries };
    Ok(plan)
}

pub fn restore(survey: &Survey, table: &Rc<Table>, rows: Vec<Row>, skipped: Skipped) -> Result<Plan> {
    let (profile, ledger) = (survey.profile(table)?, survey.ledger(table)?);
    let mut plan = Plan { skipped, ledger: LedgerWork::End, ..Plan::default() };
    let select = ledger.select_entries(&format!("{ENTRY}.mark_column, {ENTRY}.mark_before"), &ledger.has_key_sql());
    let mut entry = select.map(|sql| survey.catalog.db.prepare(&sql)).transpose()?;
    let is_marked_sql = profile.mark.as_ref().map(|mark| {
        format!(
            "SELECT {} FROM {} WHERE {}",
            mark.is_retired_sql(table, &ledger.row()),
            table.sql_name,
            ledger.has_key_sql()
        )
    });
    for row in rows {
        if row.state.is_none() {
            plan.skipped.push(&row.key, "not retired");
            continue;
        }
        let entry =
            entry.as_mut().map(|entry| entry.first(row.key.values())).transpose()?.flatten().unwrap_or_default();
        let after =
            match (entry.text(table.key.len()).and_then(|column| table.find(&column)), &profile.mark, &is_marked_sql) {
                (Some(column), _, _) => Some(row.values.with(column, entry.get(table.key.len() + 1))),
                (None, Some(mark), Some(sql)) if survey.catalog.db.number(sql, row.key.values())? == 1 => {
                    Some(row.values.with(mark.column, mark.live_value()))
                }
                // A status such as `draft` is neither live nor a retirement.
                _ if entry == Record::default() => {
                    plan.skipped.push(&row.key, "not retired");
                    continue;
                }
                _ => None,
            };
        plan.keys.push(row.key);
        if after.as_ref().is_some_and(|after| *after != row.values) {
            plan.writes.changes.push(Change { table: table.clone(), before: Some(row.values), after });
        }
    }
    Ok(plan)
}

/// Warns when rows that are going are the survivors of copies that stay retired.
pub fn warn_of_dependants(followers: &[Follower], survivors: &[Record], going: &HashSet<&Record>) -> Option<String> {
    let survivors: HashSet<&Record> = survivors.iter().collect();
    let dependants: Vec<&Follower> =
        followers.iter().filter(|f| survivors.contains(&f.by) && !going.contains(&f.key)).collect();
    dependants.first().map(|first| {
        format!(
            "{} retired copies depend on a survivor that this takes away, such as {} on {}; restore one to keep the text",
            dependants.len(),
            key_name(&first.key),
            key_name(&first.by)
        )
    })
}

/// Reads a `by`: a key of the table, or `<table>:<key>`. The row must exist, and must not lead back to one of `rows`.
pub fn successor(survey: &Survey, table: &Rc<Table>, by: ValueRef, rows: &[Row]) -> Result<By> {
    let catalog = survey.catalog;
    let find = |table: &Rc<Table>, key: ValueRef| -> Result<Option<Row>> {
        let key = table.key_from_value(whole(key))?;
        Selection::one(catalog, &*survey.profile(table)?, &survey.ledger(table)?, key)
    };
    let elsewhere =
        by.as_str().ok().and_then(|text| text.split_once(':')).filter(|(name, _)| catalog.has_table(name.trim()));
    let own = if elsewhere.is_some() && table.key.len() > 1 { None } else { find(table, by)? };
    let (home, found) = match (own, elsewhere) {
        (None, Some((name, key))) => {
            let other = catalog.writable_table(name.trim())?;
            let found = find(&other, key.trim().into())?;
            (other, found)
        }
        (own, _) => (table.clone(), own),
    };
    let Some(found) = found else {
        fail!(
            "\"by\" is {}, but {} has no such row; give an existing key, or one of another table like 'memories:93'",
            excerpt(&value::to_json(by).to_string()),
            home.name
        )
    };

    let (mut at, mut key) = (home.clone(), found.key.clone());
    let mut seen = HashSet::default();
    while seen.insert((at.name.clone(), key.clone())) {
        if at.name == table.name && rows.binary_search_by(|row| row.key.cmp(&key)).is_ok() {
            fail!(
                "{} cannot be replaced by itself, or by a row that it replaces: that is a cycle; choose another \"by\"",
                home.label(&found.values)
            );
        }
        let ledger = survey.ledger(&at)?;
        let next = ledger.select_entries(&format!("{ENTRY}.by_table, {ENTRY}.by_key"), &ledger.has_key_sql());
        let Some(next) = next.map(|sql| catalog.db.first(&sql, key.values())).transpose()?.flatten() else { break };
        let (by_table, by_key) = (next.text(at.key.len()), next.get(at.key.len() + 1));
        if by_key == ValueRef::Null || by_table.as_ref().is_some_and(|name| !catalog.has_table(name)) {
            break;
        }
        at = by_table.map_or(Ok(at), |name| catalog.table(&name))?;
        key = at.key_from_value(by_key)?;
    }
    let mut by = survey.ledger(&home)?.by(catalog.db, &found.key)?;
    by.table = (home.name != table.name).then(|| home.name.clone());
    Ok(by)
}
