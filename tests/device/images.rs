//! The layouts and usages of images, the bits that transfers keep, and what is refused.

use restride::{Arguments, ContextOptions, DType, Fault, HostImage, ImageOptions, vk};

use crate::engine::{ANY_USAGE, Engine, Image};
use crate::fault;
use crate::guest::{finish, record};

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
    let integers =
        unsafe { gpu.borrow_image(HostImage::new(images[0].raw, vk::Format::R32_UINT, 4, 2)) };
    assert_eq!(fault(integers), Fault::BadFormat { format: "R32_UINT".into() });
}

#[test]
fn a_use_that_the_stated_usage_does_not_allow_is_refused() {
    use vk::{ImageLayout as Layout, ImageUsageFlags as Usage};
    let engine = Engine::new();
    let (gpu, image) =
        (engine.guest(ContextOptions::new()), engine.image(vk::Format::R32_SFLOAT, [2, 2]));
    // SAFETY: the image has at least this usage, and nothing is recorded.
    let [readable, writable] = [Usage::TRANSFER_SRC, Usage::TRANSFER_DST]
        .map(|usage| unsafe { gpu.borrow_image(image.host.usage(usage)) }.unwrap());
    let (mut batch, general) = (gpu.batch(), ImageOptions::new(Layout::GENERAL, Layout::GENERAL));
    let y = batch.read_image(&readable, DType::F32, general).unwrap();
    let refused = [
        fault(batch.read_image(&writable, DType::F32, general)),
        fault(batch.write_image(y, &readable, general)),
        fault(batch.read_image(
            &readable,
            DType::F32,
            ImageOptions::new(Layout::GENERAL, Image::RESTING),
        )),
        fault(batch.prepare().unwrap().accesses(&Arguments::new().image(&readable, &writable))),
    ];
    let usages = ["TRANSFER_SRC", "TRANSFER_DST", "SAMPLED or INPUT_ATTACHMENT", "TRANSFER_SRC"];
    assert_eq!(
        refused.map(|fault| fault.to_string()),
        usages.map(|usage| format!("the image lacks the usage {usage}"))
    );
}
