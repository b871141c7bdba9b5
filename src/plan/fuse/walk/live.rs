//! Values of which only a part is live.

use super::Walk;
use crate::graph::{Compact, Expr, NodeId, NodeKind};
use crate::map::{Map, Slot, Stage, View};
use crate::plan::fuse::{LiveWrite, Write};
use crate::types::{DType, Layout};

impl Walk<'_, '_> {
    /// Stores `source`, or as much of it as is live in the node `id`.
    pub(super) fn write(&mut self, id: NodeId, view: &View, source: Map) {
        match self.live_write(id, view.slot, &view.stage, &source) {
            None => self.push(Write::Map(view.clone(), source)),
            Some(live) => {
                self.push(Write::Live(live));
                self.zero_spare_lanes(view);
            }
        }
    }

    pub(super) fn live_write(
        &self,
        id: NodeId,
        slot: Slot,
        to: &Stage,
        source: &Map,
    ) -> Option<Box<LiveWrite>> {
        let node = &self.graph.nodes[id];
        let (extents, shape) = (node.live.clone()?, node.spec.shape.clone());
        let (destination, source) = (to.clone(), source.clone());
        Some(Box::new(LiveWrite { slot, destination, source, shape, extents, compact: None }))
    }

    pub(super) fn repack(&mut self, x: NodeId, compact: Compact) {
        let Some(destination) = self.usage[self.now].destination.take() else { return };
        let (view, with_gaps) =
            (&destination.view, if compact == Compact::Source { self.now } else { x });
        // The kernel counts a compact source's elements, so that must be no more than a place in memory.
        let is_plain = self.values[x].conversion.is_none() && self.values[x].last().is_contiguous();
        if compact == Compact::Source && !(is_plain && self.values[x].stages.len() == 1) {
            self.spill(x);
        }
        // The destination's axes say where to cut, so with a compact source it must fit one dispatch.
        let fits =
            self.legality.fits_binding((view.stage.span().len() * view.dtype.bytes()) as u64);
        let direct = (fits && !view.is_whole_packed).then(|| view.clone());
        let spec = self.graph.spec(self.now).with_layout(Layout::Dense);
        let first = direct.unwrap_or_else(|| self.slots.new_scratch_tensor(&spec));
        self.spill_readers(&first);
        self.spill_if_overwritten(x, &first);
        let user = self.usage[self.now].last_user.map(|user| &self.graph.nodes[user].kind);
        match (user, compact) {
            (Some(NodeKind::Call(_)), Compact::Destination) => self.note_copy(x),
            _ => self.note_move(x, self.graph.nodes[self.now].result_of),
        }
        if let Some(mut live) =
            self.live_write(with_gaps, first.slot, &first.stage, &self.values[x])
        {
            live.compact = Some(compact);
            self.push(Write::Live(live));
        }
        self.values[self.now] = Map::read(&first);
        if first != *view {
            self.assign(view, self.now);
        }
        self.mark_stored(self.now, destination);
    }

    pub(super) fn extents(&mut self, words: &[Expr]) -> Map {
        let placed = self.slots.words.get_mut().place(words.to_vec());
        let stage = Stage::linear(placed.offset as i64 / 4, words.len() as i64);
        Map::read(&View { slot: placed.slot, dtype: DType::U32, stage, is_whole_packed: false })
    }
}
