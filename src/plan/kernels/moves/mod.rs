//! The kernels that do a [`Move`]. An invocation writes whole *chunks*: aligned 16 bytes of the destination.

mod borders;
mod move_blocks;
mod move_byte_rows;
mod move_chunks;
mod move_linear;
pub mod move_linear_table;
mod move_long_rows;
mod move_rows;
mod move_strided;
pub mod move_table;
mod move_texels;
mod rows;
mod runs;
pub(super) mod tiles;

use super::prelude::*;
use super::transfer;
use crate::plan::split::Concat;
use tiles::{SOURCE_BINDINGS, Tiling};

/// `None` unless the kernel suits the move.
type MoveKernel = fn(&Move, Bindings, &Target) -> Option<Dispatch>;

/// The kernels for a move that has been bound, in order of preference. Before them
/// come the tuning's kernel for moves that are not coalesced and `move_long_rows`, and after them `move_strided`, which suits any move.
const KERNELS: &[MoveKernel] = &[
    move_blocks::dispatch,
    move_texels::dispatch,
    move_rows::dispatch,
    move_byte_rows::dispatch,
    move_linear::dispatch,
    move_chunks::dispatch,
];

/// Above this, a move's own kernel saves more than a shared dispatch does.
const SMALL_BYTES: i64 = 64 << 10;

/// A smaller move takes less time on the device than tiles take to plan, and does not repay a pipeline of its own.
const MIN_SPECIALISED_BYTES: i64 = 16 << 10;

fn is_tiny(piece: &Move) -> bool {
    !piece.is_cut && piece.destination.size() * piece.unit < MIN_SPECIALISED_BYTES
}

pub(super) fn add(piece: Box<Move>, target: &Target, tasks: &mut Vec<Task>) {
    if piece.is_by_address {
        let footprint = footprint(&piece, target).collect();
        return tasks.push(Task::Move(Box::new(by_address(*piece, target)), footprint));
    }
    let is_small = piece.source.stages[0].size() * piece.unit <= SMALL_BYTES;
    let is_linear = is_small && move_linear_table::suits(&piece, target);
    let waits_for_table = is_linear
        && target.options.merges
        && target.tuning.defers_transfer.is_some_and(|defers| defers(&piece));
    // `split` cuts only a move that is no transfer. Its pieces do not ask again, since together they could need
    // millions of regions.
    if !(waits_for_table || piece.is_cut)
        && let Some(commands) = transfer::commands(&piece, target)
    {
        tasks.extend(commands.into_iter().map(Task::from));
    } else if is_small {
        tasks.push(if is_linear { Task::LinearMove(piece) } else { Task::SmallMove(piece) });
    } else if let Some(parts) = borders::split_off(&piece, target) {
        parts.into_iter().for_each(|part| add(Box::new(part), target, tasks));
    } else {
        let footprint = footprint(&piece, target).collect();
        tasks.push(Task::Move(Box::new(dispatch(*piece, target)), footprint));
    }
}

/// A move in tiles, if it can be one.
pub(super) fn in_tiles(piece: &Move, target: &Target) -> Option<Dispatch> {
    (target.tuning.tiles)(Tiling::new(std::slice::from_ref(piece), false, target)?, target)
}

/// One dispatch for as many operands of a concat as it can bind, if that suits. Otherwise, a move for each.
pub(super) fn add_concat(Concat { padded, parts }: Concat, target: &Target, tasks: &mut Vec<Task>) {
    let pass = |(at, moves): (usize, &[Move])| {
        let dispatch = (target.tuning.tiles)(Tiling::new(moves, at > 0, target)?, target)?;
        target.may_use(&dispatch.pipeline).then(|| dispatch.into())
    };
    let in_passes =
        |each: usize| padded.chunks(each).enumerate().map(pass).collect::<Option<Vec<Task>>>();
    let are_transfers = parts.iter().all(|part| transfer::commands(part, target).is_some());
    // Each further pass goes over the whole destination again, which pays only against short rows.
    let is_short = |part: &Move| {
        part.destination.axes.last().is_some_and(|row| {
            row.stride != Stride::UNIT || row.extent * part.unit < tiles::SECTOR_BYTES
        })
    };
    let several = || {
        (padded.len() > SOURCE_BINDINGS.len() && parts.iter().all(is_short))
            .then(|| in_passes(SOURCE_BINDINGS.len()))?
    };
    match (!are_transfers).then(|| in_passes(padded.len()).or_else(several)).flatten() {
        Some(passes) => tasks.extend(passes),
        None => parts.into_iter().for_each(|part| add(Box::new(part), target, tasks)),
    }
}

