//! Writes into a whole packed tensor, which must also zero the spare lanes past its odd edges.

use super::{Move, Piece, Splitter};
use crate::map::{Map, Span, Stage, View};

pub fn write(splitter: &mut Splitter, to: &View, source: Map) {
    // A host's tensor may begin inside an aligned texel, which no kernel of texels allows for.
    // Nor does one do a conversion.
    if to.stage.offset % 4 != 0 || source.conversion.is_some() {
        splitter.write(View { is_whole_packed: false, ..to.clone() }, source);
        return zero_spare_lanes(splitter, to);
    }
    let planes = planes(to);
    let source = splitter.splittable(source, |source| Move::lines_up(&planes, source, false));
    let [_, rows, columns] = extents(&planes);
    if rows % 2 == 0 && columns % 2 == 0 {
        // If the source has the same texels, they move like any other contiguous data.
        let whole = Move::new(to.slot, to.stage.clone(), source.clone());
        if whole.clone().widen_by(4) {
            return splitter.add_move(whole);
        }
    }

    let (limits, mut leaves_spare_lanes) = (splitter.limits, false);
    let whole = Move::along(to.slot, planes.clone(), source, false);
    for mut piece in whole.split(|piece| piece.cut_for_move(&limits)) {
        if let Some(lanes) = whole_texels(&piece.destination, &planes) {
            piece.packed_shape = Some(extents(&piece.destination));
            piece.destination = Stage::linear(lanes.low, lanes.len());
        }
        leaves_spare_lanes |= piece.packed_shape.is_none();
        splitter.push(Piece::Move(Box::new(piece)));
    }
    if leaves_spare_lanes {
        zero_spare_lanes(splitter, to);
    }
}

pub fn zero_spare_lanes(splitter: &mut Splitter, view: &View) {
    let [count, rows, columns] = extents(&planes(view)).map(|extent| extent as usize);
    let storage = Stage::packed(&[count, rows + rows % 2, columns + columns % 2]);
    let last_row = storage.window(&[0, rows, 0], &[count, rows % 2, columns + columns % 2]);
    let last_column = storage.window(&[0, 0, columns], &[count, rows, columns % 2]);
    for mut lanes in [last_row, last_column].into_iter().filter(|lanes| lanes.size() > 0) {
        lanes.offset += view.stage.offset;
        let zeros = Map::constant(view.dtype, lanes.size(), 0);
        splitter.add_move(Move::new(view.slot, lanes, zeros));
    }
}

/// A whole packed tensor as `[planes, rows, columns]`.
fn planes(view: &View) -> Stage {
    let mut outer: Vec<_> = view.stage.extents().map(|extent| extent as usize).collect();
    let (columns, rows) = (outer.pop().unwrap_or(1), outer.pop().unwrap_or(1));
    Stage { offset: view.stage.offset, ..Stage::packed(&[outer.iter().product(), rows, columns]) }
}

fn extents(planes: &Stage) -> [i64; 3] {
    [0, 1, 2].map(|axis| planes.axes[axis].extent)
}

/// The lanes of the texels that a part of `planes` covers, if those are consecutive and no other part has a
/// lane of them.
fn whole_texels(part: &Stage, planes: &Stage) -> Option<Span> {
    let ([count, rows, columns], [_, all_rows, all_columns]) = (extents(part), extents(planes));
    let (texel, lane) = ((part.offset - planes.offset) / 4, (part.offset - planes.offset) % 4);
    let (across, down) = ((all_columns + 1) / 2, (all_rows + 1) / 2);
    let ends_on_texel = |first_texel: i64, extent: i64, all: i64| {
        extent % 2 == 0 || 2 * first_texel + extent == all
    };
    let owns_texels = lane == 0
        && ends_on_texel(texel / across % down, rows, all_rows)
        && ends_on_texel(texel % across, columns, all_columns);
    let span = part.span();
    let lanes = Span { high: span.high | 3, ..span };
    let texels = count * ((rows + 1) / 2) * ((columns + 1) / 2);
    (owns_texels && lanes.len() == 4 * texels).then_some(lanes)
}
