//! Keeps a search's pairs in bounds: a few for each row, and joined into clusters.

use foldhash::HashMap;
use tidy_match::tokens::join::Pair;

pub const NEIGHBOURS: usize = 4;

/// Each row's best pairs so far.
#[derive(Default)]
pub struct Nearest(HashMap<u32, Vec<(f64, u32)>>);

impl Nearest {
    pub fn add(&mut self, a: u32, b: u32, score: f64) {
        for (row, other) in [(a, b), (b, a)] {
            let best = self.0.entry(row).or_default();
            let at = best.partition_point(|&(known, id)| known > score || (known == score && id < other));
            if at < NEIGHBOURS && best.get(at) != Some(&(score, other)) {
                best.insert(at, (score, other));
                best.truncate(NEIGHBOURS);
            }
        }
    }

    pub fn pairs(self) -> impl Iterator<Item = Pair> {
        self.0.into_iter().flat_map(|(row, best)| {
            best.into_iter().map(move |(score, other)| Pair { a: row.min(other), b: row.max(other), score })
        })
    }
}

/// Rows that pairs have joined into clusters.
pub struct Joined {
    parents: Vec<usize>,
    sizes: Vec<usize>,
}

impl Joined {
    pub fn new(rows: usize) -> Self {
        Self { parents: (0..rows).collect(), sizes: vec![1; rows] }
    }

    pub fn root(&mut self, mut at: usize) -> usize {
        while self.parents[at] != at {
            self.parents[at] = self.parents[self.parents[at]];
            at = self.parents[at];
        }
        at
    }

    /// Does nothing if the cluster would have more than `most` rows.
    pub fn join(&mut self, a: usize, b: usize, most: usize) {
        let (a, b) = (self.root(a), self.root(b));
        if a != b && self.sizes[a] + self.sizes[b] <= most {
            (self.parents[a.max(b)], self.sizes[a.min(b)]) = (a.min(b), self.sizes[a] + self.sizes[b]);
        }
    }
}
