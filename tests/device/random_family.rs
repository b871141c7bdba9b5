//! The rest of the ops with random arguments, on the device and by their definitions.
//! An op that does not suit its operand reshapes it first, or leaves it as it is.

use restride::{BlockOptions, BlockOrder, Bounds, DType, Layout, PadMode, Slide};

use crate::case::{Case, Pair};
use crate::host::{Host, coordinates, elements, float, float_bits, integer};
use crate::random_ops::{self, RandomOp, indices, scattered, signed};
use crate::reference::Rule;

pub const FAMILY: &[RandomOp] = &[
    pad_with,
    strided_slice,
    slice_at,
    update_slice,
    transpose,
    transpose,
    concat,
    split,
    tile,
    broadcast,
    reverse,
    roll,
    gather,
    scatter,
    gather_elements,
    scatter_elements,
    depth_and_space,
    windows,
    cast,
    bitcast,
];

/// The tensor of `shape` whose coordinate along each axis comes from `along(axis, coordinate)` of `x`.
fn remap(x: &Host, shape: &[usize], along: impl Fn(usize, usize) -> usize) -> Host {
    x.tabulate(shape, |at| {
        x.get(&at.iter().enumerate().map(|(axis, &at)| along(axis, at)).collect::<Vec<_>>())
    })
}

fn replaced(list: &[usize], axis: usize, value: usize) -> Vec<usize> {
    [&list[..axis], &[value], &list[axis + 1..]].concat()
}

/// `x` with at least one axis; one of them; and how to give it, counted from either end.
fn with_axis(case: &mut Case, x: &Pair) -> (Pair, usize, i64) {
    let x = if x.host.shape.is_empty() { random_ops::reshape(case, x) } else { x.clone() };
    let axis = case.rng.usize(..x.host.shape.len());
    let given = axis as i64 - if case.one_in(2) { x.host.shape.len() as i64 } else { 0 };
    case.log.push(format!("along axis {axis}:"));
    (x, axis, given)
}

pub fn pad_with(case: &mut Case, x: &Pair) -> Pair {
    let (mode, lengths) = (
        case.pick(&[PadMode::Reflect, PadMode::Symmetric, PadMode::Edge, PadMode::Wrap]),
        &x.host.shape,
    );
    let along = |&length: &usize| {
        let crop = if length > 2 { -1 } else { 0 };
        let pair = (case.pick(&[0, 1, 2, 4, 9, crop]), case.pick(&[0, 1, 3, 4, crop]));
        if length > 0 && case.rng.usize(..lengths.len()) < 2 { pair } else { (0, 0) }
    };
    let paddings: Vec<(i64, i64)> = lengths.iter().map(along).collect();
    case.log.push(format!("pad {paddings:?} {mode:?}"));
    let shape: Vec<_> =
        lengths.iter().zip(&paddings).map(|(&n, (a, b))| (n as i64 + a + b) as usize).collect();
    let host = remap(&x.host, &shape, |axis, at| {
        let (before, after) = paddings[axis];
        let (first, last) = (-before.min(0), lengths[axis] as i64 - 1 + after.min(0));
        let mut position = at as i64 - before;
        while position < first || position > last {
            let (edge, inwards) = if position < first { (first, 1) } else { (last, -1) };
            position = match mode {
                PadMode::Wrap => position + inwards * (last - first + 1),
                PadMode::Symmetric => 2 * edge - position - inwards,
                PadMode::Reflect if first < last => 2 * edge - position,
                _ => edge,
            };
        }
        position as usize
    });
    Pair::of(case.batch.pad_with(x.operand(), &paddings, mode), host)
}

