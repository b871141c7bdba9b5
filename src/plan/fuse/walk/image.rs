//! An image's copies and conversions, which cannot follow a map.

use super::Walk;
use crate::graph::{ImageCopy, KernelOperand, NodeId, PixelConversion};
use crate::map::{Map, Slot, View};
use crate::plan::fuse::{PixelWrite, Write};
use crate::plan::ir::{Binding, Owner};

impl Walk<'_, '_> {
    pub(super) fn copy_image(&mut self, copy: &ImageCopy<KernelOperand>) {
        let KernelOperand { id, writes } = copy.texels;
        // Scratch always allows transfers, and is aligned for any texel.
        let suits = |View { slot, stage, .. }: &View| {
            matches!(slot, Slot::Scratch(_)) && stage.offset == 0 && stage.is_contiguous()
        };
        // The copy fills the scratch that the texels have, rather than any destination.
        self.usage[id].destination.take_if(|_| writes);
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
        let to = to.unwrap_or_else(|| {
            self.slots.new_scratch_for(Owner::Spill(self.now), self.graph.spec(self.now))
        });
        self.note_move(self.now, None);
        self.is_stored[self.now] = true;
        let value = Map::read(&to);
        self.push(Write::Pixels(Box::new(PixelWrite { from, to, conversion: *conversion })));
        value
    }
}
