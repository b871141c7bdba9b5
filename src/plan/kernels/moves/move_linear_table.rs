//! `move_linear_table.comp`: many small slices, pads and transposes into contiguous chunks, in one dispatch.
//! It is faster than `move_table.comp`, since an invocation reads its row once for several chunks.

use super::chunks;
use crate::plan::kernels::prelude::*;
use crate::plan::kernels::{Row, Table};
use crate::types::DType;
use glsl::{
    kernel::PRELOADED_WORDS,
    move_linear_table::{CHUNKS_PER_WORKGROUP, Constants},
};

const FORMS: [Form; 3] = [Form::new(2, 0), Form::new(3, PADS), Form::new(5, PADS)];

/// Whether the kernel can do a small move both in the move's own unit and in words. One table has one unit,
/// so it falls back to words if any row needs that.
pub(super) fn suits(piece: &Move, target: &Target) -> bool {
    let Move { slot, destination, source, unit, .. } = piece;
    let [stage] = &source.stages[..] else { return false };
    *unit >= 4
        && source.slot.is_some()
        && source.cast_from.is_none()
        && piece.packed_shape.is_none()
        && destination.is_contiguous()
        && target.slots.is_in_chunks(*slot, destination.span(), *unit)
        // Counting in words may add an axis, and keeps only one word of the fill value.
        && stage.axes.len() <= 4
        && (source.dtype.bytes() <= 4 || stage.is_plain())
        && FORMS.iter().any(|form| form.fits(stage))
}

pub fn row<'a>(piece: &'a Move, target: &Target) -> Row<&'a Move> {
    let source =
        piece.source.slot.map(|slot| target.bind(slot, piece.source.last().span(), piece.unit));
    let span = piece.destination.span();
    let destination = target.bind(piece.slot, span, piece.unit).for_writing();
    let workgroups = div_ceil(chunks(span.len() * piece.unit), CHUNKS_PER_WORKGROUP);
    Row::new(piece, [source, Some(destination), None, None], workgroups, PRELOADED_WORDS)
}

/// `None` if no pipeline for these rows may be used.
pub fn table(rows: &mut [Row<&Move>], target: &Target) -> Option<Table> {
    // Turns a byte in a row's slot into a byte in the shared binding.
    let shift = |row: &Row<&Move>, side: usize| {
        row.leads[side] - row.bindings[side].map_or(0, |own| own.offset as i64)
    };
    let unit = if rows.iter().all(|row| row.prepared.unit == 16) { 16 } else { 4 };
    let source = |row: &Row<&Move>| {
        let mut stage = match row.prepared.unit / unit {
            1 => row.prepared.source.last().clone(),
            factor => row.prepared.source.last().subdivided(factor, DType::U32)?,
        };
        stage.offset += shift(row, 0) / unit;
        stage.collapse_fully();
        Some(stage)
    };
    let sources = rows.iter().map(source).collect::<Option<Vec<_>>>()?;
    let usable = |form: Form| {
        let constants = Constants { fetch: form.times(1).fetch(Some(unit), CastTypes::None) };
        let pipeline = PipelineKey::new(constants, target.tuning.linear_table_workgroup_size);
        (sources.iter().all(|stage| form.fits(stage)) && target.may_use(&pipeline))
            .then_some((form, pipeline))
    };
    let (form, pipeline) = FORMS.into_iter().find_map(usable)?;

    let mut sources = sources.iter();
    let mut table = Table::new(pipeline, rows, |row, words| {
        let Some(stage) = sources.next() else { return };
        let first_byte = row.prepared.destination.offset * row.prepared.unit + shift(row, 1);
        words.push([stage.size(), first_byte / 16]);
        words.stage(form, stage);
    });
    // An invocation loads this many words, however few its row has.
    table.words.push([0; PRELOADED_WORDS as usize]);
    Some(table)
}
