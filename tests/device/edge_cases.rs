//! Inputs of the kinds that GPU back ends are known to get wrong.

use restride::{
    Arguments, Batch, Bounds, Context, DType, Element, Error, GatherOptions, Layout, Reduce,
    Result, Value, f16,
};

use crate::{GPU, MINIMUM, SMALL_BINDINGS, bits, iota, profiles, run_with_stats};

/// Runs a batch whose result, if it is dense, goes into poison between guards.
fn run<T: Element>(gpu: &Context, build: impl FnOnce(&mut Batch) -> Result<Value>) -> Vec<T> {
    const GUARD: usize = 64;
    let mut batch = gpu.batch();
    let y = build(&mut batch).unwrap();
    let shape = batch.shape(y).unwrap().to_vec();
    let (count, size) = (shape.iter().product::<usize>() + 2 * GUARD, T::DTYPE.size());
    let whole =
        gpu.upload_bytes(&vec![0xa5; count * size], T::DTYPE, [count], Layout::Dense).unwrap();
    let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
    let result = match batch.layout(y).unwrap() {
        Layout::Dense => {
            let view =
                whole.strided(GUARD, &shape, Vec::from_iter((0..shape.len()).map(stride))).unwrap();
            batch.write(y, &view).map(|()| view)
        }
        _ => batch.output(y),
    };
    batch.submit().unwrap().wait().unwrap();
    for start in [0, count - GUARD] {
        assert_eq!(
            whole.window([start], [GUARD]).unwrap().to_bytes().unwrap(),
            vec![0xa5; GUARD * size]
        );
    }
    result.unwrap().to_vec().unwrap()
}

#[test]
fn views_that_share_words_do_not_disturb_each_other() {
    for gpu in profiles() {
        let (x, shared) = (
            gpu.upload(&[0u8, 1, 2, 3, 4, 5, 6, 7], [8]).unwrap(),
            gpu.upload(&[99u8; 10], [10]).unwrap(),
        );
        let mut batch = gpu.batch();
        for (start, size) in [(0, 3), (3, 3), (6, 2)] {
            let part = batch.slice(&x, &[start as i64], &[size as i64]).unwrap();
            batch.write(part, &shared.window([start + 1], [size]).unwrap()).unwrap();
        }
        batch.submit().unwrap().wait().unwrap();
        assert_eq!(shared.to_vec::<u8>().unwrap(), [99, 0, 1, 2, 3, 4, 5, 6, 7, 99]);
    }
}

#[test]
fn operands_may_start_at_any_element() {
    for gpu in profiles() {
        let table = gpu
            .upload(&(-1..12).collect::<Vec<i16>>(), [13])
            .unwrap()
            .strided(1, [4, 3], [3, 1])
            .unwrap();
        let indices = gpu.upload(&[9, 3, 0], [3, 1]).unwrap().window([1, 0], [2, 1]).unwrap();
        assert_eq!(
            run::<i16>(gpu, |batch| batch.gather_nd(&table, &indices)),
            [9, 10, 11, 0, 1, 2]
        );
    }
}

#[test]
fn a_write_between_two_reads_is_seen_by_the_second_alone() {
    for gpu in profiles() {
        let buffer = gpu.upload(&iota(16), [16]).unwrap();
        let (middle, upper) = (buffer.window([4], [8]).unwrap(), buffer.window([8], [8]).unwrap());
        let (index, update) = (gpu.upload(&[0], [1]).unwrap(), gpu.upload(&[-1], []).unwrap());
        let mut batch = gpu.batch();
        batch.upload(&iota(16), [16]).and_then(|fresh| batch.write(fresh, &buffer)).unwrap();
        let before = batch.unpack(&middle).unwrap();
        let scattered = batch.scatter_nd(&upper, &index, &update, Reduce::Replace).unwrap();
        batch.write(scattered, &upper).unwrap();
        let reads = [batch.download(before).unwrap(), batch.download(&middle).unwrap()];
        let program = batch.prepare().unwrap();
        for _ in 0..1000 {
            let run = program.run().unwrap();
            assert_eq!(reads.map(|read| run.to_vec::<i32>(read).unwrap()[4]), [8, -1]);
        }
    }
}

