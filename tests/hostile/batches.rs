//! Makes any bytes into a batch whose numbers lie at the edges of their types and of its tensors.

use restride::{
    Arguments, Batch, BlockOptions, Bounds, Context, DType, Error, GatherOptions, Layout, PadMode,
    Profile, Reduce, Result, ScatterOptions, Slide, Tensor, Value,
};

use crate::strict_driver;

const MOST_TENSOR_BYTES: u64 = 1 << 36;
/// A batch with more commands is planned, but not run.
const MOST_COMMANDS: usize = 40;

/// What became of a batch that did not go wrong.
#[derive(Debug, Default)]
pub struct Outcome {
    pub accepted: usize,
    pub refused: usize,
    pub ran: bool,
}

/// Only the ends of each dispatch run on these, since that is where addresses are largest.
pub fn contexts() -> [Context; 3] {
    strict_driver::run_only_the_ends(1);
    [Profile::Auto, Profile::Gpu, Profile::Minimum].map(|profile| {
        strict_driver::open(profile, |limits| limits.max_tensor_bytes = MOST_TENSOR_BYTES)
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
        let y = maker.op(x);
        x = maker.count(y).unwrap_or(x);
    }
    let output = maker.batch.output(x);
    maker.count(output);
    let (program, mut outcome) = (maker.batch.prepare().unwrap(), maker.outcome);
    outcome.ran = program.stats().dispatches + program.stats().transfers <= MOST_COMMANDS;
    if outcome.ran {
        let waited = program.run_with(&Arguments::new()).unwrap().wait();
        assert!(matches!(waited, Ok(()) | Err(Error::IndexOutOfRange { .. })), "{waited:?}");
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
    fn indices(&mut self, shape: &[usize], length: usize) -> Result<Tensor> {
        let dtype = self.choices.pick(&[DType::I64, DType::I32, DType::U32]);
        let index = |_| {
            self.choices.number(length as i64 - 1, length).to_le_bytes()[..dtype.size()].to_vec()
        };
        let bytes: Vec<_> = (0..shape.iter().product()).flat_map(index).collect();
        self.gpu.upload_bytes(&bytes, dtype, shape, Layout::Dense)
    }

    fn op(&mut self, x: Value) -> Result<Value> {
        let (batch, choices) = (&mut self.batch, &mut self.choices);
        let (shape, dtype) = (batch.shape(x)?.to_vec(), batch.dtype(x)?);
        let (rank, whole) = (shape.len(), |length: usize| length as i64);
        let axis = choices.below(rank.max(1));
        let (length, axis) =
            (shape.get(axis).copied().unwrap_or(1), choices.number(axis as i64, rank));
        let pairs = |choices: &mut Choices| -> Vec<_> {
            choices.numbers(&shape, |_| 0).into_iter().zip(choices.numbers(&shape, |_| 0)).collect()
        };
        let some = |numbers: Vec<i64>| numbers.into_iter().map(Some).collect::<Vec<_>>();
        match choices.below(24) {
            0 => batch.slice(x, &choices.numbers(&shape, |_| 0), &choices.numbers(&shape, |_| -1)),
            1 => batch.pad(x, &pairs(choices), 1),
            2 => {
                let mode = choices.pick(&[
                    PadMode::Edge,
                    PadMode::Wrap,
                    PadMode::Reflect,
                    PadMode::Symmetric,
                ]);
                batch.pad_with(x, &pairs(choices), mode)
            }
            3 => batch.reshape(
                x,
                &[-1, choices.number(1, length), choices.number(whole(length), length)],
            ),
            4 => {
                let [start, end] =
                    [choices.numbers(&shape, |_| 0), choices.numbers(&shape, whole)].map(some);
                batch.strided_slice(x, &start, &end, &choices.numbers(&shape, |_| 1))
            }
            5 => {
                let mut perm: Vec<_> = (0..rank as i64).collect();
                (1..rank).for_each(|at| perm.swap(at, choices.below(at + 1)));
                batch.transpose(x, &perm)
            }
            6 => batch.concat([x, x], axis),
            7 => {
                let first = choices.number(1, length);
                Ok(batch.split(x, axis, &[first, whole(length).wrapping_sub(first)])?[1])
            }
            8 => batch.tile(x, &choices.numbers(&shape, |_| 1)),
            9 => batch
                .broadcast(x, &[vec![choices.edge(3)], choices.numbers(&shape, whole)].concat()),
            10 => batch.reverse(x, &[axis]),
            11 => batch.roll(x, &[choices.edge(length), choices.edge(length)], &[axis]),
            12 => {
                let [size, step, dilation] = [2, 1, 1].map(|usual| choices.number(usual, length));
                batch.windows(x, &[Slide::new(axis, size).step(step).dilation(dilation)])
            }
            13 => {
                let (block, options) = (
                    choices.number(2, length),
                    BlockOptions::new().channels_last(choices.one_in(2)),
                );
                if choices.one_in(2) {
                    batch.depth_to_space(x, block, options)
                } else {
                    batch.space_to_depth(x, block, options)
                }
            }
            14 => batch.cast(x, choices.pick(&[DType::F32, DType::F16, DType::BF16])),
            15 => batch.bitcast(x, choices.pick(DType::ALL)),
            16 => {
                if choices.one_in(2) {
                    batch.unpack(x)
                } else {
                    batch.pack(x)
                }
            }
            17 => {
                let bound = batch.length(choices.number(whole(length), length) as usize);
                let [numerator, denominator, factor, offset] =
                    [1, 1, 1, 0].map(|usual| choices.number(usual, length));
                batch.shorten(
                    x,
                    axis,
                    bound.scaled(numerator as u32, denominator as u32).times(factor).plus(offset),
                )
            }
            18 => {
                let part = batch.full(dtype, choices.lengths(&shape, |_| 1), Layout::Dense, 1)?;
                batch.update_slice(x, part, &choices.numbers(&shape, |length| whole(length) - 1))
            }
            _ => self.indexed_op(x, &shape, axis, length),
        }
    }

    fn indexed_op(&mut self, x: Value, shape: &[usize], axis: i64, length: usize) -> Result<Value> {
        let (kind, rank) = (self.choices.below(8), shape.len());
        let tuples = match kind / 2 {
            0 => vec![3, self.choices.below(rank + 1)],
            1 => vec![3],
            2 => vec![1; rank],
            _ => vec![rank],
        };
        let indices = self.indices(&tuples, length)?;
        let (batch, choices) = (&mut self.batch, &mut self.choices);
        let (bounds, wraps) =
            (choices.pick(&[Bounds::Skip, Bounds::Clamp, Bounds::Error]), choices.one_in(2));
        let gather = GatherOptions::new().bounds(bounds).wrap_negative(wraps);
        let reduce = choices.pick(&[Reduce::Replace, Reduce::Replace, Reduce::Sum, Reduce::Mean]);
        let scatter =
            ScatterOptions::from(reduce).bounds(bounds).wrap_negative(wraps).include_base(true);
        let (dtype, size) = (batch.dtype(x)?, choices.lengths(shape, |length| length as i64 / 2));
        let update =
            batch.full(dtype, if kind == 7 { &size[..] } else { &[] }, Layout::Dense, 1)?;
        match kind {
            0 => batch.gather_nd_with(x, &indices, gather),
            1 => batch.scatter_nd(x, &indices, update, scatter),
            2 => batch.gather(x, &indices, axis, gather),
            3 => batch.scatter(x, &indices, update, axis, scatter),
            4 => batch.gather_elements(x, &indices, axis, gather),
            5 => batch.scatter_elements(x, &indices, update, axis, scatter),
            6 => batch.slice_at(
                x,
                &indices,
                &size.iter().map(|&it| it as i64).collect::<Vec<_>>(),
                bounds,
            ),
            _ => batch.update_slice_at(x, update, &indices, bounds),
        }
    }
}
