//! A host's buffer.

use ash::vk;

use crate::types::{Fault, Result, Spec};

/// A buffer that the host made. See [`Context::borrow_buffer`](crate::Context::borrow_buffer).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostBuffer {
    pub(crate) raw: vk::Buffer,
    size: u64,
    pub(crate) usage: vk::BufferUsageFlags,
}

impl HostBuffer {
    /// `size` and `usage` are what the buffer was made with, or less. It needs `STORAGE_BUFFER`. Without
    /// `TRANSFER_SRC` or `TRANSFER_DST`, shaders do the work of copy commands.
    pub fn new(buffer: vk::Buffer, size: u64, usage: vk::BufferUsageFlags) -> Self {
        Self { raw: buffer, size, usage }
    }

    pub(crate) fn check_range(&self, offset: u64, spec: &Spec) -> Result<(), Fault> {
        check_usage(self.usage, vk::BufferUsageFlags::STORAGE_BUFFER)?;
        Fault::check_aligned("offset", offset, spec.dtype.size() as u64)?;
        Fault::check_count("bytes of a buffer", self.size, 1 << 48)?;
        let end = u128::from(offset) + u128::from(spec.storage_bytes());
        if end.next_multiple_of(if spec.is_empty() { 1 } else { 4 }) > self.size.into() {
            return Err(Fault::PastBuffer { offset, bytes: spec.storage_bytes(), size: self.size });
        }
        Ok(())
    }
}

pub fn check_usage(usage: vk::BufferUsageFlags, needed: vk::BufferUsageFlags) -> Result<(), Fault> {
    match needed & !usage {
        missing if missing.is_empty() => Ok(()),
        missing => Err(Fault::MissingUsage { usage: format!("{missing:?}") }),
    }
}
