//! Comparing names: string metrics and the spelling of identities.

use super::normalize::fold;
use crate::error::{Result, fail};
use crate::limits;

#[derive(Clone, Copy, Default, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    #[default]
    JaroWinkler,
    Levenshtein,
    Dice,
}

/// From 0 to 1, over the folded texts.
pub fn similarity(a: &str, b: &str, metric: Metric) -> Result<f64> {
    let (a, b) = (fold(a), fold(b));
    let longest = a.chars().count().max(b.chars().count());
    if longest > limits::SIMILARITY_CHARS {
        fail!(Limit, "a text of {longest} characters is past the limit of {}; use jaccard()", limits::SIMILARITY_CHARS);
    }
    Ok(match metric {
        Metric::JaroWinkler => strsim::jaro_winkler(&a, &b),
        Metric::Levenshtein => strsim::normalized_levenshtein(&a, &b),
        Metric::Dice => dice(&a, &b),
    })
}

/// `strsim::sorensen_dice` divides by byte lengths, which scores other scripts too low.
fn dice(a: &str, b: &str) -> f64 {
    let bigrams = |text: &str| {
        let letters = || text.chars().filter(|&c| c != ' ');
        letters().zip(letters().skip(1)).collect::<Vec<_>>()
    };
    let (left, mut right) = (bigrams(a), bigrams(b));
    let total = left.len() + right.len();
    if total == 0 {
        return f64::from(a == b);
    }
    let shared = left.iter().filter_map(|pair| Some(right.swap_remove(right.iter().position(|p| p == pair)?))).count();
    2.0 * shared as f64 / total as f64
}

/// `AGENT:@x` and `@@x` become `@x`. Everything else stays, the sentinel `AGENT:*` included.
pub fn identity(text: &str) -> &str {
    let handle = text.strip_prefix("AGENT:").unwrap_or(text);
    let name = handle.trim_start_matches('@');
    if name.is_empty() || name.len() == handle.len() { text } else { &handle[handle.len() - name.len() - 1..] }
}