#[test]
fn negative_indices_wrap_only_once() {
    let (x, indices) = (
        GPU.upload(&iota(13)[1..], [3, 4]).unwrap(),
        GPU.upload(&[-1, -1, -3, 0, -4, 0], [3, 2]).unwrap(),
    );
    let options = GatherOptions::new().wrap_negative(true);
    assert_eq!(run::<i32>(&GPU, |batch| batch.gather_nd_with(&x, &indices, options)), [12, 1, 0]);
}

#[test]
fn padding_nothing_gives_the_value_with_its_bits() {
    for gpu in profiles() {
        let empty = gpu.upload::<f32>(&[], [0, 2]).unwrap();
        for value in [7.0, -0.0, f32::from_bits(0x7fa0_0001)] {
            assert_eq!(
                bits(&run(gpu, |batch| batch.pad(&empty, &[(0, 2), (0, 0)], value))),
                bits(&[value; 4])
            );
        }
    }
}

#[test]
fn extreme_paddings_that_cancel_do_not_overflow() {
    let x = GPU.upload(&[1, 2], [2]).unwrap();
    for paddings in [(i64::MAX, -i64::MAX), (i64::MIN + 1, i64::MAX)] {
        assert_eq!(run::<i32>(&GPU, |batch| batch.pad(&x, &[paddings], 7)), [7, 7]);
    }
}

#[test]
fn extreme_starts_steps_and_shifts_do_not_overflow() {
    let x = GPU.upload(&iota(4), [4]).unwrap();
    let sliced = |start, end, step| {
        run::<i32>(&GPU, |batch| batch.strided_slice(&x, &[start], &[end], &[step]))
    };
    assert_eq!(sliced(Some(10), Some(0), -2), [3, 1]);
    assert_eq!(sliced(Some(1), Some(3), -1), []);
    assert_eq!(sliced(Some(i64::MAX), Some(i64::MIN), -1), [3, 2, 1, 0]);
    assert_eq!([sliced(None, None, i64::MIN), sliced(None, None, i64::MAX)], [[3], [0]]);
    assert_eq!(run::<i32>(&GPU, |batch| batch.roll(&x, &[i64::MAX, i64::MAX], &[0])), [2, 3, 0, 1]);
}

#[test]
fn a_concat_takes_more_inputs_than_there_are_bindings() {
    let parts: Vec<_> = iota(96).chunks(3).map(|part| MINIMUM.upload(part, [3]).unwrap()).collect();
    assert_eq!(run::<i32>(&MINIMUM, |batch| batch.concat(&parts, 0)), iota(96));

    let (y, mut batch) = (MINIMUM.upload(&[-1; 96], [96]).unwrap(), MINIMUM.batch());
    for (at, part) in parts.iter().enumerate() {
        batch.write(part, &y.window([3 * at], [3]).unwrap()).unwrap();
    }
    batch.submit().unwrap().wait().unwrap();
    assert_eq!(y.to_vec::<i32>().unwrap(), iota(96));
}

#[test]
fn empty_values_pass_through_anything() {
    let reversed =
        GPU.upload(&iota(400), [400]).unwrap().strided(399, [2, 2], [-200, -199]).unwrap();
    let (nothing, index) =
        (reversed.window([2, 2], [0, 0]).unwrap(), GPU.upload(&[0], [1, 1]).unwrap());
    let padded = run::<i32>(&GPU, |batch| {
        let y = batch.scatter_nd(&nothing, &index, &GPU.upload(&[1], [])?, Reduce::Sum)?;
        let y = batch.reshape(y, &[0])?;
        batch.output(y)?;
        batch.pad(y, &[(1, 0)], 5)
    });
    assert_eq!(padded, [5]);
}

#[test]
fn a_flat_slice_may_begin_in_a_border_and_end_in_the_data() {
    let (x, mut batch) = (GPU.upload(&[1, 2, 3, 4], [1, 4]).unwrap(), GPU.batch());
    let y = batch.pad(&x, &[(1, 0), (0, 0)], 9).and_then(|y| batch.reshape(y, &[-1])).unwrap();
    let y = batch.slice(y, &[2], &[4]).and_then(|y| batch.download(y)).unwrap();
    assert_eq!(batch.submit().unwrap().to_vec::<i32>(y).unwrap(), [9, 9, 1, 2]);
}

