//! The few texts before each one that are most like it, which are all that a judge is asked about.
//!
//! Only earlier texts count, so a new row never changes an old row's neighbours, and old answers stay good. Every pair
//! is compared, in small integers: up to a million rows that costs less than a model's answers do.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use multiversion::multiversion;

use crate::error::Result;
use crate::parallel::{self, Watch};
use crate::text::normalize::fold;
use crate::text::tokens::Tokens;

const LETTER_BUCKETS: usize = 512;
const TEXTS_PER_TASK: usize = 64;

/// A vector's direction, with one byte for each number.
#[derive(Clone)]
pub struct Sketch {
    values: Vec<i8>,
    length: f32,
}

impl Sketch {
    /// `None` for a vector that has no direction.
    pub fn of(vector: &[f32]) -> Option<Self> {
        let largest =
            vector.iter().try_fold(0.0, |most: f32, value| value.is_finite().then(|| most.max(value.abs())))?;
        Self::from_bytes(&Vec::from_iter(vector.iter().map(|value| (value / largest * 127.0).round() as i8 as u8)))
    }

    /// For want of a model: the text's runs of letters, each hashed to one number.
    pub fn of_letters(text: &str) -> Option<Self> {
        let (mut vector, text) = ([0.0; LETTER_BUCKETS], fold(text));
        let tokens = if text.contains(crate::text::is_unspaced) { Tokens::Bigram } else { Tokens::Trigram };
        tokens.each(&text, |token| vector[FixedState::default().hash_one(token) as usize % LETTER_BUCKETS] = 1.0);
        Self::of(&vector)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let values: Vec<i8> = bytes.iter().map(|&byte| byte as i8).collect();
        let length = (dot(&values, &values) as f32).sqrt();
        (length > 0.0).then_some(Self { values, length })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.values.iter().map(|&value| value as u8).collect()
    }

    pub fn to_vector(&self) -> Vec<f32> {
        self.values.iter().copied().map(f32::from).collect()
    }

    fn cosine(&self, other: &Self) -> Option<f32> {
        (self.values.len() == other.values.len())
            .then(|| dot(&self.values, &other.values) as f32 / (self.length * other.length))
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).fold(0, |sum: i32, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)))
}

/// For each text, the positions of the `count` nearest before it, the nearest first.
pub fn earlier(watch: Watch, threads: usize, sketches: &[Option<Sketch>], count: usize) -> Result<Vec<Vec<usize>>> {
    let nearest = |at: usize| {
        let mut best: Vec<(f32, usize)> = Vec::with_capacity(count + 1);
        let Some(own) = &sketches[at] else { return Vec::new() };
        for (other, sketch) in sketches[..at].iter().enumerate() {
            let Some(score) = sketch.as_ref().and_then(|it| own.cosine(it)).filter(|score| *score > 0.0) else {
                continue;
            };
            if best.len() < count || best.last().is_some_and(|last| score >= last.0) {
                best.insert(best.partition_point(|known| known.0 > score), (score, other));
                best.truncate(count);
            }
        }
        best.into_iter().map(|(_, other)| other).collect()
    };
    let starts = Vec::from_iter((0..sketches.len()).step_by(TEXTS_PER_TASK));
    let parts = parallel::map(watch, threads, starts, |start, _| {
        Vec::from_iter((start..sketches.len().min(start + TEXTS_PER_TASK)).map(nearest))
    })?;
    Ok(parts.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_earlier_texts_of_one_width_are_neighbours() {
        let vectors: [&[f32]; 6] = [&[1.0, 0.0], &[0.1, 1.0], &[0.0, 0.0], &[1.0, 0.0, 0.0], &[1.0, 0.2], &[1.0, 0.1]];
        let found = earlier(&|| Ok(()), 2, &vectors.map(Sketch::of), 2).unwrap();
        assert_eq!(found, [vec![], vec![0], vec![], vec![], vec![0, 1], vec![4, 0]]);
    }
}
