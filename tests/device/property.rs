//! Seeded random batches against the naive reference, under every profile and with shrunken limits.

use restride::{
    Arguments, Batch, Context, ContextOptions, DType, Layout, Limits, Profile, Reduce,
    ScatterOptions, Tensor,
};

use crate::case::{Case, Handle, Pair};
use crate::engine::{Buffer, Engine};
use crate::export::Runner;
use crate::host::{Host, coordinates, elements, float, float_bits};
use crate::random_conversions;
use crate::random_family::{self, FAMILY};
use crate::random_ops::{self, CORE, RandomOp};
use crate::seeds::seeds;
use crate::{AUTO, FEW_WORKGROUPS, GPU, MINIMUM, SMALL_BINDINGS, guest, open, reference};

fn cases() -> impl Iterator<Item = Case<'static>> {
    let settings = [
        (&AUTO, 2000),
        (&SMALL_BINDINGS, 2400),
        (&GPU, 200),
        (&SMALL_BINDINGS, 1000),
        (&GPU, 5000),
        (&MINIMUM, 600),
        (&FEW_WORKGROUPS, 1500),
    ];
    seeds().map(move |seed| {
        let (gpu, size) = settings[seed as usize % settings.len()];
        Case::new(gpu, seed, size)
    })
}

pub fn for_each_case(build: impl Fn(&mut Case)) {
    for mut case in cases() {
        build(&mut case);
        case.check();
    }
}

fn alone(op: RandomOp) {
    for_each_case(|case| {
        let x = case.any_input();
        let y = op(case, &x);
        case.expect(&y);
    });
}

#[test]
fn slice() {
    alone(random_ops::slice);
}

#[test]
fn pad() {
    alone(random_ops::pad);
}

#[test]
fn reshape() {
    alone(random_ops::reshape);
}

#[test]
fn pack_and_unpack() {
    alone(random_ops::relayout);
}

#[test]
fn gather_nd() {
    alone(random_ops::gather_nd);
}

#[test]
fn scatter_nd() {
    alone(random_ops::scatter_nd);
}

/// Vulkan lets a division be 2.5 units in the last place off, so a float mean cannot be part of a chain that
/// is compared bit for bit. Its operands here are small integers, whose sum is exact in any order.
#[test]
fn a_float_mean_is_the_sum_over_the_count_as_closely_as_vulkan_divides() {
    for mut case in cases() {
        let (dtype, rank) =
            (case.pick(&[DType::F32, DType::F16, DType::BF16]), case.rng.usize(1..=3));
        let small = |case: &mut Case, shape: &[usize]| {
            let host = case.host(dtype, shape, |rng, _| float_bits(rng.i8(..).into(), dtype));
            case.input(host)
        };
        let shape = case.shape(rank, case.size / 8);
        let x = small(&mut case, &shape);
        let (indices, rule, update_shape) = random_ops::tuples(&mut case, &shape, 0);
        let (updates, include_base) = (small(&mut case, &update_shape), case.one_in(2));
        let placed = coordinates(&update_shape).filter_map(|at| {
            Some((rule.locate_nd(&shape, &indices.host, 0, &at)?, updates.host.get(&at)))
        });
        let expected = reference::scatter(&x.host, placed, Reduce::Mean, include_base);

        let options = ScatterOptions::from(Reduce::Mean)
            .bounds(rule.bounds())
            .wrap_negative(rule.wrap_negative)
            .include_base(include_base);
        let y = case
            .batch
            .scatter_nd(x.operand(), indices.operand(), updates.operand(), options)
            .unwrap();
        let (y, log) =
            (case.batch.unpack(y).and_then(|y| case.batch.download(y)).unwrap(), case.log.clone());
        let got = elements(&case.batch.submit().unwrap().to_bytes(y).unwrap(), dtype);
        let last_places = if dtype == DType::F32 { 3 } else { 1 };
        assert_eq!(got.len(), expected.data.len());
        for (got, &expected) in got.into_iter().zip(&expected.data) {
            let is_close = got.abs_diff(expected) <= last_places
                || float(got, dtype) == float(expected, dtype);
            assert!(is_close, "{got:x} for {expected:x}, after {log:#?}");
        }
    }
}

/// A chain of 1 to 8 ops, which may branch and have more outputs than its last result.
pub fn chain(case: &mut Case, ops: &[RandomOp]) {
    let mut results = vec![case.any_input()];
    for _ in 0..case.rng.usize(1..=8) {
        let x =
            if case.one_in(8) { case.pick(&results) } else { results[results.len() - 1].clone() };
        // An op on an empty tensor can be as large as its other axes.
        if x.host.shape.iter().map(|&length| length.max(1)).product::<usize>() > 3 * case.size {
            break;
        }
        let y = case.pick(ops)(case, &x);
        if case.one_in(8) {
            case.expect(&y);
        }
        results.push(y);
    }
    case.expect(&results[results.len() - 1]);
}

#[test]
fn chains_of_core_ops() {
    for_each_case(|case| chain(case, CORE));
}