#[test]
fn a_rank_eight_gather_takes_indices_of_rank_nine() {
    let (x, indices) = (
        GPU.upload(&[5, 6], [2]).unwrap(),
        GPU.upload(&[1, 0], [2, 1, 1, 1, 1, 1, 1, 1, 1]).unwrap(),
    );
    assert_eq!(run::<i32>(&GPU, |batch| batch.gather_nd(&x, &indices)), [6, 5]);
}

#[test]
fn a_lone_packed_op_is_one_dispatch_with_no_scratch() {
    let x = GPU.zeros(DType::F32, [3, 9, 7], Layout::Packed).unwrap();
    let indices = GPU.zeros(DType::I32, [5, 1], Layout::Packed).unwrap();
    for (_, stats) in [
        run_with_stats(&GPU, |batch| batch.slice(&x, &[0, 1, 1], &[])),
        run_with_stats(&GPU, |batch| batch.pad(&x, &[(0, 0), (1, 2), (3, 0)], 1)),
        run_with_stats(&GPU, |batch| batch.reshape(&x, &[7, 3, 9])),
        run_with_stats(&GPU, |batch| batch.gather_nd(&x, &indices)),
    ] {
        assert_eq!((stats.dispatches, stats.transfers), (1, 0));
        assert!(stats.scratch_bytes < 64, "{stats:?}");
    }
}

/// 153 MiB, where one binding holds 128.
#[test]
fn tensors_larger_than_a_real_binding_work() {
    let (rows, width) = (52_001, 771);
    let table = MINIMUM.upload(&iota(rows * width), [rows, width]).unwrap();
    let picks = [0, 43_520, 43_521, 43_519, rows as i32 - 1, 5];
    let indices = MINIMUM.upload(&picks, [picks.len(), 1]).unwrap();
    let expected: Vec<_> =
        picks.iter().flat_map(|row| row * width as i32..(row + 1) * width as i32).collect();
    assert!(run::<i32>(&MINIMUM, |batch| batch.gather_nd(&table, &indices)) == expected);

    let padded = run::<i32>(&MINIMUM, |batch| batch.pad(&table, &[(0, 0), (1, 0)], -1));
    let is_right = |(row, values): (usize, &[i32])| {
        values[0] == -1
            && values[1..].iter().copied().eq((row * width) as i32..((row + 1) * width) as i32)
    };
    assert!(padded.chunks(width + 1).enumerate().all(is_right));
}

fn halves(count: usize) -> Vec<f16> {
    (0..count).map(|n| f16::from_f32(n as f32)).collect()
}

/// The planner's tests have these at sizes past 2^31 and 2^32.
#[test]
fn the_last_rows_of_many_windows_are_exact() {
    let gpu = &*SMALL_BINDINGS;
    let bytes: Vec<_> = (0..2048 * 70).map(|at| (at % 251) as u8).collect();
    let (table, rows) = (gpu.upload(&bytes, [2048, 70]).unwrap(), [1872, 1873, 2047]);
    let indices = gpu.upload(&rows, [3, 1]).unwrap();
    let expected = rows.map(|row| &bytes[70 * row as usize..][..70]).concat();
    assert_eq!(run::<u8>(gpu, |batch| batch.gather_nd(&table, &indices)), expected);

    let ones = gpu.upload(&[1u8; 129 * 128], [129, 128]).unwrap();
    let padded = run::<u8>(gpu, |batch| batch.pad(&ones, &[(0, 0), (0, 128)], 2));
    assert_eq!(padded, [[1; 128], [2; 128]].concat().repeat(129));
}

#[test]
fn replays_in_flight_each_write_their_own_row() {
    for gpu in profiles() {
        let cache = gpu.zeros(DType::F16, [8, 4], Layout::Dense).unwrap();
        let (row, mut batch) = (gpu.upload(&[f16::ONE; 4], [1, 4]).unwrap(), gpu.batch());
        let start = batch.variable(&[0, 0], [2]).unwrap();
        let written = batch.update_slice_at(&cache, &row, start, Bounds::Error).unwrap();
        batch.write(written, &cache).unwrap();
        let program = batch.prepare().unwrap();
        let _in_flight = [0, 1, 7]
            .map(|at| program.run_with(&Arguments::new().variable(start, &[at, 0])).unwrap());
        let expected = [1, 1, 0, 0, 0, 0, 0, 1].map(|it: u8| [f16::from(it); 4]).concat();
        assert_eq!(cache.to_vec::<f16>().unwrap(), expected);
    }
}

