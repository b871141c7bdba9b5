//! All that uses restride: from a camera's colour and depth to a model's input, and from that back to its picture.

use bevy::core_pipeline::schedule::{Core3d, Core3dSystems};
use bevy::prelude::*;
use bevy::render::RenderApp;
use bevy::render::renderer::{FlushCommands, RenderDevice, RenderQueue, ViewQuery};
use bevy::render::view::{ViewDepthStencilTexture, ViewTarget};
use restride_wgpu::restride::{DType, Filter, ResizeOptions, Srgb};
use restride_wgpu::{Arguments, Context, ImageOptions, Program, Tensor, Texture, wgpu};

/// The model takes f32 `[4, SIDE, SIDE]`: red, green and blue in sRGB from 0 to 1, and then Bevy's depth, which is the
/// near plane's distance divided by the surface's.
pub const SIDE: usize = 224;
/// The colour of the letterbox's bars. Their depth is 0, which is far away.
pub const GREY: f32 = 0.45;
/// Where the input's colour and depth are drawn, as x and y.
pub const INSETS: [[u32; 2]; 2] = [[16, 16], [784, 16]];
/// The depth's inset is white at 3 units from the camera.
pub const DEPTH_GAIN: f32 = 30.0;

/// For an app with one 3D camera, whose size stays the same.
pub struct VisionPlugin;

impl Plugin for VisionPlugin {
    fn build(&self, app: &mut App) {
        // Until `ApplyDeferred`, each system keeps its commands to itself, and a flush would miss the scene. Bevy orders
        // its sets only where their data conflicts, so all four are named.
        let systems = (ApplyDeferred, see)
            .chain()
            .after(Core3dSystems::Prepass)
            .after(Core3dSystems::MainPass)
            .before(Core3dSystems::EarlyPostProcess)
            .before(Core3dSystems::PostProcess);
        app.sub_app_mut(RenderApp).add_systems(Core3d, systems);
    }
}

#[derive(Resource)]
pub struct Vision {
    gpu: Context,
    input: Tensor,
    to_input: Program,
    to_insets: Program,
    /// The colour and depth targets that the batches named.
    declared: [Texture; 2],
}

fn see(
    view: ViewQuery<(&ViewTarget, &ViewDepthStencilTexture)>,
    vision: Option<Res<Vision>>,
    (device, queue): (Res<RenderDevice>, Res<RenderQueue>),
    mut pending: FlushCommands,
    mut commands: Commands,
) -> Result {
    let (target, depth) = view.into_inner();
    let targets: [&wgpu::Texture; 2] = [target.main_texture(), depth.texture()];
    let Some(vision) = vision else {
        commands.insert_resource(Vision::new(device.wgpu_device(), &queue, targets)?);
        return Ok(());
    };
    // Bevy has only recorded the scene so far, and a run goes straight to the queue.
    pending.flush();
    Ok(vision.run(targets)?)
}

impl Vision {
    fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        [colour, depth]: [&wgpu::Texture; 2],
    ) -> restride_wgpu::Result<Self> {
        let gpu = Context::new(device, queue)?;
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("the model's input"),
            size: size_of::<[[[f32; SIDE]; SIDE]; 4]>() as u64,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        let input = gpu.tensor(&buffer, DType::F32, [4, SIDE, SIDE])?;
        let declared = [gpu.texture(colour)?, gpu.texture(depth)?];
        let to_input = prepare_input(&gpu, &declared, &input)?;
        let to_insets = prepare_insets(&gpu, &input, &declared[0])?;
        Ok(Self { gpu, input, to_input, to_insets, declared })
    }

    fn run(&self, targets: [&wgpu::Texture; 2]) -> restride_wgpu::Result<()> {
        // Bevy's targets come from a cache, so a later frame may have others.
        let borrow = |at: usize| match self.declared[at].wgpu() == targets[at] {
            true => Ok(self.declared[at].clone()),
            false => self.gpu.texture(targets[at]),
        };
        let (colour, depth) = (borrow(0)?, borrow(1)?);
        let with_colour = Arguments::new().texture(&self.declared[0], &colour);
        self.to_input.run(&with_colour.clone().texture(&self.declared[1], &depth))?;
        // A model would run here.
        self.to_insets.run(&with_colour).map(drop)
    }

    /// The last frame's input, for the check.
    pub fn download_input(&self) -> restride_wgpu::Result<Vec<f32>> {
        let mut batch = self.gpu.batch();
        let input = batch.read(&self.input)?;
        let input = batch.download(input)?;
        Ok(batch.prepare()?.run(&Arguments::new())?.wait()?.to_vec(input)?)
    }
}

fn prepare_input(
    gpu: &Context,
    [colour, depth]: &[Texture; 2],
    input: &Tensor,
) -> restride_wgpu::Result<Program> {
    let mut batch = gpu.batch();
    let planes = ImageOptions::new().channels_first(true);
    let displayed = planes.channels(3).srgb(Srgb::Encode).clamp(0.0, 1.0);
    let colour = batch.read_image(colour, DType::F32, displayed)?;
    let (colour, _) = batch.letterbox(colour, [1, 2], [SIDE; 2], GREY, ResizeOptions::new())?;
    let depth = batch.read_image(depth, DType::F32, planes)?;
    let nearest = ResizeOptions::new().filter(Filter::Nearest);
    let (depth, _) = batch.letterbox(depth, [1, 2], [SIDE; 2], 0.0, nearest)?;
    let stacked = batch.concat([colour, depth], 0)?;
    batch.write(stacked, input)?;
    batch.prepare()
}

fn prepare_insets(
    gpu: &Context,
    input: &Tensor,
    target: &Texture,
) -> restride_wgpu::Result<Program> {
    let mut batch = gpu.batch();
    let input = batch.read(input)?;
    let colour = batch.slice(input, &[0, 0, 0], &[3, -1, -1])?;
    let depth = batch.slice(input, &[3, 0, 0], &[1, -1, -1])?;
    let grey = batch.tile(depth, &[3, 1, 1])?;
    for (planes, [x, y], gain) in [(colour, INSETS[0], 1.0), (grey, INSETS[1], DEPTH_GAIN)] {
        // The target holds linear light, which Bevy encodes again at the end of the frame.
        let linear = ImageOptions::new().channels_first(true).scale([gain; 4]).srgb(Srgb::Decode);
        batch.write_image(planes, target, linear.rectangle(x, y, SIDE as u32, SIDE as u32))?;
    }
    batch.prepare()
}
