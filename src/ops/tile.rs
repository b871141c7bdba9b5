use super::{Builder, narrow_shape};
use crate::map::{Axis, Step};
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// `x`, repeated along each axis as often as `repeats` says.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.tile(&x, &[2, 2])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 1, 2, 2, 1, 1, 2, 2]);
    /// # Ok(()) }
    /// ```
    pub fn tile<'a>(&mut self, x: impl Into<Operand<'a>>, repeats: &[i64]) -> Result<Value> {
        let repeats = repeats.to_vec();
        self.op("tile", [x.into()], move |builder, [x]| builder.tile(x, &repeats))
    }
}

impl Builder {
    pub fn tile(&mut self, x: Id, repeats: &[i64]) -> Result<Id, Fault> {
        let spec = self.spec(x);
        Fault::check_length("repeats", repeats.len(), spec.rank())?;
        let tiled = |(&length, &count): (&usize, &i64)| {
            Ok(length as u128 * Fault::at_least("repeats", count, 0)? as u128)
        };
        let shape =
            narrow_shape(spec.shape.iter().zip(repeats).map(tiled).collect::<Result<_, _>>()?)?;
        self.rearrange(x, shape, |stage| {
            let axes = stage.axes.iter().zip(repeats);
            stage.axes =
                axes.flat_map(|(&axis, &count)| [Axis::new(count, Step::ZERO), axis]).collect();
        })
    }
}
