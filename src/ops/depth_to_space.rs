use super::live_axis::is_live_along;
use super::prelude::*;

/// How the channels of a block's pixels lie along the channel axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BlockOrder {
    /// Pixel by pixel, each with all its channels, as in TensorFlow.
    #[default]
    Dcr,
    /// Channel by channel, each with all its pixels, as in PyTorch's pixel shuffle.
    Crd,
}

/// The options of [`Batch::depth_to_space`] and [`Batch::space_to_depth`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct BlockOptions {
    channels_last: bool,
    order: BlockOrder,
}

impl BlockOptions {
    /// NCHW, and [`BlockOrder::Dcr`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the tensors are NHWC rather than NCHW.
    pub fn channels_last(self, channels_last: bool) -> Self {
        Self { channels_last, ..self }
    }

    /// The order of the channels.
    pub fn order(self, order: BlockOrder) -> Self {
        Self { order, ..self }
    }

    /// The places of the channel, height and width axes.
    fn axes(self) -> [usize; 3] {
        if self.channels_last { [3, 1, 2] } else { [1, 2, 3] }
    }

    /// Joins one list for each of N, C, H and W, in the order NCHW or NHWC.
    fn ordered<T: Clone>(self, [n, c, h, w]: [&[T]; 4]) -> Vec<T> {
        if self.channels_last { [n, h, w, c] } else { [n, c, h, w] }.concat()
    }
}

impl Batch {
    /// Moves the channels of a rank-4 `x` into blocks of `block` by `block` pixels, as in ONNX.
    ///
    /// ```
    /// # use restride::BlockOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6, 7, 8], [1, 4, 1, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.depth_to_space(&x, 2, BlockOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 3, 2, 4, 5, 7, 6, 8]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn depth_to_space<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        block: i64,
        options: BlockOptions,
    ) -> Result<Value> {
        self.add(DepthToSpace { block, options }, [x.into()])
    }

    /// Undoes [`depth_to_space`](Self::depth_to_space) with the same arguments.
    ///
    /// ```
    /// # use restride::BlockOptions;
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 3, 2, 4, 5, 7, 6, 8], [1, 1, 2, 4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.space_to_depth(&x, 2, BlockOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6, 7, 8]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn space_to_depth<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        block: i64,
        options: BlockOptions,
    ) -> Result<Value> {
        self.add(SpaceToDepth { block, options }, [x.into()])
    }
}

pub struct DepthToSpace {
    block: i64,
    options: BlockOptions,
}

impl Op for DepthToSpace {
    const NAME: &str = "depth_to_space";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, &Self { block, options }) = (operands[0], self);
        let (mut shape, side) = wide_shape(builder.spec(x), block)?;
        let [c, h, w] = options.axes();
        shape[c] = divided(&shape, c, side * side)?;
        (shape[h], shape[w]) = (shape[h] * side, shape[w] * side);
        builder.rearrange(x, narrow_shape(shape)?, |stage| {
            let depth = stage.axes[c].extent / (block * block);
            let (channels, rows, columns) = match options.order {
                BlockOrder::Dcr => {
                    let [rows, columns, channels] = factors(stage.axes[c], [block, block, depth]);
                    (channels, rows, columns)
                }
                BlockOrder::Crd => factors(stage.axes[c], [depth, block, block]).into(),
            };
            let (height, width) = ([stage.axes[h], rows], [stage.axes[w], columns]);
            stage.axes = options.ordered([&stage.axes[..1], &[channels], &height, &width]);
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let [c, h, w] = self.options.axes();
        require_all_channels(builder, operands[0], c)?;
        extents[c] = (builder.spec(y).shape[c] as i64).into();
        (extents[h], extents[w]) = (&extents[h] * self.block, &extents[w] * self.block);
        builder.set_extents(y, extents)
    }
}

pub struct SpaceToDepth {
    block: i64,
    options: BlockOptions,
}

impl Op for SpaceToDepth {
    const NAME: &str = "space_to_depth";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, &Self { block, options }) = (operands[0], self);
        let (mut shape, side) = wide_shape(builder.spec(x), block)?;
        let [c, h, w] = options.axes();
        (shape[h], shape[w]) = (divided(&shape, h, side)?, divided(&shape, w, side)?);
        shape[c] = shape[c].saturating_mul(side * side);
        builder.rearrange(x, narrow_shape(shape)?, |stage| {
            let [[height, rows], [width, columns]] = [h, w]
                .map(|axis| factors(stage.axes[axis], [stage.axes[axis].extent / block, block]));
            let depth = match options.order {
                BlockOrder::Dcr => [rows, columns, stage.axes[c]],
                BlockOrder::Crd => [stage.axes[c], rows, columns],
            };
            stage.axes = options.ordered([&stage.axes[..1], &depth, &[height], &[width]]);
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (y, mut extents) = (self.lower(builder, operands)?, builder.extents(operands[0]));
        let [c, h, w] = self.options.axes();
        require_all_channels(builder, operands[0], c)?;
        extents[c] = (builder.spec(y).shape[c] as i64).into();
        for axis in [h, w] {
            extents[axis] = builder.exact_quotient(&extents[axis], self.block);
        }
        builder.set_extents(y, extents)
    }
}

/// The shape and the block's side, in a type in which their products cannot overflow.
fn wide_shape(x: &Spec, block: i64) -> Result<(Vec<u128>, u128), Fault> {
    Fault::check_same_rank("x", x.rank(), 4)?;
    let shape = x.shape.iter().map(|&length| length as u128).collect();
    Ok((shape, Fault::at_least("block", block, 1)? as u128))
}

fn divided(shape: &[u128], axis: usize, divisor: u128) -> Result<u128, Fault> {
    let length = shape[axis];
    let fault = Fault::NotDivisible { axis, length: length as usize, divisor };
    if length.is_multiple_of(divisor) { Ok(length / divisor) } else { Err(fault) }
}

/// A dense axis as several, whose extents multiply to its own.
fn factors<const N: usize>(axis: Axis, extents: [i64; N]) -> [Axis; N] {
    let stride = |at: usize| axis.stride.linear * extents[at + 1..].iter().product::<i64>();
    std::array::from_fn(|at| Axis::new(extents[at], Stride::of(stride(at))))
}

fn require_all_channels(builder: &Builder, x: NodeId, axis: usize) -> Result<(), Fault> {
    if is_live_along(builder, x, axis) { cannot_follow("the channels follow it") } else { Ok(()) }
}

const ORDERS: Keywords<BlockOrder> = Keywords(&["dcr", "crd"], &[BlockOrder::Dcr, BlockOrder::Crd]);
const KEYS: &[Key] = &[
    Key::X,
    Key::required("block", KeyKind::Int),
    Key::optional("channels_last", KeyKind::Flag),
    ORDERS.key("order"),
];

fn read_options(keys: &KeyValues) -> BlockOptions {
    let order = keys.word("order", ORDERS).unwrap_or_default();
    BlockOptions { channels_last: keys.flag("channels_last"), order }
}

pub const DEPTH_TO_SPACE: OpSchema = OpSchema::new(DepthToSpace::NAME, KEYS, |batch, keys| {
    batch.depth_to_space(keys.x(), keys.int("block"), read_options(keys))
});

pub const SPACE_TO_DEPTH: OpSchema = OpSchema::new(SpaceToDepth::NAME, KEYS, |batch, keys| {
    batch.space_to_depth(keys.x(), keys.int("block"), read_options(keys))
});
