//! Cuts a move into pieces that each fit one dispatch.
//!
//! Each `cut_for_` function gives a cut that brings the move nearer to one limit, or `None` if it is within it.

use std::ops::Range;

use super::Move;
use crate::map::{Stage, Stride};
use crate::plan::ir::Binding;
use crate::types::DispatchLimits;

const MAX_INDICES: i64 = DispatchLimits::MAX_INDICES;

/// One of a move's stages.
#[derive(Clone, Copy, Debug)]
pub enum StageId {
    Destination,
    Source(usize),
}

/// Where to cut a move in two.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    Axis {
        axis: usize,
        at: i64,
    },
    /// Along an axis that is looked up. Nobody knows where the indices point, so both pieces go over every
    /// tuple, and each serves the indices on its side of `at`.
    Coordinate {
        id: StageId,
        coordinate: usize,
        at: i64,
    },
}

/// What a stage addresses.
#[derive(Clone, Copy)]
enum Addressed {
    Data,
    Indices,
}

impl Move {
    /// The pieces, in order, once `find_cut` finds nothing more to cut.
    pub fn split(mut self, find_cut: impl Fn(&Self) -> Option<Cut>) -> Vec<Self> {
        self.narrow_later_stages();
        let (mut first, mut pending, mut pieces) = (Some(self), Vec::new(), Vec::with_capacity(1));
        while let Some(piece) = first.take().or_else(|| pending.pop()) {
            match find_cut(&piece) {
                Some(cut) => {
                    pending.extend([piece.clone().side(cut, true), piece.side(cut, false)])
                }
                None => pieces.push(piece),
            }
        }
        pieces
    }

    /// A cut towards fitting everything that a move binds and counts.
    pub fn cut_for_move(&self, limits: &DispatchLimits) -> Option<Cut> {
        self.cut_for_destination(limits)
            .or_else(|| self.cut_for_indices(StageId::Destination, limits))
            .or_else(|| self.cut_for_units(limits.units))
            .or_else(|| self.cut_for_source(limits))
    }

    pub fn cut_for_destination(&self, limits: &DispatchLimits) -> Option<Cut> {
        let fits = Binding::fits(self.destination.span(), self.unit, limits);
        if fits { None } else { self.cut_for_destination_span(limits.max_span(self.unit)) }
    }

    pub fn cut_for_destination_span(&self, max: i64) -> Option<Cut> {
        let is_too_wide = self.destination.span().len() > max;
        is_too_wide.then(|| self.cut_widest(StageId::Destination, Addressed::Data, max))?
    }

    /// Cuts the outermost of `axes` that can be cut, if together they have more than `max` units.
    /// Pieces therefore stay in row-major order.
    pub fn cut_for_count(&self, axes: Range<usize>, max: i64) -> Option<Cut> {
        let extent = |axis: usize| self.destination.axes[axis].extent;
        let count: i64 = axes.clone().map(extent).product();
        let axis = axes.into_iter().find(|&axis| extent(axis) > 1).filter(|_| count > max)?;
        Some(Cut::Axis { axis, at: rounded((max / (count / extent(axis))).max(1)) })
    }

    /// Cutting a short outer axis of a transpose, such as its channels, would have each piece read the whole source.
    fn cut_for_units(&self, max: i64) -> Option<Cut> {
        let (axes, size) = (&self.destination.axes, self.destination.size());
        if size <= max
            || !self.destination.is_strided()
            || self.source.stages[0].is_in_storage_order()
        {
            return self.cut_for_count(0..axes.len(), max);
        }
        let axis = (0..axes.len()).rev().max_by_key(|&axis| axes[axis].extent)?;
        Some(Cut::Axis { axis, at: rounded((max / (size / axes[axis].extent)).max(1)) })
    }

    /// A cut towards at most `max` tuples, whose indices fit a binding. Pieces stay in index order.
    pub fn cut_for_tuples(&self, limits: &DispatchLimits, max: i64) -> Option<Cut> {
        let indices = Binding::of_indices(&self.destination, limits.alignment)
            .map_or(0, |binding| binding.size as i64);
        let fitting = self.tuple_count()
            / ((indices + limits.binding_bytes - 1) / limits.binding_bytes).max(1);
        self.cut_for_count(0..self.tuple_rank(), max.min(fitting))
    }

    pub fn cut_for_source(&self, limits: &DispatchLimits) -> Option<Cut> {
        let (stages, unit) =
            (self.source.stages.iter().enumerate(), self.source.source_bytes(self.unit));
        stages.take_while(|(_, stage)| !stage.is_constant()).find_map(|(at, stage)| {
            let id = StageId::Source(at);
            let span = stage.span();
            // A shader adds a border's period to a coordinate, and that sum must stay below 2^31.
            let mut periods = stage.axes.iter().filter_map(|axis| axis.border?.period());
            let max = match self.source.stages.get(at + 1) {
                _ if periods.any(|period| period > MAX_INDICES) => Some(span.len() / 2),
                Some(next) => (next.size() > MAX_INDICES).then(|| span.len() / 2),
                // With no slot, its addresses are positions or texels.
                None => (self.source.slot.is_some() && !Binding::fits(span, unit, limits))
                    .then(|| limits.max_span(unit)),
            };
            max.and_then(|max| self.cut_widest(id, Addressed::Data, max))
                .or_else(|| self.cut_for_indices(id, limits))
        })
    }

