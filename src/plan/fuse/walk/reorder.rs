//! A gather that is written over its own source, as when beams are reordered.
//!
//! Elements move only along the indexed axes. So the other axes can be cut into *slabs*, which go through the same small
//! piece of scratch one after another.

use super::Walk;
use crate::graph::{Expr, NodeId};
use crate::map::{Axis, Map, Stage, Stride, View, merge};
use crate::plan::fuse::{CHUNK_ALIGNMENT, Write};
use crate::plan::ir::Binding;

/// A slab is a sixteenth of the value, within these sizes. Smaller ones would leave a GPU idle at each barrier.
const SLAB_BYTES: (i64, i64) = (4 << 20, 64 << 20);

impl Walk<'_, '_> {
    /// Writes a value over its source, and returns false if that cannot be done in slabs, or would not pay.
    pub(super) fn reorder(&mut self, id: NodeId, view: &View) -> bool {
        let (spec, unit) = (self.graph.spec(id), view.dtype.bytes());
        let bytes = spec.len() as i64 * unit;
        let mut room = (bytes / 16).clamp(SLAB_BYTES.0, SLAB_BYTES.1);
        while !self.legality.fits_binding(room as u64) {
            room /= 2;
        }
        // A guarantee counts on slabs at every length.
        let pays = bytes > 2 * room || self.options.forced.is_some();
        let Some(free) = pays.then(|| free_axes(&self.values[id], view, &spec.shape)).flatten()
        else {
            return false;
        };
        let mut size = spec.shape.clone();
        for axis in free {
            let others = size.iter().product::<usize>() / size[axis];
            let fitting = ((room / unit) as usize / others).max(1);
            // Whole chunks, where that costs little.
            size[axis] = size[axis].min(if fitting > 64 { fitting & !15 } else { fitting });
        }
        let slot = self
            .slots
            .new_scratch((size.iter().product::<usize>() as i64 * unit).max(room.min(bytes)));

        self.note_move(id, self.graph.nodes[self.now].result_of);
        let counts =
            Vec::from_iter(spec.shape.iter().zip(&size).map(|(whole, &each)| whole.div_ceil(each)));
        for mut slab in 0..counts.iter().product() {
            let (mut start, mut shape) = (size.clone(), size.clone());
            for axis in (0..size.len()).rev() {
                start[axis] *= slab % counts[axis];
                (slab, shape[axis]) =
                    (slab / counts[axis], size[axis].min(spec.shape[axis] - start[axis]));
            }
            let copy = View { slot, stage: Stage::dense(&shape), is_whole_packed: false, ..*view };
            let source =
                self.values[id].clone().then(Stage::dense(&spec.shape).window(&start, &shape));
            let (to, copied) = (view.window(&start, &shape), Map::read(&copy));
            for (to, source) in [(copy, source), (to, copied)] {
                let Some(mut live) = self.live_write(id, to.slot, &to.stage, &source) else {
                    self.push(Write::Map(to, source));
                    continue;
                };
                let part = |(axis, live): (usize, &Expr)| {
                    (live - start[axis] as i64).clamp(0, shape[axis] as i64)
                };
                (live.extents, live.shape) =
                    (live.extents.iter().enumerate().map(part).collect(), shape.clone());
                self.push(Write::Live(live));
            }
        }
        true
    }
}

/// The axes along which no element moves, if the map only looks up other positions of `view`'s tensor.
fn free_axes(map: &Map, view: &View, shape: &[usize]) -> Option<Vec<usize>> {
    let [stage] = &map.stages[..] else { return None };
    let (lookup, written) = (stage.lookup.as_ref()?, Binding::of_view(view, CHUNK_ALIGNMENT));
    let suits = (map.slot, map.cast_from, stage.offset)
        == (Some(view.slot), None, view.stage.offset)
        && view.stage.is_strided()
        && !view.is_whole_packed
        && !Binding::of_indices(stage, CHUNK_ALIGNMENT)?.overlaps(&written);
    let from = suits
        .then(|| merge(&Stage::dense(shape), stage))?
        .filter(|own| own.axes.len() == shape.len())?;
    let mut tensor =
        Vec::from_iter(lookup.coordinates.iter().map(|entry| Axis::new(entry.count, entry.stride)));
    let mut free = Vec::new();
    for (at, (to, from)) in
        view.stage.axes.iter().zip(&from.axes).enumerate().filter(|own| own.1.0.extent > 1)
    {
        let is_indexed = lookup
            .coordinates
            .iter()
            .any(|entry| entry.stride == to.stride && entry.count >= to.extent);
        if from.border.is_none() && from.stride == to.stride {
            free.push(at);
            tensor.push(*to);
        } else if !(is_indexed && from.stride == Stride::ZERO) {
            return None;
        }
    }
    let tensor = Stage::plain(0, tensor);
    (tensor.is_strided() && tensor.is_injective()).then_some(free)
}
