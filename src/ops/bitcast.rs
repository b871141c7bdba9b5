use super::Builder;
use crate::plan::{Id, Kind};
use crate::spec::Spec;
use crate::{Batch, DType, Fault, Layout, Operand, Result, Value};

impl Batch {
    /// The bytes of a dense `x` as elements of `dtype`, like NumPy's `view`: the last axis grows or
    /// shrinks to suit. Neither type may be `bool`.
    ///
    /// ```
    /// # use restride::DType;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0x0201u16], [1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.bitcast(&x, DType::U8)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<u8>()?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn bitcast<'a>(&mut self, x: impl Into<Operand<'a>>, dtype: DType) -> Result<Value> {
        self.op("bitcast", [x.into()], move |builder, [x]| builder.bitcast(x, dtype))
    }
}

impl Builder {
    pub fn bitcast(&mut self, x: Id, to: DType) -> Result<Id, Fault> {
        let Spec { dtype: from, mut shape, layout } = self.data(x)?.clone();
        let refuse =
            |reason| Err(Fault::BadBitcast { shape: self.spec(x).shape.clone(), from, to, reason });
        match shape.last_mut() {
            _ if layout != Layout::Dense => return refuse("it is not dense"),
            _ if from == DType::Bool || to == DType::Bool => {
                return refuse("bool has no defined bits");
            }
            None if from.size() != to.size() => return refuse("a scalar has no axis to resize"),
            None => {}
            Some(last) if (*last * from.size()).is_multiple_of(to.size()) => {
                *last = *last * from.size() / to.size()
            }
            Some(_) => return refuse("the last axis does not hold a whole number of elements"),
        }
        self.push(Spec::new(to, shape, layout)?, Kind::Bitcast { x })
    }
}
