//! Lengths that change from one run of a program to the next.

use super::{Builder, axes};
use crate::map::Region;
use crate::plan::{Id, Kind};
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
        Extent { length: Some((self, numerator, denominator)), factor: 1, offset: 0 }
    }
}

/// A fixed number, or one that follows a [`Length`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// With its numerator and denominator.
    length: Option<(Length, u32, u32)>,
    factor: i64,
    offset: i64,
}

impl Extent {
    /// This times `factor`. `tokens.scaled(1, 16).times(16)` rounds tokens up to whole pages.
    pub fn times(self, factor: i64) -> Self {
        Self {
            factor: self.factor.saturating_mul(factor),
            offset: self.offset.saturating_mul(factor),
            ..self
        }
    }

    /// This plus `offset`.
    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.saturating_add(offset), ..self }
    }
}

impl From<i64> for Extent {
    fn from(fixed: i64) -> Self {
        Self { length: None, factor: 0, offset: fixed }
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
            let short = builder.slice(x, &[], &size)?;
            Ok(builder.upload_only(x, short).unwrap_or(short))
        })
    }
}

impl Builder {
    /// If `x` is a dense upload, an upload of only its leading part `short`.
    fn upload_only(&mut self, x: Id, short: Id) -> Option<Id> {
        let Kind::Upload { x: staged } = self.graph.nodes[x].kind else { return None };
        let Kind::Input(region @ Region { owns_texels: false, .. }) =
            &self.graph.nodes[staged].kind
        else {
            return None;
        };
        let spec = self.spec(short).clone();
        let region = region.window(&vec![0; spec.rank()], &spec.shape);
        let x = self.graph.push(spec.clone(), Kind::Input(region));
        Some(self.graph.push(spec, Kind::Upload { x }))
    }

    pub fn extent(&self, Extent { length, factor, offset }: Extent) -> Result<i64, Fault> {
        let Some((length, numerator, denominator)) = length else { return Ok(offset) };
        if length.batch != self.batch {
            return Err(Fault::ForeignValue);
        }
        let denominator = Fault::at_least("denominator", denominator.into(), 1)? as u128;
        let scaled = (self.lengths[length.index] as u128 * numerator as u128).div_ceil(denominator);
        let extent = i64::try_from(scaled)
            .ok()
            .and_then(|scaled| scaled.checked_mul(factor)?.checked_add(offset));
        extent.ok_or(Fault::ShapeOverflows { shape: vec![scaled] })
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
