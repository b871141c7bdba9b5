//! Carries out commands.

use std::ops::Range;
use std::rc::Rc;

use restride::vk::{
    self, AccessFlags, Handle, ImageLayout, ImageUsageFlags as Usage, PipelineStageFlags as Stages,
};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::image::ImageState;
use super::memory::{Access, Accesses, Agent, GARBAGE, Memory};
use super::shader::Shader;
use super::traffic::Counter;
use super::warp::{WIDTH, Warp};
use super::workgroup::Workgroup;

const PAGE_BYTES: u64 = 4096;

/// Objects are looked up as a command runs, so it matters if they have been destroyed or changed by then.
#[derive(Default)]
pub struct Machine {
    pub memory: Memory,
    /// The addresses of each buffer.
    pub buffers: FxHashMap<u64, Range<u64>>,
    /// By set and binding.
    pub descriptors: FxHashMap<(u64, u32), vk::DescriptorBufferInfo>,
    pub image_descriptors: FxHashMap<(u64, u32), (vk::DescriptorType, vk::DescriptorImageInfo)>,
    pub images: FxHashMap<u64, ImageState>,
    /// The image of each view.
    pub views: FxHashMap<u64, u64>,
    pub pipelines: FxHashMap<u64, Rc<Shader>>,
    pub pipeline: u64,
    pub set: u64,
    pub pushed: [u32; 32],
    pub ends: Option<u64>,
    pub counter: Option<Counter>,
    last_agent: Agent,
    /// Whether the last barrier also let grids and uniform blocks be read.
    shows_grids: bool,
}

impl Machine {
    fn addresses(&self, buffer: vk::Buffer, offset: u64, size: u64) -> Range<u64> {
        let whole = &self.buffers[&buffer.as_raw()];
        assert!(size > 0 && whole.start + offset + size <= whole.end, "a range outside its buffer");
        whole.start + offset..whole.start + offset + size
    }

    /// Those of `count` things to run, where `ends` counts in groups of `each`.
    fn chosen(&self, count: u64, each: u64) -> impl Iterator<Item = u64> + use<> {
        let head = self.ends.map_or(count, |ends| count.min(ends * each));
        (0..head).chain((count - head).max(head)..count)
    }

    fn new_agent(&mut self) -> Agent {
        self.last_agent += 1;
        self.last_agent
    }

    /// Only a barrier that covers every kind of access counts.
    pub fn barrier(&mut self, after: Stages, before: Stages, memory: vk::MemoryBarrier) {
        let stages = Stages::COMPUTE_SHADER | Stages::TRANSFER;
        let writes = AccessFlags::SHADER_WRITE | AccessFlags::TRANSFER_WRITE;
        let all = writes | AccessFlags::SHADER_READ | AccessFlags::TRANSFER_READ;
        let covers = |own: Stages| own.contains(stages) || own.contains(Stages::ALL_COMMANDS);
        let has = |own: AccessFlags, each, general| own.contains(each) || own.contains(general);
        let (any_write, any) =
            (AccessFlags::MEMORY_WRITE, AccessFlags::MEMORY_READ | AccessFlags::MEMORY_WRITE);
        if covers(after) && has(memory.src_access_mask, writes, any_write) {
            if covers(before) && has(memory.dst_access_mask, all, any) {
                self.memory.accesses = Accesses::default();
                let reads = AccessFlags::INDIRECT_COMMAND_READ | AccessFlags::UNIFORM_READ;
                self.shows_grids = before.contains(Stages::DRAW_INDIRECT)
                    && memory.dst_access_mask.contains(reads);
            }
            if before.contains(Stages::HOST)
                && memory.dst_access_mask.contains(AccessFlags::HOST_READ)
            {
                self.memory.hides_writes = false;
            }
        }
    }

    pub fn image_barrier(&mut self, stages: Stages, barrier: vk::ImageMemoryBarrier) {
        let image = self.images.get_mut(&barrier.image.as_raw()).unwrap();
        assert!(
            [image.layout, ImageLayout::UNDEFINED].contains(&barrier.old_layout),
            "a transition from another layout"
        );
        assert!(
            stages.intersects(Stages::COMPUTE_SHADER | Stages::TRANSFER),
            "a barrier that waits for nothing"
        );
        let is_for_depth = [barrier.old_layout, barrier.new_layout]
            .contains(&ImageLayout::DEPTH_ATTACHMENT_OPTIMAL);
        let has_stencil =
            barrier.subresource_range.aspect_mask.contains(vk::ImageAspectFlags::STENCIL);
        assert!(!(is_for_depth && has_stencil), "a stencil in a layout for depth");
        image.layout = barrier.new_layout;
        self.memory.accesses.forget(image.addresses());
    }

