//! A conversion as `glsl/common/converted.glsl` sees it: its bindings, and each operand's traits and map.

use super::live_box;
use crate::map::Sampler;
use crate::plan::kernels::interface::Traits;
use crate::plan::kernels::prelude::*;
use crate::plan::split::{ConvertedMove, Live, share_bindings};
use crate::types::DType;
use glsl::Constant;
use glsl::converted::Constants;
use glsl::traits::{COUNTS, DATA_IN_FOURTH, DATA_IN_THIRD, FILLS_FIRST, INDICES_IN_FOURTH};

const OPERAND_FORMS: &[MapForm] = &[
    Form::new(2, 0).times(1),
    Form::new(3, 0).with_lookup(1).times(1),
    Form::new(4, PADS).times(1),
    Form::new(5, PADS).with_lookup(1).times(1),
    Form::new(4, PADS).times(2),
];
const DESTINATION_FORMS: &[Form] = &[
    Form::new(1, 0),
    Form::new(4, 0),
    Form::new(3, 0).with_lookup(1),
    Form::new(3, 0).with_lookup(2),
    Form::new(3, ONE_TUPLE).with_lookup(4),
];

pub const GENERAL: Constants = Constants {
    destination_form: Form::GENERAL,
    destination_traits: Traits::ANY,
    x_form: MapForm::GENERAL,
    x_traits: Traits::ANY,
    quads: 0,
    is_live: false,
};

#[derive(Clone)]
pub struct Operand {
    pub map: Map,
    pub traits: Traits,
}

/// Its addresses are relative to its bindings.
#[derive(Clone)]
pub struct Bound {
    pub bindings: Bindings,
    pub destination: Stage,
    pub dtype: DType,
    pub destination_traits: Traits,
    pub x: Operand,
    pub coefficients: [Option<Operand>; 2],
    /// Those of a resize: where each result lies, its box, and the map of a source that is not strided.
    pub positions: Option<Operand>,
    pub boxes: Option<Operand>,
    pub source: Option<Operand>,
    /// Each mask's condition and its other operand.
    pub masks: Vec<[Option<Operand>; 2]>,
    /// How many tuples may have the same destination as an earlier one, of which only the last writes.
    pub later_tuples: i64,
    /// Whether it must use the general pipeline, because a run may not compile a faster one.
    pub is_general: bool,
    pub live: Option<Live>,
    pub is_by_address: bool,
}

impl Bound {
    pub fn new(piece: ConvertedMove, target: &Target) -> Self {
        let ConvertedMove {
            slot,
            mut destination,
            dtype,
            conversion,
            x,
            coefficients,
            sampled,
            masks,
            last_tuple_wins,
            live,
            is_by_address,
        } = piece;
        let tuples: i64 = destination
            .axes
            .iter()
            .filter(|axis| axis.is_over_tuples())
            .map(|axis| axis.extent)
            .product();
        destination.collapse();
        let operand = |mut map: Map| {
            map.stages.iter_mut().for_each(Stage::collapse_fully);
            let counts = map.slot.is_none() && conversion.sampler.is_none();
            Operand { traits: Traits::of(map.dtype).with_each([(COUNTS, counts)]), map }
        };
        let (mut x, coefficients) = (operand(x), coefficients.map(|own| own.map(operand)));
        let ([positions, boxes], sampler) =
            (sampled.map(|own| own.map(operand)), conversion.sampler.as_ref());
        let mut source = sampler.and_then(Sampler::source).cloned().map(operand);
        if let ([only], Some(_)) = (&mut x.map.stages[..], &positions) {
            only.drop_idle_fills();
        }
        x.traits = x.traits.with_each([(FILLS_FIRST, conversion.fills_first)]);
        let mut masks =
            Vec::from_iter(masks.into_iter().map(|both| both.map(|own| own.map(operand))));
        for (condition, mask) in
            masks.iter_mut().flat_map(|both| &mut both[0]).zip(&conversion.masks)
        {
            condition.traits = condition.traits.with_each([(FILLS_FIRST, mask.fills_first)]);
        }

        let bind = |slot, stage: &mut Stage, unit: i64, length| {
            let binding = target.bind(slot, stage.span().in_runs_of(length), unit);
            stage.offset -= binding.offset as i64 / unit;
            binding
        };
        let formula = conversion.formula;
        let [together, ..] = conversion.run_lengths();
        let mut texels = sampler.into_iter().flat_map(Sampler::whole_operands).last();
        let data = [
            (Some(&mut x.map), together),
            (source.as_mut().map(|own| &mut own.map), 1),
            (texels.as_mut(), 1),
        ];
        let read = data.into_iter().find_map(|(map, length)| {
            let Map { slot, dtype, stages, .. } = map?;
            Some(bind((*slot)?, stages.last_mut()?, dtype.bytes(), length))
        });
        let written = bind(slot, &mut destination, dtype.bytes(), formula.written_together());
        let mut bound = Self {
            bindings: [read, Some(written.for_writing()), None, None],
            destination,
            dtype,
            destination_traits: Traits::of(dtype),
            x,
            coefficients,
            positions,
            boxes,
            source,
            masks,
            later_tuples: if last_tuple_wins { tuples - 1 } else { 0 },
            is_general: false,
            is_by_address,
            live,
        };
        bound.bind_spare_bindings(target);
        bound
    }

