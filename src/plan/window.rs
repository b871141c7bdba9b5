//! Cuts a job into pieces that each fit one dispatch.

use std::ops::Range;

use super::job::Job;
use super::room::{MOST_INDICES, Room};
use crate::map::{Stage, Step};

/// A stage of a job.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Target,
    Source(usize),
}

/// Where to cut a job in two.
#[derive(Clone, Copy, Debug)]
pub enum Cut {
    Axis {
        axis: usize,
        at: i64,
    },
    /// Both pieces go over every tuple, and each serves the indices on its side of `at`.
    Coordinate {
        place: Place,
        coordinate: usize,
        at: i64,
    },
}

/// What a stage addresses.
#[derive(Clone, Copy)]
enum Operand {
    Data,
    Indices,
}

impl Job {
    /// The pieces, in order, once `find_cut` finds nothing more to cut.
    pub fn split(mut self, find_cut: impl Fn(&Self) -> Option<Cut>) -> Vec<Self> {
        self.tighten();
        let (mut first, mut pending, mut pieces) = (Some(self), Vec::new(), Vec::with_capacity(1));
        while let Some(job) = first.take().or_else(|| pending.pop()) {
            match find_cut(&job) {
                Some(cut) => pending.extend([job.clone().side(cut, true), job.side(cut, false)]),
                None => pieces.push(job),
            }
        }
        pieces
    }

    /// A cut towards fitting everything that a move binds and counts.
    pub fn cut_for_move(&self, room: &Room) -> Option<Cut> {
        self.cut_for_target(room)
            .or_else(|| self.cut_for_indices(Place::Target, room))
            .or_else(|| self.cut_for_count(0..self.target.axes.len(), room.units))
            .or_else(|| self.cut_for_source(room))
    }

    pub fn cut_for_target(&self, room: &Room) -> Option<Cut> {
        let fits = room.holds(self.target.span(), self.unit);
        if fits { None } else { self.cut_for_target_span(room.capacity(self.unit)) }
    }

    pub fn cut_for_target_span(&self, most: i64) -> Option<Cut> {
        if self.target.span().len() <= most {
            None
        } else {
            self.trim(Place::Target, Operand::Data, most)
        }
    }

    /// Cuts the outermost of `axes` that can be cut, if together they have more than `most` units.
    /// Pieces therefore stay in row-major order.
    pub fn cut_for_count(&self, axes: Range<usize>, most: i64) -> Option<Cut> {
        let extent = |axis: usize| self.target.axes[axis].extent;
        let count: i64 = axes.clone().map(extent).product();
        let axis = axes.into_iter().find(|&axis| extent(axis) > 1).filter(|_| count > most)?;
        Some(Cut::Axis { axis, at: rounded((most / (count / extent(axis))).max(1)) })
    }

    /// A cut towards at most `most` tuples, whose indices fit a binding. Pieces stay in index order.
    pub fn cut_for_tuples(&self, room: &Room, most: i64) -> Option<Cut> {
        let indices = room.bind_indices(&self.target).map_or(0, |binding| binding.size as i64);
        let fitting =
            self.tuple_count() / ((indices + room.binding_bytes - 1) / room.binding_bytes).max(1);
        self.cut_for_count(0..self.tuple_rank(), most.min(fitting))
    }

    pub fn cut_for_source(&self, room: &Room) -> Option<Cut> {
        let (stages, unit) = (self.map.stages.iter().enumerate(), self.map.source_bytes(self.unit));
        stages.take_while(|(_, stage)| !stage.is_constant()).find_map(|(at, stage)| {
            let place = Place::Source(at);
            let span = stage.span();
            // A long period plus a long axis would pass 2^31.
            let mut periods = stage.axes.iter().filter_map(|axis| axis.border?.period());
            let most = match self.map.stages.get(at + 1) {
                _ if periods.any(|period| period > MOST_INDICES) => Some(span.len() / 2),
                Some(next) => (next.size() > MOST_INDICES).then(|| span.len() / 2),
                None => (!room.holds(span, unit)).then(|| room.capacity(unit)),
            };
            most.and_then(|most| self.trim(place, Operand::Data, most))
                .or_else(|| self.cut_for_indices(place, room))
        })
    }

