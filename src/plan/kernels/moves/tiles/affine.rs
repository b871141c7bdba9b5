//! A move as linear functions of one list of axes.
//!
//! A border is then one more such function, which must stay within a length. Unlike a stage's, it can depend on
//! several axes, as the rows under a sliding window do.

use super::tile::SECTOR_BYTES;
use crate::map::{BorderMode, Slot, merge};
use crate::plan::kernels::prelude::*;
use crate::plan::split::{common_axes, take_axis};
use crate::types::DType;
use glsl::tile::{MAX_RANK, NO_LOOKUP, OF_ELEMENTS, OF_PLACES, OF_RUNS};

pub struct Source {
    pub slot: Slot,
    /// What its map really reads, in elements. Within a border, `address` reaches further.
    pub reach: Stage,
    pub address: Stage,
    /// A position, and how many positions the source has.
    pub borders: Vec<(Stage, i64)>,
    /// The axes by rising stride.
    pub order: Vec<usize>,
}

/// Every stage has the same extents and no border. Unlike anywhere else, their axes go from the innermost outwards.
pub struct Affine {
    pub destination: Stage,
    /// An element comes from the source within whose borders it lies, and is otherwise `fill`.
    pub sources: Vec<Source>,
    pub fill: u32,
    /// The addresses of a conversion's scale and shift, where those are tensors.
    pub coefficients: Vec<Stage>,
    /// The bytes of an element in the destination and in the sources: at most a word.
    pub unit: i64,
    pub source_unit: i64,
    /// One of the ways in `tile.glsl`.
    pub lookup: i64,
}

impl Affine {
    /// Takes one move, or several to the same destination that each give their fill value where another has data.
    pub fn of(moves: &[Move], coefficients: &[&Map]) -> Option<Self> {
        let moves = moves.iter().map(in_words_at_most).collect::<Option<Vec<_>>>()?;
        let Move { destination, source, unit, packed_shape, .. } = moves.first()?;
        let mut fills =
            moves.iter().flat_map(|own| &own.source.stages).filter(|stage| stage.is_padded());
        let fill = fills.next().map_or(0, |stage| stage.fill);
        let agrees = |own: &Move| (own.unit, own.source.cast_from) == (*unit, source.cast_from);
        let read = moves.iter().filter(|own| own.source.slot.is_some());
        if !(fills.all(|stage| stage.fill == fill) && read.clone().all(agrees)) {
            return None;
        }
        let mut affine = Self {
            destination: destination.clone(),
            sources: read.map(|own| Source::of(&own.source)).collect::<Option<_>>()?,
            fill: fill as u32,
            coefficients: coefficients
                .iter()
                .map(|own| Some(Source::of(own)?.address).filter(Stage::is_strided))
                .collect::<Option<_>>()?,
            unit: *unit,
            source_unit: source.cast_from.map_or(*unit, DType::bytes),
            lookup: NO_LOOKUP,
        };
        if let &Some([planes, rows, columns]) = packed_shape {
            affine.destination = Stage::row_major([planes, rows, columns].into_iter());
            affine.align()?;
            affine.split_texels([rows, columns], destination.offset)?;
        }
        affine.align()?;
        affine.order();
        affine.lookup = affine.find_lookup()?;
        for Source { address: Stage { axes, .. }, order, .. } in &mut affine.sources {
            order.extend(0..axes.len());
            order.sort_by_key(|&at| {
                (
                    axes[at].index_stride != Stride::ZERO && affine.lookup == OF_RUNS,
                    axes[at].stride.linear.abs(),
                    axes[at].extent,
                )
            });
        }
        let to = &affine.destination.axes;
        (to.len() as i64 <= MAX_RANK && !to.iter().any(Axis::has_pairs)).then_some(affine)
    }

    /// `None` if the shader has no way that serves, or the destination has no contiguous axis.
    fn find_lookup(&self) -> Option<i64> {
        let first = self.destination.axes.first()?;
        let Some(stage) = self.indexed() else {
            return (first.stride == Stride::UNIT).then_some(NO_LOOKUP);
        };
        let is_simple =
            self.sources.len() == 1 && stage.axes.iter().all(|axis| axis.index_stride.odd == 0);
        let lookup = stage.lookup.as_ref().filter(|lookup| is_simple && !lookup.is_windowed())?;
        let mut strides =
            lookup.coordinates.iter().filter(|own| own.count > 1).map(|own| own.stride);
        let is_indexed = |axis: &Axis| axis.index_stride != Stride::ZERO;
        if self.destination.lookup.is_some() {
            // It pays only if many rows share the indices.
            let suits = first.stride == Stride::ZERO
                && is_indexed(first)
                && !stage.axes.iter().all(is_indexed)
                && self.sources[0].address.lookup.is_none()
                && strides.any(|stride| stride == Stride::UNIT);
            return suits.then_some(OF_PLACES);
        }
        let is_near = strides.all(|stride| stride.linear.abs() * self.source_unit < SECTOR_BYTES);
        let way = if is_near && stage.axes.iter().any(is_indexed) { OF_ELEMENTS } else { OF_RUNS };
        (first.stride == Stride::UNIT).then_some(way)
    }

