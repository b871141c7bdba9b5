//! Programs: replays, lengths, variables and other tensors.

use std::thread;

use restride::{
    Arguments, Batch, Bounds, Context, DType, Error, Extent, Fault, GatherOptions, Layout, PadMode,
    Profile, Reduce, ScatterOptions, Tensor, Value,
};

use crate::{AUTO, GPU, fault, iota, open, profiles};

#[test]
fn runs_in_flight_each_have_their_own_variables_downloads_and_verdicts() {
    for gpu in profiles() {
        let x = gpu.upload(&iota(50), [50]).unwrap();
        let mut batch = gpu.batch();
        let start = batch.variable(&[7i64], [1]).unwrap();
        let y =
            batch.slice_at(&x, start, &[2], Bounds::Error).and_then(|y| batch.download(y)).unwrap();
        let program = batch.prepare().unwrap();

        let starts = || (0..60).map(|run| run * 7 % 60);
        let run = |at: i64| program.run_with(&Arguments::new().variable(start, &[at])).unwrap();
        let runs: Vec<_> = starts().map(run).collect();
        assert_eq!(program.run().unwrap().to_vec::<i32>(y).unwrap(), [7, 8]);
        drop(program);
        for (at, run) in starts().zip(runs) {
            match run.to_vec::<i32>(y) {
                Ok(window) => assert_eq!(window, [at as i32, at as i32 + 1]),
                Err(error) => assert_eq!(
                    (at > 48, &error.to_string()[..]),
                    (true, "step 1 (slice): the start is out of range, so the window does not fit")
                ),
            }
        }
    }
}

#[test]
fn indices_on_the_device_are_read_afresh_by_runs_from_many_threads() {
    let next = GPU.upload(&(1..=400).collect::<Vec<i32>>(), [400]).unwrap();
    let counter = GPU.upload(&[0], [1]).unwrap();
    let mut batch = GPU.batch();
    let stepped = batch.gather(&next, &counter, 0, GatherOptions::new()).unwrap();
    batch.write(stepped, &counter).unwrap();
    let program = batch.prepare().unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..90).for_each(|_| drop(program.run().unwrap())));
        }
    });
    assert_eq!(counter.to_vec::<i32>().unwrap(), [360]);
}

/// Ops on rows of data and their indices, whatever their number.
type Varying = fn(&mut Batch, Value, Value) -> restride::Result<Value>;

fn scattered(
    batch: &mut Batch,
    rows: Value,
    ids: Value,
    options: ScatterOptions,
) -> restride::Result<Value> {
    let base = batch.full(batch.dtype(rows)?, [9, 5, 7], batch.layout(rows)?, 3)?;
    batch.scatter(base, ids, rows, 0, options)
}

const VARYING: &[Varying] = &[
    |batch, rows, _| batch.transpose(rows, &[2, 1, 0]),
    |batch, rows, _| batch.pad(rows, &[(1, 2), (0, 0), (1, -1)], 9),
    |batch, rows, _| batch.transpose(rows, &[1, 2, 0]).and_then(|y| batch.reshape(y, &[7, -1])),
    |batch, rows, _| batch.roll(rows, &[3], &[0]).and_then(|y| batch.cast(y, DType::BF16)),
    |batch, rows, _| batch.pad_with(rows, &[(0, 0), (6, 1), (2, 9)], PadMode::Reflect),
    |batch, rows, _| batch.reverse(rows, &[0]).and_then(|y| batch.concat([rows, y], 0)),
    |batch, rows, _| batch.tile(rows, &[2, 1, 3]).and_then(|y| batch.pack(y)),
    |batch, rows, ids| batch.gather(rows, ids, 2, GatherOptions::new().bounds(Bounds::Clamp)),
    |batch, rows, ids| scattered(batch, rows, ids, Reduce::Replace.into()),
    |batch, rows, ids| scattered(batch, rows, ids, ScatterOptions::new().bounds(Bounds::Error)),
    |batch, rows, ids| {
        scattered(batch, rows, ids, ScatterOptions::from(Reduce::Max).include_base(true))
    },
];