    fn image_for(&self, (image, layout): (u64, ImageLayout), usage: Usage) -> ImageState {
        let image = self.images[&image];
        let optimal = match usage {
            Usage::SAMPLED => ImageLayout::SHADER_READ_ONLY_OPTIMAL,
            Usage::TRANSFER_SRC => ImageLayout::TRANSFER_SRC_OPTIMAL,
            Usage::TRANSFER_DST => ImageLayout::TRANSFER_DST_OPTIMAL,
            _ => ImageLayout::GENERAL,
        };
        assert!(image.usage.contains(usage), "an image without {usage:?}");
        assert!(
            image.layout == layout && [optimal, ImageLayout::GENERAL].contains(&layout),
            "{usage:?} in {:?}",
            image.layout
        );
        image
    }

    pub fn copy_image(
        &mut self,
        image: (u64, ImageLayout),
        buffer: vk::Buffer,
        region: vk::BufferImageCopy,
        usage: Usage,
    ) {
        let (image, agent, size) =
            (self.image_for(image, usage), self.new_agent(), region.image_extent);
        let (left, bytes) =
            (region.image_offset.x as u32, u64::from(size.width) * image.texel.bytes as u64);
        for row in 0..size.height {
            let y = region.image_offset.y as u32 + row;
            let texels = image.address([left, y])
                ..image.address([left + size.width - 1, y]) + image.texel.bytes as u64;
            let dense =
                self.addresses(buffer, region.buffer_offset + u64::from(row) * bytes, bytes);
            let (from, to) =
                if usage == Usage::TRANSFER_SRC { (texels, dense) } else { (dense, texels) };
            let moved = self.memory.read_bytes(from, agent);
            self.memory.write_bytes(to.start, &moved, agent);
            self.counter.iter_mut().for_each(|counter| counter.add_transfer(2 * bytes));
        }
    }

    pub fn copy(&mut self, from: vk::Buffer, to: vk::Buffer, regions: &[vk::BufferCopy]) {
        self.chosen(regions.len() as u64, 16)
            .for_each(|at| self.copy_region(from, to, &regions[at as usize]));
    }

    fn copy_region(&mut self, from: vk::Buffer, to: vk::Buffer, region: &vk::BufferCopy) {
        let source = self.addresses(from, region.src_offset, region.size).start;
        let destination = self.addresses(to, region.dst_offset, region.size).start;
        let (reader, writer) = (self.new_agent(), self.new_agent());
        self.counter.iter_mut().for_each(|counter| counter.add_transfer(2 * region.size));
        let whole_words =
            if (source | destination).is_multiple_of(4) { region.size / 4 } else { 0 };
        for at in self.chosen(whole_words, PAGE_BYTES / 4).map(|word| 4 * word) {
            let (from, to) = (source + at, destination + at);
            let word = self.memory.touch(from..from + 4, Access::Read, reader, |old| old);
            self.memory.touch(to..to + 4, Access::Write, writer, |_| word);
        }
        for at in
            self.chosen(region.size - 4 * whole_words, PAGE_BYTES).map(|at| 4 * whole_words + at)
        {
            let (from, to) = (source + at, destination + at);
            let word = self.memory.touch(from..from + 1, Access::Read, reader, |old| old);
            self.memory.touch(to..to + 1, Access::Write, writer, |old| {
                let mut bytes = old.to_le_bytes();
                bytes[(to % 4) as usize] = word.to_le_bytes()[(from % 4) as usize];
                u32::from_le_bytes(bytes)
            });
        }
    }

