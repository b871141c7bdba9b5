//! The closed set of ways in which kernels are specialised.
//!
//! Each kernel lists a few forms. A stage takes the first that can do its work, with axes of length 1 added
//! to reach the form's rank. If none can, it takes the general form, which loops and is slower.

use super::glsl::cast::{ANY_CAST, CAST_TO_SHIFT, NO_CAST};
use super::glsl::stage::{
    DEPTH_SHIFT, ONE_TUPLE, PADS, PAIRS, PLANES, RARE_INDICES, REPEATS, WIDE, WINDOWS,
};
use super::glsl::{self, Constant};
use crate::map::{Axis, Map, Stage, Stride};
use crate::plan::split::Move;
use crate::types::DType;

/// What a stage of a kernel is compiled to do. `glsl/common/stage.glsl` lists the features.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub rank: usize,
    /// The length of an index tuple, or 0 without a look-up.
    pub depth: usize,
    features: i64,
}

impl Form {
    pub const GENERAL: Self = Self::new(0, PADS | PAIRS | REPEATS | WINDOWS);

    pub const fn new(rank: usize, features: i64) -> Self {
        Self { rank, depth: 0, features }
    }

    pub const fn with_lookup(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    pub const fn times(self, stages: usize) -> MapForm {
        MapForm { stages, form: self }
    }

    pub fn choose(forms: &[Self], stage: &Stage) -> Self {
        forms.iter().find_map(|form| form.fitted(stage)).unwrap_or(Self::GENERAL)
    }

    /// This form, with the stage's type of index, if it can do the stage's work.
    fn fitted(self, stage: &Stage) -> Option<Self> {
        let coordinates = stage.lookup.as_ref().map_or(&[][..], |lookup| &lookup.coordinates);
        let has_pairs = stage.axes.iter().any(Axis::has_pairs)
            || coordinates.iter().any(|entry| entry.stride.odd != 0);
        let needs = [
            (PADS, stage.is_padded()),
            (PAIRS, has_pairs),
            (PADS | REPEATS, stage.axes.iter().any(Axis::repeats)),
            (WINDOWS, stage.lookup.as_ref().is_some_and(|lookup| lookup.is_windowed())),
        ];
        let index_type = match stage.lookup.as_ref().map(|lookup| lookup.dtype) {
            None | Some(DType::I32 | DType::U32) => 0,
            Some(DType::I64) => WIDE,
            Some(_) => RARE_INDICES,
        };
        let has_depth = if self.has(ONE_TUPLE) && self.depth > 0 {
            (1..=self.depth).contains(&coordinates.len())
                && stage.axes.iter().all(|axis| axis.index_stride == Stride::ZERO)
        } else {
            coordinates.len() == self.depth
        };
        let fits = stage.axes.len() <= self.rank
            && !(self.has(PLANES) && stage.axes.len() == self.rank && stage.axes[0].has_pairs())
            && has_depth
            && needs.iter().all(|&(features, needed)| !needed || self.has(features));
        fits.then_some(Self { features: self.features | index_type, ..self })
    }

    pub fn fits(self, stage: &Stage) -> bool {
        self.fitted(stage).is_some()
    }

    pub fn is_general(self) -> bool {
        self.rank == 0
    }

    pub fn looks_up(self) -> bool {
        self.is_general() || self.depth > 0
    }

    pub fn has(self, features: i64) -> bool {
        self.features & features == features
    }
}

impl Constant for Form {
    fn bits(self) -> u32 {
        (self.rank | self.depth << DEPTH_SHIFT) as u32 | self.features as u32
    }
}

/// The form of a whole map. Its stages all have `form`, except that only the last has the look-up.
#[derive(Clone, Copy, Debug)]
pub struct MapForm {
    /// With 0, the number of stages is a parameter.
    pub stages: usize,
    pub form: Form,
}

impl MapForm {
    pub const GENERAL: Self = Form::GENERAL.times(0);

    pub fn choose(forms: &[Self], map: &Map) -> Self {
        forms.iter().find_map(|own| own.fitted(map)).unwrap_or(Self::GENERAL)
    }

    /// The first that can do the work of each map, with one type of index.
    pub fn choose_for_all<'a>(forms: &[Self], maps: impl Iterator<Item = &'a Map> + Clone) -> Self {
        let for_all = |&own: &Self| {
            let mut fitted = maps.clone().map(|map| own.fitted(map));
            let first = fitted.next().unwrap_or(Some(own))?;
            fitted.all(|other| other.map(Self::bits) == Some(first.bits())).then_some(first)
        };
        forms.iter().find_map(for_all).unwrap_or(Self::GENERAL)
    }

    fn fitted(self, map: &Map) -> Option<Self> {
        let (last, others) = map.stages.split_last()?;
        let fits = |stage| Form { depth: 0, ..self.form }.fits(stage);
        let form = self
            .form
            .fitted(last)
            .filter(|_| others.len() < self.stages && others.iter().all(fits))?;
        Some(Self { form, ..self })
    }

    /// The constants of `fetch.glsl`. With a `unit` of `None`, the kernel reads that as a parameter.
    pub fn fetch(self, unit: Option<i64>, fixed_cast: CastTypes) -> glsl::fetch::Constants {
        let (stages, fixed_unit) = (self.stages as u32, unit.unwrap_or(0) as u32);
        glsl::fetch::Constants { fixed_unit, fixed_cast, stages, source_form: self.form }
    }

    /// The same for a kernel that is specialised to one move.
    pub fn fetch_for(self, piece: &Move) -> glsl::fetch::Constants {
        self.fetch(Some(piece.unit), CastTypes::of(&piece.source))
    }
}

impl Constant for MapForm {
    fn bits(self) -> u32 {
        self.form.bits() | (self.stages as u32) << glsl::converted::STAGES_SHIFT
    }
}

/// The cast that a move's kernel applies to what it loads.
#[derive(Clone, Copy, Debug)]
pub enum CastTypes {
    None,
    Between(DType, DType),
    /// The kernel reads one of the others as a parameter.
    Any,
}

impl CastTypes {
    pub fn of(map: &Map) -> Self {
        map.cast_from.map_or(Self::None, |from| Self::Between(from, map.dtype))
    }
}

impl Constant for CastTypes {
    fn bits(self) -> u32 {
        match self {
            Self::None => NO_CAST as u32,
            Self::Between(from, to) => from.bits() | to.bits() << CAST_TO_SHIFT,
            Self::Any => ANY_CAST as u32,
        }
    }
}
