//! Each core op with random arguments, on the device and by its definition.

use restride::{Bounds, DType, GatherOptions, Layout, Reduce, Scalar, ScatterOptions};

use crate::case::{Case, Pair};
use crate::host::{Host, coordinates, float, float_bits, integer, truncate};
use crate::reference::{self, Rule};

pub type RandomOp = fn(&mut Case, &Pair) -> Pair;

pub const CORE: &[RandomOp] = &[slice, pad, reshape, relayout, gather_nd, scatter_nd];

pub fn signed(list: &[usize]) -> Vec<i64> {
    list.iter().map(|&n| n as i64).collect()
}

/// The start and size of a window, which often keeps an axis whole or aligned.
pub fn window(case: &mut Case, shape: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let along = |&length: &usize| {
        let unit = case.pick(&[1, 1, 2, 4]);
        let start = case.rng.usize(..=length / 2) / unit * unit;
        let size = case
            .rng
            .usize((length - start) / 2..=length - start)
            .next_multiple_of(unit)
            .max(1)
            .min(length - start);
        if case.one_in(3) { (0, length) } else { (start, size) }
    };
    shape.iter().map(along).unzip()
}

pub fn slice(case: &mut Case, x: &Pair) -> Pair {
    let (start, size) = window(case, &x.host.shape);
    case.log.push(format!("slice {start:?} {size:?}"));
    let host = x.host.tabulate(&size, |at| {
        x.host.get(&at.iter().zip(&start).map(|(a, b)| a + b).collect::<Vec<_>>())
    });
    Pair::of(case.batch.slice(x.operand(), &signed(&start), &signed(&size)), host)
}

/// A fill value of any bits, and those bits.
pub fn scalar(case: &mut Case, dtype: DType) -> (Scalar, u64) {
    let bits = if case.one_in(3) { 0 } else { truncate(case.rng.u64(..), dtype) };
    match dtype {
        DType::Bool => ((bits % 2).into(), bits % 2),
        DType::F16 => (restride::f16::from_bits(bits as u16).into(), bits),
        DType::BF16 => (restride::bf16::from_bits(bits as u16).into(), bits),
        DType::F8E4M3 => (restride::F8E4M3::from_bits(bits as u8).into(), bits),
        DType::F8E5M2 => (restride::F8E5M2::from_bits(bits as u8).into(), bits),
        DType::F32 => (f32::from_bits(bits as u32).into(), bits),
        DType::F64 => (f64::from_bits(bits).into(), bits),
        _ => (integer(bits, dtype).into(), bits),
    }
}

pub fn pad(case: &mut Case, x: &Pair) -> Pair {
    let (value, fill) = scalar(case, x.host.dtype);
    let rank = x.host.shape.len() as u32;
    let along = |&length: &usize| {
        let pair = (case.pick(&[0, 1, 1, 2, 3, 4, -1]), case.pick(&[0, 1, 1, 2, 3, 4, -2]));
        if case.rng.u32(..rank) < 2 && length as i64 + pair.0 + pair.1 >= 0 { pair } else { (0, 0) }
    };
    let paddings: Vec<(i64, i64)> = x.host.shape.iter().map(along).collect();
    case.log.push(format!("pad {paddings:?} {fill:x}"));
    let shape: Vec<_> = x
        .host
        .shape
        .iter()
        .zip(&paddings)
        .map(|(&n, (a, b))| (n as i64 + a + b) as usize)
        .collect();
    let host = x.host.tabulate(&shape, |at| {
        let inside = |axis: usize| {
            usize::try_from(at[axis] as i64 - paddings[axis].0)
                .ok()
                .filter(|&p| p < x.host.shape[axis])
        };
        (0..at.len()).map(inside).collect::<Option<Vec<_>>>().map_or(fill, |at| x.host.get(&at))
    });
    Pair::of(case.batch.pad(x.operand(), &paddings, value), host)
}

pub fn reshape(case: &mut Case, x: &Pair) -> Pair {
    let mut shape = vec![1; case.pick(&[1, 2, 2, 3, 3, 4, 5, 8])];
    let mut rest = x.host.data.len();
    while rest != 1 {
        let factor = (2..=rest).find(|&factor| rest.is_multiple_of(factor)).unwrap_or(0);
        let axis = case.rng.usize(..shape.len());
        shape[axis] *= factor;
        rest = rest.checked_div(factor).unwrap_or(1);
    }
    case.log.push(format!("reshape {shape:?}"));
    Pair::of(case.batch.reshape(x.operand(), &signed(&shape)), Host { shape, ..x.host.clone() })
}

pub fn relayout(case: &mut Case, x: &Pair) -> Pair {
    let layout = case.pick(&[Layout::Dense, Layout::Packed]);
    case.log.push(format!("to {layout:?}"));
    let value = if layout == Layout::Packed {
        case.batch.pack(x.operand())
    } else {
        case.batch.unpack(x.operand())
    };
    Pair::of(value, Host { layout, ..x.host.clone() })
}

/// Indices of `shape`, mostly valid for an axis of `length(at)`, sometimes all alike or far outside.
pub fn indices(
    case: &mut Case,
    shape: &[usize],
    length: impl Fn(&[usize]) -> usize,
) -> (Pair, Rule) {
    let dtype = case.pick(case.index_types);
    let spread = case.pick(&[2, usize::MAX, usize::MAX]);
    let host = case.host(dtype, shape, |rng, at| {
        let length = length(at) as i64;
        let valid = rng.i64(0..length.clamp(1, spread.min(1 << 30) as i64));
        let invalid = [
            -1,
            valid - length,
            -length - 1,
            length,
            1 << 30,
            (1 << 32) + valid,
            i32::MIN.into(),
            i64::MIN,
            i64::MAX,
        ];
        (if rng.u32(..12) == 0 { invalid[rng.usize(..invalid.len())] } else { valid }) as u64
    });
    let rule = Rule { clamp: case.one_in(3), wrap_negative: case.one_in(2) };
    case.log.push(format!("{rule:?}"));
    (case.input(host), rule)
}

