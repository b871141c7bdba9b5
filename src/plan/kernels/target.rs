//! The device, as kernels see it.

use super::interface::glsl::{ShaderConstants, partials};
use super::interface::{Parameters, PipelineKey};
use super::tuning::Tuning;
use super::{Bindings, Dispatch};
use crate::map::{Slot, Span, Stage};
use crate::plan::ir::{Binding, PlanOptions, SlotTable};
use crate::types::DispatchLimits;

/// Tells which pipelines exist already, for a run that must not compile. With `None`, any may be used.
pub type Compiled<'a> = Option<&'a dyn Fn(&PipelineKey) -> bool>;

const WORKGROUP_SIZE: u32 = partials::MAX_WORKGROUP_SIZE as u32;

pub struct Target<'a, 'b> {
    pub slots: &'a mut SlotTable<'b>,
    pub options: &'a PlanOptions,
    pub limits: DispatchLimits,
    pub tuning: &'static Tuning,
    pub compiled: Compiled<'a>,
}

impl<'a, 'b> Target<'a, 'b> {
    pub fn new(
        slots: &'a mut SlotTable<'b>,
        options: &'a PlanOptions,
        compiled: Compiled<'a>,
    ) -> Self {
        let tuning = Tuning::of(options.tuned_for);
        Self { slots, options, limits: DispatchLimits::new(&options.limits), tuning, compiled }
    }

    /// A pipeline with the usual workgroup size.
    pub fn pipeline(&self, constants: impl ShaderConstants) -> PipelineKey {
        PipelineKey::new(constants, self.workgroup_size() as u32)
    }

    /// A pipeline for a workgroup that sorts alone, and so should be wide.
    pub fn sorting_pipeline(&self, constants: impl ShaderConstants) -> PipelineKey {
        PipelineKey::new(constants, 1 << self.options.limits.max_workgroup_size.min(512).ilog2())
    }

    pub fn workgroup_size(&self) -> i64 {
        // Some kernels share a workgroup out in powers of two.
        1 << WORKGROUP_SIZE.min(self.options.limits.max_workgroup_size).ilog2()
    }

    pub fn may_use(&self, pipeline: &PipelineKey) -> bool {
        self.compiled.is_none_or(|is_compiled| is_compiled(pipeline))
    }

    /// The `fastest` forms if their pipeline may be used, and otherwise the `general` ones.
    pub fn usable<F: Copy>(
        &self,
        fastest: F,
        general: F,
        pipeline: impl Fn(F) -> PipelineKey,
    ) -> (F, PipelineKey) {
        let forms = if self.may_use(&pipeline(fastest)) { fastest } else { general };
        (forms, pipeline(forms))
    }

    /// The binding for a span of `unit`-byte addresses.
    pub fn bind(&self, slot: Slot, span: Span, unit: i64) -> Binding {
        let mut binding = Binding::aligned(slot, span, unit, self.limits.alignment);
        // A host's buffer has no padding. That is safe, since a kernel accesses a whole chunk only where all
        // of it is data.
        if self.slots.is_borrowed(slot) {
            binding.size =
                Binding::exact(slot, span, unit).end().next_multiple_of(4) - binding.offset;
        }
        if self.options.is_for_export && binding.end() <= self.limits.binding_bytes as u64 {
            (binding.offset, binding.size) = (0, binding.end());
        }
        binding
    }

    /// Binds what a stage addresses, and makes its addresses relative to that.
    pub fn bind_data(&self, slot: Slot, stage: &mut Stage, unit: i64) -> Binding {
        let binding = self.bind(slot, stage.span(), unit);
        stage.offset -= binding.offset as i64 / unit;
        binding
    }

    /// Does the same for the indices that a stage looks up.
    pub fn bind_indices(&self, stage: &mut Stage) -> Option<Binding> {
        let (span, lookup) = stage.index_span().zip(stage.lookup.as_mut())?;
        let binding = self.bind(lookup.slot, span, lookup.dtype.bytes());
        lookup.offset -= binding.offset as i64 / lookup.dtype.bytes();
        Some(binding)
    }

    /// New scratch, which one binding must be able to hold.
    pub fn new_scratch(&mut self, bytes: i64) -> Binding {
        let slot = self.slots.new_scratch(bytes);
        self.bind(slot, Span { low: 0, high: bytes - 1 }, 1)
    }

    /// A dispatch with enough workgroups for `invocations`.
    pub fn dispatch<M>(
        &self,
        pipeline: PipelineKey,
        bindings: Bindings<M>,
        parameters: Parameters,
        invocations: i64,
    ) -> Dispatch<M> {
        let total = (invocations as u64).div_ceil(pipeline.workgroup_size() as u64);
        let rows = total.div_ceil(self.options.limits.max_workgroups.into());
        let workgroups = [total.div_ceil(rows) as u32, rows as u32];
        let (images, parameters) = ([None; 2], parameters.0);
        Dispatch {
            pipeline,
            bindings,
            images,
            parameters,
            overflow_offset: None,
            workgroups,
            indirect: None,
        }
    }
}
