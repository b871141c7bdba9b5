use super::Builder;
use super::gather_nd::by_tuples;
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Scalar, ScatterOptions, Value};

impl Batch {
    /// `x`, with each element that an index tuple reaches set to the reduction of its updates.
    ///
    /// `indices` has shape `[..., depth]` and type i32, u32 or i64. `updates` has the shape
    /// `indices.shape[:-1] + x.shape[depth:]`, or is a scalar that serves for every update.
    /// `options` is a [`Reduce`](crate::Reduce) or [`ScatterOptions`]. The result has the same bits
    /// on every run. To scatter in place, [`write`](Self::write) the result to `x`.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let cache = gpu.upload(&[0, 0, 1, 1, 2, 2], [3, 2])?;
    /// let rows = gpu.upload(&[1, 1], [2, 1])?;
    /// let updates = gpu.upload(&[5, 6, 7, 8], [2, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter_nd(&cache, &rows, &updates, Reduce::Replace)?;
    /// batch.write(y, &cache)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(cache.to_vec::<i32>()?, [0, 0, 7, 8, 2, 2]);
    /// # Ok(()) }
    /// ```
    pub fn scatter_nd<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let options = options.into();
        self.op(
            "scatter_nd",
            [x.into(), indices.into(), updates.into()],
            move |builder, operands| builder.scatter_nd(operands, options),
        )
    }

    /// [`scatter_nd`](Self::scatter_nd) into a tensor of `shape` that holds `value` everywhere, with
    /// the type and layout of `updates`.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let bins = gpu.upload(&[2, 0, 2, 2], [4, 1])?;
    /// let one = gpu.upload(&[1u32], [])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter_nd_filled([3], 0, &bins, &one, Reduce::Sum)?;
    /// let histogram = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(histogram.to_vec::<u32>()?, [1, 0, 3]);
    /// # Ok(()) }
    /// ```
    pub fn scatter_nd_filled<'a>(
        &mut self,
        shape: impl AsRef<[usize]>,
        value: impl Into<Scalar>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let (shape, value, options) = (shape.as_ref().to_vec(), value.into(), options.into());
        self.op(
            "scatter_nd",
            [indices.into(), updates.into()],
            move |builder, [indices, updates]| {
                let base = builder.full(builder.spec(updates).with_shape(shape.clone())?, value)?;
                builder.scatter_nd([base, indices, updates], options)
            },
        )
    }
}

impl Builder {
    pub fn scatter_nd(&mut self, operands: [Id; 3], options: ScatterOptions) -> Result<Id, Fault> {
        let [base, indices, _] = operands;
        let indexing =
            by_tuples(&self.data(base)?.shape, &self.spec(indices).shape, options.indexing)?;
        self.scatter_by(operands, indexing, options)
    }
}
