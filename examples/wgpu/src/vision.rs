//! All that uses restride: from the renderer's targets to a model's input, and from that to a preview.

use restride_wgpu::restride::{DType, Filter, Length, ResizeOptions, Srgb, Stats};
use restride_wgpu::wgpu::CommandBuffer;
use restride_wgpu::{Arguments, Context, ImageOptions, Program, Result, Tensor, Texture};

use crate::renderer::Renderer;

/// The model takes f16 `[4, SIDE, SIDE]`: red, green and blue in sRGB from 0 to 1, and then depth.
pub const SIDE: usize = 640;
/// The colour of the letterbox's bars. Their depth is 0, which is far away.
pub const GREY: f32 = 0.45;
/// The side of each of the preview's two squares.
pub const PREVIEW: usize = SIDE / 2;
/// The largest window.
const MAX_WIDTH: usize = 2560;
const MAX_HEIGHT: usize = 1440;

pub struct Vision {
    to_input: Program,
    to_preview: Program,
    width: Length,
    height: Length,
    /// The colour and depth targets that the batch named, and those that the renderer has now.
    declared: [Texture; 2],
    current: [Texture; 2],
}

impl Vision {
    pub fn new(gpu: &Context, renderer: &Renderer) -> Result<Self> {
        let input = gpu.tensor(&renderer.input, DType::F16, [4, SIDE, SIDE])?;
        let declared = borrow_targets(gpu, renderer)?;

        let mut batch = gpu.batch();
        let (width, height) = (batch.length(MAX_WIDTH), batch.length(MAX_HEIGHT));
        let planes =
            ImageOptions::new().rectangle_varying(0, 0, width, height).channels_first(true);
        let to_f16 = ResizeOptions::new().dtype(DType::F16);

        let displayed = planes.channels(3).srgb(Srgb::Encode).clamp(0.0, 1.0);
        let colour = batch.read_image(&declared[0], DType::F32, displayed)?;
        let (colour, _) = batch.letterbox(colour, [1, 2], [SIDE; 2], GREY, to_f16)?;
        // Blending depths across an edge would invent a surface between the two.
        let depth = batch.read_image(&declared[1], DType::F32, planes)?;
        let (depth, _) =
            batch.letterbox(depth, [1, 2], [SIDE; 2], 0.0, to_f16.filter(Filter::Nearest))?;
        let stacked = batch.concat([colour, depth], 0)?;
        batch.write(stacked, &input)?;

        let to_preview = prepare_preview(gpu, &input, &gpu.texture(&renderer.preview)?)?;
        let current = declared.clone();
        Ok(Self { to_input: batch.prepare()?, to_preview, width, height, declared, current })
    }

    /// Call this when the renderer has made its targets anew.
    pub fn use_targets(&mut self, gpu: &Context, renderer: &Renderer) -> Result<()> {
        self.current = borrow_targets(gpu, renderer)?;
        Ok(())
    }

    /// Submits the commands that draw the scene, and then the run that reads it.
    pub fn make_input(&self, draws_scene: CommandBuffer) -> Result<()> {
        self.to_input.run_between([draws_scene], &self.arguments(), []).map(drop)
    }

    /// Submits the run that writes the preview, and then the commands that show it.
    pub fn make_preview(&self, shows_preview: CommandBuffer) -> Result<()> {
        self.to_preview.run_between([], &Arguments::new(), [shows_preview]).map(drop)
    }

    pub fn stats(&self) -> Result<Stats> {
        self.to_input.stats(&self.arguments())
    }

    fn arguments(&self) -> Arguments<'_> {
        let size = self.current[0].wgpu().size();
        Arguments::new()
            .length(self.width, size.width as usize)
            .length(self.height, size.height as usize)
            .texture(&self.declared[0], &self.current[0])
            .texture(&self.declared[1], &self.current[1])
    }
}

fn borrow_targets(gpu: &Context, renderer: &Renderer) -> Result<[Texture; 2]> {
    Ok([gpu.texture(&renderer.colour)?, gpu.texture(&renderer.depth)?])
}

/// The input's colours at half size, and beside them its depth in grey.
fn prepare_preview(gpu: &Context, input: &Tensor, preview: &Texture) -> Result<Program> {
    let mut batch = gpu.batch();
    let input = batch.read(input)?;
    let colour = batch.slice(input, &[0, 0, 0], &[3, -1, -1])?;
    let depth = batch.slice(input, &[3, 0, 0], &[1, -1, -1])?;
    let grey = batch.tile(depth, &[3, 1, 1])?;
    let side = PREVIEW as u32;
    for (planes, x) in [(colour, 0), (grey, side)] {
        let halved = ResizeOptions::new().dtype(DType::F32);
        let small = batch.resize(planes, &[1, 2], [PREVIEW as i64; 2], halved)?;
        let square = ImageOptions::new().rectangle(x, 0, side, side).channels_first(true);
        batch.write_image(small, preview, square.scale([255.0; 4]))?;
    }
    batch.prepare()
}
