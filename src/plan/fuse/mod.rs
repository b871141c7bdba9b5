//! The first pass: a graph to [`Writes`].
//!
//! It decides which values exist in memory. Every other value stays a map, and is fused into the write that
//! uses it. This pass knows no kernel and no limit of the device. Where fusing could make a write that
//! cannot be dispatched, it asks a [`Legality`].

mod delay_updates;
mod destinations;
mod notes;
mod pins;
mod readers;
mod walk;
pub mod worst_case;

pub use notes::{Note, NoteId, NoteKind};

use std::sync::Arc;

use crate::graph::{Compact, Expr, Graph, ImageCopy, KernelCall, NodeId, Reduction, Step};
use crate::map::{Indexing, Map, Slot, Stage, Texels, View};
use crate::plan::ir::{Binding, SlotTable};
use crate::types::Spec;

/// All that a graph does to memory, in order.
#[derive(Default)]
pub struct Writes {
    pub list: Vec<(Write, NoteId)>,
    pub notes: Vec<Note>,
}

/// The source of a write never overlaps its destination.
#[derive(Debug)]
pub enum Write {
    /// Stores the result of a map.
    Map(View, Map),
    /// Zeroes the spare lanes of a whole packed tensor whose elements are already in place.
    ZeroSpareLanes(View),
    /// Combines `updates` into the addresses of `slot` that `destination` looks up.
    Scatter {
        slot: Slot,
        destination: Stage,
        updates: Map,
        reduction: Reduction,
        weights: Option<Box<RowWeights>>,
    },
    /// Writes the verdict of `bounds: error`.
    Check {
        indices: View,
        indexing: Box<Indexing>,
        step: Step,
    },
    Texels(Box<TexelWrite>),
    ImageCopy(ImageCopy<Binding>),
    Call(Box<KernelCall<Binding>>),
    Live(Box<LiveWrite>),
}

/// Stores the live part of a map's result, and leaves the rest of its destination alone.
#[derive(Clone, Debug)]
pub struct LiveWrite {
    pub slot: Slot,
    /// Unless it is compact, it has an axis for each of `shape`. It may look up indices that are unique.
    pub destination: Stage,
    pub source: Map,
    pub shape: Vec<usize>,
    pub extents: Arc<[Expr]>,
    pub compact: Option<Compact>,
}

/// A factor for each row of a reduction's updates. Those are then contiguous, and always have a `cast_from`.
#[derive(Clone, Debug)]
pub struct RowWeights {
    /// Gives f32.
    pub map: Map,
    /// The address of the first row, and the elements of each.
    pub first: i64,
    pub width: i64,
}

/// `source` ends in an elementwise conversion, and gives the `channels` of each texel in turn.
#[derive(Debug)]
pub struct TexelWrite {
    pub to: Texels,
    pub channels: i64,
    pub source: Map,
}

/// What the passes that follow can do with a write.
pub trait Legality {
    /// Whether a map of several stages can be cut into dispatches, whatever its destination.
    fn can_split_map(&self, map: &Map) -> bool;

    /// Whether a map that ends in a conversion can be cut into dispatches, at least for a contiguous destination.
    fn can_split_conversion(&self, map: &Map) -> bool;

    /// Whether a dispatch can bind all that such a map reads, and the indices of a scatter too if it `scatters`.
    fn can_bind_conversion(&self, map: &Map, scatters: bool) -> bool;

    /// Whether a dispatch can bind all that one result of a resize may read.
    fn can_bind_taps(&self, map: &Map) -> bool;

    /// Whether one dispatch can make texels of such a map, an invocation taking all of a texel's `channels`.
    fn can_write_texels(&self, map: &Map, channels: i64) -> bool;

    /// Whether these indices can be read where they lie.
    fn can_split_indices(&self, indices: &View) -> bool;

    /// Whether a dispatch that reads `source` might load some of what it writes to `to`.
    fn would_overlap(&self, source: &Map, to: &View) -> bool;

    /// Whether one binding holds this much, wherever it starts.
    fn fits_binding(&self, bytes: u64) -> bool;

    /// Where a value lies, if a caller's kernel can bind it there. `written` is its view if the kernel writes it.
    fn bindable(
        &self,
        spec: &Spec,
        value: &Map,
        written: Option<&View>,
        slots: &SlotTable,
    ) -> Option<View>;

    /// The range by which a caller's kernel reaches a view, if one binding can hold it or it is `is_by_address`.
    fn kernel_range(&self, view: &View, is_by_address: bool) -> Option<Binding>;
}

#[derive(Clone, Copy)]
pub struct FuseOptions<'a> {
    pub fuses: bool,
    pub takes_notes: bool,
    /// To keep to a [`worst_case`], the nodes that it gives scratch of their own. Nothing is then spilled or kept
    /// only for speed.
    pub forced: Option<&'a [bool]>,
}

impl FuseOptions<'_> {
    fn is_forced(&self, id: NodeId) -> bool {
        self.forced.is_some_and(|forced| forced[id])
    }
}

/// Fusion compares ranges in whole chunks, since that is what kernels access on any device.
const CHUNK_ALIGNMENT: i64 = 16;

pub fn fuse(
    graph: &Graph,
    slots: &mut SlotTable,
    legality: &dyn Legality,
    options: FuseOptions,
) -> Writes {
    let reordered = delay_updates::delay_updates(graph);
    let graph = reordered.as_ref().unwrap_or(graph);
    let usage = destinations::find(graph, slots, options);
    walk::walk(graph, usage, slots, legality, options, |_, _| {})
}
