//! Putting a run's scratch in the program's own memory, or in a tensor that the caller gives.

use std::sync::Arc;

use ash::vk::BufferUsageFlags;

use super::arguments::in_run;

use super::{Arguments, Program};
use crate::api::Tensor;
use crate::api::batch::TensorTable;
use crate::graph::Graph;
use crate::plan::{Plan, PlanOptions};
use crate::types::{Fault, Result};
use crate::vulkan::{self, Block, BoundPlan, Buffers, check_usage};

const SCRATCH_ALIGNMENT: u64 = 256;

impl Program {
    /// Plans a run, and finds its scratch. Returns the blocks of that, if it is the program's own.
    pub(super) fn plan_with_scratch(
        &self,
        graph: &Graph,
        table: &TensorTable,
        arguments: &Arguments,
    ) -> Result<(Plan, Buffers, Arc<[Block]>)> {
        let mut options = self.batch.plan_options();
        let has_address = |given: &Tensor| {
            given.storage.memory.usage().contains(BufferUsageFlags::SHADER_DEVICE_ADDRESS)
        };
        options.has_addresses &= arguments.scratch.is_none_or(has_address);
        let (mut plan, mut buffers) = self.plan(graph, table, options)?;
        let Some(given) = arguments.scratch else {
            let own = self.plans().own_scratch(&self.context().runtime, &plan.scratch)?;
            buffers.scratch = own.iter().map(Block::location).collect();
            return Ok((plan, buffers, own));
        };
        let mut laid = self.lay_out(given, &plan, &mut buffers);
        if laid == Err(Fault::ScratchOverlaps) {
            // A merged command spans the gaps between its tensors, and the scratch may lie in one.
            (plan, buffers) = self.plan(graph, table, PlanOptions { merges: false, ..options })?;
            laid = self.lay_out(given, &plan, &mut buffers);
        }
        laid.map(|()| (plan, buffers, Arc::default())).map_err(in_run)
    }

    fn lay_out(&self, given: &Tensor, plan: &Plan, buffers: &mut Buffers) -> Result<(), Fault> {
        self.batch.check_own(given.context())?;
        let transfers = BufferUsageFlags::TRANSFER_SRC | BufferUsageFlags::TRANSFER_DST;
        check_usage(given.storage.memory.usage(), transfers)?;
        if plan.passes_addresses() {
            check_usage(given.storage.memory.usage(), BufferUsageFlags::SHADER_DEVICE_ADDRESS)?;
        }
        let range = given.try_buffer_range()?;
        Fault::check_aligned("scratch", range.offset, SCRATCH_ALIGNMENT)?;
        let (offsets, needed) = end_to_end(&plan.scratch);
        if needed > range.size {
            return Err(Fault::TooLittleScratch { bytes: range.size, needed });
        }
        let used =
            vulkan::accesses(BoundPlan { plan, buffers, resources: &self.resources, values: &[] })
                .buffers;
        let mut used = used.iter().filter(|other| other.buffer == range.buffer);
        if used.any(|other| {
            other.offset.max(range.offset) < (other.offset + other.size).min(range.offset + needed)
        }) {
            return Err(Fault::ScratchOverlaps);
        }
        buffers.scratch =
            offsets.into_iter().map(|offset| (range.buffer, range.offset + offset)).collect();
        buffers.scratch_is_given = true;
        Ok(())
    }
}

/// The offset of each area if they follow each other, and the bytes of all.
pub fn end_to_end(sizes: &[u64]) -> (Vec<u64>, u64) {
    let mut end = 0u64;
    let place = |size: &u64| {
        let offset = end.next_multiple_of(SCRATCH_ALIGNMENT);
        end = offset + size;
        offset
    };
    (sizes.iter().map(place).collect(), end)
}

/// The larger of each pair of sizes, where a missing one is 0.
pub fn largest(a: &[u64], b: &[u64]) -> Vec<u64> {
    (0..a.len().max(b.len())).map(|at| a.get(at).max(b.get(at)).copied().unwrap_or(0)).collect()
}
