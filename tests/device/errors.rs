//! Bad arguments give typed errors, and leave the batch usable.

use restride::{
    BlockOptions, Bounds, DType, Error, Fault, GatherOptions, Layout, PadMode, Reduce, Slide,
    Tensor,
};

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
    refused(batch.reshape(&x, &[1; 17]), "reshape: rank 17 is above the limit of 16");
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
        "scatter_nd: max is not defined for u8, only for f32, f16, bf16, i32, u32 and i64; to overwrite \
         elements of any type, reduce with `replace`",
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
fn the_rest_of_the_family_checks_its_arguments() {
    let (x, start) = (GPU.upload(&iota(12), [3, 4]).unwrap(), GPU.upload(&[0], [1]).unwrap());
    let image = x.strided(0, [1, 3, 2, 2], [12, 4, 2, 1]).unwrap();
    let mut batch = GPU.batch();
    refused(batch.transpose(&x, &[1, -1]), "transpose: axis 1 is given twice");
    refused(
        batch.reverse(&x, &[i64::MIN]),
        "reverse: there is no axis -9223372036854775808 at rank 2",
    );
    refused(
        batch.strided_slice(&x, &[None], &[None], &[0]),
        "strided_slice: the step along axis 0 is 0",
    );
    refused(
        batch.slice_at(&x, &start, &[1, 1], Bounds::Clamp),
        "slice: `start` has shape [1], but needs [2]",
    );
    refused(
        batch.update_slice(&x, &x, &[1]),
        "update_slice: start 1 and size 3 do not fit axis 0, of length 3",
    );
    refused(
        batch.pad_with(&x, &[(-3, 1), (0, 0)], PadMode::Edge),
        "pad: axis 0, of length 3, cannot be padded by (-3, 1)",
    );
    refused(batch.concat([&x, &start], 0), "concat: `xs` has rank 1, but needs 2");
    refused(batch.concat(&[] as &[Tensor], 0), "concat: there are no operands");
    refused(batch.split(&x, 1, &[1, 2]), "split: the sizes add up to 3, but axis 1 has length 4");
    refused(batch.tile(&x, &[-1, 1]), "tile: `repeats` is -1, but must be at least 0");
    refused(batch.broadcast(&x, &[3, 8]), "broadcast: shape [3, 4] does not broadcast to [3, 8]");
    refused(batch.roll(&x, &[1, 2, 3], &[0, 1]), "roll: `shifts` has 3 entries, but needs 2");
    refused(
        batch.depth_to_space(&image, 2, BlockOptions::new()),
        "depth_to_space: axis 1, of length 3, is not a multiple of 4",
    );
    refused(
        batch.windows(&x, &[Slide::new(1, 3).dilation(2)]),
        "windows: a window that spans 5 does not fit axis 1, of length 4",
    );

    refused(
        batch.bitcast(&start, DType::F64),
        "bitcast: i32 of shape [1] cannot be seen as f64: the last axis does not hold a whole number of elements",
    );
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
    refused(
        AUTO.batch().unpack(&x),
        "unpack: the tensor, image or kernel belongs to another context",
    );
    refused(
        GPU.batch().output(value),
        "output: the value, length, variable or download belongs to another batch",
    );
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

#[test]
fn steps_of_an_update_are_positive_and_keep_it_inside() {
    let (x, two) =
        (crate::GPU.upload(&[0; 5], [5]).unwrap(), crate::GPU.upload(&[1; 2], [2]).unwrap());
    let (start, mut batch) = (crate::GPU.upload(&[0], [1]).unwrap(), crate::GPU.batch());
    for step in [&[0][..], &[-1], &[5], &[i64::MAX], &[1, 1]] {
        crate::fault(batch.update_strided_slice(&x, &two, &[], step));
        crate::fault(batch.update_strided_slice_at(
            &x,
            &two,
            &start,
            step,
            restride::Bounds::Clamp,
        ));
    }
}
