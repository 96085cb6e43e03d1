//! Every pair of texts in a scope at or above a threshold, exactly.
//!
//! Each token lists the texts that have it in their prefix, by scope and size. A pair is looked for in the list of the
//! first token that its texts share, so lists are independent tasks, each small enough to stay in cache. Within a list,
//! sizes and positions leave a range of partners, bitmaps rule out nearly all of those eight at a time, and the rest
//! are counted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use multiversion::multiversion;

use super::corpus::{Corpus, Overlap};
use crate::db::Db;
use crate::error::Result;
use crate::parallel::{self, Tasks};

const LANES: usize = 8;
/// Allowances are in 256ths of a token.
const FRACTION_BITS: u32 = 8;
const LISTS_PER_TASK: usize = 8;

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

#[derive(Clone, Copy)]
struct Text {
    scope: u32,
    size: u32,
    id: u32,
}

/// What the threshold means for one size of set.
#[derive(Clone, Copy)]
struct Bounds {
    smallest_partner: u32,
    prefix_for_larger: u32,
    words: u32,
    allowance: u64,
}

struct Join<'a> {
    corpus: &'a Corpus,
    order: Vec<(Text, Bounds)>,
    accept: &'a (dyn Fn(u32, u32) -> bool + Sync),
    found: AtomicUsize,
    most: usize,
}

/// `None` if there are more than `most` pairs. Only pairs that `accept` passes count.
pub fn pairs(
    db: &Db,
    threads: usize,
    corpus: &Corpus,
    scopes: &[u32],
    most: usize,
    accept: &(dyn Fn(u32, u32) -> bool + Sync),
) -> Result<Option<Vec<Pair>>> {
    let threshold = corpus.threshold;
    let mut texts: Vec<Text> = (0..corpus.len() as u32)
        .map(|id| Text { scope: scopes[id as usize], size: corpus.size(id) as u32, id })
        .collect();
    texts.sort_unstable_by_key(|text| (u64::from(text.scope) << 32 | u64::from(text.size), text.id));
    let bounds = |size: usize| Bounds {
        smallest_partner: threshold.smallest_partner(size) as u32,
        prefix_for_larger: threshold.prefix_for_larger(size) as u32,
        words: threshold.bitmap_words(size) as u32,
        allowance: (size as f64 * threshold.difference_share() * f64::from(1 << FRACTION_BITS)) as u64 + 1,
    };
    let order = texts.iter().map(|&text| (text, bounds(text.size as usize))).collect();

    let mut ends = vec![0usize; corpus.token_count + 1];
    let shared = |id: u32| corpus.prefix(id).iter().enumerate().filter(|(_, token)| **token >= corpus.first_shared);
    (0..corpus.len() as u32).flat_map(shared).for_each(|(_, &token)| ends[token as usize + 1] += 1);
    (1..ends.len()).for_each(|token| ends[token] += ends[token - 1]);
    let mut postings = vec![Posting::default(); ends[corpus.token_count]];
    for (place, text) in texts.iter().enumerate() {
        db.tick()?;
        for (position, &token) in shared(text.id) {
            postings[ends[token as usize]] = Posting { place: place as u32, position: position as u32 };
            ends[token as usize] += 1;
        }
    }
    let starts = [0].into_iter().chain(ends.iter().copied());
    let mut lists: Vec<&[Posting]> =
        starts.zip(&ends).map(|(start, &end)| &postings[start..end]).filter(|list| list.len() > 1).collect();
    // The longest first, so that threads finish together.
    lists.sort_unstable_by_key(|list| std::cmp::Reverse(list.len()));

    let join = Join { corpus, order, accept, found: AtomicUsize::new(0), most };
    let task_count = lists.len().div_ceil(LISTS_PER_TASK);
    let found = parallel::run(db, threads, task_count, |tasks| {
        let mut worker =
            Worker { join: &join, overlap: Overlap::new(corpus), partners: Partners::default(), pairs: Vec::new() };
        while let Some(task) = tasks.take() {
            for list in lists.iter().skip(task).step_by(task_count) {
                search_list(&mut worker, list, tasks);
            }
        }
        worker.pairs
    })?;
    Ok((join.found.into_inner() <= most).then(|| found.into_iter().flatten().collect()))
}

/// The texts of a list so far that can be the smaller of a pair, with their bitmaps in blocks of eight.
#[derive(Default)]
struct Partners {
    postings: Vec<Posting>,
    sizes: Vec<u32>,
    /// For each block, the allowances and then each word of the bitmaps.
    blocks: Vec<Lanes>,
}

