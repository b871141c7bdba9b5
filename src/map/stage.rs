//! One stage of a map.

use super::axis::Shift;
use super::{Axis, Border, BorderMode, Lookup, Span, Stride};
use crate::types::{Layout, Spec};

/// Turns a row-major index into coordinates along `axes`, and those into an address.
///
/// A coordinate in a constant border gives `fill` instead. Failing that, a look-up that is out of
/// range gives zero. A stage with neither is *plain*: a view.
#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    /// The address of position 0 on every axis.
    pub offset: i64,
    pub axes: Vec<Axis>,
    /// An element, repeated to fill eight bytes.
    pub fill: u64,
    pub lookup: Option<Box<Lookup>>,
}

impl Stage {
    pub fn plain(offset: i64, axes: Vec<Axis>) -> Self {
        Self { offset, axes, fill: 0, lookup: None }
    }

    /// Where each element lies in a tensor's own storage.
    pub fn storage(spec: &Spec) -> Self {
        match spec.layout {
            Layout::Dense => Self::dense(&spec.shape),
            Layout::Packed => Self::packed(&spec.shape),
        }
    }

    pub fn dense(shape: &[usize]) -> Self {
        Self::row_major(shape.iter().map(|&extent| extent as i64))
    }

    pub fn row_major(extents: impl Iterator<Item = i64>) -> Self {
        let mut axes: Vec<_> = extents.map(|extent| Axis::new(extent, Stride::ZERO)).collect();
        let mut stride = 1;
        for axis in axes.iter_mut().rev() {
            axis.stride = Stride::of(stride);
            stride *= axis.extent.max(1);
        }
        Self::plain(0, axes)
    }

    /// `size` consecutive addresses.
    pub fn linear(offset: i64, size: i64) -> Self {
        Self::plain(offset, vec![Axis::new(size, Stride::UNIT)])
    }

    pub fn packed(shape: &[usize]) -> Self {
        let mut view = Self::dense(shape);
        let even = |extent: i64| extent + extent % 2;
        let mut axes = view.axes.iter_mut().rev();
        let mut stride = 1;
        // The second column of a block is 1 lane on, and its second row 2.
        for (axis, lanes) in axes.by_ref().take(2).zip([1, 2]) {
            let half_block = if lanes == 1 { 2 } else { stride / 2 };
            axis.stride = Stride { linear: half_block, odd: lanes - half_block };
            stride = half_block * even(axis.extent.max(1));
        }
        for axis in axes {
            axis.stride = Stride::of(stride);
            stride *= axis.extent.max(1);
        }
        view
    }

    /// `size` copies of `fill`.
    pub fn constant(size: i64, fill: u64) -> Self {
        let border = Some(Border { before: 0, length: 0, mode: BorderMode::Constant });
        Self { fill, ..Self::plain(0, vec![Axis { border, ..Axis::new(size, Stride::ZERO) }]) }
    }

    /// The number of indices that the stage takes.
    pub fn size(&self) -> i64 {
        self.extents().product()
    }

    pub fn extents(&self) -> impl Iterator<Item = i64> {
        self.axes.iter().map(|axis| axis.extent)
    }

    pub fn is_plain(&self) -> bool {
        self.lookup.is_none() && self.axes.iter().all(|axis| axis.border.is_none())
    }

    /// Whether it is plain, and each axis has one ordinary stride.
    pub fn is_strided(&self) -> bool {
        self.is_plain() && !self.axes.iter().any(Axis::has_pairs)
    }

    pub fn is_constant(&self) -> bool {
        self.axes.iter().any(|axis| axis.border.is_some_and(|border| border.length == 0))
    }

    pub fn is_padded(&self) -> bool {
        self.axes.iter().any(Axis::is_padded)
    }

    /// Whether it can give a fill value, or the zero of an index out of range.
    pub fn can_fill(&self) -> bool {
        self.is_padded() || self.lookup.is_some()
    }

