//! The options that all batches share.

use serde::Deserialize;

pub use super::backup::{Backup, BackupOption};
use crate::error::{Result, counted, fail};

#[derive(Clone, Default, Deserialize)]
pub struct BatchOptions {
    pub apply: Option<bool>,
    pub expect: Option<usize>,
    pub plan: Option<String>,
    pub reason: Option<String>,
    pub actor: Option<String>,
}

impl BatchOptions {
    pub fn applies(&self) -> bool {
        self.apply == Some(true)
    }

    /// Fails unless the batch is the one that the caller expects.
    pub fn check(&self, rows: usize, digest: &str) -> Result<()> {
        self.check_rows(rows)?;
        check_plan(self.plan.as_deref(), digest)
    }

    pub fn check_rows(&self, rows: usize) -> Result<()> {
        if let Some(expected) = self.expect.filter(|expected| *expected != rows) {
            let rows = counted(rows, "row");
            fail!(
                StalePlan,
                "\"expect\" is {expected}, but this would take {rows}; nothing was changed; preview it again"
            );
        }
        Ok(())
    }
}

/// Fails if the caller has given a `plan`, and it is another.
pub fn check_plan(given: Option<&str>, digest: &str) -> Result<()> {
    if given.is_some_and(|plan| !plan.trim().eq_ignore_ascii_case(digest)) {
        fail!(
            StalePlan,
            "the \"plan\" is no longer what this would do, as the rows or the options have changed; nothing was changed; preview it again"
        );
    }
    Ok(())
}
