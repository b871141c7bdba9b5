//! The model as one program. restride does all that lies between the four arithmetic kernels.

use restride::{
    AffineOptions, Arguments, Batch, BlockFormat, Bounds, Context, DType, Download, GatherOptions,
    Layout, Length, Program, Reduce, ScatterOptions, Submission, Tensor, Value, Variable,
};
use safetensors::SafeTensors;

use crate::kernels::Kernels;
use crate::scheduler::{PAGE, PAGES, PAGES_EACH, PROMPTS, Step};
use crate::{LAYERS, MAX_TOKENS, Result, SEQUENCES, VOCABULARY, WIDTH};

/// A token's key and value, in blocks of 32 values and 34 bytes.
pub const TOKEN_BYTES: usize = 2 * WIDTH / 32 * 34;
/// The columns of the schedule, which has a row for each running sequence. `NEXT` is where its sampled token goes.
const SEQUENCE: usize = 0;
const POSITION: usize = 1;
const NEXT: usize = 2;
const SLOT: usize = 4;
pub const FIRST_PAGE: usize = 5;
pub const COLUMNS: usize = FIRST_PAGE + PAGES_EACH;

pub struct Decoder {
    pub program: Program,
    /// Each sequence's prompt, and then what the device has sampled.
    pub tokens: Tensor,
    pub logits: Download,
    rows: Length,
    schedule: Variable,
    /// For each fork, the parent and the child, and the page to copy and its copy.
    forks: Length,
    forked: Variable,
}

impl Decoder {
    pub fn new(gpu: &Context, file: &SafeTensors) -> Result<Self> {
        let load = |name: &str| load(gpu, file, &format!("transformer.{name}"));
        let pair = |name: &str| {
            Result::Ok([load(&format!("{name}.weight"))?, load(&format!("{name}.bias"))?])
        };
        let (words, places) = (load("wte.weight")?, load("wpe.weight")?);
        let cache = gpu.zeros(DType::U8, [LAYERS, PAGES, PAGE * TOKEN_BYTES], Layout::Dense)?;
        let mut prompts = vec![0; SEQUENCES * MAX_TOKENS];
        for (tokens, (_, prompt)) in prompts.chunks_mut(MAX_TOKENS).zip(PROMPTS) {
            tokens[..prompt.len()].copy_from_slice(prompt);
        }
        let tokens = gpu.upload(&prompts, [SEQUENCES, MAX_TOKENS])?;

        let mut whole = gpu.batch();
        let (batch, unique) = (&mut whole, ScatterOptions::from(Reduce::Replace).unique(true));
        let (rows, forks) = (batch.length(SEQUENCES), batch.length(1));
        let schedule = batch.variable(&[0; SEQUENCES * COLUMNS], [SEQUENCES, COLUMNS])?;
        let forked = batch.variable(&[0; 4], [1, 4])?;
        let (running, kernels) =
            (batch.shorten(schedule, 0, rows)?, Kernels::new(gpu, batch, rows)?);

        // In a step with no fork, these dispatches have no workgroups.
        let new = batch.shorten(forked, 0, forks)?;
        for (tensor, axis, first) in [(&tokens, 0, 0), (&cache, 1, 2)] {
            let (from, to) = (column(batch, new, first)?, column(batch, new, first + 1)?);
            let copied = batch.gather(tensor, from, axis, GatherOptions::new())?;
            let written = batch.scatter(tensor, to, copied, axis, unique)?;
            batch.write(written, tensor)?;
        }

        let at = batch.slice(running, &[0, SEQUENCE as i64], &[-1, 2])?;
        let (ids, positions) = (batch.gather_nd(&tokens, at)?, column(batch, running, POSITION)?);
        let word = batch.gather(&words, ids, 0, GatherOptions::new().bounds(Bounds::Error))?;
        let place = batch.gather(&places, positions, 0, GatherOptions::new())?;
        let (mut x, slots) =
            (batch.affine(word, AffineOptions::new().bias(place))?, column(batch, running, SLOT)?);
        for layer in 0..LAYERS {
            let pair = |name: &str| pair(&format!("h.{layer}.{name}"));
            let cache = cache
                .window([layer, 0, 0], [1, PAGES, PAGE * TOKEN_BYTES])?
                .reshape([PAGES * PAGE, TOKEN_BYTES])?;
            let normal = kernels.normalise(batch, x, &pair("ln_1")?)?;
            let qkv = kernels.linear(batch, normal, &pair("attn.c_attn")?, false)?;

            // One dispatch cuts out the keys and values, quantises them, and writes them to their pages.
            let new = batch.slice(qkv, &[0, WIDTH as i64], &[])?;
            let new = batch.encode(new, BlockFormat::Q8_0)?;
            let written = batch.scatter(&cache, slots, new, 0, unique)?;
            batch.write(written, &cache)?;

            let mixed = kernels.attend(batch, qkv, &cache, running)?;
            let change = kernels.linear(batch, mixed, &pair("attn.c_proj")?, false)?;
            x = batch.affine(x, AffineOptions::new().bias(change))?;
            let normal = kernels.normalise(batch, x, &pair("ln_2")?)?;
            let hidden = kernels.linear(batch, normal, &pair("mlp.c_fc")?, true)?;
            let change = kernels.linear(batch, hidden, &pair("mlp.c_proj")?, false)?;
            x = batch.affine(x, AffineOptions::new().bias(change))?;
        }
        let normal = kernels.normalise(batch, x, &pair("ln_f")?)?;
        let padded = kernels.linear(batch, normal, &unembedding(&words)?, false)?;
        let logits = batch.slice(padded, &[], &[-1, VOCABULARY as i64])?;
        let sampled = kernels.sample(batch, logits, running)?;
        let next = batch.slice(running, &[0, NEXT as i64], &[-1, 2])?;
        let written = batch.scatter_nd(&tokens, next, sampled, unique)?;
        batch.write(written, &tokens)?;

        let logits = batch.download(logits)?;
        let program = whole.prepare()?;
        Ok(Self { program, tokens, logits, rows, schedule, forks, forked })
    }

