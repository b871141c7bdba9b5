//! What lengths cost: the host's time for a token of a decoder, the device's for short work, and copying one page.

mod ratios;

use std::cell::Cell;
use std::time::Duration;

use cpu_time::ThreadTime;
use ratios::{compare, timed};
use restride::{
    Arguments, Batch, Bounds, Call, Context, ContextOptions, DType, Extent, Features,
    GatherOptions, Kernel, KernelOptions, Layout, Length, OperandOptions, Profile, Program, Reduce,
    Result, Tensor, Value, Variable,
};

const LAYERS: usize = 32;
const HEADS: usize = 4;
const HEAD: usize = 16;
const TOKENS: usize = 4096;

/// How a decoder's kernels learn the length, and take the cache.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Buffer,
    Pushed,
    PushedWithCopies,
}

struct Decoder {
    program: Program,
    tokens: Length,
    position: Variable,
}

#[allow(unsafe_code, reason = "kernels of our own")]
impl Decoder {
    /// Each layer has eleven kernels, which do nothing, and writes a key and a value.
    fn new(gpu: &Context, style: Style) -> Result<Self> {
        let source = "#version 450\nvoid main() {}";
        let compile = |compiler: shaderc::Compiler| {
            compiler.compile_into_spirv(source, shaderc::ShaderKind::Compute, "empty", "main", None)
        };
        let spirv = shaderc::Compiler::new().and_then(compile).expect("it is valid");
        // SAFETY: the shader does nothing.
        let kernel = unsafe { gpu.kernel(&KernelOptions::new(spirv.as_binary(), 4)) }?;

        let mut batch = gpu.batch();
        let (tokens, position) = (batch.length(TOKENS), batch.variable(&[0u32; 3], [3])?);
        let (extents, weights) =
            (batch.extents([tokens])?, gpu.zeros(DType::F32, [HEADS * HEAD], Layout::Dense)?);
        let (token, scores) =
            ([HEADS, 1, HEAD].map(Extent::fixed), [Extent::fixed(HEADS), tokens.into()]);
        let step = |batch: &mut Batch,
                    kernel: &Kernel,
                    x: Value,
                    past: Option<Value>,
                    shape: &[Extent]| {
            let options = OperandOptions::new().strided(style != Style::PushedWithCopies);
            let call = match past {
                Some(past) => Call::new(kernel).read_with(past, options).workgroups(
                    tokens.scaled(1, 1024),
                    1,
                    1,
                ),
                None => Call::new(kernel).read(&weights),
            };
            let call = if style == Style::Buffer {
                call.read(extents)
            } else {
                call.read(&weights).push_extent(tokens)
            };
            // SAFETY: the shader does nothing.
            unsafe { batch.dispatch(call.read(x).result(DType::F32, shape.iter().copied())) }
                .map(|all| all[0])
        };
        let mut x = batch.reshape(&weights, &[-1])?;
        for _ in 0..LAYERS {
            let normal = step(&mut batch, &kernel, x, None, &token)?;
            let mut past = Vec::new();
            for _ in 0..2 {
                let cache = gpu.zeros(DType::F32, [HEADS, TOKENS, HEAD], Layout::Dense)?;
                let new = step(&mut batch, &kernel, normal, None, &token)?;
                let written = batch.update_slice_at(&cache, new, position, Bounds::Clamp)?;
                batch.write(written, &cache)?;
                past.push(batch.shorten(&cache, 1, tokens)?);
            }
            x = step(&mut batch, &kernel, normal, None, &token)?;
            for (past, shape) in
                [(Some(past[0]), &scores[..]), (None, &scores), (Some(past[1]), &token)]
            {
                x = step(&mut batch, &kernel, x, past, shape)?;
            }
            for _ in 0..4 {
                x = step(&mut batch, &kernel, x, None, &token)?;
            }
        }
        batch.download(x)?;
        Ok(Self { program: batch.prepare()?, tokens, position })
    }

    /// This thread's time until the token is submitted.
    fn host_time(&self, tokens: usize) -> Result<Duration> {
        let (start, begun) = ([0, tokens as u32 - 1, 0], ThreadTime::now());
        let run = self.program.run_with(
            &Arguments::new().length(self.tokens, tokens).variable(self.position, &start),
        )?;
        let elapsed = begun.elapsed();
        run.wait().map(|()| elapsed)
    }
}

fn new_lengths(gpu: &Context) -> Result<()> {
    let styles = [
        (Style::Buffer, "extents in a buffer: a new length over the same", 1),
        (Style::Pushed, "pushed extents: a new length over a recent one", 4),
        (Style::PushedWithCopies, "the same, with the cache copied for the kernels", 4),
    ];
    for (style, name, recent) in styles {
        let decoder = Decoder::new(gpu, style)?;
        let counts = [(Cell::new(0), 400), (Cell::new(0), recent)];
        compare(name, counts, |(count, period)| {
            decoder.host_time(100 + count.replace(count.get() + 1) % period)
        })?;
    }
    Ok(())
}

/// Rows of 4,096 f32s are gathered and cast, for as many as the device says.
fn short_work(gpu: &Context) -> Result<()> {
    let (table, ids) =
        (gpu.zeros(DType::F32, [1024, 4096], Layout::Dense)?, Vec::from_iter((0..1024).rev()));
    let ids = gpu.upload(&ids, [1024])?;
    let program = |rows: i32| {
        let mut batch = gpu.batch();
        let rows = batch.device_length(&gpu.upload(&[rows], [1])?, 1024, Bounds::Clamp)?;
        let ids = batch.shorten(&ids, 0, rows)?;
        let y = batch.gather(&table, ids, 0, GatherOptions::new())?;
        batch.cast(y, DType::F16).and_then(|y| batch.output(y))?;
        batch.prepare()
    };
    compare("a length on the device: 16 rows over 1,024", [program(16)?, program(1024)?], |own| {
        timed(|| own.run()?.wait())
    })
}

/// One page of 2 MiB, by indices on the device.
fn copy_page(gpu: &Context, name: &str, fewer_pages: usize) -> Result<()> {
    let (from, to) = (gpu.upload(&[3], [1])?, gpu.upload(&[30], [1])?);
    let program = |pages: usize| {
        let cache: Tensor = gpu.zeros(DType::F16, [pages, 1 << 20], Layout::Dense)?;
        let mut batch = gpu.batch();
        let page = batch.gather(&cache, &from, 0, GatherOptions::new())?;
        let written = batch.scatter(&cache, &to, page, 0, Reduce::Replace)?;
        batch.write(written, &cache)?;
        batch.prepare()
    };
    let programs = [program(512)?, program(fewer_pages)?];
    let name = format!(
        "a page in 1 GiB over {} MiB, {name}, {} dispatches",
        2 * fewer_pages,
        programs[0].stats().dispatches
    );
    compare(&name, programs, |own| timed(|| own.run()?.wait()))
}

fn main() -> Result<()> {
    for profile in [Profile::Auto, Profile::Gpu] {
        let options = ContextOptions::new().profile(profile);
        let gpu = Context::with_options(options.clone())?;
        println!("{}, {profile:?}", gpu.device().name);
        new_lengths(&gpu)?;
        short_work(&gpu)?;
        copy_page(&gpu, "in windows", 32)?;
        let mut features = Features::NONE;
        features.device_addresses = true;
        let gpu = Context::with_options(options.features(features))?;
        if gpu.features().device_addresses {
            copy_page(&gpu, "by address", 32)?;
            // On some devices, this exceeds a binding too.
            copy_page(&gpu, "by address", 128)?;
        }
    }
    Ok(())
}
