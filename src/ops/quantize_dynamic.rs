//! `quantize` with no scale.

use super::coefficients::{FLOATS, Types, spread};
use super::live_axis::is_live_along;
use super::prelude::*;
use crate::map::Arithmetic;
use crate::types::{F8E4M3, F8E5M2};

impl Batch {
    /// Quantises each `block` elements along the last axis by a scale of their own. Returns the result, which is i8 or
    /// an fp8, and the f32 scales, whose last axis counts the blocks. A `block` beyond the axis takes all of it.
    ///
    /// A scale is the block's largest magnitude, times the f32 nearest to one over the largest value of `dtype`. The
    /// rest is as in [`quantize`](Self::quantize).
    ///
    /// ```
    /// # use restride::DType;
    /// # let gpu = restride::Context::new()?;
    /// let tokens = gpu.upload(&[127.0f32, -3.0, 2.0, -254.0], [2, 2])?;
    /// let mut batch = gpu.batch();
    /// let (y, scale) = batch.quantize_dynamic(&tokens, 2, DType::I8)?;
    /// let (y, scale) = (batch.output(y)?, batch.output(scale)?);
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i8>()?, [127, -3, 1, -127]);
    /// assert_eq!(scale.to_vec::<f32>()?, [1.0, 2.0]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn quantize_dynamic<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        block: i64,
        dtype: DType,
    ) -> Result<(Value, Value)> {
        let results = self.add_any(QuantizeDynamic { block, dtype }, [x.into()])?;
        Ok((results[0], results[1]))
    }
}

struct QuantizeDynamic {
    block: i64,
    dtype: DType,
}

const SIGNED: Types = Types(&[DType::I8, DType::F8E4M3, DType::F8E5M2], "i8, f8_e4m3 or f8_e5m2");
/// The most elements that one workgroup goes through. A longer block is reduced in a tree.
const MAX_LENGTH: u64 = 16_384;
/// Enough for any tensor, even where small bindings allow only 256 elements at a time.
const LEVELS: usize = 5;

impl AnyOp for QuantizeDynamic {
    fn name(&self) -> &'static str {
        super::quantize::QUANTIZE.name
    }

    fn lower_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (x, spec) = (operands[0], builder.data(operands[0])?.clone());
        FLOATS.check("x", spec.dtype)?;
        SIGNED.check("dtype", self.dtype)?;
        let last = axes::axis(-1, spec.rank())?;
        let length = Fault::at_least("block", self.block, 1)?.min(spec.shape[last]).max(1);
        let with_last = |extent: usize| [&spec.shape[..last], &[extent]].concat();
        let (count, most) = (
            spec.shape[last].div_ceil(length),
            MAX_LENGTH.min(builder.limits.max_binding_bytes / 16) as usize,
        );
        let factor = 1.0
            / match self.dtype {
                DType::F8E4M3 => F8E4M3::MAX.to_f32(),
                DType::F8E5M2 => F8E5M2::MAX.to_f32(),
                _ => i8::MAX.into(),
            };

        // Zeros make the blocks whole, and change no scale.
        let whole = with_last(count * length);
        let padded = builder.rearrange(x, whole.clone(), |own| {
            own.surround(last, 0, whole[last] as i64, BorderMode::Constant)
        })?;
        let scale = block_scales(builder, padded, [length, most], factor)?;

        // Neither result then waits for the other, so each can go straight to a cache, and one dispatch can do both.
        let (formula, given) = if length <= most {
            (Formula::QuantizeBlocks { length: length as i64, factor }, None)
        } else {
            let block = [vec![1; last], vec![length]].concat();
            (
                Formula::of(Arithmetic::Quantize),
                Some(spread(builder, ("scale", scale), &whole, Some(&block))?),
            )
        };
        let kind = NodeKind::Convert { x: padded, coefficients: [given, None], formula };
        let y = builder.push(Spec::new(self.dtype, whole, spec.layout)?, kind)?;
        let y = builder
            .rearrange(y, spec.shape.clone(), |own| own.narrow(last, 0, spec.shape[last] as i64))?;
        Ok(vec![y, scale])
    }

    fn follow_all(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<Vec<NodeId>, Fault> {
        let (results, mut extents) =
            (self.lower_all(builder, operands)?, builder.extents(operands[0]));
        let last = extents.len() - 1;
        if is_live_along(builder, operands[0], last) {
            return cannot_follow("it would cut a block of the last axis short");
        }
        builder.set_extents(results[0], extents.clone())?;
        extents[last] = (builder.spec(results[1]).shape[last] as i64).into();
        builder.set_extents(results[1], extents).map(|_| results)
    }
}
/// The scale of each `length` elements of `x`, from the greatest of each `most`, of each `most` of those, and so on.
fn block_scales(
    builder: &mut Builder,
    x: NodeId,
    [length, most]: [usize; 2],
    factor: f32,
) -> Result<NodeId, Fault> {
    let Spec { mut shape, layout, .. } = builder.spec(x).clone();
    let count = shape.pop().unwrap_or(0) / length;
    let (blocks, mut left, mut scale) = (shape.iter().product::<usize>() * count, length, x);
    for level in 0..LEVELS {
        // A program's nodes must be as many whatever its `Length`s, so a level that is not needed adds two that do nothing.
        if level > 0 && left == 1 {
            for _ in 0..2 {
                scale = builder.in_order(scale, builder.spec(scale).clone())?;
            }
            continue;
        }
        let (part, parts) = (left.min(most), left.div_ceil(most));
        let in_parts = builder.rearrange(scale, vec![blocks, parts * part], |own| {
            *own = Stage::dense(&[blocks, left]);
            own.surround(1, 0, (parts * part) as i64, BorderMode::Constant);
        })?;
        // If `x` must be stored first, the scales and the elements then share that copy.
        let x = if parts == 1 { scale } else { in_parts };
        let formula = Formula::BlockScales {
            length: part as i64,
            factor: if parts == 1 { factor } else { 1.0 },
        };
        let scales = Spec::new(DType::F32, [&shape[..], &[count * parts]].concat(), layout)?;
        (left, scale) = (
            parts,
            builder.push(scales, NodeKind::Convert { x, coefficients: [None, None], formula })?,
        );
    }
    Ok(scale)
}
