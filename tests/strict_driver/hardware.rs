//! What differs from one real device to another.

use restride::vk::{Format, MemoryPropertyFlags as Flags, PhysicalDeviceType, QueueFlags};

pub const ATOM_BYTES: u64 = 64;
pub const MAX_ALLOCATION_BYTES: u64 = 1 << 42;

#[derive(Clone)]
pub struct Hardware {
    pub device_type: PhysicalDeviceType,
    /// The flags and the heap of each type of memory.
    pub memory_types: Vec<(Flags, usize)>,
    pub heap_bytes: Vec<u64>,
    pub queue_flags: QueueFlags,
    /// A second family, which only transfers.
    pub has_transfer_queue: bool,
    pub missing_formats: Vec<Format>,
    pub max_allocations: u32,
    /// Timestamps of these queries read as 0, as MoltenVK's may.
    pub lost_queries: Vec<u32>,
}

/// A discrete GPU's memory: its own, an uncached window into that, and the host's.
impl Default for Hardware {
    fn default() -> Self {
        let (local, mapped) = (Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE | Flags::HOST_COHERENT);
        let memory_types = vec![(local, 0), (local | mapped, 0), (mapped | Flags::HOST_CACHED, 0)];
        Self {
            // So that `Profile::Auto` differs from `Profile::Gpu`.
            device_type: PhysicalDeviceType::CPU,
            memory_types,
            heap_bytes: vec![MAX_ALLOCATION_BYTES],
            queue_flags: QueueFlags::COMPUTE | QueueFlags::GRAPHICS,
            has_transfer_queue: false,
            missing_formats: Vec::new(),
            max_allocations: 4096,
            lost_queries: Vec::new(),
        }
    }
}
