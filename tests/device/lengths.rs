//! Lengths that a run chooses: random chains against the reference, and sums of lengths.

use restride::{Arguments, DType, Extent, Fault, Layout, Length, Profile};

use crate::case::{Case, Pair};
use crate::host::Host;
use crate::random_ops::RandomOp;
use crate::seeds::seeds;
use crate::{GPU, fault, iota, open, open_as_software, random_family, random_ops};

/// The ops whose random arguments suit an operand at its bounds, if they suit it at a shorter length.
const FOLLOW_A_LENGTH: &[RandomOp] = &[
    random_ops::slice,
    random_ops::pad,
    random_ops::relayout,
    random_family::pad_with,
    random_family::strided_slice,
    random_family::transpose,
    random_family::tile,
    random_family::reverse,
    random_family::roll,
    random_family::windows,
    random_family::cast,
    random_family::update_slice,
    random_family::slice_at,
    random_family::gather_elements,
    random_family::scatter_elements,
    flatten,
    doubled,
];

fn flatten(case: &mut Case, x: &Pair) -> Pair {
    case.log.push("flatten".into());
    let host = Host { shape: vec![x.host.data.len()], ..x.host.clone() };
    Pair::of(case.batch.reshape(x.operand(), &[-1]), host)
}

fn doubled(case: &mut Case, x: &Pair) -> Pair {
    case.log.push("concat with itself".into());
    let mut host = Host { data: x.host.data.repeat(2), ..x.host.clone() };
    host.shape[0] *= 2;
    Pair::of(case.batch.concat([x.operand(), x.operand()], 0), host)
}

/// The pair's host side has this run's length, and the batch has the bound.
fn shortened(case: &mut Case, x: &Pair, chosen: &mut Vec<(Length, usize)>) -> Pair {
    let (axis, mut shape) = (case.rng.usize(..x.host.shape.len()), x.host.shape.clone());
    let length = case.batch.length(shape[axis]);
    shape[axis] =
        if case.one_in(4) { shape[axis].saturating_sub(1) } else { case.rng.usize(..=shape[axis]) };
    chosen.push((length, shape[axis]));
    case.log.push(format!("shorten to {shape:?}"));
    let host = x.host.tabulate(&shape, |at| x.host.get(&at));
    Pair::of(case.batch.shorten(x.operand(), axis as i64, length), host)
}

#[test]
fn chains_follow_their_lengths_and_compile_nothing() {
    // Contexts of its own, so that no other test adds pipelines.
    let contexts = [
        open(Profile::Gpu, |_| {}),
        open_as_software(|_| {}),
        open(Profile::Minimum, |limits| limits.max_binding_bytes = 4096),
    ];
    for (seed, gpu) in seeds().step_by(2).zip(contexts.iter().cycle()) {
        let mut case = Case::new(gpu, seed, 600);
        let (dtype, rank) = (
            case.pick(&[DType::U8, DType::F16, DType::F32, DType::I32, DType::I64]),
            case.rng.usize(1..=4),
        );
        let shape = case.shape(rank, case.size);
        let host = case.noise(dtype, &shape);
        let (mut x, mut chosen) = (case.input(host), Vec::new());
        for step in 0..case.rng.usize(2..=6) {
            if step == 0 || case.one_in(5) {
                x = shortened(&mut case, &x, &mut chosen);
            } else if x.host.data.len() <= 3 * case.size {
                x = case.pick(FOLLOW_A_LENGTH)(&mut case, &x);
            }
        }
        let (y, log) = (case.batch.download(x.operand()).unwrap(), case.log.clone());
        case.check_after(|batch| {
            let (program, pipelines) = (batch.prepare()?, gpu.pipeline_count());
            let arguments = chosen
                .iter()
                .fold(Arguments::new(), |all, &(length, value)| all.length(length, value));
            let (_at_bounds, run) = (program.run()?, program.run_with(&arguments)?);
            assert_eq!(run.shape(y)?, x.host.shape, "{log:#?}");
            assert!(run.to_bytes(y)? == x.host.storage(0), "{log:#?}");
            assert_eq!(gpu.pipeline_count(), pipelines, "{log:#?}");
            Ok(())
        });
    }
}

