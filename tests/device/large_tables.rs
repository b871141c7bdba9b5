//! Tables that exceed a binding, with device addresses and without, and indexed copies within one tensor.

use std::sync::LazyLock;

use restride::{
    Arguments, Batch, BlockFormat, Bounds, Context, DType, Features, GatherOptions, Layout,
    Profile, Reduce, Result, ScatterOptions, Tensor, Value,
};

use crate::case::Case;
use crate::random_family::FAMILY;
use crate::random_ops::CORE;
use crate::seeds::seeds;
use crate::{
    GPU, SMALL_BINDINGS, iota, options, property, random_conversions, random_family, random_ops,
    random_routing, rules, run_with_stats,
};

/// It has the bindings of `SMALL_BINDINGS`.
static BY_ADDRESS: LazyLock<Context> = LazyLock::new(|| {
    let mut features = Features::NONE;
    features.device_addresses = true;
    Context::with_options(
        options(Profile::Gpu, |limits| limits.max_binding_bytes = 4096).features(features),
    )
    .unwrap()
});

fn check(step: usize, size: usize, build: impl Fn(&mut Case)) {
    for seed in seeds().step_by(step) {
        let mut case = Case::new(&BY_ADDRESS, seed, size);
        build(&mut case);
        case.check();
    }
}

#[test]
fn random_cases_are_right_by_address() {
    let indexed = [
        random_ops::gather_nd,
        random_ops::scatter_nd,
        random_family::gather,
        random_family::scatter,
    ];
    check(1, 4000, |case| property::chain(case, &indexed));
    check(4, 3000, |case| property::chain(case, &[CORE, FAMILY].concat()));
    check(4, 3000, random_conversions::chain);
    check(2, 3000, random_routing::masks);
    let masked = [&indexed[..], &[random_routing::select, random_routing::triangle]].concat();
    check(2, 4000, |case| property::chain(case, &masked));
    check(10, 300, property::many_small_ops);
}

#[test]
fn a_gather_or_scatter_by_address_takes_the_same_dispatches_for_any_table() -> Result<()> {
    type Job = fn(&mut Batch, &Tensor, &Tensor) -> Result<Value>;
    fn scatter(
        batch: &mut Batch,
        table: &Tensor,
        ids: &Tensor,
        options: ScatterOptions,
    ) -> Result<Value> {
        let rows = batch.full(DType::I32, [ids.shape()[0], 17], Layout::Dense, 3)?;
        let y = batch.scatter(table, ids, rows, 0, options)?;
        batch.write(y, table)?;
        batch.gather(table, ids, 0, GatherOptions::new())
    }
    let jobs: [Job; 5] = [
        |batch, table, ids| batch.gather(table, ids, 0, GatherOptions::new()),
        |batch, table, ids| scatter(batch, table, &ids.window([0], [3])?, Reduce::Replace.into()),
        |batch, table, ids| scatter(batch, table, ids, Reduce::Replace.into()),
        |batch, table, ids| scatter(batch, table, ids, ScatterOptions::new().include_base(true)),
        |batch, table, ids| {
            let blocks = batch.bitcast(table, DType::U8)?;
            let rows = batch.gather(blocks, ids, 0, GatherOptions::new())?;
            let rows = batch.decode(rows, BlockFormat::Q8_0, DType::F16)?;
            batch.cast(rows, DType::U8)
        },
    ];
    for job in jobs {
        let run = |gpu: &Context, rows: usize| -> Result<_> {
            let ids = Vec::from_iter((0..20).map(|at| (at % 17 * 61 % rows) as i32));
            let (table, ids) = (gpu.upload(&iota(rows * 17), [rows, 17])?, gpu.upload(&ids, [20])?);
            let (y, stats) = run_with_stats(gpu, |batch| job(batch, &table, &ids));
            Ok((y.to_bytes()?, table.to_bytes()?, stats.dispatches))
        };
        let (few, many, in_windows) =
            (run(&BY_ADDRESS, 200)?, run(&BY_ADDRESS, 1000)?, run(&SMALL_BINDINGS, 1000)?);
        assert!((&many.0, &many.1) == (&in_windows.0, &in_windows.1));
        let has_addresses = BY_ADDRESS.features().device_addresses;
        assert_eq!(
            (few.2 == many.2, many.2 < in_windows.2),
            (has_addresses, has_addresses),
            "{} and {}",
            few.2,
            many.2
        );
    }
    Ok(())
}

