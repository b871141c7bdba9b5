//! A write in the form that kernels take: its destination and its source on the same axes.

use crate::map::{Axis, BorderMode, Map, Slot, Stage, Stride, gcd};

/// Writes the result of `source` at the addresses that `destination` gives in `slot`.
#[derive(Clone, Debug)]
pub struct Move {
    pub slot: Slot,
    /// Has the same extents as the source's first stage, until the move is bound.
    pub destination: Stage,
    pub source: Map,
    /// The bytes that one address stands for: an element, or up to a chunk of neighbouring ones.
    pub unit: i64,
    /// If set, the source is `[planes, rows, columns]` of a packed tensor. `destination` is then all the lanes
    /// of its texels, spare ones included, as one contiguous axis.
    pub packed_shape: Option<[i64; 3]>,
    /// Whether the kernel must drop each index tuple that has the same destination as a later one.
    pub last_tuple_wins: bool,
    /// Whether this is a part of a move that exceeded a limit.
    pub is_cut: bool,
    /// Whether its data exceeds a binding, and is taken by address.
    pub is_by_address: bool,
}

impl Move {
    /// A move that goes through its destination in storage order, with as few axes as possible.
    pub fn new(slot: Slot, mut destination: Stage, map: Map) -> Self {
        destination.collapse();
        let is_constant = map.stages[0].is_constant();
        let mut whole = Self::along(slot, destination, map, true);
        whole.split_packed_axes();
        whole.order_axes();
        if is_constant {
            // A constant can be read in any order. In this one, no axis of the source hinders collapsing.
            whole.source.stages[0] = Stage::row_major(whole.destination.extents());
        }
        whole.collapse();
        whole
    }

    /// A move along the axes of `destination`, which it splits to match the map's if `may_split`. Where the two
    /// still do not match, the map gets one more stage.
    pub fn along(slot: Slot, mut destination: Stage, mut map: Map, may_split: bool) -> Self {
        map.stages.iter_mut().for_each(Stage::collapse);
        let common =
            common_axes(&destination, &map.stages[0]).filter(|_| !map.stages[0].is_constant());
        match common.filter(|(axes, _)| may_split || axes.len() == destination.axes.len()) {
            Some(axes) => (destination.axes, map.stages[0].axes) = axes,
            None => map.stages.insert(0, Stage::row_major(destination.extents())),
        }
        let (unit, source) = (map.dtype.bytes(), map);
        let (packed_shape, is_cut, last_tuple_wins, is_by_address) = Default::default();
        Self {
            slot,
            destination,
            source,
            unit,
            packed_shape,
            is_cut,
            last_tuple_wins,
            is_by_address,
        }
    }

    /// Whether [`along`](Self::along) needs no further stage.
    pub fn lines_up(destination: &Stage, map: &Map, may_split: bool) -> bool {
        let mut destination = destination.clone();
        if may_split {
            destination.collapse();
        }
        Self::along(Slot::Scratch(0), destination, map.clone(), may_split).source.stages.len()
            == map.stages.len()
    }

    /// How many leading axes choose between the index tuples of a scatter.
    pub fn tuple_rank(&self) -> usize {
        self.destination.axes.iter().take_while(|axis| axis.is_over_tuples()).count()
    }

    pub fn tuple_count(&self) -> i64 {
        self.destination.extents().take(self.tuple_rank()).product()
    }

    /// Moves `factor` neighbouring units as one, if the destination and every stage keep them together.
    pub fn widen_by(&mut self, factor: i64) -> bool {
        let Some(destination) = self.destination.widened(factor) else { return false };
        let stages = self.source.stages.iter().map(|stage| stage.widened(factor));
        let Some(stages) = stages.collect() else { return false };
        (self.destination, self.source.stages) = (destination, stages);
        self.unit *= factor;
        self.collapse();
        true
    }

    /// Widens as far as possible, up to a chunk.
    pub fn widen(&mut self) {
        // A cast converts either one element at a time or four.
        if self.source.cast_from.is_some() {
            self.widen_by(4);
            return;
        }
        let stages = self.source.stages.iter().chain([&self.destination]);
        let mut factor = stages.map(Stage::max_widening).fold(16 / self.unit, gcd);
        while factor > 1 && !self.widen_by(factor) {
            factor /= 2;
        }
    }

