//! Submitting, waiting, threads and lifetimes.

use std::thread;

use restride::{Batch, Context, Kernel, Profile, Program, Submission, Tensor, Transfers};

use crate::{AUTO, GPU, iota, open, run, run_with_stats};

#[test]
fn threads_share_a_context_and_its_tensors() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Context, Tensor, Batch, Program, Kernel, Submission)>();

    let x = GPU.upload(&iota(1000), [1000]).unwrap();
    thread::scope(|scope| {
        for thread in 0..8 {
            let x = &x;
            scope.spawn(move || {
                for start in (thread..400).step_by(8) {
                    let expected: Vec<_> = (start..start + 500).collect();
                    assert_eq!(
                        run::<i32>(&GPU, |batch| batch.slice(x, &[start.into()], &[500])),
                        expected
                    );
                }
            });
        }
    });
}

#[test]
fn everything_may_be_dropped_with_work_in_flight() {
    let gpu = open(Profile::Gpu, |_| {});
    let mut x = gpu.upload(&iota(1 << 20), [1 << 20]).unwrap();
    for _ in 0..20 {
        let mut batch = gpu.batch();
        let shifted = batch.pad(&x, &[(-1, 1)], -1).unwrap();
        x = batch.output(shifted).unwrap();
        drop(batch.submit().unwrap());
    }
    drop(gpu);
    assert_eq!(x.window([0], [2]).unwrap().to_vec::<i32>().unwrap(), [20, 21]);
    let mut batch = x.context().batch();
    batch.output(&x).unwrap();
    drop((x, batch.submit().unwrap()));
}

#[test]
fn a_submission_can_be_polled_and_then_waited_for_again() {
    let mut batch = GPU.batch();
    let y = batch.output(&GPU.upload(&[true, false], [2]).unwrap()).unwrap();
    let submission = batch.submit().unwrap();
    while !submission.poll().unwrap() {
        thread::yield_now();
    }
    submission.wait().unwrap();
    assert_eq!(y.to_vec::<bool>().unwrap(), [true, false]);
}

#[test]
fn independent_ops_need_no_barrier() {
    let x = GPU.upload(&iota(4096), [64, 64]).unwrap();
    let mut batch = GPU.batch();
    let slice = |i: i64| {
        let value = batch.slice(&x, &[i % 32, 7 * i % 32], &[32, 32]).unwrap();
        batch.output(value).unwrap()
    };
    let outputs: Vec<_> = (0..300).map(slice).collect();
    assert_eq!(batch.submit().unwrap().stats().barriers, 0);
    assert!(
        (0..).zip(&outputs).all(|(i, y)| y.to_vec::<i32>().unwrap()[0] == i % 32 * 64 + 7 * i % 32)
    );
}

#[test]
fn an_output_shares_memory_with_nothing() {
    let x = AUTO.upload(&[1, 2], [2]).unwrap();
    let mut batch = AUTO.batch();
    let same = batch.reshape(&x, &[2]).unwrap();
    let [a, b] = [batch.output(same).unwrap(), batch.output(same).unwrap()];
    batch.write(&AUTO.upload(&[3, 4], [2]).unwrap(), &a).unwrap();
    batch.submit().unwrap().wait().unwrap();
    assert_eq!([x, a, b].map(|tensor| tensor.to_vec::<i32>().unwrap()), [[1, 2], [3, 4], [1, 2]]);
}

#[test]
fn a_batch_can_choose_transfers_or_shaders() {
    let x = GPU.upload(&iota(100), [100]).unwrap();
    for (transfers, expected) in [(Transfers::Never, (1, 0)), (Transfers::Prefer, (0, 1))] {
        let (y, stats) = run_with_stats(&GPU, |batch| {
            batch.set_transfers(transfers);
            batch.slice(&x, &[0], &[99])
        });
        assert_eq!((stats.dispatches, stats.transfers), expected);
        assert_eq!(y.to_vec::<i32>().unwrap(), iota(99));
    }
}
