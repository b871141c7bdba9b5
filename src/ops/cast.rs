use super::Builder;
use crate::plan::{Id, Kind};
use crate::spec::Spec;
use crate::{Batch, DType, Fault, Operand, Result, Value};

impl Batch {
    /// The values of `x` as `dtype`: among f32, f16 and bf16, or from u8 or i8 to those. A cast to
    /// the same type changes nothing.
    ///
    /// It rounds to nearest even, keeps subnormals, overflows to infinity, and turns a NaN into some NaN.
    ///
    /// ```
    /// # use restride::DType;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0u8, 255], [2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.cast(&x, DType::F32)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<f32>()?, [0.0, 255.0]);
    /// # Ok(()) }
    /// ```
    pub fn cast<'a>(&mut self, x: impl Into<Operand<'a>>, dtype: DType) -> Result<Value> {
        self.op("cast", [x.into()], move |builder, [x]| builder.cast(x, dtype))
    }
}

impl Builder {
    pub fn cast(&mut self, x: Id, to: DType) -> Result<Id, Fault> {
        use DType::{BF16, F16, F32, I8, U8};
        let spec = self.data(x)?;
        let kind = match (spec.dtype, to) {
            (from, to) if from == to => Kind::Move { x, stage: None },
            (F32 | F16 | BF16 | U8 | I8, F32 | F16 | BF16) => Kind::Cast { x },
            (from, to) => return Err(Fault::BadCast { from, to }),
        };
        self.push(Spec { dtype: to, ..spec.clone() }, kind)
    }
}
