//! A reducing scatter as `glsl/common/updates.glsl` sees it: an address and a value for each element.

use crate::plan::kernels::prelude::*;
use crate::types::{DType, Reduce};
use glsl::updates::Constants;

const ADDRESS_FORMS: &[Form] = &[
    Form::new(1, 0).with_lookup(1),
    Form::new(2, 0).with_lookup(1),
    Form::new(3, PAIRS).with_lookup(1),
    Form::new(2, PAIRS).with_lookup(2),
];
const VALUE_FORMS: &[Form] = &[Form::new(1, 0), Form::new(3, PAIRS)];

pub struct Updates {
    pub addresses: Stage,
    values: Stage,
    /// All but the destination's.
    pub bindings: Bindings,
}

impl Updates {
    /// Cuts a scatter until each part fits a dispatch. `first_address` becomes address 0.
    pub fn split(piece: &Move, first_address: i64, target: &Target) -> Vec<Self> {
        let bind = |Move { destination: mut addresses, source, unit, .. }: Move| {
            let mut values = source.last().clone();
            addresses.offset -= first_address;
            addresses.collapse();
            values.collapse();
            let read = source.slot.map(|slot| target.bind_data(slot, &mut values, unit));
            let bindings = [read, None, None, target.bind_indices(&mut addresses)];
            Self { addresses, values, bindings }
        };
        piece.clone().split(|own| own.cut_for_move(&target.limits)).into_iter().map(bind).collect()
    }

    /// Adds its parameters in the fastest forms that may be used, and gives the pipeline for those.
    pub fn write(
        &self,
        words: &mut Parameters,
        general: Constants,
        pipeline: impl Fn(Constants) -> PipelineKey,
        target: &Target,
    ) -> PipelineKey {
        let (address_form, value_form) =
            (Form::choose(ADDRESS_FORMS, &self.addresses), Form::choose(VALUE_FORMS, &self.values));
        let (constants, pipeline) =
            target.usable(Constants { address_form, value_form, ..general }, general, pipeline);
        words.push([self.addresses.size()]);
        words.stage(constants.address_form, &self.addresses);
        words.stage(constants.value_form, &self.values);
        pipeline
    }
}

pub fn general(dtype: DType, reduction: Reduce) -> Constants {
    Constants { dtype, reduction, address_form: Form::GENERAL, value_form: Form::GENERAL }
}
