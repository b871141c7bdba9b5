//! `resolve_indices.comp`: an invocation for each entry of each tuple.

use crate::graph::{Expr, Resolution, ResolvedAxis};
use crate::plan::kernels::interface::rule_bits;
use crate::plan::kernels::prelude::*;
use glsl::resolve_indices::Constants;

pub fn dispatch(
    resolution: &Resolution,
    [indices, resolved]: [Binding; 2],
    target: &Target,
) -> Dispatch {
    let &Resolution { ref axes, ref lengths, dtype, rule, dead } = resolution;
    let count = axes.iter().map(|axis| axis.extent as i64).product();
    let divisor = |extent: usize| Expr::from(extent as i64).divisor_words();
    let mut words =
        Vec::from([count, rule_bits(dtype, rule), dead, axes.len() as i64].map(Expr::from));
    words.extend(divisor(lengths.len()));
    for &ResolvedAxis { extent, ref live, stride, advances: (entry, step) } in axes.iter().rev() {
        words.extend(divisor(extent).into_iter().chain([live.clone()]));
        words.extend([stride, entry as i64, step].map(Expr::from));
    }
    words.extend_from_slice(lengths);
    super::with_words(
        pipeline(target),
        [None, Some(resolved), Some(indices), None],
        words,
        count,
        target,
    )
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants {})
}
