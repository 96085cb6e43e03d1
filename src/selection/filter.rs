//! A selection by conditions, all of which must hold.

use std::rc::Rc;

use rusqlite::types::ValueRef;
use serde::Deserialize;

use super::age::Ages;
use super::keep_last::KeepLast;
use super::{Row, RowReader, Selected};
use crate::db::value::to_bytes;
use crate::db::{Record, quote};
use crate::error::{Result, fail};
use crate::fts::{self, SearchIndex};
use crate::json::{self, Json};
use crate::ledger::Ledger;
use crate::profile::clock::Need;
use crate::profile::layer::TermOption;
use crate::profile::{Profile, term};
use crate::schema::predicate::{Sql, holds_sql};
use crate::survey::Survey;
use crate::text::pattern;
use crate::time::Span;
use crate::warning::caution;

#[derive(Clone, Default, Deserialize)]
pub struct Filter {
    #[serde(rename = "where")]
    pub condition: Option<Sql>,
    #[serde(rename = "match")]
    pub query: Option<String>,
    pub retired: Option<bool>,
    pub older_than: Option<Span>,
    pub regex: Option<String>,
    pub keep_last: Option<usize>,
    pub per: Option<Vec<TermOption>>,
    pub order_by: Option<Sql>,
}

holds_sql!(Filter: condition, per, order_by);

impl Filter {
    pub fn read(json: &Json) -> Result<Self> {
        let filter: Self = json::read("the selection", json)?;
        let values = || json.as_object().into_iter().flat_map(|fields| fields.values());
        // A null may be a variable that was never set, and dropping it would select more than was meant.
        if values().next().is_none() || values().any(Json::is_null) || filter.regex.as_deref() == Some("") {
            fail!(Invalid, "the selection {json} says too little; to select every row, write {{\"where\":\"1\"}}");
        }
        if filter.retired == Some(false) && values().count() == 1 {
            fail!(Invalid, "\"retired\":false alone would select every live row; add a \"where\"");
        }
        if filter.keep_last.is_none() && (filter.per.is_some() || filter.order_by.is_some()) {
            fail!(Invalid, "\"per\" and \"order_by\" count only with \"keep_last\"; add it, or drop them");
        }
        filter.regex.as_deref().map(pattern::compile).transpose()?;
        Ok(filter)
    }

    pub(super) fn select(&self, survey: &Survey, profile: &Profile, reader: &RowReader) -> Result<Selected> {
        let catalog = survey.catalog;
        let own = self.condition.as_ref().map(|sql| sql.expression(catalog, &profile.table, "where")).transpose()?;
        let condition =
            quote::join(own.iter().cloned().chain(self.other_conditions(survey, profile, &reader.ledger)?), " AND ");
        let mut selected = Selected { condition: own, ..Selected::default() };
        let (mut rows, query) = (Vec::new(), self.query.as_deref().map(ValueRef::from));
        let outcome = if self.older_than.is_none() && self.regex.is_none() && self.keep_last.is_none() {
            reader.each_where(&condition, query, |row| rows.push(row))
        } else {
            let locators = self.sift(survey, profile, &reader.ledger, &condition, &mut selected);
            locators.and_then(|locators| reader.each_by_locator(&locators, |row| rows.push(row)))
        };
        outcome.map_err(|error| match query {
            Some(_) if error.kind == crate::error::ErrorKind::Sqlite => {
                error.advise("in \"match\", put words with punctuation in double quotes")
            }
            _ => error,
        })?;
        for Row { key, .. } in rows.extract_if(.., |row| row.key.has_null()) {
            selected.skipped.push(&key, "its key is NULL");
        }
        Ok(Selected { rows, ..selected })
    }

