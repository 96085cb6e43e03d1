//! Plans for purging and merging: decides which rows go and who inherits from each, and lets [`Ripple`] do the rest.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;
use serde_json::Value as Json;

use super::retire;
use super::ripple::{Fate, Ripple};
use super::{LedgerWork, Plan, Survey, Writes, cautions};
use crate::db::Record;
use crate::db::value::key_name;
use crate::error::{Result, excerpt, fail};
use crate::ledger::{DUPLICATE, Entry, Follower, SUPPRESSED, Standing};
use crate::schema::Table;
use crate::selection::{Row, Selection, Skipped};

pub struct Removal {
    pub rows: Vec<Row>,
    /// The survivor that the call itself names for a row. Other rows go by the ledger.
    pub heirs: HashMap<Record, Record>,
    pub skipped: Skipped,
    pub repoints: bool,
    pub fills: bool,
    pub warnings: Vec<String>,
}

/// Reads `{"alias":"canonical"}` or `[[alias, canonical]]`.
pub fn pairs(table: &Table, map: &Json) -> Result<Vec<(Record, Record)>> {
    let pair = |pair: &Json| match pair.as_array().map(Vec::as_slice) {
        Some([alias, canonical]) => Ok((table.key_from_json(alias)?, table.key_from_json(canonical)?)),
        _ => fail!("{} is not a pair; write the map as [[alias, canonical], …]", excerpt(&pair.to_string())),
    };
    match map {
        Json::Null => Ok(Vec::new()),
        Json::Array(pairs) => pairs.iter().map(pair).collect(),
        Json::Object(fields) => fields
            .iter()
            .map(|(alias, to)| Ok((table.key_from_value(alias.as_str().into())?, table.key_from_json(to)?)))
            .collect(),
        other => fail!(
            "the map must be {{\"alias\":\"canonical\"}} or [[alias, canonical]], not {}",
            excerpt(&other.to_string())
        ),
    }
}

impl Removal {
    /// Adds each alias that exists, with the canonical at the end of its chain as its heir.
    pub fn add_aliases(&mut self, survey: &Survey, table: &Rc<Table>, pairs: &[(Record, Record)]) -> Result<()> {
        let (profile, ledger) = (survey.profile(table)?, survey.ledger(table)?);
        let comparable = |key: &Record| table.comparable(&table.key, key.values());
        let keys = pairs.iter().flat_map(|(alias, canonical)| [alias.clone(), canonical.clone()]).collect();
        let found = Selection::Keys(keys).rows(survey.catalog, &profile, &ledger, &mut Skipped::default())?;
        let mut found: HashMap<Record, Row> = found.into_iter().map(|row| (comparable(&row.key), row)).collect();

        let mut next: HashMap<Record, Record> = HashMap::default();
        for (alias, canonical) in pairs {
            if next.insert(comparable(alias), comparable(canonical)).is_some_and(|other| other != comparable(canonical))
            {
                fail!("the alias {} has two canonicals; keep one", key_name(alias));
            }
        }
        let stays = |key: &Record| found.get(key).is_some_and(|row| row.is_protected);
        let ends = chain_ends(&next, stays).map_err(|key| {
            crate::error::Error::new(format!(
                "the map has a cycle through {}; give each group one canonical",
                key_name(&key)
            ))
        })?;
        let mut heirs = Vec::new();
        for alias in pairs.iter().map(|(alias, _)| comparable(alias)) {
            let Some(canonical) = found.get(&ends[&alias]) else {
                fail!(
                    "the canonical {} is not in {}; check its spelling, or insert it first",
                    key_name(&ends[&alias]),
                    table.name
                )
            };
            if self.rows.binary_search_by(|row| row.key.cmp(&canonical.key)).is_ok() && !canonical.is_protected {
                fail!("{} is both a canonical and in \"also_purge\"; take it out of one", key_name(&canonical.key));
            }
            if self.warnings.is_empty() && canonical.state.as_deref().is_some_and(|state| state != SUPPRESSED) {
                self.warnings.push(format!(
                    "the canonical {} is retired; restore it to keep a live row",
                    key_name(&canonical.key)
                ));
            }
            heirs.push((alias, canonical.key.clone()));
        }
        let mut seen = HashSet::default();
        for ((alias, canonical), (given, _)) in
            heirs.into_iter().zip(pairs).filter(|((alias, _), _)| seen.insert(alias.clone()))
        {
            match found.remove(&alias) {
                Some(row) => {
                    self.heirs.insert(row.key.clone(), canonical);
                    self.rows.push(row);
                }
                None => self.skipped.push(given, "missing"),
            }
        }
        self.rows.sort_by(|a, b| a.key.cmp(&b.key));
        self.rows.dedup_by(|a, b| a.key == b.key);
        Ok(())
    }

