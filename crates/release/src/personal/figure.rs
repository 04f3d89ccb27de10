//! Figures that are never personal data, however many digits they have.

use std::sync::LazyLock;

use regex_automata::{Anchored, Input, meta::Regex, util::syntax};

use crate::scan;

static FIGURE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?: (?:19|20)\d\d [-./] [01]?\d [-./] [0-3]?\d         # dates
          | [0-3]?\d [-./] [0-3]?\d [-./] (?:19|20)\d\d
          | [0-3]?\d [-./] [0-3]?\d [-./] \d\d (?: - \d\d [./] \d\d [./] \d\d )?
          | [01]?\d / \d\d (?:\d\d)?                           # months
          | (?:19|20)\d\d [-/] (?:19|20)\d\d                   # years
          | [0-2]?\d [:.] \d\d - [0-2]?\d [:.] \d\d            # hours
          | \d\d? : \d\d (?: :\d\d (?: [.,]\d{1,9} )? )? (?: -\d\d:\d\d )?  # times
          | \d{1,3} (?: ,\d{3} ){1,6} (?: \.\d{1,9} )?         # amounts
          | \d{1,3} (?: \.\d{3} ){1,6} ,\d\d
          | \d{1,20} \. \d{1,20}
          | (?: (?: 0 | 1?[1-9]?\d | 10\d | 2[0-5]\d ) \. ){3} [12]?\d?\d  # IPv4 addresses
        )
        (?: [^0-9.-] | [.-] [^0-9] | [.-]? $ )";
    Regex::builder().syntax(syntax::Config::new().unicode(false).utf8(false)).build(pattern).ok()
});

pub(crate) fn warm_up() {
    LazyLock::force(&FIGURE);
}

/// Where the date, time, amount or network address that starts at `start` ends.
pub(super) fn end(text: &str, start: usize) -> Option<usize> {
    let digits = scan::run_end(text, start, |b| b.is_ascii_digit());
    if !b"-./:,".contains(&scan::byte(text, digits))
        || !scan::byte(text, digits + 1).is_ascii_digit()
    {
        return None;
    }
    let found =
        FIGURE.as_ref()?.search_half(&Input::new(text).range(start..).anchored(Anchored::Yes))?;
    Some(scan::run_start(text, found.offset(), |b| !b.is_ascii_digit()))
}

pub(super) fn is_uuid(text: &str, start: usize) -> bool {
    text.get(start..start + 36).is_some_and(|id| {
        id.bytes().enumerate().all(|(at, b)| match at {
            8 | 13 | 18 | 23 => b == b'-',
            _ => b.is_ascii_hexdigit(),
        })
    })
}
