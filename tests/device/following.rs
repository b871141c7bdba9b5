//! One plan for all lengths: jobs whose lengths are chosen or on the device, against the same with fixed shapes.

use restride::{
    AffineOptions, Arguments, Batch, BlockFormat, BlockOptions, Bounds, Call, Context, DType,
    Error, Extent, Fault, GatherOptions, Kernel, KernelOptions, Layout, Length, OperandOptions,
    PadMode, Profile, Reduce, ResizeOptions, Result, Scales, ScatterOptions, Tensor,
    TriangleOptions, Value,
};

use crate::kernel_operands::spirv;
use crate::{GPU, fault, iota, open, open_as_software, rules};

const BOUNDS: [usize; 2] = [20, 6];

/// What a job is given. `x` is f32 `[20, 6, 64]`, and `ids` i32 `[20, 6]` from -3 to 22.
struct Given<'a> {
    batch: &'a mut Batch,
    x: &'a Tensor,
    ids: &'a Tensor,
    /// Like `x`, to be updated in place.
    cache: &'a Tensor,
    n: Extent,
    m: Extent,
}

impl Given<'_> {
    fn rows(&mut self) -> Result<Value> {
        self.batch.shorten(self.x, 0, self.n)
    }

    fn both(&mut self, x: &Tensor) -> Result<Value> {
        let rows = self.batch.shorten(x, 0, self.n)?;
        self.batch.shorten(rows, 1, self.m)
    }

    /// One index for each of `n` rows.
    fn slots(&mut self) -> Result<Value> {
        let column = self.batch.slice(self.ids, &[0, 0], &[-1, 1])?;
        let column = self.batch.reshape(column, &[-1])?;
        self.batch.shorten(column, 0, self.n)
    }

    fn update(&mut self, y: Value) -> Result<Value> {
        let part = self.cache.window([0; 3], self.batch.shape(y)?)?;
        self.batch.write(y, &part).map(|()| y)
    }
}

type Job = fn(&mut Given) -> Result<Value>;

