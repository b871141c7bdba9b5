//! What a plan reads and writes, in the terms of a host's barriers.

use ash::vk::{self, AccessFlags, Handle, PipelineStageFlags};

use super::{Accesses, BoundPlan, BufferAccess, ImageAccess};
use crate::plan::{Area, Command};

pub fn accesses(BoundPlan { plan, buffers, .. }: BoundPlan) -> Accesses {
    let (mut ranges, mut images) = (Vec::new(), Vec::<ImageAccess>::new());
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
        if let Command::ImageCopy(copy) = command {
            let host = buffers.images[copy.image];
            let (image, level, layer) = (host.raw, host.level, host.layer);
            let [before, after] = copy.layouts.map(vk::ImageLayout::from_raw);
            // A change of layout writes the image.
            let changes = [before, after] != [super::images::layout_for(copy); 2];
            let (stages, mut access) = flags(true, !copy.texels.writes);
            access |= if changes { AccessFlags::TRANSFER_WRITE } else { AccessFlags::empty() };
            let is_same =
                |own: &&mut ImageAccess| (own.image, own.level, own.layer) == host.identity();
            match images.iter_mut().find(is_same) {
                Some(earlier) => (earlier.after, earlier.access) = (after, earlier.access | access),
                None => {
                    images.push(ImageAccess { image, level, layer, before, after, stages, access })
                }
            }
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
    Accesses { buffers: ranges, images }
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
