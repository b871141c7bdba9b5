//! Values that are computed from others: conversions that are more than a move's own cast.
//!
//! A [`Conversion`] stands at the end of a map in place of memory. The map's stages then give an index into its
//! results, and each operand has a map of its own from that index. So moves fuse on both sides of it.

use std::sync::Arc;

use super::{Map, Sampler, Stage, Stride};
use crate::types::{BlockFormat, DType, Scalar};

/// What is done with an element, its scale and its shift. The shift is a bias or a zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Cast,
    Affine,
    ClampedAffine,
    Quantize,
    Dequantize,
    /// Two clamped affine maps, whose scale and shift apply to sRGB values.
    EncodeThenAffine,
    AffineThenDecode,
}

impl Arithmetic {
    pub fn clamps(self) -> bool {
        matches!(self, Self::ClampedAffine | Self::EncodeThenAffine | Self::AffineThenDecode)
    }
}

/// Takes the first coefficient where `x` holds, and elsewhere the second, or failing that `value`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Selection {
    /// The type of `value`, and of the results before any later cast.
    pub dtype: DType,
    pub value: u64,
    pub triangle: Option<Triangle>,
}

/// `x` then numbers each element's diagonal, and a second coefficient takes the place of `diagonal`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Triangle {
    pub main_diagonal: i32,
    pub diagonal: i32,
    pub is_upper: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Formula {
    Select(Selection),
    /// `numbers` stand in for a scale and a shift that are no tensors. Only a clamp has a use for `range`.
    Elementwise {
        arithmetic: Arithmetic,
        numbers: [f32; 2],
        range: [f32; 2],
    },
    Decode(BlockFormat),
    Encode(BlockFormat),
    /// The largest magnitude among each `length` elements, times `factor`.
    BlockScales {
        length: i64,
        factor: f32,
    },
    /// The elements, quantised by those scales.
    QuantizeBlocks {
        length: i64,
        factor: f32,
    },
}

impl Formula {
    pub const CAST: Self = Self::of(Arithmetic::Cast);

    pub const fn of(arithmetic: Arithmetic) -> Self {
        Self::Elementwise { arithmetic, numbers: [1.0, 0.0], range: [0.0; 2] }
    }

    /// How many consecutive elements of `x` a kernel reads from one address.
    pub fn read_together(self) -> i64 {
        match self {
            Self::Elementwise { .. } | Self::Select(_) => 1,
            Self::Decode(format) => format.block_bytes() as i64,
            Self::Encode(format) => format.block_len() as i64,
            Self::BlockScales { length, .. } | Self::QuantizeBlocks { length, .. } => length,
        }
    }

    /// How many consecutive results it writes at one address.
    pub fn written_together(self) -> i64 {
        match self {
            Self::Encode(format) => format.block_bytes() as i64,
            Self::QuantizeBlocks { length, .. } => length,
            _ => 1,
        }
    }

    /// Whether its kernel works on whole blocks of `x`, and can give nothing else.
    pub fn reduces(self) -> bool {
        !matches!(self, Self::Elementwise { .. } | Self::Select(_) | Self::Decode(_))
    }

    /// Whether its kernel can take `x` and the destination by address.
    pub fn can_take_addresses(self) -> bool {
        matches!(self, Self::Elementwise { .. } | Self::Decode(_))
    }

    /// Whether it works in f32, from the value of `x` rather than its type.
    pub fn is_in_f32(self) -> bool {
        self != Self::CAST
    }

    /// Whether the fill values of `x` are the same after it.
    pub(super) fn keeps_fills_of(self, x: &Map) -> bool {
        (self == Self::CAST || matches!(self, Self::Decode(_)))
            && x.stages.iter().all(|own| own.fill == 0)
    }
}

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
            .or_else(|| x.as_operand(formula))?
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
        Some(Self { formula, x, coefficients, fills_first, sampler: None }.results(dtype))
    }

    /// The map whose values are the addresses of a stage.
    pub fn of_addresses(stage: Stage, dtype: DType) -> Map {
        let mut addresses = Map { stages: vec![stage], ..Map::empty(DType::U32) };
        addresses.simplify();
        Self::cast_of(addresses).results(dtype)
    }

    /// Whether it is one of those.
    pub fn counts(&self) -> bool {
        self.formula == Formula::CAST
            && self.x.slot.is_none()
            && self.sampler.is_none()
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
        }
    }

    pub(super) fn results(self, dtype: DType) -> Map {
        let stages =
            vec![Stage::linear(0, self.x.stages[0].size() * self.formula.written_together())];
        Map { slot: None, dtype, cast_from: None, conversion: Some(Arc::new(self)), stages }
    }

    pub fn operands(&self) -> impl Iterator<Item = &Map> {
        let sampled = self.sampler.iter().flat_map(|own| own.maps.iter().flatten());
        self.coefficients.iter().flatten().chain([&self.x]).chain(sampled)
    }

    /// How many consecutive elements a kernel may read from each address of the maps that [`through`](Self::through) gives.
    pub fn run_lengths(&self) -> [i64; 5] {
        let taps = self
            .sampler
            .as_ref()
            .and_then(|own| own.resampling.as_ref())
            .filter(|_| self.x.slot.is_some());
        [taps.map_or(self.formula.read_together(), |own| own.reach().len()), 1, 1, 1, 4]
    }

    /// Whether a kernel can give its results through these stages.
    pub fn allows(&self, stages: &[Stage]) -> bool {
        let has_lookup = |stages: &[Stage]| stages.iter().any(|stage| stage.lookup.is_some());
        let mut fills = stages.iter().map(|stage| stage.is_masked() || stage.lookup.is_some());
        !((self.fills_first || self.formula.reduces()) && fills.any(|own| own))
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

    /// The maps of `x`, the two coefficients and the sampler's two, from an index into `stages`, which are
    /// [`in_blocks`](Self::in_blocks).
    pub fn through(&self, stages: &[Stage]) -> [Option<Map>; 5] {
        let through = |own: &Map| {
            let mut map = Map { stages: [stages, &own.stages].concat(), conversion: None, ..*own };
            map.simplify();
            map
        };
        let [positions, boxes] = [0, 1].map(|at| self.sampler.as_ref()?.maps[at].as_ref());
        let [scale, shift] = self.coefficients.each_ref().map(Option::as_ref);
        let [scale, shift, boxes] = [scale, shift, boxes].map(|own| {
            let (own, mut map) = own.map(|own| (own, through(own)))?;
            // Where a later stage gives a fill value, `x` says so, and any coefficient will do.
            if let ([only], false) = (&mut map.stages[..], own.can_fill()) {
                only.drop_idle_fills();
            }
            Some(map)
        });
        [Some(through(&self.x)), scale, shift, positions.map(through), boxes]
    }
}

