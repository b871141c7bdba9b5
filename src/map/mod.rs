//! Index maps: for each element of a result, the element of a source that it copies, or a constant.
//!
//! Everything here counts in elements and is plain arithmetic. Shapes are checked before they get
//! this far, so that no `i64` overflows.

mod axis;
mod convert;
mod indexing;
mod merge;
mod stage;
mod step;

pub use axis::{Axis, Border, BorderMode};
pub use indexing::{Coordinate, IndexRule, IndexedAxis, Indexing, Lookup};
pub use stage::{Stage, gcd};
pub use step::{Span, Step};

use crate::{DType, Fault};

/// A piece of device memory, by name. It starts where a binding can and, unless it is a host's, is
/// padded to a multiple of 16 bytes. Different slots never overlap while both are in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The storage of one of the caller's tensors.
    Tensor(usize),
    /// Memory that lives only while a plan runs.
    Scratch(usize),
    /// A variable, which the host writes before each run.
    Inbox(usize),
    /// A download or a verdict, which the host reads after each run.
    Outbox(usize),
}

/// A tensor in memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub slot: Slot,
    pub dtype: DType,
    /// A plain stage, with one axis for each of the tensor's.
    pub view: Stage,
    /// Whether this is a whole packed tensor, whose lanes past an odd edge a write must zero.
    pub owns_texels: bool,
}

impl Region {
    /// The part of the region that has `shape` and begins at `start`.
    pub fn window(&self, start: &[usize], shape: &[usize]) -> Self {
        let view = self.view.window(start, shape);
        Self { owns_texels: self.owns_texels && view == self.view, view, ..*self }
    }

    pub fn check_writable(&self) -> Result<(), Fault> {
        if self.view.size() == 0 || self.view.is_injective() {
            Ok(())
        } else {
            Err(Fault::DestinationOverlaps)
        }
    }
}

/// A list of stages. The first takes a row-major index into the result, each hands the next a
/// row-major index into that one's axes, and the last gives an address in `slot`.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// `None` if the map ends in a constant.
    pub slot: Option<Slot>,
    /// The type of the result, and of every fill value.
    pub dtype: DType,
    /// The type in `slot`, if what is read there is cast.
    pub cast_from: Option<DType>,
    pub stages: Vec<Stage>,
}

impl Map {
    pub fn read(region: &Region) -> Self {
        Self {
            slot: Some(region.slot),
            dtype: region.dtype,
            cast_from: None,
            stages: vec![region.view.clone()],
        }
    }

    pub fn constant(dtype: DType, size: i64, fill: u64) -> Self {
        Self { slot: None, dtype, cast_from: None, stages: vec![Stage::constant(size, fill)] }
    }

    /// The map of a tensor with no elements.
    pub fn empty(dtype: DType) -> Self {
        Self::constant(dtype, 0, 0)
    }

    /// The map of an op with `stage` that is applied to this map's result.
    pub fn then(mut self, stage: Stage) -> Self {
        self.stages.insert(0, stage);
        self.simplify();
        self
    }

    /// Collapses and merges stages as far as they go.
    pub fn simplify(&mut self) {
        let mut at = 0;
        self.stages.iter_mut().for_each(Stage::collapse);
        loop {
            if self.stages[at].is_constant() {
                self.stages.truncate(at + 1);
                (self.slot, self.cast_from) = (None, None);
            }
            let Some(inner) = self.stages.get(at + 1) else { return };
            if let Some(mut merged) = merge::merge(&self.stages[at], inner) {
                merged.collapse();
                self.stages.splice(at..at + 2, [merged]);
                at = at.saturating_sub(1);
            } else {
                at += 1;
            }
        }
    }

    /// The bytes in the source that `bytes` of the result come from.
    pub fn source_bytes(&self, bytes: i64) -> i64 {
        bytes / self.dtype.bytes() * self.cast_from.unwrap_or(self.dtype).bytes()
    }

    pub fn last(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    pub fn lookups(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(|stage| stage.lookup.is_some())
    }

    /// The result as a tensor of `shape` that already lies in memory, if it is one.
    pub fn as_region(&self, shape: &[usize]) -> Option<Region> {
        let ([stage], Some(slot), None) = (&self.stages[..], self.slot, self.cast_from) else {
            return None;
        };
        let mut stage = stage.clone();
        stage.collapse();
        let view = merge::merge(&Stage::dense(shape), &stage)?;
        (view.is_plain() && view.axes.len() == shape.len()).then_some(Region {
            slot,
            dtype: self.dtype,
            view,
            owns_texels: false,
        })
    }

    /// Whether it is certain that the map reads no element of `region`, although it may read around it.
    pub fn passes_between(&self, region: &Region) -> bool {
        // A write to a whole packed tensor also zeroes the lanes between its elements.
        !region.owns_texels
            && self
                .lookups()
                .all(|stage| stage.lookup.as_ref().is_none_or(|lookup| lookup.slot != region.slot))
            && self.cast_from.unwrap_or(self.dtype).size() == region.dtype.size()
            && self.last().interleaves_with(&region.view)
    }

    /// Whether every element of the result already lies where `region` wants it.
    pub fn is_at(&self, region: &Region) -> bool {
        if self.slot != Some(region.slot) || self.dtype != region.dtype {
            return false;
        }
        if self.cast_from.is_none() && matches!(&self.stages[..], [only] if *only == region.view) {
            return true;
        }
        let (mut own, mut wanted) = (self.clone(), Self::read(region));
        own.simplify();
        wanted.simplify();
        own == wanted
    }
}
