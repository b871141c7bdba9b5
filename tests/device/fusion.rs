//! What chains cost: commands, scratch and pipelines. `property.rs` checks their values.

use restride::{
    Batch, Bounds, Context, DType, GatherOptions, Layout, PadMode, Profile, Reduce, ScatterOptions,
    Slide, Stats, Tensor, Value,
};

use crate::case::Case;
use crate::host::Host;
use crate::random_family::FAMILY;
use crate::random_ops::CORE;
use crate::{AUTO, GPU, iota, open, run_with_stats};

type Chain = fn(&mut Batch, &Tensor) -> restride::Result<Value>;

/// Room for parameters, but for no tensor of these tests.
const NO_TENSOR: u64 = 1024;

fn input(gpu: &Context, shape: &[usize]) -> Tensor {
    gpu.upload(
        &iota(shape.iter().product()).into_iter().map(|n| n as f32).collect::<Vec<_>>(),
        shape,
    )
    .unwrap()
}

#[track_caller]
fn assert_dispatches(stats: Stats, dispatches: usize) {
    assert!(
        stats.dispatches == dispatches && stats.transfers == 0 && stats.scratch_bytes < NO_TENSOR,
        "{stats:?}"
    );
}

#[track_caller]
fn is_one_pass(shape: &[usize], chain: Chain) {
    let (fused, stats) = run_with_stats(&GPU, |batch| chain(batch, &input(&GPU, shape)));
    assert_dispatches(stats, 1);
    assert!(
        run_with_stats(&AUTO, |batch| chain(batch, &input(&AUTO, shape))).1.scratch_bytes
            < NO_TENSOR
    );
    let (unfused, stats) = run_with_stats(&GPU, |batch| {
        batch.set_fusion(false);
        chain(batch, &input(&GPU, shape))
    });
    assert!(stats.scratch_bytes > NO_TENSOR && fused.to_bytes() == unfused.to_bytes());
}

#[test]
fn shifted_windows() {
    is_one_pass(&[2, 54, 53, 24], |batch, x| {
        let y = batch.pad(x, &[(0, 0), (0, 2), (0, 3), (0, 0)], 0)?;
        let y = batch.roll(y, &[-3, -3], &[1, 2])?;
        let y = batch.reshape(y, &[2, 8, 7, 8, 7, 24])?;
        let y = batch.transpose(y, &[0, 1, 3, 2, 4, 5])?;
        batch.reshape(y, &[-1, 49, 24])
    });
}

#[test]
fn channel_shuffle() {
    is_one_pass(&[2, 30, 28, 28], |batch, x| {
        let y = batch.reshape(x, &[2, 3, 10, 28, 28])?;
        let y = batch.transpose(y, &[0, 2, 1, 3, 4])?;
        let y = batch.reshape(y, &[2, 30, 28, 28])?;
        let y = batch.slice(y, &[0, 1], &[-1, 22])?;
        batch.pad(y, &[(0, 0), (0, 0), (1, 1), (1, 1)], 0)
    });
}

#[test]
fn embedding_to_heads() {
    is_one_pass(&[500, 96], |batch, table| {
        let y = batch.gather_nd(table, &table.context().upload(&iota(60), [2, 30, 1])?)?;
        let y = batch.reshape(y, &[2, 30, 6, 16])?;
        batch.transpose(y, &[0, 2, 1, 3])
    });
}

#[test]
fn im2col() {
    is_one_pass(&[1, 32, 64, 63], |batch, x| {
        let y = batch.pad(x, &[(0, 0), (0, 0), (1, 1), (1, 1)], 0)?;
        let y = batch.windows(y, &[Slide::new(2, 3), Slide::new(3, 3)])?;
        let y = batch.transpose(y, &[0, 2, 3, 1, 4, 5])?;
        let y = batch.reshape(y, &[-1, 32 * 9])?;
        batch.cast(y, DType::F16)
    });
}

#[test]
fn casts_and_layouts_fuse_at_either_end() {
    is_one_pass(&[5, 33, 35], |batch, x| {
        let y = batch.pack(x)?;
        let y = batch.cast(y, DType::BF16)?;
        let y = batch.pad(y, &[(0, 0), (1, 0), (0, 2)], 0.1)?;
        let y = batch.transpose(y, &[2, 0, 1])?;
        let y = batch.reshape(y, &[85, -1])?;
        batch.reverse(y, &[1])
    });
}

