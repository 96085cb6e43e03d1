//! The threads that the models run on: one for each core, or as many as `RAYON_NUM_THREADS` says.

use std::sync::{Mutex, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Result;

/// With the process that started it. A forked child has none of its parent's threads, and would wait for them for ever.
static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);

pub fn run<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    pool()?.install(work)
}

fn pool() -> Result<&'static ThreadPool> {
    let (mut known, process) = (POOL.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    let pool = match *known {
        Some((owner, pool)) if owner == process => pool,
        _ => Box::leak(Box::new(ThreadPoolBuilder::new().build()?)),
    };
    *known = Some((process, pool));
    Ok(pool)
}
