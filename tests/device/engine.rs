//! A host with its own raw Vulkan device: no optional feature, and synchronisation validation.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex};

use ash::{ext, khr, vk};
use restride::{
    Context, ContextOptions, DType, Features, HostBuffer, HostDevice, HostImage, Layout, Tensor,
};

use crate::loader::{ENTRY, instance_function};

const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

pub const ANY_USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::STORAGE_BUFFER.as_raw()
        | vk::BufferUsageFlags::UNIFORM_BUFFER.as_raw()
        | vk::BufferUsageFlags::TRANSFER_SRC.as_raw()
        | vk::BufferUsageFlags::TRANSFER_DST.as_raw(),
);

/// It lives as long as the process.
pub struct Engine {
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    pub device: ash::Device,
    queue: Arc<Mutex<vk::Queue>>,
    complaints: &'static Mutex<Vec<String>>,
    has_timelines: bool,
}

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    complaints: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `Engine::new` leaked.
    let (message, complaints) =
        unsafe { ((*data).message_as_c_str(), &*complaints.cast::<Mutex<Vec<String>>>()) };
    complaints.lock().unwrap().push(format!("{message:?}"));
    vk::FALSE
}

impl Engine {
    pub fn new() -> Self {
        Self::open(true, false)
    }

    #[allow(dead_code, reason = "only the tests use it")]
    pub fn with_timeline_semaphores() -> Self {
        Self::open(true, true)
    }

    #[allow(dead_code, reason = "benchmarks use it")]
    pub fn without_validation() -> Self {
        Self::open(false, false)
    }

    fn open(validates: bool, has_timelines: bool) -> Self {
        let complaints: &Mutex<_> = Box::leak(Box::default());
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let layers = [LAYER.as_ptr()];
        let extensions = [ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut checks = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        // Without this, a current layer ignores what shaders access.
        let on = vk::TRUE.to_ne_bytes();
        let setting = vk::LayerSettingEXT::default()
            .layer_name(LAYER)
            .setting_name(c"syncval_shader_accesses_heuristic");
        let settings = [vk::LayerSettingEXT {
            value_count: 1,
            ..setting.ty(vk::LayerSettingTypeEXT::BOOL32).values(&on)
        }];
        let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
        let mut info = (vk::InstanceCreateInfo::default().application_info(&application))
            .enabled_layer_names(&layers)
            .enabled_extension_names(&extensions)
            .push_next(&mut checks);
        let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(complain))
            .user_data(std::ptr::from_ref(complaints).cast_mut().cast());
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // SAFETY: all that the structures point to is alive, and the first queue family computes.
        unsafe {
            let offered =
                ENTRY.enumerate_instance_extension_properties(Some(LAYER)).unwrap_or_default();
            if offered
                .iter()
                .any(|it| it.extension_name_as_c_str() == Ok(ext::layer_settings::NAME))
            {
                info = info.push_next(&mut settings);
            }
            if !validates {
                info = vk::InstanceCreateInfo::default()
                    .application_info(&application)
                    .enabled_extension_names(&extensions[..1]);
            }
            let instance = ENTRY.create_instance(&info, None).unwrap();
            ext::debug_utils::Instance::new(&ENTRY, &instance)
                .create_debug_utils_messenger(&messenger, None)
                .unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let mut timelines =
                vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
            let extensions = [khr::timeline_semaphore::NAME.as_ptr()];
            if has_timelines {
                info = info.enabled_extension_names(&extensions).push_next(&mut timelines);
            }
            let device = instance.create_device(physical, &info, None).unwrap();
            let queue = Arc::new(Mutex::new(device.get_device_queue(0, 0)));
            Self { instance, physical, device, queue, complaints, has_timelines }
        }
    }

    pub fn handles(&self, api_version: u32, queue_family: u32) -> HostDevice {
        HostDevice::new(
            instance_function,
            self.instance.handle(),
            self.physical,
            self.device.handle(),
            api_version,
            queue_family,
        )
    }

    /// A context that may only record.
    pub fn guest(&self, options: ContextOptions) -> Context {
        // SAFETY: the device is never destroyed.
        unsafe { Context::adopt(self.handles(vk::API_VERSION_1_1, 0), options) }.unwrap()
    }

    pub fn guest_with_queue(&self, options: ContextOptions) -> Context {
        let (lock, queue) = (self.queue.clone(), *self.queue.lock().unwrap());
        let mut features = Features::NONE;
        features.timeline_semaphores = self.has_timelines;
        let host =
            self.handles(vk::API_VERSION_1_1, 0).features(features).queue(queue, move |submit| {
                let _guard = lock.lock().unwrap();
                submit();
            });
        // SAFETY: the device is never destroyed, and the queue is used only under that lock.
        unsafe { Context::adopt(host, options) }.unwrap()
    }

    /// A new timeline semaphore, at 0, and the functions for it.
    #[allow(dead_code, reason = "only the tests use it")]
    pub fn timeline(&self) -> (khr::timeline_semaphore::Device, vk::Semaphore) {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        // SAFETY: the device is alive, and the tests call this only where it has the feature.
        let semaphore = unsafe { self.device.create_semaphore(&info, None) }.unwrap();
        (khr::timeline_semaphore::Device::new(&self.instance, &self.device), semaphore)
    }

