//! What only a software driver uses. It runs a copy command as `memcpy`, but a shader's loads one lane at a
//! time, and its shared memory is no faster than any other.
//!
//! [`TUNING`] is the only way in. Nothing here may shape a GPU's kernels.

mod encode_in_registers;
mod move_patterns;
mod move_squares;
mod pick_in_registers;
mod regions;
mod scatter_private_bins;

use super::moves::in_tiles;
use super::tuning::Tuning;

pub const TUNING: Tuning = Tuning {
    min_transfer_bytes: 0,
    min_table_rows: 16,
    linear_table_workgroup_size: 16,
    reduce_block: 64,
    tiles: move_patterns::dispatch,
    uncoalesced: |piece, target| {
        move_squares::dispatch(piece, target)
            .or_else(|| move_patterns::suits(piece).then(|| in_tiles(piece, target))?)
    },
    converts_in_tiles: false,
    encode: encode_in_registers::dispatch,
    copy_regions: regions::commands,
    defers_transfer: Some(regions::has_short_rows),
    bins: scatter_private_bins::KERNEL,
    row_picker: Some(pick_in_registers::KERNEL),
    few_tuples: 128,
    skips_replaced_rows: false,
};
