//! What the ops that resize share: their checks, and the passes and windows that keep a dispatch within its limits.

use std::sync::OnceLock;

use super::affine::Affine;
use super::coefficients::Types;
use super::concat::Concat;
use super::prelude::*;
use super::slice::Slice;
use super::transpose::Transpose;
use crate::graph::ImageCopy;
use crate::map::{Resize, ResizedAxis, TexelMemory};
use crate::types::{Align, DispatchLimits, Filter};

const BLENDED: Types =
    Types(&[DType::U8, DType::F16, DType::BF16, DType::F32], "u8, f16, bf16 or f32");
/// With more taps for a result than these, a pass for each axis reads less, even with its scratch.
const MAX_JOINT_TAPS: i64 = 64;
/// An axis that shrinks more than twice this much is first averaged to this many positions for each result. That
/// bounds a shader's loop, and moves a result by under a thousandth.
const FINENESS: i64 = 1024;

/// One or two axes of `x`, each with its new length.
pub struct Resizing<'a> {
    pub axes: &'a [usize],
    pub sizes: &'a [usize],
    /// The least that each of those may be in any run.
    pub least_sizes: &'a [usize],
    /// It has no axes yet.
    pub resize: Resize,
    pub boxes: Option<NodeId>,
}

/// A program must add as many nodes at all lengths, so an op keeps the passes that it chose at the bounds.
#[derive(Default)]
pub struct Passes(OnceLock<Vec<Pass>>);

struct Pass {
    /// Indices into the axes of the [`Resizing`].
    axes: Vec<usize>,
    /// Above 1, it only averages, to this many positions for each of the final ones.
    fineness: i64,
    windows: OnceLock<Windows>,
}

/// What is done if one result's taps could lie further apart than a binding reaches.
#[derive(Clone, Copy)]
enum Windows {
    None,
    /// The operand is sampled from an image again, which needs no binding.
    FromImage,
    /// It is cut into this many along each axis.
    Cut([i64; 2]),
}

