//! Single cases of following a length: a caller's kernels, lengths on the device, and what is refused.

use restride::{
    Arguments, Batch, Bounds, Call, Context, DType, Error, Extent, Fault, Kernel, KernelOptions,
    Layout, Length, OperandOptions, Profile, ResizeOptions, Result, Value,
};

use crate::kernel_operands::spirv;
use crate::{GPU, fault, iota, open};

/// The extents are the rows and the columns, and `y[row, column]` is the sum of that row up to that column.
const SUMS: &str = "
layout(local_size_x = 1) in;
layout(binding = 0) readonly buffer Extents { uint rows, columns; };
layout(binding = 1) readonly buffer X { int x[]; };
layout(binding = 2) writeonly buffer Y { int y[]; };
void main() {
    uint row = gl_WorkGroupID.y, column = gl_WorkGroupID.x;
    int sum = row < rows ? 0 : -1000;
    for (uint at = 0; at <= column; at++) sum += x[row * columns + at];
    y[row * columns + column] = sum;
}";

fn kernel(gpu: &Context, source: &str, bindings: usize) -> Kernel {
    // SAFETY: the shaders here need no feature.
    unsafe { gpu.kernel(&KernelOptions::new(&spirv(source), bindings)) }.unwrap()
}

fn sums(
    batch: &mut Batch,
    kernel: &Kernel,
    x: Value,
    [rows, columns]: [Extent; 2],
) -> Result<Value> {
    let call = Call::new(kernel)
        .read(batch.extents([rows, columns])?)
        .read(x)
        .result(DType::I32, [rows, columns]);
    // SAFETY: each workgroup stays within its row.
    Ok(unsafe { batch.dispatch(call.workgroups(columns, rows, 1)) }?[0])
}

#[test]
fn kernels_follow_extents_and_grids_on_either_side_and_hand_on_dense_results_with_no_copy()
-> Result<()> {
    let (kernel, x, grid) =
        (kernel(&GPU, SUMS, 3), GPU.upload(&iota(40), [5, 8])?, GPU.upload(&[3u8, 200], [2])?);
    for on_device in [false, true] {
        let (mut batch, kept) = (GPU.batch(), GPU.upload(&[-1; 40], [5, 8])?);
        let lengths = match on_device {
            true => batch.device_lengths(&grid, 4, Bounds::Clamp)?,
            false => vec![batch.length(4), batch.length(4)],
        };
        let extents = [lengths[0].into(), lengths[1].into()];
        let part =
            batch.shorten(&x, 0, lengths[0]).and_then(|rows| batch.shorten(rows, 1, lengths[1]))?;
        let once = sums(&mut batch, &kernel, part, extents)?;
        let twice = sums(&mut batch, &kernel, once, extents)?;
        batch.write(twice, &kept.window([1, 1], [4, 4])?)?;
        let program = batch.prepare()?;
        let arguments =
            if on_device { Arguments::new() } else { Arguments::new().length(lengths[0], 3) };
        program.run_with(&arguments)?.wait()?;

        let sum =
            |row: i32, column: i32| (0..=column).map(|at| (column - at + 1) * (8 * row + at)).sum();
        let element = |at: i32| match (at / 8 - 1, at % 8 - 1) {
            (row @ 0..3, column @ 0..4) => sum(row, column),
            _ => -1,
        };
        assert_eq!(kept.to_vec::<i32>()?, Vec::from_iter((0..40).map(element)));
        let explained = program.explain(&arguments)?;
        assert_eq!(explained.matches("dispatch convert_elements").count(), 2, "{explained}");
    }
    Ok(())
}

#[test]
fn a_kernel_that_measures_its_binding_sees_each_runs_length() -> Result<()> {
    let source = "layout(binding = 0) readonly buffer X { int x[]; };
        layout(binding = 1) writeonly buffer Y { int y; };
        void main() { y = x.length(); }";
    let (kernel, x, mut batch) =
        (kernel(&GPU, source, 2), GPU.upload(&iota(40), [40])?, GPU.batch());
    let length = batch.length(40);
    let call = Call::new(&kernel).read(batch.shorten(&x, 0, length)?).result(DType::I32, [1]);
    // SAFETY: it writes one word.
    let y = unsafe { batch.dispatch(call) }.and_then(|results| batch.download(results[0]))?;
    let (program, arguments) = (batch.prepare()?, Arguments::new().length(length, 7));
    assert_eq!(program.run_with(&arguments)?.to_vec::<i32>(y)?, [7]);
    assert!(program.explain(&arguments)?.contains("asks for the length of a binding"));
    Ok(())
}

