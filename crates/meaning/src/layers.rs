//! The steps of a network, on RTen's kernels, which choose their vector instructions at run time.
//!
//! A matrix is a slice with one row for each token.

use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_tensor::prelude::*;
use rten_vecmath::{Normalize, NormalizeOptions, Sum, SumSquareSub};

use crate::Result;
use crate::files::Weights;

pub fn product(left: Matrix, right: Matrix) -> Result<Vec<f32>> {
    multiply(left, GemmInputB::Unpacked(right), None)
}

fn multiply(left: Matrix, right: GemmInputB<f32>, bias: Option<&[f32]>) -> Result<Vec<f32>> {
    let mut output = vec![0.0; left.size(0) * right.cols()];
    let options = GemmOptions { bias: bias.map(BiasVector::Row), ..GemmOptions::default() };
    GemmExecutor::<f32>::new().gemm(&mut output, GemmInputA::Unpacked(left), right, options)?;
    Ok(output)
}

pub fn add(sum: &mut [f32], other: &[f32]) {
    sum.iter_mut().zip(other).for_each(|(sum, other)| *sum += other);
}

/// Its weights are laid out for the kernel once, which for short texts saves as much as the product costs.
pub struct Linear {
    weights: PackedBMatrix<f32>,
    inputs: usize,
    bias: Vec<f32>,
}

impl Linear {
    /// Layers that read the same input become one, with their outputs side by side.
    pub fn load(weights: &Weights, names: &[String]) -> Result<Self> {
        let joined = |part: &str| -> Result<Vec<f32>> {
            Ok(names.iter().map(|name| weights.all(&format!("{name}.{part}"))).collect::<Result<Vec<_>>>()?.concat())
        };
        let (matrix, bias) = (joined("weight")?, joined("bias")?);
        let inputs = matrix.len() / bias.len().max(1);
        let matrix = Matrix::try_from_data([bias.len(), inputs], &matrix[..])?;
        Ok(Self { weights: GemmExecutor::<f32>::new().prepack_b(matrix.transposed()), inputs, bias })
    }

    pub fn apply(&self, rows: &[f32]) -> Result<Vec<f32>> {
        let rows = Matrix::try_from_data([rows.len() / self.inputs, self.inputs], rows)?;
        multiply(rows, GemmInputB::Packed(&self.weights), Some(&self.bias))
    }
}

pub struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(weights: &Weights, parent: &str, epsilon: f32) -> Result<Self> {
        let part = |name: &str| weights.all(&format!("{parent}.LayerNorm.{name}"));
        Ok(Self { scale: part("weight")?, bias: part("bias")?, epsilon })
    }

    pub fn apply(&self, rows: &mut [f32]) {
        for row in rows.chunks_exact_mut(self.scale.len()) {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}
