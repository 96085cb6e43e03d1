//! Decides which triggers of ours a table needs to keep its search indexes true. `fts::triggers` writes their SQL.

use std::rc::Rc;

use super::objects;
use crate::error::Result;
use crate::fts::{self, SearchIndex};
use crate::schema::{Catalog, Object, Table};
use crate::survey::Survey;
use crate::syntax::trigger::Event;

/// True for a trigger that writes to a virtual table, or notes rows for one that does.
pub fn keeps_search(catalog: &Catalog, object: &Object) -> bool {
    let trigger = catalog.triggers().ok().and_then(|all| all.iter().find(|(other, _)| other == object));
    let is_for_search = |target: &str| catalog.module(target).is_some() || target == fts::triggers::DISPLACED;
    trigger.is_some_and(|(_, trigger)| trigger.writes().any(|write| is_for_search(&write.target)))
}

/// The index triggers that we have made for a table, as we would write them now.
pub fn own_triggers(survey: &Survey, table: &Rc<Table>) -> Result<Vec<Object>> {
    let catalog = survey.catalog;

    let mut triggers = Vec::new();
    if objects::of_table(catalog, &table.name).iter().any(|object| keeps_search(catalog, object)) {
        for index in fts::indexes_of(catalog, table, &[])? {
            for event in Event::ALL {
                if let Some(effect) = index.on(event).find(|effect| catalog.is_own_trigger(&effect.trigger.name)) {
                    triggers.extend(fts::triggers::keeping(catalog, &index, event, effect.trigger.when.is_some())?);
                }
            }
        }
    }
    Ok(triggers)
}

/// Rewrites the index triggers that we have made for a table, where we would now write them otherwise.
pub fn renew_search_triggers(survey: &Survey, name: &str) -> Result<()> {
    let catalog = survey.catalog;
    let mut old = objects::of_table(catalog, name);
    old.retain(|object| keeps_search(catalog, object));
    if old.is_empty() {
        Ok(())
    } else {
        objects::replace(catalog, &old, &own_triggers(survey, &catalog.table(name)?)?)?;
        fts::keys::refresh(catalog.db, name)
    }
}

/// The search indexes that triggers of ours on a table write to.
pub fn kept_by_us(catalog: &Catalog, table: &str) -> Result<Vec<String>> {
    let ours = catalog.triggers_on(table)?.into_iter().filter(|(object, _)| object.is_ours());
    let targets = ours.flat_map(|(_, trigger)| trigger.writes()).map(|write| write.target.clone());
    Ok(indexmap::IndexSet::<String>::from_iter(targets.filter(|name| catalog.module(name).is_some()))
        .into_iter()
        .collect())
}

/// These indexes, and the tables in which they keep their data.
pub fn tables_of(catalog: &Catalog, indexes: &[String]) -> Vec<String> {
    let is_index = |name: &str| indexes.iter().any(|index| index.eq_ignore_ascii_case(name));
    let is_data =
        |name: &str| catalog.is_shadow(name) && name.rsplit_once('_').is_some_and(|(index, _)| is_index(index));
    let names = catalog.objects.iter().filter(|object| object.is_table()).map(|table| table.name.clone());
    names.filter(|name| is_index(name) || is_data(name)).collect()
}

/// The triggers that these indexes lack. Each index that holds every row in full is added to `whole`.
pub fn triggers(
    survey: &Survey,
    table: &Rc<Table>,
    indexes: &[String],
    whole: &mut Vec<String>,
) -> Result<Vec<Object>> {
    let mut triggers = Vec::new();
    for name in indexes.iter().filter(|name| survey.catalog.has_table(name)) {
        triggers.extend(missing_triggers(survey, &fts::named(survey.catalog, table, name)?, whole)?);
    }
    Ok(triggers)
}

/// Brings an index into step, and returns triggers for the events that have none.
fn missing_triggers(survey: &Survey, index: &Rc<SearchIndex>, whole: &mut Vec<String>) -> Result<Vec<Object>> {
    let mut triggers = Vec::new();
    if index.unhandled().is_empty() {
        return Ok(triggers);
    }
    let health = survey.health(index, index.effects.is_empty())?;
    health.mend(survey.catalog.db)?;
    if health.is_whole() && !whole.contains(&index.fts.name) {
        whole.push(index.fts.name.clone());
    }
    for event in index.unhandled() {
        triggers.extend(fts::triggers::keeping(survey.catalog, index, event, health.is_partial)?);
    }
    Ok(triggers)
}
