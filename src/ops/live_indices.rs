//! Gathers and scatters whose operands follow lengths.
//!
//! Their kernels judge indices against the shapes at the bounds. Where that is not enough, a small dispatch first
//! *resolves* the indices: it judges them against the live lengths, and drops the tuples that are not live.

use super::indexed::{check_indices, push_gather};
use super::prelude::*;
use crate::graph::{Reduction, Resolution, ResolvedAxis, Routine, checked};
use crate::map::IndexRule;

/// How far `size` elements reach, `step` apart.
pub fn span(size: &Expr, step: i64) -> Expr {
    ((size - 1) * step + 1).max(0)
}

struct Indexed {
    data: NodeId,
    indices: NodeId,
    indexing: Indexing,
    /// Of the gather's result or the scatter's updates.
    extents: Vec<Expr>,
    /// For each entry of a tuple, the number of valid indices.
    lengths: Vec<Expr>,
}

impl Indexed {
    /// `window` is the live size of a `slice_at` or an `update_slice_at`. This also adds the check of `bounds`.
    fn new(
        builder: &mut Builder,
        [data, indices]: [NodeId; 2],
        indexing: Indexing,
        window: Option<Vec<Expr>>,
        bounds: Bounds,
    ) -> Result<Self, Fault> {
        let (of_data, of_indices) = (builder.extents(data), builder.extents(indices));
        if let Some(axis) = indexing.tuple_axis {
            builder.require_equal(&of_indices[axis], indexing.targets.len() as i64);
        }
        let mut lengths =
            Vec::from_iter(indexing.targets.iter().map(|&(axis, _)| of_data[axis].clone()));
        let mut extents = Vec::new();
        for (at, axis) in indexing.axes.iter().enumerate() {
            let [data, indices] = [(axis.data, &of_data), (axis.indices, &of_indices)]
                .map(|(at, all)| Some(&all[at?]));
            if let Some(size) = window.as_ref().map(|window| &window[at]) {
                lengths[at] = &lengths[at] - span(size, axis.step) + 1;
                builder.require_order(1, &lengths[at]);
            }
            match data.zip(indices) {
                Some((data, indices)) if indexing.may_be_shorter => {
                    builder.require_order(indices, data)
                }
                Some((data, indices)) => builder.require_equal(indices, data),
                None => {}
            }
            extents.extend(window.as_ref().map(|window| &window[at]).or(indices).or(data).cloned());
        }
        let own = Self { data, indices, indexing, extents, lengths };
        if bounds == Bounds::Error {
            let must_resolve = own.has_live_lengths() || builder.is_live(indices);
            if must_resolve && own.indexing.targets.iter().any(|target| target.1 == 0) {
                return cannot_follow("it checks indices into an empty axis");
            }
            let (indices, indexing) = own.resolved(builder, must_resolve, &[], 0)?;
            check_indices(builder, indices, &indexing, bounds)?;
        }
        Ok(own)
    }

    fn has_live_lengths(&self) -> bool {
        self.lengths
            .iter()
            .zip(&self.indexing.targets)
            .any(|(live, target)| live.fixed() != Some(target.1 as i64))
    }

    /// The axes along which a window's size varies.
    fn live_sizes(&self) -> Vec<usize> {
        let is_live =
            |&at: &usize| self.extents[at].fixed() != Some(self.indexing.axes[at].extent as i64);
        (0..self.extents.len()).filter(|_| self.indexing.is_start).filter(is_live).collect()
    }

