//! Blocks of memory. Small ones live together in a buffer, and freed buffers are kept for reuse.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use ash::vk;
use gpu_allocator::MemoryLocation;

use super::buffer::{Buffer, Heap};
use super::lock;
use crate::{Error, Result};

/// The least that a block takes. It is also the largest alignment that any binding needs.
const SMALLEST_BLOCK: u64 = 256;
/// Blocks of up to a quarter of this share a buffer of this size.
const SHARED_BUFFER: u64 = 1 << 20;

/// A buffer that is divided into blocks of one size.
struct Slab {
    buffer: Buffer,
    bytes: u64,
    free_offsets: Vec<u64>,
    blocks_in_use: usize,
}

#[derive(Default)]
struct Slabs {
    by_id: HashMap<u64, Slab>,
    next_id: u64,
    /// The block size and id of each slab that has a free block.
    with_room: BTreeSet<(u64, u64)>,
    /// The same for those with no block in use, oldest first.
    idle: VecDeque<(u64, u64)>,
    idle_bytes: u64,
}

impl Slabs {
    fn release_idle_beyond(&mut self, most_bytes: u64) {
        while self.idle_bytes > most_bytes
            && let Some(key) = self.idle.pop_front()
        {
            self.with_room.remove(&key);
            self.idle_bytes -= self.by_id.remove(&key.1).map_or(0, |slab| slab.bytes);
        }
    }
}

/// The blocks in one kind of memory.
pub struct Pool {
    heap: Arc<Heap>,
    location: MemoryLocation,
    largest_block: u64,
    most_idle_bytes: u64,
    slabs: Mutex<Slabs>,
}

impl Pool {
    pub fn new(
        heap: &Arc<Heap>,
        location: MemoryLocation,
        largest_block: u64,
        most_idle_bytes: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            heap: heap.clone(),
            location,
            largest_block,
            most_idle_bytes,
            slabs: Mutex::default(),
        })
    }

    /// At least `bytes`, rounded up to a multiple of 16, with unspecified contents.
    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<Block> {
        let size = self.block_size(bytes);
        let mut slabs = lock(&self.slabs);
        let key = match slabs.with_room.range((size, 0)..=(size, u64::MAX)).next() {
            Some(&key) => key,
            None => self.add_slab(&mut slabs, size)?,
        };
        let Slabs { by_id, with_room, idle, idle_bytes, .. } = &mut *slabs;
        let taken = by_id.get_mut(&key.1).and_then(|slab| Some((slab.free_offsets.pop()?, slab)));
        let (offset, slab) = taken.ok_or(Error::OutOfMemory { call: "allocate" })?;
        if slab.free_offsets.is_empty() {
            with_room.remove(&key);
        }
        if slab.blocks_in_use == 0 {
            idle.retain(|other| *other != key);
            *idle_bytes -= slab.bytes;
        }
        slab.blocks_in_use += 1;
        Ok(Block { buffer: slab.buffer.raw, offset, size, slab: key.1, pool: self.clone() })
    }

    pub fn release_idle(&self) {
        lock(&self.slabs).release_idle_beyond(0);
    }

    /// Sizes come in few classes, so that blocks can be reused. A large one wastes at most an eighth.
    fn block_size(&self, bytes: u64) -> u64 {
        let power = bytes.max(SMALLEST_BLOCK).next_power_of_two();
        if power <= SHARED_BUFFER / 4 {
            return power;
        }
        bytes.next_multiple_of(power / 16).min(self.largest_block).max(bytes.next_multiple_of(16))
    }

    fn add_slab(&self, slabs: &mut Slabs, size: u64) -> Result<(u64, u64)> {
        let bytes = if size <= SHARED_BUFFER / 4 { SHARED_BUFFER } else { size };
        let buffer = Buffer::new(&self.heap, bytes, self.location)?;
        let free_offsets = (0..bytes / size).rev().map(|block| block * size).collect();
        let key = (size, slabs.next_id);
        slabs.next_id += 1;
        slabs.by_id.insert(key.1, Slab { buffer, bytes, free_offsets, blocks_in_use: 0 });
        slabs.with_room.insert(key);
        slabs.idle.push_back(key);
        slabs.idle_bytes += bytes;
        Ok(key)
    }
}

/// A range of a buffer, which is its holder's alone.
pub struct Block {
    pub(super) buffer: vk::Buffer,
    pub(super) offset: u64,
    pub(super) size: u64,
    slab: u64,
    pool: Arc<Pool>,
}

impl Block {
    /// The host's view of the block. It is empty unless the pool is host-visible, and then also coherent.
    fn mapped(&self) -> *mut [u8] {
        let start =
            lock(&self.pool.slabs).by_id.get(&self.slab).and_then(|slab| slab.buffer.mapped());
        match start {
            Some(start) => std::ptr::slice_from_raw_parts_mut(
                start.as_ptr().wrapping_add(self.offset as usize),
                self.size as usize,
            ),
            None => &mut [],
        }
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping lasts as long as the block. The device uses only blocks that are
        // shared through an `Arc`, so nothing else accesses this one.
        unsafe { &mut *self.mapped() }
    }

    /// # Safety
    /// Every submission that writes the block must have finished, and made its writes visible to the host.
    pub(super) unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lasts as long as the block, and the caller rules out writes.
        unsafe { &*self.mapped() }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut slabs = lock(&self.pool.slabs);
        let Slabs { by_id, with_room, idle, idle_bytes, .. } = &mut *slabs;
        let Some(slab) = by_id.get_mut(&self.slab) else { return };
        slab.free_offsets.push(self.offset);
        slab.blocks_in_use -= 1;
        with_room.insert((self.size, self.slab));
        if slab.blocks_in_use == 0 {
            idle.push_back((self.size, self.slab));
            *idle_bytes += slab.bytes;
            slabs.release_idle_beyond(self.pool.most_idle_bytes);
        }
    }
}
