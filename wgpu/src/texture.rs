//! wgpu's textures as images.

use std::fmt;
use std::sync::Arc;

use restride::HostImage;
use restride::vk::ImageLayout;

use crate::first_use::FirstUse;
use crate::formats::image_usage;
use crate::resource::{Handle, Resource};
use crate::wgpu::{self, TextureUsages, TextureUses, hal::api::Vulkan};
use crate::{Context, Error, Result};

/// One level and layer of a wgpu texture, for [`Batch::read_image`](crate::Batch::read_image) and
/// [`write_image`](crate::Batch::write_image). It keeps the texture alive, and clones are cheap.
#[derive(Clone)]
pub struct Texture {
    /// Never lent to the user, who could then use it without `resource`.
    pub(crate) image: restride::Image,
    pub(crate) resource: Arc<Resource>,
    /// The layout that every run finds it in and leaves it in.
    pub(crate) layout: ImageLayout,
    texture: wgpu::Texture,
}

impl Context {
    /// Level 0 and layer 0 of a 2D texture with one sample.
    ///
    /// A read needs the usage `TEXTURE_BINDING`, or `COPY_SRC` at the cost of a copy. A write needs `STORAGE_BINDING`,
    /// or `COPY_DST` likewise. Depth needs `TEXTURE_BINDING`, and cannot be written.
    ///
    /// This makes Vulkan objects, and the first run with the result is planned anew, so keep it between frames.
    pub fn texture(&self, texture: &wgpu::Texture) -> Result<Texture> {
        self.texture_at(texture, 0, 0)
    }

    /// The same for any mip level and array layer.
    pub fn texture_at(&self, texture: &wgpu::Texture, level: u32, layer: u32) -> Result<Texture> {
        check_subresource(texture, level, layer)?;
        let format = self.formats.to_vulkan(texture.format())?;
        let (state, layout) = state_between_runs(texture)?;
        let first_uses = || Vec::from_iter(FirstUse::of_texture(self, texture, level, layer));
        let resource = Resource::new(self, Handle::Texture(texture.clone(), state), first_uses)?;

        let size = texture.size().mip_level_size(level, wgpu::TextureDimension::D2);
        // SAFETY: the guard keeps the image alive while restride makes its view. `resource` has shown that it is this
        // device's, and the description is wgpu's own. Each run checks `resource` and has wgpu put the image in
        // `layout`, which is the only one that a batch names.
        let image = unsafe {
            let guard = texture.as_hal::<Vulkan>().ok_or(Error::Destroyed { what: "texture" })?;
            let host = HostImage::new(guard.raw_handle(), format, size.width, size.height);
            let host = host.level(level).layer(layer).usage(image_usage(texture.usage()));
            self.inner.borrow_image(host)?
        };
        Ok(Texture { image, resource, layout, texture: texture.clone() })
    }
}

fn check_subresource(texture: &wgpu::Texture, level: u32, layer: u32) -> Result<()> {
    let (dimension, samples) = (texture.dimension(), texture.sample_count());
    if dimension != wgpu::TextureDimension::D2 || samples != 1 {
        return Err(Error::UnsupportedTexture { dimension, samples });
    }
    let (levels, layers) = (texture.mip_level_count(), texture.depth_or_array_layers());
    if level >= levels || layer >= layers {
        return Err(Error::NoSubresource { level, layer, levels, layers });
    }
    Ok(())
}

/// A state that the texture's usage allows, and the layout that wgpu gives it in that state.
fn state_between_runs(texture: &wgpu::Texture) -> Result<(TextureUses, ImageLayout)> {
    use {ImageLayout as Layout, TextureUsages as Usages, TextureUses as Uses};
    let choices: &[_] = if texture.format().has_depth_aspect() {
        &[(Usages::TEXTURE_BINDING, Uses::RESOURCE, Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL)]
    } else {
        &[
            (Usages::TEXTURE_BINDING, Uses::RESOURCE, Layout::SHADER_READ_ONLY_OPTIMAL),
            (Usages::STORAGE_BINDING, Uses::STORAGE_WRITE_ONLY, Layout::GENERAL),
            (Usages::COPY_SRC, Uses::COPY_SRC, Layout::TRANSFER_SRC_OPTIMAL),
            (Usages::COPY_DST, Uses::COPY_DST, Layout::TRANSFER_DST_OPTIMAL),
        ]
    };
    let chosen = choices.iter().find(|&&(usage, ..)| texture.usage().contains(usage));
    chosen.map(|&(_, state, layout)| (state, layout)).ok_or_else(|| Error::MissingUsage {
        any_of: choices.iter().map(|&(usage, ..)| usage).collect(),
    })
}

impl Texture {
    /// The texture that was borrowed. Compare it with a frame's, to learn whether to borrow that one.
    pub fn wgpu(&self) -> &wgpu::Texture {
        &self.texture
    }
}

impl fmt::Debug for Texture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.image.fmt(f)
    }
}
