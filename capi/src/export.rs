//! A plan as data.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use restride::{BufferRole, ConstantType, ExportedImage, ExportedPlan};

use crate::arguments::{RestrideArguments, read_arguments};
use crate::batch::{self, RestrideBatch};
use crate::enums;
use crate::images::RestrideImage;
use crate::raw;
use crate::status::{Failure, RestrideStatus, Result, destroy, give, guard, needed};
use crate::tensor::RestrideTensor;

/// Buffers to make, and dispatches to run in order. Its pointers are valid while it lives.
pub struct RestridePlan(ExportedPlan);

pub type RestrideBufferRole = u32;
/// The storage of a tensor, or all of a borrowed buffer.
pub const RESTRIDE_ROLE_TENSOR: RestrideBufferRole = 0;
pub const RESTRIDE_ROLE_SCRATCH: RestrideBufferRole = 1;
/// One word, to be reset to its contents before each run.
pub const RESTRIDE_ROLE_VERDICT: RestrideBufferRole = 2;
/// The only role of a uniform buffer.
pub const RESTRIDE_ROLE_PARAMETERS: RestrideBufferRole = 3;
const ROLES: &[BufferRole] =
    &[BufferRole::Tensor, BufferRole::Scratch, BufferRole::Verdict, BufferRole::Parameters];

pub type RestrideConstantType = u32;
/// The shader has no constant with this id.
pub const RESTRIDE_CONSTANT_ABSENT: RestrideConstantType = 0;
pub const RESTRIDE_CONSTANT_U32: RestrideConstantType = 1;
pub const RESTRIDE_CONSTANT_BOOL: RestrideConstantType = 2;
const _: () = assert!(
    ConstantType::Absent as u32 == RESTRIDE_CONSTANT_ABSENT
        && ConstantType::U32 as u32 == RESTRIDE_CONSTANT_U32
        && ConstantType::Bool as u32 == RESTRIDE_CONSTANT_BOOL
);

#[repr(C)]
pub struct RestridePlanBuffer {
    struct_size: usize,
    role: RestrideBufferRole,
    /// Its least size. With 0, nothing uses it.
    bytes: u64,
    /// What it must begin with.
    contents: *const c_void,
    contents_size: usize,
}

#[repr(C)]
pub struct RestridePlanBinding {
    buffer: usize,
    offset: u64,
    size: u64,
    writes: bool,
}

/// A storage image if it is written, and otherwise a sampled image with no sampler.
#[derive(Default)]
#[repr(C)]
pub struct RestridePlanImage {
    /// As `restride_plan_image_of` numbers it.
    image: usize,
    binding: u32,
    writes: u32,
}

#[repr(C)]
pub struct RestridePlanDispatch {
    struct_size: usize,
    /// The same shader always has the same address. Its entry point is `main`.
    spirv: *const u32,
    word_count: usize,
    /// The specialisation constants, by id.
    constants: *const u32,
    constant_count: usize,
    /// Set 0: four storage buffers, then a uniform buffer.
    bindings: [RestridePlanBinding; 5],
    /// 128 bytes.
    push_constants: *const c_void,
    workgroups: [u32; 3],
    needs_barrier: u32,
    /// The type of each of `constants`.
    constant_types: *const RestrideConstantType,
    /// Up to two more bindings.
    images: [RestridePlanImage; 2],
    image_count: usize,
}

