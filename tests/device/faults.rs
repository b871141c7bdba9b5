//! Each fallible Vulkan call of a run fails in turn.

use restride::{
    Arguments, Bounds, Call, Context, ContextOptions, DType, Error, GatherOptions, ImageOptions,
    Layout, Profile, Recording, Reduce, Result, Tensor, vk,
};

use crate::engine::{Engine, Image};
use crate::loader::{AFTERMATH, FAULT, FAULT_LASTS, alive, instance_function, take_calls};
use crate::{bits, guest, iota, own_kernels};

fn open() -> Result<Tensor> {
    // SAFETY: the wrappers pass everything on, or fail as a driver may.
    let options = unsafe { ContextOptions::new().loader(instance_function) };
    Context::with_options(options.profile(Profile::Gpu))?.upload(&iota(600), [200, 3])
}

/// A batch, a program and the pipeline cache. It leaves work in flight.
fn work(x: &Tensor) -> Result<()> {
    let gpu = x.context();
    let mut batch = gpu.batch();
    let y = batch.pad(x, &[(0, 100_000), (0, 0)], 7).and_then(|y| batch.output(y))?;
    batch.submit()?.wait()?;
    assert_eq!(y.window([199, 2], [2, 1])?.to_vec::<i32>()?, [599, 7]);

    let mut batch = gpu.batch();
    batch.set_timestamps(true)?;
    let ids = batch.variable(&[0, 0], [2])?;
    let rows = batch.gather(x, ids, 0, GatherOptions::new().bounds(Bounds::Error))?;
    let zeros = batch.full(DType::I32, [4, 3], Layout::Dense, 0)?;
    let sums = batch.scatter(zeros, ids, rows, 0, Reduce::Sum).and_then(|y| batch.download(y))?;
    let program = batch.prepare()?;
    let runs = [program.run()?, program.run_with(&Arguments::new().variable(ids, &[3, 3]))?];
    assert_eq!(runs[1].to_vec::<i32>(sums)?[9..], [18, 20, 22]);
    assert!(!runs[0].timings()?.is_empty() && gpu.load_pipeline_cache(&gpu.pipeline_cache()?)?);
    program.run().map(drop)
}

/// A kernel of the host's, between two of its images, recorded into its command buffer.
fn work_as_a_guest(engine: &Engine, images: &[Image; 2], frame: u64, gpu: &Context) -> Result<()> {
    let (kernel, mut batch) = (own_kernels::try_times(gpu, 2)?, gpu.batch());
    let options = ImageOptions::new(vk::ImageLayout::UNDEFINED, Image::RESTING);
    batch
        .full(DType::F32, [3, 4, 1], Layout::Dense, 1)
        .and_then(|ones| batch.write_image(ones, &images[0].lend(gpu), options))?;
    let pixels = batch.read_image(
        &images[0].lend(gpu),
        DType::F32,
        ImageOptions::new(Image::RESTING, Image::RESTING),
    )?;
    let call = Call::new(&kernel).read(pixels).result(DType::F32, [3, 4, 1]);
    let y = own_kernels::dispatch(&mut batch, call.push(0u32).push(12u32).workgroups(1, 1, 1))?[0];
    batch.write_image(y, &images[1].lend(gpu), options)?;
    let (y, program) = (batch.download(y)?, batch.prepare()?);
    let (pending, run) = engine.submit(|commands| {
        // SAFETY: the command buffer is recording, and runs once on the engine's only queue.
        unsafe { program.record(Recording::new(commands, frame), &Arguments::new()) }
    });
    guest::finish(gpu, frame, pending);
    assert_eq!(bits(&run?.to_vec::<f32>(y)?), [2 * 1f32.to_bits(); 12]);
    Ok(())
}

/// Makes each call of `attempt` fail in turn. Returns how many calls there were to fail.
fn each_call(error: vk::Result, attempt: impl Fn()) -> usize {
    let ended = (0..).find(|&call| {
        take_calls();
        FAULT.set(Some((error, call)));
        attempt();
        AFTERMATH.set(None);
        assert_eq!(alive(&take_calls()), [].into(), "after failing call {call}");
        FAULT.take().is_some()
    });
    ended.unwrap()
}

/// Calls `judge` with what each failure led to, and the first tensor if that was made.
fn fail_each(error: vk::Result, judge: impl Fn(Error, Option<&Tensor>)) -> usize {
    each_call(error, || match open() {
        Ok(x) => work(&x).unwrap_or_else(|error| judge(error, Some(&x))),
        Err(error) => judge(error, None),
    })
}

fn recover(error: Error, x: Option<&Tensor>) {
    assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    AFTERMATH.set(None);
    if let Some(x) = x {
        work(x).unwrap();
        assert_eq!(x.to_vec::<i32>().unwrap(), iota(600));
    }
}

#[test]
fn after_running_out_of_memory_once_the_context_works_again() {
    assert!(fail_each(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, recover) > 80);
}

#[test]
fn after_running_out_of_memory_for_a_while_the_context_works_again() {
    FAULT_LASTS.set(true);
    assert!(fail_each(vk::Result::ERROR_OUT_OF_HOST_MEMORY, recover) > 80);
}

/// The engine validates, and so would report an object that is destroyed twice or too early.
#[test]
fn a_guest_that_runs_out_of_memory_leaves_its_host_unharmed() {
    let engine = Engine::new();
    let images = [(); 2].map(|()| engine.image(vk::Format::R32_SFLOAT, [4, 3]));
    FAULT_LASTS.set(true);
    let calls = each_call(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, || {
        // SAFETY: the device is never destroyed.
        match unsafe {
            Context::adopt(engine.handles(vk::API_VERSION_1_1, 0), ContextOptions::new())
        } {
            Ok(gpu) => work_as_a_guest(&engine, &images, 0, &gpu).unwrap_or_else(|error| {
                recover(error, None);
                work_as_a_guest(&engine, &images, 1, &gpu).unwrap();
            }),
            Err(error) => recover(error, None),
        }
        assert_eq!(engine.take_complaints(), [""; 0]);
    });
    assert!(calls > 15, "{calls}");
}

/// The driver reports the loss just once, since a lost device's later calls may succeed.
#[test]
fn after_a_loss_every_call_says_so() {
    let calls = fail_each(vk::Result::ERROR_DEVICE_LOST, |error, x| {
        assert_eq!(error, Error::DeviceLost);
        if let Some((x, gpu)) = x.map(|x| (x, x.context())) {
            let errors = [
                x.to_bytes().err(),
                gpu.upload(&[1], [1]).err(),
                gpu.allocate(DType::U8, [1], Layout::Dense).err(),
                gpu.batch().submit().err(),
                gpu.batch().prepare().err(),
                gpu.pipeline_cache().err(),
                gpu.release_memory().err(),
            ];
            assert!(errors.iter().all(|it| *it == Some(Error::DeviceLost)), "{errors:?}");
        }
    });
    assert!(calls > 12, "{calls}");
}
