//! Counts what the validation layer reports through wgpu's log.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::Result;

struct Validation {
    errors: AtomicUsize,
    lacks_layer: AtomicBool,
}

static VALIDATION: Validation =
    Validation { errors: AtomicUsize::new(0), lacks_layer: AtomicBool::new(false) };

impl log::Log for Validation {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        let line = record.args().to_string();
        if line.contains("VK_LAYER_KHRONOS_validation") && line.contains("unable to find") {
            self.lacks_layer.store(true, Relaxed);
        }
        if record.level() == log::Level::Error {
            self.errors.fetch_add(1, Relaxed);
            eprintln!("{line}");
        }
    }

    fn flush(&self) {}
}

pub fn listen() -> Result<()> {
    log::set_max_level(log::LevelFilter::Debug);
    Ok(log::set_logger(&VALIDATION).map_err(|error| error.to_string())?)
}

pub fn verdict() -> Result<()> {
    match (VALIDATION.lacks_layer.load(Relaxed), VALIDATION.errors.load(Relaxed)) {
        (false, 0) => Ok(()),
        (false, errors) => Err(format!("validation reported {errors} errors").into()),
        (true, _) => Err("the validation layer is missing".into()),
    }
}
