use super::live_axis::{Remap, live_axes, remap};
use super::prelude::*;

impl Batch {
    /// `x`, backwards along each of `axes`.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.reverse(&x, &[-1])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [3, 2, 1, 6, 5, 4]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn reverse<'a>(&mut self, x: impl Into<Operand<'a>>, axes: &[i64]) -> Result<Value> {
        self.add(Reverse { axes: axes.to_vec() }, [x.into()])
    }
}

pub struct Reverse {
    pub axes: Vec<i64>,
}

impl Op for Reverse {
    const NAME: &str = "reverse";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let x = operands[0];
        let axes = axes::distinct(self.axes.iter().copied(), builder.spec(x).rank())?;
        builder.rearrange(x, builder.spec(x).shape.clone(), |stage| {
            for axis in axes {
                let extent = stage.axes[axis].extent;
                stage.sample(axis, extent - 1, -1, extent);
            }
        })
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, extents) = (operands[0], builder.extents(operands[0]));
        let (axes, live) =
            (axes::distinct(self.axes.iter().copied(), extents.len())?, live_axes(builder, x));
        let fixed = axes.iter().filter(|axis| !live.contains(axis)).map(|&axis| axis as i64);
        let y = Self { axes: fixed.collect() }.lower(builder, operands)?;
        let mut y = builder.set_extents(y, extents.clone())?;
        for axis in live.into_iter().filter(|axis| axes.contains(axis)) {
            let backwards =
                Remap { first: &extents[axis] - 1, step: -1, ..Remap::of(builder, y, axis) };
            y = remap(builder, y, backwards)?;
        }
        Ok(y)
    }
}

pub const REVERSE: OpSchema =
    OpSchema::new(Reverse::NAME, &[Key::X, Key::required("axes", KeyKind::Axes)], |batch, keys| {
        batch.reverse(keys.x(), keys.ints("axes"))
    });
