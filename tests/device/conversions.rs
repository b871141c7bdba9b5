//! Conversions: exact arithmetic, what their chains cost, and what they refuse.

use restride::DType::{self, F8E4M3, F16, F32, I8, I32, U8};
use restride::{
    AffineOptions, Arguments, Batch, BlockFormat, Context, Fault, GatherOptions, Layout, Profile,
    Reduce, Result, Scales, ScatterOptions, Tensor, Value,
};

use crate::host::elements;
use crate::number_reference::{quantize, real, rounded, to_f32};
use crate::{
    GPU, SMALL_BINDINGS, SOFTWARE, bits, block_reference, fault, iota, open, run, run_with_stats,
};

fn zeros(gpu: &Context, dtype: DType, shape: &[usize]) -> Tensor {
    gpu.zeros(dtype, shape, Layout::Dense).unwrap()
}

/// An inverse that is one unit off moves a product across the tie that it is aimed at.
#[test]
fn a_scale_is_inverted_exactly() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut scales: Vec<_> =
        (0..200_000).map(|_| f32::from_bits(rng.u32(0x1000_0000..0x7000_0000))).collect();
    scales.extend([
        0.0,
        -0.0,
        1.0,
        f32::INFINITY,
        f32::NAN,
        f32::from_bits(0x3fff_ffff),
        f32::MIN_POSITIVE,
        2f32.powi(126),
    ]);
    let x: Vec<_> = scales
        .iter()
        .map(|scale| scale * (f32::from(rng.i8(..)) + 0.5))
        .map(|own| if own.is_normal() { own } else { 3.0 })
        .collect();
    let [given, scale] = [&x, &scales].map(|own| GPU.upload(own, [own.len()]).unwrap());
    let got = run::<u8>(&GPU, |batch| {
        batch.quantize(&given, &scale, I8).and_then(|y| batch.bitcast(y, U8))
    });
    for ((x, scale), got) in x.into_iter().zip(scales).zip(got) {
        assert_eq!(u64::from(got), quantize(x, scale, 0.0, I8), "{x} / {scale}");
    }
}

#[test]
fn affine_rounds_its_product_before_it_adds_and_keeps_a_nan_through_a_clamp() {
    let near_one = 1.0 + f32::EPSILON;
    let x = GPU.upload(&[near_one, f32::NAN, f32::INFINITY, -9.0], [4]).unwrap();
    let options =
        AffineOptions::new().scale(near_one).bias(-1.0 - 2.0 * f32::EPSILON).min(-3.0).max(5.0);
    let got = run::<f32>(&GPU, |batch| batch.affine(&x, options));
    assert!(got[1].is_nan() && [got[0], got[2], got[3]] == [0.0, 5.0, -3.0], "{got:?}");
    assert_eq!(run::<i8>(&GPU, |batch| batch.affine(&x, options.dtype(I8))), [0, 0, 5, -3]);
}

#[test]
fn every_byte_dequantizes_and_every_half_quantizes() {
    let all: Vec<u16> = (0..=u16::MAX).collect();
    let scale = GPU.upload(&[0.37f32], []).unwrap();
    for quantised in [I8, U8, F8E4M3, DType::F8E5M2] {
        for half in [F16, DType::BF16] {
            let bytes = GPU
                .upload_bytes(&Vec::from_iter(0..=u8::MAX), quantised, [256], Layout::Dense)
                .unwrap();
            let halves = GPU
                .upload_bytes(bytemuck::cast_slice(&all), half, [1 << 16], Layout::Dense)
                .unwrap();
            let check = |y: Tensor, expected: &dyn Fn(u64) -> u64| {
                for (source, got) in (0..).zip(elements(&y.to_bytes().unwrap(), y.dtype())) {
                    let [got, expected] = [got, expected(source)]
                        .map(|own| real(own, y.dtype()).unwrap_or(own as f64));
                    assert!(
                        got == expected || (got.is_nan() && expected.is_nan()),
                        "{source:x} gave {got} in {y:?}"
                    );
                }
            };
            let y = run_with_stats(&GPU, |batch| batch.dequantize(&bytes, &scale, half)).0;
            check(y, &|bits| rounded(to_f32(bits, quantised) * 0.37, 0.0, half));
            let y = run_with_stats(&GPU, |batch| batch.quantize(&halves, &scale, quantised)).0;
            check(y, &|bits| quantize(to_f32(bits, half), 0.37, 0.0, quantised));
        }
    }
}

