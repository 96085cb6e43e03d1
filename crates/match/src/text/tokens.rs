//! Token sets and their Jaccard similarity.
//!
//! The trigrams of `abcd` are `abc` and `bcd`; those of `abce` share one of them, so the score is 1/3.

use super::normalize::fold;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tokens {
    #[default]
    Trigram,
    Bigram,
    Char,
    Word,
}

impl Tokens {
    /// Characters in one token, or `None` for words.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Trigram => Some(3),
            Self::Bigram => Some(2),
            Self::Char => Some(1),
            Self::Word => None,
        }
    }

    /// Visits each token of a folded text, repeats included. A text shorter than one token is its own token.
    #[inline]
    pub fn each<'a>(self, folded: &'a str, mut visit: impl FnMut(&'a str)) {
        if folded.is_empty() {
            return;
        }
        let Some(width) = self.width() else { return folded.split(' ').for_each(visit) };
        let starts = || folded.char_indices().map(|(at, _)| at);
        for (start, end) in starts().zip(starts().skip(width).chain([folded.len()])) {
            visit(&folded[start..end]);
        }
    }

    /// The distinct tokens, sorted.
    pub fn set(self, folded: &str) -> Vec<&str> {
        let mut set = Vec::new();
        self.each(folded, |token| set.push(token));
        set.sort_unstable();
        set.dedup();
        set
    }
}

/// Every score is this one division, so a pair exactly at a threshold is judged alike everywhere.
#[inline]
pub fn score(shared: usize, size_sum: usize) -> f64 {
    if shared == 0 { 0.0 } else { shared as f64 / (size_sum - shared) as f64 }
}

/// Counts what two sorted sets share.
pub fn overlap(a: &[&str], b: &[&str]) -> usize {
    a.iter().filter(|token| b.binary_search(token).is_ok()).count()
}

pub fn jaccard(a: &str, b: &str, tokens: Tokens) -> f64 {
    let (a, b) = (fold(a), fold(b));
    let (a, b) = (tokens.set(&a), tokens.set(&b));
    score(overlap(&a, &b), a.len() + b.len())
}
