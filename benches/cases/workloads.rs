//! The workloads that the peers run too, and variations of those.

use restride::Layout::{self, Dense, Packed};
use restride::{Batch, DType, Reduce, Result, ScatterOptions};

use super::{Case, Data, Inputs};

fn slice<const N: usize>(x: Data, start: [usize; N], size: [i64; N]) -> Result<Case> {
    Case::new(
        x,
        move |batch, x| batch.slice(&x.tensor, &start.map(|at| at as i64), &size),
        move |x, at| x.at(&std::array::from_fn::<_, N, _>(|axis| at[axis] + start[axis])),
    )
}

/// `value` must be 0, or `x` bytes.
pub fn pad<const N: usize>(x: Data, borders: [usize; N], value: u8) -> Result<Case> {
    let expected = move |x: &Data, at: &[usize]| {
        let inner: [usize; N] = std::array::from_fn(|axis| at[axis].wrapping_sub(borders[axis]));
        if inner.iter().zip(x.tensor.shape()).all(|(at, length)| at < length) {
            x.at(&inner)
        } else {
            value.into()
        }
    };
    Case::new(
        x,
        move |batch, x| batch.pad(&x.tensor, &borders.map(|it| (it as i64, it as i64)), value),
        expected,
    )
}

fn gather(
    inputs: &mut Inputs,
    [rows, columns]: [usize; 2],
    count: usize,
    depth: usize,
) -> Result<Case> {
    let shape = [inputs.scaled(rows), columns];
    let data =
        [inputs.floats(&shape, Dense)?, inputs.indices(inputs.scaled(count), &shape[..depth])?];
    let expected = |[x, indices]: &[Data; 2], at: &[usize]| {
        let index = |entry| indices.at(&[at[0], entry]) as usize;
        x.at(&[index(0), at.get(1).copied().unwrap_or_else(|| index(1))])
    };
    Case::new(data, |batch, [x, indices]| batch.gather_nd(&x.tensor, &indices.tensor), expected)
}

fn scatter_rows(inputs: &mut Inputs) -> Result<Case> {
    let [rows, count] = [16384, 4096].map(|length| inputs.scaled(length));
    let mut order: Vec<_> = (0..rows as u32).collect();
    inputs.rng.shuffle(&mut order);
    let mut update_of = vec![0; rows];
    order.iter().enumerate().for_each(|(update, &row)| update_of[row as usize] = update);
    Case::new(
        [
            inputs.floats(&[rows, 256], Dense)?,
            inputs.tuples(&order[..count], 1)?,
            inputs.floats(&[count, 256], Dense)?,
        ],
        move |batch, [x, indices, updates]| {
            batch.scatter_nd(&x.tensor, &indices.tensor, &updates.tensor, Reduce::Replace)
        },
        move |[x, _, updates], at| {
            if update_of[at[0]] < count { updates.at(&[update_of[at[0]], at[1]]) } else { x.at(at) }
        },
    )
}

/// Sums `count` rows of `width` into the first `reached` of `rows`.
pub fn scatter_sum(
    inputs: &mut Inputs,
    [count, width]: [usize; 2],
    [reached, rows]: [usize; 2],
    layout: Layout,
    options: ScatterOptions,
) -> Result<Case> {
    let count = inputs.scaled(count);
    let (indices, updates) =
        (inputs.indices(count, &[reached])?, inputs.data(DType::F32, &[count, width], layout)?);
    let mut sums = vec![0.0; rows * width];
    for (update, column) in (0..if inputs.has_data { count } else { 0 })
        .flat_map(|update| (0..width).map(move |column| (update, column)))
    {
        sums[indices.at(&[update, 0]) as usize * width + column] +=
            f64::from(f32::from_bits(updates.at(&[update, column])));
    }
    Case::new(
        [indices, updates],
        move |batch, [indices, updates]| {
            batch.scatter_nd_filled([rows, width], 0, &indices.tensor, &updates.tensor, options)
        },
        move |_, at| (sums[at[0] * width + at[1]] as f32).to_bits(),
    )
    .map(|case| case.needing(4 * (count + count * width + rows * width)))
}

fn chain_window(inputs: &mut Inputs, fuses: bool) -> Result<Case> {
    let rows = 7 * inputs.scaled(32) - 2;
    let op = move |batch: &mut Batch, x: &Data| {
        batch.set_fusion(fuses);
        let y = batch.pad(&x.tensor, &[(0, 0), (0, 2), (0, 2), (0, 0)], 0)?;
        let y = batch.reshape(y, &[-1, 7, 32, 7, 96])?;
        let y = batch.transpose(y, &[0, 2, 1, 3, 4])?;
        batch.reshape(y, &[-1, 49, 96])
    };
    Case::new(inputs.floats(&[1, rows, 222, 96], Dense)?, op, move |x, at| {
        let (row, column) = (at[0] / 32 * 7 + at[1] / 7, at[0] % 32 * 7 + at[1] % 7);
        if row < rows && column < 222 { x.at(&[0, row, column, at[2]]) } else { 0 }
    })
}

