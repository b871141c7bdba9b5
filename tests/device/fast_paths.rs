//! Random cases that are shaped to reach each specialised kernel, against the reference.

use restride::{Context, DType, Features, Layout, Profile, Reduce, ScatterOptions};

use crate::case::{Case, Handle, Pair};
use crate::host::Host;
use crate::seeds::seeds;
use crate::{
    GPU, MINIMUM, SMALL_BINDINGS, SOFTWARE, bits, open_as_software, options, random_family,
    random_ops, run,
};

pub const SHAPED: [fn(&mut Case); 8] = [
    squares,
    packed_blocks,
    chunk_scatters,
    few_bins,
    linear_moves,
    tiles,
    short_concats,
    long_rows,
];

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
    reaches("scatter_private_bins", &[&SOFTWARE, &small_bindings], 6, few_bins);
    reaches("scatter_bins", &[&GPU, &MINIMUM, &SMALL_BINDINGS], 4, few_bins);
}

/// Transposed updates of a high rank need the general form, which loops most.
#[test]
fn bins_stay_within_lavapipes_loop_limit() {
    for (keys, columns) in [(4096, &[1][..]), (512, &[7]), (256, &[2, 2, 2, 2]), (512, &[2, 2, 2])]
    {
        let (count, width) = (70_000, columns.iter().product::<usize>());
        let rows: Vec<_> = (0..count).map(|at| (at * 7 % keys) as i32).collect();
        let indices = SOFTWARE.upload(&rows, [count, 1]).unwrap();
        let ones = SOFTWARE.upload(&vec![1; count * width], [&[count], columns].concat()).unwrap();
        let perm: Vec<_> = [0].into_iter().chain((1..=columns.len() as i64).rev()).collect();

        let (mut batch, shape) = (SOFTWARE.batch(), [&[keys], columns].concat());
        let updates = batch.transpose(&ones, &perm).unwrap();
        let y = batch.scatter_nd_filled(shape, 0, &indices, updates, Reduce::Sum).unwrap();
        let y = batch.download(y).unwrap();
        assert!(batch.explain().contains("scatter_private_bins"), "{keys} keys of {columns:?}");
        let hits = |key| rows.iter().filter(|&&row| row == key).count() as i32;
        let expected = (0..keys as i32).flat_map(|key| vec![hits(key); width]);
        assert!(batch.submit().unwrap().to_vec::<i32>(y).unwrap().into_iter().eq(expected));
    }
}

