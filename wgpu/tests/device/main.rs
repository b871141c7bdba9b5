//! The crate on a real Vulkan device, under the validation layer.
#![forbid(unsafe_code)]

mod first_use;
mod formats;
mod host;
mod lifetimes;
mod refusals;
mod runs;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