/// The ranges by which a move is ordered among other tasks. Its write is not widened to a binding, so that
/// moves into neighbouring bytes can share a dispatch. They merge a shared word atomically.
pub(super) fn footprint(piece: &Move, target: &Target) -> impl Iterator<Item = Binding> {
    let alignment = target.limits.alignment;
    let indices = Binding::of_indices(&piece.destination, alignment);
    let reads = Binding::read_by(&piece.source, piece.unit, alignment);
    reads.chain(indices).chain([transfer::written(piece)])
}

/// A dispatch that does nothing but this move.
pub fn dispatch(piece: Move, target: &Target) -> Dispatch {
    let spare = target.compiled.map(|_| piece.clone());
    let fastest = fastest(piece, target);
    match spare.filter(|_| !target.may_use(&fastest.pipeline)) {
        Some(piece) => move_strided::general_dispatch(piece, target),
        None => fastest,
    }
}

fn by_address(whole: Move, target: &Target) -> Dispatch {
    let bound = || {
        let mut piece = whole.clone();
        let bindings = bind(&mut piece, target);
        let specialised = [move_linear::dispatch, move_chunks::dispatch]
            .iter()
            .find_map(|kernel| kernel(&piece, bindings, target));
        specialised.unwrap_or_else(|| move_strided::dispatch(piece, bindings, target))
    };
    // Unaligned rows are counted in signed bytes, which do not reach that far.
    let in_rows = (whole.unit == 16 && whole.source.reads_data())
        .then(|| move_long_rows::dispatch(&whole, target));
    let fastest = in_rows.flatten().unwrap_or_else(bound).by_address();
    if target.may_use(&fastest.pipeline) {
        fastest
    } else {
        move_strided::general_dispatch(whole, target).by_address()
    }
}

fn fastest(mut piece: Move, target: &Target) -> Dispatch {
    // These come before `bind`, which collapses each side separately and so loses their common axes.
    let unbound = || {
        let tiled =
            (!tiles::is_coalesced(&piece)).then(|| (target.tuning.uncoalesced)(&piece, target));
        tiled.flatten().or_else(|| move_long_rows::dispatch(&piece, target))
    };
    // The source of a piece that lies in a border has not been cut to fit a binding.
    if let Some(dispatch) = piece.source.reads_data().then(unbound).flatten() {
        return dispatch;
    }
    let bindings = bind(&mut piece, target);
    let specialised = KERNELS.iter().find_map(|kernel| kernel(&piece, bindings, target));
    specialised.unwrap_or_else(|| move_strided::dispatch(piece, bindings, target))
}

pub(super) fn general_pipelines(target: &Target) -> [PipelineKey; 2] {
    [move_strided::general_pipeline(target), move_table::pipeline(runs::RunsForm::GENERAL)]
}

/// Gives each side its fewest axes, and makes its addresses relative to its binding.
pub fn bind(Move { slot, destination, source, unit, .. }: &mut Move, target: &Target) -> Bindings {
    destination.collapse();
    source.simplify();
    source.stages.iter_mut().for_each(Stage::collapse_fully);
    let source_unit = source.source_bytes(*unit);
    let last = source.slot.zip(source.stages.last_mut());
    [
        last.map(|(slot, last)| target.bind_data(slot, last, source_unit)),
        Some(target.bind_data(*slot, destination, *unit).for_writing()),
        source.stages.iter_mut().find_map(|stage| target.bind_indices(stage)),
        target.bind_indices(destination),
    ]
}

/// Whether a bound move writes every byte of consecutive chunks, so that its kernel needs no mask.
fn fills_chunks(piece: &Move, bindings: Bindings, target: &Target) -> bool {
    let start = Span::at(bindings[1].map_or(0, |binding| binding.offset as i64) / piece.unit);
    let mut lookups = piece.source.lookups().flat_map(|stage| &stage.lookup);
    piece.destination.is_contiguous()
        && target.slots.is_in_chunks(piece.slot, piece.destination.span().plus(start), piece.unit)
        && !lookups.any(|lookup| lookup.is_windowed())
}

/// The last word that a kernel may load from a binding.
pub(super) fn last_word(binding: Binding) -> i64 {
    binding.size as i64 / 4 - 1
}

pub(super) fn chunks(bytes: i64) -> i64 {
    (bytes + 15) / 16
}

/// The most chunks that a run of `length` units touches, if it starts a multiple of `spacing` from `offset`.
fn max_chunks(offset: i64, spacing: i64, length: i64, unit: i64) -> i64 {
    let per_chunk = 16 / unit;
    let period = 1 << (spacing | per_chunk).trailing_zeros();
    chunks((offset.rem_euclid(period) + per_chunk - period + length) * unit)
}
