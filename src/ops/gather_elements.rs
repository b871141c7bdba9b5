use super::indexed::{
    AXIS, GATHER_KEYS, GatherOptions, SCATTER_KEYS, ScatterOptions, lower_gather, lower_scatter,
};
use super::prelude::*;

impl Batch {
    /// One element of `x` for each index, as in ONNX: the index is its coordinate along `axis`, and
    /// the index's own position gives the others.
    ///
    /// `indices` has the rank of `x`, and is no longer along any other axis. The result has its shape.
    ///
    /// ```
    /// # use restride::GatherOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let picks = gpu.upload(&[2, 0], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.gather_elements(&x, &picks, 1, GatherOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn gather_elements<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        axis: i64,
        options: GatherOptions,
    ) -> Result<Value> {
        self.add(GatherElements { axis, options }, [x.into(), indices.into()])
    }

    /// The inverse of [`gather_elements`](Self::gather_elements): `updates` has the shape of `indices`,
    /// or is a scalar. It combines updates as [`scatter_nd`](Self::scatter_nd) does.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let (picks, zero) = (gpu.upload(&[2, 0], [2, 1])?, gpu.upload(&[0], [])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter_elements(&x, &picks, &zero, 1, Reduce::Replace)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 0, 0, 5, 6]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn scatter_elements<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        axis: i64,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let op = ScatterElements { axis, options: options.into() };
        self.add(op, [x.into(), indices.into(), updates.into()])
    }
}

pub struct GatherElements {
    pub axis: i64,
    pub options: GatherOptions,
}

impl Op for GatherElements {
    const NAME: &str = "gather_elements";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let indexing = by_elements(builder, operands, self.axis, self.options)?;
        lower_gather(builder, operands[0], operands[1], indexing, self.options.bounds)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

pub struct ScatterElements {
    axis: i64,
    options: ScatterOptions,
}

impl Op for ScatterElements {
    const NAME: &str = "scatter_elements";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let indexing = by_elements(builder, operands, self.axis, self.options.indexing)?;
        lower_scatter(builder, [0, 1, 2].map(|at| operands[at]), indexing, self.options)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

fn by_elements(
    builder: &Builder,
    operands: &[NodeId],
    axis: i64,
    options: GatherOptions,
) -> Result<Indexing, Fault> {
    let (data, indices) = (&builder.data(operands[0])?.shape, &builder.spec(operands[1]).shape);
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
    let axes = (0..data.len()).map(axis).collect::<Result<_, _>>()?;
    Ok(Indexing {
        may_be_shorter: true,
        ..options.indexing(axes, vec![(indexed, data[indexed])], None)
    })
}

pub const GATHER_ELEMENTS: OpSchema =
    OpSchema::new(GatherElements::NAME, &[Key::X, AXIS], |batch, keys| {
        let (indices, axis) = (keys.operand("indices"), keys.int("axis"));
        batch.gather_elements(keys.x(), indices, axis, GatherOptions::read(keys))
    })
    .and(GATHER_KEYS);

pub const SCATTER_ELEMENTS: OpSchema =
    OpSchema::new(ScatterElements::NAME, &[Key::X, AXIS], |batch, keys| {
        let (indices, updates) = (keys.operand("indices"), keys.operand("updates"));
        let (axis, options) = (keys.int("axis"), ScatterOptions::read(keys));
        batch.scatter_elements(keys.x(), indices, updates, axis, options)
    })
    .and(SCATTER_KEYS);
