//! What only a software driver uses. It runs a copy command as `memcpy`, but a shader's loads one lane at a
//! time, and its shared memory is no faster than any other.
//!
//! [`TUNING`] is the only way in. Nothing here may shape a GPU's kernels.

mod move_squares;
mod regions;
mod scatter_bins;

use super::scatter::ReduceWithoutSorting;
use super::target::Tuning;

pub const TUNING: Tuning = Tuning {
    min_transfer_bytes: 0,
    min_table_rows: 16,
    linear_table_workgroup_size: 16,
    reduce_block: 64,
    transpose: move_squares::dispatch,
    copy_regions: regions::commands,
    defers_transfer: Some(regions::has_short_rows),
    bins: Some(ReduceWithoutSorting {
        dispatch: scatter_bins::dispatch,
        general_pipeline: scatter_bins::general_pipeline,
        max_scratch: scatter_bins::max_scratch,
    }),
};