#[test]
fn a_sum_with_a_length_on_the_device_holds_in_a_run_that_is_planned_again() -> Result<()> {
    let (x, mut batch) = (GPU.upload(&iota(40), [40])?, GPU.batch());
    let (past, accepted) = (batch.length(30), GPU.upload(&[2], [1])?);
    let accepted = batch.device_length(&accepted, 4, Bounds::Error)?;
    let total = batch.sum_lengths([past, accepted])?;
    let parts = [batch.shorten(&x, 0, past)?, batch.shorten(&x, 0, accepted)?];
    // A resize cannot follow.
    let nearest = ResizeOptions::new().filter(restride::Filter::Nearest);
    batch.resize(parts[0], &[0], [3], nearest).and_then(|y| batch.output(y))?;
    let y = batch.concat(parts, 0).and_then(|y| batch.reshape_varying(y, [total]))?;
    let y = batch.download(y)?;
    let run = batch.prepare()?.run_with(&Arguments::new().length(past, 3))?;
    assert_eq!(run.to_vec::<i32>(y)?, [0, 1, 2, 0, 1]);
    Ok(())
}

#[test]
fn a_length_out_of_range_is_clamped_reported_or_skipped() -> Result<()> {
    let (x, lengths) = (GPU.upload(&iota(8), [8])?, GPU.upload(&[3, i64::MAX, -1, 1 << 32], [4])?);
    for (bounds, expected) in
        [(Bounds::Clamp, [3, 5, 0, 5]), (Bounds::Error, [3, 5, 0, 5]), (Bounds::Skip, [3, 0, 0, 0])]
    {
        let (mut batch, mut outputs) = (GPU.batch(), Vec::new());
        for length in batch.device_lengths(&lengths, 5, bounds)? {
            let reversed = batch.shorten(&x, 0, length).and_then(|y| batch.reverse(y, &[0]))?;
            outputs.push(batch.output(reversed)?);
        }
        match batch.submit()?.wait() {
            Err(Error::IndexOutOfRange { op: "device_length", position, .. })
                if bounds == Bounds::Error =>
            {
                assert_eq!(position, [1])
            }
            other => assert_eq!((other, bounds == Bounds::Error), (Ok(()), false)),
        }
        for (output, count) in outputs.iter().zip(expected) {
            assert_eq!(
                output.to_vec::<i32>()?,
                Vec::from_iter((0..5).map(|at| (count - 1 - at).max(0)))
            );
        }
    }
    Ok(())
}

#[test]
fn a_length_can_come_from_a_value_that_followed_another_and_be_added_to_the_hosts() -> Result<()> {
    let (x, first) = (GPU.upload(&iota(64), [64])?, GPU.upload(&[6], [1])?);
    let mut batch = GPU.batch();
    let (past, first) = (batch.length(10), batch.device_length(&first, 9, Bounds::Clamp)?);
    let squares = batch.extents([first.scaled(3, 1), first.scaled(1, 4)])?;
    let [end, start] = batch.device_lengths(squares, 30, Bounds::Error)?[..] else { panic!() };
    let all = batch.sum_lengths([
        end.into(),
        Extent::from(start).times(-1),
        past.into(),
        first.into(),
    ])?;
    let y = batch.shorten(&x, 0, all)?;
    assert_eq!(batch.shape(y)?, [30 + 10 + 9]);
    let (y, program) = (batch.download(y)?, batch.prepare()?);
    for tokens in [0, 4, 10] {
        assert_eq!(
            program.run_with(&Arguments::new().length(past, tokens))?.to_vec::<i32>(y)?,
            iota(22 + tokens)
        );
    }
    assert_eq!(fault(program.run_with(&Arguments::new().length(all, 1))), Fault::LengthIsOnDevice);
    Ok(())
}

#[test]
fn lengths_on_the_device_that_do_not_suit_an_op_are_reported() -> Result<()> {
    let (x, length) = (GPU.upload(&iota(8), [8])?, GPU.upload(&[2], [1])?);
    let mut batch = GPU.batch();
    let length = batch.device_length(&length, 8, Bounds::Clamp)?;
    let y = batch.shorten(&x, 0, length).and_then(|y| batch.slice(y, &[1], &[3]))?;
    batch.output(y)?;
    let run = batch.submit()?;
    for waited in [run.wait(), run.ignoring_bad_indices().wait()] {
        assert!(matches!(waited, Err(Error::UnsuitedLengths { step: 2, op: "slice", .. })));
    }
    Ok(())
}

