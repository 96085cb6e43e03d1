//! The pure, hot code of sqlite-tidy: comparing texts and vectors, on several threads. It knows nothing of SQLite.

pub mod error;
pub mod limits;
pub mod memory;
pub mod parallel;
pub mod sieve;
pub mod text;
pub mod tokens;
pub mod vectors;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases: 128, rng_seed, failure_persistence: None, ..Default::default() }
}
