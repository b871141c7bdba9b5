//! Finds large scratch that only small, unstored values keep alive, such as a few rows of an updated tensor.
//! Spilling those frees it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::graph::NodeId;

/// Until this much scratch is pinned, it costs less than the dispatches that would free it.
const TOLERATED_BYTES: u64 = 1 << 20;

/// A value that has at most half of the bytes of the slot that it reads.
#[derive(Clone, Copy)]
struct SmallValue {
    id: NodeId,
    bytes: u64,
    last_user: NodeId,
}

#[derive(Clone, Default)]
struct Holders {
    /// The last node that uses any of the slot's other holders.
    needed_until: NodeId,
    small: Vec<SmallValue>,
}

#[derive(Default)]
pub struct Pins {
    by_slot: Vec<Holders>,
    /// The slots that have small holders, by when the others may be finished.
    due: BinaryHeap<Reverse<(NodeId, usize)>>,
    pinned_bytes: u64,
    pinning: Vec<SmallValue>,
}

impl Pins {
    /// Notes a value that reads a scratch slot. `bytes` is `None` if the value is stored there.
    pub fn add(
        &mut self,
        id: NodeId,
        bytes: Option<u64>,
        last_user: NodeId,
        slot: usize,
        slots: &[u64],
    ) {
        self.by_slot.resize(self.by_slot.len().max(slot + 1), Holders::default());
        let holders = &mut self.by_slot[slot];
        let Some(bytes) = bytes.filter(|bytes| 2 * bytes <= slots[slot]) else {
            holders.needed_until = holders.needed_until.max(last_user);
            return;
        };
        if holders.small.is_empty() {
            self.due.push(Reverse((holders.needed_until, slot)));
        }
        holders.small.push(SmallValue { id, bytes, last_user });
    }

    /// The values to spill before the node `now` takes more scratch.
    pub fn take(&mut self, now: NodeId, slots: &[u64]) -> Vec<NodeId> {
        while let Some(&Reverse((_, slot))) = self.due.peek().filter(|due| due.0.0 <= now) {
            self.due.pop();
            let holders = &mut self.by_slot[slot];
            if holders.needed_until > now {
                self.due.push(Reverse((holders.needed_until, slot)));
                continue;
            }
            let mut small = std::mem::take(&mut holders.small);
            small.retain(|value| value.last_user > now);
            if !small.is_empty()
                && 2 * small.iter().map(|value| value.bytes).sum::<u64>() <= slots[slot]
            {
                self.pinned_bytes += slots[slot];
                self.pinning.extend(small);
            }
        }
        if self.pinned_bytes <= TOLERATED_BYTES {
            return Vec::new();
        }
        self.pinned_bytes = 0;
        self.pinning.drain(..).filter(|value| value.last_user > now).map(|value| value.id).collect()
    }
}
