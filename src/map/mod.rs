//! Index maps: for each element of a result, the element of a source that it copies, or a constant.
//!
//! Everything here counts in elements and is plain arithmetic. Shapes are checked before they get
//! this far, so that no `i64` overflows.

mod axis;
mod conversion;
mod filter;
mod formula;
mod indexing;
mod mask;
mod merge;
mod sampler;
mod stage;
mod stride;
#[cfg(test)]
mod tests;
mod units;
mod view;

pub use axis::{Axis, Border, BorderMode};
pub use conversion::{Conversion, OPERANDS};
pub use filter::{Resize, ResizedAxis, Taps};
pub use formula::{Arithmetic, Formula};
pub use indexing::{Coordinate, IndexRule, IndexedAxis, Indexing, Lookup};
pub use mask::{MAX_MASKS, Mask, MaskRule};
pub use merge::merge;
pub use sampler::{Resampling, Sampler, TexelMemory, Texels};
pub use stage::{Stage, gcd};
pub use stride::{Span, Stride};
pub use view::{Placing, Slot, View};

use std::sync::Arc;

use crate::types::DType;

/// A list of stages. The first takes a row-major index into the result, each hands the next a
/// row-major index into that one's axes, and the last gives an address in `slot`.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    /// `None` if the map ends in a constant or a conversion.
    pub slot: Option<Slot>,
    /// The type of the result, and of every fill value.
    pub dtype: DType,
    /// The type in `slot`, if what is read there is cast.
    pub cast_from: Option<DType>,
    /// If set, the last stage gives an index into its results rather than an address.
    pub conversion: Option<Arc<Conversion>>,
    pub stages: Vec<Stage>,
}

impl Map {
    pub fn read(view: &View) -> Self {
        let stages = vec![view.stage.clone()];
        Self { slot: Some(view.slot), dtype: view.dtype, cast_from: None, conversion: None, stages }
    }

    pub fn constant(dtype: DType, size: i64, fill: u64) -> Self {
        let stages = vec![Stage::constant(size, fill)];
        Self { slot: None, dtype, cast_from: None, conversion: None, stages }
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
                (self.slot, self.cast_from, self.conversion) = (None, None, None);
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

    /// The type in its slot.
    pub fn stored_dtype(&self) -> DType {
        self.cast_from.unwrap_or(self.dtype)
    }

    /// The map of what it reads, before any cast. Its fill values stay as they are.
    pub fn without_cast(self) -> Self {
        Self { dtype: self.stored_dtype(), cast_from: None, ..self }
    }

    /// Its one stage with an axis for each of `shape`, if it has one that is plain.
    fn plain_stage(&self, shape: &[usize]) -> Option<Stage> {
        let [only] = &self.stages[..] else { return None };
        let mut only = only.clone();
        only.collapse();
        merge::merge(&Stage::dense(shape), &only)
            .filter(|own| own.is_plain() && own.axes.len() == shape.len())
    }

    /// The bytes in the source that `bytes` of the result come from.
    pub fn source_bytes(&self, bytes: i64) -> i64 {
        bytes / self.dtype.bytes() * self.stored_dtype().bytes()
    }

    /// Whether it reads its slot at all. Narrowing can leave nothing but a border.
    pub fn reads_data(&self) -> bool {
        self.slot.is_some() && !self.stages.iter().any(Stage::is_constant)
    }

    pub fn last(&self) -> &Stage {
        &self.stages[self.stages.len() - 1]
    }

    pub fn lookups(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter().filter(|stage| stage.lookup.is_some())
    }

    /// The slots of its data and its indices, and those of its conversion's operands.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        fn own(map: &Map) -> impl Iterator<Item = Slot> {
            map.lookups().flat_map(|stage| &stage.lookup).map(|lookup| lookup.slot).chain(map.slot)
        }
        let whole = self.sampler().into_iter().flat_map(Sampler::whole_operands);
        let operands = self.conversion.iter().flat_map(|own| own.operands());
        operands.chain([self]).flat_map(own).chain(whole.flat_map(|map| Vec::from_iter(own(&map))))
    }

    /// The result as a tensor of `shape` that already lies in memory, if it is one.
    pub fn as_view(&self, shape: &[usize]) -> Option<View> {
        let slot = self.slot.filter(|_| self.cast_from.is_none())?;
        Some(View {
            slot,
            dtype: self.dtype,
            stage: self.plain_stage(shape)?,
            is_whole_packed: false,
        })
    }

    /// Whether it is certain that the map reads no element of `view`, although it may read around it.
    pub fn is_disjoint_from(&self, view: &View) -> bool {
        // A write to a whole packed tensor also zeroes the lanes between its elements.
        !view.is_whole_packed
            && self.conversion.is_none()
            && self.lookups().flat_map(|stage| &stage.lookup).all(|lookup| lookup.slot != view.slot)
            && self.stored_dtype().size() == view.dtype.size()
            && self.last().interleaves_with(&view.stage)
    }

    /// Whether every element of the result already lies where `view` wants it.
    pub fn is_stored_in(&self, view: &View) -> bool {
        if self.slot != Some(view.slot) || self.dtype != view.dtype {
            return false;
        }
        if self.cast_from.is_none() && matches!(&self.stages[..], [only] if *only == view.stage) {
            return true;
        }
        let (mut own, mut wanted) = (self.clone(), Self::read(view));
        own.simplify();
        wanted.simplify();
        own == wanted
    }
}
