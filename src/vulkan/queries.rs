//! Timestamp queries.

use std::sync::Arc;

use ash::vk;

use super::{Device, VkResultExt};
use crate::types::Result;

pub struct Queries {
    pub raw: vk::QueryPool,
    pub count: u32,
    device: Arc<Device>,
}

impl Queries {
    pub fn new(device: &Arc<Device>, count: u32) -> Result<Self> {
        let count = count.next_power_of_two();
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::TIMESTAMP)
            .query_count(count);
        // SAFETY: the device is alive, and the count is not 0.
        let raw =
            unsafe { device.raw.create_query_pool(&info, None) }.context("vkCreateQueryPool")?;
        Ok(Self { raw, count, device: device.clone() })
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        // SAFETY: a run's queries are kept until it has finished.
        unsafe { self.device.raw.destroy_query_pool(self.raw, None) };
    }
}
