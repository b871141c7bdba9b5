//! `move_byte_rows.comp`: contiguous rows that may begin and end inside a word, into whole chunks.

use super::rows;
use crate::plan::kernels::prelude::*;
use glsl::move_byte_rows::{CHUNKS_PER_INVOCATION, Constants};

/// With shorter rows, a chunk has so many that finding each element costs less.
const MIN_ROW_BYTES: i64 = 16;
/// From this length on, a warp's 32 chunks hold the end of at most one row.
const LONG_ROW_BYTES: i64 = 512;

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    // A host's buffer may end inside a chunk.
    bindings[0].filter(|read| read.size.is_multiple_of(16))?;
    let (rows, words, chunks) = rows::describe(piece, bindings, [1, MIN_ROW_BYTES], target)?;
    let has_long_rows = piece.source.last().axes.last()?.extent * piece.unit >= LONG_ROW_BYTES;
    let each = if has_long_rows { CHUNKS_PER_INVOCATION } else { 1 };
    let pipeline = target.pipeline(Constants { rows, has_long_rows });
    Some(target.dispatch(pipeline, bindings, words, div_ceil(chunks, each)))
}
