//! Random rectangles of images, to tensors and back, against the definition.

use fastrand::Rng;
use restride::{
    Arguments, ContextOptions, DType, Fault, HostImage, ImageOptions, Layout, Limits, Profile, f16,
    vk,
};

use crate::engine::{ANY_USAGE, Engine, Image};
use crate::fault;
use crate::guest::{finish, record};
use crate::seeds::seeds;

/// Each format, with the type of a channel and the place of red, green, blue and alpha.
const FORMATS: [(vk::Format, DType, &[usize]); 6] = [
    (vk::Format::R8G8B8A8_UNORM, DType::U8, &[0, 1, 2, 3]),
    (vk::Format::R8G8B8A8_SRGB, DType::U8, &[0, 1, 2, 3]),
    (vk::Format::B8G8R8A8_UNORM, DType::U8, &[2, 1, 0, 3]),
    (vk::Format::B8G8R8A8_SRGB, DType::U8, &[2, 1, 0, 3]),
    (vk::Format::R16G16B16A16_SFLOAT, DType::F16, &[0, 1, 2, 3]),
    (vk::Format::R32_SFLOAT, DType::F32, &[0]),
];

fn encode(values: &[f32], dtype: DType) -> Vec<u8> {
    let one = |&value: &f32| match dtype {
        DType::U8 => vec![value.round_ties_even() as u8],
        DType::F16 => f16::from_f32(value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    };
    values.iter().flat_map(one).collect()
}

/// Values that the type holds exactly.
fn noise(rng: &mut Rng, count: usize, dtype: DType) -> Vec<f32> {
    let mut one = || match dtype {
        DType::U8 => f32::from(rng.u8(..)),
        DType::F16 => f32::from(rng.i16(-100..1100)) / 4.0,
        _ => rng.f32() * 300.0 - 20.0,
    };
    (0..count).map(|_| one()).collect()
}

#[test]
fn rectangles_go_both_ways_in_every_format_type_and_order() {
    let engine = Engine::new();
    let mut small = Limits::GUARANTEED;
    small.max_binding_bytes = 4096;
    let options = ContextOptions::new;
    let contexts =
        [options(), options().profile(Profile::Gpu), options().profile(Profile::Gpu).limits(small)]
            .map(|options| engine.guest_with_queue(options));
    for seed in seeds() {
        let (mut rng, gpu) = (Rng::with_seed(seed), &contexts[seed as usize % 3]);
        let ((format, own, places), dtype) = (
            rng.choice(FORMATS).unwrap(),
            rng.choice([DType::U8, DType::F16, DType::F32]).unwrap(),
        );
        let [width, height] = if rng.bool() {
            [rng.usize(1..40), rng.usize(1..40)]
        } else {
            [rng.usize(200..500), 3]
        };
        let [left, top] = [width, height].map(|side| rng.usize(..side) * rng.usize(..2));
        let [columns, rows] =
            [width - left, height - top].map(|most| most - rng.usize(..most) * rng.usize(..2));
        let (channels, channels_first, scales) =
            (rng.usize(1..=places.len()), rng.bool(), rng.bool());
        let [scale, bias] = [1.0, 0.0]
            .map(|plain| [(); 4].map(|()| if scales { rng.f32() * 2.0 - 0.5 } else { plain }));
        let options = ImageOptions::new(Image::RESTING, Image::RESTING)
            .rectangle(left as u32, top as u32, columns as u32, rows as u32)
            .channels(channels)
            .channels_first(channels_first)
            .scale(scale)
            .bias(bias);

        let mut texels = noise(&mut rng, width * height * places.len(), own);
        let (image, staged) = (
            engine.image(format, [width as u32, height as u32]),
            engine.buffer(&encode(&texels, own), ANY_USAGE),
        );
        drop(engine.submit(|commands| image.copy(commands, &staged, true)));
        let shape =
            if channels_first { [channels, rows, columns] } else { [rows, columns, channels] };
        let written = noise(&mut rng, shape.iter().product(), dtype);
        let x = gpu
            .upload_bytes(
                &encode(&written, dtype),
                dtype,
                [&[1], &shape[..]].concat(),
                Layout::Dense,
            )
            .unwrap();

        let (mut batch, lent) = (gpu.batch(), image.lend(gpu));
        let y = batch.read_image(&lent, dtype, options).unwrap();
        batch.write_image(&x, &lent, options).unwrap();
        let y = batch.output(y).unwrap();
        batch.submit().unwrap().wait().unwrap();
        drop(engine.submit(|commands| image.copy(commands, &staged, false)));

        let mut read = vec![0.0; written.len()];
        for (pixel, (channel, place)) in (0..rows * columns)
            .flat_map(|pixel| places.iter().enumerate().map(move |it| (pixel, it)))
        {
            let texel = &mut texels
                [((top + pixel / columns) * width + left + pixel % columns) * places.len() + place];
            if channel < channels {
                let at = if channels_first {
                    channel * rows * columns + pixel
                } else {
                    pixel * channels + channel
                };
                [read[at], *texel] =
                    [*texel, written[at]].map(|value| value * scale[channel] + bias[channel]);
            } else {
                *texel = if channel < 3 {
                    0.0
                } else if own == DType::U8 {
                    255.0
                } else {
                    1.0
                };
            }
        }
        assert_eq!(y.shape(), shape);
        assert!(y.to_bytes().unwrap() == encode(&read, dtype), "reading, seed {seed}: {options:?}");
        assert!(staged.bytes() == encode(&texels, own), "writing, seed {seed}: {options:?}");
        assert_eq!(engine.take_complaints(), [""; 0], "seed {seed}");
    }
}

#[test]
fn unscaled_floats_keep_their_bits_and_bytes_saturate() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let bits = [
        0x7fa0_0001u32,
        0xffc0_0000,
        0x8000_0000,
        1,
        0x7f80_0000,
        0xff80_0000,
        2.5f32.to_bits(),
        3.5f32.to_bits(),
    ];
    let image = engine.image(vk::Format::R32_SFLOAT, [8, 1]);
    let (mut batch, lent, general) = (gpu.batch(), image.lend(&gpu), vk::ImageLayout::GENERAL);
    let x = batch.upload(&bits.map(f32::from_bits), [1, 1, 8]).unwrap();
    batch
        .write_image(
            x,
            &lent,
            ImageOptions::new(vk::ImageLayout::UNDEFINED, general).channels_first(true),
        )
        .unwrap();
    let [floats, bytes] = [DType::F32, DType::U8].map(|dtype| {
        let y = batch
            .read_image(&lent, dtype, ImageOptions::new(general, general).channels_first(true))
            .unwrap();
        batch.download(y).unwrap()
    });
    batch.read_image(&lent, DType::U8, ImageOptions::new(general, Image::RESTING)).unwrap();
    let program = batch.prepare().unwrap();
    let listed = program.accesses(&Arguments::new()).unwrap().images;
    let listed: Vec<_> =
        listed.iter().map(|it| (it.image, it.level, it.before, it.after)).collect();
    assert_eq!(listed, [(image.raw, 1, vk::ImageLayout::UNDEFINED, Image::RESTING)]);

    let (frame, run) = record(&engine, &program, 0, &Arguments::new());
    finish(&gpu, 0, frame);
    assert_eq!(run.to_bytes(floats).unwrap(), bytemuck::cast_slice(&bits));
    assert_eq!(run.to_bytes(bytes).unwrap(), [0, 0, 0, 0, 255, 0, 2, 4]);
    let seen = engine.buffer(&[0; 32], ANY_USAGE);
    drop(engine.submit(|commands| image.copy(commands, &seen, false)));
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn each_use_of_an_image_starts_from_the_layout_that_the_last_left() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let images = [(); 2].map(|()| engine.image(vk::Format::R32_SFLOAT, [2, 1]));
    let ([first, second], mut batch) = (images.each_ref().map(|it| it.lend(&gpu)), gpu.batch());
    let options = ImageOptions::new(vk::ImageLayout::UNDEFINED, Image::RESTING);
    for (column, image) in [(0, &first), (1, &second)] {
        let x = batch.upload(&[column as f32 + 5.0], [1, 1, 1]).unwrap();
        batch.write_image(x, image, options.rectangle(column, 0, 1, 1)).unwrap();
    }
    let stale = ImageOptions::new(vk::ImageLayout::GENERAL, Image::RESTING);
    let y = batch.read_image(&first, DType::F32, stale).and_then(|y| batch.download(y)).unwrap();
    let program = batch.prepare().unwrap();
    let (frame, run) = record(&engine, &program, 0, &Arguments::new().image(&second, &first));
    finish(&gpu, 0, frame);
    assert_eq!(run.to_vec::<f32>(y).unwrap(), [5.0, 6.0]);
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn wrong_arguments_are_refused() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let images = [[4, 2], [4, 3]].map(|size| engine.image(vk::Format::R8G8B8A8_UNORM, size));
    let ([image, taller], mut batch) =
        (images.each_ref().map(|image| image.lend(&gpu)), gpu.batch());
    let (options, undefined) =
        (ImageOptions::new(Image::RESTING, Image::RESTING), vk::ImageLayout::UNDEFINED);
    let mut read = |dtype, options| fault(batch.read_image(&image, dtype, options));
    assert_eq!(read(DType::I32, options), Fault::NotPixels { dtype: DType::I32 });
    assert!(matches!(
        read(DType::U8, options.rectangle(1, 0, u32::MAX, 1)),
        Fault::WindowOutside { axis: 1, .. }
    ));
    assert!(matches!(
        read(DType::U8, options.rectangle(0, 0, 0, 1)),
        Fault::TooSmall { argument: "width", .. }
    ));
    assert!(matches!(
        read(DType::U8, options.channels(5)),
        Fault::TooMany { what: "channels", .. }
    ));
    assert_eq!(
        read(DType::U8, ImageOptions::new(undefined, Image::RESTING)),
        Fault::BadImageLayout { argument: "before" }
    );
    assert_eq!(
        read(DType::U8, ImageOptions::new(Image::RESTING, undefined)),
        Fault::BadImageLayout { argument: "after" }
    );
    let x = batch.read_image(&image, DType::U8, options).unwrap();
    assert!(matches!(fault(batch.write_image(x, &taller, options)), Fault::WrongShape { .. }));
    assert_eq!(
        fault(batch.prepare().unwrap().accesses(&Arguments::new().image(&image, &taller))),
        Fault::OtherImage
    );
    // SAFETY: it is refused before any use.
    let depth =
        unsafe { gpu.borrow_image(HostImage::new(images[0].raw, vk::Format::D32_SFLOAT, 4, 2)) };
    assert_eq!(fault(depth), Fault::BadFormat { format: "D32_SFLOAT".into() });
}