    /// Whether the stage reads consecutive addresses in order.
    pub fn is_contiguous(&self) -> bool {
        let mut stride = 1;
        self.is_plain()
            && self.axes.iter().rev().filter(|axis| axis.extent > 1).all(|axis| {
                let continues = axis.stride.simplified(axis.extent) == Stride::of(stride);
                stride *= axis.extent;
                continues
            })
    }

    /// Whether neighbouring indices have nearby addresses, as in a slice and not in a transpose.
    pub fn is_in_storage_order(&self) -> bool {
        let moving =
            self.axes.iter().filter(|axis| axis.positions() > 1 && axis.stride != Stride::ZERO);
        !self.axes.iter().any(Axis::repeats)
            && moving.map(|axis| -axis.stride.linear.abs()).is_sorted()
    }

    /// Whether it is certain that no two indices share an address.
    pub fn is_injective(&self) -> bool {
        if self.axes.iter().any(Axis::has_pairs) {
            // Only windows of packed tensors have such strides.
            return true;
        }
        let mut axes: Vec<_> = self.axes.iter().filter(|axis| axis.extent > 1).collect();
        axes.sort_by_key(|axis| axis.stride.linear.abs());
        let mut reach = 0;
        axes.iter().all(|axis| {
            let clears = axis.stride.linear.abs() > reach;
            reach += axis.stride.linear.abs() * (axis.extent - 1);
            clears
        })
    }

    /// Whether the two are disjoint modulo one of their strides, as two columns of a matrix are.
    pub fn interleaves_with(&self, other: &Self) -> bool {
        self.keeps_away_from(other, 0)
    }

    /// The same with at least `margin` addresses between the two.
    pub fn keeps_away_from(&self, other: &Self, margin: i64) -> bool {
        let within = |stage: &Self, period: i64| {
            let is_short = |stride: Stride| stride.linear % period != 0 || stride.odd != 0;
            let short = stage.strides().filter(|&(stride, _)| is_short(stride));
            short.map(|(stride, count)| stride.span(count)).fold(Span::at(stage.offset), Span::plus)
        };
        let periods = self.strides().chain(other.strides()).map(|(stride, _)| stride.linear.abs());
        periods.filter(|&period| period > 1).any(|period| {
            let (own, others) = (within(self, period), within(other, period));
            let gap = (others.low - own.low).rem_euclid(period);
            gap >= own.len() + margin && gap + others.len() + margin <= period
        })
    }

    /// Each stride that adds to the address, with its number of positions: the axes', then the look-up's.
    pub fn strides(&self) -> impl Iterator<Item = (Stride, i64)> {
        let coordinates = self.lookup.iter().flat_map(|lookup| &lookup.coordinates);
        (self.axes.iter().map(|axis| (axis.stride, axis.positions())))
            .chain(coordinates.map(|coordinate| (coordinate.stride, coordinate.count)))
    }

    /// The address of an index, apart from any look-up, unless it gets the fill value.
    pub fn address(&self, mut index: i64) -> Option<i64> {
        self.axes.iter().rev().try_fold(self.offset, |address, axis| {
            let coordinate = index % axis.extent;
            index /= axis.extent;
            let position =
                axis.border.map_or(Some(coordinate), |border| border.position(coordinate))?;
            Some(address + axis.stride.at(position))
        })
    }

    /// The addresses that the stage can give.
    pub fn span(&self) -> Span {
        self.strides()
            .fold(Span::at(self.offset), |span, (stride, count)| span.plus(stride.span(count)))
    }

    /// The elements of the index tensor that the look-up reads.
    pub fn index_span(&self) -> Option<Span> {
        let lookup = self.lookup.as_ref()?;
        let tuple = lookup.coordinates.iter().map(|coordinate| coordinate.at);
        let tuple = Span { low: tuple.clone().min()?, high: tuple.max()? };
        let first = Span::at(lookup.offset).plus(tuple);
        let reaches = self.axes.iter().map(|axis| axis.index_stride.span(axis.positions()));
        Some(reaches.fold(first, Span::plus))
    }

    /// The greatest number that divides every difference between two addresses, or 0 if there is only one.
    pub fn stride_gcd(&self) -> i64 {
        let strides = self.strides().map(|(stride, count)| stride.simplified(count));
        strides.flat_map(|stride| [stride.linear, stride.odd]).fold(0, gcd)
    }

