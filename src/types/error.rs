//! Everything that can go wrong.

use super::Fault;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The arguments of `op` were refused. Nothing was recorded, and the batch stays usable.
    #[error("{op}: {fault}")]
    Invalid { op: &'static str, fault: Fault },

    /// An op with [`Bounds::Error`](crate::Bounds::Error) met an index out of range. `step` counts
    /// the batch's ops from 0, and `position` is that of the first bad index tuple. If `is_start`,
    /// the indices were the start of a window, which then did not fit.
    #[error("step {step} ({op}): {}", out_of_range(*.is_start, .position))]
    #[non_exhaustive]
    IndexOutOfRange { step: usize, op: &'static str, position: Vec<usize>, is_start: bool },

    /// The [lengths on the device](crate::Batch::device_length) did not suit an op. The run has finished, but the results
    /// of that step, and of those that use them, are unspecified.
    #[error("step {step} ({op}): the lengths that the device found do not suit it")]
    #[non_exhaustive]
    UnsuitedLengths { step: usize, op: &'static str },

    /// An output was used although its batch has not been submitted.
    #[error("this tensor is the output of a batch that has not been submitted")]
    NotComputed,

    /// A recorded run was read although the host has not said that its frame is finished.
    #[error("frame {frame} has not been reported finished")]
    #[non_exhaustive]
    FrameNotFinished { frame: u64 },

    /// The system has no Vulkan loader.
    #[error(
        "no Vulkan loader ({cause}); install libvulkan1 on Debian or Ubuntu, \
         the GPU's driver on Windows, or the Vulkan SDK on macOS"
    )]
    #[non_exhaustive]
    NoLoader { cause: String },

    /// The loader knows no device with Vulkan 1.1 and a compute queue.
    #[error(
        "no Vulkan 1.1 device; install your GPU's Vulkan driver, or a software one \
         (mesa-vulkan-drivers on Debian or Ubuntu)"
    )]
    NoDevice,

    /// The requested device does not exist.
    #[error("no device matches {wanted}; the devices are {available:?}")]
    #[non_exhaustive]
    DeviceNotFound { wanted: String, available: Vec<String> },

    /// Validation was requested, but the layer is not installed.
    #[error(
        "the Khronos validation layer is missing; install vulkan-validationlayers on Debian or \
         Ubuntu, or the Vulkan SDK"
    )]
    NoValidationLayer,

    /// The validation layer reported errors.
    #[error("the validation layer reports: {}", .messages.join("; "))]
    #[non_exhaustive]
    Validation { messages: Vec<String> },

    /// The device or the context lacks something that the call needs.
    #[error("this device or context has no {what}")]
    #[non_exhaustive]
    Unsupported { what: &'static str },

    /// The host or the device ran out of memory.
    #[error("out of memory in {call}")]
    #[non_exhaustive]
    OutOfMemory { call: &'static str },

    /// A call would have blocked for longer than [`ContextOptions::timeout`](crate::ContextOptions::timeout).
    /// The work goes on, and the call can be made again.
    #[error("the device did not finish in time")]
    TimedOut,

    /// The device is lost, and with it every tensor of this context.
    #[error("the device was lost")]
    DeviceLost,

    /// A Vulkan call failed in some other way. `code` is its `VkResult`.
    #[error("{call} failed with {:?}", ash::vk::Result::from_raw(*.code))]
    #[non_exhaustive]
    Vulkan { call: &'static str, code: i32 },
}

fn out_of_range(is_start: bool, position: &[usize]) -> String {
    if is_start {
        return "the start is out of range, so the window does not fit".into();
    }
    format!("the index at position {position:?} is out of range")
}

/// A copy of data whose size the caller chose, which may be more than the host has room for.
pub(crate) fn try_to_vec(data: &[u8], call: &'static str) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(data.len()).map_err(|_| Error::OutOfMemory { call })?;
    copy.extend_from_slice(data);
    Ok(copy)
}
