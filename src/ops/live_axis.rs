//! Ops along an axis that follows a length.
//!
//! A value lies as it does at the bounds, so only an op that keeps the live positions first is an ordinary map. Any
//! other becomes a gather or a scatter, by positions that the device lists.

use super::indexed::{GatherOptions, ScatterOptions, lower_scatter, push_gather};
use super::prelude::*;
use crate::graph::{Positions, Routine, checked};

pub fn is_live_along(builder: &Builder, x: NodeId, axis: usize) -> bool {
    let node = &builder.graph.nodes[x];
    node.live.as_ref().is_some_and(|live| live[axis].fixed() != Some(node.spec.shape[axis] as i64))
}

pub fn live_axes(builder: &Builder, x: NodeId) -> Vec<usize> {
    (0..builder.spec(x).rank()).filter(|&axis| is_live_along(builder, x, axis)).collect()
}

/// Which position of an axis each of a result's reads. The fields after `whole` are those of [`Positions`].
pub struct Remap {
    pub axis: usize,
    /// The result's extent, in a run and at the bounds.
    pub live: Expr,
    pub whole: usize,
    pub first: Expr,
    pub step: i64,
    pub length: Expr,
    pub mode: BorderMode,
    pub shift: i64,
    pub outside: i64,
}

impl Remap {
    /// The one that changes nothing.
    pub fn of(builder: &Builder, x: NodeId, axis: usize) -> Self {
        let (live, whole) = (builder.extents(x).swap_remove(axis), builder.spec(x).shape[axis]);
        let (length, mode) = (live.clone(), BorderMode::Constant);
        Self { axis, live, whole, first: 0.into(), step: 1, length, mode, shift: 0, outside: -1 }
    }

    fn positions(&self, builder: &mut Builder) -> Result<NodeId, Fault> {
        let &Self { whole: count, step, mode, shift, outside, .. } = self;
        let (first, length) = (checked(self.first.clone())?, checked(self.length.clone())?);
        // A mirrored border's period is twice the length.
        let numbers =
            [&first + count as i64, &length * 2, shift.into(), outside.into(), first.clone()];
        if !numbers.iter().all(Expr::fits_shader) {
            return cannot_follow("a position along it may not fit 30 bits");
        }
        let positions = Positions { count, first, step, length, mode, shift, outside };
        let spec = Spec::new(DType::I32, vec![count], Layout::Dense)?;
        builder.list(Routine::ListPositions(Box::new(positions)), None, spec)
    }
}

/// The indexing of one axis of `shape` by a list of `count` positions.
pub fn by_list(shape: &[usize], axis: usize, count: usize, options: GatherOptions) -> Indexing {
    let own = |at| match at == axis {
        true => IndexedAxis::of_indices(&[count], 0),
        false => IndexedAxis::of_data(shape, at),
    };
    options.indexing((0..shape.len()).map(own).collect(), vec![(axis, shape[axis])], None)
}

pub fn remap(builder: &mut Builder, x: NodeId, remap: Remap) -> Result<NodeId, Fault> {
    let (positions, mut extents) = (remap.positions(builder)?, builder.extents(x));
    let indexing = by_list(&builder.spec(x).shape, remap.axis, remap.whole, GatherOptions::new());
    let y = push_gather(builder, [x, positions], indexing)?;
    extents[remap.axis] = remap.live;
    builder.set_extents(y, extents)
}

/// `base`, with the live part of `part` written along an axis from `start` on.
pub fn place_at(
    builder: &mut Builder,
    [base, part]: [NodeId; 2],
    axis: usize,
    start: Expr,
) -> Result<NodeId, Fault> {
    let shape = builder.spec(base).shape.clone();
    let own = Remap {
        first: start,
        length: (shape[axis] as i64).into(),
        ..Remap::of(builder, part, axis)
    };
    let positions = own.positions(builder)?;
    let positions = builder.live_part(positions, vec![own.live])?;
    // The positions are in range, so they are judged against the whole axis, which takes no further list.
    let (extents, mut judged) = (builder.extents(base), builder.extents(base));
    judged[axis] = own.length;
    let whole = builder
        .graph
        .push(builder.spec(base).clone(), NodeKind::Rearrange { x: base, stage: None });
    builder.set_extents(whole, judged)?;
    let options = ScatterOptions::from(Reduce::Replace).unique(true);
    let y = lower_scatter(
        builder,
        [whole, positions, part],
        by_list(&shape, axis, own.whole, GatherOptions::new()),
        options,
    )?;
    for id in [whole, y] {
        builder.set_extents(id, extents.clone())?;
    }
    Ok(y)
}
