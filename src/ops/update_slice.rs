use super::indexed::{ScatterOptions, lower_scatter};
use super::prelude::*;
use super::{live_indices, slice, slice_at};
use crate::map::Placing;

impl Batch {
    /// `x`, with the window that begins at `start` replaced by `updates`. Missing starts are 0.
    ///
    /// To update in place, at the cost of `updates` alone, [`write`](Self::write) the result to `x`.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let updates = gpu.upload(&[8, 9], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.update_slice(&x, &updates, &[0, 1])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 8, 3, 4, 9, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn update_slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        start: &[i64],
    ) -> Result<Value> {
        self.update_strided_slice(x, updates, start, &[])
    }

    /// [`update_slice`](Self::update_slice) into every `step`th element along each axis, like Python's
    /// `x[start::step] = updates`. Steps are positive, and missing ones are 1.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let (x, updates) = (gpu.upload(&[1, 2, 3, 4, 5], [5])?, gpu.upload(&[8, 9], [2])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.update_strided_slice(&x, &updates, &[1], &[3])?;
    /// let y = batch.download(y)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(y)?, [1, 8, 3, 4, 9]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn update_strided_slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        start: &[i64],
        step: &[i64],
    ) -> Result<Value> {
        let op = UpdateSlice { start: start.to_vec(), step: step.to_vec() };
        self.add(op, [x.into(), updates.into()])
    }

    /// [`update_slice`](Self::update_slice) with a start that is read on the device, as in
    /// [`slice_at`](Self::slice_at). A window that is skipped writes nothing.
    ///
    /// ```
    /// # use restride::Bounds;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let (updates, position) = (gpu.upload(&[9], [1])?, gpu.upload(&[2u32], [1])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.update_slice_at(&x, &updates, &position, Bounds::Error)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 9, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn update_slice_at<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        start: impl Into<Operand<'a>>,
        bounds: Bounds,
    ) -> Result<Value> {
        self.update_strided_slice_at(x, updates, start, &[], bounds)
    }

    /// [`update_strided_slice`](Self::update_strided_slice) with a start that is read on the device.
    pub fn update_strided_slice_at<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        start: impl Into<Operand<'a>>,
        step: &[i64],
        bounds: Bounds,
    ) -> Result<Value> {
        let op = UpdateSliceAt { step: step.to_vec(), bounds };
        self.add(op, [x.into(), updates.into(), start.into()])
    }
}

pub struct UpdateSlice {
    start: Vec<i64>,
    step: Vec<i64>,
}

impl Op for UpdateSlice {
    const NAME: &str = "update_slice";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, updates) = (operands[0], operands[1]);
        let (size, step) = window(builder, x, updates, &self.step)?;
        let signed = |span: usize| i64::try_from(span).unwrap_or(i64::MAX);
        let spans: Vec<_> = slice_at::spans(size, &step).into_iter().map(signed).collect();
        let (start, _) = slice::window(builder.spec(x), &self.start, &spans)?;
        let parts = vec![(updates, Placing { start, step })];
        builder.push(builder.spec(x).clone(), NodeKind::Assemble { base: Some(x), parts })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let (_, step) = window(builder, operands[0], operands[1], &self.step)?;
        for (axis, size) in builder.extents(operands[1]).iter().enumerate() {
            let span = live_indices::span(size, step.get(axis).map_or(1, |&by| by as i64));
            builder.require_order(
                span + self.start.get(axis).map_or(0, |&start| start),
                &extents[axis],
            );
        }
        builder.set_extents(y, extents)
    }
}

pub struct UpdateSliceAt {
    step: Vec<i64>,
    bounds: Bounds,
}

impl Op for UpdateSliceAt {
    const NAME: &str = UpdateSlice::NAME;

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let [x, updates, start] = [0, 1, 2].map(|at| operands[at]);
        let (size, step) = window(builder, x, updates, &self.step)?;
        let indexing = slice_at::by_start(builder, x, start, (size, &step), self.bounds)?;
        let options = ScatterOptions::from(Reduce::Replace).bounds(self.bounds);
        lower_scatter(builder, [x, start, updates], indexing, options)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

/// The size and steps of the window that `updates` fills.
fn window<'a>(
    builder: &'a Builder,
    x: NodeId,
    updates: NodeId,
    step: &[i64],
) -> Result<(&'a [usize], Vec<usize>), Fault> {
    let (x, updates) = (builder.data(x)?, builder.spec(updates));
    Fault::check_type("updates", updates.dtype, x.dtype)?;
    Fault::check_same_rank("updates", updates.rank(), x.rank())?;
    Fault::check_length("step", step.len().max(x.rank()), x.rank())?;
    // A step that is never taken may be of any size, and must not overflow a stride.
    let used = |(&step, &size): (&i64, &usize)| {
        Fault::at_least("step", step, 1).map(|step| if size > 1 { step } else { 1 })
    };
    Ok((&updates.shape, step.iter().zip(&updates.shape).map(used).collect::<Result<_, _>>()?))
}

pub const UPDATE_SLICE: OpSchema = OpSchema::new(
    UpdateSlice::NAME,
    &[
        Key::X,
        Key::required("updates", KeyKind::Operand),
        Key::required("start", KeyKind::PerAxisOrIndices),
        Key::optional("step", KeyKind::PerAxis),
        Key::BOUNDS,
    ],
    |batch, keys| {
        let (x, updates) = (keys.x(), keys.operand("updates"));
        let step = keys.ints("step");
        match slice_at::device_start(keys)? {
            Some((start, bounds)) => batch.update_strided_slice_at(x, updates, start, step, bounds),
            None => batch.update_strided_slice(x, updates, keys.ints("start"), step),
        }
    },
);
