//! `select_elements.comp`: `where` and `triangle`, four groups an invocation.

use super::bound::{Bound, Operand};
use crate::map::{Selection, Triangle};
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use crate::types::Scalar;
use glsl::traits::ADVANCES;
use glsl::{converted, select_elements::Constants};

pub fn dispatch(
    whole: &Bound,
    Selection { dtype, value, triangle }: Selection,
    target: &Target,
) -> Dispatch {
    let (bound, quads) = whole.in_groups((whole.dtype.size() <= 4).into(), in_groups);
    let (mut words, converted) = bound.begin(quads, |_| {});
    let [chosen_traits, other_traits] = (bound.coefficients.each_ref())
        .map(|own| bound.traits(own.as_ref().map_or(Traits::NUMBER, |own| own.traits), &mut words));
    // A later cast may have changed the type.
    let cast = || Scalar::from_pattern(value, dtype)?.pattern(bound.dtype).ok();
    words.wide((bound.dtype != dtype).then(cast).flatten().unwrap_or(value) as i64);
    let Triangle { main_diagonal, diagonal, is_upper } = triangle.unwrap_or_default();
    words.push([main_diagonal.into(), diagonal.into(), is_upper.into()]);
    let [chosen_form, other_form] = bound.coefficients.each_ref().map(|own| {
        let form = bound.form_of(own.as_ref());
        own.iter().for_each(|own| words.map(form, &own.map));
        form
    });
    let is_triangle = triangle.is_some();
    let constants =
        Constants { converted, chosen_form, chosen_traits, other_form, other_traits, is_triangle };
    bound.dispatch_lanes(target.pipeline(constants), words, target)
}

/// In a group, each operand has one element, or neighbouring ones.
fn in_groups(mut bound: Bound, length: i64) -> Option<Bound> {
    for Operand { map, traits } in bound.coefficients.iter_mut().flatten().chain([&mut bound.x]) {
        let advancing = || match map.slot {
            None => map.starts_of(length, Stride::UNIT),
            Some(_) => map.in_groups(length).filter(|_| map.dtype.size() <= 4),
        };
        (*map, *traits) = match map.starts_of(length, Stride::ZERO) {
            Some(shared) => (shared, *traits),
            None => (advancing()?, traits.with(ADVANCES)),
        };
    }
    Some(bound)
}

pub fn general_pipeline(
    selection: Selection,
    converted: converted::Constants,
    target: &Target,
) -> PipelineKey {
    let ([chosen_form, other_form], [chosen_traits, other_traits]) =
        ([MapForm::GENERAL; 2], [Traits::ANY; 2]);
    let is_triangle = selection.triangle.is_some();
    target.pipeline(Constants {
        converted,
        chosen_form,
        chosen_traits,
        other_form,
        other_traits,
        is_triangle,
    })
}
