//! Turns a shortage of memory into an error. Rust aborts the process when an allocation fails, so work that is about
//! to grow first asks whether there is room.

use rusqlite::types::ValueRef;

use crate::error::{Result, fail};

/// More than allocators keep in reserve, so that the question reaches the system.
const MARGIN: usize = 40 << 20;
const BYTES_PER_CHECK: usize = 4 << 20;
/// What a list with an item for each row takes when it doubles.
const BYTES_PER_ROW: usize = 64;

/// The memory is never touched, so asking costs two system calls.
pub fn require(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    if probe.try_reserve_exact(bytes.saturating_add(MARGIN)).is_err() {
        fail!(OutOfMemory, "out of memory; take fewer rows at a time with \"where\", or give the process more");
    }
    std::hint::black_box(&probe);
    Ok(())
}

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
        require(3 * row_bytes + number * BYTES_PER_ROW)
    }
}