#[test]
fn chains_between_a_split_and_a_concat_need_no_scratch() {
    let x = input(&GPU, &[40, 40, 6]);
    let (_, stats) = run_with_stats(&GPU, |batch| {
        let parts = batch.split(&x, 2, &[1, 2, 3])?;
        let (a, b) = (batch.transpose(parts[0], &[1, 0, 2])?, batch.roll(parts[1], &[5], &[0])?);
        let inner = batch.concat([a, b], 2)?;
        let outer = batch.concat([parts[2], inner], 2)?;
        batch.reshape(outer, &[-1])
    });
    assert_dispatches(stats, 3);
}

#[test]
fn chains_that_feed_updates_need_no_scratch() {
    let (x, cache) =
        (input(&GPU, &[512, 4]), GPU.zeros(DType::F16, [64, 512], Layout::Dense).unwrap());
    let (start, rows) =
        (GPU.upload(&[7, 0], [2]).unwrap(), GPU.upload(&[9, 3, 60, 1], [4]).unwrap());
    let mut batch = GPU.batch();
    let updates = batch.transpose(&x, &[1, 0]).and_then(|y| batch.cast(y, DType::F16)).unwrap();
    let y = batch.update_slice(&cache, updates, &[20]).unwrap();
    let y = batch.update_slice_at(y, updates, &start, Bounds::Clamp).unwrap();
    let y = batch
        .scatter(y, &rows, updates, 0, ScatterOptions::from(Reduce::Replace).unique(true))
        .unwrap();
    let y = batch.scatter(y, &rows, updates, 0, Reduce::Replace).unwrap();
    batch.write(y, &cache).unwrap();
    assert_dispatches(batch.submit().unwrap().stats(), 4);
}

#[test]
fn a_costly_map_that_would_be_read_many_times_is_computed_once() {
    let x = input(&GPU, &[100, 99]);
    let (_, stats) = run_with_stats(&GPU, |batch| {
        let y = batch.transpose(&x, &[1, 0])?;
        let y = batch.reshape(y, &[100, 99])?;
        let y = batch.reverse(y, &[0])?;
        batch.tile(y, &[200, 1])
    });
    assert_eq!((stats.dispatches, stats.scratch_bytes / 1024), (2, 100 * 99 * 4 / 1024));
}

