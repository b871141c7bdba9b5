//! Tensors in memory.

use super::Stage;
use crate::types::{DType, Fault, Layout, Result, Spec};

/// A piece of device memory, by name. It starts where a binding can and, unless it is a host's, is
/// padded to a multiple of 16 bytes. Different slots never overlap while both are in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The storage of one of the caller's tensors.
    Tensor(usize),
    /// Memory that lives only while a plan runs.
    Scratch(usize),
    /// Staging memory that the host writes before each run.
    Variable(usize),
    /// Staging memory that the host reads after each run: a download or the timestamps.
    Readback(usize),
    /// The word in device memory in which a check reports, by the number of the check.
    Verdict(usize),
    /// Words that follow lengths. The host writes those of 0 to staging memory, and each load of lengths writes its own.
    Words(usize),
    /// The lengths that have been loaded from tensors, a word each.
    Lengths,
}

/// Where the elements of a tensor, or of a part of one, lie in a slot.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub slot: Slot,
    pub dtype: DType,
    /// A plain stage, with one axis for each of the tensor's.
    pub stage: Stage,
    /// A write to a whole packed tensor must also zero its spare lanes, those past an odd edge.
    pub is_whole_packed: bool,
}

/// Where one tensor lies within another.
#[derive(Clone, Debug)]
pub struct Placing {
    pub start: Vec<usize>,
    /// The distance between its elements along each axis. Missing ones are 1.
    pub step: Vec<usize>,
}

impl View {
    /// A tensor that fills a slot.
    pub fn whole(spec: &Spec, slot: Slot) -> Self {
        let is_whole_packed = spec.layout == Layout::Packed;
        Self { slot, dtype: spec.dtype, stage: Stage::storage(spec), is_whole_packed }
    }

    /// The part that has `shape` and begins at `start`.
    pub fn window(&self, start: &[usize], shape: &[usize]) -> Self {
        let stage = self.stage.window(start, shape);
        Self { is_whole_packed: self.is_whole_packed && stage == self.stage, stage, ..*self }
    }

    /// The same for elements that need not be neighbours.
    pub fn stepped_window(&self, Placing { start, step }: &Placing, shape: &[usize]) -> Self {
        let mut stage = self.stage.clone();
        for (axis, &extent) in shape.iter().enumerate() {
            stage.sample(
                axis,
                start[axis] as i64,
                step.get(axis).map_or(1, |&by| by as i64),
                extent as i64,
            );
        }
        Self {
            is_whole_packed: self.is_whole_packed && stage.extents().eq(self.stage.extents()),
            stage,
            ..*self
        }
    }

    pub fn check_writable(&self) -> Result<(), Fault> {
        let is_writable = self.stage.size() == 0 || self.stage.is_injective();
        if is_writable { Ok(()) } else { Err(Fault::DestinationOverlaps) }
    }
}
