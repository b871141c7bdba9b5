use super::full::Full;
use super::gather_nd::by_tuples;
use super::indexed::{SCATTER_KEYS, ScatterOptions, lower_scatter};
use super::prelude::*;

impl Batch {
    /// `x`, with each element that an index tuple reaches set to the reduction of its updates.
    ///
    /// `indices` has shape `[..., depth]` and any integer type. `updates` has the shape
    /// `indices.shape[:-1] + x.shape[depth:]`, or is a scalar that serves for every update.
    /// `options` is a [`Reduce`](crate::Reduce) or [`ScatterOptions`]. The result has the same bits
    /// on every run. To scatter in place, [`write`](Self::write) the result to `x`.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # let gpu = restride::Context::new()?;
    /// let cache = gpu.upload(&[0, 0, 1, 1, 2, 2], [3, 2])?;
    /// let rows = gpu.upload(&[1, 1], [2, 1])?;
    /// let updates = gpu.upload(&[5, 6, 7, 8], [2, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter_nd(&cache, &rows, &updates, Reduce::Replace)?;
    /// batch.write(y, &cache)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(cache.to_vec::<i32>()?, [0, 0, 7, 8, 2, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn scatter_nd<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let op = ScatterNd { filled: None, options: options.into() };
        self.add(op, [x.into(), indices.into(), updates.into()])
    }

    /// [`scatter_nd`](Self::scatter_nd) into a tensor of `shape` that holds `value` everywhere, with
    /// the type and layout of `updates`.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # let gpu = restride::Context::new()?;
    /// let bins = gpu.upload(&[2, 0, 2, 2], [4, 1])?;
    /// let one = gpu.upload(&[1u32], [])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter_nd_filled([3], 0, &bins, &one, Reduce::Sum)?;
    /// let histogram = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(histogram.to_vec::<u32>()?, [1, 0, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn scatter_nd_filled<'a>(
        &mut self,
        shape: impl AsRef<[usize]>,
        value: impl Into<Scalar>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let filled = Some((shape.as_ref().to_vec(), value.into()));
        self.add(ScatterNd { filled, options: options.into() }, [indices.into(), updates.into()])
    }
}

pub struct ScatterNd {
    /// The shape and value of the base, if that is not the first operand.
    pub filled: Option<(Vec<usize>, Scalar)>,
    pub options: ScatterOptions,
}

impl Op for ScatterNd {
    const NAME: &str = "scatter_nd";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (indices, updates) = (operands[operands.len() - 2], operands[operands.len() - 1]);
        let &Spec { dtype, layout, .. } = builder.spec(updates);
        let base = match self.filled.clone() {
            Some((shape, value)) => Full { dtype, shape, layout, value }.lower(builder, &[])?,
            None => operands[0],
        };
        let (data, tuples) = (&builder.data(base)?.shape, &builder.spec(indices).shape);
        let indexing = by_tuples(data, tuples, self.options.indexing)?;
        lower_scatter(builder, [base, indices, updates], indexing, self.options)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        self.lower(builder, operands)
    }
}

pub const SCATTER_ND: OpSchema = OpSchema::new(
    ScatterNd::NAME,
    &[Key::optional("x", KeyKind::Operand), Key::optional("shape", KeyKind::Shape), Key::VALUE],
    |batch, keys| {
        let (indices, updates) = (keys.operand("indices"), keys.operand("updates"));
        let options = ScatterOptions::read(keys);
        match ["x", "shape", "value"].map(|key| keys.has(key)) {
            [true, false, false] => batch.scatter_nd(keys.x(), indices, updates, options),
            [false, true, _] => {
                let value = keys.scalar("value", batch.dtype(updates)?)?;
                batch.scatter_nd_filled(keys.shape("shape"), value, indices, updates, options)
            }
            _ => Err(keys.conflict("the base is either `x`, or `shape` with an optional `value`")),
        }
    },
)
.and(SCATTER_KEYS);
