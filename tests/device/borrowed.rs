//! Many tensors in one buffer of a host's.

use restride::{Arguments, ContextOptions, DType, Fault, Layout, Profile};

use crate::engine::{ANY_USAGE, Engine};
use crate::guest::{finish, record, words};
use crate::loader::{Calls, take_calls};
use crate::{fault, iota};

#[test]
fn warming_makes_room_in_the_runs_that_are_already_reserved() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new().profile(Profile::Gpu));
    let buffer = engine.buffer(bytemuck::cast_slice(&iota(1 << 16)), ANY_USAGE);
    let elsewhere: Vec<_> = (0..100).map(|_| engine.buffer(&[0; 16], ANY_USAGE)).collect();
    let (x, mut batch) = (buffer.lend(&gpu, 0, DType::I32, &[4]), gpu.batch());
    let olds: Vec<_> = (1..=100).map(|at| buffer.lend(&gpu, 256 * at, DType::I32, &[4])).collect();
    for old in &olds {
        batch.reverse(&x, &[0]).and_then(|y| batch.write(y, old)).unwrap();
    }
    let program = batch.prepare().unwrap();
    program.reserve_runs(1).unwrap();

    // One dispatch becomes a hundred.
    let news: Vec<_> = elsewhere.iter().map(|it| it.lend(&gpu, 0, DType::I32, &[4])).collect();
    let arguments =
        olds.iter().zip(&news).fold(Arguments::new(), |all, (old, new)| all.tensor(old, new));
    program.warm(&arguments).unwrap();
    take_calls();
    let (frame, run) = record(&engine, &program, 0, &arguments);
    finish(&gpu, 0, frame);
    assert_eq!((program.stats().dispatches, run.stats().dispatches), (1, 100));
    assert_eq!(take_calls(), Calls::new());
    assert!(elsewhere.iter().all(|it| words(it.bytes()) == [3, 2, 1, 0]));
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn scratch_may_lie_between_tensors() {
    let engine = Engine::new();
    for profile in [Profile::Auto, Profile::Gpu] {
        let gpu = engine.guest(ContextOptions::new().profile(profile));
        let buffer = engine.buffer(bytemuck::cast_slice(&iota(1 << 16)), ANY_USAGE);
        let (mut batch, starts) = (gpu.batch(), (0..16).map(|at| at % 2 * 50_000 + at * 64));
        for start in starts.clone() {
            let x = buffer.lend(&gpu, 4 * start as u64, DType::I32, &[4]);
            batch.reverse(&x, &[0]).and_then(|y| batch.write(y, &x)).unwrap();
        }
        let program = batch.prepare_without_scratch().unwrap();
        let scratch = buffer.lend(&gpu, 1 << 16, DType::U8, &[program.scratch_bytes() as usize]);
        finish(&gpu, 0, record(&engine, &program, 0, &Arguments::new().scratch(&scratch)).0);
        let words = words(buffer.bytes());
        for start in starts {
            assert_eq!(words[start..][..4], [3, 2, 1, 0].map(|n| start as i32 + n));
        }
    }
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn tensors_of_any_type_move_with_the_arena_around_them_unless_they_are_named() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let buffer = engine.buffer(bytemuck::cast_slice(&iota(32)), ANY_USAGE);
    let arena = |offset| buffer.lend(&gpu, offset, DType::U8, &[32]);
    let pair = |offset| buffer.lend(&gpu, offset, DType::I32, &[2]);
    let (old, x, y, mut batch) = (arena(0), pair(4), pair(16), gpu.batch());
    batch.write(&x, &y).unwrap();
    let program = batch.prepare().unwrap();

    let (new, odd, named) = (arena(64), arena(65), pair(120));
    let moved = Arguments::new().tensor(&old, &new);
    finish(&gpu, 0, record(&engine, &program, 0, &moved).0);
    let apart = Arguments::new().tensor(&y, &named).tensor(&old, &new);
    finish(&gpu, 1, record(&engine, &program, 1, &apart).0);
    let mut expected = iota(32);
    [20, 30].into_iter().for_each(|to| expected.copy_within(17..19, to));
    assert_eq!(words(buffer.bytes()), expected);
    let refused = fault(program.accesses(&Arguments::new().tensor(&old, &odd)));
    assert!(matches!(refused, Fault::Misaligned { alignment: 4, .. }));
    assert_eq!(engine.take_complaints(), [""; 0]);
}

#[test]
fn the_unused_lanes_of_a_packed_tensor_are_read_before_a_write_zeroes_them() {
    let engine = Engine::new();
    let gpu = engine.guest_with_queue(ContextOptions::new());
    let buffer = engine.buffer(bytemuck::cast_slice(&iota(8)), ANY_USAGE);
    let packed = buffer.try_lend(&gpu, 0, DType::I32, &[4, 1], Layout::Packed).unwrap();
    let lanes = buffer.lend(&gpu, 0, DType::I32, &[8]).strided(1, [4, 1], [2, 1]).unwrap();
    let mut batch = gpu.batch();
    let before = batch.reverse(&lanes, &[0]).unwrap();
    batch.write(before, &packed).unwrap();
    let before = batch.download(before).unwrap();
    assert_eq!(batch.submit().unwrap().to_vec::<i32>(before).unwrap(), [7, 5, 3, 1]);
    assert_eq!(words(buffer.bytes()), [7, 0, 5, 0, 3, 0, 1, 0]);
    assert_eq!(engine.take_complaints(), [""; 0]);
}
