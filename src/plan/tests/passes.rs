//! Each pass alone, and the numbers of the chain that `docs/architecture.md` traces.

use super::{Fixture, dispatches, pad};
use crate::graph::{Node, NodeKind};
use crate::map::{Map, Stage, View};
use crate::ops::cast::Cast;
use crate::ops::slice::Slice;
use crate::plan::fuse::{FuseOptions, Legality, Write, fuse};
use crate::plan::ir::SlotTable;
use crate::plan::kernels::{Target, Task, Tasks, choose};
use crate::plan::schedule::schedule;
use crate::plan::split::{Move, Piece, Pieces};
use crate::plan::{Area, Binding, Command, TensorSlot};
use crate::types::{DType, Layout, Limits, Spec};

/// A device that can do any write, or none with several stages.
struct Allows(bool);

impl Legality for Allows {
    fn can_split_conversion(&self, map: &Map) -> bool {
        self.can_split_map(map)
    }

    fn can_bind_conversion(&self, _: &Map, _: bool) -> bool {
        true
    }

    fn can_split_map(&self, _: &Map) -> bool {
        self.0
    }
    fn can_bind_taps(&self, _: &Map) -> bool {
        true
    }

    fn can_write_texels(&self, _: &Map, _: i64) -> bool {
        true
    }

    fn can_split_indices(&self, _: &View) -> bool {
        true
    }
    fn fits_binding(&self, _: u64) -> bool {
        true
    }
    fn bindable(&self, _: &Spec, _: &Map, _: Option<&View>, _: &SlotTable) -> Option<View> {
        None
    }
    fn kernel_range(&self, _: &View, _: bool) -> Option<Binding> {
        None
    }
    fn would_overlap(&self, _: &Map, _: &View) -> bool {
        false
    }
}

/// Rows 8 to 71 of f32 `[100, 256]`, with 4 zeros on each side, as f16.
fn chain() -> Fixture {
    let mut fixture = Fixture::new();
    let x = fixture.input(DType::F32, &[100, 256], Layout::Dense);
    let rows = fixture.add(Slice { start: vec![8], size: vec![64] }, &[x]);
    let padded = fixture.add(pad(&[(0, 0), (4, 4)], 0), &[rows]);
    let y = fixture.add(Cast { to: DType::F16 }, &[padded]);
    fixture.output(y);
    fixture
}

fn writes(fixture: &Fixture, legality: Allows, fuses: bool) -> Vec<Write> {
    let tensors = fixture.tensors();
    let slots = &mut SlotTable::new(fixture.graph(), &tensors);
    let writes = fuse(
        fixture.graph(),
        slots,
        &legality,
        FuseOptions { fuses, takes_notes: false, forced: None },
    );
    writes.list.into_iter().map(|(write, _)| write).collect()
}

/// The extent, stride and positions of each axis.
fn axes(stage: &Stage) -> Vec<[i64; 3]> {
    stage.axes.iter().map(|axis| [axis.extent, axis.stride.linear, axis.positions()]).collect()
}

#[test]
fn each_op_of_the_chain_is_one_node() {
    let stage = |node: &Node| match &node.kind {
        NodeKind::Rearrange { stage: Some(stage), .. } => Some((stage.offset, axes(stage))),
        _ => None,
    };
    let (rows, border) = ([64, 256, 64], [264, 1, 256]);
    let expected =
        [None, Some((2048, vec![rows, [256, 1, 256]])), Some((0, vec![rows, border])), None, None];
    assert!(chain().graph().nodes.iter().map(stage).eq(expected));
}

