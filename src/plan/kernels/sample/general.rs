//! Which of these kernels a graph may need.

use super::{pipeline, store_constants};
use crate::graph::{Graph, NodeKind};
use crate::map::{Arithmetic, Formula, TexelMemory};
use crate::plan::kernels::convert::GENERAL;
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use glsl::pixel_stores::{self, EACH, TEXELS};
use glsl::{coefficients, sampled::Constants, taps};

/// A general pipeline for each source, arithmetic and destination that fusion may bring together in `graph`.
pub fn general_pipelines(graph: &Graph, target: &Target) -> Vec<PipelineKey> {
    let general = |(samples_image, arithmetic), stores: pixel_stores::Constants| {
        let (form, traits) = (MapForm::GENERAL, Traits::ANY);
        let constants = Constants {
            converted: GENERAL,
            coefficients: coefficients::Constants {
                arithmetic,
                scale_traits: traits,
                shift_traits: traits,
            },
            taps: taps::Constants { read_traits: traits, source_form: form, source_traits: traits },
            pixel_stores: stores,
            scale_form: form,
            shift_form: form,
            position_form: form,
            position_traits: traits,
            box_form: form,
            box_traits: traits,
            sampling: traits,
        };
        pipeline(constants, samples_image, stores.storage_format != 0, target)
    };
    let to_tensor = store_constants(1, EACH, Traits::NUMBER, None);
    let (mut pipelines, spilled) = (Vec::new(), (false, Arithmetic::Cast));
    // For each node, whether its map may sample an image or else a buffer, and with what arithmetic.
    let mut samplers: Vec<Vec<(bool, Arithmetic)>> = Vec::with_capacity(graph.nodes.len());
    let mut arithmetics: Vec<Option<Arithmetic>> = Vec::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        let (mut own, mut arithmetic) = (Vec::new(), None);
        match node.kind {
            NodeKind::ReadTexels { ref memory, .. } => {
                own.push((matches!(memory, TexelMemory::Image(_)), Arithmetic::Cast))
            }
            NodeKind::Resize { x, .. } => {
                own.push(spilled);
                own.extend(samplers[x].iter().filter(|&&other| other == (true, Arithmetic::Cast)));
            }
            NodeKind::Convert {
                x, formula: Formula::Elementwise { arithmetic: next, .. }, ..
            } => {
                let open = samplers[x].iter().filter(|other| other.1 == Arithmetic::Cast);
                (own, arithmetic) = (open.map(|other| (other.0, next)).collect(), Some(next));
            }
            NodeKind::Rearrange { x, .. } | NodeKind::Gather { x, .. } | NodeKind::Cast { x } => {
                (own, arithmetic) = (samplers[x].clone(), arithmetics[x])
            }
            NodeKind::WriteTexels { x, ref conversion, image } => {
                let (channels, format) =
                    (graph.spec(x).shape[2] as i64, image.map(|_| conversion.format));
                let stores = store_constants(channels, TEXELS, Traits::ANY, format);
                let unsampled = arithmetics[x].map(|own| (false, own)).into_iter().chain([spilled]);
                pipelines.extend(
                    samplers[x].iter().copied().chain(unsampled).map(|own| general(own, stores)),
                );
            }
            _ => {}
        }
        pipelines.extend(own.iter().map(|&own| general(own, to_tensor)));
        samplers.push(own);
        arithmetics.push(arithmetic);
    }
    pipelines
}
