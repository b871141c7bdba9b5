//! The Vulkan functions that a context of its own calls. Handles are numbers, and pointers are references.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::slice;

use restride::vk::{self, Handle};
use rustc_hash::FxHashMap;

use super::hardware::{ATOM_BYTES, Hardware, MAX_ALLOCATION_BYTES};
use super::machine::Machine;
use super::memory::OFFSET_BITS;
use super::shader::Shader;
use super::texels::Texel;

type Unused = *const c_void;
type Command = Box<dyn Fn(&mut Machine)>;

const DONE: vk::Result = vk::Result::SUCCESS;

#[derive(Default)]
pub struct Driver {
    pub machine: Machine,
    pub hardware: Hardware,
    /// The heap and size of each allocation.
    allocations: FxHashMap<u64, (usize, u64)>,
    last_handle: u64,
    modules: FxHashMap<u64, Rc<Shader>>,
    recorded: FxHashMap<u64, Vec<Command>>,
    /// The queue family of each command pool.
    families: FxHashMap<u64, u32>,
    /// Command buffers, each with its fence.
    pub pending: VecDeque<(u64, u64)>,
}

thread_local! {
    pub static DRIVER: RefCell<Driver> = RefCell::default();
}

impl Driver {
    fn make(&mut self, handle: &mut u64) -> vk::Result {
        self.last_handle += 1;
        *handle = self.last_handle;
        DONE
    }

    fn record(&mut self, commands: u64, command: impl Fn(&mut Machine) + 'static) {
        let recorded = self.recorded.entry(commands).or_default();
        assert!(
            self.families[&commands] == 0 || recorded.is_empty(),
            "more than a copy on the transfer queue"
        );
        recorded.push(Box::new(command));
    }

    fn is_pending(&self, fence: u64) -> bool {
        self.pending.iter().any(|&(_, other)| other == fence)
    }

    fn run_until(&mut self, fence: u64) {
        while let Some(&(last, _)) = self.pending.iter().find(|own| own.1 == fence) {
            let on_same_queue = |own: &(u64, u64)| self.families[&own.0] == self.families[&last];
            let first = self.pending.iter().position(on_same_queue).unwrap();
            let (commands, _) = self.pending.remove(first).unwrap();
            self.recorded[&commands].iter().for_each(|command| command(&mut self.machine));
            assert!(!self.machine.memory.hides_writes, "no barrier shows these writes to the host");
        }
    }
}

fn list_one<T>(count: &mut u32, list: Option<&mut T>, item: T) {
    *count = 1;
    list.into_iter().zip([item]).for_each(|(first, item)| *first = item);
}

/// # Safety
/// As for `vkGetInstanceProcAddr`.
pub unsafe extern "system" fn instance_function(
    _: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes a C string.
    find(unsafe { CStr::from_ptr(name) }.to_str().unwrap())
}

