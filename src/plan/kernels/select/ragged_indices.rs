//! `ragged_indices.comp`: an invocation for each position.

use super::{bind, rule_bits};
use crate::graph::Ragged;
use crate::map::IndexRule;
use crate::plan::kernels::prelude::*;
use glsl::ragged_indices::Constants;

pub fn dispatch(
    Ragged { offsets: count, total, dtype }: Ragged,
    [offsets, pairs]: [Binding; 2],
    target: &Target,
) -> Dispatch {
    let (offsets, pairs) =
        (bind(offsets, [0, count], dtype.bytes(), target), bind(pairs, [0, 2 * total], 4, target));
    let words =
        Parameters::of([total, count, rule_bits(dtype, IndexRule::default()), offsets.1, pairs.1]);
    target.dispatch(pipeline(target), [None, Some(pairs.0), Some(offsets.0), None], words, total)
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants {})
}
