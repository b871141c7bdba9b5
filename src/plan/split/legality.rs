//! What this pass can cut, for fusion to keep to.

use crate::map::{Map, Stage, View};
use crate::plan::fuse::Legality;
use crate::plan::ir::Binding;
use crate::types::DispatchLimits;

impl Legality for DispatchLimits {
    /// Either nothing needs a window, or each run of the result reads a compact part of the source. Otherwise
    /// any window of the result might read from all over the source.
    fn can_split_map(&self, map: &Map) -> bool {
        let mut reads = Binding::read_by(map, map.dtype.bytes(), self.alignment);
        let fits = map.stages.iter().all(|stage| stage.size() <= Self::MAX_INDICES)
            && reads.all(|binding| binding.size <= self.binding_bytes as u64);
        fits || map.stages.iter().all(Stage::is_in_storage_order)
    }

    /// No window may have to split a tuple, or to visit tuples out of order.
    fn can_split_indices(&self, View { stage, dtype, .. }: &View) -> bool {
        let has_compact_tuples =
            stage.axes.last().is_some_and(|axis| axis.stride.linear.abs() <= 2);
        Binding::fits(stage.span(), dtype.bytes(), self)
            || (stage.is_in_storage_order() && has_compact_tuples)
    }

    fn would_overlap(&self, source: &Map, to: &View) -> bool {
        let written = Binding::of_view(to, self.alignment);
        Binding::read_by(source, source.dtype.bytes(), self.alignment)
            .any(|read| read.overlaps(&written))
    }
}