/// At the bound the slice is empty, and so is its destination. At other lengths it is not.
#[test]
fn a_value_that_outgrows_its_destination_below_the_bound_can_be_prepared() {
    let (x, mut batch) = (GPU.upload(&iota(40), [40]).unwrap(), GPU.batch());
    let length = batch.length(40);
    let y = batch.shorten(&x, 0, length).unwrap();
    let y = batch.strided_slice(y, &[Some(-9)], &[Some(20)], &[1]).unwrap();
    batch.write(y, &GPU.zeros(DType::I32, [0], Layout::Dense).unwrap()).unwrap();
    let y = batch.reverse(y, &[0]).and_then(|y| batch.download(y)).unwrap();
    assert_eq!(batch.prepare().unwrap().run().unwrap().shape(y).unwrap(), [0]);
}

#[test]
fn a_sum_of_lengths_follows_its_terms_and_can_be_scaled_and_added_again() {
    let (x, mut batch) = (GPU.upload(&iota(64), [64]).unwrap(), GPU.batch());
    let early = batch.sum_lengths([2, 1]).unwrap();
    let (past, new) = (batch.length(20), batch.length(4));
    let all = batch.sum_lengths([past, new]).unwrap();
    let slack = [all.scaled(1, 8).times(8), Extent::from(all).times(-1), early.into()];
    let slack = batch.sum_lengths(slack).unwrap();
    let ys = [all, slack]
        .map(|length| batch.shorten(&x, 0, length).and_then(|y| batch.download(y)).unwrap());
    let program = batch.prepare().unwrap();
    for (lengths, expected) in [([20, 4], [24, 3]), ([0, 0], [0, 3]), ([7, 2], [9, 10])] {
        let run = program
            .run_with(&Arguments::new().length(past, lengths[0]).length(new, lengths[1]))
            .unwrap();
        assert_eq!(ys.map(|y| run.to_vec::<i32>(y).unwrap()), expected.map(iota));
    }
    assert_eq!(fault(program.run_with(&Arguments::new().length(all, 1))), Fault::LengthIsSum);
}

#[test]
fn a_sum_is_refused_if_it_is_negative_or_overflows_or_has_a_foreign_term() {
    let mut batch = GPU.batch();
    let length = batch.length(4);
    let less = batch.sum_lengths([length.into(), Extent::from(-2)]).unwrap();
    assert!(matches!(fault(batch.sum_lengths([i64::MAX, 1])), Fault::ShapeOverflows { .. }));
    assert_eq!(fault(GPU.batch().sum_lengths([less])), Fault::ForeignValue);
    let refused = batch.prepare().unwrap().run_with(&Arguments::new().length(length, 1));
    assert_eq!(fault(refused), Fault::TooSmall { argument: "sum", value: -1, least: 0 });
}

/// With a `From<usize>` for `Extent`, a literal would become an `i32` and this would not compile.
#[test]
fn an_extent_comes_from_a_usize_and_a_literal_is_still_an_i64() {
    let (x, mut batch) = (GPU.zeros(DType::U8, [2, 3], Layout::Dense).unwrap(), GPU.batch());
    assert_eq!(Extent::from(1 << 40), Extent::fixed(1 << 40));
    let short = batch.shorten(&x, 1, Extent::fixed(x.shape()[0])).unwrap();
    let same = batch.reshape_varying(&x, x.shape()).unwrap();
    assert_eq!([short, same].map(|y| batch.shape(y).unwrap().to_vec()), [[2, 2], [2, 3]]);
    assert!(matches!(fault(batch.reshape_to(&x, [usize::MAX])), Fault::ShapeOverflows { .. }));
}
