//! Writes the SQL of the views and triggers that set-up stores. All of it runs without the extension.

use std::rc::Rc;

use crate::db::NO_PARAMS;
use crate::db::quote::{self, fill};
use crate::error::{Result, fail};
use crate::ledger::{ENTRY, Ledger};
use crate::plan::Survey;
use crate::profile::Profile;
use crate::profile::reference::{self, Action};
use crate::schema::search::{SearchIndex, Storage};
use crate::schema::{Object, Table};
use crate::syntax::lexer::lex;
use crate::syntax::trigger::Event;

/// An object as `sqlite_master` will hold it. `{name}` is filled in for the template.
pub fn object(kind: &str, name: &str, table: &Table, template: &str, slots: &[(&str, &str)]) -> Object {
    let (quoted, table_sql) = (quote::name(name), quote::name(&table.name));
    let definition = fill(template, &[slots, &[("name", &quoted), ("table", &table_sql)]].concat());
    let owner = if kind == "view" { name } else { &table.name };
    Object {
        kind: kind.into(),
        name: name.into(),
        table: owner.into(),
        sql: format!("CREATE {} {definition}", kind.to_uppercase()),
        is_temp: false,
    }
}

pub fn view_names(table: &str) -> Vec<String> {
    let orient = table.eq_ignore_ascii_case("events").then(|| "orient_events".to_owned());
    [format!("{table}_active"), format!("{table}_audit")].into_iter().chain(orient).collect()
}

pub fn seconds_sql(field: &str) -> String {
    fill(include_str!("../../sql/seconds.sql"), &[("time", field)])
}

pub fn views(survey: &Survey, profile: &Profile, ledger: &Ledger, warnings: &mut Vec<String>) -> Result<Vec<Object>> {
    let (table, row) = (&*profile.table, &ledger.row());
    let names = view_names(&table.name);
    let state = ledger.state_from(row, &format!("{ENTRY}.state"));
    let mut views = vec![
        object(
            "view",
            &names[0],
            table,
            include_str!("../../sql/views/active.sql"),
            &[("is_live", &ledger.is_live_sql(false))],
        ),
        object(
            "view",
            &names[1],
            table,
            include_str!("../../sql/views/audit.sql"),
            &[("state", &state), ("holds", &ledger.holds_sql(row))],
        ),
    ];
    if let Some(name) = names.get(2) {
        let time = profile.time.map(|at| time_order(survey, table, at, warnings)).transpose()?;
        let order = quote::join(time.into_iter().chain(table.fields(row, &table.key)).map(|term| term + " DESC"), ", ");
        let slots = [("is_shown", &*ledger.is_live_sql(true)), ("newest_first", &order)];
        views.push(object("view", name, table, include_str!("../../sql/views/orient.sql"), &slots));
    }
    Ok(views)
}

/// Sorting by the column itself lets its index serve, but is only right while all its values are spelled alike.
fn time_order(survey: &Survey, table: &Table, at: usize, warnings: &mut Vec<String>) -> Result<String> {
    let (db, field) = (survey.catalog.db, &table.fields(&quote::name(&table.name), &[at])[0]);
    if !table.is_indexed(db, &[at], None)? {
        return Ok(seconds_sql(field));
    }
    let spelling = format!(
        "CASE WHEN typeof({field}) <> 'text' THEN {field} >= 1e11 \
         WHEN {field} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-*' THEN substr({field}, 11, 1) \
           || replace(replace(ltrim(substr({field}, 12), '0123456789:.'), '+00:00', ''), 'Z', '') \
         ELSE '?' || length({field}) END"
    );
    let sql = format!(
        "SELECT count(*) FROM (SELECT DISTINCT {spelling} FROM {} WHERE {field} IS NOT NULL LIMIT 2)",
        table.sql_name
    );
    if db.number(&sql, NO_PARAMS)? < 2 {
        return Ok(field.clone());
    }
    warnings.push(format!(
        "{}.{} spells its times in several ways, so orient_events sorts without its index; rewrite them alike and set up again",
        table.name, table.columns[at].name
    ));
    Ok(seconds_sql(field))
}

