//! The model of memory traffic, and the benchmarks' moves held to what a large GPU can hide.
#![allow(unsafe_code, reason = "the test brings a driver and kernels")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../benches/cases/mod.rs"]
mod cases;
#[allow(dead_code, reason = "the benchmark uses more of it")]
#[path = "../benches/image_jobs/jobs.rs"]
mod jobs;
mod strict_driver;

use restride::{
    Batch, Call, Context, DType, Filter, KernelOptions, Layout, Profile, Transfers, vk,
};

use cases::{CLASSES, CONVERSIONS, Case, Inputs, Variant, WORKLOADS};
use strict_driver::Traffic;

/// Memory over what is needed, then the second-level cache and the first over memory.
const LIMITS: [f64; 3] = [1.15, 1.5, 6.0];
const REDUCTION_LIMITS: [f64; 3] = [1.5, 1.5, 6.0];
/// About a mebibyte of output.
const SCALE: f64 = 1.0 / 8.0;

/// The moves that miss a limit, each held to what it has now. `docs/performance.md` says why.
const SHORTFALLS: &[(&str, [f64; 3])] = &[
    ("transpose_pad u8", [1.15, 1.5, 6.5]),
    ("im2col u8", [1.15, 1.5, 10.3]),
    ("im2col f16", [1.15, 1.5, 7.0]),
    ("im2col_cast u8", [1.15, 1.5, 6.2]),
    ("im2col_cast f32", [1.15, 1.5, 7.3]),
    ("scatter_columns u8", [1.15, 1.5, 9.9]),
    ("transpose_bytes u8 odd", [1.15, 1.5, 6.7]),
    ("transpose_pad u8 odd", [1.15, 1.6, 8.9]),
    ("transpose_pad f16 odd", [1.15, 1.5, 6.8]),
    ("transpose_pack u8 odd", [1.15, 1.5, 6.4]),
    ("im2col u8 odd", [1.15, 2.2, 15.1]),
    ("im2col f16 odd", [1.15, 1.9, 9.6]),
    ("im2col f32 odd", [1.15, 1.7, 6.5]),
    ("im2col_cast u8 odd", [1.15, 1.7, 8.0]),
    ("im2col_cast f16 odd", [1.15, 1.7, 6.8]),
    ("im2col_cast f32 odd", [1.15, 2.1, 9.7]),
    ("patches u8 odd", [1.15, 1.5, 7.0]),
    ("scatter_columns u8 odd", [1.15, 1.7, 17.0]),
    ("scatter_columns f16 odd", [1.15, 1.5, 8.9]),
    ("small_ops", [1.15, 2.2, 6.0]),
    ("scatter_1024_bins", [1.5, 1.5, 6.9]),
];

fn open() -> Context {
    let gpu = strict_driver::open(Profile::Gpu, |_| {});
    strict_driver::allow_races(true);
    gpu
}

/// Of two workgroups of 64, in which invocation `i` runs `body`. `words` and `chunks` are a tensor that it reads.
fn traffic_of(body: &str) -> [u64; 3] {
    let source = format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer Words {{ uint words[]; }};
        layout(binding = 0) readonly buffer Chunks {{ uvec4 chunks[]; }};
        layout(binding = 1) buffer To {{ uint to[]; }};
        shared uint tile[2048];
        void main() {{ uint t = gl_LocalInvocationID.x, i = 64 * gl_WorkGroupID.x + t; {body} }}"
    );
    let (gpu, kind) = (open(), shaderc::ShaderKind::Compute);
    let spirv = shaderc::Compiler::new()
        .unwrap()
        .compile_into_spirv(&source, kind, "", "main", None)
        .unwrap();
    let [from, to] = [0; 2].map(|_| gpu.zeros(DType::U32, [4096], Layout::Dense).unwrap());
    let mut batch = gpu.batch();
    // SAFETY: the shader needs no feature, and each body stays inside both tensors.
    unsafe {
        let kernel = gpu.kernel(&KernelOptions::new(spirv.as_binary(), 2)).unwrap();
        batch.dispatch(Call::new(&kernel).read(&from).write(&to).workgroups(2, 1, 1)).unwrap();
    }
    let Traffic { dram_bytes, l2_bytes, l1_bytes } = strict_driver::traffic(&gpu, batch).unwrap();
    [dram_bytes, l2_bytes, l1_bytes]
}

