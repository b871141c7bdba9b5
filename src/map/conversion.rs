//! Values that are computed from others: conversions that are more than a move's own cast.
//!
//! A [`Conversion`] stands at the end of a map in place of memory. The map's stages then give an index into its
//! results, and each operand has a map of its own from that index. So moves fuse on both sides of it.

use std::sync::Arc;

use super::{Formula, MAX_MASKS, Map, Mask, Sampler, Stage, Stride};
use crate::types::{DType, Scalar};

/// The maps that a conversion may have: `x`, two coefficients, a sampler's two, and two for each mask.
pub const OPERANDS: usize = 5 + 2 * MAX_MASKS;

#[derive(Clone, Debug, PartialEq)]
pub struct Conversion {
    pub formula: Formula,
    /// For each result, or each block that is written together, the first element that it reads.
    pub x: Map,
    /// Any scale and shift. To decode, the first has no slot, and gives a value's position in its block.
    pub coefficients: [Option<Map>; 2],
    /// Whether `x` has fill values that must be converted. A kernel knows only one kind of fill, so the stages after
    /// the conversion may then have none.
    pub fills_first: bool,
    /// Without one, `x` addresses elements that are read as they are.
    pub sampler: Option<Sampler>,
    /// In the order in which they apply. It has none if it has a sampler.
    pub masks: Vec<Mask>,
}

impl Conversion {
    /// The map of the results. `None` unless the maps of the operands suit a kernel.
    pub fn map(
        formula: Formula,
        x: &Map,
        coefficients: [Option<Map>; 2],
        dtype: DType,
    ) -> Option<Map> {
        if x.sampler().is_some() {
            return Some(Self { coefficients, ..Self::of_samples(formula, x)? }.results(dtype));
        } else if !x.masks().is_empty() {
            return Some(Self { coefficients, ..Self::of_masked(formula, x)? }.results(dtype));
        }
        // A float saturates in a narrow integer, where an address would wrap.
        let saturates = formula == Formula::CAST
            && !x.dtype.is_integer()
            && dtype.is_integer()
            && dtype.size() < 4;
        let counted = x
            .as_addresses()
            .filter(|_| matches!(formula, Formula::Elementwise { .. }) && !saturates);
        let mut x = counted
            .or_else(|| x.as_operand(formula.is_in_f32()))?
            .starts_of(formula.read_together(), Stride::UNIT)?;
        let (fills_first, mut coefficients) =
            (x.can_fill() && !formula.keeps_fills_of(&x), coefficients);
        if let Formula::Decode(format) = formula {
            let extents = [x.stages[0].size(), format.block_len() as i64];
            let [blocks, positions] =
                [0, 1].map(|axis| Stage::coordinate(extents.into_iter(), axis));
            coefficients[0] = Some(Map { stages: vec![positions], ..Map::empty(DType::U8) });
            x = (!fills_first).then(|| x.then(blocks))?;
        }
        Some(Self { formula, coefficients, fills_first, ..Self::cast_of(x) }.results(dtype))
    }

    /// The map whose values are the addresses of a stage.
    pub fn of_addresses(stage: Stage, dtype: DType) -> Map {
        let mut addresses = Map { stages: vec![stage], ..Map::empty(DType::U32) };
        addresses.simplify();
        Self::cast_of(addresses).results(dtype)
    }

    /// Whether its values are the addresses of a stage, as an iota's are.
    pub fn is_iota(&self) -> bool {
        self.formula == Formula::CAST
            && self.x.slot.is_none()
            && self.sampler.is_none()
            && self.masks.is_empty()
            && !self.x.can_fill()
    }

    /// A map that has no conversion, as one that copies its bits or does its cast.
    pub fn of_move(map: &Map) -> Map {
        let bits = match map.dtype.size() {
            1 => DType::U8,
            2 => DType::U16,
            4 => DType::U32,
            _ => DType::U64,
        };
        let (from, to) = map.cast_from.map_or((bits, bits), |from| (from, map.dtype));
        Self::cast_of(Map { dtype: from, cast_from: None, ..map.clone() }).results(to)
    }

    pub(super) fn cast_of(x: Map) -> Self {
        Self {
            formula: Formula::CAST,
            x,
            coefficients: [None, None],
            fills_first: false,
            sampler: None,
            masks: Vec::new(),
        }
    }

    pub(super) fn results(self, dtype: DType) -> Map {
        let stages =
            vec![Stage::linear(0, self.x.stages[0].size() * self.formula.written_together())];
        Map { slot: None, dtype, cast_from: None, conversion: Some(Arc::new(self)), stages }
    }

    pub fn operands(&self) -> impl Iterator<Item = &Map> {
        let sampled = self.sampler.iter().flat_map(|own| own.maps.iter().flatten());
        let masking = self.masks.iter().flat_map(|own| own.other.iter().chain([&own.condition]));
        self.coefficients.iter().flatten().chain([&self.x]).chain(sampled).chain(masking)
    }

    /// How many consecutive elements a kernel may read from each address of the maps that [`through`](Self::through) gives.
    pub fn run_lengths(&self) -> [i64; OPERANDS] {
        let taps = self
            .sampler
            .as_ref()
            .and_then(|own| own.resampling.as_ref())
            .filter(|_| self.x.slot.is_some());
        let mut lengths = [1; OPERANDS];
        lengths[0] = taps.map_or(self.formula.read_together(), |own| own.reach().len());
        // A box has four numbers.
        lengths[4] = 4;
        lengths
    }