    fn other_conditions(&self, survey: &Survey, profile: &Profile, ledger: &Ledger) -> Result<Vec<String>> {
        let table = &profile.table;
        let mut parts = vec![match self.retired {
            Some(true) => ledger.is_retired_sql(),
            Some(false) => ledger.is_live_sql(false),
            None => "1".to_owned(),
        }];
        if self.query.is_some() {
            let matches = |index: &Rc<SearchIndex>| {
                let (fts, link) = (&index.fts, index.fts.list(&[index.link]));
                let column = table.list(&[index.host_link]);
                format!("{column} IN (SELECT {link} FROM {} WHERE {} MATCH ?1)", fts.sql_name, quote::name(&fts.name))
            };
            let indexes = fts::indexes_of(survey.catalog, table, &[])?;
            if indexes.is_empty() {
                fail!(
                    Invalid,
                    "\"match\" needs a full-text index on {}; use \"where\" with LIKE, or add one with tidy_setup's \"fts\"",
                    table.name
                );
            }
            parts.push(format!("({})", quote::join(indexes.iter().map(matches), " OR ")));
        }
        Ok(parts)
    }

    /// The locators of the rows that also meet the conditions which SQL cannot state.
    fn sift(
        &self,
        survey: &Survey,
        profile: &Profile,
        ledger: &Ledger,
        condition: &str,
        selected: &mut Selected,
    ) -> Result<Vec<Record>> {
        let (db, table) = (survey.catalog.db, &profile.table);
        let age = self
            .older_than
            .map(|age| profile.require_clock(db, "older_than", Need::Dates).map(|(_, clock)| (clock, age.ago())))
            .transpose()?;
        let regex = self
            .regex
            .as_deref()
            .map(|regex| profile.require_text().and_then(|()| Ok(pattern::compile(regex)?)))
            .transpose()?;
        let mut series = self.keep_last.map(|count| KeepLast::new(survey, profile, ledger, self, count)).transpose()?;
        let texts = if regex.is_some() { term::sql_of(table, &profile.text) } else { Vec::new() };
        let time = profile.time.map_or("NULL".to_owned(), |at| table.list(&[at]));
        let ranking = series.as_ref().map(KeepLast::columns).unwrap_or_default();
        let ages = Ages::new(survey, profile, ledger)?;
        selected.cutoff = age.as_ref().map(|(_, cutoff)| *cutoff);
        let columns = [vec![time], table.quoted(&table.locator), ages.columns.clone(), texts.clone(), ranking].concat();

        let (mut locators, mut dated, mut undated) = (Vec::new(), 0, 0);
        let mut visit = |values: &[ValueRef]| {
            let (locator, rest) = values[1..].split_at(table.locator.len());
            let (signs_of_life, rest) = rest.split_at(ages.columns.len());
            let (texts, ranking) = rest.split_at(texts.len());
            let matches = |regex: &pattern::Pattern| {
                texts.iter().any(|text| *text != ValueRef::Null && regex.is_match(&to_bytes(*text)))
            };
            if !regex.as_ref().is_none_or(matches) {
                return Ok(());
            }
            let mut is_old = true;
            if let Some((clock, cutoff)) = &age {
                let at = clock.read_date(values[0]);
                *(if at.is_some() { &mut dated } else { &mut undated }) += 1;
                is_old = at.is_some_and(|at| ages.latest(at, signs_of_life) < *cutoff);
            }
            match &mut series {
                Some(series) => {
                    // Without times there is no telling where its copies stood, so a survivor stays.
                    let may_go = is_old && (series.goes_by_time() || !ages.is_renewed(signs_of_life));
                    series.add(locator, values[0], ages.renewed(signs_of_life), ranking, may_go)
                }
                None if is_old => locators.push(Record::of(locator)),
                None => {}
            }
            Ok(())
        };
        let query = self.query.as_deref().map(ValueRef::from);
        if self.order_by.is_some() {
            // A window function cannot be an argument of the scan's aggregate.
            db.prepare(&format!("SELECT {} FROM {} WHERE {condition}", columns.join(", "), table.sql_name))?
                .each(query, &mut visit)?;
        } else {
            db.scan(&columns, &table.sql_name, condition, query, &mut visit)?;
        }
        if dated == 0 && undated > 0 {
            fail!(
                Ambiguous,
                "\"older_than\" can read the time of no row of {}; name another column in \"time\", or give \"time_format\"",
                table.name
            );
        } else if undated > 0 {
            caution!(
                selected.warnings,
                Unreadable,
                "\"older_than\" leaves {} of {} with no time that can be read",
                crate::error::counted(undated, "row"),
                table.name
            );
        }
        Ok(match series {
            Some(series) => series.surplus(selected)?,
            None => locators,
        })
    }
}
