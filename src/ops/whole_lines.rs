//! What the ops that sort or scan share. Their routines take dense operands, and work on all that exists at the bounds.

use super::full::Full;
use super::live_axis::is_live_along;
use super::prelude::*;
use super::transpose::Transpose;
use crate::map::Placing;
use crate::types::DispatchLimits;

pub fn in_layout(builder: &mut Builder, x: NodeId, layout: Layout) -> Result<NodeId, Fault> {
    if builder.spec(x).layout == layout {
        return Ok(x);
    }
    let y = builder.in_order(x, builder.spec(x).with_layout(layout))?;
    builder.set_extents(y, builder.extents(x))
}

/// Refuses more elements, of `bytes` each, than one dispatch can work on.
pub fn check_line(
    builder: &Builder,
    what: &'static str,
    count: usize,
    bytes: i64,
) -> Result<(), Fault> {
    Fault::check_count(what, count as u64, max_line(builder, bytes) as u64)
}

pub fn max_line(builder: &Builder, bytes: i64) -> usize {
    DispatchLimits::new(&builder.limits).max_line(bytes) as usize
}

/// `x`, with an axis and the last one swapped.
pub fn swapped(builder: &mut Builder, x: NodeId, axis: usize) -> Result<NodeId, Fault> {
    let mut perm = Vec::from_iter(0..builder.spec(x).rank() as i64);
    let last = perm.len() - 1;
    perm.swap(axis, last);
    if axis == last { Ok(x) } else { Transpose { perm }.follow(builder, &[x]) }
}

/// `x`, with `value` wherever it is not live along `axis`.
pub fn with_dead_part(
    builder: &mut Builder,
    x: NodeId,
    axis: usize,
    value: impl Into<Scalar>,
) -> Result<NodeId, Fault> {
    if !is_live_along(builder, x, axis) {
        return Ok(x);
    }
    let spec = builder.spec(x).clone();
    let (dtype, shape, layout) = (spec.dtype, spec.shape.clone(), spec.layout);
    let base = Some(Full { dtype, shape, layout, value: value.into() }.lower(builder, &[])?);
    let parts = vec![(x, Placing { start: vec![0; spec.rank()], step: Vec::new() })];
    builder.push(spec, NodeKind::Assemble { base, parts })
}
