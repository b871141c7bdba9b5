//! 256 decode steps over a paged f16 KV cache, all on one program, checked against the CPU.
//!
//! The data are small whole numbers, so every sum is exact whatever its order.

use std::error::Error;
use std::time::{Duration, Instant};

use restride::{
    Arguments, Call, Context, DType, Download, Extent, GatherOptions, Kernel, KernelOptions,
    Layout, Length, Program, Reduce, ScatterOptions, Submission, Tensor, Variable, f16,
};

const LAYERS: usize = 12;
const HEADS: usize = 12;
const HEAD: usize = 64;
const WIDTH: usize = HEADS * HEAD;
const SEQUENCES: usize = 4;
const STEPS: usize = 256;
const PAGE: usize = 16;
const PAGES_EACH: usize = STEPS / PAGE;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The device's side of the model.
struct Decoder {
    program: Program,
    sequences: Length,
    tokens: Length,
    /// What an engine's matrix kernels would produce: `[layers, sequences, 3 * width]`.
    qkv: Variable,
    /// The pages of each sequence, and the page and row of its newest token.
    block_table: Tensor,
    positions: Tensor,
    products: Vec<Download>,
}

impl Decoder {
    #[allow(unsafe_code, reason = "a kernel of our own")]
    fn new(gpu: &Context) -> Result<Self> {
        let kernel = compile(gpu)?;
        let block_table = gpu.zeros(DType::U32, [SEQUENCES, PAGES_EACH], Layout::Dense)?;
        let positions = gpu.zeros(DType::U32, [SEQUENCES, 2], Layout::Dense)?;

        let mut batch = gpu.batch();
        let (sequences, tokens) = (batch.length(SEQUENCES), batch.length(STEPS));
        let qkv = batch.variable(
            &vec![f16::ZERO; LAYERS * SEQUENCES * 3 * WIDTH],
            [LAYERS, SEQUENCES, 3 * WIDTH],
        )?;
        let newest = batch.shorten(&positions, 0, sequences)?;
        let pages = batch.shorten(&block_table, 0, sequences)?;
        let pages = batch.shorten(pages, 1, tokens.scaled(1, PAGE as u32))?;

        let mut products = Vec::new();
        for layer in 0..LAYERS as i64 {
            let fused = batch.slice(qkv, &[layer], &[1])?;
            let fused = batch.reshape(fused, &[SEQUENCES as i64, -1])?;
            let fused = batch.shorten(fused, 0, sequences)?;
            let parts = batch.split(fused, 1, &[WIDTH as i64; 3])?;

            let mut call = Call::new(&kernel).read(parts[0]);
            for &new in &parts[1..] {
                let cache =
                    gpu.zeros(DType::F16, [SEQUENCES * PAGES_EACH, PAGE, WIDTH], Layout::Dense)?;
                let options = ScatterOptions::from(Reduce::Replace).unique(true);
                let written = batch.scatter_nd(&cache, newest, new, options)?;
                batch.write(written, &cache)?;

                let past = batch.gather(&cache, pages, 0, GatherOptions::new())?;
                let past = batch.reshape_varying(
                    past,
                    [
                        sequences.into(),
                        tokens.scaled(1, PAGE as u32).times(PAGE as i64),
                        (WIDTH as i64).into(),
                    ],
                )?;
                call = call.read(batch.shorten(past, 1, tokens)?);
            }
            let call = call
                .result(
                    DType::F32,
                    [sequences.into(), tokens.into(), Extent::from(HEADS as i64), 2.into()],
                )
                .workgroups(tokens.scaled(HEADS as u32, 64), sequences, 1)
                .push_extent(tokens);
            // SAFETY: the kernel reads and writes one head for each token of each sequence, as is bound.
            let results = unsafe { batch.dispatch(call) }?;
            products.push(batch.download(results[0])?);
        }
        Ok(Self {
            program: batch.prepare()?,
            sequences,
            tokens,
            qkv,
            block_table,
            positions,
            products,
        })
    }

    /// Starts a step for sequences that each have `tokens`, with the new one. Nothing here waits.
    fn step(&self, running: &[Sequence], tokens: usize, qkv: &[f16]) -> Result<Submission> {
        let (mut table, mut positions) = ([[0; PAGES_EACH]; SEQUENCES], [[0; 2]; SEQUENCES]);
        for (row, sequence) in running.iter().enumerate() {
            table[row][..sequence.pages.len()].copy_from_slice(&sequence.pages);
            positions[row] = [sequence.pages[(tokens - 1) / PAGE], ((tokens - 1) % PAGE) as u32];
        }
        let mut batch = self.positions.context().batch();
        for (data, tensor) in
            [(table.as_flattened(), &self.block_table), (positions.as_flattened(), &self.positions)]
        {
            let uploaded = batch.upload(data, tensor.shape())?;
            batch.write(uploaded, tensor)?;
        }
        let _in_flight = batch.submit()?;

        let arguments =
            Arguments::new().length(self.sequences, running.len()).length(self.tokens, tokens);
        Ok(self.program.run_with(&arguments.variable(self.qkv, qkv))?)
    }
}

