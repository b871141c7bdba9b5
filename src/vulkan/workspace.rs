//! What each run in flight needs for itself: descriptors, queries, and its upload and readback buffers.

use std::sync::{Arc, Mutex, Weak};

use ash::vk;

use super::descriptors::Descriptors;
use super::memory::Purpose;
use super::queries::Queries;
use super::{Block, BoundPlan, Device, Resources, Runtime, lock};
use crate::plan::{OVERFLOW_BYTES, Plan};
use crate::types::{Error, Result, try_to_vec};

/// The sizes of a workspace's parts.
#[derive(Clone, Copy, Default)]
pub struct WorkspaceSize {
    upload: u64,
    readback: u64,
    control: u64,
    queries: u32,
    /// Descriptor sets for our own kernels, by the images that they bind, and for the caller's.
    sets: [usize; 4],
    user_sets: usize,
}

impl WorkspaceSize {
    pub fn of(plan: &Plan) -> Self {
        // A dispatch binds a whole uniform block, however few words it has there.
        let spare = if plan.parameters.words.is_empty() { 0 } else { OVERFLOW_BYTES };
        Self {
            upload: plan.parameters.end() + spare,
            readback: plan.readback_bytes,
            control: plan.report.verdict_bytes() + plan.lengths_bytes,
            queries: plan.report.timestamp_count(),
            sets: [0, 1, 2, 3]
                .map(|images| plan.pipelines().filter(|key| key.images() == images).count()),
            user_sets: plan.user_dispatches().count(),
        }
    }

    pub fn largest_block(self) -> u64 {
        self.upload.max(self.readback)
    }

    /// The same with only as much staging memory as `own` has.
    pub fn with_staging_of(self, own: Self) -> Self {
        Self { upload: own.upload, readback: own.readback, ..self }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            upload: self.upload.max(other.upload),
            readback: self.readback.max(other.readback),
            control: self.control.max(other.control),
            queries: self.queries.max(other.queries),
            sets: std::array::from_fn(|at| self.sets[at].max(other.sets[at])),
            user_sets: self.user_sets.max(other.user_sets),
        }
    }
}

/// What a run left in its readback buffer. It moves to the heap if a later run needs that memory.
pub struct RunResults(Mutex<Whereabouts>);

enum Whereabouts {
    Mapped(Arc<Block>, u64),
    Heap(Vec<u8>),
}

impl RunResults {
    /// # Safety
    /// The run must have finished.
    pub(super) unsafe fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> Result<T> {
        match &*lock(&self.0) {
            // SAFETY: the run released its writes to the host, and no other has begun to use the block.
            Whereabouts::Mapped(block, len) => unsafe { block.bytes(*len) }.map(reader),
            Whereabouts::Heap(bytes) => Ok(reader(bytes)),
        }
    }
}

/// Work in flight holds its workspace through an `Arc`, so `&mut` shows that there is none.
pub struct Workspace {
    pub descriptors: Descriptors,
    pub queries: Option<Queries>,
    pub upload: Option<Block>,
    pub readback: Option<Arc<Block>>,
    /// Device memory for the verdicts, and then for the lengths on the device.
    pub control: Option<Block>,
    /// Room for the regions of one copy command.
    pub regions: Vec<vk::BufferCopy>,
    last_results: Weak<RunResults>,
    device: Arc<Device>,
}

