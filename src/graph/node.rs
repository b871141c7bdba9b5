//! The few kinds of node that every op lowers to.

use std::sync::Arc;

use super::{Callee, Compact, Expr, ImageCopy, KernelCall, KernelOperand};
use crate::map::{
    BorderMode, Formula, Indexing, Map, MaskRule, Placing, Resize, Stage, TexelMemory, View,
};
use crate::types::{ImageRectangle, Reduce, Spec, TexelConversion};

/// The position of a node in its graph. Operands come before their users.
pub type NodeId = usize;

/// One call that added an op to the batch. Errors, timings and `explain` name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// Counted from 0.
    pub index: usize,
    pub op: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub reduce: Reduce,
    pub include_base: bool,
    /// The caller promises that no two tuples address the same element.
    pub unique: bool,
    /// The caller accepts any order of updates.
    pub unordered: bool,
    /// Set by fusion if the base is all zeros.
    pub has_zero_base: bool,
}

/// An operand that broadcasts, as a scale or a shift does.
#[derive(Clone, Debug)]
pub struct Spread {
    pub id: NodeId,
    /// In turn, these spread its elements over those of `x`.
    pub stages: Vec<Stage>,
}

impl Spread {
    /// The map of the spread elements, given that of the operand.
    pub fn of(&self, map: Map) -> Map {
        self.stages.iter().cloned().fold(map, Map::then)
    }
}

/// `x`, with the elements that `rule` does not keep replaced. [`Mask`](crate::map::Mask) describes the other two.
#[derive(Clone, Debug)]
pub struct Masking {
    pub x: Spread,
    pub condition: Spread,
    pub other: Option<Spread>,
    pub rule: MaskRule,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    /// What a tensor holds at this point of the batch.
    Input(View),
    /// A copy of `x` in device memory. `x` is in staging memory, which is too slow to read twice.
    Upload {
        x: NodeId,
    },
    /// Memory that a later `Call` or `ImageCopy` fills.
    Uninitialised,
    Call(Box<KernelCall<KernelOperand>>),
    /// Each element is the address that the stage gives it.
    Addresses(Stage),
    /// A list of u32 that follow lengths.
    Extents(Vec<Expr>),
    /// The live elements of `x`, moved to or from a flat value that has no gaps between them.
    Repack {
        x: NodeId,
        compact: Compact,
    },
    ImageCopy(ImageCopy<KernelOperand>),
    /// The channels of texels that `stage` addresses.
    ReadTexels {
        conversion: Box<TexelConversion>,
        memory: TexelMemory<NodeId>,
        stage: Stage,
    },
    /// Makes texels of `x`, which is `[height, width, channels]`. Without an image to store them in, they are its value.
    WriteTexels {
        x: NodeId,
        conversion: Box<TexelConversion>,
        image: Option<ImageRectangle>,
    },
    /// `axes` says which axis of `x` each of the resize's two is.
    Resize {
        x: NodeId,
        boxes: Option<NodeId>,
        axes: [Option<usize>; 2],
        resize: Box<Resize>,
    },
    /// The same element everywhere, given repeated to fill eight bytes.
    Constant(u64),
    /// `stage` addresses `x` as if it were dense. Without one, the elements stay in order.
    Rearrange {
        x: NodeId,
        stage: Option<Stage>,
    },
    Gather {
        x: NodeId,
        indices: NodeId,
        indexing: Indexing,
    },
    Scatter {
        base: NodeId,
        indices: NodeId,
        updates: NodeId,
        indexing: Indexing,
        reduction: Reduction,
    },
    /// `x` as the node's type, by a cast that any move can do.
    Cast {
        x: NodeId,
    },
    /// Any other conversion to the node's type.
    Convert {
        x: NodeId,
        coefficients: [Option<Box<Spread>>; 2],
        formula: Formula,
    },
    Mask(Box<Masking>),
    Bitcast {
        x: NodeId,
    },
    /// `base` with each part written in its place, as in `update_slice`. Without a base the
    /// parts cover the result, as in `concat`.
    Assemble {
        base: Option<NodeId>,
        parts: Vec<(NodeId, Placing)>,
    },
    /// Reports the first index out of range, for `bounds: error`.
    Check {
        indices: NodeId,
        indexing: Indexing,
        step: Step,
    },
    /// Stores a value. `to` has the value's shape, or is longer where a run has shortened the value.
    Store {
        value: NodeId,
        to: View,
    },
}

