//! The descriptor sets of one command buffer.

use std::sync::Arc;

use ash::vk;

use super::Named;
use super::device::Device;
use super::pipelines::DESCRIPTORS;
use crate::Result;

const SETS_PER_POOL: usize = 64;

/// All sets have one layout, so they are never freed, only written again.
pub struct Descriptors {
    pools: Vec<vk::DescriptorPool>,
    sets: Vec<vk::DescriptorSet>,
    device: Arc<Device>,
}

impl Descriptors {
    pub fn new(device: Arc<Device>) -> Self {
        Self { pools: Vec::new(), sets: Vec::new(), device }
    }

    /// Points the `index`th set at `buffers`.
    ///
    /// # Safety
    /// No pending or recording command buffer may use that set, and the ranges must be valid to bind.
    pub unsafe fn write(
        &mut self,
        index: usize,
        layout: vk::DescriptorSetLayout,
        buffers: &[vk::DescriptorBufferInfo; DESCRIPTORS.len()],
    ) -> Result<vk::DescriptorSet> {
        while index >= self.sets.len() {
            self.grow(layout)?;
        }
        let writes: [_; DESCRIPTORS.len()] = std::array::from_fn(|at| {
            vk::WriteDescriptorSet::default()
                .dst_set(self.sets[index])
                .dst_binding(at as u32)
                .descriptor_type(DESCRIPTORS[at])
                .buffer_info(&buffers[at..=at])
        });
        // SAFETY: the caller's promises are this call's requirements.
        unsafe { self.device.raw.update_descriptor_sets(&writes, &[]) };
        Ok(self.sets[index])
    }

    fn grow(&mut self, layout: vk::DescriptorSetLayout) -> Result<()> {
        let sizes = DESCRIPTORS
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: SETS_PER_POOL as u32 });
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(SETS_PER_POOL as u32)
            .pool_sizes(&sizes);
        // SAFETY: the device is alive.
        let pool = unsafe { self.device.raw.create_descriptor_pool(&info, None) }
            .of("vkCreateDescriptorPool")?;
        self.pools.push(pool);
        let layouts = [layout; SETS_PER_POOL];
        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: the pool is new, and has room for exactly these sets.
        self.sets.extend(
            unsafe { self.device.raw.allocate_descriptor_sets(&info) }
                .of("vkAllocateDescriptorSets")?,
        );
        Ok(())
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        for &pool in &self.pools {
            // SAFETY: the queue keeps a command buffer's descriptors until it has finished.
            unsafe { self.device.raw.destroy_descriptor_pool(pool, None) };
        }
    }
}
