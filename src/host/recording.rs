//! Recording a program into a host's command buffer.

use crate::vulkan;
use crate::{Arguments, Context, Fault, Program, Result, Submission, vk};

/// Where and how to record. See [`Program::record`].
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

    /// Whether we add a barrier against all that comes before our commands, and one for all that comes
    /// after, as we do by default. If not, the host must synchronise the [`Program::accesses`].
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

impl Program {
    /// Lists what a run with these arguments reads and writes. It also plans that run, so that
    /// recording it next need not.
    pub fn accesses(&self, arguments: &Arguments) -> Result<Accesses> {
        self.with_plan(arguments, |_, _, bound| Ok(vulkan::accesses(bound)))
    }

    /// Records a run into the host's command buffer, on an [adopted](Context::adopt) device.
    ///
    /// It never begins, ends, submits, waits or compiles. It creates no Vulkan object either, once as
    /// many frames have been in flight as ever will be, or after [`reserve_runs`](Self::reserve_runs).
    /// It changes the bound compute pipeline, compute descriptor sets and push constants.
    ///
    /// The submission is finished when the host [says that its frame is](Context::finish_frame). If
    /// there is an error, nothing has been recorded.
    ///
    /// # Safety
    /// The command buffer must be of the context's queue family, recording outside a render pass, and
    /// this thread's alone. It may run at most once, in order with the context's other work on one
    /// queue. The context must not be dropped before it has finished or been discarded.
    pub unsafe fn record(&self, recording: Recording, arguments: &Arguments) -> Result<Submission> {
        let (context, frame) = (self.context(), recording.frame);
        context.check_adopted()?;
        if let Some(finished) = context.runtime.frames.finished().filter(|&last| frame <= last) {
            return Err(Fault::FrameFinished { frame, finished }.in_op("record"));
        }
        // SAFETY: as the caller promises.
        self.start(arguments, |replays, _, bound, data| unsafe {
            replays.record(&context.runtime, recording, bound, data)
        })
    }
}

impl Context {
    /// Says that `frame` and all before it have finished. Their descriptors and memory are reused from
    /// now on, and their submissions can be read. Those of a discarded frame hold unspecified data.
    ///
    /// # Safety
    /// Each command buffer that was recorded for those frames must have finished, as a fence or a
    /// semaphore has shown the host, or never be submitted.
    pub unsafe fn finish_frame(&self, frame: u64) {
        // SAFETY: as the caller promises.
        unsafe { self.runtime.frames.finish(frame) }
    }
}