#[test]
fn blocks_of_any_magnitude_encode_as_the_reference_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut block = |number: i32| {
        let scale = if number % 50 == 0 { 0.0 } else { 2f32.powi(number % 80 - 50) };
        // Whole numbers put many codes on a tie.
        [(); 32].map(|()| {
            0.0 + scale * if number % 3 == 0 { rng.i16(-254..=254).into() } else { rng.f32() - 0.3 }
        })
    };
    let values: Vec<f32> = (0..3000).flat_map(&mut block).collect();
    for &format in BlockFormat::ALL.iter().filter(|own| own.can_encode()) {
        let expected = values.chunks(32).flat_map(|own| block_reference::encode(own, format));
        for gpu in [&GPU, &SOFTWARE] {
            let x = gpu.upload(&values, [1000, 96]).unwrap();
            assert!(
                run::<u8>(gpu, |batch| batch.encode(&x, format)).into_iter().eq(expected.clone()),
                "{format}"
            );
        }
    }
}

#[test]
fn a_block_longer_than_a_workgroup_takes_has_one_scale() {
    for (gpu, length) in [(&GPU, 40_001), (&SMALL_BINDINGS, 66_000)] {
        let values: Vec<_> = (0..2 * length).map(|at| (at * 7919 % 100_003) as f32 - 3e4).collect();
        let (x, mut batch) = (gpu.upload(&values, [2, length]).unwrap(), gpu.batch());
        let (y, scale) = batch.quantize_dynamic(&x, i64::MAX, I8).unwrap();
        let [y, scale] = [y, scale].map(|own| batch.output(own).unwrap());
        batch.submit().unwrap().wait().unwrap();
        let scales: Vec<_> = values
            .chunks(length)
            .map(|row| row.iter().fold(0f32, |most, own| most.max(own.abs())) * (1.0 / 127.0))
            .collect();
        assert_eq!(bits(&scale.to_vec().unwrap()), bits(&scales));
        let expected =
            values.iter().enumerate().map(|(at, &own)| quantize(own, scales[at / length], 0.0, I8));
        assert!(elements(&y.to_bytes().unwrap(), I8).into_iter().eq(expected));
    }
}

/// The second cache is shorter, so it drops a token that the first takes.
#[test]
fn elements_and_scales_go_to_their_caches_in_one_dispatch() {
    let x = GPU.upload(&[127.0f32, 1.0, 254.0, 4.0, 508.0, -12.0, 5.0, 127.0], [4, 2]).unwrap();
    let (slots, cache, scales) = (
        GPU.upload(&[1, 2, 1, -1], [4]).unwrap(),
        zeros(&GPU, I8, &[3, 2]),
        zeros(&GPU, F32, &[2, 1]),
    );
    let mut batch = GPU.batch();
    let (y, scale) = batch.quantize_dynamic(&x, 2, I8).unwrap();
    store(&mut batch, &scales, &slots, scale)
        .and_then(|()| store(&mut batch, &cache, &slots, y))
        .unwrap();
    assert_eq!(batch.submit().unwrap().stats().dispatches, 1);
    assert_eq!(
        (cache.to_vec::<i8>().unwrap(), scales.to_vec::<f32>().unwrap()),
        (vec![0, 0, 127, -3, 127, 2], vec![0.0, 4.0])
    );
}

/// Builds a job for a number of tokens.
type Job = fn(&mut Batch, &Context, usize) -> Result<()>;

