//! Conversions with random arguments, each beside its reference.
//!
//! A NaN may become any other, and a subnormal zero, which no comparison of bits allows for. So an op first makes its
//! operand *tame*: of a type that it takes, with moderate values.

use restride::DType::{self, BF16, F8E4M3, F8E5M2, F16, F32, I8, U8};
use restride::{
    AffineOptions, BlockFormat, Coefficient, GatherOptions, Layout, Reduce, Scales, ScatterOptions,
};

use crate::block_reference;
use crate::case::{Case, Pair};
use crate::host::{Host, coordinates};
use crate::number_reference::{self as numbers, from_real, real, rounded, to_f32};
use crate::random_family::FAMILY;
use crate::random_ops::{self, CORE, RandomOp};

pub const ELEMENTWISE: &[RandomOp] = &[cast, affine, affine, quantize, dequantize];
const FLOATS: &[DType] = &[F32, F16, BF16];
const QUANTISED: &[DType] = &[I8, U8, F8E4M3, F8E5M2];

/// Moves with conversions among them, from blocks or from a tame input, which may end in a cache or a weighted sum.
pub fn chain(case: &mut Case) {
    use DType::{I16, I32, I64, U16, U64};
    case.index_types = &[I32, I32, I32, I64, U64, U8, I8, U16, I16];
    let (moves, conversions) =
        ([CORE, FAMILY].concat(), [ELEMENTWISE, &[quantize_dynamic, encode]].concat());
    let mut x = if case.one_in(4) { decoded(case) } else { input(case) };
    let (count, mut is_converted) = (case.rng.usize(1..=5), false);
    for left in (0..count).rev() {
        if x.host.shape.iter().map(|&length| length.max(1)).product::<usize>() > 3 * case.size {
            break;
        }
        let converts = case.one_in(3) || (left == 0 && !is_converted && case.one_in(2));
        is_converted |= converts;
        x = case.pick(if converts { &conversions } else { &moves })(case, &x);
    }
    let x = match case.rng.u32(..6) {
        0 | 1 => cached(case, &x),
        2 => weighted_sum(case),
        _ => x,
    };
    case.expect(&x);
}

pub fn moderate(case: &mut Case, dtype: DType, shape: &[usize]) -> Pair {
    let host = case.host(dtype, shape, |rng, _| from_real(f64::from(rng.i16(..)) / 300.0, dtype));
    case.input(host)
}

pub fn input(case: &mut Case) -> Pair {
    let (dtype, rank) =
        (case.pick(&[FLOATS, FLOATS, QUANTISED, DType::ALL].concat()), case.rng.usize(..5));
    let mut shape = case.shape(rank, case.size / 2);
    // Groups need rows of eight.
    let rounding = case.pick(&[1, 8, 32]);
    shape.last_mut().into_iter().for_each(|last| *last = last.next_multiple_of(rounding));
    moderate(case, dtype, &shape)
}

pub fn cast_to(case: &mut Case, x: &Pair, to: DType) -> Pair {
    case.log.push(format!("cast to {to}"));
    let data = x.host.data.iter().map(|&bits| numbers::cast(bits, x.host.dtype, to)).collect();
    Pair::of(case.batch.cast(x.operand(), to), Host { dtype: to, data, ..x.host.clone() })
}

fn tame(case: &mut Case, x: &Pair, types: &[DType]) -> Pair {
    let is_moderate = |&bits: &u64| {
        real(bits, x.host.dtype).is_none_or(|own| own == 0.0 || (1e-9..6e4).contains(&own.abs()))
    };
    let x = if x.host.data.iter().all(is_moderate) { x.clone() } else { cast_to(case, x, I8) };
    let to = case.pick(types);
    match types.contains(&x.host.dtype) {
        true => x,
        // A wide integer could overflow a float.
        false if x.host.dtype.size() > 1 && !FLOATS.contains(&x.host.dtype) => {
            let x = cast_to(case, &x, I8);
            cast_to(case, &x, to)
        }
        false => cast_to(case, &x, to),
    }
}

fn cast(case: &mut Case, x: &Pair) -> Pair {
    let has_nan = x.host.data.iter().any(|&bits| real(bits, x.host.dtype).is_some_and(f64::is_nan));
    let to = case.pick(DType::ALL);
    cast_to(case, x, if has_nan && real(0, to).is_some() { DType::I32 } else { to })
}

