//! For each token, the texts that have it in their prefix, by scope and then size.

use super::corpus::{Corpus, FEWEST_BITMAP_WORDS};
use crate::error::Result;
use crate::parallel::{self, Tasks, Watch};

/// Allowances are in 256ths of a token.
pub const FRACTION_BITS: u32 = 8;
/// So many prefixes are fetched together, so that their misses of the cache overlap.
const TEXTS_PER_FETCH: usize = 64;

/// All that a list needs of a text, in one place, since fetching it is much of the cost of a search.
#[derive(Clone, Copy)]
pub struct Text {
    pub id: u32,
    /// A position in [`Lists::classes`].
    pub class: u32,
    /// The first token of its prefix. Most pairs share it, and are then known to belong to its list.
    pub rarest: u32,
    pub bitmap: [u64; FEWEST_BITMAP_WORDS],
}

/// The texts of one scope and size, and what the threshold means for them.
#[derive(Clone, Copy)]
pub struct Class {
    pub scope: u32,
    pub size: u32,
    pub smallest_partner: u32,
    pub prefix_for_larger: u32,
    /// Of bitmap.
    pub words: u32,
    /// This text's part of the number of tokens by which a pair may differ.
    pub allowance: u64,
}

/// A text in a list.
#[derive(Clone, Copy)]
pub struct Entry {
    pub text: Text,
    /// Of the list's token in the text's prefix. In a huge text it can be understated, which only loosens the filters.
    pub position: u32,
}

/// Packed, since there are a dozen or more for each text.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(2))]
struct Posting {
    /// A position in [`Lists::order`].
    place: u32,
    position: u16,
}

pub struct Lists {
    order: Vec<Text>,
    pub classes: Vec<Class>,
    stretches: Vec<Stretch>,
}

impl Lists {
    pub fn build(watch: Watch, threads: usize, corpus: &Corpus, scopes: &[u32]) -> Result<Self> {
        let (mut order, classes) = arrange(corpus, scopes);
        let length = order.len().div_ceil(threads).max(1);
        let parts = order.chunks_mut(length).enumerate().collect();
        let stretches = parallel::map(watch, threads, parts, |(at, texts), tasks| {
            Stretch::build(corpus, texts, at * length, tasks)
        })?;
        Ok(Self { order, classes, stretches })
    }

    pub fn length(&self, token: usize) -> usize {
        self.stretches.iter().map(|stretch| stretch.list(token).len()).sum()
    }

    /// Replaces what `entries` holds.
    pub fn read(&self, token: usize, entries: &mut Vec<Entry>) {
        entries.clear();
        for stretch in &self.stretches {
            let entry = |&Posting { place, position }: &Posting| Entry {
                text: self.order[place as usize],
                position: position.into(),
            };
            entries.extend(stretch.list(token).iter().map(entry));
        }
    }
}

/// The texts that can pair, by scope and size, and their classes. [`Stretch::build`] fills in the rest of each text.
fn arrange(corpus: &Corpus, scopes: &[u32]) -> (Vec<Text>, Vec<Class>) {
    let threshold = corpus.threshold;
    let class_of = |id: u32| u64::from(scopes[id as usize]) << 32 | corpus.size(id) as u64;
    let can_pair = |id: &u32| !corpus.prefix_tokens(*id).is_empty();
    let mut ids = Vec::from_iter((0..corpus.len() as u32).filter(can_pair).map(|id| (class_of(id), id)));
    ids.sort_by_key(|(class, _)| *class);
    let (mut order, mut classes) = (Vec::with_capacity(ids.len()), Vec::new());
    for alike in ids.chunk_by(|a, b| a.0 == b.0) {
        let class = classes.len() as u32;
        order.extend(alike.iter().map(|&(_, id)| Text { id, class, rarest: 0, bitmap: [0; FEWEST_BITMAP_WORDS] }));
        let size = corpus.size(alike[0].1);
        classes.push(Class {
            scope: scopes[alike[0].1 as usize],
            size: size as u32,
            smallest_partner: threshold.smallest_partner(size) as u32,
            prefix_for_larger: threshold.prefix_for_larger(size) as u32,
            words: threshold.bitmap_words(size) as u32,
            allowance: (size as f64 * threshold.difference_share() * f64::from(1 << FRACTION_BITS)) as u64 + 1,
        });
    }
    (order, classes)
}

/// The lists for a part of [`Lists::order`]. Threads build one each.
struct Stretch {
    postings: Vec<Posting>,
    ends: Vec<usize>,
}

impl Stretch {
    fn build(corpus: &Corpus, texts: &mut [Text], first_place: usize, tasks: &Tasks) -> Self {
        let mut ends = vec![0; corpus.token_count + 1];
        each_text(corpus, texts, tasks, |text| {
            corpus.fold_bitmap(text.id, &mut text.bitmap);
            text.rarest = corpus.prefix_tokens(text.id)[0];
            corpus.prefix_tokens(text.id).iter().for_each(|&token| ends[token as usize + 1] += 1);
        });
        (1..ends.len()).for_each(|token| ends[token] += ends[token - 1]);
        let (mut postings, mut place) = (vec![Posting::default(); ends[corpus.token_count]], first_place as u32);
        each_text(corpus, texts, tasks, |text| {
            for (position, token) in corpus.prefix(text.id) {
                let end = &mut ends[token as usize];
                postings[*end] = Posting { place, position: position.try_into().unwrap_or(u16::MAX) };
                *end += 1;
            }
            place += 1;
        });
        Self { postings, ends }
    }

    fn list(&self, token: usize) -> &[Posting] {
        &self.postings[token.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[token]]
    }
}

fn each_text(corpus: &Corpus, texts: &mut [Text], tasks: &Tasks, mut visit: impl FnMut(&mut Text)) {
    for texts in texts.chunks_mut(TEXTS_PER_FETCH).take_while(|_| !tasks.is_stopped()) {
        corpus.warm(texts.iter().map(|text| text.id));
        texts.iter_mut().for_each(&mut visit);
    }
}
