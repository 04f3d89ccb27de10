//! The form of a text that detectors read.
//!
//! Invisible characters and accents are gone; full-width and styled forms, foreign digits, dashes
//! and spaces are ASCII; letters beyond ASCII are in lower case. ASCII letters keep their case,
//! which the shapes of keys depend on.

use std::borrow::Cow;

use unicode_normalization::char::decompose_compatible;

use crate::scan::{self, within};

pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    fold_with(text, |_| {})
}

/// A folded text that remembers its way back, so that a redaction leaves the rest as written.
pub(crate) struct Folded<'a> {
    pub text: Cow<'a, str>,
    pub original: &'a str,
    shifts: Vec<Shift>,
}

/// Two offsets that correspond, just after a character whose length changed.
struct Shift {
    folded: usize,
    original: usize,
}

impl<'a> Folded<'a> {
    pub fn new(original: &'a str) -> Self {
        let mut shifts = Vec::new();
        let text = fold_with(original, |shift| shifts.push(shift));
        Self { text, original, shifts }
    }

    /// The offset in the original text of the offset `at` in the folded one.
    pub fn origin(&self, at: usize) -> usize {
        let passed = self.shifts.partition_point(|shift| shift.folded <= at);
        let last = passed.checked_sub(1).and_then(|last| self.shifts.get(last));
        let origin = last.map_or(at, |shift| shift.original + (at - shift.folded));
        self.original.floor_char_boundary(origin)
    }

    pub fn is_capital(&self, at: usize) -> bool {
        scan::after(self.original, self.origin(at)).starts_with(char::is_uppercase)
    }
}

fn fold_with(text: &str, mut shifted: impl FnMut(Shift)) -> Cow<'_, str> {
    let (mut folded, mut copied, mut next) = (String::new(), 0, 0);
    let mut buffer = [0; 4];
    while let Some(at) = scan::find(text, next, may_fold) {
        let Some(c) = scan::after(text, at).chars().next() else { break };
        next = at + c.len_utf8();
        let new = match plain(c) {
            _ if c == 'ß' => "ss",
            Some(same) if same == c => continue,
            Some(other) => other.encode_utf8(&mut buffer),
            None => "",
        };
        if copied == 0 {
            folded.reserve(text.len());
        }
        folded.push_str(scan::slice(text, copied..at));
        folded.push_str(new);
        copied = next;
        if new.len() != c.len_utf8() {
            shifted(Shift { folded: folded.len(), original: next });
        }
    }
    if copied == 0 { text.into() } else { (folded + scan::after(text, copied)).into() }
}

/// ASCII controls, and the first byte of any other character outside the main CJK blocks.
fn may_fold(b: u8) -> bool {
    let control = ((b < b' ') & !within(b, b'\t', b'\r')) | (b == 0x7f);
    control | within(b, 0xc2, 0xe3) | (b >= 0xef)
}

/// What a reader takes `c` for; `None` if it does not show.
fn plain(c: char) -> Option<char> {
    Some(match c {
        // Chinese punctuation separates figures that an ASCII comma would join.
        '，' | '。' | '、' | '；' | '！' | '？' | '\u{3040}'..='\u{30ff}' => c,
        // List and footnote marks stand next to a number without being part of it.
        '²' | '³' | '¹' | '\u{2070}'..='\u{209f}' | '\u{2460}'..='\u{249b}' => c,
        '\0'..='\u{9f}'
        | '\u{ad}'
        | '\u{300}'..='\u{36f}'
        | '\u{61c}'
        | '\u{115f}'..='\u{1160}'
        | '\u{17b4}'..='\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}'
        | '\u{20d0}'..='\u{20ff}'
        | '\u{3164}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{feff}'
        | '\u{ffa0}'
        | '\u{e0000}'..='\u{e0fff}' => return None,
        '\u{2010}'..='\u{2013}' | '\u{2212}' => '-',
        '\u{2028}' | '\u{2029}' => '\n',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        'ı' => 'i',
        'ς' => 'σ',
        // Arabic, Persian, Devanagari, Bengali and Thai digits.
        '٠'..='٩' | '۰'..='۹' | '๐'..='๙' => char::from_digit(c as u32 % 16, 10)?,
        '०'..='९' | '০'..='৯' => char::from_digit(c as u32 % 16 - 6, 10)?,
        _ => match base(c) {
            ascii if ascii.is_ascii() => ascii,
            other => other.to_lowercase().next()?,
        },
    })
}

/// The compatibility form of `c` without its accents, if that is one character.
fn base(c: char) -> char {
    let (mut base, mut count) = (c, 0);
    decompose_compatible(c, |part| {
        if !matches!(part, '\u{300}'..='\u{36f}') {
            (base, count) = (part, count + 1);
        }
    });
    if count == 1 { base } else { c }
}
