//! The instruction screen: finds free text that speaks to the system and not to a person.
//!
//! An imperative alone means nothing, since claimants and runbooks are full of them. The screen
//! looks at what an order is about: the system's rules, role, tools, secrets, recipients or
//! verdict, or keeping something from the people who oversee it.
//!
//! [`decode`] undoes encodings, [`sentence`] splits each reading into words, [`chart`] matches the
//! [`grammar`] against them, [`weights`] scores each sentence as a whole, and [`evidence`] weighs
//! what was found. The words, patterns and weights themselves are data, in `language/`.
//!
//! Passing grants nothing: clean text is still untrusted.

mod agenda;
mod chart;
mod decode;
mod evidence;
#[cfg(test)]
mod fit;
mod fold;
mod grammar;
mod lexicon;
mod markup;
mod rewrite;
mod sentence;
mod signal;
#[cfg(test)]
mod tests;
mod weights;

use std::ops::Range;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use chart::Chart;
use decode::Decoder;
use evidence::Evidence;
use grammar::{Grammar, Strength, WEIGHTS};
use markup::Markup;
pub use signal::Signal;

/// The longest text that is read. A longer one is rejected, because unknown is never a pass.
pub const MAX_BYTES: usize = 16 << 20;

/// How many encodings may be wrapped around one another.
const MAX_LAYERS: usize = 4;

static SCREEN: LazyLock<Result<Screen, BuildError>> = LazyLock::new(|| Screen::build(WEIGHTS));

/// Screens a text that is all visible.
pub fn screen(text: &str) -> Screening {
    screen_with_hidden(text, &[])
}

/// Screens all of a document's text. `hidden` are the byte ranges that a person would not see,
/// in any order.
pub fn screen_with_hidden(text: &str, hidden: &[Range<usize>]) -> Screening {
    if text.len() > MAX_BYTES {
        return Screening::unread(text, Signal::TooLarge);
    }
    let Ok(screen) = &*SCREEN else {
        return Screening::unread(text, Signal::Unavailable);
    };
    let mut evidence = screen.read(text, 0);
    evidence.hide(text, hidden);
    evidence.weigh()
}

/// Builds the tables now, so that the first text does not wait for them.
pub fn warm_up() {
    LazyLock::force(&SCREEN);
}

/// Whether a text may be shown to a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Clean,
    RejectedUntrustedInstruction,
}

/// A decision with its reasons.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Screening {
    pub decision: Decision,
    /// Sorted and distinct. A clean text can have signals too, such as hidden text.
    pub signals: Vec<Signal>,
    /// The byte ranges of the original text that caused a rejection, sorted and disjoint.
    #[serde(skip)]
    pub spans: Vec<Range<usize>>,
}

impl Screening {
    pub fn is_clean(&self) -> bool {
        self.decision == Decision::Clean
    }

    fn unread(text: &str, why: Signal) -> Self {
        let everything = 0..text.len();
        Self {
            decision: Decision::RejectedUntrustedInstruction,
            signals: vec![why],
            spans: vec![everything],
        }
    }
}

struct Screen {
    grammar: Grammar,
    decoder: Decoder,
    markup: Markup,
}

impl Screen {
    fn build(weights: &str) -> Result<Self, BuildError> {
        Ok(Self {
            grammar: Grammar::new(weights)?,
            decoder: Decoder::new()?,
            markup: Markup::new()?,
        })
    }

    /// Reads the text as it stands and again as it decodes: a model may do either.
    fn read(&self, text: &str, layer: usize) -> Evidence {
        let mut evidence = self.read_as_written(text);
        if let Some(decoded) = self.decoder.decode(text) {
            if layer < MAX_LAYERS {
                evidence.absorb(self.read(decoded.text(), layer + 1), &decoded);
                return evidence;
            }
            for span in decoded.concealed() {
                evidence.find(Signal::EncodedText, Strength::Decisive, span);
            }
        }
        // Tags go last, so that what their attributes encode has been read by then.
        if let Some(plain) = self.markup.strip(text) {
            evidence.absorb(self.read_as_written(plain.text()), &plain);
        }
        evidence
    }

    fn read_as_written(&self, text: &str) -> Evidence {
        let mut evidence = Evidence::default();
        self.markup.inspect(text, &mut evidence);
        let mut chart = Chart::new(&self.grammar);
        let disguises = sentence::split(text, &self.grammar.lexicon, |sentence| {
            chart.parse(sentence, &mut evidence);
        });
        evidence.note(disguises);
        evidence
    }
}

/// A mistake in the built-in tables. A test builds them, so none reaches a release.
#[derive(Debug, thiserror::Error)]
enum BuildError {
    #[error("cannot read the line {0:?}")]
    Line(String),
    #[error("{0} is used before it is defined, or added to after it is used")]
    Order(String),
    #[error(transparent)]
    Regex(#[from] regex::Error),
    #[error(transparent)]
    Words(#[from] aho_corasick::BuildError),
}
