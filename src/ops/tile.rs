use super::live_axis::{Remap, live_axes, remap};
use super::prelude::*;

impl Batch {
    /// `x`, repeated along each axis as often as `repeats` says.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2], [2, 1])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.tile(&x, &[2, 2])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 1, 2, 2, 1, 1, 2, 2]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn tile<'a>(&mut self, x: impl Into<Operand<'a>>, repeats: &[i64]) -> Result<Value> {
        self.add(Tile { repeats: repeats.to_vec() }, [x.into()])
    }
}

pub struct Tile {
    pub repeats: Vec<i64>,
}

impl Op for Tile {
    const NAME: &str = "tile";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, repeats) = (operands[0], &self.repeats);
        let spec = builder.spec(x);
        Fault::check_length("repeats", repeats.len(), spec.rank())?;
        let tiled = |(&length, &count): (&usize, &i64)| {
            Ok(length as u128 * Fault::at_least("repeats", count, 0)? as u128)
        };
        let shape =
            narrow_shape(spec.shape.iter().zip(repeats).map(tiled).collect::<Result<_, _>>()?)?;
        builder.rearrange(x, shape, |stage| {
            let axes = stage.axes.iter().zip(repeats);
            stage.axes =
                axes.flat_map(|(&axis, &count)| [Axis::new(count, Stride::ZERO), axis]).collect();
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, mut extents) = (operands[0], builder.extents(operands[0]));
        let (mut repeats, live) = (self.repeats.clone(), live_axes(builder, x));
        live.iter().for_each(|&axis| repeats[axis] = 1);
        extents.iter_mut().zip(&repeats).for_each(|(extent, &times)| *extent = &*extent * times);
        let y = Self { repeats }.lower(builder, operands)?;
        let mut y = builder.set_extents(y, extents)?;
        for axis in live.into_iter().filter(|&axis| self.repeats[axis] != 1) {
            let (once, times) = (Remap::of(builder, y, axis), self.repeats[axis]);
            let (live, whole) = (&once.live * times, once.whole * times as usize);
            y = remap(builder, y, Remap { live, whole, mode: BorderMode::Wrap, ..once })?;
        }
        Ok(y)
    }
}

pub const TILE: OpSchema = OpSchema::new(
    Tile::NAME,
    &[Key::X, Key::required("repeats", KeyKind::PerAxis)],
    |batch, keys| batch.tile(keys.x(), keys.ints("repeats")),
);
