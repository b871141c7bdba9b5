use super::Builder;
use crate::plan::{Id, Kind};
use crate::{Batch, Bounds, Fault, Operand, Reduce, Result, ScatterOptions, Value};

impl Batch {
    /// `x`, with the window that begins at `start` replaced by `updates`. Missing starts are 0.
    ///
    /// To update in place, at the cost of `updates` alone, [`write`](Self::write) the result to `x`.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let updates = gpu.upload(&[8, 9], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.update_slice(&x, &updates, &[0, 1])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 8, 3, 4, 9, 6]);
    /// # Ok(()) }
    /// ```
    pub fn update_slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        start: &[i64],
    ) -> Result<Value> {
        let start = start.to_vec();
        self.op("update_slice", [x.into(), updates.into()], move |builder, [x, updates]| {
            builder.update_slice(x, updates, &start)
        })
    }

    /// [`update_slice`](Self::update_slice) with a start that is read on the device, as in
    /// [`slice_at`](Self::slice_at). A window that is skipped writes nothing.
    ///
    /// ```
    /// # use restride::Bounds;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let (updates, position) = (gpu.upload(&[9], [1])?, gpu.upload(&[2u32], [1])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.update_slice_at(&x, &updates, &position, Bounds::Error)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 9, 4]);
    /// # Ok(()) }
    /// ```
    pub fn update_slice_at<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        start: impl Into<Operand<'a>>,
        bounds: Bounds,
    ) -> Result<Value> {
        self.op(
            "update_slice",
            [x.into(), updates.into(), start.into()],
            move |builder, [x, updates, start]| {
                let indexing =
                    builder.by_start(x, start, builder.window_shape(x, updates)?, bounds)?;
                builder.scatter_by(
                    [x, start, updates],
                    indexing,
                    ScatterOptions::from(Reduce::Replace).bounds(bounds),
                )
            },
        )
    }
}

impl Builder {
    pub fn update_slice(&mut self, x: Id, updates: Id, start: &[i64]) -> Result<Id, Fault> {
        let size: Vec<_> = self.window_shape(x, updates)?.iter().map(|&size| size as i64).collect();
        let (start, _) = super::slice::window(self.spec(x), start, &size)?;
        self.push(
            self.spec(x).clone(),
            Kind::Assemble { base: Some(x), parts: vec![(updates, start)] },
        )
    }

    fn window_shape(&self, x: Id, updates: Id) -> Result<&[usize], Fault> {
        let (x, updates) = (self.data(x)?, self.spec(updates));
        Fault::check_type("updates", updates.dtype, x.dtype)?;
        Fault::check_same_rank("updates", updates.rank(), x.rank())?;
        Ok(&updates.shape)
    }
}
