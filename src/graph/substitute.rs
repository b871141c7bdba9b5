//! Moving a graph onto other tensors.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Graph, NodeKind};
use crate::map::{Slot, Stage, View};
use crate::types::{Fault, Result};

/// Two tensors of the same type, shape and layout.
pub struct Substitution {
    pub old: View,
    pub new: View,
}

impl Substitution {
    /// Where `view` goes, if it is `old` or a view inside it.
    fn apply(&self, view: &View) -> Result<Option<View>, Fault> {
        let Self { old, new } = self;
        if view == old {
            return Ok(Some(new.clone()));
        }
        if view.slot != old.slot || view.stage.size() == 0 || old.stage.size() == 0 {
            return Ok(None);
        }
        let [inner, outer] = [view, old].map(bytes_of);
        if inner.start < outer.start || inner.end > outer.end {
            return Ok(None);
        }
        if !(old.is_whole_packed || old.stage.is_contiguous()) {
            let is_alike = view.dtype.size() == old.dtype.size();
            let is_apart = is_alike && view.stage.interleaves_with(&old.stage);
            return if is_apart { Ok(None) } else { Err(Fault::NotContiguous) };
        }
        let both_contiguous = old.stage.is_contiguous() && new.stage.is_contiguous();
        if !both_contiguous && old.stage.axes != new.stage.axes {
            return Err(Fault::OtherStrides);
        }
        let unit = view.dtype.bytes();
        let start =
            view.stage.offset * unit + (new.stage.offset - old.stage.offset) * old.dtype.bytes();
        Fault::check_aligned("new", start as u64, unit as u64)?;
        let stage = Stage { offset: start / unit, ..view.stage.clone() };
        Ok(Some(View { slot: new.slot, stage, ..*view }))
    }
}

/// A host's buffer can hold tensors of several types, so containment is judged in bytes.
fn bytes_of(View { stage, dtype, .. }: &View) -> Range<i64> {
    stage.span().low * dtype.bytes()..(stage.span().high + 1) * dtype.bytes()
}

/// The substitutions of each slot by their first bytes: that byte, the furthest end of any up to this one, and
/// its index.
struct ByRange(FxHashMap<Slot, Vec<(i64, i64, usize)>>);

impl ByRange {
    fn new(substitutions: &[Substitution]) -> Self {
        let mut slots = FxHashMap::<_, Vec<_>>::default();
        for (at, Substitution { old, .. }) in substitutions.iter().enumerate() {
            slots.entry(old.slot).or_default().push((bytes_of(old).start, bytes_of(old).end, at));
        }
        for ranges in slots.values_mut() {
            ranges.sort_unstable();
            (1..ranges.len()).for_each(|at| ranges[at].1 = ranges[at].1.max(ranges[at - 1].1));
        }
        Self(slots)
    }

    /// In order, the indices of all substitutions that may contain `view`.
    fn around(&self, view: &View) -> Vec<usize> {
        let (ranges, inner) =
            (self.0.get(&view.slot).map_or(&[][..], Vec::as_slice), bytes_of(view));
        let before = &ranges[..ranges.partition_point(|range| range.0 <= inner.start)];
        let mut found: Vec<_> = before
            .iter()
            .rev()
            .take_while(|range| range.1 >= inner.end)
            .map(|range| range.2)
            .collect();
        found.sort_unstable();
        found
    }
}

impl Graph {
    /// Applies all substitutions at once, so that two tensors can swap. If several contain a view, one
    /// whose `old` is exactly that view wins, and otherwise the last does.
    pub fn substitute(&mut self, substitutions: &[Substitution]) -> Result<(), Fault> {
        let (mut is_used, by_range) =
            (vec![false; substitutions.len()], ByRange::new(substitutions));
        for id in 0..self.nodes.len() {
            if let NodeKind::Input(view) | NodeKind::Store { to: view, .. } =
                &mut self.nodes[id].kind
            {
                let (original, around) = (view.clone(), by_range.around(view));
                let is_named = around.iter().any(|&at| substitutions[at].old == original);
                for at in around {
                    let substitution = &substitutions[at];
                    let moved = substitution
                        .apply(&original)
                        .or_else(|fault| if is_named { Ok(None) } else { Err(fault) });
                    if let Some(moved) = moved? {
                        is_used[at] = true;
                        if !is_named || substitution.old == original {
                            *view = moved;
                        }
                    }
                }
            }
            self.destinations(id).try_for_each(View::check_writable)?;
        }
        if is_used.contains(&false) { Err(Fault::UnusedTensor) } else { Ok(()) }
    }
}
