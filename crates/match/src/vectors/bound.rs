//! Short stand-ins for unit vectors, whose products are never below the vectors' own.
//!
//! Split each vector into its part along a few directions and the rest. The rests' product is at most that of their
//! lengths. So a stand-in is the coordinates along those directions, and then the length of the rest. This holds for
//! any orthonormal directions, and is tightest for those along which the vectors spread most.

use super::rows::Rows;
use super::{Matrix, dot};
use crate::error::Result;
use crate::parallel::Watch;

/// With fewer vectors than this, finding the directions costs more than it saves.
const FEWEST_VECTORS: usize = 2_000;
const SAMPLED_VECTORS: usize = 1_500;
const TRIED_VECTORS: usize = 400;
const FINDING_ROUNDS: usize = 2;
const ORDERING_ROUNDS: usize = 6;
/// Each is odd, so that a stand-in's numbers pair up.
const WIDTHS: [usize; 9] = [15, 31, 47, 63, 79, 95, 127, 191, 255];
/// More than rounding can take from the square of a rest.
const SLACK: f32 = 1e-4;

pub struct Bound {
    /// One direction to a row. `None` where the stand-in is the vector itself.
    directions: Option<Rows>,
}

fn units(matrix: &Matrix, rows: &[usize]) -> Rows {
    let mut values = Vec::with_capacity(rows.len() * matrix.width);
    rows.iter().for_each(|&row| values.extend(matrix.unit(row)));
    Rows::new(matrix.width, values)
}

fn spread(rows: &[usize], count: usize, offset: usize) -> Vec<usize> {
    (0..count).map(|at| rows[(at * rows.len() / count + offset) % rows.len()]).collect()
}

impl Bound {
    /// Chooses the number of directions that makes a search at this threshold cheapest, on a sample.
    pub fn choose(watch: Watch, matrix: &Matrix, rows: &[usize], threshold: f64) -> Result<Self> {
        let most =
            WIDTHS.into_iter().rfind(|&width| width <= matrix.width / 2).filter(|_| rows.len() >= FEWEST_VECTORS);
        let Some(most) = most else { return Ok(Self { directions: None }) };
        let directions = main_directions(watch, &units(matrix, &spread(rows, SAMPLED_VECTORS, 0)), most)?;
        let heads = units(matrix, &spread(rows, TRIED_VECTORS, 1)).products(&directions);
        // In processor cycles for each pair: the stand-ins' product, and then the true one for those that pass.
        let cost = |width: usize| {
            let stand_ins = with_rests(&heads, width);
            let products = stand_ins.products(&stand_ins);
            let passes =
                |a: usize| products.row(a)[..a].iter().filter(|&&product| f64::from(product) >= threshold).count();
            let share =
                (0..TRIED_VECTORS).map(passes).sum::<usize>() as f64 / (TRIED_VECTORS * (TRIED_VECTORS - 1) / 2) as f64;
            width as f64 / 28.0 + share * (matrix.width as f64 + 150.0)
        };
        let costs = WIDTHS.into_iter().filter(|&width| width <= most).map(|width| (width, cost(width)));
        let best = costs.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, cost)| *cost < matrix.width as f64 / 28.0);
        Ok(Self { directions: best.map(|(width, _)| directions.first(width)) })
    }

    pub fn width(&self, matrix: &Matrix) -> usize {
        self.directions.as_ref().map_or(matrix.width, |directions| directions.count() + 1)
    }

    pub fn stand_ins(&self, matrix: &Matrix, rows: &[usize]) -> Rows {
        let Some(directions) = &self.directions else { return units(matrix, rows) };
        with_rests(&units(matrix, rows).products(directions), directions.count())
    }
}

/// The first `width` coordinates of each unit vector, and then the length of its rest.
fn with_rests(coordinates: &Rows, width: usize) -> Rows {
    let mut values = Vec::with_capacity(coordinates.count() * (width + 1));
    for head in coordinates.iter().map(|row| &row[..width]) {
        values.extend_from_slice(head);
        values.push(((1.0 - dot(head, head) as f32).max(0.0) + SLACK).sqrt());
    }
    Rows::new(width + 1, values)
}

/// Orthonormal rows, roughly those along which the sample spreads most, the widest first. This is subspace iteration.
fn main_directions(watch: Watch, sample: &Rows, count: usize) -> Result<Rows> {
    let (by_dimension, mut directions) = (sample.transposed(), sample.first(count));
    for _ in 0..FINDING_ROUNDS {
        watch()?;
        directions = directions.products(sample).products(&by_dimension).orthonormal();
    }
    // Further rounds put the widest first. They cost little within the space that has been found.
    let coordinates = directions.products(sample);
    let spreads = coordinates.products(&coordinates);
    let mut turn = spreads.first(count);
    for _ in 0..ORDERING_ROUNDS {
        watch()?;
        turn = turn.products(&spreads).orthonormal();
    }
    Ok(turn.products(&directions.transposed()).orthonormal())
}
