//! Uploads by each way that a device may have, and submissions that meet a host's semaphores.

use std::time::Duration;

use restride::vk::{self, MemoryPropertyFlags as Flags};
use restride::{
    Arguments, Context, ContextOptions, DType, Error, Fault, Layout, Profile, Recording,
    Semaphores, Tensor,
};

use crate::engine::Engine;
use crate::strict_driver::{self, Hardware};
use crate::{AUTO, fault, iota, profiles};

/// Counts from 0 in each word. Also gives the number of parts.
fn load(gpu: &Context, words: usize) -> (Tensor, usize) {
    let (mut parts, mut next) = (0, 0);
    let x = gpu.upload_with(DType::I32, [words], Layout::Dense, |offset, part| {
        assert!(offset == next && offset % (1 << 20) == 0);
        for (to, word) in part.chunks_exact_mut(4).zip(offset as i32 / 4..) {
            to.copy_from_slice(&word.to_le_bytes());
        }
        (parts, next) = (parts + 1, next + part.len() as u64);
        Ok::<_, Error>(())
    });
    assert_eq!(next, 4 * words as u64);
    (x.unwrap(), parts)
}

#[test]
fn a_caller_fills_a_tensor_in_parts() {
    for gpu in profiles() {
        for words in [0, 1, 70_001, (5 << 20) + 3] {
            assert!(load(gpu, words).0.to_vec::<i32>().unwrap() == iota(words));
        }
        assert!(
            std::ptr::eq(gpu, &*AUTO) || load(gpu, 5 << 20).1 > 1,
            "only `auto` may skip staging"
        );
        let failed = gpu.upload_with(DType::U8, [20 << 20], Layout::Dense, |offset, part| {
            let is_last = offset + part.len() as u64 == 20 << 20;
            if is_last { Err(Error::TimedOut) } else { Ok(()) }
        });
        assert!(matches!(failed, Err(Error::TimedOut)));
    }
}

#[test]
fn unified_memory_is_written_in_place_unless_the_profile_is_a_discrete_gpu() {
    let mapped = Flags::DEVICE_LOCAL | Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
    strict_driver::use_hardware(Hardware {
        device_type: vk::PhysicalDeviceType::INTEGRATED_GPU,
        memory_types: vec![(Flags::DEVICE_LOCAL, 0), (mapped | Flags::HOST_CACHED, 0)],
        ..Hardware::default()
    });
    for (profile, submissions) in [(Profile::Auto, 0), (Profile::Gpu, 1)] {
        let gpu = strict_driver::open(profile, |_| {});
        let x = load(&gpu, 1000).0;
        assert_eq!(strict_driver::pending_submissions(), submissions);
        assert_eq!(x.to_vec::<i32>().unwrap(), iota(1000));
    }
}

#[test]
fn a_large_upload_passes_the_work_in_flight() {
    strict_driver::use_hardware(Hardware { has_transfer_queue: true, ..Hardware::default() });
    strict_driver::allow_races(true);
    let (gpu, words) = (strict_driver::open(Profile::Gpu, |_| {}), (3 << 18) + 1);
    let running = gpu.batch().submit().unwrap();
    let (x, parts) = load(&gpu, words);
    assert_eq!((parts, running.poll(), strict_driver::pending_submissions()), (4, Ok(false), 1));
    let _frame = gpu.upload(&iota(words), [words]).unwrap();
    assert_eq!(strict_driver::pending_submissions(), 2, "a plain upload of one part does not wait");
    assert!(x.to_vec::<i32>().unwrap() == iota(words));
}

#[test]
fn weights_take_little_more_memory_than_their_size() {
    strict_driver::run_only_the_ends(1);
    strict_driver::allow_races(true);
    let gpu = strict_driver::open(Profile::Gpu, |_| {});
    let layers = [2304, 3000, 70_000, 2_200_000, 4_300_000, 17_000_000].into_iter().cycle();
    let sizes = Vec::from_iter(layers.take(120).chain([135_000_000]));
    let load = |&size| gpu.upload_with(DType::U8, [size], Layout::Dense, |_, _| Ok::<_, Error>(()));
    let tensors = Vec::from_iter(sizes.iter().map(|size| {
        let x = load(size).unwrap();
        gpu.batch().submit().unwrap().wait().unwrap();
        x
    }));
    let spare = gpu.memory_usage().held_bytes - sizes.iter().sum::<usize>() as u64;
    assert!(spare <= 64 << 20, "{spare} bytes beside {} tensors", tensors.len());
}

#[test]
fn a_run_waits_on_and_signals_the_hosts_semaphores() {
    let engine = Engine::with_timeline_semaphores();
    let gpu = engine.guest_with_queue(ContextOptions::new());
    let (timeline, semaphore) = engine.timeline();
    let (x, mut batch) = (gpu.upload(&[1, 2], [2]).unwrap(), gpu.batch());
    let y = batch.reverse(&x, &[0]).and_then(|y| batch.download(y)).unwrap();
    let program = batch.prepare().unwrap();
    // SAFETY: the semaphore is never destroyed, and the values below rise.
    let between =
        |value| unsafe { Semaphores::new().wait(semaphore, value).signal(semaphore, value + 1) };
    for (value, is_program) in [(1, true), (3, true), (5, false)] {
        let run = match is_program {
            true => program.run_with(&Arguments::new().semaphores(between(value))),
            false => gpu.batch().submit_with(between(value)),
        };
        let run = run.unwrap();
        assert_eq!(run.wait_timeout(Duration::from_millis(20)), Ok(false));
        let signal = vk::SemaphoreSignalInfo::default().semaphore(semaphore).value(value);
        // SAFETY: the value is above the semaphore's, and below the pending signal's.
        unsafe { timeline.signal_semaphore(&signal) }.unwrap();
        run.wait().unwrap();
        // Lavapipe may signal the run's fence a moment before the semaphore.
        let (semaphores, values) = ([semaphore], [value + 1]);
        let wanted = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore is alive.
        assert_eq!(unsafe { timeline.wait_semaphores(&wanted, 10_000_000_000) }, Ok(()));
        // SAFETY: the same.
        assert_eq!(unsafe { timeline.get_semaphore_counter_value(semaphore) }, Ok(value + 1));
        assert!(!is_program || run.to_vec::<i32>(y).unwrap() == [2, 1]);
    }

    let arguments = Arguments::new().semaphores(between(7));
    // SAFETY: it is refused before anything is recorded.
    let recorded =
        unsafe { program.record(Recording::new(vk::CommandBuffer::null(), 0), &arguments) };
    assert_eq!(fault(recorded), Fault::SemaphoresInRecording);
    let unstated = engine.guest(ContextOptions::new()).batch().submit_with(between(7));
    assert!(matches!(unstated, Err(Error::Unsupported { what: "timeline semaphores", .. })));
    assert_eq!(engine.take_complaints(), [""; 0]);
}
