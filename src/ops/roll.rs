use super::{Builder, axes};
use crate::map::BorderMode;
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// `x`, moved by `shifts` along `axes`. What leaves at one end comes back at the other.
    ///
    /// As in NumPy, a list of one entry serves for every entry of the other, and the shifts of a
    /// repeated axis add up.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4], [4])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.roll(&x, &[1], &[0])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [4, 1, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn roll<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        shifts: &[i64],
        axes: &[i64],
    ) -> Result<Value> {
        let (shifts, axes) = (shifts.to_vec(), axes.to_vec());
        self.op("roll", [x.into()], move |builder, [x]| builder.roll(x, &shifts, &axes))
    }
}

impl Builder {
    pub fn roll(&mut self, x: Id, shifts: &[i64], axes: &[i64]) -> Result<Id, Fault> {
        let shape = self.spec(x).shape.clone();
        let count = if axes.len() == 1 { shifts.len() } else { axes.len() };
        if shifts.len() != 1 {
            Fault::check_length("shifts", shifts.len(), count)?;
        }
        let mut totals = vec![0; shape.len()];
        for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(count) {
            totals[axes::axis(axis, shape.len())?] += i128::from(shift);
        }
        self.rearrange(x, shape, |stage| {
            for (axis, total) in totals.into_iter().enumerate() {
                let extent = stage.axes[axis].extent;
                stage.surround(
                    axis,
                    total.rem_euclid(extent.into()) as i64,
                    extent,
                    BorderMode::Wrap,
                );
            }
        })
    }
}
