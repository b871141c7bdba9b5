//! Sorts entries stably by key.

use super::{ENTRY_BYTES, Entries};
use crate::plan::emitter::Emitter;
use crate::plan::kernel::Words;
use crate::plan::{Binding, Kernel, Shader};

/// Up to this many entries, comparing every pair beats the dispatches of a radix sort.
pub const FEW_ENTRIES: i64 = 128;

// These are also in `glsl/common/radix.glsl`.
const GROUP: i64 = 128;
const TILE: i64 = 2048;
const MOST_DIGIT_BITS: u32 = 9;
const SCAN_BLOCK: i64 = 1024;

impl Emitter<'_> {
    pub(super) fn sort(&mut self, mut entries: Entries) -> Entries {
        let mut sorted = self.scratch_binding(entries.count * ENTRY_BYTES);
        if entries.count <= FEW_ENTRIES {
            let bindings = [Some(entries.binding), Some(sorted.for_writing()), None, None];
            let kernel = self.kernel(Shader::SortSmall, &[]);
            self.dispatch(kernel, bindings, Words::of([entries.count]), entries.count);
            return Entries { binding: sorted, ..entries };
        }

        let key_bits = entries.dropped.ilog2() + 1;
        let digit_bits = key_bits.div_ceil(key_bits.div_ceil(MOST_DIGIT_BITS));
        let (digits, tiles) = (1 << digit_bits, (entries.count + TILE - 1) / TILE);
        let next_level =
            |&length: &i64| (length > 1).then_some((length + SCAN_BLOCK - 1) / SCAN_BLOCK);
        let levels: Vec<i64> = std::iter::successors(Some(digits * tiles), next_level).collect();
        let counts = self.scratch_binding(4 * levels.iter().sum::<i64>());

        for shift in (0..key_bits).step_by(digit_bits as usize) {
            let pass = [entries.count, tiles, shift.into(), digits];
            let (unsorted, counted) = (Some(entries.binding), Some(counts.for_writing()));
            self.dispatch_groups(
                Shader::SortCount,
                [unsorted, counted, None, None],
                Words::of(pass),
                tiles,
            );
            let mut start = 0;
            for level in levels.windows(2) {
                let words = Words::of([start, start + level[0]]);
                self.dispatch_groups(
                    Shader::SortScan,
                    [None, counted, None, None],
                    words,
                    level[1],
                );
                start += level[0];
            }
            let bindings = [unsorted, Some(sorted.for_writing()), Some(counts), None];
            self.dispatch_groups(Shader::SortPlace, bindings, Words::of(pass), tiles);
            std::mem::swap(&mut entries.binding, &mut sorted);
        }
        entries
    }

    pub(super) fn sort_kernels(&self) -> impl Iterator<Item = Kernel> {
        let passes = [Shader::SortCount, Shader::SortScan, Shader::SortPlace].map(pass_kernel);
        passes.into_iter().chain([self.kernel(Shader::SortSmall, &[])])
    }

    fn dispatch_groups(
        &mut self,
        shader: Shader,
        bindings: [Option<Binding>; 4],
        words: Words,
        groups: i64,
    ) {
        self.dispatch(pass_kernel(shader), bindings, words, groups * GROUP);
    }
}

fn pass_kernel(shader: Shader) -> Kernel {
    Kernel::new(shader, GROUP as u32, &[])
}
