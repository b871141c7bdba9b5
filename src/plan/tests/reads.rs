//! Which element each output element is read from. Samples are followed back through the planned moves, and
//! through the ops' definitions.

use super::case::Case;
use crate::map::{Axis, Slot, Stage};
use crate::ops::PadMode;
use crate::plan::split::Move;
use crate::types::{Layout, Scalar, Spec};

/// An op, as far as its definition needs.
#[derive(Debug)]
pub enum Applied {
    Slice(Vec<i64>),
    Step(Vec<i64>),
    /// The padding before each axis. Without a mode, the border is 1.
    Pad(Vec<i64>, Option<PadMode>),
    Reshape,
    /// Copies of the operand, end to end.
    Repeat,
    Reverse(usize),
    Roll(usize, i64),
    Transpose(Vec<i64>),
    /// The slot of the indices, and the length of a tuple.
    Gather(Slot, usize),
}

/// Where a byte comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Origin {
    Input { byte: i64 },
    Constant(u8),
}

/// What an index tensor is taken to hold at `address`, for an axis of `length`.
fn index_at(slot: Slot, address: i64, length: i64) -> i64 {
    let Slot::Tensor(tensor) = slot else { panic!("{slot:?} has no given indices") };
    fastrand::Rng::with_seed(address as u64 * 16 + tensor as u64).i64(0..length)
}

fn storage_address(spec: &Spec, at: &[i64]) -> i64 {
    let row_major = |at: &[i64], shape: &[usize]| {
        at.iter().zip(shape).fold(0, |sum, (at, &length)| sum * length as i64 + at)
    };
    if spec.layout == Layout::Dense {
        return row_major(at, &spec.shape);
    }
    let mut outer = at.to_vec();
    let (column, row) = (outer.pop().unwrap_or(0), outer.pop().unwrap_or(0));
    outer.extend([row / 2, column / 2, row % 2 * 2 + column % 2]);
    row_major(&outer, &spec.layout.storage_shape(&spec.shape))
}

/// The operand's coordinates for those of the result, or `None` in a constant border.
fn by_definition(applied: &Applied, [from, to]: &[Vec<i64>; 2], at: Vec<i64>) -> Option<Vec<i64>> {
    let each = |along: &dyn Fn(usize, i64, i64) -> Option<i64>| {
        (0..at.len()).map(|axis| along(axis, at[axis], from[axis])).collect()
    };
    match *applied {
        Applied::Slice(ref start) => each(&|axis, at, _| Some(start[axis] + at)),
        Applied::Step(ref step) => each(&|axis, at, _| Some(step[axis] * at)),
        Applied::Repeat => each(&|_, at, length| Some(at % length)),
        Applied::Reverse(along) => {
            each(&|axis, at, length| Some(if axis == along { length - 1 - at } else { at }))
        }
        Applied::Roll(along, shift) => each(&|axis, at, length| {
            Some((at - shift * i64::from(axis == along)).rem_euclid(length))
        }),
        // No padding is as wide as its axis.
        Applied::Pad(ref before, mode) => each(&|axis, at, length| {
            let at = at - before[axis];
            let edge = at.clamp(0, length - 1);
            Some(match mode {
                _ if at == edge => at,
                None => return None,
                Some(PadMode::Edge) => edge,
                Some(PadMode::Wrap) => at.rem_euclid(length),
                Some(PadMode::Reflect) => 2 * edge - at,
                Some(PadMode::Symmetric) => 2 * edge - at + (at - edge).signum(),
            })
        }),
        Applied::Transpose(ref perm) => {
            each(&|axis, _, _| Some(at[perm.iter().position(|&own| own == axis as i64)?]))
        }
        Applied::Reshape => {
            let index = at.iter().zip(to).fold(0, |index, (at, length)| index * length + at);
            Some(
                (0..from.len())
                    .map(|axis| index / from[axis + 1..].iter().product::<i64>() % from[axis])
                    .collect(),
            )
        }
        Applied::Gather(slot, depth) => {
            let tuple = (0..depth)
                .map(|axis| index_at(slot, at[0] * depth as i64 + axis as i64, from[axis]));
            Some(tuple.chain(at[1..].iter().copied()).collect())
        }
    }
}

