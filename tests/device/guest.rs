//! The promises of a guest on a host's device.

use std::collections::VecDeque;

use restride::{
    Arguments, Bounds, Call, Context, ContextOptions, DType, Error, Fault, Features, GatherOptions,
    ImageOptions, Layout, Profile, Program, Recording, Reduce, Submission, vk,
};

use crate::engine::{ANY_USAGE, Engine, Frame, Image};
use crate::loader::{Calls, alive, take_calls};
use crate::{fault, iota, own_kernels};

const STORAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::STORAGE_BUFFER;

pub fn record<'a>(
    engine: &'a Engine,
    program: &Program,
    frame: u64,
    arguments: &Arguments,
) -> (Frame<'a>, Submission) {
    engine.submit(|commands| {
        // SAFETY: the command buffer is recording, and runs once on the engine's only queue.
        unsafe { program.record(Recording::new(commands, frame), arguments) }.unwrap()
    })
}

pub fn finish(gpu: &Context, number: u64, frame: Frame) {
    drop(frame);
    // SAFETY: dropping the frame waited for it, and tests finish their frames in order.
    unsafe { gpu.finish_frame(number) };
}

pub fn words(bytes: Vec<u8>) -> Vec<i32> {
    bytemuck::pod_collect_to_vec(&bytes)
}

