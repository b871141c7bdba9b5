//! Timestamp queries.

use std::sync::Arc;
use std::time::Duration;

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

/// How a device's timestamps count.
pub struct Clock {
    /// Their valid bits.
    pub mask: u64,
    /// The nanoseconds of a tick.
    pub period: f64,
}

impl Clock {
    /// The time from each timestamp to the next.
    ///
    /// MoltenVK may give 0 for one that it did not take. That one, or one that goes backwards, ends an interval of no
    /// time, and the next interval begins at the last that was good.
    pub fn intervals(&self, ticks: &[u64]) -> Vec<Duration> {
        let mut last = None;
        let interval = |&tick: &u64| {
            let elapsed = last.map_or(0, |last| tick.wrapping_sub(last) & self.mask);
            let is_good = tick != 0 && elapsed <= self.mask / 2;
            last = if is_good { Some(tick) } else { last };
            Duration::from_nanos(if is_good { (elapsed as f64 * self.period) as u64 } else { 0 })
        };
        ticks.iter().map(interval).skip(1).collect()
    }
}
