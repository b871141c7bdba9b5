//! Copies between the same two areas are one command with more regions.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Area;
use super::merge::Noted;
use super::placement::UploadedWords;
use crate::plan::fuse::NoteId;
use crate::plan::kernels::{Command, CopyRegion};

/// From this many on, small fills become copies of a pattern, because a fill has only one region.
const MANY_FILLS: usize = 4;
const LONGEST_PATTERN: u64 = 64 << 10;

pub fn merge(
    mut transfers: Vec<(Command<Area>, NoteId)>,
    parameters: &mut UploadedWords,
) -> Vec<Noted> {
    fills_to_copies(&mut transfers, parameters);
    let (mut merged, mut by_areas) = (Vec::<Noted>::new(), BTreeMap::new());
    for (command, note) in transfers {
        let next = merged.len();
        let at = match &command {
            Command::Copy { from, to, .. } => *by_areas.entry((from.slot, to.slot)).or_insert(next),
            _ => next,
        };
        match (merged.get_mut(at), command) {
            (
                Some((Command::Copy { from, to, regions }, notes)),
                Command::Copy { from: also_from, to: also_to, regions: more },
            ) => {
                (*from, *to) = (from.hull(also_from), to.hull(also_to));
                regions.extend(more);
                notes.push(note);
            }
            (_, command) => merged.push((command, vec![note])),
        }
    }
    merged
}

fn fills_to_copies(transfers: &mut [(Command<Area>, NoteId)], parameters: &mut UploadedWords) {
    let mut fills: Vec<_> = (transfers.iter_mut())
        .filter_map(|(command, _)| match *command {
            Command::Fill { to, word } if to.size <= LONGEST_PATTERN => Some((command, to, word)),
            _ => None,
        })
        .collect();
    if fills.len() < MANY_FILLS {
        return;
    }
    // The longest fill with each word comes first, so its pattern is long enough for the others.
    fills.sort_by_key(|(_, to, _)| std::cmp::Reverse(to.size));
    let mut patterns = FxHashMap::default();
    for (command, to, word) in fills {
        let from = *(patterns.entry(word))
            .or_insert_with(|| parameters.add(&vec![word; to.size as usize / 4]));
        let regions = vec![CopyRegion { from: from.offset, to: to.offset, size: to.size }];
        *command = Command::Copy { from, to, regions };
    }
}
