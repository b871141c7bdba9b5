//! What a warm program asks Vulkan to create.

use std::collections::VecDeque;

use restride::{
    Arguments, Bounds, Context, ContextOptions, DType, GatherOptions, Layout, Profile, Reduce,
    Submission,
};

use crate::loader::{self, Calls, instance_function};

fn take_calls() -> Calls {
    let mut calls = loader::take_calls();
    calls.retain(|name, _| name.starts_with("vkCreate") || name.starts_with("vkAllocate"));
    calls
}

#[test]
fn warm_replays_create_and_allocate_nothing() {
    const IN_FLIGHT: usize = 3;
    for profile in [Profile::Auto, Profile::Gpu] {
        // SAFETY: the wrappers pass everything on.
        let gpu = Context::with_options(
            unsafe { ContextOptions::new().loader(instance_function) }.profile(profile),
        )
        .unwrap();
        let table = gpu.upload(&(0..300 * 40).collect::<Vec<i32>>(), [300, 40]).unwrap();
        let caches = [(); 2].map(|()| gpu.zeros(DType::I32, [300, 40], Layout::Dense).unwrap());

        let mut batch = gpu.batch();
        batch.set_timestamps(true).unwrap();
        let (ids, count) = (batch.variable(&[0; 200], [200]).unwrap(), batch.length(200));
        let used = batch.shorten(ids, 0, count).unwrap();
        let rows =
            batch.gather(&table, used, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
        let summed = batch.scatter(&caches[0], used, rows, 0, Reduce::Sum).unwrap();
        batch.write(summed, &caches[0]).unwrap();
        let columns = batch.transpose(rows, &[1, 0]).and_then(|y| batch.download(y)).unwrap();
        let program = batch.prepare().unwrap();

        let replay = |runs: usize, count_of: &dyn Fn(usize) -> usize| {
            let mut in_flight = VecDeque::new();
            let check = |(run, submission): (usize, Submission)| {
                let (first, count) = ((run % 300) as i32 * 40, count_of(run));
                let expected: Vec<_> =
                    (first..first + 40).flat_map(|value| vec![value; count]).collect();
                assert_eq!(submission.to_vec::<i32>(columns).unwrap(), expected);
            };
            for run in 0..runs {
                let data = [(run % 300) as i32; 200];
                let arguments = Arguments::new().variable(ids, &data).length(count, count_of(run));
                in_flight.push_back((
                    run,
                    program.run_with(&arguments.tensor(&caches[0], &caches[run % 2])).unwrap(),
                ));
                in_flight.drain(..in_flight.len().saturating_sub(IN_FLIGHT - 1)).for_each(check);
            }
            in_flight.into_iter().for_each(check);
        };
        program.warm(&Arguments::new().tensor(&caches[0], &caches[1])).unwrap();
        program.reserve_runs(IN_FLIGHT).unwrap();
        let warming = take_calls();
        assert!(
            ["vkAllocateMemory", "vkCreateFence", "vkCreateComputePipelines"]
                .iter()
                .all(|call| warming.contains_key(call))
        );

        replay(1000, &|_| 200);
        assert_eq!(take_calls(), Calls::new(), "with the same lengths");
        replay(1000, &|run| run * 37 % 201);
        assert_eq!(take_calls(), Calls::new(), "with new lengths");
    }
}
