//! Columns that look like references by their names, though nothing says that they are. They are never changed.

use std::cell::LazyCell;
use std::rc::Rc;

use foldhash::HashSet;

use super::Survey;
use super::links::{each_target, filled};
use crate::db::{NO_PARAMS, Record, quote};
use crate::error::Result;
use crate::profile::reference::{self, Action, Reference};
use crate::schema::Table;
use crate::text::json_path::JsonPath;

/// `memories` gives `memory`, `events` gives `event`, and `memory_fragments` also `fragment`.
fn stems(table: &str) -> Vec<String> {
    let name = table.to_lowercase();
    let singular =
        name.strip_suffix("ies").map_or_else(|| name.trim_end_matches('s').to_owned(), |stem| format!("{stem}y"));
    let last_word = singular.rsplit('_').next().unwrap_or_default().to_owned();
    vec![name, singular, last_word]
}

/// `sourceEventId` becomes `_source_event_id`, so that every word starts with an underscore.
fn worded(column: &str) -> String {
    let mut worded = String::from("_");
    let mut previous = '_';
    for c in column.chars() {
        worded.extend((c.is_uppercase() && previous.is_lowercase()).then_some('_'));
        worded.extend(c.to_lowercase());
        previous = c;
    }
    worded
}

pub fn of(survey: &Survey, parent: &Rc<Table>) -> Result<Vec<Reference>> {
    let catalog = survey.catalog;
    let profile = survey.profile(parent)?;
    let known = reference::reachable(catalog, &profile)?.0;
    let stems = stems(&parent.name);
    let mut suspects = Vec::new();
    if parent.key.len() != 1 {
        return Ok(suspects);
    }
    let is_settled = |name: &str| {
        profile
            .reference_options()
            .iter()
            .any(|json| json["table"].as_str().is_some_and(|t| t.eq_ignore_ascii_case(name)))
    };
    let virtual_tables = catalog.modules().iter().filter(|(name, module)| {
        module.is_known()
            && module.option("content").is_none()
            && !is_settled(name)
            && !catalog.feeds_index(parent, name).unwrap_or(false)
    });
    let indexes = survey.indexes(parent).unwrap_or_default();
    let names = catalog.user_tables().map(|table| (&table.name, table.sql.to_lowercase()));
    // Reading a table's columns is slow enough to be worth a look at its SQL first.
    let names = names
        .filter(|(_, sql)| stems.iter().map(String::as_str).chain(["_table", "_type"]).any(|stem| sql.contains(stem)));
    for name in names.map(|(name, _)| name).chain(virtual_tables.map(|(name, _)| name)) {
        let child = match catalog.table(name) {
            Err(error) if error.is_lasting() => continue,
            other => other?,
        };
        if indexes.iter().any(|index| index.fts.name == child.name) {
            continue;
        }
        for at in child.all() {
            let is_declared = catalog
                .foreign_keys()?
                .iter()
                .any(|key| key.child == child.name && key.columns.iter().any(|c| child.find(c) == Some(at)));
            let is_known = known.iter().any(|known| known.child.name == child.name && known.columns.contains(&at));
            if !(is_declared || is_known || child.name == parent.name && parent.key == [at]) {
                suspects.extend(suspect(parent, &stems, &child, at));
            }
        }
    }
    Ok(suspects)
}

fn suspect(parent: &Rc<Table>, stems: &[String], child: &Rc<Table>, at: usize) -> Option<Reference> {
    let name = worded(&child.columns[at].name);
    let plain = || Reference::plain(parent, parent.key.clone(), child.clone(), vec![at]);
    let ends_with = |suffix: &str| stems.iter().any(|stem| name.ends_with(&format!("_{stem}_{suffix}")));
    if child.module.is_some() && child.locator == [at] {
        let table = worded(&child.name) + "_";
        let is_named_for_parent = stems.iter().any(|stem| table.contains(&format!("_{stem}_")));
        let targets = parent
            .rowid
            .filter(|_| name == "_rowid" && !parent.has_integer_key())
            .map_or(parent.key.clone(), |rowid| vec![rowid]);
        return (is_named_for_parent || ends_with("id")).then(|| Reference {
            action: Some(Action::Delete),
            targets,
            ..plain()
        });
    }
    let prefix = child.columns[at].name.strip_suffix("_id");
    let sibling = |suffix: &str| child.find(&format!("{}_{suffix}", prefix?));
    let is_named_so =
        ["id", "id_a", "id_b"].into_iter().any(ends_with) || (child.name == parent.name && name == "_parent_id");
    // Beside `target_table`, `target_id` points wherever that says.
    if is_named_so && sibling("table").is_none() {
        return Some(plain());
    }
    if ends_with("ids") {
        return Some(Reference { json: JsonPath::parse("$").ok(), ..plain() });
    }
    let kind = sibling("table").or(sibling("type"))?;
    let mut kinds = vec![quote::string(&parent.name), quote::string(&stems[1])];
    kinds.dedup();
    Some(Reference { condition: Some(format!("({} IN ({}))", child.list(&[kind]), kinds.join(", "))), ..plain() })
}

/// Visits each parent value that a reference's column holds, once for each row.
pub fn each_value(
    survey: &Survey,
    reference: &Reference,
    mut visit: impl FnMut(Vec<Record>) -> Result<()>,
) -> Result<()> {
    let Reference { child, columns, condition, .. } = reference;
    let sql = format!(
        "SELECT {} FROM {} WHERE {}",
        child.list(columns),
        child.sql_name,
        filled(child, columns, condition.as_deref())
    );
    survey.catalog.db.prepare(&sql)?.each(NO_PARAMS, |values| {
        let mut targets = Vec::new();
        each_target(reference, values, &mut |target| targets.push(target));
        visit(targets)
    })
}

/// The `references` option that would make a suspect count.
pub fn option(suspect: &Reference) -> serde_json::Value {
    let mut json = suspect.to_json();
    if suspect.action.is_some() {
        json["action"] = "delete".into();
    }
    serde_json::json!([json])
}

/// Warns of each suspect that holds one of the removed keys.
pub fn warnings(survey: &Survey, parent: &Rc<Table>, removed: impl Iterator<Item = Record>) -> Result<Vec<String>> {
    let removed = LazyCell::new(|| removed.collect::<HashSet<Record>>());
    let mut warnings = Vec::new();
    for suspect in of(survey, parent)? {
        let mut rows = 0;
        each_value(survey, &suspect, |targets| {
            rows += usize::from(suspect.targets != parent.key || targets.iter().any(|target| removed.contains(target)));
            Ok(())
        })?;
        if rows > 0 {
            warnings.push(format!(
                "{} looks like a reference to these rows in {rows} row(s), and is left as it is; to follow it, add \"references\":{}",
                suspect.label(),
                option(&suspect)
            ));
        }
    }
    Ok(warnings)
}
