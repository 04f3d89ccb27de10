//! The words that the grammar knows, their disguised spellings, and the terms that they form.

use std::iter;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use rustc_hash::FxHashMap;

/// Pairs of a traditional character and its simplified form.
const TRADITIONAL: &str = include_str!("language/traditional.txt");

/// Shorter words turn into other real words when they are misspelt.
const SHORTEST_MISSPELT: usize = 6;
const SHORTEST_CLIPPED: usize = 9;

/// An English word, a Chinese character or a punctuation mark.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Word(u32);

/// A set of terms that the grammar treats alike.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class(pub usize);

#[derive(Clone, Copy)]
pub(super) struct Spelling {
    pub word: Word,
    pub backwards: bool,
    /// Misspelt, reversed or in ROT13.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the fit asks"))]
    pub disguised: bool,
}

/// The maps' keys are fixed when they are built, so no input can make a fast hash collide.
#[derive(Default)]
pub(super) struct Lexicon {
    spellings: FxHashMap<Box<str>, Spelling>,
    characters: FxHashMap<char, Word>,
    /// A trie of terms. A word's own node is the term of that one word.
    nodes: Vec<Node>,
    edges: FxHashMap<(Word, Word), Word>,
    /// Finds words in letters that have no spaces between them.
    finder: Option<(AhoCorasick, Vec<Word>)>,
}

#[derive(Default)]
struct Node {
    classes: Vec<Class>,
    continues: bool,
}

impl Lexicon {
    pub fn spelling(&self, letters: &str) -> Option<Spelling> {
        self.spellings.get(letters).copied()
    }

    pub fn character(&self, c: char) -> Option<Word> {
        self.characters.get(&c).copied()
    }

    /// The classes of the first word, of the first two, and so on while a term can go on.
    pub fn terms(&self, mut words: impl Iterator<Item = Word>) -> impl Iterator<Item = &[Class]> {
        let mut at = words.next();
        iter::from_fn(move || {
            let id = at?;
            let node = self.nodes.get(id.0 as usize)?;
            let next = if node.continues { words.next() } else { None };
            at = next.and_then(|word| self.edges.get(&(id, word)).copied());
            Some(node.classes.as_slice())
        })
    }

    /// The likeliest known words in run-together letters, in order.
    pub fn segment(&self, letters: &str) -> Vec<(Range<usize>, Word)> {
        let Some((finder, words)) = &self.finder else { return Vec::new() };
        // For each prefix, its best score and last word. Squares favour a few long words.
        let mut best = Vec::with_capacity(letters.len() + 1);
        best.push((0, None));
        for found in finder.find_overlapping_iter(letters) {
            best.resize(found.end() + 1, best.last().copied().unwrap_or_default());
            let score = best.get(found.start()).map_or(0, |before| before.0) + found.len().pow(2);
            if let Some(here) = best.last_mut().filter(|here| score > here.0) {
                *here = (score, Some(found));
            }
        }
        let mut pieces = Vec::new();
        let mut end = best.len() - 1;
        while let Some(&(_, Some(found))) = best.get(end) {
            pieces.extend(words.get(found.pattern().as_usize()).map(|&word| (found.range(), word)));
            end = found.start();
        }
        pieces.reverse();
        pieces
    }

    pub fn add(&mut self, term: &str, class: Class) {
        let mut words = Vec::new();
        for part in term.split([' ', '_']) {
            let letters = |c: char| c.is_ascii_alphanumeric();
            if part.chars().all(letters) {
                words.push(self.intern_letters(part));
            } else {
                words.extend(part.chars().map(|c| self.intern_character(c)));
            }
        }
        let last = words.into_iter().reduce(|at, word| self.extend(at, word));
        if let Some(node) = last.and_then(|last| self.nodes.get_mut(last.0 as usize)) {
            node.classes.push(class);
        }
    }

    /// Adds the other spellings of every word, so that reading them costs nothing extra.
    pub fn finish(&mut self) -> Result<(), aho_corasick::BuildError> {
        for (traditional, simplified) in traditional_forms() {
            if let Some(word) = self.character(simplified) {
                self.characters.entry(traditional).or_insert(word);
            }
        }

        let mut known: Vec<(Box<str>, Word)> =
            self.spellings.iter().map(|(letters, found)| (letters.clone(), found.word)).collect();
        known.retain(|(letters, _)| letters.len() > 1);
        known.sort_by(|a, b| a.0.cmp(&b.0));
        for (letters, word) in known.iter().filter(|(letters, _)| letters.len() > 2) {
            let forwards =
                misspellings(letters).chain([rot13(letters)]).map(|other| (other, false));
            for (other, backwards) in forwards.chain([(letters.chars().rev().collect(), true)]) {
                self.spellings.entry(other.into()).or_insert(Spelling {
                    word: *word,
                    backwards,
                    disguised: true,
                });
            }
        }

        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(known.iter().map(|(letters, _)| letters.as_bytes()))?;
        self.finder = Some((finder, known.into_iter().map(|(_, word)| word).collect()));
        Ok(())
    }

    fn intern_letters(&mut self, letters: &str) -> Word {
        let new =
            || Spelling { word: new_node(&mut self.nodes), backwards: false, disguised: false };
        self.spellings.entry(letters.into()).or_insert_with(new).word
    }

    fn intern_character(&mut self, c: char) -> Word {
        *self.characters.entry(c).or_insert_with(|| new_node(&mut self.nodes))
    }

    fn extend(&mut self, at: Word, word: Word) -> Word {
        if let Some(node) = self.nodes.get_mut(at.0 as usize) {
            node.continues = true;
        }
        *self.edges.entry((at, word)).or_insert_with(|| new_node(&mut self.nodes))
    }
}

/// Each traditional character with its simplified form.
pub(super) fn traditional_forms() -> impl Iterator<Item = (char, char)> {
    let lines = TRADITIONAL.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(str::split_whitespace).filter_map(|pair| {
        let mut pair = pair.chars();
        pair.next().zip(pair.next())
    })
}

fn new_node(nodes: &mut Vec<Node>) -> Word {
    nodes.push(Node::default());
    Word(nodes.len() as u32 - 1)
}

/// Two inner letters swapped, or one left out. The ends stay, since they carry tense and number.
fn misspellings(letters: &str) -> impl Iterator<Item = String> {
    let inner = if letters.len() < SHORTEST_MISSPELT { 0..0 } else { 1..letters.len() - 2 };
    inner.flat_map(move |at| {
        let mut swapped = letters.as_bytes().to_vec();
        swapped.swap(at, at + 1);
        let mut dropped = letters.as_bytes().to_vec();
        dropped.remove(at);
        let dropped = (letters.len() >= SHORTEST_CLIPPED).then_some(dropped);
        [Some(swapped), dropped]
            .into_iter()
            .flatten()
            .filter_map(|bytes| String::from_utf8(bytes).ok())
    })
}

fn rot13(letters: &str) -> String {
    let rotate =
        |byte: u8| if byte.is_ascii_lowercase() { b'a' + (byte - b'a' + 13) % 26 } else { byte };
    letters.bytes().map(rotate).map(char::from).collect()
}
