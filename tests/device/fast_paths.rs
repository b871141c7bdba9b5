//! Random cases that are shaped to reach each specialised kernel, against the reference.

use restride::{Context, DType, Layout, Reduce};

use crate::case::{Case, Pair};
use crate::host::Host;
use crate::seeds::seeds;
use crate::{GPU, SMALL_BINDINGS, SOFTWARE, bits, open_as_software, random_family, random_ops};

pub const SHAPED: [fn(&mut Case); 5] =
    [squares, packed_blocks, chunk_scatters, few_bins, linear_moves];

/// Checks a case for every `step`th seed, and that a fair share of them use `kernel`.
fn reaches(kernel: &str, contexts: &[&Context], step: usize, build: impl Fn(&mut Case)) {
    let (seeds, mut reached) = (seeds(), 0);
    // With few seeds, it may take more to reach the kernel at all.
    for (seed, gpu) in (seeds.start..seeds.end + 100).step_by(step).zip(contexts.iter().cycle()) {
        if seed >= seeds.end && reached > 0 {
            break;
        }
        let mut case = Case::new(gpu, seed, 300);
        build(&mut case);
        reached += usize::from(case.batch.explain().contains(kernel));
        case.check();
    }
    let all = seeds.step_by(step).count();
    assert!(20 * reached >= all, "{reached} of {all} cases use {kernel}");
}

fn input(case: &mut Case, dtype: DType, shape: &[usize], layout: Layout) -> Pair {
    let host = Host { layout, ..case.noise(dtype, shape) };
    case.input(host)
}

fn squares(case: &mut Case) {
    let lengths = [[4, 8, 12], [20, 64, 256], [1, 3, 4], [1, 1, 8]];
    let mut shape = lengths.map(|choices| case.pick(&choices));
    case.rng.shuffle(&mut shape);
    let x = input(case, DType::F32, &shape, Layout::Dense);
    let y = random_family::transpose(case, &x);
    case.expect(&y);
}

#[test]
fn transposes_in_squares() {
    reaches("move_squares", &[&SOFTWARE], 3, squares);
}

fn packed_blocks(case: &mut Case) {
    let (dtype, shape) = (case.pick(&[DType::U8, DType::F16, DType::F32]), case.shape(3, 3000));
    let x = input(case, dtype, &shape, Layout::Packed);
    let y = case.pick(&[random_ops::slice, random_ops::pad, random_family::transpose])(case, &x);
    case.expect(&y);
}

#[test]
fn packed_slices_pads_and_transposes_in_blocks() {
    reaches("move_blocks", &[&GPU, &SMALL_BINDINGS], 3, packed_blocks);
}

fn chunk_scatters(case: &mut Case) {
    let shape = [case.rng.usize(1..90), case.pick(&[1, 2]), case.pick(&[16, 48])];
    let dtype = case.pick(&[DType::U8, DType::F16, DType::I64]);
    let x = input(case, dtype, &shape, Layout::Dense);
    case.size = 5000;
    let y = random_ops::scatter_nd(case, &x);
    case.expect(&y);
}

#[test]
fn scatters_of_whole_chunks() {
    reaches("move_chunks", &[&GPU, &SMALL_BINDINGS], 3, chunk_scatters);
}

fn few_bins(case: &mut Case) {
    let shape = [case.rng.usize(1..12), case.pick(&[1, 1, 3, 4, 8])];
    let dtype = case.pick(&[DType::F32, DType::F16, DType::BF16, DType::I32, DType::I64]);
    let x = input(case, dtype, &shape, Layout::Dense);
    case.size = 8000;
    let y = random_ops::scatter_nd(case, &x);
    case.expect(&y);
}

#[test]
fn reductions_into_few_bins() {
    let small_bindings = open_as_software(|limits| limits.max_binding_bytes = 4096);
    reaches("scatter_bins", &[&SOFTWARE, &small_bindings], 3, few_bins);
}

