//! Writes of only the live part of a value.
//!
//! Each is a conversion, if only one that copies bits, since those kernels can all count their results through a
//! [`LiveBox`]. For that the results must stay in row-major order, and a piece must be a box too.

use super::conversion::{self, ConvertedMove};
use super::{Move, Piece, Splitter};
use crate::graph::{Compact, Expr, LiveBox};
use crate::map::{Conversion, Map, Stage, View};
use crate::plan::fuse::LiveWrite;

/// What a kernel needs to follow a write's lengths.
#[derive(Clone, Debug, PartialEq)]
pub struct Live {
    pub results: LiveBox,
    pub compact: Option<Compact>,
}

pub fn split(splitter: &mut Splitter, mut write: LiveWrite) {
    // Any source can be read from dense scratch, and a compact side fits a binding.
    let pieces = pieces(splitter, &write).or_else(|_| {
        write.source = through_scratch(splitter, &write);
        pieces(splitter, &write)
    });
    for piece in pieces.expect("a dense source can be cut") {
        if !is_along_rows(&piece) {
            let count = piece.live.iter().map(|own| own.results.count()).next().unwrap_or_default();
            splitter.slots.words.get_mut().add_waste(count * piece.dtype.bytes());
        }
        splitter.push(Piece::Convert(Box::new(piece)));
    }
}

fn is_along_rows(piece: &ConvertedMove) -> bool {
    let together =
        piece.conversion.formula.read_together().max(piece.conversion.formula.written_together());
    let is_in_rows = |stage: &Stage| {
        let innermost = stage.axes.iter().rfind(|axis| axis.extent > 1);
        innermost.is_none_or(|axis| axis.stride.linear.abs() <= together)
    };
    piece.x.stages.iter().chain([&piece.destination]).all(is_in_rows)
}

/// Computes the source into dense scratch: its live part if that can be done, and otherwise all of it.
fn through_scratch(splitter: &mut Splitter, write: &LiveWrite) -> Map {
    let (dtype, size) = (write.source.dtype, write.source.stages[0].size());
    let slot = splitter.slots.new_scratch(size * dtype.bytes());
    let copy = View { slot, dtype, stage: Stage::linear(0, size), is_whole_packed: false };
    let live =
        LiveWrite { slot, destination: Stage::dense(&write.shape), compact: None, ..write.clone() };
    match (write.compact == Some(Compact::Destination)).then(|| pieces(splitter, &live)) {
        Some(Ok(_)) => split(splitter, live),
        _ => {
            splitter.slots.words.get_mut().add_waste((size * dtype.bytes()).into());
            splitter.write(copy.clone(), write.source.clone());
        }
    }
    Map::read(&copy)
}

/// The source must first go through scratch.
#[derive(Debug)]
struct Unsuited;

fn pieces(splitter: &Splitter, write: &LiveWrite) -> Result<Vec<ConvertedMove>, Unsuited> {
    let (shape, limits) = (&write.shape, &splitter.limits);
    let is_plain = write.source.conversion.is_none();
    let together = write.source.conversion.as_ref().map_or(1, |own| own.formula.written_together());
    let is_in_blocks = |(live, &whole): (&Expr, &usize)| {
        live.known_divisor() % together == 0 && whole as i64 % together == 0
    };
    if write.source.sampler().is_some()
        || !write.extents.iter().zip(shape).next_back().is_some_and(is_in_blocks)
    {
        return Err(Unsuited);
    }
    let (mut pending, mut pieces) = (vec![(vec![0; shape.len()], shape.clone())], Vec::new());
    while let Some((start, size)) = pending.pop() {
        let (to, source) = match size == *shape {
            true => (write.destination.clone(), write.source.clone()),
            false => {
                let window = Stage::dense(shape).window(&start, &size);
                (write.destination.window(&start, &size), write.source.clone().then(window))
            }
        };
        let source =
            if source.conversion.is_none() { Conversion::of_move(&source) } else { source };
        let (mut to, blocks) = conversion::blocks_of(&to, &source).ok_or(Unsuited)?;
        to.collapse();
        let can_cut = conversion::can_split_anyhow(&source, limits)
            || (is_plain && write.source.stages.len() == 1)
            || size != *shape
            || conversion::lines_up(&to, &blocks, limits);
        let mut whole =
            can_cut.then(|| Move::along(write.slot, to, blocks, true)).ok_or(Unsuited)?;
        whole.collapse();

        match conversion::windows(splitter, &whole) {
            Ok(windows) => {
                let part = |axis: usize| match size[axis] == shape[axis] {
                    true => write.extents[axis].clone(),
                    false => {
                        (&write.extents[axis] - start[axis] as i64).clamp(0, size[axis] as i64)
                    }
                };
                let results = LiveBox::new(&Vec::from_iter((0..shape.len()).map(part)), &size);
                let live = Live {
                    results: results.in_groups(together).ok_or(Unsuited)?,
                    compact: write.compact,
                };
                pieces.extend(
                    windows
                        .into_iter()
                        .map(|own| ConvertedMove { live: Some(live.clone()), ..own }),
                );
            }
            Err(_) if write.compact.is_some() => return Err(Unsuited),
            Err(position) => {
                let (axis, at) = axis_of(&size, (position * together) as usize).ok_or(Unsuited)?;
                let (mut before, mut after) = ((start.clone(), size.clone()), (start, size));
                (before.1[axis], after.0[axis], after.1[axis]) =
                    (at, after.0[axis] + at, after.1[axis] - at);
                pending.extend([after, before]);
            }
        }
    }
    Ok(pieces)
}

/// The outermost axis along which a row-major position is not 0, and its coordinate there.
fn axis_of(shape: &[usize], position: usize) -> Option<(usize, usize)> {
    let mut inner: usize = shape.iter().product();
    let coordinates = shape.iter().map(|&extent| {
        inner /= extent;
        position / inner % extent
    });
    coordinates.enumerate().find(|&(_, at)| at > 0)
}
