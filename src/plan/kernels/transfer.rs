//! Vulkan's copy and fill commands, in place of a shader.

use super::CopyRegion;
use super::prelude::*;
use crate::types::Transfers;

/// The commands that do a move, in order, if they are faster than a shader.
pub fn commands(piece: &Move, target: &Target) -> Option<Vec<Command>> {
    let Move { slot, destination, source, .. } = piece;
    let is_possible = target.options.transfers != Transfers::Never
        && piece.packed_shape.is_none()
        && destination.lookup.is_none()
        && source.cast_from.is_none()
        && target.slots.allows_transfer(source.slot, *slot);
    match (&source.stages[..], source.slot) {
        _ if !is_possible => None,
        ([first, constant], None) if first.is_plain() => {
            Some(vec![fill(piece, constant.fill, target)?])
        }
        (_, None) => None,
        ([from], Some(source)) if from.is_contiguous() && destination.is_contiguous() => {
            let (from, to) = (Binding::exact(source, from.span(), piece.unit), written(piece));
            // Over a bus, the copy engine is at least as fast as a shader, and needs no pipeline.
            let is_staged = target.slots.is_staging(source) || target.slots.is_staging(*slot);
            let regions = || vec![CopyRegion { from: from.offset, to: to.offset, size: to.size }];
            (is_staged || pays(to, target))
                .then(|| vec![Command::Copy { from, to, regions: regions() }])
        }
        _ => (target.tuning.copy_regions)(piece, target),
    }
}

/// Fills all of a move's destination. `pattern` is an element, repeated to fill eight bytes.
pub(super) fn fill(piece: &Move, pattern: u64, target: &Target) -> Option<Command> {
    // Whole chunks also avoid an NVIDIA fault with fills that do not start on a multiple of 16.
    let is_possible = piece.destination.is_contiguous()
        && target.slots.is_in_chunks(piece.slot, piece.destination.span(), piece.unit)
        && pattern as u32 == (pattern >> 32) as u32;
    let to = Binding { size: written(piece).size.next_multiple_of(4), ..written(piece) };
    (is_possible && pays(to, target)).then_some(Command::Fill { to, word: pattern as u32 })
}

/// The bytes from the first that a move writes to the last.
pub(super) fn written(piece: &Move) -> Binding {
    Binding::exact(piece.slot, piece.destination.span(), piece.unit).for_writing()
}

fn pays(to: Binding, target: &Target) -> bool {
    target.options.transfers == Transfers::Prefer
        || to.size as i64 >= target.tuning.min_transfer_bytes
}
