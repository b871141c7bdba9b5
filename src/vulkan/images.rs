//! Copies between a host's image and scratch. They need no view, sampler or format feature.

use ash::vk::{self, AccessFlags, ImageLayout};

use super::HostImage;
use crate::graph::ImageCopy;
use crate::plan::{Area, Binding};

/// The layout during the copy.
pub fn layout_for(copy: &ImageCopy<Binding<Area>>) -> ImageLayout {
    match ImageLayout::from_raw(copy.layouts[0]) {
        ImageLayout::GENERAL => ImageLayout::GENERAL,
        _ if copy.texels.writes => ImageLayout::TRANSFER_SRC_OPTIMAL,
        _ => ImageLayout::TRANSFER_DST_OPTIMAL,
    }
}

/// Its barriers are all in the transfer stage, where those at a plan's entry and exit chain with them.
///
/// # Safety
/// The command buffer must be recording outside a render pass, and the image be as the host promised.
/// The rectangle must lie inside it, and `texels` have room for that at a multiple of the texel size.
pub unsafe fn record(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    copy: &ImageCopy<Binding<Area>>,
    image: HostImage,
    texels: vk::DescriptorBufferInfo,
) {
    let aspect_mask = vk::ImageAspectFlags::COLOR;
    let transition = |old_layout, new_layout| {
        let barrier = vk::ImageMemoryBarrier {
            src_access_mask: AccessFlags::TRANSFER_WRITE,
            dst_access_mask: AccessFlags::TRANSFER_READ | AccessFlags::TRANSFER_WRITE,
            old_layout,
            new_layout,
            src_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
            dst_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
            image: image.raw,
            subresource_range: vk::ImageSubresourceRange {
                aspect_mask,
                base_mip_level: image.level,
                level_count: 1,
                base_array_layer: image.layer,
                layer_count: 1,
            },
            ..Default::default()
        };
        let (stage, flags) = (vk::PipelineStageFlags::TRANSFER, vk::DependencyFlags::empty());
        // SAFETY: as the caller promises.
        unsafe { device.cmd_pipeline_barrier(commands, stage, stage, flags, &[], &[], &[barrier]) };
    };

    let ([x, y], [width, height]) = (copy.corner.map(|at| at as i32), copy.size);
    let region = [vk::BufferImageCopy {
        buffer_offset: texels.offset,
        image_subresource: vk::ImageSubresourceLayers {
            aspect_mask,
            mip_level: image.level,
            base_array_layer: image.layer,
            layer_count: 1,
        },
        image_offset: vk::Offset3D { x, y, z: 0 },
        image_extent: vk::Extent3D { width, height, depth: 1 },
        ..Default::default()
    }];
    let ([before, after], during) = (copy.layouts.map(ImageLayout::from_raw), layout_for(copy));
    transition(before, during);
    // SAFETY: as the caller promises, and the image is now in that layout.
    unsafe {
        if copy.texels.writes {
            device.cmd_copy_image_to_buffer(commands, image.raw, during, texels.buffer, &region);
        } else {
            device.cmd_copy_buffer_to_image(commands, texels.buffer, image.raw, during, &region);
        }
    }
    if during != after {
        transition(during, after);
    }
}
