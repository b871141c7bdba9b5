use super::{Builder, narrow_shape};
use crate::map::{Axis, Step};
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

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

    /// What belongs to the batch, channel, height and width axes, in the order of the tensor's.
    fn ordered<T: Clone>(self, [n, c, h, w]: [&[T]; 4]) -> Vec<T> {
        if self.channels_last { [n, h, w, c] } else { [n, c, h, w] }.concat()
    }
}

impl Batch {
    /// Moves the channels of a rank-4 `x` into blocks of `block` by `block` pixels, as in ONNX.
    ///
    /// ```
    /// # use restride::BlockOptions;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6, 7, 8], [1, 4, 1, 2])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.depth_to_space(&x, 2, BlockOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 3, 2, 4, 5, 7, 6, 8]);
    /// # Ok(()) }
    /// ```
    pub fn depth_to_space<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        block: i64,
        options: BlockOptions,
    ) -> Result<Value> {
        self.op("depth_to_space", [x.into()], move |builder, [x]| {
            builder.depth_to_space(x, block, options)
        })
    }

    /// Undoes [`depth_to_space`](Self::depth_to_space) with the same arguments.
    ///
    /// ```
    /// # use restride::BlockOptions;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 3, 2, 4, 5, 7, 6, 8], [1, 1, 2, 4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.space_to_depth(&x, 2, BlockOptions::new())?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6, 7, 8]);
    /// # Ok(()) }
    /// ```
    pub fn space_to_depth<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        block: i64,
        options: BlockOptions,
    ) -> Result<Value> {
        self.op("space_to_depth", [x.into()], move |builder, [x]| {
            builder.space_to_depth(x, block, options)
        })
    }
}

impl Builder {
    pub fn depth_to_space(
        &mut self,
        x: Id,
        block: i64,
        options: BlockOptions,
    ) -> Result<Id, Fault> {
        let (mut shape, side) = self.image(x, block)?;
        let [c, h, w] = options.axes();
        shape[c] = divided(&shape, c, side * side)?;
        (shape[h], shape[w]) = (shape[h] * side, shape[w] * side);
        self.rearrange(x, narrow_shape(shape)?, |stage| {
            let [rows, columns, channels] = match options.order {
                BlockOrder::Dcr => {
                    factors(stage.axes[c], [block, block, stage.axes[c].extent / (block * block)])
                }
                BlockOrder::Crd => {
                    let [channels, rows, columns] = factors(
                        stage.axes[c],
                        [stage.axes[c].extent / (block * block), block, block],
                    );
                    [rows, columns, channels]
                }
            };
            stage.axes = options.ordered([
                &stage.axes[..1],
                &[channels],
                &[stage.axes[h], rows],
                &[stage.axes[w], columns],
            ]);
        })
    }

    pub fn space_to_depth(
        &mut self,
        x: Id,
        block: i64,
        options: BlockOptions,
    ) -> Result<Id, Fault> {
        let (mut shape, side) = self.image(x, block)?;
        let [c, h, w] = options.axes();
        (shape[h], shape[w]) = (divided(&shape, h, side)?, divided(&shape, w, side)?);
        shape[c] = shape[c].saturating_mul(side * side);
        self.rearrange(x, narrow_shape(shape)?, |stage| {
            let [[height, rows], [width, columns]] = [h, w]
                .map(|axis| factors(stage.axes[axis], [stage.axes[axis].extent / block, block]));
            let depth = match options.order {
                BlockOrder::Dcr => [rows, columns, stage.axes[c]],
                BlockOrder::Crd => [stage.axes[c], rows, columns],
            };
            stage.axes = options.ordered([&stage.axes[..1], &depth, &[height], &[width]]);
        })
    }

    /// The shape of `x` and the block's side, wide enough to multiply.
    fn image(&self, x: Id, block: i64) -> Result<(Vec<u128>, u128), Fault> {
        let spec = self.spec(x);
        Fault::check_same_rank("x", spec.rank(), 4)?;
        Ok((
            spec.shape.iter().map(|&length| length as u128).collect(),
            Fault::at_least("block", block, 1)? as u128,
        ))
    }
}

fn divided(shape: &[u128], axis: usize, divisor: u128) -> Result<u128, Fault> {
    let length = shape[axis];
    if length.is_multiple_of(divisor) {
        Ok(length / divisor)
    } else {
        Err(Fault::NotDivisible { axis, length: length as usize, divisor })
    }
}

/// A dense axis as several, whose extents multiply to its own.
fn factors<const N: usize>(axis: Axis, extents: [i64; N]) -> [Axis; N] {
    std::array::from_fn(|at| {
        Axis::new(
            extents[at],
            Step::of(axis.step.stride * extents[at + 1..].iter().product::<i64>()),
        )
    })
}
