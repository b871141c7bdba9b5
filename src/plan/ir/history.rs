//! Which earlier accesses to one slot a new access must wait for.
//!
//! Time is counted in levels when scheduling, and in nodes when fusing.

use std::collections::BTreeMap;

use super::Binding;

/// A range, with the earliest times at which it may next be read and written.
#[derive(Clone, Copy)]
struct Segment {
    end: u64,
    read_from: usize,
    written_from: usize,
}

/// Disjoint segments of a slot, by their starts.
#[derive(Default)]
pub struct AccessHistory {
    /// Most slots are touched once, and need no tree.
    only: Option<(u64, Segment)>,
    tree: BTreeMap<u64, Segment>,
}

impl AccessHistory {
    fn overlapping<M: Copy + PartialEq>(
        &self,
        access: &Binding<M>,
    ) -> impl Iterator<Item = (&u64, &Segment)> {
        let (start, end) = (access.offset, access.end());
        let only =
            self.only.iter().map(|(at, segment)| (at, segment)).filter(move |(at, _)| **at < end);
        only.chain(self.tree.range(..end).rev()).take_while(move |(_, segment)| segment.end > start)
    }

    pub fn earliest<M: Copy + PartialEq>(&self, access: &Binding<M>) -> usize {
        let levels = self.overlapping(access).map(|(_, segment)| match access.writes {
            true => segment.written_from,
            false => segment.read_from,
        });
        levels.max().unwrap_or(0)
    }

    /// Replaces the segments under the access by one, with the latest of their times. That may delay a later
    /// access needlessly, but keeps planning linear.
    pub fn add<M: Copy + PartialEq>(&mut self, access: &Binding<M>, level: usize) {
        let read_from = if access.writes { level + 1 } else { 0 };
        let mut new = Segment { end: access.end(), read_from, written_from: level + 1 };
        match self.only.take() {
            None if self.tree.is_empty() => return self.only = Some((access.offset, new)),
            only => self.tree.extend(only),
        }
        let last = |history: &Self| history.overlapping(access).next().map(|(at, old)| (*at, *old));
        while let Some((start, old)) = last(self) {
            new.read_from = new.read_from.max(old.read_from);
            new.written_from = new.written_from.max(old.written_from);
            if old.end > new.end {
                self.tree.insert(new.end, old);
            }
            if start < access.offset {
                self.tree.insert(start, Segment { end: access.offset, ..old });
            } else {
                self.tree.remove(&start);
            }
        }
        self.tree.insert(access.offset, new);
    }
}