    /// Makes a move of texels an ordinary one, which any kernel can do. Two more stages find each lane's
    /// element: one turns 2x2 blocks into rows, and one pads those to even lengths.
    pub fn follow_lanes(&mut self) {
        let Some([planes, rows, columns]) = self.packed_shape.take() else { return };
        let (even_rows, even_columns) = (rows + rows % 2, columns + columns % 2);
        let mut padded = Stage::row_major([planes, rows, columns].into_iter());
        padded.surround(1, 0, even_rows, BorderMode::Constant);
        padded.surround(2, 0, even_columns, BorderMode::Constant);
        let mut blocks =
            Stage::row_major([planes * even_rows / 2, 2, even_columns / 2, 2].into_iter());
        blocks.axes.swap(1, 2);
        self.source.stages.splice(..0, [blocks, padded]);
    }

    /// Each axis of the destination, with the same axis of the source.
    fn zipped_axes(&self) -> Vec<(Axis, Axis)> {
        let pairs = self.destination.axes.iter().zip(&self.source.stages[0].axes);
        pairs.map(|(&to, &from)| (to, from)).collect()
    }

    fn set_axes(&mut self, pairs: impl IntoIterator<Item = (Axis, Axis)>) {
        (self.destination.axes, self.source.stages[0].axes) = pairs.into_iter().unzip();
    }

    /// Splits a packed destination's axes into blocks and lanes, which have ordinary strides.
    fn split_packed_axes(&mut self) {
        if self.destination.axes.iter().all(|axis| axis.stride.odd == 0) {
            return;
        }
        let unzipped = self.zipped_axes().into_iter().flat_map(|(to, from)| {
            let is_packed = to.stride.odd != 0 && !to.is_over_tuples();
            match to.split(2).zip(from.split(2)).filter(|_| is_packed) {
                Some(((to, to_lane), (from, from_lane))) => vec![(to, from), (to_lane, from_lane)],
                None => vec![(to, from)],
            }
        });
        self.set_axes(unzipped);
    }

    /// Sorts the axes into the destination's storage order. Axes over tuples come first and keep their order,
    /// on which `replace` depends.
    fn order_axes(&mut self) {
        let rank = |to: &Axis| if to.is_over_tuples() { i64::MIN } else { -to.stride.linear.abs() };
        if !self.destination.axes.is_sorted_by_key(rank) {
            let mut pairs = self.zipped_axes();
            pairs.sort_by_key(|(to, _)| rank(to));
            self.set_axes(pairs);
        }
    }

    pub fn collapse(&mut self) {
        let (to, from) = (&mut self.destination.axes, &mut self.source.stages[0].axes);
        for at in (0..to.len()).rev() {
            if to[at].extent > 1 {
                let joined = |axes: &[Axis]| axes[at].join(axes.get(at + 1)?);
                let Some(pair) = joined(to).zip(joined(from)) else { continue };
                (to[at + 1], from[at + 1]) = pair;
            }
            to.remove(at);
            from.remove(at);
        }
        self.source.stages[1..].iter_mut().for_each(Stage::collapse_fully);
    }
}

/// The axes of two stages of one size, split until their extents agree.
pub fn common_axes(a: &Stage, b: &Stage) -> Option<(Vec<Axis>, Vec<Axis>)> {
    let (mut a, mut b) = (a.axes.clone(), b.axes.clone());
    let rank = a.len().max(b.len());
    let mut common = (Vec::with_capacity(rank), Vec::with_capacity(rank));
    while let Some(extent) = a.last().into_iter().chain(b.last()).map(|axis| axis.extent).min() {
        common.0.insert(0, take_axis(&mut a, extent)?);
        common.1.insert(0, take_axis(&mut b, extent)?);
    }
    Some(common)
}

/// Removes an innermost axis of `extent` coordinates, splitting the last axis if that is longer.
pub fn take_axis(axes: &mut Vec<Axis>, extent: i64) -> Option<Axis> {
    if extent == 1 && axes.last().is_none_or(|axis| axis.extent > 1) {
        return Some(Axis::new(1, Stride::ZERO));
    }
    let axis = axes.pop()?;
    if axis.extent == extent {
        return Some(axis);
    }
    let (outer, inner) = axis.split(extent)?;
    axes.push(outer);
    Some(inner)
}
