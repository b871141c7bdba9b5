//! Programs whose rectangles and images change from run to run.

use restride::vk::{self, Format};
use restride::{
    AffineOptions, Arguments, Batch, BlockOptions, Call, ContextOptions, DType, Error, Fault,
    ImageOptions, Layout, Profile, ResizeOptions, Result, Srgb, Value,
};

use crate::engine::{ANY_USAGE, Engine, Image};
use crate::guest::{finish, record};
use crate::loader::{alive, take_calls};
use crate::{fault, own_kernels, run, strict_driver};

fn filled(engine: &Engine, size @ [width, height]: [u32; 2]) -> Image<'_> {
    let texels = Vec::from_iter((0..4 * width * height).map(|at| (at * at % 251) as u8));
    let (image, staged) =
        (engine.image(Format::R8G8B8A8_UNORM, size), engine.buffer(&texels, ANY_USAGE));
    drop(engine.submit(|commands| image.copy(commands, &staged, true)));
    image
}

fn texels(engine: &Engine, image: &Image, bytes: usize) -> Vec<u8> {
    let staged = engine.buffer(&vec![0; bytes], ANY_USAGE);
    drop(engine.submit(|commands| image.copy(commands, &staged, false)));
    staged.bytes()
}

fn resting() -> ImageOptions {
    ImageOptions::new(Image::RESTING, Image::RESTING)
}

fn model_input(batch: &mut Batch, frame: &restride::Image, options: ImageOptions) -> Result<Value> {
    let x = batch.read_image(
        frame,
        DType::F32,
        options.channels(3).channels_first(true).scale([1.0 / 255.0; 4]),
    )?;
    let (y, _) = batch.letterbox(x, [1, 2], [16, 16], 0.25, ResizeOptions::new())?;
    batch.affine(y, AffineOptions::new().srgb(Srgb::Encode).scale(255.0).dtype(DType::U8))
}

