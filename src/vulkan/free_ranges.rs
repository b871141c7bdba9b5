//! The free parts of an address space.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub struct FreeRanges {
    sizes_by_start: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeRanges {
    /// The start of `size` bytes, from the smallest range that has them.
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let &(whole, start) = self.by_size.range((size, 0)..).next()?;
        self.remove(start);
        if whole > size {
            self.insert(start + size, whole - size);
        }
        Some(start)
    }

    /// Frees a range, and joins it to its free neighbours.
    pub fn give(&mut self, mut start: u64, mut size: u64) {
        size += self.remove(start + size);
        if let Some((&before, &length)) = self.sizes_by_start.range(..start).next_back()
            && before + length == start
        {
            (start, size) = (before, size + self.remove(before));
        }
        self.insert(start, size);
    }

    /// Forgets the range that begins at `start`, and returns its size, or 0 if there is none.
    pub fn remove(&mut self, start: u64) -> u64 {
        let size = self.sizes_by_start.remove(&start);
        size.inspect(|&size| _ = self.by_size.remove(&(size, start))).unwrap_or(0)
    }

    fn insert(&mut self, start: u64, size: u64) {
        self.sizes_by_start.insert(start, size);
        self.by_size.insert((size, start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_never_overlap_and_join_up_again() {
        let (mut rng, mut free, mut taken) =
            (fastrand::Rng::with_seed(1), FreeRanges::default(), Vec::new());
        free.give(0, 1000);
        for _ in 0..5000 {
            let size = rng.u64(1..60);
            if let Some(start) = free.take(size) {
                assert!(
                    taken
                        .iter()
                        .all(|&(other, length)| start + size <= other || other + length <= start)
                );
                taken.push((start, size));
            } else {
                let (start, size) = taken.swap_remove(rng.usize(..taken.len()));
                free.give(start, size);
            }
        }
        taken.into_iter().for_each(|(start, size)| free.give(start, size));
        assert_eq!(free.take(1000), Some(0));
    }
}
