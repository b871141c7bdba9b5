//! Things that runs hold while they are in flight, and that later runs use again.

use std::collections::VecDeque;
use std::sync::Arc;

/// How many are looked through for the one that suits best. A burst of runs may have left thousands.
const CANDIDATES: usize = 32;

/// Each with a tag, in the order of their last use. Runs finish in that order too, so the idle ones come first.
pub struct Recycled<T, Tag>(VecDeque<(Arc<T>, Tag)>);

impl<T, Tag> Default for Recycled<T, Tag> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T, Tag> Recycled<T, Tag> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn count_in_flight(&self) -> usize {
        self.len() - self.0.partition_point(is_idle)
    }

    /// Removes the idle one with the least `cost`. Recent ones are preferred, so that those of a burst go cold.
    pub fn take<C: Ord>(&mut self, cost: impl Fn(&T, &Tag) -> C) -> Option<(T, Tag)> {
        let end = self.0.partition_point(is_idle);
        // A thread that still waits on an old run upsets that order, so the first are tried as well.
        let candidates = (end.saturating_sub(CANDIDATES)..end).chain(0..self.len().min(CANDIDATES));
        let at = candidates
            .filter(|&at| is_idle(&self.0[at]))
            .min_by_key(|&at| cost(&self.0[at].0, &self.0[at].1))?;
        let (own, tag) = self.0.remove(at)?;
        Some((Arc::into_inner(own)?, tag))
    }

    pub fn add_in_flight(&mut self, own: Arc<T>, tag: Tag) {
        self.0.push_back((own, tag));
    }

    pub fn add_idle(&mut self, own: T, tag: Tag) {
        self.0.push_front((Arc::new(own), tag));
    }

    /// The idle ones, from the most recently used.
    pub fn idle(&mut self) -> impl Iterator<Item = (&mut T, &mut Tag)> {
        self.0.iter_mut().rev().filter_map(|(own, tag)| Some((Arc::get_mut(own)?, tag)))
    }
}

fn is_idle<T, Tag>((own, _): &(Arc<T>, Tag)) -> bool {
    Arc::strong_count(own) == 1
}
