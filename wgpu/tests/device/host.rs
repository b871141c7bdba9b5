//! A wgpu device for the tests, and plain wgpu ways to make and read resources.

use std::ops::Deref;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use restride_wgpu::wgpu::{self, BufferUsages, TextureFormat, TextureUsages};
use restride_wgpu::{Arguments, Batch, Context};

use crate::Outcome;

/// The validation layer's errors, which wgpu logs.
struct Errors(Mutex<Vec<String>>);

static ERRORS: Errors = Errors(Mutex::new(Vec::new()));

impl log::Log for Errors {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let line = record.args().to_string();
        let lacks_layer =
            line.contains("VK_LAYER_KHRONOS_validation") && line.contains("unable to find");
        if record.level() == log::Level::Error || lacks_layer {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).push(line);
        }
    }

    fn flush(&self) {}
}

/// The tests share a device and a context, since compiling pipelines takes most of their time.
pub struct Shared {
    pub gpu: Context,
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
}

/// Small, so that a test can pass it. It binds only wgpu: restride keeps to Vulkan's limit.
pub const MAX_BINDING_BYTES: u64 = 1 << 18;

static SHARED: LazyLock<Mutex<Shared>> =
    LazyLock::new(|| Mutex::new(Shared::new().expect("a Vulkan device")));

impl Shared {
    fn new() -> Outcome<Self> {
        log::set_logger(&ERRORS).map_err(|error| error.to_string())?;
        log::set_max_level(log::LevelFilter::Debug);
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::VULKAN,
            flags: wgpu::InstanceFlags::debugging(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let required_features = wgpu::Features::DEPTH32FLOAT_STENCIL8
            | wgpu::Features::RG11B10UFLOAT_RENDERABLE
            | wgpu::Features::TEXTURE_FORMAT_16BIT_NORM
            | wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES;
        let required_limits = wgpu::Limits {
            max_storage_buffer_binding_size: MAX_BINDING_BYTES,
            ..Default::default()
        };
        let descriptor =
            wgpu::DeviceDescriptor { required_features, required_limits, ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        Ok(Self { gpu: Context::new(&device, &queue)?, adapter, device, queue })
    }
}

/// One test's turn on the device. A validation error during the turn fails that test.
pub struct Host(MutexGuard<'static, Shared>);

impl Deref for Host {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Host {
    pub fn lock() -> Self {
        Self(SHARED.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn buffer(&self, size: u64) -> wgpu::Buffer {
        buffer(&self.device, size, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    pub fn texture(&self, side: u32, format: TextureFormat, usage: TextureUsages) -> wgpu::Texture {
        self.device.create_texture(&square(side, format, usage))
    }

    /// Prepares a batch, runs it once, and waits for nothing.
    pub fn run(&self, batch: Batch) -> Outcome<restride_wgpu::Run> {
        Ok(batch.prepare()?.run(&Arguments::new())?)
    }

    pub fn submit(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) {
        self.queue.submit([self.encode(encode)]);
    }

    pub fn encode(&self, encode: impl FnOnce(&mut wgpu::CommandEncoder)) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encode(&mut encoder);
        encoder.finish()
    }

    /// A render pass that only clears. A depth texture gets the colour's red.
    pub fn clear(&self, texture: &wgpu::Texture, colour: wgpu::Color, store: wgpu::StoreOp) {
        let (view, format) = (&texture.create_view(&Default::default()), texture.format());
        let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(colour), store };
        let colours = [Some(wgpu::RenderPassColorAttachment {
            view,
            depth_slice: None,
            resolve_target: None,
            ops,
        })];
        let depth = wgpu::RenderPassDepthStencilAttachment {
            view,
            depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(colour.r as f32), store }),
            stencil_ops: format.has_stencil_aspect().then(Default::default),
        };
        let pass = match format.has_depth_aspect() {
            true => wgpu::RenderPassDescriptor {
                depth_stencil_attachment: Some(depth),
                ..Default::default()
            },
            false => {
                wgpu::RenderPassDescriptor { color_attachments: &colours, ..Default::default() }
            }
        };
        self.submit(|encoder| drop(encoder.begin_render_pass(&pass)));
    }

    pub fn read_buffer<T: bytemuck::Pod>(&self, from: &wgpu::Buffer) -> Outcome<Vec<T>> {
        self.read(from.size(), |encoder, to| encoder.copy_buffer_to_buffer(from, 0, to, 0, None))
    }

    /// The first texel of a texture with four bytes to each.
    pub fn read_texel(&self, from: wgpu::TexelCopyTextureInfo) -> Outcome<Vec<u8>> {
        self.read(4, |encoder, buffer| {
            let to = wgpu::TexelCopyBufferInfo { buffer, layout: Default::default() };
            encoder.copy_texture_to_buffer(from, to, Default::default());
        })
    }

    fn read<T: bytemuck::Pod>(
        &self,
        size: u64,
        copy: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Outcome<Vec<T>> {
        let to = buffer(&self.device, size, BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        self.submit(|encoder| copy(encoder, &to));
        to.map_async(wgpu::MapMode::Read, .., drop);
        self.wait()?;
        Ok(bytemuck::pod_collect_to_vec(&to.get_mapped_range(..)?))
    }

    pub fn wait(&self) -> Outcome {
        Ok(self.device.poll(wgpu::PollType::wait_indefinitely()).map(drop)?)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        _ = self.wait();
        let errors = std::mem::take(&mut *ERRORS.0.lock().unwrap_or_else(PoisonError::into_inner));
        assert!(errors.is_empty() || std::thread::panicking(), "{}", errors.join("\n"));
    }
}

pub fn buffer(device: &wgpu::Device, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    })
}

pub fn square(
    side: u32,
    format: TextureFormat,
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        #[cfg(feature = "wgpu-31")]
        texture_binding_view_dimension: None,
    }
}
