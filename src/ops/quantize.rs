//! `quantize` with given scales, and `dequantize`.

use super::coefficients::{FLOATS, Types, require_spread, spread};
use super::prelude::*;
use crate::map::Arithmetic;

/// The scales of a quantised tensor, and any zero points. A tensor or a value alone converts with `into()`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scales<'a> {
    scale: Operand<'a>,
    zero_point: Option<Operand<'a>>,
    block: Option<Vec<i64>>,
}

impl<'a> Scales<'a> {
    /// `scale` is f32, f16 or bf16, and broadcasts to `x`.
    pub fn new(scale: impl Into<Operand<'a>>) -> Self {
        Self { scale: scale.into(), zero_point: None, block: None }
    }

    /// The integer that stands for 0. It has the quantised type, which must be i8 or u8, and broadcasts as a scale does.
    pub fn zero_point(self, zero_point: impl Into<Operand<'a>>) -> Self {
        Self { zero_point: Some(zero_point.into()), ..self }
    }

    /// Makes each entry serve a block with these lengths, one for each axis of `x`. The entries then broadcast to the
    /// numbers of blocks, and the last block along an axis may be short.
    pub fn block(self, block: &[i64]) -> Self {
        Self { block: Some(block.to_vec()), ..self }
    }
}

impl<'a, T: Into<Operand<'a>>> From<T> for Scales<'a> {
    fn from(scale: T) -> Self {
        Self::new(scale)
    }
}

impl Batch {
    /// `x * (1 / scale)` as `dtype`, which is i8, u8 or an fp8. `x` is f32, f16 or bf16. A scale of 0 gives `x * 0`.
    ///
    /// An integer is rounded to nearest even, gets its zero point, and saturates; a NaN counts as 0. An fp8 is
    /// [`cast`](Self::cast). To find the scales too, see [`quantize_dynamic`](Self::quantize_dynamic).
    ///
    /// ```
    /// # use restride::{DType, Scales};
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1.0f32, -2.0, 30.0, 4000.0], [4])?;
    /// let scale = gpu.upload(&[0.5f32, 10.0], [2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.quantize(&x, Scales::new(&scale).block(&[2]), DType::I8)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i8>()?, [2, -4, 3, 127]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn quantize<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        scales: impl Into<Scales<'a>>,
        dtype: DType,
    ) -> Result<Value> {
        self.add_scaled(Arithmetic::Quantize, x.into(), scales.into(), dtype)
    }

    /// `(x - zero_point) * scale` as `dtype`, which is f32, f16 or bf16. `x` is i8, u8 or an fp8.
    ///
    /// ```
    /// # use restride::DType;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[2i8, -4, 3, 127], [2, 2])?;
    /// let by_row = gpu.upload(&[0.5f32, 10.0], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.dequantize(&x, &by_row, DType::F32)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<f32>()?, [1.0, -2.0, 30.0, 1270.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn dequantize<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        scales: impl Into<Scales<'a>>,
        dtype: DType,
    ) -> Result<Value> {
        self.add_scaled(Arithmetic::Dequantize, x.into(), scales.into(), dtype)
    }

    fn add_scaled(
        &mut self,
        arithmetic: Arithmetic,
        x: Operand,
        scales: Scales,
        dtype: DType,
    ) -> Result<Value> {
        let operands = [x, scales.scale].into_iter().chain(scales.zero_point);
        Ok(self.add_any(Scaled { arithmetic, block: scales.block, dtype }, operands)?[0])
    }
}

/// Its operands are `x`, the scales and any zero points.
struct Scaled {
    arithmetic: Arithmetic,
    block: Option<Vec<i64>>,
    dtype: DType,
}

const QUANTISED: Types =
    Types(&[DType::I8, DType::U8, DType::F8E4M3, DType::F8E5M2], "i8, u8, f8_e4m3 or f8_e5m2");

