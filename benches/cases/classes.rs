//! Ordinary moves of real models, a few for each class of access. Each takes any element size, and odd lengths.

use restride::DType::{self, F16, F32, I32, U8};
use restride::Layout::Dense;
use restride::{Batch, Bounds, GatherOptions, Reduce, Result, ScatterOptions, Slide, Value, f16};

use super::workloads::scatter_sum;
use super::{Case, Data, Inputs};

#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub dtype: DType,
    /// 1 to make lengths odd, and otherwise 0.
    pub odd: usize,
}

impl Variant {
    pub fn all() -> impl Iterator<Item = Self> {
        [U8, F16, F32].into_iter().flat_map(|dtype| [even(dtype), odd(dtype)])
    }

    /// The outer axis. Narrower elements get a longer one, so all move about as many bytes.
    fn outer(self, inputs: &Inputs, length: usize) -> usize {
        inputs.scaled(length * 4 / self.dtype.size()).next_multiple_of(32) + self.odd
    }

    fn data(self, inputs: &mut Inputs, shape: &[usize]) -> Result<Data> {
        inputs.data(self.dtype, shape, Dense)
    }

    fn cast_type(self) -> DType {
        if self.dtype == F16 { F32 } else { F16 }
    }

    /// The bits of an element after that cast.
    fn cast(self, bits: u32) -> u32 {
        match self.dtype {
            F16 => f16::from_bits(bits as u16).to_f32().to_bits(),
            F32 => f16::from_f32(f32::from_bits(bits)).to_bits().into(),
            _ => f16::from_f32(bits as f32).to_bits().into(),
        }
    }
}

const fn even(dtype: DType) -> Variant {
    Variant { dtype, odd: 0 }
}

const fn odd(dtype: DType) -> Variant {
    Variant { dtype, odd: 1 }
}

/// A move that reads all of `x` and writes `outputs` elements, with a cast at its end if that is given.
fn moved(
    (x, outputs): (Data, usize),
    cast: Option<Variant>,
    op: impl Fn(&mut Batch, &Data) -> Result<Value> + 'static,
    expected: impl Fn(&Data, &[usize]) -> u32 + 'static,
) -> Result<Case> {
    let dtype = cast.map_or(x.tensor.dtype(), Variant::cast_type);
    let needed = elements(&x) * x.tensor.dtype().size() + outputs * dtype.size();
    let op = move |batch: &mut Batch, x: &Data| {
        op(batch, x).and_then(|y| if cast.is_some() { batch.cast(y, dtype) } else { Ok(y) })
    };
    let expected =
        move |x: &Data, at: &[usize]| cast.map_or(expected(x, at), |own| own.cast(expected(x, at)));
    Ok(Case::new(x, op, expected)?.needing(needed))
}

fn elements(x: &Data) -> usize {
    x.tensor.shape().iter().product()
}

fn whole(x: Data) -> (Data, usize) {
    let count = elements(&x);
    (x, count)
}

/// An element of planes that have a border of one zero.
fn padded(x: &Data, [plane, row, column]: [usize; 3]) -> u32 {
    let (at, shape) = ([plane, row.wrapping_sub(1), column.wrapping_sub(1)], x.tensor.shape());
    if at[1] < shape[1] && at[2] < shape[2] { x.at(&at) } else { 0 }
}

const HALO: [(i64, i64); 3] = [(0, 0), (1, 1), (1, 1)];

fn matrix(inputs: &mut Inputs, own: Variant) -> Result<Data> {
    own.data(inputs, &[own.outer(inputs, 2048), 1024 - 7 * own.odd])
}

fn image(inputs: &mut Inputs, own: Variant, channels: usize) -> Result<Data> {
    own.data(inputs, &[own.outer(inputs, 1024), 640 + own.odd, channels])
}

fn transpose(inputs: &mut Inputs, own: Variant, cast: Option<Variant>) -> Result<Case> {
    moved(
        whole(matrix(inputs, own)?),
        cast,
        |batch, x| batch.transpose(&x.tensor, &[1, 0]),
        |x, at| x.at(&[at[1], at[0]]),
    )
}

