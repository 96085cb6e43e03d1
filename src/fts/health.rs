//! Compares a full-text index with its table, and mends it without changing what the host chose to index.
//!
//! With external content, row counts, joins and `PRAGMA integrity_check` all pass on a stale index, and `rebuild`
//! would index every row in full. So this reads the index's own table of sizes, and asks it for each row's text.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;

use super::{Entries, SearchIndex, Storage, locale};
use crate::db::value::to_bytes;
use crate::db::{Db, NO_PARAMS, Record, quote};
use crate::error::Result;
use crate::syntax::trigger::Event;

/// Where update triggers exist, the text of about this many rows is checked. Each check is a query.
const TEXTS_SAMPLED: usize = 10_000;
const ROWS_PER_WRITE: usize = 4_096;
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
    /// True when the host leaves some rows out.
    pub is_partial: bool,
}

impl Health {
    pub fn is_whole(&self) -> bool {
        self.index.effects.is_empty() && !self.is_partial && self.shortened.is_empty()
    }

    pub fn of(db: &Db, index: &Rc<SearchIndex>, expectation: &Expectation) -> Result<Self> {
        let (host, entries) = (&index.host, Entries::of(db, index)?);
        let mut held: HashMap<Record, Vec<Record>> = HashMap::default();
        let is_standalone = index.storage == Storage::Standalone;
        let listing =
            if is_standalone { index.fts.select("1") } else { format!("SELECT id FROM {}", index.shadow("docsize")) };
        db.prepare(&listing)?.each(NO_PARAMS, |values| {
            let link = index.comparable_link(values[if is_standalone { index.link } else { 0 }]);
            held.entry(link).or_default().push(Record::of(values));
            Ok(())
        })?;
        let rowid_of = |entry: &Record| entry.values().last().and_then(|rowid| rowid.as_i64().ok()).unwrap_or_default();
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
            is_partial: false,
        };
        let is_live = expectation.is_live.as_deref().filter(|_| !is_whole).unwrap_or("1");
        let sql = format!(
            "SELECT {0}, {1} AND {is_live}, {2} FROM {3} AS new ORDER BY {4}",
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
            let is_current = |cut: bool| match is_standalone {
                true => Ok(found.iter().all(|stored| {
                    index.fts.declared().iter().all(|&at| {
                        let (stored, expected) = (to_bytes(stored.get(at)), to_bytes(locale::plain(expected.get(at))));
                        stored == expected || (cut && expected.starts_with(&stored))
                    })
                })),
                false => entries.agrees_with(&expected, cut),
            };
            if is_due && !is_current(false)? {
                if is_kept_by_hand && is_current(true)? {
                    health.shortened.extend(found.iter().map(rowid_of));
                } else {
                    health.outdated.extend(found.iter().map(rowid_of));
                    health.additions.insert(link.clone());
                }
            } else {
                health.doubled.extend(found.iter().skip(1).map(rowid_of));
            }
            health.members.insert(link);
            Ok(())
        })?;
        health.orphaned = held.values().flatten().map(rowid_of).collect();
        // With no trigger to go by, gaps among the indexed rows are the application's choice. Rows after the last
        // indexed one are simply not indexed yet.
        if is_kept_by_hand && has_gaps {
            health.is_partial = true;
        } else {
            health.missing = absent.len();
            health.members.extend(absent.iter().cloned());
            health.additions.extend(absent);
        }
        Ok(health)
    }

    /// True where old words could be in the index unseen. One without positions shows that it has a row's words, and
    /// not that it has no others, so only filling it afresh makes sure.
    pub fn may_hide_old_text(&self) -> bool {
        let index = &self.index;
        !index.has_positions() && !index.deletes_by_link() && !index.tracks_updates() && self.shortened.is_empty()
    }

    /// How many entries are wrong. A wrong total alone counts as one.
    pub fn faults(&self) -> usize {
        (self.orphaned.len() + self.outdated.len() + self.doubled.len() + self.missing).max(self.is_miscounted.into())
    }

    pub fn describe(&self) -> String {
        let counts = [
            (self.orphaned.len(), "removed row(s) still indexed"),
            (self.missing, "row(s) not indexed"),
            (self.outdated.len(), "row(s) indexed with old text"),
            (self.doubled.len(), "row(s) indexed twice"),
        ];
        let parts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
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
        let mut pending: Vec<Record> = Vec::new();
        db.prepare(&sql)?.each(NO_PARAMS, |values| {
            if wanted.contains(&index.comparable_link(values[index.link])) {
                let own = values[index.link].as_i64().ok().and_then(|rowid| recovered.remove(&rowid));
                pending.push(own.unwrap_or_else(|| values.iter().copied().collect()));
            }
            if pending.len() < ROWS_PER_WRITE { Ok(()) } else { entries.add(&std::mem::take(&mut pending)) }
        })?;
        entries.add(&pending)
    }
}
