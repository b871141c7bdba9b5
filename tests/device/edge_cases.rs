//! Inputs of the kinds that GPU back ends are known to get wrong.

use restride::{DType, GatherOptions, Layout, Reduce};

use crate::{GPU, MINIMUM, bits, iota, profiles, run, run_with_stats};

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
        let before = batch.unpack(&middle).unwrap();
        let scattered = batch.scatter_nd(&upper, &index, &update, Reduce::Replace).unwrap();
        batch.write(scattered, &upper).unwrap();
        let outputs = [batch.output(before).unwrap(), batch.output(&middle).unwrap()];
        batch.submit().unwrap().wait().unwrap();
        assert_eq!(outputs.map(|output| output.to_vec::<i32>().unwrap()[4]), [8, -1]);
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
