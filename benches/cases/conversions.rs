//! Conversions as engines use them: quantised tables, caches and weights, a model's pixels, and a mixture of experts.

use restride::DType::{self, BF16, F8E4M3, F16, F32, I8, U8};
use restride::Layout::Dense;
use restride::{
    AffineOptions, Batch, BlockFormat, Call, GatherOptions, KernelOptions, Reduce, Result, Scales,
    ScatterOptions, Value, bf16, f16,
};

use super::workloads::Workload;
use super::{Case, Data, Inputs, block_reference};

const WIDTH: usize = 768;
const TOKENS: usize = 4096;

fn bits_of(value: f32, dtype: DType) -> u32 {
    match dtype {
        F16 => f16::from_f32(value).to_bits().into(),
        BF16 => bf16::from_f32(value).to_bits().into(),
        _ => value.to_bits(),
    }
}

fn value_of(x: &Data, at: &[usize]) -> f32 {
    match (x.tensor.dtype(), x.at(at)) {
        (F16, bits) => f16::from_bits(bits as u16).to_f32(),
        (F8E4M3, bits) => restride::F8E4M3::from_bits(bits as u8).to_f32(),
        (I8, bits) => (bits as i8).into(),
        (U8, bits) => bits as f32,
        (_, bits) => f32::from_bits(bits),
    }
}

fn row_of(ids: &Data, at: usize) -> usize {
    ids.at(&[at, 0]) as usize
}

fn row_bytes(format: BlockFormat) -> usize {
    WIDTH / format.block_len() * format.block_bytes()
}

/// Rows of a quantised table. `op` gathers and decodes them.
fn decoded(
    inputs: &mut Inputs,
    format: BlockFormat,
    dtype: DType,
    op: impl Fn(&mut Batch, &[Data; 2]) -> Result<Value> + 'static,
) -> Result<Case> {
    let (rows, count, bytes) = (inputs.scaled(32_000), inputs.scaled(TOKENS), row_bytes(format));
    let table = inputs.edited(U8, &[rows, bytes], |all| {
        block_reference::tame(all, format);
        // A scale of three bits makes each value an exact f16, so a shader's own conversion gives the same.
        all.chunks_mut(format.block_bytes())
            .filter(|_| dtype == F16)
            .for_each(|block| block[0] = 0);
    })?;
    let expected = move |[table, ids]: &[Data; 2], at: &[usize]| {
        let start = row_of(ids, at[0]) * bytes + at[1] / format.block_len() * format.block_bytes();
        bits_of(
            block_reference::decode(&table.bytes[start..], format, at[1] % format.block_len()),
            dtype,
        )
    };
    Ok(Case::new([table, inputs.distinct(count, rows)?], op, expected)?
        .needing(count * (bytes + WIDTH * dtype.size())))
}

fn decode(inputs: &mut Inputs, format: BlockFormat, dtype: DType) -> Result<Case> {
    decoded(inputs, format, dtype, move |batch, [table, ids]| {
        batch.gather_nd(&table.tensor, &ids.tensor).and_then(|y| batch.decode(y, format, dtype))
    })
}

/// What a user would write for `q8_rows` alone: a workgroup for each row, and an invocation for each block.
const Q8_ROWS: &str = "#version 450
layout(local_size_x = 24) in;
layout(binding = 0) readonly buffer Table { uint table[]; };
layout(binding = 1) readonly buffer Ids { uint ids[]; };
layout(binding = 2) writeonly buffer Rows { uint rows[]; };
uint load_pair(uint at) { return table[at >> 1] >> 16 * (at & 1); }
void main() {
    uint block = 17 * (24 * ids[gl_WorkGroupID.x] + gl_LocalInvocationID.x);
    float scale = unpackHalf2x16(load_pair(block)).x;
    for (uint pair = 0; pair < 16; pair++) {
        ivec2 codes = ivec2(load_pair(block + 1 + pair)) << ivec2(24, 16) >> 24;
        rows[16 * gl_GlobalInvocationID.x + pair] = packHalf2x16(scale * vec2(codes));
    }
}";

#[allow(unsafe_code, reason = "the baseline is a kernel of its own")]
pub fn q8_rows_by_own_shader(inputs: &mut Inputs) -> Result<Case> {
    let compiled = shaderc::Compiler::new().and_then(|own| {
        own.compile_into_spirv(Q8_ROWS, shaderc::ShaderKind::Compute, "", "main", None)
    });
    let spirv = compiled.expect("the shader compiles");
    // SAFETY: the shader needs no feature, and has three bindings.
    let kernel = unsafe { inputs.gpu.kernel(&KernelOptions::new(spirv.as_binary(), 3)) }?;
    decoded(inputs, BlockFormat::Q8_0, F16, move |batch, [table, ids]| {
        let count = ids.tensor.shape()[0];
        let call = Call::new(&kernel)
            .read(&table.tensor)
            .read(&ids.tensor)
            .result(F16, [count as i64, WIDTH as i64]);
        // SAFETY: each index is in range, and each workgroup fills one row of the result.
        Ok(unsafe { batch.dispatch(call.workgroups(count as i64, 1, 1)) }?[0])
    })
}

