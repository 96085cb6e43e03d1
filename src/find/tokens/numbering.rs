//! Numbers tokens as they come, and lists each text's distinct ones. This is the hottest loop outside the join.

use std::hash::Hash;

use foldhash::HashMap;

/// With fewer bytes of text than this, setting up the table of ASCII grams costs more than it saves.
const BYTES_WORTH_A_TABLE: usize = 1 << 18;

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub texts: u32,
    /// One more than the last text that had the token.
    last_text: u32,
}

pub struct Numbering<K> {
    pub numbers: HashMap<K, u32>,
    pub uses: Vec<Use>,
    /// The texts' tokens, one text after another, and where each text ends.
    pub tokens: Vec<u32>,
    pub ends: Vec<usize>,
    /// One more than the number of each ASCII gram, at seven bits a character. Untouched pages take no memory.
    ascii: Vec<u32>,
}

#[inline(always)]
fn number<K: Eq + Hash>(numbers: &mut HashMap<K, u32>, token: K) -> u32 {
    let next = numbers.len() as u32;
    *numbers.entry(token).or_insert(next)
}

impl<K: Eq + Hash> Numbering<K> {
    pub fn new(bytes: usize) -> Self {
        let (numbers, uses, ends) = Default::default();
        let ascii = vec![0; if bytes < BYTES_WORTH_A_TABLE { 0 } else { 1 << 21 }];
        Self { numbers, uses, tokens: Vec::with_capacity(bytes.min(1 << 24)), ends, ascii }
    }

    pub fn add(&mut self, token: K) {
        self.tokens.push(number(&mut self.numbers, token));
    }

    /// Drops the repeats among the tokens added since the last call.
    pub fn end_text(&mut self) {
        self.uses.resize(self.numbers.len(), Use::default());
        let (start, text) = (self.ends.last().copied().unwrap_or(0), self.ends.len() as u32 + 1);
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
        self.ends.push(start + kept);
    }
}

impl Numbering<u64> {
    /// Adds the tokens that `Tokens::each` gives, each packed into a number at 21 bits a character.
    pub fn add_grams(&mut self, text: &str, width: usize) {
        let mask = u64::MAX >> (64 - 21 * width);
        let push = |gram: u64, c: char| (gram << 21 | (u64::from(c) + 1)) & mask;
        if self.ascii.is_empty() || text.len() < width || !text.is_ascii() {
            let mut chars = text.chars();
            let mut gram = chars.by_ref().take(width).fold(0, push);
            while gram != 0 {
                self.add(gram);
                gram = chars.next().map_or(0, |c| push(gram, c));
            }
            return;
        }
        let (ascii, numbers) = (self.ascii.as_mut_slice(), &mut self.numbers);
        let shift = move |slot: usize, byte: &u8| (slot << 7 | usize::from(*byte)) & ((1 << (7 * width)) - 1);
        let (head, rest) = text.as_bytes().split_at(width - 1);
        let mut slot = head.iter().fold(0, shift);
        self.tokens.extend(rest.iter().enumerate().map(move |(at, byte)| {
            slot = shift(slot, byte);
            if ascii[slot] == 0 {
                ascii[slot] = number(numbers, text[at..at + width].chars().fold(0, push)) + 1;
            }
            ascii[slot] - 1
        }));
    }
}
