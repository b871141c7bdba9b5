//! Puts barriers between the commands of one level whose bound ranges conflict.
//!
//! Such commands touch different bytes, but a binding is wider than what its dispatch touches, and
//! Vulkan's validation judges all of it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Area;
use super::merge::Noted;
use crate::plan::ir::Binding;
use crate::plan::kernels::Command;

/// Transfers must come first. They bind nothing, so they never conflict with each other.
pub fn separate(level: Vec<Noted>) -> impl Iterator<Item = Noted> {
    let (mut read, mut written) = (Ranges::default(), Ranges::default());
    (0..level.len()).rev().zip(level).flat_map(move |(later, (command, notes))| {
        let conflicts = |binding: Binding<Area>| {
            written.overlap(&binding) || (binding.writes && read.overlap(&binding))
        };
        let must_wait = !command.is_transfer() && command.bindings().any(conflicts);
        if must_wait || matches!(command, Command::Barrier) {
            (read, written) = (Ranges::default(), Ranges::default());
        }
        // Most levels have one command, whose ranges nothing will ask about.
        for binding in command.bindings().filter(|_| later > 0) {
            if binding.writes { &mut written } else { &mut read }.insert(&binding);
        }
        must_wait.then_some((Command::Barrier, Vec::new())).into_iter().chain([(command, notes)])
    })
}

/// For each area, the ends of disjoint byte ranges, by their starts.
#[derive(Default)]
struct Ranges(FxHashMap<Area, BTreeMap<u64, u64>>);

impl Ranges {
    fn overlap(&self, binding: &Binding<Area>) -> bool {
        let last =
            self.0.get(&binding.slot).and_then(|ranges| ranges.range(..binding.end()).next_back());
        last.is_some_and(|(_, &end)| end > binding.offset)
    }

    fn insert(&mut self, binding: &Binding<Area>) {
        let ranges = self.0.entry(binding.slot).or_default();
        let (mut start, mut end) = (binding.offset, binding.end());
        while let Some((&other_start, &other_end)) = ranges.range(..=end).next_back()
            && other_end >= start
        {
            ranges.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        ranges.insert(start, end);
    }
}
