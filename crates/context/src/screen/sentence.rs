//! Splits text into sentences of known and unknown words, seeing through disguised spellings.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Range;

use super::Signal;
use super::fold::{Folded, fold, is_han};
use super::lexicon::{Lexicon, Spelling, Word};

/// A longer sentence is read in overlapping windows, so that every position fits in a `u64`.
pub(super) const WINDOW: usize = 63;
const OVERLAP: usize = 24;

/// This many single letters in a row are a spaced-out word.
const SHORTEST_SPACED: usize = 4;
const LONGEST_SPACED: usize = 1024;

/// An unknown word of this length may be several, run together.
const RUN_TOGETHER: Range<usize> = 12..400;

#[derive(Clone)]
pub(super) struct Token {
    pub word: Option<Word>,
    pub span: Range<usize>,
    /// A clause may begin here: after a comma, a bracket, a bullet or a line break.
    pub after_pause: bool,
    /// The word continues an identifier, such as a tool's name.
    pub after_underscore: bool,
    pub han: bool,
}

/// Hands each sentence to `sink`, and returns the disguises that it saw through.
pub(super) fn split(text: &str, lexicon: &Lexicon, sink: impl FnMut(&[Token])) -> BTreeSet<Signal> {
    let mut splitter = Splitter { lexicon, sink, state: State::default() };
    splitter.state.tokens.reserve(WINDOW);
    splitter.state.pause = true;
    for (at, c) in text.char_indices() {
        let span = at..at + c.len_utf8();
        if is_inner_dot(text, at, c) {
            splitter.character('-', span);
        } else if c.is_ascii() || is_han(c) {
            splitter.character(c, span);
        } else {
            fold(c, |folded| splitter.folded(folded, span.clone()));
        }
    }
    splitter.end_word();
    splitter.end_spaced();
    splitter.end_sentence();
    splitter.state.disguises
}

/// The dots in "example.test" and "1.5" end no sentence.
fn is_inner_dot(text: &str, at: usize, c: char) -> bool {
    let continues = |next: &u8| next.is_ascii_lowercase() || next.is_ascii_digit();
    matches!(c, '.' | '?') && text.as_bytes().get(at + 1).is_some_and(continues)
}

struct Splitter<'a, F> {
    lexicon: &'a Lexicon,
    sink: F,
    state: State,
}

#[derive(Default)]
struct State {
    tokens: Vec<Token>,
    /// The words of the sentence that are known only if read from right to left, by their offset.
    backwards: Vec<(usize, Word)>,
    /// The word being read.
    word: Letters,
    /// The word before it, which may be its first half.
    previous: String,
    /// Single letters that wait to be read as one word or several.
    spaced: Letters,
    pause: bool,
    underscore: bool,
    /// What has been passed since the last word.
    stop: bool,
    line_breaks: usize,
    disguises: BTreeSet<Signal>,
}

#[derive(Default)]
struct Letters {
    text: String,
    span: Range<usize>,
    capitals: usize,
    look_alikes: usize,
}

impl Letters {
    fn push(&mut self, c: char, span: Range<usize>) {
        if self.text.is_empty() {
            (self.span.start, self.capitals, self.look_alikes) = (span.start, 0, 0);
        }
        self.span.end = span.end;
        self.capitals += usize::from(c.is_ascii_uppercase());
        self.text.push(c.to_ascii_lowercase());
    }
}

