//! What every kernel that includes `glsl/common/tile.glsl` needs: whether a move calls for tiles, its bindings, and its
//! first parameters.

use super::affine::Affine;
use super::grid::Grid;
use super::tile::Tile;
use crate::plan::kernels::moves::is_tiny;
use crate::plan::kernels::prelude::*;
use glsl::tile::{Constants, MAX_RANK, MAX_SOURCES};

/// How many axes form the destination's runs, and how many lie outside those.
const RANKS: [[usize; 2]; 5] = [[1, 1], [2, 1], [1, 3], [3, 2], [4, MAX_RANK as usize - 4]];
const BORDERS: [usize; 4] = [0, 1, 2, 4];
/// The bindings that can hold a source. The last two hold indices instead if the move has a look-up.
pub const SOURCE_BINDINGS: [usize; 3] = [0, 2, 3];
const LOOKUP_FORMS: &[Form] =
    &[Form::new(1, 0).with_lookup(1), Form::new(1, ONE_TUPLE).with_lookup(4)];

/// From this length on, a row fills enough of its sectors to be moved by itself.
const LONG_ROW_BYTES: i64 = 64;

/// Whether a kernel that goes along the destination would read the source, and write, in long enough runs.
pub fn is_coalesced(piece: &Move) -> bool {
    let Move { destination, source, unit, .. } = piece;
    let (Some(from), Some(to)) = (source.stages[0].axes.last(), destination.axes.last()) else {
        return true;
    };
    let (is_plain, is_in_order) =
        (source.cast_from.is_none(), source.stages.iter().all(Stage::is_in_storage_order));
    let row = source
        .stages
        .iter()
        .map(|stage| stage.axes.last().filter(|axis| axis.stride == Stride::UNIT));
    let row_bytes =
        row.map(|axis| axis.map_or(1, |axis| axis.extent)).fold(i64::MAX, i64::min) * unit;
    let has_row_kernel =
        source.stages.len() == 1 && (destination.is_contiguous() || from.border.is_none());
    if piece.packed_shape.is_some() {
        is_in_order
    } else if to.stride != Stride::UNIT {
        destination.lookup.is_none()
    } else if *unit == 16 || (!is_plain && *unit > source.dtype.bytes()) {
        row_bytes >= LONG_ROW_BYTES || is_in_order
    } else {
        let is_gathered = from.index_stride == Stride::ZERO && source.lookups().next().is_some();
        let least = if is_gathered {
            16
        } else if *unit >= 4 && is_in_order {
            12
        } else {
            LONG_ROW_BYTES
        };
        is_plain && has_row_kernel && row_bytes >= least
    }
}

pub struct Tiling {
    pub affine: Affine,
    pub bindings: Bindings,
    /// The binding of each source.
    pub numbers: Vec<usize>,
    pub has_pairs: bool,
    pub borders: usize,
    cast: CastTypes,
    keeps_others: bool,
}

impl Tiling {
    /// Takes the moves that [`Affine::of`] does. With `keeps_others`, it writes only the elements that have a source.
    pub fn new(moves: &[Move], keeps_others: bool, target: &Target) -> Option<Self> {
        Self::with_coefficients(moves, &[], keeps_others, target)
    }

    /// The same for a conversion. Its coefficients take the last two bindings, so it can have them or a look-up.
    pub fn with_coefficients(
        moves: &[Move],
        coefficients: &[&Map],
        keeps_others: bool,
        target: &Target,
    ) -> Option<Self> {
        let first = moves.iter().find(|own| own.source.slot.is_some())?;
        if is_tiny(first) || first.last_tuple_wins {
            return None;
        }
        let mut affine = Affine::of(moves, coefficients)
            .filter(|own| own.sources.len() as i64 <= MAX_SOURCES)?;
        let (mut bindings, numbers) = bind(&mut affine, first, target)?;
        for ((map, address), binding) in
            coefficients.iter().zip(&mut affine.coefficients).zip(&mut bindings[2..])
        {
            let read = target.bind(
                map.slot.filter(|_| binding.is_none())?,
                map.last().span(),
                map.dtype.bytes(),
            );
            address.offset -= read.offset as i64 / map.dtype.bytes();
            *binding = Some(read);
        }
        let most_borders = affine.sources.iter().map(|source| source.borders.len()).max()?;
        let borders = BORDERS.into_iter().find(|&count| count >= most_borders)?;
        let has_pairs =
            affine.sources.iter().any(|source| source.address.axes.iter().any(Axis::has_pairs));
        Some(Self {
            affine,
            bindings,
            numbers,
            has_pairs,
            borders,
            cast: CastTypes::of(&first.source),
            keeps_others,
        })
    }

    /// Adds axes of one coordinate, up to the first of [`RANKS`] that has enough.
    pub fn pad_to_form(&mut self, tile: &mut Tile) -> Option<()> {
        let own = [tile.run_rank, tile.steps.len() - tile.run_rank];
        let is_along_places = self.affine.destination.lookup.is_some();
        let fits = |ranks: &[usize; 2]| {
            ranks[0] >= own[0] && ranks[1] >= own[1] && (ranks[0] == 1 || !is_along_places)
        };
        let [run_rank, outer_rank] = RANKS.into_iter().find(fits)?;
        for at in
            (own[0]..run_rank).map(|_| 0).chain((own[1]..outer_rank).map(|_| run_rank + own[1]))
        {
            self.affine.insert_axis(at);
            tile.insert_axis(at);
        }
        Some(())
    }

