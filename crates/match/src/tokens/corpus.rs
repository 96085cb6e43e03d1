//! Texts as sets of token numbers, laid out for exact similarity search.
//!
//! Tokens are numbered from the rarest. Two sets with a score of `t` or more must share one of the first
//! `n - ⌈t·n⌉ + 1` tokens of each, so only that prefix is sorted. A token that no other text has would come first, and
//! is only counted. Each set also has a bitmap in which every token flips one bit: two bitmaps cannot differ in more
//! bits than their sets differ in tokens.

use std::hash::Hash;

use foldhash::HashMap;

use super::numbering::{End, LoneGrams, Numbering};
use super::threshold::Threshold;
use crate::error::Result;
use crate::parallel::{self, Tasks, Watch};
use crate::text::tokens::{Tokens, score};

/// Enough bitmap for texts of a few lines.
pub const FEWEST_BITMAP_WORDS: usize = 4;
/// In place of a rank, for a token that is in one text only.
const UNSHARED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Extent {
    part: u16,
    size: u32,
    /// How many of its tokens some other text has too. Only those are stored.
    shared: u32,
    shared_prefix: u32,
    tokens_at: usize,
    bitmap_at: usize,
    words: u16,
}

/// What one thread made.
#[derive(Default)]
struct Chunk {
    tokens: Vec<u32>,
    bitmaps: Vec<u64>,
    extents: Vec<Extent>,
}

pub struct Corpus {
    parts: Vec<Chunk>,
    extents: Vec<Extent>,
    pub threshold: Threshold,
    /// Of those that are in more than one text.
    pub token_count: usize,
}

impl Corpus {
    pub fn build(watch: Watch, threads: usize, texts: &[&str], tokens: Tokens, threshold: Threshold) -> Result<Self> {
        match tokens.width() {
            None => Self::build_with(watch, threads, texts, threshold, |text, numbers| {
                tokens.each(text, |word| numbers.add(word))
            }),
            Some(width) => {
                let lone = LoneGrams::of(watch, threads, texts, width)?;
                Self::build_with(watch, threads, texts, threshold, |text, numbers| {
                    numbers.add_grams(text, width, &lone, threshold)
                })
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
            parts.push((parts.len() as u16, keys.into_iter().map(shared_number).collect::<Vec<u32>>(), tokens, ends));
            watch()?;
        }
        drop(all);
        let mut by_rarity = Vec::from_iter((0..counts.len() as u32).filter(|&token| counts[token as usize] > 1));
        by_rarity.sort_by_key(|&token| counts[token as usize]);
        let mut ranks = vec![UNSHARED; counts.len()];
        by_rarity.iter().enumerate().for_each(|(rank, &token)| ranks[token as usize] = rank as u32);

        let mut parts = parallel::map(watch, threads, parts, |(part, numbers, tokens, ends), tasks| {
            let ranks: Vec<u32> = numbers.iter().map(|&number| ranks[number as usize]).collect();
            lay_out(part, tokens, &ends, &ranks, threshold, tasks)
        })?;
        let mut extents = Vec::with_capacity(texts.len());
        parts.iter_mut().for_each(|part| extents.extend(std::mem::take(&mut part.extents)));
        Ok(Self { parts, extents, threshold, token_count: by_rarity.len() })
    }

    pub fn len(&self) -> usize {
        self.extents.len()
    }

    pub fn is_empty(&self) -> bool {
        self.extents.is_empty()
    }

    pub fn size(&self, text: u32) -> usize {
        self.extents[text as usize].size as usize
    }

    #[inline]
    fn shared_tokens(&self, text: u32) -> &[u32] {
        let Extent { part, shared, tokens_at, .. } = self.extents[text as usize];
        &self.parts[part as usize].tokens[tokens_at..][..shared as usize]
    }

    /// Those of a text's prefix that some other text has, in order.
    #[inline]
    pub fn prefix_tokens(&self, text: u32) -> &[u32] {
        &self.shared_tokens(text)[..self.extents[text as usize].shared_prefix as usize]
    }

    /// The same, each after its position in the prefix.
    #[inline]
    pub fn prefix(&self, text: u32) -> impl Iterator<Item = (u32, u32)> {
        let Extent { size, shared, .. } = self.extents[text as usize];
        (size - shared..).zip(self.prefix_tokens(text).iter().copied())
    }

    /// Reads the start of each text's tokens in one tight loop, in which the misses of the cache overlap.
    pub fn warm(&self, texts: impl Iterator<Item = u32>) {
        std::hint::black_box(
            texts.filter_map(|text| self.shared_tokens(text).first()).fold(0, |all, token| all ^ token),
        );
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

fn lay_out(part: u16, mut tokens: Vec<u32>, ends: &[End], ranks: &[u32], threshold: Threshold, tasks: &Tasks) -> Chunk {
    let (mut bitmaps, mut extents, mut tokens_at) = (Vec::new(), Vec::with_capacity(ends.len()), 0);
    for end in ends.iter().take_while(|_| !tasks.is_stopped()) {
        let set = &mut tokens[tokens_at..end.at];
        let size = set.len() + end.lone as usize;
        let words = threshold.bitmap_words((size as f64 / threshold.0).min(1e9) as usize + 1).max(FEWEST_BITMAP_WORDS);
        let mut shared = 0;
        for at in 0..set.len() {
            set[shared] = ranks[set[at] as usize];
            shared += usize::from(set[shared] != UNSHARED);
        }
        let bitmap_at = bitmaps.len();
        bitmaps.resize(bitmap_at + words, 0);
        let bitmap = &mut bitmaps[bitmap_at..];
        let mut flip = |bit: usize| bitmap[(bit / 64) & (words - 1)] ^= 1 << (bit % 64);
        set[..shared].iter().for_each(|&token| flip(token as usize));
        // An unshared token is a difference from every other set, so it may flip any bit.
        (tokens_at..).take(size - shared).for_each(|seed| flip(seed.wrapping_mul(0x9e37_79b1) >> 8));
        let shared_prefix = threshold.prefix(size).saturating_sub(size - shared);
        sort_prefix(&mut set[..shared], shared_prefix);
        let (size, shared, shared_prefix) = (size as u32, shared as u32, shared_prefix as u32);
        extents.push(Extent { part, size, shared, shared_prefix, tokens_at, bitmap_at, words: words as u16 });
        tokens_at = end.at;
    }
    Chunk { tokens, bitmaps, extents }
}

fn sort_prefix(set: &mut [u32], length: usize) {
    if (1..set.len()).contains(&length) {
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
                self.corpus.shared_tokens(text).iter().for_each(|&token| self.is_in_text[token as usize] = flag);
            }
        }
        let shared =
            self.corpus.shared_tokens(other).iter().map(|&token| usize::from(self.is_in_text[token as usize])).sum();
        let size_sum = self.corpus.size(text) + self.corpus.size(other);
        self.corpus.threshold.admits(shared, size_sum).then(|| score(shared, size_sum))
    }
}
