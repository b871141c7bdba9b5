//! What a batch has been asked to do, in program order.

use super::{Call, Conversion, ImageCopy};
use crate::Reduce;
use crate::map::{Indexing, Region, Slot, Stage};
use crate::spec::Spec;

/// The position of a node in its graph. Operands come before their users.
pub type Id = usize;

/// An op of the batch, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub index: usize,
    pub op: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub struct Reduction {
    pub reduce: Reduce,
    pub include_base: bool,
    /// The caller promises that no two tuples address the same element.
    pub unique: bool,
}

/// An operand of one of the caller's kernels, or of an image's copy. One that it writes is an input or a blank.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub id: Id,
    pub writes: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// What a tensor holds at this point of the batch.
    Input(Region),
    /// `x` lies in staging memory, and is read from there just once.
    Upload {
        x: Id,
    },
    /// Memory for the call or the copy that follows to fill.
    Blank,
    Call(Call<Argument>),
    Image(ImageCopy<Argument>),
    /// `x` has as many pixels as the node.
    Convert {
        x: Id,
        conversion: Conversion,
    },
    /// An element, repeated to fill eight bytes.
    Constant(u64),
    /// `stage` addresses `x` as if it were dense. Without one, the elements stay in order.
    Move {
        x: Id,
        stage: Option<Stage>,
    },
    Gather {
        x: Id,
        indices: Id,
        indexing: Indexing,
    },
    Scatter {
        base: Id,
        indices: Id,
        updates: Id,
        indexing: Indexing,
        reduction: Reduction,
    },
    /// To the node's own type.
    Cast {
        x: Id,
    },
    Bitcast {
        x: Id,
    },
    /// Each of `parts` at its start, over `base`. Without a base, the parts cover the result.
    Assemble {
        base: Option<Id>,
        parts: Vec<(Id, Vec<usize>)>,
    },
    /// `bounds: error`.
    Check {
        indices: Id,
        indexing: Indexing,
        step: Step,
    },
    /// `to` has the node's shape, or is longer along axes where the value has a variable length.
    Write {
        value: Id,
        to: Region,
    },
}

impl Kind {
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = Id> {
        let (mut bindings, mut parts) = (&[][..], &[][..]);
        let few = match *self {
            Self::Input(_) | Self::Constant(_) | Self::Blank => [None; 3],
            Self::Call(ref call) => {
                bindings = &call.bindings;
                [None; 3]
            }
            Self::Assemble { base, parts: ref own } => {
                parts = own;
                [base, None, None]
            }
            Self::Move { x, .. }
            | Self::Upload { x }
            | Self::Cast { x }
            | Self::Convert { x, .. }
            | Self::Image(ImageCopy { texels: Argument { id: x, .. }, .. })
            | Self::Bitcast { x }
            | Self::Check { indices: x, .. }
            | Self::Write { value: x, .. } => [Some(x), None, None],
            Self::Gather { x, indices, .. } => [Some(x), Some(indices), None],
            Self::Scatter { base, indices, updates, .. } => [base, indices, updates].map(Some),
        };
        let many = bindings.iter().map(|argument| argument.id).chain(parts.iter().map(|it| it.0));
        few.into_iter().flatten().chain(many)
    }

    pub fn renumber(&mut self, new: impl Fn(Id) -> Id) {
        let operands = match self {
            Self::Input(_) | Self::Constant(_) | Self::Blank => Vec::new(),
            Self::Call(call) => call.bindings.iter_mut().map(|argument| &mut argument.id).collect(),
            Self::Assemble { base, parts } => {
                base.iter_mut().chain(parts.iter_mut().map(|part| &mut part.0)).collect()
            }
            Self::Move { x, .. }
            | Self::Upload { x }
            | Self::Cast { x }
            | Self::Convert { x, .. }
            | Self::Image(ImageCopy { texels: Argument { id: x, .. }, .. })
            | Self::Bitcast { x }
            | Self::Check { indices: x, .. }
            | Self::Write { value: x, .. } => vec![x],
            Self::Gather { x, indices, .. } => vec![x, indices],
            Self::Scatter { base, indices, updates, .. } => vec![base, indices, updates],
        };
        operands.into_iter().for_each(|operand| *operand = new(*operand));
    }

    /// Whether no map describes the node, so that it must exist in memory.
    pub fn is_assembled(&self) -> bool {
        matches!(self, Self::Scatter { .. } | Self::Assemble { .. })
    }

    /// Whether the node matters although no other uses it.
    pub fn has_effect(&self) -> bool {
        matches!(self, Self::Check { .. } | Self::Write { .. } | Self::Call(_) | Self::Image(_))
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub spec: Spec,
    pub kind: Kind,
    /// `None` for a node that the caller never sees.
    pub result_of: Option<Step>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// What each [`Slot::Inbox`] holds,
    pub variables: Vec<Spec>,
    /// and each of the first [`Slot::Outbox`]es.
    pub downloads: Vec<Spec>,
}

impl Graph {
    pub fn push(&mut self, spec: Spec, kind: Kind) -> Id {
        self.nodes.push(Node { spec, kind, result_of: None });
        self.nodes.len() - 1
    }

    /// Narrows each write to the leading part of its destination that the value fills.
    pub fn fit_writes(&mut self) {
        for Node { spec, kind, .. } in &mut self.nodes {
            if let Kind::Write { to, .. } = kind
                && !to.view.extents().eq(spec.shape.iter().map(|&length| length as i64))
            {
                *to = to.window(&vec![0; spec.rank()], &spec.shape);
            }
        }
    }

    /// The regions of tensors or downloads that a node writes.
    pub fn destinations(&self, id: Id) -> impl Iterator<Item = &Region> {
        let (to, bindings) = match &self.nodes[id].kind {
            Kind::Write { to, .. } => (Some(to), &[][..]),
            Kind::Call(call) => (None, &call.bindings[..]),
            _ => (None, &[][..]),
        };
        let written = bindings.iter().filter_map(|argument| match &self.nodes[argument.id].kind {
            Kind::Input(region) if argument.writes => Some(region),
            _ => None,
        });
        to.into_iter().chain(written)
    }

    /// The regions that the results depend on or go to.
    pub fn used_regions(&self) -> Vec<&Region> {
        let (mut is_needed, mut regions) = (vec![false; self.nodes.len()], Vec::new());
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if (is_needed[id] || node.kind.has_effect()) && !node.spec.is_empty() {
                node.kind.operands().for_each(|operand| is_needed[operand] = true);
                if let Kind::Input(region) | Kind::Write { to: region, .. } = &node.kind {
                    regions.push(region);
                }
            }
        }
        regions
    }

    /// How many of each variable's leading bytes are read.
    pub fn variable_bytes(&self) -> Vec<usize> {
        let mut bytes = vec![0; self.variables.len()];
        for region in if bytes.is_empty() { Vec::new() } else { self.used_regions() } {
            if let Slot::Inbox(at) = region.slot {
                let end = (region.view.span().high + 1) as usize * region.dtype.size();
                bytes[at] = if region.owns_texels {
                    self.variables[at].storage_bytes() as usize
                } else {
                    bytes[at].max(end)
                };
            }
        }
        bytes
    }

    /// Whether the graph needs more than our own kernels and the tensors.
    pub fn needs_runtime(&self) -> bool {
        let needs =
            |node: &Node| matches!(node.kind, Kind::Upload { .. } | Kind::Call(_) | Kind::Image(_));
        !self.downloads.is_empty() || self.nodes.iter().any(needs)
    }

    pub fn spec(&self, id: Id) -> &Spec {
        &self.nodes[id].spec
    }
}
