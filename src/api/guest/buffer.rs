//! Borrowing a host's buffers, and lending ours.

use ash::vk;

use crate::api::tensor::Backing;
use crate::api::{Context, Tensor};
use crate::types::{DType, Error, Fault, Layout, Result};
use crate::vulkan::HostBuffer;

/// Some bytes of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferRange {
    /// The buffer, which other tensors may share.
    pub buffer: vk::Buffer,
    /// The first byte.
    pub offset: u64,
    /// The number of bytes.
    pub size: u64,
}

impl Context {
    /// The host's memory as a tensor whose storage begins `offset` bytes into `buffer`.
    ///
    /// The offset is any multiple of the element size. No byte outside the tensor is ever changed, but
    /// shaders access whole 4-byte words, so the last word must lie inside the buffer. Tensors borrowed
    /// from one buffer may overlap, as views do.
    ///
    /// # Safety
    /// The buffer must be the host's own, as `buffer` describes it, and bound to memory that no other
    /// buffer of a batch aliases. Whenever work on the tensor is recorded or pending, it must be alive
    /// and owned by the context's queue family, and the host must synchronise its own use of the
    /// [ranges that we bind](crate::Program::accesses). A buffer that is made anew must be borrowed anew.
    pub unsafe fn borrow_buffer(
        &self,
        buffer: HostBuffer,
        offset: u64,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        layout: Layout,
    ) -> Result<Tensor> {
        self.check_adopted()?;
        let spec = self.spec("borrow_buffer", dtype, shape.as_ref(), layout)?;
        buffer.check_range(offset, &spec).map_err(|fault| fault.in_op("borrow_buffer"))?;
        let tensor = Tensor::at(self, spec, Backing::Borrowed(buffer), offset);
        tensor.mark_computed();
        Ok(tensor)
    }

    pub(crate) fn check_adopted(&self) -> Result<()> {
        if self.runtime.is_guest() { Ok(()) } else { Err(Error::Unsupported { what: "host" }) }
    }
}

impl Tensor {
    /// Lends the tensor's storage to the host. It must be a whole tensor, or a contiguous dense view.
    ///
    /// Our buffers serve as storage, uniform, vertex, index and indirect buffers, and for transfers. A
    /// whole tensor of ours begins on a multiple of 256 bytes. Keep it alive while the host uses it.
    pub fn buffer_range(&self) -> Result<BufferRange> {
        self.try_buffer_range().map_err(|fault| fault.in_op("buffer_range"))
    }

    pub(crate) fn try_buffer_range(&self) -> Result<BufferRange, Fault> {
        let start = self.contiguous_offset().ok_or(Fault::NotContiguous)?;
        let (buffer, base) = self.storage.memory.location();
        Ok(BufferRange { buffer, offset: base + start, size: self.spec.storage_bytes() })
    }
}
