//! Reshaped views, strides, and reading into the caller's memory.

use restride::{Bounds, DType, Error, Fault, GatherOptions, Layout};

use crate::case::{Case, Handle, Pair};
use crate::seeds::seeds;
use crate::{GPU, fault, iota, profiles, random_ops};

#[test]
fn a_reshaped_view_has_the_elements_of_a_reshape_or_is_refused() {
    let mut accepted = 0;
    for seed in seeds() {
        let mut case = Case::new(&GPU, seed, 200);
        let x = case.any_input();
        let (Handle::Tensor(tensor), host) = (&x.handle, random_ops::reshape(&mut case, &x).host)
        else {
            unreachable!()
        };
        match tensor.reshape(&host.shape) {
            Ok(view) => {
                accepted += 1;
                case.expect(&Pair { handle: Handle::Tensor(view), host });
                case.check();
            }
            refused => {
                assert!(matches!(fault(refused), Fault::BadReshape { .. }));
                assert!(
                    tensor.layout() == Layout::Packed || tensor.buffer_range().is_err(),
                    "{:#?}",
                    case.log
                );
            }
        }
    }
    assert!(accepted > seeds().count() / 4, "{accepted}");
}

#[test]
fn a_reshaped_view_shares_its_memory_and_has_the_strides_of_its_elements() {
    let x = GPU.upload(&iota(24), [4, 6]).unwrap();
    let columns = x.window([0, 2], [4, 4]).unwrap();
    let view = columns.reshape([2, 2, 2, 2]).unwrap();
    assert_eq!(
        [&x, &view].map(|tensor| tensor.strides().unwrap()),
        [vec![6, 1], vec![12, 6, 2, 1]]
    );
    assert_eq!(x.strided(23, [4, 3], [-6, 0]).unwrap().strides(), Some(vec![-6, 0]));
    for refused in [columns.reshape([16]), x.reshape([5, 5])] {
        assert!(matches!(fault(refused), Fault::BadReshape { .. }));
    }

    let mut batch = GPU.batch();
    let corner = view.window([1, 1, 1, 0], [1, 1, 1, 2]).unwrap();
    batch
        .full(DType::I32, [1, 1, 1, 2], Layout::Dense, -1)
        .and_then(|y| batch.write(y, &corner))
        .unwrap();
    batch.submit().unwrap().wait().unwrap();
    assert_eq!(x.to_vec::<i32>().unwrap(), [iota(22), vec![-1; 2]].concat());
}

#[test]
fn a_packed_view_may_change_only_its_leading_axes() {
    let x = GPU.upload_packed(&iota(48), [6, 1, 3]).unwrap();
    assert_eq!(
        (x.strides(), x.reshape([2, 3, 1, 3]).unwrap().to_vec::<i32>().unwrap()),
        (None, iota(48))
    );
    let part = x.window([2, 0, 1], [4, 1, 2]).unwrap();
    assert_eq!(part.reshape([2, 2, 1, 2]).unwrap().to_bytes().unwrap(), part.to_bytes().unwrap());
    assert!(matches!(fault(x.reshape([6, 3, 1])), Fault::BadReshape { .. }));
}

#[test]
fn reading_into_a_slice_gives_what_to_vec_does() {
    for gpu in profiles() {
        // It takes `to_vec` two pieces.
        let large = gpu.upload(&iota(3 << 20), [3 << 20]).unwrap();
        let views = [large.window([5], [0]), large.window([5], [7]), large.strided(9, [3], [-2])];
        for x in views.map(Result::unwrap).into_iter().chain([large]) {
            let (expected, mut batch) = (x.to_vec::<i32>().unwrap(), gpu.batch());
            let (y, run) = (batch.download(&x).unwrap(), batch.submit().unwrap());
            let mut read = [(); 4].map(|()| vec![-1; expected.len()]);
            x.read_into(&mut read[0]).unwrap();
            x.read_bytes_into(bytemuck::cast_slice_mut(&mut read[1])).unwrap();
            run.read_into(y, &mut read[2]).unwrap();
            run.read_bytes_into(y, bytemuck::cast_slice_mut(&mut read[3])).unwrap();
            assert!(read.iter().all(|data| *data == expected), "{x:?}");
        }
    }
    let mut flags = [true; 3];
    GPU.upload_bytes(&[0, 1, 7], DType::Bool, [3], Layout::Dense)
        .unwrap()
        .read_into(&mut flags)
        .unwrap();
    assert_eq!(flags.map(u8::from), [0, 1, 1]);
}

#[test]
fn a_read_that_fails_leaves_the_slice_alone() {
    let (x, mut batch, mut data) = (GPU.upload(&[5, 0], [2]).unwrap(), GPU.batch(), [9; 3]);
    assert_eq!(
        fault(x.read_into(&mut data)),
        Fault::WrongLength { argument: "data", len: 3, expected: 2 }
    );
    assert!(matches!(fault(x.read_into(&mut [0.0f32; 2])), Fault::WrongType { .. }));
    let y = batch.gather(&x, &x, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
    assert_eq!(batch.output(y).unwrap().read_into(&mut data[..2]), Err(Error::NotComputed));
    let (y, run) = (batch.download(y).unwrap(), batch.submit().unwrap());
    assert!(matches!(
        run.read_into(y, &mut data[..2]),
        Err(Error::IndexOutOfRange { is_start: false, .. })
    ));

    let mut batch = GPU.batch();
    let (y, run) = (batch.download(&x).unwrap(), batch.submit().unwrap());
    assert!(matches!(fault(run.read_into(y, &mut data)), Fault::WrongLength { .. }));
    assert_eq!(data, [9; 3]);
}
