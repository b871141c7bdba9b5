//! wgpu's buffers as tensors.

use std::fmt;
use std::sync::Arc;

use restride::vk::BufferUsageFlags;
use restride::{DType, HostBuffer, Layout};

use crate::first_use::FirstUse;
use crate::resource::{Handle, Resource};
use crate::wgpu::{self, BufferUsages, hal::api::Vulkan};
use crate::{Context, Error, Result};

/// A tensor in a wgpu buffer, for [`Batch::read`](crate::Batch::read) and [`write`](crate::Batch::write). It keeps the
/// buffer alive, and clones are cheap.
#[derive(Clone)]
pub struct Tensor {
    /// Never lent to the user, who could then use it without `resource`.
    pub(crate) inner: restride::Tensor,
    pub(crate) resource: Arc<Resource>,
}

impl Context {
    /// A dense tensor at the start of a buffer with the usage `STORAGE`.
    pub fn tensor(
        &self,
        buffer: &wgpu::Buffer,
        dtype: DType,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor> {
        self.tensor_at(buffer, 0, dtype, shape, Layout::Dense)
    }

    /// The same in either layout, `offset` bytes into the buffer. That is any multiple of the element size.
    pub fn tensor_at(
        &self,
        buffer: &wgpu::Buffer,
        offset: u64,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Tensor> {
        // SAFETY: nothing destroys the buffer through the handle.
        let raw = unsafe { buffer.as_hal::<Vulkan>().map(|hal| hal.raw_handle()) };
        let raw = raw.ok_or(Error::Destroyed { what: "buffer" })?;
        let host = HostBuffer::new(raw, buffer.size(), buffer_usage(buffer.usage()));
        // SAFETY: the size and usage are the buffer's. The tensor leaves this function only with its `Resource`, which
        // shows that the buffer is this device's, and which each run checks and hands to wgpu.
        let inner = unsafe { self.inner.borrow_buffer(host, offset, dtype, shape, layout) }?;
        let first_uses = || FirstUse::of_buffer(self, buffer);
        Ok(Tensor {
            inner,
            resource: Resource::new(self, Handle::Buffer(buffer.clone()), first_uses)?,
        })
    }
}

fn buffer_usage(usage: BufferUsages) -> BufferUsageFlags {
    [
        (BufferUsages::STORAGE, BufferUsageFlags::STORAGE_BUFFER),
        (BufferUsages::COPY_SRC, BufferUsageFlags::TRANSFER_SRC),
        (BufferUsages::COPY_DST, BufferUsageFlags::TRANSFER_DST),
    ]
    .into_iter()
    .filter(|&(own, _)| usage.contains(own))
    .fold(BufferUsageFlags::empty(), |all, (_, flag)| all | flag)
}

impl Tensor {
    /// The element type.
    pub fn dtype(&self) -> DType {
        self.inner.dtype()
    }

    /// The logical shape.
    pub fn shape(&self) -> &[usize] {
        self.inner.shape()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}
