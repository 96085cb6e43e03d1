//! Texts as sets of token numbers, laid out for exact similarity search.
//!
//! Tokens are numbered from the rarest. Two sets with a score of `t` or more must share one of the first
//! `n - ⌈t·n⌉ + 1` tokens of each, so only that prefix is sorted. Each set also has a bitmap in which every token flips
//! one bit: two bitmaps cannot differ in more bits than their sets differ in tokens.

use std::hash::Hash;

use foldhash::HashMap;

use super::numbering::Numbering;
use crate::error::Result;
use crate::parallel::{self, Tasks, Watch};
use crate::text::tokens::{Tokens, score};

/// Keeps rounding from ever tightening a filter.
const SLACK: f64 = 1e-7;
const MOST_BITMAP_WORDS: usize = 256;

/// The arithmetic of one threshold. These are filters and may admit too much; [`Threshold::admits`] decides.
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

#[derive(Clone, Copy)]
struct Extent {
    part: u32,
    size: u32,
    tokens_at: usize,
    bitmap_at: usize,
    words: u32,
}

/// What one thread made.
#[derive(Default)]
struct Part {
    tokens: Vec<u32>,
    bitmaps: Vec<u64>,
    extents: Vec<Extent>,
}

pub struct Corpus {
    parts: Vec<Part>,
    extents: Vec<Extent>,
    pub threshold: Threshold,
    pub token_count: usize,
    /// Tokens below this number are in one text only.
    pub first_shared: u32,
}

impl Corpus {
    pub fn build(watch: Watch, threads: usize, texts: &[&str], tokens: Tokens, threshold: Threshold) -> Result<Self> {
        match tokens.width() {
            None => Self::build_with(watch, threads, texts, threshold, |text, numbers| {
                tokens.each(text, |word| numbers.add(word))
            }),
            Some(width) => {
                Self::build_with(watch, threads, texts, threshold, |text, numbers| numbers.add_grams(text, width))
            }
        }
    }

