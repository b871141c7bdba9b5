//! A step that runs one of the caller's kernels.

use super::prelude::*;
use crate::api::{Kernel, Tensor};
use crate::graph::{KernelOperand, UserDispatch};
use crate::types::Limits;

#[derive(Clone, Debug)]
enum Role {
    Read,
    Written,
    Result(DType, Vec<Extent>),
}

/// A [`Call`] without its operands.
#[derive(Clone, Debug)]
struct DispatchKernel {
    /// An index into the batch's list of kernels, set when the call is added.
    kernel: usize,
    bindings: Vec<Role>,
    workgroups: [Extent; 3],
    pushed: Vec<u8>,
    /// The byte offset in `pushed` of each word that follows a length.
    pushed_extents: Vec<(usize, Extent)>,
}

/// The bindings, push constants and workgroups of one [`Batch::dispatch`].
///
/// Bindings are numbered from 0 in the order that they are added. Each holds one whole tensor from its
/// first byte, row-major or packed, and rounded up to a multiple of 4 bytes. An operand that does not
/// lie like that in memory is copied for the call.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call<'a> {
    kernel: &'a Kernel,
    operands: Vec<Operand<'a>>,
    op: DispatchKernel,
}

impl<'a> Call<'a> {
    /// One workgroup of `kernel`, with no bindings yet.
    pub fn new(kernel: &'a Kernel) -> Self {
        let (bindings, pushed, pushed_extents) = Default::default();
        let workgroups = [1.into(); 3];
        let op = DispatchKernel { kernel: 0, bindings, workgroups, pushed, pushed_extents };
        Self { kernel, operands: Vec::new(), op }
    }

    /// The number of workgroups along each axis. If one is 0, the kernel does not run.
    pub fn workgroups(
        mut self,
        x: impl Into<Extent>,
        y: impl Into<Extent>,
        z: impl Into<Extent>,
    ) -> Self {
        self.op.workgroups = [x.into(), y.into(), z.into()];
        self
    }

    /// Binds something that the kernel only reads.
    pub fn read(mut self, x: impl Into<Operand<'a>>) -> Self {
        self.operands.push(x.into());
        self.op.bindings.push(Role::Read);
        self
    }

    /// Binds a tensor or view that the kernel writes, and may read as well.
    pub fn write(mut self, destination: &'a Tensor) -> Self {
        self.operands.push(destination.into());
        self.op.bindings.push(Role::Written);
        self
    }

    /// Binds a new dense value for the kernel to fill. Its memory is shared with other middle results.
    pub fn result(
        mut self,
        dtype: DType,
        shape: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Self {
        self.op.bindings.push(Role::Result(dtype, Extent::collect(shape)));
        self
    }

    /// Adds the bytes of `constants` to the push constants, which hold 128 bytes and are otherwise zero.
    pub fn push(mut self, constants: impl bytemuck::NoUninit) -> Self {
        self.op.pushed.extend(bytemuck::bytes_of(&constants));
        self
    }

    /// Adds a `uint` to the push constants that has each run's value of `extent`.
    pub fn push_extent(mut self, extent: impl Into<Extent>) -> Self {
        self.op.pushed_extents.push((self.op.pushed.len(), extent.into()));
        self.push(0u32)
    }
}

impl Batch {
    /// Runs your own kernel as a step, with the barriers that its bindings need. Returns the values of
    /// its [`Call::result`]s. `docs/inference.md` has an example.
    ///
    /// # Safety
    /// With these operands, push constants and workgroups, and at every length that a run is given, the
    /// kernel must end, stay inside its bindings, and write none that is bound by [`Call::read`].
    #[allow(unsafe_code, reason = "the caller vouches for a kernel")]
    pub unsafe fn dispatch(&mut self, call: Call) -> Result<Vec<Value>> {
        let Call { kernel, operands, op } = call;
        let refuse = |fault: Fault| fault.in_op("dispatch");
        let number = self.kernel_number(kernel).map_err(refuse)?;
        Fault::check_length("bindings", op.bindings.len(), kernel.bindings).map_err(refuse)?;
        self.add_any(DispatchKernel { kernel: number, ..op }, operands)
    }
}

impl AnyOp for DispatchKernel {
    fn name(&self) -> &'static str {
        "dispatch"
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let mut pushed = self.pushed.clone();
        let room = Limits::PUSH_CONSTANT_BYTES as u64;
        Fault::check_count("bytes of push constants", pushed.len() as u64, room)?;
        for &(offset, extent) in &self.pushed_extents {
            pushed[offset..][..4]
                .copy_from_slice(&word(builder, "elements", extent, u32::MAX)?.to_ne_bytes());
        }
        let max = builder.limits.max_workgroups;
        let [x, y, z] = self.workgroups.map(|count| word(builder, "workgroups", count, max));
        let workgroups = [x?, y?, z?];

        let (mut operands, mut results, mut bindings) = (operands.iter(), Vec::new(), Vec::new());
        for binding in &self.bindings {
            let id = match binding {
                Role::Read | Role::Written => *operands.next().ok_or(Fault::NoOperands)?,
                Role::Result(dtype, shape) => {
                    let lengths = shape.iter().map(|&extent| builder.count("shape", extent));
                    let spec =
                        Spec::new(*dtype, lengths.collect::<Result<_, _>>()?, Layout::Dense)?;
                    let id = builder.push(spec, NodeKind::Uninitialised)?;
                    builder.graph.nodes[id].varies = shape.iter().any(Extent::varies);
                    results.push(id);
                    id
                }
            };
            let (bytes, writes) =
                (builder.spec(id).storage_bytes(), !matches!(binding, Role::Read));
            Fault::check_count("bytes in one binding", bytes, builder.limits.max_binding_bytes)?;
            if let (NodeKind::Input(view), true) = (&builder.graph.nodes[id].kind, writes) {
                view.check_writable()?;
            }
            bindings.push(KernelOperand { id, writes });
        }

        let dispatch = UserDispatch { kernel: self.kernel, bindings, pushed, workgroups };
        // A kernel that does not run still takes a node, so that later ones keep their ids.
        let runs = !workgroups.contains(&0);
        builder.push_effect(if runs {
            NodeKind::UserDispatch(dispatch)
        } else {
            NodeKind::Constant(0)
        })?;
        Ok(results)
    }
}

fn word(builder: &Builder, what: &'static str, extent: Extent, limit: u32) -> Result<u32, Fault> {
    let count = builder.count(what, extent)?;
    Fault::check_count(what, count as u64, limit.into()).map(|()| count as u32)
}
