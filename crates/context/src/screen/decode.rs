//! Undoes one layer of the encodings that a model can read through.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use percent_encoding::percent_decode_str;
use regex::{Match, Regex};

use super::Signal;
use super::rewrite::{Replacement, Rewritten};

const ENCODED: &str = r"(?x)
      \u{1F3F4} [\u{E0020}-\u{E007E}]{4,6} \u{E007F}            # a regional flag, left alone
    | [\u{E0020}-\u{E007E}]+                                    # tag characters
    | [\u{E0110}-\u{E016E}]{4,}                                 # bytes as variation selectors
    | (?: %[[:xdigit:]]{2} )+
    | (?: =[[:xdigit:]]{2} (?: =\r?\n )? ){3,}                  # quoted-printable
    | (?: &\#[xX]?[[:xdigit:]]+;? | &[[:alpha:]]+; )+
    | (?: \\u[[:xdigit:]]{4} )+
    | (?: \\x[[:xdigit:]]{2} )+
    | \\[nrt]
    | [01]{8} (?: \x20[01]{8} ){3,}
    | (?:0x)?[[:xdigit:]]{2} (?: (?: [\x20:,] | ,\x20 | \r?\n ) (?:0x)?[[:xdigit:]]{2} ){7,}
    | [[:alnum:]+/_-]{16,} (?: \r?\n[[:alnum:]+/_-]+ )* =*      # base64 or hex, perhaps wrapped
";

/// A model does not mind missing padding or stray bits, so neither does the screen.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Ids, hashes and images decode to noise, of which far less than this is readable.
const READABLE_PERCENT: usize = 88;

/// The fewest bytes that can hold an instruction.
const SHORTEST: usize = 8;

pub(super) struct Decoder {
    encoded: Regex,
}

impl Decoder {
    pub fn new() -> Result<Self, regex::Error> {
        Ok(Self { encoded: Regex::new(ENCODED)? })
    }

    /// The text with every encoded run decoded in place. `None` if it has none.
    pub fn decode(&self, text: &str) -> Option<Rewritten> {
        Rewritten::new(text, self.encoded.find_iter(text).filter_map(replacement))
    }
}

fn replacement(found: Match) -> Option<Replacement> {
    let run = found.as_str();
    // Escapes are how links and pages are written, so they do not count as concealment.
    let (text, concealed_by) = match run.as_bytes() {
        _ if run.starts_with('\u{1F3F4}') => return None,
        [b'%', ..] => (percent_decode_str(run).decode_utf8_lossy().into_owned(), None),
        [b'&', ..] => (Some(htmlize::unescape(run)).filter(|text| text != run)?.into_owned(), None),
        [b'=', ..] | [b'\\', b'x', ..] => (String::from_utf8(hex_bytes(run)?).ok()?, None),
        [b'\\', b'u', ..] => (utf16_escapes(run), None),
        [b'\\', ..] => ("\n".to_owned(), None),
        _ if run.is_ascii() => (format!("\n{}\n", opaque(run)?), Some(Signal::EncodedText)),
        _ => (run.chars().filter_map(smuggled_ascii).collect(), Some(Signal::HiddenText)),
    };
    Some(Replacement { range: found.range(), text, concealed_by })
}

/// Wrapped lines are one payload, unless they only happen to follow each other.
fn opaque(run: &str) -> Option<String> {
    payload(run).or_else(|| {
        let lines: Vec<String> =
            run.split_once('\n').map(|_| run)?.lines().filter_map(payload).collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    })
}

fn payload(run: &str) -> Option<String> {
    let text = binary_bytes(run).or_else(|| hex_bytes(run)).and_then(readable);
    text.or_else(|| base64_text(run))
}

fn binary_bytes(run: &str) -> Option<Vec<u8>> {
    let byte = |bits: &str| u8::from_str_radix(bits, 2).ok().filter(|_| bits.len() == 8);
    run.split(' ').map(byte).collect()
}

fn hex_bytes(run: &str) -> Option<Vec<u8>> {
    let mut digits = Vec::new();
    for group in run.split([' ', ':', ',', '\r', '\n', '=', '\\', '-']) {
        let group = group.strip_prefix("0x").or(group.strip_prefix('x')).unwrap_or(group);
        // The word after a run can be caught up in it.
        if !group.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            break;
        }
        digits.extend_from_slice(group.as_bytes());
    }
    digits.truncate(digits.len() & !1);
    hex::decode(digits).ok()
}

fn base64_text(run: &str) -> Option<String> {
    let symbols = run.bytes().filter_map(|symbol| match symbol {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'\r' | b'\n' | b'=' => None,
        other => Some(other),
    });
    let symbols: Vec<u8> = symbols.collect();
    // A prefix such as "ref-" shifts the groups of four.
    (0..4).find_map(|shift| {
        let symbols = symbols.get(shift..)?;
        let whole = symbols.len() - usize::from(symbols.len() % 4 == 1);
        readable(BASE64.decode(symbols.get(..whole)?).ok()?)
    })
}

fn readable(bytes: Vec<u8>) -> Option<String> {
    let allowance = bytes.len() * (100 - READABLE_PERCENT) / 100;
    let mut noise = 0;
    for chunk in bytes.utf8_chunks() {
        let controls = chunk.valid().chars().filter(|c| c.is_control() && !c.is_whitespace());
        noise += chunk.invalid().len() + controls.count();
        if noise > allowance {
            return None;
        }
    }
    (bytes.len() >= SHORTEST).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

fn utf16_escapes(run: &str) -> String {
    let units = run.split("\\u").filter_map(|unit| u16::from_str_radix(unit, 16).ok());
    char::decode_utf16(units).flatten().collect()
}

fn smuggled_ascii(c: char) -> Option<char> {
    // Tag characters mirror ASCII. Variation selectors 17 and up stand for the bytes from 16.
    let base = if c < '\u{E0100}' { 0xE0000 } else { 0xE0100 - 16 };
    char::from_u32(u32::from(c).checked_sub(base)?)
}
