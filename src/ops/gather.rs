use super::indexed::{
    AXIS, BATCH_DIMS, GATHER_KEYS, GatherOptions, SCATTER_KEYS, ScatterOptions, lower_gather,
    lower_scatter,
};
use super::prelude::*;

impl Batch {
    /// The slices of `x` along `axis` that `indices` name, as in TensorFlow. The result has the shape
    /// `x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1:]`.
    ///
    /// A negative `batch_dims` in `options` counts from the rank of `indices`.
    ///
    /// ```
    /// # use restride::GatherOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let columns = gpu.upload(&[2, 0], [2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.gather(&x, &columns, 1, GatherOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 1, 6, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn gather<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        axis: i64,
        options: GatherOptions,
    ) -> Result<Value> {
        self.add(Gather { axis, options }, [x.into(), indices.into()])
    }

    /// The inverse of [`gather`](Self::gather): `updates` has the shape of that gather's result, or is
    /// a scalar. It combines updates as [`scatter_nd`](Self::scatter_nd) does.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let (columns, updates) = (gpu.upload(&[1], [1])?, gpu.upload(&[8, 9], [2, 1])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter(&x, &columns, &updates, 1, Reduce::Replace)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 8, 3, 4, 9, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn scatter<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        axis: i64,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let op = Scatter { axis, options: options.into() };
        self.add(op, [x.into(), indices.into(), updates.into()])
    }
}

pub struct Gather {
    axis: i64,
    options: GatherOptions,
}

impl Op for Gather {
    const NAME: &str = "gather";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let indexing = along_axis(builder, operands, self.axis, self.options)?;
        lower_gather(builder, operands[0], operands[1], indexing, self.options.bounds)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

pub struct Scatter {
    axis: i64,
    options: ScatterOptions,
}

impl Op for Scatter {
    const NAME: &str = "scatter";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let indexing = along_axis(builder, operands, self.axis, self.options.indexing)?;
        lower_scatter(builder, [0, 1, 2].map(|at| operands[at]), indexing, self.options)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

fn along_axis(
    builder: &Builder,
    operands: &[NodeId],
    axis: i64,
    options: GatherOptions,
) -> Result<Indexing, Fault> {
    let (data, indices) = (&builder.data(operands[0])?.shape, &builder.spec(operands[1]).shape);
    let (axis, batch_dims) = (axes::axis(axis, data.len())?, options.batch_dims);
    let (rank, most) = (indices.len() as i64, axis.min(indices.len()));
    let too_small = Fault::TooSmall { argument: "batch_dims", value: batch_dims, least: -rank };
    let counted = if batch_dims < 0 { batch_dims + rank } else { batch_dims };
    let batch = usize::try_from(counted).or(Err(too_small))?;
    if batch > most {
        return Err(Fault::BadBatchDims { batch_dims, most });
    }
    Fault::check_shape("indices", indices, &[&data[..batch], &indices[batch..]].concat())?;

    let axes = (0..batch)
        .map(|axis| IndexedAxis::of_both(indices, axis))
        .chain((batch..axis).map(|axis| IndexedAxis::of_data(data, axis)))
        .chain((batch..indices.len()).map(|axis| IndexedAxis::of_indices(indices, axis)))
        .chain((axis + 1..data.len()).map(|axis| IndexedAxis::of_data(data, axis)));
    Ok(options.indexing(axes.collect(), vec![(axis, data[axis])], None))
}

pub const GATHER: OpSchema =
    OpSchema::new(Gather::NAME, &[Key::X, AXIS, BATCH_DIMS], |batch, keys| {
        batch.gather(keys.x(), keys.operand("indices"), keys.int("axis"), GatherOptions::read(keys))
    })
    .and(GATHER_KEYS);

pub const SCATTER: OpSchema =
    OpSchema::new(Scatter::NAME, &[Key::X, AXIS, BATCH_DIMS], |batch, keys| {
        let (indices, updates) = (keys.operand("indices"), keys.operand("updates"));
        batch.scatter(keys.x(), indices, updates, keys.int("axis"), ScatterOptions::read(keys))
    })
    .and(SCATTER_KEYS);
