use super::live_axis::{Remap, live_axes, remap};
use super::prelude::*;

impl Batch {
    /// `x`, moved by `shifts` along `axes`. What leaves at one end comes back at the other.
    ///
    /// As in NumPy, a list of one entry serves for every entry of the other, and the shifts of a
    /// repeated axis add up.
    ///
    /// ```
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.roll(&x, &[1], &[0])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [4, 1, 2, 3]);
    /// # Ok::<(), restride::Error>(())
    /// ```
    pub fn roll<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        shifts: &[i64],
        axes: &[i64],
    ) -> Result<Value> {
        self.add(Roll { shifts: shifts.to_vec(), axes: axes.to_vec() }, [x.into()])
    }
}

pub struct Roll {
    pub shifts: Vec<i64>,
    pub axes: Vec<i64>,
}

impl Roll {
    /// The whole shift along each axis.
    fn totals(&self, rank: usize) -> Result<Vec<i128>, Fault> {
        let Self { shifts, axes } = self;
        let count = if axes.len() == 1 { shifts.len() } else { axes.len() };
        if shifts.len() != 1 {
            Fault::check_length("shifts", shifts.len(), count)?;
        }
        let mut totals = vec![0; rank];
        for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
            totals[axes::axis(axis, rank)?] += i128::from(shift);
        }
        Ok(totals)
    }
}

fn roll(builder: &mut Builder, x: NodeId, totals: &[i128]) -> Result<NodeId, Fault> {
    let y = builder.rearrange(x, builder.spec(x).shape.clone(), |stage| {
        for (axis, total) in totals.iter().enumerate() {
            let extent = stage.axes[axis].extent;
            stage.surround(axis, total.rem_euclid(extent.into()) as i64, extent, BorderMode::Wrap);
        }
    })?;
    builder.graph.nodes[y].possible_border = Some(BorderMode::Wrap);
    Ok(y)
}

impl Op for Roll {
    const NAME: &str = "roll";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        roll(builder, operands[0], &self.totals(builder.spec(operands[0]).rank())?)
    }

    fn follow(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, mut totals) = (operands[0], self.totals(builder.spec(operands[0]).rank())?);
        let live =
            live_axes(builder, x).into_iter().map(|axis| (axis, std::mem::take(&mut totals[axis])));
        let live = Vec::from_iter(live.filter(|own| own.1 != 0));
        let y = roll(builder, x, &totals)?;
        let mut y = builder.set_extents(y, builder.extents(x))?;
        for (axis, total) in live {
            let first = i64::try_from(-total).unwrap_or(i64::MAX).into();
            y = remap(
                builder,
                y,
                Remap { first, mode: BorderMode::Wrap, ..Remap::of(builder, y, axis) },
            )?;
        }
        Ok(y)
    }
}

pub const ROLL: OpSchema = OpSchema::new(
    Roll::NAME,
    &[Key::X, Key::required("shifts", KeyKind::Ints), Key::required("axes", KeyKind::Axes)],
    |batch, keys| batch.roll(keys.x(), keys.ints("shifts"), keys.ints("axes")),
);