#[test]
fn a_float_sum_has_the_same_bits_from_general_kernels() {
    for is_software in [true, false] {
        let gpu =
            if is_software { open_as_software(|_| {}) } else { crate::open(Profile::Gpu, |_| {}) };
        let mut rng = fastrand::Rng::with_seed(1);
        let values: Vec<_> = (0..4 * 3001).map(|_| rng.f32()).collect();
        let rows: Vec<_> = (0..3000).map(|_| rng.i32(0..5)).collect();
        let (indices, all) =
            (gpu.upload(&rows, [3000, 1]).unwrap(), gpu.upload(&values, [12_004]).unwrap());
        let [aligned, odd] = [0, 1].map(|offset| all.strided(offset, [3000, 4], [4, 1]).unwrap());
        let mut batch = gpu.batch();
        batch.length(1);
        let y = batch.scatter_nd_filled([2000, 4], 0, &indices, &aligned, Reduce::Sum).unwrap();
        let (y, program) = (batch.download(y).unwrap(), batch.prepare().unwrap());
        let (arguments, pipelines) =
            (restride::Arguments::new().tensor(&aligned, &odd), gpu.pipeline_count());
        let sums = || bits(&program.run_with(&arguments).unwrap().to_vec(y).unwrap());
        let general = sums();
        assert_eq!(gpu.pipeline_count(), pipelines);
        program.warm(&arguments).unwrap();
        assert!(gpu.pipeline_count() > pipelines && sums() == general);
    }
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

/// Any few ops on a tensor that is large enough for tiles, with short or long axes in any order.
pub fn tiles(case: &mut Case) {
    let mut shape =
        vec![case.pick(&[1, 2, 3, 4, 7]), case.rng.usize(20..140), case.pick(&[1, 1, 2, 5])];
    let dtype = case.pick(&[DType::U8, DType::U8, DType::F16, DType::F16, DType::F32, DType::I64]);
    shape.push(20_000 / dtype.size() / shape.iter().product::<usize>() + case.rng.usize(1..40));
    case.rng.shuffle(&mut shape);
    let layout = if case.one_in(6) { Layout::Packed } else { Layout::Dense };
    let mut y = input(case, dtype, &shape, layout);
    case.size = 60_000;
    let ops = [
        random_ops::pad,
        random_ops::relayout,
        random_family::reverse,
        random_family::gather,
        random_family::cast,
        random_family::windows,
        random_family::scatter,
    ];
    let transposes_at = case.rng.usize(..3);
    for at in 0..case.rng.usize(2..4) {
        y = if at == transposes_at { random_family::transpose } else { case.pick(&ops) }(case, &y);
    }
    case.expect(&y);
}

#[test]
fn moves_in_tiles() {
    reaches("move_tiles", &[&GPU, &MINIMUM], 4, tiles);
    reaches("move_patterns", &[&SOFTWARE], 8, tiles);
    reaches("convert_tiles", &[&GPU], 20, crate::random_conversions::transposed);
}

pub fn short_concats(case: &mut Case) {
    let (dtype, count) =
        (case.pick(&[DType::U8, DType::F16, DType::F32, DType::I64]), case.pick(&[2, 2, 3, 4, 7]));
    let widths: Vec<_> = (0..count).map(|_| case.pick(&[1, 1, 2, 3, 6])).collect();
    let (width, inner) = (widths.iter().sum::<usize>(), case.pick(&[1, 1, 2]));
    let rows = 66_000 / (width * inner * dtype.size()) + case.rng.usize(1..50);
    let parts: Vec<_> =
        widths.iter().map(|&own| input(case, dtype, &[rows, own, inner], Layout::Dense)).collect();
    let value = case.batch.concat(parts.iter().map(Pair::operand), 1).unwrap();
    let row = |at: usize| {
        parts
            .iter()
            .zip(&widths)
            .flat_map(move |(part, own)| &part.host.data[at * own * inner..][..own * inner])
    };
    let host = Host {
        shape: vec![rows, width, inner],
        data: (0..rows).flat_map(row).copied().collect(),
        ..parts[0].host.clone()
    };
    case.expect(&Pair { handle: Handle::Value(value), host });
}

#[test]
fn concats_of_short_rows() {
    reaches("move_tiles", &[&GPU, &MINIMUM], 10, short_concats);
    reaches("move_patterns", &[&SOFTWARE], 20, short_concats);
}

fn long_rows(case: &mut Case) {
    let (dtype, shape) = (
        case.pick(&[DType::U8, DType::F16, DType::F32]),
        [case.rng.usize(20..70), case.pick(&[37, 256, 315, 512, 631, 1023])],
    );
    let x = input(case, dtype, &shape, Layout::Dense);
    case.size = 30_000;
    let ops = [
        random_ops::gather_nd,
        random_ops::scatter_nd,
        random_ops::pad,
        random_family::roll,
        random_family::slice_at,
        random_family::update_slice,
    ];
    let y = case.pick(&ops)(case, &x);
    case.expect(&y);
}

#[test]
fn rows_of_any_alignment() {
    reaches("move_long_rows", &[&GPU, &SMALL_BINDINGS], 3, long_rows);
    reaches("move_byte_rows", &[&GPU], 4, long_rows);
}

/// Each border is either within a chunk, or wide enough to have chunks of its own.
#[test]
fn long_rows_of_bytes_have_their_data_and_their_borders() {
    for length in [1, 15, 16, 17, 40, 497, 631] {
        let data: Vec<_> = (0..40 * length).map(|at| (at % 251) as u8).collect();
        let x = GPU.upload(&data, [40, length]).unwrap();
        for (before, after) in [(0, 515), (1, 514), (15, 528), (16, 499), (17, 500), (515, 0)] {
            let got = run::<u8>(&GPU, |batch| {
                batch.pad(&x, &[(1, 0), (before as i64, after as i64)], 255)
            });
            let rows = data
                .chunks(length)
                .flat_map(|row| [&vec![255; before], row, &vec![255; after]].concat());
            let expected = vec![255; before + length + after].into_iter().chain(rows);
            assert!(got.into_iter().eq(expected), "{before}, {length}, {after}");
        }
    }
}

#[test]
fn bins_keep_lone_operands_and_sum_special_floats_rightly() {
    let [tiny, huge, all_ones] = [1, 0x7f7f_ffff, u32::MAX].map(f32::from_bits);
    let (infinity, nan) = (f32::INFINITY, f32::NAN);
    let lone = [-0.0, tiny, -tiny, huge, all_ones, f32::from_bits(0x7f80_0001), -infinity, 0.1];
    let sums: [(&[f32], f32); 7] = [
        (&[infinity, -5.0, infinity], infinity),
        (&[infinity, -infinity], nan),
        (&[-infinity, nan, 1.0], nan),
        (&[huge, huge], infinity),
        (&[16_777_216.0, 1.0, -16_777_216.0, 0.5], 1.5),
        (&[3e-30, -1e-30, -1e-30], 3e-30 - 1e-30 - 1e-30),
        (&[], 7.0),
    ];
    let groups = lone.iter().map(std::slice::from_ref).chain(sums.map(|(operands, _)| operands));
    let (mut keys, mut values): (Vec<_>, Vec<_>) =
        groups.zip(0..).flat_map(|(own, key)| own.iter().map(move |&value| (key, value))).unzip();
    keys.resize(9000, -1);
    values.resize(9000, nan);
    let (keys, values) =
        (GPU.upload(&keys, [9000, 1]).unwrap(), GPU.upload(&values, [9000]).unwrap());
    for reduce in [Reduce::Sum, Reduce::Min, Reduce::Max] {
        let got =
            run::<f32>(&GPU, |batch| batch.scatter_nd_filled([15], 7, &keys, &values, reduce));
        assert_eq!(bits(&got[..lone.len()]), bits(&lone), "{reduce}");
        for (&got, (operands, sum)) in got[lone.len()..].iter().zip(sums) {
            let pick = |a: f32, b: f32| {
                if a.is_nan() || (a < b) == (reduce == Reduce::Min) && !b.is_nan() { a } else { b }
            };
            let expected = if reduce == Reduce::Sum {
                sum
            } else {
                operands.iter().copied().reduce(pick).unwrap_or(7.0)
            };
            let is_near = (got - expected).abs() <= 2e-7 * expected.abs() && expected.is_finite();
            assert!(
                got == expected || is_near || (got.is_nan() && expected.is_nan()),
                "{reduce} of {operands:?} is {got}"
            );
        }
    }
}

#[test]
fn unordered_sums_keep_lone_operands() {
    let mut features = Features::NONE;
    features.float_atomics = true;
    let gpu = Context::with_options(options(Profile::Gpu, |_| {}).features(features)).unwrap();
    let special = [0, 1 << 31, 1, 0x8000_0001, 0x7f80_0001, u32::MAX, 0x7f80_0000, 0x3f80_0000];
    let values: Vec<_> = (0..4000).map(|at| f32::from_bits(special[at % 8])).collect();
    let keys = gpu.upload(&(0..4000).collect::<Vec<i32>>(), [4000, 1]).unwrap();
    let updates = gpu.upload(&values, [4000]).unwrap();
    for base in [0, 7] {
        let options = ScatterOptions::new().unordered(true);
        let got = run::<f32>(&gpu, |batch| {
            batch.scatter_nd_filled([4000], base, &keys, &updates, options)
        });
        assert_eq!(bits(&got), bits(&values));
    }
}

/// The high words often tie, and the low ones have either top bit.
#[test]
fn atomics_give_the_extremes_and_means_of_long_integers() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut value = |_| match rng.u8(..40) {
        0 => i64::MIN,
        1 => i64::MAX,
        _ => rng.i64(-2 << 32..2 << 32),
    };
    let values: Vec<_> = (0..7500).map(&mut value).collect();
    let ids: Vec<_> = (0..6000).map(|at| at * at % 1499).collect();
    let (base, updates) = values.split_at(1500);
    let (x, keys) = (GPU.upload(base, [1500]).unwrap(), GPU.upload(&ids, [6000, 1]).unwrap());
    let from = GPU.upload(updates, [6000]).unwrap();
    for (reduce, includes) in [Reduce::Min, Reduce::Max, Reduce::Mean]
        .into_iter()
        .flat_map(|own| [(own, false), (own, true)])
    {
        let mut operands: Vec<_> =
            base.iter().map(|&own| Vec::from_iter(includes.then_some(own))).collect();
        ids.iter().zip(updates).for_each(|(&id, &own)| operands[id as usize].push(own));
        let expected = operands.into_iter().zip(base).map(|(own, &base)| {
            let (count, own) = (own.len() as i64, own.into_iter());
            let result = match reduce {
                Reduce::Min => own.min(),
                Reduce::Max => own.max(),
                _ => own.reduce(i64::wrapping_add).map(|sum| sum.div_euclid(count)),
            };
            result.unwrap_or(base)
        });
        let got = run::<i64>(&GPU, |batch| {
            let y = batch.scatter_nd(
                &x,
                &keys,
                &from,
                ScatterOptions::from(reduce).include_base(includes),
            )?;
            let y = batch.output(y)?;
            assert!(batch.explain().contains("scatter_atomic"), "{}", batch.explain());
            batch.reshape(&y, &[-1])
        });
        assert!(got.into_iter().eq(expected), "{reduce}, {includes}");
    }
}

