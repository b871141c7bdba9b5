//! Converting pixels between an image's texels and a tensor.

use super::Shader;
use super::emitter::Emitter;
use super::kernel::{Words, forms};
use super::moves::chunks;
use super::room::Room;
use crate::map::Region;
use crate::spec::Spec;
use crate::{DType, Fault, Layout, Limits};

/// How the pixels of a rectangle lie in dense memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pixels {
    pub dtype: DType,
    pub channels: usize,
    pub channels_first: bool,
    pub is_bgra: bool,
}

impl Pixels {
    pub fn row_axis(self) -> usize {
        self.channels_first.into()
    }

    pub fn spec(self, width: u32, height: u32) -> Result<Spec, Fault> {
        let mut shape = vec![height as usize, width as usize, self.channels];
        shape.rotate_right(self.row_axis());
        Spec::new(self.dtype, shape, Layout::Dense)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub from: Pixels,
    pub to: Pixels,
    pub scale: [f32; 4],
    pub bias: [f32; 4],
}

impl Conversion {
    /// The most pixels of any kind that one dispatch converts.
    pub fn most_pixels(limits: &Limits) -> u32 {
        let room = Room::new(limits);
        room.capacity(16).min(room.units) as u32
    }

    pub fn scales(&self) -> bool {
        (self.scale, self.bias) != ([1.0; 4], [0.0; 4])
    }
}

impl Emitter<'_> {
    /// Both regions must be contiguous, and the destination in whole chunks.
    pub fn convert_pixels(
        &mut self,
        conversion: &Conversion,
        source: &Region,
        destination: &Region,
    ) {
        let Conversion { from, to, scale, bias } = *conversion;
        let (mut read, mut written) = (source.view.clone(), destination.view.clone());
        let bindings = [
            Some(self.bind_data(source.slot, &mut read, from.dtype.bytes())),
            Some(self.bind_data(destination.slot, &mut written, to.dtype.bytes()).for_writing()),
            None,
            None,
        ];
        let (elements, channels) = (written.size(), from.channels as i64);
        let pixels = elements / to.channels as i64;
        let [pixel_stride, channel_stride] =
            if from.channels_first { [1, pixels] } else { [channels, 1] };
        let mut words = Words::of([
            elements,
            written.offset * to.dtype.bytes() / 16,
            read.offset,
            pixel_stride,
            channel_stride,
            channels,
        ]);
        words.push([to.channels_first, from.is_bgra, to.is_bgra].map(i64::from));
        words.extent(if to.channels_first { pixels } else { to.channels as i64 });
        words.0.extend(scale.into_iter().chain(bias).map(f32::to_bits));
        let constants = [
            to.dtype.size() as u32,
            conversion.scales().into(),
            0,
            0,
            forms::cast_between(from.dtype, to.dtype),
        ];
        let kernel = self.kernel(Shader::ConvertPixels, &constants);
        self.dispatch(kernel, bindings, words, chunks(elements * to.dtype.bytes()));
    }
}
