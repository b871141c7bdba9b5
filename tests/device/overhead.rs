//! What many small ops cost in commands, barriers and memory, and the tools for measuring it.

use std::thread;

use restride::{
    Bounds, Context, ContextOptions, DType, Layout, PadMode, Profile, Reduce, ScatterOptions,
};

use crate::{GPU, MINIMUM, iota, open, profiles, run_with_stats};

#[test]
fn three_thousand_slices_take_few_commands_and_buffers() {
    for profile in [Profile::Auto, Profile::Gpu] {
        let gpu = open(profile, |_| {});
        let x = gpu.upload(&iota(200 * 64), [200, 64]).unwrap();
        let sizes: [fn(i32) -> [i32; 2]; 2] = [|_| [32, 32], |i| [1 + i % 97, 1 + i % 29]];
        for size in sizes {
            let mut batch = gpu.batch();
            let slice = |i: i32| {
                let y = batch
                    .slice(&x, &[i % 100, i % 31].map(i64::from), &size(i).map(i64::from))
                    .unwrap();
                batch.output(y).unwrap()
            };
            let outputs: Vec<_> = (0..3000).map(slice).collect();
            let stats = batch.submit().unwrap().stats();
            assert!(
                stats.dispatches + stats.transfers <= 30 && stats.barriers <= 3,
                "{profile:?} {stats:?}"
            );
            assert!(gpu.memory_usage().buffers <= 30, "{:?}", gpu.memory_usage());
            for (i, y) in (0..).zip(outputs).step_by(7) {
                let [rows, columns] = size(i);
                let expected = (0..rows * columns)
                    .map(|at| (i % 100 + at / columns) * 64 + i % 31 + at % columns);
                assert!(y.to_vec::<i32>().unwrap().into_iter().eq(expected), "slice {i}");
            }
        }
    }
}

#[test]
fn writing_a_token_takes_one_dispatch_for_each_binding_of_the_cache() {
    let gpu = open(Profile::Gpu, |limits| limits.max_binding_bytes = 1 << 20);
    let token = gpu.upload(&iota(256), [1, 256]).unwrap();
    let (start, row) = (gpu.upload(&[700, 0], [2]).unwrap(), gpu.upload(&[3], [1, 1]).unwrap());
    for (rows, bindings) in [(1000, 1), (3500, 4)] {
        let cache = gpu.zeros(DType::I32, [rows, 256], Layout::Dense).unwrap();
        for scatters in [false, true] {
            let mut batch = gpu.batch();
            let written = match scatters {
                false => batch.update_slice_at(&cache, &token, &start, Bounds::Skip),
                true => batch.scatter_nd(&cache, &row, &token, Reduce::Replace),
            };
            batch.write(written.unwrap(), &cache).unwrap();
            assert_eq!(
                batch.explain().matches("workgroups: 1,").count(),
                bindings,
                "{}",
                batch.explain()
            );
            let stats = batch.submit().unwrap().stats();
            assert_eq!((stats.dispatches, stats.transfers), (bindings, 0));
            assert!(stats.scratch_bytes < 1024, "only parameters: {stats:?}");
        }
        let expected = (0..rows)
            .flat_map(|row| if [3, 700].contains(&row) { iota(256) } else { vec![0; 256] });
        assert!(cache.to_vec::<i32>().unwrap().into_iter().eq(expected));
    }
}

#[test]
fn cached_memory_is_bounded_and_can_be_released() {
    let gpu = Context::with_options(ContextOptions::new().max_cached_bytes(10 << 20)).unwrap();
    let empty = gpu.memory_usage();
    let tensors: Vec<_> = (1..=8)
        .map(|mebibytes| gpu.zeros(DType::U8, [mebibytes << 20], Layout::Dense).unwrap())
        .collect();
    tensors[7].window([0], [1]).unwrap().to_bytes().unwrap();
    assert!(gpu.memory_usage().used_bytes >= 36 << 20);
    drop(tensors);
    assert!((1..=10 << 20).contains(&gpu.memory_usage().cached_bytes));
    gpu.release_memory().unwrap();
    assert_eq!(gpu.memory_usage(), empty);
}

#[test]
fn a_saved_cache_warms_another_context_unless_it_is_damaged() {
    let work = |gpu: &Context| {
        let mut batch = gpu.batch();
        let y = batch.upload(&iota(6), [2, 3]).and_then(|x| batch.transpose(x, &[1, 0])).unwrap();
        (batch.download(y).unwrap(), batch)
    };
    let (first, second) = (open(Profile::Gpu, |_| {}), open(Profile::Gpu, |_| {}));
    thread::scope(|scope| scope.spawn(|| work(&first).1.warm()).join()).unwrap().unwrap();
    let saved = first.pipeline_cache().unwrap();
    for at in 0..saved.len().min(500) {
        let mut damaged = saved.clone();
        damaged[saved.len() - 1 - at] ^= 1;
        assert_eq!(second.load_pipeline_cache(&damaged), Ok(false));
        assert_eq!(second.load_pipeline_cache(&saved[..at]), Ok(false));
    }
    assert_eq!((first.pipeline_count(), second.pipeline_count()), (1, 0));
    assert_eq!((second.load_pipeline_cache(&saved), second.pipeline_count()), (Ok(true), 1));
    let (y, batch) = work(&second);
    assert_eq!(batch.submit().unwrap().to_vec::<i32>(y).unwrap(), [0, 3, 1, 4, 2, 5]);
    assert_eq!(second.pipeline_count(), 1);
}

