//! The guarantee on scratch. Most runs fit without it, so this plans every run by it.

#[path = "../../../tests/device/seeds.rs"]
mod seeds;

use fastrand::Rng;

use super::{Arguments, Program};
use crate::vulkan::{Block, BoundPlan};
use crate::{
    AffineOptions, Batch, BlockFormat, Bounds, Call, Context, ContextOptions, DType, Download,
    Extent, GatherOptions, Kernel, KernelOptions, Length, Limits, PadMode, Profile, Reduce, Result,
    Scales, Submission, Tensor, Value,
};

const SHAPE: [usize; 3] = [3, 40, 24];

/// It binds an operand and fills a result of 8 words.
const KERNEL: &str = "#version 450
layout(local_size_x = 8) in;
layout(binding = 1) buffer To { float to[]; };
void main() { to[gl_LocalInvocationID.x] = gl_LocalInvocationID.x; }";

struct Maker<'a> {
    rng: Rng,
    batch: Batch,
    lengths: [Length; 2],
    cache: &'a Tensor,
    ids: &'a Tensor,
    kernel: &'a Kernel,
}

impl Maker<'_> {
    /// It is at most `bound`.
    fn extent(&mut self, bound: usize) -> Result<Extent> {
        let ([n, m], bound) = (self.lengths, bound as u32);
        Ok(match self.rng.usize(..6) {
            0 => n.scaled(bound / 4, 40).times(4),
            1 => n.scaled(bound, 40).times(-1).plus(bound.into()),
            2 => self.batch.sum_lengths([n, m])?.scaled(bound, 43),
            3 => m.scaled(bound, 3),
            _ => n.scaled(bound, 40),
        })
    }

    /// Every value has three axes.
    fn op(&mut self, x: Value) -> Result<Value> {
        let (axis, shape) = (self.rng.usize(..3), self.batch.shape(x)?.to_vec());
        let (along, extent, count) = (axis as i64, self.extent(shape[axis])?, self.extent(200)?);
        let (rng, batch) = (&mut self.rng, &mut self.batch);
        let (ids, clamp) =
            (batch.shorten(self.ids, 0, count)?, GatherOptions::new().bounds(Bounds::Clamp));
        match rng.usize(..28) {
            0..3 => batch.shorten(x, along, extent),
            3 => batch.transpose(x, &[[2, 1, 0], [1, 0, 2], [0, 2, 1]][axis]),
            4 => batch.reverse(x, &[along]),
            5 => batch.roll(x, &[rng.i64(0..50)], &[along]),
            6 => batch.pad(x, &[(0, 1), (2, 0), (0, 0)], rng.i32(0..2)),
            7 => batch.pad_with(x, &[(0, 0), (1, 1), (0, 2)], PadMode::Edge),
            8 => batch.reshape(x, &[[-1, 1, 1], [1, -1, 2], [3, 1, -1]][axis]),
            9 => batch.concat([x, x], along),
            10 => batch.strided_slice(x, &[None, Some(-9)], &[None, Some(20)], &[1, 1]),
            11 => batch.cast(x, DType::F16).and_then(|y| batch.cast(y, DType::F32)),
            12 => batch.bitcast(x, DType::I64).and_then(|y| batch.bitcast(y, DType::F32)),
            13 if rng.bool() => batch.pack(x),
            13 => batch.unpack(x),
            14 => batch.gather(x, ids, along, clamp),
            15 => {
                let updates = batch.gather(x, ids, along, clamp)?;
                batch.scatter(
                    x,
                    ids,
                    updates,
                    along,
                    [Reduce::Replace, Reduce::Max][rng.usize(..2)],
                )
            }
            16 => {
                let call = Call::new(self.kernel).read(x).result(DType::F32, [1, 2, 4]);
                // SAFETY: the kernel writes the 8 words of its result.
                #[allow(unsafe_code, reason = "the test brings a kernel")]
                let y = unsafe { batch.dispatch(call) }?[0];
                Ok(if rng.bool() { batch.update_slice(x, y, &[]).unwrap_or(y) } else { x })
            }
            17 => batch.write(x, &self.cache.window([0; 3], shape)?).map(|()| x),
            18 => {
                let scale = batch.slice(x, &[], &[-1, -1, 1])?;
                let y = batch.affine(x, AffineOptions::new().scale(scale).min(-99.0).max(99.0))?;
                batch.transpose(y, &[1, 0, 2])
            }
            19 => {
                let (y, scale) = batch.quantize_dynamic(x, 8, DType::I8)?;
                batch.dequantize(y, Scales::new(scale).block(&[1, 1, 8]), DType::F32)
            }
            20 => {
                let y =
                    batch.tile(x, &[1, 1, 4]).and_then(|y| batch.encode(y, BlockFormat::Q8_0))?;
                batch.decode(y, BlockFormat::Q8_0, DType::F32)
            }
            21 => batch.top_k(x, rng.i64(1..3), along).map(|both| both.0),
            22 => {
                let sums = batch.cast(x, DType::I32).and_then(|y| batch.cumsum(y, along))?;
                batch.cast(sums, DType::F32)
            }
            23 => batch.triangle(x, crate::TriangleOptions::new().diagonal(2)),
            25 | 26 => {
                let condition =
                    batch.slice(x, &[], &[1]).and_then(|y| batch.cast(y, DType::Bool))?;
                let y = batch.reverse(x, &[along])?;
                if rng.bool() {
                    batch.select(condition, x, y)
                } else {
                    batch.select_or(condition, x, 3)
                }
            }
            24 => batch.resize(
                x,
                &[along],
                [21],
                crate::ResizeOptions::new().filter(crate::Filter::Nearest),
            ),
            _ => batch.slice(self.cache, &[rng.i64(0..3)], &[]),
        }
    }

    fn program(mut self) -> Result<(Program, Vec<Download>)> {
        let mut values = vec![self.batch.unpack(self.cache)?];
        for _ in 0..self.rng.usize(2..14) {
            let x =
                values[values.len() - 1 - self.rng.usize(..values.len()) * self.rng.usize(..4) / 3];
            let is_small = self.batch.shape(x)?.iter().product::<usize>() < 20_000;
            values.extend(is_small.then(|| self.op(x).ok()).flatten());
        }
        let kept = values.iter().rev().step_by(4);
        let downloads = kept.map(|&value| self.batch.download(value)).collect::<Result<_>>()?;
        Ok((self.batch.prepare()?, downloads))
    }
}

