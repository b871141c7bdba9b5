use super::indexed::{BATCH_DIMS, GATHER_KEYS, GatherOptions, lower_gather};
use super::prelude::*;

impl Batch {
    /// The parts of `x` that index tuples address, as in TensorFlow and ONNX.
    ///
    /// `indices` has shape `[..., depth]` and any integer type. The result has the shape
    /// `indices.shape[:-1] + x.shape[depth:]`, and zeros where an index is out of range.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [3, 2])?;
    /// let rows = gpu.upload(&[2, 0, 7], [3, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.gather_nd(&x, &rows)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [5, 6, 1, 2, 0, 0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn gather_nd<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
    ) -> Result<Value> {
        self.gather_nd_with(x, indices, GatherOptions::new())
    }

    /// [`gather_nd`](Self::gather_nd) with batch axes, or another treatment of bad indices.
    ///
    /// ```
    /// # use restride::GatherOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let one_per_row = gpu.upload(&[-1i64, 1], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let options = GatherOptions::new().batch_dims(1).wrap_negative(true);
    /// let y = batch.gather_nd_with(&x, &one_per_row, options)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 5]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn gather_nd_with<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        options: GatherOptions,
    ) -> Result<Value> {
        self.add(GatherNd { options }, [x.into(), indices.into()])
    }
}

pub struct GatherNd {
    pub options: GatherOptions,
}

impl Op for GatherNd {
    const NAME: &str = "gather_nd";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, indices) = (operands[0], operands[1]);
        let indexing =
            by_tuples(&builder.data(x)?.shape, &builder.spec(indices).shape, self.options)?;
        lower_gather(builder, x, indices, indexing, self.options.bounds)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

/// The indexing of `gather_nd` and `scatter_nd`.
pub fn by_tuples(
    data: &[usize],
    indices: &[usize],
    options: GatherOptions,
) -> Result<Indexing, Fault> {
    let Some((&depth, tuples)) = indices.split_last() else { return Err(Fault::ScalarIndices) };
    let (batch, most) =
        (Fault::at_least("batch_dims", options.batch_dims, 0)?, tuples.len().min(data.len()));
    if batch > most {
        return Err(Fault::BadBatchDims { batch_dims: options.batch_dims, most });
    }
    Fault::check_shape("indices", indices, &[&data[..batch], &indices[batch..]].concat())?;
    if depth > data.len() - batch {
        return Err(Fault::IndexTooDeep { depth, axes: data.len() - batch });
    }

    let axes = (0..batch)
        .map(|axis| IndexedAxis::of_both(tuples, axis))
        .chain((batch..tuples.len()).map(|axis| IndexedAxis::of_indices(tuples, axis)))
        .chain((batch + depth..data.len()).map(|axis| IndexedAxis::of_data(data, axis)));
    let targets = (batch..batch + depth).map(|axis| (axis, data[axis])).collect();
    Ok(options.indexing(axes.collect(), targets, Some(tuples.len())))
}

pub const GATHER_ND: OpSchema =
    OpSchema::new(GatherNd::NAME, &[Key::X, BATCH_DIMS], |batch, keys| {
        batch.gather_nd_with(keys.x(), keys.operand("indices"), GatherOptions::read(keys))
    })
    .and(GATHER_KEYS);
