//! What this pass can cut, for fusion to keep to.

use super::conversion;
use crate::map::{Map, Stage, View};
use crate::plan::fuse::Legality;
use crate::plan::ir::{Binding, SlotTable};
use crate::types::{DispatchLimits, Layout, Spec};

impl Legality for DispatchLimits {
    /// Either nothing needs a window, or each run of the result reads a compact part of the source. Otherwise
    /// any window of the result might read from all over the source.
    fn can_split_map(&self, map: &Map) -> bool {
        if map.conversion.is_some() {
            return conversion::can_split_anyhow(map, self);
        }
        let mut reads = Binding::read_by(map, map.dtype.bytes(), self.alignment);
        let fits = map.stages.iter().all(|stage| stage.size() <= Self::MAX_INDICES)
            && reads.all(|binding| binding.size <= self.binding_bytes as u64);
        fits || map.stages.iter().all(Stage::is_in_storage_order)
    }

    fn can_split_conversion(&self, map: &Map) -> bool {
        conversion::can_split_in_order(map, self)
    }

    fn can_bind_conversion(&self, map: &Map, scatters: bool) -> bool {
        conversion::can_bind(map, scatters, self)
    }

    fn can_bind_taps(&self, map: &Map) -> bool {
        conversion::can_bind_taps(map, self)
    }

    fn can_write_texels(&self, map: &Map, channels: i64) -> bool {
        conversion::can_write_texels(map, channels, self)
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
        let mut reads = Binding::read_by(source, source.dtype.bytes(), self.alignment);
        reads.any(|read| read.overlaps(&written))
            && !(source.is_disjoint_from(to) && loads_around(source, to, self.alignment))
    }

    fn fits_binding(&self, bytes: u64) -> bool {
        bytes <= self.max_span(1) as u64
    }

    /// A kernel sees a whole tensor from the start of its binding. It writes whole words and texels, so a
    /// destination must share none with its neighbours.
    fn bindable(
        &self,
        spec: &Spec,
        value: &Map,
        written: Option<&View>,
        slots: &SlotTable,
    ) -> Option<View> {
        let stage = Stage { offset: value.last().offset, ..Stage::storage(spec) };
        let view = View { slot: value.slot?, dtype: spec.dtype, stage, is_whole_packed: false };
        let start = view.stage.offset * spec.dtype.bytes();
        let end = start as u64 + spec.storage_bytes();
        let shares_nothing = written.is_none_or(|written| {
            (spec.layout == Layout::Dense || written.is_whole_packed)
                && (end.is_multiple_of(4) || slots.is_padded_from(view.slot, end))
        });
        (shares_nothing && start % self.alignment == 0 && value.is_stored_in(&view)).then_some(view)
    }

    fn kernel_range(&self, view: &View, is_by_address: bool) -> Option<Binding> {
        let exact = Binding::exact(view.slot, view.stage.span(), view.dtype.bytes());
        let offset = exact.offset & !(self.alignment as u64 - 1);
        let size = exact.end().next_multiple_of(4) - offset;
        (is_by_address || size <= self.kernel_binding_bytes).then_some(Binding {
            offset,
            size,
            ..exact
        })
    }
}

/// Whether a kernel that reads `source` loads no byte of `to`, which lies between its rows.
///
/// A kernel also loads what it does not use: the first chunk of its binding, and unless it moves whole chunks, the
/// words beside a row.
fn loads_around(source: &Map, to: &View, alignment: i64) -> bool {
    let unit = to.dtype.bytes();
    let is_in_blocks = |stage: &Stage, bytes: i64| {
        let mut rows = stage.clone();
        rows.collapse_fully();
        rows.is_strided() && rows.widened(bytes / unit).is_some()
    };
    let is_exact = source.stages.len() == 1
        && source.cast_from.is_none()
        && is_in_blocks(source.last(), alignment)
        && is_in_blocks(&to.stage, 16);
    is_exact || source.last().keeps_away_from(&to.stage, (alignment + 16) / unit)
}
