//! Shares out a sampling kernel's results: which are the channels of a pixel, and how four pixels are stored.

use crate::map::Sampler;
use crate::plan::kernels::convert::{Bound, Operand, is_aligned};
use crate::plan::kernels::prelude::*;
use crate::plan::split::LinedUp;
use glsl::pixel_stores::{EACH, INTERLEAVED_QUADS, PLANES_OF_QUADS, QUADS_OF_CHANNELS, TEXELS};
use glsl::taps::{CHANNEL_STEP_SHIFT, FIRST_CHANNEL_SHIFT, SHARES_TEXEL};

/// A conversion whose stages count pixels.
pub struct Pixels {
    pub bound: Bound,
    pub channels: i64,
    /// From one channel to the next: in the destination, and in each operand that has a map.
    pub strides: Vec<i64>,
    pub stores: i64,
}

impl Pixels {
    /// Each element is a pixel.
    fn of_elements(bound: &Bound) -> Self {
        let strides = vec![0; 1 + bound.mapped().count()];
        Self { bound: bound.clone(), channels: 1, strides, stores: EACH }
    }

    fn of_stages(bound: &Bound, channels: i64, (stages, strides): (Vec<Stage>, Vec<i64>)) -> Self {
        let mut own = Self { bound: bound.clone(), channels, strides, stores: EACH };
        own.bound.destination = stages[0].clone();
        for (Operand { map, .. }, stage) in own.bound.mapped_mut().zip(&stages[1..]) {
            map.stages[0] = stage.clone();
        }
        own
    }

    /// For a destination of texels, whose addresses count `channels` for each.
    pub fn of_texels(bound: &Bound, channels: i64) -> Self {
        let mut own = if channels == 1 {
            Self::of_elements(bound)
        } else {
            let taken = lined_up(bound).and_then(|stages| stages.without_last(channels));
            Self::of_stages(bound, channels, taken.expect("fusion has found them"))
        };
        (own.bound.destination, own.stores) =
            (Stage::linear(0, own.bound.destination.size()), TEXELS);
        own
    }

    /// For a tensor. The channels of a pixel share its position, and if there are texels, one fetch.
    pub fn of_tensor(bound: &Bound, sampler: &Sampler) -> Self {
        let stages = lined_up(bound).filter(|_| !bound.is_general);
        let candidates = stages.iter().flat_map(|stages| {
            let sizes = (2..=4).flat_map(|size| (0..stages.rank()).map(move |axis| (axis, size)));
            sizes.filter_map(|(axis, size)| {
                Some(Self::of_stages(bound, size, stages.without(axis, size)?))
            })
        });
        let pays = |own: &Self| {
            let is_one_place =
                LinedUp::is_one_place(&own.strides, sampler.maps.iter().flatten().count());
            // Elements that share a word would be merged into it one by one.
            let splits_words = own.stores == EACH && own.strides[0].abs() * bound.dtype.bytes() < 4;
            is_one_place
                && !splits_words
                && (sampler.texels.is_none() || own.shared_texel(sampler) != 0)
        };
        let best = candidates
            .map(Self::with_stores)
            .filter(pays)
            .max_by_key(|own| (own.stores != EACH, own.channels));
        best.unwrap_or_else(|| Self::of_elements(bound).with_stores())
    }

    fn with_stores(self) -> Self {
        let (to, stride) = (&self.bound.destination, self.strides[0]);
        let is_in_quads =
            |step| to.starts_of(4, Stride::of(step)).is_some_and(|own| is_aligned(&own, 4));
        let stores = match stride {
            _ if self.bound.is_general || self.bound.dtype.bytes() > 4 => EACH,
            1 if self.channels == 4 && is_aligned(to, 4) => QUADS_OF_CHANNELS,
            1 if is_in_quads(self.channels) => INTERLEAVED_QUADS,
            _ if stride % 4 == 0 && is_in_quads(1) => PLANES_OF_QUADS,
            _ => EACH,
        };
        Self { stores, ..self }
    }

    /// Whether an invocation's four pixels follow each other. Otherwise they may lie a workgroup apart.
    pub fn are_neighbours(&self) -> bool {
        matches!(self.stores, PLANES_OF_QUADS | INTERLEAVED_QUADS)
    }

    /// The flags for `SAMPLING` if each pixel has the same channels of one texel, and otherwise 0.
    pub fn shared_texel(&self, sampler: &Sampler) -> i64 {
        let (x, step) = (&self.bound.x.map, self.strides[1]);
        let first = x.last().offset % 4;
        let is_shared = sampler.texels.is_some()
            && sampler.source().is_none()
            && sampler.resampling.iter().flat_map(|own| own.strides).all(|stride| stride % 4 == 0)
            && x.last().stride_gcd() % 4 == 0
            && (0..4).contains(&(first + step * (self.channels - 1)));
        let flags = SHARES_TEXEL | first << FIRST_CHANNEL_SHIFT | (step & 3) << CHANNEL_STEP_SHIFT;
        if is_shared { flags } else { 0 }
    }
}

fn lined_up(bound: &Bound) -> Option<LinedUp> {
    LinedUp::of(&bound.destination, bound.mapped().map(|own| &own.map))
}
