//! How a batch uses a texture.

use restride::vk::ImageLayout;
use restride::{Extent, Srgb};

/// [`restride::ImageOptions`] without the layouts, which this crate chooses. The methods mean the same.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ImageOptions {
    rectangle: Option<Rectangle>,
    channels: Option<usize>,
    channels_first: bool,
    scale: Option<[f32; 4]>,
    bias: Option<[f32; 4]>,
    srgb: Option<Srgb>,
    clamp: Option<[f32; 2]>,
}

#[derive(Clone, Copy, Debug)]
enum Rectangle {
    Fixed([u32; 4]),
    Varying([Extent; 4]),
}

impl ImageOptions {
    /// All of a texture. The tensor is `[height, width, channels]`, and has the texels' own values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this rectangle of the texture.
    pub fn rectangle(self, x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { rectangle: Some(Rectangle::Fixed([x, y, width, height])), ..self }
    }

    /// A rectangle that each run chooses, through [`restride::Batch::length`]s. A run may then take a texture of
    /// another size.
    pub fn rectangle_varying(
        self,
        x: impl Into<Extent>,
        y: impl Into<Extent>,
        width: impl Into<Extent>,
        height: impl Into<Extent>,
    ) -> Self {
        let sides = [x.into(), y.into(), width.into(), height.into()];
        Self { rectangle: Some(Rectangle::Varying(sides)), ..self }
    }

    /// The tensor has only this many of red, green, blue and alpha.
    pub fn channels(self, channels: usize) -> Self {
        Self { channels: Some(channels), ..self }
    }

    /// Whether the tensor is `[channels, height, width]`.
    pub fn channels_first(self, channels_first: bool) -> Self {
        Self { channels_first, ..self }
    }

    /// Multiplies red, green, blue and alpha, in either direction. An 8-bit texel runs from 0 to 255.
    pub fn scale(self, scale: [f32; 4]) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// Adds to each channel, after the scale.
    pub fn bias(self, bias: [f32; 4]) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Applies the sRGB curve or its inverse to the colours, on the texel's side.
    pub fn srgb(self, srgb: Srgb) -> Self {
        Self { srgb: Some(srgb), ..self }
    }

    /// Limits each value, as [`restride::ImageOptions::clamp`] does.
    pub fn clamp(self, min: f32, max: f32) -> Self {
        Self { clamp: Some([min, max]), ..self }
    }

    pub(crate) fn staying_in(self, layout: ImageLayout) -> restride::ImageOptions {
        let mut options =
            restride::ImageOptions::new(layout, layout).channels_first(self.channels_first);
        options = match self.rectangle {
            Some(Rectangle::Fixed([x, y, width, height])) => options.rectangle(x, y, width, height),
            Some(Rectangle::Varying([x, y, width, height])) => {
                options.rectangle_varying(x, y, width, height)
            }
            None => options,
        };
        options = self.channels.map_or(options, |channels| options.channels(channels));
        options = self.scale.map_or(options, |scale| options.scale(scale));
        options = self.bias.map_or(options, |bias| options.bias(bias));
        options = self.srgb.map_or(options, |srgb| options.srgb(srgb));
        self.clamp.map_or(options, |[min, max]| options.clamp(min, max))
    }
}
