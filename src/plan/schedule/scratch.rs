//! Lays scratch slots out in memory. Those whose lifetimes do not overlap share it.

use std::cmp::Reverse;

use super::levels::Lifetime;
use crate::plan::ir::PlanOptions;
use crate::types::FreeRanges;

/// How many of the largest free ranges are tried for one that can grow. Trying all could take quadratic time.
const MAX_TRIES: usize = 8;

#[derive(Clone, Default)]
pub struct Arenas {
    /// The bytes of each arena, which is one allocation. Usually one holds all.
    pub sizes: Vec<u64>,
    /// The arena and offset of each slot.
    pub starts: Vec<(usize, u64)>,
}

pub fn lay_out(slots: &[u64], lifetimes: &[Lifetime], options: &PlanOptions) -> Arenas {
    let (Arenas { sizes: cells, starts }, limits) =
        (pack(slots, lifetimes, options), options.limits);
    let mut sizes: Vec<u64> = Vec::new();
    let place = |bytes: u64| {
        let offset = sizes.last().map(|end| end.next_multiple_of(limits.binding_alignment));
        let offset = offset
            .filter(|offset| offset + bytes <= limits.max_tensor_bytes && !options.is_for_export);
        sizes.truncate(sizes.len() - usize::from(offset.is_some()));
        sizes.push(offset.unwrap_or(0) + bytes);
        (sizes.len() - 1, offset.unwrap_or(0))
    };
    let cells: Vec<_> = cells.into_iter().map(place).collect();
    let moved = |(cell, offset): (usize, u64)| {
        cells.get(cell).map_or((0, 0), |&(arena, start)| (arena, start + offset))
    };
    Arenas { sizes, starts: starts.into_iter().map(moved).collect() }
}

/// Packs slots into *cells*, which can grow because they are put end to end only afterwards. A slot takes the
/// smallest free range that holds it, or else the largest at the end of a cell, which then grows.
fn pack(slots: &[u64], lifetimes: &[Lifetime], options: &PlanOptions) -> Arenas {
    let ends = |(slot, levels): (usize, &Lifetime)| {
        let event = |level, is_end| (level, is_end, Reverse(slots[slot]), slot);
        levels.as_ref().map(|levels| [event(*levels.start(), false), event(*levels.end(), true)])
    };
    let mut events: Vec<_> = lifetimes.iter().enumerate().filter_map(ends).flatten().collect();
    events.sort_unstable();

    // An exported slot has a buffer to itself, so it takes up as much as any slot can.
    let granule = if options.is_for_export { 1 << 48 } else { options.limits.binding_alignment };
    let (mut free, mut reserved) = (FreeRanges::default(), Vec::<u64>::new());
    let mut cells = Arenas { sizes: Vec::new(), starts: vec![(0, 0); slots.len()] };
    for (_, is_end, Reverse(bytes), slot) in events {
        let room = bytes.max(1).next_multiple_of(granule);
        if is_end {
            free.give((cells.starts[slot].0 as u64, cells.starts[slot].1), room);
            continue;
        }
        let (cell, offset) = free.take(room).unwrap_or_else(|| {
            let can_grow = |&(size, (cell, offset)): &(u64, (u64, u64))| {
                offset + size == reserved[cell as usize]
                    && offset + room <= options.limits.max_tensor_bytes
            };
            let last = free.largest_first().take(MAX_TRIES).find(can_grow);
            let start = last.map_or((reserved.len() as u64, 0), |(_, start)| start);
            free.remove(start);
            start
        });
        let cell = cell as usize;
        for (ends, end) in [(&mut reserved, room), (&mut cells.sizes, bytes.next_multiple_of(16))] {
            ends.resize(ends.len().max(cell + 1), 0);
            ends[cell] = ends[cell].max(offset + end);
        }
        cells.starts[slot] = (cell, offset);
    }
    cells
}
