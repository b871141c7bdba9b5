//! The words of a plan that follow lengths: grids, parameters, and a caller's extents.
//!
//! Those that the host can work out lie in the upload buffer. Any other lies with the words of the last load that it
//! depends on, which computes them on the device.

use rustc_hash::FxHashMap;

use super::Binding;
use crate::graph::{Evaluator, Expr, Register};
use crate::map::Slot;
use crate::types::MAX_ALIGNMENT;

/// The contents of one [`Slot::Words`].
#[derive(Default)]
pub struct WordGroup {
    /// Each with its position.
    pub words: Vec<(usize, Expr)>,
    /// The bytes up to the last of those, and up to the end of the furthest binding.
    pub bytes: u64,
    pub bound_bytes: u64,
}

#[derive(Default)]
pub struct WordTable {
    pub groups: Vec<WordGroup>,
    placed: FxHashMap<Vec<Expr>, Binding>,
    /// All that the host works out for each run.
    pub on_host: Evaluator,
    /// The bytes that are moved more slowly than a plan for one run's lengths would move them.
    pub waste: Expr,
}

impl WordTable {
    /// Layers with the same words share them.
    pub fn place(&mut self, words: Vec<Expr>) -> Binding {
        if let Some(&known) = self.placed.get(&words) {
            return known;
        }
        let number = words.iter().map(Expr::load).max().unwrap_or(0);
        let (group, size) = (self.group(number), 4 * words.len().next_multiple_of(4) as u64);
        let offset = group.bytes.next_multiple_of(MAX_ALIGNMENT);
        group.words.extend((offset as usize / 4..).zip(words.iter().cloned()));
        (group.bytes, group.bound_bytes) = (offset + size, group.bound_bytes.max(offset + size));
        *self.placed.entry(words).or_insert(Binding {
            slot: Slot::Words(number),
            offset,
            size,
            writes: false,
        })
    }

    /// The same for words that are bound as a uniform block of `size` bytes.
    pub fn place_uniform(&mut self, words: Vec<Expr>, size: u64) -> Binding {
        let binding = Binding { size, ..self.place(words) };
        if let Slot::Words(number) = binding.slot {
            let group = self.group(number);
            group.bound_bytes = group.bound_bytes.max(binding.end());
        }
        binding
    }

    pub fn group(&mut self, number: usize) -> &mut WordGroup {
        self.groups.resize_with(self.groups.len().max(number + 1), WordGroup::default);
        &mut self.groups[number]
    }

    pub fn register(&mut self, expr: &Expr) -> Register {
        self.on_host.add(expr)
    }

    pub fn add_waste(&mut self, bytes: Expr) {
        self.waste = std::mem::take(&mut self.waste) + bytes;
    }
}
