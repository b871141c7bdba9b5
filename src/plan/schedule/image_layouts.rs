//! Takes each image from the layout that the host left it in, through those that its commands need, to the one that
//! the host wants.

use super::Area;
use super::merge::Noted;
use crate::graph::{ImageLayout, ImageUse, subresource_of};
use crate::plan::kernels::{Command, ImageBarrier};

struct State {
    /// Its layouts are the present one and the last.
    barrier: ImageBarrier,
    /// Whether a command has used it, and if so, whether the latest wrote it.
    was_written: Option<bool>,
}

impl State {
    fn enter(&mut self, layout: ImageLayout) -> Noted {
        let from = std::mem::replace(&mut self.barrier.layouts[0], layout);
        let barrier = ImageBarrier { layouts: [from, layout], ..self.barrier };
        (Command::<Area>::ImageBarrier(barrier), Vec::new())
    }
}

/// Adds the barriers of images, and tells each command the layouts of those that it uses.
pub fn add_barriers(commands: Vec<Noted>, uses: &[ImageUse]) -> Vec<Noted> {
    if uses.is_empty() {
        return commands;
    }
    let mut states = Vec::<State>::new();
    let find = |states: &[State], image| {
        states.iter().position(|own| own.barrier.image == subresource_of(uses, image))
    };
    for &ImageUse { subresource: image, way, layouts, rectangle, .. } in uses {
        let at = find(&states, rectangle.image).unwrap_or_else(|| {
            let (has_transfers, has_shaders, leaves_stencil) = Default::default();
            let barrier =
                ImageBarrier { image, layouts, has_transfers, has_shaders, leaves_stencil };
            states.push(State { barrier, was_written: None });
            states.len() - 1
        });
        let barrier = &mut states[at].barrier;
        barrier.layouts[1] = layouts[1];
        barrier.leaves_stencil |= layouts.iter().any(|own| own.is_for_depth_alone());
        *if way.is_transfer() { &mut barrier.has_transfers } else { &mut barrier.has_shaders } =
            true;
    }

    let mut all = Vec::with_capacity(commands.len() + 2 * uses.len());
    for (mut command, notes) in commands {
        for binding in command.images_mut() {
            let Some(at) = find(&states, binding.image) else { continue };
            let (state, writes) = (&mut states[at], binding.way.writes());
            binding.layout = binding.way.layout(state.barrier.layouts[0]);
            let conflicts = state.was_written.replace(writes).is_some_and(|was| was || writes);
            if conflicts || binding.layout != state.barrier.layouts[0] {
                all.push(state.enter(binding.layout));
            }
        }
        all.push((command, notes));
    }
    let unfinished =
        states.iter_mut().filter(|own| own.barrier.layouts[0] != own.barrier.layouts[1]);
    all.extend(unfinished.map(|own| own.enter(own.barrier.layouts[1])));
    all
}
