use iban::Iban;

use super::cue;
use crate::scan;

/// Where the IBAN that starts at `start` ends. It may be in either case, and in groups.
pub(super) fn end(text: &str, start: usize) -> Option<usize> {
    const LENGTHS: std::ops::RangeInclusive<usize> = 15..=34;
    let (mut compact, mut at, mut mistyped) = (String::new(), start, None);
    loop {
        let end = scan::run_end(text, at, |b| b.is_ascii_alphanumeric());
        let group = scan::slice(text, at..end);
        if group.is_empty() || compact.len() + group.len() > *LENGTHS.end() {
            break;
        }
        compact.extend(group.chars().map(|c| c.to_ascii_uppercase()));
        if LENGTHS.contains(&compact.len()) {
            if compact.parse::<Iban>().is_ok() {
                return Some(end);
            }
            if group.bytes().any(|b| b.is_ascii_digit()) {
                mistyped = Some(end);
            }
        }
        if !matches!(scan::byte(text, end), b' ' | b'-') {
            break;
        }
        at = end + 1;
    }
    // A wrong digit does not make an account number anonymous.
    mistyped.filter(|_| cue::names_iban(scan::before(text, start)))
}
