//! Compiles a workload's kernels, as planned for a GPU, on the device that RADV offers for a card that
//! is not there. `scripts/compiler-stats` runs this, and reads what the driver prints.
#![allow(unsafe_code, reason = "that device has no memory, so the library cannot open it")]

mod cases;

use std::error::Error;

use restride::{Arguments, Context, ContextOptions, ExportedDispatch, Profile, vk};
use serde_json::{Value, json};

use cases::{Inputs, WORKLOADS, bytes_of};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each kernel is its SPIR-V and its constants. Everything is left to the end of the process.
fn compile(kernels: &[(&[u32], &[u32])]) -> Result<()> {
    let stage_flags = vk::ShaderStageFlags::COMPUTE;
    let binding = |binding| vk::DescriptorSetLayoutBinding {
        binding,
        descriptor_type: if binding < 4 {
            vk::DescriptorType::STORAGE_BUFFER
        } else {
            vk::DescriptorType::UNIFORM_BUFFER
        },
        descriptor_count: 1,
        stage_flags,
        ..Default::default()
    };
    let (bindings, pushed) = (
        [0, 1, 2, 3, 4].map(binding),
        [vk::PushConstantRange { stage_flags, offset: 0, size: 128 }],
    );
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // SAFETY: each structure outlives its call, and an exported plan suits this layout on any device.
    unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load()?));
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let is_amd = |&it: &_| instance.get_physical_device_properties(it).vendor_id == 0x1002;
        let physical = instance
            .enumerate_physical_devices()?
            .into_iter()
            .find(is_amd)
            .ok_or("RADV is missing")?;
        let device = instance.create_device(
            physical,
            &vk::DeviceCreateInfo::default().queue_create_infos(&queues),
            None,
        )?;
        let sets = [device.create_descriptor_set_layout(
            &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
            None,
        )?];
        let layout = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&pushed);
        let layout = device.create_pipeline_layout(&layout, None)?;

        for &(spirv, constants) in kernels {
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
                .layout(layout);
            device
                .create_compute_pipelines(vk::PipelineCache::null(), &[info], None)
                .map_err(|(_, code)| code)?;
        }
    }
    Ok(())
}

/// `small_ops` shares a dispatch, which an exported plan never does. These are that kernel's constants
/// for a GPU: the workgroup, units of a word, and one stage of rank 2.
fn compile_linear_table() -> Result<Value> {
    let spirv = bytemuck::pod_collect_to_vec(include_bytes!("../spirv/move_linear_table.spv"));
    compile(&[(&spirv, &[64, 4, 1, 2])])?;
    Ok(json!({"bytes": 4096, "kernels": ["move_linear_table"], "invocations": [64]}))
}

fn compile_workload(name: &str) -> Result<Value> {
    let gpu = Context::with_options(ContextOptions::new().profile(Profile::Gpu))?;
    let (mut batch, inputs) = (gpu.batch(), &mut Inputs::new(&gpu, 1.0));
    let cases = match WORKLOADS.iter().find(|(known, _)| *known == name) {
        Some((_, workload)) => vec![workload(inputs)?],
        None if name == "new_shapes" => cases::new_shapes(inputs)?,
        None => return Err("there is no such workload".into()),
    };
    let mut bytes = 0;
    for case in cases {
        bytes += bytes_of(&(case.build)(&mut batch)?);
    }
    let plan = batch.export(&Arguments::new())?;

    let (mut distinct, mut invocations) = (Vec::<&ExportedDispatch>::new(), Vec::new());
    for it in plan.dispatches() {
        let at = distinct
            .iter()
            .take_while(|known| (known.name, &known.constants) != (it.name, &it.constants))
            .count();
        if at == distinct.len() {
            distinct.push(it);
            invocations.push(0);
        }
        invocations[at] += it
            .workgroups
            .iter()
            .chain(&it.constants[..1])
            .map(|&count| u64::from(count))
            .product::<u64>();
    }
    compile(&distinct.iter().map(|it| (it.spirv, &it.constants[..])).collect::<Vec<_>>())?;
    let names: Vec<_> = distinct.iter().map(|it| it.name).collect();
    Ok(json!({"bytes": bytes, "kernels": names, "invocations": invocations}))
}

fn main() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let plan = if name == "small_ops" { compile_linear_table() } else { compile_workload(&name) }?;
    println!("{plan}");
    Ok(())
}
