//! Many batches from many threads. It is a program of its own, because it watches the whole heap.
#![allow(unsafe_code, reason = "the test wraps the Vulkan loader")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "device/loader.rs"]
mod loader;

use std::alloc::System;
use std::sync::Mutex;
use std::thread;

use restride::{Context, ContextOptions, Profile, Reduce, Result, Tensor};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use loader::{Calls, alive, instance_function, take_calls};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const THREADS: usize = 8;
const ROUNDS: usize = 5;
const MAX_CACHED_BYTES: u64 = 8 << 20;

/// What was last left here is dropped by the next thread to leave something.
static LEFT: Mutex<Option<Box<dyn Send>>> = Mutex::new(None);

fn leave(in_flight: impl Send + 'static) {
    let earlier = LEFT.lock().unwrap().replace(Box::new(in_flight));
    drop(earlier);
}

/// Moves some rows of `table`, which counts up, and drops all that it can while that is in flight.
/// Returns the result, and what it should hold.
fn one_batch(table: &Tensor, rng: &mut fastrand::Rng) -> Result<(Tensor, Vec<i32>)> {
    let gpu = table.context();
    let longest = if rng.u8(..50) == 0 { 3000 } else { 20 };
    let rows: Vec<_> = (0..rng.usize(1..longest)).map(|_| rng.i32(0..100)).collect();
    let (indices, mut batch) = (gpu.upload(&rows, [rows.len(), 1])?, gpu.batch());
    let mut expected: Vec<_> = rows.iter().flat_map(|row| 33 * row..33 * (row + 1)).collect();
    let mut y = batch.gather_nd(table, &indices)?;
    if rng.u8(..4) == 0 {
        y = batch.scatter_nd_filled([100, 33], 0, &indices, y, Reduce::Sum)?;
        let mut sums = vec![0; 3300];
        expected.iter().for_each(|&value| sums[value as usize] += value);
        expected = sums;
    }
    let y = batch.output(y)?;

    let mut abandoned = gpu.batch();
    abandoned.output(&y)?;
    if rng.u8(..8) == 0 {
        let program = batch.prepare()?;
        leave(([program.run()?, program.run()?], program));
    } else {
        leave((batch.submit()?, indices, abandoned));
    }
    Ok((y, expected))
}

fn one_thread(table: &Tensor, seed: usize, batches: usize) -> Calls {
    let (mut rng, mut in_flight) = (fastrand::Rng::with_seed(seed as u64), Vec::new());
    for left in (0..batches).rev() {
        in_flight.push(one_batch(table, &mut rng).unwrap());
        if left % 3 == 0 {
            for (y, expected) in in_flight.drain(..) {
                assert!(y.to_vec::<i32>().unwrap() == expected, "seed {seed}, {left} from the end");
            }
        }
    }
    take_calls()
}

#[test]
fn memory_and_objects_stay_flat() {
    let batches = std::env::var("RESTRIDE_SOAK_BATCHES").map_or(4000, |it| it.parse().unwrap());
    // SAFETY: the wrappers pass everything on.
    let options = unsafe { ContextOptions::new().loader(instance_function) };
    let gpu =
        Context::with_options(options.profile(Profile::Gpu).max_cached_bytes(MAX_CACHED_BYTES))
            .unwrap();
    let table = gpu.upload(&(0..3300).collect::<Vec<i32>>(), [100, 33]).unwrap();

    let (mut calls, mut first) = (Calls::new(), None);
    let mut count = |more: Calls| {
        more.into_iter().for_each(|(name, count)| *calls.entry(name).or_default() += count);
        alive(&calls)
    };
    for round in 0..ROUNDS {
        thread::scope(|scope| {
            let (table, each) = (&table, batches / ROUNDS / THREADS);
            let spawn = |at| scope.spawn(move || one_thread(table, round * THREADS + at, each));
            for thread in (0..THREADS).map(spawn).collect::<Vec<_>>() {
                count(thread.join().unwrap());
            }
        });
        LEFT.lock().unwrap().take();
        assert!(gpu.memory_usage().cached_bytes <= MAX_CACHED_BYTES);
        gpu.release_memory().unwrap();
        let (objects, heap) = (count(take_calls()), HEAP.stats());
        let heap = heap.bytes_allocated - heap.bytes_deallocated;
        println!("round {round}: {heap} bytes of heap, {objects:?}");
        let (first_usage, first_heap) = *first.get_or_insert((gpu.memory_usage(), heap));
        assert_eq!(gpu.memory_usage(), first_usage);
        // Up to 16 spare command buffers are kept, with their fences and descriptors.
        assert!(heap < first_heap + (32 << 10) && objects.values().all(|&count| count <= 32));
    }
    drop((table, gpu));
    assert_eq!(count(take_calls()), [].into());
}
