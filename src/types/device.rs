//! Describing and choosing a device.

use std::fmt;
use std::ops::RangeInclusive;

use super::{Error, Limits, Result};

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
    /// The invocations in a subgroup, unless a kernel asks for another number. From SPIR-V 1.6 on, one that does not ask
    /// may get any of [`subgroup_sizes`](Self::subgroup_sizes).
    pub subgroup_size: u32,
    /// A kernel may [ask for](crate::KernelOptions::subgroup_size) any power of two among these.
    pub subgroup_sizes: RangeInclusive<u32>,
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
            let available = devices.iter().map(|device| device.name.clone()).collect();
            Error::DeviceNotFound { wanted, available }
        })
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
                subgroup_size: 32,
                subgroup_sizes: 32..=32,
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