impl NodeKind {
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        let (mut bindings, mut parts) = (&[][..], &[][..]);
        let few = match *self {
            Self::Input(_)
            | Self::Constant(_)
            | Self::Addresses(_)
            | Self::Extents(_)
            | Self::Uninitialised => [None; 3],
            Self::Call(ref dispatch) => {
                bindings = &dispatch.bindings;
                [None; 3]
            }
            Self::Assemble { base, parts: ref own } => {
                parts = own;
                [base, None, None]
            }
            Self::Rearrange { x, .. }
            | Self::Upload { x }
            | Self::Repack { x, .. }
            | Self::Cast { x }
            | Self::ReadTexels { memory: TexelMemory::Buffer(x), .. }
            | Self::WriteTexels { x, .. }
            | Self::ImageCopy(ImageCopy { texels: KernelOperand { id: x, .. }, .. })
            | Self::Bitcast { x }
            | Self::Check { indices: x, .. }
            | Self::Store { value: x, .. } => [Some(x), None, None],
            Self::ReadTexels { .. } => [None; 3],
            Self::Resize { x, boxes, .. } => [Some(x), boxes, None],
            Self::Gather { x, indices, .. } => [Some(x), Some(indices), None],
            Self::Convert { x, coefficients: [ref scale, ref shift], .. } => {
                [Some(x), scale.as_ref().map(|own| own.id), shift.as_ref().map(|own| own.id)]
            }
            Self::Mask(ref own) => {
                [Some(own.x.id), Some(own.condition.id), own.other.as_ref().map(|own| own.id)]
            }
            Self::Scatter { base, indices, updates, .. } => [base, indices, updates].map(Some),
        };
        let many = bindings.iter().map(|operand| operand.id).chain(parts.iter().map(|part| part.0));
        few.into_iter().flatten().chain(many)
    }

    pub fn renumber(&mut self, new: impl Fn(NodeId) -> NodeId) {
        let operands = match self {
            Self::Input(_)
            | Self::Constant(_)
            | Self::Addresses(_)
            | Self::Extents(_)
            | Self::Uninitialised => Vec::new(),
            Self::Call(call) => call.bindings.iter_mut().map(|each| &mut each.id).collect(),
            Self::Assemble { base, parts } => {
                base.iter_mut().chain(parts.iter_mut().map(|part| &mut part.0)).collect()
            }
            Self::Rearrange { x, .. }
            | Self::Upload { x }
            | Self::Repack { x, .. }
            | Self::Cast { x }
            | Self::ReadTexels { memory: TexelMemory::Buffer(x), .. }
            | Self::WriteTexels { x, .. }
            | Self::ImageCopy(ImageCopy { texels: KernelOperand { id: x, .. }, .. })
            | Self::Bitcast { x }
            | Self::Check { indices: x, .. }
            | Self::Store { value: x, .. } => vec![x],
            Self::ReadTexels { .. } => Vec::new(),
            Self::Resize { x, boxes, .. } => boxes.iter_mut().chain([x]).collect(),
            Self::Gather { x, indices, .. } => vec![x, indices],
            Self::Convert { x, coefficients, .. } => {
                coefficients.iter_mut().flatten().map(|own| &mut own.id).chain([x]).collect()
            }
            Self::Mask(own) => {
                let Masking { x, condition, other, .. } = &mut **own;
                [x, condition].into_iter().chain(other).map(|own| &mut own.id).collect()
            }
            Self::Scatter { base, indices, updates, .. } => vec![base, indices, updates],
        };
        operands.into_iter().for_each(|operand| *operand = new(*operand));
    }

    /// Whether no map describes the node, so that it must exist in memory.
    pub fn is_assembled(&self) -> bool {
        matches!(self, Self::Scatter { .. } | Self::Assemble { .. })
    }

    /// Whether it does work, but has no value.
    pub fn has_effect(&self) -> bool {
        use NodeKind::{Call, Check, ImageCopy, Store, WriteTexels};
        matches!(
            self,
            Check { .. }
                | Store { .. }
                | Call(_)
                | ImageCopy(_)
                | WriteTexels { image: Some(_), .. }
        )
    }

    /// Whether it must run although no node uses it. A routine that has results runs only if one `is_used`.
    pub fn must_run(&self, is_used: impl Fn(NodeId) -> bool) -> bool {
        match self {
            Self::Call(call) if matches!(call.callee, Callee::Own(_)) => {
                let mut results = call.bindings.iter().filter(|own| own.writes).peekable();
                results.peek().is_none() || results.any(|own| is_used(own.id))
            }
            _ => self.has_effect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub spec: Spec,
    pub kind: NodeKind,
    /// `None` for a tensor, a write or an op's inner node.
    pub result_of: Option<Step>,
    /// Whether its shape, or which elements it reads, may change with a length.
    pub varies: bool,
    /// In a graph that follows its lengths, the extent of each axis that exists in a run, unless all of it does.
    pub live: Option<Arc<[Expr]>>,
    /// Set if it is the leading part of its operand along this axis, at every length.
    pub shortened_axis: Option<u8>,
    /// The border that it may have at lengths other than these: a pad's, or that of a roll by a multiple of just these.
    pub possible_border: Option<BorderMode>,
}
