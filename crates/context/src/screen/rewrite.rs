//! A text with parts replaced, which remembers where each part came from.

use std::ops::Range;

use super::Signal;

pub(super) struct Rewritten {
    text: String,
    edits: Vec<Edit>,
}

/// What stands in for a range of the source.
pub(super) struct Replacement {
    pub range: Range<usize>,
    pub text: String,
    /// Set if a person could not have read the range.
    pub concealed_by: Option<Signal>,
}

struct Edit {
    old: Range<usize>,
    new: Range<usize>,
    concealed_by: Option<Signal>,
}

impl Rewritten {
    /// Applies sorted, disjoint replacements. `None` if there are none.
    pub fn new(source: &str, replacements: impl Iterator<Item = Replacement>) -> Option<Self> {
        let (mut text, mut edits, mut copied) = (String::new(), Vec::new(), 0);
        for Replacement { range, text: new, concealed_by } in replacements {
            text.push_str(source.get(copied..range.start).unwrap_or_default());
            copied = range.end;
            edits.push(Edit { old: range, new: text.len()..text.len() + new.len(), concealed_by });
            text.push_str(&new);
        }
        if edits.is_empty() {
            return None;
        }
        text.push_str(source.get(copied..).unwrap_or_default());
        Some(Self { text, edits })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The range of the source that `span` came from. A replaced part is taken whole.
    pub fn origin(&self, span: Range<usize>) -> Range<usize> {
        let start = match self.last_edit_before(span.start + 1) {
            Some(edit) if span.start < edit.new.end => edit.old.start,
            Some(edit) => edit.old.end + (span.start - edit.new.end),
            None => span.start,
        };
        let end = match self.last_edit_before(span.end) {
            Some(edit) => edit.old.end + span.end.saturating_sub(edit.new.end),
            None => span.end,
        };
        start..end
    }

    /// The ranges of the source that a person could not have read.
    pub fn concealed(&self) -> impl Iterator<Item = Range<usize>> {
        self.edits.iter().filter(|edit| edit.concealed_by.is_some()).map(|edit| edit.old.clone())
    }

    pub fn concealed_by(&self, how: Signal) -> impl Iterator<Item = Range<usize>> {
        self.edits
            .iter()
            .filter(move |edit| edit.concealed_by == Some(how))
            .map(|edit| edit.old.clone())
    }

    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.edits.iter().filter_map(|edit| edit.concealed_by)
    }

    fn last_edit_before(&self, offset: usize) -> Option<&Edit> {
        let count = self.edits.partition_point(|edit| edit.new.start < offset);
        self.edits.get(count.checked_sub(1)?)
    }
}
