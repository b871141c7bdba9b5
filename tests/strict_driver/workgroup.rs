//! The memory that the invocations of a workgroup reach.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::image::ImageState;
use super::memory::{Access, Accesses, Agent, Memory};
use super::shader::SHARED;
use super::traffic::{Counter, Request};

/// The binding of the uniform buffer.
const PARAMETERS: u32 = 4;

pub struct Workgroup<'a> {
    pub memory: &'a mut Memory,
    pub counter: Option<&'a mut Counter>,
    pub bindings: &'a [Range<u64>],
    /// Those of the bindings after the parameters.
    pub images: &'a [Option<ImageState>],
    pub pushed: &'a [u32],
    pub shared: Vec<u32>,
    pub shared_accesses: Accesses,
    /// The declaration through which each invocation first reached each word of the destination.
    pub declarations: FxHashMap<(Agent, usize), u32>,
}

impl Workgroup<'_> {
    pub fn is_parameters(space: u32) -> bool {
        space & 0xff == PARAMETERS
    }

    pub fn is_image(space: u32) -> bool {
        (1..=2).contains(&(space & 0xff).wrapping_sub(PARAMETERS))
    }

    pub fn parameter(&mut self, at: usize) -> u32 {
        let start = self.address(PARAMETERS, at, Access::Read);
        self.memory.touch(start..start + 4, Access::Read, Agent::MAX, |old| old)
    }

    /// As [`Memory::touch`], for a word of shared memory or of a binding.
    pub fn touch(
        &mut self,
        (space, at): (u32, usize),
        access: Access,
        (agent, request): (Agent, Request),
        change: impl FnOnce(u32) -> u32,
    ) -> u32 {
        let checks_races = !self.memory.allows_races;
        if space == SHARED {
            self.counter.iter_mut().for_each(|counter| counter.add_shared(request, at));
            if checks_races {
                self.shared_accesses.add(at as u64, 0..4, access, agent);
            }
            let word = &mut self.shared[at];
            return std::mem::replace(word, change(*word));
        }
        let binding = space & 0xff;
        // Without `Aliased`, a compiler may assume that two declarations reach different words.
        let first = (checks_races && binding == 1)
            .then(|| *self.declarations.entry((agent, at)).or_insert(space));
        assert!(first.is_none_or(|first| first == space), "an alias of word {at}");
        let start = self.address(binding, at, access);
        if let Some(counter) = self.counter.as_mut().filter(|_| binding != PARAMETERS) {
            counter.add_global(request, access, start);
        }
        self.memory.touch(start..start + 4, access, agent, change)
    }

    fn texel(
        &mut self,
        binding: u32,
        at: [u32; 2],
        access: Access,
        request: Request,
    ) -> (ImageState, u64) {
        let image = self.images[(binding - PARAMETERS - 1) as usize].unwrap();
        self.counter
            .iter_mut()
            .for_each(|counter| counter.add_global(request, access, image.address(at)));
        (image, image.address(at))
    }

    pub fn fetch(
        &mut self,
        binding: u32,
        at: [u32; 2],
        (agent, request): (Agent, Request),
    ) -> [f32; 4] {
        let (image, start) = self.texel(binding, at, Access::Read, request);
        image.texel.sample(&self.memory.read_bytes(start..start + image.texel.bytes as u64, agent))
    }

    /// A device may round either way, so the value must be one that the format holds.
    pub fn store(
        &mut self,
        binding: u32,
        at: [u32; 2],
        value: [f32; 4],
        (agent, request): (Agent, Request),
    ) {
        let (image, start) = self.texel(binding, at, Access::Write, request);
        let bytes = image.texel.pack(&value.map(f64::from));
        let is_held = |(kept, given): (f64, f32)| {
            given.is_nan() || kept as f32 == given || (kept as f32 / given - 1.0).abs() < 1e-6
        };
        assert!(
            image.texel.unpack(&bytes).into_iter().zip(value).all(is_held),
            "a store of {value:?} that must round"
        );
        self.memory.write_bytes(start, &bytes, agent);
    }

    fn address(&self, binding: u32, at: usize, access: Access) -> u64 {
        let bound = &self.bindings[binding as usize];
        let start = bound.start + 4 * at as u64;
        assert!(start + 4 <= bound.end, "a stray {access:?} of word {at} of binding {binding}");
        start
    }
}