#[test]
fn the_rest_of_the_family() {
    for round in 0..4 {
        for_each_case(|case| {
            case.rng.seed(case.rng.get_seed() + (round << 32));
            let x = case.any_input();
            let y = case.pick(FAMILY)(case, &x);
            case.expect(&y);
        });
    }
}

#[test]
fn chains_of_any_ops_fused() {
    for_each_case(|case| chain(case, &[CORE, FAMILY].concat()));
}

#[test]
fn the_same_chains_unfused() {
    for_each_case(|case| {
        case.batch.set_fusion(false);
        chain(case, &[CORE, FAMILY].concat());
    });
}

/// Most of these compile pipelines of their own, so `rules.rs` has more seeds.
#[test]
fn chains_with_conversions_fused_and_unfused() {
    for (mut case, number) in cases().step_by(3).zip(0..) {
        case.batch.set_fusion(number % 4 != 3);
        random_conversions::chain(&mut case);
        case.check();
    }
}

/// The floats are a signalling NaN, -0, a subnormal and an infinity, and no f32 holds the integer.
#[test]
fn every_op_on_every_type_and_layout_keeps_awkward_bits() {
    const AWKWARD: [u64; 5] = [0x7fa0_0001, 0x8000_0000, 1, 0xff80_0000, 16_777_217];
    let kinds = DType::ALL.iter().flat_map(|&it| [(it, Layout::Dense), (it, Layout::Packed)]);
    for (seed, (dtype, layout)) in (0..).zip(kinds) {
        let mut case = Case::new(&GPU, seed, 100);
        let host = case.host(dtype, &[3, 5], |_, at| AWKWARD[at[1]]);
        let x = case.input(Host { layout, ..host });
        for op in [CORE, FAMILY].concat() {
            let y = op(&mut case, &x);
            case.expect(&y);
        }
        case.check();
    }
}

/// Enough independent ops that they share commands.
pub fn many_small_ops(case: &mut Case) {
    for _ in 0..case.rng.usize(2..40) {
        let x = case.any_input();
        let y = case.pick(&[CORE, FAMILY].concat())(case, &x);
        case.expect(&y);
    }
}

#[test]
fn many_small_ops_in_one_batch() {
    for mut case in cases().step_by(5) {
        case.size = case.size.min(300);
        many_small_ops(&mut case);
        case.check();
    }
}

/// A program with a length must make do with the kernels that it compiled for the tensor that it declared.
#[test]
fn replays_on_another_tensor() {
    let gpu = open(Profile::Gpu, |_| {});
    for seed in seeds().step_by(2) {
        let mut case = Case::new(&gpu, seed, 1000);
        let actual = case.any_input();
        let Handle::Tensor(new) = &actual.handle else { unreachable!() };
        let old = gpu.zeros(new.dtype(), new.shape(), new.layout()).unwrap();
        case.batch.length(1);
        let declared = Pair { handle: Handle::Tensor(old.clone()), host: actual.host.clone() };
        case.expect(&declared);
        let y = case.pick(&[CORE, FAMILY].concat())(&mut case, &declared);
        case.expect(&y);
        case.check_after(|batch| {
            let (program, pipelines) = (batch.prepare()?, gpu.pipeline_count());
            let arguments = Arguments::new().tensor(&old, new);
            let _in_flight = (program.run_with(&arguments)?, program.run()?);
            program.run_with(&arguments)?.wait()?;
            assert_eq!(gpu.pipeline_count(), pipelines, "seed {seed}");
            Ok(())
        });
    }
}

/// Planes of several tiles, with ragged edges and with sides as short as an image's channels.
pub fn large_planes(case: &mut Case) {
    let mut shape = vec![
        case.pick(&[2, 3, 4, 31, 64, 130]),
        case.pick(&[65, 128, 200, 333]),
        case.pick(&[1, 1, 3, 5]),
    ];
    case.rng.shuffle(&mut shape);
    let dtype = case.pick(&[DType::U8, DType::F16, DType::F32, DType::I64]);
    let host = Host { layout: Layout::Dense, ..case.noise(dtype, &shape) };
    let x = case.input(host);
    let perm = case.pick(&[[0, 2, 1], [1, 2, 0], [2, 0, 1], [2, 1, 0]]);
    let y = random_family::transposed(case, &x, &perm);
    case.expect(&y);
}

#[test]
fn tiled_transposes() {
    for seed in seeds().step_by(2) {
        let mut case = Case::new([&*GPU, &MINIMUM][seed as usize / 2 % 2], seed, 0);
        large_planes(&mut case);
        case.check();
    }
}