    /// The parameters for `next_tiles`, and the constants. `None` if there would be too many workgroups.
    pub fn begin(
        &self,
        tile: &Tile,
        grid: &Grid,
        target: &Target,
    ) -> Option<(Parameters, Constants)> {
        let (affine, mut words) = (&self.affine, Parameters::of([grid.workgroups()]));
        grid.write(&mut words, affine, tile);
        let lookup_form =
            affine.indexed().map_or(Form::GENERAL, |stage| write_lookup(&mut words, stage));
        words.linear(&affine.destination, 1, false);
        words.divisor(tile.destination.words);
        words.push(
            [tile.run_rank, tile.run_rank - 1].map(|rank| tile.steps[..rank].iter().product()),
        );
        words.push([grid.step(&affine.destination, affine.unit, tile), affine.fill.into()]);
        let constants = Constants {
            fixed_cast: self.cast,
            unit: affine.unit as u32,
            run_rank: tile.run_rank as u32,
            rank: tile.steps.len() as u32,
            sources: affine.sources.len() as u32,
            borders: self.borders as u32,
            has_pairs: self.has_pairs,
            lookup: affine.lookup as u32,
            lookup_form,
            keeps_others: self.keeps_others,
            is_ragged: tile.is_ragged(affine),
        };
        (grid.workgroups() <= i64::from(target.options.limits.max_workgroups).pow(2))
            .then_some((words, constants))
    }

    /// For `next_inside`.
    pub fn write_borders(&self, words: &mut Parameters, source: usize) {
        let none = (
            Stage::plain(0, vec![Axis::new(1, Stride::ZERO); self.affine.destination.axes.len()]),
            1,
        );
        for (position, length) in self.affine.sources[source]
            .borders
            .iter()
            .chain(std::iter::repeat(&none))
            .take(self.borders)
        {
            words.linear(position, 1, false);
            words.push([*length]);
        }
    }
}

impl Parameters {
    /// A `Linear`, with each number multiplied by `scale`.
    pub fn linear(&mut self, stage: &Stage, scale: i64, has_pairs: bool) {
        self.push([stage.offset * scale]);
        stage.axes.iter().for_each(|axis| self.scaled_stride(axis.stride, scale, has_pairs));
    }

    pub(super) fn scaled_stride(&mut self, stride: Stride, scale: i64, has_pairs: bool) {
        self.push([stride.linear * scale]);
        self.0.extend(has_pairs.then_some((stride.odd * scale) as u32));
    }
}

/// Makes addresses relative to their bindings, and gives the number of each source's.
fn bind(affine: &mut Affine, first: &Move, target: &Target) -> Option<(Bindings, Vec<usize>)> {
    let written = target.bind(first.slot, first.destination.span(), first.unit).for_writing();
    affine.destination.offset -= written.offset as i64 / affine.unit;
    let mut bindings = [None, Some(written), None, target.bind_indices(&mut affine.destination)];
    let mut numbers = Vec::new();
    for source in &affine.sources {
        let read = target.bind(source.slot, source.reach.span(), affine.source_unit);
        let shares = |other: Binding| {
            other.slot == read.slot && other.hull(read).size as i64 <= target.limits.binding_bytes
        };
        let number =
            SOURCE_BINDINGS.into_iter().find(|&number| bindings[number].is_none_or(shares))?;
        bindings[number] = Some(bindings[number].map_or(read, |other| other.hull(read)));
        numbers.push(number);
    }
    for (source, &number) in affine.sources.iter_mut().zip(&numbers) {
        // A run takes in the gaps between its elements, where the destination may lie.
        let read = bindings[number].filter(|read| !read.overlaps(&written))?;
        source.address.offset -= read.offset as i64 / affine.source_unit;
        if let Some(indices) = target.bind_indices(&mut source.reach) {
            source.address.rebase_indices(-(indices.offset as i64));
            bindings[2] = Some(indices);
        }
    }
    Some((bindings, numbers))
}

/// Writes a stage that turns the address of a tuple into its offset, and then the function that gives that address.
fn write_lookup(words: &mut Parameters, indexed: &Stage) -> Form {
    let mut lookup = indexed.lookup.clone();
    let offset = lookup.as_mut().map_or(0, |lookup| std::mem::take(&mut lookup.offset));
    let mut tuples = Stage::plain(
        offset,
        indexed.axes.iter().map(|axis| Axis::new(axis.extent, axis.index_stride)).collect(),
    );
    let mut index_stride = Stride::UNIT;
    if tuples.span().len() == 1 {
        lookup.iter_mut().for_each(|lookup| lookup.offset = offset);
        (tuples.offset, index_stride) = (0, Stride::ZERO);
    }
    let stage = Stage {
        lookup,
        ..Stage::plain(0, vec![Axis { index_stride, ..Axis::new(1, Stride::ZERO) }])
    };
    let form = Form::choose(LOOKUP_FORMS, &stage);
    words.stage(form, &stage);
    words.linear(&tuples, 1, false);
    form
}
