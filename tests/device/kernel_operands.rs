//! The ways in which a caller's kernel can take an operand, and the features that it can have.

use std::mem::offset_of;
use std::sync::LazyLock;

use restride::{
    Arguments, Batch, Call, Context, DType, DeviceFeature, Error, Fault, Features, Kernel,
    KernelOptions, Layout, OperandOptions, Profile, Value, vk,
};

use crate::own_kernels::{dispatch, times};
use crate::seeds::seeds;
use crate::{GPU, fault, iota, options, strict_driver};

/// `to[i, j] = factor * from[i, j]`, for views with any strides. Each workgroup takes one element.
const DOUBLE: &str = "
layout(local_size_x = 1) in;
#ifdef BY_ADDRESS
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
layout(buffer_reference, buffer_reference_align = 4) buffer Element { int value; };
struct View { int64_t address, down, across; };
#define AT(view) Element(uint64_t(view.address + 4 * (i * view.down + j * view.across))).value
#else
layout(binding = 0) readonly buffer From { int from_data[]; };
layout(binding = 1) buffer To { int to_data[]; };
struct View { uint offset; int down, across; };
#define AT(view) view##_data[view.offset + i * view.down + j * view.across]
#endif
layout(push_constant) uniform Pushed { int factor; View from; uint rows; View to; };
void main() {
    int i = int(gl_WorkGroupID.y), j = int(gl_WorkGroupID.x);
    if (i < rows) AT(to) = factor * AT(from);
}";

pub fn spirv(source: &str) -> Vec<u32> {
    let mut options = shaderc::CompileOptions::new().unwrap();
    options.set_target_env(shaderc::TargetEnv::Vulkan, shaderc::EnvVersion::Vulkan1_1 as u32);
    let (source, kind) = (format!("#version 460\n{source}"), shaderc::ShaderKind::Compute);
    let compiler = shaderc::Compiler::new().unwrap();
    let spirv = compiler.compile_into_spirv(&source, kind, "test", "main", Some(&options));
    spirv.unwrap().as_binary().to_vec()
}

fn everything() -> Features {
    let mut all = Features::NONE;
    (all.storage_8bit, all.storage_16bit, all.float16) = (true, true, true);
    (all.int8, all.int16, all.int64) = (true, true, true);
    (all.subgroup_size_control, all.cooperative_matrices) = (true, true);
    (all.device_addresses, all.timeline_semaphores) = (true, true);
    all
}

/// It has small bindings, so that small tensors exceed them.
static FEATURED: LazyLock<Context> = LazyLock::new(|| {
    let options = options(Profile::Gpu, |limits| {
        (limits.max_binding_bytes, limits.max_kernel_binding_bytes) = (4096, 8192)
    });
    Context::with_options(options.features(everything())).unwrap()
});

/// Each way of taking a strided view that the device has.
fn doublers() -> Vec<(Kernel, OperandOptions)> {
    let has_addresses = FEATURED.features().device_addresses && FEATURED.features().int64;
    let ways = [false, true].into_iter().take(1 + usize::from(has_addresses));
    let doubler = |by_address| {
        let code =
            spirv(&format!("{}{DOUBLE}", if by_address { "#define BY_ADDRESS" } else { "" }));
        let options = KernelOptions::new(&code, if by_address { 0 } else { 2 }).name("double");
        // SAFETY: the context has the features that the shader uses, and it has these bindings.
        let kernel = unsafe { FEATURED.kernel(&options) }.unwrap();
        (kernel, OperandOptions::new().strided(true).by_address(by_address))
    };
    ways.map(doubler).collect()
}

fn doubled(
    batch: &mut Batch,
    (kernel, options): &(Kernel, OperandOptions),
    x: Value,
    [rows, columns]: [restride::Extent; 2],
) -> Value {
    let call = Call::new(kernel).push(2).read_with(x, *options).push_extent(rows);
    let call = call.result_with(DType::I32, [rows, columns], *options);
    dispatch(batch, call.workgroups(columns, rows, 1)).unwrap()[0]
}