    fn build_with<'t, K: Copy + Ord + Hash + Send>(
        watch: Watch,
        threads: usize,
        texts: &[&'t str],
        threshold: Threshold,
        split: impl Fn(&'t str, &mut Numbering<K>) + Sync,
    ) -> Result<Self> {
        // A number for each token, and a posting for those of its prefix.
        crate::memory::require(texts.iter().map(|text| text.len()).sum::<usize>() * 6)?;
        let chunks: Vec<&[&str]> = texts.chunks(texts.len().div_ceil(threads).max(1)).collect();
        let numbered = parallel::map(watch, threads, chunks, |texts, tasks| {
            let mut numbering = Numbering::new(texts.iter().map(|text| text.len()).sum());
            for text in texts.iter().take_while(|_| !tasks.is_stopped()) {
                split(text, &mut numbering);
                numbering.end_text();
            }
            numbering
        })?;

        let mut all: HashMap<K, u32> = HashMap::default();
        let mut counts: Vec<u32> = Vec::new();
        let mut parts = Vec::new();
        for Numbering { numbers, uses, tokens, ends, .. } in numbered {
            let mut keys: Vec<(u32, K)> = numbers.into_iter().map(|(key, number)| (number, key)).collect();
            keys.sort_unstable_by_key(|(number, _)| *number);
            let shared_number = |(number, key): (u32, K)| {
                let shared = *all.entry(key).or_insert(counts.len() as u32);
                counts.resize(all.len(), 0);
                counts[shared as usize] += uses[number as usize].texts;
                shared
            };
            parts.push((parts.len() as u32, keys.into_iter().map(shared_number).collect::<Vec<u32>>(), tokens, ends));
            watch()?;
        }
        drop(all);
        let mut by_rarity: Vec<u32> = (0..counts.len() as u32).collect();
        by_rarity.sort_by_key(|&token| counts[token as usize]);
        let mut ranks = vec![0; counts.len()];
        by_rarity.iter().enumerate().for_each(|(rank, &token)| ranks[token as usize] = rank as u32);

        let mut parts = parallel::map(watch, threads, parts, |(part, numbers, tokens, ends), tasks| {
            let ranks: Vec<u32> = numbers.iter().map(|&number| ranks[number as usize]).collect();
            lay_out(part, tokens, &ends, &ranks, threshold, tasks)
        })?;
        let extents = parts.iter_mut().flat_map(|part| std::mem::take(&mut part.extents)).collect();
        let first_shared = counts.iter().filter(|&&count| count == 1).count() as u32;
        Ok(Self { parts, extents, threshold, token_count: counts.len(), first_shared })
    }

    pub fn len(&self) -> usize {
        self.extents.len()
    }

    pub fn size(&self, text: u32) -> usize {
        self.extents[text as usize].size as usize
    }

    #[inline]
    pub fn tokens(&self, text: u32) -> &[u32] {
        let Extent { part, size, tokens_at, .. } = self.extents[text as usize];
        &self.parts[part as usize].tokens[tokens_at..][..size as usize]
    }

    pub fn prefix(&self, text: u32) -> &[u32] {
        &self.tokens(text)[..self.threshold.prefix(self.size(text))]
    }

    /// A text's bitmap, folded to the length of `folded`: a power of two, and no more than its largest partner needs.
    #[inline]
    pub fn fold_bitmap(&self, text: u32, folded: &mut [u64]) {
        let Extent { part, bitmap_at, words, .. } = self.extents[text as usize];
        let bitmap = &self.parts[part as usize].bitmaps[bitmap_at..][..words as usize];
        fold(bitmap, folded);
    }
}

#[inline(always)]
pub fn fold(bitmap: &[u64], folded: &mut [u64]) {
    let mask = folded.len() - 1;
    folded.fill(0);
    bitmap.iter().enumerate().for_each(|(at, word)| folded[at & mask] ^= word);
}

fn lay_out(
    part: u32,
    mut tokens: Vec<u32>,
    ends: &[usize],
    ranks: &[u32],
    threshold: Threshold,
    tasks: &Tasks,
) -> Part {
    let (mut bitmaps, mut extents, mut tokens_at) = (Vec::new(), Vec::with_capacity(ends.len()), 0);
    for &end in ends.iter().take_while(|_| !tasks.is_stopped()) {
        let set = &mut tokens[tokens_at..end];
        let words = threshold.bitmap_words((set.len() as f64 / threshold.0).min(1e9) as usize + 1).max(2);
        let bitmap_at = bitmaps.len();
        bitmaps.resize(bitmap_at + words, 0);
        let bitmap = &mut bitmaps[bitmap_at..];
        for token in set.iter_mut() {
            *token = ranks[*token as usize];
            bitmap[(*token as usize / 64) & (words - 1)] ^= 1 << (*token % 64);
        }
        sort_prefix(set, threshold.prefix(set.len()));
        extents.push(Extent { part, size: set.len() as u32, tokens_at, bitmap_at, words: words as u32 });
        tokens_at = end;
    }
    Part { tokens, bitmaps, extents }
}

fn sort_prefix(set: &mut [u32], length: usize) {
    if length < set.len() {
        set.select_nth_unstable(length);
    }
    set[..length].sort_unstable();
}

/// Counts the tokens that other texts share with one text.
pub struct Overlap<'a> {
    corpus: &'a Corpus,
    is_in_text: Vec<u8>,
    text: Option<u32>,
}

impl<'a> Overlap<'a> {
    pub fn new(corpus: &'a Corpus) -> Self {
        Self { corpus, is_in_text: vec![0; corpus.token_count], text: None }
    }

    /// The score of two texts, if it meets the threshold.
    pub fn score(&mut self, text: u32, other: u32) -> Option<f64> {
        if self.text != Some(text) {
            for (text, flag) in self.text.replace(text).map(|previous| (previous, 0)).into_iter().chain([(text, 1)]) {
                self.corpus.tokens(text).iter().for_each(|&token| self.is_in_text[token as usize] = flag);
            }
        }
        let shared = self.corpus.tokens(other).iter().map(|&token| usize::from(self.is_in_text[token as usize])).sum();
        let size_sum = self.corpus.size(text) + self.corpus.size(other);
        self.corpus.threshold.admits(shared, size_sum).then(|| score(shared, size_sum))
    }
}
