//! Blocks of memory. Small ones live together in a buffer, and freed buffers are kept for reuse.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use ash::vk;

use rustc_hash::FxHashMap;

use super::buffer::Buffer;
use super::heap::{Heap, Location};
use super::lock;
use crate::types::{FreeRanges, MAX_ALIGNMENT, Result};

const LARGEST_SHARED_BLOCK: u64 = 256 << 10;
/// Each new shared buffer is as large as all before it, within this range. Moves can share a command
/// only within a buffer, so there should be few.
const SHARED_BUFFERS: (u64, u64) = (1 << 20, 64 << 20);

/// The memory of a context, on the device and for staging.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUsage {
    /// The bytes of the buffers that tensors, programs and work in flight use.
    pub used_bytes: u64,
    /// The bytes of the buffers that are only kept for reuse. See
    /// [`ContextOptions::max_cached_bytes`](crate::ContextOptions::max_cached_bytes).
    pub cached_bytes: u64,
    /// The number of `VkBuffer`s of both kinds. Small tensors share one.
    pub buffers: usize,
    /// The bytes that the driver has allocated for all of those. Buffers share allocations of up to 256 MiB, and
    /// one goes back only when it is empty, so this can be far more than their sum.
    pub held_bytes: u64,
}

/// Blocks for different purposes never share a buffer. A dispatch that binds many tensors at once
/// therefore binds no scratch among them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Tensor,
    /// A tensor that is likely to stay, so that its size is not rounded up for reuse.
    Weights,
    Scratch,
    ToDevice,
    ToHost,
}

impl Purpose {
    fn location(self) -> Location {
        match self {
            Self::Tensor | Self::Weights | Self::Scratch => Location::Device,
            Self::ToDevice => Location::ToDevice,
            Self::ToHost => Location::ToHost,
        }
    }
}

/// A buffer that is one block, or is shared by small ones.
struct Slab {
    buffer: Arc<Buffer>,
    bytes: u64,
    purpose: Purpose,
    blocks: usize,
    is_shared: bool,
}

#[derive(Default)]
struct Slabs {
    by_id: FxHashMap<u64, Slab>,
    next_id: u64,
    /// The room in the shared slabs of each purpose.
    free: [FreeRanges; 5],
    /// The slabs with no block, oldest first.
    idle: VecDeque<u64>,
    idle_bytes: u64,
}

impl Slabs {
    fn release_idle_beyond(&mut self, max_bytes: u64) {
        while self.idle_bytes > max_bytes
            && let Some(id) = self.idle.pop_front()
            && let Some(slab) = self.by_id.remove(&id)
        {
            self.idle_bytes -= slab.bytes;
            self.free[slab.purpose as usize].remove((id, 0));
        }
    }

    /// The slab and offset of room for a block. Failing that, the bytes of the buffer that it needs.
    fn find(&mut self, purpose: Purpose, size: u64) -> Result<(u64, u64), u64> {
        if size <= LARGEST_SHARED_BLOCK {
            let alike =
                self.by_id.values().filter(|slab| slab.is_shared && slab.purpose == purpose);
            let (least, most) = SHARED_BUFFERS;
            let grown = || alike.map(|slab| slab.bytes).sum::<u64>().clamp(least, most);
            return self.free[purpose as usize].take(size).ok_or_else(grown);
        }
        let suits = |id: &u64| {
            let slab = &self.by_id[id];
            !slab.is_shared && slab.bytes == size && slab.purpose.location() == purpose.location()
        };
        self.idle.iter().copied().rfind(suits).map(|id| (id, 0)).ok_or(size)
    }

    /// Adds a slab, whose first `size` bytes are about to become a block.
    fn add(&mut self, buffer: Arc<Buffer>, bytes: u64, purpose: Purpose, size: u64) -> u64 {
        self.next_id += 1;
        let (id, is_shared) = (self.next_id, size <= LARGEST_SHARED_BLOCK);
        self.by_id.insert(id, Slab { buffer, bytes, purpose, blocks: 0, is_shared });
        self.idle.push_back(id);
        self.idle_bytes += bytes;
        if is_shared {
            self.free[purpose as usize].give((id, size), bytes - size);
        }
        id
    }
}

pub struct MemoryPool {
    heap: Arc<Heap>,
    largest_block: u64,
    max_idle_bytes: u64,
    slabs: Mutex<Slabs>,
}

impl MemoryPool {
    pub fn new(heap: Heap, largest_block: u64, max_idle_bytes: u64) -> Arc<Self> {
        let heap = Arc::new(heap);
        Arc::new(Self { heap, largest_block, max_idle_bytes, slabs: Mutex::default() })
    }