#[test]
fn a_batch_explains_itself() {
    // A context of its own, so that the tensors always lie at the same offsets.
    let gpu = open(Profile::Minimum, |_| {});
    let (x, rows) = (input(&gpu, &[64, 32]), gpu.upload(&[1, 0], [2]).unwrap());
    let mut batch = gpu.batch();
    let y = batch.reshape(&x, &[32, 64]).and_then(|y| batch.transpose(y, &[1, 0])).unwrap();
    batch.output(y).unwrap();
    batch.tile(y, &[9, 9]).unwrap();
    let z = batch.gather(y, &rows, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
    batch.output(z).unwrap();
    let expected = "\
fused steps 0 reshape, 1 transpose: moves 8192 bytes
  dispatch move_linear, workgroups: 4, reads buffer 0 [0..8192], writes buffer 0 [8448..16640]
step 3 gather: checks its indices
  dispatch check_indices, workgroups: 1, writes verdicts [0..4], reads buffer 0 [8192..8208]
  barrier
step 3 gather: moves 256 bytes
  dispatch move_linear, workgroups: 1, reads buffer 0 [8448..16640], writes buffer 0 [16640..16896], reads buffer 0 [8192..8208]
dispatches: 3, transfers: 0, barriers: 1, scratch: 256 bytes
";
    assert_eq!(batch.explain(), expected);
}

/// The bound that `docs/architecture.md` states.
#[test]
fn a_thousand_random_shapes_need_few_pipelines() {
    let (gpu, ops) = (open(Profile::Gpu, |_| {}), [CORE, FAMILY].concat());
    for seed in 0..1000 {
        let mut case = Case::new(&gpu, seed, 2000);
        let rank = case.rng.usize(1..7);
        let shape = case.shape(rank, 2000);
        let host = Host { layout: Layout::Dense, ..case.noise(DType::F32, &shape) };
        let x = case.input(host);
        let y = case.pick(&ops)(&mut case, &x);
        let output = case.batch.output(y.operand()).unwrap();
        case.expect_tensor(output, &y.host, 0);
        case.check();
    }
    assert!(gpu.pipeline_count() <= 100, "{}", gpu.pipeline_count());
}

#[test]
fn every_transpose_and_rotation_of_an_image_goes_through_tiles() {
    let shape = [70, 91, 3];
    let perms = [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for (dtype, perm) in [DType::U8, DType::F16, DType::F32]
        .into_iter()
        .flat_map(|dtype| perms.map(|perm| (dtype, perm)))
    {
        for reversed in [None, Some(0), Some(1)] {
            let mut rng = fastrand::Rng::with_seed(1);
            let bytes: Vec<_> = (0..70 * 91 * 3 * dtype.size()).map(|_| rng.u8(..)).collect();
            let x = GPU.upload_bytes(&bytes, dtype, shape, Layout::Dense).unwrap();
            let mut batch = GPU.batch();
            let y = batch.reverse(&x, reversed.as_slice()).unwrap();
            let y = batch.transpose(y, &perm.map(|axis| axis as i64)).unwrap();
            let y = batch.download(y).unwrap();
            // That one only reorders the 3 channels of each row, which lie in few cache lines.
            assert!(
                perm == [0, 2, 1] || batch.explain().contains("move_tiles"),
                "{perm:?} {reversed:?}"
            );

            let element = |mut index: usize| {
                let mut at = [0; 3];
                for axis in perm.into_iter().rev() {
                    (at[axis], index) = (index % shape[axis], index / shape[axis]);
                    if reversed == Some(axis as i64) {
                        at[axis] = shape[axis] - 1 - at[axis];
                    }
                }
                &bytes[((at[0] * 91 + at[1]) * 3 + at[2]) * dtype.size()..][..dtype.size()]
            };
            let expected: Vec<u8> = (0..70 * 91 * 3).flat_map(element).copied().collect();
            assert!(
                batch.submit().unwrap().to_bytes(y).unwrap() == expected,
                "{dtype} {perm:?} {reversed:?}"
            );
        }
    }
}

#[test]
fn the_interior_of_a_large_repeating_pad_goes_through_tiles() {
    let ([rows, columns], mut rng) = ([420, 431], fastrand::Rng::with_seed(1));
    let data: Vec<_> = (0..rows * columns * 3).map(|_| rng.u8(..)).collect();
    let x = GPU.upload(&data, [rows as usize, columns as usize, 3]).unwrap();
    for mode in [PadMode::Reflect, PadMode::Symmetric, PadMode::Edge, PadMode::Wrap] {
        let position = |at: i64, length: i64| match mode {
            _ if (0..length).contains(&at) => at,
            PadMode::Reflect => (length - 1) - (length - 1 - at.abs()).abs(),
            PadMode::Symmetric => (-1 - at).rem_euclid(length),
            PadMode::Edge => at.clamp(0, length - 1),
            _ => at.rem_euclid(length),
        };
        for [above, left] in [[(3, 2), (1, 4)], [(0, 5), (0, 7)], [(6, 0), (0, 0)]] {
            let mut batch = GPU.batch();
            let y = batch.pad_with(&x, &[above, left, (0, 0)], mode).unwrap();
            let y = batch.transpose(y, &[2, 0, 1]).and_then(|y| batch.download(y)).unwrap();
            assert!(batch.explain().contains("move_tiles"), "{}", batch.explain());

            let mut expected = Vec::new();
            for channel in 0..3 {
                for row in (-above.0..rows + above.1).map(|at| position(at, rows)) {
                    let pixels =
                        (-left.0..columns + left.1).map(|at| row * columns + position(at, columns));
                    expected.extend(pixels.map(|pixel| data[3 * pixel as usize + channel]));
                }
            }
            assert!(
                batch.submit().unwrap().to_bytes(y).unwrap() == expected,
                "{mode:?} {above:?} {left:?}"
            );
        }
    }
}

#[test]
fn skipping_replaced_rows_never_costs_a_base_its_fast_kernel() {
    let bases: [(&[usize], Chain); 4] = [
        (&[255, 1024], |batch, x| batch.transpose(x, &[1, 0])),
        (&[1024, 253], |batch, x| batch.pad(x, &[(0, 0), (1, 1)], 0)),
        (&[1024, 255], |batch, x| batch.reverse(x, &[1])),
        (&[1], |batch, _| batch.full(DType::F32, [1024, 255], Layout::Dense, 1)),
    ];
    let ids = GPU.upload(&(0..512).collect::<Vec<i32>>(), [512, 1]).unwrap();
    let updates = input(&GPU, &[512, 255]);
    for (shape, base) in bases {
        let mut batch = GPU.batch();
        let x = base(&mut batch, &input(&GPU, shape)).unwrap();
        batch.scatter_nd(x, &ids, &updates, Reduce::Replace).and_then(|y| batch.output(y)).unwrap();
        assert!(!batch.explain().contains("move_strided"), "{}", batch.explain());
    }
}