pub fn strided_slice(case: &mut Case, x: &Pair) -> Pair {
    let (mut start, mut end, mut step, mut kept) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for &length in &x.host.shape {
        let n = length as i64;
        let by = case.pick(&[1, 1, 1, 2, -1, -2, 3]);
        let mut bound = |usual: i64| {
            case.pick(&[None, None, None, Some(usual), Some(usual - n), Some((usual - n / 2) * 99)])
        };
        let (from, to) =
            if by > 0 { (bound(n / 4), bound(n - 1)) } else { (bound(n - 1), bound(n / 4)) };
        let counted = |at: i64| if at < 0 { at + n } else { at };
        let order: Vec<i64> = if by > 0 { (0..n).collect() } else { (0..n).rev().collect() };
        let inside = |&at: &i64| {
            from.is_none_or(|from| (at - counted(from)) * by >= 0)
                && to.is_none_or(|to| (counted(to) - at) * by > 0)
        };
        kept.push(
            order
                .into_iter()
                .filter(inside)
                .step_by(by.unsigned_abs() as usize)
                .collect::<Vec<_>>(),
        );
        start.push(from);
        end.push(to);
        step.push(by);
    }
    case.log.push(format!("strided_slice {start:?} {end:?} {step:?}"));
    let host = remap(&x.host, &kept.iter().map(Vec::len).collect::<Vec<_>>(), |axis, at| {
        kept[axis][at] as usize
    });
    Pair::of(case.batch.strided_slice(x.operand(), &start, &end, &step), host)
}

/// A start on the device for a window of `size`, and where that window then begins, unless it is skipped.
fn device_start(
    case: &mut Case,
    shape: &[usize],
    size: &[usize],
) -> (Pair, Bounds, Option<Vec<usize>>) {
    let starts = |axis: usize| shape[axis] - size[axis] + 1;
    let (start, rule) = indices(case, &[shape.len()], |at| starts(at[0]));
    let rule = Rule { wrap_negative: false, ..rule };
    let place =
        (0..shape.len()).map(|axis| rule.resolve(&start.host, &[axis], starts(axis))).collect();
    (start, rule.bounds(), place)
}

pub fn slice_at(case: &mut Case, x: &Pair) -> Pair {
    let (_, size) = random_ops::window(case, &x.host.shape);
    let (start, bounds, place) = device_start(case, &x.host.shape, &size);
    case.log.push(format!("slice_at {place:?} {size:?}"));
    let host = place.map_or_else(
        || x.host.tabulate(&size, |_| 0),
        |place| remap(&x.host, &size, |axis, at| place[axis] + at),
    );
    Pair::of(case.batch.slice_at(x.operand(), start.operand(), &signed(&size), bounds), host)
}

/// An operand of `x`'s type, which is often the end of a chain.
fn companion(case: &mut Case, x: &Host, shape: &[usize]) -> Pair {
    let host = case.noise(x.dtype, shape);
    let input = case.input(host);
    let keeps_shape: [RandomOp; 4] =
        [reverse, random_ops::relayout, random_ops::scatter_nd, |_, x| x.clone()];
    case.pick(&keeps_shape)(case, &input)
}

pub fn update_slice(case: &mut Case, x: &Pair) -> Pair {
    let ((start, mut span), max_step) =
        (random_ops::window(case, &x.host.shape), case.pick(&[1, 4]));
    let step: Vec<_> = span.iter().map(|_| case.rng.usize(1..=max_step)).collect();
    let size: Vec<_> = span.iter().zip(&step).map(|(span, &step)| span.div_ceil(step)).collect();
    (0..span.len())
        .for_each(|axis| span[axis] = ((size[axis] * step[axis]) + 1).saturating_sub(step[axis]));
    let updates = if case.one_in(4) {
        Pair::of(
            case.batch.slice(x.operand(), &[], &signed(&size)),
            remap(&x.host, &size, |_, at| at),
        )
    } else {
        companion(case, &x.host, &size)
    };
    let (base, new, steps) = (x.operand(), updates.operand(), signed(&step));
    let (value, place) = if case.one_in(2) {
        (case.batch.update_strided_slice(base, new, &signed(&start), &steps), Some(start))
    } else {
        let (start, bounds, place) = device_start(case, &x.host.shape, &span);
        (case.batch.update_strided_slice_at(base, new, start.operand(), &steps, bounds), place)
    };
    case.log.push(format!("update_slice {place:?} {size:?} {step:?}"));
    let mut host = x.host.clone();
    for (place, at) in place.iter().flat_map(|place| coordinates(&size).map(move |at| (place, at)))
    {
        let to: Vec<_> = (0..at.len()).map(|axis| place[axis] + at[axis] * step[axis]).collect();
        host.data[x.host.index(&to)] = updates.host.get(&at);
    }
    Pair::of(value, host)
}

