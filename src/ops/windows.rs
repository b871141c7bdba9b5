use super::prelude::*;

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
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.windows(&x, &[Slide::new(0, 2).dilation(2)])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 3, 2, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn windows<'a>(&mut self, x: impl Into<Operand<'a>>, slides: &[Slide]) -> Result<Value> {
        self.add(Windows { slides: slides.to_vec() }, [x.into()])
    }
}

pub struct Windows {
    slides: Vec<Slide>,
}

impl Op for Windows {
    const NAME: &str = "windows";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, slides) = (operands[0], &self.slides);
        let mut shape = builder.spec(x).shape.clone();
        let axes = axes::distinct(slides.iter().map(|slide| slide.axis), shape.len())?;
        for (&axis, slide) in axes.iter().zip(slides) {
            let (size, length) = (Fault::at_least("sizes", slide.size, 1)?, shape[axis]);
            let width =
                (size as u128 - 1) * Fault::at_least("dilations", slide.dilation, 1)? as u128 + 1;
            let too_wide = Fault::WindowTooWide { axis, width, length };
            let slack = (length as u128).checked_sub(width).ok_or(too_wide)?;
            shape[axis] = slack as usize / Fault::at_least("steps", slide.step, 1)? + 1;
            shape.push(size);
        }
        builder.rearrange(x, shape.clone(), |stage| {
            for (axis, slide) in axes.into_iter().zip(slides) {
                stage.axes.push(stage.axes[axis]);
                stage.sample(stage.axes.len() - 1, 0, slide.dilation, slide.size);
                stage.sample(axis, 0, slide.step, shape[axis] as i64);
            }
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let rank = extents.len();
        for slide in &self.slides {
            let extent = &mut extents[axes::axis(slide.axis, rank)?];
            let slack = &*extent - ((slide.size - 1) * slide.dilation + 1);
            builder.require_order(0, &slack);
            *extent = slack.divided(slide.step) + 1;
            extents.push(slide.size.into());
        }
        builder.set_extents(y, extents)
    }
}

pub const WINDOWS: OpSchema = OpSchema::new(
    Windows::NAME,
    &[
        Key::X,
        Key::required("axes", KeyKind::Axes),
        Key::required("sizes", KeyKind::Ints),
        Key::optional("steps", KeyKind::Ints),
        Key::optional("dilations", KeyKind::Ints),
    ],
    |batch, keys| {
        let axes = keys.ints("axes");
        let list = |key| {
            let list = if keys.has(key) { keys.ints(key).to_vec() } else { vec![1; axes.len()] };
            Fault::check_length(key, list.len(), axes.len())
                .map_err(|fault| fault.in_op(Windows::NAME))?;
            Ok(list)
        };
        let (sizes, steps, dilations) = (list("sizes")?, list("steps")?, list("dilations")?);
        let slide =
            |at: usize| Slide::new(axes[at], sizes[at]).step(steps[at]).dilation(dilations[at]);
        batch.windows(keys.x(), &(0..axes.len()).map(slide).collect::<Vec<_>>())
    },
);
