//! The descriptor sets of one run.

use std::sync::Arc;

use ash::vk;

use super::pipeline_layout::PipelineLayout;
use super::{Device, VkResultExt};
use crate::types::Result;

const SETS_PER_POOL: usize = 64;

/// The sets of one layout. They are never freed, only written again.
struct Sets {
    layout: Arc<PipelineLayout>,
    all: Vec<vk::DescriptorSet>,
    used: usize,
}

pub struct Descriptors {
    pools: Vec<vk::DescriptorPool>,
    sets: Vec<Sets>,
    device: Arc<Device>,
}

impl Descriptors {
    pub fn new(device: Arc<Device>) -> Self {
        Self { pools: Vec::new(), sets: Vec::new(), device }
    }

    /// # Safety
    /// No command buffer that uses the sets may be pending, or be submitted later.
    pub unsafe fn reset(&mut self) {
        self.sets.iter_mut().for_each(|sets| sets.used = 0);
    }

    /// An unused set, pointed at `buffers` and then at `images`.
    ///
    /// # Safety
    /// There must be a range or a view that is valid to bind for each of the layout's descriptors.
    pub unsafe fn write(
        &mut self,
        layout: &Arc<PipelineLayout>,
        buffers: &[vk::DescriptorBufferInfo],
        images: &[vk::DescriptorImageInfo],
    ) -> Result<vk::DescriptorSet> {
        let at = self.position(layout);
        self.reserve(layout, self.sets[at].used + 1)?;
        let set = self.sets[at].all[self.sets[at].used];
        self.sets[at].used += 1;

        for (at, &kind) in layout.descriptors.iter().enumerate() {
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(at as u32)
                .descriptor_type(kind);
            let write = match at.checked_sub(buffers.len()) {
                Some(image) => write.image_info(&images[image..=image]),
                None => write.buffer_info(&buffers[at..=at]),
            };
            // SAFETY: nothing uses the set, and the caller vouches for the range.
            unsafe { self.device.raw.update_descriptor_sets(&[write], &[]) };
        }
        Ok(set)
    }

    /// Makes sure that there are `count` sets of a layout, used or not.
    pub fn reserve(&mut self, layout: &Arc<PipelineLayout>, count: usize) -> Result<()> {
        let at = self.position(layout);
        while self.sets[at].all.len() < count {
            let more = self.allocate(layout)?;
            self.sets[at].all.extend(more);
        }
        Ok(())
    }

    fn position(&mut self, layout: &Arc<PipelineLayout>) -> usize {
        let at = self.sets.iter().take_while(|sets| !Arc::ptr_eq(&sets.layout, layout)).count();
        if at == self.sets.len() {
            self.sets.push(Sets { layout: layout.clone(), all: Vec::new(), used: 0 });
        }
        at
    }

    fn allocate(&mut self, layout: &PipelineLayout) -> Result<Vec<vk::DescriptorSet>> {
        let size = |&ty| vk::DescriptorPoolSize { ty, descriptor_count: SETS_PER_POOL as u32 };
        let sizes: Vec<_> = layout.descriptors.iter().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(SETS_PER_POOL as u32)
            .pool_sizes(&sizes);
        // SAFETY: the device is alive.
        let pool = unsafe { self.device.raw.create_descriptor_pool(&info, None) }
            .context("vkCreateDescriptorPool")?;
        self.pools.push(pool);
        let layouts = [layout.set; SETS_PER_POOL];
        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: the pool is new, and has room for exactly these sets.
        unsafe { self.device.raw.allocate_descriptor_sets(&info) }
            .context("vkAllocateDescriptorSets")
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        for &pool in &self.pools {
            // SAFETY: a run's descriptors are kept until it has finished.
            unsafe { self.device.raw.destroy_descriptor_pool(pool, None) };
        }
    }
}