/// A tensor that broadcasts to the blocks of `x`, which may be gathered or padded, and its value for each element.
fn coefficients(case: &mut Case, dtype: DType, x: &Host, block: &[usize]) -> (Pair, Vec<f32>) {
    let counts = x.shape.iter().zip(block).map(|(length, each)| length.div_ceil(*each));
    let skipped = case.rng.usize(..=block.len()) * usize::from(case.one_in(3));
    let shape: Vec<_> =
        counts.skip(skipped).map(|count| if case.one_in(2) { count } else { 1 }).collect();
    let own = moderate(case, dtype, &shape);
    let own = sometimes_gathered(case, own);
    let value = |at: Vec<usize>| {
        let entry: Vec<_> = (skipped..at.len())
            .map(|axis| at[axis] / block[axis] % shape[axis - skipped])
            .collect();
        to_f32(own.host.get(&entry), dtype)
    };
    let values = coordinates(&x.shape).map(value).collect();
    (own, values)
}

/// One time in four, as many rows of `x` as it has, of which some are out of range.
pub fn sometimes_gathered(case: &mut Case, x: Pair) -> Pair {
    let shape = &x.host.shape;
    if !(shape.first().is_some_and(|&rows| rows > 0) && case.one_in(4)) {
        return x;
    }
    let (ids, places) = rows_of(case, shape[0], shape[0]);
    let host = x.host.tabulate(shape, |at| {
        places[at[0]].map_or(0, |row| x.host.get(&[&[row], &at[1..]].concat()))
    });
    Pair::of(case.batch.gather(x.operand(), ids.operand(), 0, GatherOptions::new()), host)
}

/// `count` indices into `rows`, and the row that each gives unless it is out of range.
fn rows_of(case: &mut Case, count: usize, rows: usize) -> (Pair, Vec<Option<usize>>) {
    let ids = random_ops::indices(case, &[count], |_| rows).0;
    let rule = crate::reference::Rule { clamp: false, wrap_negative: false };
    let places = (0..count).map(|at| rule.resolve(&ids.host, &[at], rows)).collect();
    (ids, places)
}

fn converted(x: &Host, dtype: DType, element: impl Fn(f32, usize) -> u64) -> Host {
    let data =
        x.data.iter().enumerate().map(|(at, &bits)| element(to_f32(bits, x.dtype), at)).collect();
    Host { dtype, data, ..x.clone() }
}

fn affine(case: &mut Case, x: &Pair) -> Pair {
    let x = tame(case, x, DType::ALL);
    let dtype =
        case.pick(&[F32, F32, F16, F16, BF16, DType::F64, F8E4M3, U8, I8, DType::I16, DType::U16]);
    let [scale, bias] = [0.3, -7.5].map(|number: f32| {
        let own = case.pick(&[F32, F32, F16, BF16, I8, DType::I32]);
        let tensor =
            case.one_in(2).then(|| coefficients(case, own, &x.host, &vec![1; x.host.shape.len()]));
        tensor.map_or((None, vec![number; x.host.data.len()], number), |(pair, values)| {
            (Some(pair), values, number)
        })
    });
    let range = case.pick(&[
        [f32::NEG_INFINITY, f32::INFINITY],
        [f32::NEG_INFINITY, f32::INFINITY],
        [-20.25, 100.5],
    ]);
    case.log.push(format!("affine to {dtype} within {range:?}"));
    let [given_scale, given_bias] = [&scale, &bias].map(|(pair, _, number)| {
        pair.as_ref().map_or(Coefficient::from(*number), |own| own.operand().into())
    });
    let options = AffineOptions::new()
        .scale(given_scale)
        .bias(given_bias)
        .min(range[0])
        .max(range[1])
        .dtype(dtype);
    let host = converted(&x.host, dtype, |value, at| {
        rounded((value * scale.1[at] + bias.1[at]).clamp(range[0], range[1]), 0.0, dtype)
    });
    Pair::of(case.batch.affine(x.operand(), options), host)
}

/// Quantises to `dtype`, or dequantises if `x` has the quantised type.
fn scaled(case: &mut Case, x: &Pair, quantised: DType, dtype: DType) -> Pair {
    let has_blocks = case.one_in(2);
    let block: Vec<_> = x
        .host
        .shape
        .iter()
        .map(|_| if has_blocks { case.pick(&[1, 2, 3, 8, 16]) } else { 1 })
        .collect();
    let scale_type = case.pick(FLOATS);
    let (scale, scales) = coefficients(case, scale_type, &x.host, &block);
    let zero = (real(0, quantised).is_none() && case.one_in(2))
        .then(|| coefficients(case, quantised, &x.host, &block));
    case.log.push(format!("scaled to {dtype}, in blocks of {block:?}"));
    let mut given = Scales::new(scale.operand())
        .block(&block.iter().map(|&own| own as i64).collect::<Vec<_>>());
    if let Some((zero_point, _)) = &zero {
        given = given.zero_point(zero_point.operand());
    }
    let zero_at = |at: usize| zero.as_ref().map_or(0.0, |(_, values)| values[at]);
    if dtype == quantised {
        let host = converted(&x.host, dtype, |value, at| {
            numbers::quantize(value, scales[at], zero_at(at), dtype)
        });
        return Pair::of(case.batch.quantize(x.operand(), given, dtype), host);
    }
    let host = converted(&x.host, dtype, |value, at| {
        rounded((value - zero_at(at)) * scales[at], 0.0, dtype)
    });
    Pair::of(case.batch.dequantize(x.operand(), given, dtype), host)
}

