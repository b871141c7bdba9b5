//! Transposes through shared memory, so that both reads and writes are coalesced.
//!
//! The job is seen as `[.., rows, columns]`. Rows are the axis that is contiguous in the source, and
//! columns are all the axes after it, which are contiguous in the destination.

use super::Shader;
use super::emitter::Emitter;
use super::job::Job;
use super::kernel::{Form, Words, forms};
use super::moves::most_chunks;
use crate::map::{Axis, Stage, Step};

// These are also in `glsl/kernels/move_tiles.comp`.
const TILE_WORDS: i64 = 2304;
const MOST_COLUMNS: i64 = 768;

/// A smaller plane lies in few cache lines anyway, and would leave most of a workgroup idle.
const SMALLEST_PLANE: i64 = 512;

pub struct Tiling {
    row_axis: usize,
    /// The rows and columns of the job, and of a tile.
    plane: [i64; 2],
    tile: [i64; 2],
}

impl Emitter<'_> {
    pub fn tiling(&self, job: &Job) -> Option<Tiling> {
        let [source] = &job.map.stages[..] else { return None };
        let is_strided =
            |stage: &Stage| stage.is_plain() && !stage.axes.iter().any(Axis::has_pairs);
        let suits = self.tuning.tiles && job.unit < 16 && job.map.cast_from.is_none();
        if !(suits && is_strided(source) && is_strided(&job.target)) {
            return None;
        }
        let row_axis =
            source.axes.iter().rposition(|axis| axis.extent > 1 && axis.step == Step::UNIT)?;
        let columns = Stage::view(0, job.target.axes[row_axis + 1..].to_vec());
        let plane = [source.axes[row_axis].extent, columns.size()];
        let is_worthwhile = plane[1] > 1 && plane[0] * plane[1] >= SMALLEST_PLANE;
        (is_worthwhile && columns.is_contiguous()).then(|| Tiling {
            row_axis,
            plane,
            tile: tile_shape(plane, job.unit),
        })
    }

    pub fn dispatch_tiles(&mut self, piece: Job, Tiling { row_axis, plane, tile }: Tiling) {
        let mut rows = piece.target.clone();
        rows.axes.truncate(row_axis + 1);
        // Rows that follow each other in the destination are written as one run, however short they are.
        let joins_rows = tile[1] == plane[1] && rows.axes[row_axis].step == Step::of(plane[1]);
        let run = if joins_rows { tile[0] * tile[1] } else { tile[1] };
        let between_tiles = if tile[1] < plane[1] { tile[1] } else { 0 };
        let chunks_per_run =
            most_chunks(rows.offset, rows.granule() | between_tiles, run, piece.unit);
        let tiles = [0, 1].map(|axis| (plane[axis] + tile[axis] - 1) / tile[axis]);
        let count = rows.size() / plane[0] * tiles[0] * tiles[1];

        let bound = self.bind_move(piece);
        rows.offset = bound.target.offset;
        rows.collapse();
        let source = bound.map.last();
        let forms =
            [Form::choose(forms::TILE_SOURCES, source), Form::choose(forms::TILE_ROWS, &rows)];
        let mut words = Words::of([count, plane[0], plane[1], tile[0], bound.last_source_word()]);
        [tiles[0], tiles[1], tile[1], words_in(tile[0], bound.unit), chunks_per_run]
            .into_iter()
            .for_each(|extent| words.extent(extent));
        words.stage(forms[0], source);
        words.stage(forms[1], &rows);
        let kernel = self.kernel(
            Shader::MoveTiles,
            &[bound.unit as u32, forms[0].bits(), forms[1].bits(), joins_rows.into()],
        );
        self.dispatch(kernel, bound.bindings, words, count * i64::from(kernel.workgroup_size()));
    }
}

fn words_in(units: i64, unit: i64) -> i64 {
    (units * unit + 3) / 4
}

/// At least 128 bytes of each destination row and 64 of each source column, where the plane has
/// them. A side that is short is taken whole, and the other grows to fill the tile.
fn tile_shape([rows, columns]: [i64; 2], unit: i64) -> [i64; 2] {
    let whole_or_chunks = |most: i64, length: i64| if length <= most { length } else { most & !15 };
    let wide = 128 / unit.min(4);
    let columns_first = if columns <= 2 * wide && columns <= 128 { columns } else { wide };
    // A column takes an odd number of words, which spreads a row over the banks of shared memory.
    let tile_rows = whole_or_chunks((TILE_WORDS / columns_first - 1) * 4 / unit, rows);
    let most_columns = (TILE_WORDS / (words_in(tile_rows, unit) | 1)).min(MOST_COLUMNS);
    [tile_rows, whole_or_chunks(most_columns, columns)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tile_fits_shared_memory_and_fills_a_fair_part_of_it() {
        let lengths = || (2..300).chain([511, 1000, 50_176]);
        for unit in [1, 2, 4, 8] {
            for plane in lengths().flat_map(|rows| lengths().map(move |columns| [rows, columns])) {
                let [rows, columns] = tile_shape(plane, unit);
                assert!(
                    (1..=plane[0]).contains(&rows)
                        && (1..=plane[1].min(MOST_COLUMNS)).contains(&columns)
                );
                assert!((words_in(rows, unit) | 1) * columns <= TILE_WORDS, "{plane:?} of {unit}");
                assert!(
                    rows * columns >= (plane[0] * plane[1]).min(SMALLEST_PLANE),
                    "{plane:?} of {unit}"
                );
            }
        }
    }
}