fn transpose_pad(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let [channels, rows, columns] = [64 - own.odd, own.outer(inputs, 256), 112 + own.odd];
    let op = |batch: &mut Batch, x: &Data| {
        batch.pad(&x.tensor, &HALO, 0).and_then(|y| batch.transpose(y, &[1, 2, 0]))
    };
    let x = own.data(inputs, &[channels, rows, columns])?;
    moved((x, channels * (rows + 2) * (columns + 2)), None, op, |x, at| {
        padded(x, [at[2], at[0], at[1]])
    })
}

/// Pages of a cache, with their tokens as the last axis.
fn transpose_gather(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let count = inputs.scaled(1024 / own.dtype.size()).max(16);
    let data =
        [own.data(inputs, &[2 * count, 16, 4, 128 - own.odd])?, inputs.distinct(count, 2 * count)?];
    let op = |batch: &mut Batch, [x, pages]: &[Data; 2]| {
        batch.gather_nd(&x.tensor, &pages.tensor).and_then(|y| batch.transpose(y, &[2, 3, 0, 1]))
    };
    Case::new(data, op, |[x, pages], at| {
        x.at(&[pages.at(&[at[2], 0]) as usize, at[3], at[0], at[1]])
    })
}

fn transpose_pack(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let op = |batch: &mut Batch, x: &Data| {
        batch.transpose(&x.tensor, &[1, 0]).and_then(|y| batch.pack(y))
    };
    Case::new(matrix(inputs, own)?, op, |x, at| x.at(&[at[1], at[0]]))
}

fn add_alpha(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let (x, count) = whole(image(inputs, own, 3)?);
    let op = |batch: &mut Batch, x: &Data| batch.pad(&x.tensor, &[(0, 0), (0, 0), (0, 1)], 0);
    moved((x, count / 3 * 4), None, op, |x, at| if at[2] < 3 { x.at(at) } else { 0 })
}

fn join(inputs: &mut Inputs, own: Variant, [left, right]: [usize; 2]) -> Result<Case> {
    let expected = move |[x, y]: &[Data; 2], at: &[usize]| {
        if at[2] < left { x.at(at) } else { y.at(&[at[0], at[1], at[2] - left]) }
    };
    Case::new(
        [image(inputs, own, left)?, image(inputs, own, right)?],
        |batch, [x, y]| batch.concat([&x.tensor, &y.tensor], 2),
        expected,
    )
}

fn chw_to_hwc(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let x = own.data(inputs, &[3, own.outer(inputs, 1024), 640 + own.odd])?;
    Case::new(
        x,
        |batch, x| batch.transpose(&x.tensor, &[1, 2, 0]),
        |x, at| x.at(&[at[2], at[0], at[1]]),
    )
}

fn reverse(inputs: &mut Inputs, own: Variant, axis: usize) -> Result<Case> {
    let expected = move |x: &Data, at: &[usize]| {
        x.at(&[0, 1, 2]
            .map(|own| if own == axis { x.tensor.shape()[axis] - 1 - at[own] } else { at[own] }))
    };
    Case::new(
        image(inputs, own, 3)?,
        move |batch, x| batch.reverse(&x.tensor, &[axis as i64]),
        expected,
    )
}

/// Channels first, to a row of 3x3 windows for each pixel.
fn im2col(inputs: &mut Inputs, own: Variant, cast: Option<Variant>) -> Result<Case> {
    let (x, count) = whole(own.data(
        inputs,
        &[32 + own.odd, inputs.scaled(512 / own.dtype.size()).max(8), 56 + own.odd],
    )?);
    let op = |batch: &mut Batch, x: &Data| {
        let y = batch.pad(&x.tensor, &HALO, 0)?;
        let y = batch.windows(y, &[Slide::new(1, 3), Slide::new(2, 3)])?;
        batch.transpose(y, &[1, 2, 0, 3, 4])
    };
    moved((x, 9 * count), cast, op, |x, at| padded(x, [at[2], at[0] + at[3], at[1] + at[4]]))
}

