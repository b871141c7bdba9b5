//! Each workload under the `auto` and `gpu` profiles, beside plain copies of as many bytes as it outputs.
//!
//! A sample builds the batch, submits it and waits, with the inputs already on the device.
//! `RESTRIDE_BENCH_SCALE=32` multiplies an outer axis, which takes the data past a GPU's cache.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use restride::{
    Batch, Context, ContextOptions, DType, Layout, Profile, Reduce, Result, Tensor, Transfers,
};

/// Adds a workload's ops and outputs to a batch.
type Build = Box<dyn Fn(&mut Batch) -> Result<Vec<Tensor>>>;
/// Uploads a workload's inputs.
type Workload = fn(&mut Inputs) -> Result<Build>;

struct Inputs<'a> {
    gpu: &'a Context,
    rng: fastrand::Rng,
    scale: usize,
}

impl Inputs<'_> {
    /// `shape` with its first axis scaled. Floats lie between 1/8 and 1/2, so that sums stay ordinary numbers.
    fn data(&mut self, dtype: DType, shape: &[usize], layout: Layout) -> Result<Tensor> {
        let shape = [&[shape[0] * self.scale], &shape[1..]].concat();
        let mut bytes =
            vec![0; layout.storage_shape(&shape).iter().product::<usize>() * dtype.size()];
        self.rng.fill(&mut bytes);
        if dtype == DType::F32 {
            bytes.chunks_mut(4).for_each(|float| float[3] = 0x3e);
        }
        self.gpu.upload_bytes(&bytes, dtype, shape, layout)
    }

    fn floats(&mut self, shape: &[usize]) -> Result<Tensor> {
        self.data(DType::F32, shape, Layout::Dense)
    }

    /// `count` uniform tuples, scaled, into axes of `lengths`.
    fn indices(&mut self, count: usize, lengths: &[usize]) -> Result<Tensor> {
        let count = count * self.scale;
        let indices: Vec<_> = lengths
            .iter()
            .cycle()
            .take(count * lengths.len())
            .map(|&n| self.rng.i32(0..n as i32))
            .collect();
        self.gpu.upload(&indices, [count, lengths.len()])
    }
}

fn one_output(op: impl Fn(&mut Batch) -> Result<restride::Value> + 'static) -> Result<Build> {
    Ok(Box::new(move |batch| {
        let value = op(batch)?;
        Ok(vec![batch.output(value)?])
    }))
}

fn slice(x: Tensor, start: &'static [i64], size: &'static [i64]) -> Result<Build> {
    one_output(move |batch| batch.slice(&x, start, size))
}

fn pad(x: Tensor, paddings: &'static [(i64, i64)], value: u8) -> Result<Build> {
    one_output(move |batch| batch.pad(&x, paddings, value))
}

fn gather(inputs: &mut Inputs, shape: &[usize], count: usize, depth: usize) -> Result<Build> {
    let x = inputs.floats(shape)?;
    let indices = inputs.indices(count, &x.shape()[..depth])?;
    one_output(move |batch| batch.gather_nd(&x, &indices))
}

fn scatter_sum(
    inputs: &mut Inputs,
    updates: &[usize],
    rows: usize,
    layout: Layout,
) -> Result<Build> {
    let shape = [&[rows], &updates[1..]].concat();
    let (indices, updates) =
        (inputs.indices(updates[0], &[rows])?, inputs.data(DType::F32, updates, layout)?);
    one_output(move |batch| batch.scatter_nd_filled(&shape, 0, &indices, &updates, Reduce::Sum))
}

fn chain_window(inputs: &mut Inputs, fuses: bool) -> Result<Build> {
    let x = inputs.floats(&[1, 222, 222, 96])?;
    one_output(move |batch| {
        batch.set_fusion(fuses);
        let y = batch.pad(&x, &[(0, 0), (0, 2), (0, 2), (0, 0)], 0)?;
        let y = batch.reshape(y, &[-1, 7, 32, 7, 96])?;
        let y = batch.transpose(y, &[0, 2, 1, 3, 4])?;
        batch.reshape(y, &[-1, 49, 96])
    })
}