/// The reference is a plain batch of that length, on another context, since it does compile.
#[test]
fn exhaustive_lengths_give_what_a_batch_of_each_length_does_and_compile_nothing() {
    const BOUND: usize = 300;
    let settings = [
        (Profile::Gpu, 1 << 27, DType::F16, Layout::Dense),
        (Profile::Auto, 1 << 27, DType::F32, Layout::Dense),
        (Profile::Minimum, 8192, DType::F16, Layout::Packed),
    ];
    for (profile, binding, dtype, layout) in settings {
        let gpu = open(profile, |limits| limits.max_binding_bytes = binding);
        let inputs = |gpu: &Context| {
            let values: Vec<_> = (0..BOUND * 35).map(|n| (n % 23) as u8).collect();
            let mut batch = gpu.batch();
            let rows =
                batch.upload(&values, [BOUND, 5, 7]).and_then(|y| batch.cast(y, dtype)).unwrap();
            let tensor = gpu.zeros(dtype, [BOUND, 5, 7], layout).unwrap();
            batch.write(rows, &tensor).unwrap();
            batch.submit().unwrap().wait().unwrap();
            [
                tensor,
                gpu.upload(&(0..BOUND as u32).map(|n| n * n % 9).collect::<Vec<_>>(), [BOUND])
                    .unwrap(),
            ]
        };
        let build = |batch: &mut Batch, inputs: &[Tensor; 2], op: Varying, length: Extent| {
            let [rows, ids] = inputs.each_ref().map(|x| batch.shorten(x, 0, length).unwrap());
            op(batch, rows, ids).and_then(|y| batch.download(y)).unwrap()
        };
        let (own, reference) = (inputs(&gpu), inputs(&AUTO));
        for (number, &op) in VARYING.iter().enumerate() {
            let mut batch = gpu.batch();
            let length = batch.length(BOUND);
            let y = build(&mut batch, &own, op, length.into());
            let program = batch.prepare().unwrap();
            let prepared = (gpu.pipeline_count(), program.scratch_bytes());
            for value in (0..20).chain((20..=BOUND).step_by(14)) {
                let run = program.run_with(&Arguments::new().length(length, value)).unwrap();
                let mut batch = AUTO.batch();
                let expected = build(&mut batch, &reference, op, (value as i64).into());
                let plain = batch.submit().unwrap();
                assert_eq!(run.shape(y), plain.shape(expected));
                assert!(
                    run.to_bytes(y).unwrap() == plain.to_bytes(expected).unwrap(),
                    "op {number} at {value}, {profile:?}"
                );
                assert_eq!(
                    (gpu.pipeline_count(), program.scratch_bytes()),
                    prepared,
                    "op {number} at {value}, {profile:?}"
                );
            }
        }
    }
}

#[test]
fn a_short_run_does_less_and_leaves_the_rest_of_its_destination() {
    let x = GPU.upload(&iota(1 << 20), [256, 4096]).unwrap();
    let to = GPU.upload(&vec![-1; 1 << 20], [256, 4096]).unwrap();
    let mut batch = GPU.batch();
    let length = batch.length(4096);
    let y = batch.shorten(&x, 1, length).and_then(|y| batch.reverse(y, &[1])).unwrap();
    batch.write(y, &to).unwrap();
    let (program, short) = (batch.prepare().unwrap(), Arguments::new().length(length, 2));
    assert!(
        program
            .explain(&short)
            .unwrap()
            .contains("moves 2048 bytes\n  dispatch convert_elements, workgroups: 1,")
    );
    program.run_with(&short).unwrap().wait().unwrap();
    let expected = (0..1 << 20).map(|at| if at % 4096 < 2 { at ^ 1 } else { -1 });
    assert!(to.to_vec::<i32>().unwrap().into_iter().eq(expected));
}