fn quantize(case: &mut Case, x: &Pair) -> Pair {
    let (x, dtype) = (tame(case, x, FLOATS), case.pick(QUANTISED));
    scaled(case, &x, dtype, dtype)
}

fn dequantize(case: &mut Case, x: &Pair) -> Pair {
    let (x, dtype) = (tame(case, x, QUANTISED), case.pick(FLOATS));
    scaled(case, &x, x.host.dtype, dtype)
}

fn quantize_dynamic(case: &mut Case, x: &Pair) -> Pair {
    let Some((&length, outer)) = x.host.shape.split_last() else { return x.clone() };
    let (x, (dtype, largest)) =
        (tame(case, x, FLOATS), case.pick(&[(I8, 127.0), (F8E4M3, 448.0), (F8E5M2, 57_344.0)]));
    let block = case.pick(&[1, 3, 4, 8, 32, 300, 1 << 40, 1 << 40]);
    case.log.push(format!("quantize to {dtype} in blocks of {block}"));
    let scale_of = |own: &[u64]| {
        own.iter().fold(0f32, |most, &bits| most.max(to_f32(bits, x.host.dtype).abs()))
            * (1.0 / largest)
    };
    let scales: Vec<_> =
        x.host.data.chunks(length.max(1)).flat_map(|row| row.chunks(block)).map(scale_of).collect();
    let count = length.div_ceil(block);
    let host = converted(&x.host, dtype, |value, at| {
        numbers::quantize(value, scales[at / length * count + at % length / block], 0.0, dtype)
    });
    let data = scales.iter().map(|own| own.to_bits().into()).collect();
    let scale_host =
        Host { dtype: F32, shape: [outer, &[count]].concat(), data, layout: x.host.layout };
    let (y, scale) = case.batch.quantize_dynamic(x.operand(), block as i64, dtype).unwrap();
    let mut results = [Pair::of(Ok(y), host), Pair::of(Ok(scale), scale_host)];
    case.rng.shuffle(&mut results);
    if case.one_in(2) {
        case.expect(&results[1]);
    }
    results[0].clone()
}

fn encode(case: &mut Case, x: &Pair) -> Pair {
    let mut x = tame(case, x, FLOATS);
    let (format, count) = (case.pick(&BlockFormat::ALL[..5]), x.host.data.len());
    x = Pair::of(case.batch.unpack(x.operand()), Host { layout: Layout::Dense, ..x.host.clone() });
    if !x.host.shape.last().is_some_and(|last| last.is_multiple_of(32)) {
        let y = case
            .batch
            .reshape(x.operand(), &[count as i64])
            .and_then(|y| case.batch.slice(y, &[0], &[(count / 32 * 32) as i64]));
        x = Pair::of(
            y,
            Host {
                shape: vec![count / 32 * 32],
                data: x.host.data[..count / 32 * 32].to_vec(),
                ..x.host
            },
        );
    }
    // Which zero is the least is not defined.
    if x.host.data.iter().any(|&bits| to_f32(bits, x.host.dtype).to_bits() == 1 << 31) {
        return x;
    }
    case.log.push(format!("encode as {format}"));
    let values: Vec<_> = x.host.data.iter().map(|&bits| to_f32(bits, x.host.dtype)).collect();
    let data = values
        .chunks(32)
        .flat_map(|block| block_reference::encode(block, format))
        .map(u64::from)
        .collect();
    let mut shape = x.host.shape.clone();
    shape.last_mut().into_iter().for_each(|last| *last = *last / 32 * format.block_bytes());
    Pair::of(
        case.batch.encode(x.operand(), format),
        Host { dtype: U8, shape, data, layout: Layout::Dense },
    )
}

