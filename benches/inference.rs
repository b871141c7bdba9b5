//! The costs of an inference loop that should not grow: with the cache, with the ops, or with a replay.

use std::time::{Duration, Instant};

use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};
use restride::{
    Batch, Bounds, Context, ContextOptions, DType, Layout, Profile, Reduce, Result, Submission,
    Tensor,
};

fn contexts() -> [(&'static str, Context); 2] {
    let open = |profile| {
        Context::with_options(ContextOptions::new().profile(profile)).expect("a Vulkan device")
    };
    [("auto", open(Profile::Auto)), ("gpu", open(Profile::Gpu))]
}

fn zeros(gpu: &Context, dtype: DType, shape: &[usize]) -> Tensor {
    gpu.zeros(dtype, shape, Layout::Dense).expect("room for a tensor")
}

/// One token of 1,024 f16s, written in place at a position that the device holds.
fn write_token(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("write_token");
    for (profile, gpu) in contexts() {
        let token = zeros(&gpu, DType::F16, &[1, 1024]);
        let (start, row) = (zeros(&gpu, DType::U32, &[2]), zeros(&gpu, DType::U32, &[1, 1]));
        for (op, mebibytes) in
            [("update_slice", 2), ("update_slice", 120), ("scatter_nd", 2), ("scatter_nd", 120)]
        {
            let cache = zeros(&gpu, DType::F16, &[mebibytes * 512, 1024]);
            let write = || {
                let mut batch = gpu.batch();
                let written = match op {
                    "update_slice" => {
                        batch.update_slice_at(&cache, &token, &start, Bounds::Clamp)?
                    }
                    _ => batch.scatter_nd(&cache, &row, &token, Reduce::Replace)?,
                };
                batch.write(written, &cache)?;
                batch.submit()?.wait()
            };
            let id = BenchmarkId::new(format!("{profile}/{op}"), format!("{mebibytes}MiB"));
            group.bench_function(id, |bencher| bencher.iter(|| write().expect("a working device")));
        }
    }
}

/// Small slices and pads of many shapes, each an output.
fn small_ops(x: &Tensor, count: i64) -> Result<Batch> {
    let mut batch = x.context().batch();
    for i in 0..count / 2 {
        let part = batch.slice(x, &[i % 32, 7 * i % 32], &[1 + i % 13, 1 + i % 31])?;
        let padded = batch.pad(part, &[(i % 2, 0), (0, i % 3)], 0)?;
        batch.output(padded)?;
    }
    Ok(batch)
}

/// Writes into one tensor, each of which reads what earlier ones wrote.
fn dependent_ops(x: &Tensor, count: i64) -> Result<Batch> {
    let mut batch = x.context().batch();
    for i in 0..count {
        let part = batch.slice(x, &[i % 61, 0], &[2, 64])?;
        batch.write(part, &x.window([i as usize * 7 % 59, 0], [2, 64])?)?;
    }
    Ok(batch)
}

/// Building and planning, with the pipelines compiled and nothing run.
fn planning(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("planning");
    for (profile, gpu) in contexts() {
        let x = zeros(&gpu, DType::F32, &[64, 64]);
        let builds = [("independent", small_ops as fn(&_, _) -> _), ("dependent", dependent_ops)];
        for ((name, build), count) in builds.into_iter().flat_map(|it| [(it, 1000), (it, 10_000)]) {
            group.bench_function(BenchmarkId::new(format!("{profile}/{name}"), count), |bencher| {
                bencher.iter(|| {
                    build(&x, count).and_then(|batch| batch.warm()).expect("a valid batch")
                });
            });
        }
    }
}

/// The host's time until 1,000 ops are submitted. The wait for the device is left out.
fn host_time(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("host_time");
    for (profile, gpu) in contexts() {
        let x = zeros(&gpu, DType::F32, &[64, 64]);
        let program = small_ops(&x, 1000).and_then(Batch::prepare).expect("a valid batch");
        let (submit, replay) = (|| small_ops(&x, 1000)?.submit(), || program.run());
        let starts: [(_, &dyn Fn() -> Result<Submission>); 2] =
            [("batch", &submit), ("replay", &replay)];
        for (name, start) in starts {
            let time = |_| {
                let begun = Instant::now();
                let submission = start();
                let elapsed = begun.elapsed();
                submission.and_then(|submission| submission.wait()).expect("a working device");
                elapsed
            };
            group.bench_function(BenchmarkId::new(profile, name), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(time).sum());
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = write_token, planning, host_time
}
criterion_main!(benches);
