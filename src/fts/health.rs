//! Compares a full-text index with its table, and mends it without changing what the host chose to index.
//!
//! With external content, row counts, joins and `PRAGMA integrity_check` all pass on a stale index, and `rebuild`
//! would index every row in full. So this reads the index's own table of sizes, and compares its tokens with
//! each row's text.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::comparison::{Comparison, Difference};
use super::{Entries, SearchIndex, Storage};
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::{Result, counted};
use crate::syntax::trigger::Event;

/// Without a [`Comparison`], each row's check is a query. Where update triggers exist, about this many are made.
const TEXTS_SAMPLED: usize = 10_000;
const BYTES_PER_WRITE: usize = 4 << 20;

/// What the index should hold, beyond what its triggers say.
pub struct Expectation {
    /// True where set-up found that it held every row in full. No later gap in it is the application's choice.
    pub is_whole: bool,
    /// True where an empty index is to be filled with every row.
    pub fills_empty: bool,
    /// In terms of `new`. An application may leave its deleted rows out.
    pub is_live: Option<String>,
}

pub struct Health {
    pub index: Rc<SearchIndex>,
    /// Entries whose rows are gone, and entries that hold other text than their rows, by the index's rowid.
    orphaned: Vec<i64>,
    outdated: Vec<i64>,
    /// Second copies of an entry.
    doubled: Vec<i64>,
    /// Entries that the application has cut short itself.
    shortened: HashSet<i64>,
    /// The links of the rows that are in the index or should be, and of those among them that must be added.
    members: HashSet<Record>,
    additions: HashSet<Record>,
    missing: usize,
    is_miscounted: bool,
    /// True where every token was looked at.
    is_exact: bool,
    /// True when the host leaves some rows out.
    pub is_partial: bool,
}

impl Health {
    pub fn is_whole(&self) -> bool {
        self.index.effects.is_empty() && !self.is_partial && self.shortened.is_empty()
    }

    pub fn of(db: &Db, index: &Rc<SearchIndex>, expectation: &Expectation) -> Result<Self> {
        // Only positions show that an application has cut a text short.
        let may_be_cut = index.effects.is_empty() && !expectation.is_whole;
        if index.storage != Storage::Standalone
            && (index.has_positions() || !may_be_cut)
            && let Some(health) = Comparison::with(db, index, |it| Self::measure(db, index, expectation, Some(it)))?
        {
            return Ok(health);
        }
        Self::measure(db, index, expectation, None)
    }

    fn measure(
        db: &Db,
        index: &Rc<SearchIndex>,
        expectation: &Expectation,
        mut comparison: Option<Comparison>,
    ) -> Result<Self> {
        let (host, fts, entries) = (&index.host, &index.fts, Entries::of(db, index)?);
        // The rowids of each link's entries.
        let mut held: HashMap<Record, Vec<i64>> = HashMap::default();
        let is_standalone = index.storage == Storage::Standalone;
        let listing = match is_standalone {
            true => format!("SELECT {} FROM {}", fts.list(&[index.link, fts.locator[0]]), fts.sql_name),
            false => format!("SELECT id, id FROM {}", index.shadow("docsize")),
        };
        db.prepare(&listing)?.each(NO_PARAMS, |values| {
            held.entry(index.comparable_link(values[0])).or_default().extend(values[1].as_i64());
            Ok(())
        })?;
        let is_miscounted =
            !is_standalone && !db.may_have_unsaved_writes() && entries.believed_rows()? != held.len() as u64;
        let is_whole = expectation.is_whole || (expectation.fills_empty && held.is_empty());
        let is_kept_by_hand = index.effects.is_empty() && !is_whole;
        let tracks_updates = index.on(Event::Update).next().is_some();
        let stride = if tracks_updates { held.len().div_ceil(TEXTS_SAMPLED).max(1) } else { 1 };

        let mut health = Self {
            index: index.clone(),
            orphaned: Vec::new(),
            outdated: Vec::new(),
            doubled: Vec::new(),
            shortened: HashSet::default(),
            members: HashSet::default(),
            additions: HashSet::default(),
            missing: 0,
            is_miscounted,
            is_exact: comparison.is_some(),
            is_partial: false,
        };
        let is_live = expectation.is_live.as_deref().filter(|_| !is_whole).unwrap_or("1");
        let withdrawn = if is_whole { "0".to_owned() } else { index.withdrawn() };
        let sql = format!(
            "SELECT {0}, {1} AND {is_live} AND NOT {withdrawn}, {2} FROM {3} AS new ORDER BY {4}",
            host.fields("new", &[index.host_link])[0],
            index.wanted(),
            index.values.join(", "),
            host.sql_name,
            host.fields("new", &host.locator).join(", ")
        );
        let (mut absent, mut has_gaps) = (Vec::new(), false);
        db.prepare(&sql)?.each(NO_PARAMS, |values| {
            let link = index.comparable_link(values[0]);
            let Some(found) = held.remove(&link) else {
                if values[1] == ValueRef::Integer(1) {
                    absent.push(link)
                } else {
                    health.is_partial = true
                }
                return Ok(());
            };
            has_gaps |= !absent.is_empty();
            let is_due = is_standalone || health.members.len().is_multiple_of(stride);
            let expected = entries.entry(&values[2..]);
            let is_compared = comparison.as_mut().map(|it| it.expect(&expected)).transpose()? == Some(true);
            let is_current = |cut: bool| match is_standalone {
                true => entries.are_stored_as(&found, &expected, cut),
                false => entries.agrees_with(&expected, cut),
            };
            if is_compared || !is_due || is_current(false)? {
                health.doubled.extend(&found[1..]);
            } else {
                let is_cut = is_kept_by_hand && is_current(true)?;
                health.note(&link, &found, if is_cut { Difference::CutShort } else { Difference::OtherText });
            }
            health.members.insert(link);
            Ok(())
        })?;
        for (rowid, difference) in comparison.map(|it| it.differences(is_kept_by_hand)).transpose()?.unwrap_or_default()
        {
            health.note(&index.comparable_link(ValueRef::Integer(rowid)), &[rowid], difference);
        }
        health.orphaned = held.into_values().flatten().collect();
        // With no trigger to go by, a row that is not indexed may be one that the application left out. Only a set-up
        // takes those after the last indexed row to be waiting their turn. An empty index shows no choice at all.
        let is_choice = has_gaps || (!expectation.fills_empty && !absent.is_empty() && !health.members.is_empty());
        if is_kept_by_hand && is_choice {
            health.is_partial = true;
        } else {
            health.missing = absent.len();
            health.members.extend(absent.iter().cloned());
            health.additions.extend(absent);
        }
        Ok(health)
    }

