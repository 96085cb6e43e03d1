//! Numbers tokens as they come, and lists each text's distinct ones. This is the hottest loop outside the join.

use std::hash::Hash;

use foldhash::HashMap;

use super::threshold::Threshold;
use crate::error::Result;
use crate::parallel::{self, Watch};
use crate::sieve::Sieve;

const BITS_PER_CHAR: usize = 21;
/// The bits of a packed gram that only characters past Latin-1 set.
const WIDE_BITS: u64 = 0x1f_ff00 * (1 + (1 << BITS_PER_CHAR) + (1 << (2 * BITS_PER_CHAR)));
/// Each thread fills a sieve of its own, of up to 32 MB.
const MOST_SIEVES: usize = 4;
const MOST_SLOTS: usize = 1 << 27;
/// With fewer bytes of text than this, setting up the table of ASCII grams costs more than it saves.
const BYTES_WORTH_A_TABLE: usize = 1 << 18;

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub texts: u32,
    /// One more than the last text that had the token.
    last_text: u32,
}

#[derive(Clone, Copy)]
pub struct End {
    /// A position in [`Numbering::tokens`].
    pub at: usize,
    /// How many of the text's tokens got no number, since they occur nowhere else.
    pub lone: u32,
}

pub struct Numbering<K> {
    pub numbers: HashMap<K, u32>,
    pub uses: Vec<Use>,
    /// The texts' tokens, one text after another, and where each text ends.
    pub tokens: Vec<u32>,
    pub ends: Vec<End>,
    lone: u32,
    /// One more than the number of each ASCII gram, at seven bits a character. Untouched pages take no memory.
    ascii: Vec<u32>,
    /// Room for one text's grams.
    grams: Vec<u64>,
}

#[inline(always)]
fn number<K: Eq + Hash>(numbers: &mut HashMap<K, u32>, token: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(token).or_insert(next)
}

impl<K: Eq + Hash> Numbering<K> {
    pub fn new(bytes: usize) -> Self {
        let ascii = vec![0; if bytes < BYTES_WORTH_A_TABLE { 0 } else { 1 << 21 }];
        Self {
            numbers: HashMap::default(),
            uses: Vec::new(),
            tokens: Vec::with_capacity(bytes.min(1 << 24)),
            ends: Vec::new(),
            lone: 0,
            ascii,
            grams: Vec::new(),
        }
    }

    pub fn add(&mut self, token: K) {
        self.tokens.push(number(&mut self.numbers, token));
    }

    /// Drops the repeats among the tokens added since the last call.
    pub fn end_text(&mut self) {
        self.uses.resize(self.numbers.len(), Use::default());
        let (start, text) = (self.ends.last().map_or(0, |end| end.at), self.ends.len() as u32 + 1);
        let (tokens, uses) = (&mut self.tokens[start..], self.uses.as_mut_slice());
        let mut kept = 0;
        for at in 0..tokens.len() {
            let used = &mut uses[tokens[at] as usize];
            // No branch: whether a token repeats within a text is too irregular to predict.
            let is_new = used.last_text != text;
            *used = Use { texts: used.texts + u32::from(is_new), last_text: text };
            tokens[kept] = tokens[at];
            kept += usize::from(is_new);
        }
        self.tokens.truncate(start + kept);
        self.ends.push(End { at: start + kept, lone: std::mem::take(&mut self.lone) });
    }
}

#[inline(always)]
fn pack(gram: u64, c: char) -> u64 {
    gram << BITS_PER_CHAR | (u64::from(c) + 1)
}

/// Replaces `grams` with the tokens that `Tokens::each` gives, each packed into a number.
fn pack_grams(text: &str, width: usize, grams: &mut Vec<u64>) {
    let mask = u64::MAX >> (64 - BITS_PER_CHAR * width);
    let mut chars = text.chars();
    let mut gram = chars.by_ref().take(width).fold(0, pack);
    grams.clear();
    grams.extend(Some(gram).filter(|_| !text.is_empty()));
    for c in chars {
        gram = pack(gram, c) & mask;
        grams.push(gram);
    }
}

#[inline(always)]
fn scatter(gram: u64) -> u64 {
    gram.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// In a script of thousands of characters most grams occur once, and numbering them would be most of the work.
pub struct LoneGrams(Sieve);

impl LoneGrams {
    pub fn of(watch: Watch, threads: usize, texts: &[&str], width: usize) -> Result<Self> {
        let wide = Vec::from_iter(texts.iter().copied().filter(|text| !text.is_ascii()));
        // Those scripts take three bytes for a character, and a few slots for each keep the sieve in the cache.
        let slots = (wide.iter().map(|text| text.len()).sum::<usize>() / 3 * 4).min(MOST_SLOTS);
        crate::memory::require(slots / 2 * MOST_SIEVES)?;
        let chunks = wide.chunks(wide.len().div_ceil(threads.min(MOST_SIEVES)).max(1)).collect();
        let sieves = parallel::map(watch, threads, chunks, |texts: &[&str], tasks| {
            let (mut sieve, mut grams) = (Sieve::with_slots(slots), Vec::new());
            for text in texts.iter().take_while(|_| !tasks.is_stopped()) {
                pack_grams(text, width, &mut grams);
                grams.iter().for_each(|&gram| sieve.add(scatter(gram)));
            }
            sieve
        })?;
        Ok(Self(sieves.into_iter().reduce(Sieve::merge).unwrap_or_else(|| Sieve::with_slots(0))))
    }

    /// A narrow gram may also be in an ASCII text, which the sieve has not seen.
    #[inline(always)]
    fn contains(&self, gram: u64) -> bool {
        (gram & WIDE_BITS != 0) & !self.0.may_repeat(scatter(gram))
    }
}

impl Numbering<u64> {
    pub fn add_grams(&mut self, text: &str, width: usize, lone: &LoneGrams, threshold: Threshold) {
        if self.ascii.is_empty() || text.len() < width || !text.is_ascii() {
            // Loops this short let their misses of the cache overlap.
            pack_grams(text, width, &mut self.grams);
            let (grams, mut kept) = (self.grams.as_mut_slice(), 0);
            for at in 0..grams.len() {
                grams[kept] = grams[at];
                kept += usize::from(!lone.contains(grams[at]));
            }
            // If lone grams fill its prefix, the text is in no pair, and the rest need no numbers either.
            if grams.len() - kept >= threshold.prefix(grams.len()) {
                kept = 0;
            }
            self.lone += (grams.len() - kept) as u32;
            self.tokens.extend(grams[..kept].iter().map(|&gram| number(&mut self.numbers, gram)));
            return;
        }
        let (ascii, numbers) = (self.ascii.as_mut_slice(), &mut self.numbers);
        let shift = move |slot: usize, byte: &u8| (slot << 7 | usize::from(*byte)) & ((1 << (7 * width)) - 1);
        let (head, rest) = text.as_bytes().split_at(width - 1);
        let mut slot = head.iter().fold(0, shift);
        self.tokens.extend(rest.iter().enumerate().map(move |(at, byte)| {
            slot = shift(slot, byte);
            if ascii[slot] == 0 {
                ascii[slot] = number(numbers, text[at..at + width].chars().fold(0, pack)) + 1;
            }
            ascii[slot] - 1
        }));
    }
}
