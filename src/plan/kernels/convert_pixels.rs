//! `convert_pixels.comp`: dense pixels to another type and order of channels. It does every [`PixelWrite`].

use super::moves::chunks;
use super::prelude::*;
use crate::graph::PixelConversion;
use crate::plan::fuse::PixelWrite;
use glsl::convert_pixels::Constants;

pub fn dispatch(write: PixelWrite, target: &Target) -> Dispatch {
    let PixelWrite { from: mut read, to: mut written, conversion } = write;
    let PixelConversion { from, to, scale, bias } = conversion;
    let source = target.bind_data(read.slot, &mut read.stage, from.dtype.bytes());
    let destination = target.bind_data(written.slot, &mut written.stage, to.dtype.bytes());
    let (elements, channels) = (written.stage.size(), from.channels as i64);
    let (first_chunk, pixels) =
        (written.stage.offset * to.dtype.bytes() / 16, elements / to.channels as i64);
    let [pixel_stride, channel_stride] =
        if from.channels_first { [1, pixels] } else { [channels, 1] };

    let mut words = Parameters::of([elements, first_chunk, read.stage.offset]);
    words.push([pixel_stride, channel_stride, channels]);
    words.push([to.channels_first, from.is_bgra, to.is_bgra].map(i64::from));
    words.divisor(if to.channels_first { pixels } else { to.channels as i64 });
    words.0.extend(scale.into_iter().chain(bias).map(f32::to_bits));
    let pipeline = target.pipeline(Constants {
        fixed_unit: to.dtype.size() as u32,
        fixed_cast: CastTypes::Between(from.dtype, to.dtype),
        scales: conversion.scales(),
    });
    let bindings = [Some(source), Some(destination.for_writing()), None, None];
    target.dispatch(pipeline, bindings, words, chunks(elements * to.dtype.bytes()))
}
