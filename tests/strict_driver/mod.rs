//! A Vulkan device that forgives nothing. It interprets the shaders, and panics at a race, a missing
//! barrier, an access outside a binding, an undeclared alias, an image in the wrong layout, or a readback through uncached memory. The wait that ran the
//! work then reports a lost device.
//!
//! Work runs as late as Vulkan allows, and device memory is sparse, so tensors may be of any size. Each
//! thread has a device of its own.

#![allow(dead_code, reason = "each program that has this module uses a part of it")]

mod arithmetic;
mod functions;
mod hardware;
mod image;
mod machine;
mod memory;
mod shader;
pub mod texels;
mod traffic;
mod warp;
mod workgroup;

use restride::vk::{self, Handle};
use restride::{Batch, Context, ContextOptions, HostDevice, Limits, Profile};

pub use functions::instance_function;
pub use hardware::Hardware;
#[allow(unused_imports, reason = "few programs have images")]
pub use image::Image;
pub use traffic::Traffic;

fn options(profile: Profile, shrink: impl FnOnce(&mut Limits)) -> ContextOptions {
    let mut limits = Limits::GUARANTEED;
    (limits.max_tensor_bytes, limits.max_binding_bytes) = (1 << 40, 1 << 30);
    (limits.max_workgroup_size, limits.binding_alignment) = (256, 16);
    shrink(&mut limits);
    // SAFETY: the functions have Vulkan's signatures, and tests keep a context on its thread.
    let options = unsafe { ContextOptions::new().loader(instance_function) };
    options.profile(profile).limits(limits)
}

pub fn open(profile: Profile, shrink: impl FnOnce(&mut Limits)) -> Context {
    Context::with_options(options(profile, shrink)).unwrap()
}

/// A context that can borrow images, and plans as for a GPU.
pub fn guest(shrink: impl FnOnce(&mut Limits)) -> Context {
    let (instance, physical, device) =
        (Handle::from_raw(1), Handle::from_raw(1), Handle::from_raw(1));
    let host =
        HostDevice::new(instance_function, instance, physical, device, vk::API_VERSION_1_1, 0);
    // SAFETY: this driver looks at none of those handles.
    unsafe {
        Context::adopt(
            host.queue(Handle::from_raw(1), |submit| submit()),
            options(Profile::Gpu, shrink),
        )
    }
    .unwrap()
}

/// From now on, only this many workgroups at each end of a dispatch run, and a like share of a transfer.
pub fn run_only_the_ends(count: u64) {
    functions::DRIVER.with_borrow_mut(|driver| driver.machine.ends = Some(count));
}

/// Makes this thread's device another kind, for the contexts that are opened from now on.
pub fn use_hardware(hardware: Hardware) {
    functions::DRIVER.with_borrow_mut(|driver| driver.hardware = hardware);
}

pub fn pending_submissions() -> usize {
    functions::DRIVER.with_borrow(|driver| driver.pending.len())
}

/// How many atomic operations there have been on mapped memory.
pub fn mapped_atomics() -> usize {
    functions::DRIVER.with_borrow(|driver| driver.machine.memory.mapped_atomics)
}

/// While they are allowed, nothing looks for races, which is several times faster.
pub fn allow_races(allows: bool) {
    functions::DRIVER.with_borrow_mut(|driver| driver.machine.memory.allows_races = allows);
}

/// Runs a batch of `gpu`, and counts what it alone does.
pub fn traffic(gpu: &Context, batch: Batch) -> restride::Result<Traffic> {
    let swap = |counter| {
        functions::DRIVER
            .with_borrow_mut(|driver| std::mem::replace(&mut driver.machine.counter, counter))
    };
    // The uploads are still pending.
    gpu.batch().submit()?.wait()?;
    swap(Some(traffic::Counter::default()));
    let waited = batch.submit().and_then(|run| run.wait());
    let counter = swap(None).unwrap_or_default();
    waited.map(|()| counter.traffic)
}
