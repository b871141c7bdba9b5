//! Gathers and scatters whose tables exceed a binding, on a device that has addresses.
//!
//! Otherwise each window of the table takes a dispatch. Their indices are still bound.

use super::cut::StageId;
use super::{Cut, Move};
use crate::map::Stage;
use crate::plan::ir::{Binding, SlotTable};
use crate::types::DispatchLimits;

/// Kernels count addresses in 32 bits: bytes, or in a move of whole chunks, those.
const MAX_UNITS: i64 = 1 << 32;

impl Move {
    /// Whether a side that is looked up exceeds a binding, and both sides have addresses.
    pub(super) fn wants_addresses(&self, slots: &SlotTable, limits: &DispatchLimits) -> bool {
        let exceeds = |stage: &Stage, unit| !Binding::fits(stage.span(), unit, limits);
        let gathers = self.source.reads_data()
            && self.source.lookups().next().is_some()
            && exceeds(self.source.last(), self.source.source_bytes(self.unit));
        (gathers || (self.destination.lookup.is_some() && exceeds(&self.destination, self.unit)))
            && self.packed_shape.is_none()
            && self.source.slot.into_iter().chain([self.slot]).all(|slot| slots.has_address(slot))
    }

    /// As [`cut_for_move`](Self::cut_for_move), for a move that takes its data by address.
    pub(super) fn cut_for_addresses(&self, limits: &DispatchLimits) -> Option<Cut> {
        let unit = if self.unit == 16 && self.source.cast_from.is_none() { 16 } else { 1 };
        // That leaves room for the rest of a block.
        let wide = DispatchLimits { binding_bytes: MAX_UNITS * unit - (1 << 20), ..*limits };
        let sources = self.source.stages.iter().take_while(|stage| !stage.is_constant()).count();
        let mut stages = (0..sources).map(StageId::Source).chain([StageId::Destination]);
        self.cut_for_move(&wide).or_else(|| stages.find_map(|id| self.cut_for_indices(id, limits)))
    }
}
