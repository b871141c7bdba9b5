//! The loader, the instance, and what its devices offer.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use ash::{ext, khr, vk};

use super::Named;
use super::validation::{self, Reports};
use crate::{ContextOptions, DeviceChoice, DeviceInfo, DeviceKind, Error, Limits, Result};

pub fn devices() -> Result<Vec<DeviceInfo>> {
    let devices: Vec<_> = Instance::new(&ContextOptions::new())?
        .adapters()?
        .into_iter()
        .map(|adapter| adapter.info)
        .collect();
    DeviceChoice::Best.choose(&devices)?;
    Ok(devices)
}

/// A physical device that can run the kernels.
pub struct Adapter {
    pub raw: vk::PhysicalDevice,
    pub queue_family: u32,
    pub info: DeviceInfo,
    /// The size of its largest device-local heap.
    pub memory_bytes: u64,
    pub properties: vk::PhysicalDeviceProperties,
    /// 0 if the queue has no timestamps.
    pub timestamp_bits: u32,
}

pub struct Instance {
    pub raw: ash::Instance,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    pub reports: Arc<Reports>,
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
        let offered = offered.of("vkEnumerateInstanceExtensionProperties")?;

        let application = vk::ApplicationInfo::default()
            .engine_name(c"restride")
            .api_version(vk::API_VERSION_1_1);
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

        // SAFETY: everything that `info` points to outlives the call.
        let raw = match unsafe {
            entry.create_instance(&info.enabled_extension_names(&extensions), None)
        } {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Err(Error::NoDevice),
            Err(vk::Result::ERROR_LAYER_NOT_PRESENT) => return Err(Error::NoValidationLayer),
            created => created.of("vkCreateInstance")?,
        };
        let mut instance = Self { raw, messenger: None, reports: Arc::default(), is_ours: true };
        if validate {
            let utils = ext::debug_utils::Instance::new(entry, &instance.raw);
            // SAFETY: the extension is enabled, and `drop` destroys the messenger before the reports.
            let messenger = unsafe {
                utils.create_debug_utils_messenger(&instance.reports.messenger_info(), None)
            };
            instance.messenger = Some((utils, messenger.of("vkCreateDebugUtilsMessengerEXT")?));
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

    pub fn adapters(&self) -> Result<Vec<Adapter>> {
        // SAFETY: the instance is alive.
        let all = match unsafe { self.raw.enumerate_physical_devices() } {
            // What the loader says when it has drivers, but none of them has hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            listed => listed.of("vkEnumeratePhysicalDevices")?,
        };
        let mut adapters = Vec::new();
        for raw in all {
            adapters.extend(self.adapter(raw, adapters.len(), None)?);
        }
        Ok(adapters)
    }

    /// `raw` must come from this instance. Without a `family`, it takes the first that computes.
    pub fn adapter(
        &self,
        raw: vk::PhysicalDevice,
        index: usize,
        family: Option<u32>,
    ) -> Result<Option<Adapter>> {
        // SAFETY: the handle comes from this instance.
        let extensions = unsafe { self.raw.enumerate_device_extension_properties(raw) };
        let extensions = extensions.of("vkEnumerateDeviceExtensionProperties")?;
        Ok(self.describe(raw, index, family, &extensions))
    }

    fn describe(
        &self,
        raw: vk::PhysicalDevice,
        index: usize,
        family: Option<u32>,
        extensions: &[vk::ExtensionProperties],
    ) -> Option<Adapter> {
        // SAFETY: the handle comes from this instance.
        let (properties, families, memory) = unsafe {
            (
                self.raw.get_physical_device_properties(raw),
                self.raw.get_physical_device_queue_family_properties(raw),
                self.raw.get_physical_device_memory_properties(raw),
            )
        };
        let version =
            Some(properties.api_version).filter(|&version| version >= vk::API_VERSION_1_1)?;
        let queue_family = families.iter().zip(0..).position(|(it, at)| {
            it.queue_flags.contains(vk::QueueFlags::COMPUTE)
                && family.is_none_or(|family| family == at)
        })?;
        let mut maintenance = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut maintenance);
        let mut buffers =
            vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(u64::MAX);
        if lists(extensions, khr::maintenance4::NAME) {
            chain = chain.push_next(&mut buffers);
        }
        // SAFETY: both the instance and the device have Vulkan 1.1, and the device knows each structure.
        unsafe { self.raw.get_physical_device_properties2(raw, &mut chain) };

        let heaps = memory.memory_heaps_as_slice().iter();
        let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
        let memory_bytes = local.map(|heap| heap.size).max()?;
        let own = properties.limits;
        let limits = Limits {
            // Some drivers report no real bound. The last one keeps addresses far from overflow.
            max_tensor_bytes: maintenance
                .max_memory_allocation_size
                .min(buffers.max_buffer_size)
                .min(memory_bytes)
                .min(1 << 42),
            max_binding_bytes: own.max_storage_buffer_range.into(),
            max_workgroups: own.max_compute_work_group_count[0]
                .min(own.max_compute_work_group_count[1]),
            max_workgroup_size: own
                .max_compute_work_group_invocations
                .min(own.max_compute_work_group_size[0]),
            binding_alignment: own.min_storage_buffer_offset_alignment,
            max_bindings: own.max_per_stage_descriptor_storage_buffers as usize,
        };
        let info = DeviceInfo {
            index,
            name: properties
                .device_name_as_c_str()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            kind: match properties.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
                vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
                vk::PhysicalDeviceType::VIRTUAL_GPU => DeviceKind::Virtual,
                vk::PhysicalDeviceType::CPU => DeviceKind::Software,
                _ => DeviceKind::Other,
            },
            vulkan_version: [vk::api_version_major, vk::api_version_minor, vk::api_version_patch]
                .map(|part| part(version)),
            limits: limits.within(limits),
        };
        let timestamp_bits = families[queue_family].timestamp_valid_bits;
        Some(Adapter {
            raw,
            queue_family: queue_family as u32,
            info,
            memory_bytes,
            properties,
            timestamp_bits,
        })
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