pub fn transposed(case: &mut Case, x: &Pair, perm: &[usize]) -> Pair {
    case.log.push(format!("transpose {perm:?}"));
    let host =
        x.host.tabulate(&perm.iter().map(|&axis| x.host.shape[axis]).collect::<Vec<_>>(), |at| {
            let mut source = at.clone();
            perm.iter().zip(at).for_each(|(&axis, at)| source[axis] = at);
            x.host.get(&source)
        });
    Pair::of(case.batch.transpose(x.operand(), &signed(perm)), host)
}

pub fn transpose(case: &mut Case, x: &Pair) -> Pair {
    let mut perm: Vec<_> = (0..x.host.shape.len()).collect();
    case.rng.shuffle(&mut perm);
    transposed(case, x, &perm)
}

pub fn concat(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let mut parts = vec![x.clone()];
    for _ in 0..case.rng.usize(..3) {
        let shape = replaced(&x.host.shape, axis, case.rng.usize(..=x.host.shape[axis].min(4)));
        let part = if case.one_in(4) { x.clone() } else { companion(case, &x.host, &shape) };
        parts.insert(case.rng.usize(..=parts.len()), part);
    }
    case.log.push(format!("concat {}", parts.len()));
    let sources: Vec<_> = parts
        .iter()
        .flat_map(|part| (0..part.host.shape[axis]).map(move |at| (&part.host, at)))
        .collect();
    let host = parts[0].host.tabulate(&replaced(&x.host.shape, axis, sources.len()), |at| {
        sources[at[axis]].0.get(&replaced(&at, axis, sources[at[axis]].1))
    });
    Pair::of(case.batch.concat(parts.iter().map(Pair::operand), given), host)
}

pub fn split(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let length = x.host.shape[axis];
    let sizes = [length / 3, length - length / 3];
    case.log.push("split".into());
    let values = case.batch.split(x.operand(), given, &signed(&sizes)).unwrap();
    let [first, second] = [0, 1].map(|part| {
        let shifted = |along, at| if along == axis { at + part * sizes[0] } else { at };
        Pair::of(
            Ok(values[part]),
            remap(&x.host, &replaced(&x.host.shape, axis, sizes[part]), shifted),
        )
    });
    case.expect(&first);
    second
}

pub fn tile(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, _) = with_axis(case, x);
    let repeats = replaced(&vec![1; x.host.shape.len()], axis, case.pick(&[2, 2, 3, 3, 3, 0]));
    case.log.push(format!("tile {repeats:?}"));
    let shape: Vec<_> = x.host.shape.iter().zip(&repeats).map(|(a, b)| a * b).collect();
    Pair::of(
        case.batch.tile(x.operand(), &signed(&repeats)),
        remap(&x.host, &shape, |axis, at| at % x.host.shape[axis]),
    )
}

pub fn broadcast(case: &mut Case, x: &Pair) -> Pair {
    let added = usize::from(x.host.shape.len() < restride::MAX_RANK && case.one_in(2));
    let stretched =
        x.host.shape.iter().map(|&length| if length == 1 && case.one_in(2) { 3 } else { length });
    let shape: Vec<_> = std::iter::repeat_n(2, added).chain(stretched).collect();
    case.log.push(format!("broadcast {shape:?}"));
    let host = x.host.tabulate(&shape, |at| {
        x.host.get(&at[added..].iter().zip(&x.host.shape).map(|(at, n)| at % n).collect::<Vec<_>>())
    });
    Pair::of(case.batch.broadcast(x.operand(), &signed(&shape)), host)
}

pub fn reverse(case: &mut Case, x: &Pair) -> Pair {
    let shape = &x.host.shape;
    let axes: Vec<_> = (0..shape.len()).filter(|_| case.one_in(2)).collect();
    case.log.push(format!("reverse {axes:?}"));
    let host = remap(
        &x.host,
        shape,
        |axis, at| if axes.contains(&axis) { shape[axis] - 1 - at } else { at },
    );
    Pair::of(case.batch.reverse(x.operand(), &signed(&axes)), host)
}

pub fn roll(case: &mut Case, x: &Pair) -> Pair {
    let shape = &x.host.shape;
    let shifts: Vec<i64> = shape.iter().map(|_| case.pick(&[0, 0, 1, -3, 4, 1001])).collect();
    case.log.push(format!("roll {shifts:?}"));
    let host = remap(&x.host, shape, |axis, at| {
        (at as i64 - shifts[axis]).rem_euclid(shape[axis] as i64) as usize
    });
    Pair::of(
        case.batch.roll(x.operand(), &shifts, &(0..shape.len() as i64).collect::<Vec<_>>()),
        host,
    )
}

