//! One row of a table, before and after a write.

use std::rc::Rc;

use super::Table;
use crate::db::Record;
use crate::syntax::trigger::Event;

/// An insert has no `before`, and a delete no `after`.
#[derive(Clone)]
pub struct Change {
    pub table: Rc<Table>,
    pub before: Option<Record>,
    pub after: Option<Record>,
}

impl Change {
    pub fn update(table: &Rc<Table>, before: Record, after: Record) -> Self {
        Self { table: table.clone(), before: Some(before), after: Some(after) }
    }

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
        let mut columns = before.differences(after);
        columns.retain(|&at| !self.table.columns[at].is_generated);
        columns
    }
}
