//! Recording a program into a host's command buffer.

use crate::api::{Arguments, Context, Program, Submission};
use crate::types::{Fault, Result};
use crate::vulkan::{self, Accesses, Recording};

impl Program {
    /// Lists what a run with these arguments reads and writes. It also plans that run, so that
    /// recording it next need not.
    pub fn accesses(&self, arguments: &Arguments) -> Result<Accesses> {
        self.with_plan(arguments, |_, bound, _| Ok(vulkan::accesses(bound)))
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
        if !arguments.semaphores.is_empty() {
            return Err(Fault::SemaphoresInRecording.in_op("record"));
        }
        if let Some(finished) = context.runtime.frames.finished().filter(|&last| frame <= last) {
            return Err(Fault::FrameFinished { frame, finished }.in_op("record"));
        }
        // SAFETY: as the caller promises.
        self.start(arguments, |_, bound, data| unsafe {
            self.replays.record(&context.runtime, recording, bound, data)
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
