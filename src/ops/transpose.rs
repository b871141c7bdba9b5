use super::{Builder, axes};
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// `x` with its axes reordered: axis `i` of the result is axis `perm[i]` of `x`.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.transpose(&x, &[1, 0])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok(()) }
    /// ```
    pub fn transpose<'a>(&mut self, x: impl Into<Operand<'a>>, perm: &[i64]) -> Result<Value> {
        let perm = perm.to_vec();
        self.op("transpose", [x.into()], move |builder, [x]| builder.transpose(x, &perm))
    }
}

impl Builder {
    pub fn transpose(&mut self, x: Id, perm: &[i64]) -> Result<Id, Fault> {
        let spec = self.spec(x);
        Fault::check_length("perm", perm.len(), spec.rank())?;
        let perm = axes::distinct(perm.iter().copied(), spec.rank())?;
        let shape = perm.iter().map(|&axis| spec.shape[axis]).collect();
        self.rearrange(x, shape, |stage| {
            stage.axes = perm.iter().map(|&axis| stage.axes[axis]).collect()
        })
    }
}
