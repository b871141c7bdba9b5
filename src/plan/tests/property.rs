//! Random ops on up to four tebibytes write each element once, read the right one, and keep within their
//! bindings.

use super::case::{Case, LAYOUTS};
use super::fingerprint::Fingerprint;
use super::{reads, scatter_nd};
use crate::graph::NodeId;
use crate::map::{Coordinate, Slot, Span, Stage, Stride};
use crate::ops::ScatterOptions;
use crate::plan::Binding;
use crate::plan::ir::SlotTable;
use crate::plan::kernels::{Target, moves};
use crate::plan::split::{Move, Piece};
use crate::types::{Layout, Reduce};

/// Sets a tuple's place in the indices apart from an address.
const TUPLE_WEIGHT: i64 = 0x1f3_5a7c;

impl Case {
    /// All the moves that make `y` an output, each checked against its bindings.
    fn moves(&mut self, y: NodeId) -> Vec<Move> {
        self.fixture.output(y);
        self.fixture.plan();
        let (tensors, options) = (self.fixture.tensors(), self.fixture.options());
        let slots = &mut SlotTable::new(self.fixture.graph(), &tensors);
        let mut joined = Vec::new();
        let as_moves = |piece| match piece {
            Piece::Move(piece) => vec![*piece],
            // Choosing a kernel takes either form.
            Piece::Concat(concat) => {
                joined.extend(concat.padded);
                concat.parts
            }
            other => panic!("{other:?}"),
        };
        let all: Vec<_> = self.fixture.pieces(slots).into_iter().flat_map(as_moves).collect();
        let target = Target::new(slots, &options, None);
        all.iter().chain(&joined).for_each(|piece| check_reach(&target, piece));
        all
    }

    fn output_slot(&self) -> Slot {
        Slot::Tensor(self.fixture.bytes.len() - 1)
    }

    fn check_writes_and_reads(&mut self, y: NodeId) {
        let (all, spec) = (self.moves(y), self.fixture.builder.spec(y).clone());
        let to_output = all.iter().filter(|piece| piece.slot == self.output_slot());
        let written: Fingerprint =
            to_output.clone().map(|piece| writes(piece) * share(piece)).sum();
        // Moves of texels zero their own spare lanes. Beside any other move, further moves zero all of those.
        let expected = match to_output.clone().all(|piece| piece.packed_shape.is_some()) {
            true => bytes_of(&Stage::storage(&spec), spec.dtype.bytes()),
            false => Fingerprint::along(Stride::UNIT, spec.storage_bytes() as i64, 1),
        };
        assert_eq!(written, expected, "{spec:?}");
        reads::check(self.output_slot(), &spec, &all, self);
    }
}

fn check_reach(target: &Target, piece: &Move) {
    assert!(piece.source.stages[0].size() <= 1 << 27, "a watchdog might end this: {piece:?}");
    let mut bound = piece.clone();
    bound.follow_lanes();
    let bindings = moves::bind(&mut bound, target);
    let check = |span: Span, unit: i64, binding: Option<Binding>| {
        assert!(
            span.low >= 0 && (span.high + 1) * unit <= binding.unwrap().size as i64,
            "{piece:?}"
        );
    };
    let [source, destination, source_indices, destination_indices] = bindings;
    check(bound.destination.span(), bound.unit, destination);
    if bound.source.slot.is_some() {
        check(bound.source.last().span(), bound.source.source_bytes(bound.unit), source);
    }
    for (stage, indices) in bound
        .source
        .stages
        .iter()
        .map(|stage| (stage, source_indices))
        .chain([(&bound.destination, destination_indices)])
    {
        assert!(stage.size() < 1 << 31, "{piece:?}");
        if let Some((span, lookup)) = stage.index_span().zip(stage.lookup.as_ref()) {
            check(span, lookup.dtype.bytes(), indices);
        }
    }
    for pair in bound.source.stages.windows(2) {
        assert!(pair[0].span().low >= 0 && pair[0].span().high < pair[1].size(), "{piece:?}");
    }
}

/// With a look-up, it has every address that an index could choose.
fn bytes_of(stage: &Stage, unit: i64) -> Fingerprint {
    let strides =
        stage.strides().filter(|(stride, _)| *stride != Stride::ZERO || stage.lookup.is_none());
    let offsets: Fingerprint =
        strides.map(|(stride, count)| Fingerprint::along(stride, count, unit)).product();
    Fingerprint::of(stage.offset * unit) * offsets * Fingerprint::along(Stride::UNIT, unit, 1)
}

/// For a move of texels, it leaves out the spare lanes.
fn writes(Move { destination, packed_shape, unit, .. }: &Move) -> Fingerprint {
    let Some(shape) = packed_shape else { return bytes_of(destination, *unit) };
    let elements = Stage::packed(&shape.map(|extent| extent as usize));
    bytes_of(&Stage { offset: destination.offset, ..elements }, *unit)
}

/// Which of a gather's indices a piece serves. The shares of all windows add up to one.
fn share(piece: &Move) -> Fingerprint {
    let coordinates =
        piece.source.lookups().flat_map(|stage| &stage.lookup).flat_map(|it| &it.coordinates);
    let share = |&Coordinate { first, count, length, .. }: &Coordinate| {
        let range = |count| Fingerprint::along(Stride::UNIT, count, 1);
        Fingerprint::of(first) * range(count) * range(length).inverse()
    };
    coordinates.map(share).product()
}

/// Checks each chain that stays within the limit on a tensor's size, which most must.
fn check_chains(count: u64, max_windows: u32, kinds: usize) {
    let check = |&seed: &u64| {
        println!("seed {seed}");
        let mut case = Case::new(seed, max_windows);
        let layout = case.pick(&LAYOUTS);
        let x = case.input(layout);
        let y = (0..case.rng.usize(1..=3)).try_fold(x, |x, _| case.op(x, kinds));
        y.map(|y| case.check_writes_and_reads(y)).is_ok()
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
        case.check_writes_and_reads(y);
    }
}

#[test]
fn a_scatter_lets_each_tuple_reach_each_element_once() {
    for seed in 0..100 {
        let mut case = Case::new(seed, 12);
        let x = case.input(Layout::Dense);
        let spec = case.fixture.builder.spec(x).clone();
        let indices = case.indices(x);
        let [count, depth] = case.fixture.builder.spec(indices).shape[..] else { unreachable!() };
        let updates = case.fixture.input(
            spec.dtype,
            &[&[count], &spec.shape[depth..]].concat(),
            Layout::Dense,
        );
        let options = ScatterOptions::from(Reduce::Replace).unique(true);
        let y = case.fixture.add(scatter_nd(options), &[x, indices, updates]);
        let reaches = |piece: Move| {
            let first = Fingerprint::of(piece.destination.lookup.as_ref()?.offset * TUPLE_WEIGHT);
            let axes =
                piece.destination.axes.iter().filter(|axis| axis.index_stride != Stride::ZERO);
            let tuples =
                axes.map(|axis| Fingerprint::along(axis.index_stride, axis.extent, TUPLE_WEIGHT));
            Some(writes(&piece) * first * tuples.product())
        };
        let tuples = Fingerprint::along(Stride::of(depth as i64), count as i64, TUPLE_WEIGHT);
        let expected = Fingerprint::along(Stride::UNIT, spec.storage_bytes() as i64, 1) * tuples;
        assert_eq!(
            case.moves(y).into_iter().filter_map(reaches).sum::<Fingerprint>(),
            expected,
            "seed {seed}"
        );
    }
}
