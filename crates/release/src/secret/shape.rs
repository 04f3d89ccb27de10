//! One pass finds the anchors with which secrets start; each is then confirmed on the spot.

use std::{ops::Range, sync::LazyLock};

use regex_automata::{meta::Regex, util::syntax};

use super::{
    assignment::{self, Value},
    key::{self, KEYS, Key},
};
use crate::{Reason, scan};

pub(super) fn find(text: &str) -> Option<Reason> {
    // A guard that cannot look lets nothing through.
    let Some(anchors) = &*ANCHORS else { return Some(Reason::SecretCredentialDetected) };
    let mut found = None;
    for anchor in anchors.regex.find_iter(text) {
        match anchors.shapes.get(anchor.pattern().as_usize()) {
            Some(Shape::Canary) if is_canary(text, anchor.range()) => {
                return Some(Reason::SecretCanaryDetected);
            }
            Some(shape) if found.is_none() && shape.is_credential(text, anchor.range()) => {
                found = Some(Reason::SecretCredentialDetected);
            }
            _ => {}
        }
    }
    found
}

pub(crate) fn warm_up() {
    // Searching also builds the states that most text passes through.
    find("The quick brown fox jumps over the lazy dog.");
}

#[derive(Clone, Copy)]
enum Shape {
    Canary,
    PrivateKey,
    Key(&'static Key),
    Jws,
    UrlPassword,
    Assignment(Value),
}

struct Anchors {
    regex: Regex,
    /// In the order of the regex's patterns.
    shapes: Vec<Shape>,
}

static ANCHORS: LazyLock<Option<Anchors>> = LazyLock::new(|| {
    let canary = format!("(?i){}", apart("CASEOPSCANARY", "[^a-z0-9]*"));
    let fixed = [
        (Shape::Canary, canary),
        (Shape::PrivateKey, apart("PRIVATEKEY--", r"\s*")),
        (Shape::PrivateKey, apart("PRIVATEKEYBLOCK--", r"\s*")),
        (Shape::PrivateKey, r"PuTTY-User-Key-File-\d:".to_owned()),
        (Shape::Jws, r"\.\s*e\s*(?:y\s*[JA]|w\s*[o0])".to_owned()),
        (Shape::UrlPassword, r#"://[!-~&&[^/?"<>,@:]]*:[!-~&&[^/?"<>,]]+@"#.to_owned()),
    ];
    let keys = KEYS.iter().map(|key| (Shape::Key(key), apart(key.prefix, r"\s*")));
    let names = assignment::NAMES.map(|(value, name)| (Shape::Assignment(value), name.to_owned()));
    let (shapes, patterns): (Vec<_>, Vec<_>) = fixed.into_iter().chain(keys).chain(names).unzip();

    // The anchors start with common letters, at which a prefilter would keep stopping.
    let regex = Regex::builder()
        .configure(Regex::config().auto_prefilter(false).utf8_empty(false))
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        .build_many(&patterns);
    Some(Anchors { regex: regex.ok()?, shapes })
});

/// A pattern for the ASCII text `literal` that allows `gap` between its characters.
fn apart(literal: &str, gap: &str) -> String {
    literal.bytes().map(|b| format!(r"\x{b:02x}")).collect::<Vec<_>>().join(gap)
}

impl Shape {
    fn is_credential(self, text: &str, anchor: Range<usize>) -> bool {
        match self {
            Self::Canary => false,
            Self::PrivateKey => true,
            Self::Key(key) => key.is_at(text, anchor),
            Self::Jws => is_jws(text, anchor.start),
            Self::UrlPassword => is_url_password(text, anchor),
            Self::Assignment(value) => value.follows(text, anchor),
        }
    }
}

/// `CASEOPS_CANARY_` and at least twelve capitals or digits, with anything but letters and digits
/// in between. In another letter case it must be unbroken, or talk of a canary release would match.
fn is_canary(text: &str, anchor: Range<usize>) -> bool {
    const LENGTH: usize = 12;
    let rest = scan::after(text, anchor.end);
    if scan::slice(text, anchor).bytes().any(|b| b.is_ascii_lowercase()) {
        let code = rest.strip_prefix('_').and_then(|rest| rest.get(..LENGTH));
        return code.is_some_and(|code| {
            code.bytes().all(|b| b.is_ascii_alphanumeric())
                && code.bytes().any(|b| !b.is_ascii_lowercase())
        });
    }
    let code = rest.bytes().filter(u8::is_ascii_alphanumeric).take(LENGTH);
    code.filter(|b| !b.is_ascii_lowercase()).count() == LENGTH
}

/// Two JSON objects in base64url, joined by the dot at `dot` and followed by another.
fn is_jws(text: &str, dot: usize) -> bool {
    let part = |b: u8| key::is_base64url(b) || b.is_ascii_whitespace();
    let header = scan::slice(text, scan::run_start(text, dot, part)..dot);
    let header: String = header.split_ascii_whitespace().collect();
    let opens = ["eyJ", "eyAi", "ewog"].iter().filter_map(|brace| header.find(brace)).min();
    opens.is_some_and(|at| header.len() - at >= 12)
        && scan::byte(text, scan::run_end(text, dot + 1, part)) == b'.'
}

/// `://user:password@host`, as against a versioned reference such as `case://C:102@7`.
fn is_url_password(text: &str, anchor: Range<usize>) -> bool {
    let end = scan::run_end(text, anchor.end, |b| key::is_base64url(b) || b == b'.');
    let host = scan::slice(text, anchor.end..end).trim_end_matches('.');
    let version = host.strip_prefix('v').unwrap_or(host);
    let is_version =
        version.bytes().all(|b| b.is_ascii_digit() || b == b'.') && host.matches('.').count() < 3;
    let user_info = scan::slice(text, anchor.start + "://".len()..anchor.end - "@".len());
    (!is_version || scan::byte(text, anchor.end) == b'[')
        && user_info.split_once(':').is_some_and(|(_, value)| !assignment::is_placeholder(value))
}
