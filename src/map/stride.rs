//! How an address changes along one axis.

/// Position `p` is `p * linear + (p & 1) * odd` past position 0.
///
/// `odd` is 0 in a dense tensor. In a packed one it tells a step inside a 2x2 block from a step to the
/// next block. Slicing, stepping and reversing keep this form, so no op needs to know about layouts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stride {
    pub linear: i64,
    pub odd: i64,
}

impl Stride {
    pub const ZERO: Self = Self::of(0);
    pub const UNIT: Self = Self::of(1);

    pub const fn of(linear: i64) -> Self {
        Self { linear, odd: 0 }
    }

    pub fn at(self, position: i64) -> i64 {
        position * self.linear + (position & 1) * self.odd
    }

    /// The stride through the positions `start`, `start + by`, `start + 2 * by` and so on.
    pub fn sample(self, start: i64, by: i64) -> Self {
        let odd = if start & 1 == 0 { self.odd } else { -self.odd };
        Self { linear: self.linear * by, odd: (by & 1) * odd }
    }

    /// The simplest stride that agrees with this one on `count` positions.
    pub fn simplified(self, count: i64) -> Self {
        match count {
            ..=1 => Self::ZERO,
            2 => Self::of(self.at(1)),
            _ => self,
        }
    }

    /// The offsets that `count` positions reach.
    pub fn span(self, count: i64) -> Span {
        let last = (count - 1).max(0);
        let ends = [last.min(1), (last - 1).max(0), last].map(|position| self.at(position));
        Span { low: ends.into_iter().fold(0, i64::min), high: ends.into_iter().fold(0, i64::max) }
    }

    /// The stride of an outer axis that would carry on where `extent` positions of this one end.
    pub fn continued(self, extent: i64) -> Option<Self> {
        // With a border, the extent can be far more than the source has positions.
        self.linear.checked_mul(extent).filter(|_| self.odd == 0 || extent % 2 == 0).map(Self::of)
    }
}

/// The lowest and highest of some addresses, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub low: i64,
    pub high: i64,
}

impl Span {
    pub fn at(address: i64) -> Self {
        Self { low: address, high: address }
    }

    pub fn len(self) -> i64 {
        self.high - self.low + 1
    }

    /// The span of runs that begin at these addresses.
    pub fn in_runs_of(self, length: i64) -> Self {
        Self { high: self.high + length - 1, ..self }
    }

    /// The span of every sum of an address from each.
    pub fn plus(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}
