//! Which unstored values read which parts of the caller's tensors, and so must be saved before a write there.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::graph::NodeId;
use crate::map::Slot;
use crate::plan::ir::Binding;

/// The end of each range, by its start and its reader.
type Ranges = BTreeMap<(u64, NodeId), u64>;

/// Ranges are grouped by the logarithm of their size. That bounds how far before a write one that
/// overlaps it can start, so a write need not look at every reader of its tensor.
#[derive(Default)]
pub struct Readers(FxHashMap<Slot, BTreeMap<u32, Ranges>>);

impl Readers {
    pub fn insert(&mut self, reader: NodeId, read: Binding) {
        // Scratch is never overwritten while a value needs it.
        if matches!(read.slot, Slot::Tensor(_)) {
            let ranges = self.0.entry(read.slot).or_default().entry(read.size.ilog2()).or_default();
            let end = ranges.entry((read.offset, reader)).or_default();
            *end = read.end().max(*end);
        }
    }

    /// Removes the readers of ranges that overlap `written`, and returns them.
    pub fn take(&mut self, written: Binding) -> Vec<NodeId> {
        let mut readers = Vec::new();
        for (&log, ranges) in self.0.get_mut(&written.slot).into_iter().flatten() {
            let starts = (written.offset.saturating_sub(2 << log), 0)..(written.end(), 0);
            let overlapping = ranges.range(starts).filter(|(_, end)| **end > written.offset);
            for key in overlapping.map(|(key, _)| *key).collect::<Vec<_>>() {
                ranges.remove(&key);
                readers.push(key.1);
            }
        }
        readers
    }
}
