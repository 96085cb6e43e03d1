//! Looks into each virtual table once the rows are erased. A preview can tell only of those that erasing will not change.

use super::places::Places;
use crate::error::{Result, catch_permanent};
use crate::ops::upkeep::leftovers;
use crate::ops::upkeep::needle::Needle;
use crate::schema::Catalog;
use crate::survey::Survey;
use crate::syntax::definition::Module;
use crate::warning::{Warnings, caution};

const REBUILD: &str = "have the application rebuild it";

pub fn check(
    survey: &Survey,
    needle: &Needle,
    applies: bool,
    merged_indexes: &[String],
    places: &mut Places,
    warnings: &mut Warnings,
) -> Result<()> {
    let catalog = survey.catalog;
    let (unclaimed, unchecked) = (leftovers::unclaimed_indexes(survey)?, leftovers::unchecked_indexes(survey)?);
    for (name, module) in catalog.modules() {
        let has_texts = module.option("content").is_some_and(|content| !content.is_empty());
        let doubt = match (unclaimed.contains(name), unchecked.contains(name)) {
            (false, false) => None,
            _ if applies && has_texts && leftovers::is_in_step(catalog.db, name, module)? => None,
            (true, _) => Some(format!("no table is known to fill the search index {name}")),
            _ => Some(format!("the search index {name} cannot be checked against its table")),
        };
        if let Some(doubt) = &doubt {
            caution!(
                warnings,
                NotChecked,
                "{doubt}, so an old entry may keep the text inside a longer word; {REBUILD}"
            );
        }
        if !applies && !unclaimed.contains(name) && catch_permanent(catalog.table(name))?.is_ok() {
            continue;
        }
        let is_merged = merged_indexes.contains(name);
        if let Some((why, rows)) = remains(catalog, name, module, needle, is_merged)? {
            places.add_unreached(name, None, why, rows);
        } else if module.is_full_text() && !is_merged {
            places.add_unreached(name, None, "it keeps the words of deleted rows; load the extension that it needs", 0);
        } else if doubt.is_some() && needle.literal().is_none() && (applies || !has_texts) {
            places.add_unreached(name, None, &format!("it may keep a match that no row has; {REBUILD}"), 0);
        }
    }
    Ok(())
}

/// How a table is seen to hold the text, and in how many rows.
fn remains(
    catalog: &Catalog,
    name: &str,
    module: &Module,
    needle: &Needle,
    can_be_searched: bool,
) -> Result<Option<(&'static str, usize)>> {
    if can_be_searched && let entries @ 1.. = leftovers::matches(catalog.db, name, module, needle)? {
        return Ok(Some((
            "a search still finds its words, in another spelling or in a row that was not reached",
            entries,
        )));
    }
    let rows = leftovers::in_storage(catalog, name, module, needle)?;
    Ok((rows > 0).then_some(("it is in this virtual table's own storage; load its extension, or rebuild it", rows)))
}
