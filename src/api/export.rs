//! A plan as data, for a runtime that lends no command buffer.

use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::{Arguments, Batch, Image, Tensor};
use crate::api::batch::TensorTable;
use crate::api::tensor::Identity;
use crate::plan::{
    self, Area, Binding, Command, ConstantType, Dispatch, ImageBinding, OVERFLOW_BYTES,
    PUSHED_WORDS, PipelineKey, Plan, PlanOptions, Report, Shader, TensorSlot, Verdict,
};
use crate::types::{Error, Result, Transfers};
use crate::vulkan::HostImage;

/// Buffers to make, and compute dispatches to run in order. See [`Batch::export`].
#[derive(Clone, Debug)]
pub struct ExportedPlan {
    buffers: Vec<ExportedBuffer>,
    dispatches: Vec<ExportedDispatch>,
    tensors: FxHashMap<Identity, usize>,
    images: Vec<(HostImage, Option<u64>)>,
    verdicts: Vec<usize>,
    report: Arc<Report>,
}

/// What a buffer of an [`ExportedPlan`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BufferRole {
    /// A storage buffer that stands for a tensor's storage, or for all of a borrowed buffer.
    Tensor,
    /// A storage buffer whose contents do not matter before or after.
    Scratch,
    /// A storage buffer of one word, to be reset to its contents before each run. See
    /// [`ExportedPlan::check`].
    Verdict,
    /// A uniform buffer that never changes.
    Parameters,
}

/// A buffer of an [`ExportedPlan`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportedBuffer {
    /// What it is for.
    pub role: BufferRole,
    /// The least size that it may have. With 0, no dispatch uses it.
    pub bytes: u64,
    /// What it must begin with. The rest does not matter.
    pub contents: Vec<u8>,
}

/// A range of one of the plan's buffers. The offset is 0 unless the range ends past
/// [`Limits::max_binding_bytes`](crate::Limits::max_binding_bytes), and a longer range does no harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of a descriptor")]
pub struct ExportedBinding {
    pub buffer: usize,
    pub offset: u64,
    pub size: u64,
    pub writes: bool,
}

/// An image that a dispatch binds, as a view of one level and layer in the image's own format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportedImage {
    /// Its binding number in set 0.
    pub binding: u32,
    /// As [`ExportedPlan::image_of`] numbers it.
    pub image: usize,
    /// If so, it is a storage image. Otherwise it is a sampled image with no sampler, and of a depth format only the depth.
    pub writes: bool,
}

/// One dispatch of an [`ExportedPlan`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportedDispatch {
    /// The shader's name. One name always has the same code.
    pub name: &'static str,
    /// For Vulkan 1.1 with no optional feature. The entry point is `main`.
    pub spirv: &'static [u32],
    /// The 32-bit specialisation constants, by id. A shader need not have them all.
    pub constants: Vec<u32>,
    /// The type of each of those. Godot refuses a constant that is set as another.
    pub constant_types: Vec<ConstantType>,
    /// Set 0, by binding number: four storage buffers, then a uniform buffer. A shader need not use them all.
    pub bindings: Vec<ExportedBinding>,
    /// 128 bytes, from offset 0.
    pub push_constants: Vec<u8>,
    /// The number of workgroups along each axis.
    pub workgroups: [u32; 3],
    /// Whether the earlier dispatches must have finished, and their writes be visible.
    pub needs_barrier: bool,
    /// Up to two more bindings. The runtime gives each image the layout that its descriptor needs.
    pub images: Vec<ExportedImage>,
}

impl Batch {
    /// The batch as dispatches that another Vulkan runtime can run, within this context's limits. Nothing
    /// is compiled, allocated or run.
    ///
    /// Tensors only name buffers here, and images may be [placeholders](crate::Context::placeholder_image). A batch with an
    /// upload, a variable, a download, a length on the device, [`extents`](Self::extents), a kernel of yours or an image that
    /// needs a transfer gives [`Error::Unsupported`].
    pub fn export(&self, arguments: &Arguments) -> Result<ExportedPlan> {
        let (graph, table) = arguments.graph(self)?;
        if graph.needs_runtime() {
            let what = "way to export uploads, variables, downloads, lengths on the device, `extents`, transfers of images or your kernels";
            return Err(Error::Unsupported { what });
        }
        table.check_images(&graph, false).map_err(|fault| fault.in_op("export"))?;
        let alone = |(buffer, slot)| TensorSlot { buffer, offset: 0, ..slot };
        let slots: Vec<_> = table.slots().1.into_iter().enumerate().map(alone).collect();
        let mut options = PlanOptions {
            is_for_export: true,
            has_float_atomics: false,
            has_addresses: false,
            ..self.plan_options()
        };
        (options.transfers, options.takes_times) = (Transfers::Never, false);
        Ok(ExportedPlan::new(&plan::plan(&graph, &slots, &options, None, None), &table))
    }
}