/// Pixels to a vision transformer's patches, channels first.
fn patches(inputs: &mut Inputs, own: Variant, cast: Option<Variant>) -> Result<Case> {
    let (side, down) = (16 - 3 * own.odd, inputs.scaled(320 / own.dtype.size()).max(4));
    let op = move |batch: &mut Batch, x: &Data| {
        batch
            .reshape_to(&x.tensor, [down, side, 32, side, 3])
            .and_then(|y| batch.transpose(y, &[0, 2, 4, 1, 3]))
    };
    let x = whole(own.data(inputs, &[down * side, 32 * side, 3])?);
    moved(x, cast, op, move |x, at| x.at(&[at[0] * side + at[3], at[1] * side + at[4], at[2]]))
}

fn gather(
    inputs: &mut Inputs,
    own: Variant,
    [rows, columns]: [usize; 2],
    count: usize,
) -> Result<Case> {
    let data = [own.data(inputs, &[rows, columns])?, inputs.distinct(count.min(rows), rows)?];
    let op = |batch: &mut Batch, [x, ids]: &[Data; 2]| {
        batch
            .reshape(&ids.tensor, &[-1])
            .and_then(|ids| batch.gather(&x.tensor, ids, 0, GatherOptions::new()))
    };
    Case::new(data, op, |[x, ids], at| x.at(&[ids.at(&[at[0], 0]) as usize, at[1]]))
}

/// The table is a little over two bindings, at any scale.
fn gather_large_table(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let (limits, columns) = (inputs.gpu.limits(), 3072 / own.dtype.size() + own.odd);
    let bytes = (limits.max_binding_bytes * 17 / 8).min(limits.max_tensor_bytes) as usize;
    gather(inputs, own, [bytes / columns / own.dtype.size(), columns], inputs.scaled(4096))
}

fn slice_at(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let (rows, first) = (own.outer(inputs, 2048), 16 - 3 * own.odd);
    let data = [own.data(inputs, &[rows + 9, 1104])?, inputs.tuples(&[3, first as u32], 1)?];
    let op = move |batch: &mut Batch, [x, start]: &[Data; 2]| {
        let start = batch.reshape(&start.tensor, &[2])?;
        batch.slice_at(&x.tensor, start, &[rows as i64, 1024 - 7 * own.odd as i64], Bounds::Clamp)
    };
    Case::new(data, op, move |[x, _], at| x.at(&[at[0] + 3, at[1] + first]))
}

fn roll_by_one(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let expected = |x: &Data, at: &[usize]| {
        x.at(&[at[0], at[1].checked_sub(1).unwrap_or(x.tensor.shape()[1] - 1)])
    };
    Case::new(matrix(inputs, own)?, |batch, x| batch.roll(&x.tensor, &[1], &[1]), expected)
}

/// A prompt's values go to their slots in a transposed cache, in place.
fn scatter_columns(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let (rows, first, count) =
        (own.outer(inputs, 2048) - own.odd, 64 - 27 * own.odd, 1024 + 27 * own.odd);
    let slots: Vec<_> = (first as u32..).take(count).collect();
    let [cache, slots, values] = [
        own.data(inputs, &[rows, 1536])?,
        inputs.tuples(&slots, 1)?,
        own.data(inputs, &[count, rows])?,
    ];
    let [to, slots, from] = [&cache, &slots, &values].map(|data| data.tensor.clone());
    let build = move |batch: &mut Batch| {
        let (slots, updates) = (batch.reshape(&slots, &[-1])?, batch.transpose(&from, &[1, 0])?);
        let y = batch.scatter(&to, slots, updates, 1, Reduce::Replace)?;
        batch.write(y, &to).map(|()| vec![to.clone()])
    };
    let expected = move |_, at: &[usize]| match at[1].wrapping_sub(first) {
        token if token < count => values.at(&[token, at[0]]),
        _ => cache.at(at),
    };
    let needed_bytes = Some(2 * rows * count * own.dtype.size());
    Ok(Case { build: Box::new(build), expected: Box::new(expected), needed_bytes })
}

