//! One table's duplicates, as finders show them and as writers take them.

pub mod search;

use std::rc::Rc;

use foldhash::HashMap;

use crate::db::Record;
use crate::error::{Result, catch_permanent};
use crate::find::settings::{Mode, Settings};
use crate::find::vetoes::{Held, Veto, VetoKind};
use crate::find::{self, Found, Item, Source};
use crate::json;
use crate::plan::{self, Assumption, Choice, Hold, Treatment};
use crate::profile::term;
use crate::selection::{RowReader, Selected};
use crate::verify::Ground;

pub struct Copies {
    pub items: Vec<Item>,
    pub found: Found,
}

impl Copies {
    pub fn search(source: &Source, settings: &Settings) -> Result<Self> {
        let items = find::candidates(source, settings.mode())?;
        Ok(Self { found: find::duplicates(source, settings, &items)?, items })
    }

    /// Those that a purge would take. Where none can be planned, those that would be retired.
    pub fn proved(source: &Source, settings: &Settings) -> Result<Self> {
        let mut copies = Self::search(source, settings)?;
        let mut choice = [copies.choice(source, Treatment::Remove { repoints: true })?];
        drop(catch_permanent(plan::settle(source.survey, &mut choice, false))?);
        copies.amend(&choice[0].held);
        Ok(copies)
    }

    /// The copies, each with its survivor.
    pub fn choice(&self, source: &Source, treatment: Treatment) -> Result<Choice> {
        choice(source, &self.items, &self.found, treatment)
    }

    /// Takes out of the groups the rows that a plan has held.
    pub fn amend(&mut self, holds: &[Hold]) {
        let holds: HashMap<&Record, &Hold> = holds.iter().map(|hold| (&hold.key, hold)).collect();
        let Found { groups, held } = &mut self.found;
        for group in groups.iter_mut().filter(|_| !holds.is_empty()) {
            group.copies.retain(|&mut (item, score)| {
                let Some(Hold { why, remedies, .. }) = holds.get(&self.items[item].key) else { return true };
                let veto = Veto { kind: VetoKind::Other, why: why.clone(), remedies: remedies.clone() };
                held.push(Held { item, against: group.keep, score, veto: veto.into() });
                false
            });
        }
        groups.retain(|group| !group.copies.is_empty());
        held.sort_by_key(|held| held.item);
    }
}

pub fn choice(source: &Source, items: &[Item], found: &Found, treatment: Treatment) -> Result<Choice> {
    let (profile, key) = (source.profile, |id: usize| &items[id].key);
    let selected = Selected { condition: source.condition.clone(), ..Selected::default() };
    let mut choice = Choice::new(&profile.table, treatment, Ground::Copy, selected);
    (choice.combine, choice.declared) = (profile.combine.clone(), Some(source.declared.clone()));
    let pairs =
        found.groups.iter().flat_map(|group| group.copies.iter().map(|(copy, _)| (key(*copy), key(group.keep))));
    choice.add_pairs(&RowReader::new(source.survey, profile)?, pairs.collect())?;
    for held in found.held.iter().filter(|held| held.veto.kind == VetoKind::Protected) {
        choice.skipped.push(key(held.item), "protected");
    }
    let mut vetoes: indexmap::IndexMap<*const Veto, (usize, &Veto)> = Default::default();
    found.held.iter().for_each(|held| vetoes.entry(Rc::as_ptr(&held.veto)).or_insert((0, &held.veto)).0 += 1);
    choice.doubts = vetoes.into_values().map(|(rows, veto)| (rows, veto.remedies.clone())).collect();
    Ok(choice)
}

/// What a search gives up by naming its table, and by its options.
pub fn waived(source: &Source, settings: &Settings) -> Vec<Assumption> {
    let (profile, table) = (source.profile, source.table());
    let names = |terms| json::write(&term::options_of(table, terms));
    let sentences = [
        (!settings.is_unasked).then(|| format!("a repeat in {} is noise, however late it came", table.name)),
        (settings.mode() != Mode::Exact)
            .then(|| format!("texts that are alike in the mode {} say the same", json::name_of(settings.mode()))),
        profile.chosen.scope.then(|| format!("only {} says whose a row is", names(&profile.scope))),
        settings
            .waiver(profile)
            .other_columns
            .then(|| format!("no column matters but {} and the owners", names(&profile.text))),
    ];
    sentences.into_iter().flatten().map(|sentence| Assumption::stated(table, sentence)).collect()
}