const HALO: &[(i64, i64)] = &[(0, 0), (0, 0), (1, 1), (1, 1)];

const WORKLOADS: &[(&str, Workload)] = &[
    ("slice_kv", |i| {
        slice(
            i.data(DType::F16, &[1, 32, 2048, 128], Layout::Dense)?,
            &[0, 0, 512, 0],
            &[-1, 32, 1024, 128],
        )
    }),
    ("slice_qkv", |i| slice(i.floats(&[2048, 2304])?, &[0, 768], &[-1, 768])),
    ("slice_crop", |i| slice(i.floats(&[1, 64, 256, 256])?, &[0, 0, 17, 9], &[-1, 64, 223, 223])),
    ("slice_rgb", |i| slice(i.floats(&[1080, 1920, 4])?, &[0, 0, 0], &[-1, 1920, 3])),
    ("pad_nchw", |i| pad(i.floats(&[1, 64, 224, 224])?, HALO, 0)),
    ("pad_u8", |i| {
        pad(i.data(DType::U8, &[720, 1280, 3], Layout::Dense)?, &[(3, 3), (3, 3), (0, 0)], 114)
    }),
    ("gather_rows", |i| gather(i, &[32000, 768], 4096, 1)),
    ("gather_points", |i| gather(i, &[2048, 2048], 1 << 20, 2)),
    ("scatter_rows", |i| {
        let (x, updates) = (i.floats(&[16384, 256])?, i.floats(&[4096, 256])?);
        let mut rows: Vec<_> = (0..x.shape()[0] as i32).collect();
        i.rng.shuffle(&mut rows);
        let count = updates.shape()[0];
        let indices = i.gpu.upload(&rows[..count], [count, 1])?;
        one_output(move |batch| batch.scatter_nd(&x, &indices, &updates, Reduce::Replace))
    }),
    ("scatter_sum", |i| scatter_sum(i, &[65536, 64], 8192 * i.scale, Layout::Dense)),
    ("scatter_hot", |i| scatter_sum(i, &[1 << 20], 256, Layout::Dense)),
    ("packed_slice", |i| {
        slice(i.data(DType::F32, &[64, 256, 256], Layout::Packed)?, &[0, 17, 9], &[-1, 223, 223])
    }),
    ("packed_reshape", |i| {
        let x = i.data(DType::F32, &[64, 255, 257], Layout::Packed)?;
        one_output(move |batch| batch.reshape(&x, &[-1, 257, 64]))
    }),
    ("packed_scatter", |i| scatter_sum(i, &[1024, 64], 4096 * i.scale, Layout::Packed)),
    ("transpose_nhwc", |i| {
        let x = i.floats(&[1, 64, 224, 224])?;
        one_output(move |batch| batch.transpose(&x, &[0, 2, 3, 1]))
    }),
    ("chain_window", |i| chain_window(i, true)),
    ("chain_window_unfused", |i| chain_window(i, false)),
    ("small_ops", |i| {
        i.scale = 1;
        let x = i.floats(&[64, 64])?;
        Ok(Box::new(move |batch| {
            let slice = |i: i64| {
                batch
                    .slice(&x, &[i % 32, 7 * i % 32], &[32, 32])
                    .and_then(|value| batch.output(value))
            };
            (0..1000).map(slice).collect()
        }))
    }),
];

const PROFILES: [(&str, Profile); 2] = [("auto", Profile::Auto), ("gpu", Profile::Gpu)];

fn open(profile: Profile) -> Context {
    Context::with_options(ContextOptions::new().profile(profile)).expect("a Vulkan device")
}

