//! Submitting command buffers, and retiring them by a rising serial.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;

use super::command_buffer::CommandBuffer;
use super::host::QueueLock;
use super::{Device, Resources, Semaphores, VkResultExt, lock};
use crate::types::{Error, Result};

/// More finished command buffers than this are destroyed rather than kept for reuse.
const MAX_SPARE_COMMAND_BUFFERS: usize = 16;
const NO_QUEUE: Error = Error::Unsupported { what: "queue" };

type Pending = (Arc<CommandBuffer>, Resources);

#[derive(Default)]
struct State {
    /// The serial of the first of `pending`. All before it have finished.
    first_pending: u64,
    pending: VecDeque<Pending>,
    spare: Vec<CommandBuffer>,
}

impl State {
    fn retire(&mut self) -> Result<()> {
        while let Some((buffer, _)) = self.pending.front()
            && buffer.is_finished()?
        {
            self.first_pending += 1;
            // A command buffer with another holder is a program's, or a waiting thread will destroy it.
            let last_holder = self.pending.pop_front().and_then(|(own, _)| Arc::into_inner(own));
            if let Some(mut buffer) = last_holder {
                buffer.workspace.release_memory();
                self.spare.push(buffer);
            }
        }
        self.spare.truncate(MAX_SPARE_COMMAND_BUFFERS);
        Ok(())
    }
}

pub struct Queue {
    state: Mutex<State>,
    /// A host need not lend one.
    raw: Option<(vk::Queue, Option<QueueLock>)>,
    family: u32,
    max_pending: usize,
    device: Arc<Device>,
}

impl Queue {
    pub fn new(device: Arc<Device>, max_pending: usize) -> Self {
        let (raw, family) = (device.queue.clone(), device.adapter.queue_family);
        Self { state: Mutex::default(), raw, family, max_pending, device }
    }

    /// The queue that only transfers, if the device has one.
    pub fn for_transfers(device: Arc<Device>) -> Option<Self> {
        let (raw, family) = device.transfer_queue?;
        let raw = Some((raw, None));
        Some(Self { state: Mutex::default(), raw, family, max_pending: usize::MAX, device })
    }

    pub fn exists(&self) -> bool {
        self.raw.is_some()
    }

    pub fn check_exists(&self) -> Result<()> {
        self.exists().then_some(()).ok_or(NO_QUEUE)
    }

    pub fn spare_command_buffer(&self) -> Result<CommandBuffer> {
        self.check_exists()?;
        self.retire()?;
        let spare = lock(&self.state).spare.pop();
        spare.map_or_else(|| CommandBuffer::new(&self.device, self.family), Ok)
    }

    /// Submits a command buffer that has been recorded for `resources` and whose fence is reset, and keeps both
    /// until it has finished. Returns its serial, or `None` if too many are pending.
    pub fn submit(&self, buffer: Arc<CommandBuffer>, resources: Resources) -> Result<Option<u64>> {
        let (queue, host_lock) = self.raw.as_ref().ok_or(NO_QUEUE)?;
        let work = (buffer, resources);
        let Some(under_lock) = host_lock else { return self.submit_to(*queue, work) };
        // The host's lock comes before ours, since its holder may be calling us.
        let (mut work, mut serial) = (Some(work), Err(NO_QUEUE));
        under_lock(&mut || {
            work.take().into_iter().for_each(|work| serial = self.submit_to(*queue, work))
        });
        serial
    }

    fn submit_to(&self, queue: vk::Queue, (buffer, resources): Pending) -> Result<Option<u64>> {
        let mut state = lock(&self.state);
        if state.pending.len() >= self.max_pending {
            return Ok(None);
        }
        let Semaphores { waits, signals } = &resources.semaphores;
        let stages = vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.0.len()];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&waits.1)
            .signal_semaphore_values(&signals.1);
        let mut info =
            vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&buffer.commands));
        if !resources.semaphores.is_empty() {
            info = (info.wait_semaphores(&waits.0).wait_dst_stage_mask(&stages))
                .signal_semaphores(&signals.0)
                .push_next(&mut values);
        }
        // SAFETY: the locks guard the queue, `pending` keeps all that the commands use, and the host has vouched for
        // its semaphores.
        let submitted = unsafe { self.device.raw.queue_submit(queue, &[info], buffer.fence) };
        self.device.noting_loss(submitted.context("vkQueueSubmit"))?;
        state.pending.push_back((buffer, resources));
        Ok(Some(state.first_pending + state.pending.len() as u64 - 1))
    }

    /// The serial that must finish before another command buffer may be submitted.
    pub fn blocker(&self) -> Option<u64> {
        let state = lock(&self.state);
        (state.pending.len() >= self.max_pending).then_some(state.first_pending)
    }

    /// Frees what finished submissions held.
    pub fn retire(&self) -> Result<()> {
        self.device.check_alive()?;
        lock(&self.state).retire()
    }

    /// Whether the submission finished within `timeout`. Other threads can submit meanwhile.
    pub fn wait(&self, serial: u64, timeout: Duration) -> Result<bool> {
        self.device.check_alive()?;
        let buffer = {
            let state = lock(&self.state);
            let at = serial.checked_sub(state.first_pending);
            at.and_then(|at| state.pending.get(at as usize)).map(|(buffer, _)| buffer.clone())
        };
        let finished = buffer.map_or(Ok(true), |buffer| buffer.wait(timeout))?;
        self.retire()?;
        Ok(finished)
    }

    /// Waits for everything that has been submitted so far.
    pub fn drain(&self, timeout: Duration) -> Result<()> {
        let buffers: Vec<_> =
            lock(&self.state).pending.iter().map(|(buffer, _)| buffer.clone()).collect();
        for buffer in buffers {
            buffer.wait(timeout)?.then_some(()).ok_or(Error::TimedOut)?;
        }
        self.retire()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        for (buffer, _) in &lock(&self.state).pending {
            // Work counts as finished if its wait reports a lost device, but not if that lacked memory.
            while let Err(Error::OutOfMemory { .. }) = buffer.wait(Duration::MAX) {
                std::thread::yield_now();
            }
        }
    }
}