#[test]
fn a_small_move_waits_for_a_table_and_a_large_one_gets_its_kernel() {
    let task = |units| {
        let (fixture, mut pieces) = (Fixture::new(), Pieces::default());
        let (options, mut slots) = (fixture.options(), SlotTable::new(fixture.graph(), &[]));
        let (slot, ones) = (slots.new_scratch(4 * units), Map::constant(DType::U32, units, 1));
        pieces
            .list
            .push((Piece::Move(Box::new(Move::new(slot, Stage::linear(0, units), ones))), 0));
        choose(pieces, &mut Target::new(&mut slots, &options, None)).list.remove(0).0
    };
    assert!(matches!(task(16_384), Task::SmallMove(_)));
    assert!(
        matches!(task(16_388), Task::Move(own, _) if own.pipeline.shader.name() == "move_linear")
    );
}

#[test]
fn a_chain_fuses_into_one_write() {
    let [Write::Map(_, source)] = &writes(&chain(), Allows(true), true)[..] else { panic!() };
    let [stage] = &source.stages[..] else { panic!("{source:?}") };
    assert_eq!((stage.offset, axes(stage)), (2048, vec![[64, 256, 64], [264, 1, 256]]));
    assert_eq!(source.cast_from, Some(DType::F32));
    assert_eq!(writes(&chain(), Allows(true), false).len(), 3);
}

#[test]
fn splitting_widens_that_write_and_cuts_it_to_the_limits() {
    let pieces =
        |fixture: Fixture| fixture.pieces(&mut SlotTable::new(fixture.graph(), &fixture.tensors()));
    let [Piece::Move(piece)] = &pieces(chain())[..] else { panic!() };
    assert_eq!((piece.unit, piece.source.last().offset), (8, 512));
    assert_eq!(axes(piece.source.last()), [[64, 64, 64], [66, 1, 64]]);
    let limits = Limits { max_binding_bytes: 16 << 10, ..Limits::GUARANTEED };
    assert_eq!(pieces(Fixture { limits, ..chain() }).len(), 5);
}

#[test]
fn that_move_becomes_one_dispatch() {
    let plan = chain().plan();
    let [dispatch] = dispatches(&plan).collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!((dispatch.pipeline.shader.name(), dispatch.workgroups), ("move_linear", [17, 1]));
    let ranges: Vec<_> =
        dispatch.bindings.iter().flatten().map(|binding| binding.offset..binding.end()).collect();
    assert_eq!(ranges, [8192..73_728, 0..33_792]);
    let axes = [&[66, 0xf07c_1f08, 1, 63, 1][..], &[64, 1, 0, !0, 64], &[0, !0, 0]].concat();
    assert_eq!(dispatch.parameters, [&[4224, 0, 0], &axes[..], &[0, 0]].concat());
}

#[test]
fn fusion_spills_a_map_that_cannot_be_split() {
    let mut fixture = Fixture::new();
    let x = fixture.input(DType::F32, &[5, 7], Layout::Packed);
    let flat = fixture.add(super::reshape(&[35]), &[x]);
    let y = fixture.add(pad(&[(1, 1)], 0), &[flat]);
    fixture.output(y);
    assert_eq!([true, false].map(|allows| writes(&fixture, Allows(allows), true).len()), [1, 2]);
}

#[test]
fn scheduling_orders_only_the_tasks_that_overlap() {
    let (fixture, tensors) = (Fixture::new(), [TensorSlot::default()]);
    let (options, mut slots) = (fixture.options(), SlotTable::new(fixture.graph(), &tensors));
    let slot = slots.new_scratch(96);
    let fill = |offset, word| {
        (
            Task::from(Command::Fill {
                to: Binding { slot, offset, size: 32, writes: true },
                word,
            }),
            0,
        )
    };
    let tasks = Tasks {
        list: vec![fill(0, 1), fill(16, 2), fill(64, 3)],
        notes: Vec::new(),
        verdicts: Vec::new(),
    };
    let plan = schedule(tasks, &Default::default(), None, &Target::new(&mut slots, &options, None));
    let word = |command: &Command<Area>| {
        if let Command::Fill { word, .. } = *command { Some(word) } else { None }
    };
    assert_eq!(
        plan.commands.iter().map(word).collect::<Vec<_>>(),
        [Some(1), Some(3), None, Some(2)]
    );
}