#[test]
fn a_kernel_reads_and_writes_any_view_where_it_lies() {
    let doublers = doublers();
    for mut rng in seeds().map(fastrand::Rng::with_seed) {
        let shape = [rng.usize(1..6), rng.usize(1..6)];
        let [x, y] = [(); 2].map(|()| FEATURED.upload(&iota(600), [600]).unwrap());
        let (from, to) = (rng.usize(200..400), rng.usize(200..400));
        let reads = [rng.isize(-40..40), rng.isize(-9..9)];
        let writes = [rng.isize(20..40), rng.isize(1..4)].map(|n| if rng.bool() { n } else { -n });
        let (source, target) =
            (x.strided(from, shape, reads).unwrap(), y.strided(to, shape, writes).unwrap());
        let mut expected = iota(600);
        for (i, j) in
            (0..shape[0] as isize).flat_map(|i| (0..shape[1] as isize).map(move |j| (i, j)))
        {
            let at =
                |start: usize, [down, across]: [isize; 2]| start as isize + i * down + j * across;
            expected[at(to, writes) as usize] = 2 * at(from, reads) as i32;
        }

        let (kernel, options) = &doublers[rng.usize(..doublers.len())];
        let (options, mut batch) = (options.forbid_copy(true), FEATURED.batch());
        let call = Call::new(kernel).push(2).read_with(&source, options).push(shape[0] as u32);
        let call = call.write_with(&target, options).workgroups(shape[1] as i64, 5, 1);
        dispatch(&mut batch, call).unwrap();
        let stats = batch.submit().unwrap().stats();
        assert_eq!((stats.dispatches, stats.transfers, stats.scratch_bytes), (1, 0, 0));
        assert_eq!(y.to_vec::<i32>().unwrap(), expected);
    }
}

#[test]
fn a_shortened_cache_is_read_in_place_at_every_length() {
    let ways = [(true, true), (true, false), (false, true)];
    for ((kernel, options), (forbids, fuses)) in
        doublers().into_iter().flat_map(|doubler| ways.map(|way| (doubler.clone(), way)))
    {
        let (cache, mut batch) =
            (FEATURED.upload(&iota(4 * 256), [4, 256]).unwrap(), FEATURED.batch());
        batch.set_fusion(fuses);
        let tokens = batch.length(256);
        let live = batch.shorten(&cache, 1, tokens).unwrap();
        let live = batch.transpose(live, &[1, 0]).unwrap();
        let doubler = (kernel, options.forbid_copy(forbids));
        let y = doubled(&mut batch, &doubler, live, [tokens.into(), 4.into()]);
        let y = doubled(&mut batch, &doubler, y, [tokens.into(), 4.into()]);
        let (y, program) = (batch.download(y).unwrap(), batch.prepare().unwrap());
        assert!(program.scratch_bytes() <= 2 * 4096 + 512, "{}", program.scratch_bytes());
        for length in [256, 0, 1, 77] {
            let arguments = Arguments::new().length(tokens, length as usize);
            let text = program.explain(&arguments).unwrap();
            assert!(!text.contains("for your kernel") && !text.contains("transpose"), "{text}");
            let expected = (0..4 * length).map(|at| 4 * (at % 4 * 256 + at / 4));
            let run = program.run_with(&arguments).unwrap();
            assert_eq!(run.to_vec::<i32>(y).unwrap(), Vec::from_iter(expected));
        }
    }
}

#[test]
fn scratch_allows_for_what_is_a_view_only_at_the_bound() {
    let (x, mut batch) = (FEATURED.upload(&iota(1024), [1, 1024]).unwrap(), FEATURED.batch());
    let columns = batch.length(1024);
    let rolled = batch.shorten(&x, 1, columns).and_then(|y| batch.roll(y, &[1024], &[1])).unwrap();
    doubled(&mut batch, &doublers()[0], rolled, [1.into(), columns.into()]);
    let program = batch.prepare().unwrap();
    let reserved = program.scratch_bytes();
    program.run_with(&Arguments::new().length(columns, 1023)).unwrap().wait().unwrap();
    assert!(reserved >= 2 * 4096 && program.scratch_bytes() == reserved, "{reserved}");
}

#[test]
fn a_copy_for_a_kernel_is_shown_and_can_be_forbidden() {
    let (kernel, cache) = (times(&GPU, 1), GPU.upload(&iota(256), [4, 64]).unwrap());
    let build = |forbids, overwrites| {
        let mut batch = GPU.batch();
        let tokens = batch.length(64);
        let live = batch.shorten(&cache, 1, tokens).unwrap();
        if overwrites {
            batch.reverse(&cache, &[1]).and_then(|y| batch.write(y, &cache)).unwrap();
        }
        let call = Call::new(&kernel).read_with(live, OperandOptions::new().forbid_copy(forbids));
        dispatch(&mut batch, call.result(DType::I32, [1]).push([0u32, 0])).unwrap();
        (batch, tokens)
    };
    let (batch, tokens) = build(false, false);
    let text = batch.prepare().unwrap().explain(&Arguments::new().length(tokens, 5)).unwrap();
    assert!(text.contains("step 0 shorten: copies 80 bytes for your kernel"), "{text}");

    // All of the cache can be bound, but not its first columns.
    build(true, false).0.submit().unwrap().wait().unwrap();
    let refused = fault(build(true, false).0.prepare());
    assert!(matches!(refused, Fault::OperandCopied { step: 1, operand: 0, .. }), "{refused}");
    assert!(matches!(fault(build(true, true).0.submit()), Fault::OperandCopied { step: 2, .. }));
}

