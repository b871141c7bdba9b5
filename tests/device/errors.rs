//! Bad arguments give typed errors, and leave the batch usable.

use restride::{DType, Error, Fault, GatherOptions, Layout, Reduce};

use crate::{AUTO, GPU, MINIMUM, iota};

#[track_caller]
pub fn refused<T: std::fmt::Debug>(result: restride::Result<T>, message: &str) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Invalid { .. }), "{error:?}");
    assert_eq!(error.to_string(), message);
}

#[test]
fn a_refused_op_names_its_numbers_and_leaves_the_batch_usable() {
    let x = GPU.upload(&iota(12), [3, 4]).unwrap();
    let (bytes, rows) = (GPU.upload(&[0u8; 4], [1, 4]).unwrap(), GPU.upload(&[2], [1, 1]).unwrap());
    let mut batch = GPU.batch();
    let kept = batch.gather_nd(&x, &rows).unwrap();

    let fault = Fault::WindowOutside { axis: 1, start: 2, size: 3, length: 4 };
    assert_eq!(batch.slice(&x, &[1, 2], &[2, 3]), Err(Error::Invalid { op: "slice", fault }));
    refused(
        batch.slice(&x, &[-1], &[]),
        "slice: start -1 and size -1 do not fit axis 0, of length 3",
    );
    refused(batch.slice(&x, &[0; 3], &[]), "slice: `start` has 3 entries, but needs 2");
    refused(batch.pad(&x, &[(1, 1)], 0), "pad: `paddings` has 1 entries, but needs 2");
    refused(batch.pad(&bytes, &[(0, 0); 2], 256), "pad: u8 cannot hold the value 256");
    refused(
        batch.reshape(&x, &[5, -1]),
        "reshape: shape [3, 4] cannot become [5, -1]: the numbers of elements differ",
    );
    refused(batch.reshape(&x, &[1; 9]), "reshape: rank 9 is above the limit of 8");
    refused(
        batch.gather_nd(&rows, &x),
        "gather_nd: index tuples have 4 coordinates, but there are only 2 axes to index",
    );
    refused(
        batch.gather_nd_with(&x, &rows, GatherOptions::new().batch_dims(1)),
        "gather_nd: `indices` has shape [1, 1], but needs [3, 1]",
    );
    refused(
        batch.scatter_nd(&x, &rows, &x, Reduce::Sum),
        "scatter_nd: `updates` has shape [3, 4], but needs [1, 4]",
    );
    refused(
        batch.scatter_nd(&x, &rows, &bytes, Reduce::Sum),
        "scatter_nd: `updates` has type u8, but needs i32",
    );
    refused(
        batch.scatter_nd(&bytes, &rows, &bytes, Reduce::Max),
        "scatter_nd: max is not defined for u8, only for f32, f16, bf16, i32, u32 and i64",
    );
    refused(batch.write(kept, &x), "write: `destination` has shape [3, 4], but needs [1, 4]");
    refused(
        batch.write(kept, &x.strided(0, [1, 4], [4, 0]).unwrap()),
        "write: the destination's strides may reach an element twice",
    );

    let kept = batch.output(kept).unwrap();
    batch.submit().unwrap().wait().unwrap();
    assert_eq!(kept.to_vec::<i32>().unwrap(), [8, 9, 10, 11]);
}

#[test]
fn a_result_beyond_the_largest_allocation_is_refused_at_its_op() {
    let x = MINIMUM.upload(&[1u8], [1]).unwrap();
    let mut batch = MINIMUM.batch();
    batch.pad(&x, &[(0, (1 << 30) - 1)], 0).unwrap();
    refused(
        batch.pad(&x, &[(0, 1 << 30)], 0),
        "pad: shape [1073741825] takes 1073741825 bytes, but the device allocates at most 1073741824",
    );
    refused(
        batch.pad(&x, &[(i64::MAX, i64::MAX)], 0),
        "pad: shape [18446744073709551615] is too large for any device",
    );
    assert!(matches!(
        MINIMUM.zeros(DType::F32, [1 << 29], Layout::Dense),
        Err(Error::Invalid { fault: Fault::TooLarge { .. }, .. })
    ));
}

#[test]
fn tensors_and_views_check_their_arguments() {
    let x = GPU.upload(&iota(6), [2, 3]).unwrap();
    refused(GPU.upload(&iota(5), [2, 3]), "upload: `data` has 5 entries, but needs 6");
    refused(GPU.upload_packed(&iota(6), [2, 3]), "upload: `data` has 6 entries, but needs 8");
    refused(x.to_vec::<f32>(), "download: `T` has type f32, but needs i32");
    refused(x.window([1, 1], [1, 3]), "window: start 1 and size 3 do not fit axis 1, of length 3");
    refused(
        x.strided(1, [2], [-2]),
        "strided: a view with offset 1, shape [2] and strides [-2] leaves its 6 elements",
    );
    refused(
        x.window([0, 1], [2, 2]).unwrap().strided(0, [1], [1]),
        "strided: the tensor must be dense and contiguous",
    );
}

#[test]
fn contexts_and_batches_do_not_mix() {
    let x = GPU.upload(&[1], [1]).unwrap();
    let value = GPU.batch().unpack(&x).unwrap();
    refused(AUTO.batch().unpack(&x), "unpack: the tensor belongs to another context");
    refused(GPU.batch().output(value), "output: the value belongs to another batch");
}

#[test]
fn an_output_is_unusable_until_its_batch_is_submitted() {
    let mut first = GPU.batch();
    let y = first.output(&GPU.upload(&[1], [1]).unwrap()).unwrap();
    assert_eq!(y.to_vec::<i32>(), Err(Error::NotComputed));
    let [mut early, mut late] = [GPU.batch(), GPU.batch()];
    early.output(&y).unwrap();
    let z = late.output(&y).unwrap();
    assert_eq!(early.submit().unwrap_err(), Error::NotComputed);
    drop((first.submit().unwrap(), late.submit().unwrap()));
    assert_eq!(z.to_vec::<i32>().unwrap(), [1]);
}
