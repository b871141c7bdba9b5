//! Writes that fill one tensor side by side, in short rows.
//!
//! Done one by one, each would write a part of every sector, and merge words with its neighbours.

use super::Move;
use crate::map::{Axis, BorderMode, Map, Slot, Stage, Stride, View};
use crate::plan::fuse::{NoteId, Write};
use crate::types::DispatchLimits;

/// More would take too many passes over the destination.
const MAX_PARTS: usize = 9;
/// From this mean length on, little is lost at the ends of rows.
const LONG_ROW_BYTES: i64 = 256;
/// Smaller moves share a dispatch with any others.
const MIN_BYTES: i64 = 64 << 10;

#[derive(Debug)]
pub struct Concat {
    /// Each operand that is no constant, as a move to the whole destination, with a border where the others lie.
    pub padded: Vec<Move>,
    /// The same work as separate moves.
    pub parts: Vec<Move>,
}

/// The concat that the first few writes make, if any, each of them being one of its `parts`. Where it would pass a
/// limit, it comes as several, cut along an outer axis.
pub fn find(writes: &[(Write, NoteId)], limits: &DispatchLimits) -> Option<Vec<Concat>> {
    let mut views = writes.iter().map_while(|(write, _)| match write {
        Write::Map(view, map) if view.stage.is_strided() && !view.is_whole_packed => {
            Some((view, map))
        }
        _ => None,
    });
    let (first, second) = (views.next()?, views.clone().next()?.0);
    if second.slot != first.0.slot {
        return None;
    }
    let is_next = |axis: usize, next: &View, whole: &Stage| {
        // An axis of one coordinate has no stride.
        let agrees = |(at, (own, other)): (usize, (&Axis, &Axis))| {
            (own.stride == other.stride || other.extent == 1)
                && (at == axis || own.extent == other.extent)
        };
        (next.slot, next.dtype, next.stage.axes.len())
            == (first.0.slot, first.0.dtype, whole.axes.len())
            && next.stage.offset
                == whole.offset + whole.axes[axis].stride.at(whole.axes[axis].extent)
            && whole.axes.iter().zip(&next.stage.axes).enumerate().all(agrees)
    };
    let (axis, mut whole) = (1..first.0.stage.axes.len()).rev().find_map(|axis| {
        let mut whole = first.0.stage.clone();
        if whole.axes[axis].extent == 1 {
            whole.axes[axis].stride = Stride::of(second.stage.offset - whole.offset);
        }
        is_next(axis, second, &whole).then_some((axis, whole))
    })?;
    let mut parts = vec![first];
    for (view, map) in views.take(MAX_PARTS - 1) {
        if !is_next(axis, view, &whole) {
            break;
        }
        whole.axes[axis].extent += view.stage.axes[axis].extent;
        parts.push((view, map));
    }

    let (slot, bytes) = (first.0.slot, first.0.dtype.bytes());
    let row_bytes = whole.axes[axis].stride.at(whole.axes[axis].extent).abs() * bytes;
    let must_go_alone = |map: &Map| {
        map.slot == Some(slot) || map.conversion.is_some() || map.lookups().next().is_some()
    };
    if row_bytes >= LONG_ROW_BYTES * parts.len() as i64
        || whole.size() * bytes <= MIN_BYTES
        || !whole.is_injective()
        || parts.iter().any(|(_, map)| must_go_alone(map))
    {
        return None;
    }
    let parts: Vec<_> =
        parts.into_iter().map(|(view, map)| (view.stage.clone(), map.clone())).collect();
    let Some(outer) = (0..axis).find(|&outer| whole.axes[outer].extent > 1) else {
        return Concat::new(slot, &whole, axis, &parts, limits).map(|own| vec![own]);
    };
    let (extent, mut all) = (whole.axes[outer].extent, Vec::new());
    // Half of a binding leaves room for sources that are wider.
    let most = limits.units.min(limits.max_span(bytes) / 2) / (whole.span().len() / extent + 1);
    let step = if most >= extent { extent } else { most & !15 };
    for start in (0..extent).step_by((step > 0).then_some(step as usize)?) {
        let narrowed = |mut stage: Stage| {
            stage.narrow(outer, start, step.min(extent - start));
            stage
        };
        let part = |(to, map): &(Stage, Map)| {
            (narrowed(to.clone()), map.clone().then(narrowed(Stage::row_major(to.extents()))))
        };
        all.push(Concat::new(
            slot,
            &narrowed(whole.clone()),
            axis,
            &parts.iter().map(part).collect::<Vec<_>>(),
            limits,
        )?);
    }
    Some(all)
}

impl Concat {
    fn new(
        slot: Slot,
        whole: &Stage,
        axis: usize,
        parts: &[(Stage, Map)],
        limits: &DispatchLimits,
    ) -> Option<Self> {
        let fill = parts
            .iter()
            .flat_map(|(_, map)| &map.stages)
            .find(|stage| stage.is_padded())
            .map_or(0, |own| own.fill);
        let (mut before, mut collapsed) = (0, whole.clone());
        collapsed.collapse();
        let mut padded: Vec<_> = parts
            .iter()
            .map(|(to, map)| {
                let mut stage = Stage { fill, ..Stage::row_major(to.extents()) };
                stage.surround(axis, before, whole.axes[axis].extent, BorderMode::Constant);
                before += to.axes[axis].extent;
                Move::along(slot, collapsed.clone(), map.clone().then(stage), true)
            })
            .collect();
        // A constant is only the fill value of the others, but must be the same as theirs.
        if padded
            .iter()
            .flat_map(|own| &own.source.stages)
            .any(|stage| stage.is_padded() && stage.fill != fill)
        {
            return None;
        }

        let alone = |(to, map): &(Stage, Map)| {
            let mut own = Move::new(slot, to.clone(), map.clone());
            own.widen();
            own
        };
        let mut parts: Vec<_> = parts.iter().map(alone).collect();
        padded.iter_mut().chain(&mut parts).for_each(Move::narrow_later_stages);
        padded.retain(|own| own.source.reads_data());
        let fits = padded.iter().chain(&parts).all(|own| own.cut_for_move(limits).is_none());
        (fits && !padded.is_empty()).then_some(Self { padded, parts })
    }
}
