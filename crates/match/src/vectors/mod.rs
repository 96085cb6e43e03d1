//! The application's embeddings, and the pairs of them that are close. Vectors only ever propose.

mod bound;
pub mod join;
mod kernel;
pub mod nearest;
mod rows;

use multiversion::multiversion;

/// Vectors of one width, none of them zero.
#[derive(Default)]
pub struct Matrix {
    pub width: usize,
    values: Vec<f32>,
    /// Each vector's product with itself.
    squares: Vec<f64>,
}

impl Matrix {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.squares.len()
    }

    pub fn is_empty(&self) -> bool {
        self.squares.is_empty()
    }

    /// Fails if there is no room for one more vector.
    pub fn require_room(&self) -> crate::error::Result<()> {
        if self.values.capacity() - self.values.len() < self.width {
            crate::memory::require(size_of_val(&self.values[..]))
        } else {
            Ok(())
        }
    }

    /// Returns its position, or `None` for a vector that has no direction.
    pub fn push(&mut self, vector: &[f32]) -> Option<usize> {
        let square = Some(dot(vector, vector)).filter(|square| square.is_finite() && *square > 0.0)?;
        self.values.extend_from_slice(vector);
        self.squares.push(square);
        Some(self.len() - 1)
    }

    pub fn row(&self, at: usize) -> &[f32] {
        &self.values[at * self.width..][..self.width]
    }

    /// The vector scaled to length 1.
    fn unit(&self, at: usize) -> impl Iterator<Item = f32> {
        let scale = self.squares[at].sqrt().recip();
        self.row(at).iter().map(move |&value| (f64::from(value) * scale) as f32)
    }

    pub fn cosine(&self, a: usize, b: usize) -> f64 {
        (dot(self.row(a), self.row(b)) / (self.squares[a] * self.squares[b]).sqrt()).min(1.0)
    }
}

/// The sums are in the same order on every processor, so a score is too.
#[multiversion(targets("x86_64+avx2"))]
fn dot(a: &[f32], b: &[f32]) -> f64 {
    const LANES: usize = 16;
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            sums[lane] += f64::from(a[lane]) * f64::from(b[lane]);
        }
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
}