/// An engine would compile its GLSL when it is built.
#[allow(unsafe_code, reason = "a kernel of our own")]
fn compile(gpu: &Context) -> Result<Kernel> {
    let (source, kind) = (include_str!("kv_cache.comp"), shaderc::ShaderKind::Compute);
    let spirv = shaderc::Compiler::new()?.compile_into_spirv(
        source,
        kind,
        "kv_cache.comp",
        "main",
        None,
    )?;
    // SAFETY: the shader needs no feature, and has four storage buffers and one push constant.
    Ok(unsafe { gpu.kernel(&KernelOptions::new(spirv.as_binary(), 4).constant(0, HEADS as u32)) }?)
}

/// The host's side of a sequence.
#[derive(Clone, Default)]
struct Sequence {
    pages: Vec<u32>,
    /// The key and value of each token, for each layer.
    history: [Vec<i8>; LAYERS],
}

impl Sequence {
    /// Adds a token to one layer, and returns what the kernel must give.
    fn attend(&mut self, layer: usize, qkv: &[i8]) -> Vec<f32> {
        let (query, new) = qkv.split_at(WIDTH);
        self.history[layer].extend(new);
        let product = |head: usize, cached: &[i8]| {
            let pairs = query[head * HEAD..][..HEAD].iter().zip(&cached[head * HEAD..]);
            f32::from(pairs.map(|(&a, &b)| i16::from(a) * i16::from(b)).sum::<i16>())
        };
        let of_token = |token: &[i8]| {
            (0..HEADS)
                .flat_map(|head| [product(head, token), product(head, &token[WIDTH..])])
                .collect::<Vec<_>>()
        };
        self.history[layer].chunks(2 * WIDTH).flat_map(of_token).collect()
    }
}

fn decode() -> Result<()> {
    let (gpu, mut rng) = (Context::new()?, fastrand::Rng::with_seed(1));
    let decoder = Decoder::new(&gpu)?;
    let (pipelines, scratch) = (gpu.pipeline_count(), decoder.program.scratch_bytes());
    println!("device: {} ({})", gpu.device().name, gpu.device().kind);
    println!("scratch: {} KiB\n", scratch / 1024);
    println!("tokens  sequences  commands  barriers  host ms  step ms");

    let mut free_pages: Vec<_> = (0..(SEQUENCES * PAGES_EACH) as u32).collect();
    rng.shuffle(&mut free_pages);
    let (mut running, mut total) = (vec![Sequence::default(); SEQUENCES], Duration::ZERO);
    for tokens in 1..=STEPS {
        if tokens == STEPS / 2 + 1 {
            free_pages.extend(running.remove(1).pages);
        }
        if tokens % PAGE == 1 {
            running.iter_mut().for_each(|sequence| sequence.pages.extend(free_pages.pop()));
        }
        let qkv: Vec<_> = (0..LAYERS * SEQUENCES * 3 * WIDTH).map(|_| rng.i8(-15..=15)).collect();
        let halves: Vec<_> = qkv.iter().map(|&value| f16::from(value)).collect();

        let start = Instant::now();
        let run = decoder.step(&running, tokens, &halves)?;
        let on_host = start.elapsed();
        run.wait()?;
        let in_all = start.elapsed();
        total += in_all;

        for (layer, qkv) in qkv.chunks(SEQUENCES * 3 * WIDTH).enumerate() {
            let rows = running.iter_mut().zip(qkv.chunks(3 * WIDTH));
            let expected: Vec<_> =
                rows.flat_map(|(sequence, qkv)| sequence.attend(layer, qkv)).collect();
            if run.to_vec::<f32>(decoder.products[layer])? != expected {
                return Err(format!("layer {layer} differs from the CPU at {tokens} tokens").into());
            }
        }
        if tokens == 1 || tokens % 32 == 0 {
            let (stats, [host, all]) =
                (run.stats(), [on_host, in_all].map(|time| time.as_secs_f64() * 1e3));
            let commands = stats.dispatches + stats.transfers;
            println!(
                "{tokens:>6}{:>11}{commands:>10}{:>10}{host:>9.2}{all:>9.2}",
                running.len(),
                stats.barriers
            );
        }
    }
    println!("\nall {STEPS} steps match the CPU, at {:.2?} a step", total / STEPS as u32);
    if (gpu.pipeline_count(), decoder.program.scratch_bytes()) != (pipelines, scratch) {
        return Err("a step compiled a pipeline or grew the scratch".into());
    }
    println!("no step compiled a pipeline or grew the scratch");
    Ok(())
}

fn main() -> std::process::ExitCode {
    decode().inspect_err(|error| eprintln!("{error}")).map_or(1, |()| 0).into()
}
