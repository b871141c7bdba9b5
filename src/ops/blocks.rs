//! `decode` and `encode`.

use super::coefficients::FLOATS;
use super::prelude::*;
use crate::types::BlockFormat;

impl Batch {
    /// The values of quantised blocks as `dtype`, which is f32, f16 or bf16. `x` is dense u8, and its last axis has
    /// whole blocks of `format`.
    ///
    /// Gather rows before or after it: either way, only those are read.
    ///
    /// ```
    /// # use restride::{BlockFormat, DType};
    /// # let gpu = restride::Context::new()?;
    /// // A scale of 2 as an f16, and 32 signed bytes.
    /// let block = gpu.upload(&[[0, 0x40].as_slice(), &[3u8; 32]].concat(), [34])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.decode(&block, BlockFormat::Q8_0, DType::F32)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<f32>()?, [6.0; 32]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn decode<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        format: BlockFormat,
        dtype: DType,
    ) -> Result<Value> {
        self.add(Decode { format, dtype }, [x.into()])
    }

    /// A dense `x` of f32, f16 or bf16 as u8 blocks of `format`, which [must allow that](BlockFormat::can_encode). Its
    /// last axis has whole blocks. For finite values, the bytes are those of ggml's reference quantiser.
    ///
    /// ```
    /// # use restride::BlockFormat;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[254.0f32; 32], [32])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.encode(&x, BlockFormat::Q8_0)?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<u8>()?, [[0, 0x40].as_slice(), &[127; 32]].concat());
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn encode<'a>(&mut self, x: impl Into<Operand<'a>>, format: BlockFormat) -> Result<Value> {
        self.add(Encode { format }, [x.into()])
    }
}

struct Decode {
    format: BlockFormat,
    dtype: DType,
}

impl Op for Decode {
    const NAME: &str = "decode";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (&Self { format, dtype }, x) = (self, operands[0]);
        Fault::check_type("x", builder.spec(x).dtype, DType::U8)?;
        FLOATS.check("dtype", dtype)?;
        let shape =
            resized(builder, x, format, (format.block_bytes(), "bytes"), format.block_len())?;
        let kind =
            NodeKind::Convert { x, coefficients: [None, None], formula: Formula::Decode(format) };
        builder.push(Spec::new(dtype, shape, Layout::Dense)?, kind)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        follow_blocks(
            builder,
            [operands[0], y],
            [self.format.block_bytes(), self.format.block_len()],
        )
    }
}

struct Encode {
    format: BlockFormat,
}

impl Op for Encode {
    const NAME: &str = "encode";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (format, x) = (self.format, operands[0]);
        FLOATS.check("x", builder.spec(x).dtype)?;
        format.can_encode().then_some(()).ok_or(Fault::CannotEncode { format })?;
        let shape =
            resized(builder, x, format, (format.block_len(), "values"), format.block_bytes())?;
        let kind =
            NodeKind::Convert { x, coefficients: [None, None], formula: Formula::Encode(format) };
        builder.push(Spec::new(DType::U8, shape, Layout::Dense)?, kind)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let y = self.lower(builder, operands)?;
        follow_blocks(
            builder,
            [operands[0], y],
            [self.format.block_len(), self.format.block_bytes()],
        )
    }
}

/// The shape in which each block has `after` elements, where it had `each`.
fn resized(
    builder: &Builder,
    x: NodeId,
    format: BlockFormat,
    (each, what): (usize, &'static str),
    after: usize,
) -> Result<Vec<usize>, Fault> {
    let x = builder.data(x)?;
    Fault::check_layout("x", x.layout, Layout::Dense)?;
    let (length, mut shape) = (x.shape.last().copied().unwrap_or(1), x.shape.clone());
    let last = shape.last_mut().filter(|_| length.is_multiple_of(each) || builder.is_widest());
    *last.ok_or(Fault::PartOfBlock { format, length, each, what })? = length / each * after;
    Ok(shape)
}

/// `sizes` are those of a block in `x` and in `y`.
fn follow_blocks(
    builder: &mut Builder,
    [x, y]: [NodeId; 2],
    sizes: [usize; 2],
) -> Result<NodeId, Fault> {
    let mut extents = builder.extents(x);
    if let Some(last) = extents.last_mut() {
        *last = builder.exact_quotient(last, sizes[0] as i64) * sizes[1] as i64;
    }
    builder.set_extents(y, extents)
}

const FORMATS: Keywords<BlockFormat> = Keywords(BlockFormat::NAMES, BlockFormat::ALL);
const FORMAT: Key = Key { is_required: true, ..FORMATS.key("format") };

fn format(keys: &KeyValues) -> BlockFormat {
    keys.word("format", FORMATS).unwrap_or(BlockFormat::Q8_0)
}

pub const DECODE: OpSchema = OpSchema::new(
    Decode::NAME,
    &[Key::X, FORMAT, Key::optional("dtype", KeyKind::DType)],
    |batch, keys| batch.decode(keys.x(), format(keys), keys.dtype("dtype").unwrap_or(DType::F32)),
);

pub const ENCODE: OpSchema = OpSchema::new(Encode::NAME, &[Key::X, FORMAT], |batch, keys| {
    batch.encode(keys.x(), format(keys))
});
