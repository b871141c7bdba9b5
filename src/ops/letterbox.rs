use super::pad::Pad;
use super::prelude::*;
use super::resampling::{Passes, Resizing};
use super::resize::{AXES, OPTIONS, ResizeOptions, SIZES};

/// Where a picture lies inside its border, for mapping detections back. Each pair is in the order of the axes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Letterbox {
    /// The scaled picture's lengths.
    pub size: [usize; 2],
    /// The border before it. An odd position of border comes after.
    pub offset: [usize; 2],
    /// Its size over the source's. The two differ a little, since sizes are whole.
    pub scale: [f32; 2],
}

impl Letterbox {
    /// How [`Batch::letterbox`] fits a picture of one size into another. Call it for each size that a run gives the source.
    pub fn new(from: [usize; 2], to: [usize; 2]) -> Self {
        let [wide_from, wide_to] = [from, to].map(|own| own.map(|length| length.max(1) as u128));
        let filled = usize::from(wide_to[0] * wide_from[1] > wide_to[1] * wide_from[0]);
        let scaled = |at: usize| {
            (wide_from[at] * wide_to[filled] + wide_from[filled] / 2) / wide_from[filled]
        };
        let size = [0, 1].map(|at| (scaled(at).max(1) as usize).min(to[at]));
        let offset = [0, 1].map(|at| (to[at] - size[at]) / 2);
        Self { size, offset, scale: [0, 1].map(|at| size[at] as f32 / wide_from[at] as f32) }
    }

    /// A point of the result in the source's coordinates. In both, position `j` covers `j` to `j + 1`.
    pub fn to_source(&self, point: [f32; 2]) -> [f32; 2] {
        [0, 1].map(|at| (point[at] - self.offset[at] as f32) / self.scale[at])
    }
}

impl Batch {
    /// `x` scaled along two `axes` to fit `sizes` in its own proportions, and centred in a border of `value`.
    ///
    /// It is a [`resize`](Self::resize) and a [`pad`](Self::pad). If the shape of `x` follows a length, so do both, and
    /// the [`Letterbox`] that is returned is the one at the bounds.
    ///
    /// ```
    /// # use restride::{DType, Layout, ResizeOptions};
    /// # let gpu = restride::Context::new()?;
    /// let frame = gpu.zeros(DType::U8, [1080, 1920, 3], Layout::Dense)?;
    /// let mut batch = gpu.batch();
    /// let (y, fit) = batch.letterbox(&frame, [0, 1], [640, 640], 114, ResizeOptions::new())?;
    /// assert_eq!(batch.shape(y)?, [640, 640, 3]);
    /// assert_eq!((fit.size, fit.offset), ([360, 640], [140, 0]));
    /// assert_eq!(fit.to_source([140.0, 1.0]), [0.0, 3.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn letterbox<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        axes: [i64; 2],
        sizes: [usize; 2],
        value: impl Into<Scalar>,
        options: ResizeOptions,
    ) -> Result<(Value, Letterbox)> {
        let x = x.into();
        let y = self.add(
            Fit { axes, sizes, value: value.into(), options, passes: Passes::default() },
            [x],
        )?;
        let from = lengths(self.shape(x)?, axes).map_err(|fault| fault.in_op(Fit::NAME))?.1;
        Ok((y, Letterbox::new(from, sizes)))
    }
}

/// The axes, counted from 0, and their lengths.
fn lengths(shape: &[usize], axes: [i64; 2]) -> Result<(Vec<usize>, [usize; 2]), Fault> {
    let axes = axes::distinct(axes, shape.len())?;
    let lengths = [shape[axes[0]], shape[axes[1]]];
    Ok((axes, lengths))
}

struct Fit {
    axes: [i64; 2],
    sizes: [usize; 2],
    value: Scalar,
    options: ResizeOptions,
    passes: Passes,
}

impl Op for Fit {
    const NAME: &str = "letterbox";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, to) = (operands[0], self.sizes);
        let spec = builder.data(x)?;
        let ((axes, from), varies) =
            (lengths(&spec.shape, self.axes)?, builder.graph.nodes[x].varies);
        // At other lengths, the picture may fill either axis, and shrinks about as much as along the one that it fills.
        let size = if varies && builder.is_widest() { to } else { Letterbox::new(from, to).size };
        let (resize, least_sizes) = (self.options.for_operand(spec), &size);
        let mut resizing = Resizing { axes: &axes, sizes: &to, least_sizes, resize, boxes: None };
        resizing.check(spec)?;
        resizing.sizes = &size;

        let mut paddings = vec![(0, 0); spec.rank()];
        for at in 0..2 {
            let border = (to[at] - size[at]) as i64;
            paddings[axes[at]] = (border / 2, border - border / 2);
        }
        let picture = resizing.lower(builder, x, &self.passes)?;
        Pad { paddings, value: self.value }.lower(builder, &[picture])
    }
}

pub const LETTERBOX: OpSchema =
    OpSchema::new(Fit::NAME, &[Key::X, AXES, SIZES, Key::VALUE], |batch, keys| {
        let dtype = keys.dtype("dtype").unwrap_or(batch.dtype(keys.x())?);
        let [rows, columns] = keys
            .two("sizes")?
            .map(|size| Fault::at_least("sizes", size, 1).map_err(|fault| fault.in_op(Fit::NAME)));
        let (value, options) = (keys.scalar("value", dtype)?, ResizeOptions::of_keys(keys));
        Ok(batch.letterbox(keys.x(), keys.two("axes")?, [rows?, columns?], value, options)?.0)
    })
    .and(OPTIONS);