/// Indices into an axis of `x`, what they address, and where each element of that lies in `x`.
struct AlongAxis {
    indices: Pair,
    rule: Rule,
    shape: Vec<usize>,
    axis: usize,
    batch: usize,
}

impl AlongAxis {
    fn new(case: &mut Case, data: &[usize], axis: usize) -> Self {
        let (batch, rank) = (
            case.rng.usize(..=axis) / 2,
            case.rng.usize(..3).min(restride::MAX_RANK + 1 - data.len()),
        );
        let own = case.shape(rank, 2 * data[axis].max(1));
        let (indices, rule) = indices(case, &[&data[..batch], &own].concat(), |_| data[axis]);
        case.log.push(format!("gather or scatter, batch_dims {batch}"));
        Self {
            indices,
            rule,
            shape: [&data[..axis], &own, &data[axis + 1..]].concat(),
            axis,
            batch,
        }
    }

    fn locate(&self, data: &[usize], at: &[usize]) -> Option<Vec<usize>> {
        let end = self.axis + self.indices.host.shape.len() - self.batch;
        let index = self.rule.resolve(
            &self.indices.host,
            &[&at[..self.batch], &at[self.axis..end]].concat(),
            data[self.axis],
        )?;
        Some([&at[..self.axis], &[index], &at[end..]].concat())
    }
}

pub fn gather(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let by = AlongAxis::new(case, &x.host.shape, axis);
    let host = x
        .host
        .tabulate(&by.shape, |at| by.locate(&x.host.shape, &at).map_or(0, |at| x.host.get(&at)));
    Pair::of(
        case.batch.gather(
            x.operand(),
            by.indices.operand(),
            given,
            by.rule.options().batch_dims(by.batch as i64),
        ),
        host,
    )
}

pub fn scatter(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let by = AlongAxis::new(case, &x.host.shape, axis);
    let (updates, options, host) =
        scattered(case, &x.host, &by.shape, by.rule, |at| by.locate(&x.host.shape, at));
    Pair::of(
        case.batch.scatter(
            x.operand(),
            by.indices.operand(),
            updates.operand(),
            given,
            options.batch_dims(by.batch as i64),
        ),
        host,
    )
}

fn element_indices(case: &mut Case, data: &[usize], axis: usize) -> (Pair, Rule) {
    let shape =
        replaced(&random_ops::window(case, data).1, axis, case.rng.usize(1..=data[axis] + 2));
    case.log.push("gather_elements or scatter_elements".into());
    indices(case, &shape, |_| data[axis])
}

pub fn gather_elements(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let (indices, rule) = element_indices(case, &x.host.shape, axis);
    let element = |at: Vec<usize>| {
        rule.resolve(&indices.host, &at, x.host.shape[axis])
            .map_or(0, |index| x.host.get(&replaced(&at, axis, index)))
    };
    let host = x.host.tabulate(&indices.host.shape, element);
    Pair::of(
        case.batch.gather_elements(x.operand(), indices.operand(), given, rule.options()),
        host,
    )
}

pub fn scatter_elements(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let (indices, rule) = element_indices(case, &x.host.shape, axis);
    let locate = |at: &[usize]| {
        Some(replaced(at, axis, rule.resolve(&indices.host, at, x.host.shape[axis])?))
    };
    let (updates, options, host) = scattered(case, &x.host, &indices.host.shape, rule, locate);
    Pair::of(
        case.batch.scatter_elements(
            x.operand(),
            indices.operand(),
            updates.operand(),
            given,
            options,
        ),
        host,
    )
}