const JOBS: &[(&str, Job)] = &[
    ("paged read", |g| {
        let pages = g.both(g.ids)?;
        let past = g.batch.gather(g.x, pages, 0, GatherOptions::new())?;
        g.batch.reshape_varying(past, [g.n, g.m.times(6), 64.into()])
    }),
    ("gather from a short table", |g| {
        let (table, options) = (g.both(g.x)?, GatherOptions::new().wrap_negative(true));
        g.batch.gather(table, g.ids, 0, options.bounds(Bounds::Clamp))
    }),
    ("checked gather", |g| {
        let ids = g.both(g.ids)?;
        g.batch.gather(g.x, ids, 0, GatherOptions::new().bounds(Bounds::Error))
    }),
    ("batched gather", |g| {
        let (x, ids) = (g.rows()?, g.both(g.ids)?);
        g.batch.gather(x, ids, 1, GatherOptions::new().batch_dims(1))
    }),
    ("unique rows in place", |g| {
        let (slots, rows) = (g.slots()?, g.rows()?);
        let y = g.batch.scatter(
            g.cache,
            slots,
            rows,
            0,
            ScatterOptions::from(Reduce::Replace).unique(true),
        )?;
        g.update(y)
    }),
    ("repeated tuples in place", |g| {
        let ids = g.both(g.ids)?;
        let value = g.batch.full(DType::F32, [0; 0], Layout::Dense, 7)?;
        let y = g.batch.scatter(g.cache, ids, value, 0, Reduce::Replace)?;
        g.update(y)
    }),
    ("sum into short columns", |g| {
        let (base, slots, rows) = (g.batch.shorten(g.cache, 1, g.m)?, g.slots()?, g.both(g.x)?);
        let y = g.batch.scatter(base, slots, rows, 0, ScatterOptions::new().include_base(true))?;
        g.update(y)
    }),
    ("prefill at a start on the device", |g| {
        let (new, start) = (g.both(g.x)?, g.batch.upload(&[11, 1, 0], [3])?);
        let y = g.batch.update_slice_at(g.cache, new, start, Bounds::Clamp)?;
        g.update(y)
    }),
    ("checked window", |g| {
        let start = g.batch.upload(&[11, 1, 8], [3])?;
        g.batch.slice_at_varying(g.x, start, [g.n, g.m, 16.into()], Bounds::Error)
    }),
    ("past and new", |g| {
        let (past, new) = (g.rows()?, g.batch.shorten(g.cache, 0, g.m)?);
        g.batch.concat([past, new, past], 0)
    }),
    ("borders", |g| {
        let x = g.both(g.x)?;
        let y = g.batch.pad(x, &[(1, 2), (0, 3), (0, -40)], 5)?;
        g.batch.pad_with(y, &[(7, 9), (-1, 4), (1, 0)], PadMode::Reflect)
    }),
    ("flatten and fold", |g| {
        let x = g.both(g.x)?;
        let flat = g.batch.reshape(x, &[-1])?;
        g.batch.reshape_varying(flat, [32.into(), g.m, g.n.times(2)])
    }),
    ("keys for each head", |g| {
        let x = g.rows()?;
        let y = g.batch.transpose(x, &[1, 2, 0])?;
        g.batch.cast(y, DType::F16)
    }),
    ("blocks in and out", |g| {
        let (slots, rows) = (g.slots()?, g.rows()?);
        let (all, new) =
            (g.batch.encode(g.cache, BlockFormat::Q8_0)?, g.batch.encode(rows, BlockFormat::Q8_0)?);
        let all = g.batch.scatter(
            all,
            slots,
            new,
            0,
            ScatterOptions::from(Reduce::Replace).unique(true),
        )?;
        let all = g.batch.shorten(all, 1, g.m)?;
        g.batch.decode(all, BlockFormat::Q8_0, DType::F16)
    }),
    ("bytes of blocks", |g| {
        let x = g.both(g.x)?;
        g.batch.encode(x, BlockFormat::Q4_0)
    }),
    ("scales of each row", |g| {
        let x = g.both(g.x)?;
        let (y, scale) = g.batch.quantize_dynamic(x, 32, DType::I8)?;
        let y = g.batch.dequantize(y, Scales::new(scale).block(&[1, 1, 32]), DType::F32)?;
        g.update(y)
    }),
    ("a short last axis", |g| {
        let x = g.batch.shorten(g.x, 2, g.n.times(3))?;
        let y = g.batch.affine(x, AffineOptions::new().scale(0.25).dtype(DType::U8))?;
        g.batch.bitcast(y, DType::I8)
    }),
    ("pixel shuffle", |g| {
        let x = g.both(g.x)?;
        let x = g.batch.reshape_varying(x, [1.into(), g.n, g.m, 64.into()])?;
        g.batch.depth_to_space(x, 2, BlockOptions::new().channels_last(true))
    }),
    ("the first rows of a resize", |g| {
        let y = g.batch.resize(g.x, &[2], [21], ResizeOptions::new())?;
        g.batch.shorten(y, 1, g.m)
    }),
    ("the top of short rows", |g| {
        let x = g.batch.shorten(g.x, 2, g.n.plus(3))?;
        let x = g.batch.shorten(x, 1, g.m)?;
        let (least, most) = (g.batch.bottom_k(x, 3, -1)?.1, g.batch.top_k(x, 3, -1)?.1);
        g.batch.concat([least, most], 2)
    }),
    ("groups and their sequences", |g| {
        let keys = g.slots()?;
        let keys = g.batch.cast(keys, DType::U8)?;
        let (order, offsets) = g.batch.group_by(keys, 300)?;
        let offsets = g.batch.shorten(offsets, 0, g.m.times(3).plus(1))?;
        let places = g.batch.ragged_indices(offsets, g.n)?;
        let sums = g.batch.cumsum(places, 0)?;
        let order = g.batch.reshape_varying(order, [g.n, 1.into()])?;
        g.batch.concat([sums, order], 1)
    }),
    ("kept rows", |g| {
        let (x, slots) = (g.both(g.x)?, g.slots()?);
        let kept = g.batch.affine(slots, AffineOptions::new().bias(-9).dtype(DType::U8))?;
        let kept = g.batch.cast(kept, DType::Bool)?;
        let y = g.batch.compress(x, kept, 0, 5)?.0;
        g.update(y)
    }),
    ("a mask after the past", |g| {
        let (x, ids, past) = (g.both(g.x)?, g.both(g.ids)?, g.batch.extents([g.n])?);
        let ids = g.batch.reshape_varying(ids, [g.n, g.m, 1.into()])?;
        let kept = g.batch.cast(ids, DType::Bool)?;
        let y = g.batch.select_or(kept, x, -1)?;
        g.batch.triangle(y, TriangleOptions::new().diagonal_at(past).value(f32::NEG_INFINITY))
    }),
    ("extents as a start", |g| {
        let start = g.batch.extents([g.n.plus(3), g.m, 0.into()])?;
        g.batch.slice_at(g.x, start, &[2, 1, 8], Bounds::Skip)
    }),
];

/// A job's verdict, the shape and bytes of its result, and the bytes of the cache.
type Outcome = (Result<()>, Vec<usize>, Vec<u8>, Vec<u8>);

