//! Scores a sentence by all the classes in it, to catch wordings that no pattern foresees.
//!
//! The score is a logistic regression's log-odds, in hundredths. `fit.rs` derives the weights.

use rustc_hash::FxHashMap;

use super::BuildError;
use super::grammar::{Strength, entries};
use super::lexicon::Class;

const FITTED: &str = include_str!("language/weights.txt");

/// The weight of every sentence.
pub(super) const BASE: &str = "(base)";
/// The weight of each [`length_step`], which offsets the classes that a long sentence collects.
pub(super) const LENGTH: &str = "(length)";

const DECISIVE: i32 = 150;
const FAINT: i32 = 50;

pub(super) struct Weights {
    by_class: Vec<i16>,
    base: i16,
    length: i16,
}

impl Weights {
    /// Skips names that are not classes, so that the tables still build for the next fit.
    pub fn built_in(classes: &FxHashMap<String, Class>) -> Result<Self, BuildError> {
        let mut weights = Self { by_class: vec![0; classes.len()], base: 0, length: 0 };
        for (_, line) in entries(FITTED) {
            let (weight, name) = line
                .split_once(' ')
                .and_then(|(weight, name)| Some((weight.parse().ok()?, name)))
                .ok_or_else(|| BuildError::Line(line.to_owned()))?;
            let slot = match name {
                BASE => Some(&mut weights.base),
                LENGTH => Some(&mut weights.length),
                _ => classes.get(name).and_then(|class| weights.by_class.get_mut(class.0)),
            };
            if let Some(slot) = slot {
                *slot = weight;
            }
        }
        Ok(weights)
    }

    /// How much a sentence of this many tokens, with these distinct classes, says.
    pub fn judge(&self, classes: &[Class], tokens: usize) -> Option<Strength> {
        let of_classes = classes.iter().filter_map(|class| self.by_class.get(class.0));
        let score = i32::from(self.base)
            + i32::from(self.length) * i32::from(length_step(tokens))
            + of_classes.copied().map(i32::from).sum::<i32>();
        match score {
            DECISIVE.. => Some(Strength::Decisive),
            FAINT.. => Some(Strength::Faint),
            _ => None,
        }
    }
}

/// Zero up to 16 tokens, and one more for every 8 after that.
pub(super) fn length_step(tokens: usize) -> u8 {
    u8::try_from(tokens.saturating_sub(9) / 8).unwrap_or(u8::MAX)
}