    /// Counts addresses in units of `by`, which must divide the offset and every stride.
    pub fn divide(&mut self, by: i64) {
        let divided = |stride: Stride, count| {
            let stride = stride.simplified(count);
            Stride { linear: stride.linear / by, odd: stride.odd / by }
        };
        self.offset /= by;
        for axis in &mut self.axes {
            axis.stride = divided(axis.stride, axis.positions());
        }
        for coordinate in self.lookup.iter_mut().flat_map(|lookup| &mut lookup.coordinates) {
            coordinate.stride = divided(coordinate.stride, coordinate.count);
        }
    }

    pub(super) fn shift(&mut self, shift: Shift) {
        self.offset += shift.address;
        if let Some(lookup) = &mut self.lookup {
            lookup.offset += shift.index;
        }
    }

    /// Keeps `extent` coordinates of an axis, from `start` on.
    pub fn narrow(&mut self, axis: usize, start: i64, extent: i64) {
        let shift = self.axes[axis].narrow(start, extent);
        self.shift(shift);
    }

    pub fn window(&self, start: &[usize], shape: &[usize]) -> Self {
        let mut window = self.clone();
        for (axis, (&start, &extent)) in start.iter().zip(shape).enumerate() {
            window.narrow(axis, start as i64, extent as i64);
        }
        window
    }

    /// Keeps `extent` coordinates, `by` apart, of an axis that has no border.
    pub fn sample(&mut self, axis: usize, start: i64, by: i64, extent: i64) {
        let shift = self.axes[axis].sample(start, if extent > 1 { by } else { 0 });
        self.axes[axis].extent = extent;
        self.shift(shift);
    }

    /// Gives an axis that has no border `extent` coordinates, of which `before` lie before position 0.
    pub fn surround(&mut self, axis: usize, before: i64, extent: i64, mode: BorderMode) {
        let length = self.axes[axis].extent;
        self.axes[axis].border = Some(Border { before, length, mode });
        self.narrow(axis, 0, extent);
    }

    /// The stage that gives one coordinate of its index.
    pub fn coordinate(extents: impl Iterator<Item = i64>, axis: usize) -> Self {
        let mut stage = Self::row_major(extents);
        (0..)
            .zip(&mut stage.axes)
            .for_each(|(at, own)| own.stride = Stride::of((at == axis).into()));
        stage
    }

    /// Drops the borders and the look-up that leave the address as it is.
    pub fn drop_idle_fills(&mut self) {
        if self.is_constant() {
            return;
        }
        self.lookup.take_if(|own| own.coordinates.iter().all(|entry| entry.stride == Stride::ZERO));
        for axis in &mut self.axes {
            axis.index_stride = self.lookup.as_ref().map_or(Stride::ZERO, |_| axis.index_stride);
            axis.border
                .take_if(|_| (axis.stride, axis.index_stride) == (Stride::ZERO, Stride::ZERO));
        }
        self.collapse();
    }

    /// Drops axes of one coordinate and joins neighbours. An axis with a border stays as it is,
    /// because a later stage may address what would be joined to it.
    pub fn collapse(&mut self) {
        self.collapse_where(|axis| axis.border.is_none());
    }

    /// The fewest axes that do the same.
    pub fn collapse_fully(&mut self) {
        self.collapse_where(|_| true);
    }

    fn collapse_where(&mut self, may_join: impl Fn(&Axis) -> bool) {
        if self.is_constant() {
            *self = Self::constant(self.size(), self.fill);
            return;
        }
        self.axes.retain(|axis| axis.extent != 1);
        self.axes.iter_mut().for_each(Axis::simplify_strides);
        for outer in (0..self.axes.len().saturating_sub(1)).rev() {
            let joined = self.axes[outer].join(&self.axes[outer + 1]);
            if let Some(joined) = joined.filter(|_| may_join(&self.axes[outer])) {
                self.axes.splice(outer..outer + 2, [joined]);
            }
        }
        if !self.is_padded() {
            self.fill = 0;
        }
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
