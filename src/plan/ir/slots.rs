//! The slots of one plan.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::WordTable;
use crate::graph::{Graph, ImageUse, NodeId};
use crate::map::{Slot, Span, View};
use crate::types::{MAX_ALIGNMENT, Spec};

/// Where the storage of one of the caller's tensors lies.
#[derive(Clone, Copy, Debug, Default)]
pub struct TensorSlot {
    /// An index into the run's list of buffers.
    pub buffer: usize,
    pub offset: u64,
    pub bytes: u64,
    /// Whether it is staging memory, which a GPU reaches over a bus.
    pub is_staging: bool,
    /// Whether it is all of a host's buffer. That has no padding, and may not suit transfer commands.
    pub is_borrowed: bool,
    pub forbids_copy_from: bool,
    pub forbids_copy_to: bool,
    pub lacks_address: bool,
}

/// Aligned ranges, one after another in a staging buffer.
#[derive(Clone, Debug, Default)]
pub struct StagingLayout(pub Vec<Range<u64>>);

impl StagingLayout {
    fn of(specs: &[Spec]) -> Self {
        let mut layout = Self::default();
        specs.iter().for_each(|spec| _ = layout.add(spec.storage_bytes()));
        layout
    }

    /// Returns the index of the new range.
    pub fn add(&mut self, bytes: u64) -> usize {
        self.0.push(self.bytes()..self.bytes() + bytes);
        self.0.len() - 1
    }

    pub fn bytes(&self) -> u64 {
        self.0.last().map_or(0, |last| last.end.next_multiple_of(MAX_ALIGNMENT))
    }
}

/// The node whose value a scratch slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    /// It is computed there from the start.
    Destination(NodeId),
    Spill(NodeId),
}

/// The size and kind of every [`Slot`]. Any pass may name new scratch here, which gets its memory only when
/// the plan is scheduled, and none if no task uses it.
pub struct SlotTable<'a> {
    pub tensors: &'a [TensorSlot],
    /// The bytes of each [`Slot::Scratch`].
    pub scratch: Vec<u64>,
    /// The scratch that holds the value of a node, by its index. The rest serves a single write.
    pub owners: Vec<(usize, Owner)>,
    pub variables: StagingLayout,
    pub readback: StagingLayout,
    pub images: Vec<ImageUse>,
    /// A kernel adds to it with only a shared view of the slots.
    pub words: RefCell<WordTable>,
    writers: FxHashMap<Slot, usize>,
}

impl<'a> SlotTable<'a> {
    pub fn new(graph: &Graph, tensors: &'a [TensorSlot]) -> Self {
        let mut writers = FxHashMap::default();
        for view in (0..graph.nodes.len()).flat_map(|id| graph.destinations(id)) {
            *writers.entry(view.slot).or_default() += 1;
        }
        let [variables, readback] =
            [&graph.variables, &graph.downloads].map(|specs| StagingLayout::of(specs));
        let (scratch, owners, images) = (Vec::new(), Vec::new(), graph.images.clone());
        Self {
            tensors,
            scratch,
            owners,
            variables,
            readback,
            images,
            words: RefCell::default(),
            writers,
        }
    }

    pub fn new_scratch(&mut self, bytes: i64) -> Slot {
        self.scratch.push(bytes as u64);
        Slot::Scratch(self.scratch.len() - 1)
    }

    pub fn grow_scratch(&mut self, slot: Slot, bytes: i64) {
        if let Slot::Scratch(at) = slot {
            self.scratch[at] = self.scratch[at].max(bytes as u64);
        }
    }

    pub fn new_scratch_tensor(&mut self, spec: &Spec) -> View {
        View::whole(spec, self.new_scratch(spec.storage_bytes() as i64))
    }

    pub fn new_scratch_for(&mut self, owner: Owner, spec: &Spec) -> View {
        self.owners.push((self.scratch.len(), owner));
        self.new_scratch_tensor(spec)
    }

    /// How many of the graph's nodes may write a slot. Reads of a slot that none writes need no ordering.
    pub fn writers(&self, slot: Slot) -> usize {
        match slot {
            Slot::Tensor(_) => self.writers.get(&slot).copied().unwrap_or(0),
            Slot::Variable(_) | Slot::Words(0) => 0,
            _ => usize::MAX,
        }
    }

    /// Whether a span of `unit`-byte addresses can be written in whole chunks. The last chunk may run on
    /// into the padding of its slot.
    pub fn is_in_chunks(&self, slot: Slot, span: Span, unit: i64) -> bool {
        let end = (span.high + 1) * unit;
        span.low * unit % 16 == 0 && (end % 16 == 0 || self.is_padded_from(slot, end as u64))
    }

    /// Whether a slot's data ends at `end`, and the bytes up to the next multiple of 16 may be overwritten.
    pub fn is_padded_from(&self, slot: Slot, end: u64) -> bool {
        match slot {
            Slot::Tensor(at) => !self.tensors[at].is_borrowed && end == self.tensors[at].bytes,
            Slot::Scratch(at) => end == self.scratch[at],
            Slot::Readback(at) => self.readback.0[at].start + end == self.readback.0[at].end,
            Slot::Variable(_) | Slot::Verdict(_) | Slot::Words(_) | Slot::Lengths => false,
        }
    }

    pub fn is_staging(&self, slot: Slot) -> bool {
        matches!(slot, Slot::Variable(_) | Slot::Readback(_) | Slot::Words(0))
            || self.tensor(slot).is_staging
    }

    pub fn is_borrowed(&self, slot: Slot) -> bool {
        self.tensor(slot).is_borrowed
    }

    pub fn has_address(&self, slot: Slot) -> bool {
        !self.tensor(slot).lacks_address
    }

    /// Whether a slot holds a value only because that could not be read through its map.
    pub fn is_spill(&self, slot: Slot) -> bool {
        let Slot::Scratch(slot) = slot else { return false };
        let at = self.owners.binary_search_by_key(&slot, |own| own.0);
        at.is_ok_and(|at| matches!(self.owners[at].1, Owner::Spill(_)))
    }

    /// Whether a transfer command may go from one slot, or from nothing, to another.
    pub fn allows_transfer(&self, from: Option<Slot>, to: Slot) -> bool {
        from.is_none_or(|from| !self.tensor(from).forbids_copy_from)
            && !self.tensor(to).forbids_copy_to
    }

    /// The flags of a tensor's slot, or the default ones for any other kind of slot.
    fn tensor(&self, slot: Slot) -> TensorSlot {
        if let Slot::Tensor(at) = slot { self.tensors[at] } else { TensorSlot::default() }
    }
}
