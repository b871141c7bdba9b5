//! Lengths that a run chooses: random chains against the reference, and sums of lengths.

use restride::{Arguments, Bounds, Context, DType, Error, Extent, Fault, Layout, Length, Profile};

use crate::case::{Case, Pair};
use crate::host::Host;
use crate::random_ops::RandomOp;
use crate::seeds::seeds;
use crate::{GPU, fault, iota, open, open_as_software, random_family, random_ops, rules};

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
fn shortened(
    case: &mut Case,
    x: &Pair,
    on_device: bool,
    chosen: &mut Vec<(Length, usize)>,
) -> Pair {
    let (axis, mut shape) = (case.rng.usize(..x.host.shape.len()), x.host.shape.clone());
    let bound = shape[axis];
    shape[axis] = if case.one_in(4) { bound.saturating_sub(1) } else { case.rng.usize(..=bound) };
    let length = if on_device {
        // One that is past the bound is clamped.
        let past = if shape[axis] == bound { case.pick(&[0, 1, 1 << 20]) } else { 0 };
        let dtype = case.pick(case.index_types);
        let host = case.host(dtype, &[1], |_, _| (shape[axis] + past) as u64);
        let tensor = case.input(host);
        case.batch.device_length(tensor.operand(), bound, Bounds::Clamp).unwrap()
    } else {
        chosen.push((case.batch.length(bound), shape[axis]));
        chosen[chosen.len() - 1].0
    };
    case.log.push(format!("shorten to {shape:?}, on the device: {on_device}"));
    let host = x.host.tabulate(&shape, |at| x.host.get(&at));
    Pair::of(case.batch.shorten(x.operand(), axis as i64, length), host)
}

/// Checks a random chain for every `step`th seed. So many in four of its lengths are on the device.
///
/// Returns how many chains there were, and how many of those one plan served.
fn chains(contexts: &[Context], step: usize, on_device: u32) -> [usize; 2] {
    let mut counts = [0; 2];
    for (seed, gpu) in seeds().step_by(step).zip(contexts.iter().cycle()) {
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
                let on_device = case.rng.u32(..4) < on_device;
                x = shortened(&mut case, &x, on_device, &mut chosen);
            } else if x.host.data.len() <= 3 * case.size {
                x = case.pick(FOLLOW_A_LENGTH)(&mut case, &x);
            }
        }
        if on_device > 0 || case.one_in(2) {
            x = Pair::of(case.batch.unpack(x.operand()), Host { layout: Layout::Dense, ..x.host });
        }
        let (y, log) = (case.batch.download(x.operand()).unwrap(), case.log.clone());
        let whole = case.batch.shape(x.operand()).unwrap().to_vec();
        let fits = x.host.shape.iter().zip(&whole).all(|(live, whole)| live <= whole);
        let before = Host {
            layout: case.pick(&[Layout::Dense, Layout::Packed]),
            ..case.noise(x.host.dtype, &whole)
        };
        let destination = before.upload(gpu, 0);
        if fits {
            case.batch.write(x.operand(), &destination).unwrap();
        }
        case.check_after(|batch| {
            counts[0] += 1;
            let program = match batch.prepare() {
                Err(Error::Invalid { fault: Fault::CannotFollow { .. }, .. }) if on_device > 0 => {
                    return Ok(());
                }
                other => other?,
            };
            let arguments = chosen
                .iter()
                .fold(Arguments::new(), |all, &(length, value)| all.length(length, value));
            let (pipelines, explained) = (gpu.pipeline_count(), program.explain(&arguments));
            let run = match program.run_with(&arguments).and_then(|run| run.wait().map(|()| run)) {
                // With a length on the device, no value may outgrow the shape that it was built with.
                Err(Error::Invalid { op: "strided_slice", .. }) if on_device > 0 => return Ok(()),
                Err(Error::Invalid { fault: Fault::CannotFollow { .. }, .. }) if on_device > 0 => {
                    return Ok(());
                }
                other => other?,
            };
            assert_eq!(run.shape(y)?, x.host.shape, "{log:#?}");
            assert!(run.to_bytes(y)? == x.host.storage(0), "{log:#?}");
            assert_eq!(gpu.pipeline_count(), pipelines, "{log:#?}");
            let is_live =
                |at: &[usize]| fits && at.iter().zip(&x.host.shape).all(|(at, live)| at < live);
            let after = before.tabulate(&whole, |at| {
                if is_live(&at) { x.host.get(&at) } else { before.get(&at) }
            });
            assert!(destination.to_bytes()? == after.storage(0), "{log:#?}");
            counts[1] += usize::from(!explained?.contains("alone"));
            program.run().map(drop)
        });
    }
    counts
}

/// Contexts of their own, so that no other test adds pipelines.
fn contexts() -> [Context; 3] {
    [
        open(Profile::Gpu, |_| {}),
        open_as_software(|_| {}),
        open(Profile::Minimum, |limits| limits.max_binding_bytes = 4096),
    ]
}

#[test]
fn chains_follow_their_lengths_and_compile_nothing() {
    let [all, followed] = chains(&contexts(), 2, 0);
    assert!(2 * followed >= all, "{followed} of {all}");
}

#[test]
fn chains_follow_lengths_on_the_device() {
    let [all, followed] = chains(&contexts(), 2, 3);
    assert!(3 * followed >= 2 * all, "{followed} of {all}");
}

#[test]
fn chains_follow_lengths_on_a_strict_device() {
    for on_device in [0, 3] {
        let [all, followed] = chains(&rules::contexts(), 1, on_device);
        assert!(2 * followed >= all, "{followed} of {all}");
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
