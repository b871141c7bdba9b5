//! Routes tokens through a mixture of experts on one program, with no download in between, and checks it against the CPU.
//!
//! The data are small whole numbers and eighths, so every sum is exact whatever its order.

use std::error::Error;

use restride::{
    AffineOptions, Arguments, Bounds, Call, Context, DType, Download, Extent, GatherOptions,
    KernelOptions, Layout, Length, Program, Reduce, Variable,
};

const TOKENS: usize = 512;
const WIDTH: usize = 64;
const EXPERTS: usize = 16;
/// The experts for each token.
const K: usize = 2;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Mixture {
    program: Program,
    tokens: Length,
    /// `[tokens, width]`, and the router's weight for each expert, `[tokens, experts]`.
    x: Variable,
    scores: Variable,
    y: Download,
}

impl Mixture {
    #[allow(unsafe_code, reason = "a kernel of our own")]
    fn new(gpu: &Context, weights: &[f32]) -> Result<Self> {
        let (source, kind) = (include_str!("experts.comp"), shaderc::ShaderKind::Compute);
        let spirv =
            shaderc::Compiler::new()?.compile_into_spirv(source, kind, "experts", "main", None)?;
        let options =
            KernelOptions::new(spirv.as_binary(), 4).constant(0, WIDTH as u32).name("expert");
        // SAFETY: the shader needs no feature, and has four storage buffers.
        let kernel = unsafe { gpu.kernel(&options) }?;
        let weights = gpu.upload(weights, [EXPERTS, WIDTH, WIDTH])?;
        let results = gpu.zeros(DType::F32, [TOKENS * K, WIDTH], Layout::Dense)?;

        let mut batch = gpu.batch();
        let tokens = batch.length(TOKENS);
        let routes = Extent::from(tokens).times(K as i64);
        let x = batch.variable(&vec![0f32; TOKENS * WIDTH], [TOKENS, WIDTH])?;
        let scores = batch.variable(&vec![0f32; TOKENS * EXPERTS], [TOKENS, EXPERTS])?;
        let (live_x, live_scores) =
            (batch.shorten(x, 0, tokens)?, batch.shorten(scores, 0, tokens)?);

        // A route is one token's choice of one expert. `order` lists the routes by their experts.
        let (gates, experts) = batch.top_k(live_scores, K as i64, -1)?;
        let experts = batch.reshape(experts, &[-1])?;
        let (order, offsets) = batch.group_by(experts, EXPERTS as i64)?;
        let owners = batch
            .iota(DType::I32, [TOKENS, K], 0)
            .and_then(|owners| batch.reshape(owners, &[-1]))?;
        let owners = batch.gather(owners, order, 0, GatherOptions::new())?;
        let rows = batch.gather(live_x, owners, 0, GatherOptions::new())?;

        // Only the device knows how many rows each expert has.
        let offsets = batch.device_lengths(offsets, TOKENS * K, Bounds::Error)?;
        for (expert, ends) in offsets.windows(2).enumerate() {
            let count = batch.sum_lengths([ends[1].into(), Extent::from(ends[0]).times(-1)])?;
            let own = weights.window([expert, 0, 0], [1, WIDTH, WIDTH])?;
            let call = Call::new(&kernel)
                .read(batch.extents([ends[0]])?)
                .read(rows)
                .read(&own)
                .write(&results);
            // SAFETY: the offsets do not descend, and end at the number of rows.
            unsafe { batch.dispatch(call.workgroups(count, 1, 1)) }?;
        }

        let gates = batch.reshape(gates, &[-1, 1])?;
        let gates = batch.gather(gates, order, 0, GatherOptions::new())?;
        let results = batch.shorten(&results, 0, routes)?;
        let weighted = batch.affine(results, AffineOptions::new().scale(gates))?;
        let zeros = batch.full(DType::F32, [TOKENS, WIDTH], Layout::Dense, 0)?;
        let sums = batch.scatter(zeros, owners, weighted, 0, Reduce::Sum)?;
        let y = batch.shorten(sums, 0, tokens).and_then(|y| batch.download(y))?;
        Ok(Self { program: batch.prepare()?, tokens, x, scores, y })
    }
}

fn on_cpu(x: &[f32], scores: &[f32], weights: &[f32]) -> Vec<f32> {
    let mut experts = Vec::from_iter(0..EXPERTS);
    experts.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let output = |expert: usize, column: usize| {
        let products = (0..WIDTH).map(|at| x[at] * weights[(expert * WIDTH + at) * WIDTH + column]);
        scores[expert] * products.sum::<f32>().max(0.0)
    };
    (0..WIDTH)
        .map(|column| experts[..K].iter().map(|&expert| output(expert, column)).sum())
        .collect()
}

fn main() -> Result<()> {
    let (gpu, mut rng) = (Context::new()?, fastrand::Rng::with_seed(1));
    let mut numbers = |count: usize, unit: f32| {
        Vec::from_iter((0..count).map(|_| f32::from(rng.i8(-7..=7)) * unit))
    };
    let weights = numbers(EXPERTS * WIDTH * WIDTH, 1.0);
    let mixture = Mixture::new(&gpu, &weights)?;
    println!("device: {} ({})", gpu.device().name, gpu.device().kind);
    for tokens in [TOKENS, 1, 37, 300] {
        let (x, scores) = (numbers(tokens * WIDTH, 1.0), numbers(tokens * EXPERTS, 0.125));
        let arguments = Arguments::new().length(mixture.tokens, tokens);
        let run = mixture
            .program
            .run_with(&arguments.variable(mixture.x, &x).variable(mixture.scores, &scores))?;
        let expected = x
            .chunks(WIDTH)
            .zip(scores.chunks(EXPERTS))
            .flat_map(|(x, scores)| on_cpu(x, scores, &weights));
        if !run.to_vec::<f32>(mixture.y)?.into_iter().eq(expected) {
            return Err(format!("{tokens} tokens differ from the CPU's").into());
        }
        println!(
            "{tokens:>4} tokens through {EXPERTS} experts match the CPU, in {} dispatches",
            run.stats().dispatches
        );
    }
    Ok(())
}
