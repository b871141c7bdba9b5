//! Rectangles of a host's image as tensors, and back.

use super::concat::Concat;
use super::prelude::*;
use super::slice::Slice;
use crate::api::{Image, ImageOptions};
use crate::graph::{ImageCopy, KernelOperand, PixelConversion, PixelLayout};
use crate::types::DispatchLimits;

impl Batch {
    /// A rectangle of an image as a dense u8, f16 or f32 value, with its channels in the order RGBA.
    ///
    /// Each is `texel * scale + bias` in f32, rounded to nearest even. For u8 it is also clamped, and a NaN
    /// is 0. sRGB is neither decoded nor encoded. The image changes layout even if nothing uses the value.
    pub fn read_image(
        &mut self,
        image: &Image,
        dtype: DType,
        options: ImageOptions,
    ) -> Result<Value> {
        let rectangle = self.image_rectangle(ReadImage::NAME, image, options, true)?;
        self.add(ReadImage { rectangle, dtype }, [])
    }

    /// Writes a u8, f16 or f32 `x` into a rectangle of an image, by the same rule as
    /// [`read_image`](Self::read_image). `x` may have more leading axes, of length 1. Colours that it
    /// lacks become 0, and a missing alpha is opaque.
    pub fn write_image<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        image: &Image,
        options: ImageOptions,
    ) -> Result<()> {
        let rectangle = self.image_rectangle("write_image", image, options, false)?;
        self.add_any(WriteImage { rectangle }, [x.into()]).map(drop)
    }

    fn image_rectangle(
        &mut self,
        op: &'static str,
        image: &Image,
        options: ImageOptions,
        reads: bool,
    ) -> Result<ImageRectangle> {
        let [width, height] = image.host.size;
        let rectangle = options.rectangle.unwrap_or([0, 0, width, height]);
        let check = || {
            self.check_own(&image.context)?;
            image.host.check_usage(reads, options.layouts(reads)?)?;
            let [x, y, columns, rows] = rectangle.map(|side| side as usize);
            Spec::new(DType::U8, vec![height as usize, width as usize], Layout::Dense)?
                .check_window(&[y, x], &[rows, columns])?;
            Fault::at_least("width", columns as i64, 1)?;
            Fault::at_least("height", rows as i64, 1)
        };
        check().map_err(|fault| fault.in_op(op))?;
        let (image, texel) = (self.tensors.image(image.host), image.texel);
        Ok(ImageRectangle { image, texel, bounds: rectangle, options })
    }
}

struct ReadImage {
    rectangle: ImageRectangle,
    dtype: DType,
}

impl Op for ReadImage {
    const NAME: &str = "read_image";

    fn lower(&self, builder: &mut Builder, _: &[NodeId]) -> Result<NodeId, Fault> {
        let image = &self.rectangle;
        let channels = image.options.channels.unwrap_or(image.texel.channels);
        let (texel, tensor) = (image.texel, image.tensor_layout(self.dtype, channels)?);
        let mut bands = Vec::new();
        for band in image.tiles(builder) {
            let mut tiles = Vec::new();
            for tile @ [_, _, width, height] in band {
                let texels = builder.push(texel.spec(width, height)?, NodeKind::Uninitialised)?;
                image.copy(builder, texels, tile, true)?;
                tiles.push(image.convert(builder, texels, [texel, tensor], tile)?);
            }
            bands.push(join(builder, &tiles, tensor.row_axis() + 1)?);
        }
        join(builder, &bands, tensor.row_axis())
    }
}

struct WriteImage {
    rectangle: ImageRectangle,
}

