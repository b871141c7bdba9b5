//! Merging two stages into one.
//!
//! The outer stage's address is a row-major index into the inner stage's axes. If each outer axis
//! moves along a single inner axis, and never carries into the next, the two are one stage.

use super::axis::Shift;
use super::{Axis, Border, BorderMode, Span, Stage, Stride};

/// An axis or look-up coordinate of the outer stage.
#[derive(Clone, Copy)]
struct OuterAxis {
    axis: Axis,
    is_coordinate: bool,
    /// The inner axis that it moves along, and by how many coordinates at each step.
    along: Option<(usize, i64)>,
}

/// The one stage that equals `inner` after `outer`, with `outer`'s axes, split where they must be.
/// `inner` must be collapsed.
pub fn merge(outer: &Stage, inner: &Stage) -> Option<Stage> {
    if outer.lookup.is_some() && inner.lookup.is_some() {
        return None;
    }
    let mut weights = vec![1; inner.axes.len()];
    for at in (1..weights.len()).rev() {
        weights[at - 1] = weights[at] * inner.axes[at].extent.max(1);
    }
    let mut outers = outer_axes(outer, inner, &weights, outer.offset)?;
    let lookup = outer.lookup.as_ref().or(inner.lookup.as_ref()).cloned();
    let mut merged = Stage { offset: inner.offset, axes: Vec::new(), fill: outer.fill, lookup };

    // A stage has one fill value, and its border takes precedence over its look-up: over the zero
    // of an index out of range, and over leaving an index to another window.
    let can_take_fill = (!outer.is_padded() || outer.fill == inner.fill)
        && outer.lookup.as_ref().is_none_or(|lookup| inner.fill == 0 && !lookup.is_windowed());

    // A carry from a later axis could still leave the border, so this waits until all have been checked.
    let mut is_in_border = false;
    for (at, mut axis) in inner.axes.iter().copied().enumerate() {
        let start = outer.offset / weights[at] % axis.extent.max(1);
        let mut own: Vec<_> = (outers.iter_mut())
            .filter_map(|moving| Some((moving.along.filter(|along| along.0 == at)?.1, moving)))
            .collect();
        let reach = own.iter().fold(Span::at(start), |reach, (by, moving)| {
            reach.plus(Stride::of(*by).span(moving.axis.positions()))
        });
        if reach.low < 0 || reach.high >= axis.extent {
            return None;
        }
        if is_in_border {
            continue;
        }
        merged.shift(axis.narrow(reach.low, reach.len()));
        let mut start = start - reach.low;

        if let Some(border) = axis.border {
            if axis.is_padded() {
                merged.fill = can_take_fill.then_some(inner.fill)?;
            }
            if border.length > 0 {
                let [(by, moving)] = &mut own[..] else { return None };
                let (position, shift) = take_border(moving, *by, start, border)?;
                merged.shift(Shift { address: 0, ..shift });
                start = position;
            }
            if border.length == 0 || own[0].1.axis.positions() == 0 {
                is_in_border = true;
                continue;
            }
        }
        // With two outer axes that each change the position's parity, `odd` belongs to neither.
        if axis.has_pairs() && own.iter().filter(|(by, _)| by % 2 != 0).count() > 1 {
            return None;
        }
        merged.shift(Shift { address: axis.stride.at(start), index: axis.index_stride.at(start) });
        for (by, moving) in own {
            moving.axis.stride = axis.stride.sample(start, by);
            if inner.lookup.is_some() {
                moving.axis.index_stride = axis.index_stride.sample(start, by);
            }
        }
    }

    if is_in_border {
        return Some(Stage::constant(outer.size(), inner.fill));
    }
    let (axes, coordinates) = outers.split_at(outers.partition_point(|outer| !outer.is_coordinate));
    merged.axes = axes.iter().map(|moving| moving.axis).collect();
    let merged_coordinates = merged.lookup.iter_mut().flat_map(|lookup| &mut lookup.coordinates);
    for (coordinate, moving) in merged_coordinates.zip(coordinates) {
        coordinate.stride = moving.axis.stride;
    }
    Some(merged)
}

/// Finds the inner axis that each outer one moves along, splitting those that run through several.
fn outer_axes(outer: &Stage, inner: &Stage, weights: &[i64], start: i64) -> Option<Vec<OuterAxis>> {
    let mut outers = Vec::with_capacity(outer.axes.len());
    let coordinates = outer.strides().skip(outer.axes.len());
    let all = (outer.axes.iter().map(|&axis| (axis, false)))
        .chain(coordinates.map(|(stride, count)| (Axis::new(count, stride), true)));
    for (mut axis, is_coordinate) in all {
        let first = outers.len();
        loop {
            let stride = axis.stride.linear;
            if stride == 0 || axis.positions() <= 1 {
                axis.stride = Stride::ZERO;
                outers.insert(first, OuterAxis { axis, is_coordinate, along: None });
                break;
            }
            let at = weights.iter().position(|&weight| weight <= stride.abs())?;
            let by = (stride % weights[at] == 0).then(|| stride / weights[at])?;
            let (along, extent) = (Some((at, by)), inner.axes[at].extent);
            let last = start / weights[at] % extent.max(1) + by * (axis.positions() - 1);
            if (0..extent).contains(&last) {
                outers.insert(first, OuterAxis { axis, is_coordinate, along });
                break;
            }
            if is_coordinate || extent % by != 0 || extent / by.abs() < 2 {
                return None;
            }
            let (rest, lap) = axis.split(extent / by.abs())?;
            outers.insert(first, OuterAxis { axis: lap, is_coordinate, along });
            axis = rest;
        }
    }
    Some(outers)
}

/// Hands an inner axis's border to the only outer axis that moves along it, from coordinate `start`.
/// Returns the inner position of that axis's new position 0, and how far that moved.
fn take_border(
    moving: &mut OuterAxis,
    by: i64,
    start: i64,
    border: Border,
) -> Option<(i64, Shift)> {
    let axis = &mut moving.axis;
    if moving.is_coordinate || axis.repeats() {
        return None;
    }
    if border.mode != BorderMode::Constant {
        let follows = by == 1 && axis.border.is_none() && axis.index_stride == Stride::ZERO;
        axis.border = Some(border);
        return follows.then_some((0, Shift::default()));
    }

    let (low, high) = (border.before - start, border.before + border.length - 1 - start);
    let (low, high) = if by > 0 { (low, high) } else { (-high, -low) };
    let first = (low + by.abs() - 1).div_euclid(by.abs()).clamp(0, axis.positions());
    let last = high.div_euclid(by.abs()).min(axis.positions() - 1);
    let before = axis.border.map_or(0, |border| border.before) + first;
    axis.border = Some(Border { before, length: (last - first + 1).max(0), ..border });
    Some((start + by * first - border.before, axis.sample(first, 1)))
}
