//! The nodes whose commands cannot follow a map: a caller's kernel, and an image's copy and conversion.

use super::Walk;
use crate::graph::{ImageCopy, KernelOperand, NodeId, NodeKind, PixelConversion, UserDispatch};
use crate::map::{Map, Slot, View};
use crate::plan::fuse::{FusedOperand, Note, NoteKind, PixelWrite, Write};
use crate::plan::ir::Binding;

impl Walk<'_, '_> {
    pub(super) fn user_dispatch(&mut self, dispatch: &UserDispatch<KernelOperand>) {
        let graph = self.graph;
        let destination = |operand: &KernelOperand| match &graph.nodes[operand.id].kind {
            NodeKind::Input(view) if operand.writes && view.stage.size() > 0 => Some(view),
            _ => None,
        };
        for view in dispatch.bindings.iter().filter_map(destination) {
            self.spill_readers(view);
            for read in dispatch.bindings.iter().filter(|operand| !operand.writes) {
                self.spill_if_overwritten(read.id, view);
            }
        }
        let dispatch = dispatch.map(|operand @ &KernelOperand { id, writes }| {
            self.note_move(id, None);
            let (spec, value) = (graph.spec(id).clone(), self.values[id].clone());
            let destination = destination(operand).cloned();
            FusedOperand { spec, value, writes, destination, note: self.last_note() }
        });
        let steps = graph.nodes[self.now].result_of;
        self.note(|_| Note { steps: Vec::from_iter(steps), kind: NoteKind::RunsUserKernel });
        self.push(Write::UserDispatch(dispatch));
    }

    pub(super) fn copy_image(&mut self, copy: &ImageCopy<KernelOperand>) {
        let KernelOperand { id, writes } = copy.texels;
        // Scratch always allows transfers, and is aligned for any texel.
        let suits = |View { slot, stage, .. }: &View| {
            matches!(slot, Slot::Scratch(_)) && stage.offset == 0 && stage.is_contiguous()
        };
        let view = self.in_memory(id, None, suits);
        self.note_move(id, self.graph.nodes[self.now].result_of);
        let texels = Binding::exact(view.slot, view.stage.span(), view.dtype.bytes());
        self.push(Write::ImageCopy(copy.with_texels(Binding { writes, ..texels })));
    }

    /// Converts straight into the node's destination, if that suits the kernel.
    pub(super) fn convert_pixels(&mut self, x: NodeId, conversion: &PixelConversion) -> Map {
        let to =
            self.usage[self.now].destination.as_ref().map(|destination| destination.view.clone());
        let to = to.filter(|View { slot, dtype, stage, is_whole_packed }| {
            !is_whole_packed
                && stage.is_contiguous()
                && self.slots.is_in_chunks(*slot, stage.span(), dtype.bytes())
        });
        let from = self.in_memory(x, to.as_ref(), |view| view.stage.is_contiguous());
        to.iter().for_each(|to| self.spill_readers(to));
        let to = to.unwrap_or_else(|| self.slots.new_scratch_tensor(self.graph.spec(self.now)));
        self.note_move(self.now, None);
        self.is_stored[self.now] = true;
        let value = Map::read(&to);
        self.push(Write::Pixels(Box::new(PixelWrite { from, to, conversion: *conversion })));
        value
    }
}
