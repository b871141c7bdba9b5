//! Selection and routing: random chains, sizes that reach each kernel, what they cost, and bad input.

use restride::DType::{self, F16, F32, I32, I64};
use restride::{
    AffineOptions, Arguments, Batch, Context, Fault, Layout, Result, Stats, TriangleOptions, Value,
};

use crate::case::{Case, Pair};
use crate::random_routing::{self as random, ROUTING};
use crate::{
    GPU, MINIMUM, SMALL_BINDINGS, SOFTWARE, fault, iota, number_reference, property,
    random_conversions, rules, run, run_with_stats,
};

#[test]
fn random_chains() {
    property::for_each_case(random::chain);
}

#[test]
fn each_op_alone() {
    property::for_each_case(|case| property::chain(case, ROUTING));
}

#[test]
fn random_masks_among_conversions() {
    property::for_each_case(random::masks);
    for round in 0..4 {
        rules::strictly(1, 600, |case| {
            case.rng.seed(case.rng.get_seed() + (round << 32));
            random::masks(case)
        });
    }
}

#[test]
fn random_chains_on_a_strict_device() {
    rules::strictly(1, 600, random::chain);
    rules::strictly(2, 600, |case| property::chain(case, ROUTING));
}

fn check(
    gpu: &Context,
    dtype: DType,
    shape: &[usize],
    seed: usize,
    op: impl Fn(&mut Case, &Pair) -> Pair,
) {
    let mut case = Case::new(gpu, seed as u64, 0);
    // Ascending, all alike, every 128th the largest, and noise.
    let host = case.host(dtype, shape, |rng, at| match (seed % 4, at[at.len() - 1] as u64) {
        (0, at) => at % 30_000,
        (1, _) => 7,
        (2, at) => 127 - at % 128,
        _ => rng.u64(..),
    });
    let x = case.input(host);
    let y = op(&mut case, &x);
    case.expect(&y);
    case.check();
}

#[test]
fn long_rows_take_several_passes_or_a_radix_sort() {
    let cases = [
        (150_000, 40),
        (70_000, 128),
        (9000, 1),
        (2048, 2048),
        (2049, 129),
        (5000, 5000),
        (140_000, 140_000),
    ];
    for (seed, ((length, k), dtype)) in
        cases.into_iter().flat_map(|own| [F32, F16, I32].map(|dtype| (own, dtype))).enumerate()
    {
        check(&GPU, dtype, &[2, length], seed, |case, x| random::picked(case, x, (1, -1), k));
    }
    for (seed, (length, k)) in [(9000, 3), (4000, 128), (2100, 130)].into_iter().enumerate() {
        check(&rules::contexts()[1], F16, &[2, length], seed + 2, |case, x| {
            random::picked(case, x, (1, -1), k)
        });
    }
}

#[test]
fn a_software_driver_picks_from_short_rows_in_registers() {
    let cases = [(12, 4), (8, 8), (32, 8), (36, 8), (256, 8), (60, 3), (1024, 1)];
    for (seed, (length, k)) in cases.into_iter().flat_map(|own| [own; 12]).enumerate() {
        check(&SOFTWARE, [F32, I32, DType::U32][seed % 3], &[37, length], seed, |case, x| {
            let y = random::picked(case, x, (1, -1), k);
            case.expect(&y);
            assert!(case.batch.explain().contains("pick_in_registers"));
            y
        });
    }
}

#[test]
fn long_scans_and_many_keys_take_several_dispatches() {
    let shapes = [
        &[4096][..],
        &[4097],
        &[3, 20_000],
        &[70_001, 2],
        &[2, 600, 70],
        &[300_000, 1],
        &[9, 30_000],
    ];
    for (seed, shape) in shapes.into_iter().flat_map(|own| [own; 4]).enumerate() {
        check(&MINIMUM, [I32, I64][seed % 2], shape, 4 * seed + 3, random::cumsum);
    }
    for (seed, count) in
        [4096, 4097, 50_000, 140_000].into_iter().flat_map(|own| [own; 2]).enumerate()
    {
        check(&GPU, I32, &[count], seed, random::group_by);
        check(&GPU, F16, &[count], seed, random::compress);
    }
    for (seed, op) in [random::cumsum, random::group_by, random::compress].into_iter().enumerate() {
        check(&rules::contexts()[1], I64, &[4500], 4 * seed + 3, op);
    }
}

