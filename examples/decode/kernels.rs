//! The example's own arithmetic. No kernel has a length in its push constants, so no step is recorded again.
#![allow(unsafe_code, reason = "kernels of our own")]

use restride::{
    Batch, Call, Context, DType, Extent, Kernel, KernelOptions, Length, OperandOptions, Tensor,
    Value,
};

use crate::decoder::{COLUMNS, FIRST_PAGE, TOKEN_BYTES};
use crate::scheduler::PAGE;
use crate::{HEADS, MAX_TOKENS, Result, SEQUENCES, VOCABULARY, WIDTH};

pub struct Kernels {
    normalise: Kernel,
    linear: Kernel,
    attend: Kernel,
    sample: Kernel,
    rows: Length,
    /// Holds `rows`.
    extents: Value,
}

/// An engine would compile its GLSL when it is built.
fn compile(gpu: &Context, name: &str, source: &str, bindings: usize) -> Result<Kernel> {
    let mut options = shaderc::CompileOptions::new()?;
    let numbers = [
        ("WIDTH", WIDTH),
        ("SEQUENCES", SEQUENCES),
        ("VOCABULARY", VOCABULARY),
        ("MAX_TOKENS", MAX_TOKENS),
        ("PAGE", PAGE),
        ("TOKEN_BYTES", TOKEN_BYTES),
        ("COLUMNS", COLUMNS),
        ("FIRST_PAGE", FIRST_PAGE),
    ];
    numbers
        .iter()
        .for_each(|(name, number)| options.add_macro_definition(name, Some(&number.to_string())));
    let (source, kind) = (format!("#version 450\n{source}"), shaderc::ShaderKind::Compute);
    let spirv = shaderc::Compiler::new()?.compile_into_spirv(
        &source,
        kind,
        name,
        "main",
        Some(&options),
    )?;
    // SAFETY: each shader needs no feature, and has that many storage buffers.
    Ok(unsafe { gpu.kernel(&KernelOptions::new(spirv.as_binary(), bindings).name(name)) }?)
}

fn run(batch: &mut Batch, call: Call) -> Result<Value> {
    // SAFETY: each kernel stays within the live rows of its operands, and the scheduler names only pages that exist.
    Ok(unsafe { batch.dispatch(call) }?[0])
}

impl Kernels {
    pub fn new(gpu: &Context, batch: &mut Batch, rows: Length) -> Result<Self> {
        Ok(Self {
            normalise: compile(gpu, "normalise", include_str!("normalise.comp"), 4)?,
            linear: compile(gpu, "linear", include_str!("linear.comp"), 5)?,
            attend: compile(gpu, "attend", include_str!("attend.comp"), 4)?,
            sample: compile(gpu, "sample", include_str!("sample.comp"), 3)?,
            rows,
            extents: batch.extents([rows])?,
        })
    }

    fn shape(&self, width: usize) -> [Extent; 2] {
        [self.rows.into(), Extent::fixed(width)]
    }

    pub fn normalise(
        &self,
        batch: &mut Batch,
        x: Value,
        [scale, bias]: &[Tensor; 2],
    ) -> Result<Value> {
        let call = Call::new(&self.normalise).read(x).read(scale).read(bias);
        run(batch, call.result(DType::F32, self.shape(WIDTH)).workgroups(self.rows, 1, 1))
    }

    pub fn linear(
        &self,
        batch: &mut Batch,
        x: Value,
        [weights, bias]: &[Tensor; 2],
        has_gelu: bool,
    ) -> Result<Value> {
        let (inputs, outputs) = (weights.shape()[0], weights.shape()[1]);
        let call = Call::new(&self.linear).read(self.extents).read(x).read(weights).read(bias);
        let call = call.result(DType::F32, self.shape(outputs)).push([
            inputs as u32,
            outputs as u32,
            has_gelu.into(),
        ]);
        run(batch, call.workgroups(Extent::fixed(outputs.div_ceil(8 * 32)), 1, 1))
    }

    pub fn attend(
        &self,
        batch: &mut Batch,
        qkv: Value,
        cache: &Tensor,
        schedule: Value,
    ) -> Result<Value> {
        let in_place = OperandOptions::new().forbid_copy(true);
        let call = Call::new(&self.attend).read(qkv).read_with(cache, in_place).read(schedule);
        run(
            batch,
            call.result(DType::F32, self.shape(WIDTH)).workgroups(HEADS as i64, self.rows, 1),
        )
    }

    /// The logits are a view of padded rows, which the kernel takes as it lies.
    pub fn sample(&self, batch: &mut Batch, logits: Value, schedule: Value) -> Result<Value> {
        let as_it_lies = OperandOptions::new().strided(true).forbid_copy(true);
        let call = Call::new(&self.sample).read_with(logits, as_it_lies).read(schedule);
        run(batch, call.result(DType::I32, [self.rows]).workgroups(self.rows, 1, 1))
    }
}
