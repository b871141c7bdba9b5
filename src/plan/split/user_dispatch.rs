//! A caller's kernel sees each operand as a whole tensor from the start of its binding. An operand that does
//! not lie like that is copied to scratch, and copied back if it is written.

use super::{Piece, Splitter};
use crate::graph::UserDispatch;
use crate::map::{Map, Stage, View};
use crate::plan::fuse::FusedOperand;
use crate::plan::ir::Binding;
use crate::types::Layout;

pub fn split(splitter: &mut Splitter, dispatch: &UserDispatch<FusedOperand>) {
    let (own_note, mut copies_back) = (splitter.note, Vec::new());
    let bound = dispatch.map(|operand @ &FusedOperand { ref spec, writes, note, .. }| {
        if spec.is_empty() {
            // Vulkan has no empty binding.
            return Binding { slot: splitter.slots.new_scratch(4), offset: 0, size: 16, writes };
        }
        let view = bindable(splitter, operand).unwrap_or_else(|| {
            let copy = splitter.slots.new_scratch_tensor(spec);
            splitter.note = note;
            splitter.write(copy.clone(), operand.value.clone());
            copies_back.extend(operand.destination.clone().map(|to| (note, to, Map::read(&copy))));
            copy
        });
        let offset = (view.stage.offset * spec.dtype.bytes()) as u64;
        Binding { slot: view.slot, offset, size: spec.storage_bytes().next_multiple_of(4), writes }
    });
    splitter.note = own_note;
    splitter.push(Piece::UserDispatch(Box::new(bound)));
    for (note, to, copy) in copies_back {
        splitter.note = note;
        splitter.write(to, copy);
    }
}

/// Where an operand already lies, if a kernel can bind it there. A kernel writes whole words and texels, so a
/// destination must share none with its neighbours.
fn bindable(splitter: &Splitter, operand: &FusedOperand) -> Option<View> {
    let FusedOperand { spec, value, destination, .. } = operand;
    let stage = Stage { offset: value.last().offset, ..Stage::storage(spec) };
    let view = View { slot: value.slot?, dtype: spec.dtype, stage, is_whole_packed: false };
    let start = view.stage.offset * spec.dtype.bytes();
    let end = start as u64 + spec.storage_bytes();
    let shares_nothing = destination.as_ref().is_none_or(|destination| {
        (spec.layout == Layout::Dense || destination.is_whole_packed)
            && (end.is_multiple_of(4) || splitter.slots.is_padded_from(view.slot, end))
    });
    (shares_nothing && start % splitter.limits.alignment == 0 && value.is_stored_in(&view))
        .then_some(view)
}
