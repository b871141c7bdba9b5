//! Each fallible Vulkan call of a run fails in turn.

use restride::{
    Arguments, Bounds, Context, ContextOptions, DType, Error, GatherOptions, Layout, Profile,
    Reduce, Result, Tensor, vk,
};

use crate::iota;
use crate::loader::{FAULT, alive, instance_function, take_calls};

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

/// Calls `judge` with what each failure led to, and the first tensor if that was made. Returns how many
/// calls there were to fail.
fn fail_each(error: vk::Result, judge: impl Fn(Error, Option<&Tensor>)) -> usize {
    let ended = (0..).find(|&call| {
        take_calls();
        FAULT.set(Some((error, call)));
        match open() {
            Ok(x) => work(&x).unwrap_or_else(|error| judge(error, Some(&x))),
            Err(error) => judge(error, None),
        }
        assert_eq!(alive(&take_calls()), [].into(), "after failing call {call}");
        FAULT.take().is_some()
    });
    ended.unwrap()
}

#[test]
fn after_running_out_of_memory_the_context_works_again() {
    let calls = fail_each(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, |error, x| {
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
        if let Some(x) = x {
            work(x).unwrap();
            assert_eq!(x.to_vec::<i32>().unwrap(), iota(600));
        }
    });
    assert!(calls > 80, "{calls}");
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
