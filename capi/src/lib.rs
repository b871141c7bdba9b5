//! The C interface. `cbindgen.toml` has the contract that every caller keeps, on which all `unsafe` here rests.

#![allow(dead_code, reason = "many constants are only for the header")]

mod arguments;
mod batch;
mod context;
mod conversions;
mod enums;
mod export;
mod features;
mod host;
mod images;
mod indexed;
mod kernel;
mod lengths;
mod logging;
mod moves;
mod program;
mod raw;
mod resizes;
mod routing;
mod semaphores;
mod status;
mod submission;
mod tensor;
mod version;
