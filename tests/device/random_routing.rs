//! Selection and routing with random arguments, each beside its reference.

use std::cmp::Ordering;

use restride::DType::{self, BF16, Bool, F16, F32, I32, I64, U32};
use restride::{Error, Fault, Layout, TriangleOptions, Value};

use crate::case::{Case, Pair};
use crate::host::{Host, coordinates, float, integer, truncate};
use crate::random_conversions::{self as conversions, ELEMENTWISE, sometimes_gathered};
use crate::random_family::{self, FAMILY};
use crate::random_ops::{self, CORE, RandomOp};

pub const ROUTING: &[RandomOp] = &[
    select,
    select,
    iota,
    triangle,
    triangle,
    cumsum,
    top_k,
    top_k,
    compress,
    group_by,
    ragged_indices,
];

/// Moves, and these ops among them.
pub fn chain(case: &mut Case) {
    crate::property::chain(case, &[CORE, FAMILY, ROUTING, ROUTING].concat());
}

/// Masks among conversions, and the moves that have fill values or keep groups whole.
pub fn masks(case: &mut Case) {
    let moves: &[RandomOp] =
        &[random_ops::pad, random_family::gather, random_family::cast, random_family::tile];
    let mut x = conversions::input(case);
    if case.one_in(6) {
        x = iota(case, &x);
    }
    x = sometimes_constant(case, x);
    for _ in 0..case.rng.usize(2..=6) {
        if x.host.shape.iter().map(|&length| length.max(1)).product::<usize>() > 3 * case.size {
            break;
        }
        let masks: &[RandomOp] = &[select, triangle];
        let ops = case.pick(&[masks, masks, masks, moves, moves, ELEMENTWISE, CORE]);
        x = case.pick(ops)(case, &x);
    }
    case.expect(&x);
}

/// `None` if the op is past its limit, which only a context with tiny limits may give.
fn within_limit<T>(case: &Case, result: restride::Result<T>) -> Option<T> {
    let limits = case.gpu.limits();
    match result {
        Err(Error::Invalid { fault: Fault::TooMany { .. }, .. })
            if limits.max_binding_bytes == 4096 || limits.max_workgroups == 3 =>
        {
            None
        }
        other => Some(other.unwrap()),
    }
}

/// `x` if it has one of the types and enough axes, and otherwise a new input that does.
fn suitable(case: &mut Case, x: &Pair, dtypes: &[DType], rank: usize) -> Pair {
    if dtypes.contains(&x.host.dtype) && x.host.shape.len() >= rank {
        return x.clone();
    }
    let (dtype, rank) = (case.pick(dtypes), rank + case.rng.usize(..3));
    // With few values there are ties, and with the sign bit, both zeros.
    let (shape, kept) =
        (case.shape(rank, case.size), case.pick(&[u64::MAX, 0xff80_ff80, 0x8000_8003]));
    let host = case.host(dtype, &shape, |rng, _| rng.u64(..) & kept);
    case.input(host)
}

fn any_axis(case: &mut Case, rank: usize) -> (usize, i64) {
    let axis = if case.one_in(2) { rank - 1 } else { case.rng.usize(..rank) };
    (axis, axis as i64 - if case.one_in(2) { rank as i64 } else { 0 })
}

fn at(coordinates: &[usize], axis: usize, position: usize) -> Vec<usize> {
    [&coordinates[..axis], &[position], &coordinates[axis + 1..]].concat()
}

fn words(like: &Host, shape: &[usize], data: impl IntoIterator<Item = i64>) -> Host {
    let data = data.into_iter().map(|word| truncate(word as u64, I32)).collect();
    Host { dtype: I32, shape: shape.to_vec(), layout: like.layout, data }
}

/// Expects one of two results, and goes on with the other.
fn one_of(case: &mut Case, (first, second): (Value, Value), hosts: [Host; 2]) -> Pair {
    let mut both = Vec::from_iter(
        [first, second].into_iter().zip(hosts).map(|(y, host)| Pair::of(Ok(y), host)),
    );
    case.rng.shuffle(&mut both);
    case.expect(&both[1]);
    both.swap_remove(0)
}

