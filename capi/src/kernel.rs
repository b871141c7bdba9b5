//! The caller's own compute shaders.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use restride::{Call, Kernel, KernelOptions, OperandOptions};

use crate::batch::{RestrideBatch, RestrideValue, RestrideValues, add_many};
use crate::context::RestrideContext;
use crate::enums::{self, RestrideDType};
use crate::raw::{self, RestrideBytes};
use crate::status::{Failure, RestrideStatus, Result, destroy, give, needed};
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
    /// Names it in explanations, debug labels and timings.
    name: *const c_char,
    /// Unless 0, it runs in full subgroups of this size. That needs `RESTRIDE_FEATURE_SUBGROUP_SIZE_CONTROL`.
    subgroup_size: u32,
    reserved: u32,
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
        raw::check_reserved(given.reserved)?;
        let name = raw::text(given.name).map(CStr::to_string_lossy);
        let mut options =
            KernelOptions::new(raw::slice(given.spirv, given.word_count)?, given.bindings)
                .entry_point(raw::text(given.entry_point).unwrap_or(c"main"));
        if let Some(name) = &name {
            options = options.name(name);
        }
        if given.subgroup_size > 0 {
            options = options.subgroup_size(given.subgroup_size);
        }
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

/// How an operand is handed to a kernel, as bits. With none, a binding holds all of it from its first byte.
pub type RestrideOperandOptions = u32;
/// Takes a dense view as it lies. It pushes a `uint` with the place of its first element in the binding, and an `int`
/// stride for each axis, all in elements. The kernel must write no byte but those of the view's elements.
pub const RESTRIDE_OPERAND_STRIDED: RestrideOperandOptions = 1;
/// Takes no binding. It pushes the 64-bit address of the first element, and if it is strided, a 64-bit stride for
/// each axis, from a multiple of 8 bytes on. That needs `RESTRIDE_FEATURE_DEVICE_ADDRESSES`.
pub const RESTRIDE_OPERAND_BY_ADDRESS: RestrideOperandOptions = 2;
/// Refuses to submit, prepare or run, rather than copy or compute the operand for this call.
pub const RESTRIDE_OPERAND_FORBID_COPY: RestrideOperandOptions = 4;

fn operand_options(bits: RestrideOperandOptions) -> Result<OperandOptions> {
    raw::check_reserved(bits / (2 * RESTRIDE_OPERAND_FORBID_COPY))?;
    Ok(OperandOptions::new()
        .strided(bits & RESTRIDE_OPERAND_STRIDED != 0)
        .by_address(bits & RESTRIDE_OPERAND_BY_ADDRESS != 0)
        .forbid_copy(bits & RESTRIDE_OPERAND_FORBID_COPY != 0))
}

#[repr(C)]
pub struct RestrideCall {
    struct_size: usize,
    bindings: *const RestrideCallBinding,
    binding_count: usize,
    /// The push constants are what the operands push, these bytes, and then a `uint` for each of these extents.
    push_constants: RestrideBytes,
    push_extents: RestrideValues,
    /// Extents, where 0 stands for one workgroup.
    workgroups: [RestrideValue; 3],
    /// Null, or one for each of `bindings`.
    operand_options: *const RestrideOperandOptions,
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
            let count = if given.operand_options.is_null() { 0 } else { given.binding_count };
            let mut bits = raw::slice(given.operand_options, count)?.iter().copied();
            for binding in raw::slice(given.bindings, given.binding_count)? {
                let options = operand_options(bits.next().unwrap_or(0))?;
                call = match (binding.read, binding.write.as_ref()) {
                    (0, None) if out.is_null() => return Err(Failure::bad("`out` is null")),
                    (0, None) => call.result_with(
                        enums::dtype(binding.dtype)?,
                        binding.shape.map(|it| named.extent(it))?,
                        options,
                    ),
                    (0, Some(tensor)) => call.write_with(&tensor.0, options),
                    (read, None) => call.read_with(named.operand(read)?, options),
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
