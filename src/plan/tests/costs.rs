//! The commands, barriers and scratch of chosen plans.

use super::{Fixture, dispatches, gather_nd, pad, reshape, scatter_nd, slice};
use crate::graph::NodeId;
use crate::ops::reverse::Reverse;
use crate::ops::transpose::Transpose;
use crate::plan::{Area, Command, Plan, Stats};
use crate::types::{DType, Layout, Reduce};

impl Fixture {
    /// The plan with `value` as its last output.
    fn finish(mut self, value: NodeId) -> Plan {
        self.output(value);
        let plan = self.plan();
        check_barriers(&plan);
        plan
    }
}

/// No two commands between barriers conflict, and after each barrier one conflicts with an earlier one.
fn check_barriers(plan: &Plan) {
    let conflict = |a: &Command<Area>, b: &Command<Area>| {
        a.bindings().any(|a| b.bindings().any(|b| (a.writes || b.writes) && a.overlaps(&b)))
    };
    let groups: Vec<_> =
        plan.commands.split(|command| matches!(command, Command::Barrier)).collect();
    for group in &groups {
        assert!(
            group.iter().enumerate().all(|(at, a)| group[..at].iter().all(|b| !conflict(a, b)))
        );
    }
    // With much scratch, tasks also wait so that they can share it.
    let is_crowded = plan.report.stats.scratch_bytes > 4 << 20;
    for (at, group) in groups.iter().enumerate().skip(1) {
        let mut earlier = groups[..at].iter().copied().flatten();
        assert!(
            is_crowded || earlier.any(|earlier| group.iter().any(|later| conflict(earlier, later)))
        );
    }
}

/// The bindings that write the last tensor leave no gap in it.
fn assert_covers(plan: &Plan, tensor: usize, bytes: u64) {
    let mut written: Vec<_> = plan
        .commands
        .iter()
        .flat_map(Command::bindings)
        .filter(|binding| binding.writes && binding.slot == Area::Buffer(tensor))
        .collect();
    written.sort_by_key(|binding| binding.offset);
    let end = written
        .iter()
        .fold(0, |end, binding| if binding.offset <= end { end.max(binding.end()) } else { end });
    assert_eq!(end, bytes.next_multiple_of(16));
}

#[test]
fn a_gather_from_past_four_gibibytes_takes_a_dispatch_for_each_window() {
    let mut fixture = Fixture::new();
    let table = fixture.input(DType::F16, &[262_144, 8960], Layout::Dense);
    let indices = fixture.input(DType::I64, &[3, 1], Layout::Dense);
    let rows = fixture.add(gather_nd(), &[table, indices]);
    let plan = fixture.finish(rows);
    assert_eq!(plan.report.stats.dispatches, (262_144 * 8960 * 2usize).div_ceil(128 << 20) + 1);
    assert_eq!(dispatches(&plan).last().unwrap().bindings[0].unwrap().end(), 262_144 * 8960 * 2);
}

#[test]
fn huge_pads_and_reshapes_cover_their_results_with_few_dispatches() {
    for layout in [Layout::Dense, Layout::Packed] {
        let mut fixture = Fixture::new();
        let x = fixture.input(DType::U8, &[3, 32_769, 32_767], layout);
        let padded = fixture.add(pad(&[(0, 0), (1, 0), (0, 32_769)], 2), &[x]);
        let plan = fixture.finish(padded);
        assert_covers(&plan, 1, 3 * 32_770 * 65_536);
        assert!(
            plan.report.stats.dispatches <= 60 && plan.scratch.is_empty(),
            "{:?}",
            plan.report.stats
        );

        let mut fixture = Fixture::new();
        let x = fixture.input(DType::U8, &[5, 32_769, 32_767], layout);
        let reshaped = fixture.add(reshape(&[32_767, 32_769, 5]), &[x]);
        let bytes = fixture.builder.spec(reshaped).storage_bytes();
        let plan = fixture.finish(reshaped);
        assert_covers(&plan, 1, bytes);
        // Up to two pieces for each of 48 windows, and a bisection at each of 4 borders between planes.
        assert!(
            plan.report.stats.dispatches <= 2 * 48 + 4 * 50 && plan.scratch.is_empty(),
            "{:?}",
            plan.report.stats
        );
    }
}

