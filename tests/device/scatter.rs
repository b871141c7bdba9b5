//! Scatters at sizes, and with values, that the property tests do not reach.

use restride::{Bounds, DType, Error, GatherOptions, Layout, Reduce, ScatterOptions, bf16, f16};

use crate::{GPU, SMALL_BINDINGS, bits, iota, profiles, run, run_with_stats};

const MILLION: usize = 1 << 20;

#[test]
fn a_million_updates_on_one_element_are_all_counted() {
    for gpu in profiles() {
        let indices = gpu.upload(&vec![1; MILLION], [MILLION, 1]).unwrap();
        let updates = gpu.upload(&iota(MILLION), [MILLION]).unwrap();
        let result = |reduce| {
            run::<i32>(gpu, |batch| batch.scatter_nd_filled([3], -5, &indices, &updates, reduce))
        };
        assert_eq!(
            result(Reduce::Sum),
            [-5, iota(MILLION).into_iter().fold(0, i32::wrapping_add), -5]
        );
        assert_eq!(result(Reduce::Replace), [-5, MILLION as i32 - 1, -5]);
    }
}

#[test]
fn float_sums_have_the_same_bits_on_every_run() {
    let mut rng = fastrand::Rng::with_seed(1);
    let values: Vec<f32> = (0..MILLION).map(|_| rng.f32() * 10f32.powi(rng.i32(-4..4))).collect();
    let bins: Vec<u32> = (0..MILLION).map(|_| rng.u32(..700) * rng.u32(..2)).collect();
    let (updates, indices) =
        (GPU.upload(&values, [MILLION]).unwrap(), GPU.upload(&bins, [MILLION, 1]).unwrap());
    let sum = || {
        run::<f32>(&GPU, |batch| batch.scatter_nd_filled([700], 0, &indices, &updates, Reduce::Sum))
    };
    let first = sum();
    assert!((0..3).all(|_| bits(&sum()) == bits(&first)));

    let mut exact = [0f64; 700];
    bins.iter().zip(&values).for_each(|(&bin, &value)| exact[bin as usize] += f64::from(value));
    assert!(
        first.iter().zip(exact).all(|(&sum, exact)| (f64::from(sum) / exact - 1.0).abs() < 1e-5)
    );
}

#[test]
fn many_keys_take_several_sorting_passes() {
    let (bins, count) = (3 << 20, 50_000);
    let mut rng = fastrand::Rng::with_seed(2);
    let keys: Vec<i32> = (0..count).map(|_| rng.i32(0..20_000) * 157).collect();
    let (indices, updates) =
        (GPU.upload(&keys, [count, 1]).unwrap(), GPU.upload(&iota(count), [count]).unwrap());
    let (mut sums, mut lasts) = (vec![0; bins], vec![0; bins]);
    for (value, &key) in (0..).zip(&keys) {
        sums[key as usize] += value;
        lasts[key as usize] = value;
    }
    for (reduce, expected) in [(Reduce::Sum, sums), (Reduce::Replace, lasts)] {
        assert!(
            run::<i32>(&GPU, |batch| batch.scatter_nd_filled(
                [bins],
                0,
                &indices,
                &updates,
                reduce
            )) == expected
        );
    }
}

#[test]
fn sixteen_bit_floats_accumulate_in_f32_also_across_windows() {
    for gpu in [&*GPU, &*SMALL_BINDINGS] {
        let indices = gpu.upload(&[0; 5001], [5001, 1]).unwrap();
        let options = ScatterOptions::new().include_base(true);
        let ones = gpu.upload(&[f16::ONE; 5001], [5001]).unwrap();
        // 5002 is halfway between 5000 and 5004, and 5000 has the even mantissa.
        assert_eq!(
            run::<f16>(gpu, |batch| batch.scatter_nd_filled([1], 1, &indices, &ones, options)),
            [f16::from_f32(5000.0)]
        );
        let ones = gpu.upload(&[bf16::ONE; 5001], [5001]).unwrap();
        assert_eq!(
            run::<bf16>(gpu, |batch| batch.scatter_nd_filled([1], 1, &indices, &ones, options)),
            [bf16::from_f32(5002.0)]
        );
    }
}

#[test]
fn every_f16_survives_being_a_lone_operand() {
    let all: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let (indices, updates) = (
        GPU.upload(&iota(all.len()), [all.len(), 1]).unwrap(),
        GPU.upload(&all, [all.len()]).unwrap(),
    );
    let result = run::<f16>(&GPU, |batch| {
        batch.scatter_nd_filled([all.len()], 0, &indices, &updates, Reduce::Sum)
    });
    assert!(
        result
            .iter()
            .zip(&all)
            .all(|(a, b)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()))
    );
}