#[test]
fn kernels_whose_counts_are_known() {
    for (body, expected) in [
        ("to[i] = words[i];", [1024, 1024, 1024]),
        // A warp's load spans five sectors and two lines, and the workgroups share a sector.
        ("to[i] = words[i + 1];", [1056, 1088, 1536]),
        ("to[i] = words[32 * i];", [4608, 4608, 128 * 128 + 512]),
        ("to[i] = words[0];", [544, 576, 1024]),
        ("uvec4 c = chunks[i]; to[i] = c.x + c.y + c.z + c.w;", [2560, 2560, 2560]),
        // Each store counts in the caches, but memory sees a sector once.
        ("for (uint k = 0; k < 2; k++) to[2 * i + k] = k;", [1024, 2048, 2048]),
        ("atomicAdd(to[0], 1);", [32, 128, 512]),
        // The nth times of a warp's invocations are one request, however they came there.
        ("for (uint k = 0; k < 2; k++) if (k == t % 2) to[i] = k;", [512, 512, 512]),
        ("tile[t] = t; barrier(); to[i] = tile[0];", [512, 512, 1536]),
        ("tile[32 * t] = t; barrier(); to[i] = tile[2 * t];", [512, 512, 4 * 128 * (32 + 2 + 1)]),
    ] {
        assert_eq!(traffic_of(body), expected, "{body}");
    }
}

#[test]
fn a_copy_counts_twice_and_a_fill_once() {
    let gpu = open();
    let (x, mut batch) = (gpu.upload(&[0u8; 4096], [4096]).unwrap(), gpu.batch());
    batch.set_transfers(Transfers::Prefer);
    batch.output(&x).unwrap();
    batch.full(DType::U8, [512], Layout::Dense, 1).and_then(|y| batch.output(y)).unwrap();
    let bytes = 2 * 4096 + 512;
    assert_eq!(
        strict_driver::traffic(&gpu, batch),
        Ok(Traffic { dram_bytes: bytes, l2_bytes: bytes, l1_bytes: bytes })
    );
}

/// What is wrong with a case's traffic, if anything.
fn miss(gpu: &Context, name: &str, case: Case, limits: [f64; 3]) -> Option<String> {
    let mut batch = gpu.batch();
    let outputs = (case.build)(&mut batch).unwrap();
    let Traffic { dram_bytes, l2_bytes, l1_bytes } = strict_driver::traffic(gpu, batch).unwrap();
    let needed = case.needed_bytes(&outputs) as u64;
    assert!(case.is_right(outputs).unwrap(), "{name}");
    let ratios = [(dram_bytes, needed), (l2_bytes, dram_bytes), (l1_bytes, dram_bytes)]
        .map(|(a, b)| a as f64 / b as f64);
    println!("{name}: {ratios:.2?}");
    let limits =
        SHORTFALLS.iter().find(|(own, _)| *own == name).map_or(limits, |(_, limits)| *limits);
    ratios
        .iter()
        .zip(limits)
        .any(|(&ratio, limit)| ratio > limit)
        .then(|| format!("{name}: {ratios:.2?}"))
}

