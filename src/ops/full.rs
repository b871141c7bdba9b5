use super::prelude::*;
use crate::api::{Context, Tensor};
use crate::types::MAX_RANK;

impl Batch {
    /// A tensor that holds `value` everywhere.
    ///
    /// ```
    /// # use restride::{DType, Layout};
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let y = batch.full(DType::I8, [3], Layout::Dense, -7)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i8>()?, [-7, -7, -7]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn full(
        &mut self,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
        value: impl Into<Scalar>,
    ) -> Result<Value> {
        self.add(Full { dtype, shape: shape.as_ref().to_vec(), layout, value: value.into() }, [])
    }
}

impl Context {
    /// A tensor of zeros, such as a cache that later batches write into.
    pub fn zeros(
        &self,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Tensor> {
        let spec = self.spec("zeros", dtype, shape.as_ref(), layout)?;
        Fault::check_rank(spec.rank(), MAX_RANK).map_err(|fault| fault.in_op("zeros"))?;
        let mut batch = self.batch();
        let zeros = batch.full(dtype, shape, layout, 0)?;
        let tensor = batch.output(zeros)?;
        let _in_flight = batch.submit()?;
        Ok(tensor)
    }
}

pub struct Full {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub layout: Layout,
    pub value: Scalar,
}

impl Op for Full {
    const NAME: &str = "full";

    fn lower(&self, builder: &mut Builder, _: &[NodeId]) -> Result<NodeId, Fault> {
        let spec = Spec::new(self.dtype, self.shape.clone(), self.layout)?;
        builder.push(spec, NodeKind::Constant(self.value.pattern(self.dtype)?))
    }
}