impl Resizing<'_> {
    pub fn lower(
        &self,
        builder: &mut Builder,
        mut x: NodeId,
        passes: &Passes,
    ) -> Result<NodeId, Fault> {
        self.check(builder.data(x)?)?;
        let passes = passes.0.get_or_init(|| self.passes(&builder.spec(x).shape));
        for (at, pass) in passes.iter().enumerate() {
            let (mut resize, mut axes) = (self.resize.clone(), [None; 2]);
            for (slot, &own) in (2 - pass.axes.len()..).zip(&pass.axes) {
                let (from, to) =
                    (builder.spec(x).shape[self.axes[own]] as i64, self.sizes[own] as i64);
                let to =
                    if pass.fineness > 1 { from.min(to.saturating_mul(pass.fineness)) } else { to };
                (axes[slot], resize.axes[slot]) =
                    (Some(self.axes[own]), ResizedAxis { from, to, window: 0..from });
            }
            if pass.fineness > 1 {
                resize.filter = Filter::Area;
            }
            if at + 1 < passes.len() {
                resize.dtype = DType::F32;
            }
            let windows = *pass.windows.get_or_init(|| windows(builder, x, axes));
            check_pass(builder, x, axes, &resize, windows)?;
            x = match windows {
                Windows::None => self.push(builder, x, axes, resize)?,
                Windows::FromImage => {
                    let (spec, kind) =
                        (builder.spec(x).clone(), builder.graph.nodes[x].kind.clone());
                    let again = builder.push(spec, kind)?;
                    self.push(builder, again, axes, resize)?
                }
                Windows::Cut(counts) => self.in_windows(builder, x, axes, &resize, counts)?,
            };
        }
        Ok(x)
    }

    pub fn check(&self, x: &Spec) -> Result<(), Fault> {
        let Resize { filter, align, antialias, dtype, .. } = self.resize;
        if align != Align::Centers && (antialias || filter == Filter::Area) {
            return Err(Fault::NeedsCenters);
        }
        if filter != Filter::Nearest || dtype != x.dtype {
            BLENDED.check("x", x.dtype)?;
            BLENDED.check("dtype", dtype)?;
        }
        let most = DispatchLimits::MAX_INDICES as u64;
        for (&axis, &size) in self.axes.iter().zip(self.sizes) {
            Fault::at_least("sizes", size.min(1) as i64, 1)?;
            Fault::at_least("the length of a resized axis", x.shape[axis].min(1) as i64, 1)?;
            Fault::check_count("positions of a resized axis", x.shape[axis] as u64, most)?;
        }
        let results = self.sizes.iter().fold(1u64, |all, &size| all.saturating_mul(size as u64));
        Fault::check_count("positions along the resized axes", results, most)
    }

    fn passes(&self, shape: &[usize]) -> Vec<Pass> {
        let pass = |axes, fineness| Pass { axes, fineness, windows: OnceLock::new() };
        let filter = self.resize.filter;
        let shrinks = |at: usize| shape[self.axes[at]].div_ceil(self.least_sizes[at]) as i64;
        let width = if filter == Filter::Cubic { 4 } else { 2 };
        let taps = |at| if filter == Filter::Area { shrinks(at) + 1 } else { width * shrinks(at) };
        let mut order = Vec::from_iter(0..self.axes.len());
        if !self.resize.widens()
            || order.iter().map(|&at| taps(at)).fold(1, i64::saturating_mul) <= MAX_JOINT_TAPS
        {
            return vec![pass(order, 1)];
        }
        order.sort_by_key(|&at| -shrinks(at));
        let of_axis = |at| {
            let finenesses = (0..3).rev().map(|power| FINENESS.pow(power));
            finenesses
                .filter(move |&own| own == 1 || shrinks(at) > 2 * own)
                .map(move |own| pass(vec![at], own))
        };
        order.into_iter().flat_map(of_axis).collect()
    }

    fn result(
        &self,
        builder: &Builder,
        x: NodeId,
        axes: [Option<usize>; 2],
        resize: &Resize,
    ) -> Result<Spec, Fault> {
        let mut shape = builder.spec(x).shape.clone();
        for (axis, resized) in axes.into_iter().zip(&resize.axes) {
            axis.into_iter().for_each(|axis| shape[axis] = resized.to as usize);
        }
        shape.splice(..0, self.boxes.map(|boxes| builder.spec(boxes).shape[0]));
        Spec::new(resize.dtype, shape, builder.spec(x).layout)
    }

    fn push(
        &self,
        builder: &mut Builder,
        x: NodeId,
        axes: [Option<usize>; 2],
        resize: Resize,
    ) -> Result<NodeId, Fault> {
        let spec = self.result(builder, x, axes, &resize)?;
        let kind = match builder.spec(x).is_empty() {
            true => NodeKind::Constant(0),
            false => NodeKind::Resize { x, boxes: self.boxes, axes, resize: Box::new(resize) },
        };
        let y = builder.push(spec, kind)?;
        // So that `explain` names the step for each of its passes.
        builder.graph.nodes[y].result_of = Some(builder.step);
        Ok(y)
    }

    /// Resizes each window of `x` with the resized axes innermost, so that its taps lie together once it is stored.
    fn in_windows(
        &self,
        builder: &mut Builder,
        x: NodeId,
        axes: [Option<usize>; 2],
        whole: &Resize,
        counts: [i64; 2],
    ) -> Result<NodeId, Fault> {
        let rank = builder.spec(x).rank();
        let others = (0..rank).filter(|&axis| !axes.contains(&Some(axis)));
        let order: Vec<_> = others.chain(axes.into_iter().flatten()).collect();
        let x = Transpose { perm: order.iter().map(|&axis| axis as i64).collect() }
            .lower(builder, &[x])?;
        let inner = [axes[0].map(|_| rank - 2), Some(rank - 1)];
        let slice = |builder: &mut Builder, x, ranges: [std::ops::Range<i64>; 2]| {
            let (mut start, mut size) = (vec![0; rank], vec![-1; rank]);
            for (axis, range) in inner.into_iter().zip(ranges) {
                axis.into_iter().for_each(|axis| {
                    (start[axis], size[axis]) = (range.start, range.end - range.start)
                });
            }
            Slice { start, size }.lower(builder, &[x])
        };

        // Each result of `nearest` comes from one window. Those of any other filter are sums over all.
        let (adds, mut bands, mut sum) = (whole.filter != Filter::Nearest, Vec::new(), None);
        for row in 0..counts[0] {
            let mut parts = Vec::new();
            for column in 0..counts[1] {
                let mut resize = whole.clone();
                for ((axis, nth), count) in resize.axes.iter_mut().zip([row, column]).zip(counts) {
                    axis.window = axis.from * nth / count..axis.from * (nth + 1) / count;
                }
                let part = slice(builder, x, resize.axes.clone().map(|axis| axis.window))?;
                if adds {
                    // The last window is never empty.
                    let is_last = [row + 1, column + 1] == counts;
                    (resize.dtype, resize.outside) =
                        (DType::F32, whole.outside.map(|own| if is_last { own } else { 0.0 }));
                    let part = self.push(builder, part, inner, resize)?;
                    let add =
                        Affine::sum(if is_last { whole.dtype } else { DType::F32 }, sum.is_some());
                    sum = Some(add.lower(builder, &Vec::from_iter([part].into_iter().chain(sum)))?);
                } else {
                    let served = [0, 1].map(|at| {
                        let ResizedAxis { to, ref window, .. } = resize.axes[at];
                        let before = |position| whole.taps(at).results_before(position).min(to);
                        before(window.start)..before(window.end)
                    });
                    let part = self.push(builder, part, inner, resize)?;
                    parts.push(slice(builder, part, served)?);
                }
            }
            bands.extend((!adds).then(|| Concat::join(builder, &parts, rank - 1)).transpose()?);
        }
        let y = sum.map_or_else(|| Concat::join(builder, &bands, rank.saturating_sub(2)), Ok)?;

        let leading = usize::from(self.boxes.is_some());
        let place = |axis| order.iter().position(|&own| own == axis).unwrap_or(0) + leading;
        let perm = (0..leading).chain((0..rank).map(place)).map(|axis| axis as i64).collect();
        Transpose { perm }.lower(builder, &[y])
    }
}

