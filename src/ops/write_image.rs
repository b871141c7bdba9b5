use super::image_area::ImageArea;
use super::pad::Pad;
use super::prelude::*;
use crate::api::{Image, ImageOptions};
use crate::graph::ImageWay;
use crate::types::{ImageRectangle, TexelConversion};

const NAME: &str = "write_image";

impl Batch {
    /// Writes a u8, i8, f16, bf16 or f32 `x` into a rectangle of an image, by the same rule as
    /// [`read_image`](Self::read_image). `x` may have more leading axes, of length 1. Colours that it
    /// lacks become 0, and a missing alpha is opaque. If its shape follows a length, it fills the rectangle from the top left.
    ///
    /// An image whose [stated usage](crate::HostImage::usage) has `STORAGE` is written by the kernel that makes the value,
    /// unless its format is BGRA or sRGB. Any other is copied from scratch.
    pub fn write_image<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        image: &Image,
        options: ImageOptions,
    ) -> Result<()> {
        let x = x.into();
        // The number of channels is fixed at the bounds.
        let from_end = if options.channels_first { 2 } else { 0 };
        let channels =
            self.shape(x).ok().and_then(|shape| shape.iter().rev().nth(from_end).copied());
        self.with_images(|batch| {
            let mut area = ImageArea::new(batch, NAME, image, options, true)?;
            area.options.channels = options.channels.or(channels);
            batch.add_any(WriteImage { area }, [x]).map(drop)
        })
    }
}

struct WriteImage {
    area: ImageArea,
}

impl AnyOp for WriteImage {
    fn name(&self) -> &'static str {
        NAME
    }

    fn extents(&self) -> &[Extent] {
        &self.area.extents
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, area) = (operands[0], &self.area);
        let Spec { dtype, shape, .. } = builder.data(x)?.clone();
        Fault::check_same_rank("x", shape.len().min(3), 3)?;
        let (leading, row_axis) = (shape.len() - 3, usize::from(area.options.channels_first));
        let channels = area.options.channels.unwrap_or(0);
        let (conversion, mut rectangle) =
            (area.conversion(dtype, channels)?, area.rectangle(builder)?);
        let is_short = builder.graph.nodes[x].varies;
        for (side, &own) in
            rectangle.size.iter_mut().rev().zip(&shape[leading + row_axis..]).filter(|_| is_short)
        {
            *side = own.min(*side as usize) as u32;
        }
        let mut expected = vec![rectangle.size[1] as usize, rectangle.size[0] as usize, channels];
        expected.rotate_right(row_axis);
        let mut pixels = Stage::dense(&expected);
        pixels.axes.rotate_left(row_axis);
        Fault::check_shape("x", &shape, &[vec![1; leading], expected].concat())?;

        for tile in area.tiles(rectangle)?.into_iter().flatten() {
            let start = [1, 0].map(|at| (tile.corner[at] - rectangle.corner[at]) as usize);
            let shape = vec![tile.size[1] as usize, tile.size[0] as usize, channels];
            let stage = Some(pixels.window(&start, &shape[..2]));
            let part = builder
                .push(Spec::new(dtype, shape, Layout::Dense)?, NodeKind::Rearrange { x, stage })?;
            self.write(builder, part, tile, conversion)?;
        }
        area.finish(builder, rectangle, is_short);
        Ok(Vec::new())
    }
}

impl WriteImage {
    /// `x` is `[height, width, channels]`.
    fn write(
        &self,
        builder: &mut Builder,
        x: NodeId,
        tile: ImageRectangle,
        conversion: TexelConversion,
    ) -> Result<(), Fault> {
        let area = &self.area;
        let write = |image| NodeKind::WriteTexels { x, conversion: Box::new(conversion), image };
        let texels = if area.way == ImageWay::Store {
            return builder.push_effect(write(Some(tile)));
        } else if conversion.is_copy() {
            // Moves keep every bit.
            let opaque = if conversion.dtype == DType::U8 { 255 } else { 1 };
            (builder.spec(x).shape[2]..area.format.channels).try_fold(x, |x, channel| {
                let value = if channel == 3 { opaque } else { 0 };
                Pad { paddings: vec![(0, 0), (0, 0), (0, 1)], value: value.into() }
                    .lower(builder, &[x])
            })?
        } else {
            builder.push(area.texel_bytes(&tile)?, write(None))?
        };
        area.copy(builder, texels, tile)
    }
}
