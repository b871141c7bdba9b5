//! `quantize_with_scales.comp`: the elements and the scales of the same blocks, which it reads only once.

use super::bound::Bound;
use super::quantize_blocks::describe;
use crate::map::Formula;
use crate::plan::kernels::prelude::*;
use crate::plan::split::ConvertedMove;
use glsl::block_scales::WORKGROUP_SIZE;
use glsl::quantize_with_scales::Constants;

/// One dispatch for two writes that follow each other, if they are those.
pub fn dispatch(mut pieces: [&ConvertedMove; 2], target: &Target) -> Option<Dispatch> {
    pieces.sort_by_key(|own| matches!(own.conversion.formula, Formula::BlockScales { .. }));
    let Formula::QuantizeBlocks { length, factor } = pieces[0].conversion.formula else {
        return None;
    };
    (pieces[1].conversion.formula == Formula::BlockScales { length, factor }).then_some(())?;
    let [elements, scales] = pieces.map(|own| Bound::new(own.clone(), target));
    let [x, written, indices, spare] = elements.bindings;
    let bindings = [x, written, indices, scales.bindings[1]];
    let all = || bindings.iter().flatten().enumerate();
    let suits = elements.x.map == scales.x.map
        && elements.live == scales.live
        && [x, indices, spare, None] == [0, 2, 3, 3].map(|at| scales.bindings[at])
        && all().all(|(at, own)| {
            !own.writes || all().all(|(other_at, other)| at == other_at || !own.overlaps(other))
        });

    let (mut words, converted, each) = suits.then(|| describe(&elements, length, factor, false))?;
    scales.write_destination(&mut words);
    let pipeline = PipelineKey::new(
        Constants { converted, scales_form: scales.destination_form() },
        WORKGROUP_SIZE as u32,
    );
    target
        .may_use(&pipeline)
        .then(|| Bound { bindings, ..elements }.dispatch(pipeline, words, each, target))
}