    pub(super) fn cut_for_indices(&self, id: StageId, limits: &DispatchLimits) -> Option<Cut> {
        let stage = self.stage(id);
        let lookup = stage.lookup.as_ref()?;
        let too_long = lookup.coordinates.iter().position(|entry| entry.count > MAX_INDICES);
        if let Some(coordinate) = too_long {
            return Some(Cut::Coordinate { id, coordinate, at: MAX_INDICES });
        }
        let unit = lookup.dtype.bytes();
        let fits = Binding::fits(stage.index_span()?, unit, limits);
        if fits { None } else { self.cut_widest(id, Addressed::Indices, limits.max_span(unit)) }
    }

    /// Cuts whatever widens an operand's span the most, so that the first piece's is at most `max`
    /// if one cut can do that.
    fn cut_widest(&self, id: StageId, addressed: Addressed, max: i64) -> Option<Cut> {
        let stage = self.stage(id);
        let (span, strides): (_, Vec<(Stride, i64)>) = match addressed {
            Addressed::Data => (stage.span(), stage.strides().collect()),
            Addressed::Indices => (
                stage.index_span()?,
                stage.axes.iter().map(|axis| (axis.index_stride, axis.positions())).collect(),
            ),
        };
        let widths = strides.iter().map(|&(stride, count)| stride.span(count).len() - 1);
        let (widest, width) = widths.enumerate().max_by_key(|(_, width)| *width)?;
        if width == 0 {
            return None;
        }
        let (rest, (stride, count)) = (span.len() - width, strides[widest]);
        // If the other axes alone fill over half of the span, keeping just what fits would give a sliver.
        // Halve.
        let widest_stride = stride.linear.abs().max(stride.odd.abs());
        let keep = if rest <= max / 2 { (max - rest) / widest_stride } else { count / 2 };
        let keep = keep.clamp(1, count - 1);

        match (id, stage.axes.get(widest)) {
            (_, None) => {
                Some(Cut::Coordinate { id, coordinate: widest - stage.axes.len(), at: keep })
            }
            (StageId::Destination | StageId::Source(0), Some(axis)) => {
                let at = match axis.border.map(|border| (border.before, border.first_run())) {
                    // Only within one run does a periodic border reach less than its whole source.
                    Some((_, Some((_, _, run)))) => run,
                    Some((before, None)) => rounded(before + keep).max(before + 1),
                    None => rounded(keep),
                };
                Some(Cut::Axis { axis: widest, at })
            }
            // A later stage has no axes in common with the move. It narrows when the stage before it does.
            (StageId::Source(at), Some(_)) => {
                let half = self.source.stages[at - 1].span().len() / 2;
                self.cut_widest(StageId::Source(at - 1), Addressed::Data, half)
            }
        }
    }

    fn stage(&self, id: StageId) -> &Stage {
        match id {
            StageId::Destination => &self.destination,
            StageId::Source(at) => &self.source.stages[at],
        }
    }

    /// The piece before a cut, or the one after it.
    pub(super) fn side(mut self, cut: Cut, after: bool) -> Self {
        let part = |at: i64, whole: i64| if after { (at, whole - at) } else { (0, at) };
        match cut {
            Cut::Axis { axis, at } => {
                let (start, extent) = part(at, self.destination.axes[axis].extent);
                self.destination.narrow(axis, start, extent);
                self.source.stages[0].narrow(axis, start, extent);
            }
            Cut::Coordinate { id, coordinate, at } => {
                let stage = match id {
                    StageId::Destination => &mut self.destination,
                    StageId::Source(at) => &mut self.source.stages[at],
                };
                let whole =
                    stage.lookup.as_ref().map_or(0, |lookup| lookup.coordinates[coordinate].count);
                let (start, count) = part(at, whole);
                stage.narrow_coordinate(coordinate, start, count);
            }
        }
        self.is_cut = true;
        self.narrow_later_stages();
        self
    }

    /// Narrows the outer axes of each later stage to what the stage before it reaches, which narrows the
    /// binding.
    pub(super) fn narrow_later_stages(&mut self) {
        for at in 1..self.source.stages.len() {
            let [.., before, stage] = &mut self.source.stages[..=at] else { return };
            if before.is_constant() {
                return;
            }
            let mut weight = stage.size();
            for axis in 0..stage.axes.len() {
                weight /= stage.axes[axis].extent;
                let span = before.span();
                let (first, last) = (span.low / weight, span.high / weight);
                stage.narrow(axis, first, last - first + 1);
                before.offset -= first * weight;
                if first != last {
                    break;
                }
            }
        }
    }
}

/// Rounds a cut down so that both pieces keep whole texels and, where it costs little, whole chunks.
fn rounded(at: i64) -> i64 {
    match at {
        64.. => at & !15,
        2.. => at & !1,
        _ => at,
    }
}