/// Defines `find`. Each body can use the thread's driver by the name that comes first.
macro_rules! functions {
    ($driver:ident; $($($name:ident)|+ ($($argument:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        fn find(name: &str) -> vk::PFN_vkVoidFunction {
            match name {
                $($(stringify!($name))|+ => {
                    #[allow(unused_variables, reason = "some bodies need no driver")]
                    extern "system" fn function($($argument: $type),*) $(-> $result)? {
                        DRIVER.with_borrow_mut(|$driver| $body)
                    }
                    // SAFETY: the caller casts it back to a signature with the same ABI.
                    Some(unsafe { transmute::<*const (), unsafe extern "system" fn()>(function as *const ()) })
                })*
                _ => None,
            }
        }
    };
}

functions! {
    driver;

    vkGetDeviceProcAddr(_: Unused, name: *const c_char) -> vk::PFN_vkVoidFunction {
        // SAFETY: the caller passes a C string.
        unsafe { instance_function(vk::Instance::null(), name) }
    }
    vkEnumerateInstanceExtensionProperties(_: Unused, count: &mut u32, _: Unused) -> vk::Result {
        *count = 0;
        DONE
    }
    vkEnumerateDeviceExtensionProperties(_: Unused, _: Unused, count: &mut u32, _: Unused) -> vk::Result {
        *count = 0;
        DONE
    }
    vkCreateInstance(_: Unused, _: Unused, made: &mut u64) -> vk::Result { driver.make(made) }
    vkEnumeratePhysicalDevices(_: Unused, count: &mut u32, list: Option<&mut u64>) -> vk::Result {
        list_one(count, list, 1);
        DONE
    }
    vkGetPhysicalDeviceProperties(_: Unused, properties: &mut vk::PhysicalDeviceProperties) {
        let limits = vk::PhysicalDeviceLimits {
            max_storage_buffer_range: u32::MAX,
            max_compute_work_group_count: [65_535; 3],
            max_compute_work_group_invocations: 256,
            max_compute_work_group_size: [256; 3],
            buffer_image_granularity: 1,
            non_coherent_atom_size: ATOM_BYTES,
            max_memory_allocation_count: driver.hardware.max_allocations,
            timestamp_period: 1.0,
            ..Default::default()
        };
        let device_type = driver.hardware.device_type;
        *properties = vk::PhysicalDeviceProperties {
            api_version: vk::API_VERSION_1_1, device_type, limits, ..Default::default()
        };
    }
    vkGetPhysicalDeviceProperties2(_: Unused, chain: &mut vk::PhysicalDeviceProperties2) {
        // SAFETY: without extensions, this is the first structure that a context asks for.
        let next = unsafe { &mut *chain.p_next.cast::<vk::PhysicalDeviceMaintenance3Properties>() };
        next.max_memory_allocation_size = MAX_ALLOCATION_BYTES;
    }
    vkGetPhysicalDeviceQueueFamilyProperties(_: Unused, count: &mut u32, list: *mut vk::QueueFamilyProperties) {
        let family = |flags| vk::QueueFamilyProperties::default().queue_flags(flags).timestamp_valid_bits(36);
        let families = [driver.hardware.queue_flags, vk::QueueFlags::TRANSFER].map(family);
        *count = 1 + u32::from(driver.hardware.has_transfer_queue);
        if !list.is_null() {
            // SAFETY: the caller has asked for the count first.
            unsafe { list.copy_from(families.as_ptr(), *count as usize) };
        }
    }
    vkGetPhysicalDeviceMemoryProperties(_: Unused, properties: &mut vk::PhysicalDeviceMemoryProperties) {
        let Hardware { memory_types, heap_bytes, .. } = &driver.hardware;
        let memory_type = |&(property_flags, heap)| vk::MemoryType { property_flags, heap_index: heap as u32 };
        let heap = |&size| vk::MemoryHeap { size, flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
        *properties = vk::PhysicalDeviceMemoryProperties::default()
            .memory_types(&memory_types.iter().map(memory_type).collect::<Vec<_>>())
            .memory_heaps(&heap_bytes.iter().map(heap).collect::<Vec<_>>());
    }
    vkGetPhysicalDeviceFormatProperties(_: Unused, format: vk::Format, properties: &mut vk::FormatProperties) {
        use vk::FormatFeatureFlags as Feature;
        let texel = Texel::of(format).filter(|_| !driver.hardware.missing_formats.contains(&format));
        let storage = |own: Texel| own.declared.map_or(Feature::empty(), |_| Feature::STORAGE_IMAGE);
        let features = texel.map_or(Feature::empty(), |own| Feature::SAMPLED_IMAGE | storage(own));
        *properties = vk::FormatProperties::default().optimal_tiling_features(features);
    }
    vkGetDeviceQueue(_: Unused, family: u32, _: u32, queue: &mut u64) { *queue = 1 + u64::from(family) }
    vkCreateCommandPool(_: Unused, info: &vk::CommandPoolCreateInfo, _: Unused, made: &mut u64) -> vk::Result {
        let result = driver.make(made);
        driver.families.insert(*made, info.queue_family_index);
        result
    }

    vkCreateDevice | vkCreateDescriptorPool | vkCreateDescriptorSetLayout | vkCreateFence
    | vkCreateQueryPool
    | vkCreatePipelineCache | vkCreatePipelineLayout(_: Unused, _: Unused, _: Unused, made: &mut u64) -> vk::Result {
        driver.make(made)
    }
    vkDestroyInstance | vkDestroyDevice(_: Unused, _: Unused) {}
    vkDestroyDescriptorPool | vkDestroyDescriptorSetLayout | vkDestroyFence | vkDestroyPipelineCache
    | vkDestroyQueryPool | vkDestroyPipelineLayout(_: Unused, _: u64, _: Unused) {}

    vkAllocateMemory(_: Unused, info: &vk::MemoryAllocateInfo, _: Unused, made: &mut u64) -> vk::Result {
        let (flags, heap) = driver.hardware.memory_types[info.memory_type_index as usize];
        assert!(driver.allocations.len() < driver.hardware.max_allocations as usize, "too many allocations");
        let used: u64 = driver.allocations.values().filter(|own| own.0 == heap).map(|own| own.1).sum();
        if used + info.allocation_size > driver.hardware.heap_bytes[heap] {
            return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        }
        *made = driver.machine.memory.allocate(info.allocation_size, flags);
        driver.allocations.insert(*made, (heap, info.allocation_size));
        DONE
    }
    vkFreeMemory(_: Unused, memory: u64, _: Unused) {
        driver.allocations.remove(&memory);
        driver.machine.memory.free(memory)
    }
    vkInvalidateMappedMemoryRanges(_: Unused, _: u32, range: &vk::MappedMemoryRange) -> vk::Result {
        assert!((range.offset | range.size).is_multiple_of(ATOM_BYTES), "a range of parts of atoms");
        driver.machine.memory.invalidate(range.memory.as_raw(), range.offset..range.offset + range.size);
        DONE
    }
    vkMapMemory(_: Unused, memory: u64, _: u64, _: u64, _: u32, mapped: &mut *const Cell<u32>) -> vk::Result {
        *mapped = driver.machine.memory.map(memory);
        DONE
    }
    vkUnmapMemory(_: Unused, _: u64) {}
    vkCreateBuffer(_: Unused, info: &vk::BufferCreateInfo, _: Unused, made: &mut u64) -> vk::Result {
        let is_shared = info.sharing_mode == vk::SharingMode::CONCURRENT && info.queue_family_index_count == 2;
        assert_eq!(is_shared, driver.hardware.has_transfer_queue, "a buffer that only one family may use");
        let result = driver.make(made);
        driver.machine.buffers.insert(*made, 0..info.size);
        result
    }
    vkDestroyBuffer(_: Unused, buffer: u64, _: Unused) { driver.machine.buffers.remove(&buffer); }
    vkGetBufferMemoryRequirements(_: Unused, buffer: u64, needs: &mut vk::MemoryRequirements) {
        let size = driver.machine.buffers[&buffer].end;
        *needs = vk::MemoryRequirements { size, alignment: 256, memory_type_bits: u32::MAX };
    }
    vkBindBufferMemory(_: Unused, buffer: u64, memory: u64, offset: u64) -> vk::Result {
        let start = memory << OFFSET_BITS | offset;
        driver.machine.buffers.entry(buffer).and_modify(|it| *it = start..start + it.end);
        DONE
    }

    vkCreateImageView(_: Unused, info: &vk::ImageViewCreateInfo, _: Unused, made: &mut u64) -> vk::Result {
        let result = driver.make(made);
        driver.machine.views.insert(*made, info.image.as_raw());
        result
    }
    vkDestroyImageView(_: Unused, view: u64, _: Unused) { driver.machine.views.remove(&view); }

    vkCreateShaderModule(_: Unused, info: &vk::ShaderModuleCreateInfo, _: Unused, made: &mut u64) -> vk::Result {
        // SAFETY: that many bytes of code are there.
        let (code, result) = (unsafe { slice::from_raw_parts(info.p_code, info.code_size / 4) }, driver.make(made));
        driver.modules.insert(*made, Rc::new(Shader::new(code)));
        result
    }
    vkDestroyShaderModule(_: Unused, module: u64, _: Unused) { driver.modules.remove(&module); }
    vkCreateComputePipelines(
        _: Unused, _: u64, _: u32, info: &vk::ComputePipelineCreateInfo, _: Unused, made: &mut u64
    ) -> vk::Result {
        let result = driver.make(made);
        driver.machine.pipelines.insert(*made, driver.modules[&info.stage.module.as_raw()].clone());
        result
    }
    vkDestroyPipeline(_: Unused, pipeline: u64, _: Unused) { driver.machine.pipelines.remove(&pipeline); }
    vkAllocateDescriptorSets(_: Unused, info: &vk::DescriptorSetAllocateInfo, made: *mut u64) -> vk::Result {
        // SAFETY: there is room for that many.
        let sets = unsafe { slice::from_raw_parts_mut(made, info.descriptor_set_count as usize) };
        sets.iter_mut().fold(DONE, |_, set| driver.make(set))
    }
    vkUpdateDescriptorSets(_: Unused, _: u32, write: &vk::WriteDescriptorSet, _: u32, _: Unused) {
        let place = (write.dst_set.as_raw(), write.dst_binding);
        // SAFETY: a context writes one buffer or one image at a time.
        match unsafe { (write.p_buffer_info.as_ref(), write.p_image_info.as_ref()) } {
            (_, Some(&image)) => _ = driver.machine.image_descriptors.insert(place, (write.descriptor_type, image)),
            (buffer, None) => _ = driver.machine.descriptors.insert(place, *buffer.unwrap()),
        }
    }

    // A pool has one command buffer, so the two share a handle.
    vkAllocateCommandBuffers(_: Unused, info: &vk::CommandBufferAllocateInfo, made: &mut u64) -> vk::Result {
        *made = info.command_pool.as_raw();
        DONE
    }
    vkDestroyCommandPool(_: Unused, pool: u64, _: Unused) {
        driver.recorded.remove(&pool);
        driver.families.remove(&pool);
    }
    vkResetCommandPool(_: Unused, pool: u64, _: u32) -> vk::Result {
        driver.recorded.insert(pool, Vec::new());
        DONE
    }
    vkBeginCommandBuffer(_: u64, _: Unused) -> vk::Result { DONE }
    vkEndCommandBuffer(_: u64) -> vk::Result { DONE }
    vkCmdPipelineBarrier(
        commands: u64, after: vk::PipelineStageFlags, before: vk::PipelineStageFlags, _: u32, _: u32,
        memory: *const vk::MemoryBarrier<'static>, _: u32, _: Unused, images: u32, image: *const vk::ImageMemoryBarrier<'static>
    ) {
        // SAFETY: a context's barrier is either one for all memory, or one for an image.
        let (memory, image) = unsafe { if images == 0 { (Some(*memory), None) } else { (None, Some(*image)) } };
        driver.record(commands, move |machine| {
            memory.into_iter().for_each(|memory| machine.barrier(after, before, memory));
            image.into_iter().for_each(|image| machine.image_barrier(after & before, image));
        });
    }
    vkCmdCopyImageToBuffer(commands: u64, image: u64, layout: vk::ImageLayout, to: vk::Buffer, _: u32, region: &vk::BufferImageCopy) {
        let region = *region;
        driver.record(commands, move |machine| machine.copy_image((image, layout), to, region, vk::ImageUsageFlags::TRANSFER_SRC));
    }
    vkCmdCopyBufferToImage(commands: u64, from: vk::Buffer, image: u64, layout: vk::ImageLayout, _: u32, region: &vk::BufferImageCopy) {
        let region = *region;
        driver.record(commands, move |machine| machine.copy_image((image, layout), from, region, vk::ImageUsageFlags::TRANSFER_DST));
    }
    vkCmdCopyBuffer(commands: u64, from: vk::Buffer, to: vk::Buffer, count: u32, regions: *const vk::BufferCopy) {
        // SAFETY: there are that many.
        let regions = unsafe { slice::from_raw_parts(regions, count as usize) }.to_vec();
        driver.record(commands, move |machine| machine.copy(from, to, &regions));
    }
    vkCmdFillBuffer(commands: u64, buffer: vk::Buffer, offset: u64, size: u64, word: u32) {
        driver.record(commands, move |machine| machine.fill(buffer, offset, size, word));
    }
    vkCmdResetQueryPool(_: u64, _: u64, _: u32, _: u32) {}
    vkCmdWriteTimestamp(_: u64, _: u32, _: u64, _: u32) {}
    // Timestamps are a microsecond apart, and wrap after the second.
    vkCmdCopyQueryPoolResults(commands: u64, _: u64, _: u32, count: u32, buffer: vk::Buffer, offset: u64, _: u64, _: u32) {
        for query in 0..count {
            let is_lost = driver.hardware.lost_queries.contains(&query);
            let tick = if is_lost { 0 } else { ((1 << 36) - 1500 + 1000 * u64::from(query)) % (1 << 36) };
            driver.record(commands, move |machine| machine.store(buffer, offset + 8 * u64::from(query), tick));
        }
    }
    vkCmdBindPipeline(commands: u64, _: u32, pipeline: u64) {
        driver.record(commands, move |machine| machine.pipeline = pipeline);
    }
    vkCmdBindDescriptorSets(commands: u64, _: u32, _: u64, _: u32, _: u32, set: &u64, _: u32, _: Unused) {
        let set = *set;
        driver.record(commands, move |machine| machine.set = set);
    }
    vkCmdPushConstants(commands: u64, _: u64, _: u32, _: u32, _: u32, bytes: &[u8; 128]) {
        let pushed = bytemuck::pod_read_unaligned(bytes);
        driver.record(commands, move |machine| machine.pushed = pushed);
    }
    vkCmdDispatch(commands: u64, x: u32, y: u32, _: u32) {
        driver.record(commands, move |machine| machine.dispatch([x, y]));
    }
    vkCmdDispatchIndirect(commands: u64, buffer: vk::Buffer, offset: u64) {
        driver.record(commands, move |machine| machine.dispatch_indirect(buffer, offset));
    }

    vkQueueSubmit(queue: usize, _: u32, info: &vk::SubmitInfo, fence: u64) -> vk::Result {
        // SAFETY: a context submits one command buffer at a time.
        let commands = unsafe { *info.p_command_buffers }.as_raw();
        assert_eq!(driver.families[&commands] as usize + 1, queue, "commands of another queue's family");
        driver.pending.push_back((commands, fence));
        DONE
    }
    vkResetFences(_: Unused, _: u32, _: Unused) -> vk::Result { DONE }
    vkGetFenceStatus(_: Unused, fence: u64) -> vk::Result {
        if driver.is_pending(fence) { vk::Result::NOT_READY } else { DONE }
    }
    vkWaitForFences(_: Unused, _: u32, fence: &u64, _: u32, timeout: u64) -> vk::Result {
        if timeout != u64::MAX && driver.is_pending(*fence) {
            return vk::Result::TIMEOUT;
        }
        catch_unwind(AssertUnwindSafe(|| driver.run_until(*fence))).map_or(vk::Result::ERROR_DEVICE_LOST, |()| DONE)
    }
}
