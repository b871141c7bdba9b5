//! Runs a shader that was written for one job. Its objects are left to the end of the process.

use restride::{Tensor, vk};

use crate::engine::{Engine, Image};

/// Three images to sample, a tensor to write, one to read, and an image to write.
const BINDINGS: [vk::DescriptorType; 6] = {
    use vk::DescriptorType as Type;
    let (sampled, buffer) = (Type::COMBINED_IMAGE_SAMPLER, Type::STORAGE_BUFFER);
    [sampled, sampled, sampled, buffer, buffer, Type::STORAGE_IMAGE]
};

pub enum Bound<'a> {
    Image(&'a Image<'a>),
    Tensor(&'a Tensor),
}

pub struct Rival {
    pipeline: vk::Pipeline,
    layout: vk::PipelineLayout,
    set: vk::DescriptorSet,
    pushed: Vec<u32>,
    workgroups: [u32; 3],
}

impl Rival {
    /// A storage image must be in the layout `GENERAL`. The shader has 8x8 of the `invocations` in a workgroup.
    pub fn new(
        engine: &Engine,
        glsl: &str,
        bound: &[(usize, Bound)],
        pushed: &[u32],
        invocations: [u32; 3],
    ) -> Self {
        let mut options = shaderc::CompileOptions::new().unwrap();
        options.set_optimization_level(shaderc::OptimizationLevel::Performance);
        let (compiler, kind) = (shaderc::Compiler::new().unwrap(), shaderc::ShaderKind::Compute);
        let spirv = compiler.compile_into_spirv(glsl, kind, "", "main", Some(&options)).unwrap();
        let (device, stage_flags) = (&engine.device, vk::ShaderStageFlags::COMPUTE);
        let bindings = bound.iter().map(|&(at, _)| {
            let binding = vk::DescriptorSetLayoutBinding::default()
                .binding(at as u32)
                .stage_flags(stage_flags);
            binding.descriptor_type(BINDINGS[at]).descriptor_count(1)
        });
        let (bindings, sizes) = (
            Vec::from_iter(bindings),
            BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }),
        );
        let (linear, edge) = (vk::Filter::LINEAR, vk::SamplerAddressMode::CLAMP_TO_EDGE);
        let sampler = vk::SamplerCreateInfo::default()
            .mag_filter(linear)
            .min_filter(linear)
            .address_mode_u(edge)
            .address_mode_v(edge);
        // SAFETY: each structure outlives its call, and the shader has these bindings.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [device.create_descriptor_set_layout(&info, None).unwrap()];
            let ranges = [vk::PushConstantRange { stage_flags, offset: 0, size: 128 }];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&ranges);
            let layout = device.create_pipeline_layout(&info, None).unwrap();
            let info = vk::ShaderModuleCreateInfo::default().code(spirv.as_binary());
            let module = device.create_shader_module(&info, None).unwrap();
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(stage_flags)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipeline =
                device.create_compute_pipelines(Default::default(), &[info], None).unwrap()[0];

            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            let info =
                vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&sets);
            let (set, sampler) = (
                device.allocate_descriptor_sets(&info).unwrap()[0],
                device.create_sampler(&sampler, None).unwrap(),
            );
            for (at, resource) in bound {
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(*at as u32)
                    .descriptor_type(BINDINGS[*at]);
                match resource {
                    Bound::Image(image) => {
                        let image_layout =
                            if *at < 3 { Image::RESTING } else { vk::ImageLayout::GENERAL };
                        let info = [vk::DescriptorImageInfo {
                            sampler,
                            image_view: image.new_view(),
                            image_layout,
                        }];
                        device.update_descriptor_sets(&[write.image_info(&info)], &[]);
                    }
                    Bound::Tensor(tensor) => {
                        let own = tensor.buffer_range().unwrap();
                        let info = [vk::DescriptorBufferInfo {
                            buffer: own.buffer,
                            offset: own.offset,
                            range: own.size,
                        }];
                        device.update_descriptor_sets(&[write.buffer_info(&info)], &[]);
                    }
                }
            }
            let [x, y, z] = invocations;
            Self {
                pipeline,
                layout,
                set,
                pushed: pushed.to_vec(),
                workgroups: [x.div_ceil(8), y.div_ceil(8), z],
            }
        }
    }

    pub fn record(&self, engine: &Engine, commands: vk::CommandBuffer) {
        let (device, point, [x, y, z]) =
            (&engine.device, vk::PipelineBindPoint::COMPUTE, self.workgroups);
        engine.barrier(
            commands,
            vk::PipelineStageFlags::COMPUTE_SHADER,
            vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE,
        );
        // SAFETY: the command buffer is recording, and all that is bound is alive.
        unsafe {
            device.cmd_bind_pipeline(commands, point, self.pipeline);
            device.cmd_bind_descriptor_sets(commands, point, self.layout, 0, &[self.set], &[]);
            device.cmd_push_constants(
                commands,
                self.layout,
                vk::ShaderStageFlags::COMPUTE,
                0,
                bytemuck::cast_slice(&self.pushed),
            );
            device.cmd_dispatch(commands, x, y, z);
        }
    }
}
