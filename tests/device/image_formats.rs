//! Every format of image, by each way of reaching it: against the definition, and fused with other ops.

use fastrand::Rng;
use restride::vk::{self, ImageLayout, ImageUsageFlags as Usage};
use restride::{Context, ContextOptions, DType, ImageOptions, Limits, Profile, Srgb};

use crate::engine::{ANY_USAGE, Engine, Image};
use crate::host::{Host, coordinates};
use crate::resizes::{Resize, download, nearest, noise, random_step, value};
use crate::seeds::seeds;
use crate::strict_driver::texels::{COLOURS, DEPTHS, Kind, Texel, decode_srgb, encode_srgb};
use crate::strict_driver::{self};

const TRANSFERS: Usage =
    Usage::from_raw(Usage::TRANSFER_SRC.as_raw() | Usage::TRANSFER_DST.as_raw());
const PIXELS: [DType; 5] = [DType::U8, DType::I8, DType::F16, DType::BF16, DType::F32];

/// A device that can make images.
trait Renderer {
    fn has(&self, texel: Texel) -> bool;

    /// Lends an image in the layout [`Image::RESTING`] to `work`, and returns its texels after that. Unless it
    /// `is_direct`, only transfers can reach it.
    fn with_image(
        &self,
        gpu: &Context,
        image: (Texel, [u32; 2], &[u8]),
        is_direct: bool,
        work: &mut dyn FnMut(&restride::Image),
    ) -> Vec<u8>;
}

impl Renderer for Engine {
    fn has(&self, texel: Texel) -> bool {
        self.features_of(texel.format)
            .contains(vk::FormatFeatureFlags::SAMPLED_IMAGE | vk::FormatFeatureFlags::TRANSFER_DST)
    }

    fn with_image(
        &self,
        gpu: &Context,
        (texel, size, texels): (Texel, [u32; 2], &[u8]),
        is_direct: bool,
        work: &mut dyn FnMut(&restride::Image),
    ) -> Vec<u8> {
        let (image, staged) = (self.image(texel.format, size), self.buffer(texels, ANY_USAGE));
        drop(self.submit(|commands| image.copy(commands, &staged, true)));
        work(&if is_direct { image.lend_directly(gpu) } else { image.lend(gpu) });
        drop(self.submit(|commands| image.copy(commands, &staged, false)));
        assert_eq!(self.take_complaints(), [""; 0]);
        staged.bytes()
    }
}

struct Strict;

impl Renderer for Strict {
    fn has(&self, _: Texel) -> bool {
        true
    }

    fn with_image(
        &self,
        gpu: &Context,
        (texel, size, texels): (Texel, [u32; 2], &[u8]),
        is_direct: bool,
        work: &mut dyn FnMut(&restride::Image),
    ) -> Vec<u8> {
        let usage = match (is_direct, texel.declared) {
            (false, _) => TRANSFERS | Usage::INPUT_ATTACHMENT,
            (true, None) => Usage::SAMPLED | Usage::TRANSFER_DST,
            (true, Some(_)) => Usage::SAMPLED | Usage::STORAGE,
        };
        let image = strict_driver::Image::new(texel.format, size, texels, Image::RESTING, usage);
        work(&image.lend(gpu));
        assert_eq!(image.state().layout, Image::RESTING);
        image.texels()
    }
}

fn random_texels(rng: &mut Rng, texel: Texel, [width, height]: [u32; 2]) -> Vec<u8> {
    let is_unit = texel.kind != Kind::Float || DEPTHS.iter().any(|own| own.format == texel.format);
    // A device may flush a subnormal that it samples.
    let mut one = || {
        if is_unit {
            0.001 + 0.999 * rng.f64()
        } else {
            (0.01 + rng.f64()) * [3.0, -1.0, 200.0][rng.usize(..3)]
        }
    };
    (0..width * height).flat_map(|_| texel.pack(&[one(), one(), one(), one()])).collect()
}

struct Adjustment {
    curve: Option<Srgb>,
    scale: [f32; 4],
    bias: [f32; 4],
    range: Option<[f32; 2]>,
}

