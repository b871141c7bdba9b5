//! The third pass: [`Pieces`] to [`Tasks`], by choosing a kernel or a transfer command for each.
//!
//! Each shader in `glsl/kernels` has a file of the same name here, which says when the kernel suits and
//! writes its parameters.

pub mod calls;
pub mod checks;
mod command;
mod convert;
mod general;
mod interface;
mod lengths;
pub mod moves;
mod prelude;
mod sample;
mod scan_blocks;
pub mod scatter;
mod select;
mod software;
mod sort;
mod table;
mod target;
pub mod transfer;
mod tuning;

pub use command::{
    AddressPlace, Bindings, Command, CopyRegion, Dispatch, ImageBarrier, ImageBinding, Indirect,
};
pub use general::{general_pipelines, pipelines_by_address};
pub use interface::glsl::Shader;
pub use interface::{
    ConstantType, OVERFLOW_BYTES, PUSHED_WORDS, Parameters, PipelineKey, measures_arrays,
};
pub use table::{Row, Table};
pub use target::{Compiled, Target};

use crate::graph::{Callee, Routine};
use crate::plan::fuse::{Note, NoteId};
use crate::plan::ir::Binding;
use crate::plan::split::{IndexCheck, Move, Piece, Pieces, Verdict};

pub struct Tasks {
    pub list: Vec<(Task, NoteId)>,
    pub notes: Vec<Note>,
    pub verdicts: Vec<Verdict>,
}

/// Work whose place in the plan is still open.
///
/// A small task keeps its piece, because it usually becomes a row of a table kernel that it shares with
/// others of its level. Only one that finds no others needs the parameters of a dispatch of its own.
#[derive(Debug)]
pub enum Task {
    Command(Box<Command>),
    /// A move's dispatch, and the move's [`footprint`](moves::footprint).
    Move(Box<Dispatch>, Vec<Binding>),
    SmallMove(Box<Move>),
    /// A small move that suits `move_linear_table`.
    LinearMove(Box<Move>),
    SmallCheck(Box<IndexCheck>),
}

impl Task {
    fn pipeline(&self) -> Option<&PipelineKey> {
        if let Self::Command(command) = self { command.pipeline() } else { None }
    }

    pub fn images(&self) -> impl Iterator<Item = ImageBinding> {
        let command = if let Self::Command(command) = self { Some(command) } else { None };
        command.into_iter().flat_map(|own| own.images())
    }

    /// Adds the ranges that decide what the task must wait for.
    pub fn add_accesses(&self, target: &Target, accesses: &mut Vec<Binding>) {
        match self {
            Self::Command(command) => accesses.extend(command.bindings()),
            Self::Move(_, footprint) => accesses.extend(footprint),
            Self::SmallMove(piece) | Self::LinearMove(piece) => {
                moves::footprint(piece, target).for_each(|access| accesses.push(access));
            }
            Self::SmallCheck(check) => {
                let indices = Binding::of_indices(&check.tuples, target.limits.alignment);
                accesses.extend([check.verdict].into_iter().chain(indices));
            }
        }
    }
}

impl From<Command> for Task {
    fn from(command: Command) -> Self {
        Self::Command(Box::new(command))
    }
}

impl From<Dispatch> for Task {
    fn from(dispatch: Dispatch) -> Self {
        Command::Dispatch(dispatch).into()
    }
}

pub fn choose(Pieces { list: pieces, mut notes, verdicts }: Pieces, target: &mut Target) -> Tasks {
    let (mut list, mut tasks) = (Vec::with_capacity(pieces.len()), Vec::new());
    let (mut pieces, mut loads) = (pieces.into_iter(), Vec::new());
    while let Some((piece, note)) = pieces.next() {
        match piece {
            Piece::Move(piece) => moves::add(piece, target, &mut tasks),
            Piece::Concat(concat) => moves::add_concat(concat, target, &mut tasks),
            Piece::Deduplicate(own) => scatter::deduplicate(*own, target, &mut tasks),
            Piece::Convert(piece) if piece.conversion.sampler.is_some() => {
                tasks.push(sample::dispatch(*piece, None, target).into())
            }
            Piece::Convert(piece) => {
                let both = match pieces.as_slice() {
                    [(Piece::Convert(next), _), ..] => {
                        convert::quantize_with_scales::dispatch([&piece, next], target)
                    }
                    _ => None,
                };
                if let Some((_, other)) = both.as_ref().and_then(|_| pieces.next()) {
                    Note::join(&mut notes, note, other);
                }
                tasks.push(both.unwrap_or_else(|| convert::dispatch(*piece, target)).into());
            }
            Piece::Reduce(piece, reduction, weights) => {
                scatter::reduce(*piece, reduction, weights.as_deref(), target, &mut tasks)
            }
            Piece::Check(check) => tasks.push(checks::task(check, target)),
            Piece::Texels(piece, to, channels) => {
                tasks.push(sample::dispatch(*piece, Some((&to, channels)), target).into())
            }
            Piece::ImageCopy(copy) => tasks.push(Command::copy_image(*copy).into()),
            Piece::Call(call) => {
                if let Callee::Own(Routine::LoadLengths(load)) = call.callee {
                    loads.push((list.len(), load, call.bindings[0], note));
                }
                calls::add(*call, target, &mut tasks)
            }
        }
        list.extend(tasks.drain(..).map(|task| (task, note)));
    }
    for (at, load, tensor, note) in loads.into_iter().rev() {
        list.insert(at, (lengths::load_lengths::dispatch(load, tensor, target).into(), note));
    }
    Tasks { list, notes, verdicts }
}