impl Map {
    /// The same values in the type that they are stored in, if `formula` cannot tell the difference. `None` if a cast
    /// may have changed them, or they come from any other conversion.
    pub fn as_operand(&self, formula: Formula) -> Option<Self> {
        let mut stored = match (&self.conversion, self.cast_from) {
            (None, None) => return Some(self.clone()),
            (Some(own), _) if own.counts() => {
                return self.as_addresses().filter(|_| matches!(formula, Formula::Select(_)));
            }
            (None, Some(dtype)) => Self { dtype, cast_from: None, ..self.clone() },
            (Some(own), _)
                if own.formula == Formula::CAST && !own.fills_first && own.sampler.is_none() =>
            {
                own.through(&self.stages)[0].take()?
            }
            _ => return None,
        };
        let (narrow, wide) = (stored.dtype, self.dtype);
        (self.widens(narrow) && formula.is_in_f32()).then_some(())?;
        for stage in stored.stages.iter_mut().filter(|stage| stage.fill != 0) {
            let fill = Scalar::from_pattern(stage.fill, wide)?.pattern(narrow).ok()?;
            (Scalar::from_pattern(fill, narrow)?.pattern(wide) == Ok(stage.fill)).then_some(())?;
            stage.fill = fill;
        }
        Some(stored)
    }

    /// Whether its values are addresses, which its type holds exactly.
    pub(super) fn counts_exactly(&self) -> bool {
        self.conversion.as_ref().is_some_and(|own| {
            own.counts()
                && (self.dtype.is_integer() && self.dtype.size() >= 4
                    || self.dtype == DType::F32 && own.x.last().span().high <= 1 << 24)
        })
    }

    /// For such a map, the addresses themselves as u32, which a kernel need not load. Only a zero can be its fill.
    fn as_addresses(&self) -> Option<Self> {
        let suits = self.counts_exactly() && self.stages.iter().all(|stage| stage.fill == 0);
        self.conversion.as_ref().filter(|_| suits)?.through(&self.stages)[0].take()
    }

    /// The address of every `length`th element, if the addresses in between are `step` apart.
    pub fn starts_of(&self, length: i64, step: Stride) -> Option<Self> {
        let mut map = self.clone();
        let (last, others) = map.stages.split_last_mut()?;
        *last = last.starts_of(length, step)?;
        for stage in others.iter_mut().filter(|_| length > 1) {
            *stage = stage.in_groups(length)?;
        }
        Some(map)
    }

    /// The same map in units of `length` aligned neighbours.
    pub fn in_groups(&self, length: i64) -> Option<Self> {
        let stages =
            self.stages.iter().map(|stage| stage.in_groups(length)).collect::<Option<_>>()?;
        Some(Self { stages, conversion: None, ..*self })
    }

    pub fn can_fill(&self) -> bool {
        self.stages.iter().any(|stage| stage.is_masked() || stage.lookup.is_some())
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

impl Stage {
    /// The stage that gives one coordinate of its index.
    pub fn coordinate(extents: impl Iterator<Item = i64>, axis: usize) -> Self {
        let mut stage = Self::row_major(extents);
        (0..)
            .zip(&mut stage.axes)
            .for_each(|(at, own)| own.stride = Stride::of((at == axis).into()));
        stage
    }

    fn collapsed(&self) -> Self {
        let mut stage = self.clone();
        stage.collapse_fully();
        stage
    }

    /// As [`Map::in_groups`].
    pub fn in_groups(&self, length: i64) -> Option<Self> {
        self.collapsed().widened(length)
    }

    /// As [`Map::starts_of`].
    pub fn starts_of(&self, length: i64, step: Stride) -> Option<Self> {
        if length == 1 {
            return Some(self.clone());
        } else if self.is_constant() {
            return self.widened(length);
        }
        let mut stage = self.collapsed();
        let (starts, run) = stage.axes.pop()?.split(length)?;
        stage.axes.push(starts);
        ((run.stride, run.index_stride) == (step, Stride::ZERO)).then_some(stage)
    }

    /// Drops the borders and the look-up that leave the address as it is.
    pub fn drop_idle_fills(&mut self) {
        if self.is_constant() {
            return;
        }
        self.lookup.take_if(|own| own.coordinates.iter().all(|entry| entry.stride == Stride::ZERO));
        for axis in &mut self.axes {
            axis.index_stride = self.lookup.as_ref().map_or(Stride::ZERO, |_| axis.index_stride);
            axis.border
                .take_if(|_| (axis.stride, axis.index_stride) == (Stride::ZERO, Stride::ZERO));
        }
        self.collapse();
    }
}
