//! Sorts tasks into levels. The tasks of a level are independent, and each is in the earliest
//! level that the tasks before it allow.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::graph::subresource_of;
use crate::map::Slot;
use crate::plan::fuse::NoteId;
use crate::plan::ir::{AccessHistory, Binding};
use crate::plan::kernels::{ImageBinding, Target, Task};

pub type Level = Vec<(Task, NoteId)>;
/// The levels in which a scratch slot is in use, if any task uses it.
pub type Lifetime = Option<RangeInclusive<usize>>;

/// Returns the levels, and the lifetime of each scratch slot. If `is_serial`, a level has the tasks of only
/// one note, and notes stay in order.
pub fn sort(
    tasks: Vec<(Task, NoteId)>,
    is_serial: bool,
    target: &Target,
) -> (Vec<Level>, Vec<Lifetime>) {
    let (scratch, options) = (&target.slots.scratch, target.options);
    let mut levels: Vec<Level> = Vec::new();
    let mut lifetimes: Vec<Lifetime> = vec![None; scratch.len()];
    let mut histories: FxHashMap<Slot, AccessHistory> = FxHashMap::default();
    // No task may go before the level `floor`. `early_scratch` counts the bytes first used since it was raised.
    let (mut floor, mut early_scratch, mut last_note, mut accesses) = (0, 0, None, Vec::new());
    let mut images: FxHashMap<usize, AccessHistory> = FxHashMap::default();

    for (task, note) in tasks {
        accesses.clear();
        task.add_accesses(target, &mut accesses);
        accesses.retain(|access| target.slots.writers(access.slot) > 0);
        let new_scratch = accesses.iter().map(|access| match access.slot {
            Slot::Scratch(slot) if lifetimes[slot].is_none() => scratch[slot],
            _ => 0,
        });
        let new_scratch: u64 = new_scratch.sum();
        let is_crowded = new_scratch.min(early_scratch) > 0
            && early_scratch + new_scratch > options.max_early_scratch;
        if is_crowded || (is_serial && last_note.replace(note) != Some(note)) {
            (floor, early_scratch) = (levels.len(), 0);
        }
        early_scratch += new_scratch;

        let earliest = |access: &Binding| Some(histories.get(&access.slot)?.earliest(access));
        // An image is one range, as it has one layout.
        let whole = |own: ImageBinding| {
            let slot = subresource_of(&target.slots.images, own.image);
            Binding { slot, offset: 0, size: 1, writes: own.way.writes() }
        };
        let after_images =
            task.images().map(whole).filter_map(|own| Some(images.get(&own.slot)?.earliest(&own)));
        let level =
            accesses.iter().filter_map(earliest).chain(after_images).fold(floor, usize::max);
        task.images()
            .map(whole)
            .for_each(|own| images.entry(own.slot).or_default().add(&own, level));
        for access in &accesses {
            histories.entry(access.slot).or_default().add(access, level);
            if let Slot::Scratch(slot) = access.slot {
                let (first, last) =
                    lifetimes[slot].take().map_or((level, level), |old| old.into_inner());
                lifetimes[slot] = Some(first.min(level)..=last.max(level));
            }
        }
        levels.resize_with(levels.len().max(level + 1), Vec::new);
        levels[level].push((task, note));
    }
    (levels, lifetimes)
}
