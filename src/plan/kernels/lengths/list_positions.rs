//! `list_positions.comp`: an invocation for each position.

use crate::graph::{Expr, Positions};
use crate::map::BorderMode;
use crate::plan::kernels::prelude::*;
use glsl::list_positions::Constants;

pub fn dispatch(positions: &Positions, list: Binding, target: &Target) -> Dispatch {
    let &Positions { count, ref first, step, ref length, mode, shift, outside } = positions;
    let (period, mirror) = match mode {
        BorderMode::Constant | BorderMode::Edge => Default::default(),
        BorderMode::Wrap => (length.clone(), Expr::default()),
        BorderMode::Reflect => ((length * 2 - 2).max(1), length * 2 - 2),
        BorderMode::Symmetric => (length * 2, length * 2 - 1),
    };
    let mut words =
        vec![(count as i64).into(), first.clone(), step.into(), length.clone(), period, mirror];
    words.extend([(mode == BorderMode::Edge).into(), shift, outside].map(Expr::from));
    super::with_words(pipeline(target), [None, Some(list), None, None], words, count as i64, target)
}

pub fn pipeline(target: &Target) -> PipelineKey {
    target.pipeline(Constants {})
}