#[test]
fn workloads_stay_within_the_limits() {
    // One reads a sector for each element, one is unfused on purpose, and this driver has no float atomics.
    let is_held = |name: &&str| {
        !["gather_points", "chain_window_unfused", "scatter_sum_unordered"].contains(name)
    };
    let reductions =
        CLASSES.iter().map(|(name, ..)| *name).skip_while(|&name| name != "count_bins");
    let miss = |name: &str| {
        let gpu = open();
        let is_reduction =
            name.contains("scatter") && name != "scatter_rows" || name == "count_bins";
        let scale = if name.starts_with("packed_scatter") {
            1.0
        } else if is_reduction {
            2.0 * SCALE
        } else {
            SCALE
        };
        let case = cases::by_name(name, &mut Inputs::new(&gpu, scale))?.unwrap();
        miss(&gpu, name, case, if is_reduction { REDUCTION_LIMITS } else { LIMITS })
    };
    let misses: Vec<_> = WORKLOADS
        .iter()
        .map(|(name, _)| *name)
        .filter(is_held)
        .chain(reductions)
        .filter_map(miss)
        .collect();
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn conversions_stay_within_the_limits() {
    let miss = |&(name, case): &(&str, fn(&mut Inputs) -> restride::Result<Case>)| {
        let (gpu, limits) =
            (open(), if name == "combine_experts" { REDUCTION_LIMITS } else { LIMITS });
        miss(&gpu, name, case(&mut Inputs::new(&gpu, SCALE)).unwrap(), limits)
    };
    let misses: Vec<_> = CONVERSIONS.iter().filter_map(miss).collect();
    assert!(misses.is_empty(), "{misses:#?}");
}

/// The model has an image's texels row by row, and no texture unit, so only memory and the second-level cache are held.
#[test]
fn image_jobs_touch_only_the_texels_that_they_need() {
    use vk::{Format, ImageLayout, ImageUsageFlags as Usage};
    let gpu = strict_driver::guest(|_| {});
    strict_driver::allow_races(true);
    let image = |format, size @ [width, height]: [u32; 2], bytes: u32, layout| {
        let texels = vec![0; (width * height * bytes) as usize];
        strict_driver::Image::new(format, size, &texels, layout, Usage::SAMPLED | Usage::STORAGE)
            .lend(&gpu)
    };
    let sampled =
        |format, size, bytes| image(format, size, bytes, ImageLayout::SHADER_READ_ONLY_OPTIMAL);
    let (hdr, small, pixels) = (Format::R16G16B16A16_SFLOAT, [256, 64], 256 * 64);
    let (frame, target) =
        (sampled(hdr, [1600, 200], 8), image(hdr, small, 8, ImageLayout::GENERAL));
    let layers = [(hdr, 8), (Format::D32_SFLOAT, 4), (Format::R16G16_SFLOAT, 4)]
        .map(|(format, bytes)| sampled(format, small, bytes));
    let boxes =
        gpu.upload(&[8.0f32, 16.0, 136.0, 144.0, 50.0, 900.0, 114.0, 964.0], [2, 4]).unwrap();
    let planes = gpu.zeros(DType::F16, [1, 12, 32, 128], Layout::Dense).unwrap();

    let check = |name: &str, needed: u64, job: &dyn Fn(&mut Batch) -> restride::Result<()>| {
        let mut batch = gpu.batch();
        job(&mut batch).unwrap();
        let Traffic { dram_bytes, l2_bytes, .. } = strict_driver::traffic(&gpu, batch).unwrap();
        let ratios = [dram_bytes as f64 / needed as f64, l2_bytes as f64 / dram_bytes as f64];
        println!("{name}: {ratios:.2?}");
        assert!(ratios[0] <= LIMITS[0] && ratios[1] <= LIMITS[1], "{name}: {ratios:.2?}");
    };
    let output = |batch: &mut Batch, y| batch.output(y).map(drop);
    // It shrinks to 80 rows, each of which takes one row of the frame, or two.
    for (filter, rows) in [(Filter::Nearest, 80), (Filter::Linear, 160)] {
        let job = |batch: &mut Batch| {
            jobs::letterbox(batch, &frame, filter).and_then(|y| output(batch, y))
        };
        check("letterbox", rows * 1600 * 8 + 640 * 640 * 6, &job);
    }
    check("crops", (128 * 128 + 64 * 64) * 8 + 2 * 64 * 64 * 6, &|batch| {
        jobs::crops(batch, &frame, &boxes).and_then(|y| output(batch, y))
    });
    check("stack", pixels * (16 + 16), &|batch| {
        jobs::stack(batch, layers.each_ref()).and_then(|y| output(batch, y))
    });
    check("shuffle", pixels * (6 + 8), &|batch| jobs::shuffle(batch, &planes, &target));
}

fn classes_stay_within_the_limits(odd: usize) {
    let mut misses = Vec::new();
    let moves = CLASSES.iter().take_while(|(name, ..)| *name != "count_bins");
    for (name, _, class) in moves.filter(|(name, ..)| *name != "transpose_odd") {
        for variant in Variant::all().filter(|own| own.odd == odd) {
            let gpu = match *name {
                "gather_large_table" => {
                    strict_driver::open(Profile::Gpu, |limits| limits.max_binding_bytes = 1 << 20)
                }
                _ => open(),
            };
            let case = class(&mut Inputs::new(&gpu, SCALE), variant).unwrap();
            misses.extend(miss(
                &gpu,
                &format!("{name} {}{}", variant.dtype, ["", " odd"][odd]),
                case,
                LIMITS,
            ));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn exhaustive_classes_stay_within_the_limits_with_even_lengths() {
    classes_stay_within_the_limits(0);
}

#[test]
fn exhaustive_classes_stay_within_the_limits_with_odd_lengths() {
    classes_stay_within_the_limits(1);
}
