//! Lengths that change from one run of a program to the next.

use super::{Builder, axes};
use crate::{Batch, Fault, Operand, Result, Value};

/// A number that each run of a [`Program`](crate::Program) chooses, from 0 to a bound. See
/// [`Batch::length`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Length {
    pub(crate) batch: u64,
    pub(crate) index: usize,
}

impl Length {
    /// The length times `numerator / denominator`, rounded up. `scaled(1, 16)` turns tokens into pages
    /// of 16, or invocations into workgroups.
    pub fn scaled(self, numerator: u32, denominator: u32) -> Extent {
        Extent { length: Some(self), numerator: numerator.into(), denominator }
    }
}

/// A fixed number, or one that follows a [`Length`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    length: Option<Length>,
    numerator: i64,
    denominator: u32,
}

impl From<i64> for Extent {
    fn from(fixed: i64) -> Self {
        Self { length: None, numerator: fixed, denominator: 1 }
    }
}

impl From<Length> for Extent {
    fn from(length: Length) -> Self {
        length.scaled(1, 1)
    }
}

impl Batch {
    /// The first `length` elements of `x` along `axis`.
    ///
    /// The ops that use the result follow its length, and so does the device's work. A shortened value
    /// fills only the leading part of its output or destination, and leaves the rest as it was.
    ///
    /// ```
    /// # use restride::Arguments;
    /// # fn main() -> restride::Result<()> {
    /// # let gpu = restride::Context::new()?;
    /// let x = gpu.upload(&[1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let mut batch = gpu.batch();
    /// let columns = batch.length(3);
    /// let y = batch.shorten(&x, 1, columns)?;
    /// let y = batch.download(y)?;
    /// let program = batch.prepare()?;
    /// let run = program.run_with(&Arguments::new().length(columns, 2))?;
    /// assert_eq!(run.to_vec::<i32>(y)?, [1, 2, 4, 5]);
    /// # Ok(()) }
    /// ```
    pub fn shorten<'a>(
        &mut self,
        x: impl Into<Operand<'a>>,
        axis: i64,
        length: impl Into<Extent>,
    ) -> Result<Value> {
        let length = length.into();
        self.op("shorten", [x.into()], move |builder, [x]| {
            let mut size = vec![-1; axes::axis(axis, builder.spec(x).rank())?];
            size.push(builder.count("length", length)? as i64);
            builder.slice(x, &[], &size)
        })
    }
}

impl Builder {
    pub fn extent(&self, Extent { length, numerator, denominator }: Extent) -> Result<i64, Fault> {
        let Some(length) = length else { return Ok(numerator) };
        if length.batch != self.batch {
            return Err(Fault::ForeignValue);
        }
        let denominator = Fault::at_least("denominator", denominator.into(), 1)? as u128;
        let scaled = (self.lengths[length.index] as u128 * numerator as u128).div_ceil(denominator);
        scaled.try_into().map_err(|_| Fault::ShapeOverflows { shape: vec![scaled] })
    }

    pub fn extents(&self, extents: &[Extent]) -> Result<Vec<i64>, Fault> {
        extents.iter().map(|&extent| self.extent(extent)).collect()
    }

    /// An extent that may not be negative.
    pub fn count(&self, argument: &'static str, extent: Extent) -> Result<usize, Fault> {
        Fault::at_least(argument, self.extent(extent)?, 0)
    }
}

pub fn collect(extents: impl IntoIterator<Item = impl Into<Extent>>) -> Vec<Extent> {
    extents.into_iter().map(Into::into).collect()
}