fn run_guaranteed(program: &Program, arguments: &Arguments) -> Result<Submission> {
    let (batch, runtime, guarantee) =
        (&program.batch, &program.context().runtime, program.guarantee.as_ref());
    let ((graph, table), is_compiled) =
        (arguments.graph(batch)?, |key: &_| runtime.pipelines.has(key));
    let (plan, mut buffers) =
        batch.plan_within(&graph, &table, &batch.plan_options(), Some(&is_compiled), guarantee)?;
    let sizes = guarantee.map_or(&[][..], |own| own.sizes());
    assert!(plan.scratch.is_empty() || plan.scratch == sizes, "{sizes:?} for {plan}");
    let resources = batch.resources(runtime.allocate_scratch(&plan.scratch)?);
    buffers.scratch = resources.scratch.iter().map(Block::location).collect();
    let ticket = runtime.submit(
        BoundPlan { plan: &plan, buffers: &buffers, resources: &resources, values: &[] },
        [].into_iter(),
    )?;
    Ok(batch.submission(ticket, &plan, &[]))
}

#[test]
fn random_programs_keep_to_their_guarantee_at_any_lengths_and_give_the_same_results() -> Result<()>
{
    let compiler = shaderc::Compiler::new().unwrap();
    let spirv = compiler
        .compile_into_spirv(KERNEL, shaderc::ShaderKind::Compute, "", "main", None)
        .unwrap();
    let mut ran = 0;
    for (turns, profile, max_binding_bytes) in
        [(0..2, Profile::Gpu, 1 << 27), (2..3, Profile::Auto, 1 << 27), (3..4, Profile::Gpu, 8192)]
    {
        let options = ContextOptions::new().profile(profile).validate(true);
        let gpu = Context::with_options(
            options.limits(Limits { max_binding_bytes, ..Limits::GUARANTEED }),
        )?;
        // SAFETY: the shader needs no feature, and has no other resource.
        #[allow(unsafe_code, reason = "the test brings a kernel")]
        let kernel = &unsafe { gpu.kernel(&KernelOptions::new(spirv.as_binary(), 2)) }?;
        let values: Vec<_> = (0..SHAPE.iter().product()).map(|at| at as f32).collect();
        let [start, cache] = &[gpu.upload(&values, SHAPE)?, gpu.upload(&values, SHAPE)?];
        let ids = &gpu.upload(&(0..200).map(|at| at * at % 31).collect::<Vec<_>>(), [200])?;
        for seed in seeds::seeds().filter(|seed| turns.contains(&(seed % 4))) {
            let (mut rng, mut batch) = (Rng::with_seed(seed), gpu.batch());
            batch.write(start, cache)?;
            let lengths = [batch.length(40), batch.length(3)];
            let (program, downloads) =
                Maker { rng: rng.fork(), batch, lengths, cache, ids, kernel }.program()?;
            let reserved = program.scratch_bytes();
            for n in [0, 1, 2, 39, 40].into_iter().chain((3..39).step_by(7)) {
                let arguments =
                    Arguments::new().length(lengths[0], n).length(lengths[1], rng.usize(..=3));
                println!("seed {seed}: {arguments:?}");
                let Ok(expected) = program.run_with(&arguments) else { continue };
                let (expected_cache, run) =
                    (cache.to_bytes()?, run_guaranteed(&program, &arguments)?);
                assert!(
                    downloads.iter().all(|&y| run.to_bytes(y) == expected.to_bytes(y))
                        && cache.to_bytes()? == expected_cache
                );
                assert_eq!(program.scratch_bytes(), reserved);
                ran += 1;
            }
        }
    }
    assert!(ran > 5 * seeds::seeds().count(), "only {ran} runs were accepted");
    Ok(())
}