pub fn delete_trigger(
    survey: &Survey,
    profile: &Profile,
    ledger: &Ledger,
    warnings: &mut Vec<String>,
) -> Result<Object> {
    let table = &profile.table;
    let mut unlink = String::new();
    for reference in reference::reachable(survey.catalog, profile)?.0 {
        let nullable: Vec<usize> = reference
            .columns
            .iter()
            .copied()
            .filter(|&at| table.columns.get(at).is_some_and(|c| c.is_nullable && !c.is_generated))
            .collect();
        let is_nulled =
            matches!(reference.action.or(reference.orphan), None | Some(Action::Null)) && reference.json.is_none();
        if reference.child.name != table.name || !is_nulled || nullable.is_empty() {
            continue;
        }
        let is_harmed = |index: &&Rc<SearchIndex>| {
            !index.handles(Event::Update)
                && index
                    .on(Event::Update)
                    .any(|effect| table.names(&nullable).iter().any(|column| effect.trigger.fires_for(column)))
        };
        if let Some(index) = survey.indexes(table).unwrap_or_default().iter().find(is_harmed) {
            warnings.push(format!(
                "no trigger nulls {} on delete, because the update triggers of {} do not keep its search index {} true; see tidy_doctor",
                reference.label(), table.name, index.fts.name
            ));
            continue;
        }
        if !table.is_indexed(survey.catalog.db, &reference.columns, reference.condition.as_deref())? {
            let label = reference.label();
            warnings.push(format!("{label} has no index, so each row that the application deletes scans the table; tidy_doctor gives the index"));
        }
        let pairs = table.quoted(&reference.columns).into_iter().zip(table.fields("old", &reference.targets));
        let points_at_old = pairs.map(|(column, old)| format!("{column} = {old}")).chain(reference.condition.clone());
        let nulls = table.quoted(&nullable).into_iter().map(|column| column + " = NULL");
        unlink += &format!(
            "\n  UPDATE {} SET {} WHERE {};",
            ledger.row(),
            quote::join(nulls, ", "),
            quote::join(points_at_old, " AND ")
        );
    }
    let slots =
        [("table_name", &*quote::string(&table.name)), ("old_key", &ledger.key_sql("old")), ("unlink", &unlink)];
    Ok(object(
        "trigger",
        &format!("tidy_{}_deleted", table.name),
        table,
        include_str!("../../sql/triggers/deleted.sql"),
        &slots,
    ))
}

/// Makes a missing FTS5 index over the profile's text. It keeps its own copy, because an index that reads the table in
/// place is corrupted by INSERT OR REPLACE, which fires no delete trigger.
pub fn search_table_sql(profile: &Profile, name: &str) -> Result<String> {
    profile.require_text()?;
    let table = &profile.table;
    let link = match (table.key.as_slice(), table.rowid) {
        (&[key], rowid) if rowid != Some(key) && !profile.text.contains(&key) => {
            format!(", {} UNINDEXED", table.list(&[key]))
        }
        (_, Some(_)) => String::new(),
        _ => fail!("{} has no rowid and no key of one column to index by; create the index yourself", table.name),
    };
    Ok(format!(
        "CREATE VIRTUAL TABLE {} USING fts5({}{link})",
        quote::qualified("main", name),
        table.list(&profile.text)
    ))
}

/// A trigger that keeps an index at one event. One that `is_careful` passes over rows that are not in the index, since
/// unindexing those would corrupt it.
pub fn search_trigger(index: &SearchIndex, event: Event, is_careful: bool) -> Object {
    let (fts, name) = (&index.fts, quote::name(&index.fts.name));
    let filled: Vec<usize> = fts.all().into_iter().filter(|&at| index.values[at] != "NULL").collect();
    let (columns, new_values) = (fts.list(&filled), quote::join(filled.iter().map(|&at| &index.values[at]), ", "));
    let mut old_values = new_values.clone();
    for pair in lex(&new_values).windows(2).rev().filter(|pair| pair[0].names("new") && pair[1].is(".")) {
        old_values.replace_range(pair[0].start..pair[0].end(), "old");
    }
    let old_link = &index.host.fields("old", &[index.host_link])[0];
    let remove = match index.deletes_by_link() {
        true => format!("\n  DELETE FROM {name} WHERE {} = {old_link};", fts.list(&[index.link])),
        false => format!("\n  INSERT INTO {name} ({name}, {columns}) VALUES ('delete', {old_values});"),
    };
    let add = format!("\n  INSERT INTO {name} ({columns}) VALUES ({new_values});");
    let statements = match event {
        Event::Insert => add,
        Event::Update => remove + &add,
        Event::Delete => remove,
    };
    let when = match (is_careful && event != Event::Insert, index.storage) {
        (false, _) => String::new(),
        (true, Storage::Standalone) => {
            format!("\nWHEN EXISTS (SELECT 1 FROM {name} WHERE {} = {old_link})", fts.list(&[index.link]))
        }
        (true, _) => format!(
            "\nWHEN EXISTS (SELECT 1 FROM {} WHERE id = {old_link})",
            quote::name(&format!("{}_docsize", fts.name))
        ),
    };
    let slots = [("event", &*event.keyword().to_uppercase()), ("when", &when), ("statements", &statements)];
    object(
        "trigger",
        &format!("tidy_{}_{}", fts.name, event.keyword()),
        &index.host,
        include_str!("../../sql/triggers/search.sql"),
        &slots,
    )
}
