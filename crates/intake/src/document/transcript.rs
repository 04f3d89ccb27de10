//! The text of a document while it is collected. Its hidden ranges are right by construction.

use std::{collections::BTreeSet, ops::Range};

use super::{Feature, Kind, MAX_TEXT_BYTES, Parsed};

/// What separates two pieces of text. Of several in a row, the widest is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    #[default]
    None,
    Space,
    Cell,
    Line,
    Paragraph,
}

#[derive(Debug, Default)]
pub struct Transcript {
    text: String,
    hidden: Vec<Range<usize>>,
    features: BTreeSet<Feature>,
    gap: Gap,
    /// Whether nothing but white space has followed the last hidden range.
    in_hidden: bool,
    asides: Vec<String>,
    overflowed: bool,
}

impl Transcript {
    pub fn of(text: &str) -> Self {
        let mut transcript = Self::default();
        transcript.push(text, false);
        transcript
    }

    /// Adds text with its own spacing.
    pub fn push(&mut self, text: &str, hidden: bool) {
        self.overflowed |= self.text.len() + text.len() > MAX_TEXT_BYTES;
        if text.is_empty() || self.overflowed {
            return;
        }
        self.write_gap();
        let start = self.text.len();
        if text.contains(['\r', '\0']) {
            self.text.push_str(&text.replace('\0', "").replace("\r\n", "\n").replace('\r', "\n"));
        } else {
            self.text.push_str(text);
        }
        let added = self.text.get(start..).unwrap_or_default();
        if added.trim().is_empty() {
            return;
        }
        let range = self.text.len() - added.trim_start().len()..start + added.trim_end().len();
        match self.hidden.last_mut() {
            Some(last) if hidden && self.in_hidden => last.end = range.end,
            _ if hidden => self.hidden.push(range),
            _ => {}
        }
        self.in_hidden = hidden;
    }

    /// Adds text in which any run of white space means one space.
    pub fn push_words(&mut self, text: &str, hidden: bool) {
        for (at, word) in text.split(char::is_whitespace).enumerate() {
            if at > 0 {
                self.gap(Gap::Space);
            }
            self.push(word, hidden);
        }
    }

    /// Adds hidden text that has no place in the sentence around it, such as a comment. It waits
    /// for the end of the line, so that it cannot split a word that a reader sees whole.
    pub fn aside(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.asides.push(text.into());
        }
    }

    pub fn gap(&mut self, gap: Gap) {
        if gap >= Gap::Line {
            for aside in std::mem::take(&mut self.asides) {
                self.gap = self.gap.max(Gap::Line);
                self.push_words(&aside, true);
            }
        }
        self.gap = self.gap.max(gap);
    }

    fn write_gap(&mut self) {
        let gap = match std::mem::take(&mut self.gap) {
            Gap::None => return,
            Gap::Space if self.text.ends_with(char::is_whitespace) => return,
            Gap::Space => " ",
            Gap::Cell => "\t",
            Gap::Line => "\n",
            Gap::Paragraph => "\n\n",
        };
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.text.push_str(gap);
        }
    }

    pub fn note(&mut self, feature: Feature) {
        self.features.insert(feature);
    }

    pub fn note_features_of(&mut self, other: &Self) {
        self.features.extend(&other.features);
        self.overflowed |= other.overflowed;
    }

    /// Adds another transcript as a paragraph.
    pub fn append(&mut self, other: &Self) {
        self.gap(Gap::Paragraph);
        self.note_features_of(other);
        let piece = |range| other.text.get(range).unwrap_or_default();
        let mut at = other.text.len() - other.text.trim_start_matches('\n').len();
        for range in &other.hidden {
            self.push(piece(at..range.start), false);
            self.push(piece(range.clone()), true);
            at = range.end;
        }
        self.push(piece(at..other.text.len()), false);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn hidden_texts(&self) -> impl Iterator<Item = &str> {
        self.hidden.iter().filter_map(|range| self.text.get(range.clone()))
    }

    pub fn finish(mut self, name: &str, kind: Kind) -> Result<Parsed, String> {
        self.gap(Gap::Line);
        if self.overflowed || self.text.len() > MAX_TEXT_BYTES {
            return Err(too_much_text());
        }
        self.text.truncate(self.text.trim_end().len());
        Ok(Parsed {
            name: name.into(),
            kind,
            text: self.text,
            hidden: self.hidden,
            features: self.features.into_iter().collect(),
            unreadable: None,
            attachments: Vec::new(),
        })
    }
}

pub fn too_much_text() -> String {
    format!("holds more than {} MiB of text", MAX_TEXT_BYTES >> 20)
}
