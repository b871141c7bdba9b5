//! `move_byte_rows.comp`: contiguous rows that may begin and end inside a word, into whole chunks.

use super::rows;
use crate::plan::kernels::prelude::*;
use glsl::move_byte_rows::Constants;

/// With shorter rows, a chunk has so many that finding each element costs less.
const MIN_ROW_BYTES: i64 = 16;

pub fn dispatch(piece: &Move, bindings: Bindings, target: &Target) -> Option<Dispatch> {
    // A host's buffer may end inside a chunk.
    bindings[0].filter(|read| read.size.is_multiple_of(16))?;
    let (rows, words, chunks) = rows::describe(piece, bindings, [1, MIN_ROW_BYTES], target)?;
    Some(target.dispatch(target.pipeline(Constants { rows }), bindings, words, chunks))
}
