//! Moving a graph onto other tensors.

use super::{Graph, NodeKind};
use crate::map::{Stage, View};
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
        // A host's buffer can hold tensors of several types, so this counts bytes.
        let [inner, outer] = [view, old].map(|View { stage, dtype, .. }| {
            stage.span().low * dtype.bytes()..(stage.span().high + 1) * dtype.bytes()
        });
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

impl Graph {
    /// Applies all substitutions at once, so that two tensors can swap. If several contain a view, one
    /// whose `old` is exactly that view wins, and otherwise the last does.
    pub fn substitute(&mut self, substitutions: &[Substitution]) -> Result<(), Fault> {
        let mut is_used = vec![false; substitutions.len()];
        for id in 0..self.nodes.len() {
            if let NodeKind::Input(view) | NodeKind::Store { to: view, .. } =
                &mut self.nodes[id].kind
            {
                let original = view.clone();
                let is_named = substitutions.iter().any(|other| other.old == original);
                for (substitution, is_used) in substitutions.iter().zip(&mut is_used) {
                    let moved = substitution
                        .apply(&original)
                        .or_else(|fault| if is_named { Ok(None) } else { Err(fault) });
                    if let Some(moved) = moved? {
                        *is_used = true;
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