#[test]
fn a_use_that_the_stated_usage_does_not_allow_is_refused() {
    use vk::{ImageLayout as Layout, ImageUsageFlags as Usage};
    let engine = Engine::new();
    let (gpu, image) =
        (engine.guest(ContextOptions::new()), engine.image(vk::Format::R32_SFLOAT, [2, 2]));
    // SAFETY: the image has at least this usage, and nothing is recorded.
    let [readable, sampled] = [Usage::TRANSFER_SRC, Usage::SAMPLED]
        .map(|usage| unsafe { gpu.borrow_image(image.host.usage(usage)) }.unwrap());
    let (mut batch, general) = (gpu.batch(), ImageOptions::new(Layout::GENERAL, Layout::GENERAL));
    let y = batch.read_image(&readable, DType::F32, general).unwrap();
    let refused = [
        fault(batch.read_image(&sampled, DType::F32, general)),
        fault(batch.write_image(y, &readable, general)),
        fault(batch.read_image(
            &readable,
            DType::F32,
            ImageOptions::new(Layout::GENERAL, Image::RESTING),
        )),
        fault(batch.prepare().unwrap().accesses(&Arguments::new().image(&readable, &sampled))),
    ];
    let usages = ["TRANSFER_SRC", "TRANSFER_DST", "SAMPLED or INPUT_ATTACHMENT", "TRANSFER_SRC"];
    assert_eq!(
        refused.map(|fault| fault.to_string()),
        usages.map(|usage| format!("the image lacks the usage {usage}"))
    );
}
