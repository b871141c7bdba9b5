//! The types that a user holds: a context, its tensors, batches, programs and submissions.

mod batch;
mod context;
mod export;
mod guest;
mod kernel;
mod program;
mod submission;
mod tensor;

pub use batch::{Batch, Download, Operand, Value, Variable};
pub use context::{Context, devices};
pub use export::{
    BufferRole, ExportedBinding, ExportedBuffer, ExportedDispatch, ExportedImage, ExportedPlan,
};
pub(crate) use guest::Access;
pub use guest::{BufferRange, Image, ImageOptions};
pub use kernel::{Kernel, KernelOptions};
pub use program::{Arguments, Program};
pub use submission::{Submission, Timing};
pub use tensor::Tensor;
