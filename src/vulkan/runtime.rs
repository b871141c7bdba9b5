//! A device with all that running a plan needs.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::buffer::Heap;
use super::command_buffer::CommandBuffer;
use super::host_frames::HostFrames;
use super::memory::{MemoryPool, Purpose};
use super::pipelines::Pipelines;
use super::queue::Queue;
use super::recorder::Recorder;
use super::workspace::RunResults;
use super::{Block, BoundPlan, ContextOptions, Device, MemoryUsage, WorkspaceSize};
use crate::plan::{OVERFLOW_BYTES, PipelineKey};
use crate::types::{DeviceInfo, Error, Result};

/// What says that a run has finished.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    Serial(u64),
    HostFrame(u64),
}

/// A run that has been started.
pub struct Ticket {
    pub(super) progress: Progress,
    pub(super) results: Option<Arc<RunResults>>,
}

pub struct Runtime {
    // Declared first, because dropping it waits for the work that uses the rest.
    pub(super) queue: Queue,
    pub frames: HostFrames,
    pub pipelines: Pipelines,
    memory: Arc<MemoryPool>,
    timeout: Duration,
    /// Bound for reading wherever a kernel declares what it does not use.
    pub(super) dummy: Block,
    pub(super) device: Arc<Device>,
}

impl Runtime {
    pub fn new(device: Device, options: &ContextOptions) -> Result<Self> {
        let device = Arc::new(device);
        let max_cached =
            if device.instance.is_ours { device.adapter.memory_bytes / 8 } else { 16 << 20 };
        let memory = MemoryPool::new(
            Heap::new(device.clone())?,
            device.adapter.info.limits.max_tensor_bytes,
            options.max_cached_bytes.unwrap_or(max_cached),
        );
        Ok(Self {
            queue: Queue::new(device.clone()),
            frames: HostFrames::default(),
            pipelines: Pipelines::new(device.clone())?,
            dummy: memory.allocate(Purpose::Scratch, OVERFLOW_BYTES)?,
            memory,
            timeout: options.timeout.unwrap_or(Duration::MAX),
            device,
        })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.device.adapter.info
    }

    /// Whether the device is a host's.
    pub fn is_guest(&self) -> bool {
        !self.device.instance.is_ours
    }

    pub fn has_labels(&self) -> bool {
        self.device.labels.is_some()
    }

    pub fn compile<'a>(&self, keys: impl IntoIterator<Item = &'a PipelineKey>) -> Result<()> {
        self.device.check_alive()?;
        keys.into_iter().try_for_each(|key| self.pipelines.get(key).map(drop))
    }

    /// Device-local memory for a tensor.
    pub fn allocate(&self, bytes: u64) -> Result<Arc<Block>> {
        self.allocate_for(Purpose::Tensor, bytes).map(Arc::new)
    }

    pub fn allocate_scratch(&self, sizes: &[u64]) -> Result<Arc<[Block]>> {
        self.queue.retire()?;
        sizes.iter().map(|&bytes| self.allocate_for(Purpose::Scratch, bytes)).collect()
    }

    /// Before giving up, this takes back what work in flight holds and what is kept for reuse.
    pub(super) fn allocate_for(&self, purpose: Purpose, bytes: u64) -> Result<Block> {
        self.device.check_alive()?;
        match self.memory.allocate(purpose, bytes) {
            Err(Error::OutOfMemory { .. }) => {
                // A guest may be recording, which never waits.
                if self.is_guest() { self.queue.retire() } else { self.queue.drain(self.timeout) }?;
                self.memory.release_idle();
                self.memory.allocate(purpose, bytes)
            }
            allocated => allocated,
        }
    }

    pub fn memory_usage(&self) -> MemoryUsage {
        self.memory.usage()
    }

    pub fn release_memory(&self) -> Result<()> {
        self.queue.retire()?;
        self.memory.release_idle();
        Ok(())
    }

    /// Runs a plan once. `variables` has the data of each of its variables.
    pub fn submit<'a>(
        &self,
        bound: BoundPlan,
        variables: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Ticket> {
        let mut commands = self.queue.spare_command_buffer()?;
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        self.record(&mut commands, bound, &WorkspaceSize::default(), once)?;
        let results = commands.workspace.load(bound.plan, variables);
        commands.reset_fence()?;
        let serial = self.queue.submit(Arc::new(commands), bound.resources.clone())?;
        Ok(Ticket { progress: Progress::Serial(serial), results })
    }

    pub(super) fn record(
        &self,
        commands: &mut CommandBuffer,
        bound: BoundPlan,
        reserved: &WorkspaceSize,
        flags: vk::CommandBufferUsageFlags,
    ) -> Result<()> {
        commands.workspace.prepare_for(self, bound, reserved)?;
        commands.record(flags, |raw, workspace| {
            // SAFETY: the command buffer is recording. The queue will keep it, its workspace and the
            // resources until it has finished.
            unsafe { Recorder::new(self, raw, bound, workspace) }.record(true)
        })
    }

    /// Once the run has finished, what `reader` makes of its readback buffer; or `None` after `timeout`.
    pub fn wait<T>(
        &self,
        ticket: &Ticket,
        timeout: Duration,
        reader: impl FnOnce(&[u8]) -> T,
    ) -> Result<Option<T>> {
        self.device.check_alive()?;
        let finished = match ticket.progress {
            Progress::Serial(serial) => self.queue.wait(serial, timeout)?,
            Progress::HostFrame(frame) => self.frames.finished() >= Some(frame),
        };
        self.device.instance.reports.check()?;
        Ok(finished.then(|| match &ticket.results {
            // SAFETY: the run has finished.
            Some(results) => unsafe { results.read(reader) },
            None => reader(&[]),
        }))
    }

    /// The same within the context's timeout.
    pub fn finish<T>(&self, ticket: &Ticket, reader: impl FnOnce(&[u8]) -> T) -> Result<T> {
        self.wait(ticket, self.timeout, reader)?.ok_or(match ticket.progress {
            Progress::Serial(_) => Error::TimedOut,
            Progress::HostFrame(frame) => Error::FrameNotFinished { frame },
        })
    }

    /// The time between two timestamps, if the device has them.
    pub fn clock(&self) -> Option<impl Fn(u64, u64) -> Duration + use<>> {
        let adapter = &self.device.adapter;
        let mask = u64::MAX.checked_shr(64 - adapter.timestamp_bits)?;
        let period = f64::from(adapter.properties.limits.timestamp_period);
        Some(move |start: u64, end: u64| {
            Duration::from_nanos(((end.wrapping_sub(start) & mask) as f64 * period) as u64)
        })
    }
}
