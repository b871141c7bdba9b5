//! What is known of a value at every length.

use crate::map::{Formula, Map, Stage};
use crate::plan::fuse::{CHUNK_ALIGNMENT, Legality};
use crate::plan::ir::Binding;

/// From the simplest to the least known.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Regularity {
    #[default]
    Contiguous,
    /// A view, whose elements at any length are among those of the widest graph.
    Window,
    /// One stage with an axis for each of the value's, so that the stage of a further op merges into it.
    Strided,
    Mapped,
}

/// What holds for a value at every length.
#[derive(Clone, Default)]
pub struct Certain {
    pub regularity: Regularity,
    pub max_stages: usize,
    /// Ranges that cover all that it reads.
    pub reads: Vec<Binding>,
    pub exceeds_binding: bool,
    /// Set if it only slices, reverses or permutes the axes of a window, and so is a view too.
    pub is_view: bool,
    /// Set if it ends in a conversion.
    pub converted: Option<Converted>,
}

/// Where a conversion is certain to stay fused, whatever the lengths of the ops that follow it.
#[derive(Clone, Copy, PartialEq)]
pub enum Converted {
    Alone,
    BeforeGather,
    BeforeOneOp,
    Sampled(Sampled),
}

/// What has been fused with a sampler whose operands fit their bindings. Any moves can follow, but for a gather.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sampled {
    pub is_resized: bool,
    pub is_converted: bool,
    /// Whether a move may have given it a border. Once it is converted, it can then take no other.
    pub may_fill: bool,
}

impl Converted {
    fn of(map: &Map, exceeds_binding: bool) -> Option<Self> {
        let (conversion, operands) = (map.conversion.as_ref()?, map.operands());
        if let Some(sampler) = conversion.sampler.as_ref().filter(|_| !exceeds_binding) {
            let is_converted = conversion.formula != Formula::CAST || map.dtype != sampler.dtype;
            let may_fill = conversion.fills_first || map.can_fill();
            return Some(Self::Sampled(Sampled {
                is_resized: sampler.resampling.is_some(),
                is_converted,
                may_fill,
            }));
        }
        let is_simple = !conversion.formula.reduces()
            && map.stages.len() == 1
            && operands.iter().all(|(own, _)| own.stages.len() <= 2);
        let is_in_order =
            || operands.iter().flat_map(|(own, _)| &own.stages).all(Stage::is_in_storage_order);
        Some(match (is_simple, exceeds_binding) {
            (true, false) => Self::BeforeOneOp,
            (true, true) if map.last().is_contiguous() && is_in_order() => Self::BeforeGather,
            _ => Self::Alone,
        })
    }
}

impl Certain {
    pub fn sampled(&self) -> Option<Sampled> {
        if let Some(Converted::Sampled(own)) = self.converted { Some(own) } else { None }
    }

    pub fn of(map: &Map, legality: &dyn Legality) -> Self {
        let regularity = match &map.stages[..] {
            [] => return Self::default(),
            _ if map.conversion.is_some() => Regularity::Mapped,
            [only] if map.cast_from.is_none() && only.is_contiguous() => Regularity::Contiguous,
            [only] if map.cast_from.is_none() && only.is_plain() => Regularity::Window,
            _ => Regularity::Mapped,
        };
        let reads: Vec<_> = Binding::read_by(map, map.dtype.bytes(), CHUNK_ALIGNMENT).collect();
        let exceeds_binding = reads.iter().any(|read| !legality.fits_binding(read.size));
        let converted = Converted::of(map, exceeds_binding);
        Self {
            regularity,
            max_stages: map.stages.len(),
            reads,
            exceeds_binding,
            is_view: false,
            converted,
        }
    }
}