    /// Whether a kernel can give its results through these stages.
    pub fn allows(&self, stages: &[Stage]) -> bool {
        let has_lookup = |stages: &[Stage]| stages.iter().any(|stage| stage.lookup.is_some());
        let fills_first = self.fills_first || self.masks.iter().any(|own| own.fills_first);
        !((fills_first || self.formula.reduces()) && stages.iter().any(Stage::can_fill))
            && !(has_lookup(stages) && self.operands().any(|own| has_lookup(&own.stages)))
            && self.in_blocks(stages).is_some()
    }

    /// The stages in units of what is written together.
    pub fn in_blocks(&self, stages: &[Stage]) -> Option<Vec<Stage>> {
        match self.formula.written_together() {
            1 => Some(stages.to_vec()),
            length => stages.iter().map(|stage| stage.in_groups(length)).collect(),
        }
    }

    /// Each of its [`OPERANDS`], from an index into `stages`, which are [`in_blocks`](Self::in_blocks).
    pub fn through(&self, stages: &[Stage]) -> [Option<Map>; OPERANDS] {
        let [positions, boxes] = [0, 1].map(|at| self.sampler.as_ref()?.maps[at].as_ref());
        let [scale, shift] = self.coefficients.each_ref().map(Option::as_ref);
        let coefficient = |own: Option<&Map>| Some(own?.coefficient_through(stages));
        let fixed = [
            Some(self.x.through(stages)),
            coefficient(scale),
            coefficient(shift),
            positions.map(|own| own.through(stages)),
            coefficient(boxes),
        ];
        let masking = self
            .masks
            .iter()
            .flat_map(|own| [Some(own.condition.through(stages)), coefficient(own.other.as_ref())]);
        let mut all = fixed.into_iter().chain(masking);
        std::array::from_fn(|_| all.next().flatten())
    }

    /// The elementwise conversion with no sampler that gives these results through `stages`. Any fill values of those
    /// keep the type of the results.
    pub(super) fn followed_by(&self, stages: &[Stage]) -> Self {
        let coefficient = |own: &Option<Map>| Some(own.as_ref()?.coefficient_through(stages));
        let mask = |own: &Mask| Mask {
            condition: own.condition.through(stages),
            other: coefficient(&own.other),
            ..*own
        };
        Self {
            x: self.x.through(stages),
            coefficients: self.coefficients.each_ref().map(coefficient),
            sampler: None,
            masks: self.masks.iter().map(mask).collect(),
            ..*self
        }
    }
}

impl Map {
    /// An operand's map, from an index into `stages`.
    fn through(&self, stages: &[Stage]) -> Self {
        let mut map = Self { stages: [stages, &self.stages].concat(), conversion: None, ..*self };
        map.simplify();
        map
    }

    /// The same for a coefficient. Where a later stage gives a fill value, `x` says so, and any coefficient will do.
    fn coefficient_through(&self, stages: &[Stage]) -> Self {
        let mut map = self.through(stages);
        if let ([only], false) = (&mut map.stages[..], self.can_fill()) {
            only.drop_idle_fills();
        }
        map
    }

    /// The same values from memory. If their reader `widens` them itself, that may be in a narrower type. `None` if a
    /// cast may have changed them, or they come from any other conversion.
    pub fn as_operand(&self, widens: bool) -> Option<Self> {
        let mut stored = match (self.conversion.as_deref(), self.cast_from) {
            (None, None) => return Some(self.clone()),
            (None, Some(_)) => self.clone().without_cast(),
            (Some(own @ Conversion { formula: Formula::CAST, fills_first: false, .. }), _)
                if own.sampler.is_none() && own.masks.is_empty() =>
            {
                own.x.through(&self.stages)
            }
            _ => return None,
        };
        (widens && self.widens(stored.dtype)).then(|| stored.narrow_fills(self.dtype))??;
        Some(stored)
    }

    /// Gives fill values of the type `wide` the map's own type, if that holds them exactly.
    pub(super) fn narrow_fills(&mut self, wide: DType) -> Option<()> {
        for stage in &mut self.stages {
            stage.fill = Scalar::narrowed(stage.fill, wide, self.dtype)?;
        }
        Some(())
    }

    pub(super) fn addresses_fit_f32(&self) -> bool {
        self.last().span().high <= 1 << f32::MANTISSA_DIGITS
    }

    /// Whether its values are addresses, which its type holds exactly.
    pub(super) fn is_exact_iota(&self) -> bool {
        self.conversion.as_ref().is_some_and(|own| {
            own.is_iota()
                && (self.dtype.is_integer() && self.dtype.size() >= 4
                    || self.dtype == DType::F32 && own.x.addresses_fit_f32())
        })
    }

    /// For such a map, the addresses themselves as u32, which a kernel need not load. Only a zero can be its fill.
    pub(super) fn as_addresses(&self) -> Option<Self> {
        let suits = self.is_exact_iota() && self.stages.iter().all(|stage| stage.fill == 0);
        Some(self.conversion.as_ref().filter(|_| suits)?.x.through(&self.stages))
    }

    pub fn can_fill(&self) -> bool {
        self.stages.iter().any(Stage::can_fill)
    }

    /// For a map that ends in a conversion, the map of each operand from its own index, with how many elements are
    /// read from each address.
    pub fn operands(&self) -> Vec<(Self, i64)> {
        let Some(conversion) = &self.conversion else { return Vec::new() };
        let stages = conversion.in_blocks(&self.stages).unwrap_or_default();
        conversion
            .through(&stages)
            .into_iter()
            .zip(conversion.run_lengths())
            .filter_map(|(map, length)| Some((map?, length)))
            .collect()
    }
}
