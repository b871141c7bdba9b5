//! The closed set of ways in which kernels are specialised.
//!
//! A stage takes the first listed form that can do its work, and is padded to fit. If none can, it
//! takes the general form, which loops over whatever it is given.

use crate::DType;
use crate::map::{Axis, Map, Stage};

// These bits are also in `glsl/common/stage.glsl`.
pub const MASKS: u32 = 1 << 8;
pub const PAIRS: u32 = 1 << 9;
pub const REPEATS: u32 = 1 << 10;
pub const WINDOWS: u32 = 1 << 11;
const WIDE: u32 = 1 << 12;

/// What a stage of a kernel can do.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub rank: usize,
    depth: usize,
    features: u32,
}

const fn form(rank: usize, features: u32) -> Form {
    Form { rank, depth: 0, features }
}

const fn lookup(rank: usize, depth: usize, features: u32) -> Form {
    Form { rank, depth, features }
}

pub const GENERAL: Form = form(0, MASKS | PAIRS | REPEATS | WINDOWS);

impl Form {
    pub fn choose(forms: &[Self], stage: &Stage) -> Self {
        forms.iter().find_map(|form| form.fitted(stage)).unwrap_or(GENERAL)
    }

    /// This form, with the stage's width of index, if it can do the stage's work.
    fn fitted(self, stage: &Stage) -> Option<Self> {
        let coordinates = stage.lookup.as_ref().map_or(&[][..], |lookup| &lookup.coordinates);
        let has_pairs = stage.axes.iter().any(Axis::has_pairs)
            || coordinates.iter().any(|entry| entry.step.odd != 0);
        let needs = [
            (MASKS, stage.is_masked()),
            (PAIRS, has_pairs),
            (MASKS | REPEATS, stage.axes.iter().any(Axis::repeats)),
            (WINDOWS, stage.lookup.as_ref().is_some_and(|lookup| lookup.is_windowed())),
        ];
        let is_wide = stage.lookup.as_ref().is_some_and(|lookup| lookup.dtype == DType::I64);
        let fits = stage.axes.len() <= self.rank
            && coordinates.len() == self.depth
            && needs.iter().all(|&(features, needed)| !needed || self.has(features));
        fits.then_some(Self { features: self.features | if is_wide { WIDE } else { 0 }, ..self })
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

    pub fn has(self, features: u32) -> bool {
        self.features & features == features
    }

    pub fn bits(self) -> u32 {
        (self.rank | self.depth << 4) as u32 | self.features
    }
}

/// A number of stages, all of one form, though only the last has its look-up. With 0, the number is a
/// parameter.
#[derive(Clone, Copy, Debug)]
pub struct MapForm(pub usize, pub Form);

impl MapForm {
    pub fn choose(forms: &[Self], map: &Map) -> Self {
        let fitted = |&Self(stages, form): &Self| {
            let (last, others) = map.stages.split_last()?;
            let fits = |stage| Form { depth: 0, ..form }.fits(stage);
            let form =
                form.fitted(last).filter(|_| others.len() < stages && others.iter().all(fits))?;
            Some(Self(stages, form))
        };
        forms.iter().find_map(fitted).unwrap_or(Self(0, GENERAL))
    }

    /// The constants of `fetch.glsl`, with the kernel's own among them.
    pub fn constants(self, map: &Map, unit: i64, own: u32) -> [u32; 5] {
        [unit as u32, self.0 as u32, self.1.bits(), own, cast_types(map)]
    }
}

// This and the numbers of the types are also in `glsl/ops/cast.glsl`.
pub const ANY_CAST: u32 = 255;

pub fn cast_types(map: &Map) -> u32 {
    map.cast_from.map_or(0, |from| cast_between(from, map.dtype))
}

pub fn cast_between(from: DType, to: DType) -> u32 {
    let number = |dtype| match dtype {
        DType::F32 => 1,
        DType::F16 => 2,
        DType::BF16 => 3,
        DType::U8 => 4,
        _ => 5,
    };
    number(from) | number(to) << 4
}

pub const LINEAR: &[MapForm] = &[
    MapForm(1, form(3, MASKS)),
    MapForm(1, form(5, MASKS)),
    MapForm(1, form(4, MASKS | PAIRS)),
    MapForm(1, form(3, MASKS | REPEATS)),
    MapForm(1, lookup(2, 1, 0)),
    MapForm(1, lookup(2, 2, 0)),
    MapForm(1, lookup(4, 1, MASKS)),
    MapForm(1, lookup(4, 1, PAIRS)),
    MapForm(1, lookup(3, 2, PAIRS)),
    MapForm(1, lookup(2, 3, PAIRS)),
    MapForm(2, form(4, MASKS)),
    MapForm(2, lookup(3, 1, 0)),
    MapForm(2, lookup(4, 1, MASKS)),
    MapForm(2, form(6, MASKS | PAIRS)),
    MapForm(3, form(5, MASKS | REPEATS)),
];

pub const STRIDED: &[MapForm] = &[
    MapForm(1, form(3, MASKS)),
    MapForm(1, lookup(3, 1, WINDOWS)),
    MapForm(1, lookup(2, 2, WINDOWS)),
];

/// The starts of a strided destination's runs.
pub const RUNS: &[Form] = &[form(2, 0), lookup(1, 1, 0)];

/// The destination of `move_chunks`.
pub const CHUNKS: &[Form] = &[form(3, 0), lookup(2, 1, 0)];

/// The corners of `move_squares`.
pub const SQUARES: &[Form] = &[form(3, 0), form(5, 0)];

/// The map and the runs of any move, and of those in a table that holds only common ones.
pub const ANY_MOVE: (MapForm, Form) = (MapForm(0, GENERAL), GENERAL);
pub const SIMPLE_TABLE: (MapForm, Form) = (MapForm(1, form(4, MASKS)), form(2, 0));

pub const LINEAR_TABLE: &[MapForm] =
    &[MapForm(1, form(2, 0)), MapForm(1, form(3, MASKS)), MapForm(1, form(5, MASKS))];

pub const TEXELS: &[MapForm] = &[
    MapForm(1, form(3, PAIRS)),
    MapForm(1, form(3, MASKS | PAIRS)),
    MapForm(1, form(5, PAIRS)),
    MapForm(1, form(5, MASKS | PAIRS)),
    MapForm(1, lookup(3, 1, PAIRS)),
    MapForm(2, form(3, PAIRS)),
];

/// The planes of `move_blocks`, without a border anywhere and with one.
pub const PLANES: &[Form] = &[form(1, 0), form(3, PAIRS)];
pub const PADDED_PLANES: &[Form] = &[form(1, MASKS), form(3, MASKS | PAIRS)];

pub const ROWS: &[Form] = &[form(1, 0), form(2, 0), form(4, 0)];

pub const PADDED_ROWS: &[Form] = &[form(2, MASKS), form(4, MASKS)];

/// The source of a tiled transpose, and the rows of its destination.
pub const TILE_SOURCES: &[Form] = &[form(4, 0)];
pub const TILE_ROWS: &[Form] = &[form(2, 0)];

/// The index tuples of a scatter or a check.
pub const TUPLES: &[Form] = &[lookup(2, 1, PAIRS), lookup(2, 2, PAIRS)];

/// The rows or the columns of a scatter's updates.
pub const UPDATES: &[Form] = &[form(2, PAIRS)];
