//! Addresses that come from an index tensor.

use super::{Axis, Slot, Stage, Stride, View};
use crate::types::DType;

/// What is done to an index before it is judged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexRule {
    pub wrap_negative: bool,
    pub clamp: bool,
}

/// One entry of an index tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coordinate {
    /// Where the entry lies in its tuple.
    pub at: i64,
    /// The length of the axis that it indexes.
    pub length: i64,
    /// The part of that axis that this stage serves. Other indices in range are left to other stages.
    pub first: i64,
    pub count: i64,
    /// The stride from `first` on.
    pub stride: Stride,
}

/// Adds the coordinates of an index tuple to a stage's address.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub slot: Slot,
    pub dtype: DType,
    /// Where the tuple of position 0 on every axis lies.
    pub offset: i64,
    pub rule: IndexRule,
    pub coordinates: Vec<Coordinate>,
}

impl Lookup {
    pub fn is_windowed(&self) -> bool {
        self.coordinates.iter().any(|coordinate| coordinate.count != coordinate.length)
    }
}

impl Stage {
    /// Makes the look-up's addresses relative to a point `bytes` earlier.
    pub fn rebase_indices(&mut self, bytes: i64) {
        if let Some(lookup) = &mut self.lookup {
            lookup.offset += bytes / lookup.dtype.bytes();
        }
    }

    /// Serves only `count` values of a look-up's coordinate, from `start` on.
    pub fn narrow_coordinate(&mut self, coordinate: usize, start: i64, count: i64) {
        let Some(lookup) = &mut self.lookup else { return };
        let old = &mut lookup.coordinates[coordinate];
        self.offset += old.stride.at(start);
        (old.first, old.count, old.stride) =
            (old.first + start, count, old.stride.sample(start, 1));
    }
}

/// An axis of a gather's result or a scatter's updates, and the axes that move along with it.
#[derive(Clone, Copy, Debug)]
pub struct IndexedAxis {
    pub extent: usize,
    pub data: Option<usize>,
    pub indices: Option<usize>,
    /// How many positions of the data's axis one coordinate moves by.
    pub step: i64,
}

impl IndexedAxis {
    pub fn of_data(shape: &[usize], axis: usize) -> Self {
        Self { extent: shape[axis], data: Some(axis), indices: None, step: 1 }
    }

    pub fn of_indices(shape: &[usize], axis: usize) -> Self {
        Self { extent: shape[axis], data: None, indices: Some(axis), step: 1 }
    }

    pub fn of_both(shape: &[usize], axis: usize) -> Self {
        Self { extent: shape[axis], data: Some(axis), indices: Some(axis), step: 1 }
    }
}

/// How an index tensor addresses a data tensor, whatever their layouts. A gather reads through it
/// and a scatter writes through it.
#[derive(Clone, Debug)]
pub struct Indexing {
    pub axes: Vec<IndexedAxis>,
    /// For each entry of a tuple, the data's axis and the number of valid indices.
    pub targets: Vec<(usize, usize)>,
    /// The axis of the indices along which a tuple lies. Without one, each index is a tuple.
    pub tuple_axis: Option<usize>,
    pub rule: IndexRule,
    /// Whether the only tuple is the start of a window, which changes how an error is worded.
    pub is_start: bool,
    /// Whether the indices may be shorter than the data along an axis of both.
    pub may_be_shorter: bool,
}

impl Indexing {
    /// The shape of the gather's result or the scatter's updates.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    /// The shape of the indices, without the axis of their tuples.
    pub fn tuple_shape(&self) -> Vec<usize> {
        self.tuples().shape()
    }

    /// One element for each tuple.
    pub fn tuples(&self) -> Self {
        let axes = self.axes.iter().filter(|axis| axis.indices.is_some()).copied().collect();
        Self { axes, ..self.clone() }
    }

    /// The stage that addresses `data`, in parts, each with the stage that picks its share of the updates.
    ///
    /// In `update_slice_at`, a coordinate is the looked-up start plus a position in the window. Along a
    /// packed axis, the address of that sum is the sum of the two addresses only if one of them is even.
    /// So the window's even and odd positions are separate parts.
    pub fn parts(&self, data: &Stage, indices: Option<&View>) -> Vec<(Stage, Option<Stage>)> {
        let mut parts = vec![(self.stage(data, indices), None)];
        for (entry, &(axis, _)) in self.targets.iter().enumerate() {
            let has_odd = |own: &IndexedAxis| own.extent > 1 && own.step % 2 == 1;
            let shared = self.axes.iter().position(|own| own.data == Some(axis) && has_odd(own));
            let Some(shared) = shared.filter(|_| data.axes[axis].has_pairs()) else { continue };
            let half = |(mut target, share): (Stage, Option<Stage>), parity: i64| {
                let mut share = share.unwrap_or_else(|| Stage::dense(&self.shape()));
                let extent = (target.axes[shared].extent + 1 - parity) / 2;
                target.sample(shared, parity, 2, extent);
                share.sample(shared, parity, 2, extent);
                if let Some(lookup) = &mut target.lookup {
                    lookup.coordinates[entry].stride = data.axes[axis].stride.sample(parity, 1);
                }
                (target, Some(share))
            };
            parts =
                parts.into_iter().flat_map(|part| [half(part.clone(), 0), half(part, 1)]).collect();
        }
        parts
    }

    /// The stage that addresses `data`. `indices` is `None` if its tuples are empty.
    pub fn stage(&self, data: &Stage, indices: Option<&View>) -> Stage {
        let stride = |view: Option<&Stage>, axis: Option<usize>| {
            view.zip(axis).map_or(Stride::ZERO, |(view, axis)| view.axes[axis].stride)
        };
        let index_view = indices.map(|indices| &indices.stage);
        let axes = self.axes.iter().map(|axis| Axis {
            index_stride: stride(index_view, axis.indices),
            ..Axis::new(axis.extent as i64, stride(Some(data), axis.data).sample(0, axis.step))
        });
        let coordinates = self.targets.iter().zip(0..).map(|(&(axis, length), entry)| Coordinate {
            at: stride(index_view, self.tuple_axis).at(entry),
            length: length as i64,
            first: 0,
            count: length as i64,
            stride: data.axes[axis].stride,
        });
        let lookup = indices.map(|indices| Lookup {
            slot: indices.slot,
            dtype: indices.dtype,
            offset: indices.stage.offset,
            rule: self.rule,
            coordinates: coordinates.collect(),
        });
        Stage { lookup: lookup.map(Box::new), ..Stage::plain(data.offset, axes.collect()) }
    }
}
