//! The game's own side, which is plain wgpu. It places no barrier and clears nothing for restride.

use restride_wgpu::wgpu::{self, TextureFormat as Format, TextureUsages as Usages};

use crate::Result;
use crate::vision::{PREVIEW, SIDE};

const HDR: Format = Format::Rgba16Float;
const DEPTH: Format = Format::Depth32Float;
const SCREEN: Format = Format::Rgba8Unorm;
/// Only the check needs `COPY_SRC`.
const TARGET: Usages =
    Usages::RENDER_ATTACHMENT.union(Usages::TEXTURE_BINDING).union(Usages::COPY_SRC);

pub struct Renderer {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub colour: wgpu::Texture,
    pub depth: wgpu::Texture,
    /// The model's input, and a picture of it. Only restride writes these.
    pub input: wgpu::Buffer,
    pub preview: wgpu::Texture,
    /// Where wgpu draws the preview.
    pub screen: wgpu::Texture,
    draws_scene: wgpu::RenderPipeline,
    shows_preview: wgpu::RenderPipeline,
}

impl Renderer {
    pub fn new(size: [u32; 2]) -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::VULKAN,
            flags: wgpu::InstanceFlags::debugging(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

        // Given the text, wgpu would name WGSL in its SPIR-V, which older validation layers refuse.
        let parsed = wgpu::naga::front::wgsl::parse_str(include_str!("draw.wgsl"))?;
        let source = wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(parsed));
        let module =
            device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let two_squares = [2 * PREVIEW as u32, PREVIEW as u32];
        Ok(Self {
            colour: texture(&device, size, HDR, TARGET),
            depth: texture(&device, size, DEPTH, TARGET),
            input: device.create_buffer(&wgpu::BufferDescriptor {
                label: None,
                size: (4 * SIDE * SIDE * 2) as u64,
                usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
                mapped_at_creation: false,
            }),
            preview: texture(
                &device,
                two_squares,
                SCREEN,
                Usages::STORAGE_BINDING | Usages::TEXTURE_BINDING,
            ),
            screen: texture(&device, two_squares, SCREEN, TARGET),
            draws_scene: pipeline(&device, &module, "scene", HDR, Some(DEPTH)),
            shows_preview: pipeline(&device, &module, "show", SCREEN, None),
            device,
            queue,
        })
    }

    /// Makes the targets anew, as for a window that was resized. Frames in flight keep the old ones.
    pub fn resize(&mut self, size: [u32; 2]) {
        for target in [&mut self.colour, &mut self.depth] {
            target.destroy();
            *target = texture(&self.device, size, target.format(), TARGET);
        }
    }

    pub fn draw_scene(&self, frame: u32) -> wgpu::CommandBuffer {
        self.pass(&self.colour, Some(&self.depth), |pass| {
            pass.set_pipeline(&self.draws_scene);
            pass.draw(0..3, frame..frame + 1);
        })
    }

    pub fn show_preview(&self) -> wgpu::CommandBuffer {
        let resource =
            wgpu::BindingResource::TextureView(&self.preview.create_view(&Default::default()));
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.shows_preview.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource }],
        });
        self.pass(&self.screen, None, |pass| {
            pass.set_pipeline(&self.shows_preview);
            pass.set_bind_group(0, &group, &[]);
            pass.draw(0..3, 0..1);
        })
    }

    fn pass(
        &self,
        colour: &wgpu::Texture,
        depth: Option<&wgpu::Texture>,
        draw: impl FnOnce(&mut wgpu::RenderPass),
    ) -> wgpu::CommandBuffer {
        let depth = depth.map(|depth| depth.create_view(&Default::default()));
        let mut encoder = self.device.create_command_encoder(&Default::default());
        draw(&mut encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &colour.create_view(&Default::default()),
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            depth_stencil_attachment: depth.as_ref().map(|view| {
                wgpu::RenderPassDepthStencilAttachment {
                    view,
                    depth_ops: Some(Default::default()),
                    stencil_ops: None,
                }
            }),
            ..Default::default()
        }));
        encoder.finish()
    }
}

fn texture(
    device: &wgpu::Device,
    [width, height]: [u32; 2],
    format: Format,
    usage: Usages,
) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn pipeline(
    device: &wgpu::Device,
    module: &wgpu::ShaderModule,
    fragment: &str,
    colour: Format,
    depth: Option<Format>,
) -> wgpu::RenderPipeline {
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: Some(fragment),
            compilation_options: Default::default(),
            targets: &[Some(colour.into())],
        }),
        primitive: Default::default(),
        depth_stencil: depth.map(|format| wgpu::DepthStencilState {
            format,
            depth_write_enabled: Some(true),
            depth_compare: Some(wgpu::CompareFunction::Greater),
            stencil: Default::default(),
            bias: Default::default(),
        }),
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
