//! Credentials that have no shape of their own and are known by the name before them.

use std::ops::Range;

use super::key::{is_base64url, is_word, looks_random};
use crate::scan;

/// Patterns for the names, and what each would be followed by.
pub(super) const NAMES: [(Value, &str); 4] = [
    (Value::Password, r"(?i)pass(?:word|wd|phrase|code)|pwd|(?u-i:密码|密碼|口令)"),
    (Value::Key, r"(?i)(?:api|access|secret|private)[ _-]?key|secret|(?u-i:密钥|秘钥|令牌)"),
    (Value::Key, r"(?i)(?:access|refresh|auth|api|session|bearer)[ _-]?token"),
    (Value::Authorization, r#"(?i)bearer\s|authorization"?: ?"?(?:basic|token) "#),
];

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// Chosen by a person, so it may be short or a word.
    Password,
    /// Made by a machine.
    Key,
    /// Follows the name of an HTTP scheme, with no sign between.
    Authorization,
}

/// What stands between a name and its value.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Equals,
    Colon,
    /// "is", which mostly starts a remark.
    Verb,
}

impl Value {
    pub fn follows(self, text: &str, name: Range<usize>) -> bool {
        let rest = scan::head(scan::after(text, name.end), 128);
        match self {
            Self::Password => sign(rest).is_some_and(|(sign, rest)| is_password(sign, rest)),
            Self::Key => sign(rest).is_some_and(|(_, rest)| is_key(unquote(rest))),
            Self::Authorization => is_key(rest.trim_start()) || is_short_base64(rest),
        }
    }
}

fn sign(rest: &str) -> Option<(Sign, &str)> {
    let rest = rest.trim_start_matches(['"', '\'', '*', '`']).trim_start_matches([' ', '\t']);
    let signs = [
        (Sign::Equals, ["=>", ":=", "="].as_slice()),
        (Sign::Colon, &[":**", ":", "is:", "是:", "为:"]),
        (Sign::Verb, &["is now ", "is ", "was ", "是", "为", "改为", "改成"]),
    ];
    signs.into_iter().find_map(|(sign, spellings)| {
        let rest = spellings.iter().find_map(|spelling| rest.strip_prefix(spelling))?;
        Some((sign, rest))
    })
}

fn unquote(rest: &str) -> &str {
    let rest = rest.trim_start();
    rest.strip_prefix(['"', '\'', '`']).unwrap_or(rest)
}

fn is_password(sign: Sign, rest: &str) -> bool {
    let same_line = !rest.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
    let quoted = rest.trim_start().starts_with(['"', '\'', '`']);
    let rest = unquote(rest);
    let end = scan::run_end(rest, 0, |b| b.is_ascii_graphic() && !b"\"'`,;".contains(&b));
    let (written, after) = rest.split_at(end);
    let value = written.trim_end_matches(['.', '!', '?', ':', ')', '}', ']']);
    if value.len() < 4 || is_placeholder(value) || value.contains("://") || is_date(value) {
        return false;
    }
    if !value.split(['-', '/', '_']).all(is_word) {
        // "is 12-character" and "is 2FA-protected" describe a password.
        let describes = value.rsplit_once('-').is_some_and(|(_, last)| is_word(last));
        return sign != Sign::Verb || (!describes && (quoted || value.len() >= 6));
    }
    // Plain words are a password only where they do not run on into a sentence.
    let after = after.trim_start_matches([' ', '\t']);
    let alone = after.is_empty() || after.starts_with(['\r', '\n', '"', '\'', '`']);
    let assigned = match sign {
        Sign::Equals => true,
        Sign::Colon => alone && !written.ends_with(['.', '!', '?', ':']),
        Sign::Verb => quoted && alone,
    };
    assigned && same_line && !is_status(value)
}

fn is_key(rest: &str) -> bool {
    let end = scan::run_end(rest, 0, |b| is_base64url(b) || b"+/.~".contains(&b));
    let value = scan::before(rest, end);
    let is_uuid = value.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    value.len() >= 16 && (looks_random(value) || is_uuid)
}

/// A short `user:password` under the Basic scheme, known by its padding.
fn is_short_base64(rest: &str) -> bool {
    let end = scan::run_end(rest, 0, |b| b.is_ascii_alphanumeric());
    end >= 6 && scan::byte(rest, end) == b'=' && !is_word(scan::before(rest, end))
}

/// A mask, or a template's variable.
pub(super) fn is_placeholder(value: &str) -> bool {
    let variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
    });
    variable
        || value.starts_with(['<', '[', '{', '('])
        || value.bytes().all(|b| b"*xX._-#".contains(&b))
        || value.eq_ignore_ascii_case("redacted")
}

fn is_date(value: &str) -> bool {
    let date = scan::head(value, 10);
    let lengths = || date.split(['-', '/', '.']).map(str::len);
    date.bytes().all(|b| !b.is_ascii_alphabetic())
        && (lengths().eq([4, 2, 2]) || lengths().eq([2, 2, 4]))
}

/// What a form or a log says about a password, in the place of one.
fn is_status(value: &str) -> bool {
    const WORDS: &str = "none null true false string text empty blank reset unset unknown \
        forgotten hidden lost sent same invalid valid incorrect correct wrong weak strong optional \
        mandatory missing pending unavailable today yesterday never thanks please help done";
    let last = value.rsplit(['-', '/', '_']).next().unwrap_or(value).to_ascii_lowercase();
    last.ends_with("ed") || WORDS.split(' ').any(|word| word == last)
}
