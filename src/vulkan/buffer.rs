//! Buffers, with memory from gpu-allocator.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use ash::vk::{self, BufferUsageFlags as Usage};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, AllocatorDebugSettings, MemoryLocation};

use super::{Device, VkResultExt, lock};
use crate::types::{Error, Result};

/// The last three are for a host that we lend a tensor to.
pub const BUFFER_USAGE: Usage = Usage::from_raw(
    Usage::STORAGE_BUFFER.as_raw()
        | Usage::UNIFORM_BUFFER.as_raw()
        | Usage::TRANSFER_SRC.as_raw()
        | Usage::TRANSFER_DST.as_raw()
        | Usage::VERTEX_BUFFER.as_raw()
        | Usage::INDEX_BUFFER.as_raw()
        | Usage::INDIRECT_BUFFER.as_raw(),
);

pub struct Heap {
    // Declared first, because dropping it frees memory through the device.
    allocator: Mutex<Allocator>,
    device: Arc<Device>,
}

impl Heap {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        const MIB: u64 = 1 << 20;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: device.instance.raw.clone(),
            device: device.raw.clone(),
            physical_device: device.adapter.raw,
            debug_settings: AllocatorDebugSettings::default(),
            buffer_device_address: false,
            // Blocks start small, because the device may be shared with a renderer.
            allocation_sizes: AllocationSizes::new(4 * MIB, 4 * MIB)
                .with_max_device_memblock_size(256 * MIB)
                .with_max_host_memblock_size(64 * MIB),
        });
        Ok(Self { allocator: Mutex::new(allocator.map_err(allocation_error)?), device })
    }
}

pub struct Buffer {
    pub raw: vk::Buffer,
    allocation: Option<Allocation>,
    heap: Arc<Heap>,
}

impl Buffer {
    pub fn new(heap: &Arc<Heap>, size: u64, location: MemoryLocation) -> Result<Self> {
        let device = &heap.device.raw;
        log::debug!("allocating {size} bytes, {location:?}");
        let info = vk::BufferCreateInfo::default().size(size).usage(BUFFER_USAGE);
        // SAFETY: the device is alive, and callers never ask for size 0.
        let raw = unsafe { device.create_buffer(&info, None) }.context("vkCreateBuffer")?;
        let mut buffer = Self { raw, allocation: None, heap: heap.clone() };

        let request = AllocationCreateDesc {
            name: "restride",
            // SAFETY: the buffer was just made on this device.
            requirements: unsafe { device.get_buffer_memory_requirements(raw) },
            location,
            linear: true,
            allocation_scheme: AllocationScheme::GpuAllocatorManaged,
        };
        let allocation = lock(&heap.allocator).allocate(&request).map_err(allocation_error)?;
        let allocation = buffer.allocation.insert(allocation);
        // SAFETY: the allocation meets the buffer's requirements, and is freed only after the buffer.
        unsafe { device.bind_buffer_memory(raw, allocation.memory(), allocation.offset()) }
            .context("vkBindBufferMemory")?;
        Ok(buffer)
    }

    /// The start of the buffer, if the host can see it.
    pub fn mapped(&self) -> Option<NonNull<u8>> {
        self.allocation.as_ref()?.mapped_ptr().map(NonNull::cast)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: submissions keep their buffers alive until they have finished.
        unsafe { self.heap.device.raw.destroy_buffer(self.raw, None) };
        if let Some(allocation) = self.allocation.take() {
            // This fails only for another allocator's allocation.
            let _ = lock(&self.heap.allocator).free(allocation);
        }
    }
}

fn allocation_error(error: AllocationError) -> Error {
    let call = "vkAllocateMemory";
    match error {
        AllocationError::OutOfMemory => Error::OutOfMemory { call },
        AllocationError::Internal(said) if said.contains("OUT_OF_HOST_MEMORY") => {
            Error::OutOfMemory { call }
        }
        // A mapping fails only for want of memory or of addresses.
        AllocationError::FailedToMap(_) => Error::OutOfMemory { call: "vkMapMemory" },
        _ => Error::Vulkan { call, code: vk::Result::ERROR_UNKNOWN.as_raw() },
    }
}
