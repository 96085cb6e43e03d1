//! Writes the SQL of the views and triggers that set-up stores. All of it runs without the extension.

use std::rc::Rc;

use crate::db::quote::{self, fill};
use crate::db::{Db, NO_PARAMS};
use crate::error::{Result, catch_permanent};
use crate::fts::SearchIndex;
use crate::ledger::{ENTRY, Ledger};
use crate::profile::{Action, Profile};
use crate::schema::{Object, Table};
use crate::store;
use crate::survey::Survey;
use crate::syntax::definition;
use crate::syntax::lexer::lex;
use crate::syntax::trigger::Event;
use crate::time::TimeFormat;
use crate::warning::{Warnings, caution};

const ORIENT: &str = "orient_events";

/// The table of `orient_events` and of the `event_…` functions.
pub fn events_table(db: &Db) -> Result<String> {
    let sql = "SELECT tbl_name FROM main.tidy_meta AS chosen JOIN main.sqlite_master ON tbl_name = chosen.value \
               WHERE chosen.name = 'events' AND type = 'table'";
    let chosen = if store::format(db, "main")?.is_some() { db.first(sql, NO_PARAMS)? } else { None };
    Ok(chosen.map_or("events".to_owned(), |row| row.string(0)))
}

/// Makes a table the events table, or stops it being that.
pub fn choosing_events_sql(table: &str, is_events: bool) -> String {
    let table = quote::string(table);
    let is_chosen = format!("FROM tidy_meta WHERE name = 'events' AND value = {table}");
    if is_events {
        format!("REPLACE INTO tidy_meta SELECT 'events', {table} WHERE NOT EXISTS (SELECT 1 {is_chosen})")
    } else {
        format!("DELETE {is_chosen}")
    }
}

/// Whether one of our views is a table's. It goes by the view's own text, which a rename of the table rewrites.
pub fn is_view_of(view: &Object, table: &str) -> bool {
    let reads_table =
        || lex(&view.sql).windows(2).find(|pair| pair[0].is("from")).is_some_and(|pair| pair[1].names(table));
    ["active", "audit"].iter().any(|suffix| view.is_named(&format!("{table}_{suffix}")))
        || (view.is_named(ORIENT) && reads_table())
}

/// drizzle-kit can read a view only if its query is on one line.
fn on_one_line(view: Object) -> Object {
    let mut sql = view.sql.clone();
    for pair in lex(&view.sql).windows(2).rev() {
        let gap = pair[0].end()..pair[1].start;
        if view.sql[gap.clone()].contains('\n') {
            sql.replace_range(gap, " ");
        }
    }
    Object { sql, ..view }
}

/// A time as Unix seconds. Without a `format`, a number that looks like another format's is NULL where it `must_be_sure`.
pub fn seconds_sql(field: &str, format: Option<TimeFormat>, must_be_sure: bool) -> String {
    let count = match format.map(TimeFormat::scale) {
        Some(Some((step, epoch))) => format!("({field} - {epoch:?}) * {:?}", step / 1e6),
        Some(None) => {
            format!("0 + strftime('%s', printf('%.4s-%.2s-%.2s', {field}, substr({field}, 5), substr({field}, 7)))")
        }
        None => {
            let unsure =
                TimeFormat::LOOKALIKES.iter().filter(|(format, _)| must_be_sure && *format != TimeFormat::Apple);
            let unsure = unsure
                .map(|(_, range)| format!("WHEN {field} + 0 BETWEEN {:?} AND {:?} THEN NULL ", range.start, range.end));
            let units = format!(
                "WHEN abs({field} + 0.0) < 1e11 THEN 1.0 WHEN abs({field} + 0.0) < 1e14 THEN 1e3 WHEN abs({field} + 0.0) < 1e17 THEN 1e6"
            );
            format!("{field} / (CASE {}{units} ELSE 1e9 END)", quote::join(unsure, ""))
        }
    };
    fill(include_str!("../../../sql/seconds.sql"), &[("time", field), ("count", &count)])
}

