//! Writes the SQL of the views and triggers that set-up stores. All of it runs without the extension.

use std::rc::Rc;

use crate::db::NO_PARAMS;
use crate::db::quote::{self, fill};
use crate::error::{Result, catch_permanent};
use crate::fts::SearchIndex;
use crate::ledger::{ENTRY, Ledger};
use crate::profile::{Action, Profile};
use crate::schema::{Object, Table};
use crate::survey::Survey;
use crate::syntax::trigger::Event;
use crate::time::TimeFormat;
use crate::warning::{Warnings, caution};

pub fn view_names(table: &str) -> Vec<String> {
    let orient = table.eq_ignore_ascii_case("events").then(|| "orient_events".to_owned());
    [format!("{table}_active"), format!("{table}_audit")].into_iter().chain(orient).collect()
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
    let names = view_names(&table.name);
    let state = ledger.state_from(row, &format!("{ENTRY}.state"));
    let mut views = vec![
        Object::ours(
            "view",
            &names[0],
            table,
            include_str!("../../../sql/views/active.sql"),
            &[("is_live", &ledger.is_live_sql(false))],
        ),
        Object::ours(
            "view",
            &names[1],
            table,
            include_str!("../../../sql/views/audit.sql"),
            &[("state", &state), ("holds", &ledger.holds_sql(row))],
        ),
    ];
    if let Some(name) = names.get(2) {
        let time = profile.time.map(|at| time_order(survey, table, at, warnings)).transpose()?;
        let order = quote::join(time.into_iter().chain(table.fields(row, &table.key)).map(|term| term + " DESC"), ", ");
        let slots = [("is_shown", &*ledger.is_live_sql(true)), ("newest_first", &order)];
        views.push(Object::ours("view", name, table, include_str!("../../../sql/views/orient.sql"), &slots));
    }
    Ok(views)
}

/// Sorting by the column itself lets its index serve, but is only right while all its values are spelled alike.
fn time_order(survey: &Survey, table: &Table, at: usize, warnings: &mut Warnings) -> Result<String> {
    let (db, field) = (survey.catalog.db, &table.fields(&quote::name(&table.name), &[at])[0]);
    if !table.is_indexed(db, &[at], None)? {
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
