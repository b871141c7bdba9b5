//! A host's image with what we know of it, and our view of it.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Feature, ImageUsageFlags as Usage};

use super::host::ImageFormat;
use super::{Device, HostImage, Runtime, VkResultExt};
use crate::graph::{ImageLayout, ImageWay};
use crate::types::{Error, Fault, Result};

const NO_DEPTH_COPY: Error = Error::Unsupported {
    what: "way to copy depth without a queue for graphics; state the usage SAMPLED",
};

struct View {
    raw: vk::ImageView,
    device: Arc<Device>,
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: a run holds its images until it has finished. A view may outlive the image that it was made of.
        unsafe { self.device.raw.destroy_image_view(self.raw, None) };
    }
}

#[derive(Clone)]
pub struct LentImage {
    pub host: HostImage,
    pub format: ImageFormat,
    /// Set, to a number of its own, if it has no handle and only stands for an image.
    pub placeholder: Option<u64>,
    /// Those of `SAMPLED` and `STORAGE` that both the image and its format have.
    shader_usage: Usage,
    /// Only a queue for graphics may copy a depth.
    can_copy: bool,
    view: Option<Arc<View>>,
}

impl LentImage {
    /// # Safety
    /// Unless it is a placeholder, the image must be alive, and as `host` describes it.
    pub unsafe fn new(
        runtime: &Runtime,
        host: HostImage,
        format: ImageFormat,
        placeholder: Option<u64>,
    ) -> Result<Self> {
        let device = &runtime.device;
        // SAFETY: the adapter comes from this instance, and Vulkan 1.0 has the format.
        let own = unsafe {
            device
                .instance
                .raw
                .get_physical_device_format_properties(device.adapter.raw, host.format)
        };
        let features = own.optimal_tiling_features | own.linear_tiling_features;
        if features.is_empty() {
            return Err(Error::Unsupported { what: format.any_use });
        }
        let can_store =
            features.contains(Feature::STORAGE_IMAGE) && format.texel.storage_format().is_some();
        let ways = [
            (Usage::SAMPLED, features.contains(Feature::SAMPLED_IMAGE)),
            (Usage::STORAGE, can_store),
        ];
        let offered =
            ways.into_iter().filter(|way| way.1).fold(Usage::empty(), |all, way| all | way.0);
        let mut lent = Self {
            host,
            format,
            placeholder,
            shader_usage: offered & host.usage.unwrap_or_default(),
            can_copy: device.adapter.has_graphics || format.aspects == vk::ImageAspectFlags::COLOR,
            view: None,
        };
        if placeholder.is_some() || lent.shader_usage.is_empty() {
            return Ok(lent);
        }

        let mut usage = vk::ImageViewUsageCreateInfo::default().usage(lent.shader_usage);
        let info = vk::ImageViewCreateInfo::default()
            .image(host.raw)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(host.format)
            .subresource_range(lent.subresource(format.aspect()))
            .push_next(&mut usage);
        device.check_alive()?;
        // SAFETY: as the caller promises, and both the image and its format have that usage.
        let raw =
            unsafe { device.raw.create_image_view(&info, None) }.context("vkCreateImageView")?;
        lent.view = Some(Arc::new(View { raw, device: device.clone() }));
        Ok(lent)
    }

    /// A shader's own access if the image allows that, and otherwise a transfer.
    pub fn way(&self, writes: bool) -> Result<ImageWay> {
        let only_storage = self
            .host
            .usage
            .is_some_and(|own| own & (Usage::STORAGE | Usage::TRANSFER_DST) == Usage::STORAGE);
        match writes {
            false if self.shader_usage.contains(Usage::SAMPLED) => Ok(ImageWay::Sample),
            false if !self.can_copy => Err(NO_DEPTH_COPY),
            false => Ok(ImageWay::CopyFrom),
            true if self.format.aspects != vk::ImageAspectFlags::COLOR => {
                Err(Error::Unsupported { what: self.format.writing })
            }
            true if self.shader_usage.contains(Usage::STORAGE) => Ok(ImageWay::Store),
            true if only_storage => Err(Error::Unsupported { what: self.format.storage }),
            true => Ok(ImageWay::CopyTo),
        }
    }

    /// Refuses a way, or a layout before or after it, that the image does not allow.
    pub fn check_use(&self, way: ImageWay, layouts: [ImageLayout; 2]) -> Result<(), Fault> {
        let needed = match way {
            ImageWay::Sample => Usage::SAMPLED,
            ImageWay::Store => Usage::STORAGE,
            ImageWay::CopyFrom => Usage::TRANSFER_SRC,
            ImageWay::CopyTo => Usage::TRANSFER_DST,
        };
        if !(way.is_transfer() || self.shader_usage.contains(needed)) {
            return Err(Fault::MissingImageUsage { usage: format!("{needed:?}") });
        }
        self.host.check_usage(needed, layouts.map(|own| vk::ImageLayout::from_raw(own.0)))
    }

    /// Whether the two were made from one description.
    pub fn is(&self, other: &Self) -> bool {
        (self.host, self.placeholder) == (other.host, other.placeholder)
    }

    /// Whether the two are one level and layer, which has one layout at a time.
    pub fn is_same_subresource(&self, other: &Self) -> bool {
        let identity = |Self { host, placeholder, .. }: &Self| {
            (host.raw, host.level, host.layer, *placeholder)
        };
        identity(self) == identity(other)
    }

    pub(super) fn view(&self) -> vk::ImageView {
        self.view.as_ref().map_or(vk::ImageView::null(), |view| view.raw)
    }

    pub(super) fn subresource(
        &self,
        aspect_mask: vk::ImageAspectFlags,
    ) -> vk::ImageSubresourceRange {
        let (base_mip_level, base_array_layer) = (self.host.level, self.host.layer);
        vk::ImageSubresourceRange {
            aspect_mask,
            base_mip_level,
            level_count: 1,
            base_array_layer,
            layer_count: 1,
        }
    }
}
