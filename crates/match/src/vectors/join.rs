//! Exactly the pairs of vectors in a scope whose cosine is at or above a threshold.
//!
//! Every pair's stand-ins are multiplied, so the time grows with the square of a scope's size. Only the few pairs that
//! pass have their true cosine worked out.

use std::ops::ControlFlow;

use super::Matrix;
use super::bound::Bound;
use super::kernel::{self, Kernel, PANEL, SCALE, Slab};
use crate::error::Result;
use crate::parallel::{self, Watch};

/// The panels of one task, which stay in cache while all later ones pass by.
const STRIPE: usize = 16;

/// A row that has a vector.
#[derive(Clone, Copy)]
pub struct Member {
    pub scope: u32,
    /// What the caller knows it by.
    pub id: u32,
    /// A position in the matrix.
    pub vector: usize,
}

pub struct Join<'a> {
    pub matrix: &'a Matrix,
    /// In the order of their scopes.
    pub members: &'a [Member],
    pub threshold: f64,
    pub threads: usize,
}

impl Join<'_> {
    /// Each thread gives its pairs to a collector of its own, until `collect` breaks.
    pub fn run<C: Default + Send>(
        &self,
        watch: Watch,
        collect: impl Fn(&mut C, u32, u32, f64) -> ControlFlow<()> + Sync,
    ) -> Result<Vec<C>> {
        self.run_on(kernel::best(), watch, collect)
    }

    fn run_on<C: Default + Send>(
        &self,
        kernel: Kernel,
        watch: Watch,
        collect: impl Fn(&mut C, u32, u32, f64) -> ControlFlow<()> + Sync,
    ) -> Result<Vec<C>> {
        let Self { matrix, members, threshold, threads } = *self;
        let vectors: Vec<usize> = members.iter().map(|member| member.vector).collect();
        let bound = Bound::choose(watch, matrix, &vectors, threshold)?;
        let depth = bound.width(matrix).div_ceil(2).max(1);
        crate::memory::require(members.len() * depth * 4)?;
        let stripes = parallel::map(watch, threads, vectors.chunks(STRIPE * PANEL).collect(), |vectors, _| {
            pack(&bound, matrix, vectors, depth)
        })?;
        let panels: Vec<&[Slab]> = stripes.iter().flat_map(|stripe| stripe.chunks(depth)).collect();
        // Rounding moves each number by at most half a step, and so a product by at most this.
        let rounding = (2.0 * depth as f64).sqrt() / f64::from(SCALE) * 1.01 + 3e-4;
        let floor = ((threshold - rounding) * f64::from(SCALE * SCALE)) as i32 - 1;

        parallel::run(watch, threads, stripes.len(), |tasks| {
            let mut collector = C::default();
            'tasks: while let Some(stripe) = tasks.take() {
                let (first, end) = (stripe * STRIPE, panels.len().min((stripe + 1) * STRIPE));
                let last_scope = members[members.len().min(end * PANEL) - 1].scope;
                for right in first..members.partition_point(|member| member.scope <= last_scope).div_ceil(PANEL) {
                    if right % 64 == 0 && tasks.is_stopped() {
                        break 'tasks;
                    }
                    for left in first..end.min(right + 1) {
                        let hits = kernel(panels[left], panels[right], floor);
                        if hits == [0; PANEL] {
                            continue;
                        }
                        for (a, b) in positions(hits).map(|(row, lane)| (left * PANEL + row, right * PANEL + lane)) {
                            if a < b && b < members.len() && members[a].scope == members[b].scope {
                                let score = matrix.cosine(members[a].vector, members[b].vector);
                                if score >= threshold
                                    && collect(&mut collector, members[a].id, members[b].id, score).is_break()
                                {
                                    break 'tasks;
                                }
                            }
                        }
                    }
                }
            }
            collector
        })
    }
}

/// The row and the lane of each bit that is set.
fn positions(hits: kernel::Hits) -> impl Iterator<Item = (usize, usize)> {
    let lanes = |bits: u16| {
        std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1))).take_while(|bits| *bits != 0)
    };
    hits.into_iter()
        .enumerate()
        .flat_map(move |(row, bits)| lanes(bits).map(move |bits| (row, bits.trailing_zeros() as usize)))
}