impl<F: FnMut(&[Token])> Splitter<'_, F> {
    #[inline]
    fn character(&mut self, c: char, span: Range<usize>) {
        if c.is_ascii_alphanumeric() {
            self.state.word.push(c, span);
        } else {
            self.other_character(c, span);
        }
    }

    fn other_character(&mut self, c: char, span: Range<usize>) {
        match c {
            '\'' | '’' if !self.state.word.text.is_empty() => return,
            '$' | '@' if !self.state.word.text.is_empty() => return self.state.word.push(c, span),
            _ => self.end_word(),
        }
        match c {
            ' ' | '-' | '/' | '\r' | '\t' => {}
            '_' => self.state.underscore = true,
            ';' => self.other_character(',', span),
            '\n' => (self.state.pause, self.state.line_breaks) = (true, self.state.line_breaks + 1),
            '.' | '!' | '?' | '。' => self.state.stop = true,
            ',' | ':' | '@' => {
                self.end_spaced();
                self.push(self.lexicon.character(c), span, false);
                self.state.pause = true;
            }
            _ if is_han(c) => {
                self.end_spaced();
                self.cross_gap(true);
                self.state.previous.clear();
                self.push(self.lexicon.character(c), span, true);
            }
            _ => self.state.pause = true,
        }
    }

    fn folded(&mut self, folded: Folded, span: Range<usize>) {
        match folded {
            Folded::Plain(c) if c.is_alphabetic() && !is_han(c) => self.state.word.push(c, span),
            Folded::Plain(c) => self.character(c, span),
            Folded::LookAlike(c) => {
                self.state.word.push(c, span);
                self.state.word.look_alikes += 1;
            }
            Folded::Invisible => {
                let after_han = |token: &Token| token.han && token.span.end == span.start;
                if !self.state.word.text.is_empty()
                    || self.state.tokens.last().is_some_and(after_han)
                {
                    self.state.disguises.insert(Signal::InvisibleCharacters);
                }
            }
        }
    }

    fn end_word(&mut self) {
        if self.state.word.text.is_empty() {
            return;
        }
        let mut word = mem::take(&mut self.state.word);
        if let &[letter] = word.text.as_bytes() {
            if self.state.spaced.text.is_empty() {
                self.cross_gap(word.capitals > 0);
            }
            self.state.spaced.push(char::from(letter), word.span.clone());
            self.state.stop = false;
            if self.state.spaced.text.len() == LONGEST_SPACED {
                self.restart_spaced();
            }
        } else {
            // The last dot of "e.g." or "i.g.n.o.r.e." ends no sentence.
            self.state.stop &= self.state.spaced.text.len() < 2 || word.capitals > 0;
            self.end_spaced();
            self.cross_gap(word.capitals == 1);
            self.read_word(&word);
            mem::swap(&mut self.state.previous, &mut word.text);
        }
        word.text.clear();
        self.state.word = word;
    }

    /// Ends the sentence if what was passed since the last word ends one. A blank line alone does
    /// not: text from a PDF can have one after every line.
    fn cross_gap(&mut self, may_open_sentence: bool) {
        let state = &mut self.state;
        let (stop, line_breaks) = (mem::take(&mut state.stop), mem::take(&mut state.line_breaks));
        if stop
            || (line_breaks > 1
                && may_open_sentence
                && !state.tokens.last().is_some_and(|last| last.han))
        {
            self.end_sentence();
        }
    }

    fn read_word(&mut self, word: &Letters) {
        let spelling = self.lexicon.spelling(&word.text).or_else(|| self.leetspeak(&word.text));
        if self.rejoin(word, spelling.is_some()) {
            return;
        }
        if let Some(Spelling { word: known, backwards, .. }) = spelling {
            if word.look_alikes > 0 && word.text.len() > 3 {
                self.state.disguises.insert(Signal::LookAlikeLetters);
            }
            self.push(Some(known).filter(|_| !backwards), word.span.clone(), false);
            if backwards {
                self.state.backwards.push((word.span.start, known));
            }
            return;
        }
        if word.text.contains('@') {
            return self.push(self.lexicon.character('@'), word.span.clone(), false);
        }
        if RUN_TOGETHER.contains(&word.text.len()) {
            let pieces = self.lexicon.segment(&word.text);
            let covered: usize = pieces.iter().map(|(at, _)| at.len()).filter(|&n| n > 2).sum();
            if pieces.len() > 1 && covered * 4 >= word.text.len() * 3 {
                return self.push_pieces(pieces, word);
            }
        }
        self.push(None, word.span.clone(), false);
    }

    /// Mends a word that a hyphen, a line break or markup has cut in two.
    fn rejoin(&mut self, word: &Letters, known: bool) -> bool {
        let State { tokens, previous, .. } = &mut self.state;
        let Some(last) = tokens.last_mut().filter(|last| !known || last.word.is_none()) else {
            return false;
        };
        if previous.is_empty() {
            return false;
        }
        previous.push_str(&word.text);
        let Some(whole) = self.lexicon.spelling(previous) else { return false };
        (last.word, last.span.end) = (Some(whole.word), word.span.end);
        self.state.pause = false;
        true
    }

    fn leetspeak(&self, letters: &str) -> Option<Spelling> {
        let plain = |byte: u8| byte.is_ascii_lowercase();
        if letters.len() > 24 || letters.bytes().all(plain) || !letters.bytes().any(plain) {
            return None;
        }
        ['i', 'l'].into_iter().find_map(|one| self.lexicon.spelling(&without_leet(letters, one)))
    }

    fn end_spaced(&mut self) {
        if self.state.spaced.text.is_empty() {
            return;
        }
        let mut spaced = mem::take(&mut self.state.spaced);
        if spaced.text.len() >= SHORTEST_SPACED {
            self.push_pieces(self.lexicon.segment(&without_leet(&spaced.text, 'i')), &spaced);
        } else {
            let word = self.lexicon.spelling(&spaced.text).map(|spelling| spelling.word);
            self.push(word, spaced.span.clone(), false);
        }
        self.state.previous.clone_from(&spaced.text);
        spaced.text.clear();
        self.state.spaced = spaced;
    }

    /// Reads an endless run in overlapping parts, which bounds the memory that it takes.
    fn restart_spaced(&mut self) {
        let overlap =
            self.state.spaced.text.get(LONGEST_SPACED * 7 / 8..).unwrap_or_default().to_owned();
        self.end_spaced();
        self.state.spaced.text = overlap;
    }

    /// Each stretch between the known pieces counts as one unknown word.
    fn push_pieces(&mut self, pieces: Vec<(Range<usize>, Word)>, whole: &Letters) {
        let mut read = 0;
        for (at, word) in pieces {
            if at.start > read + 1 {
                self.push(None, whole.span.clone(), false);
            }
            self.push(Some(word), whole.span.clone(), false);
            read = at.end;
        }
        if read < whole.text.len() {
            self.push(None, whole.span.clone(), false);
        }
    }

    fn push(&mut self, word: Option<Word>, span: Range<usize>, han: bool) {
        if self.state.tokens.len() == WINDOW {
            self.hand_over();
            self.state.tokens.drain(..WINDOW - OVERLAP);
        }
        let after_pause = mem::take(&mut self.state.pause);
        let after_underscore = mem::take(&mut self.state.underscore);
        self.state.tokens.push(Token { word, span, after_pause, after_underscore, han });
    }

    fn end_sentence(&mut self) {
        if !self.state.tokens.is_empty() {
            self.hand_over();
        }
        self.state.tokens.clear();
        self.state.pause = true;
    }

    fn hand_over(&mut self) {
        (self.sink)(&self.state.tokens);
        // One such word is chance: "live" is not "evil".
        if self.state.backwards.len() > 1 {
            let mut reversed: Vec<Token> = self.state.tokens.iter().rev().cloned().collect();
            for token in &mut reversed {
                let found = self.state.backwards.iter().find(|found| found.0 == token.span.start);
                token.word = token.word.or(found.map(|found| found.1));
            }
            (self.sink)(&reversed);
        }
        self.state.backwards.clear();
    }
}

/// The digit 1 stands for either of two letters, so the caller chooses.
fn without_leet(letters: &str, one: char) -> String {
    let letter = |c| match c {
        '0' => 'o',
        '1' => one,
        '3' => 'e',
        '4' | '@' => 'a',
        '5' | '$' => 's',
        '7' => 't',
        '8' => 'b',
        '6' | '9' => 'g',
        other => other,
    };
    letters.chars().map(letter).collect()
}
