//! One plan for all lengths: jobs whose lengths are chosen or on the device, against the same with fixed shapes.

use restride::{
    AffineOptions, Arguments, Batch, BlockFormat, BlockOptions, Bounds, Context, DType, Error,
    Extent, GatherOptions, Layout, Length, PadMode, Profile, Reduce, ResizeOptions, Result, Scales,
    ScatterOptions, Tensor, TriangleOptions, Value,
};

use crate::{open, open_as_software, rules};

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
fn exhaustive_jobs_follow_their_lengths() {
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