    pub fn extents(&self) -> impl Iterator<Item = i64> {
        self.destination.extents()
    }

    /// The stage with the look-up, if there is one.
    pub fn indexed(&self) -> Option<&Stage> {
        let addresses = self.sources.iter().map(|source| &source.address);
        addresses.chain([&self.destination]).find(|stage| stage.lookup.is_some())
    }

    /// Adds an axis of one coordinate.
    pub fn insert_axis(&mut self, at: usize) {
        self.stages().for_each(|stage| stage.axes.insert(at, Axis::new(1, Stride::ZERO)));
    }

    fn stages(&mut self) -> impl Iterator<Item = &mut Stage> {
        let sources = self.sources.iter_mut().flat_map(|Source { address, borders, .. }| {
            borders.iter_mut().map(|(position, _)| position).chain([address])
        });
        sources.chain(&mut self.coefficients).chain([&mut self.destination])
    }

    /// Splits axes until all stages have the same.
    fn align(&mut self) -> Option<()> {
        self.stages().for_each(|stage| stage.axes.retain(|axis| axis.extent > 1));
        let mut common = Stage::row_major(self.extents());
        for stage in self.stages() {
            common.axes = common_axes(&common, stage)?.0;
        }
        self.stages()
            .try_for_each(|stage| common_axes(stage, &common).map(|axes| stage.axes = axes.0))
    }

    /// Turns the last axes into texels and their lanes. The spare lanes are a border.
    fn split_texels(&mut self, [rows, columns]: [i64; 2], first_lane: i64) -> Option<()> {
        let planes = self.destination.size() / (rows * columns);
        for (axis, length) in
            [(1, rows), (2, columns)].into_iter().filter(|(_, length)| length % 2 == 1)
        {
            let position = Stage::coordinate([planes, rows, columns].into_iter(), axis);
            let position = Stage::plain(0, common_axes(&position, &self.destination)?.0);
            (self.fill == 0).then_some(())?;
            self.sources
                .iter_mut()
                .for_each(|source| source.borders.push((position.clone(), length)));
        }
        for stage in self.stages() {
            let mut halves = |extent: i64| {
                Axis { extent: extent + extent % 2, ..take_axis(&mut stage.axes, extent)? }.split(2)
            };
            let ((columns, column), (rows, row)) = (halves(columns)?, halves(rows)?);
            stage.axes.extend([rows, columns, row, column]);
        }
        self.destination = Stage { offset: first_lane, ..Stage::row_major(self.extents()) };
        Some(())
    }

    /// Makes the axes go up through the destination, and joins those that every stage allows to.
    fn order(&mut self) {
        let to = self.destination.axes.clone();
        let mut order: Vec<_> = (0..to.len()).collect();
        order.sort_by_key(|&at| (to[at].stride.linear.abs(), to[at].index_stride.linear.abs()));
        for stage in self.stages() {
            for (at, axis) in to.iter().enumerate().filter(|(_, axis)| axis.stride.linear < 0) {
                stage.sample(at, axis.extent - 1, -1, axis.extent);
            }
            stage.axes = order.iter().map(|&at| stage.axes[at]).collect();
        }
        for outer in (1..to.len()).rev() {
            let joined = |stage: &Stage| stage.axes[outer].join(&stage.axes[outer - 1]);
            if self.stages().all(|stage| joined(stage).is_some()) {
                self.stages()
                    .for_each(|stage| drop(stage.axes.splice(outer - 1..=outer, joined(stage))));
            }
        }
    }
}

impl Source {
    /// `None` unless its borders are constant, and each axis of a first stage moves along one of a second.
    fn of(map: &Map) -> Option<Self> {
        let mut map = map.clone();
        if map.stages.len() > 1 {
            map.simplify();
        }
        let last = map.last();
        let through = |stage: Stage| match &map.stages[..] {
            [_] => Some(stage),
            [first, _] if first.is_strided() => merge(first, &stage),
            _ => None,
        };
        let (mut address, mut borders) = (last.clone(), Vec::new());
        for (at, axis) in last.axes.iter().enumerate() {
            let Some(border) = address.axes[at].border.take() else { continue };
            (border.mode == BorderMode::Constant).then_some(())?;
            address.sample(at, -border.before, 1, axis.extent);
            let position =
                Stage { offset: -border.before, ..Stage::coordinate(last.extents(), at) };
            borders.push((through(position)?, border.length));
        }
        Some(Self {
            slot: map.slot?,
            reach: last.clone(),
            address: through(address)?,
            borders,
            order: Vec::new(),
        })
    }
}

/// The same move in units of at most a word, which are elements if it casts.
fn in_words_at_most(whole: &Move) -> Option<Move> {
    let (mut piece, dtype) = (whole.clone(), whole.source.dtype);
    piece.unit = if whole.source.cast_from.is_some() { dtype.bytes() } else { whole.unit.min(4) };
    if piece.unit < whole.unit {
        whole.packed_shape.is_none().then_some(())?;
        for stage in piece.source.stages.iter_mut().chain([&mut piece.destination]) {
            *stage = stage.subdivided(whole.unit / piece.unit, DType::U32)?;
        }
    }
    Some(piece)
}
