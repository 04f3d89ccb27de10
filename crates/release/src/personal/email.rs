use super::{Kind, Span};
use crate::scan::{self, is_word_char};

/// Marks the part of each address before its `@`; the domain stays.
pub(super) fn find(text: &str, spans: &mut Vec<Span>) {
    for at in memchr::memchr_iter(b'@', text.as_bytes()) {
        if !is_domain(scan::after(text, at + 1)) {
            continue;
        }
        let before = scan::before(text, at);
        let run = before.trim_end_matches(|c| is_word_char(c) || "._%+-'".contains(c)).len();
        // An ellipsis or an opening quote belongs to the sentence.
        let local = scan::after(before, run).rsplit("...").next().unwrap_or_default();
        let start = at - local.trim_start_matches(['.', '\'', '-']).len();
        if start < at && !is_reference(scan::before(text, start)) {
            spans.push(Span { range: start..at, kind: Kind::Email });
        }
    }
}

/// A dotted name with a top-level label of letters, which a version such as `2026.1` lacks.
fn is_domain(rest: &str) -> bool {
    let end = rest.find(|c| !is_word_char(c) && c != '.' && c != '-').unwrap_or(rest.len());
    let mut labels = scan::before(rest, end).split('.').take_while(|label| !label.is_empty());
    labels.next().is_some()
        && labels.any(|label| {
            label.chars().take(2).filter(|c| c.is_alphabetic()).count() == 2
                && !matches!(label, "png" | "jpg" | "jpeg" | "gif" | "svg" | "webp")
        })
}

/// In `rule://name@2026.draft` the `@` starts a version. A web address can hold a real address.
fn is_reference(before: &str) -> bool {
    let token = scan::tail(before, 128).rsplit(char::is_whitespace).next().unwrap_or_default();
    token.ends_with('/')
        && token.rsplit_once("://").is_some_and(|(scheme, _)| {
            !["http", "https", "ftp", "mailto"].iter().any(|web| scheme.ends_with(web))
        })
}