#[test]
fn what_no_binding_reaches_is_copied_or_taken_by_address() {
    let x = FEATURED.upload(&iota(3 * 4096), [3, 4096]).unwrap();
    for (by_address, doubler) in doublers().iter().enumerate() {
        let mut batch = FEATURED.batch();
        let columns = batch.slice(&x, &[0, 7], &[3, 2]).unwrap();
        let y = doubled(&mut batch, doubler, columns, [3.into(), 2.into()]);
        let y = batch.download(y).unwrap();
        assert_eq!(batch.explain().contains("copies 24 bytes for your kernel"), by_address == 0);
        let expected = [7, 8, 4103, 4104, 8199, 8200].map(|n| 2 * n);
        assert_eq!(batch.submit().unwrap().to_vec::<i32>(y).unwrap(), expected);

        let call = Call::new(&doubler.0).read_with(&x, doubler.1).write_with(&x, doubler.1);
        assert_eq!(dispatch(&mut FEATURED.batch(), call).is_ok(), by_address == 1);
    }
    let (kernel, by_address) = (times(&GPU, 1), OperandOptions::new().by_address(true));
    let call = Call::new(&kernel).result_with(DType::I32, [1], by_address);
    assert!(matches!(dispatch(&mut GPU.batch(), call), Err(Error::Unsupported { .. })));
}

#[test]
fn a_kernel_binds_more_than_our_own_shaders_do() {
    let gpu =
        strict_driver::open(Profile::Gpu, |limits| limits.max_kernel_binding_bytes = u64::MAX);
    assert_eq!(gpu.limits().max_kernel_binding_bytes, (1 << 32) - 16);
    let x = gpu.allocate(DType::I32, [3 << 28], Layout::Dense).unwrap();
    let code = spirv(
        "layout(local_size_x = 32) in;
        layout(binding = 0) buffer X { int x[]; };
        void main() { x[800000000u + gl_LocalInvocationID.x] = 35; }",
    );
    // SAFETY: the shader needs no feature, and has one binding.
    let (kernel, mut batch) =
        (unsafe { gpu.kernel(&KernelOptions::new(&code, 1)) }.unwrap(), gpu.batch());
    dispatch(&mut batch, Call::new(&kernel).write(&x)).unwrap();
    assert!(batch.explain().contains("[0..3221225472]"), "{}", batch.explain());
    batch.submit().unwrap().wait().unwrap();
    assert_eq!(x.window([800_000_000], [1]).unwrap().to_vec::<i32>().unwrap(), [35]);
}

#[test]
fn a_kernel_has_its_name_in_explanations_and_timings() {
    let mut batch = FEATURED.batch();
    batch.set_timestamps(true).unwrap();
    let x = batch.upload(&[1, 2], [1, 2]).unwrap();
    let y = doubled(&mut batch, &doublers()[0], x, [1.into(), 2.into()]);
    batch.reverse(y, &[1]).and_then(|y| batch.output(y)).unwrap();
    assert!(batch.explain().contains("step 1 dispatch: double\n"), "{}", batch.explain());
    let timings = batch.submit().unwrap().timings().unwrap();
    let named = timings.iter().filter_map(|own| Some((own.steps[0].0, own.kernel.as_deref()?)));
    assert_eq!(Vec::from_iter(named), [(1, "double")]);
}