#[test]
fn what_cannot_follow_a_length_on_the_device_is_refused() -> Result<()> {
    let (x, count) = (GPU.zeros(DType::F32, [8, 8], Layout::Dense)?, GPU.upload(&[2, 3], [2])?);
    let refusal = |build: &dyn Fn(&mut Batch, Length) -> Result<Value>| {
        let mut batch = GPU.batch();
        let length = batch.device_lengths(&count, 8, Bounds::Clamp).unwrap()[0];
        fault(build(&mut batch, length).and_then(|y| batch.output(y)).and_then(|_| batch.prepare()))
    };
    let kernel = kernel(&GPU, SUMS, 3);
    let call = |batch: &mut Batch, length: Length, options, pushed: Extent| {
        let part = batch.shorten(&x, 1, length)?;
        let call = Call::new(&kernel)
            .read(&x)
            .read_with(part, options)
            .result(DType::I32, [1])
            .push_extent(pushed);
        // SAFETY: it is refused.
        Ok(unsafe { batch.dispatch(call) }?[0])
    };
    let plain = OperandOptions::new();
    assert!(matches!(
        refusal(&|batch, length| call(batch, length, plain, length.into())),
        Fault::CannotFollow { .. }
    ));
    let forbidding = plain.forbid_copy(true);
    let copied = refusal(&|batch, length| call(batch, length, forbidding, 0.into()));
    assert!(matches!(copied, Fault::OperandCopied { operand: 1, .. }));
    let resized = refusal(&|batch, length| batch.resize(&x, &[0], [length], ResizeOptions::new()));
    assert!(matches!(resized, Fault::CannotFollow { .. }));

    let mut batch = GPU.batch();
    assert!(matches!(
        fault(batch.device_length(&count, 8, Bounds::Clamp)),
        Fault::WrongLength { .. }
    ));
    assert!(matches!(fault(batch.device_lengths(&x, 8, Bounds::Clamp)), Fault::NotIndices { .. }));
    assert!(matches!(
        fault(batch.device_lengths(&count, 1 << 31, Bounds::Clamp)),
        Fault::TooMany { .. }
    ));
    batch.device_lengths(&count, 8, Bounds::Clamp)?;
    assert!(matches!(batch.export(&Arguments::new()), Err(Error::Unsupported { .. })));
    Ok(())
}

#[test]
fn values_beyond_a_binding_follow_lengths_on_the_device() -> Result<()> {
    let gpu = open(Profile::Minimum, |limits| {
        (limits.max_binding_bytes, limits.max_workgroups) = (4096, 3)
    });
    let (x, lengths) = (gpu.upload(&iota(90 * 70), [90, 70])?, gpu.upload(&[61, 33], [2])?);
    let mut batch = gpu.batch();
    let lengths = batch.device_lengths(&lengths, 70, Bounds::Clamp)?;
    let y = batch.shorten(&x, 0, lengths[0]).and_then(|y| batch.shorten(y, 1, lengths[1]))?;
    let y = batch
        .transpose(y, &[1, 0])
        .and_then(|y| batch.reverse(y, &[1]))
        .and_then(|y| batch.output(y))?;
    batch.submit()?.wait()?;
    let element =
        |at: i32| if at / 70 < 33 && at % 70 < 61 { (60 - at % 70) * 70 + at / 70 } else { 0 };
    assert_eq!(y.to_vec::<i32>()?, Vec::from_iter((0..70 * 70).map(element)));
    Ok(())
}

#[test]
fn a_step_longer_than_its_axis_takes_one_position() -> Result<()> {
    let (gpu, bound) = (crate::strict_driver::open(Profile::Gpu, |_| {}), (1 << 30) + 16);
    let (x, mut batch) = (gpu.allocate(DType::U8, [bound], Layout::Dense)?, gpu.batch());
    let length = batch.length(bound);
    let y = batch.shorten(&x, 0, length)?;
    let y = batch.strided_slice(y, &[None], &[None], &[(1 << 30) + 10])?;
    let (y, program) = (batch.download(y)?, batch.prepare()?);
    for (live, taken) in [(0, 0), ((1 << 30) + 5, 1), ((1 << 30) + 11, 2)] {
        assert_eq!(program.run_with(&Arguments::new().length(length, live))?.shape(y)?, [taken]);
    }
    Ok(())
}
