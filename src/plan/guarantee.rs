//! The scratch that suffices for a program at every length, found without trying any.

use super::fuse::{Legality, Write, worst_case};
use super::ir::{Owner, PlanOptions, TensorSlot};
use super::kernels::{Target, calls, scatter};
use super::schedule::Reservation;
use crate::graph::{Graph, NodeKind};
use crate::map::{Map, Slot, View};
use crate::types::{DispatchLimits, MAX_ALIGNMENT};

/// A way to plan any run of a program within [`sizes`](Self::sizes).
pub struct Guarantee {
    pub(super) forced: Vec<bool>,
    pub(super) reservation: Reservation,
}

impl Guarantee {
    /// Takes the graph of [`Tape::widest`](crate::graph::Tape::widest).
    pub fn new(widest: &Graph, tensors: &[TensorSlot], options: &PlanOptions) -> Self {
        let limits = DispatchLimits::new(&options.limits);
        let mut worst = worst_case::find(widest, tensors, &limits, options.fuses);
        let (mut unowned, mut values) = (worst.slots.scratch.clone(), Vec::new());
        for &(slot, owner @ (Owner::Destination(id) | Owner::Spill(id))) in &worst.slots.owners {
            values.push((
                owner,
                std::mem::take(&mut unowned[slot]),
                Some(worst.lifetimes[id].clone()),
            ));
        }

        // An operand of a caller's kernel that is empty at some length is bound to a few bytes of scratch.
        let stand_ins = widest.nodes.iter().map(|node| match &node.kind {
            NodeKind::Call(call) => {
                call.bindings.iter().filter(|own| widest.nodes[own.id].varies).count()
            }
            _ => 0,
        });
        let stand_ins = stand_ins.max().unwrap_or(0) as u64 * limits.alignment as u64;
        // `split` takes a large map through scratch if it cannot cut it along its destination's axes.
        let detour = |map: &Map| {
            if limits.can_split_map(map) {
                0
            } else {
                (map.stages[0].size() * map.dtype.bytes()) as u64
            }
        };
        let target = Target::new(&mut worst.slots, options, None);
        let per_write = worst.writes.list.iter().map(|(write, _)| match write {
            Write::Map(to, source) if !to.stage.is_contiguous() => detour(source),
            // A slab of a value that is written over its source.
            &Write::Map(View { slot: Slot::Scratch(slot), .. }, _) => unowned[slot],
            Write::Scatter { destination, updates, reduction, weights, .. } => {
                let weights = weights.as_ref().map_or(0, |own| 4 * own.map.stages[0].size() as u64);
                detour(updates)
                    + weights
                    + scatter::max_scratch(destination, updates, *reduction, &target)
            }
            Write::Call(call) => {
                let copies = call.bindings.iter().map(|own| match own.slot {
                    Slot::Scratch(slot) => unowned[slot].next_multiple_of(MAX_ALIGNMENT),
                    _ => 0,
                });
                copies.sum::<u64>() + stand_ins + calls::max_scratch(&call.callee, &target)
            }
            _ => 0,
        });
        let reservation = Reservation::new(values, per_write.max().unwrap_or(0), options);
        Self { forced: worst.forced, reservation }
    }

    /// The bytes of each scratch area.
    pub fn sizes(&self) -> &[u64] {
        self.reservation.sizes()
    }
}