impl AnyOp for WriteImage {
    fn name(&self) -> &'static str {
        "write_image"
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, image) = (operands[0], &self.rectangle);
        let Spec { dtype, shape, .. } = builder.data(x)?.clone();
        Fault::check_same_rank("x", shape.len().min(3), 3)?;
        let (leading, own) = shape.split_at(shape.len() - 3);
        let channels =
            image.options.channels.unwrap_or(own[if image.options.channels_first { 0 } else { 2 }]);
        let (texel, tensor) = (image.texel, image.tensor_layout(dtype, channels)?);
        let [left, top, width, height] = image.bounds;
        let spec = tensor.spec(width, height)?;
        Fault::check_shape("x", &shape, &[&vec![1; leading.len()], &spec.shape[..]].concat())?;

        let x = builder.push(spec, NodeKind::Rearrange { x, stage: None })?;
        for tile @ [column, row, width, height] in image.tiles(builder).into_iter().flatten() {
            let (mut start, mut size) = (vec![0; tensor.row_axis()], vec![-1; tensor.row_axis()]);
            start.extend([row - top, column - left].map(i64::from));
            size.extend([height, width].map(i64::from));
            let part = Slice { start, size }.lower(builder, &[x])?;
            let texels = image.convert(builder, part, [tensor, texel], tile)?;
            image.copy(builder, texels, tile, false)?;
        }
        Ok(Vec::new())
    }
}

/// What reading and writing an image share.
struct ImageRectangle {
    /// An index into the batch's list of images.
    image: usize,
    texel: PixelLayout,
    /// Left, top, width and height.
    bounds: [u32; 4],
    options: ImageOptions,
}

impl ImageRectangle {
    fn tensor_layout(&self, dtype: DType, channels: usize) -> Result<PixelLayout, Fault> {
        if !matches!(dtype, DType::U8 | DType::F16 | DType::F32) {
            return Err(Fault::NotPixels { dtype });
        }
        Fault::check_count("channels", channels as u64, self.texel.channels as u64)?;
        Fault::at_least("channels", channels as i64, 1)?;
        let channels_first = self.options.channels_first;
        Ok(PixelLayout { dtype, channels, channels_first, is_bgra: false })
    }

    /// Rows of tiles that cover the rectangle. Each tile fits one dispatch, even at 16 bytes a pixel.
    fn tiles(&self, builder: &Builder) -> Vec<Vec<[u32; 4]>> {
        let limits = DispatchLimits::new(&builder.limits);
        let pixels = limits.max_span(16).min(limits.units) as u32;
        let [left, top, width, height] = self.bounds;
        let parts = |first: u32, length: u32, max: u32| {
            (0..length).step_by(max as usize).map(move |at| (first + at, max.min(length - at)))
        };
        let band = |(y, rows)| {
            parts(left, width, pixels).map(|(x, columns)| [x, y, columns, rows]).collect()
        };
        parts(top, height, (pixels / width).max(1)).map(band).collect()
    }

    fn convert(
        &self,
        builder: &mut Builder,
        x: NodeId,
        [from, to]: [PixelLayout; 2],
        [_, _, width, height]: [u32; 4],
    ) -> Result<NodeId, Fault> {
        let conversion =
            PixelConversion { from, to, scale: self.options.scale, bias: self.options.bias };
        if from == to && !conversion.scales() {
            return Ok(x);
        }
        builder.push(to.spec(width, height)?, NodeKind::ConvertPixels { x, conversion })
    }

    fn copy(
        &self,
        builder: &mut Builder,
        texels: NodeId,
        [x, y, width, height]: [u32; 4],
        reads: bool,
    ) -> Result<(), Fault> {
        let texels = KernelOperand { id: texels, writes: reads };
        let (corner, size, layouts) = ([x, y], [width, height], self.options.layouts(reads)?);
        let copy = ImageCopy { image: self.image, texels, corner, size, layouts };
        builder.push_effect(NodeKind::ImageCopy(copy))
    }
}

fn join(builder: &mut Builder, parts: &[NodeId], axis: usize) -> Result<NodeId, Fault> {
    if let [only] = parts { Ok(*only) } else { Concat { axis: axis as i64 }.lower(builder, parts) }
}
