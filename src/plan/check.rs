//! `bounds: error`: a dispatch that judges every index tuple, and what its verdict means.

use super::emitter::Emitter;
use super::job::Job;
use super::kernel::{Words, forms};
use super::room::MOST_INDICES;
use super::task::{SmallCheck, Work};
use super::{Binding, Command, Shader};
use crate::Error;
use crate::map::{Axis, Indexing, Map, Region, Slot, Stage, Step};

/// One dispatch's share of an op's index tuples.
#[derive(Clone, Debug)]
pub struct Check {
    step: super::Step,
    tuple_shape: Vec<usize>,
    first_tuple: usize,
    /// Where its verdict lies in the outbox.
    pub offset: u64,
}

impl Check {
    /// What the host sets each verdict to, and what stays there if every index is in range.
    pub const PASSED: u32 = u32::MAX;

    pub fn error(&self, verdict: u32) -> Option<Error> {
        let mut rest = (verdict != Self::PASSED).then(|| self.first_tuple + verdict as usize)?;
        let mut position = self.tuple_shape.clone();
        for coordinate in position.iter_mut().rev() {
            (rest, *coordinate) = (rest / *coordinate, rest % *coordinate);
        }
        Some(Error::IndexOutOfRange { step: self.step.index, op: self.step.op, position })
    }
}

impl Emitter<'_> {
    pub fn check(&mut self, indexing: &Indexing, indices: Option<&Region>, step: super::Step) {
        if let Some(indices) = indices {
            self.or_general((), |emitter, ()| emitter.check_tuples(indexing, indices, step));
        }
    }

    fn check_tuples(&mut self, indexing: &Indexing, indices: &Region, step: super::Step) {
        let nowhere = Stage::view(0, vec![Axis::new(1, Step::ZERO); crate::MAX_RANK]);
        let mut tuples = indexing.tuples().stage(&nowhere, Some(indices));
        // Nothing is addressed, so one window serves for an axis of any length.
        for coordinate in tuples.lookup.iter_mut().flat_map(|lookup| &mut lookup.coordinates) {
            coordinate.count = coordinate.count.min(MOST_INDICES);
        }

        let (room, mut first_tuple) = (self.room, 0);
        let nothing = Map::constant(indices.dtype, tuples.size(), 0);
        for piece in Job::new(indices.slot, tuples, nothing)
            .split(|job| job.cut_for_tuples(&room, room.units))
        {
            let mut tuples = piece.target;
            let (offset, slot) = (self.outbox.bytes(), Slot::Outbox(self.outbox.add(4)));
            let verdict = Binding { slot, offset: 0, size: 4, writes: true };
            let indices = self.bind_indices(&mut tuples);
            let form = self.form(forms::TUPLES, &tuples);
            let mut words = Words::of([tuples.size()]);
            words.stage(form, &tuples);
            let (kernel, count) =
                (self.kernel(Shader::CheckIndices, &[form.bits()]), tuples.size());
            let alone = self.sized(kernel, [None, Some(verdict), None, indices], words, count);
            self.add(match indices.filter(|_| count <= SmallCheck::MOST_TUPLES) {
                Some(indices) => {
                    Work::Check(Box::new(SmallCheck { alone, tuples, verdict, indices }))
                }
                None => Work::Command(Box::new(Command::Dispatch(alone))),
            });
            self.checks.push(Check {
                step,
                tuple_shape: indexing.tuple_shape(),
                first_tuple,
                offset,
            });
            first_tuple += count as usize;
        }
    }
}