fn conditions(case: &mut Case, shape: &[usize]) -> Pair {
    let share = case.pick(&[0, 1, 5, 5, 10]);
    let host = case.host(Bool, shape, |rng, _| (rng.u32(..10) < share).into());
    case.input(host)
}

/// `x`, or one time in six a constant like it, which has no memory.
fn sometimes_constant(case: &mut Case, x: Pair) -> Pair {
    if !case.one_in(6) {
        return x;
    }
    let Host { dtype, shape, layout, .. } = &x.host;
    let (value, bits) = random_ops::scalar(case, *dtype);
    case.log.push(format!("full of {bits:#x}"));
    Pair::of(case.batch.full(*dtype, shape, *layout, value), x.host.tabulate(shape, |_| bits))
}

/// The `y` of a `where`, which may have to be computed.
fn alternative(case: &mut Case, dtype: DType, shape: &[usize]) -> Pair {
    let stored = case.pick(&[F32, F16, DType::I8]);
    let y = match case.rng.u32(..6) {
        0 | 1 => conversions::moderate(case, stored, shape),
        2 if !shape.is_empty() => coordinates_of(case, shape.to_vec()),
        _ => {
            let host = case.noise(dtype, shape);
            case.input(host)
        }
    };
    let y = sometimes_constant(case, y);
    let y = sometimes_gathered(case, y);
    if y.host.dtype == dtype { y } else { conversions::cast_to(case, &y, dtype) }
}

pub fn select(case: &mut Case, x: &Pair) -> Pair {
    let mut shape = x.host.shape.clone();
    shape
        .iter_mut()
        .filter(|length| **length == 1)
        .take(2)
        .for_each(|length| *length = case.pick(&[1, 1, 4]));
    let stretched = |case: &mut Case| {
        let skipped = if case.one_in(3) { case.rng.usize(..=shape.len()) } else { 0 };
        Vec::from_iter(
            shape[skipped..].iter().map(|&length| if case.one_in(4) { 1 } else { length }),
        )
    };
    let (of_condition, of_y) = (stretched(case), stretched(case));
    let (condition, (value, bits)) =
        (conditions(case, &of_condition), random_ops::scalar(case, x.host.dtype));
    let condition = sometimes_constant(case, condition);
    let condition = sometimes_gathered(case, condition);
    let y = case.one_in(2).then(|| alternative(case, x.host.dtype, &of_y));
    case.log.push(format!("where, or {bits:#x}"));
    let result = match &y {
        Some(y) => case.batch.select(condition.operand(), x.operand(), y.operand()),
        None => case.batch.select_or(condition.operand(), x.operand(), value),
    };
    let hosts =
        Vec::from_iter([&condition.host, &x.host].into_iter().chain(y.iter().map(|y| &y.host)));
    for (from_end, length) in shape.iter_mut().rev().enumerate() {
        let mut lengths = hosts.iter().filter_map(|own| own.shape.iter().rev().nth(from_end));
        *length = lengths.find(|&&own| own != 1).map_or(1, |&own| own);
    }
    let get = |host: &Host, at: &[usize]| {
        let own = at[at.len() - host.shape.len()..].iter().zip(&host.shape);
        host.get(&Vec::from_iter(own.map(|(&at, &length)| if length == 1 { 0 } else { at })))
    };
    let element = |at: Vec<usize>| match get(&condition.host, &at) {
        0 => y.as_ref().map_or(bits, |y| get(&y.host, &at)),
        _ => get(&x.host, &at),
    };
    Pair::of(result, x.host.tabulate(&shape, element))
}

pub fn iota(case: &mut Case, x: &Pair) -> Pair {
    coordinates_of(case, if x.host.shape.is_empty() { vec![5] } else { x.host.shape.clone() })
}

