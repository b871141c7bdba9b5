//! Quantises distilgpt2's embedding table to Q8_0 on the device, then gathers and decodes rows of it in one dispatch.
//! It checks the blocks and the rows against the CPU, bit for bit.
//!
//!     cargo run --release --example quantised_embedding -- model.safetensors

use std::error::Error;

use restride::{BlockFormat, Context, DType, GatherOptions, Layout, f16};
use safetensors::SafeTensors;

const TABLE: &str = "transformer.wte.weight";
const FORMAT: BlockFormat = BlockFormat::Q8_0;
/// "Hello world, this is a test", and the table's first and last rows.
const TOKENS: [u16; 9] = [15496, 995, 11, 428, 318, 257, 1332, 0, 50256];

/// The quantised table, and the tokens' rows.
fn on_device(table: &[u8], shape: &[usize]) -> restride::Result<(Vec<u8>, Vec<f16>)> {
    let gpu = Context::new()?;
    let floats = gpu.upload_bytes(table, DType::F32, shape, Layout::Dense)?;
    let mut batch = gpu.batch();
    let blocks = batch.encode(&floats, FORMAT)?;
    let blocks = batch.output(blocks)?;
    batch.submit()?.wait()?;

    let (tokens, mut batch) = (gpu.upload(&TOKENS, [TOKENS.len()])?, gpu.batch());
    let rows = batch.gather(&blocks, &tokens, 0, GatherOptions::new())?;
    let rows = batch.decode(rows, FORMAT, DType::F16)?;
    let rows = batch.output(rows)?;
    print!("{}", batch.explain());
    batch.submit()?.wait()?;
    Ok((blocks.to_vec()?, rows.to_vec()?))
}

/// An f16 scale, and a signed byte for each value.
fn encode_on_cpu(values: &[f32]) -> Vec<u8> {
    let scale = values.iter().fold(0f32, |most, value| most.max(value.abs())) / 127.0;
    let factor = if scale == 0.0 { 0.0 } else { 1.0 / scale };
    let codes = values.iter().map(|value| (value * factor).round() as i8 as u8);
    f16::from_f32(scale).to_le_bytes().into_iter().chain(codes).collect()
}

fn decode_on_cpu(block: &[u8]) -> impl Iterator<Item = f16> {
    let scale = f16::from_le_bytes([block[0], block[1]]).to_f32();
    block[2..].iter().map(move |&code| f16::from_f32(scale * f32::from(code as i8)))
}

fn main() -> Result<(), Box<dyn Error>> {
    let path =
        std::env::args_os().nth(1).ok_or("give the path of distilgpt2's model.safetensors")?;
    let file = std::fs::read(path)?;
    let table = SafeTensors::deserialize(&file)?.tensor(TABLE)?;
    let (blocks, rows) = on_device(table.data(), table.shape())?;

    let values: Vec<f32> = bytemuck::pod_collect_to_vec(table.data());
    let expected: Vec<_> = values.chunks(FORMAT.block_len()).flat_map(encode_on_cpu).collect();
    let row_bytes = expected.len() / table.shape()[0];
    let chosen =
        TOKENS.iter().map(|&token| &expected[usize::from(token) * row_bytes..][..row_bytes]);
    let decoded = chosen.flat_map(|row| row.chunks(FORMAT.block_bytes())).flat_map(decode_on_cpu);
    if blocks != expected || !rows.into_iter().map(f16::to_bits).eq(decoded.map(f16::to_bits)) {
        return Err("the results differ from the CPU's".into());
    }
    println!(
        "{} MiB became {} MiB; the blocks and the rows match the CPU's",
        table.data().len() >> 20,
        blocks.len() >> 20
    );
    Ok(())
}
