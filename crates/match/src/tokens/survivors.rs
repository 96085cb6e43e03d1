//! An index of the survivors so far, for floods, where listing every similar pair would take quadratic time.

use foldhash::HashMap;

use super::corpus::{Corpus, Overlap};
use super::threshold::Threshold;

/// The texts of a list that a glance looks at.
const GLANCED_POSTINGS: usize = 64;

/// How much a search may do.
#[derive(Clone, Copy)]
struct Effort {
    /// It opens no further list once it has looked at so many texts.
    postings: usize,
    scores: usize,
}

const GLANCE: Effort = Effort { postings: 2 * GLANCED_POSTINGS, scores: 24 };
const THOROUGH: Effort = Effort { postings: usize::MAX, scores: usize::MAX };

struct Posting {
    bitmap: [u64; 2],
    text: u32,
    size: u32,
    /// How many of its tokens come from this one on.
    remaining: u32,
}

#[derive(Default)]
struct List {
    postings: Vec<Posting>,
    smallest: u32,
}

/// Texts are filed under a bucket, such as their scope, and only one bucket is searched at a time.
pub struct Survivors<'a> {
    corpus: &'a Corpus,
    overlap: Overlap<'a>,
    lists: HashMap<(u64, u32), List>,
    /// The latest search that looked at each text.
    seen_in: Vec<u32>,
    search: u32,
}

/// What a search should do after a match.
pub enum Next {
    /// Go on, but only for texts that score at least as well as this one.
    Better,
    Continue,
    Stop,
}

impl<'a> Survivors<'a> {
    pub fn new(corpus: &'a Corpus) -> Self {
        Self {
            corpus,
            overlap: Overlap::new(corpus),
            lists: HashMap::default(),
            seen_in: vec![0; corpus.len()],
            search: 0,
        }
    }

    fn bitmap(&self, text: u32) -> [u64; 2] {
        let mut bitmap = [0; 2];
        self.corpus.fold_bitmap(text, &mut bitmap);
        bitmap
    }

    pub fn add(&mut self, bucket: u64, text: u32) {
        self.add_up_to(usize::MAX, bucket, text);
    }

    /// For a bucket that is only glanced at, whose lists need not grow.
    pub fn add_for_glances(&mut self, bucket: u64, text: u32) {
        self.add_up_to(GLANCED_POSTINGS, bucket, text);
    }

    fn add_up_to(&mut self, most: usize, bucket: u64, text: u32) {
        let (corpus, bitmap) = (self.corpus, self.bitmap(text));
        let size = corpus.size(text) as u32;
        for (position, token) in corpus.prefix(text) {
            let list = self
                .lists
                .entry((bucket, token))
                .or_insert_with(|| List { postings: Vec::with_capacity(1), smallest: size });
            if list.postings.len() < most {
                list.smallest = list.smallest.min(size);
                list.postings.push(Posting { bitmap, text, size, remaining: size - position });
            }
        }
    }

    /// A search that gives up early, so it can miss a text.
    pub fn glance(&mut self, bucket: u64, text: u32, visit: &mut dyn FnMut(u32, f64) -> Next) {
        search(self, bucket, text, GLANCE, visit);
    }

    /// Visits the bucket's texts that meet the threshold, with their scores. Those that share rare tokens come first.
    pub fn search(&mut self, bucket: u64, text: u32, visit: &mut dyn FnMut(u32, f64) -> Next) {
        search(self, bucket, text, THOROUGH, visit);
    }
}

#[multiversion::multiversion(targets("x86_64+popcnt"))]
fn search(
    survivors: &mut Survivors,
    bucket: u64,
    text: u32,
    mut left: Effort,
    visit: &mut dyn FnMut(u32, f64) -> Next,
) {
    let (corpus, bitmap) = (survivors.corpus, survivors.bitmap(text));
    let size = corpus.size(text) as u32;
    let mut share = corpus.threshold.overlap_share();
    survivors.search += 1;
    for (position, token) in corpus.prefix(text) {
        let remaining = size - position;
        if left.postings == 0 {
            return;
        }
        let Some(list) = survivors.lists.get(&(bucket, token)) else { continue };
        left.postings = left.postings.saturating_sub(list.postings.len());
        for posting in &list.postings {
            if f64::from(remaining) < f64::from(size + list.smallest) * share {
                break;
            }
            let differing = (bitmap[0] ^ posting.bitmap[0]).count_ones() + (bitmap[1] ^ posting.bitmap[1]).count_ones();
            let most_shared =
                ((size + posting.size).saturating_sub(differing) / 2).min(remaining).min(posting.remaining);
            if f64::from(most_shared) < f64::from(size + posting.size) * share
                || std::mem::replace(&mut survivors.seen_in[posting.text as usize], survivors.search)
                    == survivors.search
            {
                continue;
            }
            if left.scores == 0 {
                return;
            }
            left.scores -= 1;
            match survivors.overlap.score(text, posting.text).map(|score| (score, visit(posting.text, score))) {
                Some((score, Next::Better)) => share = share.max(Threshold(score).overlap_share()),
                Some((_, Next::Stop)) => return,
                _ => {}
            }
        }
    }
}
