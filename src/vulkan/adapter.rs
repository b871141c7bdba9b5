//! What an instance's devices offer.

use ash::{ext, khr, vk};

use super::instance::{Instance, lists};
use super::{ContextOptions, VkResultExt};
use crate::types::{DeviceChoice, DeviceInfo, DeviceKind, Limits, Result};

pub fn devices() -> Result<Vec<DeviceInfo>> {
    let adapters = Instance::new(&ContextOptions::new())?.adapters()?;
    let devices: Vec<_> = adapters.into_iter().map(|adapter| adapter.info).collect();
    DeviceChoice::Best.choose(&devices)?;
    Ok(devices)
}

/// A physical device that can run the kernels.
pub struct Adapter {
    pub raw: vk::PhysicalDevice,
    pub queue_family: u32,
    /// A family whose queues only transfer, and so run beside the others.
    pub transfer_family: Option<u32>,
    pub info: DeviceInfo,
    /// The size of its largest device-local heap.
    pub memory_bytes: u64,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// 0 if the queue has no timestamps.
    pub timestamp_bits: u32,
    pub has_graphics: bool,
    pub can_require_subgroup_size: bool,
}

impl Adapter {
    /// Some integrated GPUs let the host map only a small heap, which a renderer may need.
    pub fn has_unified_memory(&self) -> bool {
        use vk::MemoryPropertyFlags as Flags;
        let mapped = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let is_whole = |own: &vk::MemoryType| {
            own.property_flags.contains(mapped)
                && self.memory.memory_heaps[own.heap_index as usize].size == self.memory_bytes
        };
        self.info.kind == DeviceKind::Integrated
            && self.memory.memory_types_as_slice().iter().any(is_whole)
    }
}

impl Instance {
    pub fn adapters(&self) -> Result<Vec<Adapter>> {
        // SAFETY: the instance is alive.
        let all = match unsafe { self.raw.enumerate_physical_devices() } {
            // What the loader says when it has drivers, but none of them has hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            listed => listed.context("vkEnumeratePhysicalDevices")?,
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
        let extensions = extensions.context("vkEnumerateDeviceExtensionProperties")?;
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
        let queue_family = families.iter().zip(0..).position(|(own, at)| {
            own.queue_flags.contains(vk::QueueFlags::COMPUTE)
                && family.is_none_or(|family| family == at)
        })?;
        let mut maintenance = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut subgroups)
            .push_next(&mut maintenance);
        let mut control = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        if lists(extensions, ext::subgroup_size_control::NAME) {
            chain = chain.push_next(&mut control);
        }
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
        let largest_buffer = maintenance.max_memory_allocation_size.min(buffers.max_buffer_size);
        let limits = limits_of(&properties.limits, largest_buffer.min(memory_bytes));
        let name = properties.device_name_as_c_str().unwrap_or_default();
        let can_require_subgroup_size =
            control.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE);
        let info = DeviceInfo {
            index,
            name: name.to_string_lossy().into_owned(),
            kind: kind_of(properties.device_type),
            vulkan_version: [vk::api_version_major, vk::api_version_minor, vk::api_version_patch]
                .map(|part| part(version)),
            limits: limits.within(limits),
            subgroup_size: subgroups.subgroup_size,
            subgroup_sizes: match can_require_subgroup_size {
                true => control.min_subgroup_size..=control.max_subgroup_size,
                false => subgroups.subgroup_size..=subgroups.subgroup_size,
            },
        };
        let timestamp_bits = families[queue_family].timestamp_valid_bits;
        let has_graphics = families[queue_family].queue_flags.contains(vk::QueueFlags::GRAPHICS);
        let queue_family = queue_family as u32;
        let work = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER;
        let transfer_family =
            families.iter().position(|own| own.queue_flags & work == vk::QueueFlags::TRANSFER);
        Some(Adapter {
            raw,
            queue_family,
            transfer_family: transfer_family.map(|family| family as u32),
            can_require_subgroup_size,
            info,
            memory_bytes,
            properties,
            memory,
            timestamp_bits,
            has_graphics,
        })
    }
}

fn limits_of(own: &vk::PhysicalDeviceLimits, largest_buffer: u64) -> Limits {
    let [columns, rows, _] = own.max_compute_work_group_count;
    Limits {
        // Some drivers report no real bound. This one keeps addresses far from overflow.
        max_tensor_bytes: largest_buffer.min(1 << 42),
        max_binding_bytes: own.max_storage_buffer_range.into(),
        max_kernel_binding_bytes: own.max_storage_buffer_range.into(),
        max_workgroups: columns.min(rows),
        max_workgroup_size: own
            .max_compute_work_group_invocations
            .min(own.max_compute_work_group_size[0]),
        binding_alignment: own.min_storage_buffer_offset_alignment,
        max_bindings: own.max_per_stage_descriptor_storage_buffers as usize,
    }
}

fn kind_of(device_type: vk::PhysicalDeviceType) -> DeviceKind {
    match device_type {
        vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::Discrete,
        vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::Integrated,
        vk::PhysicalDeviceType::VIRTUAL_GPU => DeviceKind::Virtual,
        vk::PhysicalDeviceType::CPU => DeviceKind::Software,
        _ => DeviceKind::Other,
    }
}
