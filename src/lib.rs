//! Moves tensor data on any Vulkan device, exact to the bit: slice, pad, reshape, transpose,
//! gather, scatter and their family, dense or in TensorFlow.js's 2x2 packed layout.
//!
//! A [`Context`] owns a device and makes [`Tensor`]s. Ops are added to a [`Batch`], which checks
//! them at once and runs them all in one submission. Only outputs need to exist in memory, so
//! a chain of ops is one pass over it. A batch can also become a [`Program`], which runs many times.
//!
//! In a game engine, [`Context::adopt`] works on the host's own device, and [`Program::record`] writes
//! into its command buffer.
//!
//! ```
//! # fn main() -> restride::Result<()> {
//! let gpu = restride::Context::new()?;
//! let table = gpu.upload(&[0.0f32, 0.5, 1.0, 1.5, 2.0, 2.5], [3, 2])?;
//! let ids = gpu.upload(&[2, 0], [2, 1])?;
//!
//! let mut batch = gpu.batch();
//! let rows = batch.gather_nd(&table, &ids)?;
//! let padded = batch.pad(rows, &[(0, 1), (0, 0)], -1.0)?;
//! let y = batch.output(padded)?;
//! batch.submit()?.wait()?;
//!
//! assert_eq!(y.to_vec::<f32>()?, [2.0, 2.5, 0.0, 0.5, -1.0, -1.0]);
//! # Ok(()) }
//! ```

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/inference.md")]
struct Inference;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;

mod batch;
mod context;
mod dtype;
mod error;
mod export;
mod host;
mod kernel;
mod map;
mod ops;
mod options;
mod plan;
mod profile;
mod program;
mod scalar;
mod spec;
mod submission;
mod tensor;
#[allow(unsafe_code, reason = "the one layer that calls Vulkan")]
mod vulkan;

pub use ash::vk;
pub use batch::{Batch, Download, Operand, Value, Variable};
pub use context::{Context, MemoryUsage, devices};
pub use dtype::{DType, Element};
pub use error::{Error, Fault, Result};
pub use export::{BufferRole, ExportedBinding, ExportedBuffer, ExportedDispatch, ExportedPlan};
pub use half::{bf16, f16};
pub use host::{
    Accesses, BufferAccess, BufferRange, Features, HostBuffer, HostDevice, HostImage, Image,
    ImageAccess, ImageOptions, Recording,
};
pub use kernel::{Kernel, KernelOptions};
pub use ops::{
    BlockOptions, BlockOrder, Bounds, Call, Extent, GatherOptions, Length, PadMode, Reduce,
    ScatterOptions, Slide,
};
pub use options::{ContextOptions, DeviceChoice, DeviceInfo, DeviceKind};
pub use plan::Stats;
pub use profile::{Limits, Profile, Transfers};
pub use program::{Arguments, Program};
pub use scalar::Scalar;
pub use spec::{Layout, MAX_RANK};
pub use submission::{Submission, Timing};
pub use tensor::Tensor;
