use super::Builder;
use crate::plan::{Id, Kind};
use crate::{Batch, Fault, Layout, Operand, Result, Value};

impl Batch {
    /// The values of `x` in [`Layout::Packed`], whichever layout it has.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.pack(&x)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 4, 5, 3, 0, 6, 0]);
    /// # Ok(()) }
    /// ```
    pub fn pack<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Value> {
        self.op("pack", [x.into()], move |builder, [x]| builder.relayout(x, Layout::Packed))
    }

    /// The values of `x` in [`Layout::Dense`], whichever layout it has.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload_packed(&[1, 2, 4, 5, 3, 0, 6, 0], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.unpack(&x)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok(()) }
    /// ```
    pub fn unpack<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Value> {
        self.op("unpack", [x.into()], move |builder, [x]| builder.relayout(x, Layout::Dense))
    }
}

impl Builder {
    /// A layout matters only where a value meets memory, so this adds no stage.
    pub fn relayout(&mut self, x: Id, layout: Layout) -> Result<Id, Fault> {
        self.push(self.spec(x).with_layout(layout), Kind::Move { x, stage: None })
    }
}
