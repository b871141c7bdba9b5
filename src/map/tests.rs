//! Merging, collapsing and widening stages, against evaluating them one after another.

use fastrand::Rng;

use super::{Axis, BorderMode, Coordinate, IndexRule, Lookup, Map, Slot, Stage, Stride, View};
use crate::types::DType;

const SEEDS: u64 = 20_000;

/// What one element of a result is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Address(i64),
    Fill(u64),
}

/// Walks towards the source one reflection or period at a time, sharing no code with `Border`.
fn position(axis: &Axis, coordinate: i64) -> Option<i64> {
    let Some(border) = axis.border else { return Some(coordinate) };
    let (mut at, last) = (coordinate - border.before, border.length - 1);
    while !(0..=last).contains(&at) {
        let (edge, inwards) = if at < 0 { (0, 1) } else { (last, -1) };
        at = match border.mode {
            BorderMode::Constant => return None,
            BorderMode::Wrap => at + inwards * border.length,
            BorderMode::Symmetric => 2 * edge - at - inwards,
            BorderMode::Reflect if last > 0 => 2 * edge - at,
            BorderMode::Reflect | BorderMode::Edge => edge,
        };
    }
    Some(at)
}

/// The index tensor holds a number from -1 to 6 at every address.
fn evaluate(stages: &[Stage], mut index: i64) -> Outcome {
    let offset = |stride: Stride, at: i64| at * stride.linear + at % 2 * stride.odd;
    for stage in stages {
        assert!((0..stage.size()).contains(&index), "{index} is outside {stage:?}");
        let (mut address, mut tuple) = (stage.offset, 0);
        for axis in stage.axes.iter().rev() {
            let Some(at) = position(axis, index % axis.extent) else {
                return Outcome::Fill(stage.fill);
            };
            index /= axis.extent;
            address += offset(axis.stride, at);
            tuple += offset(axis.index_stride, at);
        }
        for (lookup, entry) in stage
            .lookup
            .iter()
            .flat_map(|lookup| lookup.coordinates.iter().map(move |entry| (lookup, entry)))
        {
            let at = ((lookup.offset + tuple + entry.at) * 5).rem_euclid(8) - 1;
            if !(0..entry.length).contains(&at) {
                return Outcome::Fill(0);
            }
            address += offset(entry.stride, at);
        }
        index = address;
    }
    Outcome::Address(index)
}

/// A shape with `size` elements.
fn shape(rng: &mut Rng, mut size: i64) -> Vec<usize> {
    let mut shape = vec![1; rng.usize(1..=4)];
    while let Some(factor) = (2..=size).find(|factor| size % factor == 0) {
        *rng.choice(&mut shape).unwrap() *= factor as usize;
        size /= factor;
    }
    shape
}

/// A slice, reversal, pad, broadcast, transpose or gather of a dense tensor with `shape`.
fn random_stage(rng: &mut Rng, shape: &[usize], may_look_up: bool) -> Stage {
    use BorderMode::{Constant, Edge, Reflect, Symmetric, Wrap};
    let mut stage = Stage::dense(shape);
    let axis = rng.usize(..shape.len());
    let Axis { extent, stride, .. } = stage.axes[axis];
    match rng.u32(..7) {
        0 => {
            let (start, by) = (rng.i64(0..extent), rng.i64(1..=3));
            stage.sample(axis, start, by, rng.i64(1..=(extent - start + by - 1) / by));
        }
        1 => stage.sample(axis, extent - 1, -1, extent),
        2 | 3 => {
            let mode =
                rng.choice([Constant, Constant, Constant, Edge, Wrap, Reflect, Symmetric]).unwrap();
            stage.fill = rng.u64(..3) * 0x0101_0101_0101_0101;
            stage.surround(axis, rng.i64(-1..=4), (extent + rng.i64(-2..=6)).max(1), mode);
        }
        4 => stage.axes.insert(axis, Axis::new(2, Stride::ZERO)),
        5 if may_look_up => {
            stage.axes[axis] =
                Axis { index_stride: Stride::UNIT, ..Axis::new(rng.i64(1..6), Stride::ZERO) };
            let coordinates =
                vec![Coordinate { at: 0, length: extent, first: 0, count: extent, stride }];
            let (slot, rule) = (Slot::Tensor(1), IndexRule::default());
            stage.lookup =
                Some(Box::new(Lookup { slot, dtype: DType::I32, offset: 0, rule, coordinates }));
        }
        _ => rng.shuffle(&mut stage.axes),
    }
    stage
}

/// A map of up to four ops on a dense or packed tensor, and its stages as they were before any merging.
fn random_chain(seed: u64) -> (Map, Vec<Stage>) {
    let rng = &mut Rng::with_seed(seed);
    let mut lengths: Vec<_> = (0..rng.usize(1..=3)).map(|_| rng.usize(1..=8)).collect();
    let stage = if rng.bool() { Stage::dense(&lengths) } else { Stage::packed(&lengths) };
    let view = View { slot: Slot::Tensor(0), dtype: DType::U8, stage, is_whole_packed: false };
    let (mut map, mut unmerged) = (Map::read(&view), vec![view.stage]);
    for _ in 0..rng.usize(1..=4) {
        if rng.u32(..3) == 0 {
            lengths = shape(rng, unmerged[0].size());
        }
        let stage =
            random_stage(rng, &lengths, unmerged.iter().all(|stage| stage.lookup.is_none()));
        lengths = stage.extents().map(|extent| extent as usize).collect();
        unmerged.insert(0, stage.clone());
        map = map.then(stage);
    }
    (map, unmerged)
}

fn outcomes(stages: &[Stage]) -> Vec<Outcome> {
    (0..stages[0].size()).map(|index| evaluate(stages, index)).collect()
}

#[test]
fn merged_stages_read_what_the_separate_ones_do() {
    let mut single = 0;
    for seed in 0..SEEDS {
        let (mut map, unmerged) = random_chain(seed);
        assert_eq!(outcomes(&map.stages), outcomes(&unmerged), "seed {seed}: {unmerged:#?}");
        map.stages.iter_mut().for_each(Stage::collapse_fully);
        assert_eq!(outcomes(&map.stages), outcomes(&unmerged), "seed {seed}, collapsed");
        single += u64::from(map.stages.len() == 1);
    }
    assert!((SEEDS / 2..SEEDS).contains(&single), "{single} chains became one stage");
}

#[test]
fn a_span_holds_every_address() {
    for seed in 0..SEEDS {
        let (map, _) = random_chain(seed);
        let span = map.last().span();
        for outcome in outcomes(&map.stages) {
            let is_outside =
                matches!(outcome, Outcome::Address(at) if at < span.low || at > span.high);
            assert!(!is_outside, "seed {seed}: {outcome:?} is outside {span:?}");
        }
    }
}

#[test]
fn a_widened_map_reads_the_same_bytes() {
    let mut widened = 0;
    for seed in 0..SEEDS {
        let (map, unmerged) = random_chain(seed);
        let Some(wide) = map.bitcast(DType::U16) else { continue };
        let halves = |outcome| match outcome {
            Outcome::Address(at) => [2 * at, 2 * at + 1].map(Outcome::Address),
            fill => [fill; 2],
        };
        let bytes: Vec<_> = outcomes(&wide.stages).into_iter().flat_map(halves).collect();
        assert_eq!(bytes, outcomes(&unmerged), "seed {seed}");
        widened += 1;
    }
    assert!(widened > SEEDS / 50, "{widened} maps could be widened");
}