impl Adjustment {
    fn random(rng: &mut Rng, factor: f32) -> Self {
        let scales = rng.bool();
        let [scale, bias] = [1.0, 0.0]
            .map(|plain| [(); 4].map(|()| if scales { rng.f32() * factor } else { plain }));
        Self {
            curve: rng.choice([None, None, Some(Srgb::Decode), Some(Srgb::Encode)]).unwrap(),
            scale,
            bias,
            range: (rng.u8(..4) == 0).then_some([0.25, 99.0]),
        }
    }

    fn options(&self, options: ImageOptions) -> ImageOptions {
        let options = self
            .curve
            .into_iter()
            .fold(options.scale(self.scale).bias(self.bias), ImageOptions::srgb);
        self.range.map_or(options, |[min, max]| options.clamp(min, max))
    }

    fn curve(&self, channel: usize, value: f64) -> f64 {
        match self.curve.filter(|_| channel < 3) {
            Some(Srgb::Decode) => decode_srgb(value),
            Some(_) => encode_srgb(value),
            None => value,
        }
    }

    fn linear(&self, channel: usize, value: f64) -> f64 {
        let scaled = value as f32 * self.scale[channel] + self.bias[channel];
        self.range.map_or(scaled, |[min, max]| scaled.clamp(min, max)).into()
    }
}

/// One rectangle is read, and then written.
fn check_both_ways(renderer: &dyn Renderer, gpu: &Context, seed: u64) {
    let (rng, all) = (&mut Rng::with_seed(seed), [&COLOURS[..], &DEPTHS].concat());
    let (nth, is_direct) =
        (seed as usize % all.len(), (seed as usize / all.len()).is_multiple_of(2));
    let (texel, is_colour) = (all[nth], nth < COLOURS.len());
    if !renderer.has(texel) {
        // Vulkan requires all but a few formats of depth.
        return assert!(!is_colour);
    }
    println!("seed {seed}: {:?}", texel.format);
    let size = if rng.u8(..4) == 0 {
        [rng.u32(200..400), 2]
    } else {
        [4 * rng.u32(1..6) + rng.u32(..2), rng.u32(1..20)]
    };
    let [left, top] = size.map(|side| rng.u32(..side) * rng.u32(..2));
    let [columns, rows] = [size[0] - left, size[1] - top]
        .map(|most| (most - rng.u32(..most) * rng.u32(..2)) as usize);
    let (channels, is_planar, dtype) =
        (rng.usize(1..=texel.channels.len()), rng.bool(), rng.choice(PIXELS).unwrap());
    let options = ImageOptions::new(Image::RESTING, Image::RESTING).rectangle(
        left,
        top,
        columns as u32,
        rows as u32,
    );
    let options = options.channels(channels).channels_first(is_planar);
    let full = if texel.channels[0].1 == 8 { 255.0 } else { 1.0 };
    let (reading, writing) = (
        Adjustment::random(rng, 200.0 / full as f32),
        Adjustment::random(rng, full as f32 / 200.0),
    );

    let before = random_texels(rng, texel, size);
    let written = noise(
        rng,
        dtype,
        if is_planar { vec![channels, rows, columns] } else { vec![rows, columns, channels] },
    );
    let mut read = None;
    let after = renderer.with_image(gpu, (texel, size, &before), is_direct, &mut |image| {
        let mut batch = gpu.batch();
        let y = batch.read_image(image, dtype, reading.options(options)).unwrap();
        let outcome = batch.write_image(&written.upload(gpu, 0), image, writing.options(options));
        assert_eq!(outcome.is_ok(), is_colour, "{outcome:?}");
        let y = batch.output(y).unwrap();
        batch.submit().unwrap().wait().unwrap();
        read = Some(download(&y));
    });
    let read: Host = read.unwrap();
    assert_eq!(read.shape, written.shape);

    // A curve, and a sampled fraction, may be off by a little.
    let near = |value: f64, is_exact: bool| {
        [-1.0, 1.0]
            .map(|side| value + if is_exact { 0.0 } else { side * (2e-4 * value.abs() + 1e-6) })
    };
    for (pixel, (before, after)) in coordinates(&[size[1] as usize, size[0] as usize])
        .zip(before.chunks(texel.bytes).zip(after.chunks(texel.bytes)))
    {
        let ([row, column], [before, after]) = (
            [pixel[0].wrapping_sub(top as usize), pixel[1].wrapping_sub(left as usize)],
            [before, after].map(|own| texel.unpack(own)),
        );
        let is_inside = row < rows && column < columns;
        let at = |channel| if is_planar { [channel, row, column] } else { [row, column, channel] };
        for channel in (0..channels).filter(|_| is_inside) {
            let is_exact = reading.curve.is_none() && (texel.kind == Kind::Float || full > 1.0);
            // A device decodes an sRGB format with its own table.
            let slack =
                if texel.kind == Kind::Srgb && is_direct && reading.curve == Some(Srgb::Decode) {
                    0.002 * full
                } else {
                    0.0
                };
            let [low, high] = near(reading.curve(channel, before[channel]) * full, is_exact);
            let [low, high] = [low - slack, high + slack]
                .map(|own| value(nearest(reading.linear(channel, own), dtype), dtype));
            let found = value(read.get(&at(channel)), dtype);
            assert!(
                (low..=high).contains(&found),
                "read {found}, not {low} to {high}, at {pixel:?}, {channel}"
            );
        }
        if !(is_inside && is_colour) {
            assert_eq!(before, after, "at {pixel:?}");
            continue;
        }
        let [low, high] = [0, 1].map(|side| {
            let given =
                |channel| writing.linear(channel, value(written.get(&at(channel)), dtype)) / full;
            let own = |channel| {
                near(
                    writing.curve(channel, given(channel)),
                    writing.curve.is_none() && texel.kind == Kind::Float,
                )[side]
            };
            texel.unpack(&texel.pack(&[0, 1, 2, 3].map(|channel| {
                if channel < channels { own(channel) } else { f64::from(channel == 3) }
            })))
        });
        assert!(
            (0..after.len()).all(|at| (low[at]..=high[at]).contains(&after[at])),
            "wrote {after:?}, not {low:?} to {high:?}, at {pixel:?}"
        );
    }
}

