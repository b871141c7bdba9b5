//! Steps that carry data between the host and the device without blocking.

use crate::map::Slot;
use crate::ops::{Builder, Label};
use crate::plan::{Id, Kind};
use crate::{Batch, DType, Element, Layout, Operand, Result, Tensor, Value};

/// A value whose data each run of a [`Program`](crate::Program) may replace. See [`Batch::variable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable {
    pub(crate) value: Value,
    pub(crate) index: usize,
}

impl From<Variable> for Operand<'_> {
    fn from(variable: Variable) -> Self {
        Self::Value(variable.value)
    }
}

/// Names data that a [`Submission`](crate::Submission) brings back. See [`Batch::download`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Download {
    pub(crate) batch: u64,
    pub(crate) index: usize,
}

impl Batch {
    /// Row-major `data` as a value. It is copied to staging memory now, and to the device when the
    /// batch runs, so nothing waits.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let x = batch.upload(&[1, 2, 3, 4], [2, 2])?;
    /// let y = batch.transpose(x, &[1, 0])?;
    /// let y = batch.download(y)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(y)?, [1, 3, 2, 4]);
    /// # Ok(()) }
    /// ```
    pub fn upload<T: Element>(&mut self, data: &[T], shape: impl AsRef<[usize]>) -> Result<Value> {
        self.upload_bytes(bytemuck::cast_slice(data), T::DTYPE, shape, Layout::Dense)
    }

    /// [`upload`](Self::upload) for a tensor's storage, as little-endian bytes with any alignment.
    pub fn upload_bytes(
        &mut self,
        storage: &[u8],
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Value> {
        let spec = self.context.spec_of_data("upload", storage, dtype, shape.as_ref(), layout)?;
        let staged = Tensor::new(&self.context, spec, self.context.runtime.stage(storage)?);
        staged.mark_computed();
        self.op("upload", [(&staged).into()], |builder, [x]| {
            Ok(builder.graph.push(builder.spec(x).clone(), Kind::Upload { x }))
        })
    }

    /// A value that holds `data`, unless a run of the program is given other data with
    /// [`Arguments::variable`](crate::Arguments::variable). It serves as a start for
    /// [`slice_at`](Self::slice_at) and [`update_slice_at`](Self::update_slice_at), as indices, or as
    /// any other operand.
    ///
    /// ```
    /// # use restride::{Arguments, Bounds};
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let start = batch.variable(&[0u32], [1])?;
    /// let y = batch.slice_at(&x, start, &[2], Bounds::Error)?;
    /// let y = batch.download(y)?;
    /// let program = batch.prepare()?;
    /// let run = program.run_with(&Arguments::new().variable(start, &[2u32]))?;
    /// assert_eq!(run.to_vec::<i32>(y)?, [3, 4]);
    /// # Ok(()) }
    /// ```
    pub fn variable<T: Element>(
        &mut self,
        data: &[T],
        shape: impl AsRef<[usize]>,
    ) -> Result<Variable> {
        self.variable_bytes(bytemuck::cast_slice(data), T::DTYPE, shape, Layout::Dense)
    }

    /// [`variable`](Self::variable) for a tensor's storage, as little-endian bytes with any alignment.
    pub fn variable_bytes(
        &mut self,
        storage: &[u8],
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Variable> {
        let spec = self.context.spec_of_data("variable", storage, dtype, shape.as_ref(), layout)?;
        let index = self.variables.len();
        let value = self.op("variable", [], move |builder, []| {
            builder.graph.variables.push(spec.clone());
            let x = builder.graph.push(spec.clone(), Kind::Input(spec.region(Slot::Inbox(index))));
            Ok(builder.graph.push(spec.clone(), Kind::Upload { x }))
        })?;
        self.variables.push(storage.to_vec());
        Ok(Variable { value, index })
    }

    /// Brings `x` back to the host as part of the batch, for [`Submission::to_vec`](crate::Submission::to_vec).
    /// Each run of a program has its own copy.
    pub fn download<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Download> {
        let (value, index) = (self.operand("download", x.into())?, self.graph().downloads.len());
        self.recipe.add(
            Label::Access("download"),
            &[value],
            move |builder: &mut Builder, value: &[Id]| {
                let (value, spec) = (value[0], builder.spec(value[0]).clone());
                let to = spec.region(Slot::Outbox(index));
                builder.graph.downloads.push(spec.clone());
                builder.graph.push(spec, Kind::Write { value, to });
                Ok(Vec::new())
            },
        )?;
        Ok(Download { batch: self.serial(), index })
    }
}