fn slots(gpu: &Context, count: usize) -> Result<Tensor> {
    gpu.upload(&iota(count), [count])
}

fn store(batch: &mut Batch, cache: &Tensor, slots: &Tensor, rows: Value) -> Result<()> {
    let options = ScatterOptions::from(Reduce::Replace).unique(slots.shape()[0] > 16);
    let y = batch.scatter(cache, slots, rows, 0, options)?;
    batch.write(y, cache)
}

fn gather(batch: &mut Batch, x: &Tensor, ids: &Tensor) -> Result<Value> {
    batch.gather(x, ids, 0, GatherOptions::new())
}

const JOBS: &[(&str, Job)] = &[
    ("quantised rows to heads", |batch, gpu, tokens| {
        let y = gather(batch, &zeros(gpu, U8, &[900, 3 * 144]), &slots(gpu, tokens)?)?;
        let y = batch.decode(y, BlockFormat::Q4K, F16)?;
        let y = batch.reshape(y, &[-1, 12, 64])?;
        batch.transpose(y, &[1, 0, 2]).and_then(|y| batch.output(y)).map(drop)
    }),
    ("rows of a decoded table", |batch, gpu, tokens| {
        let y = batch.decode(&zeros(gpu, U8, &[900, 24 * 34]), BlockFormat::Q8_0, F32)?;
        let y = batch.gather(y, &slots(gpu, tokens)?, 0, GatherOptions::new())?;
        batch.cast(y, F16).and_then(|y| batch.output(y)).map(drop)
    }),
    ("encoding into a cache", |batch, gpu, tokens| {
        let y = batch.encode(&zeros(gpu, F16, &[tokens, 4, 64]), BlockFormat::Q4_0)?;
        store(batch, &zeros(gpu, U8, &[900, 4, 36]), &slots(gpu, tokens)?, y)
    }),
    ("quantising into a cache", |batch, gpu, tokens| {
        let y = batch.quantize(
            &zeros(gpu, F16, &[tokens, 4, 64]),
            &zeros(gpu, F32, &[4, 1]),
            F8E4M3,
        )?;
        store(batch, &zeros(gpu, F8E4M3, &[900, 4, 64]), &slots(gpu, tokens)?, y)
    }),
    ("the same with a scale for each token", |batch, gpu, tokens| {
        let ((y, scale), slots) = (
            batch.quantize_dynamic(&zeros(gpu, F16, &[tokens, 4, 64]), 64, I8)?,
            slots(gpu, tokens)?,
        );
        store(batch, &zeros(gpu, I8, &[900, 4, 64]), &slots, y)?;
        store(batch, &zeros(gpu, F32, &[900, 4, 1]), &slots, scale)
    }),
    ("pages with their scales", |batch, gpu, tokens| {
        let pages = slots(gpu, tokens)?;
        let y = gather(batch, &zeros(gpu, I8, &[900, 16, 2, 64]), &pages)?;
        let scale = gather(batch, &zeros(gpu, F32, &[900, 16, 2, 1]), &pages)?;
        batch.dequantize(y, scale, F16).and_then(|y| batch.output(y)).map(drop)
    }),
    ("fp8 pages, widened and scaled", |batch, gpu, tokens| {
        let y = gather(batch, &zeros(gpu, F8E4M3, &[900, 16, 64]), &slots(gpu, tokens)?)?;
        let y =
            batch.cast(y, F32).and_then(|y| batch.affine(y, AffineOptions::new().scale(0.5)))?;
        batch.output(y).map(drop)
    }),
    ("a letterbox", |batch, gpu, tokens| {
        let y = batch.cast(&zeros(gpu, U8, &[tokens, 90, 3]), F32)?;
        let y = batch.pad(y, &[(4, 4), (0, 0), (0, 0)], 114)?;
        batch.affine(y, AffineOptions::new().scale(0.5)).and_then(|y| batch.output(y)).map(drop)
    }),
    ("weights in blocks", |batch, gpu, tokens| {
        let scale = zeros(gpu, F32, &[(tokens + 128).div_ceil(128), 3]);
        let y = batch.dequantize(
            &zeros(gpu, F8E4M3, &[tokens + 128, 384]),
            Scales::new(&scale).block(&[128, 128]),
            DType::BF16,
        )?;
        batch.output(y).map(drop)
    }),
    ("pixels", |batch, gpu, tokens| {
        let [scale, bias] = [(); 2].map(|()| zeros(gpu, F32, &[3]));
        let y = batch.affine(
            &zeros(gpu, U8, &[tokens + 60, 90, 3]),
            AffineOptions::new().scale(&scale).bias(&bias),
        )?;
        let y = batch.cast(y, F16).and_then(|y| batch.transpose(y, &[2, 0, 1]))?;
        batch.pad(y, &[(0, 0), (3, 3), (3, 3)], 0.5).and_then(|y| batch.output(y)).map(drop)
    }),
];

