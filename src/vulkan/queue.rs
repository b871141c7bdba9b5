//! Submitting command buffers, and retiring them by a rising serial.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;

use super::device::Device;
use super::frame::Frame;
use super::resources::Resources;
use super::{Named, lock};
use crate::{Error, Result};

/// More finished frames than this are destroyed rather than kept for reuse.
const MOST_SPARE_FRAMES: usize = 16;
const NO_QUEUE: Error = Error::Unsupported { what: "queue" };

#[derive(Default)]
struct State {
    /// The serial of the first of `pending`. All before it have finished.
    first_pending: u64,
    pending: VecDeque<(Arc<Frame>, Resources)>,
    spare: Vec<Frame>,
}

impl State {
    fn retire(&mut self) -> Result<()> {
        while let Some((frame, _)) = self.pending.front()
            && frame.is_finished()?
        {
            self.first_pending += 1;
            // Otherwise the frame is a program's, or a thread that still waits on it will destroy it.
            if let Some(mut frame) =
                self.pending.pop_front().and_then(|(frame, _)| Arc::into_inner(frame))
            {
                frame.workspace.vacate();
                self.spare.push(frame);
            }
        }
        self.spare.truncate(MOST_SPARE_FRAMES);
        Ok(())
    }
}

pub struct Queue {
    state: Mutex<State>,
    device: Arc<Device>,
}

impl Queue {
    pub fn new(device: Arc<Device>) -> Self {
        Self { state: Mutex::default(), device }
    }

    /// A host need not lend one.
    pub fn exists(&self) -> bool {
        self.device.queue.is_some()
    }

    pub fn spare_frame(&self) -> Result<Frame> {
        self.device.queue.as_ref().ok_or(NO_QUEUE)?;
        self.retire()?;
        let spare = lock(&self.state).spare.pop();
        spare.map_or_else(|| Frame::new(&self.device), Ok)
    }

    /// Submits a frame that has been recorded for `resources` and whose fence is reset, and keeps both
    /// until it has finished. Returns its serial.
    pub fn submit(&self, frame: Arc<Frame>, resources: Resources) -> Result<u64> {
        let (queue, host_lock) = self.device.queue.as_ref().ok_or(NO_QUEUE)?;
        let Some(under_lock) = host_lock else { return self.submit_to(*queue, frame, resources) };
        // The host's lock comes before ours, since its holder may be calling us.
        let (mut work, mut serial) = (Some((frame, resources)), Err(NO_QUEUE));
        under_lock(&mut || {
            if let Some((frame, resources)) = work.take() {
                serial = self.submit_to(*queue, frame, resources);
            }
        });
        serial
    }

    fn submit_to(&self, queue: vk::Queue, frame: Arc<Frame>, resources: Resources) -> Result<u64> {
        let mut state = lock(&self.state);
        let info = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&frame.commands));
        // SAFETY: the locks guard the queue, and `pending` keeps all that the commands use.
        let submitted = unsafe { self.device.raw.queue_submit(queue, &[info], frame.fence) };
        self.device.noting_loss(submitted.of("vkQueueSubmit"))?;
        state.pending.push_back((frame, resources));
        Ok(state.first_pending + state.pending.len() as u64 - 1)
    }

    /// Frees what finished submissions held.
    pub fn retire(&self) -> Result<()> {
        self.device.check_alive()?;
        lock(&self.state).retire()
    }

    /// Whether the submission finished within `timeout`. Other threads can submit meanwhile.
    pub fn wait(&self, serial: u64, timeout: Duration) -> Result<bool> {
        self.device.check_alive()?;
        let frame = {
            let state = lock(&self.state);
            let at = serial.checked_sub(state.first_pending);
            at.and_then(|at| state.pending.get(at as usize)).map(|(frame, _)| frame.clone())
        };
        let finished = frame.map_or(Ok(true), |frame| frame.wait(timeout))?;
        self.retire()?;
        Ok(finished)
    }

    /// Waits for everything that has been submitted so far.
    pub fn drain(&self, timeout: Duration) -> Result<()> {
        let frames: Vec<_> =
            lock(&self.state).pending.iter().map(|(frame, _)| frame.clone()).collect();
        for frame in frames {
            frame.wait(timeout)?.then_some(()).ok_or(Error::TimedOut)?;
        }
        self.retire()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        for (frame, _) in &lock(&self.state).pending {
            // Work counts as finished if its wait reports a lost device, but not if that lacked memory.
            while let Err(Error::OutOfMemory { .. }) = frame.wait(Duration::MAX) {
                std::thread::yield_now();
            }
        }
    }
}
