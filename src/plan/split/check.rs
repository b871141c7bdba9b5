//! `bounds: error`: judging every index tuple, and what the verdict means.

use super::{Move, Piece, Splitter};
use crate::graph::Step;
use crate::map::{Axis, Indexing, Map, Slot, Stage, Stride, View};
use crate::plan::ir::Binding;
use crate::types::{DispatchLimits, Error, MAX_ALIGNMENT, MAX_RANK};

/// As many of an op's tuples as one dispatch can judge.
#[derive(Debug)]
pub struct IndexCheck {
    /// Looks up each tuple, and addresses nothing.
    pub tuples: Stage,
    /// The word that gets the number of the first bad tuple.
    pub verdict: Binding,
}

/// How the host turns the word of one [`IndexCheck`] into an error.
#[derive(Clone, Debug)]
pub struct Verdict {
    step: Step,
    is_start: bool,
    tuple_shape: Vec<usize>,
    first_tuple: usize,
    /// Where the word is copied to in the readback buffer.
    pub offset: u64,
}

impl Verdict {
    /// The distance between two words, on the device and in the readback buffer.
    pub const SPACING: u64 = MAX_ALIGNMENT;
    /// What each word is set to before a run, and what stays there if every index is in range.
    pub const PASSED: u32 = u32::MAX;

    pub fn error(&self, word: u32) -> Option<Error> {
        let mut rest = (word != Self::PASSED).then(|| self.first_tuple + word as usize)?;
        let mut position = self.tuple_shape.clone();
        for coordinate in position.iter_mut().rev() {
            (rest, *coordinate) = (rest / *coordinate, rest % *coordinate);
        }
        let Step { index: step, op } = self.step;
        Some(Error::IndexOutOfRange { step, op, position, is_start: self.is_start })
    }
}

pub fn split(splitter: &mut Splitter, indices: &View, indexing: &Indexing, step: Step) {
    let nowhere = Stage::plain(0, vec![Axis::new(1, Stride::ZERO); MAX_RANK]);
    let mut tuples = indexing.tuples().stage(&nowhere, Some(indices));
    // Nothing is addressed, so one window serves for an axis of any length.
    for coordinate in tuples.lookup.iter_mut().flat_map(|lookup| &mut lookup.coordinates) {
        coordinate.count = coordinate.count.min(DispatchLimits::MAX_INDICES);
    }

    // The tuples are cut like those of a scatter that has nothing to write.
    let (limits, mut first_tuple) = (splitter.limits, 0);
    let nothing = Map::constant(indices.dtype, tuples.size(), 0);
    let whole = Move::new(indices.slot, tuples, nothing);
    let pieces = whole.split(|piece| piece.cut_for_tuples(&limits, limits.units));
    for Move { destination: tuples, .. } in pieces {
        let readback = &mut splitter.slots.readback;
        let (offset, slot) = (readback.bytes(), Slot::Verdict(splitter.pieces.verdicts.len()));
        readback.add(4);
        let (is_start, tuple_shape) = (indexing.is_start, indexing.tuple_shape());
        splitter.pieces.verdicts.push(Verdict { step, is_start, tuple_shape, first_tuple, offset });
        first_tuple += tuples.size() as usize;
        let verdict = Binding { slot, offset: 0, size: 4, writes: true };
        splitter.push(Piece::Check(Box::new(IndexCheck { tuples, verdict })));
    }
}
