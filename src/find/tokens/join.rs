//! Every pair of texts in a scope at or above a threshold, exactly.
//!
//! Each token lists the texts that have it in their prefix, by scope and size. A pair is looked for in the list of the
//! first token that its texts share, so lists are independent tasks, each small enough to stay in cache. Within a list,
//! sizes and positions leave a range of partners, bitmaps rule out nearly all of those eight at a time, and the rest
//! are counted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use multiversion::multiversion;

use super::corpus::{Corpus, Overlap, fold};
use crate::error::Result;
use crate::parallel::{self, Tasks, Watch};

const LANES: usize = 8;
/// Enough bitmap for texts of a few lines.
const INLINE_WORDS: usize = 4;
/// Allowances are in 256ths of a token.
const FRACTION_BITS: u32 = 8;
const LISTS_PER_TASK: usize = 8;
const REPORTED_COMPARISONS: usize = 10_000;

type Lanes = [u64; LANES];

pub struct Pair {
    pub a: u32,
    pub b: u32,
    pub score: f64,
}

#[derive(Clone, Copy, Default)]
struct Posting {
    /// A position in [`Join::order`].
    place: u32,
    /// Where the token is in that text's prefix.
    position: u32,
}

/// All that a list needs of a text, in one place, since fetching it is most of the cost of a search.
#[derive(Clone, Copy)]
struct Text {
    id: u32,
    /// A position in [`Join::classes`].
    class: u32,
    bitmap: [u64; INLINE_WORDS],
}

/// The texts of one scope and size, and what the threshold means for them.
#[derive(Clone, Copy)]
struct Class {
    scope: u32,
    size: u32,
    smallest_partner: u32,
    prefix_for_larger: u32,
    words: u32,
    allowance: u64,
}

struct Join<'a> {
    corpus: &'a Corpus,
    order: Vec<Text>,
    classes: Vec<Class>,
    accept: &'a (dyn Fn(u32, u32) -> bool + Sync),
    found: AtomicUsize,
    compared: AtomicUsize,
    budget: Budget,
}

impl Join<'_> {
    fn is_spent(&self) -> bool {
        self.found.load(Relaxed) > self.budget.pairs || self.compared.load(Relaxed) > self.budget.comparisons
    }
}