pub fn depth_and_space(case: &mut Case, x: &Pair) -> Pair {
    let (len, is_last, is_crd) = (x.host.data.len(), case.one_in(2), case.one_in(2));
    let b = [3, 2, 1].into_iter().find(|b| len.is_multiple_of(b * b)).unwrap();
    let mut rest = len / (b * b);
    let [n, c, h] = [2, 3, 5].map(|factor| {
        let factor = if rest.is_multiple_of(factor) { factor } else { 1 };
        rest /= factor;
        factor
    });
    let ordered =
        |[n, c, h, w]: [usize; 4]| if is_last { vec![n, h, w, c] } else { vec![n, c, h, w] };
    let (deep, wide) = (ordered([n, c * b * b, h, rest]), ordered([n, c, h * b, rest * b]));
    let places = coordinates(&[n, c, h * b, rest * b]).map(|at| {
        let pixel = at[2] % b * b + at[3] % b;
        let channel = if is_crd { at[1] * b * b + pixel } else { pixel * c + at[1] };
        (ordered([at[0], channel, at[2] / b, at[3] / b]), ordered([at[0], at[1], at[2], at[3]]))
    });

    let to_space = case.one_in(2);
    case.log.push(format!("{deep:?} and {wide:?}, to space: {to_space}, crd: {is_crd}"));
    let [from, mut to] = if to_space { [deep, wide] } else { [wide, deep] }
        .map(|shape| Host { shape, ..x.host.clone() });
    for (deep, wide) in places {
        let (source, target) = if to_space { (deep, wide) } else { (wide, deep) };
        let target = to.index(&target);
        to.data[target] = from.get(&source);
    }
    let options = BlockOptions::new().channels_last(is_last).order(if is_crd {
        BlockOrder::Crd
    } else {
        BlockOrder::Dcr
    });
    let x = case.batch.reshape(x.operand(), &signed(&from.shape)).unwrap();
    Pair::of(
        if to_space {
            case.batch.depth_to_space(x, b as i64, options)
        } else {
            case.batch.space_to_depth(x, b as i64, options)
        },
        to,
    )
}

pub fn windows(case: &mut Case, x: &Pair) -> Pair {
    let (x, axis, given) = with_axis(case, x);
    let (size, step, dilation) =
        (case.rng.usize(1..4), case.rng.usize(1..4), case.pick(&[1, 1, 2]));
    let count = (0..x.host.shape[axis])
        .step_by(step)
        .filter(|first| first + (size - 1) * dilation < x.host.shape[axis])
        .count();
    if count == 0 || x.host.shape.len() == restride::MAX_RANK {
        return x;
    }
    case.log.push(format!("windows {size} {step} {dilation}"));
    let host =
        x.host.tabulate(&[replaced(&x.host.shape, axis, count), vec![size]].concat(), |mut at| {
            let offset = at.pop().unwrap() * dilation;
            x.host.get(&replaced(&at, axis, at[axis] * step + offset))
        });
    Pair::of(
        case.batch.windows(
            x.operand(),
            &[Slide::new(given, size as i64).step(step as i64).dilation(dilation as i64)],
        ),
        host,
    )
}

pub fn cast(case: &mut Case, x: &Pair) -> Pair {
    let (from, to) = (x.host.dtype, case.pick(&[DType::F32, DType::F16, DType::BF16]));
    let value = |&bits: &u64| {
        float(bits, from)
            .or(matches!(from, DType::U8 | DType::I8).then(|| integer(bits, from) as f32))
    };
    // A NaN may become any other, which no comparison of bits allows for.
    let values = x.host.data.iter().map(|bits| value(bits).filter(|value| !value.is_nan()));
    let (Some(values), Some(_)) = (values.collect::<Option<Vec<_>>>(), value(&0)) else {
        return x.clone();
    };
    case.log.push(format!("cast to {to}"));
    let data = values.into_iter().map(|value| float_bits(value, to)).collect();
    Pair::of(case.batch.cast(x.operand(), to), Host { dtype: to, data, ..x.host.clone() })
}

pub fn bitcast(case: &mut Case, x: &Pair) -> Pair {
    let (to, mut shape) = (case.pick(&DType::ALL[1..]), x.host.shape.clone());
    let bytes = shape
        .pop()
        .map(|last| last * x.host.dtype.size())
        .filter(|bytes| bytes.is_multiple_of(to.size()));
    let (Some(bytes), Layout::Dense, false) = (bytes, x.host.layout, x.host.dtype == DType::Bool)
    else {
        return x.clone();
    };
    shape.push(bytes / to.size());
    case.log.push(format!("bitcast to {to}"));
    let data = elements(&x.host.storage(0), to);
    Pair::of(
        case.batch.bitcast(x.operand(), to),
        Host { dtype: to, shape, data, layout: Layout::Dense },
    )
}
