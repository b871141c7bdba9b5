//! A small runtime that knows nothing of the library but an exported plan.

use std::collections::HashMap;

use restride::{
    Arguments, Bounds, ConstantType, ContextOptions, DType, Error, ExportedDispatch, ExportedPlan,
    Filter, GatherOptions, ImageOptions, Layout, ResizeOptions, Tensor, vk,
};

use crate::engine::{ANY_USAGE, Buffer, Engine, Image};
use crate::iota;

/// The type of each of a dispatch's descriptors, by binding.
fn kinds(dispatch: &ExportedDispatch) -> Vec<vk::DescriptorType> {
    use vk::DescriptorType as Type;
    let images = dispatch
        .images
        .iter()
        .map(|own| if own.writes { Type::STORAGE_IMAGE } else { Type::SAMPLED_IMAGE });
    [Type::STORAGE_BUFFER; 4].into_iter().chain([Type::UNIFORM_BUFFER]).chain(images).collect()
}

/// The type of each specialisation constant, as another parser finds it.
fn declared_types(dispatch: &ExportedDispatch) -> Vec<ConstantType> {
    use rspirv::dr::Operand::{Decoration, IdRef, LiteralBit32};
    use rspirv::spirv::{Decoration::SpecId, Op};
    let module = rspirv::dr::load_words(dispatch.spirv).unwrap();
    let find =
        |id| module.types_global_values.iter().find(|own| own.result_id == Some(id)).unwrap();
    let mut types = vec![ConstantType::Absent; dispatch.constants.len()];
    for annotation in &module.annotations {
        if let [IdRef(id), Decoration(SpecId), LiteralBit32(at)] = annotation.operands[..] {
            let of = find(find(id).result_type.unwrap());
            assert!(
                of.class.opcode == Op::TypeBool
                    || of.operands == [LiteralBit32(32), LiteralBit32(0)]
            );
            types[at as usize] = if of.class.opcode == Op::TypeBool {
                ConstantType::Bool
            } else {
                ConstantType::U32
            };
        }
    }
    types
}

/// Its pipelines last as long as the process.
pub struct Runner<'a> {
    engine: &'a Engine,
    layouts: HashMap<Vec<vk::DescriptorType>, (vk::DescriptorSetLayout, vk::PipelineLayout)>,
    /// By the plan's number of each image, a view in the layout `GENERAL`.
    views: HashMap<usize, vk::ImageView>,
    pipelines: HashMap<(&'static str, Vec<u32>), vk::Pipeline>,
}

