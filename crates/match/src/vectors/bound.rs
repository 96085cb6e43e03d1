//! Short stand-ins for unit vectors, whose products are never below the vectors' own.
//!
//! Split each vector into its part along a few directions and the rest. The rests' product is at most that of their
//! lengths. So a stand-in is the coordinates along those directions, and then the length of the rest. This holds for
//! any orthonormal directions, and is tightest for those along which the vectors spread most.

use nalgebra::DMatrix;

use super::Matrix;
use crate::error::Result;
use crate::parallel::Watch;

/// With fewer vectors than this, finding the directions costs more than it saves.
const FEWEST_VECTORS: usize = 2_000;
const SAMPLED_VECTORS: usize = 1_500;
const TRIED_VECTORS: usize = 400;
const ROUNDS: usize = 2;
/// Each is odd, so that a stand-in's numbers pair up.
const WIDTHS: [usize; 9] = [15, 31, 47, 63, 79, 95, 127, 191, 255];
/// More than rounding can take from the square of a rest.
const SLACK: f32 = 1e-4;

pub struct Bound {
    /// One direction to a row. `None` where the stand-in is the vector itself.
    directions: Option<DMatrix<f32>>,
}

/// One unit vector to a column.
fn units(matrix: &Matrix, rows: &[usize]) -> DMatrix<f32> {
    let mut values = Vec::with_capacity(rows.len() * matrix.width);
    rows.iter().for_each(|&row| values.extend(matrix.unit(row)));
    DMatrix::from_vec(matrix.width, rows.len(), values)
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
        let heads = &directions * units(matrix, &spread(rows, TRIED_VECTORS, 1));
        // In processor cycles for each pair: the stand-ins' product, and then the true one for those that pass.
        let cost = |width: usize| {
            let heads = heads.rows(0, width);
            let (products, rests) =
                (heads.transpose() * heads, Vec::from_iter(heads.column_iter().map(|head| rest(head.norm_squared()))));
            let passes =
                |a: usize| (0..a).filter(|&b| f64::from(products[(a, b)] + rests[a] * rests[b]) >= threshold).count();
            let share =
                (0..TRIED_VECTORS).map(passes).sum::<usize>() as f64 / (TRIED_VECTORS * (TRIED_VECTORS - 1) / 2) as f64;
            width as f64 / 28.0 + share * (matrix.width as f64 + 150.0)
        };
        let costs = WIDTHS.into_iter().filter(|&width| width <= most).map(|width| (width, cost(width)));
        let best = costs.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, cost)| *cost < matrix.width as f64 / 28.0);
        Ok(Self { directions: best.map(|(width, _)| directions.rows(0, width).into_owned()) })
    }

    pub fn width(&self, matrix: &Matrix) -> usize {
        self.directions.as_ref().map_or(matrix.width, |directions| directions.nrows() + 1)
    }

    /// One stand-in to a column.
    pub fn stand_ins(&self, matrix: &Matrix, rows: &[usize]) -> DMatrix<f32> {
        let Some(directions) = &self.directions else { return units(matrix, rows) };
        let last = directions.nrows();
        let mut stand_ins = (directions * units(matrix, rows)).insert_row(last, 0.0);
        stand_ins.column_iter_mut().for_each(|mut stand_in| stand_in[last] = rest(stand_in.norm_squared()));
        stand_ins
    }
}

fn rest(head_square: f32) -> f32 {
    ((1.0 - head_square).max(0.0) + SLACK).sqrt()
}

/// Orthonormal rows, roughly those along which the sample spreads most, the widest first. This is subspace iteration.
fn main_directions(watch: Watch, sample: &DMatrix<f32>, count: usize) -> Result<DMatrix<f32>> {
    let (transposed, mut basis) = (sample.transpose(), sample.columns(0, count).into_owned());
    for _ in 0..ROUNDS {
        watch()?;
        // In double precision, since the bound holds only as far as the directions are orthonormal.
        basis = (sample * (&transposed * basis)).cast::<f64>().qr().q().cast();
    }
    watch()?;
    let coordinates = &transposed * &basis;
    let spreads = (coordinates.transpose() * coordinates).cast::<f64>().try_symmetric_eigen(1e-9, 100 * count);
    if let Some(spreads) = spreads {
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|&a, &b| spreads.eigenvalues[b].total_cmp(&spreads.eigenvalues[a]));
        basis = (basis.cast::<f64>() * spreads.eigenvectors.select_columns(&order)).cast();
    }
    // A sample that spans too little can leave the iteration without directions. Plain axes are always orthonormal.
    let error = basis.transpose() * &basis - DMatrix::identity(count, count);
    Ok(if error.norm() < SLACK / 4.0 { basis.transpose() } else { DMatrix::identity(count, sample.nrows()) })
}
