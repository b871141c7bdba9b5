use super::prelude::*;
use super::resampling::{Passes, Resizing};
use super::resize::{self, AXES, DTYPE, ResizeOptions, SIZES};
use crate::map::Resize;

/// The options of [`Batch::crop_resize`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct CropOptions {
    value: f32,
    resize: ResizeOptions,
}

impl CropOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// What a sample outside `x` gives, rounded like any result. The default is 0.
    pub fn value(self, value: f32) -> Self {
        Self { value, ..self }
    }

    /// The result's type: u8, f16, bf16 or f32. The default is that of `x`.
    pub fn dtype(self, dtype: DType) -> Self {
        Self { resize: self.resize.dtype(dtype), ..self }
    }
}

impl Batch {
    /// A linear resize of each box of `x` to `sizes`, stacked along a new first axis.
    ///
    /// `boxes` is f32 `[count, 4]`, and may come from the device. A box is `[low0, low1, high0, high1]` along the two
    /// `axes`, where position `j` covers `j` to `j + 1`. A reversed box flips.
    ///
    /// ```
    /// # use restride::CropOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1u8, 2, 3, 4, 5, 6], [2, 3])?;
    /// let boxes = gpu.upload(&[1.0f32, 0.0, 2.0, 2.0, 0.0, 4.0, 1.0, 2.0], [2, 4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.crop_resize(&x, &boxes, [0, 1], [1, 2], CropOptions::new().value(9.0))?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<u8>()?, [4, 5, 9, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn crop_resize<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        boxes: impl Into<Operand<'a>>,
        axes: [i64; 2],
        sizes: [impl Into<Extent>; 2],
        options: CropOptions,
    ) -> Result<Value> {
        let op =
            CropResize { axes, sizes: sizes.map(Into::into), options, passes: Passes::default() };
        self.add(op, [x.into(), boxes.into()])
    }
}

struct CropResize {
    axes: [i64; 2],
    sizes: [Extent; 2],
    options: CropOptions,
    passes: Passes,
}

impl Op for CropResize {
    const NAME: &str = "crop_resize";

    fn extents(&self) -> &[Extent] {
        &self.sizes
    }

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (spec, boxes) = (builder.data(operands[0])?, builder.spec(operands[1]));
        Fault::check_type("boxes", boxes.dtype, DType::F32)?;
        Fault::check_same_rank("boxes", boxes.rank(), 2)?;
        Fault::check_shape("boxes", &boxes.shape, &[boxes.shape[0], 4])?;
        let (axes, sizes) =
            (&axes::distinct(self.axes, spec.rank())?, &resize::sizes(builder, &self.sizes)?);
        let resize =
            Resize { outside: Some(self.options.value), ..self.options.resize.for_operand(spec) };
        let resizing =
            Resizing { axes, sizes, least_sizes: sizes, resize, boxes: Some(operands[1]) };
        resizing.lower(builder, operands[0], &self.passes)
    }
}

pub const CROP_RESIZE: OpSchema = OpSchema::new(
    CropResize::NAME,
    &[Key::X, Key::required("boxes", KeyKind::Boxes), AXES, SIZES, Key::VALUE, DTYPE],
    |batch, keys| {
        let options = CropOptions::new().value(keys.float("value").unwrap_or(0.0));
        let options = keys.dtype("dtype").map_or(options, |own| options.dtype(own));
        batch.crop_resize(
            keys.x(),
            keys.operand("boxes"),
            keys.two("axes")?,
            keys.two("sizes")?,
            options,
        )
    },
);
