//! Resizes, and the reading and writing of images.

use super::Walk;
use crate::graph::{Graph, ImageCopy, KernelOperand, NodeId, subresource_of};
use crate::map::{Map, Resize, Sampler, Slot, Stage, TexelMemory, Texels, View};
use crate::plan::fuse::{TexelWrite, Write};
use crate::plan::ir::{Binding, Owner};
use crate::types::{ImageRectangle, TexelConversion};

/// Each tap of a source that is not strided walks its whole map. With more than these, storing it first is faster.
const MAX_MAPPED_TAPS: i64 = 16;

impl Walk<'_, '_> {
    pub(super) fn resize(
        &mut self,
        x: NodeId,
        boxes: Option<NodeId>,
        axes: [Option<usize>; 2],
        resize: &Resize,
    ) -> Map {
        let is_in_rows = |view: &View| view.stage.is_contiguous();
        let boxes = boxes.map(|id| self.in_memory(id, None, is_in_rows));
        let shape = &self.graph.spec(x).shape;
        let resized = |x: &Map| Sampler::resize(x, shape, axes, resize, boxes.as_ref());
        let is_cheap = |own: &Sampler| own.source().is_none() || own.tap_count() <= MAX_MAPPED_TAPS;
        let suits = |map: &Map| {
            map.sampler().is_some_and(is_cheap)
                && self.legality.can_bind_taps(map)
                && self.can_stay_converted(map)
        };
        let fused = resized(&self.values[x]).filter(suits);
        fused.or_else(|| resized(&Map::read(&self.spill(x)))).expect("the op checked the types")
    }

    pub(super) fn read_texels(
        &mut self,
        conversion: TexelConversion,
        memory: &TexelMemory<NodeId>,
        stage: &Stage,
    ) -> Map {
        let memory = match *memory {
            TexelMemory::Image(rectangle) => TexelMemory::Image(rectangle),
            TexelMemory::Buffer(id) => TexelMemory::Buffer(self.in_memory(id, None, is_for_copy)),
        };
        Sampler::read(Texels { conversion, memory }, stage.clone())
    }

    /// `x` is `[height, width, channels]`. Without an image, the texels are the value of the node being visited.
    pub(super) fn write_texels(
        &mut self,
        x: NodeId,
        conversion: TexelConversion,
        image: Option<ImageRectangle>,
    ) {
        if self.graph.spec(x).is_empty() {
            return;
        }
        let channels = self.graph.spec(x).shape[2] as i64;
        image.into_iter().for_each(|own| self.spill_samplers_of(own.image));
        let overwrites = image.is_some_and(|own| samples(self.graph, &self.values[x], own.image));
        let source = self.values[x].as_converted().filter(|own| own.masks().is_empty());
        let source = source
            .filter(|own| !overwrites && self.legality.can_write_texels(own, channels))
            .or_else(|| Map::read(&self.spill(x)).as_converted())
            .expect("a tensor needs no more than a cast");

        self.note_move(x, self.graph.nodes[self.now].result_of);
        let memory = image.map_or_else(
            || {
                let view =
                    self.slots.new_scratch_for(Owner::Spill(self.now), self.graph.spec(self.now));
                (self.values[self.now], self.is_stored[self.now]) = (Map::read(&view), true);
                TexelMemory::Buffer(view)
            },
            TexelMemory::Image,
        );
        let to = Texels { conversion, memory };
        self.push(Write::Texels(Box::new(TexelWrite { to, channels, source })));
    }

    pub(super) fn copy_image(&mut self, copy: &ImageCopy<KernelOperand>) {
        let ImageCopy { rectangle, texels: KernelOperand { id, writes } } = *copy;
        if self.graph.spec(id).is_empty() {
            return;
        }
        // The copy fills the scratch that the texels have, rather than any destination.
        self.usage[id].destination.take_if(|_| writes);
        let view = self.in_memory(id, None, is_for_copy);
        if !writes {
            self.spill_samplers_of(rectangle.image);
        }
        self.note_move(id, self.graph.nodes[self.now].result_of);
        let texels = Binding::exact(view.slot, view.stage.span(), view.dtype.bytes());
        self.push(Write::ImageCopy(ImageCopy { rectangle, texels: Binding { writes, ..texels } }));
    }

    /// Before a write to an image, spills the values that sample it and that later nodes need.
    fn spill_samplers_of(&mut self, image: usize) {
        self.copies.forget_where(|map| samples(self.graph, map, image));
        for id in std::mem::take(&mut self.image_readers) {
            match self.usage[id].last_user > Some(self.now) {
                true if samples(self.graph, &self.values[id], image) => _ = self.spill(id),
                true => self.image_readers.push(id),
                false => {}
            }
        }
    }
}

fn samples(graph: &Graph, map: &Map, image: usize) -> bool {
    let subresource = |image| subresource_of(&graph.images, image);
    map.sampler()
        .and_then(Sampler::image)
        .is_some_and(|own| subresource(own.image) == subresource(image))
}

/// Scratch always allows transfers, and is aligned for any texel.
fn is_for_copy(View { slot, stage, .. }: &View) -> bool {
    matches!(slot, Slot::Scratch(_)) && stage.offset == 0 && stage.is_contiguous()
}