/// The index at which a destination has an address, if any. It tries each axis's nearest positions, widest
/// axis first.
fn index_of(destination: &Stage, address: i64) -> Option<i64> {
    fn search(axes: &[(Axis, i64)], rest: i64) -> Option<i64> {
        let Some((&(axis, weight), inner)) = axes.split_first() else {
            return (rest == 0).then_some(0);
        };
        let near = rest.checked_div(axis.stride.linear).unwrap_or(0).clamp(0, axis.extent - 1);
        let mut positions = (near - 2..=near + 2).filter(|at| (0..axis.extent).contains(at));
        positions.find_map(|at| Some(at * weight + search(inner, rest - axis.stride.at(at))?))
    }
    let span = Some(destination.span()).filter(|span| (span.low..=span.high).contains(&address));
    let weights = Stage::row_major(span.map(|_| destination.extents())?).axes;
    let mut axes: Vec<_> = destination
        .axes
        .iter()
        .copied()
        .zip(weights.iter().map(|axis| axis.stride.linear))
        .collect();
    axes.sort_by_key(|(axis, _)| -axis.stride.linear.abs());
    search(&axes, address - destination.offset)
}

/// What the last of `moves` to write a byte puts there. Earlier ones explain what that one reads.
fn by_plan(moves: &[Move], slot: Slot, byte: i64) -> Origin {
    if slot == Slot::Tensor(0) {
        return Origin::Input { byte };
    }
    'moves: for (at, piece) in
        moves.iter().enumerate().rev().filter(|(_, piece)| piece.slot == slot)
    {
        let Some(mut index) = index_of(&piece.destination, byte / piece.unit) else { continue };
        let mut piece = piece.clone();
        piece.follow_lanes();
        for stage in &piece.source.stages {
            let Some(mut address) = stage.address(index) else {
                return Origin::Constant(stage.fill.to_le_bytes()[(byte % 8) as usize]);
            };
            if let Some(lookup) = &stage.lookup {
                let axes =
                    stage.axes.iter().map(|axis| Axis { stride: axis.index_stride, ..*axis });
                let tuple = Stage::plain(lookup.offset, axes.collect()).address(index).unwrap();
                for entry in &lookup.coordinates {
                    match index_at(lookup.slot, tuple + entry.at, entry.length) - entry.first {
                        position if (0..entry.count).contains(&position) => {
                            address += entry.stride.at(position)
                        }
                        _ => continue 'moves,
                    }
                }
            }
            index = address;
        }
        return by_plan(
            &moves[..at],
            piece.source.slot.unwrap(),
            index * piece.unit + byte % piece.unit,
        );
    }
    panic!("nothing writes byte {byte} of {slot:?}");
}

/// Compares the two for one byte of some elements, many of them at the ends of axes.
pub fn check(output: Slot, spec: &Spec, moves: &[Move], case: &mut Case) {
    let (input, size) = (case.fixture.builder.spec(0), spec.dtype.bytes());
    for _ in 0..16 {
        let rng = &mut case.rng;
        let along = |&length: &usize| {
            [0, length - 1, rng.usize(..length), rng.usize(..length)][rng.usize(..4)] as i64
        };
        let (at, byte) = (spec.shape.iter().map(along).collect::<Vec<_>>(), rng.i64(0..size));
        let source = case
            .applied
            .iter()
            .rev()
            .try_fold(at.clone(), |at, (op, shapes)| by_definition(op, shapes, at));
        let expected = match source {
            Some(source) => Origin::Input { byte: storage_address(input, &source) * size + byte },
            None => Origin::Constant(Scalar::from(1).to_bytes(spec.dtype).unwrap()[byte as usize]),
        };
        let planned = by_plan(moves, output, storage_address(spec, &at) * size + byte);
        assert_eq!(planned, expected, "at {at:?}, after {:?}", case.applied);
    }
}
