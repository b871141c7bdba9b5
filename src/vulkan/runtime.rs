//! A device with all that running a plan needs.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use ash::vk;

use super::command_buffer::CommandBuffer;
use super::heap::Heap;
use super::host_frames::HostFrames;
use super::memory::{MemoryPool, Purpose};
use super::pipelines::Pipelines;
use super::queries::Clock;
use super::queue::Queue;
use super::recorder::Recorder;
use super::workspace::RunResults;
use super::{
    Block, BoundPlan, ContextOptions, Device, DeviceFeature, MemoryUsage, Replays, Resources,
    Semaphores, WorkspaceSize, lock,
};
use crate::plan::{OVERFLOW_BYTES, PipelineKey};
use crate::types::{DeviceInfo, Error, Profile, Result};

/// What says that a run has finished.
#[derive(Clone, Copy)]
pub(super) enum Progress {
    Serial(u64),
    HostFrame(u64),
}

/// A run that has been started.
#[derive(Clone)]
pub struct Ticket {
    pub(super) progress: Progress,
    pub(super) results: Option<Arc<RunResults>>,
}

impl Ticket {
    /// `None` for a run in a host's command buffer.
    pub(super) fn serial(&self) -> Option<u64> {
        if let Progress::Serial(serial) = self.progress { Some(serial) } else { None }
    }

    pub(super) fn directly_follows(&self, other: &Self) -> bool {
        other.serial().is_some_and(|last| self.serial() == Some(last + 1))
    }
}

pub struct Runtime {
    // Declared first, because dropping it waits for the work that uses the rest.
    pub(super) queue: Queue,
    /// For large uploads, so that they do not wait behind that work.
    pub(super) transfers: Option<Queue>,
    pub frames: HostFrames,
    pub pipelines: Pipelines,
    pub(super) programs: Mutex<Vec<Weak<Replays>>>,
    memory: Arc<MemoryPool>,
    pub(super) timeout: Duration,
    /// Bound for reading wherever a kernel declares what it does not use.
    pub(super) dummy: Block,
    pub(super) device: Arc<Device>,
}

impl Runtime {
    pub fn new(device: Device, options: &ContextOptions) -> Result<Self> {
        let device = Arc::new(device);
        let max_cached =
            if device.instance.is_ours { device.adapter.memory_bytes / 8 } else { 16 << 20 };
        let is_unified = options.profile == Profile::Auto && device.adapter.has_unified_memory();
        let memory = MemoryPool::new(
            Heap::new(device.clone(), is_unified)?,
            device.adapter.info.limits.max_tensor_bytes,
            options.max_cached_bytes.unwrap_or(max_cached),
        );
        Ok(Self {
            queue: Queue::new(device.clone(), options.max_in_flight.unwrap_or(usize::MAX)),
            transfers: Queue::for_transfers(device.clone()),
            programs: Mutex::default(),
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

    pub fn features(&self) -> super::Features {
        self.device.features
    }

    pub fn has_feature(&self, feature: &DeviceFeature) -> bool {
        self.device.enabled.includes(feature)
    }

    pub fn check_semaphores(&self, semaphores: &Semaphores) -> Result<()> {
        let is_supported = semaphores.is_empty() || self.features().timeline_semaphores;
        is_supported.then_some(()).ok_or(Error::Unsupported { what: "timeline semaphores" })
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

    /// The same for a tensor that is likely to stay, which takes no more than its size.
    pub fn allocate_weights(&self, bytes: u64) -> Result<Arc<Block>> {
        self.allocate_for(Purpose::Weights, bytes).map(Arc::new)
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
                self.transfers.iter().try_for_each(|queue| queue.drain(self.timeout))?;
                let programs: Vec<_> =
                    lock(&self.programs).iter().filter_map(Weak::upgrade).collect();
                programs.iter().for_each(|replays| replays.release_idle_memory());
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
        self.transfers.iter().chain([&self.queue]).try_for_each(Queue::retire)?;
        self.memory.release_idle();
        Ok(())
    }

    /// Runs a plan once. `variables` has the data of each of its variables.
    pub fn submit<'a>(
        &self,
        bound: BoundPlan,
        variables: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Ticket> {
        self.wait_for_room()?;
        let mut commands = self.queue.spare_command_buffer()?;
        let once = vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT;
        self.record(&mut commands, bound, &WorkspaceSize::default(), once)?;
        let results = commands.workspace.load(bound, variables)?;
        commands.reset_fence()?;
        let serial = self.submit_recorded(&Arc::new(commands), bound.resources)?;
        Ok(Ticket { progress: Progress::Serial(serial), results })
    }

    /// Frees what has finished, and waits until the limit on submissions in flight allows another.
    pub(super) fn wait_for_room(&self) -> Result<()> {
        self.queue.retire()?;
        while let Some(oldest) = self.queue.blocker() {
            self.queue.wait(oldest, self.timeout)?.then_some(()).ok_or(Error::TimedOut)?;
        }
        Ok(())
    }

    pub(super) fn submit_recorded(
        &self,
        commands: &Arc<CommandBuffer>,
        resources: &Resources,
    ) -> Result<u64> {
        loop {
            match self.queue.submit(commands.clone(), resources.clone())? {
                Some(serial) => return Ok(serial),
                // Another thread has taken the room.
                None => self.wait_for_room()?,
            }
        }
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
        let read = || match &ticket.results {
            // SAFETY: the run has finished.
            Some(results) => unsafe { results.read(reader) },
            None => Ok(reader(&[])),
        };
        finished.then(read).transpose()
    }

    /// The same within the context's timeout.
    pub fn finish<T>(&self, ticket: &Ticket, reader: impl FnOnce(&[u8]) -> T) -> Result<T> {
        self.wait(ticket, self.timeout, reader)?.ok_or(match ticket.progress {
            Progress::Serial(_) => Error::TimedOut,
            Progress::HostFrame(frame) => Error::FrameNotFinished { frame },
        })
    }

    /// `None` if the device has no timestamps.
    pub fn clock(&self) -> Option<Clock> {
        let adapter = &self.device.adapter;
        let mask = u64::MAX.checked_shr(64 - adapter.timestamp_bits)?;
        Some(Clock { mask, period: adapter.properties.limits.timestamp_period.into() })
    }
}
