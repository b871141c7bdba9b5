//! Lays scratch slots out in memory. Those whose lifetimes do not overlap share it.

use std::collections::BTreeSet;

use super::levels::Lifetime;
use crate::plan::ir::PlanOptions;

pub struct Arenas {
    /// The bytes of each arena, which is one allocation. Usually one holds all.
    pub sizes: Vec<u64>,
    /// The arena and offset of each slot.
    pub starts: Vec<(usize, u64)>,
}

pub fn lay_out(slots: &[u64], lifetimes: &[Lifetime], options: &PlanOptions) -> Arenas {
    let ((cell_of, cells), limits) = (share(slots, lifetimes), options.limits);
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
    let starts = cell_of.into_iter().map(|cell| cell.map_or((0, 0), |cell| cells[cell])).collect();
    Arenas { sizes, starts }
}

/// Packs slots into cells, which each hold one slot at a time. Returns the cell of each slot that is used,
/// and the bytes of each cell.
fn share(slots: &[u64], lifetimes: &[Lifetime]) -> (Vec<Option<usize>>, Vec<u64>) {
    let ends = |(slot, levels): (usize, &Lifetime)| {
        levels.as_ref().map(|levels| [(*levels.start(), false, slot), (*levels.end(), true, slot)])
    };
    let mut events: Vec<_> = lifetimes.iter().enumerate().filter_map(ends).flatten().collect();
    events.sort_unstable();

    let (mut cell_of, mut cells) = (vec![None; slots.len()], Vec::new());
    let mut free: BTreeSet<(u64, usize)> = BTreeSet::new();
    for (_, _, slot) in events {
        if let Some(cell) = cell_of[slot] {
            free.insert((cells[cell], cell));
            continue;
        }
        let bytes = slots[slot].next_multiple_of(16);
        // The smallest that is large enough, or else the largest, which then grows.
        let best = free.range((bytes, 0)..).next().or(free.last()).copied();
        let (old_bytes, cell) = best.unwrap_or((0, cells.len()));
        free.remove(&(old_bytes, cell));
        cells.resize(cells.len().max(cell + 1), 0);
        cells[cell] = old_bytes.max(bytes);
        cell_of[slot] = Some(cell);
    }
    (cell_of, cells)
}
