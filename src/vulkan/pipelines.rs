//! The one layout that all kernels share, and their pipelines, each made on first use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use ash::vk;

use super::device::Device;
use super::{Named, lock};
use crate::Result;
use crate::plan::{Kernel, PUSHED_WORDS};

/// Four storage buffers, which is all that Vulkan guarantees, and then the parameters' overflow.
pub const DESCRIPTORS: [vk::DescriptorType; 5] = {
    let storage = vk::DescriptorType::STORAGE_BUFFER;
    [storage, storage, storage, storage, vk::DescriptorType::UNIFORM_BUFFER]
};

pub struct Pipelines {
    pub set_layout: vk::DescriptorSetLayout,
    pub layout: vk::PipelineLayout,
    compiled: Mutex<HashMap<Kernel, vk::Pipeline>>,
    device: Arc<Device>,
}

impl Pipelines {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let (set_layout, layout) = Default::default();
        let mut pipelines = Self { set_layout, layout, compiled: Mutex::default(), device };
        let (device, stage) = (&pipelines.device.raw, vk::ShaderStageFlags::COMPUTE);

        let binding = |(kind, at)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(at)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let bindings: Vec<_> = DESCRIPTORS.into_iter().zip(0..).map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings are within the guaranteed limits.
        pipelines.set_layout = unsafe { device.create_descriptor_set_layout(&info, None) }
            .of("vkCreateDescriptorSetLayout")?;

        let (sets, pushed) = (
            [pipelines.set_layout],
            [vk::PushConstantRange::default().stage_flags(stage).size(4 * PUSHED_WORDS as u32)],
        );
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&pushed);
        // SAFETY: the set layout is alive, and the range is within the guaranteed limit.
        pipelines.layout =
            unsafe { device.create_pipeline_layout(&info, None) }.of("vkCreatePipelineLayout")?;
        Ok(pipelines)
    }

    pub fn count(&self) -> usize {
        lock(&self.compiled).len()
    }

    pub fn get(&self, kernel: &Kernel) -> Result<vk::Pipeline> {
        if let Some(&pipeline) = lock(&self.compiled).get(kernel) {
            return Ok(pipeline);
        }
        // Compiling is slow, so other threads go on meanwhile, and one of them may get there first.
        let pipeline = self.compile(kernel)?;
        let kept = *lock(&self.compiled).entry(*kernel).or_insert(pipeline);
        if kept != pipeline {
            // SAFETY: nobody else has seen this pipeline.
            unsafe { self.device.raw.destroy_pipeline(pipeline, None) };
        }
        Ok(kept)
    }

    fn compile(&self, kernel: &Kernel) -> Result<vk::Pipeline> {
        let device = &self.device.raw;
        let code: Vec<u32> = bytemuck::pod_collect_to_vec(kernel.shader.spirv());
        // SAFETY: the code is shaderc's, for Vulkan 1.1 with no optional feature.
        let module = unsafe {
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
        };
        let module = module.of("vkCreateShaderModule")?;

        let entry = |constant_id| vk::SpecializationMapEntry {
            constant_id,
            offset: 4 * constant_id,
            size: 4,
        };
        let entries: Vec<_> = (0..kernel.constants.len() as u32).map(entry).collect();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::bytes_of(&kernel.constants));
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main")
            .specialization_info(&constants);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout);
        // SAFETY: every kernel uses this layout, and a pipeline does not need its module afterwards.
        let created = unsafe {
            let created = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            device.destroy_shader_module(module, None);
            created
        };
        Ok(created.map_err(|(_, code)| code).of("vkCreateComputePipelines")?[0])
    }
}

impl Drop for Pipelines {
    fn drop(&mut self) {
        let device = &self.device.raw;
        // SAFETY: the runtime drops its queue first, which waits for all work. Null handles are ignored.
        unsafe {
            lock(&self.compiled)
                .values()
                .for_each(|&pipeline| device.destroy_pipeline(pipeline, None));
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
