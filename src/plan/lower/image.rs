//! Copies of images, and conversions of their pixels. Both need dense, contiguous memory.

use super::Lowering;
use crate::map::{Map, Region, Slot};
use crate::plan::room::Room;
use crate::plan::{Argument, Binding, Command, Conversion, Id, ImageCopy};

impl Lowering<'_, '_> {
    pub(super) fn copy_image(&mut self, copy: &ImageCopy<Argument>) {
        let Argument { id, writes } = copy.texels;
        // Scratch always allows transfers, and is aligned for any texel.
        let suits = |region: &Region| {
            matches!(region.slot, Slot::Scratch(_))
                && region.view.offset == 0
                && region.view.is_contiguous()
        };
        let region = self.in_memory(id, None, suits);
        self.note(Some(id), self.graph.nodes[self.now].result_of);
        let texels = Binding {
            writes,
            ..Room::exactly(region.slot, region.view.span(), region.dtype.bytes())
        };
        self.emitter.emit(Command::Image(copy.with_texels(texels)));
    }

    /// Converts straight into the node's home, if that suits the kernel.
    pub(super) fn convert_pixels(&mut self, x: Id, conversion: &Conversion) -> Map {
        let home = self.usage[self.now].home.as_ref().map(|home| home.region.clone());
        let home = home.filter(|Region { slot, dtype, view, owns_texels }| {
            !owns_texels
                && view.is_contiguous()
                && self.emitter.is_in_chunks(*slot, view.span(), dtype.bytes())
        });
        let source = self.in_memory(x, home.as_ref(), |region| region.view.is_contiguous());
        home.iter().for_each(|home| self.protect_readers(home));
        let destination =
            home.unwrap_or_else(|| self.emitter.scratch_tensor(self.graph.spec(self.now)));
        self.note(Some(self.now), None);
        self.stored[self.now] = true;
        self.emitter.convert_pixels(conversion, &source, &destination);
        Map::read(&destination)
    }
}
