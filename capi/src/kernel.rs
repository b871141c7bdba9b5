//! The caller's own compute shaders.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use restride::{Call, Kernel, KernelOptions};

use crate::batch::{RestrideBatch, RestrideValue, RestrideValues, add_many};
use crate::context::RestrideContext;
use crate::enums::{self, RestrideDType};
use crate::raw::{self, RestrideBytes};
use crate::status::{Failure, RestrideStatus, destroy, give, needed};
use crate::tensor::RestrideTensor;

/// A compute shader of yours.
pub struct RestrideKernel(Kernel);

#[repr(C)]
pub struct RestrideKernelOptions {
    struct_size: usize,
    /// It must be valid on the device. Its only resources are the storage buffers `0..bindings` of set 0,
    /// and up to 128 bytes of push constants.
    spirv: *const u32,
    word_count: usize,
    bindings: usize,
    /// Null is `main`.
    entry_point: *const c_char,
    /// The bits of the specialisation constants, by id.
    constants: *const u32,
    constant_count: usize,
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_kernel_create(
    context: Option<&RestrideContext>,
    options: *const RestrideKernelOptions,
    out: Option<&mut MaybeUninit<Box<RestrideKernel>>>,
) -> RestrideStatus {
    // SAFETY: the struct is the caller's, who vouches for the shader.
    give(out, || unsafe {
        let given = raw::read_sized(options)?;
        let options =
            KernelOptions::new(raw::slice(given.spirv, given.word_count)?, given.bindings)
                .entry_point(raw::text(given.entry_point).unwrap_or(c"main"));
        let constants = (0..).zip(raw::slice(given.constants, given.constant_count)?);
        let options = constants.fold(options, |options, (id, &bits)| options.constant(id, bits));
        Ok(Box::new(RestrideKernel(needed(context, "context")?.0.kernel(&options)?)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_kernel_destroy(kernel: Option<Box<RestrideKernel>>) {
    destroy(kernel);
}

/// An operand to read, or else a tensor to write, or else a new value with a type and these extents.
#[repr(C)]
pub struct RestrideCallBinding {
    read: RestrideValue,
    write: *const RestrideTensor,
    dtype: RestrideDType,
    shape: RestrideValues,
}

#[repr(C)]
pub struct RestrideCall {
    struct_size: usize,
    bindings: *const RestrideCallBinding,
    binding_count: usize,
    /// The push constants are these bytes, and then a `uint` for each of these extents.
    push_constants: RestrideBytes,
    push_extents: RestrideValues,
    /// Extents, where 0 stands for one workgroup.
    workgroups: [RestrideValue; 3],
}

/// Runs your kernel as a step. It must end, stay inside its bindings, and write none that it is to read.
/// `out` has room for each new value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_dispatch(
    batch: Option<&mut RestrideBatch>,
    kernel: Option<&RestrideKernel>,
    call: *const RestrideCall,
    out: *mut RestrideValue,
) -> RestrideStatus {
    // SAFETY: the struct and the room are the caller's, who vouches for the kernel.
    unsafe {
        add_many(batch, out, |batch, named| {
            let (given, mut call) =
                (raw::read_sized(call)?, Call::new(&needed(kernel, "kernel")?.0));
            for binding in raw::slice(given.bindings, given.binding_count)? {
                call = match (binding.read, binding.write.as_ref()) {
                    (0, None) if out.is_null() => return Err(Failure::bad("`out` is null")),
                    (0, None) => call.result(
                        enums::dtype(binding.dtype)?,
                        binding.shape.map(|it| named.extent(it))?,
                    ),
                    (0, Some(tensor)) => call.write(&tensor.0),
                    (read, None) => call.read(named.operand(read)?),
                    _ => return Err(Failure::bad("a binding has both `read` and `write`")),
                };
            }
            let call = given.push_constants.get()?.iter().copied().fold(call, Call::push);
            let call = given
                .push_extents
                .map(|it| named.extent(it))?
                .into_iter()
                .fold(call, Call::push_extent);
            let [x, y, z] =
                given.workgroups.map(|it| if it == 0 { Ok(1.into()) } else { named.extent(it) });
            Ok(batch.dispatch(call.workgroups(x?, y?, z?))?)
        })
    }
}
