use super::axes;
use crate::map::{IndexedAxis, Indexing};
use crate::{Batch, Fault, GatherOptions, Operand, Result, ScatterOptions, Value};

impl Batch {
    /// The slices of `x` along `axis` that `indices` name, as in TensorFlow. The result has the shape
    /// `x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1:]`.
    ///
    /// A negative `batch_dims` in `options` counts from the rank of `indices`.
    ///
    /// ```
    /// # use restride::GatherOptions;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let columns = gpu.upload(&[2, 0], [2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.gather(&x, &columns, 1, GatherOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 1, 6, 4]);
    /// # Ok(()) }
    /// ```
    pub fn gather<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        axis: i64,
        options: GatherOptions,
    ) -> Result<Value> {
        self.op("gather", [x.into(), indices.into()], move |builder, [x, indices]| {
            let indexing =
                along_axis(&builder.data(x)?.shape, &builder.spec(indices).shape, axis, options)?;
            builder.gather_by(x, indices, indexing, options.bounds)
        })
    }

    /// The inverse of [`gather`](Self::gather): `updates` has the shape of that gather's result, or is
    /// a scalar. It combines updates as [`scatter_nd`](Self::scatter_nd) does.
    ///
    /// ```
    /// # use restride::Reduce;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let (columns, updates) = (gpu.upload(&[1], [1])?, gpu.upload(&[8, 9], [2, 1])?);
    /// let mut batch = gpu.batch();
    /// let y = batch.scatter(&x, &columns, &updates, 1, Reduce::Replace)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 8, 3, 4, 9, 6]);
    /// # Ok(()) }
    /// ```
    pub fn scatter<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        indices: impl Into<Operand<'a>>,
        updates: impl Into<Operand<'a>>,
        axis: i64,
        options: impl Into<ScatterOptions>,
    ) -> Result<Value> {
        let options: ScatterOptions = options.into();
        self.op(
            "scatter",
            [x.into(), indices.into(), updates.into()],
            move |builder, [x, indices, updates]| {
                let indexing = along_axis(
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

fn along_axis(
    data: &[usize],
    indices: &[usize],
    axis: i64,
    options: GatherOptions,
) -> Result<Indexing, Fault> {
    let (axis, batch_dims) = (axes::axis(axis, data.len())?, options.batch_dims);
    let rank = indices.len() as i64;
    let batch = match usize::try_from(if batch_dims < 0 { batch_dims + rank } else { batch_dims }) {
        Ok(batch) if batch <= axis.min(indices.len()) => batch,
        Ok(_) => return Err(Fault::BadBatchDims { batch_dims, most: axis.min(indices.len()) }),
        Err(_) => {
            return Err(Fault::TooSmall {
                argument: "batch_dims",
                value: batch_dims,
                least: -rank,
            });
        }
    };
    Fault::check_shape("indices", indices, &[&data[..batch], &indices[batch..]].concat())?;

    let axes = (0..batch)
        .map(|axis| IndexedAxis::of_both(indices, axis))
        .chain((batch..axis).map(|axis| IndexedAxis::of_data(data, axis)))
        .chain((batch..indices.len()).map(|axis| IndexedAxis::of_indices(indices, axis)))
        .chain((axis + 1..data.len()).map(|axis| IndexedAxis::of_data(data, axis)));
    Ok(Indexing {
        axes: axes.collect(),
        targets: vec![(axis, data[axis])],
        tuple_axis: None,
        rule: options.rule(),
    })
}
