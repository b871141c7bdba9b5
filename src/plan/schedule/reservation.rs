//! Scratch that is laid out once, for a program's runs at all lengths.

use rustc_hash::FxHashMap;

use super::levels::Lifetime;
use super::scratch::{Arenas, lay_out};
use crate::plan::ir::{AccessHistory, Binding, Owner, PlanOptions, SlotTable};

pub struct Reservation {
    /// Where each reserved slot lies. The last serves the scratch of each single write in turn.
    arenas: Arenas,
    bytes: Vec<u64>,
    by_owner: FxHashMap<Owner, usize>,
}

impl Reservation {
    /// `values` has the most bytes that each node's slot can have, and the longest that it can live.
    pub fn new(values: Vec<(Owner, u64, Lifetime)>, per_write: u64, options: &PlanOptions) -> Self {
        let by_owner = values.iter().map(|value| value.0).zip(0..).collect();
        let slots = values.into_iter().map(|(_, bytes, lifetime)| (bytes, lifetime));
        let per_write = per_write.min(options.limits.max_tensor_bytes);
        let (bytes, lifetimes): (Vec<_>, Vec<_>) =
            slots.chain([(per_write, (per_write > 0).then_some(0..=usize::MAX))]).unzip();
        Self { arenas: lay_out(&bytes, &lifetimes, options), bytes, by_owner }
    }

    pub fn sizes(&self) -> &[u64] {
        &self.arenas.sizes
    }

    /// Puts a plan's slots in their reserved places. `None` if one does not fit, or would overlap another that is
    /// alive, as tensors that the run was given can cause.
    pub(super) fn place(
        &self,
        slots: &SlotTable,
        lifetimes: &[Lifetime],
        options: &PlanOptions,
    ) -> Option<Arenas> {
        let (mut starts, mut is_placed) =
            (vec![(0, 0); lifetimes.len()], vec![false; lifetimes.len()]);
        for &(slot, owner) in slots.owners.iter().filter(|(slot, _)| lifetimes[*slot].is_some()) {
            let &at =
                self.by_owner.get(&owner).filter(|&&at| slots.scratch[slot] <= self.bytes[at])?;
            (starts[slot], is_placed[slot]) = (self.arenas.starts[at], true);
        }
        let mut used: Vec<_> = (0..)
            .zip(lifetimes)
            .filter_map(|(slot, levels)| Some((levels.clone()?.into_inner(), slot)))
            .collect();
        used.sort_unstable();

        // The other slots come in groups, with none alive in between. Each group has the last range to itself.
        let (mut others, mut end) =
            (used.iter().filter(|(_, slot)| !is_placed[*slot]).peekable(), 0);
        let (&(arena, start), &room) = self.arenas.starts.last().zip(self.bytes.last())?;
        while others.peek().is_some() {
            let mut group = Vec::new();
            while let Some(&((_, last), slot)) =
                others.next_if(|((first, _), _)| group.is_empty() || *first <= end)
            {
                end = end.max(last);
                group.push(slot);
            }
            let (bytes, levels): (Vec<_>, Vec<_>) =
                group.iter().map(|&slot| (slots.scratch[slot], lifetimes[slot].clone())).unzip();
            let laid = Some(lay_out(&bytes, &levels, options))
                .filter(|laid| matches!(laid.sizes[..], [size] if size <= room))?;
            group
                .iter()
                .zip(laid.starts)
                .for_each(|(&slot, (_, offset))| starts[slot] = (arena, start + offset));
        }

        let mut histories = FxHashMap::<usize, AccessHistory>::default();
        for ((first, last), slot) in used {
            let range = Binding {
                slot: (),
                offset: starts[slot].1,
                size: slots.scratch[slot],
                writes: true,
            };
            let history = histories.entry(starts[slot].0).or_default();
            (history.earliest(&range) <= first).then(|| history.add(&range, last))?;
        }
        Some(Arenas { sizes: self.arenas.sizes.clone(), starts })
    }
}