    /// Shares the last two bindings among the coefficients, the masks' operands and all indices.
    fn bind_spare_bindings(&mut self, target: &Target) {
        let mut exact = Vec::new();
        self.visit_spare_ranges(
            |range| {
                exact.push(range);
                (0, range.offset)
            },
            false,
        );
        let bytes = |own: Binding| Span { low: own.offset as i64, high: own.end() as i64 - 1 };
        let aligned: Vec<_> = exact
            .iter()
            .map(|&own| Binding::aligned(own.slot, bytes(own), 1, target.limits.alignment))
            .collect();
        let numbers = share_bindings(&aligned, &target.limits).expect("fusion has counted them");
        let shared = [0, 1].map(|number| {
            let own = exact
                .iter()
                .zip(&numbers)
                .filter(|(_, own)| **own == number)
                .map(|(range, _)| *range);
            own.reduce(Binding::hull).map(|hull| target.bind(hull.slot, bytes(hull), 1))
        });
        self.bindings[2..].copy_from_slice(&shared);
        let mut numbers = numbers.into_iter();
        self.visit_spare_ranges(
            |_| {
                let number = numbers.next().unwrap_or(0);
                (number, shared[number].map_or(0, |own| own.offset))
            },
            true,
        );
    }

    /// Calls `place` with the bytes of each coefficient and index tensor. With `rebases`, `place` gives the number of
    /// their binding and its first byte, and their addresses become relative to that.
    fn visit_spare_ranges(
        &mut self,
        mut place: impl FnMut(Binding) -> (usize, u64),
        rebases: bool,
    ) {
        let mut stages =
            vec![(&mut self.destination_traits, std::slice::from_mut(&mut self.destination), None)];
        let unbound = [Some(&mut self.x), self.positions.as_mut(), self.source.as_mut()];
        for Operand { map, traits } in unbound.into_iter().flatten() {
            stages.push((traits, &mut map.stages, None));
        }
        let coefficients = self.coefficients.iter_mut().chain(self.masks.as_flattened_mut());
        let coefficients = coefficients.flatten().map(|own| (own, 1));
        for (Operand { map, traits }, length) in
            coefficients.chain(self.boxes.as_mut().map(|own| (own, 4)))
        {
            stages.push((
                traits,
                &mut map.stages,
                map.slot.map(|slot| (slot, map.dtype.bytes(), length)),
            ));
        }
        for (traits, stages, data) in stages {
            if let Some(((slot, unit, length), last)) = data.zip(stages.last_mut()) {
                let (number, start) =
                    place(Binding::exact(slot, last.span().in_runs_of(length), unit));
                if rebases {
                    last.offset -= start as i64 / unit;
                    *traits = traits.with([DATA_IN_THIRD, DATA_IN_FOURTH][number]);
                }
            }
            for stage in stages {
                let Some((span, lookup)) = stage.index_span().zip(stage.lookup.as_ref()) else {
                    continue;
                };
                let (number, start) =
                    place(Binding::exact(lookup.slot, span, lookup.dtype.bytes()));
                if rebases {
                    stage.rebase_indices(-(start as i64));
                    *traits = traits.with([0, INDICES_IN_FOURTH][number]);
                }
            }
        }
    }

    /// The operands whose maps begin at the index of a result, in the order that a sampling kernel reads them.
    pub fn mapped(&self) -> impl Iterator<Item = &Operand> {
        let others = [&self.positions, &self.boxes].into_iter().chain(&self.coefficients);
        [&self.x].into_iter().chain(others.flatten())
    }

