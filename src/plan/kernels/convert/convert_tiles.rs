//! `convert_tiles.comp`: an elementwise conversion that would not be coalesced, in the tiles of `move_tiles`.

use super::convert_elements::write_numbers;
use crate::map::Formula;
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::moves::tiles::{Tiling, is_coalesced, move_tiles};
use crate::plan::kernels::prelude::*;
use crate::plan::split::ConvertedMove;
use glsl::traits::{DATA_IN_FOURTH, DATA_IN_THIRD};
use glsl::{coefficients, convert_tiles::Constants};

pub fn dispatch(piece: &ConvertedMove, target: &Target) -> Option<Dispatch> {
    let ConvertedMove {
        slot,
        destination,
        dtype,
        conversion,
        x,
        coefficients,
        last_tuple_wins,
        ..
    } = piece;
    let Formula::Elementwise { arithmetic, numbers, range } = conversion.formula else {
        return None;
    };
    let suits = target.tuning.converts_in_tiles
        && piece.live.is_none()
        && !piece.is_by_address
        && conversion.masks.is_empty()
        && dtype.size().max(x.dtype.size()) <= 4
        && x.reads_data()
        && !(conversion.fills_first || *last_tuple_wins)
        && !conversion.coefficients.iter().flatten().any(Map::can_fill);
    let source = suits.then(|| Map { dtype: *dtype, cast_from: Some(x.dtype), ..x.clone() })?;
    let whole = Move::along(*slot, destination.clone(), source, true);
    let mut widened = whole.clone();
    widened.collapse();
    widened.widen();
    if is_coalesced(&widened) {
        return None;
    }

    let tensors: Vec<_> = coefficients.iter().flatten().collect();
    let mut flags = [DATA_IN_THIRD, DATA_IN_FOURTH].into_iter();
    let [scale_traits, shift_traits] = coefficients.each_ref().map(|own| {
        own.as_ref()
            .and_then(|own| Some(Traits::of(own.dtype).with(flags.next()?)))
            .unwrap_or(Traits::NUMBER)
    });
    let coefficients = coefficients::Constants { arithmetic, scale_traits, shift_traits };
    let tiling = Tiling::with_coefficients(&[whole], &tensors, false, target)?;
    // The coefficients take the registers of a larger tile.
    move_tiles::dispatch_as(tiling, move_tiles::SMALL, target, |tile_moves, addresses, words| {
        write_numbers(words, arithmetic, [numbers, range]);
        addresses.iter().for_each(|address| words.linear(address, 1, false));
        Constants { tile_moves, coefficients }
    })
}
