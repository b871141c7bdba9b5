//! A device with all that running a plan needs.

use std::sync::Arc;
use std::time::Duration;

use gpu_allocator::MemoryLocation;

use super::buffer::Heap;
use super::device::Device;
use super::memory::{Block, Pool};
use super::pipelines::Pipelines;
use super::queue::Queue;
use super::recorder::{Resources, overflow_stride};
use crate::plan::{Check, OVERFLOW_BYTES, Plan};
use crate::{DeviceChoice, DeviceInfo, Error, Result};

/// The freed host-visible memory that is kept for reuse, in each direction.
const IDLE_HOST_BYTES: u64 = 64 << 20;

/// A submission that can be waited for.
pub struct Ticket {
    serial: u64,
    verdicts: Arc<Block>,
    checks: usize,
}

pub struct Runtime {
    // Declared first, because dropping it waits for the work that uses the rest.
    queue: Queue,
    pipelines: Pipelines,
    on_device: Arc<Pool>,
    pub(super) to_device: Arc<Pool>,
    pub(super) to_host: Arc<Pool>,
    stand_in: Arc<Block>,
    device: Arc<Device>,
}

impl Runtime {
    pub fn new(choice: &DeviceChoice, validate: bool) -> Result<Self> {
        let device = Arc::new(Device::new(choice, validate)?);
        let heap = Arc::new(Heap::new(device.clone())?);
        let pool = |location, idle| {
            Pool::new(&heap, location, device.adapter.info.limits.max_tensor_bytes, idle)
        };
        let to_device = pool(MemoryLocation::CpuToGpu, IDLE_HOST_BYTES);
        let on_device = pool(MemoryLocation::GpuOnly, device.adapter.memory_bytes / 8);
        Ok(Self {
            queue: Queue::new(device.clone()),
            pipelines: Pipelines::new(device.clone())?,
            to_host: pool(MemoryLocation::GpuToCpu, IDLE_HOST_BYTES),
            stand_in: Arc::new(on_device.allocate(OVERFLOW_BYTES)?),
            on_device,
            to_device,
            device,
        })
    }

    pub fn info(&self) -> &DeviceInfo {
        &self.device.adapter.info
    }

    pub fn pipeline_count(&self) -> usize {
        self.pipelines.count()
    }

    /// Device-local memory for a slot.
    pub fn allocate(&self, bytes: u64) -> Result<Arc<Block>> {
        self.allocate_in(&self.on_device, bytes).map(Arc::new)
    }

    /// Before giving up, this takes back what work in flight holds and what is kept for reuse.
    pub(super) fn allocate_in(&self, pool: &Arc<Pool>, bytes: u64) -> Result<Block> {
        match pool.allocate(bytes) {
            Err(Error::OutOfMemory { .. }) => {
                self.queue.drain()?;
                [&self.on_device, &self.to_device, &self.to_host]
                    .into_iter()
                    .for_each(|pool| pool.release_idle());
                pool.allocate(bytes)
            }
            allocated => allocated,
        }
    }

    /// `tensors` has a block for each of the plan's tensor slots, as large as the planner was told.
    pub fn submit(&self, plan: &Plan, tensors: Vec<Arc<Block>>) -> Result<Ticket> {
        self.submit_with(plan, tensors, !plan.checks.is_empty())
    }

    pub(super) fn submit_with(
        &self,
        plan: &Plan,
        tensors: Vec<Arc<Block>>,
        host_reads: bool,
    ) -> Result<Ticket> {
        self.queue.retire()?;
        let resources = Resources {
            tensors,
            scratch: plan
                .scratch
                .iter()
                .map(|&bytes| self.allocate(bytes))
                .collect::<Result<_>>()?,
            stand_in: self.stand_in.clone(),
            verdicts: self.verdicts(plan)?,
            overflow: self.overflow(plan)?,
        };
        let verdicts = resources.verdicts.clone();
        let serial = self.queue.submit(resources, |recorder, resources| {
            // SAFETY: the queue hands over a recording command buffer with free descriptors, and keeps
            // the resources, which were sized for this plan.
            unsafe {
                recorder.record(plan, &self.pipelines, resources)?;
                if host_reads {
                    recorder.release_to_host();
                }
            }
            Ok(())
        })?;
        Ok(Ticket { serial, verdicts, checks: plan.checks.len() })
    }

    /// The verdict of each check, or `None` if the submission did not finish within `timeout`.
    pub fn wait(&self, ticket: &Ticket, timeout: Duration) -> Result<Option<Vec<u32>>> {
        let finished = self.queue.wait(ticket.serial, timeout)?;
        self.device.instance.reports.check()?;
        Ok(finished.then(|| {
            if ticket.checks == 0 {
                return Vec::new();
            }
            // SAFETY: only this submission writes its verdicts, and it released them to the host.
            let bytes = unsafe { ticket.verdicts.bytes() };
            let verdicts = bytes.chunks(Check::STRIDE as usize).take(ticket.checks);
            verdicts.map(|verdict| bytemuck::pod_read_unaligned(&verdict[..4])).collect()
        }))
    }

    fn verdicts(&self, plan: &Plan) -> Result<Arc<Block>> {
        if plan.checks.is_empty() {
            return Ok(self.stand_in.clone());
        }
        let mut block =
            self.allocate_in(&self.to_host, plan.checks.len() as u64 * Check::STRIDE)?;
        for verdict in block.bytes_mut().chunks_mut(Check::STRIDE as usize) {
            verdict[..4].copy_from_slice(&Check::PASSED.to_ne_bytes());
        }
        Ok(Arc::new(block))
    }

    fn overflow(&self, plan: &Plan) -> Result<Arc<Block>> {
        let bytes: usize = plan.dispatches().map(overflow_stride).sum();
        if bytes == 0 {
            return Ok(self.stand_in.clone());
        }
        let mut block = self.allocate_in(&self.to_device, bytes as u64 + OVERFLOW_BYTES)?;
        let mut rest = block.bytes_mut();
        for dispatch in plan.dispatches() {
            let words: &[u8] = bytemuck::cast_slice(dispatch.overflow());
            rest[..words.len()].copy_from_slice(words);
            rest = &mut rest[overflow_stride(dispatch)..];
        }
        Ok(Arc::new(block))
    }
}
