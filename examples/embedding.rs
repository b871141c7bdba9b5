//! Looks up tokens in distilgpt2's 147 MiB embedding table, pads the sequence, splits it into heads,
//! and writes each head into a paged cache. Then it checks every bit against the CPU.
//!
//!     cargo run --release --example embedding -- model.safetensors

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use restride::{Context, DType, Layout, Reduce};
use safetensors::{Dtype, SafeTensors};

const TABLE: &str = "transformer.wte.weight";
/// "Hello world, this is a test", and tokens from either end of the table, which no single 128 MiB
/// binding reaches.
const TOKENS: [i32; 10] = [15496, 995, 11, 428, 318, 257, 1332, 0, 43691, 50256];
const PADDED_LENGTH: usize = 16;
const HEADS: usize = 12;
const HEAD_WIDTH: usize = 64;
const WIDTH: usize = HEADS * HEAD_WIDTH;
const CACHE_SLOTS: usize = 64;

/// Where a position of the sequence lives in the cache.
fn slot(position: usize) -> usize {
    (5 + 7 * position) % CACHE_SLOTS
}

/// The cache, `[HEADS, CACHE_SLOTS, HEAD_WIDTH]`, as bytes.
fn on_device(table: &[u8], shape: &[usize]) -> restride::Result<Vec<u8>> {
    let gpu = Context::new()?;
    println!("device: {}", gpu.device().name);
    let table = gpu.upload_bytes(table, DType::F32, shape, Layout::Dense)?;
    let tokens = gpu.upload(&TOKENS, [TOKENS.len(), 1])?;
    let cache = gpu.zeros(DType::F32, [HEADS, CACHE_SLOTS, HEAD_WIDTH], Layout::Dense)?;
    let places_of = |head| {
        let places: Vec<i32> =
            (0..PADDED_LENGTH).flat_map(|position| [head, slot(position) as i32]).collect();
        gpu.upload(&places, [PADDED_LENGTH, 1, 2])
    };
    let places = (0..HEADS as i32).map(places_of).collect::<restride::Result<Vec<_>>>()?;

    for run in ["first run, which compiles", "second run"] {
        let start = Instant::now();
        let mut batch = gpu.batch();
        let rows = batch.gather_nd(&table, &tokens)?;
        let padded = batch.pad(
            rows,
            &[(0, (PADDED_LENGTH - TOKENS.len()) as i64), (0, 0)],
            f32::NEG_INFINITY,
        )?;
        let heads = batch.reshape(padded, &[-1, HEADS as i64, HEAD_WIDTH as i64])?;
        for (head, places) in (0..).zip(&places) {
            let updates = batch.slice(heads, &[0, head], &[-1, 1])?;
            let updated = batch.scatter_nd(&cache, places, updates, Reduce::Replace)?;
            batch.write(updated, &cache)?;
        }
        let submission = batch.submit()?;
        submission.wait()?;
        println!("{run}: {:.2?}, {:?}", start.elapsed(), submission.stats());
    }
    cache.to_bytes()
}

fn on_cpu(table: &[u8]) -> Vec<u8> {
    let mut cache = vec![0; 4 * HEADS * CACHE_SLOTS * HEAD_WIDTH];
    let padding = f32::NEG_INFINITY.to_le_bytes().repeat(WIDTH);
    for position in 0..PADDED_LENGTH {
        let row = TOKENS
            .get(position)
            .map_or(&padding[..], |&token| &table[4 * WIDTH * token as usize..][..4 * WIDTH]);
        for (head, values) in row.chunks(4 * HEAD_WIDTH).enumerate() {
            cache[4 * HEAD_WIDTH * (head * CACHE_SLOTS + slot(position))..][..values.len()]
                .copy_from_slice(values);
        }
    }
    cache
}

fn compare() -> Result<(), Box<dyn Error>> {
    let path =
        std::env::args_os().nth(1).ok_or("give the path of distilgpt2's model.safetensors")?;
    let file = std::fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    let table = SafeTensors::deserialize(&file)?.tensor(TABLE)?;
    if (table.dtype(), table.shape()) != (Dtype::F32, &[50257, WIDTH]) {
        return Err(format!("{TABLE} is not GPT-2's").into());
    }
    if on_device(table.data(), table.shape())? != on_cpu(table.data()) {
        return Err("the cache differs from the CPU's".into());
    }
    println!("the cache matches the CPU's, bit for bit");
    Ok(())
}

fn main() -> ExitCode {
    compare()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
