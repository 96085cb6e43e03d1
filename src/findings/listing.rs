//! The rows of a finding as a clean's report lists them. Their texts are read before the batch is written.

use indexmap::IndexMap;
use serde::Serialize;

use super::Finding;
use super::examples;
use crate::db::Record;
use crate::db::value::key_json;
use crate::error::Result;
use crate::find;
use crate::json::Json;
use crate::rules::copies;
use crate::survey::Survey;

/// One row, or the copies of one survivor.
#[derive(Serialize)]
pub struct Entry {
    ids: Vec<Json>,
    keep_id: Option<Json>,
    text: String,
    /// Left out where the survivor reads the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    keep_text: Option<String>,
    #[serde(skip)]
    keys: Vec<Record>,
}

/// At most `limit` entries, the largest first. They name no row until they are [`settle`]d.
pub fn entries(survey: &Survey, finding: &Finding, limit: usize) -> Result<Vec<Entry>> {
    let Some(table) = &finding.table else { return Ok(Vec::new()) };
    let mut groups: IndexMap<&Record, (Option<&Record>, Vec<&Record>)> = IndexMap::new();
    for row in &finding.rows {
        let group = row.survivor.as_ref().filter(|_| finding.rule == copies::COPIES.name).unwrap_or(&row.key);
        groups.entry(group).or_insert((row.survivor.as_ref(), Vec::new())).1.push(&row.key);
    }
    groups.sort_by_cached_key(|_, (_, keys)| std::cmp::Reverse(keys.len()));
    let mut texts = finding.texts(survey, table)?;
    let mut short = |key: &Record| texts.stored(key).map(|stored| examples::short(&find::shown(stored.values())));
    let entry = |(survivor, keys): (Option<&Record>, Vec<&Record>)| {
        let text = short(keys[0])?;
        let keep_text = survivor.map(&mut short).transpose()?.filter(|kept| *kept != text);
        let keys = keys.into_iter().cloned().collect();
        Ok(Entry { ids: Vec::new(), keep_id: survivor.map(key_json), text, keep_text, keys })
    };
    groups.into_values().take(limit).map(entry).collect()
}

/// Leaves the rows that the batch does take. `survivor_of` is `None` for any other.
pub fn settle<'r>(entries: &mut Vec<Entry>, survivor_of: impl Fn(&Record) -> Option<Option<&'r Record>>) {
    for entry in entries.iter_mut() {
        for (key, survivor) in entry.keys.iter().filter_map(|key| Some((key, survivor_of(key)?))) {
            entry.ids.push(key_json(key));
            // Where another finding takes the survivor, its rows go on into that one's.
            if let Some(end) = survivor.map(key_json).filter(|end| entry.keep_id.as_ref() != Some(end)) {
                (entry.keep_id, entry.keep_text) = (Some(end), None);
            }
        }
    }
    entries.retain(|entry| !entry.ids.is_empty());
}
