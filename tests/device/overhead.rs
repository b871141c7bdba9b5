//! What many small ops cost in commands, barriers and memory, and the tools for measuring it.

use std::thread;

use restride::{Bounds, Context, ContextOptions, DType, Layout, PadMode, Profile, Reduce};

use crate::{GPU, iota, open, profiles, run_with_stats};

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