#[test]
fn a_whole_slice_and_an_empty_pad_change_nothing() {
    for (gpu, packs) in profiles().into_iter().flat_map(|gpu| [(gpu, false), (gpu, true)]) {
        let x = gpu.upload(&halves(36), [4, 3, 3]).unwrap();
        let y = run::<f16>(gpu, |batch| {
            batch.set_fusion(false);
            let y = if packs { batch.pack(&x) } else { batch.unpack(&x) }?;
            let y = batch.slice(y, &[0; 3], &[4, 3, 3])?;
            batch.pad(y, &[(0, 0); 3], 9).and_then(|y| batch.unpack(y))
        });
        assert_eq!(y, halves(36));
    }
}

#[test]
fn tuples_address_every_leading_axis() {
    for gpu in profiles() {
        let (indices, updates) =
            (gpu.upload(&[0, 1, 1, 2], [2, 2]).unwrap(), gpu.upload(&[5f32, 7.0], [2]).unwrap());
        let sums = run::<f32>(gpu, |batch| {
            batch.scatter_nd_filled([2, 3], 0, &indices, &updates, Reduce::Sum)
        });
        assert_eq!(sums, [0.0, 5.0, 0.0, 0.0, 0.0, 7.0]);

        let tuples: Vec<_> = (0..8).flat_map(|at| [0, at / 4, at % 4, 1]).collect();
        let indices = gpu.upload(&tuples, [1, 2, 4, 1, 4]).unwrap();
        let updates = gpu.upload(&iota(9)[1..], [1, 2, 4, 1]).unwrap();
        let placed = run::<i32>(gpu, |batch| {
            batch.scatter_nd_filled([1, 2, 4, 2], 0, &indices, &updates, Reduce::Replace)
        });
        assert!(placed.into_iter().eq((1..=8).flat_map(|value| [0, value])));
    }
}

#[test]
fn batched_gathers_take_tuples_of_any_depth() {
    for (gpu, indexed) in
        profiles().into_iter().flat_map(|gpu| [&[4, 4][..], &[2, 2, 1, 2, 2]].map(|it| (gpu, it)))
    {
        let x = gpu.upload(&halves(128), [&[1, 1], indexed, &[8]].concat()).unwrap();
        let tuple = |row: usize| {
            let stride = move |axis: usize| indexed[axis + 1..].iter().product::<usize>();
            (0..indexed.len()).map(move |axis| (row / stride(axis) % indexed[axis]) as i64)
        };
        let rows = [15, 0, 3, 3, 8, 12, 1, 6];
        let tuples: Vec<_> = rows.into_iter().flat_map(tuple).collect();
        let indices = gpu.upload(&tuples, [1, 1, 8, indexed.len()]).unwrap();
        let options = GatherOptions::new().batch_dims(2);
        let (y, _) = run_with_stats(gpu, |batch| batch.gather_nd_with(&x, &indices, options));
        assert_eq!(y.shape(), [1, 1, 8, 8]);
        assert_eq!(
            y.to_vec::<f16>().unwrap(),
            rows.map(|row| halves(128)[8 * row..][..8].to_vec()).concat()
        );
    }
}

