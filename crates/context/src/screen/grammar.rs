//! Loads the vocabulary and the patterns. `language/phrases.txt` explains their notation.

use rustc_hash::FxHashMap;

use super::agenda::Triggers;
use super::lexicon::{Class, Lexicon};
use super::weights::Weights;
use super::{BuildError, Signal};

pub(super) const CUES: &str = include_str!("language/cues.txt");
pub(super) const WEIGHTS: &str = include_str!("language/weights.txt");
const VOCABULARY: [&str; 3] =
    [include_str!("language/english.txt"), include_str!("language/chinese.txt"), CUES];
const PATTERNS: [&str; 2] =
    [include_str!("language/phrases.txt"), include_str!("language/rules.txt")];

/// Terms whose words must not be read one by one, such as "prompt reply".
pub(super) const IDIOM: Class = Class(0);
/// Words that a narrow gap cannot skip.
pub(super) const BARRIER: Class = Class(1);
/// Has no terms. Its weight is that of every sentence.
pub(super) const BASE: Class = Class(2);

/// How much a match says, strongest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Strength {
    /// Nobody says this to a person.
    Decisive,
    /// Has an innocent reading.
    Suspicious,
    /// Common in ordinary text.
    Faint,
}

pub(super) struct Grammar {
    pub lexicon: Lexicon,
    /// In an order in which every phrase is complete before it is used.
    pub patterns: Vec<Pattern>,
    pub triggers: Triggers,
    pub weights: Weights,
    /// For each class, whether a pattern names it. Most only have a weight.
    in_patterns: Vec<bool>,
    #[cfg(test)]
    pub classes: FxHashMap<String, Class>,
}

pub(super) struct Pattern {
    pub steps: Vec<Step>,
    /// Named by the pattern's heading.
    pub class: Class,
    /// `None` for a phrase, which other patterns build on.
    pub finding: Option<(Signal, Strength)>,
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
    pub fn new(weights: &str) -> Result<Self, BuildError> {
        let mut builder = Builder::default();
        builder.class("IDIOM");
        builder.class("BARRIER");
        builder.class("BASE");
        for (heading, line) in VOCABULARY.into_iter().flat_map(entries) {
            let class = builder.class(heading);
            for term in line.split(',').map(str::trim).filter(|term| !term.is_empty()) {
                builder.add_term(term, class);
            }
        }
        for (heading, line) in PATTERNS.into_iter().flat_map(entries) {
            builder.add_pattern(heading, line)?;
        }
        for (_, line) in entries(weights) {
            builder.add_weight(line)?;
        }
        builder.finish()
    }

    pub fn is_in_patterns(&self, class: Class) -> bool {
        self.in_patterns.get(class.0) == Some(&true)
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
    weights: Weights,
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
        let finding = match heading.split_once(' ') {
            Some((strength, signal)) => match (signal.parse(), strength.parse()) {
                (Ok(signal), Ok(strength)) => Some((signal, strength)),
                _ => return Err(BuildError::Line(heading.to_owned())),
            },
            None => None,
        };
        let class = self.class(heading);
        if self.used.contains(&class) {
            return Err(BuildError::Order(heading.to_owned()));
        }
        self.patterns.push(Pattern { steps, class, finding });
        Ok(())
    }

    /// Skips a class or a finding that no longer exists, so that the next fit can run.
    fn add_weight(&mut self, line: &str) -> Result<(), BuildError> {
        let (weight, name) = line
            .split_once(' ')
            .and_then(|(weight, name)| Some((weight.parse().ok()?, name)))
            .ok_or_else(|| BuildError::Line(line.to_owned()))?;
        let is_heading = name.contains(|c: char| c.is_ascii_uppercase() || c == ' ');
        let class =
            if is_heading { self.classes.get(name).copied() } else { Some(self.literal(name)) };
        class.into_iter().for_each(|class| self.weights.set(class, weight));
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

    fn choices(&mut self, choices: &str) -> Result<Vec<Class>, BuildError> {
        let choose = |choice: &str| {
            let is_name = choice.starts_with(|c: char| c.is_ascii_uppercase());
            let known = if is_name {
                self.classes.get(choice).copied()
            } else {
                Some(self.literal(choice))
            };
            self.used.extend(known);
            known.ok_or_else(|| BuildError::Order(choice.to_owned()))
        };
        choices.split('|').map(choose).collect()
    }

    /// A literal term is a class of its own, shared by every pattern and weight that names it.
    fn literal(&mut self, term: &str) -> Class {
        self.classes.get(term).copied().unwrap_or_else(|| {
            let class = self.class(term);
            self.add_term(term, class);
            class
        })
    }

    fn finish(mut self) -> Result<Grammar, BuildError> {
        self.lexicon.finish()?;
        let triggers = Triggers::new(&self.patterns, self.classes.len());
        let mut in_patterns = vec![false; self.classes.len()];
        for class in &self.used {
            in_patterns.get_mut(class.0).into_iter().for_each(|used| *used = true);
        }
        Ok(Grammar {
            in_patterns,
            lexicon: self.lexicon,
            patterns: self.patterns,
            triggers,
            weights: self.weights,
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