    fn note(&mut self, link: &Record, rowids: &[i64], difference: Difference) {
        if difference == Difference::CutShort {
            self.shortened.extend(rowids);
        } else {
            self.outdated.extend(rowids);
            self.additions.insert(link.clone());
        }
    }

    /// True where old words could be in the index unseen. One without positions shows that it has a row's words, and
    /// not that it has no others, so only filling it afresh makes sure.
    pub fn may_hide_old_text(&self) -> bool {
        !self.index.has_positions() && self.index.may_be_stale() && self.shortened.is_empty()
    }

    /// Whether, once it is mended, each entry is known to hold its row's whole text.
    pub fn verifies(&self) -> bool {
        self.shortened.is_empty() && (self.is_exact || self.may_hide_old_text())
    }

    /// How many entries are wrong. A wrong total alone counts as one.
    pub fn faults(&self) -> usize {
        (self.orphaned.len() + self.outdated.len() + self.doubled.len() + self.missing).max(self.is_miscounted.into())
    }

    pub fn describe(&self) -> String {
        let counts = [
            (self.orphaned.len(), "removed row", "still indexed"),
            (self.missing, "row", "not indexed"),
            (self.outdated.len(), "row", "indexed with old text"),
            (self.doubled.len(), "row", "indexed twice"),
        ];
        let counts = counts.into_iter().filter(|(count, ..)| *count > 0);
        let parts = counts.map(|(count, noun, fault)| format!("{} {fault}", counted(count, noun)));
        let faults = quote::join(parts.chain(self.is_miscounted.then(|| "a wrong count of rows".to_owned())), ", ");
        format!("the search index {} of {} is stale: {faults}", self.index.fts.name, self.index.host.name)
    }

    pub fn mend(&self, db: &Db) -> Result<()> {
        if self.faults() == 0 && !self.may_hide_old_text() {
            return Ok(());
        }
        let (index, entries) = (&self.index, Entries::of(db, &self.index)?);
        let mut recovered = HashMap::default();
        let wanted = if index.storage == Storage::Standalone {
            let entry = |&rowid: &i64| index.fts.all().iter().map(|_| ValueRef::Integer(rowid)).collect();
            entries.remove(
                &self.orphaned.iter().chain(&self.outdated).chain(&self.doubled).map(entry).collect::<Vec<Record>>(),
            )?;
            &self.additions
        } else {
            // The text of a removed row is gone, so its entry can only go with all the others.
            if !self.shortened.is_empty() && index.has_positions() {
                recovered = entries.recover(&self.shortened)?;
            }
            entries.clear()?;
            &self.members
        };
        let link = &index.host.fields("new", &[index.host_link])[0];
        let sql = format!("SELECT {} FROM {} AS new ORDER BY {link}", index.values.join(", "), index.host.sql_name);
        let (mut pending, mut bytes) = (Vec::<Record>::new(), 0);
        db.prepare(&sql)?.each(NO_PARAMS, |values| {
            if wanted.contains(&index.comparable_link(values[index.link])) {
                let own = values[index.link].as_i64().ok().and_then(|rowid| recovered.remove(&rowid));
                pending.push(own.unwrap_or_else(|| values.iter().copied().collect()));
                bytes += values.iter().map(|value| value.as_bytes().map_or(8, <[u8]>::len)).sum::<usize>();
            }
            if bytes >= BYTES_PER_WRITE {
                bytes = 0;
                entries.add(&std::mem::take(&mut pending))?;
            }
            Ok(())
        })?;
        entries.add(&pending)
    }
}