/// Half of the rows are replaced, in a new tensor.
fn scatter_half(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let [rows, columns] = [inputs.scaled(8192).max(1024), 1024 / own.dtype.size() - own.odd];
    let ids: Vec<_> = (0..rows as u32 / 2).rev().map(|update| 2 * update).collect();
    let data = [
        own.data(inputs, &[rows, columns])?,
        inputs.tuples(&ids, 1)?,
        own.data(inputs, &[rows / 2, columns])?,
    ];
    let expected = move |[x, _, updates]: &[Data; 3], at: &[usize]| {
        if at[0].is_multiple_of(2) && at[0] / 2 < rows / 2 {
            updates.at(&[rows / 2 - 1 - at[0] / 2, at[1]])
        } else {
            x.at(at)
        }
    };
    Case::new(
        data,
        |batch, [x, ids, updates]| {
            batch.scatter_nd(&x.tensor, &ids.tensor, &updates.tensor, Reduce::Replace)
        },
        expected,
    )
}

/// The tokens of each of eight experts.
fn count_bins(inputs: &mut Inputs, own: Variant) -> Result<Case> {
    let (count, mut totals) = (inputs.scaled(1 << 20) + own.odd, [0; 8]);
    let (ids, one) = (inputs.indices(count, &[8])?, inputs.gpu.upload(&[1], [])?);
    (0..count).for_each(|at| totals[ids.at(&[at, 0]) as usize] += 1);
    let op = move |batch: &mut Batch, ids: &Data| {
        batch.scatter_nd_filled([8], 0, &ids.tensor, &one, Reduce::Sum)
    };
    Ok(Case::new(ids, op, move |_, at| totals[at[0]])?.needing(4 * count))
}

pub type Class = fn(&mut Inputs, Variant) -> Result<Case>;

/// Each with the variant that is timed. Those from `count_bins` on are reductions, which have one type.
pub const CLASSES: &[(&str, Variant, Class)] = &[
    ("transpose_bytes", even(U8), |i, own| transpose(i, own, None)),
    ("transpose_odd", odd(F16), |i, own| transpose(i, own, None)),
    ("transpose_cast", even(F32), |i, own| transpose(i, own, Some(own))),
    ("transpose_pad", even(F16), transpose_pad),
    ("transpose_gather", even(F16), transpose_gather),
    ("transpose_pack", even(F32), transpose_pack),
    ("add_alpha", even(U8), add_alpha),
    ("join_columns", even(U8), |i, own| join(i, own, [3, 1])),
    ("interleave", even(F16), |i, own| join(i, own, [1, 1])),
    ("hwc_to_chw", even(U8), |i, own| {
        Case::new(
            image(i, own, 3)?,
            |batch, x| batch.transpose(&x.tensor, &[2, 0, 1]),
            |x, at| x.at(&[at[1], at[2], at[0]]),
        )
    }),
    ("chw_to_hwc", even(U8), chw_to_hwc),
    ("rgb_to_bgr", even(U8), |i, own| reverse(i, own, 2)),
    ("mirror", even(U8), |i, own| reverse(i, own, 1)),
    ("im2col", even(F16), |i, own| im2col(i, own, None)),
    ("im2col_cast", even(F32), |i, own| im2col(i, own, Some(own))),
    ("patches", odd(F16), |i, own| patches(i, own, None)),
    ("patches_cast", even(U8), |i, own| patches(i, own, Some(own))),
    ("gather_unaligned", odd(F16), |i, own| {
        gather(i, own, [i.scaled(32_000), 628 / own.dtype.size() + own.odd], i.scaled(12_000))
    }),
    ("gather_large_table", even(F32), gather_large_table),
    ("slice_at", odd(F16), slice_at),
    ("roll_by_one", even(F16), roll_by_one),
    ("scatter_columns", odd(F16), scatter_columns),
    ("scatter_half", even(F32), scatter_half),
    ("count_bins", even(I32), count_bins),
    ("scatter_1024_bins", even(F32), |i, _| {
        scatter_sum(i, [1 << 20, 1], [1024; 2], Dense, ScatterOptions::new())
    }),
    ("scatter_few", even(F32), |i, _| {
        scatter_sum(i, [2048, 1024], [i.scaled(256); 2], Dense, ScatterOptions::new())
    }),
];
