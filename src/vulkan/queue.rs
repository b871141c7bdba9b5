//! Submitting command buffers, and retiring them by a rising serial.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;

use super::descriptors::Descriptors;
use super::device::Device;
use super::recorder::{Recorder, Resources};
use super::{Named, lock};
use crate::Result;

/// More finished frames than this are destroyed rather than kept for reuse.
const MOST_SPARE_FRAMES: usize = 16;

/// What one submission needs. Each has a command pool of its own, so threads record side by side.
struct Frame {
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    fence: vk::Fence,
    descriptors: Descriptors,
    device: Arc<Device>,
}

impl Frame {
    fn new(device: &Arc<Device>) -> Result<Self> {
        let (pool, commands, fence) = Default::default();
        let mut frame = Self {
            pool,
            commands,
            fence,
            descriptors: Descriptors::new(device.clone()),
            device: device.clone(),
        };
        let info =
            vk::CommandPoolCreateInfo::default().queue_family_index(device.adapter.queue_family);
        // SAFETY: the device is alive and has a queue of this family.
        unsafe {
            frame.pool = device.raw.create_command_pool(&info, None).of("vkCreateCommandPool")?;
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(frame.pool)
                .command_buffer_count(1);
            frame.commands =
                device.raw.allocate_command_buffers(&info).of("vkAllocateCommandBuffers")?[0];
            frame.fence = device
                .raw
                .create_fence(&vk::FenceCreateInfo::default(), None)
                .of("vkCreateFence")?;
        }
        Ok(frame)
    }

    fn wait(&self, timeout: Duration) -> Result<bool> {
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        // SAFETY: the fence is reset only through `&mut self`, so not during this wait.
        match unsafe { self.device.raw.wait_for_fences(&[self.fence], true, nanoseconds) } {
            Err(vk::Result::TIMEOUT) => Ok(false),
            waited => waited.of("vkWaitForFences").map(|()| true),
        }
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: the queue holds a frame until it has finished. Null handles are ignored.
        unsafe {
            self.device.raw.destroy_fence(self.fence, None);
            self.device.raw.destroy_command_pool(self.pool, None);
        }
    }
}

struct State {
    raw: vk::Queue,
    /// The serial of the first of `pending`. All before it have finished.
    first_pending: u64,
    pending: VecDeque<(Arc<Frame>, Resources)>,
    spare: Vec<Frame>,
}

impl State {
    fn retire(&mut self) -> Result<()> {
        while let Some((frame, _)) = self.pending.front()
            && frame.wait(Duration::ZERO)?
        {
            self.first_pending += 1;
            // A thread that still waits on the frame will destroy it.
            let frame = self.pending.pop_front().and_then(|(frame, _)| Arc::into_inner(frame));
            self.spare.extend(frame);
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
        // SAFETY: the device was made with one queue of this family.
        let raw = unsafe { device.raw.get_device_queue(device.adapter.queue_family, 0) };
        Self {
            state: Mutex::new(State {
                raw,
                first_pending: 0,
                pending: VecDeque::new(),
                spare: Vec::new(),
            }),
            device,
        }
    }

    /// Submits what `record` writes into a recording command buffer whose descriptors are free, and
    /// keeps `resources` until it has finished. Returns its serial.
    pub fn submit(
        &self,
        resources: Resources,
        record: impl FnOnce(&mut Recorder, &Resources) -> Result<()>,
    ) -> Result<u64> {
        let spare = lock(&self.state).spare.pop();
        let mut frame = spare.map_or_else(|| Frame::new(&self.device), Ok)?;
        let (device, commands) = (&self.device.raw, frame.commands);
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the frame is new or finished, and this thread owns it.
        unsafe {
            device.reset_fences(&[frame.fence]).of("vkResetFences")?;
            device
                .reset_command_pool(frame.pool, vk::CommandPoolResetFlags::empty())
                .of("vkResetCommandPool")?;
            device.begin_command_buffer(commands, &once).of("vkBeginCommandBuffer")?;
            record(
                &mut Recorder { device, commands, descriptors: &mut frame.descriptors },
                &resources,
            )?;
            device.end_command_buffer(commands).of("vkEndCommandBuffer")?;
        }

        let mut state = lock(&self.state);
        let info = vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&commands));
        // SAFETY: the lock guards the queue, and `pending` keeps all that the commands use.
        unsafe { device.queue_submit(state.raw, &[info], frame.fence) }.of("vkQueueSubmit")?;
        state.pending.push_back((Arc::new(frame), resources));
        Ok(state.first_pending + state.pending.len() as u64 - 1)
    }

    /// Frees what finished submissions held.
    pub fn retire(&self) -> Result<()> {
        lock(&self.state).retire()
    }

    /// Whether the submission finished within `timeout`. Other threads can submit meanwhile.
    pub fn wait(&self, serial: u64, timeout: Duration) -> Result<bool> {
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
    pub fn drain(&self) -> Result<()> {
        let frames: Vec<_> =
            lock(&self.state).pending.iter().map(|(frame, _)| frame.clone()).collect();
        frames.into_iter().try_for_each(|frame| frame.wait(Duration::MAX).map(drop))?;
        self.retire()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // On a lost device the wait fails, and the work counts as finished.
        let _ = self.drain();
    }
}
