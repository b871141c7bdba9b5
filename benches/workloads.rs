//! Each workload under the `auto` and `gpu` profiles, beside plain copies of as many bytes as it outputs.
//!
//! A sample builds the batch, submits it and waits, with the inputs already on the device.
//! `RESTRIDE_BENCH_SCALE=32` multiplies an outer axis, which takes the data past a GPU's cache.

mod cases;

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use restride::{Context, ContextOptions, Features, Profile, Tensor, Transfers};

use cases::{Case, Inputs, bytes_of};

const PROFILES: [(&str, Profile); 2] = [("auto", Profile::Auto), ("gpu", Profile::Gpu)];
const ROOM: &str = "room for the inputs";

fn open(profile: Profile) -> Context {
    let mut features = Features::NONE;
    features.float_atomics = true;
    Context::with_options(ContextOptions::new().profile(profile).features(features))
        .expect("a Vulkan device")
}

fn run(case: &Case, gpu: &Context) -> Vec<Tensor> {
    case.run(gpu).expect("a working device")
}

fn workloads(criterion: &mut Criterion) {
    let scale =
        std::env::var("RESTRIDE_BENCH_SCALE").map_or(1.0, |scale| scale.parse().expect("a number"));
    let contexts = PROFILES.map(|(name, profile)| (name, open(profile)));
    eprintln!("device: {}", contexts[0].1.device().name);

    for name in cases::names() {
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        let mut bytes = 0;
        for (profile, gpu) in &contexts {
            let case = cases::by_name(name, &mut Inputs::new(gpu, scale))
                .expect("a known name")
                .expect(ROOM);
            bytes = bytes_of(&run(&case, gpu));
            group.throughput(Throughput::Bytes(bytes as u64));
            group.bench_function(*profile, |bencher| bencher.iter(|| run(&case, gpu)));
        }
        let gpu = &contexts[0].1;
        for (how, transfers) in
            [("copy_by_transfer", Transfers::Prefer), ("copy_by_shader", Transfers::Never)]
        {
            let copy = cases::copy(&mut Inputs::new(gpu, 1.0), bytes, transfers).expect(ROOM);
            group.bench_function(how, |bencher| bencher.iter(|| run(&copy, gpu)));
        }
    }
}

/// Each sample has a context that has compiled nothing. Turn the driver's own shader cache off to see
/// the whole cost.
fn new_shapes(criterion: &mut Criterion) {
    let sizes = || (34..134).map(|side: usize| 4 * 8 * side * side);
    let time = |profile, only_copies: bool| {
        let gpu = open(profile);
        let inputs = &mut Inputs::new(&gpu, 1.0);
        let copies = sizes()
            .map(|bytes| cases::copy(inputs, bytes, Transfers::Prefer).expect(ROOM))
            .collect();
        let pads = cases::new_shapes(inputs).expect(ROOM);
        let (cases, start) = (if only_copies { &copies } else { &pads }, Instant::now());
        cases.iter().for_each(|case| drop(run(case, &gpu)));
        start.elapsed()
    };

    let mut group = criterion.benchmark_group("new_shapes");
    group.sampling_mode(SamplingMode::Flat);
    group.throughput(Throughput::Bytes(sizes().sum::<usize>() as u64));
    let pads = PROFILES.map(|(name, profile)| (name, profile, false));
    for (name, profile, only_copies) in
        pads.into_iter().chain([("copy_by_transfer", Profile::Auto, true)])
    {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| time(profile, only_copies)).sum())
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = workloads, new_shapes
}
criterion_main!(benches);