#[test]
fn rows_beyond_a_binding_go_in_parts() {
    for seed in 0..4 {
        check(&SMALL_BINDINGS, F16, &[41, 301], seed, |case, x| {
            random::picked(case, x, (1, 1), [5, 301][seed % 2])
        });
        let y = run::<i64>(&SMALL_BINDINGS, |batch| {
            let x = batch.full(I64, [37, 101], Layout::Dense, 1)?;
            batch.cumsum(x, 1)
        });
        assert!(y.into_iter().eq((0..37 * 101).map(|at| at % 101 + 1)));
    }
}

#[test]
fn a_line_may_exceed_a_binding() {
    for seed in 0..8 {
        for (length, k) in [(1500, 1), (2003, 40), (1000, 130)] {
            check(&SMALL_BINDINGS, [F32, F16, I32][seed % 3], &[3, length], seed, |case, x| {
                assert!(case.batch.top_k(x.operand(), k as i64, 1).is_ok());
                random::picked(case, x, (1, 1), k)
            });
        }
        for shape in [&[3, 2001][..], &[90, 50], &[2, 1100, 3]] {
            check(&SMALL_BINDINGS, [I32, I64][seed % 2], shape, 4 * seed + 3, random::cumsum);
        }
    }
    // Even the totals of its blocks exceed a binding.
    let y = run::<i64>(&SMALL_BINDINGS, |batch| {
        batch.full(I64, [130_000], Layout::Dense, 1).and_then(|x| batch.cumsum_exclusive(x, 0))
    });
    assert!(y.into_iter().eq(0..130_000));
}

#[test]
fn a_cast_of_an_iota_saturates_or_wraps_as_its_type_does() {
    let narrowed = |types: &[DType]| {
        run::<i32>(&GPU, |batch| {
            let y = batch.iota(types[0], [70_000], 0)?;
            types[1..].iter().chain(&[I32]).try_fold(y, |y, &dtype| batch.cast(y, dtype))
        })
    };
    for (narrow, most) in
        [(DType::U8, 255), (DType::I8, 127), (DType::I16, 32_767), (DType::U16, 65_535)]
    {
        for types in [&[F32, narrow][..], &[I32, F32, narrow]] {
            assert!(
                narrowed(types).into_iter().eq((0..70_000).map(|at| at.min(most))),
                "{types:?}"
            );
        }
    }
    assert!(narrowed(&[I32, DType::I8]).into_iter().eq((0..70_000).map(|at| i32::from(at as i8))));
}

/// Of a batch whose results are all outputs.
fn stats(
    dtype: DType,
    shape: &[usize],
    build: impl Fn(&mut Batch, Value) -> Result<Vec<Value>>,
) -> Stats {
    let (x, mut batch) = (GPU.zeros(dtype, shape, Layout::Dense).unwrap(), GPU.batch());
    let x = batch.unpack(&x).unwrap();
    build(&mut batch, x).unwrap().into_iter().for_each(|y| drop(batch.output(y).unwrap()));
    batch.submit().unwrap().stats()
}

#[test]
fn small_cases_are_one_dispatch_and_large_ones_grow_linearly() {
    let top =
        |k| move |batch: &mut Batch, x| batch.top_k(x, k, -1).map(|both| vec![both.0, both.1]);
    let group = |batch: &mut Batch, x| batch.group_by(x, 256).map(|both| vec![both.0, both.1]);
    let sums = |batch: &mut Batch, x| batch.cumsum(x, -1).map(|y| vec![y]);
    for own in
        [stats(F32, &[512, 256], top(8)), stats(I32, &[4096], group), stats(I64, &[4096], sums)]
    {
        assert_eq!((own.dispatches, own.transfers, own.scratch_bytes), (1, 0, 0));
    }
    let sampling = stats(F32, &[1, 150_000], top(40));
    assert!(sampling.dispatches == 2 && sampling.scratch_bytes < 16 << 10, "{sampling:?}");
    for count in [1 << 18, 1 << 21] {
        assert!(stats(F32, &[count], top(count as i64)).scratch_bytes < 20 * count as u64);
        assert!(stats(I32, &[count], group).scratch_bytes < 20 * count as u64);
        assert!(stats(I32, &[count], sums).scratch_bytes < count as u64 / 100);
    }
}

