//! Picks the few patterns that are worth trying on a sentence, without visiting the others.

use super::grammar::Pattern;
use super::lexicon::Class;

/// How many of a pattern's required steps are checked here. Few patterns have more.
const STEPS: usize = 4;

/// For each of those steps, one bit for each of 64 patterns.
type Block = [u64; STEPS];

/// For each class, the steps that it satisfies.
pub(super) struct Triggers {
    /// Most classes occur in one pattern, so only the words with a bit set are kept, by index.
    by_class: Vec<Vec<(usize, u64)>>,
    blocks: usize,
}

impl Triggers {
    pub fn new(patterns: &[Pattern], classes: usize) -> Self {
        let blocks = patterns.len().div_ceil(64);
        let mut by_class = vec![vec![Block::default(); blocks]; classes];
        for (index, pattern) in patterns.iter().enumerate() {
            // A pattern with fewer steps repeats them, so that all can be checked alike.
            let required: Vec<&[Class]> = pattern.required().collect();
            for (step, choices) in required.iter().cycle().take(STEPS).enumerate() {
                for class in *choices {
                    let block = by_class.get_mut(class.0).and_then(|row| row.get_mut(index / 64));
                    if let Some(bits) = block.and_then(|block| block.get_mut(step)) {
                        *bits |= 1 << (index % 64);
                    }
                }
            }
        }
        let sparse = |row: Vec<Block>| {
            row.into_iter().flatten().enumerate().filter(|&(_, bits)| bits != 0).collect()
        };
        Self { by_class: by_class.into_iter().map(sparse).collect(), blocks }
    }

    pub fn classes(&self) -> usize {
        self.by_class.len()
    }
}

pub(super) struct Agenda<'a> {
    triggers: &'a Triggers,
    satisfied: Vec<Block>,
    /// Patterns are tried in order, and those before this one have had their turn.
    cursor: usize,
}

impl<'a> Agenda<'a> {
    pub fn new(triggers: &'a Triggers) -> Self {
        Self { triggers, satisfied: vec![Block::default(); triggers.blocks], cursor: 0 }
    }

    pub fn clear(&mut self) {
        self.satisfied.fill(Block::default());
        self.cursor = 0;
    }

    pub fn saw(&mut self, class: Class) {
        let Some(row) = self.triggers.by_class.get(class.0) else { return };
        for &(index, more) in row {
            if let Some(bits) = self.satisfied.as_flattened_mut().get_mut(index) {
                *bits |= more;
            }
        }
    }

    /// The index of the next pattern whose steps have each seen one of their classes.
    pub fn pop(&mut self) -> Option<usize> {
        loop {
            let block = self.satisfied.get(self.cursor / 64)?;
            let ready = block.iter().fold(u64::MAX, |all, bits| all & bits) >> (self.cursor % 64);
            if ready != 0 {
                self.cursor += ready.trailing_zeros() as usize + 1;
                return Some(self.cursor - 1);
            }
            self.cursor = (self.cursor + 1).next_multiple_of(64);
        }
    }
}
