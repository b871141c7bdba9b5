//! Finds the short axis that a sampling kernel takes within an invocation, as the channels of a pixel.

use super::{common_axes, take_axis};
use crate::map::{Axis, Map, Stage, Stride};

/// Stages of one size, split until they have the same extents.
pub struct LinedUp(Vec<Stage>);

impl LinedUp {
    /// A destination and then its operands, if each of those has one stage.
    pub fn of<'a>(destination: &'a Stage, operands: impl Iterator<Item = &'a Map>) -> Option<Self> {
        let only = |map: &'a Map| map.stages.first().filter(|_| map.stages.len() == 1);
        let all = [Some(destination)].into_iter().chain(operands.map(only));
        let mut stages = all.map(|own| own.cloned()).collect::<Option<Vec<_>>>()?;
        stages.iter_mut().for_each(Stage::collapse_fully);
        // The first round makes the first stage the finest, and the second hands its axes on.
        for at in (1..stages.len()).chain(1..stages.len()) {
            (stages[0].axes, stages[at].axes) = common_axes(&stages[0], &stages[at])?;
        }
        Some(Self(stages))
    }

    pub fn rank(&self) -> usize {
        self.0[0].axes.len()
    }

    /// The stages without the inner `channels` coordinates of an axis, and each one's stride along those.
    pub fn without(&self, axis: usize, channels: i64) -> Option<(Vec<Stage>, Vec<i64>)> {
        let take = |stage: &Stage| {
            let mut stage = stage.clone();
            let inner = stage.axes.split_off(axis + 1);
            let taken = take_axis(&mut stage.axes, channels)?;
            stage.axes.extend(inner);
            stage.collapse_fully();
            let stride = taken.stride.simplified(channels);
            let is_plain =
                taken == Axis::new(channels, taken.stride) && stride == Stride::of(stride.linear);
            is_plain.then_some((stage, stride.linear))
        };
        self.0.iter().map(take).collect()
    }

    /// Whether the channels have one position and one box. The `strides` are those of the destination, of `x`, and then
    /// of a sampler's `maps`.
    pub fn is_one_place(strides: &[i64], maps: usize) -> bool {
        strides[2..][..maps].iter().all(|&stride| stride == 0)
    }

    /// The same as `without` for the innermost axis, which is where a texel's channels are.
    pub fn without_last(&self, channels: i64) -> Option<(Vec<Stage>, Vec<i64>)> {
        self.without(self.rank().checked_sub(1)?, channels)
    }
}
