//! The game's own side, which is plain wgpu.

use wgpu::{TextureUsages as Usages, TextureUses};

use crate::{HEIGHT, Result, SHEET, WIDTH, bridge};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

pub struct Renderer {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The colour target, the texture that restride writes, and where wgpu draws that.
    pub scene: wgpu::Texture,
    pub sheet: wgpu::Texture,
    pub screen: wgpu::Texture,
    draws_scene: wgpu::RenderPipeline,
    shows_sheet: wgpu::RenderPipeline,
    sheet_binding: wgpu::BindGroup,
}

impl Renderer {
    pub fn new() -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends: wgpu::Backends::VULKAN,
            flags: wgpu::InstanceFlags::debugging(),
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        });
        let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
        let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

        let texture = |width: usize, height: usize, usage| {
            device.create_texture(&wgpu::TextureDescriptor {
                label: None,
                size: wgpu::Extent3d {
                    width: width as u32,
                    height: height as u32,
                    depth_or_array_layers: 1,
                },
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format: FORMAT,
                usage: usage | Usages::RENDER_ATTACHMENT,
                view_formats: &[],
                texture_binding_view_dimension: None,
            })
        };
        let (scene, screen) =
            (texture(WIDTH, HEIGHT, Usages::COPY_SRC), texture(SHEET, SHEET, Usages::COPY_SRC));
        let sheet = texture(SHEET, SHEET, Usages::COPY_DST | Usages::TEXTURE_BINDING);

        // Given the text, wgpu would name WGSL in its SPIR-V, which older validation layers refuse.
        let parsed = wgpu::naga::front::wgsl::parse_str(include_str!("draw.wgsl"))?;
        let source = wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(parsed));
        let module =
            &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        let [draws_scene, shows_sheet] = ["scene", "show"].map(|fragment| {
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
                    targets: &[Some(FORMAT.into())],
                }),
                primitive: Default::default(),
                depth_stencil: None,
                multisample: Default::default(),
                multiview_mask: None,
                cache: None,
            })
        });
        let view = sheet.create_view(&Default::default());
        let sheet_binding = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &shows_sheet.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: wgpu::BindingResource::TextureView(&view),
            }],
        });

        // wgpu would clear the sheet before it first reads it, since it does not see our writes.
        let mut encoder = device.create_command_encoder(&Default::default());
        drop(clear(&mut encoder, &sheet));
        queue.submit([encoder.finish()]);
        Ok(Self { device, queue, scene, sheet, screen, draws_scene, shows_sheet, sheet_binding })
    }

    pub fn storage(&self, bytes: usize) -> wgpu::Buffer {
        use wgpu::util::DeviceExt;
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: &vec![0; bytes],
            usage,
        })
    }

    /// Draws a frame, and readies the textures for restride.
    pub fn draw_scene(&self, frame: u32) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = clear(&mut encoder, &self.scene);
        pass.set_pipeline(&self.draws_scene);
        pass.draw(0..3, frame..frame + 1);
        drop(pass);
        bridge::transition(&mut encoder, &self.scene, TextureUses::COPY_SRC);
        bridge::transition(&mut encoder, &self.sheet, TextureUses::COPY_DST);
        encoder.finish()
    }

    pub fn show_sheet(&self) -> wgpu::CommandBuffer {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = clear(&mut encoder, &self.screen);
        pass.set_pipeline(&self.shows_sheet);
        pass.set_bind_group(0, &self.sheet_binding, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        encoder.finish()
    }
}

fn clear<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    target: &wgpu::Texture,
) -> wgpu::RenderPass<'a> {
    let view = &target.create_view(&Default::default());
    let attachment = wgpu::RenderPassColorAttachment {
        view,
        depth_slice: None,
        resolve_target: None,
        ops: Default::default(),
    };
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(attachment)],
        ..Default::default()
    })
}