#[test]
fn a_letterbox_takes_any_rectangle_of_any_image_with_no_scratch_and_makes_nothing() {
    let engine = Engine::new();
    let gpu = engine.guest_with_queue(ContextOptions::new().profile(Profile::Gpu));
    let (first, mut batch) =
        (gpu.placeholder_image(Format::R8G8B8A8_UNORM, 8, 8).unwrap(), gpu.batch());
    let [x, width, height] = [64, 64, 48].map(|bound| batch.length(bound));
    let y = model_input(&mut batch, &first, resting().rectangle_varying(x, 1, width, height))
        .and_then(|y| batch.output(y))
        .unwrap();
    let program = batch.prepare().unwrap();
    program.reserve_runs(1).unwrap();
    assert_eq!(program.scratch_bytes(), 0);

    for (frame, (size, own)) in (0..).zip([
        ([64, 49], [0, 64, 48]),
        ([40, 30], [3, 35, 9]),
        ([9, 33], [2, 7, 31]),
        ([1, 2], [0, 1, 1]),
    ]) {
        let image = filled(&engine, size);
        let lent = image.lend_directly(&gpu);
        let lengths = [x, width, height].into_iter().zip(own);
        let arguments = lengths
            .fold(Arguments::new(), |all, (length, value)| all.length(length, value as usize));
        assert_eq!(fault(program.accesses(&arguments)), Fault::PlaceholderImage);
        let arguments = arguments.image(&first, &lent);
        assert!(matches!(
            fault(program.accesses(&arguments.clone().length(x, 64))),
            Fault::WindowOutside { axis: 1, .. }
        ));

        take_calls();
        let (commands, submission) = record(&engine, &program, frame, &arguments);
        assert_eq!(Vec::from_iter(alive(&take_calls())), []);
        finish(&gpu, frame, commands);
        assert_eq!(submission.stats().dispatches, 1);
        let expected = run::<u8>(&gpu, |batch| {
            model_input(batch, &lent, resting().rectangle(own[0], 1, own[1], own[2]))
        });
        assert_eq!(y.to_vec::<u8>().unwrap(), expected, "{own:?}");
    }
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn a_shortened_value_fills_the_leading_part_of_an_image_of_any_size() {
    let engine = Engine::new();
    let gpu = engine.guest_with_queue(ContextOptions::new());
    let x = gpu.upload(&Vec::from_iter(0..24u8), [4, 6, 1]).unwrap();
    for is_direct in [true, false] {
        let lend =
            |image: &Image| if is_direct { image.lend_directly(&gpu) } else { image.lend(&gpu) };
        let (declared, mut batch) = (filled(&engine, [6, 4]), gpu.batch());
        let (old, rows, columns) = (lend(&declared), batch.length(4), batch.length(6));
        let part = batch.shorten(&x, 0, rows).and_then(|y| batch.shorten(y, 1, columns)).unwrap();
        batch.write_image(part, &old, resting().scale([2.0; 4])).unwrap();
        let program = batch.prepare().unwrap();
        for [width, height] in [[3, 2], [5, 3], [0, 1]] {
            let image = filled(&engine, [5, 3]);
            let (mut expected, new) = (texels(&engine, &image, 60), lend(&image));
            program
                .run_with(
                    &Arguments::new().length(rows, height).length(columns, width).image(&old, &new),
                )
                .unwrap()
                .wait()
                .unwrap();
            for (row, column) in
                (0..height).flat_map(|row| (0..width).map(move |column| (row, column)))
            {
                expected[4 * (5 * row + column)..][..4].copy_from_slice(&[
                    2 * (6 * row + column) as u8,
                    0,
                    0,
                    255,
                ]);
            }
            assert_eq!(texels(&engine, &image, 60), expected);
            assert!(matches!(
                fault(program.run_with(&Arguments::new().image(&old, &new))),
                Fault::WindowOutside { .. }
            ));
        }
    }
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn a_frame_larger_than_a_binding_is_resized_in_one_dispatch() {
    let gpu = strict_driver::open(Profile::Minimum, |_| {});
    let (frame, mut batch) =
        (gpu.placeholder_image(Format::R16G16B16A16_SFLOAT, 7680, 4320).unwrap(), gpu.batch());
    model_input(&mut batch, &frame, resting()).and_then(|y| batch.output(y)).unwrap();
    let plan = batch.export(&Arguments::new()).unwrap();
    assert_eq!(Vec::from_iter(plan.dispatches().iter().map(|own| own.name)), ["sample_image"]);
    assert_eq!(fault(batch.submit()), Fault::PlaceholderImage);
}

#[test]
fn a_resize_along_the_channels_gives_each_its_own_position() {
    let engine = Engine::new();
    let (gpu, image) = (engine.guest_with_queue(ContextOptions::new()), filled(&engine, [1, 1]));
    let (x, mut batch) = (gpu.upload(&[0u8, 40], [1, 1, 2]).unwrap(), gpu.batch());
    let y = batch.resize(&x, &[2], [4], ResizeOptions::new()).unwrap();
    batch.write_image(y, &image.lend_directly(&gpu), resting()).unwrap();
    batch.submit().unwrap().wait().unwrap();
    assert_eq!(texels(&engine, &image, 4), [0, 10, 30, 40]);
}

#[test]
fn a_view_lives_until_the_runs_that_use_it_have_finished() {
    let engine = Engine::new();
    let (gpu, image) = (engine.guest(ContextOptions::new()), filled(&engine, [2, 2]));
    take_calls();
    let mut batch = gpu.batch();
    batch
        .read_image(&image.lend_directly(&gpu), DType::U8, resting())
        .and_then(|y| batch.download(y))
        .unwrap();
    let program = batch.prepare().unwrap();
    let listed = program.accesses(&Arguments::new()).unwrap().images[0];
    assert_eq!(
        (listed.stages, listed.access),
        (vk::PipelineStageFlags::COMPUTE_SHADER, vk::AccessFlags::SHADER_READ)
    );
    let (frame, _) = record(&engine, &program, 0, &Arguments::new());
    drop(program);
    assert_eq!(alive(&take_calls()).get("ImageView"), Some(&1));
    finish(&gpu, 0, frame);
    assert_eq!(alive(&take_calls()).get("ImageView"), Some(&-1));
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn a_kernel_sees_what_was_written_to_an_image_since_its_last_read() {
    let engine = Engine::new();
    let gpu = engine.guest_with_queue(ContextOptions::new());
    let (image, kernel, mut batch) =
        (engine.image(Format::R32_SFLOAT, [1, 1]), own_kernels::times(&gpu, 1), gpu.batch());
    let (lent, options) =
        (image.lend_directly(&gpu), ImageOptions::new(vk::ImageLayout::UNDEFINED, Image::RESTING));
    let mut y = batch.upload(&[0.0f32], [1, 1, 1]).unwrap();
    for _ in 0..3 {
        batch.write_image(y, &lent, options.bias([1.0; 4])).unwrap();
        let x = batch.read_image(&lent, DType::F32, resting()).unwrap();
        let call = Call::new(&kernel).read(x).result(DType::F32, [1, 1, 1]).push([0u32, 1]);
        y = own_kernels::dispatch(&mut batch, call).unwrap()[0];
    }
    let y = batch.download(y).unwrap();
    assert_eq!(batch.submit().unwrap().to_vec::<f32>(y).unwrap(), [3.0]);
}

#[test]
fn a_depth_is_read_as_its_layout_and_its_queue_allow() {
    use vk::ImageUsageFlags as Usage;
    strict_driver::use_hardware(strict_driver::Hardware {
        queue_flags: vk::QueueFlags::COMPUTE,
        ..Default::default()
    });
    let (gpu, layout) = (strict_driver::guest(|_| {}), vk::ImageLayout::DEPTH_ATTACHMENT_OPTIMAL);
    let [sampled, copied] = [Usage::SAMPLED, Usage::TRANSFER_SRC].map(|usage| {
        let usage = usage | Usage::DEPTH_STENCIL_ATTACHMENT;
        strict_driver::Image::new(
            Format::D32_SFLOAT_S8_UINT,
            [1, 1],
            &0.5f32.to_le_bytes(),
            layout,
            usage,
        )
        .lend(&gpu)
    });
    let options = ImageOptions::new(layout, layout);
    assert_eq!(run::<f32>(&gpu, |batch| batch.read_image(&sampled, DType::F32, options)), [0.5]);
    assert!(matches!(
        gpu.batch().read_image(&copied, DType::F32, options),
        Err(Error::Unsupported { .. })
    ));
}

#[test]
fn usual_chains_reserve_no_scratch_for_other_sizes() {
    let gpu = strict_driver::guest(|_| {});
    let [frame, target] =
        [(); 2].map(|()| gpu.placeholder_image(Format::R16G16B16A16_SFLOAT, 64, 48).unwrap());
    let planes = gpu.allocate(DType::F16, [1, 12, 24, 32], Layout::Dense).unwrap();
    let mut batch = gpu.batch();
    let [width, height] = [32, 24].map(|bound| batch.length(bound));
    let options = resting().rectangle_varying(0, 0, width, height).channels(3);
    let mut chains = || -> Result<()> {
        let x = batch.read_image(&frame, DType::F32, options)?;
        let (y, _) = batch.letterbox(x, [0, 1], [16, 16], 0.25, ResizeOptions::new())?;
        let y = batch.affine(y, AffineOptions::new().srgb(Srgb::Encode))?;
        batch.write_image(y, &target, resting().rectangle(0, 0, 16, 16))?;
        let bgr = batch.reverse(y, &[2]).and_then(|y| batch.transpose(y, &[2, 0, 1]))?;
        batch.cast(bgr, DType::F16).and_then(|y| batch.output(y))?;
        let part = batch.shorten(&planes, 2, height).and_then(|y| batch.shorten(y, 3, width))?;
        let shuffled = batch.depth_to_space(part, 2, BlockOptions::new())?;
        batch.write_image(shuffled, &target, resting().channels_first(true))
    };
    chains().unwrap();
    assert_eq!(batch.prepare().unwrap().scratch_bytes(), 0);
}

#[test]
fn the_sums_of_a_shortened_value_are_short_too() -> Result<()> {
    let engine = Engine::new();
    let (gpu, image) = (engine.guest_with_queue(ContextOptions::new()), filled(&engine, [6, 4]));
    let target = image.lend(&gpu);
    let (x, mut batch) = (gpu.allocate(DType::I32, [4, 6, 1], Layout::Dense)?, gpu.batch());
    let rows = batch.length(4);
    let sums = batch.shorten(&x, 0, rows).and_then(|y| batch.cumsum(y, 1))?;
    batch.cast(sums, DType::F32).and_then(|y| batch.write_image(y, &target, resting()))?;
    batch.prepare()?.warm(&Arguments::new().length(rows, 3))
}

#[test]
fn a_letterbox_in_two_passes_has_its_border_in_the_second() {
    let gpu = strict_driver::guest(|_| {});
    let (frame, mut batch) =
        (gpu.placeholder_image(Format::R16G16B16A16_SFLOAT, 3840, 2160).unwrap(), gpu.batch());
    let x = batch.read_image(&frame, DType::F32, resting()).unwrap();
    let (y, _) =
        batch.letterbox(x, [0, 1], [640, 640], 0, ResizeOptions::new().antialias(true)).unwrap();
    batch.output(y).unwrap();
    let text = batch.explain();
    assert!(text.contains("dispatches: 2,") && text.matches("1 letterbox").count() == 2, "{text}");
}

#[test]
fn no_size_of_window_falls_to_the_general_kernel() {
    let engine = Engine::new();
    let (gpu, image) =
        (engine.guest(ContextOptions::new()), engine.image(Format::R8G8B8A8_UNORM, [64, 48]));
    let mut batch = gpu.batch();
    let [width, height] = [64, 48].map(|bound| batch.length(bound));
    let options = resting().rectangle_varying(0, 0, width, height).channels(3).channels_first(true);
    let x = batch.read_image(&image.lend_directly(&gpu), DType::F32, options).unwrap();
    batch
        .letterbox(x, [1, 2], [32, 32], 0, ResizeOptions::new())
        .and_then(|(y, _)| batch.output(y))
        .unwrap();
    let program = batch.prepare().unwrap();
    for (columns, rows) in (4..=64).flat_map(|columns| (4..=48).map(move |rows| (columns, rows))) {
        // The general kernel takes each channel apart, and so needs three times the workgroups.
        let text =
            program.explain(&Arguments::new().length(width, columns).length(height, rows)).unwrap();
        assert!(text.contains("sample_image, workgroups: 1,"), "{columns}x{rows}: {text}");
    }
}

#[test]
fn a_refused_read_leaves_the_batch_as_it_was() -> Result<()> {
    let gpu = strict_driver::open(Profile::Gpu, |_| {});
    let (image, mut batch) = (gpu.placeholder_image(Format::R8_UNORM, 4, 4)?, gpu.batch());
    let too_wide = resting().rectangle_varying(0, 0, batch.length(1 << 32), 0);
    assert!(matches!(fault(batch.read_image(&image, DType::F32, too_wide)), Fault::TooMany { .. }));
    assert!(batch.export(&Arguments::new())?.image_of(&image).is_none());
    Ok(())
}

#[test]
fn a_resize_refuses_lengths_at_which_its_operand_outgrows_a_binding() -> Result<()> {
    let gpu = strict_driver::open(Profile::Minimum, |_| {});
    let (x, mut batch) =
        (gpu.allocate(DType::U8, [1, 12_000, 12_000], Layout::Dense)?, gpu.batch());
    let skipped = batch.length(1);
    let y = batch.shorten(&x, 0, restride::Extent::from(skipped).times(-1).plus(1))?;
    let y = batch.resize(y, &[1, 2], [64, 64], ResizeOptions::new())?;
    batch.download(y)?;
    let refused = batch.prepare()?.run_with(&Arguments::new().length(skipped, 0));
    assert!(matches!(fault(refused), Fault::TooMany { .. }));
    Ok(())
}
