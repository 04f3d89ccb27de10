//! Reads the numbers of a text as people write them: in groups, with signs between.
//!
//! A *group* is a run of digits. A *piece* is groups joined without a space. Pieces with only a
//! space between may be one number or several, so each series of them is tried.

use super::{
    Kind, Known, Span,
    cue::{self, Cue},
    figure, iban,
    numbering::Number,
};
use crate::scan::{self, byte, byte_before};

pub(super) fn find(text: &str, known: &Known, spans: &mut Vec<Span>) {
    let mut finder = Finder { text, known, spans, series_end: 0, number_end: 0 };
    let mut at = 0;
    while let Some(digit) = scan::find(text, at, is_digit) {
        at = finder.visit(digit);
    }
}

struct Finder<'a> {
    text: &'a str,
    known: &'a Known,
    spans: &'a mut Vec<Span>,
    /// The end of the last series of pieces that made no number when read from its start.
    /// Remembered so that a long series is measured once, not once for each piece.
    series_end: usize,
    /// The end of the last number found, after which another may start.
    number_end: usize,
}

impl Finder<'_> {
    /// Deals with whatever holds the digit at `digit`, and says where to go on.
    fn visit(&mut self, digit: usize) -> usize {
        let text = self.text;
        let word = scan::run_start(text, digit, |b| b.is_ascii_alphabetic());
        if figure::is_uuid(text, word) {
            return word + 36;
        }
        if digit - word == 2
            && is_digit(byte(text, digit + 1))
            && let Some(end) = iban::end(text, word)
        {
            self.spans.push(Span { range: word..end, kind: Kind::Iban });
            return end;
        }
        if is_in_identifier(text, digit) {
            return identifier_end(text, digit);
        }
        // A sign before a figure is more likely a country code's, except in a time zone.
        if (byte_before(text, digit) != b'+' || byte(text, digit + 2) == b':')
            && let Some(end) = figure::end(text, digit)
        {
            return end;
        }
        self.read(digit)
    }

    /// Marks the longest number that starts at `digit` and has a known form; failing that, the
    /// whole series, if the words around it say what it is.
    fn read(&mut self, digit: usize) -> usize {
        let text = self.text;
        let (start, mut number) = open(text, digit);
        let Some(first_end) = piece(text, digit, &mut number) else {
            return identifier_end(text, digit);
        };
        let midway = digit < self.series_end && digit > self.number_end + 1;
        let can_open = matches!(number.digits(), [b'0', b'1'..=b'9'] | [_, _, _, ..]);
        if midway && start == digit && !can_open {
            return first_end;
        }

        let mut said = None;
        let mut cue = |end| {
            let before = *said.get_or_insert_with(|| cue::before(scan::before(text, start)));
            cue::after(scan::after(text, end))
                .filter(|&cue| cue == Cue::Amount || before.is_none())
                .or(before)
        };
        let (mut end, mut found) = (first_end, None);
        let whole = loop {
            if number.digits().len() >= 7 {
                let own = self.known.has_phone(number.digits()).then_some(Kind::Phone);
                let kind = own.or_else(|| number.kind_by_form(|| cue(end)));
                found = kind.map(|kind| (kind, end)).or(found);
            }
            let Some(next) = next_piece(text, end, &mut number) else { break true };
            match piece(text, next, &mut number) {
                Some(next_end) => end = next_end,
                None => break !number.is_full(),
            }
        };
        if found.is_none() && whole && number.digits().len() >= 7 {
            found = number.kind_by_cue(cue(end)).map(|kind| (kind, end));
        }

        let Some((kind, end)) = found else {
            if digit >= self.series_end {
                self.series_end = if whole {
                    end
                } else {
                    scan::run_end(text, end, |b| is_digit(b) || b == b' ')
                };
            }
            return first_end;
        };
        let end = if kind == Kind::Phone { extension_end(text, end).unwrap_or(end) } else { end };
        self.spans.push(Span { range: start..end, kind });
        self.number_end = end;
        end
    }
}

/// Takes in the `+` and the bracket that may stand before the first digit.
fn open(text: &str, digit: usize) -> (usize, Number) {
    let mut number = Number::default();
    let mut start = digit;
    if byte_before(text, start) == b'+' {
        (start, number.international) = (start - 1, true);
    } else if scan::before(text, start).ends_with(" + ")
        && cue::before(scan::before(text, start)).is_some()
    {
        (start, number.international) = (start - 2, true);
    }
    let group_end = scan::run_end(text, digit, is_digit);
    if byte_before(text, start) == b'(' && byte(text, group_end) == b')' && group_end - digit <= 5 {
        (start, number.bracketed) = (start - 1, true);
        if byte_before(text, start) == b'+' {
            (start, number.international) = (start - 1, true);
        }
    }
    (start, number)
}

