//! A model of the traffic that commands cause in a GPU's memory and caches. `docs/performance.md` defines it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Access;

const SECTOR_BYTES: u64 = 32;
const LINE_BYTES: u64 = 128;
const BANKS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub dram_bytes: u64,
    pub l2_bytes: u64,
    pub l1_bytes: u64,
}

/// One execution of one instruction by a warp.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    pub first_member: u32,
    pub step: usize,
    /// How often each of its invocations has executed the instruction, this time included.
    pub repeat: u32,
}

#[derive(Default)]
pub struct Counter {
    pub traffic: Traffic,
    /// The sectors that this dispatch has read, and those that it has written.
    sectors: [FxHashSet<u64>; 2],
    /// The sectors that this workgroup has read.
    loaded: FxHashSet<u64>,
    /// Each request of this workgroup: whether it writes, and its sectors.
    global: FxHashMap<Request, (bool, Vec<u64>)>,
    /// The same in shared memory, with its words.
    shared: FxHashMap<Request, Vec<usize>>,
}

impl Counter {
    pub fn add_transfer(&mut self, bytes: u64) {
        let Traffic { dram_bytes, l2_bytes, l1_bytes } = &mut self.traffic;
        [dram_bytes, l2_bytes, l1_bytes].into_iter().for_each(|count| *count += bytes);
    }

    pub fn add_global(&mut self, request: Request, access: Access, address: u64) {
        let (_, sectors) =
            self.global.entry(request).or_insert((access != Access::Read, Vec::new()));
        if !sectors.iter().rev().any(|&sector| sector == address / SECTOR_BYTES) {
            sectors.push(address / SECTOR_BYTES);
        }
    }

    pub fn add_shared(&mut self, request: Request, word: usize) {
        let words = self.shared.entry(request).or_default();
        if !words.contains(&word) {
            words.push(word);
        }
    }

    pub fn end_workgroup(&mut self) {
        for (_, (writes, mut sectors)) in self.global.drain() {
            self.sectors[usize::from(writes)].extend(&sectors);
            if writes {
                self.traffic.l2_bytes += SECTOR_BYTES * sectors.len() as u64;
            } else {
                self.loaded.extend(&sectors);
            }
            sectors.sort_unstable();
            sectors.dedup_by_key(|sector| *sector * SECTOR_BYTES / LINE_BYTES);
            self.traffic.l1_bytes += LINE_BYTES * sectors.len() as u64;
        }
        self.traffic.l2_bytes += SECTOR_BYTES * self.loaded.drain().count() as u64;
        for (_, words) in self.shared.drain() {
            let mut banks = [0; BANKS];
            words.iter().for_each(|word| banks[word % BANKS] += 1);
            self.traffic.l1_bytes += LINE_BYTES * banks.into_iter().fold(0, u64::max);
        }
    }

    pub fn end_dispatch(&mut self) {
        for sectors in &mut self.sectors {
            self.traffic.dram_bytes += SECTOR_BYTES * sectors.drain().count() as u64;
        }
    }
}