#[test]
fn views_move_with_their_tensor_and_a_substitute_may_alias() {
    for gpu in profiles() {
        let [a, b, c] = [0, 10, 20]
            .map(|first| gpu.upload(&[first, first + 1, first + 2, first + 3], [4]).unwrap());
        let mut batch = gpu.batch();
        let reversed = batch.reverse(&a.window([0], [3]).unwrap(), &[0]).unwrap();
        batch.write(reversed, &b.window([1], [3]).unwrap()).unwrap();
        let program = batch.prepare().unwrap();
        let run = |arguments| program.run_with(&arguments).unwrap().wait().unwrap();
        run(Arguments::new().tensor(&a, &b).tensor(&b, &a));
        run(Arguments::new().tensor(&a, &c).tensor(&b, &c));
        let values = [&a, &b, &c].map(|tensor| tensor.to_vec::<i32>().unwrap());
        assert_eq!(values, [[0, 12, 11, 10], [10, 11, 12, 13], [20, 22, 21, 20]]);
    }
}

#[test]
fn a_run_that_is_refused_leaves_the_program_usable() {
    let x = GPU.upload(&iota(12), [12]).unwrap();
    let mut batch = GPU.batch();
    let (rows, variable) = (batch.length(6), batch.variable(&[1, 2], [2]).unwrap());
    let y = batch
        .reshape_varying(&x.strided(0, [12], [1]).unwrap(), [rows.into(), Extent::from(-1)])
        .unwrap();
    let output = batch.output(y).unwrap();
    batch.output(&x.window([1], [2]).unwrap()).unwrap();
    batch.download(variable).unwrap();
    let program = batch.prepare().unwrap();
    assert_eq!(output.to_bytes(), Err(Error::NotComputed));

    let refused = |arguments| fault(program.run_with(&arguments));
    let other = GPU.upload(&iota(24), [24]).unwrap();
    let new = Arguments::new;
    assert_eq!(refused(new().length(rows, 7)), Fault::AboveBound { length: 7, bound: 6 });
    assert!(matches!(refused(new().length(rows, 5)), Fault::BadReshape { .. }));
    assert!(matches!(
        refused(new().length(rows, 3)),
        Fault::WrongShape { argument: "destination", .. }
    ));
    assert_eq!(refused(new().length(GPU.batch().length(6), 1)), Fault::ForeignValue);
    assert!(matches!(refused(new().variable(variable, &[1.0f32, 2.0])), Fault::WrongType { .. }));
    assert!(matches!(
        refused(new().variable(variable, &[1])),
        Fault::WrongLength { len: 1, expected: 2, .. }
    ));
    assert!(matches!(refused(new().tensor(&x, &other)), Fault::WrongShape { .. }));
    assert_eq!(refused(new().tensor(&other, &other)), Fault::UnusedTensor);
    let (foreign, packed) =
        (AUTO.upload(&iota(12), [12]).unwrap(), GPU.upload_packed(&iota(24), [12]).unwrap());
    assert_eq!(refused(new().tensor(&x, &foreign)), Fault::ForeignTensor);
    assert!(matches!(refused(new().tensor(&x, &packed)), Fault::WrongLayout { .. }));
    let (spread, repeated) =
        (other.strided(0, [12], [2]).unwrap(), other.strided(0, [6, 2], [0, 1]).unwrap());
    assert_eq!(refused(new().tensor(&x, &spread)), Fault::OtherStrides);
    assert_eq!(refused(new().tensor(&output, &repeated)), Fault::DestinationOverlaps);

    program.run().unwrap().wait().unwrap();
    assert_eq!(output.to_vec::<i32>().unwrap(), iota(12));
}

#[test]
fn a_program_may_be_prepared_before_its_input_is_computed() {
    let mut first = GPU.batch();
    let x = first.upload(&[1, 2], [2]).and_then(|x| first.output(x)).unwrap();
    let mut second = GPU.batch();
    let y = second.download(&x).unwrap();
    let second = second.prepare().unwrap();
    assert_eq!(second.run().err(), Some(Error::NotComputed));
    let run = first.submit().unwrap();
    assert_eq!(fault(run.to_bytes(y)), Fault::ForeignValue);
    assert_eq!(second.run().unwrap().to_vec::<i32>(y).unwrap(), [1, 2]);
}

