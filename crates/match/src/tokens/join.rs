//! Every pair of texts in a scope at or above a threshold, exactly.
//!
//! Each token lists the texts that have it in their prefix, by scope and size. A pair is looked for in the list of the
//! first token that its texts share, so lists are independent tasks, each small enough to stay in cache. Within a list,
//! sizes and positions leave a range of partners, bitmaps rule out nearly all of those eight at a time, and the rest
//! are counted.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use multiversion::multiversion;

use super::corpus::{Corpus, FEWEST_BITMAP_WORDS, Overlap, fold};
use super::lists::{Entry, FRACTION_BITS, Lists};
use super::partners::{Partner, Partners};
use crate::error::Result;
use crate::parallel::{self, Tasks, Watch};

/// Dropping outgrown partners costs as much as several searches among them.
const ENTRIES_PER_DROP: usize = 48;
const LISTS_PER_TASK: usize = 8;
const REPORTED_COMPARISONS: usize = 10_000;

pub struct Pair {
    pub a: u32,
    pub b: u32,
    pub score: f64,
}

struct Join<'a> {
    corpus: &'a Corpus,
    lists: Lists,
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
    let lists = Lists::build(watch, threads, corpus, scopes)?;
    // The commonest tokens first, so that threads finish together.
    let tokens = Vec::from_iter((0..corpus.token_count).rev().filter(|&token| lists.length(token) > 1));
    let join = Join { corpus, lists, accept, found: AtomicUsize::new(0), compared: AtomicUsize::new(0), budget };
    let task_count = tokens.len().div_ceil(LISTS_PER_TASK);
    let found = parallel::run(watch, threads, task_count, |tasks| {
        let mut worker = Worker {
            join: &join,
            overlap: Overlap::new(corpus),

            pairs: Vec::new(),
            compared: 0,
            token: 0,
            repeats: 0,
            repeated_pairs: 0,
        };
        let (mut entries, mut partners) = (Vec::new(), Partners::default());
        while let Some(task) = tasks.take() {
            for &token in tokens.iter().skip(task).step_by(task_count).take_while(|_| !join.is_spent()) {
                (worker.token, worker.repeats, worker.repeated_pairs) = (token as u32, 0, 0);
                join.lists.read(token, &mut entries);
                search_list(&mut worker, &mut partners, &entries, tasks);
                worker.report();
            }
        }
        worker.pairs
    })?;
    Ok((!join.is_spent()).then(|| found.into_iter().flatten().collect()))
}

struct Worker<'a> {
    join: &'a Join<'a>,
    overlap: Overlap<'a>,

    pairs: Vec<Pair>,
    /// Since the last report.
    compared: usize,
    /// That of the list in hand.
    token: u32,
    /// In this list: the candidates that belong to an earlier token's, and those of them known to be pairs.
    repeats: usize,
    repeated_pairs: usize,
}

#[multiversion(targets("x86_64+avx2+popcnt+bmi1+bmi2", "x86_64+popcnt"))]
fn search_list(worker: &mut Worker, partners: &mut Partners, list: &[Entry], tasks: &Tasks) {
    let classes = &worker.join.lists.classes;
    let layout = |Entry { text, .. }: &Entry| (classes[text.class as usize].scope, classes[text.class as usize].words);
    let mut start = 0;
    while start < list.len() {
        let end = start + list[start..].partition_point(|entry| layout(entry) == layout(&list[start]));
        // A length known when compiling lets the common widths unroll.
        match layout(&list[start]).1 {
            1 => search_band(worker, partners, &list[..end], start, &mut [0; 1], tasks),
            2 => search_band(worker, partners, &list[..end], start, &mut [0; 2], tasks),
            4 => search_band(worker, partners, &list[..end], start, &mut [0; 4], tasks),
            words => search_band(worker, partners, &list[..end], start, &mut vec![0; words as usize], tasks),
        }
        start = end;
    }
}

