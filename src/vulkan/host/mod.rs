//! The handles that a host lends, as plain data.

mod buffer;
mod device;
mod format;
mod image;
mod recording;
mod semaphores;

pub use buffer::{HostBuffer, check_usage};
pub use device::HostDevice;
pub(crate) use device::QueueLock;
pub use format::ImageFormat;
pub use image::HostImage;
pub use recording::{Accesses, BufferAccess, ImageAccess, Recording};
pub use semaphores::Semaphores;