impl Partners {
    fn clear(&mut self) {
        self.postings.clear();
        self.sizes.clear();
        self.blocks.clear();
    }

    #[inline(always)]
    fn push(&mut self, posting: Posting, size: u32, allowance: u64, bitmap: &[u64]) {
        let (block, lane) = (self.sizes.len() / LANES * (bitmap.len() + 1), self.sizes.len() % LANES);
        if lane == 0 {
            self.blocks.resize(block + bitmap.len() + 1, [0; LANES]);
        }
        self.blocks[block][lane] = allowance;
        self.blocks[block + 1..].iter_mut().zip(bitmap).for_each(|(lanes, word)| lanes[lane] = *word);
        self.postings.push(posting);
        self.sizes.push(size);
    }
}

struct Worker<'a> {
    join: &'a Join<'a>,
    overlap: Overlap<'a>,
    partners: Partners,
    pairs: Vec<Pair>,
}

#[multiversion(targets(
    "x86_64+avx512f+avx512vl+avx512vpopcntdq+popcnt+bmi1+bmi2",
    "x86_64+avx2+popcnt+bmi1+bmi2",
    "x86_64+popcnt"
))]
fn search_list(worker: &mut Worker, list: &[Posting], tasks: &Tasks) {
    let order = &worker.join.order;
    let layout = |posting: &Posting| (order[posting.place as usize].0.scope, order[posting.place as usize].1.words);
    let mut start = 0;
    while start < list.len() {
        let end = start + list[start..].partition_point(|posting| layout(posting) == layout(&list[start]));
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
fn search_band(worker: &mut Worker, list: &[Posting], start: usize, bitmap: &mut [u64], tasks: &Tasks) {
    let join = worker.join;
    let sizes_per_overlap = 1.0 / join.corpus.threshold.overlap_share().max(1e-9);
    let (first, first_bounds) = join.order[list[start].place as usize];
    let reach = list[..start].partition_point(|posting| {
        let text = join.order[posting.place as usize].0;
        (text.scope, text.size) < (first.scope, first_bounds.smallest_partner)
    });
    worker.partners.clear();
    let mut low = 0;
    for (at, &posting) in list.iter().enumerate().skip(reach) {
        if at % 64 == 0 && (join.found.load(Relaxed) > join.most || tasks.is_stopped()) {
            return;
        }
        let (text, bounds) = join.order[posting.place as usize];
        let sizes = &worker.partners.sizes;
        while sizes.get(low).is_some_and(|&size| size < bounds.smallest_partner) {
            low += 1;
        }
        // Only the tokens from this one on can be shared, which caps the partner's size.
        let largest = (f64::from(text.size - posting.position) * sizes_per_overlap - f64::from(text.size)) as u32;
        let is_partner = posting.position < bounds.prefix_for_larger;
        let high = match () {
            () if at < start => low,
            () if is_partner => sizes.len(),
            () => low + sizes[low..].partition_point(|&size| size <= largest),
        };
        if high == low && !is_partner {
            continue;
        }
        join.corpus.fold_bitmap(text.id, bitmap);
        let mut block = low / LANES;
        while let Some((hit_block, hits)) =
            next_hits(&worker.partners.blocks, block, high.div_ceil(LANES), bitmap, bounds.allowance)
        {
            let lanes =
                (hit_block * LANES..).zip(hits).filter(|&(partner, is_hit)| is_hit && (low..high).contains(&partner));
            lanes.for_each(|(partner, _)| worker.verify(posting, worker.partners.postings[partner]));
            block = hit_block + 1;
        }
        if is_partner {
            worker.partners.push(posting, text.size, bounds.allowance, bitmap);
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
    #[inline(never)]
    fn verify(&mut self, larger: Posting, smaller: Posting) {
        let Join { corpus, order, accept, found, .. } = self.join;
        let (a, b) = (order[larger.place as usize].0, order[smaller.place as usize].0);
        let needed = f64::from(a.size + b.size) * corpus.threshold.overlap_share();
        if f64::from(b.size - smaller.position) < needed {
            return;
        }
        let earlier = |text: Text, posting: Posting| &corpus.tokens(text.id)[..posting.position as usize];
        if !intersect(earlier(a, larger), earlier(b, smaller))
            && let Some(score) = self.overlap.score(a.id, b.id)
            && accept(a.id, b.id)
        {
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