/// The resized axes of a dense `x`, and how far apart the taps of one result may lie.
fn reach(builder: &Builder, x: NodeId, axes: [Option<usize>; 2]) -> ([Axis; 2], i64) {
    let (spec, limits) = (builder.spec(x), DispatchLimits::new(&builder.limits));
    let dense = Stage::dense(&spec.shape);
    let axes = axes.map(|axis| axis.map_or(Axis::new(1, Stride::ZERO), |axis| dense.axes[axis]));
    (axes, limits.max_reach(spec.dtype.bytes()))
}

/// Refuses lengths at which `x` has outgrown what was chosen at the bounds, as `bound - n` can make it.
fn check_pass(
    builder: &Builder,
    x: NodeId,
    axes: [Option<usize>; 2],
    resize: &Resize,
    windows: Windows,
) -> Result<(), Fault> {
    if builder.is_widest() || builder.spec(x).is_empty() {
        return Ok(());
    }
    for ResizedAxis { from, to, .. } in resize.axes.iter().filter(|_| resize.widens()) {
        let shrinks = (*from as u64).div_ceil(*to as u64);
        Fault::check_count("positions for each result of a pass", shrinks, 4 * FINENESS as u64)?;
    }
    let (axes, most) = reach(builder, x, axes);
    let reached = match windows {
        Windows::None => Stage::plain(0, axes.into()).span().len() as u64,
        Windows::FromImage => 0,
        Windows::Cut(counts) => axes
            .iter()
            .zip(counts)
            .map(|(axis, count)| (axis.extent as u64).div_ceil(count as u64))
            .product(),
    };
    Fault::check_count("elements between the taps of a result", reached, most as u64)
}

fn windows(builder: &Builder, x: NodeId, axes: [Option<usize>; 2]) -> Windows {
    let (axes, most) = reach(builder, x, axes);
    if builder.spec(x).is_empty() || Stage::plain(0, axes.into()).span().len() <= most {
        return Windows::None;
    }
    let mut since = builder.graph.nodes[x..].iter().map(|node| &node.kind);
    let writes_image = |kind: &NodeKind| match kind {
        NodeKind::ImageCopy(ImageCopy { texels, .. }) => !texels.writes,
        kind => matches!(kind, NodeKind::WriteTexels { .. }),
    };
    if matches!(since.next(), Some(NodeKind::ReadTexels { memory: TexelMemory::Image(_), .. }))
        && !since.any(writes_image)
    {
        return Windows::FromImage;
    }
    let [rows, columns] = axes.map(|axis| axis.extent as u64);
    let across = columns.div_ceil(most as u64);
    Windows::Cut([rows.div_ceil(most as u64 / columns.div_ceil(across)) as i64, across as i64])
}
