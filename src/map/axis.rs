//! One axis of a stage, and its border.

use super::Stride;

/// What lies outside the positions that a source has along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BorderMode {
    /// The stage's fill value.
    Constant,
    Edge,
    Wrap,
    Reflect,
    Symmetric,
}

/// Coordinate `c` of an axis is position `c - before` of a source that has `length` positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Border {
    pub before: i64,
    pub length: i64,
    pub mode: BorderMode,
}

impl Border {
    /// After how many coordinates the positions repeat, if they do.
    pub fn period(self) -> Option<i64> {
        match self.mode {
            BorderMode::Constant | BorderMode::Edge => None,
            BorderMode::Wrap => Some(self.length),
            BorderMode::Reflect => Some((2 * self.length - 2).max(1)),
            BorderMode::Symmetric => Some(2 * self.length),
        }
    }

    /// From `length` on, phase `p` of a period is position `mirror - p`.
    pub fn mirror(self) -> i64 {
        2 * self.length - if self.mode == BorderMode::Reflect { 2 } else { 1 }
    }

    /// A periodic border's first position, its direction, and how many coordinates follow that line.
    pub fn first_run(self) -> Option<(i64, i64, i64)> {
        let period = self.period()?;
        Some(match (-self.before).rem_euclid(period) {
            phase if phase < self.length => (phase, 1, self.length - phase),
            phase => (self.mirror() - phase, -1, period - phase),
        })
    }

    /// The position that a coordinate reads, unless it gets the fill value.
    pub fn position(self, coordinate: i64) -> Option<i64> {
        let position = coordinate - self.before;
        match self.mode {
            BorderMode::Constant => (0..self.length).contains(&position).then_some(position),
            BorderMode::Edge => Some(position.clamp(0, self.length - 1)),
            _ => Self { before: -position, ..self }.first_run().map(|(position, ..)| position),
        }
    }

    /// Whether the border treats a block of neighbouring positions as it would treat one.
    fn keeps_blocks(self) -> bool {
        matches!(self.mode, BorderMode::Constant | BorderMode::Wrap)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub extent: i64,
    pub stride: Stride,
    /// The stride through the index tensor, if the stage has a look-up.
    pub index_stride: Stride,
    pub border: Option<Border>,
}

/// How far position 0 moved, in the source and in the index tensor.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shift {
    pub address: i64,
    pub index: i64,
}

impl Axis {
    pub const fn new(extent: i64, stride: Stride) -> Self {
        Self { extent, stride, index_stride: Stride::ZERO, border: None }
    }

    /// How many positions of the source the axis reaches.
    pub fn positions(&self) -> i64 {
        self.border.map_or(self.extent, |border| border.length)
    }

    pub fn is_padded(&self) -> bool {
        self.border.is_some_and(|border| border.mode == BorderMode::Constant)
    }

    pub fn repeats(&self) -> bool {
        self.border.is_some() && !self.is_padded()
    }

    pub fn has_pairs(&self) -> bool {
        self.stride.odd != 0 || self.index_stride.odd != 0
    }

    /// Whether this axis of a scatter goes from one index tuple to another. Only along those can two units have the
    /// same destination.
    pub fn is_over_tuples(&self) -> bool {
        self.index_stride != Stride::ZERO || self.stride == Stride::ZERO
    }

    /// Whether neighbouring positions are neighbours in the source.
    pub fn is_contiguous(&self) -> bool {
        self.stride == Stride::UNIT && self.index_stride == Stride::ZERO && !self.repeats()
    }

    /// Makes position `p` what position `start + p * by` was.
    pub(super) fn sample(&mut self, start: i64, by: i64) -> Shift {
        let shift = Shift { address: self.stride.at(start), index: self.index_stride.at(start) };
        self.stride = self.stride.sample(start, by);
        self.index_stride = self.index_stride.sample(start, by);
        shift
    }

    /// Keeps `extent` coordinates from `start` on, and only as much border as they need.
    pub(super) fn narrow(&mut self, start: i64, extent: i64) -> Shift {
        self.extent = extent;
        let Some(mut border) = self.border.take() else { return self.sample(start, 1) };
        border.before -= start;

        if let (Some(period), Some((first, direction, run))) = (border.period(), border.first_run())
        {
            let stands_still = self.stride == Stride::ZERO && self.index_stride == Stride::ZERO;
            if border.length == 1 || stands_still {
                return self.sample(0, 0);
            } else if extent <= run {
                return self.sample(first, direction);
            }
            self.border = Some(Border { before: -(-border.before).rem_euclid(period), ..border });
            return Shift::default();
        }

        let (mut first, mut last) = (-border.before, extent - 1 - border.before);
        if border.mode == BorderMode::Constant
            && (last < 0 || first >= border.length || border.length == 0)
        {
            self.border = Some(Border { before: 0, length: 0, ..border });
            return Shift::default();
        }
        (first, last) = (first.clamp(0, border.length - 1), last.clamp(0, border.length - 1));
        if border.mode == BorderMode::Edge && first == last {
            return self.sample(first, 0);
        }
        let length = last - first + 1;
        self.border =
            (length < extent).then_some(Border { before: border.before + first, length, ..border });
        self.sample(first, 1)
    }

    pub(super) fn simplify_strides(&mut self) {
        let positions = self.positions();
        self.stride = self.stride.simplified(positions);
        self.index_stride = self.index_stride.simplified(positions);
    }

    /// The same axis as an outer and an inner one, the inner with `extent` coordinates.
    pub fn split(&self, extent: i64) -> Option<(Self, Self)> {
        let divided = |n: i64| (n % extent == 0).then_some(n / extent);
        let border = match self.border {
            None => None,
            Some(border) if border.keeps_blocks() => Some(Border {
                before: divided(border.before)?,
                length: divided(border.length)?,
                ..border
            }),
            Some(_) => return None,
        };
        let outer = Self {
            extent: divided(self.extent)?,
            stride: self.stride.continued(extent)?,
            index_stride: self.index_stride.continued(extent)?,
            border,
        };
        let mut inner = Self { extent, border: None, ..*self };
        inner.simplify_strides();
        Some((outer, inner))
    }

    /// The one axis that does the work of this and the `inner` one after it.
    pub fn join(&self, inner: &Self) -> Option<Self> {
        let stride = inner.stride.continued(inner.extent);
        let index_stride = inner.index_stride.continued(inner.extent);
        let carries_on = (stride, index_stride) == (Some(self.stride), Some(self.index_stride));
        // The stride of an axis with a single position means nothing.
        let joins = inner.border.is_none()
            && (carries_on || (self.positions() <= 1 && stride.and(index_stride).is_some()))
            && self.border.is_none_or(Border::keeps_blocks);
        let border = self.border.map(|border| Border {
            before: border.before * inner.extent,
            length: border.length * inner.extent,
            ..border
        });
        joins.then_some(Self { extent: self.extent * inner.extent, border, ..*inner })
    }
}
