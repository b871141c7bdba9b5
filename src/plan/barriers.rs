//! Puts a barrier before each command whose bound ranges conflict with those since the last one.

use std::collections::{BTreeMap, HashMap};

use super::{Binding, Command};
use crate::map::Slot;

pub fn place(commands: Vec<Command>) -> Vec<Command> {
    let mut placed = Vec::with_capacity(commands.len());
    let (mut read, mut written) = (Ranges::default(), Ranges::default());
    for command in commands {
        let conflicts = |binding: Binding| {
            written.overlap(&binding) || (binding.writes && read.overlap(&binding))
        };
        if command.bindings().any(conflicts) {
            placed.push(Command::Barrier);
            (read, written) = (Ranges::default(), Ranges::default());
        }
        for binding in command.bindings() {
            if binding.writes { &mut written } else { &mut read }.insert(&binding);
        }
        placed.push(command);
    }
    placed
}

/// For each slot, the ends of disjoint byte ranges, by their starts.
#[derive(Default)]
struct Ranges(HashMap<Slot, BTreeMap<u64, u64>>);

impl Ranges {
    fn overlap(&self, binding: &Binding) -> bool {
        let last =
            self.0.get(&binding.slot).and_then(|ranges| ranges.range(..binding.end()).next_back());
        last.is_some_and(|(_, &end)| end > binding.offset)
    }

    fn insert(&mut self, binding: &Binding) {
        let ranges = self.0.entry(binding.slot).or_default();
        let (mut start, mut end) = (binding.offset, binding.end());
        while let Some((&other_start, &other_end)) =
            ranges.range(..=end).next_back().filter(|(_, other)| **other >= start)
        {
            ranges.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        ranges.insert(start, end);
    }
}
