//! How young a row is: as young as its newest copy, and as its latest edit unless the caller named the time.

use rusqlite::types::ValueRef;

use crate::db::{NO_PARAMS, Record};
use crate::error::Result;
use crate::ledger::{ENTRY, Ledger};
use crate::profile::Profile;
use crate::profile::clock::Clock;
use crate::store::renewals::Renewals;
use crate::survey::Survey;
use crate::time::Micros;

pub struct Ages {
    /// What [`Self::latest`] needs of each row: its key, then the times of its edits.
    pub columns: Vec<String>,
    key_width: usize,
    edit_clocks: Vec<Clock>,
    renewals: Renewals,
}

impl Ages {
    pub fn new(survey: &Survey, profile: &Profile, ledger: &Ledger) -> Result<Self> {
        let (db, table) = (survey.catalog.db, &profile.table);
        let mut renewals = Renewals::stored(survey.catalog, &table.name)?;
        let is_copy =
            format!("{ENTRY}.state = 'duplicate' AND {ENTRY}.by_table IS NULL AND {ENTRY}.by_key IS NOT NULL");
        let time = profile.time.map_or("NULL".to_owned(), |at| table.fields(&ledger.row(), &[at]).remove(0));
        if let Some(sql) = ledger.select_all_entries(&format!("{ENTRY}.by_key, {time}"), &is_copy) {
            let clock = profile.clock(db)?;
            db.prepare(&sql)?.each(NO_PARAMS, |row| {
                let &[.., survivor, time] = row else { return Ok(()) };
                renewals.note(&table.key_from_value(survivor)?, clock.as_ref().and_then(|clock| clock.read(time)));
                Ok(())
            })?;
        }
        let edits = if profile.chosen.time { Vec::new() } else { profile.edit_times() };
        Ok(Self {
            columns: table.quoted(&[&table.key[..], &edits].concat()),
            key_width: table.key.len(),
            edit_clocks: edits
                .iter()
                .map(|&at| Clock::of(db, table, at, profile.time_format))
                .collect::<Result<_>>()?,
            renewals,
        })
    }

    /// When the row's text was last stored again, by a copy.
    pub fn renewed(&self, values: &[ValueRef]) -> Option<Micros> {
        if self.renewals.is_empty() { None } else { self.renewals.of(&Record::of(&values[..self.key_width])) }
    }

    /// True where a later copy gave way to the row, whether or not its time is known.
    pub fn is_renewed(&self, values: &[ValueRef]) -> bool {
        !self.renewals.is_empty() && self.renewals.contains(&Record::of(&values[..self.key_width]))
    }

    /// The latest of a row's own time, its copies' and its edits'.
    pub fn latest(&self, written: Micros, values: &[ValueRef]) -> Micros {
        let edits =
            self.edit_clocks.iter().zip(&values[self.key_width..]).filter_map(|(clock, value)| clock.read_date(*value));
        edits.chain(self.renewed(values)).fold(written, Micros::max)
    }
}
