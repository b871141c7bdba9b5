//! restride's side of `scripts/compare`: one workload, checked and timed, as a line of JSON.

mod cases;

use std::error::Error;
use std::time::{Duration, Instant};

use restride::{Context, ContextOptions, Features, Profile, Tensor, Transfers};
use serde_json::{Value, json};

use cases::{Case, Inputs, bytes_of};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn timed<T>(work: impl FnOnce() -> restride::Result<T>) -> Result<Duration> {
    let start = Instant::now();
    Ok(work().map(|_kept| start.elapsed())?)
}

/// The median of 21 samples, or of 5 slow ones, in milliseconds. One more comes first, to warm up.
fn median_ms(sample: impl Fn() -> Result<Duration>) -> Result<f64> {
    sample()?;
    let count = if sample()? > Duration::from_millis(60) { 5 } else { 21 };
    let mut times = (0..count).map(|_| sample()).collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[count / 2].as_secs_f64() * 1e3)
}

fn check(case: &Case, outputs: Vec<Tensor>) -> Result<()> {
    if case.is_right(outputs)? { Ok(()) } else { Err("the result is wrong".into()) }
}

/// By the device's timestamps.
fn device_ms(case: &Case, gpu: &Context) -> Result<f64> {
    let mut batch = gpu.batch();
    batch.set_timestamps(true)?;
    let outputs = (case.build)(&mut batch)?;
    let program = batch.prepare()?;
    let ms = median_ms(|| Ok(program.run()?.timings()?.iter().map(|it| it.duration).sum()))?;
    check(case, outputs).map(|()| ms)
}

fn measure(case: &Case, gpu: &Context) -> Result<Value> {
    let outputs = case.run(gpu)?;
    let (bytes, needed_bytes) = (bytes_of(&outputs), case.needed_bytes(&outputs));
    check(case, outputs)?;
    let ms = median_ms(|| timed(|| case.run(gpu)))?;

    let mut batch = gpu.batch();
    let outputs = (case.build)(&mut batch)?;
    let program = batch.prepare()?;
    let replay_ms = median_ms(|| timed(|| program.run()?.wait()))?;
    check(case, outputs)?;
    let scratch = program.stats().scratch_bytes;
    let mut row = json!({"ms": ms, "replay_ms": replay_ms, "bytes": bytes, "needed_bytes": needed_bytes, "scratch_bytes": scratch});
    drop(program);

    let (mut copy_ms, mut copy_device_ms) = (f64::MAX, f64::MAX);
    let is_gpu = gpu.device().kind != restride::DeviceKind::Software;
    for transfers in [Transfers::Prefer, Transfers::Never].into_iter().take(1 + usize::from(is_gpu))
    {
        let copy = cases::copy(&mut Inputs::new(gpu, 1.0), bytes, transfers)?;
        copy_ms = copy_ms.min(median_ms(|| timed(|| copy.run(gpu)))?);
        if is_gpu {
            copy_device_ms = copy_device_ms.min(device_ms(&copy, gpu)?);
        }
    }
    row["copy_ms"] = copy_ms.into();
    if is_gpu {
        (row["device_ms"], row["copy_device_ms"]) =
            (device_ms(case, gpu)?.into(), copy_device_ms.into());
    }
    Ok(row)
}

fn measure_new_shapes(gpu: &Context) -> Result<Value> {
    let mut total = Duration::ZERO;
    for case in cases::new_shapes(&mut Inputs::new(gpu, 1.0))? {
        let start = Instant::now();
        let outputs = case.run(gpu)?;
        total += start.elapsed();
        check(&case, outputs)?;
    }
    Ok(json!({"ms": total.as_secs_f64() * 1e3}))
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, name, profile, scale] = &arguments[..] else {
        return Err("usage: driver WORKLOAD auto|gpu SCALE".into());
    };
    let profile = if profile == "gpu" { Profile::Gpu } else { Profile::Auto };
    let mut features = Features::NONE;
    features.float_atomics = true;
    let gpu = Context::with_options(ContextOptions::new().profile(profile).features(features))?;
    let mut inputs = Inputs::new(&gpu, scale.parse()?);

    let mut row = match cases::by_name(name, &mut inputs) {
        Some(case) => measure(&case?, &gpu)?,
        None if name == "new_shapes" => measure_new_shapes(&gpu)?,
        None => return Err(format!("there is no workload {name}").into()),
    };
    (row["device"], row["kind"]) =
        (gpu.device().name.clone().into(), gpu.device().kind.to_string().into());
    row["input_bytes"] = inputs.bytes.into();
    println!("{row}");
    Ok(())
}
