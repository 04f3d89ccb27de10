//! Undoes the ways of writing one character as another: escapes and look-alikes.

use crate::scan;

/// The text with one layer of backslash, percent and HTML escapes undone and look-alike letters
/// made Latin, or `None` if it has none of them.
pub(super) fn undo(text: &str) -> Option<String> {
    let first =
        |b| (b == b'\\') | scan::within(b, b'%', b'&') | scan::within(b, 0xce, 0xd1) | (b == 0xf3);
    rewrite(text, first, |rest| match scan::byte(rest, 0) {
        b'\\' => backslash(rest),
        b'%' => Some((Unit::Byte(number(rest.get(1..3)?, 16)? as u8), 3)),
        b'&' => entity(rest),
        _ => rest.chars().next().and_then(|c| Some((Unit::Char(latin(c)?), c.len_utf8()))),
    })
}

pub(super) fn undo_backslashes(json: &str) -> Option<String> {
    rewrite(json, |b| b == b'\\', backslash)
}

enum Unit {
    Char(char),
    /// Possibly one byte of a longer character.
    Byte(u8),
}

/// At each byte that can be the `first` of an escape, `read` gives its meaning and its length.
fn rewrite(
    text: &str,
    first: impl Fn(u8) -> bool,
    read: impl Fn(&str) -> Option<(Unit, usize)>,
) -> Option<String> {
    let (mut plain, mut copied, mut next) = (Vec::new(), 0, 0);
    while let Some(at) = scan::find(text, next, &first) {
        next = at + 1;
        let Some((unit, length)) = read(scan::after(text, at)) else { continue };
        plain.extend_from_slice(scan::slice(text, copied..at).as_bytes());
        match unit {
            Unit::Char(c) => plain.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            Unit::Byte(b) => plain.push(b),
        }
        next = at + length;
        copied = next;
    }
    (copied > 0).then(|| {
        plain.extend_from_slice(scan::after(text, copied).as_bytes());
        String::from_utf8(plain).unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into())
    })
}

fn backslash(rest: &str) -> Option<(Unit, usize)> {
    let c = match scan::byte(rest, 1) {
        b'u' => return Some((Unit::Char(char::from_u32(number(rest.get(2..6)?, 16)?)?), 6)),
        b'x' => return Some((Unit::Byte(number(rest.get(2..4)?, 16)? as u8), 4)),
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'f' => 0x0c,
        // Markdown escapes any punctuation; JSON, a few.
        c if c.is_ascii_punctuation() => c,
        _ => return None,
    };
    Some((Unit::Byte(c), 2))
}

fn entity(rest: &str) -> Option<(Unit, usize)> {
    let (code, _) = scan::head(rest.strip_prefix("&#")?, 10).split_once(';')?;
    let value = match code.strip_prefix(['x', 'X']) {
        Some(hex) => number(hex, 16),
        None => number(code, 10),
    };
    Some((Unit::Char(char::from_u32(value?)?), "&#;".len() + code.len()))
}

fn number(digits: &str, radix: u32) -> Option<u32> {
    u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// The Latin letter that a Cyrillic or Greek one passes for, or that an invisible tag stands for.
fn latin(c: char) -> Option<char> {
    Some(match c {
        '\u{e0020}'..='\u{e007e}' => char::from_u32(c as u32 - 0xe0000)?,
        'А' | 'Α' => 'A',
        'В' | 'Β' => 'B',
        'С' | 'Ϲ' => 'C',
        'Е' | 'Ε' => 'E',
        'Н' | 'Η' => 'H',
        'І' | 'Ι' => 'I',
        'Ј' => 'J',
        'К' | 'Κ' => 'K',
        'М' | 'Μ' => 'M',
        'Ν' => 'N',
        'О' | 'Ο' => 'O',
        'Р' | 'Ρ' => 'P',
        'Ѕ' => 'S',
        'Т' | 'Τ' => 'T',
        'Х' | 'Χ' => 'X',
        'У' | 'Υ' => 'Y',
        'Ζ' => 'Z',
        'а' => 'a',
        'с' => 'c',
        'е' => 'e',
        'і' => 'i',
        'ј' => 'j',
        'о' | 'ο' => 'o',
        'р' => 'p',
        'ѕ' => 's',
        'х' => 'x',
        'у' => 'y',
        _ => return None,
    })
}
