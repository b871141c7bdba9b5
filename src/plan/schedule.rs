//! Sorts tasks into levels. The tasks of a level are independent, and each is in the earliest
//! level that the tasks before it allow.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use super::emitter::Emitter;
use super::history::History;
use super::task::{Task, Work};
use super::{Binding, Command};
use crate::map::Slot;

pub struct Schedule {
    pub levels: Vec<Vec<Task>>,
    /// The levels in which each scratch slot is in use.
    pub lifetimes: Vec<Option<RangeInclusive<usize>>>,
}

/// With timestamps, a level has the tasks of only one note, and notes stay in order.
pub fn schedule(tasks: Vec<Task>, emitter: &Emitter) -> Schedule {
    let Emitter { scratch, room, settings, .. } = emitter;
    let mut levels: Vec<Vec<Task>> = Vec::new();
    let mut lifetimes: Vec<Option<RangeInclusive<usize>>> = vec![None; scratch.len()];
    let mut histories: FxHashMap<Slot, History> = FxHashMap::default();
    let (mut floor, mut early_scratch, mut note, mut accesses) = (0, 0, None, Vec::new());
    let mut last_image = 0;

    for task in tasks {
        accesses.clear();
        task.for_each_access(room, |access| accesses.push(access));
        accesses.retain(|access| emitter.writes_to(access.slot) > 0);
        let new_scratch = accesses.iter().map(|access| match access.slot {
            Slot::Scratch(slot) if lifetimes[slot].is_none() => scratch[slot],
            _ => 0,
        });
        let new_scratch: u64 = new_scratch.sum();
        let is_crowded = new_scratch.min(early_scratch) > 0
            && early_scratch + new_scratch > settings.most_early_scratch;
        if is_crowded || (settings.takes_times && note.replace(task.note) != Some(task.note)) {
            (floor, early_scratch) = (levels.len(), 0);
        }
        early_scratch += new_scratch;

        let earliest = |access: &Binding| Some(histories.get(&access.slot)?.earliest(access));
        let mut level = accesses.iter().filter_map(earliest).fold(floor, usize::max);
        // Copies of images have barriers of their own, and need only stay in order.
        if matches!(&task.work, Work::Command(it) if matches!(**it, Command::Image(_))) {
            level = level.max(last_image);
            last_image = level;
        }
        for access in &accesses {
            histories.entry(access.slot).or_default().add(access, level);
            if let Slot::Scratch(slot) = access.slot {
                let (first, last) =
                    lifetimes[slot].take().map_or((level, level), |old| old.into_inner());
                lifetimes[slot] = Some(first.min(level)..=last.max(level));
            }
        }
        levels.resize_with(levels.len().max(level + 1), Vec::new);
        levels[level].push(task);
    }
    Schedule { levels, lifetimes }
}
