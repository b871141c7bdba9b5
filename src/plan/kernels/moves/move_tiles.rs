//! `move_tiles.comp`: a transpose through shared memory, so that both reads and writes are coalesced.
//!
//! The move is seen as `[.., rows, columns]` of cells. Rows are the axes that are contiguous in the
//! source, and columns those that are contiguous in the destination. A cell is one unit, or a few that
//! stay together, such as the channels of a pixel.

use super::{last_word, max_chunks};
use crate::plan::kernels::prelude::*;
use glsl::move_tiles::{Constants, MAX_COLUMNS, TILE_WORDS};

const SOURCES: &[Form] = &[Form::new(4, 0)];
const ROWS: &[Form] = &[Form::new(2, 0)];

/// A smaller plane lies in few cache lines anyway, and would leave most of a workgroup idle.
const SMALLEST_PLANE: i64 = 512;
/// Fewer contiguous bytes than this waste part of a memory transaction.
const COALESCED_BYTES: i64 = 64;

struct Tiling {
    /// The source address of each cell, and the destination address of each row.
    cells: Stage,
    rows: Stage,
    cell_units: i64,
    /// The rows and columns of the move.
    plane: [i64; 2],
}

impl Tiling {
    fn of(mut cells: Stage, mut destination: Stage, unit: i64) -> Option<Self> {
        let cell = cells.axes.pop_if(|axis| axis.stride == Stride::UNIT);
        let cell_units = cell.map_or(1, |axis| axis.extent);
        let trailing = |first: usize| Stage::plain(0, destination.axes[first..].to_vec());

        // The axes of the rows, from the innermost on. A short row also takes the axis that continues it in
        // the source.
        let (mut chain, mut run) = (Vec::new(), cell_units);
        let with_stride = |run| {
            cells.axes.iter().rposition(|axis| axis.extent > 1 && axis.stride.linear.abs() == run)
        };
        while run * unit < COALESCED_BYTES
            && let Some(axis) = with_stride(run)
            && (chain.is_empty() || trailing(axis + 1).size() * unit >= COALESCED_BYTES)
        {
            chain.push(axis);
            run *= cells.axes[axis].extent;
        }
        let first_column = chain.iter().max()? + 1;
        let columns = trailing(first_column);
        let plane = [run / cell_units, columns.size() / cell_units];
        let is_worthwhile =
            cell_units * unit < 16 && plane[1] > 1 && plane[0] * plane[1] >= SMALLEST_PLANE;
        if !(is_worthwhile && columns.is_contiguous()) {
            return None;
        }

        // Rows go up through the source, so a reversed axis goes down through the destination.
        for &axis in &chain {
            let Axis { extent, stride, .. } = cells.axes[axis];
            if stride.linear < 0 {
                cells.sample(axis, extent - 1, -1, extent);
                destination.sample(axis, extent - 1, -1, extent);
            }
        }
        let planes = (0..first_column).filter(|axis| !chain.contains(axis));
        let leading: Vec<_> = planes.chain(chain.iter().rev().copied()).collect();
        let order = leading.iter().copied().chain(first_column..cells.axes.len());
        cells.axes = order.map(|axis| cells.axes[axis]).collect();
        destination.axes = leading.iter().map(|&axis| destination.axes[axis]).collect();
        cells.collapse();
        destination.collapse();
        Some(Self { cells, rows: destination, cell_units, plane })
    }
}

pub fn dispatch(piece: &Move, target: &Target) -> Option<Dispatch> {
    let &Move { ref destination, ref source, unit, .. } = piece;
    let ([stage], Some(slot), None) = (&source.stages[..], source.slot, source.cast_from) else {
        return None;
    };
    if unit >= 16 || !stage.is_strided() || !destination.is_strided() {
        return None;
    }
    let Tiling { mut cells, mut rows, cell_units, plane } =
        Tiling::of(stage.clone(), destination.clone(), unit)?;
    let read = target.bind(slot, stage.span(), unit);
    let written = target.bind(piece.slot, destination.span(), unit).for_writing();
    cells.offset -= read.offset as i64 / unit;
    rows.offset -= written.offset as i64 / unit;

    let tile = tile_shape(plane, cell_units * unit);
    // Rows that follow each other in the destination are written as one run, however short they are.
    let follows = |axis: &Axis| {
        axis.stride == Stride::of(plane[1] * cell_units) && axis.extent % plane[0] == 0
    };
    let joins_rows = tile[1] == plane[1] && rows.axes.last().is_some_and(follows);
    let run = cell_units * if joins_rows { tile[0] * tile[1] } else { tile[1] };
    let between_tiles = if tile[1] < plane[1] { tile[1] * cell_units } else { 0 };
    let chunks_per_run = max_chunks(rows.offset, rows.stride_gcd() | between_tiles, run, unit);
    let tiles = [0, 1].map(|axis| (plane[axis] + tile[axis] - 1) / tile[axis]);
    let count = rows.size() / plane[0] * tiles[0] * tiles[1];

    let (source_form, row_form) = (Form::choose(SOURCES, &cells), Form::choose(ROWS, &rows));
    let mut words = Parameters::of([count, plane[0], plane[1], tile[0], last_word(read)]);
    [tiles[0], tiles[1], tile[1], words_in(tile[0], cell_units * unit), chunks_per_run]
        .into_iter()
        .chain((cell_units > 1).then_some(cell_units))
        .for_each(|extent| words.divisor(extent));
    words.stage(source_form, &cells);
    words.stage(row_form, &rows);
    let (fixed_unit, has_cells) = (unit as u32, cell_units > 1);
    let pipeline =
        target.pipeline(Constants { fixed_unit, source_form, row_form, joins_rows, has_cells });
    let bindings = [Some(read), Some(written), None, None];
    Some(target.dispatch(pipeline, bindings, words, count * pipeline.workgroup_size()))
}

fn words_in(units: i64, unit: i64) -> i64 {
    (units * unit + 3) / 4
}

/// At least 128 bytes of each destination row and 64 of each source column, where the plane has
/// them. A side that is short is taken whole, and the other grows to fill the tile.
fn tile_shape([rows, columns]: [i64; 2], unit: i64) -> [i64; 2] {
    let whole_or_chunks = |max: i64, length: i64| {
        if length <= max || max < 16 { length.min(max) } else { max & !15 }
    };
    let wide = 128 / unit.min(4);
    let columns_first = if columns <= 2 * wide && columns <= 128 { columns } else { wide };
    // A column takes an odd number of words, which spreads a row over the banks of shared memory.
    let tile_rows = whole_or_chunks((TILE_WORDS / columns_first - 1) * 4 / unit, rows);
    let max_columns = (TILE_WORDS / (words_in(tile_rows, unit) | 1)).min(MAX_COLUMNS);
    [tile_rows, whole_or_chunks(max_columns, columns)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tile_fits_shared_memory_and_fills_a_fair_part_of_it() {
        let lengths = || (2..300).chain([511, 1000, 50_176]);
        for unit in 1..16 {
            for plane in lengths().flat_map(|rows| lengths().map(move |columns| [rows, columns])) {
                let [rows, columns] = tile_shape(plane, unit);
                assert!(
                    (1..=plane[0]).contains(&rows)
                        && (1..=plane[1].min(MAX_COLUMNS)).contains(&columns)
                );
                assert!((words_in(rows, unit) | 1) * columns <= TILE_WORDS, "{plane:?} of {unit}");
                assert!(
                    rows * columns >= (plane[0] * plane[1]).min(SMALLEST_PLANE.min(4096 / unit)),
                    "{plane:?} of {unit}"
                );
            }
        }
    }
}
