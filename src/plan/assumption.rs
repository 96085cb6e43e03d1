//! What the proof lacks, as a sentence that the owner of an application can answer, and the option that states it.

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Result, counted};
use crate::json::{self, Json};
use crate::profile::{Action, Layer, NamedReference};
use crate::references::Reference;
use crate::schema::Table;
use crate::survey::Survey;
use crate::verify::Remedy;
use crate::warning::{Warnings, caution};

/// Of the reasons for which a table's rows are held, so many get a warning each.
const WARNED_REASONS: usize = 8;

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Assumption {
    pub table: String,
    pub sentence: String,
    /// Options of that table's profile. `None` for what only a call or a rule can state.
    pub option: Option<Json>,
}

impl Assumption {
    pub fn stated(table: &Table, sentence: impl Into<String>) -> Self {
        Self { table: table.name.clone(), sentence: sentence.into(), option: None }
    }

    pub fn with(self, option: Json) -> Self {
        Self { option: Some(option), ..self }
    }

    pub fn of(remedy: &Remedy) -> Vec<Self> {
        let naming = |parent: &Table, named: NamedReference, sentence: String| {
            vec![Self::stated(parent, sentence).with(json!({"references": [named]}))]
        };
        let about = |it: &Reference, named: NamedReference, what: &str| {
            naming(
                &it.parent,
                named,
                format!("the rows that point at a row of {} by {} {what}", it.parent.name, it.label()),
            )
        };
        let ignoring = |table: &str, column: Option<Vec<String>>| NamedReference {
            table: table.to_owned(),
            column,
            action: Some(Action::Ignore),
            ..NamedReference::default()
        };
        match remedy {
            Remedy::Waive { table, places } => {
                let waived = |place: &crate::verify::Place| {
                    let sentence = format!("{} does not matter in {}", place.describe(table), table.name);
                    Self::stated(table, sentence).with(json!({"roles": {place.key(table): "bookkeeping"}}))
                };
                places.iter().map(waived).collect()
            }
            Remedy::StandAlone(table) => {
                let sentence =
                    format!("each row of {} is a fact that stands alone, however often it was stored", table.name);
                vec![Self::stated(table, sentence).with(json!({"kind": "facts"}))]
            }
            Remedy::Join(it) => about(
                it,
                NamedReference { action: Some(Action::Repoint), ..it.to_option() },
                "may move to its survivor",
            ),
            Remedy::Delete { reference: it, even_with_survivor: true } => {
                about(it, NamedReference { action: Some(Action::Delete), ..it.to_option() }, "may go with it")
            }
            Remedy::Delete { reference: it, .. } => about(it, it.deleting_orphans(), "may go with it"),
            Remedy::Null(it) => {
                about(it, NamedReference { orphan: Some(Action::Null), ..it.to_option() }, "may be left without it")
            }
            Remedy::Follow(it) => {
                naming(&it.parent, it.following(), format!("{} points at {}", it.label(), it.parent.name))
            }
            Remedy::Disregard { parent, site } => {
                let sentence = format!("nothing follows {} to a row of {}", site.label(), parent.name);
                naming(parent, ignoring(&site.table, site.column.clone().map(|column| vec![column])), sentence)
            }
            Remedy::Exempt { parent, table } => naming(
                parent,
                ignoring(table, None),
                format!("what the triggers of {} do to {table} is in order", parent.name),
            ),
        }
    }
}

/// The options of each table, put together.
pub fn options<'a>(assumptions: impl IntoIterator<Item = &'a Assumption>) -> IndexMap<String, Json> {
    fn merge(known: &mut Json, more: &Json) {
        match (known, more) {
            (Json::Object(known), Json::Object(more)) => {
                more.iter().for_each(|(name, value)| merge(known.entry(name).or_insert(Json::Null), value));
            }
            (Json::Array(known), Json::Array(more)) => {
                known.extend(Vec::from_iter(more.iter().filter(|it| !known.contains(it)).cloned()))
            }
            (known, more) => known.clone_from(more),
        }
    }
    let mut options: IndexMap<String, Json> = IndexMap::new();
    for (table, option) in assumptions.into_iter().filter_map(|it| Some((&it.table, it.option.as_ref()?))) {
        merge(options.entry(table.clone()).or_default(), option);
    }
    options
}

pub fn layers<'a>(assumptions: impl IntoIterator<Item = &'a Assumption>) -> Result<HashMap<String, Layer>> {
    options(assumptions)
        .into_iter()
        .map(|(table, option)| Ok((table, Layer { has_guessed_text: true, ..json::read("an assumption", &option)? })))
        .collect()
}

/// A reason, followed by the way out if there is one.
pub fn advice(survey: &Survey, why: &str, remedies: &[Remedy]) -> Result<String> {
    let assumptions = Vec::from_iter(remedies.iter().flat_map(Assumption::of));
    if assumptions.is_empty() {
        return Ok(why.to_owned());
    }
    let state = |(table, option): (String, Json)| survey.how_to_state(&*survey.catalog.table(&table)?, &option);
    let steps = options(&assumptions).into_iter().map(state).collect::<Result<Vec<String>>>()?;
    let sentences = Vec::from_iter(assumptions.iter().map(|it| it.sentence.as_str()));
    Ok(format!("{why}; if {}, {}", sentences.join(" and "), steps.join(", and ")))
}

/// Says how many rows are held for each reason, and what would let them go.
pub fn warn_of_holds<'h>(
    survey: &Survey,
    table: &Table,
    holds: impl Iterator<Item = (&'h str, &'h [Remedy])>,
    warnings: &mut Warnings,
) -> Result<()> {
    let mut reasons: IndexMap<String, (usize, &str, &[Remedy])> = IndexMap::new();
    for (why, remedies) in holds {
        // Reasons that name a row differ from row to row, where their remedy does not.
        let reason = match remedies.first() {
            Some(Remedy::Waive { places, .. }) => format!("{why} {places:?}"),
            Some(remedy) => Assumption::of(remedy).remove(0).sentence,
            None => why.to_owned(),
        };
        reasons.entry(reason).or_insert((0, why, remedies)).0 += 1;
    }
    for &(rows, why, remedies) in reasons.values().take(WARNED_REASONS) {
        let verb = if rows == 1 { "is" } else { "are" };
        caution!(
            warnings,
            RowsKept,
            "{} of {} {verb} held: {}",
            counted(rows, "row"),
            table.name,
            advice(survey, why, remedies)?
        );
    }
    Ok(())
}
