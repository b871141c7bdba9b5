//! Device memory from gpu-allocator, with our own choice of its type.

use std::sync::{Arc, Mutex};

use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationError, AllocationSizes, AllocatorDebugSettings, MemoryLocation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Device, lock};
use crate::types::{Error, Result};

const MIB: u64 = 1 << 20;
const LEAST_BLOCK_BYTES: u64 = 4 * MIB;
const OUT_OF_MEMORY: Error = Error::OutOfMemory { call: "vkAllocateMemory" };

/// Who reads and writes some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Device,
    ToDevice,
    ToHost,
}

impl Location {
    /// The place of a type of memory in the order of preference, if it will do at all.
    fn rank(self, flags: Flags, is_unified: bool) -> Option<(bool, bool, bool)> {
        let plain =
            Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED;
        let [local, visible, coherent, cached] =
            [Flags::DEVICE_LOCAL, Flags::HOST_VISIBLE, Flags::HOST_COHERENT, Flags::HOST_CACHED]
                .map(|flag| flags.contains(flag));
        match self {
            // Any other flag needs a feature, or is not for buffers.
            _ if !plain.contains(flags) => None,
            // An upload can then be written in place.
            Self::Device if is_unified => local.then_some((!(visible && coherent), cached, false)),
            Self::Device => local.then_some((visible, false, false)),
            Self::ToDevice => (visible && coherent).then_some((!local, false, false)),
            // Reading uncached memory is tens of times slower than invalidating a cache.
            Self::ToHost => visible.then_some((!cached, !coherent, local)),
        }
    }
}

struct State {
    /// The first grows its blocks from 4 MiB, since the device may be shared with a renderer. The second's are so small
    /// that each of its buffers gets an allocation of its own, with no slack. The third has large blocks, for when
    /// allocations run short.
    allocators: [Allocator; 3],
    /// How many buffers each `VkDeviceMemory` holds.
    users: FxHashMap<vk::DeviceMemory, usize>,
    /// Each allocator may also keep one empty block of each type of memory that it has used.
    types_used: FxHashSet<(usize, usize)>,
}

pub struct Memory {
    pub allocation: Allocation,
    allocator: usize,
}

pub struct Heap {
    // Declared first, because dropping it frees memory through the device.
    state: Mutex<State>,
    /// Whether tensors should lie in memory that the host can map.
    is_unified: bool,
    pub device: Arc<Device>,
}

impl Heap {
    pub fn new(device: Arc<Device>, is_unified: bool) -> Result<Self> {
        let allocator = |allocation_sizes| {
            let description = AllocatorCreateDesc {
                instance: device.instance.raw.clone(),
                device: device.raw.clone(),
                physical_device: device.adapter.raw,
                debug_settings: AllocatorDebugSettings::default(),
                buffer_device_address: device.features.device_addresses,
                allocation_sizes,
            };
            Allocator::new(&description).map_err(allocation_error)
        };
        let least = AllocationSizes::new(LEAST_BLOCK_BYTES, LEAST_BLOCK_BYTES);
        let growing =
            least.with_max_device_memblock_size(32 * MIB).with_max_host_memblock_size(32 * MIB);
        let large = AllocationSizes::new(256 * MIB, 256 * MIB);
        let allocators = [allocator(growing)?, allocator(least)?, allocator(large)?];
        let (users, types_used) = Default::default();
        Ok(Self { state: Mutex::new(State { allocators, users, types_used }), is_unified, device })
    }

    /// Tries each type of memory that suits, until one has room.
    pub fn allocate(&self, needs: vk::MemoryRequirements, location: Location) -> Result<Memory> {
        let (adapter, state) = (&self.device.adapter, &mut *lock(&self.state));
        let types = adapter.memory.memory_types_as_slice().iter().enumerate();
        let allowed = types.filter(|(at, _)| needs.memory_type_bits >> at & 1 == 1);
        let mut ranked: Vec<_> = allowed
            .filter_map(|(at, own)| Some((location.rank(own.property_flags, self.is_unified)?, at)))
            .collect();
        ranked.sort_unstable();

        let limit = adapter.properties.limits.max_memory_allocation_count as usize;
        let (count, mut error) = (state.users.len() + state.types_used.len(), OUT_OF_MEMORY);
        let usual = usize::from(needs.size > LEAST_BLOCK_BYTES);
        let order: &[usize] = if count >= limit {
            &[]
        } else if count >= limit / 4 {
            &[2, usual]
        } else {
            &[usual]
        };
        for (memory_type, &allocator) in
            ranked.iter().flat_map(|own| order.iter().map(|allocator| (own.1, allocator)))
        {
            let request = AllocationCreateDesc {
                name: "restride",
                requirements: vk::MemoryRequirements {
                    memory_type_bits: 1 << memory_type,
                    ..needs
                },
                location: MemoryLocation::Unknown,
                linear: true,
                allocation_scheme: AllocationScheme::GpuAllocatorManaged,
            };
            match state.allocators[allocator].allocate(&request).map_err(allocation_error) {
                Ok(allocation) => {
                    // SAFETY: the handle is only compared.
                    *state.users.entry(unsafe { allocation.memory() }).or_default() += 1;
                    state.types_used.insert((allocator, memory_type));
                    return Ok(Memory { allocation, allocator });
                }
                Err(full @ Error::OutOfMemory { .. }) => error = full,
                Err(other) => return Err(other),
            }
        }
        Err(error)
    }

    pub fn free(&self, Memory { allocation, allocator }: Memory) {
        // SAFETY: the handle is only compared.
        let (state, handle) = (&mut *lock(&self.state), unsafe { allocation.memory() });
        let users = state.users.remove(&handle).filter(|&users| users > 1);
        state.users.extend(users.map(|users| (handle, users - 1)));
        // This fails only for another allocator's allocation.
        let _ = state.allocators[allocator].free(allocation);
    }

    /// The bytes of all allocations, in use or not.
    pub fn held_bytes(&self) -> u64 {
        lock(&self.state).allocators.iter().map(Allocator::capacity).sum()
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
