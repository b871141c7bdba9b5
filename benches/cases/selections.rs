//! Selection as engines use it: sampling from a vocabulary, choosing experts, sorting, grouping and masks.

use std::cmp::Reverse;

use restride::DType::{Bool, F32, I32};
use restride::Layout::Dense;
use restride::{AffineOptions, Batch, Extent, Result, TriangleOptions};

use super::workloads::Workload;
use super::{Case, Data, Inputs};

/// The indices of each row's `k` largest.
fn top_k(inputs: &mut Inputs, [rows, width]: [usize; 2], k: usize) -> Result<Case> {
    let (rows, mut rng) = (inputs.scaled(rows), inputs.rng.fork());
    // No two of a row are equal, since the peers leave the order of ties open.
    let mut row: Vec<_> = (0..width).map(|it| (it as f32 - width as f32 / 2.0) / 1024.0).collect();
    let mut largest = Vec::new();
    let x = inputs.edited(F32, &[rows, width], |all| {
        for bytes in all.chunks_mut(4 * width) {
            rng.shuffle(&mut row);
            bytes.copy_from_slice(bytemuck::cast_slice(&row));
            let mut order: Vec<_> = (0..width as u32).collect();
            order.sort_by_key(|&at| Reverse((row[at as usize] * 2048.0) as i32));
            largest.extend(&order[..k]);
        }
    })?;
    let op = move |batch: &mut Batch, x: &Data| Ok(batch.top_k(&x.tensor, k as i64, -1)?.1);
    Ok(Case::new(x, op, move |_, at| largest[at[0] * k + at[1]])?.needing(4 * rows * (width + k)))
}

fn cumsum(inputs: &mut Inputs, [rows, width]: [usize; 2]) -> Result<Case> {
    let mut sums = Vec::new();
    // Small enough that a peer's sums of floats are exact.
    let x = inputs.edited(I32, &[inputs.scaled(rows), width], |all| {
        for (at, count) in all.chunks_mut(4).enumerate() {
            count[1..].fill(0);
            sums.push(u32::from(count[0]) + if at % width == 0 { 0 } else { sums[at - 1] });
        }
    })?;
    Case::new(x, |batch, x| batch.cumsum(&x.tensor, -1), move |_, at| sums[at[0] * width + at[1]])
}

/// The order that puts each expert's routes together.
fn group_by(inputs: &mut Inputs, routes: usize, experts: usize) -> Result<Case> {
    let routes = inputs.scaled(routes);
    let keys = inputs.indices(routes, &[experts])?;
    let mut order: Vec<_> = (0..routes as u32).collect();
    order.sort_by_key(|&at| keys.at(&[at as usize, 0]));
    let op = move |batch: &mut Batch, keys: &Data| {
        Ok(batch.group_by(&keys.tensor.reshape([routes])?, experts as i64)?.0)
    };
    Case::new(keys, op, move |_, at| order[at[0]])
}

fn ragged_indices(inputs: &mut Inputs) -> Result<Case> {
    let (mut offsets, mut pairs) = (vec![0], Vec::new());
    for sequence in 0..inputs.scaled(256) as u32 {
        pairs.extend((0..inputs.rng.u32(..2048)).map(|position| [sequence, position]));
        offsets.push(pairs.len() as u32);
    }
    let (count, total) = (offsets.len(), pairs.len());
    let op = move |batch: &mut Batch, offsets: &Data| {
        batch.ragged_indices(&offsets.tensor.reshape([count])?, Extent::fixed(total))
    };
    Case::new(inputs.tuples(&offsets, 1)?, op, move |_, at| pairs[at[0]][at[1]])
}

fn causal_mask(inputs: &mut Inputs) -> Result<Case> {
    let scores = inputs.floats(&[inputs.scaled(12), 512, 512], Dense)?;
    let op = |batch: &mut Batch, x: &Data| {
        batch.triangle(&x.tensor, TriangleOptions::new().value(f32::NEG_INFINITY))
    };
    let masked = f32::NEG_INFINITY.to_bits();
    Case::new(scores, op, move |x, at| if at[2] <= at[1] { x.at(at) } else { masked })
}

/// The most masks that one dispatch takes: padding, the future and a sliding window, on scaled scores.
fn attention_mask(inputs: &mut Inputs) -> Result<Case> {
    const WINDOW: usize = 128;
    let sequences = inputs.scaled(12);
    let data = [
        inputs.data(F32, &[sequences, 512, 512], Dense)?,
        inputs.edited(Bool, &[sequences, 1, 512], |all| all.iter_mut().for_each(|it| *it &= 1))?,
    ];
    let op = |batch: &mut Batch, [scores, is_token]: &[Data; 2]| {
        let causal = TriangleOptions::new().value(f32::NEG_INFINITY);
        let y = batch.affine(&scores.tensor, AffineOptions::new().scale(0.125))?;
        let y = batch.select_or(&is_token.tensor, y, f32::NEG_INFINITY)?;
        let y = batch.triangle(y, causal)?;
        batch.triangle(y, causal.upper(true).diagonal(1 - WINDOW as i64))
    };
    Case::new(data, op, |[scores, is_token], at| {
        let sees = (at[2]..at[2] + WINDOW).contains(&at[1]) && is_token.at(&[at[0], 0, at[2]]) == 1;
        if sees { f32::from_bits(scores.at(at)) * 0.125 } else { f32::NEG_INFINITY }.to_bits()
    })
}

pub const SELECTIONS: &[(&str, Workload)] = &[
    ("top_k", |inputs| top_k(inputs, [8, 150_000], 40)),
    ("top_k_experts", |inputs| top_k(inputs, [4096, 256], 8)),
    ("argsort", |inputs| top_k(inputs, [8, 32_000], 32_000)),
    ("cumsum", |inputs| cumsum(inputs, [256, 4096])),
    ("argsort_short", |inputs| top_k(inputs, [256, 1000], 1000)),
    ("group_by", |inputs| group_by(inputs, 1 << 18, 256)),
    // Few enough for one dispatch, on a GPU's scale too.
    ("group_by_few", |inputs| group_by(inputs, 128, 64)),
    ("ragged_indices", ragged_indices),
    ("causal_mask", causal_mask),
    ("attention_mask", attention_mask),
];
