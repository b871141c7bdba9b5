//! The commands that name a host's image: its barriers, and copies between it and scratch.

use ash::vk::{self, AccessFlags as Access, ImageLayout, PipelineStageFlags as Stages};

use super::LentImage;
use crate::plan::{ImageBarrier, ImageBinding};
use crate::types::ImageRectangle;

/// The stages in which a barrier waits and works, and the writes and the reads that those can do.
pub fn scope(barrier: &ImageBarrier) -> (Stages, Access, Access) {
    let kinds = [
        (barrier.has_transfers, Stages::TRANSFER, Access::TRANSFER_WRITE, Access::TRANSFER_READ),
        (barrier.has_shaders, Stages::COMPUTE_SHADER, Access::SHADER_WRITE, Access::SHADER_READ),
    ];
    let used = kinds.into_iter().filter(|kind| kind.0);
    used.fold(Default::default(), |all, kind| (all.0 | kind.1, all.1 | kind.2, all.2 | kind.3))
}

/// It keeps to the stages that use the image, where the barriers at a plan's entry and exit chain with it.
///
/// # Safety
/// The command buffer must be recording outside a render pass, and the image be as the host promised.
pub unsafe fn record_barrier(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    barrier: &ImageBarrier,
    image: &LentImage,
) {
    let (stages, writes, reads) = scope(barrier);
    let [old_layout, new_layout] = barrier.layouts.map(|own| ImageLayout::from_raw(own.0));
    let aspects = if barrier.leaves_stencil { image.format.aspect() } else { image.format.aspects };
    let barrier = vk::ImageMemoryBarrier {
        src_access_mask: writes,
        dst_access_mask: reads | writes,
        old_layout,
        new_layout,
        src_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
        dst_queue_family_index: vk::QUEUE_FAMILY_IGNORED,
        image: image.host.raw,
        subresource_range: image.subresource(aspects),
        ..Default::default()
    };
    // SAFETY: as the caller promises.
    unsafe {
        device.cmd_pipeline_barrier(
            commands,
            stages,
            stages,
            vk::DependencyFlags::empty(),
            &[],
            &[],
            &[barrier],
        )
    };
}

/// # Safety
/// As for [`record_barrier`], and the image must be in the binding's layout. The rectangle must lie inside it, and
/// `texels` have room for that at a multiple of the texel size and of 4.
pub unsafe fn record_copy(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    (image, binding): (&LentImage, ImageBinding),
    rectangle: ImageRectangle,
    texels: vk::DescriptorBufferInfo,
) {
    let ([x, y], [width, height]) = (rectangle.corner.map(|at| at as i32), rectangle.size);
    let region = [vk::BufferImageCopy {
        buffer_offset: texels.offset,
        image_subresource: vk::ImageSubresourceLayers {
            aspect_mask: image.format.aspect(),
            mip_level: image.host.level,
            base_array_layer: image.host.layer,
            layer_count: 1,
        },
        image_offset: vk::Offset3D { x, y, z: 0 },
        image_extent: vk::Extent3D { width, height, depth: 1 },
        ..Default::default()
    }];
    let (raw, layout) = (image.host.raw, ImageLayout::from_raw(binding.layout.0));
    // SAFETY: as the caller promises.
    unsafe {
        if binding.way.writes() {
            device.cmd_copy_buffer_to_image(commands, texels.buffer, raw, layout, &region);
        } else {
            device.cmd_copy_image_to_buffer(commands, raw, layout, texels.buffer, &region);
        }
    }
}