    pub fn plan(mut self, survey: &Survey, table: &Rc<Table>) -> Result<Plan> {
        let db = survey.catalog.db;
        let ledger = survey.ledger(table)?;
        let mut plan = Plan { skipped: std::mem::take(&mut self.skipped), ..Plan::default() };
        self.rows.iter().filter(|row| row.is_protected).for_each(|row| plan.skipped.push(&row.key, "protected"));
        self.rows.retain(|row| !row.is_protected);
        if self.rows.is_empty() {
            return Ok(plan);
        }
        plan.keys = self.rows.iter().map(|row| row.key.clone()).collect();
        let going: HashSet<&Record> = plan.keys.iter().collect();
        self.heirs.retain(|key, _| going.contains(key));
        let named_heirs: HashSet<Record> = self.heirs.values().cloned().collect();

        let followers = ledger.followers(db)?;
        let duplicates = || followers.iter().filter(|follower| follower.state == DUPLICATE);
        let is_stranded = |follower: &&Follower| {
            follower.standing != Standing::Intact
                && going.contains(&follower.key)
                && !self.heirs.contains_key(&follower.key)
        };
        let last_copies = cautions::last_copies(duplicates().filter(is_stranded));
        for Follower { key, by, standing, .. } in duplicates() {
            if *standing != Standing::Lost && !named_heirs.contains(key) {
                self.heirs.entry(key.clone()).or_insert_with(|| by.clone());
            }
        }
        let mut ends = chain_ends(&self.heirs, |_| false).unwrap_or_default();
        ends.retain(|key, end| going.contains(key) && !going.contains(end));

        let mut ripple = Ripple::new(survey);
        ripple.repoints = self.repoints;
        let mut fetch = db.prepare(&table.select(&table.matching(&table.key)))?;
        let mut heir_nodes: HashMap<&Record, Option<usize>> = HashMap::default();
        for row in self.rows {
            db.tick()?;
            let heir = match ends.get(&row.key) {
                Some(end) if heir_nodes.contains_key(end) => heir_nodes[end],
                Some(end) => {
                    *heir_nodes.entry(end).or_insert(fetch.first(end.values())?.map(|row| ripple.node(table, row)))
                }
                None => None,
            };
            if let Some(heir) = heir.filter(|_| self.fills) {
                let filled = filled(survey, table, ripple.nodes[heir].current(), &row.values, &going)?;
                ripple.nodes[heir].filled = Some(filled).filter(|filled| *filled != ripple.nodes[heir].row);
            }
            let id = ripple.node(table, row.values);
            ripple.remove(id, Fate::Selected, heir)?;
        }
        (plan.writes, plan.warnings) = ripple.finish()?;
        let removed = || plan.writes.changes.iter().filter(|change| change.after.is_none());
        if let Some(lost) =
            removed().find(|c| c.table.name == table.name && named_heirs.contains(&c.row().pick(&table.key)))
        {
            fail!(
                "a cascade would remove the survivor {}; give that reference the action \"null\"",
                table.label(lost.row())
            );
        }

        let mut reassigned = Vec::new();
        for follower in followers.iter().filter(|follower| !going.contains(&follower.key)) {
            if let Some(end) = ends.get(&follower.by).filter(|end| **end != follower.key) {
                reassigned.push(Entry { key: follower.key.clone(), by: Some(ledger.by(db, end)?), mark: None });
            }
        }
        let heirless: Vec<Record> = plan.keys.iter().filter(|key| !ends.contains_key(key)).cloned().collect();
        plan.warnings.extend(retire::warn_of_dependants(&followers, &heirless, &going));
        plan.ledger = LedgerWork::Reassign(reassigned);
        plan.warnings.extend(self.warnings.into_iter().chain(last_copies));
        plan.warnings.extend(cautions::of(survey, table, &plan.writes.changes)?);
        Ok(plan)
    }
}

/// Where each key's chain ends, or else a key on a cycle. A chain ends early at a key that `stays`.
fn chain_ends(
    next: &HashMap<Record, Record>,
    stays: impl Fn(&Record) -> bool,
) -> std::result::Result<HashMap<Record, Record>, Record> {
    let mut ends: HashMap<Record, Record> = HashMap::default();
    for start in next.keys() {
        let mut path = vec![start];
        let mut at = &next[start];
        while let Some(further) = next.get(at).filter(|_| !ends.contains_key(at) && !stays(at)) {
            if path.len() > next.len() {
                return Err(at.clone());
            }
            path.push(at);
            at = further;
        }
        let end = ends.get(at).filter(|_| !stays(at)).unwrap_or(at).clone();
        ends.extend(path.into_iter().map(|key| (key.clone(), end.clone())));
    }
    Ok(ends)
}

/// The canonical with its NULLs filled from an alias. Keys, the host's mark and pointers at rows that go are not copied.
fn filled(
    survey: &Survey,
    table: &Rc<Table>,
    canonical: &Record,
    alias: &Record,
    going: &HashSet<&Record>,
) -> Result<Record> {
    let profile = survey.profile(table)?;
    let references = survey.incoming(table)?;
    let is_copied = |at: usize| {
        let points_inside =
            references.iter().filter(|r| r.child.name == table.name && r.columns.contains(&at)).any(|r| {
                let key = table.comparable(&r.targets, alias.pick(&r.columns).values());
                r.json.is_some() || r.targets != table.key || going.contains(&key) || key == canonical.pick(&table.key)
            });
        let is_mark = profile.mark.as_ref().is_some_and(|mark| mark.column == at);
        !(table.key.contains(&at) || table.columns[at].is_generated || is_mark || points_inside)
    };
    let values = canonical.values().zip(alias.values()).enumerate();
    Ok(values.map(|(at, (own, other))| if own == ValueRef::Null && is_copied(at) { other } else { own }).collect())
}

/// Tidies up after rows that are already gone. `lost` gives each with its table; a row needs only its key.
pub fn after_loss(survey: &Survey, lost: Vec<(Rc<Table>, Record)>, is_lenient: bool) -> Result<(Writes, Vec<String>)> {
    let mut ripple = Ripple::new(survey);
    ripple.is_lenient = is_lenient;
    for (table, row) in lost {
        ripple.lose(&table, row);
    }
    ripple.finish()
}