impl Rule {
    pub fn bounds(self) -> Bounds {
        if self.clamp { Bounds::Clamp } else { Bounds::Skip }
    }

    pub fn options(self) -> GatherOptions {
        GatherOptions::new().bounds(self.bounds()).wrap_negative(self.wrap_negative)
    }
}

/// Index tuples into `data`, and the shape of what they address.
pub fn tuples(case: &mut Case, data: &[usize], batch: usize) -> (Pair, Rule, Vec<usize>) {
    let depth = case.pick(&[0, 1, 1, 1, 1, 2, 2, 3, 8]).min(data.len() - batch);
    let (outer, inner) = (&data[..batch], &data[batch + depth..]);
    let rank = case.pick(&[0, 1, 1, 1, 2, 3]).min(restride::MAX_RANK - outer.len() - inner.len());
    let each = outer.iter().chain(inner).product::<usize>().max(depth).max(1);
    let tuples = [outer, &case.shape(rank, (case.size / each).max(2))].concat();
    let (indices, rule) =
        indices(case, &[&tuples[..], &[depth]].concat(), |at| data[batch + at[at.len() - 1]]);
    (indices, rule, [&tuples, inner].concat())
}

pub fn gather_nd(case: &mut Case, x: &Pair) -> Pair {
    let batch = case.pick(&[0, 0, 0, 1, 2]).min(x.host.shape.len());
    case.log.push(format!("gather_nd, batch_dims {batch}"));
    let (indices, rule, shape) = tuples(case, &x.host.shape, batch);
    let host = x.host.tabulate(&shape, |at| {
        rule.locate_nd(&x.host.shape, &indices.host, batch, &at).map_or(0, |at| x.host.get(&at))
    });
    Pair::of(
        case.batch.gather_nd_with(
            x.operand(),
            indices.operand(),
            rule.options().batch_dims(batch as i64),
        ),
        host,
    )
}

/// Updates of `shape` for `x`, with a reduction whose result does not depend on its order.
pub fn updates(case: &mut Case, x: &Host, shape: &[usize]) -> (Pair, Reduce, bool) {
    let is_float = float(0, x.dtype).is_some();
    let reduce = match x.dtype {
        DType::I32 | DType::U32 | DType::I64 if !case.one_in(4) => {
            case.pick(&[Reduce::Sum, Reduce::Mean, Reduce::Mul, Reduce::Min, Reduce::Max])
        }
        _ if is_float && !case.one_in(4) => {
            case.pick(&[Reduce::Sum, Reduce::Mul, Reduce::Min, Reduce::Max])
        }
        _ => Reduce::Replace,
    };
    let shape = if case.one_in(8) { &[] } else { shape };
    let host = case.host(x.dtype, shape, |rng, _| match reduce {
        Reduce::Replace => rng.u64(..),
        Reduce::Mul if is_float => float_bits(if rng.bool() { 1.0 } else { -1.0 }, x.dtype),
        _ if is_float => float_bits(rng.i8(..).into(), x.dtype),
        Reduce::Mul => rng.u64(..) | 1,
        _ => rng.u64(..),
    });
    // A float base here is noise, so a sum with it would depend on the order.
    let include_base = !is_float && case.one_in(2);
    case.log.push(format!("{reduce}, include_base {include_base}"));
    (case.input(host), reduce, include_base)
}

/// Scatters by the definition, given where each update goes, and picks the options to do the same.
pub fn scattered(
    case: &mut Case,
    x: &Host,
    shape: &[usize],
    rule: Rule,
    locate: impl Fn(&[usize]) -> Option<Vec<usize>>,
) -> (Pair, ScatterOptions, Host) {
    let (updates, reduce, include_base) = updates(case, x, shape);
    let update = |at: &[usize]| {
        if updates.host.shape.is_empty() { updates.host.data[0] } else { updates.host.get(at) }
    };
    let list: Vec<_> =
        coordinates(shape).filter_map(|at| Some((locate(&at)?, update(&at)))).collect();
    let is_unique =
        list.iter().map(|(place, _)| place).collect::<std::collections::HashSet<_>>().len()
            == list.len();
    let options = ScatterOptions::from(reduce)
        .include_base(include_base)
        .unique(is_unique && case.one_in(2))
        .bounds(rule.bounds())
        .wrap_negative(rule.wrap_negative);
    let host = reference::scatter(x, list.into_iter(), reduce, include_base);
    (updates, options, host)
}

pub fn scatter_nd(case: &mut Case, x: &Pair) -> Pair {
    case.log.push("scatter_nd".into());
    let (indices, rule, shape) = tuples(case, &x.host.shape, 0);
    let (value, fill) = scalar(case, x.host.dtype);
    let is_filled = case.one_in(5);
    let base = if is_filled { x.host.tabulate(&x.host.shape, |_| fill) } else { x.host.clone() };
    let (updates, options, host) = scattered(case, &base, &shape, rule, |at| {
        rule.locate_nd(&base.shape, &indices.host, 0, at)
    });
    if is_filled {
        let value = case.batch.scatter_nd_filled(
            &base.shape,
            value,
            indices.operand(),
            updates.operand(),
            options,
        );
        return Pair::of(value, Host { layout: updates.host.layout, ..host });
    }
    Pair::of(
        case.batch.scatter_nd(x.operand(), indices.operand(), updates.operand(), options),
        host,
    )
}