#[test]
fn recording_never_submits_waits_or_destroys_and_once_warm_creates_nothing() {
    const IN_FLIGHT: usize = 5;
    let engine = Engine::new();
    for profile in [Profile::Auto, Profile::Gpu] {
        let table = engine.buffer(bytemuck::cast_slice(&iota(4100)), STORAGE);
        let sums = engine.buffer(&[0; 4 * 40], ANY_USAGE);
        let images = [(); 2].map(|()| engine.image(vk::Format::R32_SFLOAT, [40, 3]));
        take_calls();

        let gpu = engine.guest(ContextOptions::new().profile(profile));
        let (rows, total) =
            (table.lend(&gpu, 0, DType::I32, &[100, 40]), sums.lend(&gpu, 0, DType::I32, &[1, 40]));
        let targets = images.each_ref().map(|image| image.lend(&gpu));
        let mut batch = gpu.batch();
        let (ids, count) = (batch.variable(&[0; 3], [3]).unwrap(), batch.length(3));
        let picked =
            batch.gather(&rows, ids, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
        let pixels =
            batch.bitcast(picked, DType::F32).and_then(|y| batch.reshape(y, &[3, 40, 1])).unwrap();
        batch
            .write_image(
                pixels,
                &targets[0],
                ImageOptions::new(vk::ImageLayout::UNDEFINED, Image::RESTING),
            )
            .unwrap();
        let zeros = batch.full(DType::I32, [3], Layout::Dense, 0).unwrap();
        let [zeros, picked] = [zeros, picked].map(|x| batch.shorten(x, 0, count).unwrap());
        let summed = batch.scatter(&total, zeros, picked, 0, Reduce::Sum).unwrap();
        batch.write(summed, &total).unwrap();
        let summed = batch.download(summed).unwrap();
        let program = batch.prepare().unwrap();
        program.reserve_runs(IN_FLIGHT).unwrap();
        let mut calls = take_calls();
        assert!(calls["vkCreateComputePipelines"] > 0 && gpu.memory_usage().used_bytes <= 4 << 20);

        let mut in_flight = VecDeque::new();
        let check = |(number, frame, run): (u64, Frame, Submission)| {
            assert_eq!(run.poll(), Ok(false));
            assert!(
                matches!(run.wait(), Err(Error::FrameNotFinished { frame, .. }) if frame == number)
            );
            finish(&gpu, number, frame);
            let (first, count) =
                (number as i32 % 110 * 40 + number as i32 % 7, number as i32 % 3 + 1);
            match run.to_vec::<i32>(summed) {
                Ok(sums) => assert!(sums.into_iter().eq((first..first + 40).map(|n| n * count))),
                Err(error) => assert!(
                    matches!(error, Error::IndexOutOfRange { step: 1, .. }) && number % 110 >= 100
                ),
            }
        };
        for number in 0..300 {
            // Another offset, and so other kernels than those that were prepared.
            let moved = table.lend(&gpu, number % 7 * 4, DType::I32, &[100, 40]);
            let data = [number as i32 % 110; 3];
            let arguments = (Arguments::new().tensor(&rows, &moved).variable(ids, &data))
                .length(count, number as usize % 3 + 1)
                .image(&targets[0], &targets[number as usize % 2]);
            let (frame, run) = record(&engine, &program, number, &arguments);
            in_flight.push_back((number, frame, run));
            in_flight.drain(..in_flight.len().saturating_sub(IN_FLIGHT - 1)).for_each(check);
        }
        assert_eq!(take_calls(), Calls::new());

        // Work in flight keeps what it needs.
        drop((program, rows, total, targets));
        in_flight.into_iter().for_each(check);
        drop(gpu);
        take_calls().into_iter().for_each(|(name, count)| *calls.entry(name).or_default() += count);
        assert_eq!(alive(&calls), [].into(), "we destroy all that is ours, and nothing else");
        let drives =
            |name: &&str| ["Queue", "Wait", "CommandBuffer"].iter().any(|it| name.contains(it));
        assert!(!calls.keys().any(drives), "{calls:?}");
    }
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn the_listed_accesses_are_all_that_a_host_must_synchronise() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new().profile(Profile::Minimum));
    let (buffer, seen) =
        (engine.buffer(&[0; 4000], ANY_USAGE), engine.buffer(&[0; 4000], ANY_USAGE));
    let (x, y) =
        (buffer.lend(&gpu, 300, DType::U8, &[3, 7]), buffer.lend(&gpu, 2051, DType::U8, &[7, 3]));
    let mut batch = gpu.batch();
    batch.transpose(&x, &[1, 0]).and_then(|value| batch.write(value, &y)).unwrap();
    let program = batch.prepare().unwrap();
    let accesses = program.accesses(&Arguments::new()).unwrap().buffers;
    let ranges: Vec<_> =
        accesses.iter().map(|it| (it.buffer, it.offset, it.size, it.access)).collect();
    let (read, write) = (vk::AccessFlags::SHADER_READ, vk::AccessFlags::SHADER_WRITE);
    assert_eq!(ranges, [(buffer.raw, 256, 68, read), (buffer.raw, 2048, 24, read | write)]);

    let run = |number: u64, synchronises: bool| {
        let (device, transfer) = (&engine.device, vk::PipelineStageFlags::TRANSFER);
        let own = vk::AccessFlags::TRANSFER_READ | vk::AccessFlags::TRANSFER_WRITE;
        // SAFETY: the command buffer is recording, and all ranges lie inside the buffers.
        let (frame, _) = engine.submit(|commands| unsafe {
            let barriers = |is_entry: bool| {
                for it in accesses.iter().filter(|_| synchronises) {
                    let mut sides = [(transfer, own), (it.stages, it.access)];
                    sides.rotate_left(usize::from(!is_entry));
                    let barrier = (vk::BufferMemoryBarrier::default()
                        .buffer(it.buffer)
                        .offset(it.offset)
                        .size(it.size))
                    .src_access_mask(sides[0].1)
                    .dst_access_mask(sides[1].1);
                    device.cmd_pipeline_barrier(
                        commands,
                        sides[0].0,
                        sides[1].0,
                        Default::default(),
                        &[],
                        &[barrier],
                        &[],
                    );
                }
            };
            device.cmd_fill_buffer(commands, buffer.raw, 300, 24, 0x0707_0707);
            barriers(true);
            let run =
                program.record(Recording::new(commands, number).barriers(false), &Arguments::new());
            barriers(false);
            let region = vk::BufferCopy { src_offset: 2048, dst_offset: 0, size: 28 };
            device.cmd_copy_buffer(commands, buffer.raw, seen.raw, &[region]);
            run.unwrap()
        });
        finish(&gpu, number, frame);
        engine.take_complaints()
    };
    assert_eq!(run(0, true), [""; 0]);
    assert_eq!(seen.bytes()[..28], [&[0; 3][..], &[7; 21], &[0; 4]].concat());
    assert!(run(1, false).iter().any(|complaint| complaint.contains("READ_AFTER_WRITE")));
}

