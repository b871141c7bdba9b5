//! Moves tensor data on any Vulkan device, exact to the bit: slice, pad, reshape, transpose,
//! gather, scatter and their family, dense or in TensorFlow.js's 2x2 packed layout. It casts, quantises, decodes and
//! resizes on the way. It also picks, sorts and groups, and schedules all that with your own kernels.
//!
//! A [`Context`] owns a device and makes [`Tensor`]s. Ops are added to a [`Batch`], which checks
//! them at once and runs them all in one submission. Only outputs need to exist in memory, so
//! a chain of ops is one pass over it. A batch can also become a [`Program`], which runs many times.
//!
//! In a game engine, [`Context::adopt`] works on the host's own device, and [`Program::record`] writes
//! into its command buffer.
//!
//! The guides are in the repository's `docs/` folder, and its README lists them.
//!
//! ```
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
//! # Ok::<(), restride::Error>(())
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

#[cfg(doctest)]
#[doc = include_str!("../docs/conversions.md")]
struct Conversions;

#[cfg(doctest)]
#[doc = include_str!("../docs/routing.md")]
struct Routing;

#[cfg(doctest)]
#[doc = include_str!("../docs/images.md")]
struct Images;

mod api;
mod graph;
mod map;
mod ops;
mod plan;
mod types;
#[allow(unsafe_code, reason = "the one layer that calls Vulkan")]
mod vulkan;

pub use api::{
    Arguments, Batch, BufferRange, BufferRole, Context, Download, ExportedBinding, ExportedBuffer,
    ExportedDispatch, ExportedImage, ExportedPlan, Image, ImageOptions, Kernel, KernelOptions,
    Operand, Program, Submission, Tensor, Timing, Value, Variable, devices,
};
pub use ash::vk;
pub use graph::{Extent, Length};
pub use half::{bf16, f16};
#[doc(hidden)]
pub use ops::schema;
pub use ops::{
    AffineOptions, BlockOptions, BlockOrder, Call, Coefficient, CropOptions, GatherOptions,
    Letterbox, OperandOptions, PadMode, ResizeOptions, Scales, ScatterOptions, Slide,
    TriangleOptions,
};
pub use plan::{ConstantType, Stats};
pub use types::{
    Align, BlockFormat, Bounds, DType, DeviceChoice, DeviceInfo, DeviceKind, Element, Error,
    F8E4M3, F8E5M2, Fault, Filter, Layout, Limits, MAX_RANK, Profile, Reduce, Result, Scalar, Srgb,
    Transfers,
};
pub use vulkan::{
    Accesses, BufferAccess, ContextOptions, DeviceFeature, Features, HostBuffer, HostDevice,
    HostImage, ImageAccess, MemoryUsage, Recording, Semaphores,
};
