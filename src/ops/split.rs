use super::{Builder, axes};
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// `x`, cut along `axis` into parts of `sizes`, which add up to its length.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let parts = batch.split(&x, 1, &[1, 2])?;
    /// let y = batch.output(parts[1])?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [2, 3, 5, 6]);
    /// # Ok(()) }
    /// ```
    pub fn split<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        axis: i64,
        sizes: &[i64],
    ) -> Result<Vec<Value>> {
        let sizes = sizes.to_vec();
        self.variadic_op("split", [x.into()], move |builder, x| builder.split(x[0], axis, &sizes))
    }
}

impl Builder {
    pub fn split(&mut self, x: Id, axis: i64, sizes: &[i64]) -> Result<Vec<Id>, Fault> {
        let rank = self.spec(x).rank();
        let axis = axes::axis(axis, rank)?;
        let total = sizes
            .iter()
            .map(|&size| Fault::at_least("sizes", size, 0).map(|size| size as u128))
            .sum::<Result<u128, _>>()?;
        let length = self.spec(x).shape[axis];
        if total != length as u128 {
            return Err(Fault::SizesDoNotAddUp { total, axis, length });
        }
        let (mut start, mut shape) = (vec![0; rank], vec![-1; rank]);
        let part = |&size: &i64| {
            shape[axis] = size;
            let part = self.slice(x, &start, &shape);
            start[axis] += size;
            part
        };
        sizes.iter().map(part).collect()
    }
}