impl ExportedPlan {
    fn new(plan: &Plan, table: &TensorTable) -> Self {
        let (tensors, images) =
            (table.numbers(), table.images.iter().map(|own| (own.host, own.placeholder)).collect());
        let (buffers, dispatches, verdicts) = Default::default();
        let mut exported =
            Self { buffers, dispatches, verdicts, tensors, images, report: plan.report.clone() };
        (0..exported.tensors.len()).for_each(|_| _ = exported.add(BufferRole::Tensor, &[]));
        plan.scratch.iter().for_each(|_| _ = exported.add(BufferRole::Scratch, &[]));
        let verdict = |_| exported.add(BufferRole::Verdict, &[Verdict::PASSED]);
        exported.verdicts = plan.report.verdicts.iter().map(verdict).collect();
        let dummies =
            [BufferRole::Scratch, BufferRole::Parameters].map(|role| exported.add(role, &[]));

        let mut needs_barrier = false;
        for command in &plan.commands {
            if let Command::Dispatch(dispatch) = command {
                exported.dispatch(dispatch, dummies, needs_barrier);
            }
            needs_barrier = matches!(command, Command::Barrier | Command::ImageBarrier(_));
        }
        exported
    }

    fn add(&mut self, role: BufferRole, contents: &[u32]) -> usize {
        let contents = bytemuck::cast_slice(contents).to_vec();
        self.buffers.push(ExportedBuffer { role, bytes: 0, contents });
        self.buffers.len() - 1
    }

    fn dispatch(&mut self, dispatch: &Dispatch<Area>, dummies: [usize; 2], needs_barrier: bool) {
        let [no_storage, no_parameters] = dummies;
        let read = |buffer, size| ExportedBinding { buffer, offset: 0, size, writes: false };
        let binding = |Binding { slot, offset, size, writes }| match slot {
            Area::Buffer(buffer) => ExportedBinding { buffer, offset, size, writes },
            Area::Scratch(at) => {
                ExportedBinding { buffer: self.tensors.len() + at, offset, size, writes }
            }
            Area::Upload | Area::Readback | Area::Verdicts | Area::Lengths => {
                let check = (offset / Verdict::SPACING) as usize;
                ExportedBinding { buffer: self.verdicts[check], offset: 0, size, writes }
            }
        };
        let mut bindings =
            dispatch.bindings.map(|own| own.map_or(read(no_storage, 16), binding)).to_vec();
        let parameters = match dispatch.overflow() {
            [] => no_parameters,
            words => self.add(BufferRole::Parameters, words),
        };
        bindings.push(read(parameters, OVERFLOW_BYTES));
        for &ExportedBinding { buffer, offset, size, .. } in &bindings {
            self.buffers[buffer].bytes = self.buffers[buffer].bytes.max(offset + size);
        }

        let mut pushed = dispatch.parameters.clone();
        pushed.resize(PUSHED_WORDS, 0);
        let image = |(own, binding): (&ImageBinding, u32)| ExportedImage {
            binding,
            image: own.image,
            writes: own.way.writes(),
        };
        let images =
            dispatch.images.iter().flatten().zip(bindings.len() as u32..).map(image).collect();
        let (name, spirv) = code(&dispatch.pipeline);
        self.dispatches.push(ExportedDispatch {
            name,
            spirv,
            images,
            constants: dispatch.pipeline.constants.to_vec(),
            constant_types: dispatch.pipeline.shader.constant_types().to_vec(),
            bindings,
            push_constants: bytemuck::cast_slice(&pushed).to_vec(),
            workgroups: [dispatch.workgroups[0], dispatch.workgroups[1], 1],
            needs_barrier,
        });
    }

    /// The buffers, as bindings number them.
    pub fn buffers(&self) -> &[ExportedBuffer] {
        &self.buffers
    }

    /// The dispatches, in order.
    pub fn dispatches(&self) -> &[ExportedDispatch] {
        &self.dispatches
    }

    /// The buffer that stands for a tensor and its views, if the batch names it. A tensor of ours begins
    /// at its first byte, and a borrowed one at its own offset.
    pub fn buffer_of(&self, tensor: &Tensor) -> Option<usize> {
        self.tensors.get(&tensor.storage.identity()).copied()
    }

    /// The number of an image that the run uses.
    pub fn image_of(&self, image: &Image) -> Option<usize> {
        self.images.iter().position(|&own| own == (image.lent.host, image.lent.placeholder))
    }

    /// Gives a finished run's `bounds: error`, if it had one. `read` returns the word in a
    /// [`BufferRole::Verdict`] buffer.
    pub fn check(&self, mut read: impl FnMut(usize) -> u32) -> Result<()> {
        let mut checks = self.report.verdicts.iter().zip(&self.verdicts);
        checks.find_map(|(check, &buffer)| check.error(read(buffer))).map_or(Ok(()), Err)
    }
}

/// A shader's name and code. One that stores to an image has both for each format, which are made once and kept.
fn code(key: &PipelineKey) -> (&'static str, &'static [u32]) {
    type Variants = FxHashMap<(Shader, u32), (&'static str, &'static [u32])>;
    static VARIANTS: LazyLock<Mutex<Variants>> = LazyLock::new(Mutex::default);
    let (shader, format) = (key.shader, key.storage_format());
    if format == 0 {
        return (shader.name(), shader.spirv());
    }
    let make = || (&*format!("{}_{format}", shader.name()).leak(), &*key.unspecialised().leak());
    *VARIANTS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry((shader, format))
        .or_insert_with(make)
}
