//! What a kernel binds: one descriptor set, and 128 bytes of push constants.

use std::sync::Arc;

use ash::vk;

use super::{Device, VkResultExt};
use crate::plan::PUSHED_WORDS;
use crate::types::Result;

pub struct PipelineLayout {
    pub set: vk::DescriptorSetLayout,
    pub raw: vk::PipelineLayout,
    /// By binding number.
    pub descriptors: Vec<vk::DescriptorType>,
    device: Arc<Device>,
}

impl PipelineLayout {
    /// There must be no more `descriptors` than the device allows.
    pub fn new(device: &Arc<Device>, descriptors: Vec<vk::DescriptorType>) -> Result<Arc<Self>> {
        let (set, raw) = Default::default();
        let mut layout = Self { set, raw, descriptors, device: device.clone() };
        let (device, stage) = (&device.raw, vk::ShaderStageFlags::COMPUTE);

        let binding = |(&kind, at)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(at)
                .descriptor_type(kind)
                .descriptor_count(1)
                .stage_flags(stage)
        };
        let bindings: Vec<_> = layout.descriptors.iter().zip(0..).map(binding).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the bindings are within the device's limits.
        layout.set = unsafe { device.create_descriptor_set_layout(&info, None) }
            .context("vkCreateDescriptorSetLayout")?;

        let sets = [layout.set];
        let pushed =
            [vk::PushConstantRange::default().stage_flags(stage).size(4 * PUSHED_WORDS as u32)];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&pushed);
        // SAFETY: the set layout is alive, and the range is within the guaranteed limit.
        layout.raw = unsafe { device.create_pipeline_layout(&info, None) }
            .context("vkCreatePipelineLayout")?;
        Ok(Arc::new(layout))
    }
}

impl Drop for PipelineLayout {
    fn drop(&mut self) {
        // SAFETY: pipelines and descriptor sets hold their layout. Null handles are ignored.
        unsafe {
            self.device.raw.destroy_pipeline_layout(self.raw, None);
            self.device.raw.destroy_descriptor_set_layout(self.set, None);
        }
    }
}
