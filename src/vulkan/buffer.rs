//! A buffer, and its memory.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk::{self, BufferUsageFlags as Usage};

use super::VkResultExt;
use super::heap::{Heap, Location, Memory};
use crate::types::Result;

/// Vertex and index are for a host that we lend a tensor to. Indirect also serves grids that follow lengths.
pub const BUFFER_USAGE: Usage = Usage::from_raw(
    Usage::STORAGE_BUFFER.as_raw()
        | Usage::UNIFORM_BUFFER.as_raw()
        | Usage::TRANSFER_SRC.as_raw()
        | Usage::TRANSFER_DST.as_raw()
        | Usage::VERTEX_BUFFER.as_raw()
        | Usage::INDEX_BUFFER.as_raw()
        | Usage::INDIRECT_BUFFER.as_raw(),
);

/// The most that `nonCoherentAtomSize` may be.
const ATOM_BYTES: u64 = 256;

pub struct Buffer {
    pub raw: vk::Buffer,
    memory: Option<Memory>,
    heap: Arc<Heap>,
}

impl Buffer {
    pub fn new(heap: &Arc<Heap>, size: u64, location: Location) -> Result<Self> {
        let device = &heap.device.raw;
        log::debug!("allocating {size} bytes, {location:?}");
        let addresses = match heap.device.features.device_addresses {
            true => Usage::SHADER_DEVICE_ADDRESS,
            false => Usage::empty(),
        };
        let mut info = vk::BufferCreateInfo::default().size(size).usage(BUFFER_USAGE | addresses);
        let families =
            heap.device.transfer_queue.map(|own| [heap.device.adapter.queue_family, own.1]);
        if let Some(families) = &families {
            info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(families);
        }
        // SAFETY: the device is alive, and callers never ask for size 0.
        let raw = unsafe { device.create_buffer(&info, None) }.context("vkCreateBuffer")?;
        let mut buffer = Self { raw, memory: None, heap: heap.clone() };

        // SAFETY: the buffer was just made on this device.
        let mut needs = unsafe { device.get_buffer_memory_requirements(raw) };
        // Only whole atoms can be invalidated.
        (needs.size, needs.alignment) =
            (needs.size.next_multiple_of(ATOM_BYTES), needs.alignment.max(ATOM_BYTES));
        let allocation = &buffer.memory.insert(heap.allocate(needs, location)?).allocation;
        // SAFETY: the allocation meets the buffer's requirements, and is freed only after the buffer.
        unsafe { device.bind_buffer_memory(raw, allocation.memory(), allocation.offset()) }
            .context("vkBindBufferMemory")?;
        Ok(buffer)
    }

    /// The start of the buffer, if the host can see it.
    pub fn mapped(&self) -> Option<NonNull<u8>> {
        self.memory.as_ref()?.allocation.mapped_ptr().map(NonNull::cast)
    }

    /// Whether it is mapped, and needs no flush.
    pub fn is_coherent(&self) -> bool {
        let flags = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        self.memory.as_ref().is_some_and(|own| own.allocation.memory_properties().contains(flags))
    }

    /// Lets the host see what the device has written in a mapped range, which must start on an atom.
    pub fn invalidate(&self, offset: u64, size: u64) -> Result<()> {
        let Some(Memory { allocation, .. }) = self.memory.as_ref().filter(|_| !self.is_coherent())
        else {
            return Ok(());
        };
        let range = vk::MappedMemoryRange::default()
            .offset(allocation.offset() + offset)
            .size(size.next_multiple_of(ATOM_BYTES));
        // SAFETY: the memory is mapped, and the buffer has whole atoms of it.
        unsafe {
            self.heap
                .device
                .raw
                .invalidate_mapped_memory_ranges(&[range.memory(allocation.memory())])
        }
        .context("vkInvalidateMappedMemoryRanges")
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: submissions keep their buffers alive until they have finished.
        unsafe { self.heap.device.raw.destroy_buffer(self.raw, None) };
        self.memory.take().into_iter().for_each(|memory| self.heap.free(memory));
    }
}
