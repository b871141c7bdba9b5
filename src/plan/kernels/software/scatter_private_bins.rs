//! `scatter_private_bins.comp`: a copy of the totals for each invocation.

use crate::plan::kernels::prelude::*;
use crate::plan::kernels::scatter::BinsKernel;
use glsl::scatter_private_bins::Constants;

/// So many for each bin, so that clearing and combining the copies costs little.
const UPDATES_PER_BIN: i64 = 16;
const MIN_BLOCK: i64 = 1024;
/// Lavapipe ends an invocation's loops after 65,535 iterations in all.
const MAX_ITERATIONS: i64 = 60_000;
/// There are few invocations, and they should spread over all cores.
const WORKGROUP_SIZE: u32 = 8;

pub const KERNEL: BinsKernel = BinsKernel {
    max_bins: 4096,
    can_reduce: |dtype, _| dtype.size() <= 4,
    block: |updates, bins, _| {
        // In the general form, both stages loop over their axes and coordinates, with one more iteration to end.
        let each_round = 2 * updates.addresses.strides().count() as i64 + 6;
        [4, ((UPDATES_PER_BIN * bins).max(MIN_BLOCK) / 4).min(MAX_ITERATIONS / each_round)]
    },
    pipeline: |updates, _, _| PipelineKey::new(Constants { updates }, WORKGROUP_SIZE),
    is_private: true,
};
