//! The host's device, buffers and command buffers.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use restride::vk::{self, Handle};
use restride::{Context, HostBuffer, HostDevice, Recording};

use crate::arguments::RestrideArguments;
use crate::context::{RestrideContext, RestrideContextOptions, read_options};
use crate::enums::{self, RestrideDType, RestrideLayout};
use crate::features::{RestrideFeatures, read_features};
use crate::program::{RestrideProgram, with_arguments};
use crate::raw::{self, RestrideInts};
use crate::status::{RestrideStatus, Result, give, guard, needed};
use crate::submission::RestrideSubmission;
use crate::tensor::RestrideTensor;

/// Everything here must stay valid until the context and all that was made from it are destroyed.
#[repr(C)]
pub struct RestrideHostDevice {
    struct_size: usize,
    /// `vkGetInstanceProcAddr`, cast to this type.
    get_instance_proc_addr: Option<unsafe extern "C" fn()>,
    instance: *mut c_void,
    physical_device: *mut c_void,
    device: *mut c_void,
    /// What the instance was made with: 1.1 or later.
    api_version: u32,
    /// That of the command buffers that we record into, and of `queue`.
    queue_family: u32,
    /// What the host has enabled.
    features: RestrideFeatures,
    /// Without one, the context can only record. With one, it needs both functions, which any thread may call.
    queue: *mut c_void,
    lock_queue: Option<unsafe extern "C" fn(user_data: *mut c_void)>,
    unlock_queue: Option<unsafe extern "C" fn(user_data: *mut c_void)>,
    user_data: *mut c_void,
}

fn handle<T: Handle>(pointer: *mut c_void, name: &str) -> Result<T> {
    needed((!pointer.is_null()).then(|| T::from_raw(pointer.expose_provenance() as u64)), name)
}

/// Works on the host's device. It never destroys the host's objects, or waits for the device to be idle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_context_adopt(
    host: *const RestrideHostDevice,
    options: *const RestrideContextOptions,
    out: Option<&mut MaybeUninit<Box<RestrideContext>>>,
) -> RestrideStatus {
    type Untyped = unsafe extern "C" fn();
    // SAFETY: the structs are the caller's, who vouches for the functions and handles in them.
    give(out, || unsafe {
        let (given, options) = (raw::read_sized(host)?, read_options(options)?);
        let loader = needed(given.get_instance_proc_addr, "get_instance_proc_addr")?;
        let features = read_features(given.features);
        let mut host = HostDevice::new(
            std::mem::transmute::<Untyped, vk::PFN_vkGetInstanceProcAddr>(loader),
            handle(given.instance, "instance")?,
            handle(given.physical_device, "physical_device")?,
            handle(given.device, "device")?,
            given.api_version,
            given.queue_family,
        )
        .features(features);
        if let Ok(queue) = handle(given.queue, "queue") {
            let (lock, unlock) = (
                needed(given.lock_queue, "lock_queue")?,
                needed(given.unlock_queue, "unlock_queue")?,
            );
            let user_data = given.user_data.expose_provenance();
            host = host.queue(queue, move |submit| {
                lock(std::ptr::with_exposed_provenance_mut(user_data));
                submit();
                unlock(std::ptr::with_exposed_provenance_mut(user_data));
            });
        }
        Ok(Box::new(RestrideContext(Context::adopt(host, options)?)))
    })
}

#[repr(C)]
pub struct RestrideHostBuffer {
    struct_size: usize,
    buffer: u64,
    /// What it was made with. The usage needs `VK_BUFFER_USAGE_STORAGE_BUFFER_BIT`.
    size: u64,
    usage: u64,
}

