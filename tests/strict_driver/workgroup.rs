//! The memory that the invocations of a workgroup reach.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::memory::{Access, Accesses, Agent, Memory};
use super::shader::SHARED;
use super::traffic::{Counter, Request};

/// The binding of the uniform buffer.
const PARAMETERS: u32 = 4;

pub struct Workgroup<'a> {
    pub memory: &'a mut Memory,
    pub counter: Option<&'a mut Counter>,
    pub bindings: &'a [Range<u64>],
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

    fn address(&self, binding: u32, at: usize, access: Access) -> u64 {
        let bound = &self.bindings[binding as usize];
        let start = bound.start + 4 * at as u64;
        assert!(start + 4 <= bound.end, "a stray {access:?} of word {at} of binding {binding}");
        start
    }
}