/// The texts by scope and size, and their classes.
fn arrange(corpus: &Corpus, scopes: &[u32]) -> (Vec<Text>, Vec<Class>) {
    let threshold = corpus.threshold;
    let class_of = |id: u32| u64::from(scopes[id as usize]) << 32 | corpus.size(id) as u64;
    let mut ids: Vec<(u64, u32)> = (0..corpus.len() as u32).map(|id| (class_of(id), id)).collect();
    ids.sort_unstable_by_key(|(class, _)| *class);
    let (mut order, mut classes) = (Vec::with_capacity(ids.len()), Vec::new());
    for alike in ids.chunk_by(|a, b| a.0 == b.0) {
        order.extend(alike.iter().map(|&(_, id)| {
            let mut bitmap = [0; INLINE_WORDS];
            corpus.fold_bitmap(id, &mut bitmap);
            Text { id, class: classes.len() as u32, bitmap }
        }));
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

/// The lists of the tokens, for one stretch of [`Join::order`]. Threads build one each.
struct Index {
    postings: Vec<Posting>,
    ends: Vec<usize>,
}

impl Index {
    fn build(corpus: &Corpus, texts: &[Text], first_place: usize, tasks: &Tasks) -> Self {
        // Copied out first, so that the misses of the cache overlap.
        let (mut tokens, mut lengths) = (Vec::new(), Vec::with_capacity(texts.len()));
        for prefix in texts.iter().map(|text| corpus.prefix(text.id)) {
            tokens.extend_from_slice(prefix);
            lengths.push(prefix.len() as u32);
        }
        let list_of = |token: u32| token.checked_sub(corpus.first_shared).map(|list| list as usize);
        let mut ends = vec![0; corpus.token_count - corpus.first_shared as usize + 1];
        tokens.iter().filter_map(|&token| list_of(token)).for_each(|list| ends[list + 1] += 1);
        (1..ends.len()).for_each(|list| ends[list] += ends[list - 1]);
        let mut postings = vec![Posting::default(); ends[ends.len() - 1]];
        let mut tokens = tokens.into_iter();
        for (place, length) in (first_place as u32..).zip(lengths).take_while(|_| !tasks.is_stopped()) {
            for (position, token) in (0..length).zip(tokens.by_ref()) {
                if let Some(list) = list_of(token) {
                    postings[ends[list]] = Posting { place, position };
                    ends[list] += 1;
                }
            }
        }
        Self { postings, ends }
    }

    fn list(&self, list: usize) -> &[Posting] {
        &self.postings[list.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[list]]
    }
}

/// What a search may find and do before it gives up.
#[derive(Clone, Copy)]
pub struct Budget {
    pairs: usize,
    /// Of two texts, once their bitmaps have let them through.
    comparisons: usize,
}

impl Budget {
    pub fn of_pairs(pairs: usize) -> Self {
        Self { pairs, comparisons: usize::MAX }
    }

    /// Past this the input is a flood, whose pairs would take quadratic time to list.
    pub fn before_flood(texts: usize) -> Self {
        Self { pairs: 4 * texts + 20_000, comparisons: 16 * texts + 200_000 }
    }
}

/// `None` once the budget is spent. Only pairs that `accept` passes count.
pub fn pairs(
    watch: Watch,
    threads: usize,
    corpus: &Corpus,
    scopes: &[u32],
    budget: Budget,
    accept: &(dyn Fn(u32, u32) -> bool + Sync),
) -> Result<Option<Vec<Pair>>> {
    let (order, classes) = arrange(corpus, scopes);
    let stretch = order.len().div_ceil(threads).max(1);
    let indexes = parallel::map(watch, threads, order.chunks(stretch).enumerate().collect(), |(at, texts), tasks| {
        Index::build(corpus, texts, at * stretch, tasks)
    })?;
    let length = |list: usize| indexes.iter().map(|index| index.list(list).len()).sum::<usize>();
    // The commonest tokens first, so that threads finish together.
    let lists: Vec<usize> =
        (0..corpus.token_count - corpus.first_shared as usize).rev().filter(|&list| length(list) > 1).collect();

    let join =
        Join { corpus, order, classes, accept, found: AtomicUsize::new(0), compared: AtomicUsize::new(0), budget };
    let task_count = lists.len().div_ceil(LISTS_PER_TASK);
    let found = parallel::run(watch, threads, task_count, |tasks| {
        let mut worker = Worker {
            join: &join,
            overlap: Overlap::new(corpus),
            partners: Partners::default(),
            pairs: Vec::new(),
            compared: 0,
            repeats: 0,
            repeated_pairs: 0,
        };
        let mut entries: Vec<Entry> = Vec::new();
        while let Some(task) = tasks.take() {
            for &list in lists.iter().skip(task).step_by(task_count).take_while(|_| !join.is_spent()) {
                entries.clear();
                (worker.repeats, worker.repeated_pairs) = (0, 0);
                for postings in indexes.iter().map(|index| index.list(list)) {
                    entries
                        .extend(postings.iter().map(|posting| (join.order[posting.place as usize], posting.position)));
                }
                search_list(&mut worker, &entries, tasks);
                worker.report();
            }
        }
        worker.pairs
    })?;
    Ok((!join.is_spent()).then(|| found.into_iter().flatten().collect()))
}

/// A text in a list, with the token's position in its prefix.
type Entry = (Text, u32);

/// The texts of a list so far that can be the smaller of a pair, with their bitmaps in blocks of eight.
#[derive(Default)]
struct Partners {
    /// Positions in the list.
    entries: Vec<u32>,
    sizes: Vec<u32>,
    /// For each block, the allowances and then each word of the bitmaps.
    blocks: Vec<Lanes>,
}

impl Partners {
    fn clear(&mut self) {
        self.entries.clear();
        self.sizes.clear();
        self.blocks.clear();
    }

    #[inline(always)]
    fn push(&mut self, entry: u32, size: u32, allowance: u64, bitmap: &[u64]) {
        let (block, lane) = (self.sizes.len() / LANES * (bitmap.len() + 1), self.sizes.len() % LANES);
        if lane == 0 {
            self.blocks.resize(block + bitmap.len() + 1, [0; LANES]);
        }
        self.blocks[block][lane] = allowance;
        self.blocks[block + 1..].iter_mut().zip(bitmap).for_each(|(lanes, word)| lanes[lane] = *word);
        self.entries.push(entry);
        self.sizes.push(size);
    }
}

struct Worker<'a> {
    join: &'a Join<'a>,
    overlap: Overlap<'a>,
    partners: Partners,
    pairs: Vec<Pair>,
    /// Since the last report.
    compared: usize,
    /// In this list: the candidates that belong to an earlier token's, and those of them known to be pairs.
    repeats: usize,
    repeated_pairs: usize,
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512vpopcntdq+popcnt+bmi1+bmi2",
    "x86_64+avx2+popcnt+bmi1+bmi2",
    "x86_64+popcnt"
))]
fn search_list(worker: &mut Worker, list: &[Entry], tasks: &Tasks) {
    let classes = &worker.join.classes;
    let layout = |(text, _): &Entry| (classes[text.class as usize].scope, classes[text.class as usize].words);
    let mut start = 0;
    while start < list.len() {
        let end = start + list[start..].partition_point(|entry| layout(entry) == layout(&list[start]));
        // A length known when compiling lets the common widths unroll.
        match layout(&list[start]).1 {
            1 => search_band(worker, &list[..end], start, &mut [0; 1], tasks),
            2 => search_band(worker, &list[..end], start, &mut [0; 2], tasks),
            4 => search_band(worker, &list[..end], start, &mut [0; 4], tasks),
            8 => search_band(worker, &list[..end], start, &mut [0; 8], tasks),
            words => search_band(worker, &list[..end], start, &mut vec![0; words as usize], tasks),
        }
        start = end;
    }
}

