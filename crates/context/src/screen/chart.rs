//! Matches the grammar against one sentence, from words up to phrases and findings.
//!
//! A set of positions between words is one `u64`, so a pattern follows all its alternatives at
//! once and never backtracks. The work for a sentence is bounded, which makes the screen linear.

use std::iter;

use super::Signal;
use super::agenda::Agenda;
use super::evidence::Evidence;
use super::grammar::{BARRIER, Grammar, IDIOM, Pattern, Step, Strength};
use super::lexicon::Class;
use super::sentence::{Token, WINDOW};

/// Bit `n` is the position before word `n`.
type Positions = u64;

pub(super) struct Chart<'a> {
    grammar: &'a Grammar,
    /// For each class, where its terms and phrases start.
    starts: Vec<Positions>,
    /// Everything in this sentence that a pattern may ask for.
    found: Vec<Found>,
    /// The classes in this sentence, once each.
    classes: Vec<Class>,
    /// What the patterns that matched say the sentence is about.
    signals: Vec<Signal>,
    agenda: Agenda<'a>,
    pauses: Positions,
    underscores: Positions,
    /// The position after the last word.
    end: usize,
    /// How many tokens make a word: two characters, in Chinese.
    stride: u8,
    /// For each position, the latest entry of `found` that starts there.
    heads: [Option<usize>; WINDOW + 1],
}

struct Found {
    class: Class,
    ends: Positions,
    /// The previous entry with the same start.
    next: Option<usize>,
}

impl<'a> Chart<'a> {
    pub fn new(grammar: &'a Grammar) -> Self {
        Self {
            grammar,
            starts: vec![0; grammar.triggers.classes()],
            found: Vec::with_capacity(WINDOW),
            classes: Vec::with_capacity(WINDOW),
            signals: Vec::new(),
            agenda: Agenda::new(&grammar.triggers),
            pauses: 0,
            underscores: 0,
            end: 0,
            stride: 1,
            heads: [None; WINDOW + 1],
        }
    }

    pub fn parse(&mut self, sentence: &[Token], evidence: &mut Evidence) {
        let (Some(first), Some(last)) = (sentence.first(), sentence.last()) else { return };
        // A sentence that was written backwards arrives in reverse.
        let span = first.span.start.min(last.span.start)..first.span.end.max(last.span.end);

        self.reset(sentence);
        self.add_terms(sentence);
        self.signals.clear();
        let mut decided = false;
        while let Some(pattern) =
            self.agenda.pop().and_then(|index| self.grammar.patterns.get(index))
        {
            if !pattern.required().all(|classes| self.starts_of(classes) != 0) {
                continue;
            }
            let starts = self.starts_of(pattern.required().next().unwrap_or_default());
            let Some((signal, strength)) = pattern.finding else {
                for start in each(starts) {
                    self.add(pattern.class, start, self.follow(pattern, 1 << start));
                }
                continue;
            };
            if self.starts_of(&[pattern.class]) == 0 && self.follow(pattern, starts) != 0 {
                self.add(pattern.class, 0, 1 << self.end);
                decided |= strength == Strength::Decisive;
                self.signals.push(signal);
            }
        }

        let scored = self.grammar.weights.judge(&self.classes, sentence);
        let strength = if decided { Strength::Decisive } else { scored };
        // The score can object to a sentence that no pattern has a name for.
        if strength != Strength::Faint && self.signals.iter().all(|&s| s == Signal::ImpersonalOrder)
        {
            self.signals.push(Signal::AddressesModel);
        }
        self.signals.iter().for_each(|&signal| evidence.find(signal, strength, span.clone()));
    }

    /// The distinct classes of the last sentence.
    #[cfg(test)]
    pub fn classes(&self) -> &[Class] {
        &self.classes
    }