#[test]
fn writes_to_caches_in_separate_buffers_share_a_dispatch_by_address() -> Result<()> {
    let mut features = Features::NONE;
    features.device_addresses = true;
    let gpu = Context::with_options(options(Profile::Gpu, |_| {}).features(features))?;
    let caches = (0..6)
        .map(|_| gpu.zeros(DType::I32, [4096, 32], Layout::Dense))
        .collect::<Result<Vec<_>>>()?;
    let (token, start, mut batch) =
        (gpu.upload(&iota(6 * 32), [6, 32])?, gpu.upload(&[4000, 0], [2])?, gpu.batch());
    for (layer, cache) in caches.iter().enumerate() {
        let y = batch.update_slice_at(
            cache,
            &token.window([layer, 0], [1, 32])?,
            &start,
            Bounds::Clamp,
        )?;
        batch.write(y, cache)?;
    }
    let program = batch.prepare()?;
    program.run()?.wait()?;
    assert_eq!(program.stats().dispatches, if gpu.features().device_addresses { 1 } else { 6 });
    for (layer, cache) in caches.iter().enumerate() {
        let mut expected = vec![0; 4096 * 32];
        expected[4000 * 32..][..32].copy_from_slice(&iota(6 * 32)[layer * 32..][..32]);
        assert!(cache.to_vec::<i32>()? == expected);
    }
    Ok(())
}

#[test]
fn copying_pages_within_a_cache_takes_scratch_for_just_those() -> Result<()> {
    for gpu in [&*BY_ADDRESS, &GPU, &SMALL_BINDINGS] {
        let (cache, pages) =
            (gpu.upload(&iota(64 * 256), [64, 256])?, gpu.upload(&[5, 60, 60, 7], [2, 2])?);
        let mut batch = gpu.batch();
        let moved =
            batch.gather(&cache, &pages.window([0, 0], [1, 2])?, 0, GatherOptions::new())?;
        let y = batch.scatter(&cache, &pages.window([1, 0], [1, 2])?, moved, 0, Reduce::Replace)?;
        batch.write(y, &cache)?;
        let stats = batch.submit()?.stats();
        let source = |page: i32| {
            if page == 60 {
                5
            } else if page == 7 {
                60
            } else {
                page
            }
        };
        assert!(
            cache.to_vec::<i32>()?
                == Vec::from_iter((0..64 * 256).map(|at| source(at / 256) * 256 + at % 256))
        );
        // Two pages, and the parameters of each dispatch. In windows there are many of those.
        assert!(stats.scratch_bytes <= 2 * 1024 + 512 * stats.dispatches as u64, "{stats:?}");
        assert!(stats.scratch_bytes < 16 * 1024, "{stats:?}");
        assert!(
            stats.dispatches == 2
                || !(gpu.features().device_addresses || gpu.limits() == GPU.limits()),
            "{stats:?}"
        );
    }
    Ok(())
}

#[test]
fn reordering_beams_reserves_no_second_cache() -> Result<()> {
    let (strict, beams) = (rules::contexts(), [2, 0, 2, 1]);
    for (gpu, tokens) in
        [(&*GPU, 40_000), (&SMALL_BINDINGS, 100), (&BY_ADDRESS, 100), (&strict[2], 30)]
    {
        let shape = [3, 4, tokens, 10];
        let (len, order) = (shape.iter().product::<usize>(), gpu.upload(&beams, [4])?);
        for live in [None, Some(tokens), Some(tokens * 2 / 3)] {
            let (cache, mut batch) = (gpu.upload(&iota(len), shape)?, gpu.batch());
            let length = live.map(|live| (batch.length(tokens), live));
            let past = match length {
                Some((length, _)) => batch.shorten(&cache, 2, length)?.into(),
                None => restride::Operand::from(&cache),
            };
            let y = batch.gather(past, &order, 1, GatherOptions::new())?;
            batch.write(y, &cache)?;
            let program = batch.prepare()?;
            program
                .run_with(&length.map_or(Arguments::new(), |(length, live)| {
                    Arguments::new().length(length, live)
                }))?
                .wait()?;
            let element = |at: usize| {
                let (beam, is_live) =
                    (at / 10 / tokens % 4, at / 10 % tokens < live.unwrap_or(tokens));
                at as i32
                    + if is_live { (beams[beam] - beam as i32) * 10 * tokens as i32 } else { 0 }
            };
            assert!(cache.to_vec::<i32>()? == Vec::from_iter((0..len).map(element)), "{live:?}");
            assert!(
                program.scratch_bytes() <= len as u64,
                "{} for {live:?}",
                program.scratch_bytes()
            );
        }
    }
    Ok(())
}
