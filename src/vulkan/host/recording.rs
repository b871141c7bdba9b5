//! A host's command buffer, and what the host must know to synchronise it.

use ash::vk;

/// Where and how to record. See [`Program::record`](crate::Program::record).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Recording {
    pub(crate) commands: vk::CommandBuffer,
    pub(crate) frame: u64,
    pub(crate) adds_barriers: bool,
}

impl Recording {
    /// Into `commands`, which the host will submit as part of the frame that it calls `frame`.
    pub fn new(commands: vk::CommandBuffer, frame: u64) -> Self {
        Self { commands, frame, adds_barriers: true }
    }

    /// Whether we add a barrier against all that comes before our commands, and one for all that comes after,
    /// as we do by default. If not, the host must synchronise the
    /// [`Program::accesses`](crate::Program::accesses).
    pub fn barriers(self, adds_barriers: bool) -> Self {
        Self { adds_barriers, ..self }
    }
}

/// What a run reads and writes that the host can see.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accesses {
    /// Ranges that do not overlap: of borrowed tensors, of ours, and of scratch that the run was given.
    pub buffers: Vec<BufferAccess>,
    /// Each image once.
    pub images: Vec<ImageAccess>,
}

/// A range that is bound or copied. It may be wider than the tensors in it, and span gaps between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of a barrier")]
pub struct BufferAccess {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub size: u64,
    pub stages: vk::PipelineStageFlags,
    pub access: vk::AccessFlags,
}

/// One level and layer of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of a barrier")]
pub struct ImageAccess {
    pub image: vk::Image,
    pub level: u32,
    pub layer: u32,
    /// The layout that the run expects, and the one that it leaves.
    pub before: vk::ImageLayout,
    pub after: vk::ImageLayout,
    pub stages: vk::PipelineStageFlags,
    pub access: vk::AccessFlags,
}