/// Validation refuses a shader with a capability that the device was not made with.
#[test]
fn a_shader_can_use_each_feature_that_the_context_reports() {
    let got = FEATURED.features();
    let uses = [
        (got.storage_8bit, "uint8_t", "x[0] = x[1];"),
        (got.storage_16bit, "float16_t", "x[0] = x[1];"),
        (got.float16, "float", "x[0] = float(float16_t(x[1]) * float16_t(x[2]));"),
        (got.int8, "int", "x[0] = int(int8_t(x[1]) * int8_t(x[2]));"),
        (got.int16, "int", "x[0] = int(int16_t(x[1]) * int16_t(x[2]));"),
        (got.int64, "int64_t", "x[0] *= x[1];"),
    ];
    let is_lavapipe = FEATURED.device().name.contains("llvmpipe");
    assert!(!is_lavapipe || uses.iter().all(|own| own.0) && got.device_addresses, "{got:?}");
    for (_, element, body) in uses.into_iter().filter(|own| own.0) {
        let code = spirv(&format!(
            "#extension GL_EXT_shader_explicit_arithmetic_types : require
            layout(binding = 0) buffer X {{ {element} x[]; }};
            void main() {{ {body} }}"
        ));
        // SAFETY: the context has the shader's feature.
        unsafe { FEATURED.kernel(&KernelOptions::new(&code, 1)) }.unwrap();
    }
    FEATURED.batch().submit().unwrap().wait().unwrap();
    assert_eq!(GPU.features(), Features::NONE);
}

#[test]
fn a_kernel_gets_the_subgroup_size_that_it_asks_for() {
    let code = spirv(
        "#extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer X { uint x; };
        void main() { if (gl_LocalInvocationIndex == 0) x = gl_SubgroupSize; }",
    );
    let size_with = |gpu: &Context, options: KernelOptions| {
        // SAFETY: the shader has one binding, and its workgroup is a multiple of any subgroup.
        let (kernel, mut batch) = (unsafe { gpu.kernel(&options) }?, gpu.batch());
        let y = dispatch(&mut batch, Call::new(&kernel).result(DType::U32, [1]))?[0];
        let y = batch.download(y)?;
        batch.submit()?.to_vec::<u32>(y).map(|sizes| sizes[0])
    };
    let (plain, device) = (KernelOptions::new(&code, 1), FEATURED.device());
    assert_eq!(size_with(&GPU, plain.clone()), Ok(device.subgroup_size));
    let least = *device.subgroup_sizes.start();
    let asked = size_with(&FEATURED, plain.clone().subgroup_size(least));
    assert_eq!(asked.ok(), FEATURED.features().subgroup_size_control.then_some(least));
    for (gpu, size) in [(&*GPU, least), (&FEATURED, least + 1), (&FEATURED, 1 << 20)] {
        let refused = size_with(gpu, plain.clone().subgroup_size(size));
        assert!(matches!(refused, Err(Error::Unsupported { .. })), "{refused:?}");
    }
}

#[test]
fn other_features_are_enabled_by_their_place_in_a_structure() {
    let open = |features: &[&DeviceFeature]| {
        let options = options(Profile::Gpu, |_| {}).api_version(vk::API_VERSION_1_2);
        // SAFETY: none of these depends on another, and each is of a feature structure or is refused.
        let add = |options: restride::ContextOptions, &own: &&DeviceFeature| unsafe {
            options.other_feature(own.clone())
        };
        Context::with_options(features.iter().fold(options.features(everything()), add))
    };
    let scalar_layout = DeviceFeature::new(&[c"VK_EXT_scalar_block_layout"]).field(
        vk::StructureType::PHYSICAL_DEVICE_SCALAR_BLOCK_LAYOUT_FEATURES,
        offset_of!(vk::PhysicalDeviceScalarBlockLayoutFeatures, scalar_block_layout),
    );
    let core = |offset| {
        DeviceFeature::new(&[]).field(vk::StructureType::PHYSICAL_DEVICE_FEATURES_2, offset)
    };
    let robust = core(offset_of!(vk::PhysicalDeviceFeatures2, features.robust_buffer_access));
    let missing = DeviceFeature::new(&[c"VK_KHR_8bit_storage", c"VK_NONE_such_extension"]);
    let gpu = open(&[&scalar_layout, &robust, &missing]).unwrap();
    assert_eq!(
        [&scalar_layout, &robust, &missing].map(|own| gpu.has_feature(own)),
        [true, true, false]
    );
    assert!(!GPU.has_feature(&robust));
    let code = spirv(
        "#extension GL_EXT_scalar_block_layout : require
        layout(binding = 0, scalar) buffer X { vec3 x[]; };
        void main() { x[0] = x[1]; }",
    );
    // SAFETY: the context has the shader's feature.
    unsafe { gpu.kernel(&KernelOptions::new(&code, 1)) }.unwrap();
    gpu.batch().submit().unwrap().wait().unwrap();

    let summary =
        DeviceFeature::new(&[]).field(vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, 16);
    for bad in [core(0), core(18), core(1 << 20), summary] {
        assert!(matches!(fault(open(&[&bad])), Fault::NotAFeature { .. }));
    }
}
