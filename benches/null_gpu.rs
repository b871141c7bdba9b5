//! Compiles a workload's kernels for a GPU that is not there, as planned for 32 times its size.
//! `scripts/compiler-stats` runs this on each of Mesa's drivers. Its arguments are the workload, and
//! `discrete` or `integrated`. With none, it lists the workloads.
#![allow(unsafe_code, reason = "such a device has no memory, so the library cannot open it")]
#![allow(clippy::unwrap_used, reason = "it plans on the tests' driver, whose memory is sparse")]

mod cases;
#[path = "image_jobs/jobs.rs"]
mod jobs;
#[path = "../tests/strict_driver/mod.rs"]
mod strict_driver;

use std::error::Error;

use ash::khr::pipeline_executable_properties as executables;
use restride::{
    Arguments, Batch, Context, DType, ExportedDispatch, ExportedImage, Filter, Layout, Profile,
    ResizeOptions, vk,
};
use serde_json::{Value, json};

use cases::{Inputs, bytes_of};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SCALE: f64 = 32.0;
const IMAGE_JOBS: [&str; 7] = [
    "letterbox_nearest",
    "letterbox_linear",
    "crops",
    "stack",
    "shuffle",
    "resize_cubic",
    "resize_area",
];

/// Each kernel is its SPIR-V, its constants and its images. Returns the driver's statistics for each, and leaves everything to
/// the end of the process.
fn compile(kernels: &[(&[u32], &[u32], &[ExportedImage])]) -> Result<Vec<Value>> {
    let stage_flags = vk::ShaderStageFlags::COMPUTE;
    let bindings = |images: &[ExportedImage]| {
        use vk::DescriptorType as Type;
        let images = images
            .iter()
            .map(|own| if own.writes { Type::STORAGE_IMAGE } else { Type::SAMPLED_IMAGE });
        let kinds =
            [Type::STORAGE_BUFFER; 4].into_iter().chain([Type::UNIFORM_BUFFER]).chain(images);
        let one =
            vk::DescriptorSetLayoutBinding::default().descriptor_count(1).stage_flags(stage_flags);
        Vec::from_iter(kinds.zip(0..).map(|(kind, at)| one.binding(at).descriptor_type(kind)))
    };
    let pushed = [vk::PushConstantRange { stage_flags, offset: 0, size: 128 }];
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // SAFETY: each structure outlives its call, and an exported plan suits this layout on any device.
    unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load()?));
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let physical =
            *instance.enumerate_physical_devices()?.first().ok_or("the driver is missing")?;
        let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let extensions = [executables::NAME.as_ptr()];
        let info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extensions);
        let device = instance.create_device(physical, &info.push_next(&mut feature), None)?;
        let (executables, mut all) = (executables::Device::new(&instance, &device), Vec::new());

        for &(spirv, constants, images) in kernels {
            let sets = [device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings(images)),
                None,
            )?];
            let layout = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&pushed);
            let layout = device.create_pipeline_layout(&layout, None)?;
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(spirv), None)?;
            let entry = |constant_id| vk::SpecializationMapEntry {
                constant_id,
                offset: 4 * constant_id,
                size: 4,
            };
            let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
            let constants = vk::SpecializationInfo::default()
                .map_entries(&entries)
                .data(bytemuck::cast_slice(constants));
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage_flags)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage.specialization_info(&constants))
                .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
                .layout(layout);
            let made = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            let executable = vk::PipelineExecutableInfoKHR::default()
                .pipeline(made.map_err(|(_, code)| code)?[0]);
            let mut figures = json!({});
            for own in executables.get_pipeline_executable_statistics(&executable)? {
                // Every count fits the low word.
                let is_whole = own.format != vk::PipelineExecutableStatisticFormatKHR::FLOAT64;
                figures[own.name_as_c_str()?.to_str()?] =
                    if is_whole { own.value.b32.into() } else { own.value.f64.into() };
            }
            all.push(figures);
        }
        Ok(all)
    }
}

/// The mean over some warps of `move_byte_rows` of the most ends of rows that one invocation has.
fn seams_in_turn(row_bytes: u64) -> f64 {
    let ends_row = |chunk: &u64| 16 * chunk / row_bytes != 16 * (chunk + 1) / row_bytes;
    let of_invocation = |at: u64| {
        (0..4).map(|lane| (at / 256 * 4 + lane) * 256 + at % 256).filter(ends_row).count()
    };
    let of_warp = |warp: u64| (32 * warp..32 * (warp + 1)).map(of_invocation).max();
    (0..1024).filter_map(of_warp).sum::<usize>() as f64 / 1024.0
}

/// How often a warp goes round the main loop of a kernel that moves data, from that kernel's parameters.
fn iterations(dispatch: &ExportedDispatch) -> f64 {
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(&dispatch.push_constants);
    let [word, unit] = [&words, &dispatch.constants].map(|list| |at: usize| f64::from(list[at]));
    match dispatch.name {
        // The repeats, which all workgroups take but those at an edge. One is outside the loop.
        "move_tiles" | "convert_tiles" => word(6) - 1.0,
        // A warp goes round for each stretch of a seam.
        "move_byte_rows" if dispatch.constants[3] == 1 => 2.0 * seams_in_turn(words[3].into()),
        "move_byte_rows" => 2.0 + f64::from(dispatch.constants[1] == 2),
        // A row's bytes over what its team moves at once.
        "move_long_rows" => {
            (word(3) * unit(1) / word(1) / if unit(1) == 16.0 { 64.0 } else { 16.0 }).ceil()
        }
        _ => 1.0,
    }
}