/// Tokens go to their slots in caches, in place. `convert` gives the rows for each of the caches, and `expected` an
/// element of one from its token.
fn cached(
    inputs: &mut Inputs,
    (dtype, caches): (DType, &[(DType, usize)]),
    convert: impl Fn(&mut Batch, &Data) -> Result<Vec<Value>> + 'static,
    expected: impl Fn(&[f32], usize, usize) -> u32 + 'static,
) -> Result<Case> {
    let count = inputs.scaled(TOKENS);
    let x = std::rc::Rc::new(inputs.data(dtype, &[count, WIDTH], Dense)?);
    let (slots, mut tokens) = (inputs.distinct(count, 2 * count)?, vec![None; 2 * count]);
    (0..count)
        .filter(|_| inputs.has_data)
        .for_each(|token| tokens[row_of(&slots, token)] = Some(token));
    let needed = count
        * (WIDTH * dtype.size()
            + caches.iter().map(|(dtype, width)| dtype.size() * width).sum::<usize>());
    let caches = caches
        .iter()
        .map(|&(dtype, width)| inputs.data(dtype, &[2 * count, width], Dense))
        .collect::<Result<Vec<_>>>()?;
    let (tensors, rows): (Vec<_>, _) =
        (caches.iter().map(|own| own.tensor.clone()).collect(), x.clone());
    let build = move |batch: &mut Batch| {
        for (cache, y) in tensors.iter().zip(convert(batch, &rows)?) {
            let y = batch.scatter_nd(
                cache,
                &slots.tensor,
                y,
                ScatterOptions::from(Reduce::Replace).unique(true),
            )?;
            batch.write(y, cache)?;
        }
        Ok(tensors.clone())
    };
    let values: Vec<_> = (0..x.bytes.len() / dtype.size())
        .map(|at| value_of(&x, &[at / WIDTH, at % WIDTH]))
        .collect();
    let expected = move |cache: usize, at: &[usize]| match tokens[at[0]] {
        Some(token) => expected(&values[token * WIDTH..][..WIDTH], cache, at[1]),
        None => caches[cache].at(at),
    };
    Ok(Case { build: Box::new(build), expected: Box::new(expected), needed_bytes: Some(needed) })
}

fn encode(inputs: &mut Inputs, format: BlockFormat) -> Result<Case> {
    let bytes = format.block_bytes();
    cached(
        inputs,
        (F32, &[(U8, row_bytes(format))]),
        move |batch, x| Ok(vec![batch.encode(&x.tensor, format)?]),
        move |row, _, at| {
            block_reference::encode(&row[at / bytes * 32..][..32], format)[at % bytes].into()
        },
    )
}

fn quantize_fp8(inputs: &mut Inputs) -> Result<Case> {
    let scale = inputs.gpu.upload(&[0.01f32], [])?;
    cached(
        inputs,
        (F16, &[(F8E4M3, WIDTH)]),
        move |batch, x| Ok(vec![batch.quantize(&x.tensor, &scale, F8E4M3)?]),
        |row, _, at| restride::F8E4M3::from_f32(row[at] * (1.0 / 0.01f32)).to_bits().into(),
    )
}

/// A scale for each head of 128.
fn quantize_dynamic(inputs: &mut Inputs) -> Result<Case> {
    let scale = |row: &[f32], head: usize| {
        row[128 * head..][..128].iter().fold(0f32, |most, own| most.max(own.abs())) * (1.0 / 127.0)
    };
    cached(
        inputs,
        (F16, &[(I8, WIDTH), (F32, WIDTH / 128)]),
        |batch, x| batch.quantize_dynamic(&x.tensor, 128, I8).map(|(y, scale)| vec![y, scale]),
        move |row, cache, at| match cache {
            0 => u32::from((row[at] * (1.0 / scale(row, at / 128))).round_ties_even() as i8 as u8),
            _ => scale(row, at).to_bits(),
        },
    )
}

fn dequantize_pages(inputs: &mut Inputs) -> Result<Case> {
    let count = inputs.scaled(256);
    let data = [
        inputs.data(I8, &[2 * count, 96, 128], Dense)?,
        inputs.data(F32, &[2 * count, 96, 1], Dense)?,
        inputs.distinct(count, 2 * count)?,
    ];
    let op = |batch: &mut Batch, [cache, scales, pages]: &[Data; 3]| {
        let pages = batch.reshape(&pages.tensor, &[-1])?;
        let [x, scale] =
            [cache, scales].map(|own| batch.gather(&own.tensor, pages, 0, GatherOptions::new()));
        batch.dequantize(x?, scale?, F16)
    };
    let expected = |[cache, scales, pages]: &[Data; 3], at: &[usize]| {
        let page = row_of(pages, at[0]);
        bits_of(value_of(cache, &[page, at[1], at[2]]) * value_of(scales, &[page, at[1], 0]), F16)
    };
    Ok(Case::new(data, op, expected)?.needing(count * 96 * (3 * 128 + 4)))
}

