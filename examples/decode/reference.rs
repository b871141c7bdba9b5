//! The same model on the CPU, with its matrices rounded to f16 and its cache to Q8_0.

use std::collections::HashMap;

use restride::f16;
use safetensors::SafeTensors;

use crate::{HEADS, LAYERS, Result, SEQUENCES, WIDTH};

const HEAD: usize = WIDTH / HEADS;

pub struct Reference {
    weights: HashMap<String, Vec<f32>>,
    /// For each sequence and layer, the key and the value of each token.
    caches: [[Vec<f32>; LAYERS]; SEQUENCES],
}

impl Reference {
    pub fn new(file: &SafeTensors) -> Result<Self> {
        let mut weights = HashMap::new();
        for (name, tensor) in file.iter() {
            let mut values: Vec<f32> = bytemuck::pod_collect_to_vec(tensor.data());
            if tensor.shape().len() == 2 {
                values.iter_mut().for_each(|value| *value = f16::from_f32(*value).into());
            }
            weights.insert(
                name.strip_prefix("transformer.").ok_or("this is not distilgpt2")?.into(),
                values,
            );
        }
        Ok(Self { weights, caches: Default::default() })
    }

    pub fn fork(&mut self, parent: usize, child: usize) {
        self.caches[child] = self.caches[parent].clone();
    }

    /// Feeds a sequence its next token.
    pub fn logits(&mut self, sequence: usize, token: usize) -> Vec<f32> {
        let row = |name: &str, at: usize| &self.weights[name][at * WIDTH..][..WIDTH];
        let pair = |name: &str| {
            ["weight", "bias"].map(|part| &self.weights[&format!("{name}.{part}")][..])
        };
        let mut x = row("wte.weight", token).to_vec();
        add(&mut x, row("wpe.weight", self.caches[sequence][0].len() / (2 * WIDTH)), 1.0);
        for (layer, cache) in self.caches[sequence].iter_mut().enumerate() {
            let pair = |name: &str| pair(&format!("h.{layer}.{name}"));
            let qkv = linear(&normalise(&x, pair("ln_1")), pair("attn.c_attn"));
            cache.extend(qkv[WIDTH..].chunks(32).flat_map(round_to_q8));
            let mixed =
                Vec::from_iter((0..HEADS).flat_map(|head| attend(&qkv, cache, head * HEAD)));
            add(&mut x, &linear(&mixed, pair("attn.c_proj")), 1.0);
            let hidden = linear(&normalise(&x, pair("ln_2")), pair("mlp.c_fc"));
            add(
                &mut x,
                &linear(&Vec::from_iter(hidden.into_iter().map(gelu)), pair("mlp.c_proj")),
                1.0,
            );
        }
        let x = normalise(&x, pair("ln_f"));
        self.weights["wte.weight"].chunks(WIDTH).map(|word| dot(word, &x)).collect()
    }
}

fn add(sums: &mut [f32], terms: &[f32], factor: f32) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += factor * term);
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn gelu(x: f32) -> f32 {
    0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh())
}

fn linear(x: &[f32], [weights, bias]: [&[f32]; 2]) -> Vec<f32> {
    let mut y = bias.to_vec();
    weights.chunks(bias.len()).zip(x).for_each(|(row, &x)| add(&mut y, row, x));
    y
}

fn normalise(x: &[f32], [scale, bias]: [&[f32]; 2]) -> Vec<f32> {
    let mean = x.iter().sum::<f32>() / WIDTH as f32;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / WIDTH as f32;
    (0..WIDTH).map(|at| (x[at] - mean) / (variance + 1e-5).sqrt() * scale[at] + bias[at]).collect()
}

fn round_to_q8(block: &[f32]) -> impl Iterator<Item = f32> {
    let scale = block.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs())) / 127.0;
    block.iter().map(move |value| (value / scale).round() * f16::from_f32(scale).to_f32())
}

/// For the head that begins at `first`.
fn attend(query: &[f32], cache: &[f32], first: usize) -> Vec<f32> {
    let tokens = || cache.chunks(2 * WIDTH);
    let scores =
        Vec::from_iter(tokens().map(|token| dot(&query[first..][..HEAD], &token[first..]) / 8.0));
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    let (total, mut mixed) =
        (scores.iter().map(|score| (score - highest).exp()).sum::<f32>(), vec![0.0; HEAD]);
    for (token, score) in tokens().zip(scores) {
        add(&mut mixed, &token[WIDTH + first..], (score - highest).exp() / total);
    }
    mixed
}