#[test]
fn float_reductions_follow_their_rules() {
    let lone = [0x7fa0_0001, 0x8000_0000, 0x0000_0001].map(f32::from_bits);
    for gpu in profiles() {
        let updates =
            gpu.upload(&[&lone[..], &[1.0, f32::NAN, 2.0, 1.0, 2.0, 4.0]].concat(), [9]).unwrap();
        let indices = gpu.upload(&[0, 1, 2, 3, 3, 3, 4, 4, 4], [9, 1]).unwrap();
        let cases = [
            (Reduce::Sum, 7.0),
            (Reduce::Mean, 7.0 / 3.0),
            (Reduce::Mul, 8.0),
            (Reduce::Min, 1.0),
            (Reduce::Max, 4.0),
        ];
        for (reduce, expected) in cases {
            let result = run::<f32>(gpu, |batch| {
                batch.scatter_nd_filled([5], 0, &indices, &updates, reduce)
            });
            assert_eq!(bits(&result[..3]), bits(&lone), "{reduce}");
            assert!(
                result[3].is_nan() && (result[4] - expected).abs() < 1e-6,
                "{reduce}: {result:?}"
            );
        }
    }
}

#[test]
fn a_false_promise_of_uniqueness_spoils_only_the_elements_hit_twice() {
    let indices = GPU.upload(&[1, 2, 1, 4], [4, 1]).unwrap();
    let updates = GPU.upload(&[1.0, 2.0, 3.0, 4.0].map(f16::from_f32), [4]).unwrap();
    for reduce in [Reduce::Replace, Reduce::Sum] {
        let options = ScatterOptions::from(reduce).unique(true);
        let mut result =
            run::<f16>(&GPU, |batch| batch.scatter_nd_filled([6], 9, &indices, &updates, options));
        result.remove(1);
        assert_eq!(result, [9.0, 2.0, 9.0, 4.0, 9.0].map(f16::from_f32));
    }
}

#[test]
fn a_unique_scatter_in_place_is_one_dispatch() {
    let cache = GPU.zeros(DType::I32, [4096, 64], Layout::Dense).unwrap();
    let (rows, updates) =
        (GPU.upload(&[4095, 7], [2, 1]).unwrap(), GPU.upload(&iota(128), [2, 64]).unwrap());
    let mut batch = GPU.batch();
    let updated = batch
        .scatter_nd(&cache, &rows, &updates, ScatterOptions::from(Reduce::Replace).unique(true))
        .unwrap();
    batch.write(updated, &cache).unwrap();
    let stats = batch.submit().unwrap().stats();
    assert_eq!((stats.dispatches, stats.transfers, stats.scratch_bytes), (1, 0, 0));
    assert_eq!(run::<i32>(&GPU, |batch| batch.gather_nd(&cache, &rows)), iota(128));
}

#[test]
fn scratch_is_linear_in_the_updates() {
    let indices = GPU.upload(&iota(10_000), [10_000, 1]).unwrap();
    let updates = GPU.zeros(DType::F32, [10_000, 16], Layout::Dense).unwrap();
    let (_, stats) = run_with_stats(&GPU, |batch| {
        batch.scatter_nd_filled([500_000, 16], 0, &indices, &updates, Reduce::Sum)
    });
    assert!(stats.scratch_bytes < 10_000 * 16 * 4, "{stats:?}");
}

#[test]
fn the_wait_names_the_earliest_step_and_its_first_bad_index() {
    for gpu in profiles().into_iter().chain([&*SMALL_BINDINGS]) {
        let x = gpu.upload(&iota(6), [3, 2]).unwrap();
        let mut tuples = vec![2i64; 3 * 1000];
        (tuples[2500], tuples[2900]) = (1 << 32, -1);
        let (good, bad) =
            (gpu.upload(&[0], [1]).unwrap(), gpu.upload(&tuples, [3, 1000, 1]).unwrap());
        let strict = GatherOptions::new().bounds(Bounds::Error);

        let mut batch = gpu.batch();
        batch.gather_nd_with(&x, &good, strict).unwrap();
        batch.slice(&x, &[9], &[]).unwrap_err();
        let rows = batch.gather_nd_with(&x, &bad, strict).unwrap();
        batch.gather_nd_with(&x, &gpu.upload(&[3], [1]).unwrap(), strict).unwrap();
        let rows = batch.output(rows).unwrap();
        let Err(Error::IndexOutOfRange { step, op, position, .. }) = batch.submit().unwrap().wait()
        else {
            panic!("no error")
        };
        assert_eq!((step, op, position), (1, "gather_nd", vec![2, 500]));
        assert_eq!(rows.to_vec::<i32>().unwrap()[4998..5004], [4, 5, 0, 0, 4, 5]);
    }
}

#[test]
fn indices_are_checked_although_the_result_is_empty_and_unused() {
    let (x, updates) = (GPU.upload::<f32>(&[], [0, 2]).unwrap(), GPU.upload(&[1f32], []).unwrap());
    let mut batch = GPU.batch();
    batch
        .scatter_nd(
            &x,
            &GPU.upload(&[0], [1]).unwrap(),
            &updates,
            ScatterOptions::new().bounds(Bounds::Error),
        )
        .unwrap();
    assert!(matches!(
        batch.submit().unwrap().wait(),
        Err(Error::IndexOutOfRange { op: "scatter_nd", .. })
    ));
}
