//! Clause 6: which copy stays, so that a fact which changed back stays true.
//!
//! Of Paris, Paris, Paris the first stays. Of Paris, Berlin, Paris the last does, or Berlin would be the newest word. And
//! what happened twice, more than ten minutes apart, happened twice.

use super::Clause;
use crate::time::{Micros, SECOND};

const BURST: Micros = 600 * SECOND;

/// Where a row stands among all the rows of its scope, by time and then rowid.
#[derive(Clone, Copy)]
pub struct Moment {
    /// Neighbours differ by one.
    pub place: usize,
    pub at: Option<Micros>,
}

/// Whether an event can be a repeat of the one before it.
pub fn is_one_burst(before: Moment, after: Moment) -> bool {
    !Clause::Order.is_checked() || before.at.zip(after.at).is_some_and(|(before, after)| after - before <= BURST)
}

/// For copies in their order: how many from this one on can give way to it. All that come before it can.
pub fn run_after(copies: &[Moment], survivor: usize) -> usize {
    let is_adjacent = |pair: &&[Moment]| !Clause::Order.is_checked() || pair[1].place == pair[0].place + 1;
    copies[survivor..].windows(2).take_while(is_adjacent).count()
}

/// The position of the copy that stays, unless something prefers another.
pub fn survivor(copies: &[Moment]) -> usize {
    if run_after(copies, 0) + 1 == copies.len() { 0 } else { copies.len() - 1 }
}
