//! Keys that announce themselves with a prefix.

use std::ops::Range;

use crate::scan;

/// Where one prefix starts another, the longer comes first.
pub(super) static KEYS: &[Key] = &[
    Key::distinct("caseops_key_", 64, |b| b.is_ascii_hexdigit()),
    // Cloud providers: AWS, Google, Alibaba, Tencent, Azure and DigitalOcean.
    Key::distinct("AKIA", 16, is_capital_or_digit),
    Key::common("ASIA", 16, is_capital_or_digit),
    Key::common("AIza", 35, is_base64url),
    Key::distinct("GOCSPX-", 24, is_base64url),
    Key::common("ya29.", 20, is_base64url),
    Key::common("LTAI", 12, is_alphanumeric),
    Key::common("AKID", 32, is_alphanumeric),
    Key::distinct("AccountKey=", 40, |b| is_alphanumeric(b) || matches!(b, b'+' | b'/')),
    Key::distinct("dop_v1_", 64, is_alphanumeric),
    // Code hosts and registries: GitHub, GitLab, npm, PyPI and Hugging Face.
    Key::distinct("ghp_", 30, is_alphanumeric),
    Key::distinct("gho_", 30, is_alphanumeric),
    Key::distinct("ghu_", 30, is_alphanumeric),
    Key::distinct("ghs_", 30, is_alphanumeric),
    Key::distinct("ghr_", 30, is_alphanumeric),
    Key::distinct("github_pat_", 22, is_alphanumeric),
    Key::distinct("glpat-", 20, is_base64url),
    Key::common("npm_", 36, is_alphanumeric),
    Key::distinct("pypi-AgE", 40, is_base64url),
    Key::common("hf_", 30, is_alphanumeric),
    // Model providers.
    Key::distinct("sk-ant-", 20, is_base64url),
    Key::distinct("sk-proj-", 20, is_base64url),
    Key::common("sk-", 20, is_base64url),
    // Stripe, Slack, SendGrid, Vault and age.
    Key::distinct("sk_live_", 16, is_alphanumeric),
    Key::distinct("rk_live_", 16, is_alphanumeric),
    Key::common("sk_test_", 16, is_alphanumeric),
    Key::distinct("whsec_", 24, is_alphanumeric),
    Key::distinct("xoxb-", 20, is_base64url),
    Key::distinct("xoxp-", 20, is_base64url),
    Key::distinct("xoxa-", 20, is_base64url),
    Key::distinct("xapp-1-", 20, is_base64url),
    Key::distinct("hooks.slack.com/services/T", 30, |b| is_alphanumeric(b) || b == b'/'),
    Key::common("SG.", 60, |b| is_base64url(b) || b == b'.'),
    Key::common("hvs.", 24, is_base64url),
    Key::distinct("AGE-SECRET-KEY-1", 50, is_capital_or_digit),
];

pub(super) struct Key {
    pub prefix: &'static str,
    /// The least length of what follows the prefix.
    length: usize,
    alphabet: fn(u8) -> bool,
    /// The prefix also occurs in words and ids (`risk-`, `ASIA`), so it must start a word and be
    /// followed by something that looks random.
    common: bool,
}

/// How much of a key's body is read.
const SAMPLE: usize = 96;

impl Key {
    const fn distinct(prefix: &'static str, length: usize, alphabet: fn(u8) -> bool) -> Self {
        Self { prefix, length, alphabet, common: false }
    }

    const fn common(prefix: &'static str, length: usize, alphabet: fn(u8) -> bool) -> Self {
        Self { prefix, length, alphabet, common: true }
    }

    /// Does a key of this kind follow the prefix found at `anchor`?
    pub fn is_at(&self, text: &str, anchor: Range<usize>) -> bool {
        let starts_word = !is_alphanumeric(scan::byte_before(text, anchor.start));
        if self.common && !starts_word {
            return false;
        }
        let rest = scan::head(scan::after(text, anchor.end), 8 * SAMPLE);
        let sample = scan::head(rest, SAMPLE);
        let body = scan::before(sample, scan::run_end(sample, 0, self.alphabet));
        if body.len() >= self.length {
            return !self.common || looks_random(body);
        }
        starts_word && self.is_spaced_out(rest)
    }

    /// A body in pieces, as against a sentence about the prefix. Pieces of one length are not a
    /// sentence, even if some happen to be all letters.
    fn is_spaced_out(&self, rest: &str) -> bool {
        let (mut end, mut length) = (0, 0);
        while length < self.length {
            let start = scan::run_end(rest, end, |b| b.is_ascii_whitespace());
            end = scan::run_end(rest, start, self.alphabet);
            if end == start {
                return false;
            }
            length += end - start;
        }
        let pieces: Vec<_> = scan::before(rest, end).split_ascii_whitespace().collect();
        let even = match pieces.as_slice() {
            [_, inner @ .., _] if inner.len() > 1 => inner.is_sorted_by(|a, b| a.len() == b.len()),
            _ => false,
        };
        (even || !pieces.iter().copied().any(is_word))
            && (!self.common || looks_random(&pieces.concat()))
    }
}

/// Letters with digits, or letters whose case keeps changing; not words joined by dashes.
pub(super) fn looks_random(body: &str) -> bool {
    let has = |class: fn(&u8) -> bool| body.as_bytes().iter().any(class);
    let pairs = body.as_bytes().windows(2);
    let humps = pairs.filter(|pair| matches!(pair, [b'a'..=b'z', b'A'..=b'Z'])).count();
    let longest_part = body.split(['-', '_', '.', '/']).map(str::len).max().unwrap_or(0);
    let mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    (mixed && (longest_part >= 16 || humps >= 2)) || humps * 6 >= body.len().max(1)
}

/// Two or more letters, in a case that prose uses.
pub(super) fn is_word(piece: &str) -> bool {
    let Some((first, rest)) = piece.as_bytes().split_first() else { return false };
    first.is_ascii_alphabetic()
        && !rest.is_empty()
        && (rest.iter().all(u8::is_ascii_lowercase)
            || piece.bytes().all(|b| b.is_ascii_uppercase()))
}

pub(super) fn is_base64url(b: u8) -> bool {
    is_alphanumeric(b) || matches!(b, b'-' | b'_')
}

fn is_alphanumeric(b: u8) -> bool {
    b.is_ascii_alphanumeric()
}

fn is_capital_or_digit(b: u8) -> bool {
    b.is_ascii_uppercase() || b.is_ascii_digit()
}
