//! Scratch that holds at every length, and stays near what is really live.

use restride::{
    Arguments, Batch, Call, DType, Extent, GatherOptions, Kernel, Layout, Operand, Profile, Stats,
    Tensor, Value,
};

use crate::own_kernels::{dispatch, times};
use crate::{GPU, iota, profiles, strict_driver};

/// The kernel's result, from the first `count` words of `x`.
fn through<'a>(
    batch: &mut Batch,
    kernel: &'a Kernel,
    x: impl Into<Operand<'a>>,
    count: u32,
) -> Value {
    let call = Call::new(kernel).read(x).result(DType::I32, [i64::from(count)]).push([0, count]);
    dispatch(batch, call.workgroups(i64::from(count.div_ceil(64)), 1, 1)).unwrap()[0]
}

fn finish(batch: Batch) -> Stats {
    let run = batch.submit().unwrap();
    run.wait().unwrap();
    run.stats()
}

#[test]
fn the_scratch_of_a_paged_cache_suffices_at_every_length() {
    let (kernel, cache) =
        (times(&GPU, 1), GPU.zeros(DType::F16, [32, 1024, 64], Layout::Dense).unwrap());
    let mut batch = GPU.batch();
    let length = batch.length(1024);
    for _ in 0..4 {
        let live = batch.shorten(&cache, 1, length.scaled(1, 16).times(16)).unwrap();
        through(&mut batch, &kernel, live, 4);
    }
    let program = batch.prepare_without_scratch().unwrap();
    let bytes = program.scratch_bytes();
    assert!(bytes < 9 << 19 && program.peak_stats().scratch_bytes >= bytes, "{bytes}");
    assert!(program.peak_stats().dispatches > program.stats().dispatches);
    let scratch = GPU.allocate(DType::U8, [bytes as usize], Layout::Dense).unwrap();
    let at = |tokens| Arguments::new().length(length, tokens).scratch(&scratch);
    (0..=1024).for_each(|tokens| drop(program.accesses(&at(tokens)).unwrap()));
    let run = program.run_with(&at(1000)).unwrap();
    assert_eq!((run.wait(), Ok(run.stats())), (Ok(()), program.stats_with(&at(1000))));
}

#[test]
fn what_is_contiguous_at_every_length_reserves_no_copy() {
    let (kernel, cache) =
        (times(&GPU, 1), GPU.zeros(DType::F16, [2, 4096, 64], Layout::Dense).unwrap());
    let mut batch = GPU.batch();
    let (length, layer) = (batch.length(4096), batch.slice(&cache, &[1], &[1]).unwrap());
    let live = batch.shorten(layer, 1, length).and_then(|y| batch.reshape(y, &[-1, 8])).unwrap();
    through(&mut batch, &kernel, live, 4);
    let all =
        batch.shorten(&cache, 1, length).and_then(|y| batch.transpose(y, &[2, 0, 1])).unwrap();
    batch.output(all).unwrap();
    assert!(batch.prepare().unwrap().scratch_bytes() <= 1024);
}

#[test]
fn a_value_that_grows_as_a_length_shrinks_is_provided_for() {
    let (kernel, x) = (times(&GPU, 1), GPU.zeros(DType::I32, [100, 100], Layout::Dense).unwrap());
    let mut batch = GPU.batch();
    let length = batch.length(99);
    let rows = batch.shorten(&x, 0, Extent::from(length).plus(1)).unwrap();
    let corner = batch.shorten(rows, 1, Extent::from(length).times(-1).plus(100)).unwrap();
    let corner = batch.reverse(corner, &[0]).unwrap();
    through(&mut batch, &kernel, corner, 1);
    let program = batch.prepare().unwrap();
    let prepared = program.scratch_bytes();
    (0..100).for_each(|at| drop(program.accesses(&Arguments::new().length(length, at)).unwrap()));
    assert_eq!(program.scratch_bytes(), prepared);
}

#[test]
fn an_inferred_axis_that_grows_as_a_length_shrinks_is_provided_for() {
    let (kernel, x) = (times(&GPU, 1), GPU.zeros(DType::I32, [4096], Layout::Dense).unwrap());
    let (ids, mut batch) = (GPU.upload(&[0; 64], [64]).unwrap(), GPU.batch());
    let [rows, count] = [64, 64].map(|bound| batch.length(bound));
    let table = batch.reshape_varying(&x, [Extent::from(rows), Extent::from(-1)]).unwrap();
    let ids = batch.shorten(&ids, 0, count).unwrap();
    let picked = batch.gather(table, ids, 0, GatherOptions::new()).unwrap();
    through(&mut batch, &kernel, picked, 1);
    assert!(batch.prepare().unwrap().scratch_bytes() >= 64 * 4096 * 4);
}

#[test]
fn a_few_indices_do_not_keep_a_large_value_alive() {
    let (x, mut batch) = (GPU.zeros(DType::I32, [1 << 20], Layout::Dense).unwrap(), GPU.batch());
    let table = GPU.upload(&iota(40), [40]).unwrap();
    let pick = |at| {
        let one = batch.full(DType::I32, [1], Layout::Dense, at)?;
        let ids = batch.update_slice(&x, one, &[0]).and_then(|y| batch.slice(y, &[0], &[1]))?;
        batch.gather(&table, ids, 0, GatherOptions::new())
    };
    let parts = (0..40).map(pick).collect::<restride::Result<Vec<_>>>().unwrap();
    let y = batch.concat(parts, 0).and_then(|y| batch.output(y)).unwrap();
    assert!(finish(batch).scratch_bytes < 10 << 20);
    assert_eq!(y.to_vec::<i32>().unwrap(), iota(40));
}

