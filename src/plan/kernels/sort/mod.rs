//! A stable radix sort of entries by key.

mod sort_count;
mod sort_place;

use super::prelude::*;
use super::scan_blocks;
use crate::graph::{ENTRY_BYTES, Scan};
use glsl::radix::{MAX_DIGIT_BITS, TILE};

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
    /// Of each row.
    length: i64,
    tiles: i64,
    shift: i64,
    digits: i64,
}

impl Digit {
    fn workgroups(&self) -> i64 {
        self.entries.count / self.length * self.tiles
    }

    fn parameters(&self) -> Parameters {
        let mut words = Parameters::of([self.workgroups()]);
        words.divisor(self.tiles);
        words.push([self.length, self.shift, self.digits, (self.tiles <= FEW_TILES).into()]);
        words
    }
}

/// Those of a sort, and of a kernel that runs before it and, with `is_sorted`, after it.
pub fn pipelines_with(kernel: impl Fn(bool) -> PipelineKey) -> Vec<PipelineKey> {
    [false, true].map(kernel).into_iter().chain(pipelines()).collect()
}

pub fn sort(entries: Entries, target: &mut Target, tasks: &mut Vec<Task>) -> Entries {
    sort_rows(entries, entries.count, target, tasks)
}

/// Sorts each `length` entries separately.
pub fn sort_rows(
    entries: Entries,
    length: i64,
    target: &mut Target,
    tasks: &mut Vec<Task>,
) -> Entries {
    let mut sorted = target.new_scratch(entries.count * ENTRY_BYTES);
    let key_bits = entries.dropped.ilog2() + 1;
    let digit_bits = key_bits.div_ceil(key_bits.div_ceil(MAX_DIGIT_BITS as u32));
    let mut digit =
        Digit { entries, length, tiles: div_ceil(length, TILE), shift: 0, digits: 1 << digit_bits };
    // How often each digit occurs in each tile, and the running sums of that.
    let all = digit.workgroups() * digit.digits;
    let counts = target.new_scratch(4 * all);
    let places = (digit.tiles > FEW_TILES).then(|| target.new_scratch(4 * all));

    while digit.shift < key_bits.into() {
        tasks.push(sort_count::dispatch(digit, counts, target).into());
        if let Some(places) = places {
            let scan = Scan { outer: 1, length: all, inner: 1, bytes: 4, is_exclusive: true };
            scan_blocks::add(scan, [(counts, 0), (places, 0)], target, tasks);
        }
        tasks.push(sort_place::dispatch(digit, places.unwrap_or(counts), sorted, target).into());
        std::mem::swap(&mut digit.entries.binding, &mut sorted);
        digit.shift += i64::from(digit_bits);
    }
    digit.entries
}

/// A bound on what sorting this many entries allocates. A key has at most four digits.
pub fn max_scratch(count: i64) -> i64 {
    let tiles = div_ceil(count, TILE);
    let counts = (4 * tiles) << MAX_DIGIT_BITS;
    count * ENTRY_BYTES
        + counts
        + if tiles > FEW_TILES { counts + 4 * scan_blocks::max_scratch(counts) } else { 0 }
}

pub fn pipelines() -> Vec<PipelineKey> {
    [vec![sort_count::pipeline(), sort_place::pipeline()], scan_blocks::pipelines(4)].concat()
}