/// A read, other ops and a write give the same bits fused as one by one, also into the image that was read.
fn check_chain(renderer: &dyn Renderer, gpu: &Context, seed: u64) {
    println!("seed {seed}");
    let rng = &mut Rng::with_seed(seed);
    let ([from, to], sizes) = (
        [(); 2].map(|()| rng.choice(COLOURS).unwrap()),
        [[4 * rng.u32(1..6), rng.u32(1..12)], [24, 24]],
    );
    let [source, target] =
        [(from, sizes[0]), (to, sizes[1])].map(|(texel, size)| random_texels(rng, texel, size));
    let is_direct = [(); 2].map(|()| rng.u8(..4) > 0);
    let [fused, unfused] = [true, false].map(|fuses| {
        let (rng, mut output, mut written) = (&mut rng.clone(), Vec::new(), Vec::new());
        let mut chain = |images: [&restride::Image; 2]| -> restride::Result<()> {
            let (mut batch, options) =
                (gpu.batch(), ImageOptions::new(Image::RESTING, Image::RESTING));
            batch.set_fusion(fuses);
            let dtype = rng.choice([DType::U8, DType::F16, DType::F32, DType::F32]).unwrap();
            let own =
                options.channels(rng.usize(1..=from.channels.len())).channels_first(rng.bool());
            let mut y =
                batch.read_image(images[0], dtype, Adjustment::random(rng, 2.0).options(own))?;
            for _ in 0..rng.usize(..5) {
                y = match rng.u8(..3) {
                    0 => {
                        Resize::random(rng, batch.shape(y)?, batch.dtype(y)?).add(&mut batch, y)?
                    }
                    _ => random_step(rng, &mut batch, y)?,
                };
            }
            let (at, is_planar, shape) =
                (usize::from(rng.u8(..4) > 0), rng.bool(), batch.shape(y)?.to_vec());
            let mut most =
                [sizes[at][1] as usize, sizes[at][0] as usize, [from, to][at].channels.len()];
            most.rotate_right(is_planar.into());
            let fitted = shape.iter().zip(vec![1; shape.len() - 3].into_iter().chain(most));
            let fitted = Vec::from_iter(fitted.map(|(&own, most)| own.min(most) as i64));
            let (part, [rows, columns]) = (
                batch.slice(y, &[], &fitted)?,
                [3, 2].map(|back| fitted[shape.len() - back + usize::from(is_planar)] as u32),
            );
            let own = options.rectangle(0, 0, columns, rows).channels_first(is_planar);
            batch.write_image(part, images[at], Adjustment::random(rng, 0.01).options(own))?;
            let y = rng.bool().then(|| batch.output(y)).transpose()?;
            batch.submit()?.wait()?;
            output = y.map_or(Ok(Vec::new()), |y| y.to_bytes())?;
            Ok(())
        };
        let read =
            renderer.with_image(gpu, (from, sizes[0], &source), is_direct[0], &mut |first| {
                written = renderer.with_image(
                    gpu,
                    (to, sizes[1], &target),
                    is_direct[1],
                    &mut |second| chain([first, second]).unwrap(),
                );
            });
        (output, read, written)
    });
    let difference = |a: &[u8], b: &[u8]| {
        a.iter().copied().zip(b.iter().copied()).enumerate().find(|(_, (a, b))| a != b)
    };
    let differences = [(&fused.0, &unfused.0), (&fused.1, &unfused.1), (&fused.2, &unfused.2)]
        .map(|(a, b)| difference(a, b));
    assert_eq!(differences, [None; 3], "{:?} to {:?}", from.format, to.format);
}

