//! Choosing between the one plan that follows a program's lengths, and a plan for just one run's.

use std::sync::Arc;

use super::{Arguments, Program};
use crate::plan::{Plan, RunValues};
use crate::types::{Fault, Result, Spec};

/// What tells whether the plan that follows the lengths serves a run.
pub struct FollowingPlan {
    values: Arc<RunValues>,
    commands: usize,
    /// Whether a plan for short lengths would take less staging memory.
    has_varying_staging: bool,
}

impl FollowingPlan {
    pub fn new(plan: &Plan) -> Self {
        let has_varying_staging =
            plan.report.late.is_needed() || plan.values.has_varying_variables();
        Self { values: plan.values.clone(), commands: plan.commands.len(), has_varying_staging }
    }
}

impl Program {
    /// Whether a run takes the plan that follows its lengths. Any that would be refused does not, so that the ops can say why.
    pub(super) fn follows(&self, arguments: &Arguments, lengths: &[usize]) -> bool {
        let Ok(Some(following)) = &self.following else { return false };
        let (values, tape) = (following.values.at(lengths), &self.batch.tape);
        let has_data = || {
            let mut data = arguments.data(&self.batch)?;
            trim(&mut data, &following.values, &values, &self.batch.graph().variables)
        };
        let is_worth_it = || {
            lengths != tape.bounds()
                && (!following.has_varying_staging
                    || self.replays.has_room_for_any(&self.context().runtime))
        };
        following.values.suit(&values, following.commands)
            && has_data().is_ok()
            && (tape.has_device_lengths() || is_worth_it())
    }

    /// The last line of `explain`, for a run that is planned for its own lengths.
    pub(super) fn why_planned_again(&self, lengths: &[usize]) -> Option<String> {
        let reason = match &self.following {
            _ if lengths == self.batch.tape.bounds() => return None,
            Err(error) => error.to_string(),
            Ok(_) => "a plan for all lengths would be slower, take more staging memory or not reach these".into(),
        };
        Some(format!("planned for these lengths alone: {reason}\n"))
    }
}

/// Cuts each variable's data to what a run reads.
pub fn trim(
    data: &mut [&[u8]],
    plan: &RunValues,
    values: &[i64],
    specs: &[Spec],
) -> Result<(), Fault> {
    for ((data, &register), spec) in data.iter_mut().zip(&plan.variable_bytes).zip(specs) {
        let bytes = values[register] as usize;
        let [len, expected] = [data.len(), bytes].map(|bytes| bytes / spec.dtype.size());
        *data = data.get(..bytes).ok_or(Fault::WrongLength { argument: "data", len, expected })?;
    }
    Ok(())
}