/// Runs a job at each pair of lengths. `declare` makes its two extents, from a tensor that has each run's.
fn outcomes(
    gpu: &Context,
    job: Job,
    runs: &[[usize; 2]],
    declare: impl Fn(&mut Batch, &Tensor) -> [(Extent, Option<Length>); 2],
) -> Result<Vec<Outcome>> {
    let floats =
        |factor: usize| Vec::from_iter((0..20 * 6 * 64).map(|at| (at * factor % 1009) as f32));
    let ids = Vec::from_iter((0..120).map(|at| (at / 6 * 7 + at % 6 * 5 + 4) % 26 - 3));
    let (x, ids) = (&gpu.upload(&floats(7), [20, 6, 64])?, &gpu.upload(&ids, [20, 6])?);
    let (cache, lengths) = (&gpu.upload(&floats(3), [20, 6, 64])?, gpu.upload(&[0i64; 2], [2])?);
    let mut batch = gpu.batch();
    let [(n, first), (m, second)] = declare(&mut batch, &lengths);
    let y = job(&mut Given { batch: &mut batch, x, ids, cache, n, m })?;
    let (y, program) = (batch.download(y)?, batch.prepare()?);
    let pipelines = gpu.pipeline_count();
    let outcome = |values: &[usize; 2]| {
        let mut batch = gpu.batch();
        let (data, fresh) = (
            batch.upload(&values.map(|own| own as i64), [2])?,
            batch.upload(&floats(3), [20, 6, 64])?,
        );
        batch.write(data, &lengths).and_then(|()| batch.write(fresh, cache))?;
        let (_reset, compiled) = (batch.submit()?, gpu.pipeline_count());
        let chosen = [first, second]
            .into_iter()
            .zip(values)
            .filter_map(|(length, &value)| Some((length?, value)));
        let arguments =
            chosen.fold(Arguments::new(), |all, (length, value)| all.length(length, value));
        assert!(
            !program.explain(&arguments)?.contains("alone"),
            "{}",
            program.explain(&arguments)?
        );
        let run = program.run_with(&arguments)?;
        assert_eq!(gpu.pipeline_count(), compiled, "of {pipelines}");
        let data = run.ignoring_bad_indices();
        Ok((run.wait(), data.shape(y)?.to_vec(), data.to_bytes(y)?, cache.to_bytes()?))
    };
    runs.iter().map(outcome).collect()
}

fn jobs_match_fixed_shapes(gpu: &Context, runs: &[[usize; 2]]) {
    let fixed = |job, values: [usize; 2]| {
        outcomes(gpu, job, &[values], |_, _| values.map(|own| (Extent::fixed(own), None)))
            .unwrap()
            .remove(0)
    };
    for &(name, job) in JOBS {
        println!("seed of {name}");
        let expected = Vec::from_iter(runs.iter().map(|&values| fixed(job, values)));
        for on_device in [[false, false], [true, true], [false, true]] {
            let declare = |batch: &mut Batch, lengths: &Tensor| {
                [0, 1].map(|at| match on_device[at] {
                    false => {
                        Some(batch.length(BOUNDS[at])).map(|own| (own.into(), Some(own))).unwrap()
                    }
                    true => {
                        let own = lengths.window([at], [1]).unwrap();
                        (batch.device_length(&own, BOUNDS[at], Bounds::Clamp).unwrap().into(), None)
                    }
                })
            };
            let found =
                outcomes(gpu, job, runs, declare).unwrap_or_else(|error| panic!("{name}: {error}"));
            for ((found, expected), values) in found.iter().zip(&expected).zip(runs) {
                // Reading lengths takes step numbers of its own.
                let position = |verdict: &Result<()>| match verdict {
                    Err(Error::IndexOutOfRange { position, .. }) => Ok(Some(position.clone())),
                    other => other.clone().map(|()| None),
                };
                let case = format!("{name} at {values:?}, on the device: {on_device:?}");
                assert_eq!(
                    (position(&found.0), &found.1),
                    (position(&expected.0), &expected.1),
                    "{case}"
                );
                assert!(found.2 == expected.2, "the result of {case}");
                assert!(found.3 == expected.3, "the cache of {case}");
            }
        }
    }
}

#[test]
fn jobs_follow_their_lengths() {
    // Other tests compile pipelines on the shared contexts.
    jobs_match_fixed_shapes(
        &open(Profile::Gpu, |_| {}),
        &[[7, 3], [20, 5], [0, 2], [1, 0], [12, 6]],
    );
    jobs_match_fixed_shapes(&open_as_software(|_| {}), &[[9, 4]]);
}

#[test]
fn jobs_follow_their_lengths_on_a_strict_device() {
    jobs_match_fixed_shapes(&rules::contexts()[1], &[[3, 2], [9, 5]]);
}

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
    assert!(matches!(
        run.wait(),
        Err(Error::Invalid { op: "slice", fault: Fault::UnsuitedLengths { step: 2, .. } })
    ));
    run.ignoring_bad_indices().wait()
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
