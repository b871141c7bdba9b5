//! The options of a context.

use std::time::Duration;

use ash::vk;

use super::{DeviceFeature, Features};
use crate::types::{DeviceChoice, Limits, Profile};

/// How to make a [`Context`](crate::Context).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ContextOptions {
    pub(crate) device: DeviceChoice,
    pub(crate) profile: Profile,
    pub(crate) validate: bool,
    pub(crate) debug_labels: bool,
    pub(crate) features: Features,
    pub(crate) other_features: Vec<DeviceFeature>,
    pub(crate) api_version: u32,
    pub(crate) limits: Option<Limits>,
    pub(crate) max_cached_bytes: Option<u64>,
    pub(crate) max_in_flight: Option<usize>,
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
    /// an error, every wait and download gives [`Error::Validation`](crate::Error::Validation).
    pub fn validate(self, validate: bool) -> Self {
        Self { validate, ..self }
    }

    /// Names our commands for RenderDoc and its like. Gives [`Error::Unsupported`](crate::Error::Unsupported)
    /// without `VK_EXT_debug_utils`. An adopted device has labels if its [`Features`] say
    /// so.
    pub fn debug_labels(self, debug_labels: bool) -> Self {
        Self { debug_labels, ..self }
    }

    /// Enables those of these features that the device has, and [`Context::features`](crate::Context::features)
    /// says which. Labels come from [`debug_labels`](Self::debug_labels) alone, and an adopted device has what its
    /// host states.
    pub fn features(self, features: Features) -> Self {
        Self { features, ..self }
    }

    /// Also enables this if the device has all of it, and [`Context::has_feature`](crate::Context::has_feature) says
    /// whether it did.
    ///
    /// # Safety
    /// Each structure must be one that `vkGetPhysicalDeviceFeatures2` fills. The feature must name all the extensions
    /// and fields that its parts depend on, and conflict with no other that is enabled.
    #[allow(unsafe_code, reason = "the caller vouches for a structure")]
    pub unsafe fn other_feature(mut self, feature: DeviceFeature) -> Self {
        self.other_features.push(feature);
        self
    }

    /// Lets your kernels use a later Vulkan than 1.1, such as `vk::API_VERSION_1_3`, and so a later SPIR-V. They get
    /// the lower of this and the [device's own](crate::DeviceInfo::vulkan_version).
    pub fn api_version(self, api_version: u32) -> Self {
        Self { api_version, ..self }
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

    /// Lets at most this many submissions be unfinished, and at least 1. Submitting or running another first waits for
    /// the oldest, which bounds the memory that they hold. By default there is no limit.
    ///
    /// Downloads count too, and uploads that go through the same queue. Runs that are recorded into a host's command buffer do not, and never wait.
    pub fn max_in_flight(self, count: usize) -> Self {
        Self { max_in_flight: Some(count.max(1)), ..self }
    }

    /// Bounds each wait that takes no timeout of its own, such as those in a download or a large upload.
    /// The call then gives [`Error::TimedOut`](crate::Error::TimedOut). By default there is no bound.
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
