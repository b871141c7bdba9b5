use super::Builder;
use crate::plan::Id;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// Python's `x[start:end:step]` along each leading axis, with its defaults, negatives and clamping.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.strided_slice(&x, &[Some(-1), None], &[None, None], &[1, -2])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [6, 4]);
    /// # Ok(()) }
    /// ```
    pub fn strided_slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        start: &[Option<i64>],
        end: &[Option<i64>],
        step: &[i64],
    ) -> Result<Value> {
        let (start, end, step) = (start.to_vec(), end.to_vec(), step.to_vec());
        self.op("strided_slice", [x.into()], move |builder, [x]| {
            builder.strided_slice(x, &start, &end, &step)
        })
    }
}

impl Builder {
    pub fn strided_slice(
        &mut self,
        x: Id,
        start: &[Option<i64>],
        end: &[Option<i64>],
        step: &[i64],
    ) -> Result<Id, Fault> {
        let mut shape = self.spec(x).shape.clone();
        Fault::check_length("start", start.len().max(shape.len()), shape.len())?;
        Fault::check_length("end", end.len(), start.len())?;
        Fault::check_length("step", step.len(), start.len())?;

        let mut firsts = Vec::new();
        for (axis, &step) in step.iter().enumerate() {
            let length = shape[axis] as i64;
            // Going backwards, the position before the first is a valid end.
            let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
            let place = |at: i64| if at < 0 { at + length } else { at }.clamp(lowest, highest);
            let (from, to) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
            let (from, to) = (start[axis].map_or(from, place), end[axis].map_or(to, place));
            let distance = ((to - from) * step.signum()).max(0) as u64;
            shape[axis] = match step.unsigned_abs() {
                0 => return Err(Fault::ZeroStep { axis }),
                stride => distance.div_ceil(stride) as usize,
            };
            firsts.push(from);
        }
        self.rearrange(x, shape.clone(), |stage| {
            for (axis, first) in firsts.into_iter().enumerate() {
                stage.sample(axis, first, step[axis], shape[axis] as i64);
            }
        })
    }
}