#[test]
fn no_pair_of_lengths_needs_more_scratch_than_was_prepared() {
    let gpu = open(Profile::Gpu, |_| {});
    let cache = gpu.zeros(DType::U8, [4, 200, 4096], Layout::Dense).unwrap();
    let mut batch = gpu.batch();
    let (sequences, tokens) = (batch.length(4), batch.length(200));
    for _ in 0..6 {
        let y =
            batch.shorten(&cache, 0, sequences).and_then(|y| batch.shorten(y, 1, tokens)).unwrap();
        let y = batch.concat([y, y], 2).and_then(|y| batch.slice(y, &[0, 0, 4095], &[-1, -1, 2]));
        batch.download(y.unwrap()).unwrap();
    }
    let program = batch.prepare().unwrap();
    let prepared = program.scratch_bytes();
    for (count, length) in (0..=4).flat_map(|count| (0..=200).map(move |length| (count, length))) {
        program
            .accesses(&Arguments::new().length(sequences, count).length(tokens, length))
            .unwrap();
        assert_eq!(program.scratch_bytes(), prepared, "{count} of {length}");
    }
}

#[test]
fn a_short_run_takes_only_the_data_that_it_reads_and_leaves_zeros_after_it() {
    let gpu = open(Profile::Gpu, |_| {});
    drop(gpu.upload(&[777; 1000], [1000]).unwrap().to_bytes());
    let mut batch = gpu.batch();
    let (rows, x) = (batch.length(499), batch.variable(&[9; 1000], [500, 2]).unwrap());
    let y = batch.shorten(x, 0, Extent::from(rows).plus(1)).and_then(|y| batch.output(y)).unwrap();
    let (program, short) = (batch.prepare().unwrap(), Arguments::new().length(rows, 1));
    assert!(program.explain(&short).unwrap().contains("moves 16 bytes"));
    let too_short = program.run_with(&short.clone().variable(x, &[1, 2, 3]));
    assert_eq!(fault(too_short), Fault::WrongLength { argument: "data", len: 3, expected: 4 });
    program.run_with(&short.variable(x, &[1, 2, 3, 4])).unwrap().wait().unwrap();
    assert_eq!(y.to_vec::<i32>().unwrap(), [&[1, 2, 3, 4][..], &[0; 996]].concat());
}

#[test]
fn a_substitution_that_would_miss_a_view_or_read_an_unwritten_output_is_refused() {
    let [x, other] = [(); 2].map(|()| GPU.upload(&iota(16), [4, 4]).unwrap());
    let [old, new, beside] =
        [(&x, 0), (&other, 0), (&x, 2)].map(|(of, column)| of.window([0, column], [4, 2]).unwrap());
    let [inner, new_inner] = [&old, &new].map(|of| of.window([0, 0], [1, 2]).unwrap());
    let mut batch = GPU.batch();
    let output = batch.output(&old).unwrap();
    [&inner, &beside].into_iter().for_each(|view| drop(batch.output(view).unwrap()));
    let (program, both) = (batch.prepare().unwrap(), Arguments::new().tensor(&inner, &new_inner));
    assert_eq!(fault(program.run_with(&Arguments::new().tensor(&old, &new))), Fault::NotContiguous);
    assert_eq!(
        program.run_with(&both.clone().tensor(&old, &output)).err(),
        Some(Error::NotComputed)
    );
    program.run_with(&both.tensor(&old, &new)).unwrap().wait().unwrap();
}

#[test]
fn a_program_gives_back_the_staging_memory_of_a_burst() {
    let gpu = open(Profile::Auto, |_| {});
    let mut batch = gpu.batch();
    batch.full(DType::U8, [1 << 20], Layout::Dense, 1).and_then(|y| batch.download(y)).unwrap();
    let (program, before) = (batch.prepare().unwrap(), gpu.memory_usage());
    program.reserve_runs(20).unwrap();
    assert!(gpu.memory_usage().used_bytes >= 20 << 20);
    program.release_memory().unwrap();
    assert_eq!(gpu.memory_usage(), before);
}
