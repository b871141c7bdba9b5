//! Log lines, for a host that has no Rust logger.

use std::ffi::{CString, c_char, c_void};

use log::{LevelFilter, Log, Metadata, Record};

use crate::status::{Failure, RestrideStatus, guard, needed};

type Sink = unsafe extern "C" fn(u32, *const c_char, *mut c_void);

struct Logger(Sink, usize);

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let line = CString::new(record.args().to_string()).unwrap_or_default();
        // SAFETY: the caller has vouched for the function and its data, on any thread.
        unsafe {
            self.0(
                record.level() as u32,
                line.as_ptr(),
                std::ptr::with_exposed_provenance_mut(self.1),
            )
        };
    }

    fn flush(&self) {}
}

/// Sends each log line to `sink` from now on, from any thread. The level is 1 for an error, 2 for a warning,
/// 3 for information and 4 for debugging. This can be done once, and `sink` must not call restride.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn restride_set_logger(
    sink: Option<unsafe extern "C" fn(level: u32, line: *const c_char, user_data: *mut c_void)>,
    user_data: *mut c_void,
) -> RestrideStatus {
    guard(|| {
        let logger = Box::new(Logger(needed(sink, "sink")?, user_data.expose_provenance()));
        log::set_logger(Box::leak(logger))
            .map_err(|_| Failure::bad("there is a logger already"))?;
        log::set_max_level(LevelFilter::Debug);
        Ok(())
    })
}
