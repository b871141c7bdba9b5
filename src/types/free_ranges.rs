//! The free parts of some pieces of memory.

use std::collections::{BTreeMap, BTreeSet};

/// The number of a piece, and an offset in it. Ranges in different pieces never join.
type Address = (u64, u64);

#[derive(Default)]
pub struct FreeRanges {
    sizes_by_start: BTreeMap<Address, u64>,
    by_size: BTreeSet<(u64, Address)>,
}

impl FreeRanges {
    /// The start of `size` bytes, from the smallest range that has them.
    pub fn take(&mut self, size: u64) -> Option<Address> {
        let &(whole, start) = self.by_size.range((size, (0, 0))..).next()?;
        self.remove(start);
        if whole > size {
            self.insert((start.0, start.1 + size), whole - size);
        }
        Some(start)
    }

    /// Frees a range, and joins it to its free neighbours.
    pub fn give(&mut self, mut start: Address, mut size: u64) {
        size += self.remove((start.0, start.1 + size));
        if let Some((&before, &length)) = self.sizes_by_start.range(..start).next_back()
            && (before.0, before.1 + length) == start
        {
            (start, size) = (before, size + self.remove(before));
        }
        self.insert(start, size);
    }

    /// Forgets the range that begins at `start`, and returns its size, or 0 if there is none.
    pub fn remove(&mut self, start: Address) -> u64 {
        let size = self.sizes_by_start.remove(&start);
        size.inspect(|&size| _ = self.by_size.remove(&(size, start))).unwrap_or(0)
    }

    /// Each range's size and start.
    pub fn largest_first(&self) -> impl Iterator<Item = (u64, Address)> {
        self.by_size.iter().rev().copied()
    }

    fn insert(&mut self, start: Address, size: u64) {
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
        free.give((7, 0), 1000);
        for _ in 0..5000 {
            let size = rng.u64(1..60);
            if let Some((_, start)) = free.take(size) {
                assert!(
                    taken
                        .iter()
                        .all(|&(other, length)| start + size <= other || other + length <= start)
                );
                taken.push((start, size));
            } else {
                let (start, size) = taken.swap_remove(rng.usize(..taken.len()));
                free.give((7, start), size);
            }
        }
        taken.into_iter().for_each(|(start, size)| free.give((7, start), size));
        assert_eq!(free.take(1000), Some((7, 0)));
    }
}
