use super::{Builder, axes};
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// `x`, backwards along each of `axes`.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.reverse(&x, &[-1])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 2, 1, 6, 5, 4]);
    /// # Ok(()) }
    /// ```
    pub fn reverse<'a>(&mut self, x: impl Into<Operand<'a>>, axes: &[i64]) -> Result<Value> {
        let axes = axes.to_vec();
        self.op("reverse", [x.into()], move |builder, [x]| builder.reverse(x, &axes))
    }
}

impl Builder {
    pub fn reverse(&mut self, x: Id, axes: &[i64]) -> Result<Id, Fault> {
        let axes = axes::distinct(axes.iter().copied(), self.spec(x).rank())?;
        self.rearrange(x, self.spec(x).shape.clone(), |stage| {
            for axis in axes {
                let extent = stage.axes[axis].extent;
                stage.sample(axis, extent - 1, -1, extent);
            }
        })
    }
}
