//! A Vulkan device that forgives nothing. It interprets the shaders, and panics at a race, a missing
//! barrier, an access outside a binding, an undeclared alias, or a readback through uncached memory. The wait that ran the
//! work then reports a lost device.
//!
//! Work runs as late as Vulkan allows, and device memory is sparse, so tensors may be of any size. Each
//! thread has a device of its own.

#![allow(dead_code, reason = "each program that has this module uses a part of it")]

mod arithmetic;
mod functions;
mod hardware;
mod invocation;
mod machine;
mod memory;
mod shader;

use restride::{Context, ContextOptions, Limits, Profile};

pub use functions::instance_function;
pub use hardware::Hardware;

pub fn open(profile: Profile, shrink: impl FnOnce(&mut Limits)) -> Context {
    let mut limits = Limits::GUARANTEED;
    (limits.max_tensor_bytes, limits.max_binding_bytes) = (1 << 40, 1 << 30);
    (limits.max_workgroup_size, limits.binding_alignment) = (256, 16);
    shrink(&mut limits);
    // SAFETY: the functions have Vulkan's signatures, and tests keep a context on its thread.
    let options = unsafe { ContextOptions::new().loader(instance_function) };
    Context::with_options(options.profile(profile).limits(limits)).unwrap()
}

/// From now on, only this many workgroups at each end of a dispatch run, and a like share of a transfer.
pub fn run_only_the_ends(count: u64) {
    functions::DRIVER.with_borrow_mut(|driver| driver.machine.ends = Some(count));
}

/// Makes this thread's device another kind, for the contexts that are opened from now on.
pub fn use_hardware(hardware: Hardware) {
    functions::DRIVER.with_borrow_mut(|driver| driver.hardware = hardware);
}

/// How many atomic operations there have been on mapped memory.
pub fn mapped_atomics() -> usize {
    functions::DRIVER.with_borrow(|driver| driver.machine.memory.mapped_atomics)
}
