//! Moving a graph onto other tensors.

use super::{Graph, Kind};
use crate::Fault;
use crate::map::{Region, Stage};

/// Two tensors of the same type, shape and layout.
pub struct Substitution {
    pub old: Region,
    pub new: Region,
}

impl Substitution {
    /// Where `region` goes, if it is `old` or a view inside it.
    fn apply(&self, region: &Region) -> Result<Option<Region>, Fault> {
        let Self { old, new } = self;
        if region == old {
            return Ok(Some(new.clone()));
        }
        if region.slot != old.slot || region.view.size() == 0 || old.view.size() == 0 {
            return Ok(None);
        }
        // A host's buffer can hold tensors of several types, so this counts bytes.
        let [inner, outer] = [region, old].map(|Region { view, dtype, .. }| {
            view.span().low * dtype.bytes()..(view.span().high + 1) * dtype.bytes()
        });
        if inner.start < outer.start || inner.end > outer.end {
            return Ok(None);
        }
        if !(old.owns_texels || old.view.is_contiguous()) {
            let is_alike = region.dtype.size() == old.dtype.size();
            return if is_alike && region.view.interleaves_with(&old.view) {
                Ok(None)
            } else {
                Err(Fault::NotContiguous)
            };
        }
        if !(old.view.axes == new.view.axes
            || (old.view.is_contiguous() && new.view.is_contiguous()))
        {
            return Err(Fault::OtherStrides);
        }
        let unit = region.dtype.bytes();
        let start =
            region.view.offset * unit + (new.view.offset - old.view.offset) * old.dtype.bytes();
        Fault::check_aligned("new", start as u64, unit as u64)?;
        let view = Stage { offset: start / unit, ..region.view.clone() };
        Ok(Some(Region { slot: new.slot, view, ..*region }))
    }
}

impl Graph {
    /// All substitutions take effect at once, and the last that covers a region counts, unless one
    /// names it exactly.
    pub fn substitute(&mut self, substitutions: &[Substitution]) -> Result<(), Fault> {
        let mut is_used = vec![false; substitutions.len()];
        for id in 0..self.nodes.len() {
            if let Kind::Input(region) | Kind::Write { to: region, .. } = &mut self.nodes[id].kind {
                let original = region.clone();
                let is_named = substitutions.iter().any(|it| it.old == original);
                for (substitution, is_used) in substitutions.iter().zip(&mut is_used) {
                    let moved = substitution
                        .apply(&original)
                        .or_else(|fault| if is_named { Ok(None) } else { Err(fault) });
                    if let Some(moved) = moved? {
                        *is_used = true;
                        if !is_named || substitution.old == original {
                            *region = moved;
                        }
                    }
                }
            }
            self.destinations(id).try_for_each(Region::check_writable)?;
        }
        if is_used.contains(&false) { Err(Fault::UnusedTensor) } else { Ok(()) }
    }
}
