//! Where the results differ from TensorFlow.js 4.22's on purpose. `docs/ops.md` has the table.

use restride::{Batch, Context, Profile, Reduce, Tensor, Value};

use crate::{bits, iota, open, profiles, run};

/// Runs `op` on `x` dense and packed, under each profile, and checks the logical result's bits.
fn check(
    x: (&[f32], &[usize]),
    expected: &[f32],
    op: impl Fn(&Context, &mut Batch, Value) -> restride::Result<Value>,
) {
    for gpu in profiles() {
        let dense = gpu.upload(x.0, x.1).unwrap();
        for x in [packed(gpu, &dense), dense] {
            let mut batch = gpu.batch();
            let x = batch.slice(&x, &[], &[]).unwrap();
            let y = op(gpu, &mut batch, x).unwrap();
            let y = batch.output(y).unwrap();
            batch.submit().unwrap().wait().unwrap();
            assert_eq!(bits(&run(gpu, |batch| batch.unpack(&y))), bits(expected), "{y:?}");
        }
    }
}

fn packed(gpu: &Context, dense: &Tensor) -> Tensor {
    crate::run_with_stats(gpu, |batch| batch.pack(dense)).0
}

fn scatter_seven(
    gpu: &Context,
    batch: &mut Batch,
    x: Value,
    tuple: &[i32],
) -> restride::Result<Value> {
    let (indices, updates) = (gpu.upload(tuple, [1, tuple.len()])?, gpu.upload(&[7f32], [1])?);
    batch.scatter_nd(x, &indices, &updates, Reduce::Sum)
}

#[test]
fn an_index_past_its_axis_does_not_land_in_the_next_row() {
    check((&[0.0; 4], &[2, 2]), &[0.0; 4], |gpu, batch, x| scatter_seven(gpu, batch, x, &[0, 2]));
}

#[test]
fn a_huge_index_does_not_wrap_around() {
    check((&[0.0; 8], &[2, 4]), &[0.0; 8], |gpu, batch, x| {
        scatter_seven(gpu, batch, x, &[1 << 30, 1])
    });
}

#[test]
fn a_single_update_leaves_the_rest_of_the_base() {
    check((&[5.0; 3], &[3]), &[5.0, 5.0, 7.0], |gpu, batch, x| scatter_seven(gpu, batch, x, &[2]));
}

#[test]
fn the_base_is_selected_and_never_blended() {
    for base in [f32::INFINITY, f32::NAN, 1e10] {
        check((&[base; 3], &[3]), &[base, 7.0, base], |gpu, batch, x| {
            scatter_seven(gpu, batch, x, &[1])
        });
    }
}

#[test]
fn a_scatter_of_no_updates_gives_the_base() {
    check((&[1.0, 2.0, 3.0], &[3]), &[1.0, 2.0, 3.0], |gpu, batch, x| {
        batch.scatter_nd(
            x,
            &gpu.upload::<i32>(&[], [0, 1])?,
            &gpu.upload::<f32>(&[], [0])?,
            Reduce::Sum,
        )
    });
}

#[test]
fn garbage_in_unused_lanes_is_ignored_and_not_passed_on() {
    const N: f32 = f32::NAN;
    for gpu in profiles() {
        let x = gpu.upload_packed(&[1.0, 2.0, N, N, 3.0, N, N, N], [3]).unwrap();
        let clean = bits(&[1.0, 2.0, 0.0, 0.0, 3.0, 0.0, 0.0, 0.0]);
        assert_eq!(bits(&run(gpu, |batch| batch.slice(&x, &[], &[]))), clean);
        assert_eq!(
            bits(&run(gpu, |batch| batch.pad(&x, &[(0, 1)], 9))),
            bits(&[1.0, 2.0, 0.0, 0.0, 3.0, 9.0, 0.0, 0.0])
        );
        let indices = gpu.upload(&[0, 0, 0], [3, 1]).unwrap();
        let sum = run(gpu, |batch| batch.scatter_nd_filled([1], 9, &indices, &x, Reduce::Sum));
        assert_eq!(bits(&sum), bits(&[6.0, 0.0, 0.0, 0.0]));
    }
}

#[test]
fn integers_above_two_to_the_24_are_exact() {
    for gpu in profiles() {
        let x = gpu.upload_packed(&[16_777_217, 0, 0, 0], [1]).unwrap();
        assert_eq!(
            run::<i32>(gpu, |batch| batch.pad(&x, &[(1, 0)], 16_777_219)),
            [16_777_219, 16_777_217, 0, 0]
        );
    }
}

#[test]
fn pad_works_at_rank_five_and_with_an_infinite_value() {
    let mut expected = [f32::NEG_INFINITY; 243];
    expected[121] = 1.0;
    check((&[1.0], &[1; 5]), &expected, |_, batch, x| {
        batch.pad(x, &[(1, 1); 5], f32::NEG_INFINITY)
    });
}

#[test]
fn a_new_shape_compiles_nothing_once_warm() {
    let gpu = open(Profile::Gpu, |_| {});
    let pad = |side: usize| {
        let x = gpu.upload(&iota(3 * side * side), [3, side, side]).unwrap();
        let padded =
            run::<i32>(&gpu, |batch| batch.pad(&x, &[(0, 0), (1, 1), (1, 1)], -(side as i32)));
        assert_eq!((padded[0], padded[side + 4]), (-(side as i32), 1));
        gpu.pipeline_count()
    };
    assert_eq!(pad(4), 1);
    assert!((5..60).all(|side| pad(side) == 1));
}
