//! The plain values that every other layer shares.

mod block_format;
mod device;
mod dtype;
mod error;
mod fault;
mod filter;
mod float8;
mod free_ranges;
mod indexing;
mod limits;
mod scalar;
mod spec;
mod texel;

pub use block_format::BlockFormat;
pub use device::{DeviceChoice, DeviceInfo, DeviceKind};
pub use dtype::{DType, Element};
pub(crate) use error::try_to_vec;
pub use error::{Error, Result};
pub use fault::Fault;
pub use filter::{Align, Filter};
pub use float8::{F8E4M3, F8E5M2};
pub(crate) use free_ranges::FreeRanges;
pub use indexing::{Bounds, Reduce};
pub(crate) use limits::{DispatchLimits, MAX_ALIGNMENT};
pub use limits::{Limits, Profile, Transfers};
pub use scalar::Scalar;
pub(crate) use spec::Spec;
pub use spec::{Layout, MAX_RANK};
pub use texel::Srgb;
pub(crate) use texel::{Adjustment, ChannelType, ImageRectangle, TexelConversion, TexelFormat};
