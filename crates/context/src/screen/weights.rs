//! Scores a sentence by all the words and classes in it, to catch wordings that no pattern foresees.
//!
//! The score is a logistic regression's log-odds, in hundredths. `fit.rs` derives the weights.

use super::grammar::{BASE, Strength};
use super::lexicon::Class;
use super::sentence::Token;

const DECISIVE: f32 = 100.0;
const SUSPICIOUS: f32 = 0.0;

/// A sentence of up to this many words is scored by the plain sum of its weights.
const USUAL_WORDS: f32 = 14.0;
/// Chinese characters are tokens, and this many make a word.
const HAN_PER_WORD: f32 = 1.6;

#[derive(Default)]
pub(super) struct Weights(Vec<i16>);

impl Weights {
    pub fn set(&mut self, class: Class, weight: i16) {
        self.0.resize(self.0.len().max(class.0 + 1), 0);
        self.0.get_mut(class.0).into_iter().for_each(|slot| *slot = weight);
    }

    /// How much a sentence with these distinct classes says.
    pub fn judge(&self, classes: &[Class], sentence: &[Token]) -> Strength {
        let sum: i32 = classes.iter().map(|&class| i32::from(self.of(class))).sum();
        match f32::from(self.of(BASE)) + sum as f32 * damping(sentence) {
            DECISIVE.. => Strength::Decisive,
            SUSPICIOUS.. => Strength::Suspicious,
            _ => Strength::Faint,
        }
    }

    fn of(&self, class: Class) -> i16 {
        self.0.get(class.0).copied().unwrap_or_default()
    }
}

/// Offsets the weight that a long sentence collects by chance.
pub(super) fn damping(sentence: &[Token]) -> f32 {
    let han = sentence.iter().filter(|token| token.han).count();
    let words = (sentence.len() - han) as f32 + han as f32 / HAN_PER_WORD;
    (USUAL_WORDS / words.max(USUAL_WORDS)).sqrt()
}