/// Reads and writes of overlapping windows of one tensor, with results that are used long after.
pub fn overlapping_writes(case: &mut Case) {
    let (dtype, rank) =
        (case.pick(&[DType::U8, DType::F16, DType::I32, DType::I64]), case.rng.usize(1..4));
    let shape = case.shape(rank, case.size);
    let mut memory = case.noise(dtype, &shape);
    let tensor = memory.upload(case.gpu, 0);
    case.log.push(format!("{tensor:?}"));
    let moved = |at: &[usize], start: &[usize]| {
        at.iter().zip(start).map(|(a, b)| a + b).collect::<Vec<_>>()
    };

    let mut results = Vec::new();
    for _ in 0..case.rng.usize(1..6) {
        let (start, size) = random_ops::window(case, &shape);
        case.log.push(format!("read {start:?} {size:?}"));
        let host = memory.tabulate(&size, |at| memory.get(&moved(&at, &start)));
        let x = Pair { handle: Handle::Tensor(tensor.window(&start, &size).unwrap()), host };
        let op = case.pick::<RandomOp>(&[
            random_ops::scatter_nd,
            random_ops::relayout,
            random_ops::slice,
            random_family::update_slice,
            random_family::reverse,
            swap_halves,
        ]);
        let mut y = op(case, &x);
        if case.one_in(3) {
            y = random_ops::scatter_nd(case, &y);
        }
        results.push((start, y));

        let (mut start, y) =
            if case.one_in(2) { case.pick(&results) } else { results[results.len() - 1].clone() };
        if case.one_in(2) {
            start = shape
                .iter()
                .zip(&y.host.shape)
                .map(|(whole, part)| case.rng.usize(..=whole - part))
                .collect();
        }
        case.log.push(format!("write {:?} at {start:?}", y.host.shape));
        case.batch.write(y.operand(), &tensor.window(&start, &y.host.shape).unwrap()).unwrap();
        for (at, &bits) in coordinates(&y.host.shape).zip(&y.host.data) {
            let place = memory.index(&moved(&at, &start));
            memory.data[place] = bits;
        }
    }
    for (_, y) in results {
        if case.one_in(3) {
            case.expect(&y);
        }
    }
    case.expect_tensor(tensor, &memory, 0);
}

#[test]
fn writes_take_effect_in_program_order() {
    for_each_case(overlapping_writes);
}

/// A concat that reads what it may be about to overwrite.
fn swap_halves(case: &mut Case, x: &Pair) -> Pair {
    let (length, swaps) = (x.host.shape[0], case.one_in(2));
    case.log.push(format!("split and concat, swapped: {swaps}"));
    let mut halves = case
        .batch
        .split(x.operand(), 0, &random_ops::signed(&[length / 2, length - length / 2]))
        .unwrap();
    let mut host = x.host.clone();
    if swaps {
        halves.reverse();
        host.data.rotate_left(length / 2 * x.host.shape[1..].iter().product::<usize>());
    }
    Pair::of(case.batch.concat(halves, 0), host)
}

/// Such a tensor has rows, or pairs of rows, that no binding holds.
#[test]
fn rows_longer_than_a_binding() {
    for seed in seeds().step_by(4) {
        let mut case = Case::new(&SMALL_BINDINGS, seed, 400);
        let dtype = case.pick(DType::ALL);
        let shape = [case.rng.usize(1..4), case.rng.usize(4000..5000) / dtype.size()];
        let host = Host {
            layout: case.pick(&[Layout::Dense, Layout::Packed]),
            ..case.noise(dtype, &shape)
        };
        let x = case.input(host);
        let y = case.pick(&[CORE, FAMILY].concat())(&mut case, &x);
        case.expect(&y);
        case.check();
    }
}

/// Random chains on a host's buffers, at any offset, which `run` is to carry out with this frame number.
fn on_a_host(
    engine: &Engine,
    mut run: impl FnMut(&Context, u64, Batch, &[(&Tensor, &Buffer)]) -> restride::Result<()>,
) {
    let mut small = Limits::GUARANTEED;
    small.max_binding_bytes = 4096;
    let options = |profile| ContextOptions::new().profile(profile);
    let contexts =
        [options(Profile::Auto), options(Profile::Gpu), options(Profile::Minimum).limits(small)]
            .map(|options| engine.guest_with_queue(options));
    for seed in seeds() {
        let gpu = &contexts[seed as usize % 3];
        let mut case = Case::new(gpu, seed, [200, 2000][seed as usize % 2]);
        case.engine = Some(engine);
        chain(&mut case, &[CORE, FAMILY].concat());
        case.check_on_host(|batch, borrowed| run(gpu, seed, batch, borrowed));
    }
}

#[test]
fn chains_on_borrowed_buffers() {
    let engine = Engine::new();
    on_a_host(&engine, |gpu, frame, batch, _| {
        if frame % 4 == 0 {
            return batch.submit()?.wait();
        }
        let (recorded, run) = guest::record(&engine, &batch.prepare()?, frame, &Arguments::new());
        guest::finish(gpu, frame, recorded);
        run.wait()
    });
}

#[test]
fn chains_exported_to_another_runtime() {
    let engine = Engine::new();
    let mut runner = Runner::new(&engine);
    on_a_host(&engine, |_, _, batch, borrowed| {
        batch.export(&Arguments::new()).map(|plan| drop(runner.run(&plan, borrowed)))
    });
}
