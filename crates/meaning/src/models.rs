//! The two models: one places a text among others, and one says whether a text follows from another.

use std::path::Path;

use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Softmax};
use serde::Serialize;
use tokenizers::{EncodeOptions, Encoding, Inputs, Override, Tokenizer};

use crate::encoder::{Encoder, Output};
use crate::layers::{Linear, add};
use crate::{Result, threads};

pub const EMBEDDER: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub const REASONER: &str = "cross-encoder/nli-deberta-v3-xsmall";

/// A memory that holds `[SEP]` is only text. Padding would cost eight times the work.
fn encode(
    tokenizer: &Tokenizer,
    text: impl Into<Inputs>,
    truncation: Override<tokenizers::TruncationParams>,
) -> Result<Vec<Encoding>> {
    let mut options = EncodeOptions::default();
    (options.encode_special_tokens, options.padding, options.truncation) = (true, Override::Off, truncation);
    tokenizer.encode(text, &options).wait()
}

pub struct Embedder {
    tokenizer: Tokenizer,
    encoder: Encoder,
}

impl Embedder {
    pub fn load(folder: &Path) -> Result<Self> {
        let tokenizer = tokenizers::from_file(folder.join("tokenizer.json"))?;
        Ok(Self { tokenizer, encoder: threads::run(|| Encoder::load(folder))? })
    }

    /// The mean of the tokens' states, scaled to length 1. A long text is known by its beginning.
    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let tokens = encode(&self.tokenizer, text, Override::InheritConfig)?;
        let states = threads::run(|| self.encoder.run(&tokens, Output::All))?;
        let mut sum = vec![0.0; self.encoder.config.hidden_size];
        states.chunks_exact(sum.len()).for_each(|state| add(&mut sum, state));
        let length = sum.iter().map(|value| value * value).sum::<f32>().sqrt();
        Ok(sum.iter().map(|value| value / length).collect())
    }
}

/// The chances that a hypothesis follows from a premise, goes against it, or does neither.
#[derive(Clone, Copy, Serialize)]
pub struct Inference {
    pub entailment: f32,
    pub contradiction: f32,
    pub neutral: f32,
}

pub struct Reasoner {
    tokenizer: Tokenizer,
    encoder: Encoder,
    pool: Linear,
    classify: Linear,
}

impl Reasoner {
    pub fn load(folder: &Path) -> Result<Self> {
        let tokenizer = tokenizers::from_file(folder.join("tokenizer.json"))?;
        let encoder = threads::run(|| Encoder::load(folder))?;
        let [pool, classify] =
            ["pooler.dense", "classifier"].map(|name| Linear::load(&encoder.weights, &[name.to_owned()]));
        Ok(Self { tokenizer, encoder, pool: pool?, classify: classify? })
    }

    /// From `a` to `b`, and from `b` to `a`. `None` if they are too long to be read whole, since the end may be what differs.
    pub fn both_ways(&self, a: &str, b: &str) -> Result<Option<[Inference; 2]>> {
        let mut pairs = encode(&self.tokenizer, (a, b), Override::Off)?;
        pairs.extend(encode(&self.tokenizer, (b, a), Override::Off)?);
        let config = &self.encoder.config;
        if pairs.iter().any(|pair| pair.len() > config.max_position_embeddings) {
            return Ok(None);
        }
        let mut scores = threads::run(|| {
            let mut pooled = self.pool.apply(&self.encoder.run(&pairs, Output::FirstOfEach)?)?;
            Gelu {}.map_mut(&mut pooled);
            self.classify.apply(&pooled)
        })?;
        let read = |scores: &mut [f32]| -> Result<Inference> {
            let chances = Softmax::new_mut(scores).dispatch();
            let of = |label: &str| {
                let chance = config.label2id.get(label).and_then(|&at| chances.get(at)).copied();
                chance.ok_or_else(|| format!("the model has no label {label}"))
            };
            Ok(Inference {
                entailment: of("entailment")?,
                contradiction: of("contradiction")?,
                neutral: of("neutral")?,
            })
        };
        let labels = scores.len() / 2;
        let (forward, backward) = scores.split_at_mut(labels);
        Ok(Some([read(forward)?, read(backward)?]))
    }
}
