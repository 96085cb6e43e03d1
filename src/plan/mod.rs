//! Works out what a batch will do, without writing. A preview reports the [`Plan`]; `apply` runs the same one.

pub mod cautions;
mod collide;
pub mod dangling;
mod edit;
mod links;
pub mod removal;
pub mod retire;
mod ripple;
mod survey;
pub mod suspects;

use std::rc::Rc;

pub use self::survey::Survey;
use crate::db::Record;
use crate::ledger::Entry;
use crate::schema::Table;
use crate::selection::Skipped;
use crate::syntax::trigger::Event;

/// One row before and after. An insert has no `before`, a delete no `after`.
#[derive(Clone)]
pub struct Change {
    pub table: Rc<Table>,
    pub before: Option<Record>,
    pub after: Option<Record>,
}

impl Change {
    pub fn event(&self) -> Event {
        match (&self.before, &self.after) {
            (None, _) => Event::Insert,
            (_, None) => Event::Delete,
            _ => Event::Update,
        }
    }

    /// The row as it was, or for an insert as it will be.
    pub fn row(&self) -> &Record {
        self.before.as_ref().or(self.after.as_ref()).expect("a change has a row on one side")
    }

    /// The stored columns that an update changes.
    pub fn updated_columns(&self) -> Vec<usize> {
        let Some((before, after)) = self.before.as_ref().zip(self.after.as_ref()) else { return Vec::new() };
        before.differences(after).into_iter().filter(|&at| !self.table.columns[at].is_generated).collect()
    }
}

/// How many rows of a table something happens to.
pub struct Tally {
    pub table: String,
    pub column: Option<String>,
    pub action: &'static str,
    pub rows: usize,
}

impl Tally {
    pub fn count(tallies: &mut Vec<Self>, table: &str, column: Option<&str>, action: &'static str) {
        match tallies.iter_mut().find(|t| t.table == table && t.column.as_deref() == column && t.action == action) {
            Some(tally) => tally.rows += 1,
            None => tallies.push(Self { table: table.into(), column: column.map(Into::into), action, rows: 1 }),
        }
    }
}

/// The writes to the host's tables, in order, and what they do to references.
#[derive(Default)]
pub struct Writes {
    pub changes: Vec<Change>,
    pub references: Vec<Tally>,
    /// True where SQLite's own foreign key actions would get ahead of the plan, or scan a table for each row.
    pub pauses_foreign_keys: bool,
}

#[derive(Default)]
pub enum LedgerWork {
    #[default]
    None,
    Record {
        state: &'static str,
        entries: Vec<Entry>,
    },
    /// Ends the entries of the plan's keys.
    End,
    /// Entries whose survivor is merged away, each with its new one.
    Reassign(Vec<Entry>),
}

#[derive(Default)]
pub struct Plan {
    /// The rows that the report counts and lists.
    pub keys: Vec<Record>,
    pub skipped: Skipped,
    pub writes: Writes,
    pub ledger: LedgerWork,
    pub warnings: Vec<String>,
}
