//! Tests that run the shaders, under validation with synchronisation checks. They fail without a device.
#![allow(unsafe_code, reason = "tests play the host, and bring kernels of their own")]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod block_reference;
mod borrowed;
mod case;
mod casts;
mod conversions;
mod edge_cases;
mod engine;
mod errors;
mod export;
mod fast_paths;
mod faults;
mod following;
mod following_cases;
mod fusion;
mod guest;
mod host;
mod image_formats;
mod image_sizes;
mod images;
mod in_flight;
mod kernel_operands;
mod large_tables;
mod lengths;
mod loader;
mod loading;
mod number_reference;
mod overhead;
mod own_kernels;
mod programs;
mod property;
mod random_conversions;
mod random_family;
mod random_ops;
mod random_routing;
mod real_devices;
mod reference;
mod replay;
mod resizes;
mod routing;
mod rules;
mod runtime;
mod scatter;
mod scratch;
mod seeds;
mod software;
#[path = "../strict_driver/mod.rs"]
mod strict_driver;
mod tensorflow_js;
mod views;

use std::sync::LazyLock;

use restride::{
    Batch, Context, ContextOptions, DeviceChoice, Element, Error, Fault, Limits, Profile, Stats,
    Tensor, Value,
};

fn options(profile: Profile, shrink: impl FnOnce(&mut Limits)) -> ContextOptions {
    let best = restride::devices().unwrap().into_iter().min_by_key(|device| device.kind).unwrap();
    let mut limits = best.limits;
    shrink(&mut limits);
    ContextOptions::new()
        .device(DeviceChoice::Index(best.index))
        .profile(profile)
        .limits(limits)
        .validate(true)
}

fn open(profile: Profile, shrink: impl FnOnce(&mut Limits)) -> Context {
    Context::with_options(options(profile, shrink)).unwrap()
}

/// A context that plans as for a software driver, on any device.
fn open_as_software(shrink: impl FnOnce(&mut Limits)) -> Context {
    // SAFETY: the function passes every call on to the system's loader.
    Context::with_options(unsafe {
        options(Profile::Auto, shrink).loader(software::instance_function)
    })
    .unwrap()
}

static SOFTWARE: LazyLock<Context> = LazyLock::new(|| open_as_software(|_| {}));
static AUTO: LazyLock<Context> = LazyLock::new(|| open(Profile::Auto, |_| {}));
static GPU: LazyLock<Context> = LazyLock::new(|| open(Profile::Gpu, |_| {}));
static MINIMUM: LazyLock<Context> = LazyLock::new(|| open(Profile::Minimum, |_| {}));
/// Small tensors need windows here, as large ones do elsewhere.
static SMALL_BINDINGS: LazyLock<Context> =
    LazyLock::new(|| open(Profile::Minimum, |limits| limits.max_binding_bytes = 4096));
static FEW_WORKGROUPS: LazyLock<Context> =
    LazyLock::new(|| open(Profile::Minimum, |limits| limits.max_workgroups = 3));

fn profiles() -> [&'static Context; 3] {
    [&AUTO, &GPU, &MINIMUM]
}

/// Runs a batch with one output.
fn run_with_stats(
    gpu: &Context,
    build: impl FnOnce(&mut Batch) -> restride::Result<Value>,
) -> (Tensor, Stats) {
    let mut batch = gpu.batch();
    let value = build(&mut batch).unwrap();
    let output = batch.output(value).unwrap();
    let submission = batch.submit().unwrap();
    submission.wait().unwrap();
    (output, submission.stats())
}

fn run<T: Element>(
    gpu: &Context,
    build: impl FnOnce(&mut Batch) -> restride::Result<Value>,
) -> Vec<T> {
    run_with_stats(gpu, build).0.to_vec().unwrap()
}

fn fault<T: std::fmt::Debug>(result: restride::Result<T>) -> Fault {
    match result {
        Err(Error::Invalid { fault, .. }) => fault,
        other => panic!("{other:?}"),
    }
}

fn iota(len: usize) -> Vec<i32> {
    (0..len as i32).collect()
}

fn bits(floats: &[f32]) -> Vec<u32> {
    floats.iter().map(|float| float.to_bits()).collect()
}