fn dequantize_weights(inputs: &mut Inputs) -> Result<Case> {
    let rows = inputs.scaled(16) * 128;
    let weights = inputs
        .edited(F8E4M3, &[rows, 1536], |all| all.iter_mut().for_each(|byte| *byte &= !0x40))?;
    let op = |batch: &mut Batch, [x, scale]: &[Data; 2]| {
        batch.dequantize(&x.tensor, Scales::new(&scale.tensor).block(&[128, 128]), BF16)
    };
    let expected = |[x, scale]: &[Data; 2], at: &[usize]| {
        bits_of(value_of(x, at) * value_of(scale, &[at[0] / 128, at[1] / 128]), BF16)
    };
    Ok(Case::new([weights, inputs.data(F32, &[rows / 128, 12], Dense)?], op, expected)?
        .needing(3 * rows * 1536))
}

fn normalise_pixels(inputs: &mut Inputs) -> Result<Case> {
    let rows = inputs.scaled(1080);
    let data = [
        inputs.data(U8, &[rows, 1280, 3], Dense)?,
        inputs.data(F32, &[3], Dense)?,
        inputs.data(F32, &[3], Dense)?,
    ];
    let op = |batch: &mut Batch, [x, scale, bias]: &[Data; 3]| {
        let y = batch.affine(
            &x.tensor,
            AffineOptions::new().scale(&scale.tensor).bias(&bias.tensor).dtype(F16),
        )?;
        batch.transpose(y, &[2, 0, 1]).and_then(|y| batch.pad(y, &[(0, 0), (4, 4), (16, 16)], 0))
    };
    let expected = move |[x, scale, bias]: &[Data; 3], at: &[usize]| {
        let pixel = [at[1].wrapping_sub(4), at[2].wrapping_sub(16), at[0]];
        let value = || {
            bits_of(value_of(x, &pixel) * value_of(scale, &at[..1]) + value_of(bias, &at[..1]), F16)
        };
        if pixel[0] < rows && pixel[1] < 1280 { value() } else { 0 }
    };
    Ok(Case::new(data, op, expected)?.needing(3 * (rows * 1280 + 2 * (rows + 8) * 1312)))
}

/// Eight experts' rows for each token.
fn combine_experts(inputs: &mut Inputs) -> Result<Case> {
    let tokens = inputs.scaled(512);
    let ids: Vec<_> = (0..8 * tokens).map(|row| (row % tokens) as u32).collect();
    let data = [
        inputs.data(F32, &[8 * tokens, WIDTH], Dense)?,
        inputs.data(F32, &[8 * tokens, 1], Dense)?,
        inputs.tuples(&ids, 1)?,
    ];
    let op = move |batch: &mut Batch, [rows, weights, ids]: &[Data; 3]| {
        let y = batch.affine(&rows.tensor, AffineOptions::new().scale(&weights.tensor))?;
        batch.scatter_nd_filled([tokens, WIDTH], 0, &ids.tensor, y, Reduce::Sum)
    };
    let expected = move |[rows, weights, _]: &[Data; 3], at: &[usize]| {
        let own = (at[0]..8 * tokens).step_by(tokens);
        own.map(|row| value_of(rows, &[row, at[1]]) * value_of(weights, &[row, 0]))
            .sum::<f32>()
            .to_bits()
    };
    Ok(Case::new(data, op, expected)?.needing(4 * 9 * tokens * WIDTH))
}

pub const CONVERSIONS: &[(&str, Workload)] = &[
    ("decode_q8_0", |i| decode(i, BlockFormat::Q8_0, F32)),
    ("decode_q4_k", |i| decode(i, BlockFormat::Q4K, F32)),
    ("decode_q6_k", |i| decode(i, BlockFormat::Q6K, F32)),
    ("encode_q8_0", |i| encode(i, BlockFormat::Q8_0)),
    ("encode_q4_0", |i| encode(i, BlockFormat::Q4_0)),
    ("q8_rows", |i| decode(i, BlockFormat::Q8_0, F16)),
    ("quantize_fp8", quantize_fp8),
    ("quantize_dynamic", quantize_dynamic),
    ("dequantize_pages", dequantize_pages),
    ("dequantize_weights", dequantize_weights),
    ("normalise_pixels", normalise_pixels),
    ("combine_experts", combine_experts),
];
