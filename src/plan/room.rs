//! What one dispatch can reach.

use super::Binding;
use crate::Limits;
use crate::map::{Map, Region, Slot, Span, Stage};

/// The most indices in any stage of a dispatch, which keeps a shader's arithmetic below 2^31.
pub const MOST_INDICES: i64 = 1 << 30;

/// Keeps a dispatch far short of a desktop's watchdog, which allows two seconds. Even if each unit costs a
/// cache line, that is 8 GiB of traffic.
pub const MOST_UNITS: i64 = 1 << 27;

#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub binding_bytes: i64,
    alignment: i64,
    /// The most units that one dispatch may move.
    pub units: i64,
}

impl Room {
    pub fn new(limits: &Limits) -> Self {
        // Every kernel has a workgroup for 64 units or more, apart from tables, which count their own.
        let units = i64::from(limits.max_workgroups).pow(2) * 128 / 2;
        Self {
            binding_bytes: limits.max_binding_bytes as i64,
            alignment: limits.binding_alignment as i64,
            units: units.min(MOST_UNITS),
        }
    }

    /// Its ranges are as narrow as chunks allow, so they tell which values a write changes, on any device.
    pub fn unaligned(self) -> Self {
        Self { alignment: 16, ..self }
    }

    /// The smallest binding that has a span of `unit`-byte addresses, in whole chunks.
    pub fn bind(&self, slot: Slot, span: Span, unit: i64) -> Binding {
        let offset = (span.low * unit / self.alignment * self.alignment) as u64;
        let end = (((span.high + 1) * unit) as u64).next_multiple_of(16);
        Binding { slot, offset, size: end - offset, writes: false }
    }

    /// The bytes of a span, no more.
    pub fn exactly(slot: Slot, span: Span, unit: i64) -> Binding {
        let (offset, size) = ((span.low * unit) as u64, (span.len() * unit) as u64);
        Binding { slot, offset, size, writes: false }
    }

    pub fn holds(&self, span: Span, unit: i64) -> bool {
        self.bind(Slot::Scratch(0), span, unit).size <= self.binding_bytes as u64
    }

    /// The longest span that fits a binding wherever it starts.
    pub fn capacity(&self, unit: i64) -> i64 {
        (self.binding_bytes - self.alignment - 16) / unit
    }

    pub fn bind_region(&self, region: &Region) -> Binding {
        self.bind(region.slot, region.view.span(), region.dtype.bytes())
    }

    pub fn bind_indices(&self, stage: &Stage) -> Option<Binding> {
        let lookup = stage.lookup.as_ref()?;
        Some(self.bind(lookup.slot, stage.index_span()?, lookup.dtype.bytes()))
    }

    /// Everything that a map may read.
    pub fn reads(&self, map: &Map) -> impl Iterator<Item = Binding> {
        self.reads_in_units(map, map.dtype.bytes())
    }

    /// The same for a map whose addresses stand for `unit` bytes of its result.
    pub fn reads_in_units(&self, map: &Map, unit: i64) -> impl Iterator<Item = Binding> {
        let source =
            map.slot.map(|slot| self.bind(slot, map.last().span(), map.source_bytes(unit)));
        source.into_iter().chain(map.lookups().filter_map(|stage| self.bind_indices(stage)))
    }

    /// Whether a map's source needs no windows, or each run of its result reads a compact one.
    pub fn suits_any_order(&self, map: &Map) -> bool {
        let fits = map.stages.iter().all(|stage| stage.size() <= MOST_INDICES)
            && self.reads(map).all(|binding| binding.size <= self.binding_bytes as u64);
        fits || map.stages.iter().all(Stage::is_in_storage_order)
    }
}