/// Adds the piece at `at` to `number` and gives its end, unless it is part of something else.
fn piece(text: &str, mut at: usize, number: &mut Number) -> Option<usize> {
    let mut longer = *number;
    let end = loop {
        let end = scan::run_end(text, at, is_digit);
        let group = scan::slice(text, at..end);
        if !longer.push(group) {
            number.mark_full();
            return None;
        }
        let sign = match scan::after(text, end).as_bytes() {
            _ if group.len() > 10 => break end,
            [b'-' | b'.' | b'(' | b')', b'0'..=b'9', ..] => 1,
            // Only an area code is set off by a slash; elsewhere a slash separates numbers.
            [b'/', b'0'..=b'9', ..] if longer.is_area_code() => 1,
            [b')', b'-' | b'.', b'0'..=b'9', ..] | [b'-', b'(', b'0'..=b'9', ..] => 2,
            _ => break end,
        };
        longer.dotted |= byte(text, end) == b'.';
        at = end + sign;
    };
    let check_letter = longer.digits().len() == 17
        && byte(text, end).eq_ignore_ascii_case(&b'x')
        && !byte(text, end + 1).is_ascii_alphanumeric();
    if check_letter {
        longer.push_check_letter();
    } else if runs_on(text, end) {
        return None;
    }
    *number = longer;
    Some(end + usize::from(check_letter))
}

/// Where the next piece starts, if only a space (and a bracket or a dash) lies before it.
fn next_piece(text: &str, end: usize, number: &mut Number) -> Option<usize> {
    let next = match scan::after(text, end).as_bytes() {
        // What follows an area code is not a figure, even if it is written `555.0132`.
        [b')', b' ', b'0'..=b'9', ..] if number.bracketed => return Some(end + 2),
        [b' ', b'(', b'0'..=b'9', ..] if number.international || number.digits().len() <= 4 => {
            number.bracketed = byte(text, scan::run_end(text, end + 2, is_digit)) == b')';
            return number.bracketed.then_some(end + 2);
        }
        [b' ', b'0'..=b'9', ..] => end + 1,
        [b' ', b' ', b'0'..=b'9', ..] => end + 2,
        [b' ', b'-' | b'/', b' ', b'0'..=b'9', ..] => end + 3,
        _ => return None,
    };
    (figure::end(text, next).is_none() && !figure::is_uuid(text, next)).then_some(next)
}

/// Do the digits that end at `end` run on into a hash, a code or a unit?
fn runs_on(text: &str, end: usize) -> bool {
    let joined = matches!(byte(text, end), b'-' | b'_');
    let from = end + usize::from(joined);
    if !byte(text, from).is_ascii_alphabetic() || extension_end(text, end).is_some() {
        return false;
    }
    let word = scan::slice(text, from..scan::run_end(text, from, |b| b.is_ascii_alphanumeric()));
    let is_prose = word.len() >= 3
        && word.bytes().all(|b| b.is_ascii_alphabetic())
        && word.bytes().any(|b| matches!(b, b'g'..=b'z'));
    !is_prose && !cue::is_label(word)
}

/// The end of an extension such as `x204` or ` ext. 204`.
fn extension_end(text: &str, end: usize) -> Option<usize> {
    let rest = scan::head(scan::after(text, end), 24);
    let label = rest.trim_start_matches([' ', ',']);
    let digits = ["extension", "ext.", "ext", "Ext.", "Ext", "x", "转", "分机"]
        .iter()
        .find_map(|name| label.strip_prefix(name))?
        .trim_start_matches(' ');
    let from = end + rest.len() - digits.len();
    let to = scan::run_end(text, from, is_digit);
    ((1..=6).contains(&(to - from)) && !byte(text, to).is_ascii_alphabetic()).then_some(to)
}

/// `F1628`, `CLM-2026` and `run_17` are identifiers; `tel138`, `Fax-555` and `Anna-138` are not.
fn is_in_identifier(text: &str, digit: usize) -> bool {
    let joined = matches!(byte_before(text, digit), b'-' | b'_');
    let end = digit - usize::from(joined);
    let word = scan::slice(text, scan::run_start(text, end, |b| b.is_ascii_alphabetic())..end);
    let is_name = joined && matches!(word.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..]);
    !word.is_empty() && !is_name && !cue::is_label(word)
}

fn identifier_end(text: &str, digit: usize) -> usize {
    let mut end = digit;
    loop {
        end = scan::run_end(text, end, |b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'));
        if byte(text, end) != b'.' || !is_digit(byte(text, end + 1)) {
            return end;
        }
        end += 1;
    }
}

fn is_digit(b: u8) -> bool {
    b.is_ascii_digit()
}
