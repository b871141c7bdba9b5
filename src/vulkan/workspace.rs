//! What each run in flight needs for itself: descriptors, queries, and its inbox and outbox.

use std::sync::{Arc, Mutex, Weak};

use ash::vk;

use super::descriptors::Descriptors;
use super::device::Device;
use super::lock;
use super::memory::{Block, Purpose};
use super::queries::Queries;
use super::recorder::Bound;
use super::resources::Resources;
use super::runtime::Runtime;
use crate::Result;
use crate::plan::{Check, Command, OVERFLOW_BYTES, Plan};

/// The sizes of a workspace's parts.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    inbox: u64,
    outbox: u64,
    queries: u32,
    /// Descriptor sets for our own kernels, and for the caller's.
    sets: usize,
    calls: usize,
}

impl Needs {
    pub fn of(plan: &Plan) -> Self {
        // A dispatch binds a whole uniform block, however few words it has there.
        let spare = if plan.parameters.words.is_empty() { 0 } else { OVERFLOW_BYTES };
        Self {
            inbox: plan.parameters.end() + spare,
            outbox: plan.outbox_bytes,
            queries: plan.report.timestamp_count(),
            sets: plan.dispatches().count(),
            calls: plan
                .commands
                .iter()
                .filter(|command| matches!(command, Command::Call(_)))
                .count(),
        }
    }

    pub fn largest_block(self) -> u64 {
        self.inbox.max(self.outbox)
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            inbox: self.inbox.max(other.inbox),
            outbox: self.outbox.max(other.outbox),
            queries: self.queries.max(other.queries),
            sets: self.sets.max(other.sets),
            calls: self.calls.max(other.calls),
        }
    }
}

/// What a run left in its outbox. It moves to the heap if a later run needs that memory.
pub struct Results(Mutex<Kept>);

enum Kept {
    InOutbox(Arc<Block>, usize),
    OnHeap(Vec<u8>),
}

impl Results {
    /// # Safety
    /// The run must have finished.
    pub(super) unsafe fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> T {
        match &*lock(&self.0) {
            // SAFETY: the run released its writes to the host, and no other has begun to use the block.
            Kept::InOutbox(block, _) => reader(unsafe { block.bytes() }),
            Kept::OnHeap(bytes) => reader(bytes),
        }
    }
}

/// Work in flight holds its workspace through an `Arc`, so `&mut` shows that there is none.
pub struct Workspace {
    pub descriptors: Descriptors,
    pub queries: Option<Queries>,
    pub inbox: Option<Block>,
    pub outbox: Option<Arc<Block>>,
    /// Room for the regions of one copy command.
    pub regions: Vec<vk::BufferCopy>,
    last_results: Weak<Results>,
    device: Arc<Device>,
}

impl Workspace {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            descriptors: Descriptors::new(device.clone()),
            queries: None,
            inbox: None,
            outbox: None,
            regions: Vec::new(),
            last_results: Weak::new(),
            device: device.clone(),
        }
    }

    /// Gives back the memory, and leaves the last run's results to their holder.
    pub fn vacate(&mut self) {
        (self.inbox, self.outbox, self.last_results) = (None, None, Weak::new());
    }

    pub fn holds_results(&self) -> bool {
        self.last_results.strong_count() > 0
    }

    /// Whether making room would replace nothing that recorded commands may name.
    pub fn has_blocks_for(&self, needs: Needs) -> bool {
        self.inbox.as_ref().map_or(0, |block| block.size) >= needs.inbox
            && self.outbox.as_ref().map_or(0, |block| block.size) >= needs.outbox
            && self.queries.as_ref().map_or(0, |queries| queries.count) >= needs.queries
    }

    /// Commands that were recorded earlier must not run again, unless it had the blocks already.
    pub fn make_room(
        &mut self,
        runtime: &Runtime,
        needs: Needs,
        resources: &Resources,
    ) -> Result<()> {
        if self.inbox.as_ref().map_or(0, |block| block.size) < needs.inbox {
            self.inbox = Some(runtime.allocate_for(Purpose::ToDevice, needs.inbox)?);
        }
        if self.outbox.as_ref().map_or(0, |block| block.size) < needs.outbox {
            self.outbox = Some(Arc::new(runtime.allocate_for(Purpose::ToHost, needs.outbox)?));
        }
        if self.queries.as_ref().map_or(0, |queries| queries.count) < needs.queries {
            self.queries = Some(Queries::new(&self.device, needs.queries)?);
        }
        self.descriptors.reserve(&runtime.pipelines.layout, needs.sets)?;
        let mut kernels = resources.kernels.iter();
        kernels.try_for_each(|kernel| self.descriptors.reserve(&kernel.layout, needs.calls))
    }

    /// Readies the workspace for a plan, with room for `reserved` too. Commands that were recorded
    /// earlier must not run again.
    pub fn furnish(&mut self, runtime: &Runtime, bound: Bound, reserved: &Needs) -> Result<()> {
        let plan = bound.plan;
        self.make_room(runtime, Needs::of(plan).or(*reserved), bound.resources)?;
        self.fill_inbox(plan.parameters.offset, bytemuck::cast_slice(&plan.parameters.words));
        // SAFETY: no run is in flight, and the earlier commands are given up.
        unsafe { self.descriptors.reset() };
        Ok(())
    }

    /// Readies one run of the plan that was furnished. `variables` has the data of each of its variables.
    pub fn load<'a>(
        &mut self,
        plan: &Plan,
        variables: impl Iterator<Item = &'a [u8]>,
    ) -> Option<Arc<Results>> {
        plan.variables
            .iter()
            .zip(variables)
            .for_each(|(range, data)| self.fill_inbox(range.start, data));
        let outbox = self.outbox.as_mut().filter(|_| plan.outbox_bytes > 0)?;
        if let Some(results) = self.last_results.upgrade() {
            let mut kept = lock(&results.0);
            if let Kept::InOutbox(block, len) = &*kept {
                // SAFETY: no run is in flight, so the one that wrote the block has finished.
                *kept = Kept::OnHeap(unsafe { block.bytes() }[..*len].to_vec());
            }
        }
        for check in &plan.report.checks {
            // SAFETY: no run is in flight, and no results refer to the block any more.
            unsafe { outbox.write(check.offset, &Check::PASSED.to_ne_bytes()) };
        }
        let results = Arc::new(Results(Mutex::new(Kept::InOutbox(
            outbox.clone(),
            plan.outbox_bytes as usize,
        ))));
        self.last_results = Arc::downgrade(&results);
        Some(results)
    }

    fn fill_inbox(&mut self, offset: u64, data: &[u8]) {
        if let Some(inbox) = &self.inbox {
            // SAFETY: no run is in flight, and only this workspace has the block.
            unsafe { inbox.write(offset, data) };
        }
    }
}
