//! Makes any bytes into a batch whose numbers lie at the edges of their types and of its tensors.
//!
//! The ops come from the library's list, and their arguments from the kinds of their keys. So a new op needs
//! nothing here, unless it takes few shapes.

mod choices;
mod unlisted;

use std::collections::BTreeSet;

use restride::schema::{KeyKind, KeyValue, Number, OPS, OpSchema};
use restride::{
    Arguments, Batch, Context, DType, Error, Fault, Layout, Length, Limits, Operand, Profile,
    Program, Result, Tensor, Value,
};

use crate::strict_driver;
use choices::Choices;
pub use unlisted::UNLISTED;

const MAX_TENSOR_BYTES: u64 = 1 << 36;
/// A batch with more commands is planned, but not run.
const MAX_COMMANDS: usize = 40;
/// Keys are chosen one by one, so it may take several tries before they agree with each other.
const MAX_TRIES: usize = 12;
const ATTEMPTS_PER_CONTEXT: usize = 300;

/// What became of a batch that did not go wrong.
#[derive(Debug, Default)]
pub struct Outcome {
    pub accepted: usize,
    pub refused: usize,
    pub ran: bool,
    /// The ops that were accepted.
    pub ops: BTreeSet<&'static str>,
}

/// The contexts that attempts run on. Each keeps the pipelines that it has compiled, and those are large on this driver, so
/// they are opened anew from time to time.
#[derive(Default)]
pub struct Contexts {
    open: Vec<Context>,
    attempts: usize,
}

impl Contexts {
    /// Panics unless each op is accepted, or refused as invalid, and the batch then runs.
    pub fn attempt(&mut self, bytes: &[u8]) -> Outcome {
        if self.attempts.is_multiple_of(ATTEMPTS_PER_CONTEXT) {
            self.open = contexts().into();
        }
        self.attempts += 1;
        attempt(&self.open, bytes)
    }
}

/// Only the ends of each dispatch run on these, since that is where addresses are largest. The last is a guest.
fn contexts() -> [Context; 4] {
    strict_driver::run_only_the_ends(1);
    let shrink = |limits: &mut Limits| limits.max_tensor_bytes = MAX_TENSOR_BYTES;
    let [auto, gpu, minimum] = [Profile::Auto, Profile::Gpu, Profile::Minimum]
        .map(|profile| strict_driver::open(profile, shrink));
    [auto, gpu, minimum, strict_driver::guest(shrink)]
}

fn attempt(contexts: &[Context], bytes: &[u8]) -> Outcome {
    let mut choices = Choices(bytes.iter());
    let at = choices.below(contexts.len());
    let (gpu, is_guest) = (&contexts[at], at + 1 == contexts.len());
    let (lengths, was_large, outcome) = Default::default();
    let mut maker =
        Maker { gpu, is_guest, batch: gpu.batch(), choices, lengths, was_large, outcome };
    let input = maker.tensor().and_then(|x| maker.batch.reverse(&x, &[]));
    let Some(mut x) = maker.count(input) else { return maker.outcome };
    let fuses = !maker.choices.one_in(8);
    maker.batch.set_fusion(fuses);
    for _ in 0..=maker.choices.below(6) {
        x = maker.op(x).unwrap_or(x);
    }
    let output = maker.batch.output(x);
    maker.count(output);
    // A filter may have thousands of taps, and looking for races among those takes gigabytes.
    let resizes =
        ["resize", "letterbox", "crop_resize"].iter().any(|op| maker.outcome.ops.contains(op));
    strict_driver::allow_races(resizes);
    let Maker { batch, mut choices, lengths, mut outcome, .. } = maker;
    let program = match batch.prepare() {
        Err(Error::Invalid { fault: Fault::CannotFollow { .. }, .. }) => return outcome,
        prepared => prepared.unwrap(),
    };
    outcome.ran = run(&program, &Arguments::new()).unwrap_or_else(|fault| {
        // Only these can be wrong with a batch's own lengths.
        assert!(matches!(fault, Fault::PlaceholderImage | Fault::WindowOutside { .. }), "{fault}");
        false
    });
    for _ in 0..lengths.len().min(2) {
        let other = |all: Arguments<'static>, &(length, bound): &(Length, usize)| {
            let usual = choices.pick(&[0, 1, bound / 2, bound.saturating_sub(1), bound]);
            all.length(length, choices.number(usual as i64, bound) as usize)
        };
        _ = run(&program, &lengths.iter().fold(Arguments::new(), other));
    }
    outcome
}

/// Whether it was small enough to run, unless its arguments were refused.
fn run(program: &Program, arguments: &Arguments) -> Result<bool, Fault> {
    let ran = program.stats_with(arguments).and_then(|stats| {
        let is_small = stats.dispatches + stats.transfers <= MAX_COMMANDS;
        is_small.then(|| program.run_with(arguments)?.wait()).transpose().map(|_| is_small)
    });
    match ran {
        Err(Error::Invalid { fault, .. }) => Err(fault),
        Err(Error::IndexOutOfRange { .. } | Error::UnsuitedLengths { .. }) => Ok(true),
        other => Ok(other.unwrap()),
    }
}

pub struct Maker<'a> {
    gpu: &'a Context,
    is_guest: bool,
    batch: Batch,
    choices: Choices<'a>,
    /// The host's, with their bounds.
    lengths: Vec<(Length, usize)>,
    /// Whether a large value has been shortened, so that at other lengths any may be large.
    was_large: bool,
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

    /// Any op on `x`. `None` if every try is refused.
    fn op(&mut self, x: Value) -> Option<Value> {
        let number = self.choices.below(OPS.len() + UNLISTED.len());
        let op = OPS.get(number);
        let name = op.map_or_else(|| UNLISTED[number - OPS.len()].0, |op| op.name);
        self.was_large |= name == "shorten" && self.is_large(x);
        let x = match name {
            "decode" => self.in_blocks(x, DType::U8, 34 * 90).unwrap_or(x),
            "encode" | "quantize" => self.in_blocks(x, DType::F16, 32).unwrap_or(x),
            "resize" | "crop_resize" | "letterbox" if !self.choices.one_in(3) => {
                self.batch.cast(x, DType::F16).unwrap_or(x)
            }
            // A sort needs all of its workgroups to run, so it gets a few elements.
            "top_k" | "compress" | "group_by" | "ragged_indices"
                if self.was_large || self.is_large(x) =>
            {
                self.indices(&[5], 4).unwrap_or(x)
            }
            "cumsum" => self.batch.cast(x, DType::I32).unwrap_or(x),
            "top_k" => {
                let dtype = self.choices.pick(&[DType::I32, DType::F32, DType::F16]);
                self.batch.cast(x, dtype).unwrap_or(x)
            }
            "group_by" | "ragged_indices" if !self.choices.one_in(4) => {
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
                None => UNLISTED[number - OPS.len()].1(self, x, &shape),
            };
            let y = self.count(y)?;
            self.outcome.ops.insert(name);
            Some(y)
        })
    }

    fn is_large(&self, x: Value) -> bool {
        self.batch.shape(x).unwrap().iter().fold(1usize, |all, &length| all.saturating_mul(length))
            > 128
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