/// Finds the smaller partners of the texts from `start` on, which share a scope and a width of bitmap.
#[inline(always)]
fn search_band(
    worker: &mut Worker,
    partners: &mut Partners,
    list: &[Entry],
    start: usize,
    bitmap: &mut [u64],
    tasks: &Tasks,
) {
    let join = worker.join;
    let sizes_per_overlap = 1.0 / join.corpus.threshold.overlap_share().max(1e-9);
    let class_of = |entry: &Entry| &join.lists.classes[entry.text.class as usize];
    let first = class_of(&list[start]);
    let smallest = list[..start]
        .partition_point(|entry| (class_of(entry).scope, class_of(entry).size) < (first.scope, first.smallest_partner));
    partners.clear();
    let (mut low, mut dropped_at, mut dropped_for) = (0, start, 0);
    for (at, entry) in list.iter().enumerate().skip(smallest) {
        if at % 64 == 0 || worker.compared > REPORTED_COMPARISONS {
            worker.report();
            if join.is_spent() || tasks.is_stopped() {
                return;
            }
        }
        let class = class_of(entry);
        if at >= dropped_at + ENTRIES_PER_DROP && class.size > dropped_for {
            partners.drop_outgrown(class.size, bitmap.len());
            (low, dropped_at, dropped_for) = (0, at, class.size);
        }
        let members = &partners.members;
        while members.get(low).is_some_and(|member| member.size < class.smallest_partner) {
            low += 1;
        }
        // Only the tokens from this one on can be shared, which caps the size of the other text.
        let reach = (f64::from(class.size - entry.position) * sizes_per_overlap - f64::from(class.size)) as u32;
        let is_partner = entry.position < class.prefix_for_larger;
        let high = if at < start || members.get(low).is_none_or(|member| member.size > reach) {
            low
        } else if is_partner {
            members.len()
        } else {
            low + members[low..].partition_point(|member| member.size <= reach)
        };
        if high == low && !is_partner {
            continue;
        }
        if bitmap.len() <= FEWEST_BITMAP_WORDS {
            fold(&entry.text.bitmap, bitmap)
        } else {
            join.corpus.fold_bitmap(entry.text.id, bitmap)
        }
        partners.each_close(low..high, bitmap, class.allowance, |partner| {
            worker.compared += 1;
            let smaller = &list[partner.entry as usize];
            if partner.reach >= class.size && are_close(entry, smaller, class.allowance + class_of(smaller).allowance) {
                worker.verify(entry, smaller);
            }
        });
        if is_partner {
            partners.push(Partner { entry: at as u32, size: class.size, reach }, class.allowance, bitmap);
        }
    }
}

/// A second look, at more of the bitmaps of short texts, which is cheaper than fetching their tokens.
#[inline(always)]
fn are_close(a: &Entry, b: &Entry, allowance: u64) -> bool {
    let differing: u32 = a.text.bitmap.iter().zip(b.text.bitmap).map(|(a, b)| (a ^ b).count_ones()).sum();
    u64::from(differing) << FRACTION_BITS <= allowance
}

impl Worker<'_> {
    fn report(&mut self) {
        if self.compared > 0 {
            self.join.compared.fetch_add(std::mem::take(&mut self.compared), Relaxed);
        }
    }

    #[inline(never)]
    fn verify(&mut self, larger: &Entry, smaller: &Entry) {
        let Join { corpus, accept, found, budget, .. } = self.join;
        let (a, b) = (&larger.text, &smaller.text);
        let is_repeat = if a.rarest == b.rarest {
            a.rarest != self.token
        } else {
            share_earlier(corpus.prefix_tokens(a.id), corpus.prefix_tokens(b.id), self.token)
        };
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

/// Whether the first token that two sorted lists share comes before this one.
fn share_earlier(mut a: &[u32], mut b: &[u32], token: u32) -> bool {
    while let (Some(x), Some(y)) = (a.first(), b.first()) {
        if x == y {
            return *x < token;
        }
        (a, b) = (&a[usize::from(x < y)..], &b[usize::from(y < x)..]);
    }
    false
}

#[cfg(test)]
mod tests;