/// `small_ops` shares a dispatch, which an exported plan never does. These are that kernel's constants
/// for a GPU: the workgroup, units of a word, and one stage of rank 2.
fn compile_linear_table() -> Result<Value> {
    let spirv = bytemuck::pod_collect_to_vec(include_bytes!("../spirv/move_linear_table.spv"));
    let figures = compile(&[(&spirv, &[64, 4, 1, 2], &[])])?.pop();
    let kernel = json!({"name": "move_linear_table", "dispatches": 1, "invocations": 64, "iterations": 4, "figures": figures});
    Ok(json!({"bytes": 4096, "kernels": [kernel]}))
}

/// Returns the bytes that it writes.
fn add_case(name: &str, gpu: &Context, batch: &mut Batch) -> Result<usize> {
    let inputs = &mut Inputs::new(gpu, SCALE);
    inputs.has_data = false;
    let case = cases::by_name(name, inputs).ok_or("there is no such workload")??;
    let outputs = (case.build)(batch)?;
    // Work in place writes only a part of its output.
    Ok(match name {
        "scatter_columns" => case.needed_bytes(&outputs) / 2,
        _ if name.starts_with("encode") || name.starts_with("quantize") => bytes_of(&outputs) / 2,
        _ => bytes_of(&outputs),
    })
}

/// The same for a job on a frame of 1600x900, where a letterbox must blend.
fn add_image_job(name: &str, gpu: &Context, batch: &mut Batch) -> Result<usize> {
    let image = |format| gpu.placeholder_image(format, 1600, 900);
    let (frame, tensor) = (image(vk::Format::R16G16B16A16_SFLOAT)?, |dtype, shape: &[usize]| {
        gpu.allocate(dtype, shape, Layout::Dense)
    });
    let y = match name {
        "letterbox_nearest" => jobs::letterbox(batch, &frame, Filter::Nearest)?,
        "letterbox_linear" => jobs::letterbox(batch, &frame, Filter::Linear)?,
        "crops" => jobs::crops(batch, &frame, &tensor(DType::F32, &[16, 4])?)?,
        "stack" => jobs::stack(
            batch,
            [&frame, &image(vk::Format::D32_SFLOAT)?, &image(vk::Format::R16G16_SFLOAT)?],
        )?,
        "shuffle" => {
            return Ok(jobs::shuffle(batch, &tensor(DType::F16, &[1, 12, 450, 800])?, &frame)
                .map(|()| 1600 * 900 * 8)?);
        }
        _ => {
            let options = ResizeOptions::new().filter(if name == "resize_area" {
                Filter::Area
            } else {
                Filter::Cubic
            });
            batch.resize(&tensor(DType::U8, &[900, 1600, 3])?, &[0, 1], [360, 640], options)?
        }
    };
    Ok(bytes_of(&[batch.output(y)?]))
}

fn compile_workload(name: &str, device_type: vk::PhysicalDeviceType) -> Result<Value> {
    strict_driver::use_hardware(strict_driver::Hardware { device_type, ..Default::default() });
    let gpu = strict_driver::open(Profile::Auto, |_| {});
    let mut batch = gpu.batch();
    let bytes = if IMAGE_JOBS.contains(&name) {
        add_image_job(name, &gpu, &mut batch)?
    } else {
        add_case(name, &gpu, &mut batch)?
    };
    let plan = batch.export(&Arguments::new())?;

    let mut distinct = Vec::<Vec<&ExportedDispatch>>::new();
    for it in plan.dispatches() {
        match distinct
            .iter_mut()
            .find(|known| (known[0].name, &known[0].constants) == (it.name, &it.constants))
        {
            Some(same) => same.push(it),
            None => distinct.push(vec![it]),
        }
    }
    let figures = compile(
        &distinct
            .iter()
            .map(|same| (same[0].spirv, &same[0].constants[..], &same[0].images[..]))
            .collect::<Vec<_>>(),
    )?;
    let invocations = |it: &&ExportedDispatch| {
        it.workgroups
            .iter()
            .chain(&it.constants[..1])
            .map(|&count| u64::from(count))
            .product::<u64>()
    };
    let kernel = |(same, figures): (&Vec<&ExportedDispatch>, Value)| {
        json!({
            "name": same[0].name,
            "dispatches": same.len(),
            "invocations": same.iter().map(invocations).sum::<u64>(),
            "iterations": iterations(same[0]),
            "figures": figures,
        })
    };
    Ok(
        json!({"bytes": bytes, "kernels": distinct.iter().zip(figures).map(kernel).collect::<Vec<_>>()}),
    )
}

fn main() -> Result<()> {
    let device_type = match std::env::args().nth(2).as_deref() {
        Some("integrated") => vk::PhysicalDeviceType::INTEGRATED_GPU,
        _ => vk::PhysicalDeviceType::DISCRETE_GPU,
    };
    let line = match std::env::args().nth(1).as_deref() {
        None => cases::names().chain(IMAGE_JOBS).collect(),
        Some("small_ops") => compile_linear_table()?,
        Some(name) => compile_workload(name, device_type)?,
    };
    println!("{line}");
    Ok(())
}
