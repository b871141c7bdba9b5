//! Makes wgpu clear a new buffer or texture before we use it, rather than after.
//!
//! wgpu zeroes a resource at the first use that it sees, and it does not see ours. It cannot be asked whether that has
//! happened, and a `StoreOp::Discard` makes a texture new again. So each run begins with a use that changes nothing.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use crate::Context;
use crate::wgpu::{self, BindingResource, BindingType, TextureUsages};

/// A command that does no work, but for which wgpu needs a resource's contents.
pub enum FirstUse {
    /// A dispatch of no workgroups.
    Bind(wgpu::ComputePipeline, wgpu::BindGroup),
    CopyTexel(wgpu::TexelCopyTextureInfoBase<wgpu::Texture>, wgpu::Buffer),
    /// A render pass that draws nothing.
    Load(wgpu::TextureView),
}

/// A pipeline with an empty shader for each type of binding.
#[derive(Default)]
pub struct EmptyPipelines(Mutex<HashMap<BindingType, wgpu::ComputePipeline>>);

impl FirstUse {
    /// One for each part of a storage buffer that fits a binding.
    pub fn of_buffer(context: &Context, buffer: &wgpu::Buffer) -> Vec<Self> {
        let limits = context.device.limits();
        let alignment = u64::from(limits.min_storage_buffer_offset_alignment);
        let part = (limits.max_storage_buffer_binding_size / alignment).max(1) * alignment;
        // A binding has whole words, and restride refuses a tensor that reaches past them.
        let end = buffer.size() / 4 * 4;
        let bind = |offset: u64| {
            let ty = BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: true },
                has_dynamic_offset: false,
                min_binding_size: None,
            };
            let size = part.min(end - offset);
            Self::bind(context, ty, BindingResource::Buffer(buffer_range(buffer, offset, size)))
        };
        (0..end.div_ceil(part)).map(|index| bind(index * part)).collect()
    }

    /// There is none for a texture that has only `COPY_DST`, since nothing can read that.
    pub fn of_texture(
        context: &Context,
        texture: &wgpu::Texture,
        level: u32,
        layer: u32,
    ) -> Option<Self> {
        let (usage, format) = (texture.usage(), texture.format());
        let view_dimension = wgpu::TextureViewDimension::D2;
        let aspect = match format.has_depth_aspect() {
            true => wgpu::TextureAspect::DepthOnly,
            false => wgpu::TextureAspect::All,
        };
        let view = || {
            texture.create_view(&wgpu::TextureViewDescriptor {
                dimension: Some(view_dimension),
                aspect,
                base_mip_level: level,
                mip_level_count: Some(1),
                base_array_layer: layer,
                array_layer_count: Some(1),
                ..Default::default()
            })
        };
        let bind = |ty| Self::bind(context, ty, BindingResource::TextureView(&view()));
        if usage.contains(TextureUsages::TEXTURE_BINDING) {
            let sample_type = wgpu::TextureSampleType::Float { filterable: false };
            Some(bind(BindingType::Texture { sample_type, view_dimension, multisampled: false }))
        } else if usage.contains(TextureUsages::STORAGE_BINDING) {
            let access = wgpu::StorageTextureAccess::WriteOnly;
            Some(bind(BindingType::StorageTexture { access, format, view_dimension }))
        } else if usage.contains(TextureUsages::COPY_SRC) {
            let (texture, origin) = (texture.clone(), wgpu::Origin3d { x: 0, y: 0, z: layer });
            let texel =
                wgpu::TexelCopyTextureInfoBase { texture, mip_level: level, origin, aspect };
            Some(Self::CopyTexel(texel, buffer_for_a_texel(&context.device)))
        } else {
            usage.contains(TextureUsages::RENDER_ATTACHMENT).then(|| Self::Load(view()))
        }
    }

    fn bind(context: &Context, ty: BindingType, resource: BindingResource) -> Self {
        let pipeline = context.empty_pipelines.get(&context.device, ty);
        let group = context.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: LABEL,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        });
        Self::Bind(pipeline, group)
    }

    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        match self {
            Self::Bind(pipeline, group) => {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, group, &[]);
                pass.dispatch_workgroups(0, 0, 0);
            }
            Self::CopyTexel(texel, buffer) => encoder.copy_texture_to_buffer(
                wgpu::TexelCopyTextureInfo {
                    texture: &texel.texture,
                    mip_level: texel.mip_level,
                    origin: texel.origin,
                    aspect: texel.aspect,
                },
                wgpu::TexelCopyBufferInfo { buffer, layout: Default::default() },
                wgpu::Extent3d::default(),
            ),
            Self::Load(view) => drop(encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
                color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                    view,
                    depth_slice: None,
                    resolve_target: None,
                    ops: wgpu::Operations { load: wgpu::LoadOp::Load, store: wgpu::StoreOp::Store },
                })],
                ..Default::default()
            })),
        }
    }
}

const LABEL: Option<&str> = Some("restride: first use");

fn buffer_range(buffer: &wgpu::Buffer, offset: u64, size: u64) -> wgpu::BufferBinding<'_> {
    wgpu::BufferBinding { buffer, offset, size: wgpu::BufferSize::new(size) }
}

fn buffer_for_a_texel(device: &wgpu::Device) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: LABEL,
        size: size_of::<[f32; 4]>() as u64,
        usage: wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    })
}

impl EmptyPipelines {
    fn get(&self, device: &wgpu::Device, ty: BindingType) -> wgpu::ComputePipeline {
        let mut pipelines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        pipelines.entry(ty).or_insert_with(|| empty_pipeline(device, ty)).clone()
    }
}

fn empty_pipeline(device: &wgpu::Device, ty: BindingType) -> wgpu::ComputePipeline {
    let visibility = wgpu::ShaderStages::COMPUTE;
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: LABEL,
        entries: &[wgpu::BindGroupLayoutEntry { binding: 0, visibility, ty, count: None }],
    });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        label: LABEL,
        bind_group_layouts: &[Some(&group)],
        ..Default::default()
    });
    // Given the text, wgpu would name WGSL in its SPIR-V, which older validation layers refuse.
    let parsed = wgpu::naga::front::wgsl::parse_str("@compute @workgroup_size(1) fn main() {}")
        .expect("the empty shader is valid WGSL");
    let source = wgpu::ShaderSource::Naga(Cow::Owned(parsed));
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: LABEL,
        layout: Some(&layout),
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: LABEL, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}