#[test]
fn iota_and_triangle_fuse_with_moves_and_casts() {
    let causal = TriangleOptions::new().diagonal(3).value(f32::NEG_INFINITY);
    let x = GPU.zeros(F16, [300, 400], Layout::Dense).unwrap();
    type Build<'a> = &'a dyn Fn(&mut Batch) -> Result<Value>;
    let builds: [Build; 4] = [
        &|batch| {
            batch.full(F32, [200, 300], Layout::Dense, 0).and_then(|y| batch.triangle(y, causal))
        },
        &|batch| batch.iota(F32, [200, 300], 1),
        &|batch| batch.iota(F32, [200, 300], 0).and_then(|y| batch.triangle(y, causal)),
        &|batch| {
            let y = batch.slice(&x, &[1, 4], &[200, 300]).and_then(|y| batch.cast(y, F32))?;
            batch.triangle(y, causal)
        },
    ];
    for build in builds {
        let (_, stats) = run_with_stats(&GPU, |batch| {
            let y = build(batch).and_then(|y| batch.pad(y, &[(0, 8), (4, 0)], 1))?;
            let y = batch.transpose(y, &[1, 0]).and_then(|y| batch.broadcast(y, &[2, 304, 208]))?;
            batch.cast(y, F16)
        });
        assert!(stats.dispatches == 1 && stats.scratch_bytes < 1024, "{stats:?}");
    }
}

#[test]
fn masks_fuse_with_each_other_and_with_a_conversion() {
    let [scores, bias] = [(); 2].map(|()| GPU.zeros(F16, [2, 200, 304], Layout::Dense).unwrap());
    let is_token = GPU.zeros(DType::Bool, [2, 1, 304], Layout::Dense).unwrap();
    let ends = GPU.upload(&[104, 40], [2]).unwrap();
    let [last, first] = [0, 1].map(|at| ends.window([at], [1]).unwrap());
    let causal = TriangleOptions::new().diagonal_at(&last).value(f32::NEG_INFINITY);
    let scale = || AffineOptions::new().scale(0.125).dtype(F32);
    type Build<'a> = &'a dyn Fn(&mut Batch) -> Result<Value>;
    let builds: [Build; 5] = [
        // A sliding window after some past tokens, over sequences that are padded.
        &|batch| {
            let y = batch.full(F32, [200, 304], Layout::Dense, 0)?;
            let y = batch.triangle(y, causal)?;
            let y = batch.triangle(y, causal.diagonal_at(&first).upper(true))?;
            batch.select_or(&is_token, y, f32::NEG_INFINITY)
        },
        &|batch| batch.affine(&scores, scale()).and_then(|y| batch.triangle(y, causal)),
        &|batch| batch.triangle(&scores, causal).and_then(|y| batch.affine(y, scale())),
        &|batch| {
            let (x, y) = (batch.cast(&bias, F32)?, batch.affine(&scores, scale())?);
            batch.select(&is_token, x, y)
        },
        &|batch| {
            let y = batch.select_or(&is_token, &scores, 0)?;
            batch.affine(y, scale()).and_then(|y| batch.triangle(y, causal))
        },
    ];
    for build in builds {
        let (_, stats) = run_with_stats(&GPU, |batch| {
            let y = build(batch).and_then(|y| batch.slice(y, &[0, 8], &[2, 100]))?;
            batch.cast(y, F16)
        });
        assert!(stats.dispatches == 1 && stats.scratch_bytes < 1024, "{stats:?}");
    }
}

#[test]
fn a_cast_after_a_mask_sees_just_the_masks_value() {
    let gpu = &rules::contexts()[1];
    for (&from, length) in DType::ALL.iter().flat_map(|own| [(own, 3), (own, 8)]) {
        let mut case = Case::new(gpu, 0, 0);
        let host = case.host(from, &[1, length], |_, _| 0);
        let (x, one) = (case.input(host), number_reference::from_real(1.0, from));
        let y = case.batch.triangle(x.operand(), TriangleOptions::new().value(1));
        let y = Pair::of(y, x.host.tabulate(&[1, length], |at| if at[1] == 0 { 0 } else { one }));
        for to in [DType::Bool, DType::I8, F16, F32, I64, DType::F64] {
            let cast = random_conversions::cast_to(&mut case, &y, to);
            case.expect(&cast);
        }
        case.check();
    }
}