    /// Starts a step. Nothing here waits, plans or records.
    pub fn start(&self, step: &Step) -> Result<Submission> {
        let mut schedule = [[0; COLUMNS]; SEQUENCES];
        for (columns, row) in schedule.iter_mut().zip(&step.rows) {
            // A token that is sampled inside the prompt goes out of range, and so nowhere.
            let next = if row.samples() { row.position + 1 } else { MAX_TOKENS };
            let slot = row.pages[row.position / PAGE] * PAGE + row.position % PAGE;
            let numbers = [row.sequence, row.position, row.sequence, next, slot]
                .into_iter()
                .chain(row.pages.iter().copied());
            columns.iter_mut().zip(numbers).for_each(|(column, number)| *column = number as i32);
        }
        let forked =
            step.fork.as_ref().map(|fork| [fork.parent, fork.child, fork.pages[0], fork.pages[1]]);
        let forked = forked.unwrap_or_default().map(|number| number as i32);
        let arguments = Arguments::new()
            .length(self.rows, step.rows.len())
            .variable(self.schedule, schedule.as_flattened())
            .length(self.forks, step.fork.iter().count())
            .variable(self.forked, &forked);
        Ok(self.program.run_with(&arguments)?)
    }
}

fn column(batch: &mut Batch, table: Value, column: usize) -> restride::Result<Value> {
    let column = batch.slice(table, &[0, column as i64], &[-1, 1])?;
    batch.reshape(column, &[-1])
}

/// A matrix becomes f16, and a vector stays f32.
fn load(gpu: &Context, file: &SafeTensors, name: &str) -> Result<Tensor> {
    let stored = file.tensor(name)?;
    let floats = gpu.upload_bytes(stored.data(), DType::F32, stored.shape(), Layout::Dense)?;
    if stored.shape().len() == 1 {
        return Ok(floats);
    }
    let mut batch = gpu.batch();
    let halves = batch.cast(&floats, DType::F16).and_then(|halves| batch.output(halves))?;
    Ok(batch.submit()?.wait().map(|()| halves)?)
}

/// The embedding as a linear layer, whose width is a multiple of 64.
fn unembedding(words: &Tensor) -> Result<[Tensor; 2]> {
    let (gpu, width) = (words.context(), VOCABULARY.next_multiple_of(64));
    let mut batch = gpu.batch();
    let padded = batch.pad(words, &[(0, (width - VOCABULARY) as i64), (0, 0)], 0)?;
    let weights = batch.transpose(padded, &[1, 0]).and_then(|weights| batch.output(weights))?;
    batch.submit()?.wait()?;
    Ok([weights, gpu.zeros(DType::F32, [width], Layout::Dense)?])
}