#[test]
fn a_job_is_one_dispatch_with_no_scratch_tensor_and_soon_compiles_nothing() {
    let gpu = open(Profile::Gpu, |_| {});
    for (name, job) in JOBS {
        let mut warm = 0;
        for (turn, tokens) in [3, 20, 256, 700, 7, 24, 512, 444].into_iter().enumerate() {
            let mut batch = gpu.batch();
            job(&mut batch, &gpu, tokens).unwrap();
            let (explained, stats) = (batch.explain(), batch.submit().unwrap().stats());
            assert!(
                (stats.dispatches, stats.transfers) == (1, 0) && stats.scratch_bytes <= 1024,
                "{name}: {explained}"
            );
            assert!(turn < 4 || gpu.pipeline_count() == warm, "{name}, {tokens} tokens");
            warm = gpu.pipeline_count();
        }
    }
}

#[test]
fn a_zero_point_costs_a_cache_no_scratch_tensor() {
    let values: Vec<_> = (0..8 * 512).map(|at| (at % 200) as f32).collect();
    let (x, cache) = (GPU.upload(&values, [8, 2, 256]).unwrap(), zeros(&GPU, U8, &[64, 2, 256]));
    let (scale, zero) =
        (GPU.upload(&[1.0f32, -1.0], [2, 1]).unwrap(), GPU.upload(&[3u8, 250], [2, 1]).unwrap());
    let (scales, ids) = (
        Scales::new(&scale).zero_point(&zero),
        GPU.upload(&[9, 8, 7, 60, 5, 4, 3, 2], [8]).unwrap(),
    );
    for gathers_first in [true, false] {
        let (y, stats) = run_with_stats(&GPU, |batch| {
            let y = batch.quantize(&x, scales.clone(), U8)?;
            store(batch, &cache, &ids, y)?;
            if gathers_first {
                return gather(batch, &cache, &ids)
                    .and_then(|y| batch.dequantize(y, scales.clone(), F32));
            }
            let y = batch.dequantize(&cache, scales.clone(), F32)?;
            batch.gather(y, &ids, 0, GatherOptions::new())
        });
        assert!(y.to_vec::<f32>().unwrap() == values && stats.scratch_bytes < 4096, "{stats:?}");
    }
}

#[test]
fn weighted_rows_are_summed_without_a_copy() {
    for count in [64, 4096] {
        let (rows, weights) = (zeros(&GPU, F16, &[count, 256]), zeros(&GPU, F32, &[count, 1]));
        let tokens =
            GPU.upload(&Vec::from_iter((0..count as i32).map(|at| at / 8)), [count, 1]).unwrap();
        let (_, stats) = run_with_stats(&GPU, |batch| {
            let y = batch.affine(&rows, AffineOptions::new().scale(&weights))?;
            batch.scatter_nd_filled([count / 8, 256], 0, &tokens, y, Reduce::Sum)
        });
        assert!(stats.scratch_bytes < 128 * count as u64, "{stats:?}");
    }
}

