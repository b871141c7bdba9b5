//! A step that runs one of the caller's kernels.

use super::{Builder, length};
use crate::plan::{self, Argument, Id, Kind, PUSHED_WORDS};
use crate::spec::Spec;
use crate::{Batch, DType, Extent, Fault, Kernel, Layout, Operand, Result, Tensor, Value};

#[derive(Clone, Debug)]
enum Binding {
    Read,
    Written,
    Result(DType, Vec<Extent>),
}

/// All of a call but its kernel and its operands.
#[derive(Clone, Debug)]
struct Signature {
    bindings: Vec<Binding>,
    workgroups: [Extent; 3],
    pushed: Vec<u8>,
    /// Words of `pushed` that are filled in for each run, by their offsets.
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
    signature: Signature,
}

impl<'a> Call<'a> {
    /// One workgroup of `kernel`, with no bindings yet.
    pub fn new(kernel: &'a Kernel) -> Self {
        let (bindings, pushed, pushed_extents) = Default::default();
        let signature = Signature { bindings, workgroups: [1.into(); 3], pushed, pushed_extents };
        Self { kernel, operands: Vec::new(), signature }
    }

    /// The number of workgroups along each axis. If one is 0, the kernel does not run.
    pub fn workgroups(
        mut self,
        x: impl Into<Extent>,
        y: impl Into<Extent>,
        z: impl Into<Extent>,
    ) -> Self {
        self.signature.workgroups = [x.into(), y.into(), z.into()];
        self
    }

    /// Binds something that the kernel only reads.
    pub fn read(mut self, x: impl Into<Operand<'a>>) -> Self {
        self.operands.push(x.into());
        self.signature.bindings.push(Binding::Read);
        self
    }

    /// Binds a tensor or view that the kernel writes, and may read as well.
    pub fn write(mut self, destination: &'a Tensor) -> Self {
        self.operands.push(destination.into());
        self.signature.bindings.push(Binding::Written);
        self
    }

    /// Binds a new dense value for the kernel to fill. Its memory is shared with other middle results.
    pub fn result(
        mut self,
        dtype: DType,
        shape: impl IntoIterator<Item = impl Into<Extent>>,
    ) -> Self {
        self.signature.bindings.push(Binding::Result(dtype, length::collect(shape)));
        self
    }

    /// Adds the bytes of `constants` to the push constants, which hold 128 bytes and are otherwise zero.
    pub fn push(mut self, constants: impl bytemuck::NoUninit) -> Self {
        self.signature.pushed.extend(bytemuck::bytes_of(&constants));
        self
    }

    /// Adds a `uint` to the push constants that has each run's value of `extent`.
    pub fn push_extent(mut self, extent: impl Into<Extent>) -> Self {
        self.signature.pushed_extents.push((self.signature.pushed.len(), extent.into()));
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
        let Call { kernel, operands, signature } = call;
        let number = self.kernel_number(kernel).map_err(|fault| fault.in_op("dispatch"))?;
        let bindings = kernel.bindings;
        self.variadic_op("dispatch", operands, move |builder, operands| {
            Fault::check_length("bindings", signature.bindings.len(), bindings)?;
            builder.dispatch(number, &signature, operands)
        })
    }
}

impl Builder {
    fn dispatch(
        &mut self,
        kernel: usize,
        signature: &Signature,
        operands: &[Id],
    ) -> Result<Vec<Id>, Fault> {
        let mut pushed = signature.pushed.clone();
        Fault::check_count(
            "bytes of push constants",
            pushed.len() as u64,
            4 * PUSHED_WORDS as u64,
        )?;
        for &(offset, extent) in &signature.pushed_extents {
            pushed[offset..][..4]
                .copy_from_slice(&self.word("elements", extent, u32::MAX)?.to_ne_bytes());
        }
        let [x, y, z] = signature
            .workgroups
            .map(|count| self.word("workgroups", count, self.limits.max_workgroups));
        let workgroups = [x?, y?, z?];

        let (mut operands, mut results, mut bindings) = (operands.iter(), Vec::new(), Vec::new());
        for binding in &signature.bindings {
            let id = match binding {
                Binding::Read | Binding::Written => *operands.next().ok_or(Fault::NoOperands)?,
                Binding::Result(dtype, shape) => {
                    let shape = shape.iter().map(|&extent| self.count("shape", extent));
                    let spec = Spec::new(*dtype, shape.collect::<Result<_, _>>()?, Layout::Dense)?;
                    let id = self.push(spec, Kind::Blank)?;
                    results.push(id);
                    id
                }
            };
            let (bytes, writes) =
                (self.spec(id).storage_bytes(), !matches!(binding, Binding::Read));
            Fault::check_count("bytes in one binding", bytes, self.limits.max_binding_bytes)?;
            if let (Kind::Input(region), true) = (&self.graph.nodes[id].kind, writes) {
                region.check_writable()?;
            }
            bindings.push(Argument { id, writes });
        }

        if !workgroups.contains(&0) {
            self.effect(Kind::Call(plan::Call { kernel, bindings, pushed, workgroups }))?;
        }
        Ok(results)
    }

    fn word(&self, what: &'static str, extent: Extent, limit: u32) -> Result<u32, Fault> {
        let count = self.count(what, extent)?;
        Fault::check_count(what, count as u64, limit.into()).map(|()| count as u32)
    }
}
