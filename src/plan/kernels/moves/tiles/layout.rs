//! Where a tile's runs lie in shared memory.
//!
//! Words in the same bank are served one after another. Which words a warp asks for depends on the whole move,
//! so this follows a few warps, and tries pitches and gaps until its words are spread.

use super::affine::Affine;
use super::tile::{Tile, WARP};
use crate::plan::kernels::prelude::*;
use glsl::tile::OF_PLACES;

const BANKS: i64 = 32;
const SAMPLED_REQUESTS: i64 = 8;
/// The first is too large to make any gap.
const GAP_SHIFTS: [i64; 4] = [31, 5, 6, 7];

pub struct TileLayout {
    /// For each source, the byte at which an element of the tile lies. Each stride is the source's modulo 4, so
    /// words are copied whole.
    pub addresses: Vec<Stage>,
    pub gap_shift: i64,
    words: i64,
}

impl TileLayout {
    pub fn spread(affine: &Affine, tile: &Tile, max_words: i64) -> Option<Self> {
        let [tight, wider] = [0, 1].map(|padding| Self::padded(affine, tile, padding));
        // Each word moves on by a fixed distance for each word of padding.
        let request = |warp: i64| {
            let lane = warp % (4 / affine.unit);
            let words = |slot| {
                let (source, at) = element(affine, tile, slot, lane)?;
                let [first, second] =
                    [&tight, &wider].map(|own| value_at(&own.addresses[source], &at) >> 2);
                Some((first, second - first))
            };
            let mut words: Vec<_> = (warp * WARP..(warp + 1) * WARP).filter_map(words).collect();
            words.sort_unstable();
            words.dedup();
            words
        };
        let mut requests: Vec<_> = (0..SAMPLED_REQUESTS / affine.unit).map(request).collect();
        // Padding also parts the words that a warp copies into the tile.
        let runs = &tile.sources[0].runs;
        let copied = |slot: i64| (slot, slot / runs.words);
        requests.extend(
            (0..SAMPLED_REQUESTS / 4)
                .map(|warp| (warp * WARP..(warp + 1) * WARP).map(copied).collect()),
        );
        let conflicts = |padding: i64, gap_shift: i64, to_beat: usize| {
            let of_request = |words: &Vec<(i64, i64)>| {
                let mut banks = [0u8; BANKS as usize];
                for word in words.iter().map(|(first, step)| first + step * padding) {
                    banks[(word + (word >> gap_shift)).rem_euclid(BANKS) as usize] += 1;
                }
                banks.into_iter().fold(1, u8::max)
            };
            let mut turns = requests.iter().map(of_request);
            turns.try_fold(0, |more, own| {
                Some(more + usize::from(own) - 1).filter(|&more| more < to_beat)
            })
        };

        let mut best: Option<(usize, i64, i64)> = None;
        'search: for padding in 0..BANKS {
            let words = tight.words + (wider.words - tight.words) * padding;
            for gap_shift in
                GAP_SHIFTS.into_iter().filter(|shift| words + (words >> shift) <= max_words)
            {
                let to_beat = best.map_or(usize::MAX, |(conflicts, ..)| conflicts);
                if to_beat == 0 {
                    break 'search;
                }
                best = conflicts(padding, gap_shift, to_beat)
                    .map(|own| (own, padding, gap_shift))
                    .or(best);
            }
        }
        best.map(|(_, padding, gap_shift)| Self {
            gap_shift,
            ..Self::padded(affine, tile, padding)
        })
    }

    fn padded(affine: &Affine, tile: &Tile, padding: i64) -> Self {
        let (unit, mut end, mut addresses) = (affine.source_unit, 0, Vec::new());
        let in_words = |bytes: i64| (bytes + 3) & !3;
        for (source, own) in affine.sources.iter().zip(&tile.sources) {
            let mut address = Stage::plain(0, source.address.axes.clone());
            address.multiply(unit);
            let mut bytes = 4 * (own.runs.words + padding);
            for axis in own.outer_axes() {
                let stride = &mut address.axes[axis].stride;
                let odd = stride.odd.rem_euclid(4);
                *stride =
                    Stride { linear: bytes + in_words(odd) + stride.linear.rem_euclid(4), odd };
                bytes += in_words(stride.span(tile.extents[axis]).high);
            }
            // The shader adds the place of the tile's origin within its word.
            address.offset = in_words(end - own.span.low * unit);
            end = in_words(address.offset + 3 + own.span.low * unit) + bytes;
            addresses.push(address);
        }
        Self { addresses, gap_shift: GAP_SHIFTS[0], words: end / 4 }
    }
}

/// The source and the coordinates of one element of the word that an invocation writes first.
fn element(affine: &Affine, tile: &Tile, slot: i64, lane: i64) -> Option<(usize, Vec<i64>)> {
    let (words, per_word) = (tile.destination.words, 4 / affine.unit);
    let mut rests = match affine.lookup {
        OF_PLACES => [slot * per_word % words + lane, slot * per_word / words],
        _ => [slot % words * per_word + lane, slot / words],
    };
    let coordinate = |(axis, &extent): (usize, &i64)| {
        let rest = &mut rests[usize::from(axis >= tile.run_rank)];
        std::mem::replace(rest, *rest / extent) % extent
    };
    let at: Vec<_> = tile.extents.iter().enumerate().map(coordinate).collect();
    let is_inside =
        |(position, length): &(Stage, i64)| (0..*length).contains(&value_at(position, &at));
    // The first tile of a lone source may lie in a border, which the others do not.
    let source = affine
        .sources
        .iter()
        .position(|own| affine.sources.len() == 1 || own.borders.iter().all(is_inside));
    source.filter(|_| rests == [0, 0]).map(|source| (source, at))
}

fn value_at(stage: &Stage, coordinates: &[i64]) -> i64 {
    stage.offset
        + stage.axes.iter().zip(coordinates).map(|(axis, &at)| axis.stride.at(at)).sum::<i64>()
}
