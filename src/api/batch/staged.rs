//! Steps that carry data between the host and the device without blocking.

use crate::api::{Batch, Operand, Tensor, Value};
use crate::graph::{AnyOp, Builder, NodeId, NodeKind, Op, cannot_follow};
use crate::map::{Slot, View};
use crate::types::{DType, Element, Fault, Layout, Result, Spec, try_to_vec};

/// How many bytes a device can move in the time that the host copies one.
const HOST_COPY_SLOWDOWN: i64 = 16;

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
    /// # let gpu = restride::Context::new()?;
    /// let mut batch = gpu.batch();
    /// let x = batch.upload(&[1, 2, 3, 4], [2, 2])?;
    /// let y = batch.transpose(x, &[1, 0])?;
    /// let y = batch.download(y)?;
    /// assert_eq!(batch.submit()?.to_vec::<i32>(y)?, [1, 3, 2, 4]);
    /// # Ok::<(), restride::Error>(())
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
        self.add(Upload, [(&staged).into()])
    }

    /// A value that holds `data`, unless a run of the program is given other data with
    /// [`Arguments::variable`](crate::Arguments::variable). It serves as a start for
    /// [`slice_at`](Self::slice_at) and [`update_slice_at`](Self::update_slice_at), as indices, or as
    /// any other operand.
    ///
    /// ```
    /// # use restride::{Arguments, Bounds};
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let start = batch.variable(&[0u32], [1])?;
    /// let y = batch.slice_at(&x, start, &[2], Bounds::Error)?;
    /// let y = batch.download(y)?;
    /// let program = batch.prepare()?;
    /// let run = program.run_with(&Arguments::new().variable(start, &[2u32]))?;
    /// assert_eq!(run.to_vec::<i32>(y)?, [3, 4]);
    /// # Ok::<(), restride::Error>(())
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
        let (index, data) = (self.variables.len(), try_to_vec(storage, "variable")?);
        let value = self.add(DeclareVariable { spec }, [])?;
        self.variables.push(data);
        Ok(Variable { value, index })
    }

    /// Brings `x` back to the host as part of the batch, for [`Submission::to_vec`](crate::Submission::to_vec).
    /// Each run of a program has its own copy.
    pub fn download<'a>(&mut self, x: impl Into<Operand<'a>>) -> Result<Download> {
        let (value, index) = (self.operand("download", x.into())?, self.graph().downloads.len());
        self.tape.add(ReadBack, &[value])?;
        Ok(Download { batch: self.serial(), index })
    }
}

struct Upload;

impl Op for Upload {
    const NAME: &str = "upload";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let x = operands[0];
        Ok(builder.graph.push(builder.spec(x).clone(), NodeKind::Upload { x }))
    }
}

struct DeclareVariable {
    spec: Spec,
}

impl Op for DeclareVariable {
    const NAME: &str = "variable";

    fn lower(&self, builder: &mut Builder, _: &[NodeId]) -> Result<NodeId, Fault> {
        let staged = View::whole(&self.spec, Slot::Variable(builder.graph.variables.len()));
        builder.graph.variables.push(self.spec.clone());
        let x = builder.graph.push(self.spec.clone(), NodeKind::Input(staged));
        Upload.lower(builder, &[x])
    }
}

struct ReadBack;

impl AnyOp for ReadBack {
    fn name(&self) -> &'static str {
        "download"
    }

    fn is_step(&self) -> bool {
        false
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (value, spec) = (operands[0], builder.spec(operands[0]).clone());
        let to = View::whole(&spec, Slot::Readback(builder.graph.downloads.len()));
        builder.graph.downloads.push(spec.clone());
        builder.graph.push(spec, NodeKind::Store { value, to });
        Ok(Vec::new())
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (value, spec) = (operands[0], builder.spec(operands[0]).clone());
        if spec.layout != Layout::Dense {
            return cannot_follow("a packed download follows it");
        }
        let (index, extents) = (builder.graph.downloads.len(), builder.extents(value));
        // The host copies all of it, if it still holds these results when a later run needs their memory.
        builder.waste_dead_part_times(value, HOST_COPY_SLOWDOWN);
        let value = builder.compact(value)?;
        self.lower_all(builder, &[value])?;
        builder.graph.downloads[index] = spec;
        builder.graph.followed.downloads.push((index, extents.into()));
        Ok(Vec::new())
    }
}
