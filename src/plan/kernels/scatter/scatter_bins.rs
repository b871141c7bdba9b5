//! `scatter_bins.comp`: bins in shared memory, a copy of the totals for each workgroup.

use super::BinsKernel;
use crate::plan::kernels::prelude::*;
use crate::types::{DType, Reduce};
use glsl::scatter_bins::{Constants, UPDATES};

/// Fewer bins leave room for more workgroups at once.
const BINS: [i64; 2] = [256, 1024];
/// More would keep `scatter_finish` long at its copies.
const MAX_WORKGROUPS: i64 = 1024;
/// With so many updates for each bin, the copies add little traffic.
const UPDATES_PER_BIN: i64 = 16;

pub const KERNEL: BinsKernel = BinsKernel {
    max_bins: BINS[1],
    can_reduce: |dtype, reduce| match reduce {
        Reduce::Sum | Reduce::Mean => true,
        Reduce::Min | Reduce::Max => dtype != DType::I64,
        _ => false,
    },
    block: |updates, bins, target| {
        let (round, count) = (UPDATES * target.workgroup_size(), updates.addresses.size());
        let block = (UPDATES_PER_BIN * bins).max(count / MAX_WORKGROUPS).min(count);
        [round, div_ceil(block, round)]
    },
    pipeline: |updates, bins, target| {
        let bins = BINS[usize::from(bins.is_none_or(|bins| bins > BINS[0]))] as u32;
        target.pipeline(Constants { updates, bins })
    },
    is_private: false,
};