fn coordinates_of(case: &mut Case, shape: Vec<usize>) -> Pair {
    let (dtype, (axis, given)) = (case.pick(&[I32, U32, I64, F32]), any_axis(case, shape.len()));
    case.log.push(format!("iota {dtype} {shape:?} along {axis}"));
    let element = |at: Vec<usize>| {
        if dtype == F32 { (at[axis] as f32).to_bits().into() } else { at[axis] as u64 }
    };
    let host = Host {
        dtype,
        layout: Layout::Dense,
        data: coordinates(&shape).map(element).collect(),
        shape: shape.clone(),
    };
    Pair::of(case.batch.iota(dtype, &shape, given), host)
}

pub fn triangle(case: &mut Case, x: &Pair) -> Pair {
    let x = suitable(case, x, DType::ALL, 2);
    let (rank, upper, (value, bits)) =
        (x.host.shape.len(), case.one_in(2), random_ops::scalar(case, x.host.dtype));
    let near = case.rng.i64(-6..=6);
    let given = case.pick(&[near, near, near, 0, i64::MIN, i64::MAX, 1 << 32, -1 << 31]);
    let (dtype, shape) =
        (case.pick(&[I32, I64, U32, DType::I8, DType::U64]), vec![1; case.rng.usize(..3)]);
    let tensor = case
        .one_in(2)
        .then(|| case.host(dtype, &shape, |_, _| given as u64))
        .map(|host| case.input(host))
        .map(|own| sometimes_constant(case, own));
    let diagonal = tensor.as_ref().map_or(given.into(), |own| integer(own.host.data[0], dtype));
    case.log.push(format!("triangle {diagonal}, upper: {upper}, or {bits:#x}"));
    let options = TriangleOptions::new().diagonal(given).upper(upper).value(value);
    let result = case.batch.triangle(
        x.operand(),
        tensor.iter().fold(options, |own, at| own.diagonal_at(at.operand())),
    );
    let element = |at: Vec<usize>| {
        let own = at[rank - 1] as i128 - at[rank - 2] as i128;
        if own == diagonal || (own > diagonal) == upper { x.host.get(&at) } else { bits }
    };
    Pair::of(result, x.host.tabulate(&x.host.shape, element))
}

pub fn cumsum(case: &mut Case, x: &Pair) -> Pair {
    let x = suitable(case, x, &[I32, U32, I64], 1);
    let ((axis, given), is_exclusive) = (any_axis(case, x.host.shape.len()), case.one_in(2));
    case.log.push(format!("cumsum along {axis}, exclusive: {is_exclusive}"));
    let result = match is_exclusive {
        true => case.batch.cumsum_exclusive(x.operand(), given),
        false => case.batch.cumsum(x.operand(), given),
    };
    let y = result.unwrap();
    let (mut sums, stride) = (x.host.clone(), x.host.shape[axis + 1..].iter().product::<usize>());
    for (index, at) in coordinates(&x.host.shape).enumerate() {
        let earlier = (at[axis] > 0).then(|| index - stride);
        let own =
            if is_exclusive { earlier } else { Some(index) }.map_or(0, |own| x.host.data[own]);
        sums.data[index] =
            truncate(earlier.map_or(0, |at| sums.data[at]).wrapping_add(own), sums.dtype);
    }
    Pair::of(Ok(y), sums)
}

fn compare(a: u64, b: u64, dtype: DType) -> Ordering {
    match float(a, dtype).zip(float(b, dtype)) {
        Some((a, b)) => a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
        None => integer(a, dtype).cmp(&integer(b, dtype)),
    }
}

pub fn top_k(case: &mut Case, x: &Pair) -> Pair {
    let x = suitable(case, x, &[F32, F16, BF16, I32, U32], 1);
    let (axis, given) = any_axis(case, x.host.shape.len());
    let (length, any) = (x.host.shape[axis], case.rng.usize(..=x.host.shape[axis]));
    let k = case.pick(&[1, 8, 40, 128, 129, any, length]).min(length);
    picked(case, &x, (axis, given), k)
}

