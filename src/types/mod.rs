//! The plain values that every other layer shares.

mod device;
mod dtype;
mod error;
mod fault;
mod indexing;
mod limits;
mod scalar;
mod spec;

pub use device::{DeviceChoice, DeviceInfo, DeviceKind};
pub use dtype::{DType, Element};
pub use error::{Error, Result};
pub use fault::Fault;
pub use indexing::{Bounds, Reduce};
pub(crate) use limits::DispatchLimits;
pub use limits::{Limits, Profile, Transfers};
pub use scalar::Scalar;
pub(crate) use spec::Spec;
pub use spec::{Layout, MAX_RANK};
