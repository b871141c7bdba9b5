//! The handles that a host lends, as plain data.

mod buffer;
mod device;
mod format;
mod image;
mod recording;

pub use buffer::{HostBuffer, check_usage};
pub(crate) use device::QueueLock;
pub use device::{Features, HostDevice};
pub use format::ImageFormat;
pub use image::HostImage;
pub use recording::{Accesses, BufferAccess, ImageAccess, Recording};
