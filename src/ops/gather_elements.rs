use super::axes;
use crate::map::{IndexedAxis, Indexing};
use crate::{Batch, Fault, GatherOptions, Operand, Result, ScatterOptions, Value};

impl Batch {
    /// One element of `x` for each index, as in ONNX: the index is its coordinate along `axis`, and
    /// the index's own position gives the others.
    ///
    /// `indices` has the rank of `x`, and is no longer along any other axis. The result has its shape.
    ///
    /// ```
    /// # use restride::GatherOptions;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let picks = gpu.upload(&[2, 0], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.gather_elements(&x, &picks, 1, GatherOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 4]);
    /// # Ok(()) }
    /// ```
    pub fn gather_elements<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        axis: i64,
        options: GatherOptions,
    ) -> Result<Value> {
        self.op("gather_elements", [x.into(), indices.into()], move |builder, [x, indices]| {
            let indexing =
                by_elements(&builder.data(x)?.shape, &builder.spec(indices).shape, axis, options)?;
            builder.gather_by(x, indices, indexing, options.bounds)
        })
    }

    /// The inverse of [`gather_elements`](Self::gather_elements): `updates` has the shape of `indices`,
    /// or is a scalar. It combines updates as [`scatter_nd`](Self::scatter_nd) does.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let (picks, zero) = (gpu.upload(&[2, 0], [2, 1])?, gpu.upload(&[0], [])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter_elements(&x, &picks, &zero, 1, Reduce::Replace)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 0, 0, 5, 6]);
    /// # Ok(()) }
    /// ```
    pub fn scatter_elements<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        axis: i64,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let options: ScatterOptions = options.into();
        self.op(
            "scatter_elements",
            [x.into(), indices.into(), updates.into()],
            move |builder, [x, indices, updates]| {
                let indexing = by_elements(
                    &builder.data(x)?.shape,
                    &builder.spec(indices).shape,
                    axis,
                    options.indexing,
                )?;
                builder.scatter_by([x, indices, updates], indexing, options)
            },
        )
    }
}

fn by_elements(
    data: &[usize],
    indices: &[usize],
    axis: i64,
    options: GatherOptions,
) -> Result<Indexing, Fault> {
    let indexed = axes::axis(axis, data.len())?;
    Fault::check_same_rank("indices", indices.len(), data.len())?;
    if options.batch_dims != 0 {
        return Err(Fault::BadBatchDims { batch_dims: options.batch_dims, most: 0 });
    }
    let axis = |axis: usize| match (indices[axis], data[axis]) {
        _ if axis == indexed => Ok(IndexedAxis::of_indices(indices, axis)),
        (extent, length) if extent <= length => Ok(IndexedAxis::of_both(indices, axis)),
        (extent, length) => Err(Fault::IndicesTooLong { axis, extent, length }),
    };
    Ok(Indexing {
        axes: (0..data.len()).map(axis).collect::<Result<_, _>>()?,
        targets: vec![(indexed, data[indexed])],
        tuple_axis: None,
        rule: options.rule(),
    })
}
