//! The host's timeline semaphores.

use restride::Semaphores;
use restride::vk::{self, Handle};

use crate::raw;
use crate::status::{Result, needed};

/// A timeline `VkSemaphore` of the context's device, which must live until the submission has finished.
#[repr(C)]
pub struct RestrideSemaphoreValue {
    semaphore: u64,
    value: u64,
}

/// What one submission waits on and signals. It needs an adopted device with a queue, and
/// `RESTRIDE_FEATURE_TIMELINE_SEMAPHORES`.
#[repr(C)]
pub struct RestrideSemaphores {
    struct_size: usize,
    /// These hold back all later work on the queue too, so something must bring each to its value.
    waits: *const RestrideSemaphoreValue,
    wait_count: usize,
    signals: *const RestrideSemaphoreValue,
    signal_count: usize,
}

/// # Safety
/// The struct must be the caller's, who vouches for the semaphores.
pub unsafe fn read_semaphores(given: *const RestrideSemaphores) -> Result<Semaphores> {
    let handle = |it: &RestrideSemaphoreValue| {
        needed((it.semaphore != 0).then(|| vk::Semaphore::from_raw(it.semaphore)), "semaphore")
    };
    let mut semaphores = Semaphores::new();
    // SAFETY: as the caller promises.
    unsafe {
        let given = raw::read_sized(given)?;
        for it in raw::slice(given.waits, given.wait_count)? {
            semaphores = semaphores.wait(handle(it)?, it.value);
        }
        for it in raw::slice(given.signals, given.signal_count)? {
            semaphores = semaphores.signal(handle(it)?, it.value);
        }
    }
    Ok(semaphores)
}