    pub fn fill(&mut self, buffer: vk::Buffer, offset: u64, size: u64, word: u32) {
        // NVIDIA's driver may fill another range if a long fill starts off a multiple of 16.
        assert!(offset.is_multiple_of(16) && size.is_multiple_of(4), "an unaligned fill");
        let (start, agent) = (self.addresses(buffer, offset, size).start, self.new_agent());
        self.counter.iter_mut().for_each(|counter| counter.add_transfer(size));
        for at in self.chosen(size / 4, PAGE_BYTES / 4).map(|word| start + 4 * word) {
            self.memory.touch(at..at + 4, Access::Write, agent, |_| word);
        }
    }

    pub fn store(&mut self, buffer: vk::Buffer, offset: u64, value: u64) {
        let (start, agent) = (self.addresses(buffer, offset, 8).start, self.new_agent());
        for (at, word) in [(start, value as u32), (start + 4, (value >> 32) as u32)] {
            self.memory.touch(at..at + 4, Access::Write, agent, |_| word);
        }
    }

    pub fn dispatch_indirect(&mut self, buffer: vk::Buffer, offset: u64) {
        let (start, agent) = (self.addresses(buffer, offset, 12).start, self.new_agent());
        assert!(self.shows_grids || self.memory.is_mapped(start), "a grid with no barrier for it");
        let [x, y, z] = [0, 4, 8].map(|at| {
            self.memory.touch(start + at..start + at + 4, Access::Read, agent, |old| old)
        });
        assert!(x.max(y) <= 65_535 && z == 1, "a grid of {x} by {y} by {z}");
        self.dispatch([x, y]);
    }

    pub fn dispatch(&mut self, grid: [u32; 2]) {
        let shader = self.pipelines[&self.pipeline].clone();
        let bindings = [0, 1, 2, 3, 4].map(|binding| {
            let bound = self.descriptors.get(&(self.set, binding));
            bound.map_or(0..0, |own| self.addresses(own.buffer, own.offset, own.range))
        });
        let images = [5, 6].map(|binding| {
            let (kind, own) = self.image_descriptors.get(&(self.set, binding))?;
            let usage = if *kind == vk::DescriptorType::STORAGE_IMAGE {
                Usage::STORAGE
            } else {
                Usage::SAMPLED
            };
            let image =
                self.image_for((self.views[&own.image_view.as_raw()], own.image_layout), usage);
            assert!(
                usage != Usage::STORAGE || image.texel.declared == shader.storage_format,
                "a storage image of another format"
            );
            Some(image)
        });
        let mut spare = Vec::new();
        for at in self.chosen(u64::from(grid[0]) * u64::from(grid[1]), 1) {
            let (place, first_agent) =
                ([at as u32 % grid[0], at as u32 / grid[0]], self.last_agent + 1);
            self.last_agent += u64::from(shader.workgroup_size);
            let mut workgroup = Workgroup {
                memory: &mut self.memory,
                counter: self.counter.as_mut(),
                bindings: &bindings,
                images: &images,
                pushed: &self.pushed,
                shared: vec![GARBAGE; shader.shared_words],
                shared_accesses: Accesses::default(),
                declarations: FxHashMap::default(),
            };
            let mut waiting = Vec::new();
            for member in (0..shader.workgroup_size).step_by(WIDTH) {
                let mut warp = spare.pop().unwrap_or_else(|| Warp::new(&shader));
                warp.start(first_agent + u64::from(member), grid, place, member);
                if warp.run(&mut workgroup).is_some() { &mut waiting } else { &mut spare }
                    .push(warp);
            }
            while !waiting.is_empty() {
                assert_eq!(
                    waiting.len(),
                    (shader.workgroup_size as usize).div_ceil(WIDTH),
                    "some members skip a barrier"
                );
                workgroup.shared_accesses = Accesses::default();
                // That orders only one workgroup's accesses.
                if grid == [1, 1] && shader.steps.iter().any(|step| step.op == Op::MemoryBarrier) {
                    bindings
                        .iter()
                        .for_each(|range| workgroup.memory.accesses.forget_own(range, first_agent));
                }
                let stops: Vec<_> = waiting.iter_mut().map(|it| it.run(&mut workgroup)).collect();
                assert!(
                    stops.iter().all(|stop| *stop == stops[0]),
                    "members wait at different barriers"
                );
                if stops[0].is_none() {
                    spare.append(&mut waiting);
                }
            }
            self.counter.iter_mut().for_each(Counter::end_workgroup);
        }
        self.counter.iter_mut().for_each(Counter::end_dispatch);
    }
}