    pub fn mapped_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let others =
            [&mut self.positions, &mut self.boxes].into_iter().chain(&mut self.coefficients);
        [&mut self.x].into_iter().chain(others.flatten())
    }

    pub fn form_of(&self, operand: Option<&Operand>) -> MapForm {
        self.form_of_all(operand.into_iter())
    }

    pub fn form_of_all<'a>(&self, operands: impl Iterator<Item = &'a Operand> + Clone) -> MapForm {
        match self.is_general {
            true => MapForm::GENERAL,
            false => MapForm::choose_for_all(OPERAND_FORMS, operands.map(|own| &own.map)),
        }
    }

    /// Adds an operand's map, if there is one, to the parameters, and gives its form.
    pub fn write_map(&self, operand: Option<&Operand>, words: &mut Parameters) -> MapForm {
        let form = self.form_of(operand);
        operand.into_iter().for_each(|own| words.map(form, &own.map));
        form
    }

    /// The constant for an operand's traits. Where that leaves them open, it adds them to the parameters.
    pub fn traits(&self, traits: Traits, words: &mut Parameters) -> Traits {
        words.0.extend(self.is_general.then(|| traits.bits()));
        if self.is_general { Traits::ANY } else { traits }
    }

    /// Begins the parameters, for a kernel that reads its `own` after the traits and before the maps.
    pub fn begin(&self, quads: i64, own: impl FnOnce(&mut Parameters)) -> (Parameters, Constants) {
        let mut words = Parameters::of([]);
        let constants = Constants {
            destination_form: self.destination_form(),
            destination_traits: self.traits(self.destination_traits, &mut words),
            x_form: self.form_of(Some(&self.x)),
            x_traits: self.traits(self.x.traits, &mut words),
            quads: quads as u32,
            is_live: self.live.is_some(),
        };
        own(&mut words);
        self.write_destination(&mut words);
        words.map(constants.x_form, &self.x.map);
        (words, constants)
    }

    pub fn destination_form(&self) -> Form {
        if self.is_general {
            Form::GENERAL
        } else {
            Form::choose(DESTINATION_FORMS, &self.destination)
        }
    }

    /// For `follow_destination`.
    pub fn write_destination(&self, words: &mut Parameters) {
        self.write_destination_as(self.destination_form(), words);
    }

    pub fn write_destination_as(&self, form: Form, words: &mut Parameters) {
        let size = self.destination.size();
        words.push([size]);
        if form.looks_up() {
            words.push([size / (self.later_tuples + 1), self.later_tuples]);
        }
        words.stage(form, &self.destination);
    }

    /// The longest groups of at most `most` quads that `grouped` accepts, and their quads. Failing that, itself and 0.
    pub fn in_groups(&self, most: i64, grouped: impl Fn(Self, i64) -> Option<Self>) -> (Self, i64) {
        let attempt = |quads: i64| {
            let destination = self.destination.in_groups(4 * quads)?;
            let live = match &self.live {
                Some(own) => Some(Live { results: own.results.in_groups(4 * quads)?, ..*own }),
                None => None,
            };
            Some((grouped(Self { destination, live, ..self.clone() }, 4 * quads)?, quads))
        };
        let found = (1..=most).rev().filter(|_| !self.is_general).find_map(attempt);
        found.unwrap_or_else(|| (self.clone(), 0))
    }

    /// A dispatch in which each workgroup takes `each` results.
    pub fn dispatch(
        &self,
        pipeline: PipelineKey,
        words: Parameters,
        each: i64,
        target: &Target,
    ) -> Dispatch {
        let workgroups = div_ceil(self.destination.size(), each);
        let mut dispatch =
            target.dispatch(pipeline, self.bindings, words, workgroups * pipeline.workgroup_size());
        if self.is_by_address {
            dispatch = dispatch.by_address();
        }
        self.live.iter().for_each(|live| live_box::follow(&mut dispatch, live, each, target));
        dispatch
    }

    /// The same where each of an invocation's four lanes has a result.
    pub fn dispatch_lanes(
        &self,
        pipeline: PipelineKey,
        words: Parameters,
        target: &Target,
    ) -> Dispatch {
        self.dispatch(pipeline, words, 4 * pipeline.workgroup_size(), target)
    }
}

/// Whether all of a stage's addresses are multiples of `length`.
pub fn is_aligned(stage: &Stage, length: i64) -> bool {
    stage.offset % length == 0 && stage.stride_gcd() % length == 0
}
