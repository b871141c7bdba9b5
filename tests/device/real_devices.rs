//! The ways in which real devices differ from software drivers, on the tests' own driver.

use restride::vk::MemoryPropertyFlags as Flags;
use restride::{
    Arguments, Bounds, Context, ContextOptions, DType, Error, GatherOptions, Layout, Profile,
    Result, Tensor,
};

use crate::iota;
use crate::strict_driver::{self, Hardware};

fn open(hardware: Hardware) -> Context {
    strict_driver::use_hardware(hardware);
    strict_driver::open(Profile::Gpu, |_| {})
}

fn mebibytes(gpu: &Context, count: usize) -> Result<Tensor> {
    gpu.allocate(DType::U8, [count << 20], Layout::Dense)
}

#[test]
fn downloads_take_cached_memory_even_if_it_is_not_coherent() {
    let visible = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE;
    let memory_types =
        [Flags::DEVICE_LOCAL, visible | Flags::HOST_COHERENT, visible | Flags::HOST_CACHED];
    let gpu = open(Hardware {
        memory_types: memory_types.map(|flags| (flags, 0)).into(),
        ..Hardware::default()
    });
    let (x, mut batch) = (gpu.upload(&iota(77), [77]).unwrap(), gpu.batch());
    assert_eq!(x.to_vec::<i32>().unwrap(), iota(77));
    let index = batch.variable(&[0], [1]).unwrap();
    let y = batch.gather(&x, index, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
    let (y, program) = (batch.download(y).unwrap(), batch.prepare().unwrap());
    // Each run is finished but unread when the next takes its memory.
    let runs = [5, 77, 9].map(|at| {
        let run = program.run_with(&Arguments::new().variable(index, &[at])).unwrap();
        x.to_bytes().map(|_| run).unwrap()
    });
    assert_eq!(runs.map(|run| run.to_vec::<i32>(y).ok()), [Some(vec![5]), None, Some(vec![9])]);
}

#[test]
fn a_full_heap_is_followed_by_the_next() {
    let mut hardware = Hardware { heap_bytes: vec![1 << 30, 64 << 20], ..Hardware::default() };
    hardware.memory_types.insert(0, (Flags::DEVICE_LOCAL, 1));
    let gpu = open(hardware);
    let tensors: Vec<_> = std::iter::from_fn(|| mebibytes(&gpu, 48).ok()).collect();
    assert_eq!(tensors.len(), 22);
}

#[test]
fn allocations_stay_within_the_limit_on_their_number() {
    let gpu = open(Hardware { max_allocations: 32, ..Hardware::default() });
    let mut tensors: Vec<_> = (0..500).map(|_| mebibytes(&gpu, 5).unwrap()).collect();
    tensors.extend(std::iter::from_fn(|| mebibytes(&gpu, 300).ok()));
    assert!(tensors.len() > 505 && matches!(mebibytes(&gpu, 300), Err(Error::OutOfMemory { .. })));
    tensors.pop();
    mebibytes(&gpu, 300).unwrap();
}

#[test]
fn memory_that_a_few_tensors_hold_is_reported() {
    let gpu = open(Hardware::default());
    let all: Vec<_> = (0..2048).map(|_| mebibytes(&gpu, 1).unwrap()).collect();
    let kept: Vec<_> = all.into_iter().step_by(64).collect();
    gpu.release_memory().unwrap();
    let usage = gpu.memory_usage();
    assert!(usage.used_bytes == 33 << 20 && usage.held_bytes > 900 << 20, "{usage:?}");
    drop(kept);
    gpu.release_memory().unwrap();
    assert!(gpu.memory_usage().held_bytes <= 260 << 20);
}

#[test]
fn verdicts_are_found_in_device_memory() {
    let gpu = open(Hardware::default());
    let (x, mut batch) = (gpu.upload(&iota(4), [4]).unwrap(), gpu.batch());
    for count in [2, 3, 2000, 9] {
        let indices = gpu.upload(&iota(count), [count]).unwrap();
        batch.gather(&x, &indices, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
    }
    let error = batch.submit().unwrap().wait().unwrap_err().to_string();
    assert_eq!(error, "step 2 (gather): the index at position [4] is out of range");
    assert_eq!(strict_driver::mapped_atomics(), 0);
}

#[test]
fn a_timestamp_that_was_not_taken_adds_no_time() {
    let cases: [(&[u32], _); 4] =
        [(&[], [1, 1, 1]), (&[2, 3], [1, 0, 0]), (&[1], [0, 2, 1]), (&[0], [0, 1, 1])];
    for (lost, expected) in cases {
        let gpu = open(Hardware { lost_queries: lost.into(), ..Hardware::default() });
        let (x, mut batch) = (gpu.upload(&iota(4), [4]).unwrap(), gpu.batch());
        batch.set_timestamps(true).unwrap();
        (0..3).for_each(|_| drop(batch.output(&x).unwrap()));
        let timings = batch.submit().unwrap().timings().unwrap();
        assert!(
            timings.iter().map(|timing| timing.duration.as_micros()).eq(expected),
            "{timings:?}"
        );
    }
}

#[test]
fn an_allocation_that_would_fail_takes_back_the_staging_of_idle_runs() {
    let gpu = open(Hardware { heap_bytes: vec![100 << 20], ..Hardware::default() });
    let (x, mut batch) = (mebibytes(&gpu, 16).unwrap(), gpu.batch());
    let length = batch.length(16 << 20);
    let y = batch.shorten(&x, 0, length).and_then(|y| batch.download(y)).unwrap();
    let (program, short) = (batch.prepare().unwrap(), Arguments::new().length(length, 4));
    let runs: Vec<_> = (0..50).map(|_| program.run_with(&short).unwrap()).collect();
    assert!(
        (80 << 20..84 << 20).contains(&gpu.memory_usage().used_bytes),
        "{:?}",
        gpu.memory_usage()
    );
    let _large = mebibytes(&gpu, 64).unwrap();
    assert!(runs.iter().all(|run| run.to_bytes(y).unwrap().len() == 4));
    assert_eq!(program.run_with(&short).unwrap().to_bytes(y).unwrap().len(), 4);
}

/// This device finishes work only when something waits for it.
#[test]
fn a_limit_on_work_in_flight_makes_the_next_submission_wait() {
    // SAFETY: the functions have Vulkan's signatures, and the context stays on this thread.
    let options = unsafe { ContextOptions::new().loader(strict_driver::instance_function) };
    let gpu = Context::with_options(options.max_in_flight(3)).unwrap();
    let program = gpu.batch().prepare().unwrap();
    let start = |at| if at % 2 == 0 { program.run() } else { gpu.batch().submit() }.unwrap();
    let runs: Vec<_> = (0..20).map(start).collect();
    assert_eq!(runs.iter().filter(|run| !run.poll().unwrap()).count(), 3);
}
