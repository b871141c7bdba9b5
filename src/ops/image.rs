//! Rectangles of a host's image as tensors, and back.

use super::Builder;
use crate::host::Texel;
use crate::plan::{Argument, Conversion, Id, ImageCopy, Kind, Pixels};
use crate::spec::Spec;
use crate::{Batch, DType, Fault, Image, ImageOptions, Layout, Operand, Result, Value};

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
        let job = self.image_job("read_image", image, options)?;
        self.op("read_image", [], move |builder, []| job.read(builder, dtype))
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
        let job = self.image_job("write_image", image, options)?;
        self.variadic_op("write_image", [x.into()], move |builder, x| {
            job.write(builder, x[0]).map(|()| Vec::new())
        })
        .map(drop)
    }

    fn image_job(
        &mut self,
        op: &'static str,
        image: &Image,
        options: ImageOptions,
    ) -> Result<ImageJob> {
        let [width, height] = image.host.size;
        let rectangle = options.rectangle.unwrap_or([0, 0, width, height]);
        let check = || {
            self.check_own(&image.context)?;
            let [x, y, columns, rows] = rectangle.map(|it| it as usize);
            Spec::new(DType::U8, vec![height as usize, width as usize], Layout::Dense)?
                .check_window(&[y, x], &[rows, columns])?;
            Fault::at_least("width", columns as i64, 1)?;
            Fault::at_least("height", rows as i64, 1)
        };
        check().map_err(|fault| fault.in_op(op))?;
        Ok(ImageJob { image: self.slots.image(image.host), texel: image.texel, rectangle, options })
    }
}

struct ImageJob {
    image: usize,
    texel: Texel,
    rectangle: [u32; 4],
    options: ImageOptions,
}

impl ImageJob {
    fn read(&self, builder: &mut Builder, dtype: DType) -> Result<Id, Fault> {
        let channels = self.options.channels.unwrap_or(self.texel.channels);
        let (texel, tensor) = self.pixels(dtype, channels)?;
        let mut bands = Vec::new();
        for band in self.tiles(builder) {
            let mut tiles = Vec::new();
            for tile @ [_, _, width, height] in band {
                let texels = builder.push(texel.spec(width, height)?, Kind::Blank)?;
                self.copy(builder, texels, tile, true)?;
                tiles.push(self.convert(builder, texels, [texel, tensor], tile)?);
            }
            bands.push(builder.join(&tiles, tensor.row_axis() + 1)?);
        }
        builder.join(&bands, tensor.row_axis())
    }

    fn write(&self, builder: &mut Builder, x: Id) -> Result<(), Fault> {
        let Spec { dtype, shape, .. } = builder.data(x)?.clone();
        Fault::check_same_rank("x", shape.len().min(3), 3)?;
        let (leading, own) = shape.split_at(shape.len() - 3);
        let channels =
            self.options.channels.unwrap_or(own[if self.options.channels_first { 0 } else { 2 }]);
        let (texel, tensor) = self.pixels(dtype, channels)?;
        let [left, top, width, height] = self.rectangle;
        let spec = tensor.spec(width, height)?;
        Fault::check_shape("x", &shape, &[&vec![1; leading.len()], &spec.shape[..]].concat())?;

        let x = builder.push(spec, Kind::Move { x, stage: None })?;
        for tile @ [column, row, width, height] in self.tiles(builder).into_iter().flatten() {
            let (mut start, mut size) = (vec![0; tensor.row_axis()], vec![-1; tensor.row_axis()]);
            start.extend([row - top, column - left].map(i64::from));
            size.extend([height, width].map(i64::from));
            let part = builder.slice(x, &start, &size)?;
            let texels = self.convert(builder, part, [tensor, texel], tile)?;
            self.copy(builder, texels, tile, false)?;
        }
        Ok(())
    }

    /// The pixels of the image and of the tensor.
    fn pixels(&self, dtype: DType, channels: usize) -> Result<(Pixels, Pixels), Fault> {
        if !matches!(dtype, DType::U8 | DType::F16 | DType::F32) {
            return Err(Fault::NotPixels { dtype });
        }
        Fault::check_count("channels", channels as u64, self.texel.channels as u64)?;
        Fault::at_least("channels", channels as i64, 1)?;
        let Texel { dtype: own, channels: all, is_bgra } = self.texel;
        Ok((
            Pixels { dtype: own, channels: all, channels_first: false, is_bgra },
            Pixels { dtype, channels, channels_first: self.options.channels_first, is_bgra: false },
        ))
    }

    /// Bands of rectangles that each fit one dispatch, with four f32s for each pixel.
    fn tiles(&self, builder: &Builder) -> Vec<Vec<[u32; 4]>> {
        let pixels = Conversion::most_pixels(&builder.limits);
        let [left, top, width, height] = self.rectangle;
        let parts = |first: u32, length: u32, most: u32| {
            (0..length).step_by(most as usize).map(move |at| (first + at, most.min(length - at)))
        };
        let band = |(y, rows)| {
            parts(left, width, pixels).map(|(x, columns)| [x, y, columns, rows]).collect()
        };
        parts(top, height, (pixels / width).max(1)).map(band).collect()
    }

    fn convert(
        &self,
        builder: &mut Builder,
        x: Id,
        [from, to]: [Pixels; 2],
        [_, _, width, height]: [u32; 4],
    ) -> Result<Id, Fault> {
        let conversion =
            Conversion { from, to, scale: self.options.scale, bias: self.options.bias };
        if from == to && !conversion.scales() {
            return Ok(x);
        }
        builder.push(to.spec(width, height)?, Kind::Convert { x, conversion })
    }

    fn copy(
        &self,
        builder: &mut Builder,
        texels: Id,
        [x, y, width, height]: [u32; 4],
        reads: bool,
    ) -> Result<(), Fault> {
        let copy = ImageCopy {
            image: self.image,
            texels: Argument { id: texels, writes: reads },
            corner: [x, y],
            size: [width, height],
            layouts: self.options.layouts(reads)?,
        };
        builder.effect(Kind::Image(copy))
    }
}

impl Builder {
    fn join(&mut self, parts: &[Id], axis: usize) -> Result<Id, Fault> {
        if let [only] = parts { Ok(*only) } else { self.concat(parts, axis as i64) }
    }
}