    pub fn take_complaints(&self) -> Vec<String> {
        std::mem::take(&mut self.complaints.lock().unwrap())
    }

    fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> vk::DeviceMemory {
        // SAFETY: the device is alive, and the type is one of its own.
        unsafe {
            let types =
                self.instance.get_physical_device_memory_properties(self.physical).memory_types;
            let suits = |&at: &u32| {
                needs.memory_type_bits >> at & 1 == 1
                    && types[at as usize].property_flags.contains(flags)
            };
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index((0..32).find(suits).unwrap());
            self.device.allocate_memory(&info, None).unwrap()
        }
    }

    pub fn buffer(&self, contents: &[u8], usage: vk::BufferUsageFlags) -> Buffer<'_> {
        let (device, size) = (&self.device, contents.len() as u64);
        let flags = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory suits the buffer, and has room for the contents.
        unsafe {
            let raw = device
                .create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None)
                .unwrap();
            let memory = self.allocate(device.get_buffer_memory_requirements(raw), flags);
            device.bind_buffer_memory(raw, memory, 0).unwrap();
            let mapped =
                device.map_memory(memory, 0, size, Default::default()).unwrap().cast::<u8>();
            mapped.copy_from(contents.as_ptr(), contents.len());
            Buffer {
                raw,
                host: HostBuffer::new(raw, size, usage),
                memory,
                mapped,
                size: contents.len(),
                device,
            }
        }
    }

    pub fn features_of(&self, format: vk::Format) -> vk::FormatFeatureFlags {
        // SAFETY: the instance is alive.
        unsafe { self.instance.get_physical_device_format_properties(self.physical, format) }
            .optimal_tiling_features
    }

    /// An image whose second level and second layer have this size. It has the usage `STORAGE` if its format can.
    pub fn image(&self, format: vk::Format, [width, height]: [u32; 2]) -> Image<'_> {
        use vk::ImageUsageFlags as Usage;
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED;
        if self.features_of(format).contains(vk::FormatFeatureFlags::STORAGE_IMAGE) {
            usage |= Usage::STORAGE;
        }
        let info = vk::ImageCreateInfo {
            image_type: vk::ImageType::TYPE_2D,
            format,
            extent: vk::Extent3D { width: 2 * width, height: 2 * height, depth: 1 },
            mip_levels: 2,
            array_layers: 2,
            samples: vk::SampleCountFlags::TYPE_1,
            usage,
            ..Default::default()
        };
        // SAFETY: the caller has chosen a format that the device has, and the memory suits it.
        unsafe {
            let raw = self.device.create_image(&info, None).unwrap();
            let memory =
                self.allocate(self.device.get_image_memory_requirements(raw), Default::default());
            self.device.bind_image_memory(raw, memory, 0).unwrap();
            let host = HostImage::new(raw, format, width, height).level(1).layer(1);
            Image { raw, host, format, usage, size: [width, height], memory, device: &self.device }
        }
    }

    /// Submits what `record` writes, and then a barrier for the host's reads.
    pub fn submit<T>(&self, record: impl FnOnce(vk::CommandBuffer) -> T) -> (Frame<'_>, T) {
        let device = &self.device;
        // SAFETY: the pool is this thread's alone, and the queue is locked.
        unsafe {
            let pool = device.create_command_pool(&Default::default(), None).unwrap();
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).unwrap();
            device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            let recorded = record(commands[0]);
            self.barrier(commands[0], vk::PipelineStageFlags::HOST, vk::AccessFlags::HOST_READ);
            device.end_command_buffer(commands[0]).unwrap();
            let fence = device.create_fence(&Default::default(), None).unwrap();
            let info = vk::SubmitInfo::default().command_buffers(&commands);
            device.queue_submit(*self.queue.lock().unwrap(), &[info], fence).unwrap();
            (Frame { pool, fence, device }, recorded)
        }
    }

    /// Makes every earlier write visible to `access` in `stages`.
    pub fn barrier(
        &self,
        commands: vk::CommandBuffer,
        stages: vk::PipelineStageFlags,
        access: vk::AccessFlags,
    ) {
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(access);
        // SAFETY: the command buffer is recording.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                vk::PipelineStageFlags::ALL_COMMANDS,
                stages,
                Default::default(),
                &[memory],
                &[],
                &[],
            )
        };
    }
}

/// Dropping it waits for its commands.
pub struct Frame<'a> {
    pool: vk::CommandPool,
    fence: vk::Fence,
    device: &'a ash::Device,
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        // SAFETY: after the wait, nothing uses either.
        unsafe {
            self.device.wait_for_fences(&[self.fence], true, u64::MAX).unwrap();
            self.device.destroy_fence(self.fence, None);
            self.device.destroy_command_pool(self.pool, None);
        }
    }
}