    fn cut_for_indices(&self, place: Place, room: &Room) -> Option<Cut> {
        let stage = self.stage(place);
        let lookup = stage.lookup.as_ref()?;
        if let Some(coordinate) =
            lookup.coordinates.iter().position(|entry| entry.count > MOST_INDICES)
        {
            return Some(Cut::Coordinate { place, coordinate, at: MOST_INDICES });
        }
        let unit = lookup.dtype.bytes();
        if room.holds(stage.index_span()?, unit) {
            None
        } else {
            self.trim(place, Operand::Indices, room.capacity(unit))
        }
    }

    /// Cuts whatever widens an operand's span the most, so that the first piece's is at most `most`
    /// if one cut can do that.
    fn trim(&self, place: Place, operand: Operand, most: i64) -> Option<Cut> {
        let stage = self.stage(place);
        let (span, steps): (_, Vec<(Step, i64)>) = match operand {
            Operand::Data => (stage.span(), stage.steps().collect()),
            Operand::Indices => (
                stage.index_span()?,
                stage.axes.iter().map(|axis| (axis.index_step, axis.positions())).collect(),
            ),
        };
        let widths = steps.iter().map(|&(step, count)| step.span(count).len() - 1);
        let (lever, width) = widths.enumerate().max_by_key(|(_, width)| *width)?;
        if width == 0 {
            return None;
        }
        let (rest, (step, count)) = (span.len() - width, steps[lever]);
        // Were the first piece still too wide, each later cut would shave only a sliver off it.
        let widest_step = step.stride.abs().max(step.odd.abs());
        let keep = if rest <= most / 2 { (most - rest) / widest_step } else { count / 2 };
        let keep = keep.clamp(1, count - 1);

        match (place, stage.axes.get(lever)) {
            (_, None) => {
                Some(Cut::Coordinate { place, coordinate: lever - stage.axes.len(), at: keep })
            }
            (Place::Target | Place::Source(0), Some(axis)) => {
                let at = match axis.border.map(|border| (border.before, border.first_run())) {
                    // Only within one run does a periodic border reach less than its whole source.
                    Some((_, Some((_, _, run)))) => run,
                    Some((before, None)) => rounded(before + keep).max(before + 1),
                    None => rounded(keep),
                };
                Some(Cut::Axis { axis: lever, at })
            }
            // Only the stage before can narrow a later one.
            (Place::Source(at), Some(_)) => self.trim(
                Place::Source(at - 1),
                Operand::Data,
                self.map.stages[at - 1].span().len() / 2,
            ),
        }
    }

    fn stage(&self, place: Place) -> &Stage {
        match place {
            Place::Target => &self.target,
            Place::Source(at) => &self.map.stages[at],
        }
    }

    /// The piece before a cut, or the one after it.
    fn side(mut self, cut: Cut, after: bool) -> Self {
        let part = |at: i64, whole: i64| if after { (at, whole - at) } else { (0, at) };
        match cut {
            Cut::Axis { axis, at } => {
                let (start, extent) = part(at, self.target.axes[axis].extent);
                self.target.narrow(axis, start, extent);
                self.map.stages[0].narrow(axis, start, extent);
                self.origin[axis] += start;
            }
            Cut::Coordinate { place, coordinate, at } => {
                let stage = match place {
                    Place::Target => &mut self.target,
                    Place::Source(at) => &mut self.map.stages[at],
                };
                let whole =
                    stage.lookup.as_ref().map_or(0, |lookup| lookup.coordinates[coordinate].count);
                let (start, count) = part(at, whole);
                stage.narrow_coordinate(coordinate, start, count);
            }
        }
        self.tighten();
        self
    }

    /// Narrows each later stage to the leading coordinates that the one before it reaches.
    fn tighten(&mut self) {
        for at in 1..self.map.stages.len() {
            let [.., before, stage] = &mut self.map.stages[..=at] else { return };
            if before.is_constant() {
                return;
            }
            let mut weight = stage.size();
            for axis in 0..stage.axes.len() {
                weight /= stage.axes[axis].extent;
                let span = before.span();
                let (first, last) = (span.low / weight, span.high / weight);
                stage.narrow(axis, first, last - first + 1);
                before.offset -= first * weight;
                if first != last {
                    break;
                }
            }
        }
    }
}

/// Rounds a cut down so that both pieces keep whole texels and, where it costs little, whole chunks.
fn rounded(at: i64) -> i64 {
    match at {
        64.. => at & !15,
        2.. => at & !1,
        _ => at,
    }
}