/// Finds the smaller partners of the texts from `start` on, which share a scope and a width of bitmap.
#[inline(always)]
fn search_band(worker: &mut Worker, list: &[Entry], start: usize, bitmap: &mut [u64], tasks: &Tasks) {
    let join = worker.join;
    let sizes_per_overlap = 1.0 / join.corpus.threshold.overlap_share().max(1e-9);
    let class_of = |(text, _): &Entry| &join.classes[text.class as usize];
    let first = class_of(&list[start]);
    let reach = list[..start]
        .partition_point(|entry| (class_of(entry).scope, class_of(entry).size) < (first.scope, first.smallest_partner));
    worker.partners.clear();
    let mut low = 0;
    for (at, entry @ (text, position)) in list.iter().enumerate().skip(reach) {
        if at % 64 == 0 || worker.compared > REPORTED_COMPARISONS {
            worker.report();
            if join.is_spent() || tasks.is_stopped() {
                return;
            }
        }
        let class = class_of(entry);
        let sizes = &worker.partners.sizes;
        while sizes.get(low).is_some_and(|&size| size < class.smallest_partner) {
            low += 1;
        }
        // Only the tokens from this one on can be shared, which caps the partner's size.
        let largest = (f64::from(class.size - position) * sizes_per_overlap - f64::from(class.size)) as u32;
        let is_partner = *position < class.prefix_for_larger;
        let high = match () {
            () if at < start => low,
            () if is_partner => sizes.len(),
            () => low + sizes[low..].partition_point(|&size| size <= largest),
        };
        if high == low && !is_partner {
            continue;
        }
        if bitmap.len() <= INLINE_WORDS {
            fold(&text.bitmap, bitmap)
        } else {
            join.corpus.fold_bitmap(text.id, bitmap)
        }
        let mut block = low / LANES;
        while let Some((hit_block, hits)) =
            next_hits(&worker.partners.blocks, block, high.div_ceil(LANES), bitmap, class.allowance)
        {
            let lanes =
                (hit_block * LANES..).zip(hits).filter(|&(partner, is_hit)| is_hit && (low..high).contains(&partner));
            lanes.for_each(|(partner, _)| worker.verify(entry, &list[worker.partners.entries[partner] as usize]));
            block = hit_block + 1;
        }
        if is_partner {
            worker.partners.push(at as u32, class.size, class.allowance, bitmap);
        }
    }
}

/// The first block from `from` in which some bitmap is close enough to this one, and which.
#[inline(always)]
fn next_hits(
    blocks: &[Lanes],
    from: usize,
    to: usize,
    bitmap: &[u64],
    allowance: u64,
) -> Option<(usize, [bool; LANES])> {
    let stride = bitmap.len() + 1;
    for (at, block) in blocks.get(from * stride..to * stride)?.chunks_exact(stride).enumerate() {
        let mut differences = [0u64; LANES];
        for (lanes, word) in block[1..].iter().zip(bitmap) {
            for lane in 0..LANES {
                differences[lane] += u64::from((lanes[lane] ^ word).count_ones());
            }
        }
        let hits: [bool; LANES] =
            std::array::from_fn(|lane| differences[lane] << FRACTION_BITS <= block[0][lane] + allowance);
        if hits.iter().fold(false, |any, hit| any | hit) {
            return Some((from + at, hits));
        }
    }
    None
}

impl Worker<'_> {
    fn report(&mut self) {
        if self.compared > 0 {
            self.join.compared.fetch_add(std::mem::take(&mut self.compared), Relaxed);
        }
    }
    #[inline(never)]
    fn verify(&mut self, larger: &Entry, smaller: &Entry) {
        let Join { corpus, classes, accept, found, budget, .. } = self.join;
        self.compared += 1;
        let (a, b) = (&larger.0, &smaller.0);
        let size = |text: &Text| classes[text.class as usize].size;
        if f64::from(size(b) - smaller.1) < f64::from(size(a) + size(b)) * corpus.threshold.overlap_share() {
            return;
        }
        let earlier = |(text, position): &Entry| &corpus.tokens(text.id)[..*position as usize];
        let is_repeat = intersect(earlier(larger), earlier(smaller));
        self.repeats += usize::from(is_repeat);
        // A flood's common lists are nearly all repeats. No pair is in one list twice, so they can spend the budget too.
        if is_repeat && self.repeats <= budget.pairs {
            return;
        }
        let Some(score) = self.overlap.score(a.id, b.id).filter(|_| accept(a.id, b.id)) else { return };
        if is_repeat {
            self.repeated_pairs += 1;
            if self.repeated_pairs > budget.pairs {
                found.fetch_max(self.repeated_pairs, Relaxed);
            }
        } else {
            self.pairs.push(Pair { a: a.id.min(b.id), b: a.id.max(b.id), score });
            found.fetch_add(1, Relaxed);
        }
    }
}

fn intersect(mut a: &[u32], mut b: &[u32]) -> bool {
    while let (Some(x), Some(y)) = (a.first(), b.first()) {
        if x == y {
            return true;
        }
        (a, b) = (&a[usize::from(x < y)..], &b[usize::from(y < x)..]);
    }
    false
}

#[cfg(test)]
mod tests;
