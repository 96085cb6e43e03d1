//! What every writer returns.

use serde::Serialize;

use crate::json::Json;
use crate::plan::{Assumption, Tally};
use crate::warning::Warnings;

#[derive(Default, Serialize)]
pub struct Report {
    pub applied: bool,
    pub batch: Option<i64>,
    pub rows: usize,
    pub ids: Vec<Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SkippedRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped_total: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Tally>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub side_effects: Vec<Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    #[serde(flatten)]
    pub warnings: Warnings,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub assumes: Vec<Assumption>,
    /// Of the rows that it writes or deletes.
    #[serde(skip)]
    pub row_bytes: u64,
}

#[derive(Serialize)]
pub struct SkippedRow {
    pub id: Json,
    pub why: String,
}

/// A report with the further keys of one operation.
#[derive(Serialize)]
pub struct With<T> {
    #[serde(flatten)]
    pub report: Report,
    #[serde(flatten)]
    pub more: T,
}

impl Report {
    /// For what is written at once and is not a batch.
    pub fn done(warnings: Warnings) -> Self {
        Self { applied: true, warnings, ..Self::default() }
    }

    pub fn with<T>(self, more: T) -> With<T> {
        With { report: self, more }
    }
}