/// Tests finish their work on it before they read or drop it.
pub struct Buffer<'a> {
    pub raw: vk::Buffer,
    pub host: HostBuffer,
    memory: vk::DeviceMemory,
    mapped: *mut u8,
    size: usize,
    device: &'a ash::Device,
}

impl Buffer<'_> {
    pub fn bytes(&self) -> Vec<u8> {
        // SAFETY: the mapping has that size, and the device is not writing it.
        unsafe { std::slice::from_raw_parts(self.mapped, self.size) }.to_vec()
    }

    pub fn try_lend(
        &self,
        gpu: &Context,
        offset: u64,
        dtype: DType,
        shape: &[usize],
        layout: Layout,
    ) -> restride::Result<Tensor> {
        // SAFETY: the buffer is as described, and outlives the work on it.
        unsafe { gpu.borrow_buffer(self.host, offset, dtype, shape, layout) }
    }

    pub fn lend(&self, gpu: &Context, offset: u64, dtype: DType, shape: &[usize]) -> Tensor {
        self.try_lend(gpu, offset, dtype, shape, Layout::Dense).unwrap()
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: no work on it is pending.
        unsafe {
            self.device.destroy_buffer(self.raw, None);
            self.device.free_memory(self.memory, None);
        }
    }
}

pub struct Image<'a> {
    pub raw: vk::Image,
    pub host: HostImage,
    format: vk::Format,
    usage: vk::ImageUsageFlags,
    size: [u32; 2],
    memory: vk::DeviceMemory,
    device: &'a ash::Device,
}

impl Image<'_> {
    /// Between uses, an image is in this layout.
    pub const RESTING: vk::ImageLayout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;

    pub fn lend(&self, gpu: &Context) -> restride::Image {
        // SAFETY: the image is as described, and outlives the work on it.
        unsafe { gpu.borrow_image(self.host) }.unwrap()
    }

    /// With its usage stated, so that kernels reach it where it lies.
    pub fn lend_directly(&self, gpu: &Context) -> restride::Image {
        // SAFETY: the image is as described, and outlives the work on it.
        unsafe { gpu.borrow_image(self.host.usage(self.usage)) }.unwrap()
    }

    fn range(&self) -> vk::ImageSubresourceRange {
        use vk::{Format, ImageAspectFlags as Aspects};
        let aspect_mask = match self.format {
            Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspects::DEPTH,
            Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
                Aspects::DEPTH | Aspects::STENCIL
            }
            _ => Aspects::COLOR,
        };
        vk::ImageSubresourceRange {
            aspect_mask,
            base_mip_level: 1,
            level_count: 1,
            base_array_layer: 1,
            layer_count: 1,
        }
    }

    /// A view that is never destroyed.
    pub fn new_view(&self) -> vk::ImageView {
        let info = vk::ImageViewCreateInfo::default()
            .image(self.raw)
            .view_type(vk::ImageViewType::TYPE_2D);
        // SAFETY: the image has that format, level and layer.
        unsafe {
            self.device
                .create_image_view(&info.format(self.format).subresource_range(self.range()), None)
        }
        .unwrap()
    }

    pub fn transition(
        &self,
        commands: vk::CommandBuffer,
        old_layout: vk::ImageLayout,
        new_layout: vk::ImageLayout,
    ) {
        let barrier = vk::ImageMemoryBarrier {
            src_access_mask: vk::AccessFlags::MEMORY_WRITE,
            dst_access_mask: vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
            old_layout,
            new_layout,
            image: self.raw,
            subresource_range: self.range(),
            ..Default::default()
        };
        let stage = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: the command buffer is recording, and the image is in that layout.
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                stage,
                stage,
                Default::default(),
                &[],
                &[],
                &[barrier],
            )
        };
    }

    /// Copies all texels from the buffer, or else to it.
    pub fn copy(&self, commands: vk::CommandBuffer, buffer: &Buffer, fills_image: bool) {
        let (aspect_mask, general, device) = (
            self.range().aspect_mask & !vk::ImageAspectFlags::STENCIL,
            vk::ImageLayout::GENERAL,
            self.device,
        );
        let region = [vk::BufferImageCopy {
            image_subresource: vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level: 1,
                base_array_layer: 1,
                layer_count: 1,
            },
            image_extent: vk::Extent3D { width: self.size[0], height: self.size[1], depth: 1 },
            ..Default::default()
        }];
        let transition = |from, to| self.transition(commands, from, to);
        transition(if fills_image { vk::ImageLayout::UNDEFINED } else { Self::RESTING }, general);
        // SAFETY: the buffer has room for every texel.
        unsafe {
            if fills_image {
                device.cmd_copy_buffer_to_image(commands, buffer.raw, self.raw, general, &region);
            } else {
                device.cmd_copy_image_to_buffer(commands, self.raw, general, buffer.raw, &region);
            }
        }
        transition(general, Self::RESTING);
    }
}

impl Drop for Image<'_> {
    fn drop(&mut self) {
        // SAFETY: no work on it is pending.
        unsafe {
            self.device.destroy_image(self.raw, None);
            self.device.free_memory(self.memory, None);
        }
    }
}