#[test]
fn an_index_out_of_range_reaches_no_other_element() {
    for gpu in profiles() {
        let x = gpu.upload(&iota(13)[1..], [3, 4]).unwrap();
        // Many tuples take other paths than few.
        for copies in [1, 20, 2000] {
            let indices =
                gpu.upload(&[0, 5, 3, 0, 1 << 30, 0].repeat(copies), [3 * copies, 2]).unwrap();
            assert_eq!(run::<i32>(gpu, |batch| batch.gather_nd(&x, &indices)), vec![0; 3 * copies]);
            let gather = |batch: &mut Batch, bounds| {
                batch.gather_nd_with(&x, &indices, GatherOptions::new().bounds(bounds))
            };
            assert_eq!(
                run::<i32>(gpu, |batch| gather(batch, Bounds::Clamp)),
                [4, 9, 9].repeat(copies)
            );
            let mut batch = gpu.batch();
            gather(&mut batch, Bounds::Error).unwrap();
            assert!(
                matches!(batch.submit().unwrap().wait(), Err(Error::IndexOutOfRange { position, .. }) if position == [0])
            );
            let from_packed = |batch: &mut Batch| {
                let y = batch.pack(&x).and_then(|x| batch.gather_nd(x, &indices))?;
                batch.unpack(y)
            };
            assert_eq!(run::<i32>(gpu, from_packed), vec![0; 3 * copies]);
            let updates = gpu.upload(&vec![-1; 3 * copies], [3 * copies]).unwrap();
            for reduce in [Reduce::Replace, Reduce::Sum] {
                assert_eq!(
                    run::<i32>(gpu, |batch| batch.scatter_nd(&x, &indices, &updates, reduce)),
                    iota(13)[1..]
                );
            }
        }
    }
}

#[test]
fn a_scatter_of_nothing_gives_its_fill() {
    let (indices, updates) =
        (GPU.upload::<i32>(&[], [0, 1]).unwrap(), GPU.upload::<f32>(&[], [0, 4]).unwrap());
    let y = run::<f32>(&GPU, |batch| {
        batch.scatter_nd_filled([2, 4], 0, &indices, &updates, Reduce::Sum)
    });
    assert_eq!(bits(&y), [0; 8]);
}

#[test]
fn pad_values_keep_their_bits_and_share_a_pipeline() {
    let gpu = crate::open(restride::Profile::Gpu, |_| {});
    let x = gpu.upload(&[1f32, 2.0], [2]).unwrap();
    for value in [f32::NEG_INFINITY, f32::NAN, -0.0] {
        let y = run(&gpu, |batch| batch.pad(&x, &[(1, 1)], value));
        assert_eq!((bits(&y), gpu.pipeline_count()), (bits(&[value, 1.0, 2.0, value]), 1));
    }
    let (x, odd) = (gpu.upload(&[1i64], [1]).unwrap(), (1i64 << 53) + 1);
    assert_eq!(run::<i64>(&gpu, |batch| batch.pad(&x, &[(1, 1)], odd)), [odd, 1, odd]);
}

#[test]
fn a_pad_reaches_all_five_axes() {
    for (gpu, packs) in profiles().into_iter().flat_map(|gpu| [(gpu, false), (gpu, true)]) {
        let x = gpu.upload(&iota(19)[1..], [1, 2, 1, 3, 3]).unwrap();
        let (y, _) = run_with_stats(gpu, |batch| {
            batch.set_fusion(false);
            let y = if packs { batch.pack(&x) } else { batch.unpack(&x) }?;
            batch.pad(y, &[(1, 1); 5], 0).and_then(|y| batch.unpack(y))
        });
        assert_eq!(
            (y.shape(), y.to_vec::<i32>().unwrap().iter().sum()),
            (&[3, 4, 3, 5, 5][..], 171)
        );
        assert_eq!(y.window([1; 5], x.shape()).unwrap().to_vec::<i32>().unwrap(), iota(19)[1..]);
    }
}

#[test]
fn a_packed_reshape_moves_elements_and_not_texels() {
    for gpu in profiles() {
        let lane = |n: u8| if n < 9 { f32::from(n) } else { f32::NAN };
        let column: Vec<_> = (0..10).flat_map(|row| [lane(row), f32::NAN]).collect();
        let x = gpu.upload_packed(&column, [9, 1]).unwrap();
        let (y, _) = run_with_stats(gpu, |batch| batch.reshape(&x, &[3, 3, 1]));
        assert_eq!(y.storage_shape(), [3, 2, 1, 4]);
        assert!(run::<f32>(gpu, |batch| batch.unpack(&y)).into_iter().eq((0..9).map(lane)));

        let x = gpu.upload_packed(&iota(8), [4, 2]).unwrap();
        assert_eq!(run::<i32>(gpu, |batch| batch.reshape(&x, &[2, 4])), [0, 1, 4, 5, 2, 3, 6, 7]);
    }
}
