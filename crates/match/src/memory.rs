//! Turns a shortage of memory into an error. Rust aborts the process when an allocation fails, so work that is about
//! to grow first asks whether there is room.

use crate::error::{Error, Result};

/// More than allocators keep in reserve, so that the question reaches the system.
const MARGIN: usize = 40 << 20;

/// The memory is never touched, so asking costs two system calls.
pub fn require(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes.saturating_add(MARGIN)).map_err(|_| Error::OutOfMemory)?;
    std::hint::black_box(&probe);
    Ok(())
}