impl<'a> Runner<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, layouts: HashMap::new(), views: HashMap::new(), pipelines: HashMap::new() }
    }

    fn layouts(
        &mut self,
        dispatch: &ExportedDispatch,
    ) -> (vk::DescriptorSetLayout, vk::PipelineLayout) {
        let engine = self.engine;
        let stage_flags = vk::ShaderStageFlags::COMPUTE;
        let binding = |(binding, descriptor_type)| vk::DescriptorSetLayoutBinding {
            binding,
            descriptor_type,
            descriptor_count: 1,
            stage_flags,
            ..Default::default()
        };
        let bindings: Vec<_> = (0..).zip(kinds(dispatch)).map(binding).collect();
        let pushed = [vk::PushConstantRange { stage_flags, offset: 0, size: 128 }];
        // SAFETY: both layouts are within Vulkan's guaranteed limits.
        *self.layouts.entry(kinds(dispatch)).or_insert_with(|| unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [engine.device.create_descriptor_set_layout(&info, None).unwrap()];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&pushed);
            (sets[0], engine.device.create_pipeline_layout(&info, None).unwrap())
        })
    }

    fn pipeline(&mut self, dispatch: &ExportedDispatch) -> vk::Pipeline {
        assert_eq!(dispatch.constant_types, declared_types(dispatch));
        let (device, layout) = (&self.engine.device, self.layouts(dispatch).1);
        // SAFETY: the plan's SPIR-V suits any Vulkan 1.1 device, and this layout.
        *self.pipelines.entry((dispatch.name, dispatch.constants.clone())).or_insert_with(
            || unsafe {
                let module = device
                    .create_shader_module(
                        &vk::ShaderModuleCreateInfo::default().code(dispatch.spirv),
                        None,
                    )
                    .unwrap();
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
                    .stage(vk::ShaderStageFlags::COMPUTE)
                    .module(module)
                    .name(c"main");
                let info = vk::ComputePipelineCreateInfo::default()
                    .stage(stage.specialization_info(&constants))
                    .layout(layout);
                device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None).unwrap()
                    [0]
            },
        )
    }

    /// Runs a plan on the buffers that are given for its tensors, and on new ones for the rest, which it
    /// returns.
    pub fn run(&mut self, plan: &ExportedPlan, given: &[(&Tensor, &Buffer)]) -> Vec<Buffer<'a>> {
        let (engine, device) = (self.engine, &self.engine.device);
        let new = |it: &restride::ExportedBuffer| {
            let mut contents = it.contents.clone();
            contents.resize(contents.len().max(it.bytes as usize).max(1), 0xcd);
            engine.buffer(&contents, ANY_USAGE)
        };
        let made: Vec<_> = plan.buffers().iter().map(new).collect();
        let mut buffers: Vec<_> = made.iter().map(|buffer| buffer.raw).collect();
        for (tensor, buffer) in given {
            plan.buffer_of(tensor).into_iter().for_each(|at| buffers[at] = buffer.raw);
        }

        let count = plan.dispatches().len() as u32 + 1;
        let all =
            plan.dispatches().iter().flat_map(kinds).chain([vk::DescriptorType::STORAGE_BUFFER]);
        let sizes =
            Vec::from_iter(all.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 1 }));
        let point = vk::PipelineBindPoint::COMPUTE;
        // SAFETY: the pool has a set for each dispatch, and the plan keeps within its buffers.
        unsafe {
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(count).pool_sizes(&sizes);
            let pool = device.create_descriptor_pool(&info, None).unwrap();
            drop(engine.submit(|commands| {
                for dispatch in plan.dispatches() {
                    let ((set, layout), kinds) = (self.layouts(dispatch), kinds(dispatch));
                    let layouts = [set];
                    let info = vk::DescriptorSetAllocateInfo::default()
                        .descriptor_pool(pool)
                        .set_layouts(&layouts);
                    let sets = device.allocate_descriptor_sets(&info).unwrap();
                    for ((at, &kind), it) in (0..).zip(&kinds).zip(&dispatch.bindings) {
                        let range = [vk::DescriptorBufferInfo {
                            buffer: buffers[it.buffer],
                            offset: it.offset,
                            range: it.size,
                        }];
                        let write = vk::WriteDescriptorSet::default()
                            .dst_set(sets[0])
                            .dst_binding(at)
                            .descriptor_type(kind);
                        device.update_descriptor_sets(&[write.buffer_info(&range)], &[]);
                    }
                    for it in &dispatch.images {
                        let view =
                            vk::DescriptorImageInfo::default().image_view(self.views[&it.image]);
                        let view = [view.image_layout(vk::ImageLayout::GENERAL)];
                        let write = vk::WriteDescriptorSet::default()
                            .dst_set(sets[0])
                            .dst_binding(it.binding);
                        device.update_descriptor_sets(
                            &[write.descriptor_type(kinds[it.binding as usize]).image_info(&view)],
                            &[],
                        );
                    }
                    if dispatch.needs_barrier {
                        engine.barrier(
                            commands,
                            vk::PipelineStageFlags::COMPUTE_SHADER,
                            vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE,
                        );
                    }
                    device.cmd_bind_pipeline(commands, point, self.pipeline(dispatch));
                    device.cmd_bind_descriptor_sets(commands, point, layout, 0, &sets, &[]);
                    device.cmd_push_constants(
                        commands,
                        layout,
                        vk::ShaderStageFlags::COMPUTE,
                        0,
                        &dispatch.push_constants,
                    );
                    let [x, y, z] = dispatch.workgroups;
                    device.cmd_dispatch(commands, x, y, z);
                }
            }));
            device.destroy_descriptor_pool(pool, None);
        }
        made
    }
}