#[test]
fn scratch_can_be_the_hosts() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let buffer = engine.buffer(bytemuck::cast_slice(&iota(1 << 20)), ANY_USAGE);
    let x = buffer.lend(&gpu, 0, DType::I32, &[400_000]);
    let mut batch = gpu.batch();
    batch.reverse(&x, &[0]).and_then(|y| batch.write(y, &x)).unwrap();
    let before = gpu.memory_usage();
    let program = batch.prepare_without_scratch().unwrap();
    assert_eq!((program.scratch_bytes(), gpu.memory_usage()), (1_600_000, before));

    let refused = |offset, bytes| {
        fault(program.accesses(&Arguments::new().scratch(&buffer.lend(
            &gpu,
            offset,
            DType::U8,
            &[bytes],
        ))))
    };
    assert_eq!(refused(2 << 20, 100), Fault::TooLittleScratch { bytes: 100, needed: 1_600_000 });
    assert_eq!(refused(1 << 20, 1_600_000), Fault::ScratchOverlaps);
    assert!(matches!(refused((2 << 20) + 16, 1_600_000), Fault::Misaligned { .. }));
    assert!(matches!(
        fault(program.accesses(&Arguments::new())),
        Fault::TooLittleScratch { bytes: 0, .. }
    ));

    let scratch = buffer.lend(&gpu, 2 << 20, DType::U8, &[1_600_000]);
    let arguments = Arguments::new().scratch(&scratch);
    assert_eq!(program.accesses(&arguments).unwrap().buffers[1].offset, 2 << 20);
    finish(&gpu, 0, record(&engine, &program, 0, &arguments).0);
    let untouched = |at: &(usize, i32)| !(1 << 19..(1 << 19) + 400_000).contains(&at.0);
    let expected = (0..400_000).rev().chain(400_000..1 << 20).enumerate().filter(untouched);
    assert!(words(buffer.bytes()).into_iter().enumerate().filter(untouched).eq(expected));
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn the_host_can_read_a_tensor_that_we_lend_it() {
    let engine = Engine::new();
    let mut features = Features::NONE;
    features.debug_utils = true;
    // SAFETY: the device is never destroyed, and its instance has that extension.
    let gpu = unsafe {
        Context::adopt(
            engine.handles(vk::API_VERSION_1_1, 0).features(features),
            ContextOptions::new(),
        )
    }
    .unwrap();
    let mut batch = gpu.batch();
    let y = batch.upload(&iota(6), [2, 3]).and_then(|x| batch.transpose(x, &[1, 0])).unwrap();
    let y = batch.output(y).unwrap();
    let (program, seen) = (batch.prepare().unwrap(), engine.buffer(&[0; 16], ANY_USAGE));
    let range = y.window([1, 0], [2, 2]).unwrap().buffer_range().unwrap();
    assert_eq!(fault(y.window([0, 0], [2, 1]).unwrap().buffer_range()), Fault::NotContiguous);
    take_calls();
    // SAFETY: the command buffer is recording, and the tensor outlives it.
    let (frame, _) = engine.submit(|commands| unsafe {
        let run = program.record(Recording::new(commands, 0), &Arguments::new());
        let region = vk::BufferCopy { src_offset: range.offset, dst_offset: 0, size: range.size };
        engine.device.cmd_copy_buffer(commands, range.buffer, seen.raw, &[region]);
        run.unwrap()
    });
    finish(&gpu, 0, frame);
    assert_eq!(words(seen.bytes()), [1, 4, 2, 5]);
    assert_eq!(
        take_calls()["vkCmdBeginDebugUtilsLabelEXT"],
        3,
        "the run, the upload and the transpose"
    );
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn own_kernels_and_timestamps_are_recorded_too() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let buffer = engine.buffer(bytemuck::cast_slice(&iota(100)), STORAGE);
    let (kernel, x) = (own_kernels::times(&gpu, 3), buffer.lend(&gpu, 0, DType::I32, &[100]));
    let mut batch = gpu.batch();
    batch.set_timestamps(true).unwrap();
    let call = Call::new(&kernel).read(batch.reverse(&x, &[0]).unwrap()).write(&x);
    own_kernels::dispatch(&mut batch, call.push([0u32, 100]).workgroups(2, 1, 1)).unwrap();
    let program = batch.prepare().unwrap();
    program.reserve_runs(1).unwrap();
    take_calls();
    for number in 0..2 {
        let (frame, run) = record(&engine, &program, number, &Arguments::new());
        finish(&gpu, number, frame);
        assert_eq!(run.timings().unwrap().len(), 2);
    }
    assert_eq!(take_calls(), Calls::new());
    assert!(words(buffer.bytes()).into_iter().eq((0..100).map(|n| 9 * n)));
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn what_a_guest_cannot_do_is_refused() {
    let engine = Engine::new();
    let unsupported = |error: Option<Error>| {
        error.unwrap().to_string().replace("this device or context has no ", "")
    };
    let adopt = |version, family| {
        // SAFETY: the device is never destroyed.
        unsafe { Context::adopt(engine.handles(version, family), ContextOptions::new()) }.err()
    };
    assert_eq!(unsupported(adopt(vk::API_VERSION_1_0, 0)), "Vulkan 1.1 instance");
    assert_eq!(
        unsupported(adopt(vk::API_VERSION_1_1, 99)),
        "Vulkan 1.1, or compute in that queue family"
    );

    let gpu = engine.guest(ContextOptions::new());
    let (buffer, unbindable) = (
        engine.buffer(&[0; 10], STORAGE),
        engine.buffer(&[0; 8], vk::BufferUsageFlags::TRANSFER_SRC),
    );
    let lend = |offset, dtype, len| buffer.try_lend(&gpu, offset, dtype, &[len], Layout::Dense);
    assert_eq!(fault(lend(7, DType::U8, 2)), Fault::PastBuffer { offset: 7, bytes: 2, size: 10 });
    assert!(matches!(fault(lend(u64::MAX, DType::U8, 2)), Fault::PastBuffer { .. }));
    assert!(matches!(fault(lend(1, DType::F16, 1)), Fault::Misaligned { alignment: 2, .. }));
    assert_eq!(
        fault(unbindable.try_lend(&gpu, 0, DType::U8, &[1], Layout::Dense)),
        Fault::MissingUsage { usage: "STORAGE_BUFFER".into() }
    );
    assert_eq!(
        unsupported(buffer.try_lend(&crate::AUTO, 0, DType::U8, &[1], Layout::Dense).err()),
        "host"
    );

    let program = gpu.batch().prepare().unwrap();
    let errors = [
        gpu.upload(&[1], [1]).err(),
        lend(7, DType::U8, 1).unwrap().to_bytes().err(),
        program.run().err(),
    ];
    assert_eq!(errors.map(unsupported), ["queue"; 3]);
    finish(&gpu, 4, record(&engine, &program, 4, &Arguments::new()).0);
    // SAFETY: the command buffer is recording.
    let (_, late) = engine.submit(|commands| unsafe {
        program.record(Recording::new(commands, 4), &Arguments::new())
    });
    assert_eq!(fault(late), Fault::FrameFinished { frame: 4, finished: 4 });
    assert_eq!(engine.take_complaints(), [""; 0]);
}
