//! The stated limits, beside those of `tidy_match`. docs/reliability.md lists them for users.

/// Keys named by one selection, with its ranges counted in full.
pub const SELECTION_KEYS: usize = 5_000_000;
/// Pairs that `dup_pairs` and `dup_aliases` return unless `max_pairs` says otherwise.
pub const PAIRS: usize = 1_000_000;
/// Similar survivors that hold a row back before it stops looking for one to join.
pub const HOLDS_PER_ROW: usize = 32;
/// Times that merging one pair of rows may force another pair to merge. Plain cascades have no limit.
pub const MERGE_DEPTH: usize = 1_000;
/// Bytes of one log line.
pub const LINE_BYTES: usize = 1 << 20;
/// Entries in a report's `ids` and `skipped`.
pub const REPORTED_IDS: usize = 1_000;
/// Worker threads.
pub const THREADS: usize = 64;