impl Workspace {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            descriptors: Descriptors::new(device.clone()),
            queries: None,
            upload: None,
            readback: None,
            control: None,
            regions: Vec::new(),
            last_results: Weak::new(),
            device: device.clone(),
        }
    }

    /// Gives back the memory, and leaves the last run's results to their holder.
    pub fn release_memory(&mut self) {
        (self.upload, self.readback, self.control, self.last_results) = Default::default();
    }

    pub fn holds_results(&self) -> bool {
        self.last_results.strong_count() > 0
    }

    /// Whether making room would replace nothing that recorded commands may name.
    pub fn has_blocks_for(&self, needs: WorkspaceSize) -> bool {
        self.upload.as_ref().map_or(0, |block| block.size) >= needs.upload
            && self.readback.as_ref().map_or(0, |block| block.size) >= needs.readback
            && self.control.as_ref().map_or(0, |block| block.size) >= needs.control
            && self.queries.as_ref().map_or(0, |queries| queries.count) >= needs.queries
    }

    /// Grows what is too small. If anything grew, commands that were recorded earlier must not run again.
    pub fn make_room(
        &mut self,
        runtime: &Runtime,
        needs: WorkspaceSize,
        resources: &Resources,
    ) -> Result<()> {
        if self.upload.as_ref().map_or(0, |block| block.size) < needs.upload {
            self.upload = None;
            self.upload = Some(runtime.allocate_for(Purpose::ToDevice, needs.upload)?);
        }
        if self.readback.as_ref().map_or(0, |block| block.size) < needs.readback {
            (self.readback, self.last_results) = Default::default();
            self.readback = Some(Arc::new(runtime.allocate_for(Purpose::ToHost, needs.readback)?));
        }
        if self.control.as_ref().map_or(0, |block| block.size) < needs.control {
            self.control = Some(runtime.allocate_for(Purpose::Scratch, needs.control)?);
        }
        if self.queries.as_ref().map_or(0, |queries| queries.count) < needs.queries {
            self.queries = Some(Queries::new(&self.device, needs.queries)?);
        }
        for (images, count) in needs.sets.into_iter().enumerate().filter(|own| own.1 > 0) {
            self.descriptors.reserve(runtime.pipelines.own_layout(images)?, count)?;
        }
        let mut kernels = resources.kernels.iter();
        kernels.try_for_each(|kernel| self.descriptors.reserve(&kernel.layout, needs.user_sets))
    }

    /// Readies the workspace for a plan, with room for `reserved` too. Commands that were recorded
    /// earlier must not run again.
    pub fn prepare_for(
        &mut self,
        runtime: &Runtime,
        bound: BoundPlan,
        reserved: &WorkspaceSize,
    ) -> Result<()> {
        let plan = bound.plan;
        let own = WorkspaceSize::of(plan);
        let all = own.max(*reserved);
        match self.make_room(runtime, all, bound.resources) {
            // Room for other runs is not worth failing this one.
            Err(Error::OutOfMemory { .. }) if all.largest_block() > own.largest_block() => {
                self.make_room(runtime, own, bound.resources)
            }
            made => made,
        }?;
        self.write_upload(plan.parameters.offset, bytemuck::cast_slice(&plan.parameters.words));
        // SAFETY: no run is in flight, and the earlier commands are given up.
        unsafe { self.descriptors.reset() };
        Ok(())
    }

    /// Readies one run of the plan that the workspace was prepared for. `variables` has the data of each of
    /// its variables.
    pub fn load<'a>(
        &mut self,
        BoundPlan { plan, values, .. }: BoundPlan,
        variables: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Option<Arc<RunResults>>> {
        for (range, data) in plan.variables.iter().zip(variables) {
            self.write_upload(range.start, data);
        }
        for &(offset, register) in &plan.values.uploaded {
            self.write_upload(offset, &(values[register] as u32).to_ne_bytes());
        }
        let Some(readback) = self.readback.clone().filter(|_| plan.readback_bytes > 0) else {
            return Ok(None);
        };
        self.evict_results()?;
        let location = Whereabouts::Mapped(readback, plan.readback_bytes);
        let results = Arc::new(RunResults(Mutex::new(location)));
        self.last_results = Arc::downgrade(&results);
        Ok(Some(results))
    }

    /// Copies the last run's results to the heap if they are still held, so that they need no staging memory.
    pub fn evict_results(&mut self) -> Result<()> {
        if let Some(results) = self.last_results.upgrade() {
            let mut kept = lock(&results.0);
            if let Whereabouts::Mapped(block, len) = &*kept {
                // SAFETY: no run is in flight, so the one that wrote the block has finished.
                *kept = Whereabouts::Heap(try_to_vec(unsafe { block.bytes(*len) }?, "run")?);
            }
        }
        Ok(())
    }

    pub(super) fn write_upload(&mut self, offset: u64, data: &[u8]) {
        if let Some(upload) = &self.upload {
            // SAFETY: no run is in flight, and only this workspace has the block.
            unsafe { upload.write(offset, data) };
        }
    }
}
