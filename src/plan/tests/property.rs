//! Random ops on up to four tebibytes write each element once, and keep within their bindings.

use fastrand::Rng;

use super::Planned;
use super::fingerprint::Fingerprint;
use crate::map::{Coordinate, Slot, Span, Stage, Step};
use crate::plan::emitter::Emitter;
use crate::plan::job::Job;
use crate::plan::task::{Move, Task, Work};
use crate::plan::{Binding, Id, lower};
use crate::{DType, Fault, GatherOptions, Layout, Limits, PadMode, Reduce, ScatterOptions};

const TYPES: [DType; 4] = [DType::U8, DType::F16, DType::F32, DType::I64];
const LAYOUTS: [Layout; 3] = [Layout::Dense, Layout::Dense, Layout::Packed];
/// Sets a tuple's place in the indices apart from an address.
const TUPLE_WEIGHT: i64 = 0x1f3_5a7c;

struct Case {
    planned: Planned,
    rng: Rng,
    /// The logarithm of the input's bytes.
    bits: u32,
}

impl Case {
    /// The input takes from one binding to `2^most_windows`.
    fn new(seed: u64, most_windows: u32) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (binding, binding_alignment) = [(27, 256), (30, 16)][rng.usize(..2)];
        let bits = binding + rng.u32(0..=most_windows);
        let limits = Limits {
            max_tensor_bytes: 4 << bits,
            max_binding_bytes: 1 << binding,
            binding_alignment,
            ..Limits::GUARANTEED
        };
        Self { planned: Planned::within(limits), rng, bits }
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    /// Each length is a power of two, next to one, or anywhere below one.
    fn shape(&mut self, rank: usize, mut bits: u32) -> Vec<usize> {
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

    fn input(&mut self, layout: Layout) -> Id {
        let (dtype, rank) = (self.pick(&TYPES), self.rng.usize(1..=4));
        let shape = self.shape(rank, self.bits - dtype.size().ilog2());
        self.planned.input(dtype, &shape, layout)
    }

    /// One of the first `kinds` of op. Up to 7, they read their source in order.
    fn op(&mut self, x: Id, kinds: usize) -> Result<Id, Fault> {
        let shape: Vec<_> =
            self.planned.builder.spec(x).shape.iter().map(|&it| it as i64).collect();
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
        let (builder, mut order) = (&mut self.planned.builder, Vec::from_iter(0..rank as i64));
        self.rng.shuffle(&mut order);
        match self.rng.usize(..kinds) {
            0 => builder.slice(x, &start, &[]),
            1 => builder.pad(x, &paddings, 1.into()),
            2 => builder
                .reshape(x, &order.iter().map(|&axis| shape[axis as usize]).collect::<Vec<_>>()),
            3 => builder.relayout(x, layout),
            4 => builder.concat(&[x, x], axis as i64),
            5 => builder.reverse(x, &[axis as i64]),
            6 => builder.strided_slice(
                x,
                &vec![None; rank],
                &vec![None; rank],
                &order.iter().map(|it| it + 1).collect::<Vec<_>>(),
            ),
            7 => builder.pad_with(x, &paddings, mode),
            8 => builder.roll(x, &[start[axis]], &[axis as i64]),
            9 => builder
                .tile(x, &order.iter().map(|&it| if it == 0 { 2 } else { 1 }).collect::<Vec<_>>()),
            10 => builder.transpose(x, &order),
            _ => self.gather(x),
        }
    }

    fn gather(&mut self, x: Id) -> Result<Id, Fault> {
        let indices = self.indices(x);
        self.planned.builder.gather_nd(x, indices, GatherOptions::new())
    }

    /// Tuples that address no more elements than `x` has.
    fn indices(&mut self, x: Id) -> Id {
        let shape: Vec<_> =
            self.planned.builder.spec(x).shape.iter().map(|&it| it as i64).collect();
        // Each window of the data meets each window of the rows, so among terabytes those must be few.
        let most_elements = if self.bits > 35 { 1 << 22 } else { i64::MAX };
        let row = |depth: usize| shape[depth..].iter().product::<i64>();
        let depth =
            (self.rng.usize(1..=shape.len())..).find(|&depth| row(depth) <= most_elements).unwrap();
        let most =
            shape[..depth].iter().product::<i64>().min(1 << 28).min(most_elements / row(depth));
        let count = self.rng.usize(1..=most as usize) >> self.rng.u32(..=most.ilog2());
        self.planned.input(DType::I64, &[count.max(1), depth], Layout::Dense)
    }

    /// The moves that write `y` as an output, once every move has been checked against its bindings.
    fn moves(&mut self, y: Id) -> Vec<Move> {
        self.planned.output(y);
        self.planned.plan();
        let places = self.planned.places();
        let mut emitter = Emitter::new(self.planned.graph(), &places, self.planned.settings());
        lower::lower(self.planned.graph(), &mut emitter);
        let as_move = |task: Task| match task.work {
            Work::Move(it) => *it,
            Work::Linear(linear) => *linear.it,
            other => panic!("{other:?}"),
        };
        let mut moves: Vec<_> =
            std::mem::take(&mut emitter.tasks).into_iter().map(as_move).collect();
        moves.iter().for_each(|it| check_reach(&emitter, it));
        moves.retain(|it| it.piece.slot == Slot::Tensor(places.len() - 1));
        moves
    }

    fn check_written_once(&mut self, y: Id) {
        let (moves, spec) = (self.moves(y), self.planned.builder.spec(y));
        let written: Fingerprint =
            moves.iter().map(|it| writes(&it.piece) * share(&it.piece)).sum();
        // A move of texels zeroes their spare lanes without naming them.
        let expected = match moves.iter().all(|it| it.texels.is_some()) {
            true => bytes_of(&spec.storage_view(), spec.dtype.bytes()),
            false => Fingerprint::along(Step::UNIT, spec.storage_bytes() as i64, 1),
        };
        assert_eq!(written, expected, "{spec:?}");
    }
}

fn check_reach(emitter: &Emitter, it: &Move) {
    assert!(it.piece.target.size() <= 1 << 27, "a watchdog might end this: {it:?}");
    let bound = emitter.bind_move(it.clone().into_job());
    let check = |span: Span, unit: i64, binding: Option<Binding>| {
        assert!(span.low >= 0 && (span.high + 1) * unit <= binding.unwrap().size as i64, "{it:?}");
    };
    let [source, destination, source_indices, destination_indices] = bound.bindings;
    check(bound.target.span(), bound.unit, destination);
    if bound.map.slot.is_some() {
        check(bound.map.last().span(), bound.map.source_bytes(bound.unit), source);
    }
    for (stage, indices) in bound
        .map
        .stages
        .iter()
        .map(|stage| (stage, source_indices))
        .chain([(&bound.target, destination_indices)])
    {
        assert!(stage.size() < 1 << 31, "{it:?}");
        if let Some((span, lookup)) = stage.index_span().zip(stage.lookup.as_ref()) {
            check(span, lookup.dtype.bytes(), indices);
        }
    }
    for pair in bound.map.stages.windows(2) {
        assert!(pair[0].span().low >= 0 && pair[0].span().high < pair[1].size(), "{it:?}");
    }
}

/// With a look-up, it has every address that an index could choose.
fn bytes_of(stage: &Stage, unit: i64) -> Fingerprint {
    let steps = stage.steps().filter(|(step, _)| *step != Step::ZERO || stage.lookup.is_none());
    let offsets: Fingerprint =
        steps.map(|(step, count)| Fingerprint::along(step, count, unit)).product();
    Fingerprint::of(stage.offset * unit) * offsets * Fingerprint::along(Step::UNIT, unit, 1)
}

fn writes(piece: &Job) -> Fingerprint {
    bytes_of(&piece.target, piece.unit)
}

/// Which of a gather's indices a piece serves. The shares of all windows add up to one.
fn share(piece: &Job) -> Fingerprint {
    let coordinates =
        piece.map.lookups().flat_map(|stage| &stage.lookup).flat_map(|it| &it.coordinates);
    let share = |&Coordinate { first, count, length, .. }: &Coordinate| {
        let range = |count| Fingerprint::along(Step::UNIT, count, 1);
        Fingerprint::of(first) * range(count) * range(length).inverse()
    };
    coordinates.map(share).product()
}

/// Checks each chain that stays within the limit on a tensor's size, which most must.
fn check_chains(count: u64, most_windows: u32, kinds: usize) {
    let check = |&seed: &u64| {
        println!("seed {seed}");
        let mut case = Case::new(seed, most_windows);
        let layout = case.pick(&LAYOUTS);
        let x = case.input(layout);
        let y = (0..case.rng.usize(1..=3)).try_fold(x, |x, _| case.op(x, kinds));
        y.map(|y| case.check_written_once(y)).is_ok()
    };
    assert!((0..count).filter(check).count() as u64 > count / 2);
}

#[test]
fn ops_that_read_in_order_on_terabytes() {
    check_chains(300, 12, 7);
}

/// The pieces of a transpose or a gather grow with the square of its windows.
#[test]
fn any_ops_on_gigabytes() {
    check_chains(2000, 5, 12);
}

#[test]
fn gathers_from_terabytes() {
    for seed in 0..100 {
        let mut case = Case::new(seed, 12);
        let layout = case.pick(&LAYOUTS);
        let x = case.input(layout);
        let y = case.gather(x).unwrap();
        case.check_written_once(y);
    }
}

#[test]
fn a_scatter_lets_each_tuple_reach_each_element_once() {
    for seed in 0..100 {
        let mut case = Case::new(seed, 12);
        let x = case.input(Layout::Dense);
        let spec = case.planned.builder.spec(x).clone();
        let indices = case.indices(x);
        let [count, depth] = case.planned.builder.spec(indices).shape[..] else { unreachable!() };
        let updates = case.planned.input(
            spec.dtype,
            &[&[count], &spec.shape[depth..]].concat(),
            Layout::Dense,
        );
        let options = ScatterOptions::from(Reduce::Replace).unique(true);
        let y = case.planned.builder.scatter_nd([x, indices, updates], options).unwrap();
        let reaches = |Move { piece, .. }: Move| {
            let first = Fingerprint::of(piece.target.lookup.as_ref()?.offset * TUPLE_WEIGHT);
            let axes = piece.target.axes.iter().filter(|axis| axis.index_step != Step::ZERO);
            let tuples =
                axes.map(|axis| Fingerprint::along(axis.index_step, axis.extent, TUPLE_WEIGHT));
            Some(writes(&piece) * first * tuples.product())
        };
        let tuples = Fingerprint::along(Step::of(depth as i64), count as i64, TUPLE_WEIGHT);
        let expected = Fingerprint::along(Step::UNIT, spec.storage_bytes() as i64, 1) * tuples;
        assert_eq!(
            case.moves(y).into_iter().filter_map(reaches).sum::<Fingerprint>(),
            expected,
            "seed {seed}"
        );
    }
}
