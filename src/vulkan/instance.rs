//! The loader and the instance.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use ash::{ext, khr, vk};

use super::validation::{self, ValidationLog};
use super::{ContextOptions, VkResultExt};
use crate::types::{Error, Result};

pub struct Instance {
    pub raw: ash::Instance,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    pub reports: Arc<ValidationLog>,
    /// If not, it is the host's, and so is the device.
    pub is_ours: bool,
}

impl Instance {
    pub fn new(options: &ContextOptions) -> Result<Self> {
        let validate = options.validate;
        let entry = &match options.loader {
            // SAFETY: whoever set the loader has vouched for it.
            Some(get_instance_proc_addr) => unsafe {
                ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr })
            },
            None => loader()?.clone(),
        };
        // SAFETY: the call has no requirements.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) };
        let offered = offered.context("vkEnumerateInstanceExtensionProperties")?;

        let application = vk::ApplicationInfo::default()
            .engine_name(c"restride")
            .api_version(options.api_version.max(vk::API_VERSION_1_1));
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let mut extensions = Vec::new();
        // MoltenVK is listed only on request.
        if lists(&offered, khr::portability_enumeration::NAME) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
        }

        let (layers, enabled) = ([validation::LAYER.as_ptr()], vk::TRUE.to_ne_bytes());
        let settings = validation::SETTINGS.map(|name| vk::LayerSettingEXT {
            value_count: 1,
            ..(vk::LayerSettingEXT::default().layer_name(validation::LAYER).setting_name(name))
                .ty(vk::LayerSettingTypeEXT::BOOL32)
                .values(&enabled)
        });
        let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
        let features = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features =
            vk::ValidationFeaturesEXT::default().enabled_validation_features(&features);
        if options.debug_labels && !validate && !lists(&offered, ext::debug_utils::NAME) {
            return Err(Error::Unsupported { what: "VK_EXT_debug_utils" });
        }
        if validate || options.debug_labels {
            extensions.push(ext::debug_utils::NAME.as_ptr());
        }
        if validate {
            info = info.enabled_layer_names(&layers);
            if validation::layer_takes_settings(entry)? {
                // The extension is not enabled by name. The layer does not need that, and an
                // older loader refuses a name that it does not know.
                info = info.push_next(&mut settings);
            } else {
                extensions.push(ext::validation_features::NAME.as_ptr());
                info = info.push_next(&mut features);
            }
        }

        let info = info.enabled_extension_names(&extensions);
        // SAFETY: everything that `info` points to outlives the call.
        let raw = match unsafe { entry.create_instance(&info, None) } {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Err(Error::NoDevice),
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => return Err(Error::NoValidationLayer),
            created => created.context("vkCreateInstance")?,
        };
        let mut instance = Self { raw, messenger: None, reports: Arc::default(), is_ours: true };
        if validate {
            let utils = ext::debug_utils::Instance::new(entry, &instance.raw);
            // SAFETY: the extension is enabled, and `drop` destroys the messenger before the reports.
            let messenger = unsafe {
                utils.create_debug_utils_messenger(&instance.reports.messenger_info(), None)
            };
            instance.messenger =
                Some((utils, messenger.context("vkCreateDebugUtilsMessengerEXT")?));
        }
        Ok(instance)
    }

    /// # Safety
    /// The function must be the instance's `vkGetInstanceProcAddr`, and both must outlive the result.
    pub unsafe fn adopt(
        get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        instance: vk::Instance,
    ) -> Self {
        // SAFETY: as the caller promises.
        let raw =
            unsafe { ash::Instance::load(&ash::StaticFn { get_instance_proc_addr }, instance) };
        Self { raw, messenger: None, reports: Arc::default(), is_ours: false }
    }

    pub fn validates(&self) -> bool {
        self.messenger.is_some()
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: a device owns its instance, so none is left.
        unsafe {
            if let Some((utils, messenger)) = &self.messenger {
                utils.destroy_debug_utils_messenger(*messenger, None);
            }
            if self.is_ours {
                self.raw.destroy_instance(None);
            }
        }
    }
}

pub fn lists(extensions: &[vk::ExtensionProperties], name: &CStr) -> bool {
    extensions.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

/// Loaded once and never unloaded, so that it outlives every instance.
fn loader() -> Result<&'static ash::Entry> {
    static LOADER: OnceLock<Result<ash::Entry>> = OnceLock::new();
    // SAFETY: this runs the initialisers of the system's loader, which every Vulkan program trusts.
    let load = || unsafe { ash::Entry::load() };
    let no_loader = |error: ash::LoadingError| Error::NoLoader { cause: error.to_string() };
    LOADER.get_or_init(|| load().map_err(no_loader)).as_ref().map_err(Error::clone)
}
