//! How a caller describes one dispatch of a kernel.

use super::{DispatchKernel, Role};
use crate::api::{Kernel, Tensor};
use crate::ops::prelude::*;

/// How a [`Call`] hands an operand to its kernel. By default that is a binding with the whole tensor from its first byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct OperandOptions {
    pub(super) strided: bool,
    pub(super) by_address: bool,
    pub(super) forbid_copy: bool,
}

impl OperandOptions {
    /// A plain binding.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes a dense view as it lies. The push constants then gain a `uint` with the place of its first element in the
    /// binding, and an `int` stride for each axis, all in elements. An axis shorter than 2 may have any stride.
    ///
    /// The kernel must write no byte but those of the view's elements.
    pub fn strided(self, strided: bool) -> Self {
        Self { strided, ..self }
    }

    /// Takes no binding, and has no limit on its size. The push constants gain the 64-bit address of the first element,
    /// and if it is [`strided`](Self::strided), a 64-bit stride for each axis.
    ///
    /// That needs [`Features::device_addresses`](crate::Features::device_addresses).
    pub fn by_address(self, by_address: bool) -> Self {
        Self { by_address, ..self }
    }

    /// Refuses to submit, prepare or run, with [`Fault::OperandCopied`], rather than copy or compute the operand for this
    /// call. It means nothing for a result, which is filled in scratch if it cannot be filled at its destination.
    pub fn forbid_copy(self, forbid_copy: bool) -> Self {
        Self { forbid_copy, ..self }
    }
}

/// The operands, push constants and workgroups of one [`Batch::dispatch`].
///
/// Bindings are numbered from 0 in the order that they are added. Unless its [`OperandOptions`] say otherwise, each holds
/// one whole tensor from its first byte, row-major or packed, and rounded up to a multiple of 4 bytes. An operand that
/// does not lie like that in memory is copied for the call.
///
/// Push constants also follow each other in the order that they are added. An operand's begin on a multiple of their size.
#[derive(Clone, Debug)]
#[must_use]
pub struct Call<'a> {
    pub(super) kernel: &'a Kernel,
    pub(super) operands: Vec<Operand<'a>>,
    /// For each operand and result, with the number of bytes that were pushed before it.
    pub(super) options: Vec<(OperandOptions, usize)>,
    pub(super) op: DispatchKernel,
}

impl<'a> Call<'a> {
    /// One workgroup of `kernel`, with no bindings yet.
    pub fn new(kernel: &'a Kernel) -> Self {
        let (roles, passings, pushed, pushed_extents, extents) = Default::default();
        let (name, workgroups, measures_bindings) =
            (kernel.name.clone(), [1.into(); 3], kernel.measures_bindings);
        let op = DispatchKernel {
            kernel: 0,
            name,
            roles,
            passings,
            workgroups,
            pushed,
            pushed_extents,
            extents,
            measures_bindings,
        };
        Self { kernel, operands: Vec::new(), options: Vec::new(), op }
    }

    /// The number of workgroups along each axis. If one is 0, the kernel does not run. For a grid that lies in a tensor,
    /// give the [`device_lengths`](Batch::device_lengths) of that.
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
    pub fn read(self, x: impl Into<Operand<'a>>) -> Self {
        self.read_with(x, OperandOptions::new())
    }

    /// [`read`](Self::read) with options.
    pub fn read_with(mut self, x: impl Into<Operand<'a>>, options: OperandOptions) -> Self {
        self.operands.push(x.into());
        self.add(Role::Read, options)
    }

    /// Binds a tensor or view that the kernel writes, and may read as well.
    pub fn write(self, destination: &'a Tensor) -> Self {
        self.write_with(destination, OperandOptions::new())
    }

    /// [`write`](Self::write) with options.
    pub fn write_with(mut self, destination: &'a Tensor, options: OperandOptions) -> Self {
        self.operands.push(destination.into());
        self.add(Role::Written, options)
    }

    /// Binds a new dense value for the kernel to fill. Its memory is shared with other middle results.
    pub fn result(self, dtype: DType, shape: impl IntoIterator<Item = impl Into<Extent>>) -> Self {
        self.result_with(dtype, shape, OperandOptions::new())
    }

    /// [`result`](Self::result) with options.
    pub fn result_with(
        self,
        dtype: DType,
        shape: impl IntoIterator<Item = impl Into<Extent>>,
        options: OperandOptions,
    ) -> Self {
        self.add(Role::Result(dtype, Extent::collect(shape)), options.forbid_copy(false))
    }

    fn add(mut self, role: Role, options: OperandOptions) -> Self {
        self.op.roles.push(role);
        self.options.push((options, self.op.pushed.len()));
        self
    }

    /// Adds the bytes of `constants` to the push constants, which hold 128 bytes and are otherwise zero.
    pub fn push(mut self, constants: impl bytemuck::NoUninit) -> Self {
        self.op.pushed.extend(bytemuck::bytes_of(&constants));
        self
    }

    /// Adds a `uint` to the push constants that has each run's value of `extent`.
    ///
    /// A run with another value is recorded again, and a length on the device cannot be pushed. A kernel that reads
    /// [`Batch::extents`] has neither limit.
    pub fn push_extent(mut self, extent: impl Into<Extent>) -> Self {
        self.op.pushed_extents.push((self.op.pushed.len(), extent.into()));
        self.push(0u32)
    }
}
