//! The transformer encoders BERT and DeBERTa-v3, which differ only in how they tell where a token stands.
//!
//! Texts are laid end to end and never padded. DeBERTa's projections of its relative positions do not depend on the
//! text, so they are made once, and a text reads only the distances that it has.

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Softmax};
use serde::Deserialize;
use tokenizers::Encoding;

use crate::Result;
use crate::files::Weights;
use crate::layers::{Linear, Norm, add, product};

#[derive(Deserialize)]
pub struct Config {
    #[serde(flatten)]
    family: Family,
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
    #[serde(default)]
    pub label2id: std::collections::HashMap<String, usize>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "model_type")]
enum Family {
    #[serde(rename = "bert")]
    Bert,
    #[serde(rename = "deberta-v2")]
    Deberta { position_buckets: usize },
}

/// Which tokens' final states the caller reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    All,
    FirstOfEach,
}

struct Layer {
    /// A token's query, key and value, side by side.
    project: Linear,
    /// The same for each relative position.
    positions: Vec<f32>,
    mix: Linear,
    mix_norm: Norm,
    widen: Linear,
    narrow: Linear,
    norm: Norm,
}

pub struct Encoder {
    pub config: Config,
    pub weights: Weights,
    root: &'static str,
    norm: Norm,
    layers: Vec<Layer>,
}

const QUERY: usize = 0;
const KEY: usize = 1;
const VALUE: usize = 2;

impl Encoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let config: Config = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
        let weights = Weights::open(folder)?;
        let norm = |parent: &str| Norm::load(&weights, parent, config.layer_norm_eps);
        let (root, ending, positions) = match config.family {
            Family::Bert => ("", "", None),
            Family::Deberta { .. } => {
                let mut positions = weights.all("deberta.encoder.rel_embeddings.weight")?;
                norm("deberta.encoder")?.apply(&mut positions);
                ("deberta.", "_proj", Some(positions))
            }
        };
        let layer = |number| {
            let name = |part: &str| format!("{root}encoder.layer.{number}.{part}");
            let dense = |part: &str| Linear::load(&weights, &[name(part) + ".dense"]);
            let parts = ["query", "key", "value"].map(|part| name(&format!("attention.self.{part}{ending}")));
            let project = Linear::load(&weights, &parts)?;
            Ok(Layer {
                positions: positions.as_ref().map(|rows| project.apply(rows)).transpose()?.unwrap_or_default(),
                project,
                mix: dense("attention.output")?,
                mix_norm: norm(&name("attention.output"))?,
                widen: dense("intermediate")?,
                narrow: dense("output")?,
                norm: norm(&name("output"))?,
            })
        };
        let layers = (0..config.num_hidden_layers).into_par_iter().map(layer).collect::<Result<_>>()?;
        Ok(Self { norm: norm(&format!("{root}embeddings"))?, config, weights, root, layers })
    }

    /// One row for each token of the output.
    pub fn run(&self, texts: &[Encoding], output: Output) -> Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let (mut states, mut spans) = (Vec::new(), Vec::new());
        for text in texts {
            spans.push(states.len() / width..states.len() / width + text.len());
            for (position, &id) in text.ids().iter().enumerate() {
                states.extend(self.token(id, position)?);
            }
        }
        self.norm.apply(&mut states);
        for (number, layer) in self.layers.iter().enumerate() {
            let projected = layer.project.apply(&states)?;
            let attended = spans.par_iter().map(|span| self.attend(&projected, span, &layer.positions));
            let mut attended = attended.collect::<Result<Vec<_>>>()?.concat();
            if output == Output::FirstOfEach && number + 1 == self.layers.len() {
                let firsts =
                    |rows: &[f32]| spans.iter().flat_map(|it| &rows[it.start * width..][..width]).copied().collect();
                (states, attended) = (firsts(&states), firsts(&attended));
            }
            add(&mut states, &layer.mix.apply(&attended)?);
            layer.mix_norm.apply(&mut states);
            let mut wide = layer.widen.apply(&states)?;
            Gelu {}.map_mut(&mut wide);
            add(&mut states, &layer.narrow.apply(&wide)?);
            layer.norm.apply(&mut states);
        }
        Ok(states)
    }

    fn token(&self, id: u32, position: usize) -> Result<Vec<f32>> {
        let row = |table: &str, at| {
            self.weights.row(&format!("{}embeddings.{table}_embeddings.weight", self.root), at, self.config.hidden_size)
        };
        let mut state = row("word", id as usize)?;
        if let Family::Bert = self.config.family {
            add(&mut state, &row("position", position)?);
            add(&mut state, &row("token_type", 0)?);
        }
        Ok(state)
    }

    /// Self-attention among the tokens of one text.
    fn attend(&self, projected: &[f32], span: &Range<usize>, positions: &[f32]) -> Result<Vec<f32>> {
        let (width, count) = (self.config.hidden_size, span.len());
        let head_width = width / self.config.num_attention_heads;
        let buckets = self.buckets(count);
        let mut attended = vec![0.0; count * width];
        for head in (0..width).step_by(head_width) {
            let part = |all, rows: &Range<usize>, which: usize| {
                let all: &[f32] = all;
                let values = &all[(3 * rows.start + which) * width + head..];
                Matrix::from_slice_with_strides([rows.len(), head_width], values, [3 * width, 1])
            };
            let (queries, keys) = (part(projected, span, QUERY)?, part(projected, span, KEY)?);
            let mut scores = product(queries, keys.transposed())?;
            if let (Some(&nearest), Some(&furthest)) = (buckets.first(), buckets.last()) {
                let used = nearest..furthest + 1;
                let by_query = product(queries, part(positions, &used, KEY)?.transposed())?;
                let by_key = product(keys, part(positions, &used, QUERY)?.transposed())?;
                for (from, row) in scores.chunks_exact_mut(count).enumerate() {
                    for (to, score) in row.iter_mut().enumerate() {
                        let bucket = buckets[count - 1 + from - to] - nearest;
                        *score += by_query[from * used.len() + bucket] + by_key[to * used.len() + bucket];
                    }
                }
            }
            let terms = if buckets.is_empty() { 1 } else { 3 };
            let scale = ((terms * head_width) as f32).sqrt().recip();
            scores.iter_mut().for_each(|score| *score *= scale);
            scores.chunks_exact_mut(count).for_each(|row| _ = Softmax::new_mut(row).dispatch());
            let mixed = product(Matrix::from_data([count, count], &scores[..]), part(projected, span, VALUE)?)?;
            for (row, mixed) in attended.chunks_exact_mut(width).zip(mixed.chunks_exact(head_width)) {
                row[head..][..head_width].copy_from_slice(mixed);
            }
        }
        Ok(attended)
    }

    /// The row of the relative positions for each distance from `1 - count` to `count - 1`. Near distances have a row
    /// each, and far ones share rows on a logarithmic scale.
    fn buckets(&self, count: usize) -> Vec<usize> {
        let Family::Deberta { position_buckets } = self.config.family else { return Vec::new() };
        let (near, furthest) = ((position_buckets / 2) as f32, (self.config.max_position_embeddings - 1) as f32);
        let bucket = |distance: isize| {
            let length = distance.abs() as f32;
            let far = || ((length / near).ln() / (furthest / near).ln() * (near - 1.0)).ceil() + near;
            let step = if length <= near { length } else { far() } as isize * distance.signum();
            position_buckets.saturating_add_signed(step).min(2 * position_buckets - 1)
        };
        (1 - count as isize..count as isize).map(bucket).collect()
    }
}
