//! The texts by which a reader knows a finding's rows. A secret is masked in all of them.

use std::rc::Rc;

use indexmap::IndexMap;

use crate::db::{Query, Record};
use crate::error::Result;
use crate::find;
use crate::profile::term;
use crate::rules::Listed;
use crate::schema::Table;
use crate::survey::Survey;
use crate::text::secrets;

const EXAMPLES: usize = 3;
const EXAMPLE_CHARS: usize = 60;
/// Where rows have no survivors to be grouped by, the texts of so many are.
const COMPARED_ROWS: usize = 200;

/// Fetches rows' texts.
pub struct Texts<'a>(Query<'a>);

impl<'a> Texts<'a> {
    /// A table with no text is shown by its other columns.
    pub fn new(survey: &Survey<'a>, table: &Rc<Table>) -> Result<Self> {
        let mut columns = if table.module.is_some() {
            table.quoted(&table.key)
        } else {
            term::sql_of(table, &survey.profile(table)?.text)
        };
        if columns.is_empty() {
            let shown = |name: &String| format!("CASE WHEN typeof({name}) <> 'blob' THEN {name} END");
            columns.extend(table.quoted(&table.declared()).iter().map(shown));
        }
        let sql = format!("SELECT {} FROM {} WHERE {}", columns.join(", "), table.sql_name, table.matching(&table.key));
        survey.catalog.db.prepare(&sql).map(Self)
    }

    /// As stored, since long values can then wait on disk.
    pub fn stored(&mut self, key: &Record) -> Result<Record> {
        Ok(self.0.first(key.values())?.unwrap_or_default())
    }

    fn quoted(&mut self, key: &Record) -> Result<String> {
        Ok(format!("\"{}\"", short(&find::shown(self.stored(key)?.values()))))
    }

    /// Two texts, each from a little before the place at which they part.
    fn contrasted(&mut self, key: &Record, other: &Record) -> Result<String> {
        let mut read = |key| self.stored(key).map(|row| secrets::masked(&find::shown(row.values())).into_owned());
        let texts = [read(key)?, read(other)?];
        let shared = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
        let skipped = if shared < EXAMPLE_CHARS * 2 / 3 { 0 } else { shared - EXAMPLE_CHARS / 4 };
        let [own, staying] = texts.map(|text| {
            let rest = short(&String::from_iter(text.chars().skip(skipped)));
            if skipped > 0 { format!("…{rest}") } else { rest }
        });
        Ok(format!("\"{own}\" → \"{staying}\""))
    }
}

/// One short line.
pub fn short(text: &str) -> String {
    let masked = secrets::masked(text);
    let mut line =
        masked.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars).filter(|c| !c.is_control());
    let start = String::from_iter(line.by_ref().take(EXAMPLE_CHARS));
    if line.next().is_some() { start + "…" } else { start }
}

/// Like `"Lives in Oslo" ×9`, or `"Lives in Oslo" → "Lives in Lima"` where the survivor says something else.
pub fn of(texts: &mut Texts, rows: &[Listed]) -> Result<Vec<String>> {
    let mut groups: IndexMap<&Record, (usize, &Record)> = IndexMap::new();
    let mut counted: IndexMap<String, usize> = IndexMap::new();
    for (at, Listed { key, survivor, .. }) in rows.iter().enumerate() {
        match survivor {
            Some(survivor) => groups.entry(survivor).or_insert((0, key)).0 += 1,
            None if at < COMPARED_ROWS => *counted.entry(texts.quoted(key)?).or_default() += 1,
            None => {}
        }
    }
    groups.sort_by_cached_key(|_, (count, _)| std::cmp::Reverse(*count));
    for (survivor, (count, key)) in groups.into_iter().take(EXAMPLES) {
        match texts.stored(key)? == texts.stored(survivor)? {
            true => counted.entry(texts.quoted(key)?).or_insert(count + 1),
            false => counted.entry(texts.contrasted(key, survivor)?).or_insert(1),
        };
    }
    if rows.len() > COMPARED_ROWS && rows[0].survivor.is_none() {
        // Counts among the first rows would not be those of all.
        counted.values_mut().for_each(|count| *count = 1);
    }
    counted.sort_by_cached_key(|_, count| std::cmp::Reverse(*count));
    Ok(counted
        .into_iter()
        .take(EXAMPLES)
        .map(|(text, count)| if count > 1 { format!("{text} ×{count}") } else { text })
        .collect())
}
