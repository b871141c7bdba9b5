use super::Builder;
use crate::plan::Id;
use crate::spec::Spec;
use crate::{Batch, Fault, Operand, Result, Value};

impl Batch {
    /// The window of `x` that begins at `start` and has `size`.
    ///
    /// A size of -1 runs to the end of its axis. Either list may be shorter than the rank: missing
    /// starts are 0 and missing sizes -1. A negative start or a window past the end is an error.
    ///
    /// ```
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[0, 1, 2, 3, 4, 5], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let y = batch.slice(&x, &[0, 1], &[-1, 2])?;
    /// let y = batch.output(y)?;
    /// batch.submit()?.wait()?;
    /// assert_eq!(y.to_vec::<i32>()?, [1, 2, 4, 5]);
    /// # Ok(()) }
    /// ```
    pub fn slice<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        start: &[i64],
        size: &[i64],
    ) -> Result<Value> {
        let (start, size) = (start.to_vec(), size.to_vec());
        self.op("slice", [x.into()], move |builder, [x]| builder.slice(x, &start, &size))
    }
}

impl Builder {
    pub fn slice(&mut self, x: Id, start: &[i64], size: &[i64]) -> Result<Id, Fault> {
        let (starts, shape) = window(self.spec(x), start, size)?;
        self.rearrange(x, shape.clone(), |stage| *stage = stage.window(&starts, &shape))
    }
}

/// The start and size along every axis, with their defaults filled in.
pub(super) fn window(
    spec: &Spec,
    start: &[i64],
    size: &[i64],
) -> Result<(Vec<usize>, Vec<usize>), Fault> {
    for (argument, list) in [("start", start), ("size", size)] {
        Fault::check_length(argument, list.len().max(spec.rank()), spec.rank())?;
    }
    let (mut starts, mut shape) = (Vec::new(), Vec::new());
    for (axis, &length) in spec.shape.iter().enumerate() {
        let (start, size) = (start.get(axis).map_or(0, |&n| n), size.get(axis).map_or(-1, |&n| n));
        let outside = Fault::WindowOutside { axis, start: start.into(), size: size.into(), length };
        let Some(rest) = usize::try_from(start).ok().and_then(|start| length.checked_sub(start))
        else {
            return Err(outside);
        };
        starts.push(length - rest);
        shape.push(if size == -1 {
            rest
        } else {
            size.try_into().ok().filter(|&n| n <= rest).ok_or(outside)?
        });
    }
    Ok((starts, shape))
}