/// `property.rs` runs random batches this way too.
#[test]
fn an_exported_plan_binds_whole_buffers_and_reports_a_bad_index() {
    let engine = Engine::new();
    let gpu = engine.guest(ContextOptions::new());
    let table = engine.buffer(bytemuck::cast_slice(&iota(1000)), ANY_USAGE);
    let ids = engine.buffer(bytemuck::cast_slice(&[2, 77, 0, 0]), ANY_USAGE);
    let (x, indices) = (
        table.lend(&gpu, 3200, DType::I32, &[3, 2]),
        gpu.allocate(DType::I32, [3], Layout::Dense).unwrap(),
    );
    let mut batch = gpu.batch();
    let y = batch.gather(&x, &indices, 0, GatherOptions::new().bounds(Bounds::Error)).unwrap();
    let y = batch.output(y).unwrap();
    let plan = batch.export(&Arguments::new()).unwrap();
    assert!(
        plan.dispatches().iter().flat_map(|it| &it.bindings).all(|binding| binding.offset == 0)
    );
    assert_eq!(gpu.pipeline_count(), 0);

    let made = Runner::new(&engine).run(&plan, &[(&x, &table), (&indices, &ids)]);
    let word = |buffer: usize, at: usize| {
        bytemuck::pod_read_unaligned::<u32>(&made[buffer].bytes()[4 * at..][..4])
    };
    assert!((0..6).map(|at| word(plan.buffer_of(&y).unwrap(), at)).eq([804, 805, 0, 0, 800, 801]));
    let verdict = plan.check(|buffer| word(buffer, 0)).unwrap_err();
    assert_eq!(verdict.to_string(), "step 0 (gather): the index at position [1] is out of range");
    assert_eq!(engine.take_complaints(), [""; 0]);

    batch.download(&y).unwrap();
    assert!(matches!(batch.export(&Arguments::new()), Err(Error::Unsupported { .. })));
}

#[test]
fn an_exported_plan_samples_and_stores_images_that_placeholders_name() {
    let (engine, general) = (Engine::new(), vk::ImageLayout::GENERAL);
    let gpu = engine.guest(ContextOptions::new());
    let described = [(vk::Format::R8_UNORM, [2, 1]), (vk::Format::R32_SFLOAT, [3, 1])];
    let [from, to] = described
        .map(|(format, [width, height])| gpu.placeholder_image(format, width, height).unwrap());
    let (mut batch, options) = (gpu.batch(), ImageOptions::new(general, general));
    let x = batch.read_image(&from, DType::F32, options).unwrap();
    let y = batch.resize(x, &[1], [3], ResizeOptions::new().filter(Filter::Nearest)).unwrap();
    batch.write_image(y, &to, options).unwrap();
    let y = batch
        .read_image(&to, DType::U8, options.bias([1.0; 4]))
        .and_then(|y| batch.output(y))
        .unwrap();
    let plan = batch.export(&Arguments::new()).unwrap();
    assert_eq!(Vec::from_iter(plan.dispatches().iter().map(|it| it.needs_barrier)), [false, true]);

    let (images, staged) = (
        described.map(|(format, size)| engine.image(format, size)),
        engine.buffer(&[7, 200, 0, 0], ANY_USAGE),
    );
    drop(engine.submit(|commands| {
        images[0].copy(commands, &staged, true);
        images[0].transition(commands, Image::RESTING, general);
        images[1].transition(commands, vk::ImageLayout::UNDEFINED, general);
    }));
    let mut runner = Runner::new(&engine);
    runner.views.extend(
        [&from, &to]
            .into_iter()
            .zip(&images)
            .map(|(named, image)| (plan.image_of(named).unwrap(), image.new_view())),
    );
    assert_eq!(runner.run(&plan, &[])[plan.buffer_of(&y).unwrap()].bytes()[..3], [8, 201, 201]);
    assert_eq!(engine.take_complaints(), [""; 0]);
}