#[test]
fn scales_and_elements_share_an_operand_that_must_be_stored() {
    let quantised = stats(F32, &[64, 128], |batch, x| {
        let x = batch.triangle(x, TriangleOptions::new())?;
        batch.quantize_dynamic(x, 32, DType::I8).map(|both| vec![both.0, both.1])
    });
    assert_eq!((quantised.dispatches, quantised.scratch_bytes), (2, 64 * 128 * 4));
}

#[test]
fn offsets_in_any_order_stay_inside_their_tensors() -> Result<()> {
    let gpu = &rules::contexts()[1];
    let offsets = gpu.upload(&[5, i64::MIN, 2, i64::MAX, -1, 9, 0], [7])?;
    let pairs = run::<i32>(gpu, |batch| batch.ragged_indices(&offsets, 12));
    assert!(
        pairs.len() == 24 && pairs.iter().step_by(2).all(|sequence| (-1..6).contains(sequence))
    );
    Ok(())
}

#[test]
fn a_program_keeps_its_scratch_and_compiles_nothing_at_any_length_of_a_sort() -> Result<()> {
    let gpu = crate::open(restride::Profile::Gpu, |_| {});
    let (x, mut batch) = (gpu.upload(&iota(1 << 21), [1 << 21])?, gpu.batch());
    let length = batch.length(1 << 21);
    let short = batch.shorten(&x, 0, length)?;
    let ys = [
        batch.top_k(short, 2, 0)?.1,
        batch.top_k(short, 200, 0)?.1,
        batch.group_by(short, 3)?.1,
        batch.cumsum(short, 0)?,
    ];
    let ys = ys.map(|y| batch.slice(y, &[1], &[1]).and_then(|y| batch.download(y)).unwrap());
    let program = batch.prepare()?;
    let prepared = (program.scratch_bytes(), gpu.pipeline_count());
    for live in [200, 2049, 4097, 9001, 140_001] {
        let run = program.run_with(&Arguments::new().length(length, live))?;
        let second = live as i32 - 2;
        assert_eq!(ys.map(|y| run.to_vec::<i32>(y).unwrap()[0]), [second, second, 1, 1]);
        assert_eq!((program.scratch_bytes(), gpu.pipeline_count()), prepared);
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused_by_name() -> Result<()> {
    let (floats, ints, flags) =
        (GPU.upload(&[0f32; 6], [2, 3])?, GPU.upload(&[0; 3], [3])?, GPU.upload(&[true; 2], [2])?);
    let batch = &mut GPU.batch();
    let messages = [
        (fault(batch.top_k(&floats, 4, -1)), "4 elements to pick are above the limit of 3"),
        (
            fault(batch.top_k(&flags, 1, 0)),
            "`x` has type bool, but needs f32, f16, bf16, i32 or u32",
        ),
        (fault(batch.select(&ints, &floats, &floats)), "`condition` has type i32, but needs bool"),
        (
            fault(batch.select(&flags, &floats, &floats)),
            "`x` has shape [2, 3], which does not broadcast to [2, 2]",
        ),
        (fault(batch.compress(&floats, &flags, 1, 0)), "`condition` has shape [2], but needs [3]"),
        (
            fault(batch.triangle(&floats, TriangleOptions::new().diagonal_at(&ints))),
            "`diagonal` has 3 entries, but needs 1",
        ),
        (fault(batch.group_by(&ints, -1)), "`groups` is -1, but must be at least 0"),
        (fault(batch.iota(F16, [2], 0)), "`dtype` has type f16, but needs i32, u32, i64 or f32"),
    ];
    messages.into_iter().for_each(|(fault, message)| assert_eq!(fault.to_string(), message));
    assert!(matches!(fault(batch.group_by(&ints, i64::MAX)), Fault::TooMany { .. }));
    assert!(matches!(fault(batch.ragged_indices(&ints, i64::MAX)), Fault::TooMany { .. }));
    Ok(())
}
