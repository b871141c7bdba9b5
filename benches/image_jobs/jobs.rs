//! The jobs, as a user would ask restride for them.

use restride::{
    AffineOptions, Batch, BlockOptions, BlockOrder, CropOptions, DType, Filter, Image,
    ImageOptions, Layout, ResizeOptions, Result, Srgb, Tensor, Value, vk,
};

pub const CONSTANTS: [f32; 2] = [0.25, -0.5];

fn planes(batch: &mut Batch, image: &Image, channels: usize, dtype: DType) -> Result<Value> {
    let layout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
    batch.read_image(
        image,
        dtype,
        ImageOptions::new(layout, layout).channels(channels).channels_first(true),
    )
}

pub fn letterbox(batch: &mut Batch, frame: &Image, filter: Filter) -> Result<Value> {
    let options = ResizeOptions::new().filter(filter);
    if filter == Filter::Nearest {
        let x = planes(batch, frame, 3, DType::F16)?;
        return Ok(batch.letterbox(x, [1, 2], [640, 640], 0.5, options)?.0);
    }
    let x = planes(batch, frame, 3, DType::F32)?;
    // This grey is 0.5 once it is encoded.
    let (y, _) = batch.letterbox(x, [1, 2], [640, 640], 0.214_041, options)?;
    batch.affine(y, AffineOptions::new().srgb(Srgb::Encode).dtype(DType::F16))
}

pub fn crops(batch: &mut Batch, frame: &Image, boxes: &Tensor) -> Result<Value> {
    let x = planes(batch, frame, 3, DType::F16)?;
    batch.crop_resize(x, boxes, [1, 2], [64, 64], CropOptions::new())
}

pub fn stack(batch: &mut Batch, images: [&Image; 3]) -> Result<Value> {
    let parts = images
        .into_iter()
        .zip([3, 1, 2])
        .map(|(image, channels)| planes(batch, image, channels, DType::F16));
    let mut parts = parts.collect::<Result<Vec<_>>>()?;
    let plane = batch.shape(parts[1])?.to_vec();
    for constant in CONSTANTS {
        parts.push(batch.full(DType::F16, &plane, Layout::Dense, constant)?);
    }
    batch.concat(parts, 0)
}

/// `x` is `[1, 12, height, width]`.
pub fn shuffle(batch: &mut Batch, x: &Tensor, target: &Image) -> Result<()> {
    let y = batch.depth_to_space(x, 2, BlockOptions::new().order(BlockOrder::Crd))?;
    let layout = vk::ImageLayout::GENERAL;
    batch.write_image(y, target, ImageOptions::new(layout, layout).channels_first(true))
}
