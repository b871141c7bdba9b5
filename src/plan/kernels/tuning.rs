//! The choices that differ between kinds of device.

use super::convert::{Bound, encode_blocks};
use super::interface::glsl::bitonic;
use super::moves::in_tiles;
use super::moves::tiles::{Tiling, move_tiles};
use super::scatter::{BinsKernel, scatter_bins};
use super::select::RowPicker;
use super::{Command, Dispatch, Target, software};
use crate::plan::split::Move;
use crate::types::{BlockFormat, DeviceKind};

/// All that differs between kinds of device. It affects only speed, and the order in which a
/// scatter adds or multiplies floats.
pub struct Tuning {
    /// The shortest contiguous copy or fill that a transfer command does faster than a shader.
    pub min_transfer_bytes: i64,
    /// The fewest small tasks that share a dispatch.
    pub min_table_rows: usize,
    pub linear_table_workgroup_size: u32,
    /// The sorted entries of a scatter that one invocation reduces.
    pub reduce_block: i64,
    /// The kernel for a transpose, or for short rows. It gives `None` unless it suits.
    pub uncoalesced: fn(&Move, &Target) -> Option<Dispatch>,
    /// The same for any move or concat that can go in tiles.
    pub tiles: fn(Tiling, &Target) -> Option<Dispatch>,
    /// Whether a conversion that is not coalesced goes through shared memory.
    pub converts_in_tiles: bool,
    /// The kernel that makes quantised blocks.
    pub encode: fn(&Bound, BlockFormat, &Target) -> Dispatch,
    /// Transfer commands for a move that is not contiguous, if those are faster than a shader.
    pub copy_regions: fn(&Move, &Target) -> Option<Vec<Command>>,
    /// Whether a small move should skip its transfer, as long as it may become a row of a table.
    pub defers_transfer: Option<fn(&Move) -> bool>,
    /// The kernel for scatters onto few elements.
    pub bins: BinsKernel,
    /// A kernel for `top_k` to try first.
    pub row_picker: Option<RowPicker>,
    /// The most tuples that one workgroup sorts.
    pub few_tuples: i64,
    /// Whether the copy of a scatter's base leaves out the rows that are replaced, which takes a shader.
    pub skips_replaced_rows: bool,
}

const GPU: Tuning = Tuning {
    min_transfer_bytes: 1 << 20,
    min_table_rows: 2,
    linear_table_workgroup_size: 64,
    reduce_block: 16,
    uncoalesced: in_tiles,
    tiles: |tiling, target| move_tiles::dispatch(tiling, move_tiles::ANY_SIZE, target),
    converts_in_tiles: true,
    encode: encode_blocks::dispatch,
    copy_regions: |_, _| None,
    defers_transfer: None,
    bins: scatter_bins::KERNEL,
    row_picker: None,
    few_tuples: bitonic::MAX_PAIRS,
    skips_replaced_rows: true,
};

/// Adreno's and Apple's compilers spill with the larger tiles.
const INTEGRATED: Tuning = Tuning {
    tiles: |tiling, target| move_tiles::dispatch(tiling, move_tiles::SMALL, target),
    ..GPU
};

impl Tuning {
    pub fn of(kind: DeviceKind) -> &'static Self {
        match kind {
            DeviceKind::Software => &software::TUNING,
            DeviceKind::Integrated => &INTEGRATED,
            _ => &GPU,
        }
    }
}
