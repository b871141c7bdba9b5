//! The release that was linked, which may be newer than the caller's header.

use std::ffi::c_char;

/// The library's version, as `major.minor.patch`.
#[unsafe(no_mangle)]
pub extern "C" fn restride_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
