//! Random chains of ops on tensors of up to four tebibytes.

use fastrand::Rng;

use super::reads::Applied;
use super::{Fixture, gather_nd, pad, reshape, slice};
use crate::graph::NodeId;
use crate::map::Slot;
use crate::ops::concat::Concat;
use crate::ops::pack::{Pack, Unpack};
use crate::ops::pad::{PadMode, PadWith};
use crate::ops::reverse::Reverse;
use crate::ops::roll::Roll;
use crate::ops::strided_slice::StridedSlice;
use crate::ops::tile::Tile;
use crate::ops::transpose::Transpose;
use crate::types::{DType, Fault, Layout, Limits, Result};

const TYPES: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];
pub const LAYOUTS: [Layout; 3] = [Layout::Dense, Layout::Dense, Layout::Packed];

pub struct Case {
    pub fixture: Fixture,
    pub rng: Rng,
    /// Every op so far, with the shapes of its operand and its result.
    pub applied: Vec<(Applied, [Vec<i64>; 2])>,
    /// The logarithm of the input's bytes.
    bits: u32,
}

impl Case {
    /// The input takes from one binding to `2^max_windows`.
    pub fn new(seed: u64, max_windows: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (binding, binding_alignment) = [(27, 256), (30, 16)][rng.usize(..2)];
        let bits = binding + rng.u32(0..=max_windows);
        let limits = Limits {
            max_tensor_bytes: 4 << bits,
            max_binding_bytes: 1 << binding,
            binding_alignment,
            ..Limits::GUARANTEED
        };
        Self { fixture: Fixture::within(limits), rng, applied: Vec::new(), bits }
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// Each length is a power of two, next to one, or anywhere below one.
    pub fn shape(&mut self, rank: usize, mut bits: u32) -> Vec<usize> {
        let mut shape = Vec::new();
        for left in (0..rank).rev() {
            let own = if left == 0 { bits } else { self.rng.u32(0..=bits) };
            let (power, any) = (1 << own, self.rng.usize((1 << own) / 2..=1 << own));
            shape.push(self.pick(&[power, power - 1, power + 1, any]).max(1));
            bits -= own;
        }
        self.rng.shuffle(&mut shape);
        shape
    }

    pub fn input(&mut self, layout: Layout) -> NodeId {
        let (dtype, rank) = (self.pick(&TYPES), self.rng.usize(1..=4));
        let shape = self.shape(rank, self.bits - dtype.size().ilog2());
        self.fixture.input(dtype, &shape, layout)
    }

    /// One of the first `kinds` of op. Up to 7, they read their source in order.
    pub fn op(&mut self, x: NodeId, kinds: usize) -> Result<NodeId, Fault> {
        let shape: Vec<_> =
            self.fixture.builder.spec(x).shape.iter().map(|&it| it as i64).collect();
        let (rank, layout) = (shape.len(), self.pick(&LAYOUTS));
        let mode = self.pick(&[PadMode::Edge, PadMode::Wrap, PadMode::Reflect, PadMode::Symmetric]);
        let axis = self.rng.usize(..rank);
        let mut margins = || -> Vec<_> {
            let margin = |&length: &i64| {
                [0, 1, self.rng.i64(0..=length / 3)][self.rng.usize(..3)].min(length - 1)
            };
            shape.iter().map(margin).collect()
        };
        let (start, end) = (margins(), margins());
        let paddings: Vec<_> = start.iter().copied().zip(end).collect();
        let mut order = Vec::from_iter(0..rank as i64);
        self.rng.shuffle(&mut order);
        let (fixture, along) = (&mut self.fixture, axis as i64);
        let (y, applied) = match self.rng.usize(..kinds) {
            0 => (fixture.try_add(slice(&start, &[]), &[x]), Applied::Slice(start)),
            1 => (fixture.try_add(pad(&paddings, 1), &[x]), Applied::Pad(start, None)),
            2 => {
                let shape: Vec<_> = order.iter().map(|&axis| shape[axis as usize]).collect();
                (fixture.try_add(reshape(&shape), &[x]), Applied::Reshape)
            }
            3 if layout == Layout::Packed => (fixture.try_add(Pack, &[x]), Applied::Reshape),
            3 => (fixture.try_add(Unpack, &[x]), Applied::Reshape),
            4 => (fixture.try_add(Concat { axis: along }, &[x, x]), Applied::Repeat),
            5 => (fixture.try_add(Reverse { axes: vec![along] }, &[x]), Applied::Reverse(axis)),
            6 => {
                let step: Vec<_> = order.iter().map(|axis| axis + 1).collect();
                let op = StridedSlice {
                    start: vec![None; rank],
                    end: vec![None; rank],
                    step: step.clone(),
                };
                (fixture.try_add(op, &[x]), Applied::Step(step))
            }
            7 => {
                (fixture.try_add(PadWith { paddings, mode }, &[x]), Applied::Pad(start, Some(mode)))
            }
            8 => {
                let op = Roll { shifts: vec![start[axis]], axes: vec![along] };
                (fixture.try_add(op, &[x]), Applied::Roll(axis, start[axis]))
            }
            9 => {
                let repeats = order.iter().map(|&axis| if axis == 0 { 2 } else { 1 }).collect();
                (fixture.try_add(Tile { repeats }, &[x]), Applied::Repeat)
            }
            10 => (
                fixture.try_add(Transpose { perm: order.clone() }, &[x]),
                Applied::Transpose(order),
            ),
            _ => return self.gather(x),
        };
        Ok(self.record(applied, x, y?))
    }

    pub fn gather(&mut self, x: NodeId) -> Result<NodeId, Fault> {
        let indices = self.indices(x);
        let (slot, depth) = (
            Slot::Tensor(self.fixture.bytes.len() - 1),
            self.fixture.builder.spec(indices).shape[1],
        );
        let y = self.fixture.try_add(gather_nd(), &[x, indices])?;
        Ok(self.record(Applied::Gather(slot, depth), x, y))
    }

    fn record(&mut self, applied: Applied, x: NodeId, y: NodeId) -> NodeId {
        let shape =
            |id| self.fixture.builder.spec(id).shape.iter().map(|&length| length as i64).collect();
        self.applied.push((applied, [x, y].map(shape)));
        y
    }

    /// Tuples that address no more elements than `x` has.
    pub fn indices(&mut self, x: NodeId) -> NodeId {
        let shape: Vec<_> =
            self.fixture.builder.spec(x).shape.iter().map(|&it| it as i64).collect();
        // Each window of the data meets each window of the rows, so among terabytes those must be few.
        let max_elements = if self.bits > 35 { 1 << 22 } else { i64::MAX };
        let row = |depth: usize| shape[depth..].iter().product::<i64>();
        let depth =
            (self.rng.usize(1..=shape.len())..).find(|&depth| row(depth) <= max_elements).unwrap();
        let most =
            shape[..depth].iter().product::<i64>().min(1 << 28).min(max_elements / row(depth));
        let count = self.rng.usize(1..=most as usize) >> self.rng.u32(..=most.ilog2());
        self.fixture.input(DType::I64, &[count.max(1), depth], Layout::Dense)
    }
}
