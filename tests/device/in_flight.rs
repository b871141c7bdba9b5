//! What other threads and other runs in flight may not disturb.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use restride::{Arguments, DType, Layout, Profile};

use crate::{GPU, iota, open};

#[test]
fn a_large_read_is_one_moment_among_other_submissions() {
    let (gpu, len) = (open(Profile::Auto, |_| {}), 20 << 20);
    let x = gpu.zeros(DType::U8, [len], Layout::Dense).unwrap();
    let fills = [1, 2].map(|value| {
        let mut batch = gpu.batch();
        batch
            .full(DType::U8, [len], Layout::Dense, value)
            .and_then(|y| batch.write(y, &x))
            .unwrap();
        batch.prepare().unwrap()
    });
    let is_done = AtomicBool::new(false);
    let torn = thread::scope(|scope| {
        let fills = fills.iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed));
        scope.spawn(|| fills.for_each(|fill| fill.run().unwrap().wait().unwrap()));
        let mut into = vec![0; len];
        let is_torn = |_: &_| {
            let read = x.to_bytes().and_then(|bytes| x.read_into(&mut into).map(|()| bytes));
            !read.is_ok_and(|bytes| [&bytes, &into].iter().all(|own| own[1..] == own[..len - 1]))
        };
        let torn = (0..12).filter(is_torn).count();
        is_done.store(true, Ordering::Relaxed);
        torn
    });
    assert_eq!(torn, 0);
}

#[test]
fn threads_plan_and_replay_one_program_together_within_a_limit() {
    let gpu =
        restride::Context::with_options(crate::options(Profile::Gpu, |_| {}).max_in_flight(2))
            .unwrap();
    let (x, mut batch) = (gpu.upload(&iota(200), [2, 100]).unwrap(), gpu.batch());
    let length = batch.length(100);
    let y = batch.shorten(&x, 1, length).and_then(|y| batch.concat([y, y], 0)).unwrap();
    let y = batch.slice(y, &[1], &[2]).and_then(|y| batch.download(y)).unwrap();
    let program = &batch.prepare().unwrap();
    thread::scope(|scope| {
        for step in [0, 1, 7, 13] {
            scope.spawn(move || {
                for count in (0..60).map(|run| (50 + run * step) % 101) {
                    let run = program.run_with(&Arguments::new().length(length, count as usize));
                    assert!(
                        run.unwrap()
                            .to_vec::<i32>(y)
                            .unwrap()
                            .into_iter()
                            .eq((100..100 + count).chain(0..count))
                    );
                }
            });
        }
    });
}

#[test]
fn thousands_of_views_are_each_replaced_by_their_own_substitute() {
    let count = 3000;
    let [x, other] =
        [0, 1].map(|first| GPU.upload(&iota(count + 1)[first..][..count], [count]).unwrap());
    let [old, new] = [&x, &other]
        .map(|of| (0..count).map(|at| of.window([at], [1]).unwrap()).collect::<Vec<_>>());
    let mut batch = GPU.batch();
    let y = batch.concat(&old, 0).and_then(|y| batch.download(y)).unwrap();
    let arguments = old
        .iter()
        .zip(new.iter().rev())
        .fold(Arguments::new(), |all, (old, new)| all.tensor(old, new));
    let run = batch.prepare().unwrap().run_with(&arguments).unwrap();
    assert!(run.to_vec::<i32>(y).unwrap().into_iter().eq((1..=count as i32).rev()));
}
