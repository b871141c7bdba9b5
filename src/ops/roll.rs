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

impl Op for Roll {
    const NAME: &str = "roll";

    fn lower(&self, builder: &mut Builder, operands: &[NodeId]) -> Result<NodeId, Fault> {
        let (x, Self { shifts, axes }) = (operands[0], self);
        let shape = builder.spec(x).shape.clone();
        let count = if axes.len() == 1 { shifts.len() } else { axes.len() };
        if shifts.len() != 1 {
            Fault::check_length("shifts", shifts.len(), count)?;
        }
        let mut totals = vec![0; shape.len()];
        for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
            totals[axes::axis(axis, shape.len())?] += i128::from(shift);
        }
        let y = builder.rearrange(x, shape, |stage| {
            for (axis, total) in totals.into_iter().enumerate() {
                let extent = stage.axes[axis].extent;
                let shift = total.rem_euclid(extent.into()) as i64;
                stage.surround(axis, shift, extent, BorderMode::Wrap);
            }
        })?;
        builder.graph.nodes[y].is_roll = true;
        Ok(y)
    }
}

pub const ROLL: OpSchema = OpSchema::new(
    Roll::NAME,
    &[Key::X, Key::required("shifts", KeyKind::Ints), Key::required("axes", KeyKind::Axes)],
    |batch, keys| batch.roll(keys.x(), keys.ints("shifts"), keys.ints("axes")),
);