/// Each with a base that is left out, kept or zero, and keys that are hot, spread or out of range.
#[test]
fn large_reductions_take_few_dispatches() {
    let mut features = Features::NONE;
    features.float_atomics = true;
    let gpu = Context::with_options(options(Profile::Gpu, |_| {}).features(features)).unwrap();
    let unordered = if gpu.features().float_atomics { 3 } else { 8 };
    for (dtype, [count, keys, width], is_unordered, most) in [
        (DType::I32, [5000, 3000, 1], false, 3),
        (DType::U32, [3000, 300, 5], false, 3),
        (DType::I64, [5000, 3000, 2], false, 3),
        (DType::F32, [2048, 3000, 12], false, 3),
        (DType::F32, [70_000, 1000, 1], false, 3),
        (DType::F32, [65_536, 8192, 8], false, 8),
        (DType::F32, [5000, 3000, 3], true, unordered),
    ] {
        let key =
            |at: usize| if at.is_multiple_of(3) { 1 } else { (at * at % (keys + 9)) as i32 - 2 };
        let ids: Vec<_> = (0..count).map(key).collect();
        let values: Vec<_> = (0..count * width)
            .map(|at| (at % 13) as i64 - if dtype == DType::U32 { 0 } else { 6 })
            .collect();
        let encode = |&value: &i64| match dtype {
            DType::F32 => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes()[..dtype.size()].to_vec(),
        };
        let indices = gpu.upload(&ids, [count, 1]).unwrap();
        let updates = gpu
            .upload_bytes(
                &values.iter().flat_map(encode).collect::<Vec<_>>(),
                dtype,
                [count, width],
                Layout::Dense,
            )
            .unwrap();
        let rules = [
            (Reduce::Sum, 0, false),
            (Reduce::Sum, 5, false),
            (Reduce::Sum, 5, true),
            (Reduce::Min, 0, false),
            (Reduce::Max, 9, false),
            (Reduce::Max, 2, true),
        ];
        for (reduce, base, includes) in rules.into_iter().take(if is_unordered { 3 } else { 6 }) {
            let mut expected = vec![includes.then_some(base); keys * width];
            for (at, &value) in values
                .iter()
                .enumerate()
                .filter(|(at, _)| (0..keys as i32).contains(&ids[at / width]))
            {
                let own = &mut expected[ids[at / width] as usize * width + at % width];
                *own = Some(own.map_or(value, |old| match reduce {
                    Reduce::Min => old.min(value),
                    Reduce::Max => old.max(value),
                    _ => old + value,
                }));
            }
            let (mut batch, options) = (
                gpu.batch(),
                ScatterOptions::from(reduce).include_base(includes).unordered(is_unordered),
            );
            let y = batch
                .scatter_nd_filled([keys, width], base, &indices, &updates, options)
                .and_then(|y| batch.output(y))
                .unwrap();
            let (explained, dispatches) =
                (batch.explain(), batch.submit().unwrap().stats().dispatches);
            // That takes a pass for each word, beside filling the base and leaving it out.
            let is_wide_extreme = dtype == DType::I64 && reduce != Reduce::Sum && !includes;
            assert!(dispatches <= most + usize::from(is_wide_extreme), "{explained}");
            assert!(
                y.to_bytes()
                    .unwrap()
                    .into_iter()
                    .eq(expected.iter().flat_map(|own| encode(&own.unwrap_or(base)))),
                "{reduce} of {dtype}: {explained}"
            );
        }
    }
}
