//! The `plan` of a preview: a digest of what a batch would change, and of those rows' content.

use std::fmt;

use rusqlite::types::ValueRef;
use sha2::{Digest as _, Sha256};

use super::choice::{Choice, Treatment};
use crate::db::{Record, record};
use crate::schema::Change;

/// The sum of its items' hashes, so that the order in which rows were come upon plays no part.
#[derive(Clone, Copy, Default)]
pub struct Digest(u128);

impl Digest {
    pub fn add(&mut self, labels: &[&str], rows: &[Option<&Record>]) {
        let mut hasher = Sha256::new();
        let mut write = |value: ValueRef| record::pack(value, |piece| hasher.update(piece));
        labels.iter().for_each(|label| write((*label).into()));
        for row in rows {
            write(ValueRef::Integer(row.is_some().into()));
            row.iter().flat_map(|row| row.values()).for_each(&mut write);
        }
        self.0 =
            self.0.wrapping_add(hasher.finalize().iter().take(16).fold(0, |sum, &byte| sum << 8 | u128::from(byte)));
    }

    pub fn add_change(&mut self, change: &Change) {
        self.add(&["change", &change.table.name], &[change.before.as_ref(), change.after.as_ref()]);
    }

    pub(super) fn add_choice(&mut self, choice: &Choice) {
        for survivor in choice.survivors.iter().filter(|_| choice.pins_survivors) {
            self.add(&["survivor", &choice.table.name], &[Some(&survivor.values)]);
        }
        let (treatment, by) = match &choice.treatment {
            Treatment::Retire { state, by } => (state.name(), by.as_ref()),
            Treatment::Restore => ("restore", None),
            Treatment::Distinguish => ("distinct", None),
            // Their changes say all.
            Treatment::Remove { .. } | Treatment::Relabel { .. } | Treatment::Close { .. } | Treatment::Mend => return,
        };
        let combine = format!("{:?}", choice.combine);
        for chosen in &choice.rows {
            let survivor =
                choice.survivor_of(chosen).map(|row| if choice.combine.is_empty() { &row.key } else { &row.values });
            self.add(&[treatment, &choice.table.name, &combine], &[Some(&chosen.row.values), survivor, by]);
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