fn on_the_device(seeds: impl Iterator<Item = u64>, check: fn(&dyn Renderer, &Context, u64)) {
    let (engine, options, mut small) =
        (Engine::new(), || ContextOptions::new().profile(Profile::Gpu), Limits::GUARANTEED);
    small.max_binding_bytes = 4096;
    let contexts = [options(), options(), options().limits(small)]
        .map(|options| engine.guest_with_queue(options));
    seeds.for_each(|seed| check(&engine, &contexts[seed as usize % 3], seed));
}

fn on_the_strict_driver(check: fn(&dyn Renderer, &Context, u64)) {
    // Few pipelines serve two seeds, and those of all would take gigabytes.
    for seed in seeds() {
        let bytes = if seed % 3 == 2 { 4096 } else { 1 << 30 };
        check(&Strict, &strict_driver::guest(|limits| limits.max_binding_bytes = bytes), seed);
    }
}

#[test]
fn every_format_goes_both_ways() {
    on_the_device(seeds().take(seeds().count().div_ceil(2)), check_both_ways);
}

#[test]
fn every_format_goes_both_ways_on_the_strict_driver() {
    on_the_strict_driver(check_both_ways);
}

#[test]
fn chains_fuse() {
    on_the_device(seeds().step_by(8), check_chain);
}

#[test]
fn chains_fuse_on_the_strict_driver() {
    on_the_strict_driver(check_chain);
}

#[test]
fn what_a_format_or_the_device_lacks_is_named() {
    let gpu = strict_driver::guest(|_| {});
    let (mut batch, options) =
        (gpu.batch(), ImageOptions::new(ImageLayout::GENERAL, ImageLayout::GENERAL));
    let x = batch.upload(&[0u8], [1, 1, 1]).unwrap();
    let refused = [vk::Format::B8G8R8A8_UNORM, vk::Format::D32_SFLOAT].map(|format| {
        let image = strict_driver::Image::new(
            format,
            [1, 1],
            &[0; 4],
            ImageLayout::GENERAL,
            Usage::STORAGE,
        );
        batch.write_image(x, &image.lend(&gpu), options).unwrap_err().to_string()
    });
    let missing = vk::Format::D24_UNORM_S8_UINT;
    strict_driver::use_hardware(strict_driver::Hardware {
        missing_formats: vec![missing],
        ..Default::default()
    });
    assert_eq!(
        [&refused[0], &refused[1], &gpu.placeholder_image(missing, 1, 1).unwrap_err().to_string()],
        [
            "this device or context has no way to write B8G8R8A8_UNORM with the usage STORAGE; it needs TRANSFER_DST",
            "this device or context has no way to write the depth format D32_SFLOAT",
            "this device or context has no images of the format D24_UNORM_S8_UINT",
        ]
    );
}
