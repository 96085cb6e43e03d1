//! The stated limits on texts.

/// Bytes of one text that is normalized, masked or measured. `exact` mode has no limit.
pub const TEXT_BYTES: usize = 16 << 20;
/// Characters of a text given to `tidy_similarity`, whose metrics take quadratic time.
pub const SIMILARITY_CHARS: usize = 10_000;