    /// Indices and an indexing that do the same at the bounds, in which a tuple that is not live becomes `dead`.
    ///
    /// A short window may start where a whole one would not fit. So it gets a tuple for each position along `listed`.
    fn resolved(
        &self,
        builder: &mut Builder,
        is_needed: bool,
        listed: &[usize],
        dead: i64,
    ) -> Result<(NodeId, Indexing), Fault> {
        let (mut indexing, spec) = (self.indexing.clone(), builder.spec(self.indices).clone());
        if !is_needed || spec.is_empty() {
            return Ok((self.indices, indexing));
        }
        let mut axes = Vec::new();
        for &at in listed {
            let IndexedAxis { extent, step, .. } = indexing.axes[at];
            indexing.axes[at] =
                IndexedAxis { extent, data: None, indices: Some(axes.len()), step: 1 };
            axes.push(ResolvedAxis {
                extent,
                live: self.extents[at].clone(),
                stride: 0,
                advances: (at, step),
            });
        }
        for (axis, live) in Stage::dense(&spec.shape).axes.iter().zip(builder.extents(self.indices))
        {
            let (extent, stride) = (axis.extent as usize, axis.stride.linear);
            axes.push(ResolvedAxis { extent, live, stride, advances: (0, 0) });
        }
        for at in self.live_sizes() {
            indexing.targets[at].1 =
                builder.spec(self.data).shape[at] + usize::from(listed.is_empty());
        }
        (indexing.rule, indexing.tuple_axis) =
            (IndexRule::default(), indexing.tuple_axis.map(|at| at + listed.len()));

        let lengths = self.lengths.iter().cloned().map(checked).collect::<Result<Vec<_>, _>>()?;
        if !lengths.iter().all(Expr::fits_shader) {
            return cannot_follow("an index along it may not fit 31 bits");
        }
        let result = Spec::of_operand(
            DType::I32,
            axes.iter().map(|axis| axis.extent).collect(),
            Layout::Dense,
        )?;
        let dense = match spec.layout {
            Layout::Dense => self.indices,
            _ => builder.graph.push(
                spec.with_layout(Layout::Dense),
                NodeKind::Rearrange { x: self.indices, stage: None },
            ),
        };
        let resolution =
            Resolution { axes, lengths, dtype: spec.dtype, rule: self.indexing.rule, dead };
        Ok((
            builder.list(Routine::ResolveIndices(Box::new(resolution)), Some(dense), result)?,
            indexing,
        ))
    }
}

pub fn gather(
    builder: &mut Builder,
    operands: [NodeId; 2],
    indexing: Indexing,
    window: Option<Vec<Expr>>,
    bounds: Bounds,
) -> Result<NodeId, Fault> {
    let own = Indexed::new(builder, operands, indexing, window, bounds)?;
    let listed = own.live_sizes();
    let (indices, indexing) =
        own.resolved(builder, own.has_live_lengths() || !listed.is_empty(), &listed, -1)?;
    let y = push_gather(builder, [own.data, indices], indexing)?;
    builder.set_extents(y, own.extents)
}

/// `updates` have been checked, and stretched if they were a scalar.
pub fn scatter(
    builder: &mut Builder,
    [base, indices, updates]: [NodeId; 3],
    is_scalar: bool,
    indexing: Indexing,
    (mut reduction, bounds): (Reduction, Bounds),
) -> Result<NodeId, Fault> {
    let (spec, given) = (builder.spec(base).clone(), builder.extents(updates));
    if indexing.is_start && spec.layout != Layout::Dense {
        return cannot_follow("it updates a window of a packed value");
    }
    reduction.unique |= indexing.tuple_shape().iter().all(|&extent| extent <= 1);
    let window = indexing.is_start.then(|| given.clone());
    let own = Indexed::new(builder, [base, indices], indexing, window, bounds)?;
    for (given, extent) in given.iter().zip(&own.extents).filter(|_| !is_scalar) {
        builder.require_equal(given, extent);
    }
    // A move writes just what is live. The other kernels work at the bounds, and must be told which tuples to drop.
    let (is_move, listed) =
        (reduction.reduce == Reduce::Replace && reduction.unique, own.live_sizes());
    let drops_tuples = !is_move && builder.is_live(indices);
    if drops_tuples && builder.spec(indices).is_empty() && !builder.spec(updates).is_empty() {
        return cannot_follow("its index tuples have no entries");
    }
    let must_resolve = own.has_live_lengths() || !listed.is_empty() || drops_tuples;
    let (indices, indexing) = own.resolved(builder, must_resolve, &listed, -1)?;
    let has_dead_columns = indexing.axes.iter().zip(&own.extents).any(|(axis, live)| {
        !is_move && axis.indices.is_none() && live.fixed() != Some(axis.extent as i64)
    });
    let updates = match builder.spec(updates).is_empty() {
        true => updates,
        false => builder.live_part(updates, own.extents)?,
    };
    if !is_move {
        builder.waste_dead_part(updates);
    }
    let y =
        builder.push(spec, NodeKind::Scatter { base, indices, updates, indexing, reduction })?;
    let (y, extents) = (builder.set_extents(y, builder.extents(base))?, builder.extents(base));
    if has_dead_columns { builder.live_part(y, extents) } else { Ok(y) }
}
