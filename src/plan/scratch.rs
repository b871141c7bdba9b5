//! Lets scratch slots whose lifetimes do not overlap share memory.

use std::collections::BTreeSet;

use super::Plan;
use crate::map::Slot;

pub fn share(plan: &mut Plan) {
    let mut last_use = vec![0; plan.scratch.len()];
    for (at, command) in plan.commands.iter().enumerate() {
        for binding in command.bindings() {
            if let Slot::Scratch(slot) = binding.slot {
                last_use[slot] = at;
            }
        }
    }

    let mut shared_bytes: Vec<u64> = Vec::new();
    let mut shared_of = vec![None; plan.scratch.len()];
    let mut free: BTreeSet<(u64, usize)> = BTreeSet::new();
    for (at, command) in plan.commands.iter_mut().enumerate() {
        let mut ended = Vec::new();
        command.for_each_binding(|binding| {
            let Slot::Scratch(slot) = binding.slot else { return };
            let shared = *shared_of[slot].get_or_insert_with(|| {
                let bytes = plan.scratch[slot].next_multiple_of(16);
                // The smallest that is large enough, or else the largest, which then grows.
                let best = free.range((bytes, 0)..).next().or(free.last()).copied();
                let (old_bytes, shared) = best.unwrap_or((0, shared_bytes.len()));
                free.remove(&(old_bytes, shared));
                shared_bytes.resize(shared_bytes.len().max(shared + 1), 0);
                shared_bytes[shared] = old_bytes.max(bytes);
                shared
            });
            if last_use[slot] == at {
                ended.push(shared);
            }
            binding.slot = Slot::Scratch(shared);
        });
        free.extend(ended.into_iter().map(|shared| (shared_bytes[shared], shared)));
    }
    plan.scratch = shared_bytes;
}
