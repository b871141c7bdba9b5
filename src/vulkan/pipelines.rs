//! Pipelines: ours, each made on first use, and the caller's.

use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk;
use rustc_hash::FxHashMap;

use super::cache::PipelineCache;
use super::pipeline_layout::PipelineLayout;
use super::{Device, VkResultExt, lock};
use crate::plan::PipelineKey;
use crate::types::Result;

const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

pub struct Pipeline {
    pub(super) raw: vk::Pipeline,
    pub(super) layout: Arc<PipelineLayout>,
    device: Arc<Device>,
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: work in flight holds the caller's pipelines, and the runtime outlasts it with ours.
        unsafe { self.device.raw.destroy_pipeline(self.raw, None) };
    }
}

/// A compute shader, and the values of its specialisation constants by id.
pub struct ShaderSource<'a> {
    pub spirv: &'a [u32],
    pub entry_point: &'a CStr,
    pub constants: &'a [(u32, u32)],
    /// If set, subgroups are full and of this size, which the device must allow.
    pub subgroup_size: Option<u32>,
}

pub struct Pipelines {
    compiled: Mutex<FxHashMap<PipelineKey, Arc<Pipeline>>>,
    layouts: Mutex<FxHashMap<Vec<vk::DescriptorType>, Arc<PipelineLayout>>>,
    /// Those of our own kernels, by [`PipelineKey::images`].
    own_layouts: [OnceLock<Arc<PipelineLayout>>; 4],
    cache: PipelineCache,
    device: Arc<Device>,
}

impl Pipelines {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let (compiled, layouts, own_layouts) = Default::default();
        let pipelines =
            Self { compiled, layouts, own_layouts, cache: PipelineCache::new(&device)?, device };
        pipelines.own_layout(0)?;
        Ok(pipelines)
    }

    /// Four storage buffers, which is all that Vulkan guarantees, the parameters' overflow, and then any images.
    pub(super) fn own_layout(&self, images: usize) -> Result<&Arc<PipelineLayout>> {
        use vk::DescriptorType as Type;
        if let Some(known) = self.own_layouts[images].get() {
            return Ok(known);
        }
        let mut descriptors = vec![STORAGE, STORAGE, STORAGE, STORAGE, Type::UNIFORM_BUFFER];
        descriptors.extend([Type::SAMPLED_IMAGE].into_iter().filter(|_| images & 1 != 0));
        descriptors.extend([Type::STORAGE_IMAGE].into_iter().filter(|_| images & 2 != 0));
        let layout = self.layout(descriptors)?;
        Ok(self.own_layouts[images].get_or_init(|| layout))
    }

    fn layout(&self, descriptors: Vec<vk::DescriptorType>) -> Result<Arc<PipelineLayout>> {
        let known = lock(&self.layouts).get(&descriptors).cloned();
        let layout =
            known.map_or_else(|| PipelineLayout::new(&self.device, descriptors.clone()), Ok)?;
        Ok(lock(&self.layouts).entry(descriptors).or_insert(layout).clone())
    }

    pub fn count(&self) -> usize {
        lock(&self.compiled).len()
    }

    pub fn has(&self, key: &PipelineKey) -> bool {
        lock(&self.compiled).contains_key(key)
    }

    pub fn get(&self, key: &PipelineKey) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = lock(&self.compiled).get(key) {
            return Ok(pipeline.clone());
        }
        let source = ShaderSource {
            spirv: &key.specialised(),
            entry_point: c"main",
            constants: &[],
            subgroup_size: None,
        };
        let layout = self.own_layout(key.images())?.clone();
        log::debug!("compiling {} with {:?}", key.shader.name(), key.constants);
        // Compiling is slow, so other threads go on meanwhile, and one of them may get there first.
        // SAFETY: the code is shaderc's, for Vulkan 1.1, and has this layout. The planner chooses a kernel that needs
        // an optional feature only where the device has it enabled.
        let pipeline = unsafe { self.compile(&source, layout) }?;
        Ok(lock(&self.compiled).entry(*key).or_insert(pipeline).clone())
    }

    /// # Safety
    /// The shader must be valid on this device, with no resource but that many storage buffers in set
    /// 0 and push constants, and the device must allow that many.
    pub unsafe fn compile_foreign(
        &self,
        source: &ShaderSource,
        bindings: usize,
    ) -> Result<Arc<Pipeline>> {
        // A kernel that takes only addresses gets a binding that it ignores, since a pool cannot be empty.
        let layout = self.layout(vec![STORAGE; bindings.max(1)])?;
        // SAFETY: as the caller promises.
        unsafe { self.compile(source, layout) }
    }

    pub fn save(&self) -> Result<Vec<u8>> {
        self.device.check_alive()?;
        let keys: Vec<_> = lock(&self.compiled).keys().copied().collect();
        self.cache.save(&keys)
    }

    /// Whether the file suits this device and build. If so, its kernels are compiled.
    pub fn load(&self, file: &[u8]) -> Result<bool> {
        self.device.check_alive()?;
        let Some(keys) = self.cache.load(file)? else {
            log::warn!(
                "ignoring a pipeline cache that is damaged, or not for this device and release"
            );
            return Ok(false);
        };
        // The context that saved it may have had other features.
        let features = self.device.features;
        let mut usable = keys.iter().filter(|key| {
            (features.device_addresses || !key.shader.is_by_address())
                && (features.float_atomics || !key.shader.adds_floats_atomically())
        });
        usable.try_for_each(|key| self.get(key).map(drop)).map(|()| true)
    }

    /// # Safety
    /// The shader must be valid on this device, and match the layout.
    unsafe fn compile(
        &self,
        source: &ShaderSource,
        layout: Arc<PipelineLayout>,
    ) -> Result<Arc<Pipeline>> {
        self.device.check_alive()?;
        let device = &self.device.raw;
        let info = vk::ShaderModuleCreateInfo::default().code(source.spirv);
        // SAFETY: as the caller promises.
        let module =
            unsafe { device.create_shader_module(&info, None) }.context("vkCreateShaderModule")?;

        let entry = |(id, offset)| vk::SpecializationMapEntry { constant_id: id, offset, size: 4 };
        let ids = source.constants.iter().map(|&(id, _)| id);
        let entries: Vec<_> = ids.zip((0..).step_by(4)).map(entry).collect();
        let values: Vec<u32> = source.constants.iter().map(|&(_, value)| value).collect();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::cast_slice(&values));
        let mut subgroups = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(source.entry_point)
            .specialization_info(&constants);
        if let Some(size) = source.subgroup_size {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            // Otherwise it is the device's only size.
            if self.device.adapter.can_require_subgroup_size {
                subgroups.required_subgroup_size = size;
                stage = stage.push_next(&mut subgroups);
            }
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.raw);
        // SAFETY: as the caller promises, and a pipeline does not need its module afterwards.
        let created = self.cache.with(|cache| unsafe {
            let created = device.create_compute_pipelines(cache, &[info], None);
            device.destroy_shader_module(module, None);
            created
        });
        let raw = created.map_err(|(_, code)| code).context("vkCreateComputePipelines")?[0];
        Ok(Arc::new(Pipeline { raw, layout, device: self.device.clone() }))
    }
}
