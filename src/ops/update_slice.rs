use super::indexed::{ScatterOptions, lower_scatter};
use super::prelude::*;
use super::{slice, slice_at};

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
        self.add(UpdateSlice { start: start.to_vec() }, [x.into(), updates.into()])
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
        self.add(UpdateSliceAt { bounds }, [x.into(), updates.into(), start.into()])
    }
}

pub struct UpdateSlice {
    start: Vec<i64>,
}

impl Op for UpdateSlice {
    const NAME: &str = "update_slice";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, updates) = (operands[0], operands[1]);
        let size: Vec<_> =
            window_shape(builder, x, updates)?.iter().map(|&size| size as i64).collect();
        let (start, _) = slice::window(builder.spec(x), &self.start, &size)?;
        let parts = vec![(updates, start)];
        builder.push(builder.spec(x).clone(), NodeKind::Assemble { base: Some(x), parts })
    }
}

pub struct UpdateSliceAt {
    bounds: Bounds,
}

impl Op for UpdateSliceAt {
    const NAME: &str = UpdateSlice::NAME;

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let [x, updates, start] = [0, 1, 2].map(|at| operands[at]);
        let size = window_shape(builder, x, updates)?;
        let indexing = slice_at::by_start(builder, x, start, size, self.bounds)?;
        let options = ScatterOptions::from(Reduce::Replace).bounds(self.bounds);
        lower_scatter(builder, [x, start, updates], indexing, options)
    }
}

fn window_shape(builder: &Builder, x: NodeId, updates: NodeId) -> Result<&[usize], Fault> {
    let (x, updates) = (builder.data(x)?, builder.spec(updates));
    Fault::check_type("updates", updates.dtype, x.dtype)?;
    Fault::check_same_rank("updates", updates.rank(), x.rank())?;
    Ok(&updates.shape)
}

pub const UPDATE_SLICE: OpSchema = OpSchema::new(
    UpdateSlice::NAME,
    &[
        Key::X,
        Key::required("updates", KeyKind::Operand),
        Key::required("start", KeyKind::PerAxisOrIndices),
        Key::BOUNDS,
    ],
    |batch, keys| {
        let (x, updates) = (keys.x(), keys.operand("updates"));
        match slice_at::device_start(keys)? {
            Some((start, bounds)) => batch.update_slice_at(x, updates, start, bounds),
            None => batch.update_slice(x, updates, keys.ints("start")),
        }
    },
);
