//! `move_rows.comp`: rows of whole words that are contiguous but not aligned, into whole chunks.

use super::rows;
use crate::plan::kernels::prelude::*;
use glsl::move_rows::{CHUNKS_PER_INVOCATION, Constants};

/// A chunk must not touch three rows.
const MIN_ROW_BYTES: i64 = 12;

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    let (rows, words, chunks) = rows::describe(piece, bindings, [4, MIN_ROW_BYTES], target)?;
    let invocations = div_ceil(chunks, CHUNKS_PER_INVOCATION);
    Some(target.dispatch(target.pipeline(Constants { rows }), bindings, words, invocations))
}
