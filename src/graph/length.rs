//! Lengths that change from one run of a program to the next.

use super::{Expr, Unknown};
use crate::types::{Fault, Result};

/// A number that each run of a [`Program`](crate::Program) chooses or reads from a tensor, from 0 to a bound. See
/// [`Batch::length`](crate::Batch::length), [`Batch::device_length`](crate::Batch::device_length) and [`Batch::sum_lengths`](crate::Batch::sum_lengths).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Length {
    pub(crate) batch: u64,
    pub(crate) id: LengthId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LengthId {
    Chosen(usize),
    Sum(usize),
    /// One that is read from a tensor, or a sum with such a term.
    OnDevice(usize),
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
    /// A fixed number, from a `usize`. An `i64` or a `&usize` also converts with `into`, so a whole
    /// [`shape`](crate::Tensor::shape) serves wherever a list of extents is taken.
    // `From<usize>` would make the literal in `shorten(x, 0, 1 << 31)` an `i32` in programs that exist.
    pub fn fixed(number: usize) -> Self {
        i64::try_from(number).unwrap_or(i64::MAX).into()
    }

    /// This times `factor`. `tokens.scaled(1, 16).times(16)` rounds tokens up to whole pages.
    pub fn times(self, factor: i64) -> Self {
        let [factor, offset] = [self.factor, self.offset].map(|part| part.saturating_mul(factor));
        Self { factor, offset, ..self }
    }

    /// This plus `offset`.
    pub fn plus(self, offset: i64) -> Self {
        Self { offset: self.offset.saturating_add(offset), ..self }
    }

    /// The number in a graph of the batch with this serial. If it follows a length on the device, that is its greatest.
    pub(super) fn evaluate(self, batch: u64, values: &LengthValues) -> Result<i64, Fault> {
        let Some((length, numerator, denominator)) = self.length else { return Ok(self.offset) };
        let value = match length.id {
            _ if length.batch != batch => return Err(Fault::ForeignValue),
            LengthId::Chosen(at) => values.chosen[at],
            LengthId::Sum(at) => values.sums[at],
            LengthId::OnDevice(at) => values.on_device[at][usize::from(!self.falls())],
        };
        let denominator = Fault::at_least("denominator", denominator.into(), 1)? as u128;
        let scaled = (value as u128 * numerator as u128).div_ceil(denominator);
        let extent =
            || i64::try_from(scaled).ok()?.checked_mul(self.factor)?.checked_add(self.offset);
        extent().ok_or(Fault::ShapeOverflows { shape: vec![scaled] })
    }

    pub(crate) fn varies(&self) -> bool {
        self.length.is_some()
    }

    pub(crate) fn is_on_device(&self) -> bool {
        matches!(self.length, Some((Length { id: LengthId::OnDevice(_), .. }, ..)))
    }

    /// Whether it is greatest where its length is least.
    pub(super) fn falls(self) -> bool {
        self.factor < 0
    }

    pub(crate) fn collect(extents: impl IntoIterator<Item = impl Into<Self>>) -> Vec<Self> {
        extents.into_iter().map(Into::into).collect()
    }
}

impl From<i64> for Extent {
    fn from(fixed: i64) -> Self {
        Self { length: None, factor: 0, offset: fixed }
    }
}

impl From<&usize> for Extent {
    fn from(&fixed: &usize) -> Self {
        Self::fixed(fixed)
    }
}

impl From<Length> for Extent {
    fn from(length: Length) -> Self {
        length.scaled(1, 1)
    }
}

/// The value of each length in one graph.
#[derive(Clone, Default)]
pub struct LengthValues {
    pub chosen: Vec<usize>,
    pub sums: Vec<usize>,
    /// The least and the greatest that each can be, in any run.
    pub on_device: Vec<[usize; 2]>,
}

/// Each length as an expression.
#[derive(Clone, Default)]
pub struct Symbols {
    pub chosen: Vec<Expr>,
    pub sums: Vec<Expr>,
    pub on_device: Vec<Expr>,
}

impl Symbols {
    /// The extent must have been evaluated before, which checks it.
    pub fn of(&self, Extent { length, factor, offset }: Extent) -> Expr {
        let Some((Length { id, .. }, numerator, denominator)) = length else {
            return offset.into();
        };
        let value = match id {
            LengthId::Chosen(at) => &self.chosen[at],
            LengthId::Sum(at) => &self.sums[at],
            LengthId::OnDevice(at) => &self.on_device[at],
        };
        (value * i64::from(numerator)).divided_up(denominator.into()) * factor + offset
    }

    pub fn add_chosen(&mut self, bound: usize) {
        self.chosen.push(Expr::unknown(Unknown::Chosen(self.chosen.len()), bound, 0));
    }

    /// Returns the sum as it is. On the device, the new length is 0 where that is negative.
    pub fn add_sum(&mut self, terms: &[Extent]) -> Expr {
        let sum = terms.iter().fold(Expr::default(), |sum, &term| sum + self.of(term));
        match terms.iter().any(Extent::is_on_device) {
            true => self.on_device.push(sum.max(0)),
            false => self.sums.push(sum.clone()),
        }
        sum
    }

    pub fn add_loaded(&mut self, load: &super::LengthLoad) {
        let loaded = |at| Expr::unknown(Unknown::Loaded(load.first + at), load.bound, load.number);
        self.on_device.extend((0..load.count).map(loaded));
    }
}
