//! A stable radix sort of entries by key.

mod sort_count;
mod sort_place;
mod sort_scan;

use super::prelude::*;
use crate::plan::split::ENTRY_BYTES;
use glsl::radix::{MAX_DIGIT_BITS, SCAN_BLOCK, TILE};

/// Up to this many tiles, each summing the counts of all costs less than the dispatches of a scan.
const FEW_TILES: i64 = 64;

/// Pairs of words in scratch: a key, and a payload.
#[derive(Clone, Copy)]
pub struct Entries {
    pub binding: Binding,
    pub count: i64,
    /// The greatest key. For a scatter, it marks the entries that are dropped.
    pub dropped: i64,
}

/// The sorting of one digit.
#[derive(Clone, Copy)]
struct Digit {
    entries: Entries,
    tiles: i64,
    shift: i64,
    digits: i64,
    /// How often each digit occurs in each tile, and then each level of the scan of those counts.
    counts: Binding,
}

impl Digit {
    fn parameters(&self) -> Parameters {
        Parameters::of([
            self.entries.count,
            self.tiles,
            self.shift,
            self.digits,
            (self.tiles <= FEW_TILES).into(),
        ])
    }
}

pub fn sort(mut entries: Entries, target: &mut Target, tasks: &mut Vec<Task>) -> Entries {
    let mut sorted = target.new_scratch(entries.count * ENTRY_BYTES);
    let key_bits = entries.dropped.ilog2() + 1;
    let digit_bits = key_bits.div_ceil(key_bits.div_ceil(MAX_DIGIT_BITS as u32));
    let (digits, tiles) = (1 << digit_bits, (entries.count + TILE - 1) / TILE);
    let next_level = |&length: &i64| {
        (length > 1 && tiles > FEW_TILES).then_some((length + SCAN_BLOCK - 1) / SCAN_BLOCK)
    };
    let levels: Vec<i64> = std::iter::successors(Some(digits * tiles), next_level).collect();
    let counts = target.new_scratch(4 * levels.iter().sum::<i64>());

    for shift in (0..key_bits.into()).step_by(digit_bits as usize) {
        let (digit, mut start) = (Digit { entries, tiles, shift, digits, counts }, 0);
        tasks.push(sort_count::dispatch(digit, target).into());
        for &length in &levels[..levels.len() - 1] {
            tasks.push(sort_scan::dispatch(counts, start..start + length, target).into());
            start += length;
        }
        tasks.push(sort_place::dispatch(digit, sorted, target).into());
        std::mem::swap(&mut entries.binding, &mut sorted);
    }
    entries
}

/// A bound on what sorting this many entries allocates.
pub fn max_scratch(count: i64) -> i64 {
    let counts = ((count + TILE - 1) / TILE) << MAX_DIGIT_BITS;
    count * ENTRY_BYTES + 4 * (counts + 2 * counts / SCAN_BLOCK + 4)
}

pub fn pipelines() -> [PipelineKey; 3] {
    [sort_count::pipeline(), sort_scan::pipeline(), sort_place::pipeline()]
}
