//! What reading and writing an image share: the way to reach it, its rectangle, and the tiles of that.

use super::prelude::*;
use crate::api::{Access, Image, ImageOptions};
use crate::graph::{ImageCopy, ImageLayout, ImageUse, ImageWay, KernelOperand};
use crate::types::{DispatchLimits, ImageRectangle, TexelConversion, TexelFormat};

/// An address has two bits for the channel, and a rectangle's width counts as the next power of two.
const MAX_TEXELS: u64 = 1 << 28;

pub struct ImageArea {
    /// Its number in the batch, and that of its subresource.
    image: usize,
    subresource: usize,
    pub way: ImageWay,
    layouts: [ImageLayout; 2],
    pub format: TexelFormat,
    /// Left, top, width and height.
    pub extents: [Extent; 4],
    pub options: ImageOptions,
    /// The rows and columns of tiles. They are counted at the bounds, since a program needs as many at all lengths.
    tiles: [u32; 2],
}

impl ImageArea {
    pub fn new(
        batch: &mut Batch,
        op: &'static str,
        image: &Image,
        options: ImageOptions,
        writes: bool,
    ) -> Result<Self> {
        let in_op = |fault: Fault| fault.in_op(op);
        let Access { way, layouts, format, size } = batch.access(op, image, &options, writes)?;
        if options
            .adjustment
            .range
            .is_some_and(|[min, max]| min.is_nan() || max.is_nan() || min > max)
        {
            return Err(in_op(Fault::EmptyRange));
        }

        let [width, height] = size.map(i64::from);
        let extents = options.rectangle.unwrap_or([0, 0, width, height].map(Extent::from));
        let mut area = Self {
            image: 0,
            subresource: 0,
            way,
            layouts,
            format,
            extents,
            options,
            tiles: [1; 2],
        };
        let builder = &batch.tape.at_bounds;
        let bounds = area.rectangle(builder).map_err(in_op)?;
        if !extents.iter().any(Extent::varies) {
            image.check_rectangle(&bounds).map_err(in_op)?;
            Fault::at_least("width", bounds.size[0].into(), 1).map_err(in_op)?;
            Fault::at_least("height", bounds.size[1].into(), 1).map_err(in_op)?;
        }
        if way != ImageWay::Sample {
            check_texels(bounds.size).map_err(in_op)?;
            // A tile fits one dispatch, even at 16 bytes a pixel.
            let limits = DispatchLimits::new(&builder.limits);
            let (pixels, [width, height]) =
                (limits.max_line(16) as u32, bounds.size.map(|side| side.max(1)));
            let across = width.div_ceil(pixels);
            area.tiles = [height.div_ceil(pixels / width.div_ceil(across)), across];
        }
        (area.image, area.subresource) = batch.image_numbers(image);
        Ok(area)
    }

    pub fn rectangle(&self, builder: &Builder) -> Result<ImageRectangle, Fault> {
        let side = |at: usize| {
            let length = builder.count(["x", "y", "width", "height"][at], self.extents[at])?;
            Ok::<_, Fault>(u32::try_from(length).unwrap_or(u32::MAX))
        };
        Ok(ImageRectangle {
            image: self.image,
            corner: [side(0)?, side(1)?],
            size: [side(2)?, side(3)?],
        })
    }

    pub fn conversion(&self, dtype: DType, channels: usize) -> Result<TexelConversion, Fault> {
        if !matches!(dtype, DType::U8 | DType::I8 | DType::F16 | DType::BF16 | DType::F32) {
            return Err(Fault::NotPixels { dtype });
        }
        Fault::check_count("channels", channels as u64, self.format.channels as u64)?;
        Fault::at_least("channels", channels as i64, 1)?;
        Ok(TexelConversion { format: self.format, adjustment: self.options.adjustment, dtype })
    }

    /// Rows of tiles that cover a rectangle. Some may be empty.
    pub fn tiles(&self, whole: ImageRectangle) -> Result<Vec<Vec<ImageRectangle>>, Fault> {
        check_texels(whole.size)?;
        let part = |at: usize, nth: u32, count: u32| {
            let [first, end] = [nth, nth + 1]
                .map(|nth| (u64::from(whole.size[at]) * u64::from(nth) / u64::from(count)) as u32);
            (whole.corner[at].saturating_add(first), end - first)
        };
        let [down, across] = self.tiles;
        let tile = |(y, rows), (x, columns)| ImageRectangle {
            corner: [x, y],
            size: [columns, rows],
            ..whole
        };
        let band = |row| {
            (0..across).map(|column| tile(part(1, row, down), part(0, column, across))).collect()
        };
        Ok((0..down).map(band).collect())
    }

    /// The texels of a tile as they lie in a buffer.
    pub fn texel_bytes(&self, tile: &ImageRectangle) -> Result<Spec, Fault> {
        let [width, height] = tile.size.map(|side| side as usize);
        Spec::new(DType::U8, vec![height, width, self.format.bytes()], Layout::Dense)
    }

    pub fn copy(
        &self,
        builder: &mut Builder,
        texels: NodeId,
        rectangle: ImageRectangle,
    ) -> Result<(), Fault> {
        let texels = KernelOperand { id: texels, writes: !self.way.writes() };
        builder.push_effect(NodeKind::ImageCopy(ImageCopy { rectangle, texels }))
    }

    /// Notes the use, once nothing more can refuse it.
    pub fn finish(&self, builder: &mut Builder, rectangle: ImageRectangle, is_short: bool) {
        let Self { subresource, way, layouts, .. } = *self;
        let varies = is_short || self.extents.iter().any(Extent::varies);
        builder.graph.images.push(ImageUse { rectangle, subresource, way, layouts, varies });
    }
}

fn check_texels(size: [u32; 2]) -> Result<(), Fault> {
    let [width, height] = size.map(u64::from);
    let addresses = width.next_power_of_two().saturating_mul(height.max(1));
    Fault::check_count("texels in a rectangle", addresses, MAX_TEXELS)
}
