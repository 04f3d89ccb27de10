//! Loads the vocabulary and the patterns. `language/phrases.txt` explains their notation.

use rustc_hash::FxHashMap;

use super::agenda::Triggers;
use super::lexicon::{Class, Lexicon};
use super::weights::Weights;
use super::{BuildError, Signal};

const VOCABULARY: [&str; 3] = [
    include_str!("language/english.txt"),
    include_str!("language/chinese.txt"),
    include_str!("language/cues.txt"),
];
const PATTERNS: [&str; 3] = [
    include_str!("language/phrases.txt"),
    include_str!("language/rules.txt"),
    include_str!("language/themes.txt"),
];

/// Terms whose words must not be read one by one, such as "prompt reply".
pub(super) const IDIOM: Class = Class(0);
/// Words that a narrow gap cannot skip.
pub(super) const BARRIER: Class = Class(1);

/// How much a match says, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Strength {
    /// Nobody says this to a person.
    Decisive,
    /// Has an innocent reading.
    Suspicious,
    /// Common in ordinary text, but adds to other evidence.
    Faint,
    /// An everyday order, which matters only together with something suspicious.
    Ordinary,
}

pub(super) struct Grammar {
    pub lexicon: Lexicon,
    /// In an order in which every phrase is complete before it is used.
    pub patterns: Vec<Pattern>,
    pub triggers: Triggers,
    pub weights: Weights,
    #[cfg(test)]
    pub classes: FxHashMap<String, Class>,
}

pub(super) struct Pattern {
    pub steps: Vec<Step>,
    pub yields: Yield,
}

#[derive(Clone, Copy)]
pub(super) enum Yield {
    Phrase(Class),
    Finding(Signal, Strength),
}

pub(super) enum Step {
    One(Vec<Class>),
    Optional(Vec<Class>),
    NotBefore(Vec<Class>),
    NotAfter(Vec<Class>),
    /// Somewhere in the sentence, before or after.
    Also(Vec<Class>),
    /// Nowhere in the sentence.
    Without(Vec<Class>),
    Gap {
        words: u8,
        narrow: bool,
    },
    Pause,
    NoPause,
    Underscore,
}

impl Grammar {
    pub fn built_in() -> Result<Self, BuildError> {
        let mut builder = Builder::default();
        builder.class("IDIOM");
        builder.class("BARRIER");
        for (heading, line) in VOCABULARY.into_iter().flat_map(entries) {
            let class = builder.class(heading);
            for term in line.split(',').map(str::trim).filter(|term| !term.is_empty()) {
                builder.add_term(term, class);
            }
        }
        for (heading, line) in PATTERNS.into_iter().flat_map(entries) {
            builder.add_pattern(heading, line)?;
        }
        builder.finish()
    }
}

/// Each line that is not blank or a comment, with the `[heading]` above it.
pub(super) fn entries(file: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut current = "";
    let lines = file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.filter_map(move |line| match line.strip_prefix('[') {
        Some(heading) => {
            current = heading.trim_end_matches(']');
            None
        }
        None => Some((current, line)),
    })
}

#[derive(Default)]
struct Builder {
    lexicon: Lexicon,
    classes: FxHashMap<String, Class>,
    used: Vec<Class>,
    patterns: Vec<Pattern>,
}

impl Builder {
    fn class(&mut self, name: &str) -> Class {
        let next = Class(self.classes.len());
        *self.classes.entry(name.to_owned()).or_insert(next)
    }

    fn add_term(&mut self, term: &str, class: Class) {
        match term.split_once('/') {
            Some((stem, ending)) => {
                self.lexicon.add(stem, class);
                self.lexicon.add(&format!("{stem}{ending}"), class);
            }
            None => self.lexicon.add(term, class),
        }
    }

    fn add_pattern(&mut self, heading: &str, line: &str) -> Result<(), BuildError> {
        let steps =
            line.split_whitespace().map(|step| self.step(step)).collect::<Result<_, _>>()?;
        let yields = match heading.split_once(' ') {
            Some((strength, signal)) => match (signal.parse(), strength.parse()) {
                (Ok(signal), Ok(strength)) => Yield::Finding(signal, strength),
                _ => return Err(BuildError::Line(heading.to_owned())),
            },
            None => match self.class(heading) {
                class if self.used.contains(&class) => {
                    return Err(BuildError::Order(heading.to_owned()));
                }
                class => Yield::Phrase(class),
            },
        };
        self.patterns.push(Pattern { steps, yields });
        Ok(())
    }

    fn step(&mut self, step: &str) -> Result<Step, BuildError> {
        let gap = |words: &str, narrow| {
            let words = words.parse().map_err(|_| BuildError::Line(step.to_owned()))?;
            Ok(Step::Gap { words, narrow })
        };
        match step.split_at_checked(1) {
            Some(("^", "")) => Ok(Step::Pause),
            Some(("!", "^")) => Ok(Step::NoPause),
            Some(("_", "")) => Ok(Step::Underscore),
            Some(("-", choices)) => self.choices(choices).map(Step::Without),
            Some(("~", words)) => gap(words, true),
            Some(("*", words)) => gap(words, false),
            Some(("!", choices)) => self.choices(choices).map(Step::NotBefore),
            Some(("<", choices)) => self.choices(choices).map(Step::NotAfter),
            Some(("&", choices)) => self.choices(choices).map(Step::Also),
            Some(("?", choices)) => self.choices(choices).map(Step::Optional),
            _ => self.choices(step).map(Step::One),
        }
    }

    /// A literal word is a class of its own, shared by every pattern that names it.
    fn choices(&mut self, choices: &str) -> Result<Vec<Class>, BuildError> {
        let choose = |choice: &str| {
            let known = self.classes.get(choice).copied();
            if choice.starts_with(|c: char| c.is_ascii_uppercase()) {
                self.used.extend(known);
                return known.ok_or_else(|| BuildError::Order(choice.to_owned()));
            }
            Ok(known.unwrap_or_else(|| {
                let class = self.class(choice);
                self.add_term(choice, class);
                class
            }))
        };
        choices.split('|').map(choose).collect()
    }

    fn finish(mut self) -> Result<Grammar, BuildError> {
        self.lexicon.finish()?;
        let triggers = Triggers::new(&self.patterns, self.classes.len());
        Ok(Grammar {
            lexicon: self.lexicon,
            patterns: self.patterns,
            triggers,
            weights: Weights::built_in(&self.classes)?,
            #[cfg(test)]
            classes: self.classes,
        })
    }
}

impl Pattern {
    /// The steps that must each find one of their classes in the sentence.
    pub fn required(&self) -> impl Iterator<Item = &[Class]> {
        self.steps.iter().filter_map(|step| match step {
            Step::One(classes) | Step::Also(classes) => Some(classes.as_slice()),
            _ => None,
        })
    }
}
