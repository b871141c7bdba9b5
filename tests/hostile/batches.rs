//! Makes any bytes into a batch whose numbers lie at the edges of their types and of its tensors.
//!
//! The ops come from the library's list, and their arguments from the kinds of their keys. So a new op needs
//! nothing here, unless it takes few shapes.

use std::collections::BTreeSet;

use restride::schema::{KeyKind, KeyValue, Number, OPS, OpSchema};
use restride::{
    Arguments, Batch, Bounds, Context, DType, Error, Fault, Layout, Operand, Profile, Result,
    Tensor, Value,
};

use crate::strict_driver;

const MAX_TENSOR_BYTES: u64 = 1 << 36;
/// A batch with more commands is planned, but not run.
const MAX_COMMANDS: usize = 40;
/// Keys are chosen one by one, so it may take several tries before they agree with each other.
const MAX_TRIES: usize = 12;

/// What became of a batch that did not go wrong.
#[derive(Debug, Default)]
pub struct Outcome {
    pub accepted: usize,
    pub refused: usize,
    pub ran: bool,
    /// The ops that were accepted.
    pub ops: BTreeSet<&'static str>,
}

/// Only the ends of each dispatch run on these, since that is where addresses are largest.
pub fn contexts() -> [Context; 3] {
    strict_driver::run_only_the_ends(1);
    [Profile::Auto, Profile::Gpu, Profile::Minimum].map(|profile| {
        strict_driver::open(profile, |limits| limits.max_tensor_bytes = MAX_TENSOR_BYTES)
    })
}

/// Panics unless each op is accepted, or refused as invalid, and the batch then runs.
pub fn attempt(contexts: &[Context], bytes: &[u8]) -> Outcome {
    let mut choices = Choices(bytes.iter());
    let gpu = &contexts[choices.below(contexts.len())];
    let mut maker = Maker { gpu, batch: gpu.batch(), choices, outcome: Outcome::default() };
    let input = maker.tensor().and_then(|x| maker.batch.reverse(&x, &[]));
    let Some(mut x) = maker.count(input) else { return maker.outcome };
    let fuses = !maker.choices.one_in(8);
    maker.batch.set_fusion(fuses);
    for _ in 0..=maker.choices.below(6) {
        x = maker.op(x).unwrap_or(x);
    }
    let output = maker.batch.output(x);
    maker.count(output);
    let (program, mut outcome) = match maker.batch.prepare() {
        Err(Error::Invalid { fault: Fault::CannotFollow { .. }, .. }) => return maker.outcome,
        prepared => (prepared.unwrap(), maker.outcome),
    };
    outcome.ran = program.stats().dispatches + program.stats().transfers <= MAX_COMMANDS;
    if outcome.ran {
        let waited = program.run_with(&Arguments::new()).unwrap().wait();
        let is_unsuited =
            matches!(waited, Err(Error::Invalid { fault: Fault::UnsuitedLengths { .. }, .. }));
        assert!(
            is_unsuited || matches!(waited, Ok(()) | Err(Error::IndexOutOfRange { .. })),
            "{waited:?}"
        );
    }
    outcome
}

struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn below(&mut self, end: usize) -> usize {
        self.0.next().map_or(0, |&byte| usize::from(byte) % end)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// It wraps, so -1 is also the largest `usize`.
    fn edge(&mut self, length: usize) -> i64 {
        let power =
            1i64 << self.pick(&[8, 15, 16, 24, 27, 29, 30, 31, 31, 32, 32, 33, 55, 62, 63, 63]);
        let size = self.pick(&[power, power, length as i64, length as i64 / 2]);
        size.wrapping_mul(self.pick(&[1, 1, 1, -1])).wrapping_add(self.pick(&[0, -1, 1]))
    }

    fn number(&mut self, usual: i64, length: usize) -> i64 {
        match self.below(8) {
            0..5 => usual,
            5 => self.below(7) as i64 - 2,
            _ => self.edge(length),
        }
    }

    fn numbers(&mut self, shape: &[usize], usual: impl Fn(usize) -> i64) -> Vec<i64> {
        shape.iter().map(|&length| self.number(usual(length), length)).collect()
    }

    /// A list with an entry for each axis. It strays from one of the patterns that ops accept.
    fn per_axis(&mut self, shape: &[usize]) -> Vec<i64> {
        let whole = |length: usize| length as i64;
        match self.below(12) {
            0..3 => self.numbers(shape, |_| 0),
            3..5 => self.numbers(shape, |_| 1),
            5 => self.numbers(shape, |_| -1),
            6 => self.numbers(shape, whole),
            7 => self.numbers(shape, |length| whole(length) / 2),
            8 => self.numbers(shape, |length| whole(length) - 1),
            9 => [vec![self.edge(3)], self.numbers(shape, whole)].concat(),
            10 => [vec![-1], self.numbers(&shape[shape.len().min(1)..], whole)].concat(),
            _ => {
                let mut perm: Vec<_> = (0..shape.len() as i64).collect();
                (1..shape.len()).for_each(|at| perm.swap(at, self.below(at + 1)));
                perm
            }
        }
    }

    fn lengths(&mut self, shape: &[usize], usual: impl Fn(usize) -> i64) -> Vec<usize> {
        self.numbers(shape, usual).into_iter().map(|number| number as usize).collect()
    }
}