/// Returns the bytes of the outputs.
fn run(gpu: &Context, build: impl FnOnce(&mut Batch) -> Result<Vec<Tensor>>) -> usize {
    let mut batch = gpu.batch();
    let outputs = build(&mut batch).expect("a valid workload");
    batch.submit().and_then(|submission| submission.wait()).expect("a working device");
    outputs
        .iter()
        .map(|output| output.storage_shape().iter().product::<usize>() * output.dtype().size())
        .sum()
}

fn copy(batch: &mut Batch, source: &Tensor, transfers: Transfers) -> Result<Vec<Tensor>> {
    batch.set_transfers(transfers);
    Ok(vec![batch.output(source)?])
}

fn workloads(criterion: &mut Criterion) {
    let scale = std::env::var("RESTRIDE_BENCH_SCALE")
        .map_or(1, |scale| scale.parse().expect("a whole number"));
    let contexts = PROFILES.map(|(name, profile)| (name, open(profile)));
    eprintln!("device: {}", contexts[0].1.device().name);

    for (name, workload) in WORKLOADS {
        let mut group = criterion.benchmark_group(*name);
        group.sampling_mode(SamplingMode::Flat);
        let mut bytes = 0;
        for (profile, gpu) in &contexts {
            let build = workload(&mut Inputs { gpu, rng: fastrand::Rng::with_seed(1), scale })
                .expect("room for the inputs");
            bytes = run(gpu, &build);
            group.throughput(Throughput::Bytes(bytes as u64));
            group.bench_function(*profile, |bencher| bencher.iter(|| run(gpu, &build)));
        }
        let gpu = &contexts[0].1;
        let mut inputs = Inputs { gpu, rng: fastrand::Rng::with_seed(1), scale: 1 };
        let source = inputs
            .data(DType::U8, &[bytes.next_multiple_of(16)], Layout::Dense)
            .expect("room for a copy");
        for (how, transfers) in
            [("copy_by_transfer", Transfers::Prefer), ("copy_by_shader", Transfers::Never)]
        {
            group.bench_function(how, |bencher| {
                bencher.iter(|| run(gpu, |batch| copy(batch, &source, transfers)))
            });
        }
    }
}

/// 100 pads, each waited for, on a context that has compiled nothing. Turn the driver's own shader
/// cache off to see the whole cost.
fn new_shapes(criterion: &mut Criterion) {
    let sides = || (32..132).map(|side: usize| [1, 8, side, side]);
    let time = |profile, transfers: Option<Transfers>| {
        let gpu = open(profile);
        let mut inputs = Inputs { gpu: &gpu, rng: fastrand::Rng::with_seed(1), scale: 1 };
        let border = if transfers.is_some() { 2 } else { 0 };
        let shapes = sides().map(|[n, c, h, w]| inputs.floats(&[n, c, h + border, w + border]));
        let tensors = shapes.collect::<Result<Vec<_>>>().expect("room for the inputs");
        tensors[tensors.len() - 1].to_bytes().expect("finished uploads");
        let start = Instant::now();
        for x in &tensors {
            run(&gpu, |batch| match transfers {
                Some(transfers) => copy(batch, x, transfers),
                None => batch.pad(x, HALO, 0).and_then(|padded| Ok(vec![batch.output(padded)?])),
            });
        }
        start.elapsed()
    };

    let mut group = criterion.benchmark_group("new_shapes");
    group.sampling_mode(SamplingMode::Flat);
    group.throughput(Throughput::Bytes(
        sides().map(|[_, c, h, w]| (4 * c * (h + 2) * (w + 2)) as u64).sum(),
    ));
    let pads = PROFILES.map(|(name, profile)| (name, profile, None));
    for (name, profile, transfers) in
        pads.into_iter().chain([("copy_by_transfer", Profile::Auto, Some(Transfers::Prefer))])
    {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| time(profile, transfers)).sum())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = workloads, new_shapes
}
criterion_main!(benches);
