//! The little linear algebra that finding a bound needs.

use multiversion::multiversion;

use super::dot;

/// A matrix, row after row.
pub struct Rows {
    width: usize,
    values: Vec<f32>,
}

impl Rows {
    pub fn new(width: usize, values: Vec<f32>) -> Self {
        Self { width, values }
    }

    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn row(&self, at: usize) -> &[f32] {
        &self.values[at * self.width..][..self.width]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.width)
    }

    pub fn first(&self, count: usize) -> Self {
        Self::new(self.width, self.values[..count * self.width].to_vec())
    }

    pub fn transposed(&self) -> Self {
        Self::new(self.count(), (0..self.width).flat_map(|at| self.iter().map(move |row| row[at])).collect())
    }

    /// For each row, its products with all of the other's rows.
    #[allow(unsafe_code)]
    pub fn products(&self, other: &Self) -> Self {
        assert_eq!(self.width, other.width);
        let (rows, depth, columns) = (self.count(), self.width, other.count());
        let mut values = vec![0.0; rows * columns];
        let (left, right, out) = (self.values.as_ptr(), other.values.as_ptr(), values.as_mut_ptr());
        let (step, out_step) = (depth as isize, columns as isize);
        // SAFETY: the three hold rows × depth, columns × depth and rows × columns numbers, which these steps stay within.
        unsafe {
            matrixmultiply::sgemm(rows, depth, columns, 1.0, left, step, 1, right, 1, step, 0.0, out, out_step, 1)
        };
        Self::new(columns, values)
    }

    /// Gram and Schmidt's method. A row that adds no direction to those before it becomes zero.
    pub fn orthonormal(mut self) -> Self {
        for at in 0..self.count() {
            let (earlier, rest) = self.values.split_at_mut(at * self.width);
            let row = &mut rest[..self.width];
            // The second pass takes out what rounding left in. If that is much of the row, it held nothing else.
            let (once, twice) = (take_out(earlier, row), take_out(earlier, row));
            let scale = if twice > once / 2.0 && twice > 1e-20 { twice.recip() } else { 0.0 };
            row.iter_mut().for_each(|value| *value = (f64::from(*value) * scale) as f32);
        }
        self
    }
}

/// Takes from a row its part along each of the directions, and returns the length that is left.
#[multiversion(targets("x86_64+avx2"))]
fn take_out(directions: &[f32], row: &mut [f32]) -> f64 {
    for direction in directions.chunks_exact(row.len()) {
        let along = dot(direction, row) as f32;
        row.iter_mut().zip(direction).for_each(|(value, part)| *value -= along * part);
    }
    dot(row, row).sqrt()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        /// The rows are mixtures of a few, some of them faint, so most add little or nothing.
        #[test]
        fn rows_become_orthonormal_or_zero(
            sources in prop::collection::vec((-1.0..1.0f32, 0..12), 40..400),
            weights in prop::collection::vec(-1.0..1.0f32, 300),
        ) {
            let rank = sources.len() / 40;
            let faint = |at: usize| sources[at].0 * 0.1f32.powi(sources[at % rank].1);
            let sources = Rows::new(rank, (0..40 * rank).map(faint).collect());
            let rows = Rows::new(rank, weights[..30 * rank].to_vec()).products(&sources).orthonormal();
            prop_assert!(dot(rows.row(0), rows.row(0)) > 0.5);
            for (a, b) in (0..30).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                let product = dot(rows.row(a), rows.row(b));
                prop_assert!(product.abs() < 5e-7 || (a == b && (product - 1.0).abs() < 5e-7), "{a} {b} {product}");
            }
        }
    }
}
