//! The kernels that work with lengths which are known only when the plan runs.

pub mod list_positions;
pub mod load_lengths;
pub mod resolve_indices;

use super::prelude::*;
use super::{Indirect, OVERFLOW_BYTES};
use crate::graph::Expr;

/// A dispatch with a fixed grid, whose parameters all lie in the uniform buffer.
fn with_words(
    pipeline: PipelineKey,
    bindings: Bindings,
    words: Vec<Expr>,
    invocations: i64,
    target: &Target,
) -> Dispatch {
    let words = Some(target.slots.words.borrow_mut().place_uniform(words, OVERFLOW_BYTES));
    let indirect = Some(Box::new(Indirect { words, grid: None, addressed: Vec::new() }));
    Dispatch { indirect, ..target.dispatch(pipeline, bindings, Parameters::of([]), invocations) }
}
