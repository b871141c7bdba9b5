//! Compiles a workload's kernels, as planned for a GPU, on the device that RADV offers for a card that
//! is not there. `scripts/compiler-stats` runs this, and reads what the driver prints.
#![allow(unsafe_code, reason = "that device has no memory, so the library cannot open it")]

mod cases;

use std::error::Error;

use restride::{Arguments, Context, ContextOptions, ExportedDispatch, Profile, vk};
use serde_json::json;

use cases::{Inputs, WORKLOADS, bytes_of};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Everything is left to the end of the process.
fn compile(dispatches: &[&ExportedDispatch]) -> Result<()> {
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

        for dispatch in dispatches {
            let module = device.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(dispatch.spirv),
                None,
            )?;
            let entry = |constant_id| vk::SpecializationMapEntry {
                constant_id,
                offset: 4 * constant_id,
                size: 4,
            };
            let entries: Vec<_> = (0..dispatch.constants.len() as u32).map(entry).collect();
            let constants = vk::SpecializationInfo::default()
                .map_entries(&entries)
                .data(bytemuck::cast_slice(&dispatch.constants));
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

fn main() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or_default();
    let (_, workload) =
        WORKLOADS.iter().find(|(known, _)| *known == name).ok_or("there is no such workload")?;
    let gpu = Context::with_options(ContextOptions::new().profile(Profile::Gpu))?;
    let mut batch = gpu.batch();
    let bytes = bytes_of(&(workload(&mut Inputs::new(&gpu, 1.0))?.build)(&mut batch)?);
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
    compile(&distinct)?;
    let names: Vec<_> = distinct.iter().map(|it| it.name).collect();
    println!("{}", json!({"bytes": bytes, "kernels": names, "invocations": invocations}));
    Ok(())
}
