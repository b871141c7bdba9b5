//! All that joins wgpu to restride. Copy this file into your own renderer.

use restride::{
    Arguments, Context, ContextOptions, DType, Features, HostBuffer, HostDevice, HostImage, Image,
    Layout, Program, Recording, Submission, Tensor, vk,
};
use wgpu::hal::api::Vulkan;

use crate::Result;

const NOT_VULKAN: &str = "wgpu is not on Vulkan";

/// wgpu lends no lock on its queue, so the context gets no queue and only records.
///
/// # Safety
/// The device must outlive the context and all that is made from it.
pub unsafe fn adopt(device: &wgpu::Device) -> Result<Context> {
    // SAFETY: the handles are wgpu's own, and none is destroyed here.
    unsafe {
        let device = device.as_hal::<Vulkan>().ok_or(NOT_VULKAN)?;
        let instance = device.shared_instance();
        let mut features = Features::NONE;
        features.debug_utils = instance.extensions().contains(&vk::EXT_DEBUG_UTILS_NAME);
        let host = HostDevice::new(
            instance.entry().static_fn().get_instance_proc_addr,
            instance.raw_instance().handle(),
            device.raw_physical_device(),
            device.raw_device().handle(),
            instance.instance_api_version(),
            device.queue_family_index(),
        );
        Ok(Context::adopt(host.features(features), ContextOptions::new())?)
    }
}

/// A `STORAGE` buffer as a tensor. wgpu zeroes a buffer at the first use that it sees, so clear or
/// write it through wgpu first.
///
/// # Safety
/// The buffer must outlive the work on the tensor.
pub unsafe fn tensor(
    gpu: &Context,
    buffer: &wgpu::Buffer,
    dtype: DType,
    shape: &[usize],
) -> Result<Tensor> {
    // SAFETY: as the caller promises, and the size and usage are the buffer's.
    unsafe {
        let raw = buffer.as_hal::<Vulkan>().ok_or(NOT_VULKAN)?.raw_handle();
        let host = HostBuffer::new(raw, buffer.size(), vk::BufferUsageFlags::STORAGE_BUFFER);
        Ok(gpu.borrow_buffer(host, 0, dtype, shape, Layout::Dense)?)
    }
}

/// # Safety
/// The texture must be `Rgba8Unorm`, allow the copies that it is used for, and outlive the work on it.
pub unsafe fn image(gpu: &Context, texture: &wgpu::Texture) -> Result<Image> {
    // SAFETY: as the caller promises.
    unsafe {
        let raw = texture.as_hal::<Vulkan>().ok_or(NOT_VULKAN)?.raw_handle();
        Ok(gpu.borrow_image(HostImage::new(
            raw,
            vk::Format::R8G8B8A8_UNORM,
            texture.width(),
            texture.height(),
        ))?)
    }
}

/// Has wgpu put a texture in a known layout: `TRANSFER_SRC_OPTIMAL` for `COPY_SRC`, and
/// `TRANSFER_DST_OPTIMAL` for `COPY_DST`. The program must leave it so.
pub fn transition(
    encoder: &mut wgpu::CommandEncoder,
    texture: &wgpu::Texture,
    state: wgpu::TextureUses,
) {
    let transition = wgpu::TextureTransition { texture, selector: None, state };
    encoder.transition_resources(std::iter::empty(), [transition].into_iter());
}

/// One run, in a command buffer of its own: wgpu does not mix its commands with raw ones.
///
/// # Safety
/// The program's context must be this device's, and be kept until the commands have finished.
pub unsafe fn record(
    device: &wgpu::Device,
    program: &Program,
    frame: u64,
) -> Result<(wgpu::CommandBuffer, Submission)> {
    let mut encoder = device.create_command_encoder(&Default::default());
    // SAFETY: the encoder is recording outside a pass, and wgpu submits it once, on its only queue.
    let run = unsafe {
        encoder.as_hal_mut::<Vulkan, _, _>(|raw| {
            raw.map(|raw| {
                program.record(Recording::new(raw.raw_handle(), frame), &Arguments::new())
            })
        })
    };
    Ok((encoder.finish(), run.ok_or(NOT_VULKAN)??))
}
