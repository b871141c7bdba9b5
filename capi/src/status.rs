//! Errors as codes and messages. No panic gets past this file.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use restride::Error;

/// Later releases may add codes.
pub type RestrideStatus = i32;
pub const RESTRIDE_OK: RestrideStatus = 0;
/// Nothing was changed, except that submitting or preparing has used up the batch.
pub const RESTRIDE_BAD_ARGUMENT: RestrideStatus = 1;
/// An op with `RESTRIDE_BOUNDS_ERROR` met a bad index. The outputs are complete.
pub const RESTRIDE_INDEX_OUT_OF_RANGE: RestrideStatus = 2;
/// The batch of an output has not been submitted, the frame of a run has not been finished, or
/// a wait has passed the context's timeout.
pub const RESTRIDE_NOT_READY: RestrideStatus = 3;
/// There is no Vulkan loader, no such device or no validation layer.
pub const RESTRIDE_NOT_FOUND: RestrideStatus = 4;
pub const RESTRIDE_UNSUPPORTED: RestrideStatus = 5;
pub const RESTRIDE_OUT_OF_MEMORY: RestrideStatus = 6;
pub const RESTRIDE_DEVICE_LOST: RestrideStatus = 7;
/// Another failure of a Vulkan call, or an error from the validation layer.
pub const RESTRIDE_VULKAN_ERROR: RestrideStatus = 8;
/// A fault in restride itself.
pub const RESTRIDE_INTERNAL_ERROR: RestrideStatus = 9;
/// The lengths on the device did not suit an op. The run has finished, but results from that op on are unspecified.
pub const RESTRIDE_UNSUITED_LENGTHS: RestrideStatus = 10;

pub struct Failure(RestrideStatus, String);

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn bad(message: impl Into<String>) -> Self {
        Self(RESTRIDE_BAD_ARGUMENT, message.into())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid { .. } => RESTRIDE_BAD_ARGUMENT,
            Error::IndexOutOfRange { .. } => RESTRIDE_INDEX_OUT_OF_RANGE,
            Error::UnsuitedLengths { .. } => RESTRIDE_UNSUITED_LENGTHS,
            Error::NotComputed | Error::FrameNotFinished { .. } | Error::TimedOut => {
                RESTRIDE_NOT_READY
            }
            Error::NoLoader { .. }
            | Error::NoDevice
            | Error::DeviceNotFound { .. }
            | Error::NoValidationLayer => RESTRIDE_NOT_FOUND,
            Error::Unsupported { .. } => RESTRIDE_UNSUPPORTED,
            Error::OutOfMemory { .. } => RESTRIDE_OUT_OF_MEMORY,
            Error::DeviceLost => RESTRIDE_DEVICE_LOST,
            _ => RESTRIDE_VULKAN_ERROR,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last failure, as UTF-8. It is valid until the next one.
#[unsafe(no_mangle)]
pub extern "C" fn restride_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn guard(work: impl FnOnce() -> Result<()>) -> RestrideStatus {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Failure(
            RESTRIDE_INTERNAL_ERROR,
            format!("internal error: {}", text.unwrap_or("unknown")),
        ))
    });
    let Err(Failure(status, message)) = outcome else { return RESTRIDE_OK };
    // This fails only while the thread is ending.
    let _ = LAST_ERROR.try_with(|last| last.replace(CString::new(message).unwrap_or_default()));
    status
}

/// Runs `work` only if there is somewhere to put its result.
pub fn give<T>(
    out: Option<&mut MaybeUninit<T>>,
    work: impl FnOnce() -> Result<T>,
) -> RestrideStatus {
    guard(|| {
        needed(out, "out")?.write(work()?);
        Ok(())
    })
}

pub fn needed<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure::bad(format!("`{name}` is null")))
}

pub fn destroy<T>(object: T) {
    guard(|| {
        drop(object);
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(guard(|| std::panic::panic_any("at 7".to_owned())), RESTRIDE_INTERNAL_ERROR);
        assert_eq!(LAST_ERROR.take().to_str(), Ok("internal error: at 7"));
    }
}
