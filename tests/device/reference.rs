//! The indexed ops, one element at a time, straight from their definitions.

use restride::{DType, Reduce};

use crate::host::{Host, float, float_bits, integer, truncate};

#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub clamp: bool,
    pub wrap_negative: bool,
}

impl Rule {
    /// The coordinate that the index at `at` stands for, along an axis of `length`.
    pub fn resolve(self, indices: &Host, at: &[usize], length: usize) -> Option<usize> {
        let (mut index, length) = (integer(indices.get(at), indices.dtype), length as i128);
        if self.wrap_negative && index < 0 {
            index += length;
        }
        if self.clamp && length > 0 {
            index = index.clamp(0, length - 1);
        }
        (0..length).contains(&index).then_some(index as usize)
    }

    /// Where the element at `at` of a `gather_nd`'s result, or a `scatter_nd`'s updates, lies in the data.
    pub fn locate_nd(
        self,
        data: &[usize],
        indices: &Host,
        batch: usize,
        at: &[usize],
    ) -> Option<Vec<usize>> {
        let (&depth, tuples) = indices.shape.split_last().unwrap();
        let (tuple, rest) = at.split_at(tuples.len());
        let mut place = tuple[..batch].to_vec();
        for entry in 0..depth {
            place.push(self.resolve(indices, &[tuple, &[entry]].concat(), data[batch + entry])?);
        }
        Some([&place, rest].concat())
    }
}

/// `updates` lists each update's place and bits, in index order.
pub fn scatter(
    base: &Host,
    updates: impl Iterator<Item = (Vec<usize>, u64)>,
    reduce: Reduce,
    include_base: bool,
) -> Host {
    let mut operands = vec![Vec::new(); base.data.len()];
    updates.for_each(|(place, bits)| operands[base.index(&place)].push(bits));
    let mut result = base.clone();
    for (element, mut operands) in
        result.data.iter_mut().zip(operands).filter(|(_, operands)| !operands.is_empty())
    {
        if include_base {
            operands.insert(0, *element);
        }
        *element = fold(&operands, reduce, base.dtype);
    }
    result
}

fn fold(operands: &[u64], reduce: Reduce, dtype: DType) -> u64 {
    if reduce == Reduce::Replace {
        return operands[operands.len() - 1];
    }
    if let Some(floats) =
        operands.iter().map(|&bits| float(bits, dtype)).collect::<Option<Vec<_>>>()
    {
        let combine = |a: f32, b: f32| match reduce {
            Reduce::Mul => a * b,
            Reduce::Min => a.min(b),
            Reduce::Max => a.max(b),
            _ => a + b,
        };
        let total = floats.into_iter().reduce(combine).unwrap();
        // A device's division may differ from this one in the last places.
        let mean = (reduce == Reduce::Mean).then(|| total / operands.len() as f32);
        return float_bits(mean.unwrap_or(total), dtype);
    }
    let wrap = |value: i128| integer(truncate(value as u64, dtype), dtype);
    let combine = |a: i128, b: i128| match reduce {
        Reduce::Mul => wrap(a * b),
        Reduce::Min => a.min(b),
        Reduce::Max => a.max(b),
        _ => wrap(a + b),
    };
    let total = operands.iter().map(|&bits| integer(bits, dtype)).reduce(combine).unwrap();
    let count = if reduce == Reduce::Mean { operands.len() as i128 } else { 1 };
    truncate(total.div_euclid(count) as u64, dtype)
}