#[test]
fn what_many_kernels_read_is_computed_once_until_its_source_changes() {
    let (kernel, x) = (times(&GPU, 1), GPU.upload(&iota(64), [8, 8]).unwrap());
    let (ids, columns) = (GPU.upload(&[7, 0], [2]).unwrap(), x.window([0, 0], [8, 2]).unwrap());
    let mut batch = GPU.batch();
    let rows = batch.gather(&x, &ids, 0, GatherOptions::new()).unwrap();
    for _ in 0..32 {
        let flat = batch.reshape(rows, &[-1]).unwrap();
        for x in [rows.into(), flat.into(), Operand::from(&columns)] {
            through(&mut batch, &kernel, x, 16);
        }
    }
    assert_eq!(batch.explain().matches("bytes for your kernel").count(), 2);
    batch.full(DType::I32, [8, 8], Layout::Dense, 5).and_then(|y| batch.write(y, &x)).unwrap();
    let ys = [rows.into(), Operand::from(&columns)].map(|x| through(&mut batch, &kernel, x, 2));
    let (ys, run) = (ys.map(|y| batch.download(y).unwrap()), batch.submit().unwrap());
    assert_eq!(ys.map(|y| run.to_vec::<i32>(y).unwrap()), [[56, 57], [5, 5]]);
}

#[test]
fn a_result_of_a_kernel_goes_straight_to_its_destination_unless_the_kernel_reads_that() {
    for gpu in profiles() {
        let (kernel, x) = (times(gpu, 3), gpu.upload(&iota(128), [128]).unwrap());
        let mut batch = gpu.batch();
        let [plain, reshaped, first, second] =
            [(); 4].map(|()| through(&mut batch, &kernel, &x, 64));
        let (reshaped, joined) =
            (batch.reshape(reshaped, &[8, 8]).unwrap(), batch.concat([first, second], 0).unwrap());
        let outputs = [plain, reshaped, joined].map(|y| batch.output(y).unwrap());
        let stats = finish(batch);
        assert_eq!((stats.dispatches, stats.transfers, stats.scratch_bytes), (4, 0, 0));
        for output in outputs {
            assert!(
                output
                    .to_vec::<i32>()
                    .unwrap()
                    .chunks(64)
                    .all(|part| part.iter().copied().eq((0..192).step_by(3)))
            );
        }

        let mut batch = gpu.batch();
        let tripled = through(&mut batch, &kernel, &x, 64);
        batch.write(tripled, &x.window([0], [64]).unwrap()).unwrap();
        assert_eq!(finish(batch).scratch_bytes, 256);
        assert!(x.to_vec::<i32>().unwrap().into_iter().eq((0..192).step_by(3).chain(64..128)));
    }
}

#[test]
fn a_few_rows_do_not_keep_a_large_value_alive() {
    for (rows, count, fuses, is_chained) in [
        (1024, 60, true, false),
        (1024, 60, true, true),
        (16, 3000, true, false),
        (16, 3000, false, false),
        (16, 3000, false, true),
    ] {
        let (x, mut batch) =
            (GPU.zeros(DType::I32, [rows, 1024], Layout::Dense).unwrap(), GPU.batch());
        batch.set_fusion(fuses);
        let (mut base, mut parts) = (Operand::from(&x), Vec::new());
        for at in 0..count {
            let one = batch.full(DType::I32, [1, 1], Layout::Dense, at).unwrap();
            let updated = batch.update_slice(base, one, &[1, 0]).unwrap();
            parts.push(batch.slice(updated, &[0, 0], &[4, 1]).unwrap());
            base = if is_chained { updated.into() } else { base };
        }
        let y = batch.concat(parts, 0).and_then(|y| batch.output(y)).unwrap();
        let bytes = finish(batch).scratch_bytes;
        assert!(bytes < 10 << 20, "{bytes} for {count} values of {rows} rows");
        assert!(y.to_vec::<i32>().unwrap().into_iter().eq((0..count).flat_map(|at| [0, at, 0, 0])));
    }
}

/// On the strict driver, which finds a load of any word that another invocation writes.
#[test]
fn a_copy_between_pages_of_one_tensor_needs_no_scratch() {
    for profile in [Profile::Auto, Profile::Gpu, Profile::Minimum] {
        let gpu = strict_driver::open(profile, |_| {});
        for (width, from, to) in [256, 1, 7, 48, 333].into_iter().flat_map(|width| {
            [(0, 16), (4, 5), (5, 4), (31, 0)].map(|(from, to)| (width, from, to))
        }) {
            let mut data: Vec<_> = (0..3 * 32 * width).map(|at| (at % 251) as u8).collect();
            let (cache, mut batch) = (gpu.upload(&data, [3, 32, width]).unwrap(), gpu.batch());
            let page = |at| -> Tensor { cache.window([0, at, 0], [3, 1, width]).unwrap() };
            batch.write(&page(from), &page(to)).unwrap();
            let is_apart = width == 256 || (width >= 48 && to == 16);
            assert!(finish(batch).scratch_bytes == 0 || !is_apart, "{width} wide, {from} to {to}");
            for layer in data.chunks_mut(32 * width) {
                layer.copy_within(from * width..(from + 1) * width, to * width);
            }
            assert!(cache.to_bytes().unwrap() == data);
        }
    }
}
