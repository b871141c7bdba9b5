//! Ranges of memory.

use crate::map::{Map, Sampler, Slot, Span, Stage, View};
use crate::types::DispatchLimits;

/// The bytes that a command binds or copies. `M` is a [`Slot`] until slots have been placed in buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding<M = Slot> {
    pub slot: M,
    pub offset: u64,
    pub size: u64,
    pub writes: bool,
}

impl<M: Copy + PartialEq> Binding<M> {
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.slot == other.slot && self.offset < other.end() && other.offset < self.end()
    }

    pub fn for_writing(self) -> Self {
        Self { writes: true, ..self }
    }

    /// The least range that covers this and another of the same memory.
    pub fn hull(self, other: Self) -> Self {
        let offset = self.offset.min(other.offset);
        Self { offset, size: self.end().max(other.end()) - offset, ..self }
    }
}

impl Binding {
    /// Exactly the bytes of a span of `unit`-byte addresses.
    pub fn exact(slot: Slot, span: Span, unit: i64) -> Self {
        let [offset, size] = [span.low, span.len()].map(|units| (units * unit) as u64);
        Self { slot, offset, size, writes: false }
    }

    /// The same, widened to start on `alignment`, a power of two, and to end on a chunk.
    pub fn aligned(slot: Slot, span: Span, unit: i64, alignment: i64) -> Self {
        let offset = ((span.low.max(0) * unit) & !(alignment - 1)) as u64;
        let end = (((span.high + 1) * unit) as u64).next_multiple_of(16);
        Self { slot, offset, size: end - offset, writes: false }
    }

    /// Whether a span fits one binding.
    pub fn fits(span: Span, unit: i64, limits: &DispatchLimits) -> bool {
        Self::aligned(Slot::Scratch(0), span, unit, limits.alignment).size
            <= limits.binding_bytes as u64
    }

    pub fn of_view(view: &View, alignment: i64) -> Self {
        Self::aligned(view.slot, view.stage.span(), view.dtype.bytes(), alignment)
    }

    /// The indices that a stage looks up.
    pub fn of_indices(stage: &Stage, alignment: i64) -> Option<Self> {
        let lookup = stage.lookup.as_ref()?;
        Some(Self::aligned(lookup.slot, stage.index_span()?, lookup.dtype.bytes(), alignment))
    }

    /// Everything that a map may read, if each of its addresses stands for `unit` bytes of its result.
    pub fn read_by(map: &Map, unit: i64, alignment: i64) -> impl Iterator<Item = Self> {
        let converted = map.conversion.as_ref().map(|_| {
            let read = |(own, length): &(Map, i64)| {
                Self::read_in_runs(own, own.dtype.bytes(), *length, alignment).collect::<Vec<_>>()
            };
            let whole =
                map.sampler().into_iter().flat_map(Sampler::whole_operands).map(|own| (own, 1));
            map.operands().into_iter().chain(whole).flat_map(|own| read(&own)).collect::<Vec<_>>()
        });
        Self::read_in_runs(map, map.source_bytes(unit), 1, alignment)
            .chain(converted.into_iter().flatten())
    }

    /// The same for a map with no conversion, where `length` units are read from each address on.
    pub fn read_in_runs(
        map: &Map,
        unit: i64,
        length: i64,
        alignment: i64,
    ) -> impl Iterator<Item = Self> {
        let source = map
            .slot
            .map(|slot| Self::aligned(slot, map.last().span().in_runs_of(length), unit, alignment));
        let indices = map.lookups().filter_map(move |stage| Self::of_indices(stage, alignment));
        source.into_iter().chain(indices)
    }
}
