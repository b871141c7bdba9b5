use super::{Builder, axes};
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

/// How a window slides along one axis, for [`Batch::windows`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Slide {
    axis: i64,
    size: i64,
    step: i64,
    dilation: i64,
}

impl Slide {
    /// A window of `size` neighbouring elements, at every position along `axis`.
    pub fn new(axis: i64, size: i64) -> Self {
        Self { axis, size, step: 1, dilation: 1 }
    }

    /// The distance between two positions of the window.
    pub fn step(self, step: i64) -> Self {
        Self { step, ..self }
    }

    /// The distance between two elements of the window.
    pub fn dilation(self, dilation: i64) -> Self {
        Self { dilation, ..self }
    }
}

impl Batch {
    /// Sliding windows over distinct axes, for im2col and audio frames. Each of those axes becomes the
    /// window's position, and an axis for each window's elements is added at the end.
    ///
    /// ```
    /// # use restride::Slide;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.windows(&x, &[Slide::new(0, 2).dilation(2)])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 3, 2, 4]);
    /// # Ok(()) }
    /// ```
    pub fn windows<'a>(&mut self, x: impl Into<Operand<'a>>, slides: &[Slide]) -> Result<Value> {
        let slides = slides.to_vec();
        self.op("windows", [x.into()], move |builder, [x]| builder.windows(x, &slides))
    }
}

impl Builder {
    pub fn windows(&mut self, x: Id, slides: &[Slide]) -> Result<Id, Fault> {
        let mut shape = self.spec(x).shape.clone();
        let axes = axes::distinct(slides.iter().map(|slide| slide.axis), shape.len())?;
        for (&axis, slide) in axes.iter().zip(slides) {
            let (size, length) = (Fault::at_least("sizes", slide.size, 1)?, shape[axis]);
            let width =
                (size as u128 - 1) * Fault::at_least("dilations", slide.dilation, 1)? as u128 + 1;
            let slack = (length as u128).checked_sub(width).ok_or(Fault::WindowTooWide {
                axis,
                width,
                length,
            })?;
            shape[axis] = slack as usize / Fault::at_least("steps", slide.step, 1)? + 1;
            shape.push(size);
        }
        self.rearrange(x, shape.clone(), |stage| {
            for (axis, slide) in axes.into_iter().zip(slides) {
                stage.axes.push(stage.axes[axis]);
                stage.sample(stage.axes.len() - 1, 0, slide.dilation, slide.size);
                stage.sample(axis, 0, slide.step, shape[axis] as i64);
            }
        })
    }
}
