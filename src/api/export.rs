//! A plan as data, for a runtime that lends no command buffer.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Arguments, Batch, Tensor};
use crate::api::tensor::Identity;
use crate::plan::{
    self, Area, Binding, Command, ConstantType, Dispatch, OVERFLOW_BYTES, PUSHED_WORDS, Plan,
    PlanOptions, Report, TensorSlot, Verdict,
};
use crate::types::{Error, Result, Transfers};

/// Buffers to make, and compute dispatches to run in order. See [`Batch::export`].
#[derive(Clone, Debug)]
pub struct ExportedPlan {
    buffers: Vec<ExportedBuffer>,
    dispatches: Vec<ExportedDispatch>,
    tensors: FxHashMap<Identity, usize>,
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
}

impl Batch {
    /// The batch as dispatches that another Vulkan runtime can run, within this context's limits. Nothing
    /// is compiled, allocated or run.
    ///
    /// Tensors only name buffers here. A batch with an upload, a variable, a download, an image or a
    /// kernel of yours gives [`Error::Unsupported`].
    pub fn export(&self, arguments: &Arguments) -> Result<ExportedPlan> {
        let (graph, table) = arguments.graph(self)?;
        if graph.needs_runtime() {
            let what = "way to export uploads, variables, downloads, images or your kernels";
            return Err(Error::Unsupported { what });
        }
        let alone = |(buffer, slot)| TensorSlot { buffer, offset: 0, ..slot };
        let slots: Vec<_> = table.slots().1.into_iter().enumerate().map(alone).collect();
        let mut options =
            PlanOptions { is_for_export: true, has_float_atomics: false, ..self.plan_options() };
        (options.transfers, options.takes_times) = (Transfers::Never, false);
        Ok(ExportedPlan::new(&plan::plan(&graph, &slots, &options, None, None), table.numbers()))
    }
}

impl ExportedPlan {
    fn new(plan: &Plan, tensors: FxHashMap<Identity, usize>) -> Self {
        let (buffers, dispatches, verdicts) = Default::default();
        let mut exported =
            Self { buffers, dispatches, verdicts, tensors, report: plan.report.clone() };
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
            needs_barrier = matches!(command, Command::Barrier);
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
            Area::Upload | Area::Readback | Area::Verdicts => {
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
        self.dispatches.push(ExportedDispatch {
            name: dispatch.pipeline.shader.name(),
            spirv: dispatch.pipeline.shader.spirv(),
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

    /// Gives a finished run's `bounds: error`, if it had one. `read` returns the word in a
    /// [`BufferRole::Verdict`] buffer.
    pub fn check(&self, mut read: impl FnMut(usize) -> u32) -> Result<()> {
        let mut checks = self.report.verdicts.iter().zip(&self.verdicts);
        checks.find_map(|(check, &buffer)| check.error(read(buffer))).map_or(Ok(()), Err)
    }
}
