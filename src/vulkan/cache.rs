//! The driver's pipeline cache, and saving it with the list of our pipelines' keys.
//!
//! A file is a checksum, the number of keys, the keys, and the driver's data. The checksum also
//! covers the device, its driver and our shaders, so one test finds both damage and a foreign file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk;

use super::{Device, VkResultExt};
use crate::plan::{PipelineKey, Shader};
use crate::types::Result;

/// A key in a file: its shader's number, and its constants.
type Entry = [u32; 1 + PipelineKey::CONSTANTS];

pub struct PipelineCache {
    /// Compiling may share it, but merging into it may not.
    raw: RwLock<vk::PipelineCache>,
    device: Arc<Device>,
}

impl PipelineCache {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        // SAFETY: there is no data.
        unsafe { Self::with_data(device, &[]) }
    }

    /// # Safety
    /// `data` must be empty, or come from `vkGetPipelineCacheData`.
    unsafe fn with_data(device: &Arc<Device>, data: &[u8]) -> Result<Self> {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        // SAFETY: as the caller promises.
        let raw = unsafe { device.raw.create_pipeline_cache(&info, None) }
            .context("vkCreatePipelineCache")?;
        Ok(Self { raw: RwLock::new(raw), device: device.clone() })
    }

    pub fn with<T>(&self, work: impl FnOnce(vk::PipelineCache) -> T) -> T {
        work(*self.raw.read().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn save(&self, keys: &[PipelineKey]) -> Result<Vec<u8>> {
        let mut words = vec![keys.len() as u32];
        for key in keys {
            words.push(key.shader.number());
            words.extend(key.constants);
        }
        // SAFETY: the cache is alive, and nothing is being merged into it.
        let data = self.with(|cache| unsafe { self.device.raw.get_pipeline_cache_data(cache) });
        let body =
            [bytemuck::cast_slice(&words), &data.context("vkGetPipelineCacheData")?[..]].concat();
        Ok([&self.checksum(&body)[..], &body].concat())
    }

    /// Adds a file's data to the cache and returns its keys, unless it is damaged or foreign.
    pub fn load(&self, file: &[u8]) -> Result<Option<Vec<PipelineKey>>> {
        let Some((keys, data)) = self.parse(file) else { return Ok(None) };
        // SAFETY: Vulkan wants the data that this driver gave `save`. The checksum rules out damage and another driver's
        // file. That nobody forges one is the caller's concern, as `load_pipeline_cache` says.
        let loaded = unsafe { Self::with_data(&self.device, data) }?;
        let own = self.raw.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: both caches are alive, and the lock makes the destination this thread's alone.
        let merge = |loaded| unsafe { self.device.raw.merge_pipeline_caches(*own, &[loaded]) };
        loaded.with(merge).context("vkMergePipelineCaches")?;
        Ok(Some(keys))
    }

    fn parse<'a>(&self, file: &'a [u8]) -> Option<(Vec<PipelineKey>, &'a [u8])> {
        let (_, body) =
            file.split_first_chunk().filter(|(sum, body)| **sum == self.checksum(body))?;
        let (count, rest) = body.split_first_chunk()?;
        let (entries, data) =
            rest.split_at_checked(u32::from_ne_bytes(*count) as usize * size_of::<Entry>())?;
        let key = |entry| {
            let [shader, constants @ ..]: Entry = bytemuck::pod_read_unaligned(entry);
            Some(PipelineKey { shader: Shader::all().nth(shader as usize)?, constants })
        };
        Some((entries.chunks(size_of::<Entry>()).map(key).collect::<Option<_>>()?, data))
    }

    /// The hash may differ between Rust releases, which only discards a cache.
    fn checksum(&self, body: &[u8]) -> [u8; 8] {
        let (mut hasher, of) = (DefaultHasher::new(), &self.device.adapter.properties);
        (of.vendor_id, of.device_id, of.driver_version, of.pipeline_cache_uuid).hash(&mut hasher);
        Shader::all().for_each(|shader| shader.spirv().hash(&mut hasher));
        body.hash(&mut hasher);
        hasher.finish().to_ne_bytes()
    }
}

impl Drop for PipelineCache {
    fn drop(&mut self) {
        // SAFETY: pipelines do not need the cache that they came from.
        self.with(|cache| unsafe { self.device.raw.destroy_pipeline_cache(cache, None) });
    }
}