impl AnyOp for Scaled {
    fn name(&self) -> &'static str {
        if self.arithmetic == Arithmetic::Quantize { QUANTIZE.name } else { DEQUANTIZE.name }
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, spec) = (operands[0], builder.data(operands[0])?.clone());
        let (own, given) = (("x", spec.dtype), ("dtype", self.dtype));
        let (real, quantised) =
            if self.arithmetic == Arithmetic::Quantize { (own, given) } else { (given, own) };
        FLOATS.check(real.0, real.1)?;
        QUANTISED.check(quantised.0, quantised.1)?;
        FLOATS.check("scale", builder.spec(operands[1]).dtype)?;
        if let Some(&zero_point) = operands.get(2) {
            quantised
                .1
                .is_integer()
                .then_some(())
                .ok_or(Fault::NoZeroPoint { dtype: quantised.1 })?;
            Fault::check_type("zero_point", builder.spec(zero_point).dtype, quantised.1)?;
        }
        let block = self.block.as_deref().map(|block| lengths(block, spec.rank())).transpose()?;

        let mut coefficients = [None, None];
        for (at, named) in
            ["scale", "zero_point"].into_iter().zip(operands[1..].iter().copied()).enumerate()
        {
            coefficients[at] = Some(spread(builder, named, &spec.shape, block.as_deref())?);
        }
        let kind = NodeKind::Convert { x, coefficients, formula: Formula::of(self.arithmetic) };
        Ok(vec![builder.push(Spec { dtype: self.dtype, ..spec }, kind)?])
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (y, extents) = (self.lower_all(builder, operands)?[0], builder.extents(operands[0]));
        let block = self.block.iter().flatten().chain(std::iter::repeat(&1));
        let counts =
            Vec::from_iter(extents.iter().zip(block).map(|(own, &each)| own.divided_up(each)));
        operands[1..].iter().for_each(|&id| require_spread(builder, id, &counts));
        Ok(vec![builder.set_extents(y, extents)?])
    }
}

fn lengths(block: &[i64], rank: usize) -> Result<Vec<usize>, Fault> {
    Fault::check_length("block", block.len(), rank)?;
    block.iter().map(|&length| Fault::at_least("block", length, 1)).collect()
}

const KEYS: &[Key] = &[
    Key::X,
    Key::optional("zero_point", KeyKind::Coefficients),
    Key::optional("block", KeyKind::PerAxis),
    Key::optional("dtype", KeyKind::DType),
];

fn scales<'a>(keys: &KeyValues<'a>) -> Scales<'a> {
    Scales {
        scale: keys.operand("scale"),
        zero_point: keys.operands("zero_point").first().copied(),
        block: keys.has("block").then(|| keys.ints("block").to_vec()),
    }
}

fn add_quantize(batch: &mut Batch, keys: &KeyValues) -> Result<Vec<Value>> {
    let dtype = keys.dtype("dtype").unwrap_or(DType::I8);
    if keys.has("scale") {
        return Ok(vec![batch.quantize(keys.x(), scales(keys), dtype)?]);
    }
    if keys.has("zero_point") {
        return Err(keys.conflict("`zero_point` needs a `scale`"));
    }
    let block = keys.ints("block");
    if keys.has("block") {
        lengths(block, batch.shape(keys.x())?.len()).map_err(|fault| fault.in_op(QUANTIZE.name))?;
    }
    if block.iter().rev().skip(1).any(|&length| length != 1) {
        return Err(keys.conflict("with no `scale`, `block` must be 1 for every axis but the last"));
    }
    let (y, scale) =
        batch.quantize_dynamic(keys.x(), block.last().copied().unwrap_or(i64::MAX), dtype)?;
    Ok(vec![y, scale])
}

pub const QUANTIZE: OpSchema = OpSchema::one_with("quantize", "scale", KEYS, add_quantize)
    .and(&[Key::optional("scale", KeyKind::Coefficients)]);

pub const DEQUANTIZE: OpSchema = OpSchema::new("dequantize", KEYS, |batch, keys| {
    batch.dequantize(keys.x(), scales(keys), keys.dtype("dtype").unwrap_or(DType::F32))
})
.and(&[Key::required("scale", KeyKind::Coefficients)]);
