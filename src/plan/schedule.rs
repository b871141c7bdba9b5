//! Sorts tasks into levels. The tasks of a level are independent, and each is in the earliest
//! level that the tasks before it allow.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use super::room::Room;
use super::task::{Task, Work};
use super::{Binding, Command, Settings};
use crate::map::Slot;

pub struct Schedule {
    pub levels: Vec<Vec<Task>>,
    /// The levels in which each scratch slot is in use.
    pub lifetimes: Vec<Option<RangeInclusive<usize>>>,
}

/// With timestamps, a level has the tasks of only one note, and notes stay in order.
pub fn schedule(tasks: Vec<Task>, scratch: &[u64], room: &Room, settings: &Settings) -> Schedule {
    let mut levels: Vec<Vec<Task>> = Vec::new();
    let mut lifetimes: Vec<Option<RangeInclusive<usize>>> = vec![None; scratch.len()];
    let mut histories: HashMap<Slot, History> = HashMap::new();
    let (mut floor, mut early_scratch, mut note, mut accesses) = (0, 0, None, Vec::new());
    let mut last_image = 0;

    for task in tasks {
        accesses.clear();
        task.for_each_access(room, |access| accesses.push(access));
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
        if matches!(task.work, Work::Command(Command::Image(_))) {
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

/// The first levels that may read and write a range.
#[derive(Clone, Copy)]
struct Segment {
    end: u64,
    read_from: usize,
    written_from: usize,
}

/// Disjoint segments of a slot, by their starts.
#[derive(Default)]
pub struct History(BTreeMap<u64, Segment>);

impl History {
    fn overlapping(&self, access: &Binding) -> impl Iterator<Item = (&u64, &Segment)> {
        let start = access.offset;
        self.0.range(..access.end()).rev().take_while(move |(_, segment)| segment.end > start)
    }

    pub fn earliest(&self, access: &Binding) -> usize {
        let levels = self.overlapping(access).map(|(_, segment)| match access.writes {
            true => segment.written_from,
            false => segment.read_from,
        });
        levels.max().unwrap_or(0)
    }

    /// The access becomes one segment, as strict as any that it replaces. That keeps planning linear.
    pub fn add(&mut self, access: &Binding, level: usize) {
        let read_from = if access.writes { level + 1 } else { 0 };
        let mut new = Segment { end: access.end(), read_from, written_from: level + 1 };
        let last = |history: &Self| history.overlapping(access).next().map(|(at, old)| (*at, *old));
        while let Some((start, old)) = last(self) {
            new.read_from = new.read_from.max(old.read_from);
            new.written_from = new.written_from.max(old.written_from);
            if old.end > new.end {
                self.0.insert(new.end, old);
            }
            if start < access.offset {
                self.0.insert(start, Segment { end: access.offset, ..old });
            } else {
                self.0.remove(&start);
            }
        }
        self.0.insert(access.offset, new);
    }
}