pub fn picked(case: &mut Case, x: &Pair, (axis, given): (usize, i64), k: usize) -> Pair {
    let (is_largest, Host { dtype, shape, .. }) = (case.one_in(2), &x.host);
    case.log.push(format!("top {k} along {axis}, largest: {is_largest}"));
    let result = match is_largest {
        true => case.batch.top_k(x.operand(), k as i64, given),
        false => case.batch.bottom_k(x.operand(), k as i64, given),
    };
    let Some(both) = within_limit(case, result) else { return x.clone() };
    let mut values = x.host.tabulate(&at(shape, axis, k), |_| 0);
    let mut indices = words(&x.host, &values.shape, values.data.iter().map(|_| 0));
    for line in coordinates(&at(shape, axis, 1)) {
        let mut all = Vec::from_iter(
            (0..shape[axis]).map(|index| (x.host.get(&at(&line, axis, index)), index)),
        );
        all.sort_by(
            |a, b| if is_largest { compare(b.0, a.0, *dtype) } else { compare(a.0, b.0, *dtype) },
        );
        for (rank, &(value, index)) in all[..k].iter().enumerate() {
            let place = values.index(&at(&line, axis, rank));
            (values.data[place], indices.data[place]) = (value, index as u64);
        }
    }
    one_of(case, both, [values, indices])
}

pub fn compress(case: &mut Case, x: &Pair) -> Pair {
    let x = suitable(case, x, DType::ALL, 1);
    let ((axis, given), (value, bits)) =
        (any_axis(case, x.host.shape.len()), random_ops::scalar(case, x.host.dtype));
    let condition = conditions(case, &[x.host.shape[axis]]);
    case.log.push(format!("compress along {axis}, then {bits:#x}"));
    let result = case.batch.compress(x.operand(), condition.operand(), given, value);
    let Some(both) = within_limit(case, result) else { return x };
    let kept = Vec::from_iter((0..x.host.shape[axis]).filter(|&at| condition.host.data[at] != 0));
    let y = x.host.tabulate(&x.host.shape, |own| {
        kept.get(own[axis]).map_or(bits, |&from| x.host.get(&at(&own, axis, from)))
    });
    one_of(case, both, [y, words(&x.host, &[1], [kept.len() as i64])])
}

pub fn group_by(case: &mut Case, x: &Pair) -> Pair {
    let (count, groups) = (x.host.data.len(), case.pick(&[0, 1, 2, 8, 8, 300, 5000]));
    let (keys, _) = random_ops::indices(case, &[count], |_| groups);
    case.log.push(format!("group_by {groups}"));
    let result = case.batch.group_by(keys.operand(), groups as i64);
    let Some(both) = within_limit(case, result) else { return x.clone() };
    let mut members = vec![Vec::new(); groups];
    for (at, &key) in keys.host.data.iter().enumerate() {
        let group = usize::try_from(integer(key, keys.host.dtype))
            .ok()
            .and_then(|key| members.get_mut(key));
        group.into_iter().for_each(|group| group.push(at as i64));
    }
    let ends = members.iter().scan(0, |end, group| {
        *end += group.len() as i64;
        Some(*end)
    });
    let order = members.concat().into_iter().chain(std::iter::repeat(-1)).take(count);
    one_of(
        case,
        both,
        [
            words(&keys.host, &[count], order),
            words(&keys.host, &[groups + 1], [0].into_iter().chain(ends)),
        ],
    )
}

pub fn ragged_indices(case: &mut Case, x: &Pair) -> Pair {
    let (total, sequences) = (x.host.data.len() / 2, case.rng.usize(..40));
    let mut offsets = Vec::from_iter((0..=sequences).map(|_| case.rng.usize(..=total + 3) as i64));
    offsets.sort_unstable();
    let dtype = case.pick(&[I32, U32, I64]);
    let host = case.host(dtype, &[sequences + 1], |_, at| offsets[at[0]] as u64);
    let given = case.input(host);
    case.log.push(format!("ragged_indices {offsets:?} of {total}"));
    let result = case.batch.ragged_indices(given.operand(), total as i64);
    let Some(y) = within_limit(case, result) else { return x.clone() };
    let pair = |t: i64| {
        (0..sequences)
            .find(|&s| (offsets[s]..offsets[s + 1]).contains(&t))
            .map_or([-1; 2], |s| [s as i64, t - offsets[s]])
    };
    Pair::of(Ok(y), words(&given.host, &[total, 2], (0..total as i64).flat_map(pair)))
}
