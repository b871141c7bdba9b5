//! A border that repeats the source cannot be tiled. So a large move that needs tiles leaves its borders to moves of
//! their own.

use super::tiles;
use crate::plan::kernels::prelude::*;
use crate::plan::split::Cut;

/// Below this, the further dispatches cost more than tiles save.
const MIN_BYTES: i64 = 512 << 10;
/// Cutting shorter rows of the destination would leave each part a share of every sector.
const MIN_ROW_BYTES: i64 = 256;

/// The interior and the borders, if the interior then has a fast kernel.
pub fn split_off(whole: &Move, target: &Target) -> Option<Vec<Move>> {
    let suits = whole.source.stages.len() == 1
        && whole.source.reads_data()
        && whole.destination.is_strided()
        && whole.packed_shape.is_none()
        && next_cut(whole).is_some()
        && !tiles::is_coalesced(whole);
    let mut parts = suits.then(|| whole.clone().split(next_cut))?;
    parts.iter_mut().for_each(Move::collapse);
    let interior = parts.iter().max_by_key(|part| part.destination.size())?;
    let is_fast =
        tiles::is_coalesced(interior) || (target.tuning.uncoalesced)(interior, target).is_some();
    is_fast.then_some(parts)
}

/// Ends the first straight stretch of an axis that lies mostly inside its source, and so has at most three.
fn next_cut(piece: &Move) -> Option<Cut> {
    let is_large = piece.destination.size() * piece.unit >= MIN_BYTES;
    let axes = piece.source.stages[0].axes.iter().zip(&piece.destination.axes);
    axes.enumerate().find_map(|(axis, (from, to))| {
        let border = from.border.filter(|_| is_large && from.repeats())?;
        let at = match border.first_run() {
            Some((.., run)) => run,
            None if border.before > 0 => border.before,
            None => border.before + border.length,
        };
        let suits = 4 * border.length >= 3 * from.extent
            && (to.extent * to.stride.linear).abs() * piece.unit >= MIN_ROW_BYTES
            && (1..from.extent).contains(&at);
        suits.then_some(Cut::Axis { axis, at })
    })
}
