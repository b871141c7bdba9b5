use super::Builder;
use crate::plan::{Id, Kind};
use crate::spec::Spec;
use crate::{Batch, DType, Fault, Layout, Result, Scalar, Value};

impl Batch {
    /// A tensor that holds `value` everywhere.
    ///
    /// ```
    /// # use restride::{DType, Layout};
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let y = batch.full(DType::I8, [3], Layout::Dense, -7)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i8>()?, [-7, -7, -7]);
    /// # Ok(()) }
    /// ```
    pub fn full(
        &mut self,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
        value: impl Into<Scalar>,
    ) -> Result<Value> {
        let (shape, value) = (shape.as_ref().to_vec(), value.into());
        self.op("full", [], move |builder, []| {
            builder.full(Spec::new(dtype, shape.clone(), layout)?, value)
        })
    }
}

impl Builder {
    pub fn full(&mut self, spec: Spec, value: Scalar) -> Result<Id, Fault> {
        let fill = value.pattern(spec.dtype)?;
        self.push(spec, Kind::Constant(fill))
    }
}
