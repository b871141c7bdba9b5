//! The costs of an inference loop that should not grow: with the cache, with the ops, or with a replay.

mod ratios;

use std::time::Instant;

use cpu_time::ThreadTime;
use ratios::{compare, timed};
use restride::{
    Arguments, Batch, Bounds, Context, ContextOptions, DType, Layout, Profile, Reduce, Result,
    Submission, Tensor,
};

/// One token of 1,024 f16s, written in place at a position that the device holds.
fn write_token(gpu: &Context) -> Result<()> {
    let zeros = |dtype, shape: &[usize]| gpu.zeros(dtype, shape, Layout::Dense);
    let token = zeros(DType::F16, &[1, 1024])?;
    let (start, row) = (zeros(DType::U32, &[2])?, zeros(DType::U32, &[1, 1])?);
    let [large, small] = [120, 2].map(|mebibytes| zeros(DType::F16, &[mebibytes * 512, 1024]));
    let caches = [large?, small?];
    for (op, by_start) in [("update_slice", true), ("scatter_nd", false)] {
        let write = |cache: &Tensor| {
            let mut batch = gpu.batch();
            let written = match by_start {
                true => batch.update_slice_at(cache, &token, &start, Bounds::Clamp)?,
                false => batch.scatter_nd(cache, &row, &token, Reduce::Replace)?,
            };
            batch.write(written, cache)?;
            batch.submit()?.wait()
        };
        let name = format!("one token by {op}, into 120 MiB over 2 MiB");
        compare(&name, caches.each_ref(), |cache| timed(|| write(cache)))?;
    }
    Ok(())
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
fn planning(x: &Tensor) -> Result<()> {
    let builds = [("independent", small_ops as fn(&_, _) -> _), ("dependent", dependent_ops)];
    builds.into_iter().try_for_each(|(kind, build)| {
        let name = format!("planning 10,000 {kind} ops over 1,000");
        compare(&name, [10_000, 1000], |&count| timed(|| build(x, count)?.warm()))
    })
}

/// This thread's time until 1,000 ops are submitted. A clock on the wall would count a software driver's
/// threads too, when they take over its core.
fn host_time(x: &Tensor) -> Result<()> {
    let program = small_ops(x, 1000)?.prepare()?;
    let starts: [&dyn Fn() -> Result<Submission>; 2] =
        [&|| small_ops(x, 1000)?.submit(), &|| program.run()];
    compare("host time for 1,000 ops, a new batch over a replay", starts, |start| {
        let begun = ThreadTime::now();
        let (submission, elapsed) = (start()?, begun.elapsed());
        submission.wait().map(|()| elapsed)
    })
}

/// Preparing a program with a length for each value, and planning a run that replaces each of its tensors.
fn many_arguments(x: &Tensor) -> Result<()> {
    let gpu = x.context();
    compare("preparing 1,000 lengths over 100", [1000, 100], |&count| {
        let mut batch = gpu.batch();
        for _ in 0..count {
            let length = batch.length(64);
            batch.shorten(x, 0, length).and_then(|y| batch.output(y))?;
        }
        timed(|| batch.prepare().map(drop))
    })?;
    compare("replacing 10,000 tensors over 1,000", [10_000, 1000], |&count| {
        let tensors = (0..2 * count)
            .map(|_| gpu.allocate(DType::F32, [4], Layout::Dense))
            .collect::<Result<Vec<_>>>()?;
        let (mut batch, (old, new)) = (gpu.batch(), tensors.split_at(count));
        batch.concat(old, 0).and_then(|y| batch.output(y))?;
        let arguments =
            old.iter().zip(new).fold(Arguments::new(), |all, (old, new)| all.tensor(old, new));
        let program = batch.prepare()?;
        timed(|| program.accesses(&arguments).map(drop))
    })
}

/// This thread's time for a replay, once the program has room for 10,000 runs in flight.
fn after_a_burst(x: &Tensor) -> Result<()> {
    let programs = [small_ops(x, 2)?.prepare()?, small_ops(x, 2)?.prepare()?];
    programs[0].reserve_runs(10_000)?;
    compare("a replay after 10,000 runs in flight over one before", programs, |program| {
        let begun = ThreadTime::now();
        let (submission, elapsed) = (program.run()?, begun.elapsed());
        submission.wait().map(|()| elapsed)
    })
}

/// Weights of distilgpt2's sizes, each into new memory, against a copy of each into a new vector.
fn loading(gpu: &Context) -> Result<()> {
    let layer = [768 * 2304, 768 * 768, 768 * 3072, 3072 * 768, 2304, 3072, 768, 768, 768, 768];
    let floats = layer.into_iter().cycle().take(60).chain([50_257 * 768, 1024 * 768]);
    let weights = Vec::from_iter(floats.map(|count| vec![1u8; 4 * count]));
    let load = || {
        let upload = |data: &Vec<u8>| {
            gpu.upload_with(DType::U8, [data.len()], Layout::Dense, |offset, part| {
                part.copy_from_slice(&data[offset as usize..][..part.len()]);
                Ok(())
            })
        };
        let tensors = weights.iter().map(upload).collect::<Result<Vec<_>>>()?;
        gpu.batch().submit()?.wait().map(|()| tensors)
    };
    gpu.release_memory()?;
    let (before, tensors) = (gpu.memory_usage().held_bytes, load()?);
    let bytes = weights.iter().map(Vec::len).sum::<usize>() as u64;
    let spare = (gpu.memory_usage().held_bytes - before).saturating_sub(bytes);
    println!("  loading {} MiB holds {} MiB more", bytes >> 20, spare >> 20);
    drop(tensors);
    compare("loading it over a plain copy", [true, false], |&is_ours| {
        gpu.release_memory()?;
        let start = Instant::now();
        let kept = if is_ours { (load()?, Vec::new()) } else { (Vec::new(), weights.clone()) };
        let elapsed = start.elapsed();
        drop(std::hint::black_box(kept));
        Ok(elapsed)
    })
}

fn main() -> Result<()> {
    for profile in [Profile::Auto, Profile::Gpu] {
        let gpu = Context::with_options(ContextOptions::new().profile(profile))?;
        println!("{}, {profile:?}", gpu.device().name);
        let x = gpu.zeros(DType::F32, [64, 64], Layout::Dense)?;
        loading(&gpu)?;
        write_token(&gpu)?;
        planning(&x)?;
        host_time(&x)?;
        many_arguments(&x)?;
        after_a_burst(&x)?;
    }
    Ok(())
}
