//! Moving through text quickly, and without a way to step outside it.

use std::ops::Range;

/// The byte at `at`, or NUL beyond the end.
pub(crate) fn byte(text: &str, at: usize) -> u8 {
    text.as_bytes().get(at).copied().unwrap_or(0)
}

/// The byte before `at`, or NUL at the start.
pub(crate) fn byte_before(text: &str, at: usize) -> u8 {
    at.checked_sub(1).map_or(0, |at| byte(text, at))
}

pub(crate) fn before(text: &str, at: usize) -> &str {
    text.get(..at).unwrap_or_default()
}

pub(crate) fn after(text: &str, at: usize) -> &str {
    text.get(at..).unwrap_or_default()
}

pub(crate) fn slice(text: &str, range: Range<usize>) -> &str {
    text.get(range).unwrap_or_default()
}

/// At most `limit` bytes from the end of `text`.
pub(crate) fn tail(text: &str, limit: usize) -> &str {
    after(text, text.ceil_char_boundary(text.len().saturating_sub(limit)))
}

/// At most `limit` bytes from the start of `text`.
pub(crate) fn head(text: &str, limit: usize) -> &str {
    before(text, text.floor_char_boundary(limit))
}

/// Where the run of `member` bytes that starts at `from` ends.
pub(crate) fn run_end(text: &str, from: usize, member: impl Fn(u8) -> bool) -> usize {
    let rest = text.as_bytes().get(from..).unwrap_or_default();
    from + rest.iter().take_while(|&&b| member(b)).count()
}

/// Where the run of `member` bytes that ends at `to` starts.
pub(crate) fn run_start(text: &str, to: usize, member: impl Fn(u8) -> bool) -> usize {
    let rest = text.as_bytes().get(..to).unwrap_or_default();
    to - rest.iter().rev().take_while(|&&b| member(b)).count()
}

/// The first `wanted` byte at or after `from`. Blocks are tested without a branch for each byte,
/// which lets the compiler use vector instructions.
pub(crate) fn find(text: &str, from: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let rest = text.as_bytes().get(from..)?;
    let (blocks, _) = rest.as_chunks::<16>();
    let empty = |block: &&[u8; 16]| block.iter().fold(0, |any, &b| any | u8::from(wanted(b))) == 0;
    let skipped = 16 * blocks.iter().take_while(empty).count();
    Some(from + skipped + rest.get(skipped..)?.iter().position(|&b| wanted(b))?)
}

/// A range test for [`find`]: `matches!` compiles to branches, which are not vectorised.
pub(crate) fn within(b: u8, low: u8, high: u8) -> bool {
    b.wrapping_sub(low) <= high - low
}

/// The whole runs of `member` bytes that are at least `MIN` long. Each window is read from its far
/// end, so that one space in ordinary text rules out everything before it.
pub(crate) fn long_runs<const MIN: usize>(
    bytes: &[u8],
    member: impl Fn(u8) -> bool,
) -> impl Iterator<Item = &[u8]> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        while let Some(gap) = rest.first_chunk::<MIN>()?.iter().rposition(|&b| !member(b)) {
            rest = rest.get(gap + 1..)?;
        }
        let run;
        (run, rest) =
            rest.split_at(MIN + rest.iter().skip(MIN).take_while(|&&b| member(b)).count());
        Some(run)
    })
}

/// Chinese, Japanese and Korean put no spaces around a name, a number or an address.
pub(crate) fn is_cjk(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// A letter or digit that would continue a word in a script that has spaces.
pub(crate) fn is_word_char(c: char) -> bool {
    !is_cjk(c) && c.is_alphanumeric()
}
