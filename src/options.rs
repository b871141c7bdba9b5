//! Describing and choosing a device.

use std::fmt;
use std::time::Duration;

use crate::{Error, Limits, Profile, Result, vk};

/// What kind of hardware a device is, from the most preferred to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A GPU seen through a virtual machine.
    Virtual,
    /// None of the others.
    Other,
    /// A driver that runs on the CPU.
    Software,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A device with Vulkan 1.1 and a compute queue.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its place in [`devices`](crate::devices).
    pub index: usize,
    /// The name that the driver gives it.
    pub name: String,
    /// The kind of hardware.
    pub kind: DeviceKind,
    /// The major, minor and patch numbers of its Vulkan version.
    pub vulkan_version: [u32; 3],
    /// Its own limits. A profile may lower them.
    pub limits: Limits,
}

/// Which device a context uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The first of the most preferred [`DeviceKind`].
    #[default]
    Best,
    /// By [`DeviceInfo::index`].
    Index(usize),
    /// The best whose name contains this, whatever the case.
    Name(String),
}

impl DeviceChoice {
    pub(crate) fn choose<'a>(&self, devices: &'a [DeviceInfo]) -> Result<&'a DeviceInfo> {
        let matches = |device: &&DeviceInfo| match self {
            Self::Best => true,
            Self::Index(index) => device.index == *index,
            Self::Name(name) => device.name.to_lowercase().contains(&name.to_lowercase()),
        };
        devices.iter().filter(matches).min_by_key(|device| device.kind).ok_or_else(|| {
            let wanted = match self {
                Self::Index(index) if !devices.is_empty() => format!("index {index}"),
                Self::Name(name) if !devices.is_empty() => format!("{name:?}"),
                _ => return Error::NoDevice,
            };
            Error::DeviceNotFound {
                wanted,
                available: devices.iter().map(|device| device.name.clone()).collect(),
            }
        })
    }
}

/// How to make a [`Context`](crate::Context).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ContextOptions {
    pub(crate) device: DeviceChoice,
    pub(crate) profile: Profile,
    pub(crate) validate: bool,
    pub(crate) debug_labels: bool,
    pub(crate) limits: Option<Limits>,
    pub(crate) max_cached_bytes: Option<u64>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) loader: Option<vk::PFN_vkGetInstanceProcAddr>,
}

impl ContextOptions {
    /// The best device, the `Auto` profile, and no validation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the device.
    pub fn device(self, device: DeviceChoice) -> Self {
        Self { device, ..self }
    }

    /// Chooses the profile.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Turns on the Khronos validation layer with its synchronisation checks. Once it has reported
    /// an error, every wait and download gives [`Error::Validation`].
    pub fn validate(self, validate: bool) -> Self {
        Self { validate, ..self }
    }

    /// Names our commands for RenderDoc and its like. Gives [`Error::Unsupported`] without
    /// `VK_EXT_debug_utils`. An adopted device has labels if its [`Features`](crate::Features) say so.
    pub fn debug_labels(self, debug_labels: bool) -> Self {
        Self { debug_labels, ..self }
    }

    /// Keeps to these limits as well as to the device's and the profile's.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Keeps at most this much freed memory for reuse, rather than an eighth of the device's, or
    /// 16 MiB on an adopted one.
    pub fn max_cached_bytes(self, bytes: u64) -> Self {
        Self { max_cached_bytes: Some(bytes), ..self }
    }

    /// Bounds each wait that takes no timeout of its own, such as those in a download or a large upload.
    /// The call then gives [`Error::TimedOut`]. By default there is no bound.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Reaches Vulkan through this function, rather than the system's loader.
    ///
    /// # Safety
    /// It must behave as `vkGetInstanceProcAddr` does, for as long as the context lives.
    #[allow(unsafe_code, reason = "the caller vouches for a function")]
    pub unsafe fn loader(self, get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr) -> Self {
        Self { loader: Some(get_instance_proc_addr), ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discrete_comes_first_and_software_last() {
        use DeviceKind::*;
        let listed = [("llvmpipe", Software), ("Small GPU", Integrated), ("Big GPU", Discrete)];
        let devices: Vec<_> = (listed.into_iter().enumerate())
            .map(|(index, (name, kind))| DeviceInfo {
                index,
                name: name.into(),
                kind,
                vulkan_version: [1, 1, 0],
                limits: Limits::GUARANTEED,
            })
            .collect();
        let chosen = |choice: DeviceChoice, count: usize| {
            choice.choose(&devices[..count]).map(|device| device.index)
        };
        assert_eq!(chosen(DeviceChoice::Best, 3), Ok(2));
        assert_eq!(chosen(DeviceChoice::Best, 2), Ok(1));
        assert_eq!(chosen(DeviceChoice::Best, 0), Err(Error::NoDevice));
        assert_eq!(chosen(DeviceChoice::Index(0), 3), Ok(0));
        assert_eq!(chosen(DeviceChoice::Name("small".into()), 3), Ok(1));
        assert!(matches!(chosen(DeviceChoice::Index(3), 3), Err(Error::DeviceNotFound { .. })));
    }
}