pub fn views(survey: &Survey, profile: &Profile, ledger: &Ledger, warnings: &mut Warnings) -> Result<Vec<Object>> {
    let (table, row) = (&*profile.table, &ledger.row());
    let state = ledger.state_from(row, &format!("{ENTRY}.state"));
    let mut views = vec![
        Object::ours(
            "view",
            &format!("{}_active", table.name),
            table,
            include_str!("../../../sql/views/active.sql"),
            &[("is_live", &ledger.is_live_sql(false))],
        ),
        Object::ours(
            "view",
            &format!("{}_audit", table.name),
            table,
            include_str!("../../../sql/views/audit.sql"),
            &[("state", &state), ("holds", &ledger.holds_sql(row))],
        ),
    ];
    if events_table(survey.catalog.db)?.eq_ignore_ascii_case(&table.name) {
        let time = profile.time.map(|at| time_order(survey, table, at, warnings)).transpose()?;
        let order =
            quote::join(time.into_iter().chain(table.fields(row, &table.locator)).map(|term| term + " DESC"), ", ");
        let slots = [("is_shown", &*ledger.is_live_sql(true)), ("newest_first", &order)];
        views.push(Object::ours("view", ORIENT, table, include_str!("../../../sql/views/orient.sql"), &slots));
    }
    Ok(views.into_iter().map(on_one_line).collect())
}

/// Sorting by the column itself lets an index serve, also one on an agent and the time. But it is only right while all
/// its values are spelled alike.
fn time_order(survey: &Survey, table: &Table, at: usize, warnings: &mut Warnings) -> Result<String> {
    let (db, field) = (survey.catalog.db, &table.fields(&quote::name(&table.name), &[at])[0]);
    let has_column = |index: &&Object| {
        let terms = definition::index_terms(&index.sql).unwrap_or_default().0;
        terms.iter().any(|term| lex(term).first().is_some_and(|first| first.names(&table.columns[at].name)))
    };
    let is_theirs =
        |index: &&Object| index.is_index() && index.table.eq_ignore_ascii_case(&table.name) && !index.is_ours();
    let is_in_unique = table.uniques(survey.catalog)?.iter().any(|unique| unique.columns.contains(&at));
    if !is_in_unique && survey.catalog.objects.iter().filter(is_theirs).find(has_column).is_none() {
        return Ok(seconds_sql(field, None, false));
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
    caution!(
        warnings,
        SetUp,
        "{}.{} spells its times in several ways, so orient_events sorts without its index; rewrite them alike and set up again",
        table.name,
        table.columns[at].name
    );
    Ok(seconds_sql(field, None, false))
}

/// `None` where a retirement rests on nothing but the row's text.
pub fn update_trigger(profile: &Profile, ledger: &Ledger) -> Option<Object> {
    let table = &profile.table;
    let rested_on = table.declared().into_iter().filter(|&at| ledger.rests_on(at) && !table.key.contains(&at));
    let (text, others): (Vec<usize>, Vec<usize>) = rested_on.partition(|at| profile.text_columns().contains(at));
    let are_same = |columns: &[usize]| {
        let is_same = |column: String| format!("new.{column} IS old.{column} COLLATE BINARY");
        quote::join(table.quoted(columns).into_iter().map(is_same), " AND ")
    };
    let is_moved = format!("NOT ({}) AND {}", are_same(&others), are_same(&[&table.key[..], &text].concat()));
    let slots = [
        ("columns", &*table.list(&others)),
        ("is_moved", &is_moved),
        ("table_name", &quote::string(&table.name)),
        ("new_key", &ledger.key_sql("new")),
        ("new_time", &ledger.time_sql("new")),
        ("new_text", &ledger.text_sql("new")),
        ("old_state", &ledger.entry_sql("old", "state")),
    ];
    let (name, template) = (format!("tidy_{}_updated", table.name), include_str!("../../../sql/triggers/updated.sql"));
    (!others.is_empty()).then(|| Object::ours("trigger", &name, table, template, &slots))
}

pub fn delete_trigger(survey: &Survey, profile: &Profile, ledger: &Ledger, warnings: &mut Warnings) -> Result<Object> {
    let table = &profile.table;
    let mut unlink = String::new();
    for reference in &survey.known(table)?.references {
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
        if let Some(index) = catch_permanent(survey.indexes(table))?.unwrap_or_default().iter().find(is_harmed) {
            caution!(
                warnings,
                SetUp,
                "no trigger nulls {} on delete, because the update triggers of {} do not keep its search index {} true; see tidy_doctor",
                reference.label(),
                table.name,
                index.fts.name
            );
            continue;
        }
        if !table.is_indexed(survey.catalog.db, &reference.columns, reference.condition.as_deref())? {
            let label = reference.label();
            caution!(
                warnings,
                SetUp,
                "{label} has no index, so each row that the application deletes scans the table; tidy_doctor gives the index"
            );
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
    Ok(Object::ours(
        "trigger",
        &format!("tidy_{}_deleted", table.name),
        table,
        include_str!("../../../sql/triggers/deleted.sql"),
        &slots,
    ))
}
