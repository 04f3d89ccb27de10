//! Personal data in free text. Detectors mark spans of the folded text; only those spans change.

mod cue;
mod email;
mod figure;
mod iban;
mod known;
mod name;
mod number;
mod numbering;

use std::ops::Range;

pub(crate) use figure::warm_up;
pub use known::Known;
use strum::IntoStaticStr;

use crate::{fold::Folded, scan};

/// The text with a marker for each piece of personal data, or `None` if it holds none.
pub(crate) fn redact(folded: &Folded<'_>, known: &Known) -> Option<String> {
    let text = folded.original;
    let mut spans = Vec::new();
    email::find(&folded.text, &mut spans);
    number::find(&folded.text, known, &mut spans);
    known.find(folded, &mut spans);
    if spans.is_empty() {
        return None;
    }

    // Spans that overlap go as one, under the marker of the first and longest.
    spans.sort_by_key(|span| (span.range.start, usize::MAX - span.range.end));
    let (mut rest, mut copied) = (String::with_capacity(text.len()), 0);
    for Span { range, kind } in spans {
        let start = folded.origin(range.start);
        if start >= copied {
            rest.extend([scan::slice(text, copied..start), "[", kind.into(), "]"]);
        }
        copied = copied.max(folded.origin(range.end));
    }
    Some(rest + scan::after(text, copied))
}

struct Span {
    range: Range<usize>,
    kind: Kind,
}

/// Its name in capitals is the marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Email,
    Phone,
    Card,
    Iban,
    ResidentId,
    Ssn,
    Name,
}