/// The batch as dispatches for another Vulkan runtime. The batch stays usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_batch_export(
    batch: Option<&mut RestrideBatch>,
    arguments: *const RestrideArguments,
    out: Option<&mut MaybeUninit<Box<RestridePlan>>>,
) -> RestrideStatus {
    give(out, || {
        let (batch, named) = batch::open(batch)?;
        // SAFETY: the arguments are the caller's.
        Ok(Box::new(RestridePlan(batch.export(&unsafe { read_arguments(arguments, named) }?)?)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_plan_buffer_count(plan: Option<&RestridePlan>) -> usize {
    plan.map_or(0, |plan| plan.0.buffers().len())
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_plan_dispatch_count(plan: Option<&RestridePlan>) -> usize {
    plan.map_or(0, |plan| plan.0.dispatches().len())
}

fn entry<T>(all: &[T], index: usize) -> Result<&T> {
    all.get(index)
        .ok_or_else(|| Failure::bad(format!("there is no entry {index} among {}", all.len())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_plan_buffer(
    plan: Option<&RestridePlan>,
    index: usize,
    out: *mut RestridePlanBuffer,
) -> RestrideStatus {
    guard(|| {
        let it = entry(needed(plan, "plan")?.0.buffers(), index)?;
        let buffer = RestridePlanBuffer {
            struct_size: 0,
            role: enums::number(it.role, ROLES),
            bytes: it.bytes,
            contents: it.contents.as_ptr().cast(),
            contents_size: it.contents.len(),
        };
        // SAFETY: the struct is the caller's.
        unsafe { raw::write_sized(out, buffer) }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_plan_dispatch(
    plan: Option<&RestridePlan>,
    index: usize,
    out: *mut RestridePlanDispatch,
) -> RestrideStatus {
    guard(|| {
        let it = entry(needed(plan, "plan")?.0.dispatches(), index)?;
        let binding = |at: usize| {
            let restride::ExportedBinding { buffer, offset, size, writes, .. } = it.bindings[at];
            RestridePlanBinding { buffer, offset, size, writes }
        };
        let image = |own: &ExportedImage| RestridePlanImage {
            image: own.image,
            binding: own.binding,
            writes: own.writes.into(),
        };
        let dispatch = RestridePlanDispatch {
            struct_size: 0,
            spirv: it.spirv.as_ptr(),
            word_count: it.spirv.len(),
            constants: it.constants.as_ptr(),
            constant_count: it.constants.len(),
            bindings: std::array::from_fn(binding),
            push_constants: it.push_constants.as_ptr().cast(),
            workgroups: it.workgroups,
            needs_barrier: it.needs_barrier.into(),
            // The Rust enum is a `u32` with the same numbers.
            constant_types: it.constant_types.as_ptr().cast(),
            images: [0, 1].map(|at| it.images.get(at).map(image).unwrap_or_default()),
            image_count: it.images.len(),
        };
        // SAFETY: the struct is the caller's.
        unsafe { raw::write_sized(out, dispatch) }
    })
}

/// The buffer that stands for a tensor. One of ours begins at its first byte, and a borrowed one at its offset.
#[unsafe(no_mangle)]
pub extern "C" fn restride_plan_buffer_of(
    plan: Option<&RestridePlan>,
    tensor: Option<&RestrideTensor>,
    out: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(out, || {
        let buffer = needed(plan, "plan")?.0.buffer_of(&needed(tensor, "tensor")?.0);
        buffer.ok_or_else(|| Failure::bad("the plan does not use the tensor"))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_plan_image_of(
    plan: Option<&RestridePlan>,
    image: Option<&RestrideImage>,
    out: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    give(out, || {
        let number = needed(plan, "plan")?.0.image_of(&needed(image, "image")?.0);
        number.ok_or_else(|| Failure::bad("the plan does not use the image"))
    })
}

/// Reports a finished run's bad index. `words` has an entry for each buffer, of which only the verdicts'
/// matter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_plan_check(
    plan: Option<&RestridePlan>,
    words: *const u32,
) -> RestrideStatus {
    guard(|| {
        let plan = &needed(plan, "plan")?.0;
        // SAFETY: the caller has that many.
        let words = unsafe { raw::slice(words, plan.buffers().len()) }?;
        Ok(plan.check(|buffer| words[buffer])?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn restride_plan_destroy(plan: Option<Box<RestridePlan>>) {
    destroy(plan);
}