/// The host's memory as a tensor, from any multiple of the element size on. No byte outside it changes,
/// but its last 4-byte word must lie inside the buffer. The buffer must be alive while work on it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_tensor_borrow(
    context: Option<&RestrideContext>,
    buffer: *const RestrideHostBuffer,
    offset: u64,
    dtype: RestrideDType,
    shape: RestrideInts,
    layout: RestrideLayout,
    out: Option<&mut MaybeUninit<Box<RestrideTensor>>>,
) -> RestrideStatus {
    // SAFETY: the struct is the caller's, who vouches for the buffer.
    give(out, || unsafe {
        let (context, given) = (&needed(context, "context")?.0, raw::read_sized(buffer)?);
        let handle =
            vk::Buffer::from_raw(needed(Some(given.buffer).filter(|&it| it != 0), "buffer")?);
        let buffer =
            HostBuffer::new(handle, given.size, vk::BufferUsageFlags::from_raw(given.usage as u32));
        Ok(RestrideTensor::new(context.borrow_buffer(
            buffer,
            offset,
            enums::dtype(dtype)?,
            shape.convert()?,
            enums::layout(layout)?,
        )?))
    })
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestrideBufferRange {
    buffer: u64,
    offset: u64,
    size: u64,
}

/// Lends a whole tensor or a contiguous view to the host, for as long as the tensor lives.
#[unsafe(no_mangle)]
pub extern "C" fn restride_tensor_buffer_range(
    tensor: Option<&RestrideTensor>,
    out: Option<&mut MaybeUninit<RestrideBufferRange>>,
) -> RestrideStatus {
    give(out, || {
        let range = needed(tensor, "tensor")?.0.buffer_range()?;
        Ok(RestrideBufferRange {
            buffer: range.buffer.as_raw(),
            offset: range.offset,
            size: range.size,
        })
    })
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct RestrideBufferAccess {
    range: RestrideBufferRange,
    stages: u32,
    access: u32,
}

/// Copies up to `capacity` of the ranges that a run binds. `count` gets the number of all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_buffer_accesses(
    program: Option<&RestrideProgram>,
    arguments: *const RestrideArguments,
    accesses: *mut RestrideBufferAccess,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> RestrideStatus {
    let access = |it: restride::BufferAccess| RestrideBufferAccess {
        range: RestrideBufferRange { buffer: it.buffer.as_raw(), offset: it.offset, size: it.size },
        stages: it.stages.as_raw(),
        access: it.access.as_raw(),
    };
    // SAFETY: the arguments are the caller's, who has that much room.
    give(count, || unsafe {
        let (program, arguments) = with_arguments(program, arguments)?;
        let all: Vec<_> = program.0.accesses(&arguments)?.buffers.into_iter().map(access).collect();
        Ok(raw::fill(accesses, capacity, &all))
    })
}

#[repr(C)]
pub struct RestrideRecording {
    struct_size: usize,
    /// It must be recording, outside a render pass, and run at most once.
    command_buffer: *mut c_void,
    frame: u64,
    /// Leaves out the barriers before and after, so that the host must synchronise the listed accesses.
    no_barriers: u64,
}

/// Records a run into the host's command buffer. It never begins, ends, submits, waits or compiles, and
/// changes the bound compute pipeline, descriptor sets and push constants. `out` may be null.
///
/// Keep the context until the commands have finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_program_record(
    program: Option<&RestrideProgram>,
    recording: *const RestrideRecording,
    arguments: *const RestrideArguments,
    out: Option<&mut MaybeUninit<Box<RestrideSubmission>>>,
) -> RestrideStatus {
    // SAFETY: the structs are the caller's, who vouches for the command buffer.
    guard(|| unsafe {
        let ((RestrideProgram(program, named), arguments), given) =
            (with_arguments(program, arguments)?, raw::read_sized(recording)?);
        let recording =
            Recording::new(handle(given.command_buffer, "command_buffer")?, given.frame);
        let submission = program.record(recording.barriers(given.no_barriers == 0), &arguments)?;
        if let Some(out) = out {
            out.write(Box::new(RestrideSubmission(submission, named.clone())));
        }
        Ok(())
    })
}

/// Says that the command buffers of `frame` and all before it have finished, or will never be submitted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_context_finish_frame(
    context: Option<&RestrideContext>,
    frame: u64,
) -> RestrideStatus {
    // SAFETY: as the caller says.
    guard(|| needed(context, "context").map(|context| unsafe { context.0.finish_frame(frame) }))
}
