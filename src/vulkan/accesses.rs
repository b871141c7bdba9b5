//! What a plan reads and writes, in the terms of a host's barriers.

use ash::vk::{self, AccessFlags, Handle, PipelineStageFlags};

use super::{Accesses, BoundPlan, BufferAccess, Buffers, HostImage, ImageAccess};
use crate::graph::ImageUse;
use crate::plan::{Area, Command, ImageBarrier, Plan};

pub fn accesses(BoundPlan { plan, buffers, .. }: BoundPlan) -> Accesses {
    let mut ranges = Vec::new();
    for command in &plan.commands {
        for binding in command.bindings() {
            let (buffer, start) = match binding.slot {
                Area::Buffer(at) if !buffers.is_staging[at] => (buffers.tensors[at], 0),
                Area::Scratch(at) if buffers.scratch_is_given => buffers.scratch[at],
                _ => continue,
            };
            let (stages, access) = flags(command.is_transfer(), binding.writes);
            let (offset, size) = (start + binding.offset, binding.size);
            ranges.push(BufferAccess { buffer, offset, size, stages, access });
        }
    }

    ranges.sort_by_key(|range| (range.buffer.as_raw(), range.offset));
    ranges.dedup_by(|next, last| {
        let overlaps = next.buffer == last.buffer && next.offset < last.offset + last.size;
        if overlaps {
            last.size = last.size.max(next.offset + next.size - last.offset);
            (last.stages, last.access) = (last.stages | next.stages, last.access | next.access);
        }
        overlaps
    });
    Accesses { buffers: ranges, images: images(plan, buffers) }
}

fn images(plan: &Plan, buffers: &Buffers) -> Vec<ImageAccess> {
    let mut images = Vec::<(usize, ImageAccess)>::new();
    for &ImageUse { subresource, way, layouts, .. } in &plan.images {
        let HostImage { raw: image, level, layer, .. } = buffers.images[subresource].host;
        let [before, after] = layouts.map(|own| vk::ImageLayout::from_raw(own.0));
        let (stages, access) = flags(way.is_transfer(), way.writes());
        match images.iter_mut().find(|own| own.0 == subresource) {
            Some((_, own)) => {
                (own.after, own.stages, own.access) =
                    (after, own.stages | stages, own.access | access)
            }
            None => images.push((
                subresource,
                ImageAccess { image, level, layer, before, after, stages, access },
            )),
        }
    }
    for command in &plan.commands {
        // A change of layout writes the image.
        if let Command::ImageBarrier(barrier @ ImageBarrier { layouts: [from, to], .. }) = command
            && let Some((_, own)) =
                images.iter_mut().find(|own| own.0 == barrier.image && from != to)
        {
            own.access |= super::images::scope(barrier).1;
        }
    }
    images.into_iter().map(|own| own.1).collect()
}

fn flags(is_transfer: bool, writes: bool) -> (PipelineStageFlags, AccessFlags) {
    let (transfer, shader) = (PipelineStageFlags::TRANSFER, PipelineStageFlags::COMPUTE_SHADER);
    match (is_transfer, writes) {
        (true, false) => (transfer, AccessFlags::TRANSFER_READ),
        (true, true) => (transfer, AccessFlags::TRANSFER_WRITE),
        (false, false) => (shader, AccessFlags::SHADER_READ),
        // A word that is shared with a neighbour is read as well.
        (false, true) => (shader, AccessFlags::SHADER_READ | AccessFlags::SHADER_WRITE),
    }
}