#[test]
fn timestamps_name_the_steps_of_each_pass() {
    for gpu in profiles() {
        let x = gpu.upload(&iota(1 << 18), [512, 512]).unwrap();
        let mut batch = gpu.batch();
        batch.set_timestamps(true).unwrap();
        let y = batch.transpose(&x, &[1, 0]).and_then(|y| batch.reverse(y, &[0])).unwrap();
        let z = batch.slice(&x, &[1, 1], &[300, 300]).unwrap();
        [y, z].into_iter().for_each(|value| drop(batch.output(value).unwrap()));
        let timings = batch.submit().unwrap().timings().unwrap();
        let steps: Vec<_> = timings.iter().map(|timing| &timing.steps[..]).collect();
        assert_eq!(steps, [&[(0, "transpose"), (1, "reverse")][..], &[(2, "slice")]]);
        assert!(timings.iter().all(|timing| !timing.duration.is_zero()), "{timings:?}");
    }
    assert_eq!(GPU.batch().submit().unwrap().timings(), Ok(Vec::new()));
}

#[test]
fn a_border_far_wider_than_a_dispatch_is_cut_into_few_pieces() {
    let gpu = open(Profile::Gpu, |limits| limits.max_workgroups = 16);
    let x = gpu.upload(&iota(3), [3]).unwrap();
    for (mode, period) in [(PadMode::Edge, &[2][..]), (PadMode::Reflect, &[1, 0, 1, 2])] {
        let (y, stats) = run_with_stats(&gpu, |batch| batch.pad_with(&x, &[(0, 100_000)], mode));
        assert!(stats.dispatches <= 30, "{stats:?}");
        assert!(
            y.to_vec::<i32>()
                .unwrap()
                .into_iter()
                .eq((0..3).chain(period.iter().copied().cycle().take(100_000)))
        );
    }
}

#[test]
fn updates_of_a_pool_stay_in_place_whatever_comes_before_their_writes() {
    // The second aligns bindings to 256 bytes, so those of neighbouring layers overlap.
    [&*GPU, &MINIMUM].into_iter().for_each(update_a_pool);
}

fn update_a_pool(gpu: &Context) {
    const LAYERS: usize = 100;
    let pool = gpu.zeros(DType::I32, [LAYERS, 300, 8], Layout::Dense).unwrap();
    let (token, start) =
        (gpu.upload(&[1, 2, 3, 4], [1, 1, 4]).unwrap(), gpu.upload(&[0, 2, 0], [3]).unwrap());
    // Keys and values are columns of each layer, so their ranges overlap.
    let window = |at: usize| pool.window([at / 2, 0, at % 2 * 4], [1, 300, 4]).unwrap();
    let caches: Vec<_> = (0..2 * LAYERS).map(window).collect();
    let mut batch = gpu.batch();
    let update = |cache| batch.update_slice_at(cache, &token, &start, Bounds::Error).unwrap();
    let updated: Vec<_> = caches.iter().map(update).collect();
    let before = batch.slice(&caches[0], &[0, 2], &[1, 1]).and_then(|y| batch.download(y)).unwrap();
    caches.iter().zip(updated).for_each(|(cache, value)| batch.write(value, cache).unwrap());

    let explained = batch.explain();
    let moves_a_token = |line: &str| !line.contains("moves") || line.ends_with("moves 16 bytes");
    assert!(explained.lines().all(moves_a_token), "{explained}");
    let run = batch.submit().unwrap();
    assert!(run.stats().dispatches <= 5, "{explained}");
    assert_eq!(run.to_vec::<i32>(before).unwrap(), [0; 4]);
    let expected =
        (0..LAYERS as i32 * 2400).map(|at| if at % 2400 / 8 == 2 { at % 4 + 1 } else { 0 });
    assert!(pool.to_vec::<i32>().unwrap().into_iter().eq(expected));
}

#[test]
fn small_scatters_and_checks_share_dispatches() {
    let updates = GPU.upload(&iota(10), [5, 2]).unwrap();
    let mut batch = GPU.batch();
    let scatter = |at: i32| {
        let (base, last) =
            (GPU.upload(&[-1; 8], [4, 2]).unwrap(), if at < 150 { at % 4 } else { at });
        let rows = GPU.upload(&[1, 3, 1, 3, last], [5, 1]).unwrap();
        let options = ScatterOptions::from(Reduce::Replace).bounds(Bounds::Error);
        batch
            .scatter_nd(&base, &rows, &updates, options)
            .and_then(|y| batch.write(y, &base))
            .unwrap();
        base
    };
    let bases: Vec<_> = (0..200).map(scatter).collect();
    let run = batch.submit().unwrap();
    assert_eq!(run.stats().dispatches, 2);
    assert_eq!(
        run.wait().unwrap_err().to_string(),
        "step 150 (scatter_nd): the index at position [4] is out of range"
    );
    for (at, base) in bases.iter().enumerate() {
        let mut expected = [[-1, -1], [4, 5], [-1, -1], [6, 7]];
        expected.iter_mut().skip(at % 4).take(usize::from(at < 150)).for_each(|row| *row = [8, 9]);
        assert_eq!(base.to_vec::<i32>().unwrap(), expected.as_flattened(), "{at}");
    }
}
