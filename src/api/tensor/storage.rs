//! The memory that a tensor and its views share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use ash::vk;

use crate::api::Context;
use crate::plan::TensorSlot;
use crate::vulkan::{BUFFER_USAGE, Block, Buffers, HostBuffer};

pub enum Backing {
    Own(Arc<Block>),
    /// All of a host's buffer, of which the tensor is a view.
    Borrowed(HostBuffer),
}

impl Backing {
    pub fn block(&self) -> Option<&Arc<Block>> {
        match self {
            Self::Own(block) => Some(block),
            Self::Borrowed(_) => None,
        }
    }

    pub fn usage(&self) -> vk::BufferUsageFlags {
        match self {
            // Nothing asks for an address unless the context has them.
            Self::Own(_) => BUFFER_USAGE | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS,
            Self::Borrowed(buffer) => buffer.usage,
        }
    }

    /// The buffer, and where in it the storage begins.
    pub fn location(&self) -> (vk::Buffer, u64) {
        match self {
            Self::Own(block) => block.location(),
            Self::Borrowed(buffer) => (buffer.raw, 0),
        }
    }
}

/// Within one batch, tensors can overlap only if this is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    Own(u64),
    Borrowed(vk::Buffer),
}

pub struct Storage {
    /// Unique in the process. A host's handle is not: a driver may reuse it for a later buffer.
    pub id: u64,
    pub memory: Backing,
    bytes: u64,
    /// False for an output until its batch is submitted.
    is_computed: AtomicBool,
    pub context: Context,
}

impl Storage {
    pub fn new(context: &Context, memory: Backing, bytes: u64) -> Arc<Self> {
        static ID: AtomicU64 = AtomicU64::new(0);
        let (id, is_computed) = (ID.fetch_add(1, Ordering::Relaxed), AtomicBool::new(false));
        Arc::new(Self { id, memory, bytes, is_computed, context: context.clone() })
    }

    pub fn identity(&self) -> Identity {
        match self.memory {
            Backing::Own(_) => Identity::Own(self.id),
            Backing::Borrowed(buffer) => Identity::Borrowed(buffer.raw),
        }
    }

    /// `usage` is what every tensor of a batch that shares the buffer allows.
    pub fn slot(&self, usage: vk::BufferUsageFlags, buffers: &mut Buffers) -> TensorSlot {
        let (buffer, offset) = self.memory.location();
        let is_staging = self.memory.block().is_some_and(|block| block.is_staging());
        TensorSlot {
            buffer: buffers.number(buffer, is_staging),
            offset,
            bytes: self.bytes,
            is_staging,
            is_borrowed: self.memory.block().is_none(),
            forbids_copy_from: !usage.contains(vk::BufferUsageFlags::TRANSFER_SRC),
            lacks_address: !usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS),
            forbids_copy_to: !usage.contains(vk::BufferUsageFlags::TRANSFER_DST),
        }
    }

    pub fn is_computed(&self) -> bool {
        self.is_computed.load(Ordering::Acquire)
    }

    pub fn mark_computed(&self) {
        self.is_computed.store(true, Ordering::Release);
    }
}