fn pack(bound: &Bound, matrix: &Matrix, vectors: &[usize], depth: usize) -> Vec<Slab> {
    let mut slabs = vec![[[0; 2]; PANEL]; vectors.len().div_ceil(PANEL) * depth];
    for (at, stand_in) in bound.stand_ins(matrix, vectors).iter().enumerate() {
        for (dimension, value) in stand_in.iter().enumerate() {
            slabs[at / PANEL * depth + dimension / 2][at % PANEL][dimension % 2] = (value * SCALE).round() as i16;
        }
    }
    slabs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Clusters of vectors whose first numbers vary most, as an embedding's do after rotation.
    fn clustered(seed: u64, count: usize, width: usize) -> Matrix {
        let mut state = seed | 1;
        let mut random = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 40) as f32 / (1 << 23) as f32 - 1.0
        };
        let (mut matrix, mut vector) = (Matrix::new(width), vec![0.0; width]);
        while matrix.len() < count {
            let (kept, scale) = (if random() > 0.0 { random().abs() * 3.0 } else { 0.0 }, 0.5 + random().abs());
            vector.iter_mut().enumerate().for_each(|(at, value)| {
                *value = (*value * kept + random() / (1.0 + at as f32 / 8.0)) * scale / (1.0 + kept)
            });
            matrix.push(&vector);
        }
        matrix
    }

    fn agrees_with_brute_force(matrix: &Matrix, scopes: usize, threshold: f64) -> usize {
        let count = matrix.len();
        let members: Vec<Member> =
            (0..count).map(|at| Member { scope: (at * scopes / count) as u32, id: at as u32, vector: at }).collect();
        let all = (0..count).flat_map(|a| (a + 1..count).map(move |b| (a, b)));
        let close = all.filter(|&(a, b)| members[a].scope == members[b].scope && matrix.cosine(a, b) >= threshold);
        let expected: Vec<(u32, u32)> = close.map(|(a, b)| (a as u32, b as u32)).collect();
        for kernel in [kernel::best(), kernel::portable] {
            let collect = |pairs: &mut Vec<(u32, u32)>, a, b, _| {
                pairs.push((a, b));
                ControlFlow::Continue(())
            };
            let mut found = Join { matrix, members: &members, threshold, threads: 2 }
                .run_on(kernel, &|| Ok(()), collect)
                .unwrap()
                .concat();
            found.sort_unstable();
            assert_eq!(found, expected);
        }
        expected.len()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded() })]

        #[test]
        fn pairs_equal_brute_force(seed: u64, count in 2..300usize, width in 1..40usize, scopes in 1..5usize, other in 0..300usize) {
            let matrix = clustered(seed, count, width);
            // A pair that is exactly at the threshold is in.
            agrees_with_brute_force(&matrix, scopes, matrix.cosine(0, other % count).abs().max(0.3));
        }
    }

    #[test]
    fn the_bound_loses_no_pair() {
        let matrix = clustered(7, 2_100, 64);
        let bound = Bound::choose(&|| Ok(()), &matrix, &Vec::from_iter(0..matrix.len()), 0.85).unwrap();
        assert!(bound.width(&matrix) < 64);
        assert!(agrees_with_brute_force(&matrix, 6, 0.85) > 20);
    }

    #[test]
    fn the_bound_holds_for_vectors_that_span_few_directions() {
        let (narrow, mut matrix) = (clustered(3, 2_100, 5), Matrix::new(64));
        for at in 0..narrow.len() {
            matrix.push(&Vec::from_iter(narrow.row(at).iter().copied().cycle().take(64)));
        }
        let bound = Bound::choose(&|| Ok(()), &matrix, &Vec::from_iter(0..matrix.len()), 0.99).unwrap();
        assert_eq!(bound.width(&matrix), 16);
        assert!(agrees_with_brute_force(&matrix, 6, 0.99) > 20);
    }
}