/// Transposed updates of rank 3 need the general form, which loops most. Where a block that keeps to the limit
/// would be too short to pay, the tuples are sorted instead.
#[test]
fn bins_stay_within_lavapipes_loop_limit() {
    let cases: [(usize, &[usize], bool); 4] =
        [(512, &[1], true), (512, &[7], true), (256, &[2, 2, 2], true), (512, &[2, 2, 2], false)];
    for (keys, columns, has_bins) in cases {
        let (count, width) = (10_000, columns.iter().product::<usize>());
        let rows: Vec<_> = (0..count).map(|at| (at * 7 % keys) as i32).collect();
        let indices = SOFTWARE.upload(&rows, [count, 1]).unwrap();
        let ones = SOFTWARE.upload(&vec![1; count * width], [&[count], columns].concat()).unwrap();
        let perm: Vec<_> = [0].into_iter().chain((1..=columns.len() as i64).rev()).collect();

        let (mut batch, shape) = (SOFTWARE.batch(), [&[keys], columns].concat());
        let updates = batch.transpose(&ones, &perm).unwrap();
        let y = batch.scatter_nd_filled(shape, 0, &indices, updates, Reduce::Sum).unwrap();
        let y = batch.download(y).unwrap();
        assert_eq!(
            batch.explain().contains("scatter_bins"),
            has_bins,
            "{keys} keys of {columns:?}"
        );
        let hits = |key| rows.iter().filter(|&&row| row == key).count() as i32;
        let expected = (0..keys as i32).flat_map(|key| vec![hits(key); width]);
        assert!(batch.submit().unwrap().to_vec::<i32>(y).unwrap().into_iter().eq(expected));
    }
}

#[test]
fn a_float_sum_has_the_same_bits_from_general_kernels() {
    let (gpu, mut rng) = (open_as_software(|_| {}), fastrand::Rng::with_seed(1));
    let values: Vec<_> = (0..4 * 3001).map(|_| rng.f32()).collect();
    let rows: Vec<_> = (0..3000).map(|_| rng.i32(0..5)).collect();
    let (indices, all) =
        (gpu.upload(&rows, [3000, 1]).unwrap(), gpu.upload(&values, [12_004]).unwrap());
    let [aligned, odd] = [0, 1].map(|offset| all.strided(offset, [3000, 4], [4, 1]).unwrap());
    let mut batch = gpu.batch();
    batch.length(1);
    let y = batch.scatter_nd_filled([5, 4], 0, &indices, &aligned, Reduce::Sum).unwrap();
    let (y, program) = (batch.download(y).unwrap(), batch.prepare().unwrap());
    let (arguments, pipelines) =
        (restride::Arguments::new().tensor(&aligned, &odd), gpu.pipeline_count());
    let sums = || bits(&program.run_with(&arguments).unwrap().to_vec(y).unwrap());
    let general = sums();
    assert_eq!(gpu.pipeline_count(), pipelines);
    program.warm(&arguments).unwrap();
    assert!(gpu.pipeline_count() > pipelines && sums() == general);
}

fn linear_moves(case: &mut Case) {
    let (rank, size) = (case.rng.usize(1..=4), case.pick(&[100, 3000]));
    let (dtype, shape) = (case.pick(&[DType::F16, DType::F32, DType::I64]), case.shape(rank, size));
    let x = input(case, dtype, &shape, Layout::Dense);
    let ops = [random_ops::slice, random_ops::pad, random_family::transpose];
    let ops = &ops[..case.rng.usize(1..=3)];
    for _ in 0..case.pick(&[20, 150]) {
        let y = case.pick(ops)(case, &x);
        let output = case.batch.output(y.operand()).unwrap();
        case.expect_tensor(output, &y.host, 0);
    }
}

#[test]
fn tables_of_linear_moves() {
    reaches("move_linear_table", &[&SOFTWARE, &GPU, &SMALL_BINDINGS], 10, linear_moves);
}
