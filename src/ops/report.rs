//! The JSON that every writer returns.

use serde_json::{Value as Json, json};

use crate::plan::Tally;

pub struct Report(pub Json);

impl Report {
    pub fn new(applied: bool, batch: Option<i64>, rows: usize, ids: Json) -> Self {
        Self(json!({"applied": applied, "batch": batch, "rows": rows, "ids": ids}))
    }

    /// For what is written at once and is not a batch.
    pub fn of_set_up() -> Self {
        Self::new(true, None, 0, json!([]))
    }

    pub fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.0[key] = value.into();
        self
    }

    /// Leaves the key out if the list is empty.
    pub fn with_list(self, key: &str, items: impl IntoIterator<Item = impl Into<Json>>) -> Self {
        let items: Vec<Json> = items.into_iter().map(Into::into).collect();
        if items.is_empty() { self } else { self.with(key, items) }
    }

    pub fn with_tallies(self, key: &str, tallies: &[Tally]) -> Self {
        let json = |Tally { table, column, action, rows }: &Tally| match column {
            Some(column) => json!({"table": table, "column": column, "action": action, "rows": rows}),
            None => json!({"table": table, "action": action, "rows": rows}),
        };
        self.with_list(key, tallies.iter().map(json))
    }
}