fn decoded(case: &mut Case) -> Pair {
    let (format, dtype, across) =
        (case.pick(BlockFormat::ALL), case.pick(FLOATS), case.rng.usize(1..=3));
    let (rows, width) = (
        case.rng.usize(1..=2 + 8 * case.size / (across * format.block_len())),
        across * format.block_bytes(),
    );
    let mut bytes: Vec<_> = (0..rows * width).map(|_| case.rng.u8(..)).collect();
    block_reference::tame(&mut bytes, format);
    let data = bytes.iter().map(|&byte| byte.into()).collect();
    let mut table =
        case.input(Host { dtype: U8, shape: vec![rows, width], data, layout: Layout::Dense });
    let mut chosen: Vec<_> = (0..rows).collect();
    if rows * across * format.block_len() > 2 * case.size || case.one_in(2) {
        chosen = (0..case.rng.usize(1..5)).map(|_| case.rng.usize(..rows)).collect();
        let ids = case.host(DType::I32, &[chosen.len()], |_, at| chosen[at[0]] as u64);
        let (ids, host) = (
            case.input(ids),
            table
                .host
                .tabulate(&[chosen.len(), width], |at| table.host.get(&[chosen[at[0]], at[1]])),
        );
        table = Pair::of(
            case.batch.gather(table.operand(), ids.operand(), 0, GatherOptions::new()),
            host,
        );
    }
    case.log.push(format!("decode rows {chosen:?} of {format} to {dtype}"));
    let blocks =
        chosen.iter().flat_map(|row| bytes[row * width..][..width].chunks(format.block_bytes()));
    let values = blocks.flat_map(|block| {
        (0..format.block_len()).map(move |at| block_reference::decode(block, format, at))
    });
    let data = values.map(|value| rounded(value, 0.0, dtype)).collect();
    let host = Host {
        dtype,
        shape: vec![chosen.len(), across * format.block_len()],
        data,
        layout: Layout::Dense,
    };

    Pair::of(case.batch.decode(table.operand(), format, dtype), host)
}

/// Noise, with some of its rows replaced by those of `x`.
fn cached(case: &mut Case, x: &Pair) -> Pair {
    let Some((&count, row)) = x.host.shape.split_first() else { return x.clone() };
    let (rows, width) = (count + case.rng.usize(1..6), row.iter().product::<usize>());
    let mut host = case.noise(x.host.dtype, &[&[rows], row].concat());
    let (cache, (ids, places)) = (case.input(host.clone()), rows_of(case, count, rows));
    case.log.push(format!("into the rows {places:?}"));
    for (at, place) in places.into_iter().enumerate().filter_map(|(at, place)| Some((at, place?))) {
        host.data[place * width..][..width].copy_from_slice(&x.host.data[at * width..][..width]);
    }
    Pair::of(
        case.batch.scatter(cache.operand(), ids.operand(), x.operand(), 0, Reduce::Replace),
        host,
    )
}

/// Small whole numbers, whose sum is exact in any order.
fn weighted_sum(case: &mut Case) -> Pair {
    let (width, dtype) = (case.pick(&[1, 3, 4, 8, 40]), case.pick(FLOATS));
    let (count, sums) = (case.rng.usize(1..2 * case.size / width + 2), case.rng.usize(1..40));
    let [rows, weights] = [width, 1].map(|columns| {
        let own = case.pick(FLOATS);
        let host = case.host(own, &[count, columns], |rng, _| from_real(rng.i8(1..24).into(), own));
        case.input(Host { layout: Layout::Dense, ..host })
    });
    let (ids, places) = rows_of(case, count, sums);
    case.log.push(format!("a weighted sum into {sums} rows of {dtype}"));
    let mut totals = vec![0.0; sums * width];
    for (at, &bits) in rows.host.data.iter().enumerate() {
        let product = to_f32(bits, rows.host.dtype)
            * to_f32(weights.host.data[at / width], weights.host.dtype);
        places[at / width].into_iter().for_each(|place| {
            totals[place * width + at % width] += to_f32(rounded(product, 0.0, dtype), dtype)
        });
    }
    let weighted = case
        .batch
        .affine(rows.operand(), AffineOptions::new().scale(weights.operand()).dtype(dtype))
        .unwrap();
    let zeros = case.batch.full(dtype, [sums, width], Layout::Dense, 0).unwrap();
    let data = totals.into_iter().map(|total| rounded(total, 0.0, dtype)).collect();
    let host = Host { dtype, shape: vec![sums, width], data, layout: Layout::Dense };
    Pair::of(case.batch.scatter(zeros, ids.operand(), weighted, 0, ScatterOptions::new()), host)
}

/// Large enough for tiles: a conversion with a transpose and perhaps a pad on either side.
pub fn transposed(case: &mut Case) {
    let mut shape = vec![case.pick(&[1, 3, 4, 33]), case.rng.usize(20..140)];
    shape.push(18_000 / (shape[0] * shape[1]) + case.rng.usize(1..9));
    case.rng.shuffle(&mut shape);
    let dtype = case.pick(&[U8, U8, F8E4M3, F16, F32]);
    let mut x = moderate(case, dtype, &shape);
    case.size = 60_000;
    let mut ops = [
        case.pick(ELEMENTWISE),
        crate::random_family::transpose,
        case.pick(&[random_ops::pad, crate::random_family::reverse]),
    ];
    case.rng.shuffle(&mut ops);
    for op in ops {
        x = op(case, &x);
    }
    case.expect(&x);
}
