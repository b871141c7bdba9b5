//! Moves as copy commands with many regions, one for each contiguous run.

use crate::map::gcd;
use crate::plan::kernels::CopyRegion;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::transfer::{fill, written};

/// A region costs as much as a shader's work on this many bytes.
const REGION_COST_BYTES: i64 = 256;
/// Starting a dispatch costs as much as this many regions.
const DISPATCH_COST_REGIONS: i64 = 256;
const MAX_REGIONS: i64 = 1 << 20;

fn pays(regions: i64, bytes_each: i64) -> bool {
    let loss_each = (REGION_COST_BYTES - bytes_each).max(0);
    regions <= MAX_REGIONS && regions * loss_each <= DISPATCH_COST_REGIONS * REGION_COST_BYTES
}

/// Whether a move has several rows that each cost more as a region than in a shader. Copying those pays only
/// by saving a dispatch, and a table saves that too.
pub fn has_short_rows(piece: &Move) -> bool {
    let from = &piece.source.stages[0];
    let row =
        from.axes.last().filter(|axis| axis.stride == Stride::UNIT).map_or(1, |axis| axis.extent);
    from.size() > row && row * piece.unit < REGION_COST_BYTES
}

/// A copy, after a fill of the whole destination if the move has a border.
pub fn commands(piece: &Move, target: &Target) -> Option<Vec<Command>> {
    let stages = &piece.source.stages;
    let mut patterns = stages.iter().filter(|stage| stage.is_padded()).map(|stage| stage.fill);
    let mut commands = match patterns.next() {
        Some(first) if patterns.all(|other| other == first) => vec![fill(piece, first, target)?],
        Some(_) => return None,
        None => Vec::new(),
    };
    let (regions, to) = match &stages[..] {
        _ if piece.source.lookups().next().is_some() => return None,
        [only] if !only.axes.iter().any(Axis::repeats) => rows(piece)?,
        _ => (traced(piece)?, written(piece)),
    };
    let from = Binding::exact(piece.source.slot?, piece.source.last().span(), piece.unit);
    commands.extend((!regions.is_empty()).then_some(Command::Copy { from, to, regions }));
    Some(commands)
}

/// The rows of a single stage without its constant borders, and the range that they write.
fn rows(Move { slot, destination, source, unit, .. }: &Move) -> Option<(Vec<CopyRegion>, Binding)> {
    let (mut from, mut to) = (source.stages[0].clone(), destination.clone());
    for (at, axis) in source.stages[0].axes.iter().enumerate() {
        if let Some(border) = axis.border {
            from.narrow(at, border.before, border.length);
            to.narrow(at, border.before, border.length);
        }
    }
    let mut axes: Vec<(&Axis, &Axis)> = from.axes.iter().zip(&to.axes).collect();
    let row = axes.pop_if(|(from, to)| from.is_contiguous() && to.is_contiguous());
    let size = row.map_or(1, |(from, _)| from.extent) * unit;
    if !pays(axes.iter().map(|(from, _)| from.extent).product(), size) {
        return None;
    }
    let mut starts = vec![(from.offset, to.offset)];
    for (from, to) in axes {
        let along = |&(read, written): &(i64, i64)| {
            (0..from.extent).map(move |at| (read + from.stride.at(at), written + to.stride.at(at)))
        };
        starts = starts.iter().flat_map(along).collect();
    }
    let bytes = |address: i64| (address * unit) as u64;
    let region = |(from, to)| CopyRegion { from: bytes(from), to: bytes(to), size: size as u64 };
    let written = Binding::exact(*slot, to.span(), *unit).for_writing();
    Some((starts.into_iter().map(region).collect(), written))
}

/// Follows any map on the host, a run of neighbouring elements at a time.
fn traced(piece: &Move) -> Option<Vec<CopyRegion>> {
    let stages = piece.source.stages.iter().chain([&piece.destination]);
    let run = stages.map(Stage::max_widening).fold(0, gcd);
    let mut runs = pays(piece.destination.size() / run, run * piece.unit).then(|| piece.clone())?;
    if !runs.widen_by(run) && (run > 1 || piece.unit == piece.source.dtype.bytes()) {
        return None;
    }
    let (size, mut regions) = (runs.unit as u64, Vec::<CopyRegion>::new());
    for index in 0..runs.destination.size() {
        let from = runs.source.stages.iter().try_fold(index, |index, stage| stage.address(index));
        let Some((from, to)) = from.zip(runs.destination.address(index)) else { continue };
        let (from, to) = (from as u64 * size, to as u64 * size);
        match regions.last_mut() {
            Some(last) if (last.from + last.size, last.to + last.size) == (from, to) => {
                last.size += size
            }
            _ => regions.push(CopyRegion { from, to, size }),
        }
    }
    Some(regions)
}