#[test]
fn huge_scatters_stay_within_the_limits() {
    for reduce in [Reduce::Replace, Reduce::Mean] {
        let mut fixture = Fixture::new();
        let base = fixture.input(DType::F16, &[1 << 22, 64], Layout::Dense);
        let indices = fixture.input(DType::I64, &[20_000_000, 1], Layout::Dense);
        let updates = fixture.input(DType::F16, &[20_000_000, 64], Layout::Dense);
        let scattered = fixture.add(scatter_nd(reduce), &[base, indices, updates]);
        assert!(fixture.finish(scattered).report.stats.scratch_bytes < 600 << 20);
    }
}

#[test]
fn a_tensor_that_just_fits_a_binding_is_one_dispatch() {
    let mut fixture = Fixture::new();
    let x = fixture.input(DType::F32, &[4096, 8192], Layout::Dense);
    let shifted = fixture.add(pad(&[(0, 0), (1, -1)], 0), &[x]);
    assert_eq!(fixture.finish(shifted).report.stats.dispatches, 1);
}

#[test]
fn an_ordinary_lone_op_needs_only_push_constants() {
    for layout in [Layout::Dense, Layout::Packed] {
        let mut fixture = Fixture::new();
        let x = fixture.input(DType::F32, &[64, 255, 257], layout);
        let rows = fixture.input(DType::I64, &[100, 1], Layout::Dense);
        let results = [
            fixture.add(slice(&[1, 17, 9], &[60, 223, 223]), &[x]),
            fixture.add(pad(&[(0, 0), (1, 1), (1, 1)], 1), &[x]),
            fixture.add(reshape(&[255, 257, 64]), &[x]),
        ];
        results.into_iter().for_each(|result| fixture.output(result));
        let image = fixture.input(DType::F32, &[3, 5, 7, 9], layout);
        let cropped = fixture.add(slice(&[1, 1, 1, 1], &[]), &[image]);
        fixture.output(cropped);
        let table = fixture.input(DType::F32, &[1000, 64], Layout::Dense);
        let gathered = fixture.add(gather_nd(), &[table, rows]);
        assert_eq!(
            fixture.finish(gathered).report.stats,
            Stats { dispatches: 5, ..Stats::default() }
        );
    }
}

#[test]
fn middle_results_share_scratch_and_unused_ones_cost_nothing() {
    let mut fixture = Fixture::new();
    let mut x = fixture.input(DType::I32, &[1000, 1], Layout::Dense);
    let table = x;
    fixture.add(scatter_nd(Reduce::Sum), &[x, x, x]);
    for _ in 0..50 {
        x = fixture.add(gather_nd(), &[table, x]);
    }
    assert_eq!(
        fixture.finish(x).report.stats,
        Stats { dispatches: 50, transfers: 0, barriers: 49, scratch_bytes: 4096 + 4000 }
    );
}

#[test]
fn a_very_long_chain_does_not_recurse() {
    let mut fixture = Fixture::new();
    let mut x = fixture.input(DType::F32, &[4, 4], Layout::Dense);
    for _ in 0..50_000 {
        x = fixture.add(pad(&[(1, 0), (0, 0)], 0), &[x]);
        x = fixture.add(slice(&[1], &[]), &[x]);
    }
    assert_eq!(fixture.finish(x).report.stats.dispatches, 1);
}

/// A packed axis has two step sizes, and a window must allow for the longer.
#[test]
fn a_long_packed_axis_takes_few_dispatches() {
    for shape in [&[1 << 29][..], &[1 << 27, 3]] {
        let mut fixture = Fixture::new();
        let x = fixture.input(DType::F32, shape, Layout::Packed);
        let reversed = fixture.add(Reverse { axes: vec![0] }, &[x]);
        let windows = fixture.bytes[0] >> 27;
        assert!(fixture.finish(reversed).report.stats.dispatches as u64 <= 2 * windows + 2);
    }
}

#[test]
fn a_long_stride_and_a_wide_border_do_not_overflow() {
    let mut fixture = Fixture::new();
    let x = fixture.input(DType::U8, &[2, 1 << 33], Layout::Dense);
    let corner = fixture.add(slice(&[], &[2, 2]), &[x]);
    let columns = fixture.add(Transpose { perm: vec![1, 0] }, &[corner]);
    let padded = fixture.add(pad(&[(0, 0), (0, 1 << 32)], 0), &[columns]);
    let plan = fixture.finish(padded);
    assert_covers(&plan, 1, 2 * (2 + (1 << 32)));
}
