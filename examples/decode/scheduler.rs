//! The host's side of serving: which sequences run in each step, and which pages they hold. It never sees a sampled token.

use crate::{MAX_TOKENS, SEQUENCES};

pub const PAGE: usize = 4;
pub const PAGES_EACH: usize = MAX_TOKENS / PAGE;
pub const PAGES: usize = SEQUENCES * PAGES_EACH;

/// Each with the step in which it arrives: "The best way to learn a language is", "Once upon a time there was" and "In the
/// morning the city".
pub const PROMPTS: [(usize, &[i32]); 3] = [
    (0, &[464, 1266, 835, 284, 2193, 257, 3303, 318]),
    (1, &[7454, 2402, 257, 640, 612, 373]),
    (6, &[818, 262, 3329, 262, 1748]),
];
/// The first sequence is forked when it has this many tokens in the cache, which is in the middle of a page.
const FORKED_AT: usize = 9;

/// One sequence's part in a step, which feeds it the token at `position`.
#[derive(Clone)]
pub struct Row {
    pub sequence: usize,
    pub position: usize,
    pub pages: Vec<usize>,
    prompt: usize,
}

impl Row {
    /// Whether the next token is the model's to choose.
    pub fn samples(&self) -> bool {
        self.position + 1 >= self.prompt
    }
}

/// A child shares its parent's full pages, and gets a copy of the last.
pub struct Fork {
    pub parent: usize,
    pub child: usize,
    pub pages: [usize; 2],
}

pub struct Step {
    pub fork: Option<Fork>,
    pub rows: Vec<Row>,
}

pub struct Scheduler {
    new_tokens: usize,
    step: usize,
    running: Vec<Row>,
}

impl Scheduler {
    pub fn new(new_tokens: usize) -> Self {
        Self { new_tokens, step: 0, running: Vec::new() }
    }

    /// A page is free again once no running sequence holds it.
    fn free_page(&self) -> usize {
        let is_free = |page: &usize| !self.running.iter().any(|row| row.pages.contains(page));
        (0..PAGES).find(is_free).expect("there are pages for every token")
    }

    fn fork(&mut self) -> Option<Fork> {
        let parent =
            self.running.iter().find(|row| (row.sequence, row.position) == (0, FORKED_AT))?;
        let mut child = Row { sequence: PROMPTS.len(), ..parent.clone() };
        let pages = [child.pages.pop()?, self.free_page()];
        child.pages.push(pages[1]);
        self.running.push(child);
        Some(Fork { parent: 0, child: PROMPTS.len(), pages })
    }
}

impl Iterator for Scheduler {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        self.running.retain(|row| row.position + 1 < row.prompt + self.new_tokens);
        for (sequence, (_, prompt)) in PROMPTS.iter().enumerate().filter(|own| own.1.0 == self.step)
        {
            self.running.push(Row {
                sequence,
                position: 0,
                pages: Vec::new(),
                prompt: prompt.len(),
            });
        }
        let fork = self.fork();
        for at in 0..self.running.len() {
            if self.running[at].position.is_multiple_of(PAGE) {
                let page = self.free_page();
                self.running[at].pages.push(page);
            }
        }
        let rows = self.running.clone();
        self.running.iter_mut().for_each(|row| row.position += 1);
        self.step += 1;
        (!rows.is_empty()).then_some(Step { fork, rows })
    }
}
