//! What a threshold means for the sizes, prefixes and bitmaps of two sets.

use crate::text::tokens::score;

/// Keeps rounding from ever tightening a filter.
const SLACK: f64 = 1e-7;
const MOST_BITMAP_WORDS: usize = 256;

/// These are filters and may admit too much; [`Threshold::admits`] decides.
#[derive(Clone, Copy)]
pub struct Threshold(pub f64);

impl Threshold {
    pub fn admits(self, shared: usize, size_sum: usize) -> bool {
        score(shared, size_sum) >= self.0
    }

    pub fn smallest_partner(self, size: usize) -> usize {
        (self.0 * size as f64 - SLACK).ceil().max(1.0) as usize
    }

    /// The share of two sizes' sum that must be common to both.
    pub fn overlap_share(self) -> f64 {
        self.0 / (1.0 + self.0) - SLACK * 1e-3
    }

    /// The share of two sizes' sum by which the sets may differ.
    pub fn difference_share(self) -> f64 {
        1.0 - 2.0 * self.overlap_share()
    }

    pub fn prefix(self, size: usize) -> usize {
        (size + 1).saturating_sub(self.smallest_partner(size))
    }

    /// The shorter prefix that is enough against sets of this size or larger.
    pub fn prefix_for_larger(self, size: usize) -> usize {
        (size + 1).saturating_sub(((2.0 * self.overlap_share() * size as f64).ceil() as usize).max(1))
    }

    /// Unrelated sets differ in about half of a full bitmap's bits, which must be well above the allowed difference.
    pub fn bitmap_words(self, size: usize) -> usize {
        let bits = 2.0 * size as f64 * self.difference_share() * 3.0 + 12.0;
        ((bits / 64.0).ceil() as usize).next_power_of_two().min(MOST_BITMAP_WORDS)
    }
}
