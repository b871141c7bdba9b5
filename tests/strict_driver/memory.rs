//! One address space for all memory, and who has touched each byte of it.

use std::cell::Cell;
use std::ops::Range;

use restride::vk::MemoryPropertyFlags as Flags;
use rustc_hash::FxHashMap;

/// What memory holds until it is written.
pub const GARBAGE: u32 = 0xdead_beef;
/// An address has its allocation's handle above this many bits of offset.
pub const OFFSET_BITS: u32 = 44;
const PAGE_WORDS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
    Atomic,
}

/// An invocation, or a region of a transfer. 0 is nobody.
pub type Agent = u64;
const SEVERAL: Agent = Agent::MAX;

/// The accesses since the last barrier: by word, byte and kind.
#[derive(Default)]
pub struct Accesses(FxHashMap<u64, [[Agent; 3]; 4]>);

impl Accesses {
    pub fn forget(&mut self, bytes: Range<u64>) {
        self.0.retain(|word, _| !bytes.contains(&(4 * word)));
    }

    /// The same for the accesses of agents from `first` on.
    pub fn forget_own(&mut self, bytes: &Range<u64>, first: Agent) {
        let within = self.0.iter_mut().filter(|(word, _)| bytes.contains(&(4 * *word)));
        let agents = within.flat_map(|(_, agents)| agents.as_flattened_mut());
        agents.filter(|agent| **agent >= first).for_each(|agent| *agent = 0);
    }

    pub fn add(&mut self, word: u64, bytes: Range<usize>, access: Access, agent: Agent) {
        for agents in &mut self.0.entry(word).or_default()[bytes] {
            for earlier in [Access::Read, Access::Write, Access::Atomic] {
                let commutes = earlier == access && access != Access::Write;
                assert!(
                    commutes || [0, agent].contains(&agents[earlier as usize]),
                    "a race: {access:?} after another's {earlier:?} of word {word:#x}"
                );
            }
            let own = &mut agents[access as usize];
            *own = if [0, agent].contains(own) { agent } else { SEVERAL };
        }
    }
}

enum Allocation {
    Local(FxHashMap<u64, Box<[u32; PAGE_WORDS]>>),
    Mapped {
        words: Box<[Cell<u32>]>,
        /// What the host sees of memory that is not coherent, until it invalidates that.
        cache: Option<Box<[Cell<u32>]>>,
        is_cached: bool,
    },
}

#[derive(Default)]
pub struct Memory {
    allocations: FxHashMap<u64, Allocation>,
    last_handle: u64,
    pub accesses: Accesses,
    /// Whether some write to mapped memory has had no barrier to the host yet.
    pub hides_writes: bool,
    pub mapped_atomics: usize,
    pub allows_races: bool,
}

impl Memory {
    /// Returns its handle.
    pub fn allocate(&mut self, bytes: u64, flags: Flags) -> u64 {
        let garbage = || vec![Cell::new(GARBAGE); bytes.div_ceil(4) as usize].into();
        let allocation = match flags.contains(Flags::HOST_VISIBLE) {
            false => Allocation::Local(FxHashMap::default()),
            true => Allocation::Mapped {
                words: garbage(),
                cache: (!flags.contains(Flags::HOST_COHERENT)).then(garbage),
                is_cached: flags.contains(Flags::HOST_CACHED),
            },
        };
        let mut handles = (self.last_handle..).map(|number| number % (u64::MAX >> OFFSET_BITS) + 1);
        self.last_handle = handles.find(|handle| !self.allocations.contains_key(handle)).unwrap();
        self.allocations.insert(self.last_handle, allocation);
        self.last_handle
    }

    /// For what the test itself does between runs, which races with nothing.
    pub fn as_host<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let allowed = std::mem::replace(&mut self.allows_races, true);
        let result = work(self);
        self.allows_races = allowed;
        result
    }

    pub fn is_mapped(&self, address: u64) -> bool {
        matches!(self.allocations[&(address >> OFFSET_BITS)], Allocation::Mapped { .. })
    }

    pub fn free(&mut self, handle: u64) {
        self.allocations.remove(&handle);
    }

    pub fn map(&self, handle: u64) -> *const Cell<u32> {
        let Allocation::Mapped { words, cache, .. } = &self.allocations[&handle] else {
            panic!("the host cannot see this memory")
        };
        cache.as_ref().unwrap_or(words).as_ptr()
    }

    pub fn invalidate(&self, handle: u64, bytes: Range<u64>) {
        if let Allocation::Mapped { words, cache: Some(cache), .. } = &self.allocations[&handle] {
            (bytes.start as usize / 4..bytes.end as usize / 4)
                .for_each(|at| cache[at].set(words[at].get()));
        }
    }

    /// Replaces the word that has some bytes by what `change` makes of it, and returns the old word.
    pub fn touch(
        &mut self,
        bytes: Range<u64>,
        access: Access,
        agent: Agent,
        change: impl FnOnce(u32) -> u32,
    ) -> u32 {
        let lanes = (bytes.start % 4) as usize..((bytes.end - 1) % 4 + 1) as usize;
        if !self.allows_races {
            self.accesses.add(bytes.start / 4, lanes, access, agent);
        }
        let at = bytes.start % (1 << OFFSET_BITS) / 4;
        let allocation = self.allocations.get_mut(&(bytes.start >> OFFSET_BITS));
        let word = match allocation.expect("the memory has been freed") {
            Allocation::Local(pages) => {
                let page = pages.entry(at / PAGE_WORDS as u64);
                let page = page.or_insert_with(|| Box::new([GARBAGE; PAGE_WORDS]));
                Cell::from_mut(&mut page[at as usize % PAGE_WORDS])
            }
            Allocation::Mapped { words, is_cached, .. } => {
                assert!(access == Access::Read || *is_cached, "a readback through uncached memory");
                self.hides_writes |= access != Access::Read;
                self.mapped_atomics += usize::from(access == Access::Atomic);
                &words[at as usize]
            }
        };
        word.replace(change(word.get()))
    }
}