    /// At least `bytes`, rounded up to a multiple of 16, with unspecified contents.
    pub fn allocate(self: &Arc<Self>, purpose: Purpose, bytes: u64) -> Result<Block> {
        let size = self.block_size(purpose, bytes);
        let is_small = size <= LARGEST_SHARED_BLOCK;
        let purpose =
            if is_small && purpose == Purpose::Weights { Purpose::Tensor } else { purpose };
        let mut guard = lock(&self.slabs);
        let (id, offset) = match guard.find(purpose, size) {
            Ok(place) => place,
            Err(bytes) => {
                // A driver may take long over a large allocation, and other threads should not wait for that.
                drop(guard);
                let buffer = Arc::new(Buffer::new(&self.heap, bytes, purpose.location())?);
                guard = lock(&self.slabs);
                (guard.add(buffer, bytes, purpose, size), 0)
            }
        };
        let slabs = &mut *guard;
        slabs.by_id.entry(id).and_modify(|slab| slab.blocks += 1);
        let slab = &slabs.by_id[&id];
        if slab.blocks == 1 {
            // It is usually among the last, and a burst of runs may have left thousands.
            let at = slabs.idle.iter().rposition(|&other| other == id);
            at.and_then(|at| slabs.idle.remove(at));
            slabs.idle_bytes -= slab.bytes;
        }
        let buffer = slab.buffer.clone();
        Ok(Block { buffer, offset, size, purpose, slab: id, memory: self.clone() })
    }

    pub fn release_idle(&self) {
        lock(&self.slabs).release_idle_beyond(0);
    }

    pub fn usage(&self) -> MemoryUsage {
        let held_bytes = self.heap.held_bytes();
        let slabs = lock(&self.slabs);
        let all: u64 = slabs.by_id.values().map(|slab| slab.bytes).sum();
        let cached_bytes = slabs.idle_bytes;
        let buffers = slabs.by_id.len();
        MemoryUsage { used_bytes: all - cached_bytes, cached_bytes, buffers, held_bytes }
    }

    /// Large sizes come in few classes, so that buffers can be reused. That wastes at most an eighth.
    fn block_size(&self, purpose: Purpose, bytes: u64) -> u64 {
        if bytes <= LARGEST_SHARED_BLOCK {
            return bytes.max(1).next_multiple_of(MAX_ALIGNMENT);
        }
        let step = if purpose == Purpose::Weights { 16 } else { bytes.next_power_of_two() / 16 };
        let class = bytes.next_multiple_of(step);
        class.min(self.largest_block).max(bytes.next_multiple_of(16))
    }
}

/// A range of a buffer, which is its holder's alone.
pub struct Block {
    buffer: Arc<Buffer>,
    pub(super) offset: u64,
    pub(super) size: u64,
    purpose: Purpose,
    slab: u64,
    memory: Arc<MemoryPool>,
}

impl Block {
    pub(super) fn buffer(&self) -> vk::Buffer {
        self.buffer.raw
    }

    /// Its buffer, and its offset there.
    pub fn location(&self) -> (vk::Buffer, u64) {
        (self.buffer.raw, self.offset)
    }

    pub fn is_staging(&self) -> bool {
        matches!(self.purpose, Purpose::ToDevice | Purpose::ToHost)
    }

    /// The host's view of the block. It is empty if the memory is not mapped.
    fn mapped(&self) -> *mut [u8] {
        let Some(start) = self.buffer.mapped() else { return &mut [] };
        let start = start.as_ptr().wrapping_add(self.offset as usize);
        std::ptr::slice_from_raw_parts_mut(start, self.size as usize)
    }

    pub(super) fn holds_weights(&self) -> bool {
        self.purpose == Purpose::Weights
    }

    pub(super) fn is_coherent(&self) -> bool {
        self.buffer.is_coherent()
    }

    /// Lends the first `len` bytes to `fill`.
    ///
    /// # Safety
    /// The block must be coherent, and neither the device nor another thread may be using it.
    pub(super) unsafe fn fill<T>(&self, len: u64, fill: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: the mapping lasts as long as the block, and the caller rules out other accesses.
        fill(&mut unsafe { &mut *self.mapped() }[..len as usize])
    }

    /// # Safety
    /// The block must be for uploads, and neither the device nor another thread may be using it.
    pub(super) unsafe fn write(&self, offset: u64, data: &[u8]) {
        let end = offset + data.len() as u64;
        // SAFETY: as the caller promises, and memory for uploads is coherent.
        unsafe { self.fill(end, |bytes| bytes[offset as usize..].copy_from_slice(data)) };
    }

    /// # Safety
    /// Every submission that writes the block must have finished, and made its writes visible to the host.
    pub(super) unsafe fn bytes(&self, len: u64) -> Result<&[u8]> {
        self.buffer.invalidate(self.offset, len)?;
        // SAFETY: the mapping lasts as long as the block, and the caller rules out writes.
        Ok(&unsafe { &*self.mapped() }[..len as usize])
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let slabs = &mut *lock(&self.memory.slabs);
        let Some(slab) = slabs.by_id.get_mut(&self.slab) else { return };
        if slab.is_shared {
            slabs.free[self.purpose as usize].give((self.slab, self.offset), self.size);
        }
        slab.blocks -= 1;
        if slab.blocks == 0 {
            slabs.idle.push_back(self.slab);
            slabs.idle_bytes += slab.bytes;
            slabs.release_idle_beyond(self.memory.max_idle_bytes);
        }
    }
}
