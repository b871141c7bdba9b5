use super::concat::Concat;
use super::image_area::ImageArea;
use super::prelude::*;
use crate::api::{Image, ImageOptions};
use crate::graph::ImageWay;
use crate::map::TexelMemory;
use crate::types::{ImageRectangle, TexelConversion};

impl Batch {
    /// A rectangle of an image as a dense u8, i8, f16, bf16 or f32 value, with its channels in the order RGBA.
    ///
    /// Each is `texel * scale + bias` in f32, rounded to nearest even. For an integer it is also clamped, and a NaN
    /// is 0. sRGB is decoded or encoded only [on request](ImageOptions::srgb). The image changes layout even if nothing
    /// uses the value.
    ///
    /// An image whose [stated usage](crate::HostImage::usage) has `SAMPLED` is read by the kernel that uses the value, which
    /// touches only the texels that it needs. Any other is first copied to scratch.
    pub fn read_image(
        &mut self,
        image: &Image,
        dtype: DType,
        options: ImageOptions,
    ) -> Result<Value> {
        self.with_images(|batch| {
            let area = ImageArea::new(batch, ReadImage::NAME, image, options, false)?;
            batch.add(ReadImage { area, dtype }, [])
        })
    }
}

struct ReadImage {
    area: ImageArea,
    dtype: DType,
}

impl Op for ReadImage {
    const NAME: &str = "read_image";

    fn extents(&self) -> &[Extent] {
        &self.area.extents
    }

    fn lower(&self, builder: &mut Builder, _: &[NodeId]) -> Result<NodeId, Fault> {
        let area = &self.area;
        let channels = area.options.channels.unwrap_or(area.format.channels);
        let (conversion, rectangle) =
            (area.conversion(self.dtype, channels)?, area.rectangle(builder)?);
        let (row_axis, mut bands) = (area.options.channels_first.into(), Vec::new());
        for band in area.tiles(rectangle)? {
            let tiles = band.into_iter().map(|tile| self.read(builder, tile, conversion, channels));
            let tiles = tiles.collect::<Result<Vec<_>, _>>()?;
            bands.push(Concat::join(builder, &tiles, row_axis + 1)?);
        }
        let y = Concat::join(builder, &bands, row_axis)?;
        area.finish(builder, rectangle, false);
        Ok(y)
    }
}

impl ReadImage {
    fn read(
        &self,
        builder: &mut Builder,
        tile: ImageRectangle,
        conversion: TexelConversion,
        channels: usize,
    ) -> Result<NodeId, Fault> {
        let (area, [width, height]) = (&self.area, tile.size.map(|side| side as usize));
        // The tensor, and its addresses among texels that have `pitch` in a row and `each` channels.
        let among = |pitch: usize, each: usize| {
            let mut stage =
                Stage::dense(&[height, pitch, each]).window(&[0; 3], &[height, width, channels]);
            stage.axes.rotate_right(area.options.channels_first.into());
            let shape = stage.extents().map(|extent| extent as usize).collect();
            Spec::new(self.dtype, shape, Layout::Dense).map(|spec| (spec, stage))
        };
        let (memory, pitch) = if area.way == ImageWay::Sample {
            (TexelMemory::Image(tile), 1 << tile.column_bits())
        } else if conversion.is_copy() {
            let all = vec![height, width, area.format.channels];
            let x = builder
                .push(Spec::new(self.dtype, all, Layout::Dense)?, NodeKind::Uninitialised)?;
            area.copy(builder, x, tile)?;
            let (spec, stage) = among(width, area.format.channels)?;
            return builder.push(spec, NodeKind::Rearrange { x, stage: Some(stage) });
        } else {
            let texels = builder.push(area.texel_bytes(&tile)?, NodeKind::Uninitialised)?;
            area.copy(builder, texels, tile)?;
            (TexelMemory::Buffer(texels), width)
        };
        let (spec, stage) = among(pitch, 4)?;
        builder.push(spec, NodeKind::ReadTexels { conversion: Box::new(conversion), memory, stage })
    }
}
