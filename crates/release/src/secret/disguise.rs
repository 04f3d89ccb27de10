//! Finds text hidden in base64, in hex, or by spelling it out.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use crate::scan;

/// Nothing shorter can hold a name and a secret.
const SHORTEST: usize = 12;

/// Calls `look` with each text that `text` may be hiding.
pub(super) fn reveal(text: &str, look: &mut dyn FnMut(&str)) {
    let member = |b| class(b) != 0;
    for run in scan::long_runs::<20>(text.as_bytes(), member) {
        let classes = run.iter().fold(0, |classes, &b| classes | class(b));
        if classes & DIGIT != 0 && may_be_hex_text(run, classes) {
            hex(&unwrapped(run), look);
        }
        // Hashes, UUIDs, codes and snake-case names are in one letter case, and stop here.
        if classes & UPPER != 0 && classes & LOWER != 0 && may_be_base64(run) {
            base64(&unwrapped(run), look);
        }
    }
    spelled_out(text, look);
}

const UPPER: u8 = 1;
const LOWER: u8 = 2;
const DIGIT: u8 = 4;
const SIGN: u8 = 8;
const LINE_END: u8 = 16;

fn class(b: u8) -> u8 {
    static CLASSES: [u8; 256] = {
        let mut classes = [0; 256];
        let mut rest = classes.as_mut_slice();
        while let [lower @ .., class] = rest {
            *class = match lower.len() as u8 {
                b'A'..=b'Z' => UPPER,
                b'a'..=b'z' => LOWER,
                b'0'..=b'9' => DIGIT,
                b'+' | b'/' | b'-' | b'_' => SIGN,
                b'\r' | b'\n' => LINE_END,
                _ => 0,
            };
            rest = lower;
        }
        classes
    };
    CLASSES.get(usize::from(b)).copied().unwrap_or(0)
}

/// The run on one line, in the standard base64 alphabet.
fn unwrapped(run: &[u8]) -> Vec<u8> {
    let mut line = run.to_vec();
    line.retain(|&b| class(b) != LINE_END);
    for b in &mut line {
        *b = match *b {
            b'-' => b'+',
            b'_' => b'/',
            other => other,
        };
    }
    line
}

/// In the hex of ASCII text every other digit is 2 to 7, which is rarely so for long in a hash.
fn may_be_hex_text(run: &[u8], classes: u8) -> bool {
    let high = |block: &[u8; 14], from| {
        block.iter().skip(from).step_by(2).fold(true, |all, b| all & matches!(b, b'2'..=b'7'))
    };
    classes & LINE_END != 0 || run.as_chunks().0.iter().any(|block| high(block, 0) | high(block, 1))
}

fn may_be_base64(run: &[u8]) -> bool {
    let count = |wanted| run.iter().filter(|&&b| class(b) == wanted).take(3).count();
    count(UPPER) == 3 && count(LOWER) == 3
}

/// The encoded text may start anywhere in the run, so each alignment is tried.
fn hex(run: &[u8], look: &mut dyn FnMut(&str)) {
    for digits in scan::long_runs::<{ 2 * SHORTEST }>(run, |b| b.is_ascii_hexdigit()) {
        for rest in (0..2).filter_map(|skip| digits.get(skip..)) {
            let (pairs, _) = rest.as_chunks::<2>();
            readable(&hex::decode(pairs.as_flattened()).unwrap_or_default(), look);
        }
    }
}

fn base64(run: &[u8], look: &mut dyn FnMut(&str)) {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &alphabet::STANDARD,
        GeneralPurposeConfig::new()
            .with_decode_allow_trailing_bits(true)
            .with_decode_padding_mode(DecodePaddingMode::Indifferent),
    );
    for rest in (0..4).filter_map(|skip| run.get(skip..)) {
        let (whole, _) = rest.split_at(rest.len() - usize::from(rest.len() % 4 == 1));
        readable(&LENIENT.decode(whole).unwrap_or_default(), look);
    }
}

/// All of `decoded` if it is text, and otherwise the stretches of ASCII text in it.
fn readable(decoded: &[u8], look: &mut dyn FnMut(&str)) {
    match str::from_utf8(decoded) {
        Ok(text) => look(text),
        Err(_) => {
            scan::long_runs::<SHORTEST>(decoded, |b| matches!(b, b' '..=b'~' | b'\t'..=b'\r'))
                .filter_map(|stretch| str::from_utf8(stretch).ok())
                .for_each(look)
        }
    }
}

/// Joins up `Q 0 F T`, `43 41 53` and `43:41:53`. Only stretches thick with separators are read.
fn spelled_out(text: &str, look: &mut dyn FnMut(&str)) {
    const BLOCK: usize = 16;
    let separator = |b: u8| (b <= b' ') | (b == b',') | (b == b':') | (b == b'-');
    let thick = |block: &[u8; BLOCK]| block.iter().map(|&b| u8::from(separator(b))).sum::<u8>() > 4;

    let (mut start, mut length) = (0, 0);
    let blocks = text.as_bytes().as_chunks().0.iter().map(thick).chain([false]);
    for (index, thick) in blocks.enumerate() {
        if thick {
            length += 1;
            continue;
        }
        if length >= 2 || (length == 1 && text.len() < 3 * BLOCK) {
            let from = text.floor_char_boundary((start * BLOCK).saturating_sub(BLOCK));
            join(scan::head(scan::after(text, from), (length + 2) * BLOCK), look);
        }
        (start, length) = (index + 1, 0);
    }
}

/// Looks at each series of pieces that are one or two characters long.
fn join(stretch: &str, look: &mut dyn FnMut(&str)) {
    let mut joined = String::new();
    let words = stretch.split(|c: char| !c.is_ascii_graphic());
    let pieces = words.flat_map(|word| word.split(move |c| word.len() > 2 && is_separator(c)));
    for piece in pieces.map(|piece| piece.strip_prefix("0x").unwrap_or(piece)).chain(["end"]) {
        if piece.len() <= 2 {
            joined.push_str(piece);
            continue;
        }
        if joined.len() >= SHORTEST {
            look(&joined);
        }
        joined.clear();
    }
}

fn is_separator(c: char) -> bool {
    matches!(c, ',' | ':' | '-' | '.' | '"' | '\'' | '`' | '(' | ')' | '[' | ']')
}
