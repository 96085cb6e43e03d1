//! Asks whether there is room as a call reads rows, so that a shortage of memory is an error and no abort.

use rusqlite::types::ValueRef;
pub use tidy_match::memory::require;

use crate::error::Result;

const BYTES_PER_CHECK: usize = 4 << 20;
/// What a list with an item for each row takes when it doubles.
const BYTES_PER_ROW: usize = 64;

/// Watches the rows that a call reads, any of which it may keep.
#[derive(Default)]
pub struct Gauge {
    unchecked_bytes: std::cell::Cell<usize>,
}

impl Gauge {
    /// `number` counts the rows of this statement so far.
    #[inline]
    pub fn add_row(&self, number: usize, values: &[ValueRef]) -> Result<()> {
        let size = |value: &ValueRef| match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.len(),
            _ => 0,
        };
        let row_bytes = values.iter().map(size).sum::<usize>() + BYTES_PER_ROW;
        self.unchecked_bytes.set(self.unchecked_bytes.get() + row_bytes);
        if self.unchecked_bytes.get() < BYTES_PER_CHECK {
            return Ok(());
        }
        self.unchecked_bytes.set(0);
        Ok(require(3 * row_bytes + number * BYTES_PER_ROW)?)
    }
}
