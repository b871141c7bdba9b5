//! The ops. Apart from shared helpers, each file has all of one op, or of a pair that share their indexing:
//!
//! - its method on [`Batch`](crate::Batch), with the documentation;
//! - its arguments, as a struct that implements [`Op`](crate::graph::Op) to check and lower them;
//! - its keys in a plan file, as an [`OpSchema`] that [`OPS`] lists.
//!
//! The methods need `Batch`, so this layer comes after the API. Lowering sees only a graph's builder, and
//! so is pure.

pub mod affine;
pub mod axes;
pub mod bitcast;
pub mod blocks;
pub mod broadcast;
pub mod cast;
mod coefficients;
pub mod concat;
pub mod crop_resize;
pub mod cumsum;
pub mod depth_to_space;
pub mod device_length;
pub mod dispatch;
pub mod full;
pub mod gather;
pub mod gather_elements;
pub mod gather_nd;
pub mod group_by;
mod image_area;
pub mod indexed;
pub mod iota;
pub mod letterbox;
mod live_axis;
mod live_indices;
pub mod pack;
pub mod pad;
mod prelude;
pub mod quantize;
pub mod quantize_dynamic;
pub mod ragged_indices;
pub mod read_image;
mod resampling;
pub mod reshape;
pub mod resize;
pub mod reverse;
pub mod roll;
pub mod scatter_nd;
pub mod schema;
pub mod select;
pub mod shorten;
pub mod slice;
pub mod slice_at;
pub mod split;
pub mod strided_slice;
pub mod tile;
pub mod top_k;
pub mod transpose;
pub mod update_slice;
mod whole_lines;
pub mod windows;
pub mod write_image;

pub use affine::{AffineOptions, Coefficient};
pub use crop_resize::CropOptions;
pub use depth_to_space::{BlockOptions, BlockOrder};
pub use dispatch::{Call, OperandOptions};
pub use indexed::{GatherOptions, ScatterOptions};
pub use letterbox::Letterbox;
pub use pad::PadMode;
pub use quantize::Scales;
pub use resize::ResizeOptions;
use schema::OpSchema;
pub use select::TriangleOptions;
pub use windows::Slide;

use crate::types::{Fault, Result};

/// Every op that a plan file can name. The plan reader and the fuzzer both work from this list.
pub const OPS: &[OpSchema] = &[
    slice::SLICE,
    pad::PAD,
    reshape::RESHAPE,
    gather_nd::GATHER_ND,
    scatter_nd::SCATTER_ND,
    pack::PACK,
    pack::UNPACK,
    strided_slice::STRIDED_SLICE,
    update_slice::UPDATE_SLICE,
    transpose::TRANSPOSE,
    concat::CONCAT,
    split::SPLIT,
    tile::TILE,
    broadcast::BROADCAST,
    reverse::REVERSE,
    roll::ROLL,
    gather::GATHER,
    gather::SCATTER,
    gather_elements::GATHER_ELEMENTS,
    gather_elements::SCATTER_ELEMENTS,
    depth_to_space::DEPTH_TO_SPACE,
    depth_to_space::SPACE_TO_DEPTH,
    windows::WINDOWS,
    cast::CAST,
    bitcast::BITCAST,
    affine::AFFINE,
    quantize::QUANTIZE,
    quantize::DEQUANTIZE,
    blocks::DECODE,
    blocks::ENCODE,
    resize::RESIZE,
    crop_resize::CROP_RESIZE,
    letterbox::LETTERBOX,
    select::WHERE,
    iota::IOTA,
    select::TRIANGLE,
    cumsum::CUMSUM,
    top_k::TOP_K,
    group_by::COMPRESS,
    group_by::GROUP_BY,
    ragged_indices::RAGGED_INDICES,
];

/// A shape from lengths that were computed in `u128`, where they cannot overflow.
fn narrow_shape(lengths: Vec<u128>) -> Result<Vec<usize>, Fault> {
    let shape = lengths.iter().map(|&length| length.try_into().ok()).collect::<Option<_>>();
    shape.ok_or(Fault::ShapeOverflows { shape: lengths })
}
