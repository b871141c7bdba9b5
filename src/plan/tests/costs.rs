//! The commands, barriers and scratch of chosen plans.

use super::Planned;
use crate::plan::{Area, Command, Id, Plan, Stats};
use crate::{DType, GatherOptions, Layout, Reduce};

impl Planned {
    /// The plan with `value` as its last output.
    fn finish(mut self, value: Id) -> Plan {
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
    let mut planned = Planned::new();
    let table = planned.input(DType::F16, &[262_144, 8960], Layout::Dense);
    let indices = planned.input(DType::I64, &[3, 1], Layout::Dense);
    let rows = planned.builder.gather_nd(table, indices, GatherOptions::new()).unwrap();
    let plan = planned.finish(rows);
    assert_eq!(plan.report.stats.dispatches, (262_144 * 8960 * 2usize).div_ceil(128 << 20) + 1);
    assert_eq!(plan.dispatches().last().unwrap().bindings[0].unwrap().end(), 262_144 * 8960 * 2);
}

#[test]
fn huge_pads_and_reshapes_cover_their_results_with_few_dispatches() {
    for layout in [Layout::Dense, Layout::Packed] {
        let mut planned = Planned::new();
        let x = planned.input(DType::U8, &[3, 32_769, 32_767], layout);
        let padded = planned.builder.pad(x, &[(0, 0), (1, 0), (0, 32_769)], 2.into()).unwrap();
        let plan = planned.finish(padded);
        assert_covers(&plan, 1, 3 * 32_770 * 65_536);
        assert!(
            plan.report.stats.dispatches <= 60 && plan.scratch.is_empty(),
            "{:?}",
            plan.report.stats
        );

        let mut planned = Planned::new();
        let x = planned.input(DType::U8, &[5, 32_769, 32_767], layout);
        let reshaped = planned.builder.reshape(x, &[32_767, 32_769, 5]).unwrap();
        let bytes = planned.builder.spec(reshaped).storage_bytes();
        let plan = planned.finish(reshaped);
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
        let mut planned = Planned::new();
        let base = planned.input(DType::F16, &[1 << 22, 64], Layout::Dense);
        let indices = planned.input(DType::I64, &[20_000_000, 1], Layout::Dense);
        let updates = planned.input(DType::F16, &[20_000_000, 64], Layout::Dense);
        let scattered =
            planned.builder.scatter_nd([base, indices, updates], reduce.into()).unwrap();
        assert!(planned.finish(scattered).report.stats.scratch_bytes < 600 << 20);
    }
}

#[test]
fn a_tensor_that_just_fits_a_binding_is_one_dispatch() {
    let mut planned = Planned::new();
    let x = planned.input(DType::F32, &[4096, 8192], Layout::Dense);
    let shifted = planned.builder.pad(x, &[(0, 0), (1, -1)], 0.into()).unwrap();
    assert_eq!(planned.finish(shifted).report.stats.dispatches, 1);
}

#[test]
fn an_ordinary_lone_op_needs_only_push_constants() {
    for layout in [Layout::Dense, Layout::Packed] {
        let mut planned = Planned::new();
        let x = planned.input(DType::F32, &[64, 255, 257], layout);
        let rows = planned.input(DType::I64, &[100, 1], Layout::Dense);
        let results = [
            planned.builder.slice(x, &[1, 17, 9], &[60, 223, 223]),
            planned.builder.pad(x, &[(0, 0), (1, 1), (1, 1)], 1.into()),
            planned.builder.reshape(x, &[255, 257, 64]),
        ];
        results.into_iter().for_each(|result| planned.output(result.unwrap()));
        let image = planned.input(DType::F32, &[3, 5, 7, 9], layout);
        let cropped = planned.builder.slice(image, &[1, 1, 1, 1], &[]).unwrap();
        planned.output(cropped);
        let table = planned.input(DType::F32, &[1000, 64], Layout::Dense);
        let gathered = planned.builder.gather_nd(table, rows, GatherOptions::new()).unwrap();
        assert_eq!(
            planned.finish(gathered).report.stats,
            Stats { dispatches: 5, ..Stats::default() }
        );
    }
}

#[test]
fn middle_results_share_scratch_and_unused_ones_cost_nothing() {
    let mut planned = Planned::new();
    let mut x = planned.input(DType::I32, &[1000, 1], Layout::Dense);
    let table = x;
    planned.builder.scatter_nd([x, x, x], Reduce::Sum.into()).unwrap();
    for _ in 0..50 {
        x = planned.builder.gather_nd(table, x, GatherOptions::new()).unwrap();
    }
    assert_eq!(
        planned.finish(x).report.stats,
        Stats { dispatches: 50, transfers: 0, barriers: 49, scratch_bytes: 4096 + 4000 }
    );
}

#[test]
fn a_very_long_chain_does_not_recurse() {
    let mut planned = Planned::new();
    let mut x = planned.input(DType::F32, &[4, 4], Layout::Dense);
    for _ in 0..50_000 {
        x = planned.builder.pad(x, &[(1, 0), (0, 0)], 0.into()).unwrap();
        x = planned.builder.slice(x, &[1], &[]).unwrap();
    }
    assert_eq!(planned.finish(x).report.stats.dispatches, 1);
}

/// A packed axis has two step sizes, and a window must allow for the longer.
#[test]
fn a_long_packed_axis_takes_few_dispatches() {
    for shape in [&[1 << 29][..], &[1 << 27, 3]] {
        let mut planned = Planned::new();
        let x = planned.input(DType::F32, shape, Layout::Packed);
        let reversed = planned.builder.reverse(x, &[0]).unwrap();
        let windows = planned.bytes[0] >> 27;
        assert!(planned.finish(reversed).report.stats.dispatches as u64 <= 2 * windows + 2);
    }
}

#[test]
fn a_long_stride_and_a_wide_border_do_not_overflow() {
    let mut planned = Planned::new();
    let x = planned.input(DType::U8, &[2, 1 << 33], Layout::Dense);
    let columns =
        planned.builder.slice(x, &[], &[2, 2]).and_then(|y| planned.builder.transpose(y, &[1, 0]));
    let padded = planned.builder.pad(columns.unwrap(), &[(0, 0), (0, 1 << 32)], 0.into()).unwrap();
    let plan = planned.finish(padded);
    assert_covers(&plan, 1, 2 * (2 + (1 << 32)));
}