#[test]
fn a_length_that_calls_for_the_general_kernels_compiles_nothing() {
    let gpu = open(Profile::Gpu, |_| {});
    let values: Vec<_> = (0..6 * 96).map(|at| (at * at % 251) as f32 - 100.0).collect();
    let x = gpu.upload(&values, [6, 96]).unwrap();
    let other = gpu
        .upload(&[&[0.0], &values[..]].concat(), [1 + 6 * 96])
        .unwrap()
        .strided(1, [6, 96], [96, 1])
        .unwrap();
    let (ids, mut batch) = (gpu.upload(&[1u8, 0, 1, 1, 0, 9], [6, 1]).unwrap(), gpu.batch());
    let length = batch.length(6);
    let [rows, ids] = [&x, &ids].map(|own| batch.shorten(own, 0, length).unwrap());
    let blocks = batch.encode(rows, BlockFormat::Q5_1).unwrap();
    let (small, scale) = batch.quantize_dynamic(rows, 96, F8E4M3).unwrap();
    let weighted = batch.affine(rows, AffineOptions::new().scale(scale)).unwrap();
    let results = [
        batch.decode(blocks, BlockFormat::Q5_1, F32),
        batch.dequantize(small, scale, F32),
        batch.cast(rows, DType::I16),
        batch.scatter_nd_filled([2, 96], 0, ids, weighted, Reduce::Max),
    ];
    let downloads = results.map(|own| batch.download(own.unwrap()).unwrap());
    let (program, pipelines) = (batch.prepare().unwrap(), gpu.pipeline_count());
    // The other tensor is not aligned, so none of the fast kernels that were compiled can read it.
    let [fast, general] = [&x, &other]
        .map(|own| program.run_with(&Arguments::new().length(length, 5).tensor(&x, own)).unwrap());
    assert!(
        downloads.iter().all(|&own| fast.to_bytes(own).unwrap() == general.to_bytes(own).unwrap())
    );
    assert_eq!(gpu.pipeline_count(), pipelines);
}

#[test]
fn bad_arguments_are_named() {
    let [x, bytes, words, scale] = [(F32, 33), (U8, 35), (I32, 33), (F32, 2)]
        .map(|(dtype, width)| zeros(&GPU, dtype, &[2, width]));
    let mut batch = GPU.batch();
    for (result, message) in [
        (
            batch.decode(&bytes, BlockFormat::Q8_0, F32),
            "35 bytes, which are no whole number of q8_0 blocks of 34",
        ),
        (
            batch.encode(&x, BlockFormat::Q4_0),
            "33 values, which are no whole number of q4_0 blocks of 32",
        ),
        (batch.encode(&x, BlockFormat::Q4K), "q4_k can only be decoded"),
        (
            batch.quantize(&x, &scale, I8),
            "`scale` has shape [2, 2], which does not broadcast to [2, 33]",
        ),
        (
            batch.quantize(&x, Scales::new(&scale).block(&[1, 8]), I8),
            "does not broadcast to [2, 5]",
        ),
        (batch.quantize(&x, Scales::new(&scale).block(&[1, 0]), I8), "`block` is 0"),
        (batch.quantize(&x, Scales::new(&x).zero_point(&x), F8E4M3), "f8_e4m3 has no zero point"),
        (batch.quantize(&words, &x, I8), "`x` has type i32, but needs f32, f16 or bf16"),
        (batch.quantize_dynamic(&x, 4, U8).map(|(y, _)| y), "`dtype` has type u8"),
        (batch.affine(&x, AffineOptions::new().dtype(I32)), "an integer of 8 or 16 bits"),
    ] {
        let said = fault(result).to_string();
        assert!(said.contains(message), "{said}");
    }
    assert_eq!(fault(batch.affine(&x, AffineOptions::new().min(1.0).max(0.0))), Fault::EmptyRange);
}
