//! A write, with its destination and its map on common axes: ordered, collapsed and widened.

use crate::map::{Axis, Map, Slot, Stage, Step, gcd};

/// Writes the result of `map` at the addresses that `target` gives in `slot`.
#[derive(Clone, Debug)]
pub struct Job {
    pub slot: Slot,
    /// Has the same extents as the map's first stage.
    pub target: Stage,
    pub map: Map,
    /// The bytes that one address stands for.
    pub unit: i64,
    /// Where this job starts along each axis of the one that it was cut from.
    pub origin: Vec<i64>,
    /// Whether a tuple must give way to a later one with the same destination.
    pub gives_way: bool,
}

impl Job {
    /// A job that goes through its destination in storage order, with as few axes as possible.
    pub fn new(slot: Slot, mut target: Stage, map: Map) -> Self {
        target.collapse();
        let is_constant = map.stages[0].is_constant();
        let mut job = Self::along(slot, target, map, true);
        job.unzip_pairs();
        job.order_axes();
        if is_constant {
            // Any order of reading will do, so take the one that joins best.
            job.map.stages[0] = Stage::row_major(job.target.extents());
        }
        job.collapse();
        job
    }

    /// A job along `target`'s own axes, which are split where the map needs it only if `may_split`.
    pub fn along(slot: Slot, mut target: Stage, mut map: Map, may_split: bool) -> Self {
        map.stages.iter_mut().for_each(Stage::collapse);
        let common = common_axes(&target, &map.stages[0]).filter(|_| !map.stages[0].is_constant());
        match common.filter(|(axes, _)| may_split || axes.len() == target.axes.len()) {
            Some(axes) => (target.axes, map.stages[0].axes) = axes,
            None => map.stages.insert(0, Stage::row_major(target.extents())),
        }
        Self {
            slot,
            origin: vec![0; target.axes.len()],
            target,
            unit: map.dtype.bytes(),
            map,
            gives_way: false,
        }
    }

    /// Whether a job can go along the map's own axes, with no stage put before them.
    pub fn lines_up(target: &Stage, map: &Map, may_split: bool) -> bool {
        let mut target = target.clone();
        if may_split {
            target.collapse();
        }
        Self::along(Slot::Scratch(0), target, map.clone(), may_split).map.stages.len()
            == map.stages.len()
    }

    /// How many leading axes choose between the index tuples of a scatter.
    pub fn tuple_rank(&self) -> usize {
        self.target.axes.iter().take_while(|axis| is_over_tuples(axis)).count()
    }

    pub fn tuple_count(&self) -> i64 {
        self.target.extents().take(self.tuple_rank()).product()
    }

    /// Moves `factor` neighbouring units as one, if the destination and every stage keep them together.
    pub fn widen_by(&mut self, factor: i64) -> bool {
        let Some(target) = self.target.widened(factor) else { return false };
        let stages = self.map.stages.iter().map(|stage| stage.widened(factor));
        let Some(stages) = stages.collect() else { return false };
        (self.target, self.map.stages) = (target, stages);
        self.unit *= factor;
        self.collapse();
        true
    }

    /// Widens as far as the job allows, up to a chunk.
    pub fn widen(&mut self) {
        // A cast converts either one element at a time or four.
        if self.map.cast_from.is_some() {
            self.widen_by(4);
            return;
        }
        let stages = self.map.stages.iter().chain([&self.target]);
        let mut factor = stages.map(Stage::widest).fold(16 / self.unit, gcd);
        while factor > 1 && !self.widen_by(factor) {
            factor /= 2;
        }
    }

    fn pairs(&self) -> Vec<(Axis, Axis)> {
        self.target.axes.iter().copied().zip(self.map.stages[0].axes.iter().copied()).collect()
    }

    fn set_pairs(&mut self, pairs: impl IntoIterator<Item = (Axis, Axis)>) {
        (self.target.axes, self.map.stages[0].axes) = pairs.into_iter().unzip();
        self.origin = vec![0; self.target.axes.len()];
    }

    /// Splits a packed destination's axes into blocks and lanes, which have ordinary strides.
    fn unzip_pairs(&mut self) {
        if self.target.axes.iter().all(|axis| axis.step.odd == 0) {
            return;
        }
        let unzipped = self.pairs().into_iter().flat_map(|(to, from)| {
            match to
                .split(2)
                .zip(from.split(2))
                .filter(|_| to.step.odd != 0 && !is_over_tuples(&to))
            {
                Some(((to, to_lane), (from, from_lane))) => vec![(to, from), (to_lane, from_lane)],
                None => vec![(to, from)],
            }
        });
        self.set_pairs(unzipped);
    }

    /// Tuples come first and keep their order, on which `replace` depends.
    fn order_axes(&mut self) {
        let rank = |to: &Axis| if is_over_tuples(to) { i64::MIN } else { -to.step.stride.abs() };
        if !self.target.axes.is_sorted_by_key(rank) {
            let mut pairs = self.pairs();
            pairs.sort_by_key(|(to, _)| rank(to));
            self.set_pairs(pairs);
        }
    }

    fn collapse(&mut self) {
        let (to, from) = (&mut self.target.axes, &mut self.map.stages[0].axes);
        for at in (0..to.len()).rev() {
            if to[at].extent > 1 {
                let joined = |axes: &[Axis]| axes[at].join(axes.get(at + 1)?);
                let Some(pair) = joined(to).zip(joined(from)) else { continue };
                (to[at + 1], from[at + 1]) = pair;
            }
            to.remove(at);
            from.remove(at);
        }
        self.origin.clear();
        self.origin.resize(to.len(), 0);
        self.map.stages[1..].iter_mut().for_each(Stage::collapse_fully);
    }
}

/// Along such an axis, two units of a job may have the same destination.
pub fn is_over_tuples(axis: &Axis) -> bool {
    axis.index_step != Step::ZERO || axis.step == Step::ZERO
}

/// The axes of two stages of one size, split until their extents agree.
fn common_axes(a: &Stage, b: &Stage) -> Option<(Vec<Axis>, Vec<Axis>)> {
    let (mut a, mut b) = (a.axes.clone(), b.axes.clone());
    let rank = a.len().max(b.len());
    let mut common = (Vec::with_capacity(rank), Vec::with_capacity(rank));
    while let Some(extent) = a.last().into_iter().chain(b.last()).map(|axis| axis.extent).min() {
        common.0.insert(0, take_axis(&mut a, extent)?);
        common.1.insert(0, take_axis(&mut b, extent)?);
    }
    Some(common)
}

/// Takes the innermost `extent` coordinates off some axes, if one axis has them all.
pub fn take_axis(axes: &mut Vec<Axis>, extent: i64) -> Option<Axis> {
    if extent == 1 && axes.last().is_none_or(|axis| axis.extent > 1) {
        return Some(Axis::new(1, Step::ZERO));
    }
    let axis = axes.pop()?;
    if axis.extent == extent {
        return Some(axis);
    }
    let (outer, inner) = axis.split(extent)?;
    axes.push(outer);
    Some(inner)
}