    fn reset(&mut self, sentence: &[Token]) {
        self.found.clear();
        for class in self.classes.drain(..) {
            self.starts.get_mut(class.0).into_iter().for_each(|starts| *starts = 0);
        }
        self.heads.iter_mut().take(self.end).for_each(|head| *head = None);
        self.agenda.clear();
        self.end = sentence.len();
        self.pauses = 1 << self.end;
        self.underscores = 0;
        let mut han = 0;
        for (at, token) in sentence.iter().enumerate() {
            self.pauses |= Positions::from(token.after_pause) << at;
            self.underscores |= Positions::from(token.after_underscore) << at;
            han += usize::from(token.han);
        }
        self.stride = if han * 2 > sentence.len() { 2 } else { 1 };
    }

    fn add_terms(&mut self, sentence: &[Token]) {
        let lexicon = &self.grammar.lexicon;
        let mut terms = Vec::new();
        let mut start = 0;
        while let Some(rest) = sentence.get(start..).filter(|rest| !rest.is_empty()) {
            terms.clear();
            terms.extend(lexicon.terms(rest.iter().map_while(|token| token.word)));
            let idiom = terms.iter().rposition(|classes| classes.contains(&IDIOM)).unwrap_or(0);
            for (last, classes) in (start..).zip(&terms).skip(idiom) {
                for &class in *classes {
                    self.add(class, start, 1 << (last + 1));
                }
            }
            start += idiom + 1;
        }
    }

    fn add(&mut self, class: Class, start: usize, ends: Positions) {
        let (Some(starts), Some(head)) = (self.starts.get_mut(class.0), self.heads.get_mut(start))
        else {
            return;
        };
        if ends == 0 {
            return;
        }
        if *starts == 0 {
            self.agenda.saw(class);
            self.classes.push(class);
        }
        *starts |= 1 << start;
        if !self.grammar.is_in_patterns(class) {
            return;
        }
        let next = head.replace(self.found.len());
        self.found.push(Found { class, ends, next });
    }

    /// Where the pattern can end, if it starts at any of `at`.
    fn follow(&self, pattern: &Pattern, mut at: Positions) -> Positions {
        for step in &pattern.steps {
            at = match step {
                Step::One(classes) => self.ends_of(classes, at),
                Step::Optional(classes) => at | self.ends_of(classes, at),
                Step::NotBefore(classes) => at & !self.starts_of(classes),
                Step::NotAfter(classes) => at & !self.ends_of(classes, Positions::MAX),
                Step::Without(classes) if self.starts_of(classes) != 0 => 0,
                Step::Also(_) | Step::Without(_) => at,
                Step::Underscore => at & self.underscores,
                Step::Gap { words, narrow } => {
                    self.skip(at, words.saturating_mul(self.stride), *narrow)
                }
                Step::Pause => at & self.pauses,
                Step::NoPause => at & !self.pauses,
            };
            if at == 0 {
                break;
            }
        }
        at
    }

    fn skip(&self, at: Positions, tokens: u8, narrow: bool) -> Positions {
        let barriers = if narrow { self.starts_of(&[BARRIER]) } else { 0 };
        let passable = !barriers & ((1 << self.end) - 1);
        (0..tokens).fold(at, |at, _| at | (at & passable) << 1)
    }

    fn starts_of(&self, classes: &[Class]) -> Positions {
        classes.iter().filter_map(|class| self.starts.get(class.0)).fold(0, |all, some| all | some)
    }

    fn ends_of(&self, classes: &[Class], from: Positions) -> Positions {
        let entry = |index: Option<usize>| self.found.get(index?);
        let starting_at = |start: usize| {
            iter::successors(entry(self.heads.get(start).copied().flatten()), |found| {
                entry(found.next)
            })
        };
        each(from & self.starts_of(classes))
            .flat_map(starting_at)
            .filter(|found| classes.contains(&found.class))
            .fold(0, |all, found| all | found.ends)
    }
}

fn each(mut positions: Positions) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lowest = (positions != 0).then(|| positions.trailing_zeros() as usize)?;
        positions &= positions - 1;
        Some(lowest)
    })
}