fn small_ops(inputs: &mut Inputs) -> Result<Case> {
    let (x, count) = (inputs.floats(&[64, 64], Dense)?, inputs.scaled(1000) as i64);
    let tensor = x.tensor.clone();
    let slice = move |batch: &mut Batch, i: i64| {
        batch.slice(&tensor, &[i % 32, 7 * i % 32], &[32, 32]).and_then(|y| batch.output(y))
    };
    Ok(Case {
        build: Box::new(move |batch| (0..count).map(|i| slice(batch, i)).collect()),
        expected: Box::new(move |i, at| x.at(&[i % 32 + at[0], 7 * i % 32 + at[1]])),
        needed_bytes: Some(4096 * count as usize + 4 * 64 * 64),
    })
}

/// 100 pads of shapes that have not been seen, to be run one by one on a new context.
pub fn new_shapes(inputs: &mut Inputs) -> Result<Vec<Case>> {
    let cases = (32..132)
        .map(|side| pad(inputs.floats(&[1, 8, side, side], Dense)?, [0, 0, 1, 1], 0))
        .collect();
    // This waits for the uploads.
    inputs.floats(&[1], Dense)?.tensor.to_bytes().and(cases)
}

fn ordered() -> ScatterOptions {
    ScatterOptions::new()
}

pub type Workload = fn(&mut Inputs) -> Result<Case>;

pub const WORKLOADS: &[(&str, Workload)] = &[
    ("slice_kv", |i| {
        slice(
            i.data(DType::F16, &[1, i.scaled(32), 2048, 128], Dense)?,
            [0, 0, 512, 0],
            [1, -1, 1024, 128],
        )
    }),
    ("slice_qkv", |i| slice(i.floats(&[i.scaled(2048), 2304], Dense)?, [0, 768], [-1, 768])),
    ("slice_crop", |i| {
        slice(i.floats(&[1, i.scaled(64), 256, 256], Dense)?, [0, 0, 17, 9], [1, -1, 223, 223])
    }),
    ("slice_rgb", |i| {
        let rows = i.scaled(1080);
        // The alphas share their sectors with the colours.
        Ok(slice(i.floats(&[rows, 1920, 4], Dense)?, [0; 3], [-1, 1920, 3])?
            .needing(4 * rows * 1920 * 7))
    }),
    ("pad_nchw", |i| pad(i.floats(&[1, i.scaled(64), 224, 224], Dense)?, [0, 0, 1, 1], 0)),
    ("pad_u8", |i| pad(i.data(DType::U8, &[i.scaled(720), 1280, 3], Dense)?, [3, 3, 0], 114)),
    ("gather_rows", |i| gather(i, [32000, 768], 4096, 1)),
    ("gather_points", |i| gather(i, [2048, 2048], 1 << 20, 2)),
    ("scatter_rows", scatter_rows),
    ("scatter_sum", |i| scatter_sum(i, [65536, 64], [i.scaled(8192); 2], Dense, ordered())),
    ("scatter_hot", |i| scatter_sum(i, [1 << 20, 1], [256; 2], Dense, ordered())),
    ("packed_slice", |i| {
        slice(i.floats(&[i.scaled(64), 256, 256], Packed)?, [0, 17, 9], [-1, 223, 223])
    }),
    ("packed_reshape", |i| {
        let (planes, op) =
            (i.scaled(64), |batch: &mut Batch, x: &Data| batch.reshape(&x.tensor, &[255, 257, -1]));
        Case::new(i.floats(&[planes, 255, 257], Packed)?, op, move |x, at| {
            let index = (at[0] * 257 + at[1]) * planes + at[2];
            x.at(&[index / 257 / 255, index / 257 % 255, index % 257])
        })
    }),
    ("packed_scatter", |i| scatter_sum(i, [1024, 64], [i.scaled(4096); 2], Packed, ordered())),
    ("transpose_nhwc", |i| {
        let op = |batch: &mut Batch, x: &Data| batch.transpose(&x.tensor, &[0, 2, 3, 1]);
        Case::new(i.floats(&[1, 64, i.scaled(224), 224], Dense)?, op, |x, at| {
            x.at(&[at[0], at[3], at[1], at[2]])
        })
    }),
    ("chain_window", |i| chain_window(i, true)),
    ("small_ops", small_ops),
    // Variations, to hold the above against.
    ("chain_window_unfused", |i| chain_window(i, false)),
    ("packed_scatter_dense", |i| scatter_sum(i, [1024, 64], [i.scaled(4096); 2], Dense, ordered())),
    ("scatter_sum_unordered", |i| {
        scatter_sum(i, [65536, 64], [i.scaled(8192); 2], Dense, ordered().unordered(true))
    }),
    ("scatter_one_index", |i| scatter_sum(i, [1 << 20, 1], [1, 256], Dense, ordered())),
];
