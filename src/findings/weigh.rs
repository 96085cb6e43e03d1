//! How likely it is that a remedy is true. These are guesses, which only say what a finding asks its reader to assume.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rusqlite::types::ValueRef;

use crate::db::{NO_PARAMS, Record};
use crate::error::{Result, catch_permanent};
use crate::plan::{Assumption, Choice};
use crate::profile::{Action, Kind, Role, infer};
use crate::references::{self, Reference, dangling};
use crate::rules::Certainty::{self, Likely, Possible};
use crate::rules::copies;
use crate::schema::Table;
use crate::survey::Survey;
use crate::text::identifier::{head, is_among, is_random_id, names_an_owner};
use crate::time::{self, Micros, SECOND};
use crate::verify::{Place, Remedy, leaves, names};

const SAMPLED_ROWS: usize = 2_000;
const DAY: Micros = 86_400 * SECOND;
/// A time that is this near to a row's own was stamped when the row was written.
const WHILE_WRITING: u64 = 120 * SECOND as u64;

/// `None` stands for what no finding may assume.
type Weight = Option<Certainty>;

pub struct Scales<'a> {
    survey: &'a Survey<'a>,
    known: RefCell<HashMap<String, Weight>>,
}

impl<'a> Scales<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        Self { survey, known: RefCell::default() }
    }

    /// Each set of remedies, beyond those that are `granted`, that would let some held rows go. Those for most rows come first.
    pub fn called_for(&self, choices: &[Choice], granted: &[Remedy]) -> Result<Vec<(Certainty, Vec<Remedy>)>> {
        let granted: HashSet<String> = granted.iter().flat_map(Assumption::of).map(|it| it.sentence).collect();
        let held = choices.iter().flat_map(|choice| &choice.held).map(|hold| (1, &hold.remedies));
        let mut sets: IndexMap<Vec<String>, (usize, &[Remedy])> = IndexMap::new();
        for (rows, remedies) in
            held.chain(choices.iter().flat_map(|it| &it.doubts).map(|(rows, remedies)| (*rows, remedies)))
        {
            self.survey.catalog.db.tick()?;
            let sentences =
                remedies.iter().flat_map(Assumption::of).map(|it| it.sentence).filter(|it| !granted.contains(it));
            sets.entry(sentences.collect()).or_insert((0, remedies)).0 += rows;
        }
        sets.retain(|sentences, _| !sentences.is_empty());
        sets.sort_by_cached_key(|_, (rows, _)| std::cmp::Reverse(*rows));
        let mut weighed = Vec::new();
        for (_, remedies) in sets.into_values() {
            let weights =
                remedies.iter().map(|remedy| self.weigh(remedy)).collect::<Result<Option<Vec<Certainty>>>>()?;
            weighed.extend(
                weights.and_then(|weights| weights.into_iter().max()).map(|weight| (weight, remedies.to_vec())),
            );
        }
        Ok(weighed)
    }

    fn weigh(&self, remedy: &Remedy) -> Result<Weight> {
        let mut heaviest = Some(Likely);
        for (at, Assumption { sentence, .. }) in Assumption::of(remedy).into_iter().enumerate() {
            let known = self.known.borrow().get(&sentence).copied();
            let weight = match (known, remedy) {
                (Some(known), _) => known,
                (_, Remedy::Waive { table, places }) => self.weigh_place(table, &places[at])?,
                (_, Remedy::Follow(reference)) => Some(self.weigh_guess(reference)?),
                (_, Remedy::Join(reference)) if copies::as_edges(&*self.survey.profile(&reference.child)?).is_some() => Some(Likely),
(_, Remedy::Join(reference) | Remedy::Delete { reference, .. }) => {
                    Some(self.weigh_children(reference)?)
                }
                (_, Remedy::StandAlone(_) | Remedy::Null(_)) => Some(Possible),
                // Mentions and triggers bind every finding.
                (_, Remedy::Disregard { .. } | Remedy::Exempt { .. }) => None,
            };
            self.known.borrow_mut().insert(sentence, weight);
            heaviest = heaviest.zip(weight).map(|(a, b)| a.max(b));
        }
        Ok(heaviest)
    }

    /// A session, an id of the row's own and a time of writing are likely not to matter. Any other id says whose the row is.
    fn weigh_place(&self, table: &Rc<Table>, place: &Place) -> Result<Weight> {
        let (catalog, profile, name) = (self.survey.catalog, self.survey.profile(table)?, place.name(table));
        if infer::names_a_session(name) && !table.key.contains(&place.column) {
            return Ok(Some(Likely));
        }
        if names_an_owner(name) || is_among(&head(name), "subject predicate relation object") || (place.path.is_none() && profile.role(place.column) == Role::Owner) {
            return Ok(None);
        }
        let time =
            profile.time.filter(|&at| Place::whole(at) != *place).map_or("NULL".to_owned(), |at| table.list(&[at]));
        let sql = format!(
            "SELECT {}, {time} FROM {} ORDER BY {} LIMIT {SAMPLED_ROWS}",
            table.list(&[place.column]),
            table.sql_name,
            table.list(&table.locator)
        );
        let mut sample: Vec<(Record, Option<Micros>)> = Vec::new();
        catalog.db.prepare(&sql)?.each(NO_PARAMS, |row| {
            let in_json = |path: &String| {
                Some(Record::one(leaves::of(row[0])?.into_iter().find(|(own, _)| own == path)?.1.value()))
            };
            let value = place.path.as_ref().map_or_else(|| Some(Record::one(row[0])), in_json);
            sample.extend(value.filter(|value| !value.has_null()).map(|value| (value, time::read(row[1]))));
            Ok(())
        })?;
        let values = || sample.iter().map(|(value, _)| value.get(0));
        let thing = names::named_after(name);
        let names_a_table = thing.as_ref().is_some_and(|thing| {
            !thing.is_empty()
                && catalog.user_tables().any(|other| other.name != table.name && names::ends_like(&other.name, thing))
        });
        let is_unique = HashSet::from_iter(sample.iter().map(|(value, _)| value)).len() == sample.len();
        let is_random = |value: ValueRef| value.as_bytes().is_ok_and(is_random_id);
        Ok(match thing {
            _ if is_unique && !names_a_table && sample.len() > 1 && values().all(is_random) => Some(Likely),
            Some(_) if !is_unique || names_a_table || table.key.contains(&place.column) => None,
            _ if !infer::is_expiry(name) && is_time_of_writing(&sample) => Some(Likely),
            _ => Some(Possible),
        })
    }

    fn weigh_guess(&self, reference: &Reference) -> Result<Certainty> {
        let census = dangling::census(self.survey.catalog.db, reference)?;
        let deletes = reference.orphan_action() == Action::Delete && reference.child.module.is_none();
        Ok(match census.sound_rows >= 9 * census.dangling_rows {
            true if deletes => self.weigh_children(reference)?,
            true => Likely,
            false => Possible,
        })
    }

    /// Rows that most parents have were made by the application, from their parent. The others may be somebody's work.
    fn weigh_children(&self, Reference { parent, child, columns, .. }: &Reference) -> Result<Certainty> {
        let (catalog, profile) = (self.survey.catalog, catch_permanent(self.survey.profile(child))?);
        let sql = format!("SELECT count(*) FROM (SELECT DISTINCT {} FROM {})", child.list(columns), child.sql_name);
        let is_made = profile.is_ok_and(|profile| profile.kind.value == Kind::Derived)
            || references::is_log(catalog, child)?
            || (child.name != parent.name
                && 2 * catalog.db.number(&sql, NO_PARAMS)? as usize >= parent.count(catalog.db)?.max(20));
        Ok(if is_made { Likely } else { Possible })
    }
}

/// True for times that follow the row's own, or that rise with the rows and are finer than days.
fn is_time_of_writing(sample: &[(Record, Option<Micros>)]) -> bool {
    let times = sample
        .iter()
        .map(|(value, _)| time::read_date(value.get(0), None))
        .collect::<Option<Vec<Micros>>>()
        .unwrap_or_default();
    let is_near = |(at, (_, own)): (&Micros, &(Record, Option<Micros>))| {
        own.is_some_and(|own| own.abs_diff(*at) <= WHILE_WRITING)
    };
    times.iter().any(|at| at % DAY != 0)
        && (times.iter().zip(sample).all(is_near) || (times.len() >= 20 && times.is_sorted()))
}