struct Maker<'a> {
    gpu: &'a Context,
    batch: Batch,
    choices: Choices<'a>,
    outcome: Outcome,
}

impl Maker<'_> {
    fn count<T>(&mut self, result: Result<T>) -> Option<T> {
        match &result {
            Ok(_) => self.outcome.accepted += 1,
            Err(Error::Invalid { .. }) => self.outcome.refused += 1,
            Err(other) => panic!("{other}"),
        }
        result.ok()
    }

    fn tensor(&mut self) -> Result<Tensor> {
        let choices = &mut self.choices;
        let (dtype, layout) = (
            choices.pick(DType::ALL),
            choices.pick(&[Layout::Dense, Layout::Dense, Layout::Packed]),
        );
        let rank = choices.pick(&[1, 1, 2, 2, 2, 3, 3, 4, 0, 8]);
        let usual: Vec<_> = (0..rank).map(|_| choices.pick(&[1, 2, 3, 4, 5, 16])).collect();
        let shape = choices.lengths(&usual, |length| length as i64);
        let x = self.gpu.allocate(dtype, &shape, layout)?;
        match choices.below(6) {
            4 => x.window(
                choices.lengths(&shape, |_| 0),
                choices.lengths(&shape, |it| it as i64 / 2),
            ),
            5 => {
                let strides: Vec<_> =
                    choices.numbers(&shape, |_| 1).iter().map(|&it| it as isize).collect();
                x.strided(choices.number(0, 1) as usize, choices.lengths(&shape, |_| 2), strides)
            }
            _ => Ok(x),
        }
    }

    /// They are few, because a sort needs all of its workgroups to run.
    fn indices(&mut self, shape: &[usize], length: usize) -> Result<Value> {
        let dtype = self.choices.pick(&[
            DType::I64,
            DType::I32,
            DType::U32,
            DType::U64,
            DType::I8,
            DType::U16,
        ]);
        let index = |_| {
            self.choices.number(length as i64 - 1, length).to_le_bytes()[..dtype.size()].to_vec()
        };
        let bytes: Vec<_> = (0..shape.iter().product()).flat_map(index).collect();
        self.batch.unpack(&self.gpu.upload_bytes(&bytes, dtype, shape, Layout::Dense)?)
    }

    /// One of the listed ops on `x`, or `shorten`, which plan files lack. `None` if every try is refused.
    fn op(&mut self, x: Value) -> Option<Value> {
        let op = OPS.get(self.choices.below(OPS.len() + 1));
        let x = match op.map(|op| op.name) {
            Some("decode") => self.in_blocks(x, DType::U8, 34 * 90).unwrap_or(x),
            Some("encode" | "quantize") => self.in_blocks(x, DType::F16, 32).unwrap_or(x),
            Some("resize" | "crop_resize" | "letterbox") if !self.choices.one_in(3) => {
                self.batch.cast(x, DType::F16).unwrap_or(x)
            }
            // A sort needs all of its workgroups to run, so it gets a few elements.
            Some("top_k" | "compress" | "group_by" | "ragged_indices") if self.is_large(x) => {
                self.indices(&[5], 4).unwrap_or(x)
            }
            Some("cumsum" | "top_k") => self.batch.cast(x, DType::I32).unwrap_or(x),
            Some("group_by" | "ragged_indices") if !self.choices.one_in(4) => {
                self.indices(&[5], 4).unwrap_or(x)
            }
            _ => x,
        };
        let refused = self.outcome.refused;
        (0..MAX_TRIES).find_map(|_| {
            // Only the last try counts.
            self.outcome.refused = refused;
            let shape = self.batch.shape(x).unwrap().to_vec();
            let axis = self.choices.below(shape.len().max(1));
            let length = shape.get(axis).copied().unwrap_or(1);
            let axis = self.choices.number(axis as i64, shape.len());
            let y = match op {
                Some(op) => self.listed(op, x, &shape, axis, length),
                None => self.shorten(x, axis, length),
            };
            let y = self.count(y)?;
            self.outcome.ops.extend(op.map(|op| op.name));
            Some(y)
        })
    }

    fn is_large(&self, x: Value) -> bool {
        self.batch.shape(x).unwrap().iter().fold(1usize, |all, &length| all.saturating_mul(length))
            > 128
    }

    fn shorten(&mut self, x: Value, axis: i64, length: usize) -> Result<Value> {
        let bound = self.choices.number(length as i64, length) as usize;
        let bound = match self.choices.one_in(3) {
            true => self
                .indices(&[1], length)
                .and_then(|at| self.batch.device_length(at, bound, Bounds::Clamp))?,
            false => self.batch.length(bound),
        };
        let [numerator, denominator, factor, offset, term] =
            [1, 1, 1, 0, 0].map(|usual| self.choices.number(usual, length));
        let extent = bound.scaled(numerator as u32, denominator as u32).times(factor).plus(offset);
        if self.choices.one_in(2) {
            return self.batch.shorten(x, axis, extent);
        }
        let sum = self.batch.sum_lengths([extent, term.into()])?;
        self.batch.shorten(x, axis, sum)
    }

    /// `length` is that of the axis which the op is likely to work along.
    fn listed(
        &mut self,
        op: &OpSchema,
        x: Value,
        shape: &[usize],
        axis: i64,
        length: usize,
    ) -> Result<Value> {
        let (mut values, mut operands) = (Vec::new(), Vec::<Value>::new());
        let takes_two = matches!(op.name, "letterbox" | "crop_resize");
        for (at, key) in op.keys().enumerate() {
            if !key.is_required && self.choices.one_in(2) {
                continue;
            }
            let first = operands.len();
            match key.kind {
                KeyKind::Operand | KeyKind::Bits if at == 0 => operands.push(x),
                KeyKind::Operand => operands.push(self.updates(x, shape)?),
                KeyKind::Operands => operands.extend([x, x]),
                KeyKind::Boxes => {
                    let ends = [0.0, 1.5, -1.0, length as f32, f32::MAX, f32::INFINITY, f32::NAN];
                    let boxes = [(); 8].map(|()| self.choices.pick(&ends));
                    operands.push(self.batch.unpack(&self.gpu.upload(&boxes, [2, 4])?)?)
                }
                KeyKind::Coefficients => operands.push(self.coefficients(key.name, shape)?),
                KeyKind::NumberOrCoefficients if self.choices.one_in(2) => {
                    operands.push(self.coefficients(key.name, shape)?)
                }
                KeyKind::Indices => {
                    let tuples = [
                        vec![3, self.choices.below(shape.len() + 1)],
                        vec![3],
                        vec![1; shape.len()],
                    ];
                    let tuples = &tuples[self.choices.below(3)];
                    operands.push(self.indices(tuples, length)?);
                }
                KeyKind::Condition => {
                    let along = if op.name == "compress" { vec![length] } else { shape.to_vec() };
                    let shape = self.choices.lengths(&along, |length| length as i64);
                    operands.push(self.batch.unpack(&self.gpu.allocate(
                        DType::Bool,
                        shape,
                        Layout::Dense,
                    )?)?)
                }
                KeyKind::IntOrIndex if self.choices.one_in(2) => {
                    operands.push(self.indices(&[1], length)?)
                }
                KeyKind::PerAxisOrIndices if self.choices.one_in(2) => {
                    operands.push(self.indices(&[shape.len()], length)?)
                }
                _ => {}
            }
            let choices = &mut self.choices;
            let value = match key.kind {
                _ if operands.len() > first => KeyValue::Operands(first..operands.len()),
                KeyKind::Operand
                | KeyKind::Bits
                | KeyKind::Boxes
                | KeyKind::Operands
                | KeyKind::Indices
                | KeyKind::Condition
                | KeyKind::Coefficients => {
                    unreachable!()
                }
                KeyKind::Int | KeyKind::IntOrIndex => {
                    let usual = choices.pick(&[0, 1, 2]);
                    KeyValue::Int(choices.number(usual, length))
                }
                KeyKind::Axis => KeyValue::Int(axis),
                // These take exactly two of each, which the other choices seldom give together.
                KeyKind::Axes if takes_two && !choices.one_in(4) => KeyValue::Ints(vec![0, -1]),
                KeyKind::Ints if takes_two && !choices.one_in(4) => {
                    KeyValue::Ints(choices.numbers(&[length; 2], |_| 3))
                }
                KeyKind::Axes if choices.one_in(2) => KeyValue::Ints(vec![axis]),
                KeyKind::Axes => {
                    KeyValue::Ints(vec![axis, choices.below(shape.len().max(1)) as i64])
                }
                KeyKind::Ints => {
                    let [usual, edge] = [choices.pick(&[1, 2]), choices.edge(length)];
                    let first = choices.number(usual, length);
                    let lists = [
                        vec![first],
                        vec![first],
                        vec![edge, first],
                        vec![first, (length as i64).wrapping_sub(first)],
                    ];
                    KeyValue::Ints(lists[choices.below(4)].clone())
                }
                KeyKind::PerAxis | KeyKind::PerAxisOrIndices => {
                    KeyValue::Ints(choices.per_axis(shape))
                }
                KeyKind::PerAxisOrNull => {
                    let list = choices.per_axis(shape);
                    KeyValue::Nullable(
                        list.into_iter().map(|at| (!choices.one_in(4)).then_some(at)).collect(),
                    )
                }
                KeyKind::PairPerAxis => {
                    let [before, after] = [(); 2].map(|()| choices.numbers(shape, |_| 0));
                    KeyValue::Pairs(before.into_iter().zip(after).collect())
                }
                KeyKind::Shape => KeyValue::Shape(choices.lengths(shape, |length| length as i64)),
                // A false promise of `unique` indices is the one race that the library allows.
                KeyKind::Flag => KeyValue::Flag(choices.one_in(2) && key.name != "unique"),
                KeyKind::Number | KeyKind::NumberOrCoefficients => {
                    let whole = choices.number(1, length);
                    KeyValue::Number(Number { nearest: whole as f64, whole: Some(whole.into()) })
                }
                KeyKind::DType => KeyValue::DType(choices.pick(DType::ALL)),
                KeyKind::Word(words) => KeyValue::Word(choices.below(words.len())),
            };
            values.push((key.name, value));
        }
        let operands: Vec<Operand> = operands.into_iter().map(Into::into).collect();
        Ok(op.add(&mut self.batch, &values, &operands)?.pop().unwrap_or(x))
    }

    /// A tensor that is likely to broadcast to `shape`.
    fn coefficients(&mut self, key: &str, shape: &[usize]) -> Result<Value> {
        let is_whole = self.choices.one_in(2);
        let shape = self.choices.lengths(shape, |length| if is_whole { length as i64 } else { 1 });
        let dtype = if key == "zero_point" {
            DType::I8
        } else {
            self.choices.pick(&[DType::F32, DType::F16])
        };
        self.batch.unpack(&self.gpu.allocate(dtype, shape, Layout::Dense)?)
    }

    /// Few tensors suit an op on blocks by chance. This gives `x` the type, and a last axis of whole blocks in most formats.
    fn in_blocks(&mut self, x: Value, dtype: DType, length: i64) -> Result<Value> {
        let x = self.batch.cast(x, dtype).and_then(|y| self.batch.unpack(y))?;
        let mut repeats = vec![1; self.batch.shape(x)?.len()];
        repeats.last_mut().into_iter().for_each(|last| *last = length);
        self.batch.tile(x, &repeats)
    }

    /// A constant of the type of `x`: a scalar, or a part of `x`.
    fn updates(&mut self, x: Value, shape: &[usize]) -> Result<Value> {
        let shape = match self.choices.below(4) {
            0 => self.choices.lengths(shape, |_| 1),
            1 => self.choices.lengths(shape, |length| length as i64 / 2),
            _ => Vec::new(),
        };
        self.batch.full(self.batch.dtype(x)?, shape, Layout::Dense, 1)
    }
}
